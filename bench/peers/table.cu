/* The kernels of the table by hand. A thread takes DEPTH keys, and loads all their home slots
 * before it looks at any. */
#include "table.cuh"

#include "groups.cuh"

/* A slot's key never changes once set, so `seen`, the key at home, may come from a stale cache: a
 * slot that only seemed empty is found out by the exchange, which sets key and value at once. */
template <bool ADDS>
static __device__ void update(Table table, uint32_t key, uint32_t value, uint32_t seen) {
    using Slot = unsigned long long;
    for (uint32_t slot = table.home(key);; seen = table.slots[slot = (slot + 1) & table.mask].x) {
        if (seen == 0)
            seen = (uint32_t)atomicCAS((Slot *)&table.slots[slot], 0, (Slot)value << 32 | key);
        if (seen == key && ADDS)
            atomicAdd(&table.slots[slot].y, value);
        else if (seen == key)
            table.slots[slot].y = value;
        if (seen == key || seen == 0)
            return;
    }
}

/* Takes the keys from `first`, a block's width apart. */
template <bool ADDS, int DEPTH>
static __device__ void update_some(Table table, const uint32_t *keys, const uint32_t *values,
                                   size_t first, size_t count) {
    uint32_t key[DEPTH], value[DEPTH], seen[DEPTH];
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
        size_t i = first + k * blockDim.x;
        key[k] = i < count ? __ldcs(keys + i) : 0;
        value[k] = i < count ? __ldcs(values + i) : 0;
    }
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
        seen[k] = table.slots[table.home(key[k])].x;
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
        if (key[k])
            update<ADDS>(table, key[k], value[k], seen[k]);
}

template <bool ADDS, int DEPTH>
static __global__ void update_directly(Table table, const uint32_t *keys, const uint32_t *values,
                                       size_t count) {
    update_some<ADDS, DEPTH>(table, keys, values, blockIdx.x * DEPTH * THREADS + threadIdx.x,
                             count);
}

/* For few keys: a block fills a table of its own in shared memory, and then merges that in. */
template <bool ADDS>
static __global__ void update_through_shared(Table table, const uint32_t *keys,
                                             const uint32_t *values, size_t count) {
    constexpr int DEPTH = 4;
    Table own = {shared_memory<uint2>(), table.mask};
    for (uint32_t slot = threadIdx.x; slot <= own.mask; slot += blockDim.x)
        own.slots[slot] = make_uint2(0, 0);
    __syncthreads();
    for (size_t first = blockIdx.x * DEPTH * blockDim.x + threadIdx.x; first < count;
         first += gridDim.x * DEPTH * blockDim.x)
        update_some<ADDS, DEPTH>(own, keys, values, first, count);
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot <= own.mask; slot += blockDim.x)
        if (uint2 entry = own.slots[slot]; entry.x)
            update<ADDS>(table, entry.x, entry.y, table.slots[table.home(entry.x)].x);
}

template <bool ADDS>
static Peers updates(Table table, const uint32_t *keys, const uint32_t *values, size_t count) {
    Peer direct = {"by-hand", {}}, shared = {"by-hand-shared", {}};
    for_each_size<1, 4>([&](auto depth) {
        auto kernel = update_directly<ADDS, decltype(depth)::value>;
        unsigned blocks = blocks_for(count, depth * THREADS);
        direct.variants.push_back([=] { kernel<<<blocks, THREADS>>>(table, keys, values, count); });
    });
    size_t bytes = (table.mask + 1) * sizeof(uint2);
    for (int blocks : {512, 1024, 2048})
        if (bytes <= SHARED_BYTES)
            shared.variants.push_back([=] {
                update_through_shared<ADDS><<<blocks, 512, bytes>>>(table, keys, values, count);
            });
    return {direct, shared};
}

Peers table_updates(Table table, bool adds, const uint32_t *keys, const uint32_t *values,
                    size_t count) {
    return (adds ? updates<true> : updates<false>)(table, keys, values, count);
}

template <int DEPTH>
static __global__ void find(Table table, const uint32_t *keys, uint32_t *values, size_t count) {
    size_t first = blockIdx.x * DEPTH * THREADS + threadIdx.x;
    uint32_t key[DEPTH];
    uint2 seen[DEPTH];
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
        key[k] = first + k * THREADS < count ? __ldcs(keys + first + k * THREADS) : 0;
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
        seen[k] = __ldg(table.slots + table.home(key[k]));
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
        if (first + k * THREADS < count)
            __stcs(values + first + k * THREADS, table.find(key[k], seen[k]));
}

Peers table_finds(Table table, const uint32_t *keys, uint32_t *values, size_t count) {
    Peer peer = {"by-hand", {}};
    for_each_size<1, 2, 4>([&](auto depth) {
        auto kernel = find<decltype(depth)::value>;
        unsigned blocks = blocks_for(count, depth * THREADS);
        peer.variants.push_back([=] { kernel<<<blocks, THREADS>>>(table, keys, values, count); });
    });
    return {peer};
}
