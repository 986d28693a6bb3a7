/* Rows as the host sees them: views, arrays, and whether rows are as long as a call needs. */
#ifndef UMNEST_ROWS_ROWS_H
#define UMNEST_ROWS_ROWS_H

#include "arena/arena.h"

#include <umnest/arrays.h>
#include <umnest/detail/layout.h>

/* Types: what the macros of <umnest/detail/typed.h> saw behind a caller's `void *` */

/* An element may be several numbers, as a point is three floats, but never part of one. The size
 * of a number is a power of two. */
static inline bool umi_pointee_divides(um_pointee_ pointee, size_t element_size) {
    return (element_size & (um_pointee_size_(pointee) - 1)) == 0;
}

static inline const char *umi_pointee_name(um_pointee_ pointee) {
    return pointee & UM_REAL_ ? "reals" : "integers";
}

/* For elements of which only the size is known. `extent` bounds the bytes at the pointer. */
static inline um_status umi_require_elements(const char *name, um_pointee_ pointee, size_t extent,
                                             size_t element_size, size_t bytes) {
    if (!umi_pointee_divides(pointee, element_size))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s points at %zu-byte %s, but an element has %zu bytes; use the "
                        "elements' own type",
                        name, um_pointee_size_(pointee), umi_pointee_name(pointee), element_size);
    if (extent < bytes)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s points at an object of %zu bytes, but %zu are needed; check its type",
                        name, extent, bytes);
    return UM_OK;
}

/* For numbers of one type. Whether an integer is signed does not matter. */
static inline um_status umi_require_type(const char *name, um_pointee_ pointee, um_type type) {
    umi_type_traits wanted = umi_traits_of(type);
    if (pointee == UM_BYTES_ || pointee == wanted.size + (wanted.fraction_bits ? UM_REAL_ : 0))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT, "%s holds %zu-byte %s, but must hold %s; change its type",
                    name, um_pointee_size_(pointee), umi_pointee_name(pointee), wanted.name);
}

um_status umi_check_element_size(size_t element_size);

/* Views, whatever their layout. <umnest/detail/layout.h> says what each keeps where. */

/* The bytes that a view's two pointers must lead to. */
typedef struct umi_view_sizes {
    size_t data;    /* of the table or the flat values; 0 with offsets, which decide that */
    size_t extents; /* of the lengths or the offsets */
} umi_view_sizes;

static inline bool umi_is_even(const um_rows *rows) {
    return rows->layout == UM_LAYOUT_FLAT_ || (rows->layout == UM_LAYOUT_TABLE_ && !rows->lengths);
}

static inline size_t umi_extents_bytes(const um_rows *rows) {
    bool narrow = rows->layout == UM_LAYOUT_INT_LENGTHS_ || rows->layout == UM_LAYOUT_OFFSETS32_;
    return umi_is_even(rows) || !rows->count
               ? 0
               : (rows->count + um_has_offsets_(rows)) * (narrow ? 4 : 8);
}

static inline um_status umi_flat_bytes(const um_rows *rows, size_t *bytes) {
    size_t step = rows->stride ? rows->stride : rows->width, before_last = 0;
    if (step < rows->width)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the stride of %zu is less than the width; use 0 if the rows adjoin", step);
    if (rows->count == 0 || rows->width == 0)
        return UM_OK;
    UMI_TRY(umi_bytes(rows->count - 1, step, &before_last));
    return umi_bytes(before_last + rows->width, rows->element_size, bytes);
}

/* Tests all that can be without reading through the view. */
static inline um_status umi_view_measure(const um_rows *rows, umi_view_sizes *sizes) {
    um_layout_ layout = rows->layout;
    size_t number_size = umi_traits_of(rows->type).size, table_bytes = 0;
    *sizes = (umi_view_sizes){0, 0};
    if (layout > UM_LAYOUT_OFFSETS64_ || (!um_has_table_(rows) && rows->element_size == 0))
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the view is malformed; make it with a macro of rows.h");
    if (umi_is_even(rows) && rows->width > PTRDIFF_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the rows have NULL lengths or a negative width; check the view");
    if (um_has_offsets_(rows) && rows->stride)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "rows with offsets have no stride; leave it 0");
    if (!um_has_table_(rows) && number_size && (uintptr_t)rows->table % number_size)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the values at %p are not aligned to %zu bytes; check the cast",
                        rows->table, number_size);
    UMI_TRY(umi_bytes(rows->count, sizeof(void *), &table_bytes));
    sizes->extents = umi_extents_bytes(rows);
    sizes->data = um_has_table_(rows) ? table_bytes : 0;
    return layout == UM_LAYOUT_FLAT_ ? umi_flat_bytes(rows, &sizes->data) : UM_OK;
}

/* The rest read a view's lengths or offsets, but never its table. */

static inline size_t umi_offset_at(const um_rows *rows, size_t index) {
    return rows->layout == UM_LAYOUT_OFFSETS32_
               ? ((const uint32_t *)(const void *)rows->lengths)[index]
               : rows->lengths[index];
}

/* A negative length, or offsets that fall, give more than PTRDIFF_MAX. 32-bit offsets may be signed
 * or not, so a step of 2^31 or more is taken for a fall. */
static inline size_t umi_length_at(const um_rows *rows, size_t row) {
    if (rows->layout == UM_LAYOUT_INT_LENGTHS_)
        return (size_t)((const int *)(const void *)rows->lengths)[row];
    if (!um_has_offsets_(rows))
        return umi_is_even(rows) ? rows->width : rows->lengths[row];
    size_t length = umi_offset_at(rows, row + 1) - umi_offset_at(rows, row);
    return rows->layout == UM_LAYOUT_OFFSETS32_ && length > INT32_MAX ? SIZE_MAX : length;
}

static inline um_status umi_check_length(const um_rows *rows, size_t row) {
    size_t length = umi_length_at(rows, row);
    if (um_has_offsets_(rows) && umi_offset_at(rows, row) > PTRDIFF_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "offsets[%zu] is negative; check its arithmetic", row);
    if (length <= PTRDIFF_MAX)
        return UM_OK;
    if (um_has_offsets_(rows))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "offsets[%zu] is less than offsets[%zu]; they must not fall", row + 1, row);
    return UMI_FAIL(UM_ERROR_ARGUMENT, "row %zu has a negative length (%td); check its arithmetic",
                    row, (ptrdiff_t)length);
}

static inline um_status umi_check_lengths(const um_rows *rows) {
    for (size_t row = 0; !umi_is_even(rows) && row < rows->count; row++)
        UMI_TRY(umi_check_length(rows, row));
    return UM_OK;
}

/* This one reads the table, and goes by that where a stride would say otherwise. */
static inline const char *umi_row_address(const um_rows *rows, size_t row) {
    return um_has_table_(rows) ? ((char *const *)rows->table)[row] : um_row_at_(rows, row).start;
}

/* For a view without a table: where its first row starts, or NULL if the rows hold nothing, and the
 * bytes from there to the end of the last. The view's own pointer may lie before them. */
um_status umi_find_values(const um_rows *rows, const char **start, size_t *bytes);

/* Reading wherever the bytes are: in place if the host can, and otherwise from a copy */

typedef struct umi_reader_copied {
    void *start;
    const void *of; /* NULL if the copy failed */
    size_t bytes;
} umi_reader_copied;

/* Starts zeroed, and must be ended after a failure too. What it has fetched lasts until then. */
typedef struct umi_reader {
    int device; /* whose memory it may meet outside arenas; -1 spares all calls of CUDA there */
    um_stream stream;   /* whose work a copy follows */
    bool trusts_shared; /* the program's pinned and managed memory is read in place */
    umi_use use;
    UMI_ARRAY_OF(umi_reader_copied) copies;
} umi_reader;

/* Sets the device to the arena's, or else to the one that the thread has in use, if any. */
um_status umi_reader_suit(umi_reader *reader, const um_arena *arena);

/* Each leaves a pointer that the host can read through. `name` is for messages. */
um_status umi_fetch(umi_reader *reader, const void **pointer, size_t bytes, const char *name);
um_status umi_fetch_extents(umi_reader *reader, um_rows *rows);

/* For bytes that have been tested, and are out of the host's reach: points at a copy, which waits
 * for the stream. It leaves the alarm alone. Outside arenas it needs the device current. */
UMI_SHARED um_status umi_reader_copy(umi_reader *reader, const void **pointer, size_t bytes);

UMI_SHARED um_status umi_reader_end(umi_reader *reader, um_status status);

/* Waits for the stream's work, and for `event` unless that is NULL. For -1 it does nothing. */
um_status umi_wait_for(int device, um_stream stream, const umi_event *event);

/* Arrays. The caller uses the arena that it has one made in. */

/* The common sizes become single moves. */
static inline void umi_put_element(void *array, size_t index, const void *element, size_t size) {
    char *slot = (char *)array + index * size;
    if (size == 4)
        memcpy(slot, element, 4);
    else if (size == 8)
        memcpy(slot, element, 8);
    else
        memcpy(slot, element, size);
}

/* Returns the table of a matrix or ragged array with the sizes of `shape`, or NULL. A ragged
 * array's table is followed by its lengths. `view` may be NULL, and else gets a view of the array.
 */
void **umi_array_create(um_arena *arena, const um_rows *shape, bool zeroed, um_rows *view);

/* A table of `count` entries and a NULL, with room for the characters and a zero for each entry. */
um_status umi_strings_create(um_arena *arena, size_t count, size_t characters, void ***table,
                             char **text);

/* Tests strings that the host may read until the use ends, and sums their lengths. */
um_status umi_use_strings(umi_use *use, size_t count, const char *const *strings,
                          size_t *characters);

/* Uses an arena that values are about to be copied into. It refuses an output-only one. */
um_status umi_use_for_import(umi_use *use, um_arena *arena);

/* Row bounds. The caller uses the arenas of the tables, lengths and offsets that it names. */

/* Fails for bytes that begin before the allocation that they are meant to lie in, as `values - 1`
 * does with offsets from zero. Call it before other tests, which would trust such a pointer if it
 * lies before a slab, and otherwise blame the neighbour. Device memory that ends at a slab fails.
 */
um_status umi_refuse_early_start(const void *start, size_t bytes, const char *name);

/* A table whose rows must have the count and the lengths of a view, which is often its own. The
 * table itself and the lengths have been found large enough. */
typedef struct umi_wanted_rows {
    const char *name;
    const um_rows *shape;
    const void *table;
    size_t element_size;
    bool written;
} umi_wanted_rows;

/* For the host's calls: tests every row, and uses its arena. *total gets the rows' bytes. */
um_status umi_use_rows(umi_use *use, const umi_wanted_rows *wanted, size_t *total);

/* The array that a table lies in. All zero if the table is not the library's. */
typedef struct umi_array {
    size_t rows;
    size_t first;          /* the row at which the given table starts */
    const size_t *lengths; /* a ragged array's own, from that row on */
    uintptr_t elements;
    size_t element_bytes;
    size_t row_bytes; /* of a matrix */
} umi_array;

/* Reads no table. Fails if the array has too few rows. */
UMI_SHARED um_status umi_array_of(const umi_wanted_rows *wanted, umi_array *array);

/* The bytes that a row may take, of the `room` that its allocation has from its start. */
UMI_SHARED size_t umi_row_room(const umi_wanted_rows *wanted, const umi_array *array, size_t index,
                               size_t room);

/* The message lacks its subject. */
static inline um_status umi_require_room(size_t bytes, size_t room) {
    if (bytes <= room)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER, "needs %zu bytes but has %zu; check the sizes and the type",
                    bytes, room);
}

/* For a table on the device: tests the sizes that its array was made with. It waits for the stream
 * only if those do not fit. */
UMI_SHARED um_status umi_check_array_sizes(const umi_wanted_rows *wanted, const umi_array *array,
                                           um_stream stream);

/* Whether it lies in an arena that is on the host. Then the gate may read it. */
static inline bool umi_is_on_host(const void *pointer) {
    const um_arena *arena = umi_arena_holding(pointer);
    return arena && umi_arena_is_on_host(arena);
}

#endif
