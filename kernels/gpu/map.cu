/* Bulk map calls. Counting many repeats of few keys is limited by atomics in device memory, so it
 * first deals the keys into bins, each of whose distinct keys fit shared memory, and adds only each
 * bin's totals to the map. A key that overflows a bin or a table goes to the map directly. */
#include "gpu/common.cuh"

#include <cub/block/block_scan.cuh>
#include <umnest/device.cuh>

namespace {

constexpr int THREADS = 512, MAX_BINS = 2 * THREADS, LOCAL_PROBES = 32, MAX_PARTS = 8;
constexpr size_t BIN_BYTES = 127 << 20, LEAST_TO_BIN = 1 << 20;

#if __CUDA_ARCH__ >= 800
constexpr int COUNTING_BLOCKS = 3;
#else
constexpr int COUNTING_BLOCKS = 1;
#endif

template <typename Key>
constexpr unsigned LOCAL_SLOTS = 32768 / sizeof(Key);

__device__ uint64_t word_at(const void *array, size_t index, size_t size) {
    return size == 4 ? ((const uint32_t *)array)[index] : ((const uint64_t *)array)[index];
}

__global__ void __launch_bounds__(THREADS) apply_each(umi_map_job job) {
    const um_map view = *job.map;
    for (size_t i = thread_id(); i < job.count; i += thread_count()) {
        uint64_t key = word_at(job.keys, i, job.key_size), value = 0;
        if (job.action != UMI_MAP_FIND) {
            um_map_update_(job.map, view, key,
                           job.values ? word_at(job.values, i, job.value_size) : 1,
                           job.action == UMI_MAP_ADD);
            continue;
        }
        bool found = um_device_map_find(&view, key, &value);
        if (job.value_size == 4)
            ((uint32_t *)job.values)[i] = (uint32_t)value;
        else
            ((uint64_t *)job.values)[i] = value;
        if (job.found)
            job.found[i] = found;
    }
}

template <typename Key>
struct Bins {
    Key *keys;
    unsigned *fills; /* may pass `capacity`; NULL if there is one bin, and it is full */
    unsigned count, capacity;
    size_t slot_count;

    __device__ unsigned home_of(Key key) const {
        return (unsigned)um_map_home_(key, slot_count);
    }
};

__device__ __noinline__ void add_to_map(um_map *map, uint64_t key, unsigned amount) {
    um_device_map_add(map, key, amount);
}

template <typename Key>
__global__ void __launch_bounds__(THREADS, 2)
    deal(um_map *map, const Key *keys, unsigned count, Bins<Key> bins) {
    constexpr unsigned TILE = LOCAL_SLOTS<Key>, ITEMS = TILE / THREADS;
    using Scan = cub::BlockScan<unsigned, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan;
    __shared__ Key grouped[TILE];
    __shared__ unsigned starts[MAX_BINS], shifts[MAX_BINS];
    const unsigned first = blockIdx.x * TILE, present = min(TILE, count - first);
    starts[threadIdx.x] = starts[THREADS + threadIdx.x] = 0;
    Key mine[ITEMS];
    unsigned places[ITEMS]; /* a rank within the bin, above the bin */
    for (unsigned i = 0, slot = threadIdx.x; i < ITEMS; i++, slot += THREADS)
        mine[i] = slot < present ? __ldcs(keys + first + slot) : 0;
    __syncthreads();
    for (unsigned i = 0, slot = threadIdx.x; i < ITEMS; i++, slot += THREADS) {
        unsigned bin = bins.home_of(mine[i]) / TILE % MAX_BINS;
        places[i] = slot < present ? atomicAdd(&starts[bin], 1) * MAX_BINS + bin : 0;
    }
    __syncthreads();
    unsigned sizes[2] = {starts[2 * threadIdx.x], starts[2 * threadIdx.x + 1]}, offsets[2];
    /* Two neighbouring fills rise in one atomic. */
    unsigned long long both = (unsigned long long)sizes[1] << 32 | sizes[0];
    both = both ? atomicAdd((unsigned long long *)bins.fills + threadIdx.x, both) : 0;
    Scan(scan).ExclusiveSum(sizes, offsets);
    for (unsigned i = 0; i < 2; i++)
        starts[2 * threadIdx.x + i] = offsets[i];
    __syncthreads();
    for (unsigned i = 0, slot = threadIdx.x; i < ITEMS; i++, slot += THREADS)
        if (slot < present)
            grouped[starts[places[i] % MAX_BINS] + places[i] / MAX_BINS] = mine[i];
    for (unsigned i = 0; i < 2; i++)
        shifts[2 * threadIdx.x + i] = (unsigned)(both >> 32 * i) - offsets[i];
    __syncthreads();
#pragma unroll 4
    for (unsigned slot = threadIdx.x; slot < present; slot += THREADS) {
        Key key = grouped[slot];
        unsigned bin = bins.home_of(key) / TILE % MAX_BINS, at = shifts[bin] + slot;
        if (at < bins.capacity)
            bins.keys[bin * bins.capacity + at] = key;
        else
            add_to_map(map, key, 1);
    }
}

template <typename Key>
struct alignas(16) Bucket {
    static constexpr unsigned SLOTS = 16 / sizeof(Key);
    Key keys[SLOTS];
};

/* False if the table has no room near the key's home. Key 0 marks an empty slot. Probing a bucket
 * at a time keeps a warp's lanes in step. */
template <typename Key>
__device__ bool count_locally(Key *keys, unsigned *counts, Key key, unsigned home) {
    constexpr unsigned WIDTH = Bucket<Key>::SLOTS;
    unsigned first = home % LOCAL_SLOTS<Key> / WIDTH * WIDTH, slot = 0;
    for (int probe = 0;; probe++) {
        if (probe == LOCAL_PROBES)
            return false;
        Bucket<Key> bucket = *(Bucket<Key> *)(keys + first);
        Key found = key;
        slot = UINT32_MAX;
        for (unsigned i = WIDTH; i-- > 0;)
            if (bucket.keys[i] == key || bucket.keys[i] == 0) {
                slot = first + i;
                found = bucket.keys[i];
            }
        if (slot == UINT32_MAX)
            first = (first + WIDTH) % LOCAL_SLOTS<Key>;
        else if (found == key || (found = atomicCAS(&keys[slot], 0, key)) == 0 || found == key)
            break;
    }
    atomicAdd(&counts[slot], 1);
    return true;
}

template <typename Word>
__device__ bool add_total(const um_map &view, uint64_t key, unsigned total, unsigned *new_keys) {
    Word *value = um_map_locate_<Word>(view, key, new_keys);
    if (value)
        atomicAdd(value, (Word)total);
    return value;
}

/* Several blocks share a bin: its keys by turns when there are few bins, and by their homes when a
 * bin has more distinct keys than one table holds. */
template <typename Key>
__global__ void __launch_bounds__(THREADS, COUNTING_BLOCKS)
    count_bins(um_map *map, Bins<Key> bins) {
    constexpr unsigned SLOTS = LOCAL_SLOTS<Key>, ITEMS = 8;
    extern __shared__ int4 table[];

    Key *keys = (Key *)table;
    unsigned *counts = (unsigned *)(keys + SLOTS), zeros = 0;
    const unsigned parts = parts_of(bins.slot_count, MAX_BINS * SLOTS), part = blockIdx.x % parts;
    const unsigned bin = blockIdx.x / parts % bins.count, sharers = gridDim.x / parts / bins.count;
    const unsigned fill = bins.fills ? min(bins.fills[bin], bins.capacity) : bins.capacity;
    const Key *input = bins.keys + bin * bins.capacity;
    for (unsigned slot = threadIdx.x; slot < SLOTS; slot += THREADS)
        keys[slot] = counts[slot] = 0;

    __syncthreads();
    for (unsigned first = blockIdx.x / parts / bins.count * THREADS * ITEMS + threadIdx.x;
         first - lane_id() < fill; first += sharers * THREADS * ITEMS) {
        Key mine[ITEMS];
#pragma unroll
        for (unsigned i = 0; i < ITEMS; i++)
            mine[i] = first + i * THREADS < fill ? __ldcs(input + first + i * THREADS) : 0;
#pragma unroll
        for (unsigned i = 0; i < ITEMS; i++) {
            unsigned home = bins.home_of(mine[i]);
            if (mine[i] == 0)
                zeros += part == 0 && first + i * THREADS < fill;
            else if (home / (MAX_BINS * SLOTS) == part &&
                     !count_locally(keys, counts, mine[i], home))
                add_to_map(map, mine[i], 1);
            __syncwarp();
        }
    }
    __syncthreads();
    /* New keys are tallied here, since the map's length is one word for the whole device. */
    const um_map view = *map;
    unsigned new_keys = 0;
    for (unsigned slot = threadIdx.x; slot < SLOTS; slot += THREADS) {
        bool narrow = sizeof(Key) == 4 && view.value_size == 4;
        if (counts[slot] &&
            !(narrow ? add_total<unsigned>(view, keys[slot], counts[slot], &new_keys)
                     : add_total<unsigned long long>(view, keys[slot], counts[slot], &new_keys)))
            um_fetch_add_(&map->refused, 1);
    }
    for (int half = WARP / 2; half > 0; half /= 2)
        new_keys += __shfl_down_sync(ALL_LANES, new_keys, half);
    if (lane_id() == 0 && new_keys)
        um_fetch_add_(&map->length, new_keys);
    if (zeros)
        add_to_map(map, 0, zeros);
}

template <typename Key>
um_status count_in_rounds(const umi_map_job *job, char *memory, cudaStream_t stream) {
    const size_t table_bytes = LOCAL_SLOTS<Key> * (sizeof(Key) + sizeof(unsigned));
    UMI_TRY(UMI_CUDA(cudaFuncSetAttribute, count_bins<Key>,
                     cudaFuncAttributeMaxDynamicSharedMemorySize, table_bytes));
    const unsigned tables = (unsigned)parts_of(job->slot_count, LOCAL_SLOTS<Key>),
                   bin_count = min(tables, MAX_BINS);
    const size_t room = BIN_BYTES / sizeof(Key), rounds = parts_of(job->count, room / 8 * 7);
    const size_t round = parts_of(job->count, rounds);
    for (size_t first = 0; first < job->count; first += round) {
        Key *keys = (Key *)job->keys + first;
        unsigned count = (unsigned)smaller(round, job->count - first);
        Bins<Key> bins = {keys, nullptr, 1, count, job->slot_count};
        if (memory) {
            bins = {(Key *)memory, (unsigned *)(memory + BIN_BYTES), bin_count,
                    (unsigned)(room / bin_count), job->slot_count};
            UMI_TRY(UMI_CUDA(cudaMemsetAsync, bins.fills, 0, MAX_BINS * sizeof(unsigned), stream));
            UMI_TRY(launch(deal<Key>, parts_of(count, LOCAL_SLOTS<Key>), THREADS, stream, job->map,
                           keys, count, bins));
        }
        UMI_TRY(launch_with(table_bytes, count_bins<Key>, max(tables, 256u), THREADS, stream,
                            job->map, bins));
    }
    return UM_OK;
}

template <typename Key>
um_status apply(const umi_map_job *job, cudaStream_t stream) {
    bool repeats = job->count >= LEAST_TO_BIN && job->count >= 2 * job->slot_count;
    if (job->action != UMI_MAP_ADD || job->values || !repeats ||
        job->slot_count > MAX_PARTS * MAX_BINS * LOCAL_SLOTS<Key>)
        return launch(apply_each, smaller<size_t>(parts_of(job->count, THREADS), 1 << 16), THREADS,
                      stream, *job);
    if (job->slot_count <= LOCAL_SLOTS<Key>)
        return count_in_rounds<Key>(job, nullptr, stream);
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(BIN_BYTES + MAX_BINS * sizeof(unsigned), stream, &scratch));
    return umi_scratch_return(&scratch, count_in_rounds<Key>(job, scratch.memory, stream));
}

} // namespace

um_status umi_map_gpu(const umi_map_job *job, um_stream stream) {
    return (job->key_size == 4 ? apply<unsigned> : apply<unsigned long long>)(job, stream);
}
