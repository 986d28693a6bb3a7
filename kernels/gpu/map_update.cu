/* um_map_insert_all and um_map_add_all.
 *
 * Threads take the entries in turn and update the map's slots. Updates of one slot queue up in the
 * device's cache, so frequent keys would hold everything up. Each block therefore remembers, in
 * shared memory, the first keys that it has put in the map, among which the frequent ones are bound
 * to be. When such a key comes again, an insert has nothing to do, since any duplicate may win. An
 * add raises a total beside the key, and the block adds its totals to the map when it ends.
 *
 * Only keys that have a slot are remembered, so each entry without room is counted as refused. */
#include "gpu/map.h"
#include "gpu/map_totals.cuh"

namespace {

constexpr unsigned ENTRIES_IN_FLIGHT = 4; /* of a thread: enough to keep the memory busy */
constexpr unsigned TILE = TABLE_THREADS * ENTRIES_IN_FLIGHT;

template <typename Key, typename Value, bool ADDS>
__global__ void __launch_bounds__(TABLE_THREADS)
    update(um_map *map, const Key *keys, const Value *values, size_t count) {
    using Hot = BlockValues<Key, Value>;
    const MapTable<Key, Value> table(map);
    Hot &hot = Hot::cleared();
    Tally tally;
    for (size_t first = (size_t)blockIdx.x * TILE; first < count;
         first += (size_t)gridDim.x * TILE) {
        const unsigned present = (unsigned)smaller<size_t>(count - first, TILE);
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

template <typename Key, typename Value>
um_status launch_update(const umi_map_job *job, cudaStream_t stream) {
    const auto kernel =
        job->action == UMI_MAP_ADD ? update<Key, Value, true> : update<Key, Value, false>;
    return launch_with_table<BlockValues<Key, Value>>(kernel, parts_of(job->count, TILE), stream,
                                                      job->map, (const Key *)job->keys,
                                                      (const Value *)job->values, job->count);
}

} // namespace

um_status umi_map_update_gpu(const umi_map_job *job, cudaStream_t stream) {
    return with_widths(job, [=](auto key, auto value) {
        return launch_update<decltype(key), decltype(value)>(job, stream);
    });
}
