/** @file
 * A hash map whose keys and values are unsigned, of 32 or 64 bits. Every key is usable.
 *
 * One host thread at a time may change a map. There it grows as needed, which ends an iteration.
 * In a kernel, inserts, adds and finds may all run at once, but a find may see a new key's value
 * as 0. Calls refuse a map that is freed or in another arena. Two structs of one arena may be
 * swapped.
 *
 * The host doubles a map that is half full. Without memory for that, it fails at seven eighths.
 * Reserve before you clear, which forgets `refused`. */
#ifndef UMNEST_MAP_H
#define UMNEST_MAP_H

#include <umnest/arena.h>

/** A hash map. The struct lives in the arena, so kernels take the same pointer.
 *
 * A slot holds a key and then a value: two `uint32_t` if both sizes are 4, and otherwise two
 * `uint64_t`. Key 0 marks an empty slot. So that key has an extra slot, at index `slot_count`,
 * which is marked 1 when it is set. */
typedef struct um_map {
    void *slots;         /**< The `slot_count + 1` slots. */
    size_t slot_count;   /**< A power of two. */
    size_t length;       /**< The number of keys. */
    size_t refused;      /**< Updates by kernels that found no room. Reserve `length + refused`. */
    size_t probe_limit;  /**< The most slots that a search looks at. */
    uint32_t key_size;   /**< 4 or 8 bytes. */
    uint32_t value_size; /**< 4 or 8 bytes. */
} um_map;

/** Makes a map with room for `capacity` keys, or returns NULL.
 *
 * The sizes are 4 or 8 bytes. um_free() frees the whole. */
UM_API um_map *um_map_create(um_arena *arena, size_t key_size, size_t value_size, size_t capacity);

/** Makes room for `capacity` keys, and clears `refused`. */
UM_API um_status um_map_reserve(um_arena *arena, um_map *map, size_t capacity);

/** Removes every key, and clears `refused`. */
UM_API um_status um_map_clear(um_arena *arena, um_map *map);

/** Sets a key's value. It refuses a key or a value that is wider than the map's. */
UM_API um_status um_map_insert(um_arena *arena, um_map *map, uint64_t key, uint64_t value);

/** Adds to a key's value. A new key starts at 0, and the sum wraps at the value's width. */
UM_API um_status um_map_add(um_arena *arena, um_map *map, uint64_t key, uint64_t amount);

/** Tells whether the key is there, and gives its value unless `value` is NULL.
 *
 * It takes no arena, and trusts the map to be on the host. For a map that was freed, or whose arena
 * was reset or destroyed, it gives false and sets um_error(). */
UM_API bool um_map_find(const um_map *map, uint64_t key, uint64_t *value);

/** Gives each entry once, in no order. Start with `*cursor` at 0, and stop at false.
 *
 * It tests the map as um_map_find() does. */
UM_API bool um_map_next(const um_map *map, size_t *cursor, uint64_t *key, uint64_t *value);

/** @cond */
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
/** @endcond */

#endif
