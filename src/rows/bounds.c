/* Row bounds: measures rows against what a call needs.
 *
 * A row ends with its allocation at the latest. The rows of an array share one allocation, so there
 * the array's layout says where each ends. Programs may swap rows or point them elsewhere, so the
 * layout is believed only where the table still agrees with it. On the device a read must wait for
 * the stream, so the sizes in the arena's bookkeeping are tested first, and only a doubt is read.
 */
#include "rows/rows.h"

#include <stdlib.h>

/* The array that a table lies in. All zero if the table is not the library's. */
typedef struct array {
    umi_role role;
    size_t rows;
    size_t first;          /* the row at which the given table starts */
    const size_t *lengths; /* a ragged array's own, from that row on */
    uintptr_t elements;
    size_t element_bytes;
    size_t row_bytes; /* of a matrix */
} array;

static array describe(const umi_allocation *tables, const umi_allocation *elements,
                      const void *table) {
    bool ragged = tables->role == UMI_RAGGED_TABLE;
    array found = {.role = tables->role,
                   .rows = tables->bytes / sizeof(void *) / (ragged ? 2 : 1),
                   .first = (size_t)((const char *)table - tables->start) / sizeof(void *),
                   .elements = (uintptr_t)elements->start,
                   .element_bytes = elements->bytes};
    if (ragged)
        found.lengths = (const size_t *)table + found.rows;
    if (found.role == UMI_MATRIX_TABLE && found.rows)
        found.row_bytes = found.element_bytes / found.rows;
    return found;
}

static array array_of(const void *table) {
    um_arena *arena = umi_arena_holding(table);
    array found = {0};
    umi_allocation tables, elements;
    if (!arena || umi_arena_lock_anywhere(arena) != UM_OK)
        return found;
    if (umi_allocation_find(arena, table, &tables) && umi_roles[tables.role].is_table &&
        umi_allocation_find(arena, *tables.tag, &elements))
        found = describe(&tables, &elements, table);
    umi_arena_unlock(arena);
    return found;
}

/* A ragged array's lengths follow its table, so the table's allocation alone would let this by. */
static um_status check_count(const umi_wanted_rows *wanted, const array *a) {
    if (a->lengths && a->first + wanted->shape->count > a->rows)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s needs %zu rows but its array has %zu; check the count", wanted->name,
                        a->first + wanted->shape->count, a->rows);
    return UM_OK;
}

static um_status fail_short(size_t bytes, size_t room) {
    return UMI_FAIL(UM_ERROR_POINTER, "needs %zu bytes but has %zu; check the sizes and the type",
                    bytes, room);
}

static uintptr_t row_at(const umi_wanted_rows *wanted, size_t index) {
    return (uintptr_t)((void *const *)wanted->table)[index];
}

static bool is_among_elements(const array *a, uintptr_t row) {
    return a->element_bytes && row - a->elements <= a->element_bytes;
}

static size_t room_among_elements(const umi_wanted_rows *wanted, const array *a, size_t index) {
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
static size_t room_before_next(const umi_wanted_rows *wanted, size_t index, size_t room) {
    if (!wanted->written || room == SIZE_MAX || index + 1 == wanted->shape->count ||
        umi_length_at(wanted->shape, index + 1) == 0)
        return room;
    size_t to_next = row_at(wanted, index + 1) - row_at(wanted, index);
    return to_next ? umi_min(room, to_next) : room;
}

static um_status measure(umi_use *use, umi_need need, const void *pointer, size_t *room) {
    if (!pointer)
        return UMI_FAIL(UM_ERROR_POINTER, "is NULL but not empty; allocate it");
    um_status status = umi_use_room(use, pointer, need, room);
    return status == UM_OK ? UM_OK : UMI_FAIL(status, "is %s", um_error());
}

static inline um_status check_row(umi_use *use, umi_need need, const umi_wanted_rows *wanted,
                                  const array *a, size_t index, size_t *bytes) {
    if (umi_bytes(umi_length_at(wanted->shape, index), wanted->element_size, bytes) != UM_OK)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "row %zu: %s", index, um_error());
    if (*bytes == 0)
        return UM_OK;
    size_t room = 0;
    um_status status = UM_OK;
    if (is_among_elements(a, row_at(wanted, index)))
        room = room_among_elements(wanted, a, index);
    else
        status = measure(use, need, (const void *)row_at(wanted, index), &room);
    room = room_before_next(wanted, index, room);
    if (status == UM_OK && *bytes > room)
        status = fail_short(*bytes, room);
    return status == UM_OK ? UM_OK
                           : UMI_FAIL(status, "row %zu of %s %s", index, wanted->name, um_error());
}

um_status umi_use_rows(umi_use *use, const umi_wanted_rows *wanted, size_t *total) {
    array a = array_of(wanted->table);
    UMI_TRY(check_count(wanted, &a));
    *total = 0;
    for (size_t i = 0, bytes = 0; i < wanted->shape->count; i++) {
        UMI_TRY(check_row(use, UMI_NEED_HOST, wanted, &a, i, &bytes));
        if (umi_bytes(*total + bytes, 1, total) != UM_OK)
            return UMI_FAIL(UM_ERROR_ARGUMENT, "row %zu: %s", i, um_error());
    }
    return UM_OK;
}

um_status umi_check_object(const void *pointer, size_t bytes) {
    umi_use use = {0};
    size_t room = 0;
    if (bytes)
        UMI_TRY(umi_use_end(&use, measure(&use, UMI_NEED_NOTHING, pointer, &room)));
    return bytes <= room ? UM_OK : fail_short(bytes, room);
}

/* Kernels go by a stride where one is stated, so the table must bear it out. */
static um_status check_stride(const umi_wanted_rows *wanted, size_t index) {
    size_t stride = wanted->table == wanted->shape->table ? wanted->shape->stride : 0;
    if (stride &&
        row_at(wanted, index) != row_at(wanted, 0) + index * stride * wanted->element_size)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "row %zu of %s is not where a stride of %zu puts it; use a stride of 0 for "
                        "rows that are swapped or scattered",
                        index, wanted->name, stride);
    return UM_OK;
}

static um_status check_on_host(umi_use *use, const umi_wanted_rows *wanted, const array *a) {
    const um_rows *shape = wanted->shape;
    size_t bytes = 0;
    for (size_t i = 0; i < shape->count; i = umi_next_sample(i, shape->count)) {
        UMI_TRY(check_row(use, UMI_NEED_NOTHING, wanted, a, i, &bytes));
        if (bytes)
            UMI_TRY(check_stride(wanted, i));
    }
    bool made_so = umi_is_even(shape) ? shape->width * wanted->element_size <= a->row_bytes
                                      : shape->lengths == a->lengths;
    /* Rows among an array's elements are measured by arithmetic alone, far quicker than moved. */
    for (size_t i = 0; a->element_bytes && !made_so && i < shape->count; i++)
        if (is_among_elements(a, row_at(wanted, i)))
            UMI_TRY(check_row(use, UMI_NEED_NOTHING, wanted, a, i, &bytes));
    return UM_OK;
}

/* The elements in a view's rows, if the bookkeeping tells; otherwise 0. */
static size_t elements_in(const um_rows *shape) {
    if (umi_is_even(shape))
        return shape->count * shape->width;
    array a = array_of(shape->table);
    bool is_whole = shape->lengths == a.lengths && shape->count == a.rows;
    return is_whole ? a.element_bytes / shape->element_size : 0;
}

/* Reads arena memory on either side, to confirm a doubt before a call is refused for it. If that
 * cannot be done, as while a graph is captured, the program gets the benefit of the doubt. */
static bool peek(void *to, const void *from, size_t bytes, um_stream stream) {
    um_arena *arena = umi_arena_holding(from);
    umi_errors_mute();
    bool done = arena && um_read(arena, to, from, bytes, stream) == UM_OK;
    umi_errors_unmute();
    return done;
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
static bool rows_are_original(const umi_wanted_rows *wanted, const array *a, um_stream stream) {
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

static um_status check_by_sizes(const umi_wanted_rows *wanted, const array *a, um_stream stream) {
    const um_rows *shape = wanted->shape;
    /* An array without elements is a bare table, for rows from elsewhere. */
    if (a->element_bytes == 0 || (!umi_is_even(shape) && shape->table == wanted->table))
        return UM_OK;
    bool by_row = a->row_bytes && umi_is_even(shape) && shape->count > 1;
    size_t bytes = (by_row ? shape->width : elements_in(shape)) * wanted->element_size;
    size_t room = by_row ? a->row_bytes : a->element_bytes;
    if (bytes <= room || !rows_are_original(wanted, a, stream) ||
        !has_more_than(shape, room / wanted->element_size, stream))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%s needs %zu bytes %s but its array was made with %zu; check the sizes and "
                    "the type",
                    wanted->name, bytes, by_row ? "in each row" : "in all", room);
}

um_status umi_check_rows(const umi_wanted_rows *wanted, um_stream stream) {
    const um_rows *shape = wanted->shape;
    if (shape->count == 0)
        return UM_OK;
    array a = array_of(wanted->table);
    UMI_TRY(check_count(wanted, &a));
    if (!umi_is_on_host(wanted->table) || !(umi_is_even(shape) || umi_is_on_host(shape->lengths)))
        return check_by_sizes(wanted, &a, stream);
    umi_use use = {0};
    return umi_use_end(&use, check_on_host(&use, wanted, &a));
}

static um_status check_samples(const um_rows *rows) {
    for (size_t i = 0; i < rows->count; i = umi_next_sample(i, rows->count))
        UMI_TRY(umi_check_length(rows, i));
    size_t end = um_has_offsets_(rows) ? umi_offset_at(rows, rows->count) : 0;
    if (end > rows->width)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the offsets end at element %zu, but the values' allocation has %zu; check "
                        "the offsets and the type",
                        end, rows->width);
    return UM_OK;
}

um_status umi_check_extents(const char *name, const um_rows *rows) {
    if (umi_is_even(rows) || rows->count == 0 || !umi_is_on_host(rows->lengths))
        return UM_OK;
    um_status status = check_samples(rows);
    return status == UM_OK ? UM_OK : UMI_FAIL(status, "%s: %s", name, um_error());
}

static um_status compare_lengths(const char *name, const um_rows *out, const um_rows *in) {
    size_t count = umi_is_even(out) && umi_is_even(in) ? 1 : in->count;
    for (size_t i = 0; i < count; i++)
        if (umi_length_at(out, i) < umi_length_at(in, i))
            return UMI_FAIL(
                UM_ERROR_ARGUMENT,
                "row %zu of %s has %zu elements but needs %zu; give it the input's lengths", i,
                name, umi_length_at(out, i), umi_length_at(in, i));
    return UM_OK;
}

static um_status compare_totals(const char *name, const um_rows *out, const um_rows *in,
                                um_stream stream) {
    size_t room = um_has_offsets_(out) ? out->width : elements_in(out), needed = elements_in(in);
    if (room && room < needed && has_more_than(in, room, stream))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s has %zu elements but needs %zu; give it the input's lengths", name,
                        room, needed);
    return UM_OK;
}

um_status umi_check_output(const char *name, const um_rows *out, const um_rows *in,
                           um_stream stream) {
    if (in->count && in->table && um_has_offsets_(out) && !out->table)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is NULL; allocate it in an arena", name);
    if (in->count == 0 || (in->lengths && in->lengths == out->lengths))
        return UM_OK;
    bool readable = (umi_is_even(out) || umi_is_on_host(out->lengths)) &&
                    (umi_is_even(in) || umi_is_on_host(in->lengths));
    return readable ? compare_lengths(name, out, in) : compare_totals(name, out, in, stream);
}
