/* Checks another library's Arrow array, and finds its rows. */
#ifndef UMNEST_SRC_ARROW_READ_H
#define UMNEST_SRC_ARROW_READ_H

#include "elements.h"
#include "fetch.h"

#include <arrow/abi.h>

typedef struct umi_arrow_column {
    const umi_element *element; /* of each number, where an element of the rows has several */
    um_rows rows;               /* flat, or with offsets, in the producer's own buffers */
    bool is_one_row, is_list_view;
    const struct ArrowSchema *item_schema; /* of a list */
    /* The rest is set by umi_arrow_read. */
    umi_origin origin;
    size_t first, elements; /* the values in the rows, counted from rows.table */
    const struct ArrowArray *items;
    um_rows sizes; /* a list view's lengths. Its offsets only say where the rows start */
} umi_arrow_column;

/* What the schema alone says: a column of no rows. */
um_status umi_arrow_describe(const struct ArrowSchema *schema, const char *type,
                             umi_arrow_column *column);

/* Nulls are refused, but for null strings where `allows_nulls`. The caller checks the items of each
 * row of a list view. */
um_status umi_arrow_read(const struct ArrowSchema *schema, const struct ArrowDeviceArray *array,
                         const char *type, bool allows_nulls, um_stream stream,
                         umi_arrow_column *column);

/* Tests that a list has these items, with no null, and points the column's table at item 0. */
um_status umi_arrow_check_items(umi_arrow_column *column, size_t first, size_t count);

/* Replaces a record batch on the CPU with one of its columns, and releases the others. */
um_status umi_arrow_keep_column(struct ArrowArray *batch, int64_t columns, int64_t index);

/* The bits that tell some items of an array from nulls. Starts zeroed, and ends as `bits` does. */
typedef struct umi_validity {
    umi_fetched bits; /* no bytes if there can be no null */
    size_t shift;
} umi_validity;

um_status umi_validity_fetch(const struct ArrowArray *array, size_t first, size_t count,
                             umi_origin origin, umi_validity *validity);

/* Counted from `first`. */
static inline bool umi_is_null(const umi_validity *validity, size_t index) {
    size_t bit = validity->shift + index;
    return validity->bits.bytes && !((unsigned char)validity->bits.bytes[bit / 8] >> bit % 8 & 1);
}

#endif
