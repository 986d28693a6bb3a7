/* Row bounds: measures rows against what a call needs.
 *
 * A row ends with its allocation at the latest. The rows of an array share one allocation, so there
 * the array's layout says where each ends. Programs may swap rows or point them elsewhere, so the
 * layout is believed only where the table still agrees with it. On the device a read must wait for
 * the stream, so the sizes in the arena's bookkeeping are tested first, and only a doubt is read.
 */
#include "rows/rows.h"

#include <stdlib.h>

/* For bytes outside arenas that end where a slab begins. A buffer of the program's may do so. */
static bool is_no_buffer(const char *start, const um_arena *next) {
    umi_mappings mappings = {0};
    const umi_mapping *found = NULL;
    umi_location location;
    if (um_arena_device(next) >= 0 && umi_locate(start, &location) == UM_OK &&
        location.where == UMI_IN_NOTHING)
        return true;
    const um_status status = umi_find_mapping(&mappings, (uintptr_t)start, &found);
    const bool is_unreadable = status == UM_OK && (!found || found->is_reserved);
    UMI_FREE_ITEMS(&mappings, items);
    return is_unreadable;
}

static bool starts_early(const char *start, size_t bytes) {
    const char *last = start + bytes - 1;
    const um_arena *next = umi_owner_at(last + 1);
    umi_location head, tail;
    if (!umi_owner_at(start))
        return umi_owner_at(last) || (next && is_no_buffer(start, next));
    /* Bytes that overrun their own allocation may end in a later one too, but few of them do. */
    return umi_owner_at(last) && umi_locate(start, &head) == UM_OK && bytes > head.room &&
           (head.offset || head.where != UMI_IN_ARENA) && umi_locate(last, &tail) == UM_OK &&
           tail.room && tail.offset + 1 < bytes && tail.offset + 1 >= bytes / 2;
}

um_status umi_refuse_early_start(const void *start, size_t bytes, const char *name) {
    if (!start || bytes == 0 || !starts_early(start, bytes))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%s starts before its allocation; a pointer before the values, such as "
                    "`values - 1`, needs offsets that start as far above zero",
                    name);
}

um_status umi_find_values(const um_rows *rows, const char **start, size_t *bytes) {
    *bytes = 0;
    if (!um_has_offsets_(rows)) {
        UMI_TRY(umi_flat_bytes(rows, bytes));
    } else if (rows->count) {
        UMI_TRY(umi_bytes(umi_offset_at(rows, rows->count), rows->element_size, bytes));
        *bytes -= umi_offset_at(rows, 0) * rows->element_size;
    }
    *start = *bytes && rows->table ? umi_row_address(rows, 0) : NULL;
    return UM_OK;
}

static umi_array array_at(const void *table) {
    um_arena *arena = umi_arena_holding(table);
    umi_array found = {0};
    umi_allocation tables, elements;
    if (!arena || umi_arena_lock_anywhere(arena) != UM_OK)
        return found;
    if (umi_allocation_find(arena, table, &tables) && umi_is_among(tables.role, UMI_TABLE_ROLES) &&
        umi_allocation_find(arena, *tables.tag, &elements)) {
        const bool ragged = tables.role == UMI_RAGGED_TABLE;
        found.rows = tables.bytes / sizeof(void *) / (ragged ? 2 : 1);
        found.first = (size_t)((const char *)table - tables.start) / sizeof(void *);
        found.lengths = ragged ? (const size_t *)table + found.rows : NULL;
        found.elements = (uintptr_t)elements.start;
        found.element_bytes = elements.bytes;
        if (tables.role == UMI_MATRIX_TABLE && found.rows)
            found.row_bytes = elements.bytes / found.rows;
    }
    umi_arena_unlock(arena);
    return found;
}

/* A ragged array's lengths follow its table, so the table's allocation alone would let by too many
 * rows. */
um_status umi_array_of(const umi_wanted_rows *wanted, umi_array *array) {
    *array = array_at(wanted->table);
    if (array->lengths && array->first + wanted->shape->count > array->rows)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s needs %zu rows but its array has %zu; check the count", wanted->name,
                        array->first + wanted->shape->count, array->rows);
    return UM_OK;
}

static uintptr_t row_at(const umi_wanted_rows *wanted, size_t index) {
    return (uintptr_t)((void *const *)wanted->table)[index];
}

static bool is_among_elements(const umi_array *a, uintptr_t row) {
    return a->element_bytes && row - a->elements <= a->element_bytes;
}

static size_t room_among_elements(const umi_wanted_rows *wanted, const umi_array *a, size_t index) {
    uintptr_t row = row_at(wanted, index);
    size_t own_index = a->first + index, to_end = a->elements + a->element_bytes - row;
    /* Rows adjoin, so a single row may stand for the flat array. */
    if (wanted->shape->count == 1 || own_index + 1 >= a->rows)
        return to_end;
    size_t to_next = row_at(wanted, index + 1) - row;
    bool in_place = a->row_bytes && row == a->elements + own_index * a->row_bytes;
    bool ends_there = a->lengths ? umi_length_at(wanted->shape, index) > a->lengths[index]
                                 : in_place && to_next == a->row_bytes;
    return ends_there ? umi_min(to_next, to_end) : to_end;
}

/* A row that is written also ends where the next one that is written begins. */
size_t umi_row_room(const umi_wanted_rows *wanted, const umi_array *array, size_t index,
                    size_t room) {
    if (is_among_elements(array, row_at(wanted, index)))
        room = room_among_elements(wanted, array, index);
    if (!wanted->written || room == SIZE_MAX || index + 1 == wanted->shape->count ||
        umi_length_at(wanted->shape, index + 1) == 0)
        return room;
    size_t to_next = row_at(wanted, index + 1) - row_at(wanted, index);
    return to_next ? umi_min(room, to_next) : room;
}

/* The message lacks its subject. */
static um_status use_row(umi_use *use, const umi_wanted_rows *wanted, const umi_array *a,
                         size_t index, size_t bytes) {
    const void *row = (const void *)row_at(wanted, index);
    size_t room = 0;
    if (!row)
        return UMI_FAIL(UM_ERROR_POINTER, "is NULL but not empty; allocate it");
    if (!is_among_elements(a, (uintptr_t)row)) {
        const um_status status = umi_use_room(use, row, UMI_NEED_HOST, &room);
        if (status != UM_OK || room < bytes ||
            (room == SIZE_MAX && umi_owner_at((const char *)row + bytes)))
            UMI_TRY(umi_refuse_early_start(row, bytes, "is misplaced: it"));
        if (status != UM_OK)
            return UMI_FAIL(status, "is %s", um_error());
    }
    return umi_require_room(bytes, umi_row_room(wanted, a, index, room));
}

um_status umi_use_rows(umi_use *use, const umi_wanted_rows *wanted, size_t *total) {
    umi_array a;
    UMI_TRY(umi_array_of(wanted, &a));
    *total = 0;
    for (size_t i = 0, bytes = 0; i < wanted->shape->count; i++) {
        if (umi_bytes(umi_length_at(wanted->shape, i), wanted->element_size, &bytes) != UM_OK ||
            umi_bytes(*total + bytes, 1, total) != UM_OK)
            return UMI_FAIL(UM_ERROR_ARGUMENT, "row %zu: %s", i, um_error());
        um_status status = bytes ? use_row(use, wanted, &a, i, bytes) : UM_OK;
        if (status != UM_OK)
            return UMI_FAIL(status, "row %zu of %s %s", i, wanted->name, um_error());
    }
    return UM_OK;
}

/* The elements in a view's rows, if the bookkeeping tells; otherwise 0. */
static size_t elements_in(const um_rows *shape) {
    if (umi_is_even(shape))
        return shape->count * shape->width;
    umi_array a = array_at(shape->table);
    bool is_whole = shape->lengths == a.lengths && shape->count == a.rows;
    return is_whole ? a.element_bytes / shape->element_size : 0;
}

/* Reads arena memory on either side, to confirm a doubt before a call is refused for it. If that
 * cannot be done, as while a graph is captured, the program gets the benefit of the doubt. */
static bool peek(void *to, const void *from, size_t bytes, um_stream stream) {
    um_arena *arena = umi_arena_holding(from);
    return arena && UMI_QUIETLY(umi_arena_peek(arena, to, from, bytes, stream)) == UM_OK;
}

/* Whether a view still has the elements that elements_in counts: lengths may have been lowered. */
static bool has_more_than(const um_rows *shape, size_t elements, um_stream stream) {
    if (umi_is_even(shape))
        return true;
    size_t *lengths = malloc(shape->count * sizeof *lengths), total = 0;
    if (lengths && peek(lengths, shape->lengths, shape->count * sizeof *lengths, stream))
        for (size_t i = 0; i < shape->count; i++)
            total += lengths[i];
    free(lengths);
    return total > elements;
}

/* Whether the first and the last row still lie in their array: they may have been replaced. */
static bool rows_are_original(const umi_wanted_rows *wanted, const umi_array *a, um_stream stream) {
    const size_t ends[] = {0, wanted->shape->count - 1};
    for (size_t i = 0; i < 2; i++) {
        uintptr_t row = 0;
        if (!peek(&row, (void *const *)wanted->table + ends[i], sizeof row, stream) ||
            !is_among_elements(a, row) ||
            (a->row_bytes && row != a->elements + (a->first + ends[i]) * a->row_bytes))
            return false;
    }
    return true;
}

um_status umi_check_array_sizes(const umi_wanted_rows *wanted, const umi_array *array,
                                um_stream stream) {
    const um_rows *shape = wanted->shape;
    /* An array without elements is a bare table, for rows from elsewhere. */
    if (array->element_bytes == 0 || (!umi_is_even(shape) && shape->table == wanted->table))
        return UM_OK;
    bool by_row = array->row_bytes && umi_is_even(shape) && shape->count > 1;
    size_t bytes = (by_row ? shape->width : elements_in(shape)) * wanted->element_size;
    size_t room = by_row ? array->row_bytes : array->element_bytes;
    if (bytes <= room || !rows_are_original(wanted, array, stream) ||
        !has_more_than(shape, room / wanted->element_size, stream))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%s needs %zu bytes %s but its array was made with %zu; check the sizes and "
                    "the type",
                    wanted->name, bytes, by_row ? "in each row" : "in all", room);
}
