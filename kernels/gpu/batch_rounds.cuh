/* What the two ways of multiplying small pairs share.
 *
 * A block works through its share of the batch in rounds. A round takes as many pairs as fit the
 * block's buffer and have no more patches than it has threads. Their factors are copied in as they
 * lie, each to a place that equals its address modulo 16, so that all but its ends moves in vectors
 * whatever its sides. Each thread computes one patch. The results then take the factors' room, and
 * leave in vectors too. */
#ifndef UMNEST_KERNELS_GPU_BATCH_ROUNDS_CUH
#define UMNEST_KERNELS_GPU_BATCH_ROUNDS_CUH

#include "gpu/batch_pairs.cuh"
#include "gpu/batch_patch.cuh"

namespace matrices {

/* A block does not fetch while it computes, so a multiprocessor needs several at once. Six blocks
 * of this much shared memory fill one of Hopper's. */
constexpr unsigned ROUND_BLOCKS = 6, ROUND_BYTES = 37 << 10;

template <typename T>
constexpr unsigned MOST_PADDING = 3 * PER_VECTOR<T>; /* that room_for adds */

/* The elements of the buffer, which has the shared memory that a Table leaves. */
template <typename Table, typename T>
__device__ constexpr unsigned capacity_after() {
    /* A patch at the right edge of the last pair reads past it, and drops those sums. */
    constexpr unsigned CAPACITY = (ROUND_BYTES - sizeof(Table)) / sizeof(T) - BigPatch<T>::COLUMNS;
    static_assert(sizeof(Table) % VECTOR_BYTES == 0);
    static_assert(THREADS * (BigPatch<T>::ROWS * BigPatch<T>::COLUMNS + MOST_PADDING<T>) <=
                      CAPACITY,
                  "the results of any round fit");
    return CAPACITY;
}

/* The room for a matrix that may start anywhere in a vector. It is an odd number of vectors, so
 * that threads on different pairs use different banks. */
template <typename T>
__device__ unsigned room_for(unsigned elements) {
    return up_to_vector<T>(elements + PER_VECTOR<T> - 1) | PER_VECTOR<T>;
}

/* Whether the pair is left to the second kernel: because no round can take it, or because it fills
 * enough of one tile for the tensor cores to be faster. */
template <typename Patch, typename T>
__device__ bool is_large(const Pair<T> &pair, unsigned capacity) {
    constexpr unsigned SHORTEST_WORTH_A_TILE = sizeof(T) == 4 ? 40 : 33; /* measured on Hopper */
    if (ON_TENSOR_CORES<T> && max(pair.height, pair.width) <= TILE_SIDE &&
        min(pair.depth, min(pair.height, pair.width)) >= SHORTEST_WORTH_A_TILE)
        return true;
    return ((size_t)pair.height + pair.width) * pair.depth + 2 * MOST_PADDING<T> > capacity ||
           (size_t)parts(pair.height, Patch::ROWS) * parts(pair.width, Patch::COLUMNS) > THREADS;
}

/* Elements that adjoin in global memory, and where they are in the buffer. */
template <typename T>
struct Run {
    T *global, *staged;
    unsigned count;
};

/* Copies run_at(0) to run_at(runs - 1). Each gets an equal team of threads, which moves the vectors
 * in its middle and then the elements at its ends. */
template <typename Direction, typename T, typename RunAt>
__device__ __forceinline__ void copy_runs(unsigned runs, RunAt run_at) {
    constexpr unsigned V = PER_VECTOR<T>;
    constexpr int SMALLEST_TEAM_BITS = 2; /* so that a team's vectors fill whole sectors */
    const unsigned team_bits = max(bits_for(THREADS) - bits_for(runs), SMALLEST_TEAM_BITS);
    const unsigned team = 1 << team_bits, member = threadIdx.x % team;
#pragma unroll 1
    for (unsigned r = threadIdx.x >> team_bits; r < runs; r += THREADS >> team_bits) {
        const Run<T> run = run_at(r);
        const unsigned head = min(run.count, -past_vector(run.global) % V),
                       middle = down_to_vector<T>(run.count - head);
#pragma unroll 1
        for (unsigned i = head + member * V; i < head + middle; i += team * V)
            Direction::template move<V>(run.global + i, run.staged + i);
#pragma unroll 1
        for (unsigned loose = member; loose < run.count - middle; loose += team) {
            const unsigned i = loose < head ? loose : loose + middle;
            Direction::template move<1>(run.global + i, run.staged + i);
        }
    }
}

} // namespace matrices

#endif
