/* um_map_add_all without amounts, for many repeats of more keys than one block can remember.
 *
 * An atomic in device memory for each key would be the limit, so the work takes two steps:
 *
 * 1. `deal` copies the keys into bins in scratch memory. A bin gets the keys whose homes lie in one
 *    stretch of the map's slots, so it has few distinct ones.
 * 2. `count_bins` gives a bin to a block, which counts its keys in shared memory, and then makes
 *    one addition to the map for each distinct key.
 *
 * A key that finds its bin or the block's table full goes straight to the map. More keys than the
 * scratch memory holds take several rounds. An addition that finds no room in the map is refused
 * once, however many repeats it stands for. */
#include "gpu/map.h"
#include "gpu/map_totals.cuh"

#include <cub/block/block_scan.cuh>

namespace {

constexpr unsigned THREADS = 512;
/* With more bins, a block would have too few keys for each to write whole sectors of memory. */
constexpr unsigned MOST_BINS = 2 * THREADS;
/* The scratch memory is 128 MiB, with the bins' fills. An eighth is spare, since bins are uneven.
 */
constexpr size_t BIN_BYTES = 127 << 20, ROUND_BYTES = BIN_BYTES / 8 * 7;
/* Fewer keys, or fewer for each slot of the map, do not repay the two steps. */
constexpr size_t LEAST_KEYS = 1 << 20, LEAST_KEYS_PER_SLOT = 2;
/* A map may have more stretches than there are bins. Then a bin holds several, and is read once for
 * each of them, which stops paying beyond this many. */
constexpr size_t MOST_STRETCHES_PER_BIN = 8;

/* The slots of a stretch, whose keys and counts must fit a block's shared memory. */
constexpr size_t STRETCH_KEY_BYTES = 32768;
template <typename Key>
constexpr unsigned STRETCH = STRETCH_KEY_BYTES / sizeof(Key);

template <typename Key>
struct Bins {
    Key *keys;
    unsigned *fills; /* the keys that were dealt to each, which may be more than it holds */
    unsigned count, capacity;
    unsigned slot_count; /* of the map */

    __device__ unsigned home_of(Key key) const {
        return (unsigned)um_map_home_(key, slot_count);
    }
    __device__ unsigned bin_of(Key key) const {
        return home_of(key) / STRETCH<Key> % MOST_BINS;
    }
};

/* Adds 1 for the key of each of `lanes`, all of which call this. It is a very frequent key that
 * fills a bin, so lanes with the same key make one addition. */
template <typename Key, typename Value>
__device__ __noinline__ void count_directly(um_map *map, Key key, unsigned lanes) {
    const unsigned same = __match_any_sync(lanes, key);
    Tally tally;
    if ((same & lanes_below()) == 0)
        MapTable<Key, Value>(map).template update<true>(key, __popc(same), &tally);
    tally.report_alone(map);
}

/* A block groups a tile of keys by bin in shared memory, so that it can write each group to its bin
 * in one piece. */
template <typename Key, typename Value>
__global__ void __launch_bounds__(THREADS, 2)
    deal(um_map *map, const Key *keys, unsigned count, Bins<Key> bins) {
    constexpr unsigned TILE = STRETCH<Key>, PER_THREAD = TILE / THREADS;
    using Scan = cub::BlockScan<unsigned, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan;
    __shared__ Key grouped[TILE];
    /* Of each bin's group: its size, where it starts in `grouped`, and how much further on it
     * starts in the bin. */
    __shared__ unsigned sizes[MOST_BINS], starts[MOST_BINS], shifts[MOST_BINS];
    const unsigned first = blockIdx.x * TILE, present = min(TILE, count - first);
    const unsigned even = 2 * threadIdx.x, odd = even + 1; /* the bins in this thread's care */

    Key mine[PER_THREAD];
#pragma unroll
    for (unsigned k = 0, i = threadIdx.x; k < PER_THREAD; k++, i += THREADS)
        mine[k] = i < present ? __ldcs(keys + first + i) : 0;
    sizes[even] = sizes[odd] = 0;
    __syncthreads();

    /* Each key draws a rank in its group. Rank and bin share a register. */
    unsigned tickets[PER_THREAD];
#pragma unroll
    for (unsigned k = 0, i = threadIdx.x; k < PER_THREAD; k++, i += THREADS) {
        const unsigned bin = bins.bin_of(mine[k]);
        tickets[k] = i < present ? atomicAdd(&sizes[bin], 1) * MOST_BINS + bin : 0;
    }
    __syncthreads();

    /* One atomic reserves room in two neighbouring bins. */
    const Word64 both_sizes = (Word64)sizes[odd] << 32 | sizes[even];
    const Word64 both_fills = both_sizes ? atomicAdd((Word64 *)&bins.fills[even], both_sizes) : 0;
    Scan(scan).ExclusiveSum(sizes[even] + sizes[odd], starts[even]);
    starts[odd] = starts[even] + sizes[even];
    __syncthreads();

#pragma unroll
    for (unsigned k = 0, i = threadIdx.x; k < PER_THREAD; k++, i += THREADS)
        if (i < present)
            grouped[starts[tickets[k] % MOST_BINS] + tickets[k] / MOST_BINS] = mine[k];
    shifts[even] = (unsigned)both_fills - starts[even];
    shifts[odd] = (unsigned)(both_fills >> 32) - starts[odd];
    __syncthreads();

#pragma unroll 4
    for (unsigned i = threadIdx.x; i < TILE; i += THREADS) {
        const Key key = i < present ? grouped[i] : 0;
        const unsigned bin = bins.bin_of(key), place = shifts[bin] + i;
        const bool overflows = i < present && place >= bins.capacity;
        const unsigned overflowing = __ballot_sync(ALL_LANES, overflows);
        if (overflows)
            count_directly<Key, Value>(map, key, overflowing);
        else if (i < present)
            bins.keys[bin * bins.capacity + place] = key;
    }
}

/* Only a map that is nearly full has so many keys in a stretch that a search goes further. */
constexpr unsigned COUNTS_REACH = 32;
template <typename Key>
using Counts = BlockTotals<Key, unsigned, STRETCH<Key>, COUNTS_REACH>;

/* The most blocks whose counts fit in one multiprocessor, and which must share its registers. */
#if __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr unsigned COUNTING_BLOCKS = 3;
#else
constexpr unsigned COUNTING_BLOCKS = 2;
#endif

/* A block counts the keys of one stretch. Where there are too few stretches to fill the device,
 * several blocks share each, and take its bin's keys by turns. */
template <typename Key, typename Value>
__global__ void __launch_bounds__(THREADS, COUNTING_BLOCKS)
    count_bins(um_map *map, Bins<Key> bins) {
    constexpr unsigned KEYS_IN_FLIGHT = 8, TILE = THREADS * KEYS_IN_FLIGHT;
    const unsigned stretches = bins.slot_count / STRETCH<Key>, per_bin = stretches / bins.count;
    /* Neighbouring blocks read the same bin, so that the cache serves all but one. */
    const unsigned bin = blockIdx.x / per_bin % bins.count;
    const unsigned stretch = bin + blockIdx.x % per_bin * MOST_BINS;
    const unsigned turn = blockIdx.x / stretches, sharers = gridDim.x / stretches;
    const unsigned fill = min(bins.fills[bin], bins.capacity);
    const Key *keys = bins.keys + bin * bins.capacity;
    Counts<Key> &counts = Counts<Key>::cleared();

    for (unsigned first = turn * TILE; first < fill; first += sharers * TILE) {
        Key mine[KEYS_IN_FLIGHT];
#pragma unroll
        for (unsigned k = 0, i = first + threadIdx.x; k < KEYS_IN_FLIGHT; k++, i += THREADS)
            mine[k] = i < fill ? __ldcs(keys + i) : 0;
#pragma unroll
        for (unsigned k = 0, i = first + threadIdx.x; k < KEYS_IN_FLIGHT; k++, i += THREADS) {
            /* With the map's own hash, the totals lie in the order of their slots. */
            const unsigned home = bins.home_of(mine[k]);
            if (i < fill && home / STRETCH<Key> == stretch) {
                const unsigned place = counts.place_for(mine[k], home % STRETCH<Key> / counts.WAYS);
                if (place != counts.NOWHERE)
                    counts.add(place, 1);
                else
                    count_directly<Key, Value>(map, mine[k], 1u << lane_id());
            }
            __syncwarp();
        }
    }
    Tally tally;
    counts.add_to(MapTable<Key, Value>(map), &tally);
    tally.report(map);
}

template <typename Key, typename Value>
um_status count_in_rounds(const umi_map_job *job, char *memory, cudaStream_t stream) {
    constexpr unsigned LEAST_BLOCKS = 256; /* about two for each multiprocessor of a large GPU */
    const unsigned stretches = (unsigned)(job->slot_count / STRETCH<Key>);
    const unsigned bin_count = smaller(stretches, MOST_BINS);
    const Bins<Key> bins = {(Key *)memory, (unsigned *)(memory + BIN_BYTES), bin_count,
                            (unsigned)(BIN_BYTES / sizeof(Key) / bin_count),
                            (unsigned)job->slot_count};
    UMI_TRY(UMI_CUDA(cudaFuncSetAttribute, (count_bins<Key, Value>),
                     cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Counts<Key>)));
    const size_t rounds = parts_of(job->count, ROUND_BYTES / sizeof(Key));
    const size_t per_round = parts_of(job->count, rounds);
    for (size_t first = 0; first < job->count; first += per_round) {
        const unsigned count = (unsigned)smaller(per_round, job->count - first);
        UMI_TRY(UMI_CUDA(cudaMemsetAsync, bins.fills, 0, MOST_BINS * sizeof(unsigned), stream));
        UMI_TRY(launch(deal<Key, Value>, parts_of(count, STRETCH<Key>), THREADS, stream, job->map,
                       (const Key *)job->keys + first, count, bins));
        UMI_TRY(launch_with(sizeof(Counts<Key>), count_bins<Key, Value>,
                            max(stretches, LEAST_BLOCKS), THREADS, stream, job->map, bins));
    }
    return UM_OK;
}

} // namespace

bool umi_map_suits_bins(const umi_map_job *job) {
    const size_t stretches = job->slot_count / (STRETCH_KEY_BYTES / job->key_size);
    return job->action == UMI_MAP_ADD && !job->values && job->count >= LEAST_KEYS &&
           job->count >= LEAST_KEYS_PER_SLOT * job->slot_count && stretches > 1 &&
           stretches <= MOST_STRETCHES_PER_BIN * MOST_BINS;
}

um_status umi_map_count_in_bins(const umi_map_job *job, cudaStream_t stream) {
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(BIN_BYTES + MOST_BINS * sizeof(unsigned), stream, &scratch));
    return umi_scratch_return(&scratch, with_widths(job, [&](auto key, auto value) {
        return count_in_rounds<decltype(key), decltype(value)>(job, scratch.memory, stream);
    }));
}
