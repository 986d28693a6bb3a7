/* Linear probing. The host grows a map that is half full, memory permitting. Kernels cannot, so
 * they give up after `probe_limit` slots, which only a nearly full one makes them reach. */
#include "storage.h"

#include <assert.h>
#include <inttypes.h>

enum { LEAST_SLOTS = 16, PROBE_LIMIT = 1024, SLOT_ALIGNMENT = 256 };

/* A map that cannot double fills up to this many sixteenths. Past that, probes grow long. */
enum { MOST_SIXTEENTHS = 14 };

/* What lies before a map's mark. */
typedef struct whole_map {
    um_map map;
    size_t next_try; /* after a failure to double, the length at which to try again */
} whole_map;

static size_t storage_bytes(const um_map *map, size_t slot_count) {
    return (slot_count + 1) * (umi_map_is_narrow(map) ? 8 : 16);
}

static um_status slots_for(size_t capacity, size_t *slot_count) {
    size_t bytes = 0;
    UMI_TRY(umi_bytes(capacity, 32, &bytes));
    for (*slot_count = LEAST_SLOTS; *slot_count < 2 * capacity;)
        *slot_count *= 2;
    return UM_OK;
}

/* The map has room. A key placed far from home raises the limit, so that searches reach it. */
static void put(um_map *map, uint64_t key, uint64_t value, bool add) {
    size_t slot = umi_map_probe(map, key, SIZE_MAX);
    assert(slot != SIZE_MAX);
    size_t distance = key ? (slot - um_map_home_(key, map->slot_count)) & (map->slot_count - 1) : 0;
    map->probe_limit = umi_max(map->probe_limit, distance + 1);
    umi_map_update(map, slot, key, value, add);
}

static bool next_entry(const um_map *map, size_t *cursor, uint64_t *key, uint64_t *value) {
    while (*cursor <= map->slot_count && !umi_map_holds(map, *cursor))
        ++*cursor;
    if (*cursor > map->slot_count)
        return false;
    size_t slot = (*cursor)++;
    if (key)
        *key = slot == map->slot_count ? 0 : umi_map_get(map, slot, UMI_KEY);
    if (value)
        *value = umi_map_value(map, slot);
    return true;
}

/* Moves the entries, if there are any, into a new table. Needs the lock. */
static um_status rehash(um_arena *arena, um_map *map, size_t slot_count) {
    umi_allocation fresh;
    UMI_TRY(umi_require_unexported(arena, map->slots));
    UMI_TRY(umi_allocation_create(arena, UMI_CONTENTS, storage_bytes(map, slot_count),
                                  SLOT_ALIGNMENT, &fresh));
    umi_zero(fresh.start, fresh.bytes);
    um_map old = *map;
    *fresh.tag = map;
    map->slots = fresh.start;
    map->slot_count = slot_count;
    map->length = ((whole_map *)map)->next_try = 0;
    uint64_t key = 0, value = 0;
    for (size_t cursor = 0; old.slots && next_entry(&old, &cursor, &key, &value);)
        put(map, key, value, false);
    umi_allocation_free_at(arena, old.slots, UMI_CONTENTS);
    return UM_OK;
}

um_map *um_map_create(um_arena *arena, size_t key_size, size_t value_size, size_t capacity) {
    if ((key_size != 4 && key_size != 8) || (value_size != 4 && value_size != 8))
        return UMI_FAIL_NULL(
            UM_ERROR_ARGUMENT,
            "keys of %zu bytes and values of %zu were asked for; each must be 4 or 8", key_size,
            value_size);
    size_t slot_count = 0;
    umi_trial trial;
    um_map *map = NULL;
    if (slots_for(capacity, &slot_count) != UM_OK ||
        !(map = umi_container_start(arena, UMI_MAP, sizeof(whole_map), &trial)))
        return NULL;
    *map = (um_map){.probe_limit = PROBE_LIMIT,
                    .key_size = (uint32_t)key_size,
                    .value_size = (uint32_t)value_size};
    return umi_container_finish(arena, &trial, rehash(arena, map, slot_count));
}

um_status um_map_reserve(um_arena *arena, um_map *map, size_t capacity) {
    size_t slot_count = 0;
    umi_allocation slots;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, map, UMI_MAP, &slots));
    UMI_TRY(umi_report_misuse(&map->refused, "a key or a value that is too wide"));
    UMI_TRY(slots_for(capacity, &slot_count));
    if (slot_count > map->slot_count)
        UMI_TRY(rehash(arena, map, slot_count));
    else if (map->refused && map->probe_limit < map->slot_count)
        map->probe_limit *= 2; /* the map is large enough, so the refused keys collide */
    map->refused = 0;
    return UM_OK;
}

um_status um_map_clear(um_arena *arena, um_map *map) {
    umi_allocation slots;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, map, UMI_MAP, &slots));
    umi_zero(slots.start, slots.bytes);
    map->length = map->refused = 0;
    return UM_OK;
}

/* The count of slots is a power of two, so a map that cannot double goes on in those it has. */
static um_status grow_or_crowd(um_arena *arena, um_map *map) {
    size_t slot_count = 0, *next_try = &((whole_map *)map)->next_try;
    umi_allocation slots;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, map, UMI_MAP, &slots));
    const size_t sixteenth = map->slot_count / 16;
    const bool may_crowd = map->length < MOST_SIXTEENTHS * sixteenth;
    if (may_crowd && map->length < *next_try)
        return UM_OK;
    UMI_TRY(slots_for(map->length + 1, &slot_count));
    if (!may_crowd)
        return rehash(arena, map, slot_count);
    if (UMI_QUIETLY(rehash(arena, map, slot_count)) != UM_OK)
        *next_try = map->length + sixteenth;
    return UM_OK;
}

static um_status update(um_arena *arena, um_map *map, uint64_t key, uint64_t value, bool add) {
    UMI_TRY(umi_container_check(arena, map, sizeof(whole_map), UMI_MAP));
    bool wide_key = map->key_size == 4 && key > UINT32_MAX;
    if (wide_key || (!add && map->value_size == 4 && value > UINT32_MAX))
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%" PRIu64
            " does not fit this map's 32-bit %s; cast it to uint32_t or make a wider map",
            wide_key ? key : value, wide_key ? "keys" : "values");
    if (2 * (map->length + 1) > map->slot_count && !um_map_find(map, key, NULL))
        UMI_TRY(grow_or_crowd(arena, map));
    put(map, key, value, add);
    return UM_OK;
}

um_status um_map_insert(um_arena *arena, um_map *map, uint64_t key, uint64_t value) {
    return update(arena, map, key, value, false);
}

um_status um_map_add(um_arena *arena, um_map *map, uint64_t key, uint64_t amount) {
    return update(arena, map, key, amount, true);
}

/* What has no mark may still be a map: one on the device, a clone of one, or a copy of its struct.
 * A live allocation can be looked up without the lock. */
static bool is_live(um_arena *arena, const um_map *map) {
    umi_allocation found;
    um_arena *holder = umi_allocation_find(arena, map, &found) ? umi_owner_at(map->slots) : NULL;
    return holder && umi_allocation_find(holder, map->slots, &found) &&
           (found.role == UMI_CLONE ||
            (found.role == UMI_CONTENTS && found.bytes == storage_bytes(map, map->slot_count)));
}

__attribute__((noinline)) static bool may_read_unmarked(um_arena *arena, const um_map *map) {
    if (arena ? is_live(arena, map) : !umi_address_is_stale(map))
        return map != NULL;
    umi_set_error(UM_ERROR_POINTER,
                  "%p is not a live map; use one only until it is freed, or its arena is reset or "
                  "destroyed",
                  (const void *)map);
    return false;
}

static inline bool may_read(const um_map *map) {
    um_arena *arena = umi_owner_at(map);
    return (umi_has_mark(arena, map, sizeof(whole_map), UMI_MAP) ||
            may_read_unmarked(arena, map)) &&
           map->slots;
}

bool um_map_find(const um_map *map, uint64_t key, uint64_t *value) {
    size_t slot = may_read(map) ? umi_map_probe(map, key, map->probe_limit) : SIZE_MAX;
    if (!umi_map_holds(map, slot))
        return false;
    if (value)
        *value = umi_map_value(map, slot);
    return true;
}

bool um_map_next(const um_map *map, size_t *cursor, uint64_t *key, uint64_t *value) {
    return may_read(map) && cursor && next_entry(map, cursor, key, value);
}
