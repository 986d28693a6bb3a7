/* move/: a large ragged array goes to the device and back, in a standing arena. */
#include "add_one.cuh"
#include "contest.cuh"

#include <algorithm>

constexpr size_t BYTES = 1 << 30, FLOATS = BYTES / sizeof(float);

static Peer bare_link() {
    std::shared_ptr<void> device = device_memory(BYTES), host = pinned_memory(BYTES);
    return {"link", {[=] {
                CUDA(cudaMemcpyAsync(device.get(), host.get(), BYTES, cudaMemcpyHostToDevice));
                CUDA(cudaMemcpyAsync(host.get(), device.get(), BYTES, cudaMemcpyDeviceToHost));
                CUDA(cudaStreamSynchronize(nullptr));
            }}};
}

static float sample_value(size_t index) {
    return (float)(scramble((uint32_t)index) % 65536);
}

/* Checks one round trip, and returns the work of another. With `by_faults`, that has no move to
 * the device, and a kernel and the host touch every page. */
static Work round_trip(um_direction direction, bool by_faults = false) {
    std::vector<size_t> lengths;
    for (size_t left = FLOATS; left; left -= lengths.back())
        lengths.push_back(std::min(left, (size_t)(bench_random() % 8192)));
    Arena arena(direction);
    size_t count = lengths.size();
    float **rows = UM_RAGGED(arena, float, count, lengths.data());
    UM_MADE(rows);
    float *flat = rows[0], seen = 0;
    for (size_t i = 0; i < FLOATS; i++)
        flat[i] = sample_value(i);

    UM(um_to_device(arena, nullptr));
    if (direction == UM_DIRECTION_INPUT)
        CUDA(cudaMemcpy(&seen, flat + FLOATS - 1, sizeof seen, cudaMemcpyDefault));
    else
        add_one(rows, um_row_lengths(arena, rows), count, 0);
    UM(um_to_host(arena, nullptr));
    REQUIRE(direction != UM_DIRECTION_INPUT || seen == sample_value(FLOATS - 1));
    for (size_t i = 0; direction != UM_DIRECTION_INPUT && i < FLOATS; i++)
        REQUIRE(flat[i] == (direction == UM_DIRECTION_BOTH ? sample_value(i) : 0) + 1);

    return [=] {
        if (by_faults)
            add_one(rows, um_row_lengths(arena, rows), count, 0);
        else
            UM(um_to_device(arena, nullptr));
        UM(um_to_host(arena, nullptr));
        for (size_t i = 0; by_faults && i < FLOATS; i += 1024)
            flat[i] -= 1;
    };
}

void bench_move(const bench_case *self) {
    um_direction direction = bench_name_has(self, "input")    ? UM_DIRECTION_INPUT
                             : bench_name_has(self, "output") ? UM_DIRECTION_OUTPUT
                                                              : UM_DIRECTION_BOTH;
    Contest contest(self);
    if (!contest.ours(round_trip(direction)))
        return;
    if (direction != UM_DIRECTION_BOTH)
        return contest.against({{"both-ways", {round_trip(UM_DIRECTION_BOTH)}}});
    contest.against({bare_link()});
    if (can_fault())
        contest.against({{"faults", {round_trip(UM_DIRECTION_BOTH, true)}}});
}
