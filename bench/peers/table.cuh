/* A hash table by hand: linear probing over slots of a 32-bit key and a 32-bit value. It cannot
 * hold the key 0, keeps no count, and must never fill up. */
#ifndef UMNEST_BENCH_TABLE_CUH
#define UMNEST_BENCH_TABLE_CUH

#include "../gpu.cuh"

struct Table {
    uint2 *slots;
    uint32_t mask; /* the number of slots, less one */

    __device__ uint32_t home(uint32_t key) const {
        return __umulhi(key * 0x2545f491u, mask + 1);
    }
    /* 0 for a missing key. `seen` is what the home slot holds. */
    __device__ uint32_t find(uint32_t key, uint2 seen) const {
        for (uint32_t slot = home(key); seen.x != key && seen.x != 0;)
            seen = __ldg(slots + (slot = (slot + 1) & mask));
        return seen.y;
    }
};

/* Inserts set a key's value, and with `adds` they add to it. */
Peers table_updates(Table table, bool adds, const uint32_t *keys, const uint32_t *values,
                    size_t count);
Peers table_finds(Table table, const uint32_t *keys, uint32_t *values, size_t count);

#endif
