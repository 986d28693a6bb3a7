/* Checks another library's Arrow array, and finds its rows. */
#ifndef UMNEST_SRC_ARROW_READ_H
#define UMNEST_SRC_ARROW_READ_H

#include "elements.h"
#include "fetch.h"

#include <arrow/abi.h>

typedef struct umi_arrow_column {
    const umi_element *element;
    umi_origin origin;
    um_rows rows;           /* flat, or with offsets, in the producer's own buffers */
    size_t first, elements; /* the values in the rows, counted from rows.table */
} umi_arrow_column;

/* Nulls are refused, but for null strings where `allows_nulls`. */
um_status umi_arrow_read(const struct ArrowSchema *schema, const struct ArrowDeviceArray *array,
                         const char *type, bool allows_nulls, um_stream stream,
                         umi_arrow_column *column);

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
