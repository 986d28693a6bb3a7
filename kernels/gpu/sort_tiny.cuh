/* A short cut for rows of a few items, where planning a round would cost more than sorting it.
 *
 * Such rows usually lie end to end. A warp follows them, 32 at a time, for as long as they do and
 * its shared memory has room. It copies them all as one stretch, in which each lane sorts whole
 * rows by itself. */
#ifndef UMNEST_KERNELS_GPU_SORT_TINY_CUH
#define UMNEST_KERNELS_GPU_SORT_TINY_CUH

#include "gpu/sort_stretch.cuh"
#include "gpu/sort_team.cuh"

namespace umi_sort {

/* Beyond this, a round has enough items to pay for its planning. */
template <typename K>
constexpr unsigned LONGEST_TINY = K::MOST_ITEMS < 17 ? K::MOST_ITEMS : 17;

/* Enough that even rows of two keep the memory busy. */
constexpr unsigned MOST_ROWS_PER_WARP = 256;

template <typename K>
struct TinyRows {
    Span<K> start;
    unsigned rows, items, longest;
};

/* Each lane looks at one of every few rows, which also brings all their offsets into the cache.
 * Rows whose lengths are all multiples of 8 would start in the same few banks of shared memory, so
 * they are left to the rounds, which space them out. */
template <typename K>
__device__ __forceinline__ bool seem_tiny(const Job &job, size_t first, unsigned count) {
    if (count < WARP)
        return false;
    const size_t length = job.row<K>(first + lane_id() * (count / WARP)).length;
    return __all_sync(ALL_LANES, length <= LONGEST_TINY<K>) && __any_sync(ALL_LANES, length % 8);
}

/* Finds how many of `count` rows make a stretch, and notes where in it each of them ends. */
template <typename K>
__device__ __forceinline__ TinyRows<K> follow_tiny_rows(const Job &job, size_t first,
                                                        unsigned count, unsigned short *ends) {
    TinyRows<K> found = {};
    Rows<typename K::Key>{job.keys}.with_finder([&](auto find) {
        found.start = job.items_of<K>(first, find(first).start);
#pragma unroll 1
        for (; found.rows + WARP <= count; found.rows += WARP) {
            const unsigned own = found.rows + lane_id();
            const auto keys = find(first + own);
            const unsigned end = (unsigned)(keys.start + keys.length - found.start.keys);
            const unsigned end_below = __shfl_up_sync(ALL_LANES, end, 1);
            const Span<K> expected = found.start + (lane_id() ? end_below : found.items);
            const bool follows = expected == job.items_of<K>(first + own, keys.start);
            if (!__all_sync(ALL_LANES, follows & (keys.length <=
                                                  LONGEST_TINY<K>)&(end <= WARP * K::MOST_ITEMS)))
                break;
            ends[own] = (unsigned short)end;
            found.items = __shfl_sync(ALL_LANES, end, WARP - 1);
            found.longest = max(found.longest, (unsigned)keys.length);
        }
    });
    found.longest = warp_max(found.longest);
    return found;
}

/* Sorts the rows from `first` that make a stretch, and returns their number, which may be 0. */
template <typename K>
__device__ __forceinline__ unsigned sort_tiny_rows(const Job &job, size_t first, unsigned count,
                                                   Slots<K> room, unsigned short *ends) {
    const TinyRows<K> tiny = follow_tiny_rows<K>(job, first, count, ends);
    if (tiny.longest < 2)
        return tiny.rows;
    const Order<typename K::Key> order(job.code);
    const Slots<K> slots = aligned_like(room, tiny.start);
    fetch_stretch(tiny.start, slots, tiny.items);
    await_fetch();
#pragma unroll 1
    for (unsigned row = lane_id(); row < tiny.rows; row += WARP) {
        const unsigned begin = row ? ends[row - 1] : 0;
        sort_share<FEWEST_ITEMS, LONGEST_TINY<K>>((slots + begin).span(), ends[row] - begin,
                                                  tiny.longest, order);
    }
    __syncwarp();
    store_stretch(tiny.start, slots, tiny.items, order);
    __syncwarp();
    return tiny.rows;
}

} // namespace umi_sort

#endif
