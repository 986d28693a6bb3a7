/* Before the radix passes, one read of a batch counts each row's digits in every place, and the
 * counts become the positions at which each digit starts in the row. */
#ifndef UMNEST_KERNELS_GPU_SORT_COUNT_CUH
#define UMNEST_KERNELS_GPU_SORT_COUNT_CUH

#include "gpu/sort_pages.cuh"

namespace umi_sort {

/* A task counts several tiles, to add to the row's counts less often, if that idles no block. */
__device__ inline unsigned tiles_per_count(const Plan &plan) {
    constexpr unsigned MOST = 16, TASKS_PER_BLOCK = 3;
    return min(plan.tiles / (TASKS_PER_BLOCK * gridDim.x) + 1, MOST);
}

/* `counts` is shared memory for every place's digits. This also readies each tile for the passes.
 */
template <typename K>
__device__ __forceinline__ void count_digits(const Job &job, const Workspace<K> &space,
                                             const Plan &plan, unsigned task, unsigned *counts) {
    using Key = typename K::Key;
    const Order<Key> order(job.code);
    for (unsigned i = threadIdx.x; i < PASSES<K> * DIGITS; i += RADIX_THREADS)
        counts[i] = 0;
    __syncthreads();
    const unsigned first = task * tiles_per_count(plan);
    const unsigned end = min(first + tiles_per_count(plan), plan.tiles);
    for (unsigned number = first; number < end; number++) {
        const Tile<K> tile(space, plan, number);
        const Key *from =
            um_detail_::in_global_memory(tile.row.home.keys) + tile.offset + threadIdx.x;
        const int left = (int)tile.count - (int)threadIdx.x;
        Key keys[TILE_ITEMS<K>];
#pragma unroll
        for (int i = 0; i < (int)TILE_ITEMS<K>; i++)
            keys[i] = i * (int)RADIX_THREADS < left ? from[i * RADIX_THREADS] : 0;
#pragma unroll
        for (int i = 0; i < (int)TILE_ITEMS<K>; i++) {
            const Key rank = order.rank_of(keys[i]);
            if (i * (int)RADIX_THREADS < left)
                for (unsigned place = 0; place < PASSES<K>; place++)
                    atomicAdd(&counts[place * DIGITS + digit_of(rank, place)], 1u);
        }
        if (number < space.buffer_tiles && threadIdx.x < DIGITS)
            space.reports_of(0, number)[threadIdx.x] = 0;
        if (plan.paged)
            Pages<K>{space, plan, tile.row.home}.begin(number, tile.count);
        if (number + 1 < end && tile.offset + tile.count < tile.row.length)
            continue;
        __syncthreads();
        for (unsigned i = threadIdx.x; i < PASSES<K> * DIGITS; i += RADIX_THREADS) {
            if (counts[i])
                atomicAdd(space.starts_of(tile.row.number, 0) + i, (Counter)counts[i]);
            counts[i] = 0;
        }
        __syncthreads();
    }
}

/* A warp takes each place of one row, and also notes whether the row's digits differ there. */
template <typename K>
__device__ __forceinline__ void find_starts(const Workspace<K> &space, unsigned row) {
    static_assert(PASSES<K> <= RADIX_WARPS);
    constexpr unsigned PER_LANE = DIGITS / WARP;
    const unsigned place = threadIdx.x / WARP;
    const size_t length = space.rows[row].length;
    if (place >= PASSES<K> || !length)
        return;
    Counter *own = space.starts_of(row, place) + lane_id() * PER_LANE, counts[PER_LANE], sum = 0;
    bool varies = false;
    for (unsigned i = 0; i < PER_LANE; i++) {
        sum += counts[i] = own[i];
        varies |= counts[i] && counts[i] != length;
    }
    for (unsigned step = 1; step < WARP; step *= 2) {
        const Counter below = __shfl_up_sync(ALL_LANES, sum, step);
        sum += lane_id() >= step ? below : 0;
    }
    for (unsigned i = PER_LANE; i-- > 0;)
        own[i] = sum -= counts[i];
    if (__any_sync(ALL_LANES, varies) && lane_id() == 0)
        atomicOr(&space.tallies->varying_places, 1u << place);
}

} // namespace umi_sort

#endif
