/* move/: a large ragged array goes to the device and back, in a standing arena. */
#include "add_one.cuh"
#include "contest.cuh"

#include <algorithm>

constexpr size_t BYTES = 1 << 30, FLOATS = BYTES / sizeof(float);

__host__ __device__ static float sample_value(size_t index) {
    return (float)(scramble((uint32_t)index) % 65536);
}

static void fill_with_samples(float *flat) {
    for (size_t i = 0; i < FLOATS; i++)
        flat[i] = sample_value(i);
}

static void check_on_device(const float *flat) {
    DeviceArray<unsigned> wrong(1);
    unsigned *flag = wrong.data;
    wrong.clear();
    for_each_index(FLOATS, [=] __device__(size_t i) {
        if (flat[i] != sample_value(i))
            *flag = 1;
    });
    REQUIRE(wrong.first() == 0);
}

/* The timed work changes no value, so the check makes one more trip, with a kernel in it. */
struct Side {
    Work work, check;
};

static Side bare_link() {
    const DeviceArray<float> device(FLOATS);
    std::shared_ptr<void> host = pinned_memory(BYTES);
    float *flat = (float *)host.get(), *values = device.data;
    auto send = [device, host] {
        CUDA(cudaMemcpyAsync(device.data, host.get(), BYTES, cudaMemcpyHostToDevice));
    };
    auto bring = [device, host] {
        CUDA(cudaMemcpyAsync(host.get(), device.data, BYTES, cudaMemcpyDeviceToHost));
        CUDA(cudaStreamSynchronize(nullptr));
    };
    fill_with_samples(flat);
    return {[=] { send(), bring(); },
            [=] {
                check_on_device(values);
                std::fill_n(flat, FLOATS, -1.0f);
                bring();
                for (size_t i = 0; i < FLOATS; i++)
                    REQUIRE(flat[i] == sample_value(i));
            }};
}

/* With `by_faults`, the work has no move to the device, and a kernel and the host touch every page.
 */
static Side round_trip(um_direction direction, bool by_faults = false) {
    std::vector<size_t> lengths;
    for (size_t left = FLOATS; left; left -= lengths.back())
        lengths.push_back(std::min(left, (size_t)(bench_random() % 8192)));
    Arena arena(direction);
    size_t count = lengths.size();
    float **rows = UM_RAGGED(arena, float, count, lengths.data());
    UM_MADE(rows);
    float *flat = rows[0];
    fill_with_samples(flat);

    Work work = [=] {
        if (by_faults)
            add_one(rows, um_row_lengths(arena, rows), count, 0);
        else
            UM(um_to_device(arena, nullptr));
        UM(um_to_host(arena, nullptr));
        for (size_t i = 0; by_faults && i < FLOATS; i += 1024)
            flat[i] -= 1;
    };
    Work check = [=] {
        const float added = by_faults ? flat[1] - sample_value(1) : 0;
        for (size_t i = 0; by_faults && i < FLOATS; i++)
            flat[i] -= i % 1024 ? added : 0;
        UM(um_to_device(arena, nullptr));
        if (direction != UM_DIRECTION_OUTPUT)
            check_on_device(flat);
        if (direction != UM_DIRECTION_INPUT)
            add_one(rows, um_row_lengths(arena, rows), count, 0);
        UM(um_to_host(arena, nullptr));
        for (size_t i = 0; i < FLOATS; i++)
            REQUIRE(flat[i] == (direction == UM_DIRECTION_OUTPUT ? 0 : sample_value(i)) +
                                   (direction != UM_DIRECTION_INPUT));
    };
    return {work, check};
}

void bench_move(const bench_case *self) {
    um_direction direction = bench_name_has(self, "input")    ? UM_DIRECTION_INPUT
                             : bench_name_has(self, "output") ? UM_DIRECTION_OUTPUT
                                                              : UM_DIRECTION_BOTH;
    Contest contest(self);
    auto checked = [&contest](const Side &side) {
        contest.check = side.check;
        return side.work;
    };
    if (!contest.ours(checked(round_trip(direction))))
        return;
    if (direction != UM_DIRECTION_BOTH)
        return contest.against({{"both-ways", {checked(round_trip(UM_DIRECTION_BOTH))}}});
    contest.against({{"link", {checked(bare_link())}}});
    if (can_fault())
        contest.against({{"faults", {checked(round_trip(UM_DIRECTION_BOTH, true))}}});
}
