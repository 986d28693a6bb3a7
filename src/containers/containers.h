/* What the containers offer besides their public calls: a map's slots as the host sees them.
 * <umnest/device.cuh> has the same for kernels. */
#ifndef UMNEST_CONTAINERS_CONTAINERS_H
#define UMNEST_CONTAINERS_CONTAINERS_H

#include "rows/rows.h"

typedef enum umi_slot_part { UMI_KEY, UMI_VALUE } umi_slot_part;

static inline bool umi_map_is_narrow(const um_map *map) {
    return map->key_size == 4 && map->value_size == 4;
}

static inline uint64_t umi_map_get(const um_map *map, size_t slot, umi_slot_part part) {
    return umi_map_is_narrow(map) ? ((const uint32_t *)map->slots)[2 * slot + part]
                                  : ((const uint64_t *)map->slots)[2 * slot + part];
}

static inline void umi_map_set(um_map *map, size_t slot, umi_slot_part part, uint64_t word) {
    if (umi_map_is_narrow(map))
        ((uint32_t *)map->slots)[2 * slot + part] = (uint32_t)word;
    else
        ((uint64_t *)map->slots)[2 * slot + part] = word;
}

/* Kernels may carry into the upper half of a wide slot, so a 32-bit value is cut when read. */
static inline uint64_t umi_map_value(const um_map *map, size_t slot) {
    return umi_map_get(map, slot, UMI_VALUE) & (map->value_size == 4 ? UINT32_MAX : UINT64_MAX);
}

/* The slot that holds the key or is the first empty one for it; SIZE_MAX past `limit` probes. */
static inline size_t umi_map_probe(const um_map *map, uint64_t key, size_t limit) {
    if (key == 0)
        return map->slot_count;
    size_t slot = um_map_home_(key, map->slot_count);
    for (size_t probes = 0; probes < limit && probes < map->slot_count; probes++) {
        uint64_t found = umi_map_get(map, slot, UMI_KEY);
        if (found == key || found == 0)
            return slot;
        slot = (slot + 1) & (map->slot_count - 1);
    }
    return SIZE_MAX;
}

static inline bool umi_map_holds(const um_map *map, size_t slot) {
    return slot != SIZE_MAX && umi_map_get(map, slot, UMI_KEY) != 0;
}

/* `slot` came from umi_map_probe for this key. */
static inline void umi_map_update(um_map *map, size_t slot, uint64_t key, uint64_t value,
                                  bool add) {
    map->length += !umi_map_holds(map, slot);
    umi_map_set(map, slot, UMI_KEY, key ? key : 1);
    umi_map_set(map, slot, UMI_VALUE, add ? umi_map_value(map, slot) + value : value);
}

#endif
