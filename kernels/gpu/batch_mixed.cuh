/* Multiplies a share of pairs with any sides, in rounds as batch_rounds.cuh describes. Large pairs
 * are listed for the second kernel.
 *
 * Running totals give every matrix a place in an imagined endless buffer, and number the patches. A
 * round is a window on both. */
#ifndef UMNEST_KERNELS_GPU_BATCH_MIXED_CUH
#define UMNEST_KERNELS_GPU_BATCH_MIXED_CUH

#include "gpu/batch_rounds.cuh"

namespace matrices::mixed {

/* What the running totals count: elements of room for each operand, and patches. */
enum { PATCHES = OPERANDS, TOTALS };

struct alignas(16) Totals {
    unsigned of[TOTALS];
};

struct alignas(8) Sides {
    uint16_t height, depth, width;
};

/* The start of the block's shared memory. The buffer follows. */
template <typename T>
struct Table {
    Totals before[THREADS + 1], of_warp[THREADS / WARP];
    T *elements[OPERANDS][THREADS];
    Sides sides[THREADS];

    __device__ Pair<T> pair(unsigned i) const {
        const Sides found = sides[i];
        return {{elements[A][i], elements[B][i], elements[OUT][i]},
                found.height,
                found.depth,
                found.width};
    }
    /* What the pairs from `first` up to `end` take. */
    __device__ unsigned between(unsigned first, unsigned end, int total) const {
        return before[end].of[total] - before[first].of[total];
    }
};

/* Every thread enters its own pair. */
template <typename T>
__device__ void fill_in(Table<T> &table, const Pair<T> &mine) {
    table.sides[threadIdx.x] = {(uint16_t)mine.height, (uint16_t)mine.depth, (uint16_t)mine.width};
    Totals through;
    for (int o = 0; o < OPERANDS; o++) {
        table.elements[o][threadIdx.x] = mine.elements[o];
        through.of[o] = um_detail_::running_total(room_for<T>(mine.count(o)));
    }
    through.of[PATCHES] = um_detail_::running_total(BigPatch<T>::count(mine.height, mine.width));
    if (lane_id() == WARP - 1)
        table.of_warp[threadIdx.x / WARP] = through;
    __syncthreads();
    for (unsigned warp = 0; warp < threadIdx.x / WARP; warp++)
        for (int t = 0; t < TOTALS; t++)
            through.of[t] += table.of_warp[warp].of[t];
    table.before[threadIdx.x + 1] = through;
    if (threadIdx.x == 0)
        table.before[0] = {};
    __syncthreads();
}

/* Each thread asks whether the round could reach to its own pair. The vote is also the barrier that
 * frees the buffer. */
template <typename T>
__device__ unsigned end_of_round(const Table<T> &table, unsigned first, unsigned pairs,
                                 unsigned capacity) {
    const unsigned end = threadIdx.x + 1;
    const bool fits = table.between(first, end, A) + table.between(first, end, B) <= capacity &&
                      table.between(first, end, PATCHES) <= THREADS;
    return __syncthreads_count(end <= first || (end <= pairs && fits));
}

/* The last pair of the round whose patches start at or before the thread's. */
template <typename T>
__device__ unsigned pair_of_thread(const Table<T> &table, unsigned first, unsigned end) {
    unsigned low = first;
    for (unsigned span = end - first; span > 1; span -= span / 2)
        low += table.between(first, low + span / 2, PATCHES) <= threadIdx.x ? span / 2 : 0;
    return low;
}

template <typename T>
__device__ __forceinline__ void multiply_round(Table<T> &table, unsigned first, unsigned end) {
    T *const buffer = (T *)(&table + 1);
    T *const area[OPERANDS] = {buffer, buffer + table.between(first, end, A), buffer};
    auto staged = [&](int o, unsigned pair) {
        return area[o] + (table.between(first, pair, o) + past_vector(table.elements[o][pair]));
    };
    auto copy = [&](auto direction, int o) {
        copy_runs<decltype(direction), T>(end - first, [&](unsigned i) {
            const Pair<T> pair = table.pair(first + i);
            return Run<T>{pair.elements[o], staged(o, first + i), pair.count(o)};
        });
    };
    copy(Fetch(), A);
    copy(Fetch(), B);
    const unsigned pair = pair_of_thread(table, first, end);
    const Sides sides = table.sides[pair];
    const bool has_patch = threadIdx.x < table.between(first, end, PATCHES);
    const auto patch = BigPatch<T>::numbered(threadIdx.x - table.between(first, pair, PATCHES),
                                             sides.height, sides.width);
    Fetch::finish();
    typename BigPatch<T>::Sums sums = {};
    if (has_patch)
        patch.add(sums, staged(A, pair), staged(B, pair), sides.depth);
    __syncthreads();
    if (has_patch)
        patch.write(sums, staged(OUT, pair));
    __syncthreads();
    copy(Store(), OUT);
}

/* `index` is that of the thread's pair in the slice. */
template <typename T>
__device__ __forceinline__ void multiply(Table<T> &table, Pair<T> mine, unsigned index,
                                         unsigned pairs, LargePairs large) {
    constexpr unsigned CAPACITY = capacity_after<Table<T>, T>();
    const bool leave = is_large<BigPatch<T>>(mine, CAPACITY);
    large.add(index, leave ? parts(mine.height, TILE_SIDE) * parts(mine.width, TILE_SIDE) : 0);
    if (leave)
        mine = {};
    if (!__syncthreads_or(mine.height))
        return;
    fill_in(table, mine);
#pragma unroll 1
    for (unsigned first = 0, end; first < pairs; first = end) {
        end = end_of_round(table, first, pairs, CAPACITY);
        assert(end > first);
        multiply_round(table, first, end);
    }
}

} // namespace matrices::mixed

#endif
