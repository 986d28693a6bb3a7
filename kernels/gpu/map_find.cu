/* um_map_find_all.
 *
 * In a large map the work is waiting for memory, so a thread asks for the home slots of its keys
 * before it looks at any. A slot's key and value come in one load.
 *
 * In a small map the work is stepping from slot to slot, which a warp does until its unluckiest
 * lane is done. So each block copies a small map into shared memory, where a search takes one step.
 */
#include "gpu/map.h"
#include "gpu/map_totals.cuh"

namespace {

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

constexpr unsigned THREADS = 256;
/* With more, slots leave the cache before their neighbours are needed. */
constexpr unsigned KEYS_PER_THREAD = 2;

template <typename Key, typename Value>
__global__ void __launch_bounds__(THREADS) find(const um_map *map, Queries<Key, Value> queries) {
    const size_t first = (size_t)blockIdx.x * (THREADS * KEYS_PER_THREAD) + threadIdx.x;
    Key mine[KEYS_PER_THREAD];
#pragma unroll
    for (unsigned k = 0; k < KEYS_PER_THREAD; k++)
        mine[k] = queries.key(first + k * THREADS);

    using Table = MapTable<Key, Value>;
    const Table table(map);
    typename Table::Index homes[KEYS_PER_THREAD];
    typename Table::Slot seen[KEYS_PER_THREAD];
#pragma unroll
    for (unsigned k = 0; k < KEYS_PER_THREAD; k++)
        seen[k] = __ldg(&table.slots[homes[k] = table.home(mine[k])]);
#pragma unroll
    for (unsigned k = 0; k < KEYS_PER_THREAD; k++)
        queries.give(first + k * THREADS, table.find(mine[k], homes[k], seen[k]));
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
um_status launch_find(const umi_map_job *job, cudaStream_t stream) {
    using Copy = BlockValues<Key, Value>;
    const Queries<Key, Value> queries = {(const Key *)job->keys, (Value *)job->values, job->found,
                                         job->count};
    if (job->slot_count <= Copy::BUCKETS * Copy::WAYS && job->count >= LEAST_KEYS_TO_COPY)
        return launch_with_table<Copy>(find_in_copy<Key, Value>, parts_of(job->count, COPY_TILE),
                                       stream, job->map, queries);
    return launch(find<Key, Value>, parts_of(job->count, THREADS * KEYS_PER_THREAD), THREADS,
                  stream, job->map, queries);
}

} // namespace

um_status umi_map_find_gpu(const umi_map_job *job, cudaStream_t stream) {
    return with_widths(job, [=](auto key, auto value) {
        return launch_find<decltype(key), decltype(value)>(job, stream);
    });
}
