/* What the host can tell about a view of rows, whatever its layout. <umnest/detail/layout.h> says
 * what each layout keeps where, and finds a row. */
#ifndef UMNEST_SRC_VIEWS_H
#define UMNEST_SRC_VIEWS_H

#include "base/sizes.h"
#include "base/types.h"

#include <umnest/detail/layout.h>

/* The bytes that a view's two pointers must lead to. */
typedef struct umi_view_sizes {
    size_t data;    /* of the table or the flat values; 0 with offsets, which decide that */
    size_t extents; /* of the lengths or the offsets */
} umi_view_sizes;

static inline bool umi_is_even(const um_rows *rows) {
    return rows->layout == UM_LAYOUT_FLAT_ || (rows->layout == UM_LAYOUT_TABLE_ && !rows->lengths);
}

static inline const char *umi_extents_name(const um_rows *rows) {
    return um_has_offsets_(rows) ? "offsets" : "lengths";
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
    bool narrow = layout == UM_LAYOUT_INT_LENGTHS_ || layout == UM_LAYOUT_OFFSETS32_;
    if (!umi_is_even(rows) && rows->count)
        sizes->extents = (rows->count + um_has_offsets_(rows)) * (narrow ? 4 : 8);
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

#endif
