/* The writers' side of the cache of live containers. */
#include "arena/known.h"

#include "arena/state.h"

#include <assert.h>
#include <stdlib.h>

_Static_assert(offsetof(um_arena, known) == sizeof(uintptr_t) && offsetof(umi_known, lists) == 0,
               "programs read these slots, in um_lists_push");
_Static_assert((int)UMI_ROLES <= (int)UMI_KNOWN_WINDOW, "a role fits below a window's address");

enum { FIRST_TABLE_SIZE = 16 };

static size_t table_bytes(size_t size) {
    return sizeof(umi_known_table) + size * sizeof(umi_known_window);
}

static void add_starts(umi_known_table *table, uintptr_t key, uint64_t starts) {
    size_t place = 0;
    if (!umi_known_search(table, key, &place)) {
        table->windows[place].key = key;
        table->used++;
    }
    assert(2 * table->used <= table->size);
    table->windows[place].starts |= starts;
}

/* A table that has room for one more window, or NULL. */
static umi_known_table *table_with_room(um_arena *arena) {
    umi_known_table *old = arena->known.table;
    if (old && 2 * old->used < old->size)
        return old;
    size_t size = old ? 2 * old->size : FIRST_TABLE_SIZE;
    umi_known_table *table = calloc(1, table_bytes(size));
    if (!table)
        return NULL;
    table->outgrown = old;
    table->size = size;
    for (size_t i = 0; old && i < old->size; i++)
        if (old->windows[i].starts)
            add_starts(table, old->windows[i].key, old->windows[i].starts);
    arena->stats.bookkeeping_bytes += table_bytes(size);
    arena->known.table = table;
    return table;
}

static _Atomic(const void *) *lists_slot(um_arena *arena, const void *lists) {
    return &arena->known.lists[um_lists_slot_(lists)];
}

void umi_known_add(um_arena *arena, const void *container, umi_role role) {
    assert(umi_role_traits_of(role)->is_container && (uintptr_t)container % UMI_KNOWN_STEP == 0);
    /* The first to come keeps a slot, or threads would take turns writing a line that all read. */
    if (role == UMI_LISTS && !*lists_slot(arena, container))
        *lists_slot(arena, container) = container;
    umi_known_table *table =
        umi_known_usable(arena, container, role) ? NULL : table_with_room(arena);
    if (table)
        add_starts(table, umi_known_key(container, role), umi_known_bit(container));
}

void umi_known_remove(um_arena *arena, const void *container, umi_role role) {
    if (*lists_slot(arena, container) == container)
        *lists_slot(arena, container) = NULL;
    umi_known_table *table = arena->known.table;
    size_t place = 0;
    if (table && umi_known_search(table, umi_known_key(container, role), &place))
        table->windows[place].starts &= ~umi_known_bit(container);
}

void umi_known_clear(um_arena *arena) {
    for (size_t slot = 0; slot < UM_LISTS_SLOTS_; slot++)
        atomic_store_explicit(&arena->known.lists[slot], NULL, memory_order_relaxed);
    umi_known_table *table = atomic_exchange(&arena->known.table, NULL);
    while (table) {
        umi_known_table *outgrown = table->outgrown;
        arena->stats.bookkeeping_bytes -= table_bytes(table->size);
        free(table);
        table = outgrown;
    }
}
