/* The bulk map calls have three methods: one finds, one inserts or adds, and one counts keys that
 * repeat very often. */
#include "map/table.cuh"

#include <cub/block/block_scan.cuh>

namespace {

/* um_map_find_all.
 *
 * In a large map the work is waiting for memory, so a thread asks for the home slots of its keys
 * before it looks at any. A slot's key and value come in one load.
 *
 * In a small map the work is stepping from slot to slot, which a warp does until its unluckiest
 * lane is done. So each block copies a small map into shared memory, where a search takes one step.
 */

/* Keys and answers pass only once, so they are marked to leave the caches to the slots. */
template <typename Key, typename Value>
struct Queries {
    const Key *keys;
    Value *values;
    bool *found; /* or NULL */
    size_t count;

    __device__ Key key(size_t index) const {
        return index < count ? __ldcs(keys + index) : 0;
    }
    __device__ void give(size_t index, Answer<Value> answer) const {
        if (index < count)
            __stcs(values + index, answer.value);
        if (index < count && found)
            found[index] = answer.found;
    }
};

constexpr unsigned FIND_THREADS = 256;
/* With more, slots leave the cache before their neighbours are needed. */
constexpr unsigned KEYS_PER_THREAD = 2;

template <typename Key, typename Value>
__global__ void __launch_bounds__(FIND_THREADS)
    find(const um_map *map, Queries<Key, Value> queries) {
    const size_t first = (size_t)blockIdx.x * (FIND_THREADS * KEYS_PER_THREAD) + threadIdx.x;
    Key mine[KEYS_PER_THREAD];
#pragma unroll
    for (unsigned k = 0; k < KEYS_PER_THREAD; k++)
        mine[k] = queries.key(first + k * FIND_THREADS);

    const MapTable<Key, Value> table(map);
    size_t homes[KEYS_PER_THREAD];
    typename MapTable<Key, Value>::Slot seen[KEYS_PER_THREAD];
#pragma unroll
    for (unsigned k = 0; k < KEYS_PER_THREAD; k++)
        seen[k] = __ldg(&table.slots[homes[k] = table.home(mine[k])]);
#pragma unroll
    for (unsigned k = 0; k < KEYS_PER_THREAD; k++)
        queries.give(first + k * FIND_THREADS, table.find(mine[k], homes[k], seen[k]));
}

constexpr unsigned KEYS_IN_FLIGHT = 8; /* of a thread: enough to keep the memory busy */
constexpr unsigned COPY_TILE = TABLE_THREADS * KEYS_IN_FLIGHT;
constexpr size_t LEAST_KEYS_TO_COPY = 1 << 22; /* fewer do not repay the copies */

template <typename Key, typename Value>
__global__ void __launch_bounds__(TABLE_THREADS)
    find_in_copy(const um_map *map, Queries<Key, Value> queries) {
    using Copy = BlockValues<Key, Value>;
    const MapTable<Key, Value> table(map);
    Copy &copy = Copy::cleared();
    for (unsigned slot = threadIdx.x; slot <= table.slot_count; slot += TABLE_THREADS) {
        const auto entry = __ldg(&table.slots[slot]);
        const Key key = slot < table.slot_count ? (Key)entry.x : 0;
        const unsigned place = entry.x ? copy.place_for(key, Copy::quick_home(key)) : Copy::NOWHERE;
        if (place != Copy::NOWHERE)
            copy.totals[place] = (Value)entry.y;
    }
    __syncthreads();

    for (size_t first = (size_t)blockIdx.x * COPY_TILE + threadIdx.x; first < queries.count;
         first += (size_t)gridDim.x * COPY_TILE) {
        Key mine[KEYS_IN_FLIGHT];
#pragma unroll
        for (unsigned k = 0; k < KEYS_IN_FLIGHT; k++)
            mine[k] = queries.key(first + k * TABLE_THREADS);
#pragma unroll
        for (unsigned k = 0; k < KEYS_IN_FLIGHT; k++) {
            const auto spot = copy.search(mine[k], Copy::quick_home(mine[k]));
            Answer<Value> answer = {spot.is_there, spot.is_there ? copy.totals[spot.place] : 0};
            if (spot.place == Copy::NOWHERE) { /* the copy may have had no room for it */
                const auto home = table.home(mine[k]);
                answer = table.find(mine[k], home, __ldg(&table.slots[home]));
            }
            queries.give(first + k * TABLE_THREADS, answer);
        }
    }
}

template <typename Key, typename Value>
um_status launch_find(const umi_gpu *gpu, const umi_map_job *job) {
    using Copy = BlockValues<Key, Value>;
    const Queries<Key, Value> queries = {(const Key *)job->keys, (Value *)job->values, job->found,
                                         job->count};
    if (job->slot_count <= Copy::BUCKETS * Copy::WAYS && job->count >= LEAST_KEYS_TO_COPY)
        return launch(gpu, find_in_copy<Key, Value>,
                      grid_with<Copy>(gpu, 1, parts_of(job->count, COPY_TILE)), job->map, queries);
    return launch(gpu, find<Key, Value>,
                  {parts_of(job->count, FIND_THREADS * KEYS_PER_THREAD), FIND_THREADS}, job->map,
                  queries);
}

/* um_map_insert_all and um_map_add_all.
 *
 * Threads take the entries in turn and update the map's slots. Updates of one slot queue up in the
 * device's cache, so frequent keys would hold everything up. Each block therefore remembers, in
 * shared memory, the first keys that it has put in the map, among which the frequent ones are bound
 * to be. When such a key comes again, an insert has nothing to do, since any duplicate may win. An
 * add raises a total beside the key, and the block adds its totals to the map when it ends.
 *
 * Only keys that have a slot are remembered, so each entry without room is counted as refused. */

constexpr unsigned ENTRIES_IN_FLIGHT = 4; /* of a thread: enough to keep the memory busy */
constexpr unsigned UPDATE_TILE = TABLE_THREADS * ENTRIES_IN_FLIGHT;

template <typename Key, typename Value, bool ADDS>
__global__ void __launch_bounds__(TABLE_THREADS)
    update(um_map *map, const Key *keys, const Value *values, size_t count) {
    using Hot = BlockValues<Key, Value>;
    const MapTable<Key, Value> table(map);
    Hot &hot = Hot::cleared();
    Tally tally;
    for (size_t first = (size_t)blockIdx.x * UPDATE_TILE; first < count;
         first += (size_t)gridDim.x * UPDATE_TILE) {
        const unsigned present = (unsigned)smaller<size_t>(count - first, UPDATE_TILE);
        /* Entries pass only once, so they are marked to leave the caches to the slots. */
        Key key[ENTRIES_IN_FLIGHT];
        Value value[ENTRIES_IN_FLIGHT];
#pragma unroll
        for (unsigned k = 0, i = threadIdx.x; k < ENTRIES_IN_FLIGHT; k++, i += TABLE_THREADS) {
            key[k] = i < present ? __ldcs(keys + first + i) : 0;
            value[k] = i < present && values ? __ldcs(values + first + i) : 1;
        }
#pragma unroll
        for (unsigned k = 0, i = threadIdx.x; k < ENTRIES_IN_FLIGHT; k++, i += TABLE_THREADS) {
            const auto spot = hot.search(key[k], Hot::quick_home(key[k]));
            __syncwarp();
            if (i < present && spot.is_there && ADDS)
                hot.add(spot.place, value[k]);
            /* A key that loses the race for its place gets another chance when it comes again. */
            if (i < present && !spot.is_there &&
                table.template update<ADDS>(key[k], value[k], &tally) && spot.place != Hot::NOWHERE)
                hot.claim(spot.place, key[k]);
            __syncwarp();
        }
    }
    if (ADDS)
        hot.add_to(table, &tally);
    tally.report(map);
}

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

constexpr unsigned BIN_THREADS = 512;
/* With more bins, a block would have too few keys for each to write whole sectors of memory. */
constexpr unsigned MOST_BINS = 2 * BIN_THREADS;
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
    if (tally.new_keys)
        um_fetch_add_(&map->length, tally.new_keys);
    if (tally.refused)
        um_fetch_add_(&map->refused, tally.refused);
}

/* A block groups a tile of keys by bin in shared memory, so that it can write each group to its bin
 * in one piece. */
template <typename Key, typename Value>
__global__ void __launch_bounds__(BIN_THREADS, 2)
    deal(um_map *map, const Key *keys, unsigned count, Bins<Key> bins) {
    constexpr unsigned TILE = STRETCH<Key>, PER_THREAD = TILE / BIN_THREADS;
    using Scan = cub::BlockScan<unsigned, BIN_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan;
    __shared__ Key grouped[TILE];
    /* Of each bin's group: its size, where it starts in `grouped`, and how much further on it
     * starts in the bin. */
    __shared__ unsigned sizes[MOST_BINS], starts[MOST_BINS], shifts[MOST_BINS];
    const unsigned first = blockIdx.x * TILE, present = min(TILE, count - first);
    const unsigned even = 2 * threadIdx.x, odd = even + 1; /* the bins in this thread's care */

    Key mine[PER_THREAD];
#pragma unroll
    for (unsigned k = 0, i = threadIdx.x; k < PER_THREAD; k++, i += BIN_THREADS)
        mine[k] = i < present ? __ldcs(keys + first + i) : 0;
    sizes[even] = sizes[odd] = 0;
    __syncthreads();

    /* Each key draws a rank in its group. Rank and bin share a register. */
    unsigned tickets[PER_THREAD];
#pragma unroll
    for (unsigned k = 0, i = threadIdx.x; k < PER_THREAD; k++, i += BIN_THREADS) {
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
    for (unsigned k = 0, i = threadIdx.x; k < PER_THREAD; k++, i += BIN_THREADS)
        if (i < present)
            grouped[starts[tickets[k] % MOST_BINS] + tickets[k] / MOST_BINS] = mine[k];
    shifts[even] = (unsigned)both_fills - starts[even];
    shifts[odd] = (unsigned)(both_fills >> 32) - starts[odd];
    __syncthreads();

#pragma unroll 4
    for (unsigned i = threadIdx.x; i < TILE; i += BIN_THREADS) {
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
constexpr unsigned COUNTING_BLOCKS = COMPILED_ARCH == 900 || COMPILED_ARCH == 1000 ? 3 : 2;

/* A block counts the keys of one stretch. Where there are too few stretches to fill the device,
 * several blocks share each, and take its bin's keys by turns. */
template <typename Key, typename Value>
__global__ void __launch_bounds__(BIN_THREADS, COUNTING_BLOCKS)
    count_bins(um_map *map, Bins<Key> bins) {
    constexpr unsigned KEYS_IN_FLIGHT = 8, TILE = BIN_THREADS * KEYS_IN_FLIGHT;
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
        for (unsigned k = 0, i = first + threadIdx.x; k < KEYS_IN_FLIGHT; k++, i += BIN_THREADS)
            mine[k] = i < fill ? __ldcs(keys + i) : 0;
#pragma unroll
        for (unsigned k = 0, i = first + threadIdx.x; k < KEYS_IN_FLIGHT; k++, i += BIN_THREADS) {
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
um_status count_in_rounds(const umi_gpu *gpu, const umi_map_job *job, char *memory) {
    constexpr unsigned LEAST_BLOCKS = 256; /* about two for each multiprocessor of a large GPU */
    const unsigned stretches = (unsigned)(job->slot_count / STRETCH<Key>);
    const unsigned bin_count = smaller(stretches, MOST_BINS);
    const Bins<Key> bins = {(Key *)memory, (unsigned *)(memory + BIN_BYTES), bin_count,
                            (unsigned)(BIN_BYTES / sizeof(Key) / bin_count),
                            (unsigned)job->slot_count};
    const size_t rounds = parts_of(job->count, ROUND_BYTES / sizeof(Key));
    const size_t per_round = parts_of(job->count, rounds);
    for (size_t first = 0; first < job->count; first += per_round) {
        const unsigned count = (unsigned)smaller(per_round, job->count - first);
        UMI_TRY(
            UMI_CUDA(cudaMemsetAsync, bins.fills, 0, MOST_BINS * sizeof(unsigned), gpu->stream));
        UMI_TRY(launch(gpu, deal<Key, Value>, {parts_of(count, STRETCH<Key>), BIN_THREADS},
                       job->map, (const Key *)job->keys + first, count, bins));
        UMI_TRY(launch(gpu, count_bins<Key, Value>,
                       {max(stretches, LEAST_BLOCKS), BIN_THREADS, sizeof(Counts<Key>)}, job->map,
                       bins));
    }
    return UM_OK;
}

bool is_quicker_in_bins(const umi_map_job *job) {
    const size_t stretches = job->slot_count / (STRETCH_KEY_BYTES / job->key_size);
    return job->action == UMI_MAP_ADD && !job->values && job->count >= LEAST_KEYS &&
           job->count >= LEAST_KEYS_PER_SLOT * job->slot_count && stretches > 1 &&
           stretches <= MOST_STRETCHES_PER_BIN * MOST_BINS;
}

template <typename Key, typename Value>
um_status run(const umi_gpu *gpu, const umi_map_job *job) {
    if (job->action == UMI_MAP_FIND)
        return launch_find<Key, Value>(gpu, job);
    const bool adds = job->action == UMI_MAP_ADD;
    /* An insert mostly waits for memory, which more threads hide. */
    const Grid grid =
        grid_with<BlockValues<Key, Value>>(gpu, adds ? 1 : 2, parts_of(job->count, UPDATE_TILE));
    if (!is_quicker_in_bins(job))
        return launch(gpu, adds ? update<Key, Value, true> : update<Key, Value, false>, grid,
                      job->map, (const Key *)job->keys, (const Value *)job->values, job->count);
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(gpu, BIN_BYTES + MOST_BINS * sizeof(unsigned), &scratch));
    return umi_scratch_return(&scratch, count_in_rounds<Key, Value>(gpu, job, scratch.memory));
}

} // namespace

um_status umi_map_gpu(const umi_gpu *gpu, const umi_map_job *job) {
    if (job->key_size == 4)
        return (job->value_size == 4 ? run<Word32, Word32> : run<Word32, Word64>)(gpu, job);
    return (job->value_size == 4 ? run<Word64, Word32> : run<Word64, Word64>)(gpu, job);
}
