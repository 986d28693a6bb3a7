/* Which allocation owns which, and so what a free takes with it.
 *
 * A row table's tag leads to its elements, a clone's to a record, and a map's has its layout. A
 * container's struct is public: its first member points at its contents, and all else that it owns
 * is found from there. So programs may swap two structs to trade contents. The contents' tag names
 * the struct that last claimed them, which is how a copy is told from a swap. */
#include "state.h"

#include <stdio.h>
#include <stdlib.h>

/* Containers */

static void *contents_of(const void *container) {
    void *contents = NULL;
    memcpy(&contents, container, sizeof contents);
    return contents;
}

/* Since a swap, the claimant may even have been freed. */
static bool claim_stands(um_arena *arena, const umi_allocation *contents) {
    umi_allocation claimant;
    return umi_allocation_find(arena, *contents->tag, &claimant) &&
           claimant.start == *contents->tag && umi_is_among(claimant.role, UMI_CONTAINER_ROLES) &&
           contents_of(claimant.start) == contents->start;
}

static bool claim(um_arena *arena, const void *container, umi_allocation *contents) {
    const void *wanted = contents_of(container);
    if (!umi_allocation_find(arena, wanted, contents) || contents->start != wanted ||
        !umi_is_among(contents->role, UMI_CONTENT_ROLES) ||
        (*contents->tag != container && claim_stands(arena, contents)))
        return false;
    *contents->tag = (void *)container;
    return true;
}

/* A free follows these members to the rows, and past the tables to the shared ones. */
static um_status check_tables(const um_lists *lists, size_t bytes) {
    const size_t room = bytes / sizeof(size_t) / UMI_LISTS_TABLES - 1;
    if (lists->count <= room && lists->count_capacity == room &&
        lists->row_refused == (size_t *)lists->rows + (UMI_LISTS_TABLES - 1) * room)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%p has a count or a table that was overwritten; change the struct of lists "
                    "only through their calls, or swap it whole",
                    (const void *)lists);
}

um_status umi_container_claim(um_arena *arena, const umi_allocation *own,
                              umi_allocation *contents) {
    const void *container = own->start;
    if (claim(arena, container, contents))
        return own->role == UMI_LISTS ? check_tables(container, contents->bytes) : UM_OK;
    const um_arena *holder = umi_owner_at(contents_of(container));
    if (holder && holder != arena)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p has its contents in another arena, \"%s\"; swap the structs back, and "
                        "between arenas swap the pointers to them",
                        container, holder->home->name);
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%p points at contents that it does not own; the structs of two containers may "
                    "be swapped, but not copied or overwritten",
                    container);
}

um_status umi_lists_require_unexported(um_arena *arena, const um_lists *lists) {
    for (size_t i = 0; arena->holdings.exports && i < lists->count; i++)
        UMI_TRY(umi_require_unexported(arena, ((void **)lists->rows)[i]));
    return umi_require_unexported(arena, *umi_shared_rows(lists));
}

/* Nodes that no heap points at lose their tag, or each pointer to one would cost a search. */
const um_heap *umi_heap_holding(um_arena *arena, const void *node) {
    umi_allocation nodes;
    UMI_LOCK(arena);
    if (!umi_allocation_find(arena, node, &nodes) || nodes.role != UMI_NODES)
        return NULL;
    if (*nodes.tag && !claim_stands(arena, &nodes)) {
        *nodes.tag = NULL;
        for (umi_allocation heap = {0}; umi_alloc_next(arena->allocator, 1 << UMI_HEAP, &heap);)
            (void)claim(arena, heap.start, &(umi_allocation){0});
    }
    return *nodes.tag;
}

/* The host cannot read a struct that is on the device, so a departure packs each map's layout
 * into its tag. Where that would fetch the struct's page, the first call that needs it does. */

static void *pack_layout(const void *start) {
    const um_map *map = start;
    return (void *)(map->slot_count << 8 | map->key_size << 4 | map->value_size);
}

void umi_maps_note_layouts(um_arena *arena) {
    for (umi_allocation map = {0}; umi_alloc_next(arena->allocator, 1 << UMI_MAP, &map);)
        *map.tag = arena->home->pages_stay ? NULL : pack_layout(map.start);
}

static um_status fail_not_a_map(void) {
    return UMI_FAIL(UM_ERROR_POINTER, "map is not a live map; pass what um_map_create returned");
}

um_status umi_map_layout_of(const um_map *map, umi_map_layout *layout) {
    um_arena *arena = umi_owner_at(map);
    umi_allocation own, slots;
    UMI_TRY(arena ? umi_require_arena(arena) : fail_not_a_map());
    UMI_LOCK(arena);
    if (!umi_allocation_at(arena, map, UMI_MAP, &own))
        return fail_not_a_map();
    if (umi_arena_is_on_host(arena))
        UMI_TRY(umi_container_claim(arena, &own, &slots));
    if (umi_arena_is_on_host(arena) || (arena->home->pages_stay && !*own.tag))
        *own.tag = pack_layout(map);
    const size_t packed = (size_t)*own.tag;
    *layout = (umi_map_layout){packed >> 4 & 15, packed & 15, packed >> 8};
    return packed ? UM_OK : fail_not_a_map(); /* the struct was zeroed */
}

/* Records */

void umi_record_attach(um_arena *arena, void **tag, umi_record *record) {
    *tag = record;
    arena->holdings.record_bytes += record->bytes;
}

void umi_record_grow(um_arena *arena, umi_record *record, size_t bytes) {
    record->bytes += bytes;
    arena->holdings.record_bytes += bytes;
}

static void free_record(um_arena *arena, const umi_allocation *allocation) {
    umi_record *record = allocation->role == UMI_CLONE ? *allocation->tag : NULL;
    if (record) {
        arena->holdings.record_bytes -= record->bytes;
        record->free_memory(record);
        free(record);
    }
}

void umi_records_let_go(um_arena *arena) {
    for (umi_allocation clone = {0}; umi_alloc_next(arena->allocator, 1 << UMI_CLONE, &clone);) {
        umi_record *record = *clone.tag;
        if (record)
            record->let_go(record);
    }
}

/* Freeing */

/* The start of an array's elements or a container's contents, or NULL. */
static const void *part_of(const umi_allocation *owner) {
    if (umi_is_among(owner->role, UMI_CONTAINER_ROLES))
        return contents_of(owner->start);
    return umi_is_among(owner->role, UMI_TABLE_ROLES) ? *owner->tag : NULL;
}

static void free_rows(um_arena *arena, const um_lists *lists) {
    for (size_t i = 0; i < lists->count; i++)
        umi_allocation_free_at(arena, ((void **)lists->rows)[i], UMI_STORAGE);
    umi_allocation_free_at(arena, *umi_shared_rows(lists), UMI_STORAGE);
}

bool umi_allocation_free(um_arena *arena, const umi_allocation *allocation) {
    umi_allocation part;
    if (umi_allocation_find(arena, part_of(allocation), &part)) {
        if (allocation->role == UMI_LISTS)
            free_rows(arena, (const um_lists *)allocation->start);
        umi_alloc_release(arena->allocator, &part);
    }
    free_record(arena, allocation);
    /* Calls that take no lock, such as a push or um_map_find, then see that it is gone. */
    if (umi_is_among(allocation->role, UMI_CONTAINER_ROLES))
        memset(allocation->start, 0, allocation->bytes);
    return umi_alloc_release(arena->allocator, allocation);
}

um_status umi_free_pointer(um_arena *arena, void *pointer) {
    umi_allocation allocation, contents;
    UMI_TRY(umi_allocation_require_own(arena, pointer, &allocation));
    if (umi_is_among(allocation.role, UMI_CONTAINER_ROLES))
        UMI_TRY(umi_container_claim(arena, &allocation, &contents));
    UMI_TRY(umi_require_unexported(arena, pointer));
    UMI_TRY(umi_require_unexported(arena, part_of(&allocation)));
    if (allocation.role == UMI_LISTS)
        UMI_TRY(umi_lists_require_unexported(arena, pointer));
    return umi_allocation_free(arena, &allocation) ? UM_OK : umi_refuse_pointer(arena, pointer);
}

/* Without host memory to note a free on the device, the allocation lasts as long as its arena. */
void umi_free_when_possible(um_arena *arena, void *pointer) {
    umi_allocation allocation;
    if (umi_allocation_at(arena, pointer, UMI_PLAIN, &allocation) && umi_alloc_is_busy(&allocation))
        umi_alloc_put_off_release(&allocation);
    else if (!umi_arena_is_on_host(arena))
        (void)UMI_APPEND(&arena->holdings.late_frees, pointer);
    else if (umi_free_pointer(arena, pointer) != UM_OK && arena->strict) {
        fprintf(stderr, "umnest: a wrong free: %s.\n", um_error());
        abort();
    }
}

void umi_late_frees_run(um_arena *arena) {
    umi_holdings *holdings = &arena->holdings;
    assert(umi_arena_is_on_host(arena));
    while (holdings->late_frees.count)
        umi_free_when_possible(arena, holdings->late_frees.items[--holdings->late_frees.count]);
}

void umi_allocations_clear(um_arena *arena) {
    static _Atomic uint64_t generations;
    umi_holdings *holdings = &arena->holdings;
    assert(holdings->exports == 0);
    umi_records_let_go(arena);
    for (umi_allocation clone = {0}; umi_alloc_next(arena->allocator, 1 << UMI_CLONE, &clone);)
        free_record(arena, &clone);
    umi_allocator_clear(arena->allocator, arena->serves_malloc);
    assert(holdings->record_bytes == 0);
    holdings->late_frees.count = 0;
    holdings->generation = ++generations;
    umi_publish_generation(arena);
}

/* Making what may have to be freed again */

um_status umi_trial_start(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                          umi_trial *trial) {
    trial->before = umi_allocator_checkpoint(arena->allocator);
    return umi_allocation_create(arena, role, bytes, alignment, &trial->allocation);
}

void umi_trial_undo(um_arena *arena, const umi_trial *trial) {
    umi_allocation_free(arena, &trial->allocation);
    umi_allocator_rewind(arena->allocator, &trial->before);
}

/* Verifying */

um_status umi_arena_verify(um_arena *arena) {
    UMI_LOCK(arena);
    UMI_TRY(umi_allocator_verify(arena->allocator));
    for (umi_allocation table = {0}; umi_alloc_next(arena->allocator, UMI_TABLE_ROLES, &table);)
        UMI_RULE(umi_allocation_at(arena, *table.tag, UMI_ELEMENTS, &(umi_allocation){0}));
    return UM_OK;
}
