/* Remembers which containers of an arena are live, so that a push can tell without the lock, and
 * without reading memory that may be freed, unmapped or on the device.
 *
 * It is a cache. A container that it holds is live; for any other, the arena's allocations decide.
 * Writers have the arena's lock, and readers need none. */
#ifndef UMNEST_SRC_KNOWN_H
#define UMNEST_SRC_KNOWN_H

#include "arena/roles.h"

#include <stdatomic.h>
#include <umnest/lists.h>

/* Allocations start at multiples of 16 bytes, so one word has a bit for each start in a KiB. */
enum { UMI_KNOWN_STEP = 16, UMI_KNOWN_WINDOW = 64 * UMI_KNOWN_STEP };

/* Containers of one role adjoin, so a million of them need a table of a few MiB, and a loop over
 * them stays with one entry for a while. */
typedef struct umi_known_window {
    _Atomic uintptr_t key; /* the window's address plus the role; 0 if the entry is empty */
    _Atomic uint64_t starts;
} umi_known_window;

/* A hash table with linear probing, at most half full. Entries are never taken out. */
typedef struct umi_known_table {
    struct umi_known_table *outgrown; /* kept, since a reader may still be in it */
    size_t size, used;                /* the size is a power of two */
    umi_known_window windows[];
} umi_known_table;

/* Follows the first word of an arena. Programs read `lists`, in um_lists_push. */
typedef struct umi_known {
    _Atomic(const void *) lists[UM_LISTS_SLOTS_];
    _Atomic(umi_known_table *) table;
} umi_known;

static inline uintptr_t umi_known_key(const void *container, umi_role role) {
    return (uintptr_t)container / UMI_KNOWN_WINDOW * UMI_KNOWN_WINDOW + role;
}

static inline uint64_t umi_known_bit(const void *container) {
    return UINT64_C(1) << (uintptr_t)container % UMI_KNOWN_WINDOW / UMI_KNOWN_STEP;
}

/* The entry with this key, or NULL. *place gets where it is or would be. */
static inline umi_known_window *umi_known_search(umi_known_table *table, uintptr_t key,
                                                 size_t *place) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15); /* spreads a rising run evenly */
    for (size_t at = key / UMI_KNOWN_WINDOW * golden_ratio >> 32;; at++) {
        *place = at & (table->size - 1);
        uintptr_t found = atomic_load_explicit(&table->windows[*place].key, memory_order_relaxed);
        if (found == key)
            return &table->windows[*place];
        if (!found)
            return NULL;
    }
}

/* Sets no error, unlike umi_arena_on_host. */
static inline bool umi_arena_is_away(const um_arena *arena) {
    return atomic_load_explicit((const atomic_bool *)arena, memory_order_acquire);
}

/* True only if the arena is on the host, and this is the start of a live container of that role
 * in it. Either pointer may be NULL. */
static inline bool umi_known_usable(const um_arena *arena, const void *container, umi_role role) {
    if (!arena || (uintptr_t)container % UMI_KNOWN_STEP || umi_arena_is_away(arena))
        return false;
    const umi_known *known = (const umi_known *)((const uintptr_t *)arena + 1);
    umi_known_table *table = atomic_load_explicit(&known->table, memory_order_acquire);
    size_t place = 0;
    const umi_known_window *window =
        table ? umi_known_search(table, umi_known_key(container, role), &place) : NULL;
    return window &&
           (atomic_load_explicit(&window->starts, memory_order_relaxed) & umi_known_bit(container));
}

/* These need the lock. Without host memory for the table, a container is left out. */
void umi_known_add(um_arena *arena, const void *container, umi_role role);
void umi_known_remove(um_arena *arena, const void *container, umi_role role);
/* Frees the tables too, so no container of the arena may be in use. */
void umi_known_clear(um_arena *arena);

#endif
