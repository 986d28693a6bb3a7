/* trip/ and standing/: malloc'ed rows go to a kernel and come back. A trip times every allocation
 * on the way, and a standing one keeps them all from run to run. */
#include "add_one.cuh"
#include "contest.cuh"
#include "peers/managed.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

constexpr size_t ROWS = 100000;

static float **clone_rows(um_arena *arena, float **rows, const size_t *width, bool parallel) {
    um_clone_options options = UM_INIT(um_clone_options);
    options.parallel = parallel;
    void *clone = um_clone_with(arena, rows, ROWS, sizeof *rows, bench_row_shape, width, &options);
    UM_MADE(clone);
    return (float **)clone;
}

static void add_and_pull(um_arena *arena, float **shared, size_t width, bool by_faults) {
    if (!by_faults)
        UM(um_to_device(arena, nullptr));
    add_one(shared, nullptr, ROWS, width);
    UM(um_to_host(arena, nullptr));
    UM(um_clone_pull(arena, shared));
}

static void trip_by_clone(float **rows, size_t width, bool parallel, bool by_faults) {
    Arena arena;
    add_and_pull(arena, clone_rows(arena, rows, &width, parallel), width, by_faults);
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

/* Rows to which every run of a contest must add 1. */
class CheckedRows {
  public:
    CheckedRows(Contest &contest, size_t width)
        : owner(bench_make_rows(ROWS, width), [](float **all) { bench_free_rows(all, ROWS); }),
          before(ROWS * width) {
        float **rows = get();
        contest.enough_ms = BENCH_ENOUGH_HOST_MS;
        contest.spoil = [this, rows, width] {
            for (size_t i = 0; i < ROWS; i++)
                std::copy_n(rows[i], width, &before[i * width]);
            runs = 0;
        };
        contest.prepare = [this] { runs++; };
        contest.check = [this, rows, width] {
            for (size_t i = 0; i < ROWS; i++)
                for (size_t j = 0; j < width; j++)
                    REQUIRE(rows[i][j] == before[i * width + j] + runs);
        };
    }
    float **get() const {
        return owner.get();
    }

  private:
    std::shared_ptr<float *> owner;
    std::vector<float> before;
    float runs = 0;
};

void bench_trip(const bench_case *self) {
    const size_t width = self->parameter;
    const bool parallel = bench_name_has(self, "parallel");
    Contest contest(self);
    CheckedRows checked(contest, width);
    float **rows = checked.get();
    if (!contest.ours([=] { trip_by_clone(rows, width, parallel, false); }))
        return;

    Peer tuned = {"flatten-tuned", {}};
    for (size_t threads : {1, 2, 4, 8, 16})
        for (bool pinned : {false, true})
            if (threads == 1 || threads <= std::thread::hardware_concurrency())
                tuned.variants.push_back([=] { trip_flattened(rows, width, threads, pinned); });
    contest.against({{"flatten", {[=] { trip_flattened(rows, width, 1, false); }}}, tuned});
    if (parallel) /* the slower peers are the same as without */
        return;
    contest.against({{"per-row", {[=] { trip_per_row(rows, width); }}}});
    if (can_fault())
        contest.against({{"faults", {[=] { trip_by_clone(rows, width, false, true); }}}});
#if UMNEST_MANAGED
    if (um_arena_memory(Arena()) == UM_MEMORY_MANAGED)
        contest.against(plain_managed_peers(rows, width));
#endif
}

/* Threads that stand by, awake, for as long as this lives. */
class Crew {
  public:
    using Share = std::function<void(size_t part)>;
    const size_t size;

    explicit Crew(size_t threads) : size(threads) {
        for (size_t part = 1; part < size; part++)
            helpers.emplace_back([this, part] { serve(part); });
    }
    ~Crew() {
        share = nullptr;
        round++;
        for (std::thread &helper : helpers)
            helper.join();
    }
    void run(const Share &work) {
        share = &work;
        busy = size - 1;
        round++;
        work(0);
        while (busy)
            std::this_thread::yield();
    }

  private:
    std::vector<std::thread> helpers;
    std::atomic<size_t> round{0}, busy{0};
    const Share *share = nullptr;

    void serve(size_t part) {
        for (size_t seen = 0;; seen++, busy--) {
            while (round == seen)
                std::this_thread::yield();
            if (!share)
                return;
            (*share)(part);
        }
    }
};

constexpr size_t MOST_CHUNKS = 16;

/* Each chunk crosses the link while the next is packed, or the last is unpacked. */
struct Pipeline {
    float **rows;
    size_t width;
    std::shared_ptr<void> pinned;
    DeviceArray<float> device;
    std::unique_ptr<Crew> crew;
    cudaEvent_t arrived[MOST_CHUNKS] = {};

    Pipeline(float **all, size_t length)
        : rows(all), width(length), pinned(pinned_memory(ROWS * width * sizeof(float))),
          device(ROWS * width) {
        for (cudaEvent_t &event : arrived)
            CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
    ~Pipeline() {
        for (cudaEvent_t event : arrived)
            (void)cudaEventDestroy(event);
    }
    void flatten(size_t chunk, size_t chunks, bool packs) const {
        crew->run([&](size_t part) {
            const size_t share = chunk * crew->size + part, shares = chunks * crew->size;
            for (size_t i = ROWS * share / shares, end = ROWS * (share + 1) / shares; i < end;
                 i++) {
                float *flat = (float *)pinned.get() + i * width;
                memcpy(packs ? flat : rows[i], packs ? rows[i] : flat, width * sizeof(float));
            }
        });
    }
    void send(float *to, const float *from, size_t chunk, size_t chunks) const {
        const size_t begin = ROWS * chunk / chunks * width,
                     end = ROWS * (chunk + 1) / chunks * width;
        CUDA(cudaMemcpyAsync(to + begin, from + begin, (end - begin) * sizeof *to,
                             cudaMemcpyDefault));
    }
    void run(size_t threads, size_t chunks) {
        float *flat = (float *)pinned.get(), *values = device.data;
        if (!crew || crew->size != threads)
            crew.reset(new Crew(threads));
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            flatten(chunk, chunks, true);
            send(values, flat, chunk, chunks);
        }
        for_each_index(device.count, [=] __device__(size_t i) { values[i] += 1; });
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            send(flat, values, chunk, chunks);
            CUDA(cudaEventRecord(arrived[chunk]));
        }
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            CUDA(cudaEventSynchronize(arrived[chunk]));
            flatten(chunk, chunks, false);
        }
    }
};

void bench_standing(const bench_case *self) {
    const size_t width = self->parameter;
    Contest contest(self);
    CheckedRows checked(contest, width);
    Arena arena;
    float **shared = clone_rows(arena, checked.get(), &width, bench_name_has(self, "parallel"));
    if (!contest.ours([&] {
            UM(um_clone_push(arena, shared));
            add_and_pull(arena, shared, width, false);
        }))
        return;

    Pipeline pipeline(checked.get(), width);
    Peer pipelined = {"flatten-pipelined", {}};
    for (size_t threads : {1, 4, 8, 16})
        for (size_t chunks = 1; chunks <= MOST_CHUNKS; chunks *= 2)
            if (threads == 1 || threads <= std::thread::hardware_concurrency())
                pipelined.variants.push_back(
                    [&pipeline, threads, chunks] { pipeline.run(threads, chunks); });
    contest.against({pipelined});
}
