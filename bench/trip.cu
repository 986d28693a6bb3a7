/* trip/: malloc'ed rows go to a kernel and come back, with every allocation on the way timed. */
#include "add_one.cuh"
#include "contest.cuh"
#include "peers/managed.h"

#include <cstring>
#include <thread>

constexpr size_t ROWS = 100000;

static void trip_by_clone(float **rows, size_t width, bool by_faults) {
    Arena arena;
    float **shared = (float **)um_clone(arena, rows, ROWS, sizeof *rows, bench_row_shape, &width);
    UM_MADE(shared);
    if (!by_faults)
        UM(um_to_device(arena, nullptr));
    add_one(shared, nullptr, ROWS, width);
    UM(um_to_host(arena, nullptr));
    UM(um_clone_pull(arena, shared));
}

static void trip_per_row(float **rows, size_t width) {
    std::vector<float *> shadow(ROWS);
    for (size_t i = 0; i < ROWS; i++) {
        CUDA(cudaMalloc(&shadow[i], width * sizeof(float)));
        CUDA(cudaMemcpy(shadow[i], rows[i], width * sizeof(float), cudaMemcpyHostToDevice));
    }
    DeviceArray<float *> table(shadow);
    add_one(table.data, nullptr, ROWS, width);
    for (size_t i = 0; i < ROWS; i++) {
        CUDA(cudaMemcpy(rows[i], shadow[i], width * sizeof(float), cudaMemcpyDeviceToHost));
        CUDA(cudaFree(shadow[i]));
    }
}

#if UMNEST_MANAGED
static Peers plain_managed_peers(float **rows, size_t width) {
    managed_trip trip = {rows, ROWS, width, [](float **shared, size_t count, size_t length) {
                             add_one(shared, nullptr, count, length);
                         }};
    return {{"unhinted-managed", {[=] { CUDA(trip_unhinted_managed(trip)); }}},
            {"per-row-managed", {[=] { CUDA(trip_per_row_managed(trip)); }}}};
}
#endif

template <typename Body>
static void for_each_row(size_t threads, Body body) {
    auto share = [=](size_t part) {
        for (size_t i = ROWS * part / threads, end = ROWS * (part + 1) / threads; i < end; i++)
            body(i);
    };
    std::vector<std::thread> helpers;
    for (size_t part = 1; part < threads; part++)
        helpers.emplace_back(share, part);
    share(0);
    for (std::thread &helper : helpers)
        helper.join();
}

static void trip_flattened(float **rows, size_t width, size_t threads, bool pinned) {
    size_t row_bytes = width * sizeof(float), bytes = ROWS * row_bytes;
    std::shared_ptr<void> buffer =
        pinned ? pinned_memory(bytes) : std::shared_ptr<void>(bench_malloc(bytes), free);
    DeviceArray<float> device(ROWS * width);
    float *flat = (float *)buffer.get(), *values = device.data;
    for_each_row(threads, [=](size_t i) { memcpy(flat + i * width, rows[i], row_bytes); });
    device.copy(flat);
    for_each_index(device.count, [=] __device__(size_t i) { values[i] += 1; });
    CUDA(cudaMemcpy(flat, values, bytes, cudaMemcpyDeviceToHost));
    for_each_row(threads, [=](size_t i) { memcpy(rows[i], flat + i * width, row_bytes); });
}

static double total_of(float **rows, size_t width) {
    double total = 0;
    for (size_t i = 0; i < ROWS; i++)
        for (size_t j = 0; j < width; j++)
            total += rows[i][j];
    return total;
}

void bench_trip(const bench_case *self) {
    const size_t width = self->parameter;
    std::shared_ptr<float *> owner(bench_make_rows(ROWS, width),
                                   [](float **all) { bench_free_rows(all, ROWS); });
    float **rows = owner.get();
    double expected = 0;
    Contest contest(self);
    contest.enough_ms = BENCH_ENOUGH_HOST_MS;
    contest.spoil = [&] { expected = total_of(rows, width); };
    contest.prepare = [&] { expected += (double)(ROWS * width); };
    contest.check = [&] { REQUIRE(total_of(rows, width) == expected); };
    if (!contest.ours([=] { trip_by_clone(rows, width, false); }))
        return;

    Peer tuned = {"flatten-tuned", {}};
    for (size_t threads : {1, 2, 4, 8, 16})
        for (bool pinned : {false, true})
            if (threads == 1 || threads <= std::thread::hardware_concurrency())
                tuned.variants.push_back([=] { trip_flattened(rows, width, threads, pinned); });
    contest.against({{"flatten", {[=] { trip_flattened(rows, width, 1, false); }}},
                     tuned,
                     {"per-row", {[=] { trip_per_row(rows, width); }}}});
    if (can_fault())
        contest.against({{"faults", {[=] { trip_by_clone(rows, width, true); }}}});
#if UMNEST_MANAGED
    if (um_arena_memory(Arena()) == UM_MEMORY_MANAGED)
        contest.against(plain_managed_peers(rows, width));
#endif
}
