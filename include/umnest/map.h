/* A hash map of 32- or 64-bit unsigned keys and values. Every key is usable. The struct lives in
 * the arena, so kernels take the same pointer.
 *
 * One host thread at a time may change a map; it grows as needed, which ends an iteration. In a
 * kernel, inserts, adds and finds may all run at once, but a find may see a new key's value as 0.
 * Calls refuse a map that is freed or in another arena. Two structs of one arena may be swapped. */
#ifndef UMNEST_MAP_H
#define UMNEST_MAP_H

#include <umnest/arena.h>

/* Slot s holds a key and then a value: two uint32_t if both sizes are 4, else two uint64_t. Key 0
 * marks an empty slot, so that key has the extra slot at index `slot_count`, marked 1 when set. */
typedef struct um_map {
    void *slots;
    size_t slot_count; /* a power of two */
    size_t length;
    size_t refused; /* kernel updates that found no room: at most length + refused was needed */
    size_t probe_limit;
    uint32_t key_size, value_size;
} um_map;

/* Sizes are 4 or 8 bytes; `capacity` counts keys. um_free frees the whole. */
UM_API um_map *um_map_create(um_arena *arena, size_t key_size, size_t value_size, size_t capacity);

/* Makes room for `capacity` keys, and clears `refused`. */
UM_API um_status um_map_reserve(um_arena *arena, um_map *map, size_t capacity);

/* Removes every key and clears `refused`. */
UM_API um_status um_map_clear(um_arena *arena, um_map *map);

/* Insert sets the value. Add starts a new key at 0, and wraps at the value's width. */
UM_API um_status um_map_insert(um_arena *arena, um_map *map, uint64_t key, uint64_t value);
UM_API um_status um_map_add(um_arena *arena, um_map *map, uint64_t key, uint64_t amount);

/* `value` may be NULL. This call and the next take no arena, so they trust the map to be on the
 * host. One that um_free has just freed reads as empty. */
UM_API bool um_map_find(const um_map *map, uint64_t key, uint64_t *value);

/* Gives each entry once, in no order. Start with *cursor at 0; false ends it. */
UM_API bool um_map_next(const um_map *map, size_t *cursor, uint64_t *key, uint64_t *value);

/* The slot where the search for `key` starts, for a power-of-two count of slots. */
#ifdef __CUDACC__
__host__ __device__
#endif
    static inline size_t
    um_map_home_(uint64_t key, size_t slot_count) {
    key = (key ^ (key >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    /* The size is mixed in, so that copying one map into a smaller one forms no clusters. */
    key = ((key ^ (key >> 32)) + slot_count) * UINT64_C(0xd1b54a32d192ed03);
    return (key ^ (key >> 32)) & (slot_count - 1);
}

#endif
