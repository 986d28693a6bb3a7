/* Rows start, or are compacted, in one shared allocation, and move to allocations of their own as
 * they grow. A row without capacity is NULL. */
#include "storage.h"

#include <assert.h>

static char **rows_of(const um_lists *lists) {
    return lists->rows;
}

static um_status create_storage(um_arena *arena, size_t count, size_t size, char **storage) {
    size_t bytes = 0;
    umi_allocation allocation = {0};
    UMI_TRY(umi_bytes(count, size, &bytes));
    if (count)
        UMI_TRY(
            umi_allocation_create(arena, UMI_STORAGE, bytes, umi_alignment_for(size), &allocation));
    *storage = allocation.start;
    return UM_OK;
}

/* `allocation` is that of the tables, or has no start yet. One more entry makes room after them for
 * the address of the shared rows. */
static um_status grow_tables(um_arena *arena, um_lists *lists, umi_allocation *allocation,
                             size_t needed, size_t capacity) {
    char *shared = allocation->start ? *umi_shared_rows(lists) : NULL;
    umi_growth growth = {UMI_LISTS_TABLES * sizeof(size_t), lists->count_capacity, needed + 1,
                         capacity + 1};
    UMI_TRY(umi_storage_grow(arena, allocation, &growth));
    size_t *tables = (size_t *)allocation->start, room = growth.capacity - 1;
    for (size_t i = UMI_LISTS_TABLES - 1; i > 0; i--)
        memmove(tables + i * room, tables + i * lists->count_capacity,
                lists->count * sizeof *tables);
    lists->rows = tables;
    lists->lengths = tables + room;
    lists->capacities = tables + 2 * room;
    lists->row_refused = tables + 3 * room;
    lists->count_capacity = room;
    *umi_shared_rows(lists) = shared;
    return UM_OK;
}

static void append_row(um_lists *lists, char *row, size_t length, size_t capacity) {
    assert(lists->count < lists->count_capacity && length <= capacity);
    size_t i = lists->count++;
    rows_of(lists)[i] = row;
    lists->lengths[i] = length;
    lists->capacities[i] = capacity;
    lists->row_refused[i] = 0;
}

static um_status fill(um_arena *arena, um_lists *lists, size_t count, size_t capacity) {
    size_t elements = 0, room = umi_max(count, 1), row_bytes = capacity * lists->element_size;
    UMI_TRY(umi_bytes(count, capacity, &elements));
    UMI_TRY(grow_tables(arena, lists, &(umi_allocation){.role = UMI_CONTENTS}, room, room));
    char **shared = umi_shared_rows(lists);
    UMI_TRY(create_storage(arena, elements, lists->element_size, shared));
    for (size_t i = 0; i < count; i++)
        append_row(lists, capacity ? *shared + i * row_bytes : NULL, 0, capacity);
    return UM_OK;
}

um_lists *um_lists_create(um_arena *arena, size_t element_size, size_t count, size_t capacity) {
    umi_trial trial;
    um_lists *lists = NULL;
    if (umi_check_element_size(element_size) != UM_OK ||
        !(lists = umi_container_start(arena, UMI_LISTS, sizeof *lists, &trial)))
        return NULL;
    *lists = (um_lists){.element_size = element_size};
    return umi_container_finish(arena, &trial, fill(arena, lists, count, capacity));
}

/* The row is filled before the tables move, since the elements may lie in them. */
static um_status add_row(um_arena *arena, um_lists *lists, const void *elements, size_t length) {
    umi_allocation tables;
    char *row = NULL;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, lists, UMI_LISTS, &tables));
    UMI_TRY(create_storage(arena, length, lists->element_size, &row));
    if (elements)
        umi_copy(row, elements, length * lists->element_size);
    else
        umi_zero(row, length * lists->element_size);
    um_status status = UM_OK;
    if (lists->count == lists->count_capacity)
        status = grow_tables(arena, lists, &tables, lists->count + 1,
                             umi_grown_capacity(lists->count, lists->count + 1, sizeof(size_t)));
    if (status == UM_OK)
        append_row(lists, row, length, length);
    else
        umi_allocation_free_at(arena, row, UMI_STORAGE);
    return status;
}

static um_status check_and_add_row(umi_use *use, um_arena *arena, um_lists *lists,
                                   const void *elements, size_t length, um_pointee_ pointee,
                                   size_t extent) {
    size_t bytes = 0;
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_HOST));
    UMI_TRY(umi_container_check(arena, lists, sizeof *lists, UMI_LISTS));
    UMI_TRY(umi_bytes(elements ? length : 0, lists->element_size, &bytes));
    if (bytes)
        UMI_TRY(umi_require_elements("elements", pointee, extent, lists->element_size, bytes));
    UMI_TRY(umi_use_bytes(use, elements, bytes, "elements"));
    return add_row(arena, lists, elements, length);
}

um_status um_lists_add_row_typed_(um_arena *arena, um_lists *lists, const void *elements,
                                  size_t length, um_pointee_ pointee, size_t extent) {
    umi_use use = {0};
    return umi_use_end(&use,
                       check_and_add_row(&use, arena, lists, elements, length, pointee, extent));
}

um_status(um_lists_add_row)(um_arena *arena, um_lists *lists, const void *elements, size_t length) {
    return um_lists_add_row_typed_(arena, lists, elements, length, UM_BYTES_, SIZE_MAX);
}

static um_status grow_row(um_arena *arena, um_lists *lists, size_t row, size_t needed,
                          size_t capacity) {
    char *old = rows_of(lists)[row];
    __builtin_prefetch(old); /* the miss then overlaps the allocator's work */
    umi_allocation allocation;
    /* A row may leave the shared allocation while that is exported, since the allocation stays. */
    const bool is_own =
        old != *umi_shared_rows(lists) && umi_allocation_at(arena, old, UMI_STORAGE, &allocation);
    if (!is_own)
        allocation = (umi_allocation){.role = UMI_STORAGE};
    umi_growth growth = {lists->element_size, lists->lengths[row], needed, capacity};
    UMI_TRY(umi_storage_grow(arena, &allocation, &growth));
    if (!is_own)
        umi_copy(allocation.start, old, growth.kept * growth.element_size);
    rows_of(lists)[row] = allocation.start;
    lists->capacities[row] = growth.capacity;
    return UM_OK;
}

static um_status make_room(um_arena *arena, um_lists *lists, size_t row, size_t needed) {
    const size_t capacity = lists->capacities[row];
    return needed <= capacity ? UM_OK
                              : grow_row(arena, lists, row, needed,
                                         umi_grown_capacity(capacity, needed, lists->element_size));
}

static um_status find_row(um_arena *arena, const um_lists *lists, size_t row) {
    umi_allocation tables;
    UMI_TRY(umi_container_find(arena, lists, UMI_LISTS, &tables));
    if (row >= lists->count)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "there is no row %zu among %zu; add it with um_lists_add_row", row,
                        lists->count);
    return UM_OK;
}

static inline um_status append(um_lists *lists, size_t row, const void *element, size_t size) {
    size_t length = lists->lengths[row];
    assert(length < lists->capacities[row]);
    umi_prefetch_to_write((uintptr_t)rows_of(lists)[row] + length * size);
    umi_put_element(rows_of(lists)[row], length, element, size);
    lists->lengths[row] = length + 1; /* last, since the element may be the length itself */
    return UM_OK;
}

/* These two are out of line, so that the usual push has no registers to save. Each store of one
 * would leave less room for the cache misses of several pushes to overlap. */
__attribute__((noinline)) static um_status append_any(um_lists *lists, size_t row,
                                                      const void *element) {
    return append(lists, row, element, lists->element_size);
}

__attribute__((noinline)) static um_status push_with_care(um_arena *arena, um_lists *lists,
                                                          size_t row, const void *element,
                                                          um_pointee_ pointee, size_t extent) {
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(find_row(arena, lists, row));
    UMI_TRY(umi_check_element(element, pointee, extent, lists->element_size));
    size_t length = lists->lengths[row];
    const void *old = rows_of(lists)[row];
    UMI_TRY(make_room(arena, lists, row, length + 1));
    return append_any(
        lists, row,
        umi_follow_move(element, old, length * lists->element_size, rows_of(lists)[row]));
}

um_status um_lists_push_typed_(um_arena *arena, um_lists *lists, size_t row, const void *element,
                               um_pointee_ pointee, size_t extent) {
    if (!umi_has_mark(arena, lists, sizeof *lists, UMI_LISTS) || row >= lists->count ||
        lists->lengths[row] >= lists->capacities[row] ||
        !umi_element_suits(element, pointee, extent, lists->element_size))
        return push_with_care(arena, lists, row, element, pointee, extent);
    if (lists->element_size == 4)
        return append(lists, row, element, 4);
    return lists->element_size == 8 ? append(lists, row, element, 8)
                                    : append_any(lists, row, element);
}

um_status(um_lists_push)(um_arena *arena, um_lists *lists, size_t row, const void *element) {
    return um_lists_push_typed_(arena, lists, row, element, UM_BYTES_, SIZE_MAX);
}

um_status um_lists_resize(um_arena *arena, um_lists *lists, size_t row, size_t length) {
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(find_row(arena, lists, row));
    const size_t before = lists->lengths[row], size = lists->element_size;
    UMI_TRY(make_room(arena, lists, row, length));
    if (length > before)
        umi_zero(rows_of(lists)[row] + before * size, (length - before) * size);
    lists->lengths[row] = length;
    return UM_OK;
}

um_status um_lists_reserve(um_arena *arena, um_lists *lists, size_t row, size_t capacity) {
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(find_row(arena, lists, row));
    UMI_TRY(umi_report_misuse(&lists->refused, "an element of another size, or no such row"));
    if (capacity > lists->capacities[row])
        UMI_TRY(grow_row(arena, lists, row, capacity, capacity));
    lists->refused -= lists->row_refused[row];
    lists->row_refused[row] = 0;
    return UM_OK;
}

um_status um_lists_compact(um_arena *arena, um_lists *lists) {
    umi_allocation tables;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, lists, UMI_LISTS, &tables));
    UMI_TRY(umi_lists_require_unexported(arena, lists));
    size_t elements = 0;
    for (size_t i = 0; i < lists->count; i++)
        elements += lists->lengths[i];
    char *packed = NULL, **shared = umi_shared_rows(lists);
    UMI_TRY(create_storage(arena, elements, lists->element_size, &packed));
    for (size_t i = 0, offset = 0; i < lists->count; i++) {
        size_t bytes = lists->lengths[i] * lists->element_size;
        char *row = bytes ? packed + offset : NULL;
        umi_copy(row, rows_of(lists)[i], bytes);
        if (rows_of(lists)[i] != *shared)
            umi_allocation_free_at(arena, rows_of(lists)[i], UMI_STORAGE);
        rows_of(lists)[i] = row;
        lists->capacities[i] = lists->lengths[i];
        offset += bytes;
    }
    umi_allocation_free_at(arena, *shared, UMI_STORAGE);
    *shared = packed;
    return UM_OK;
}
