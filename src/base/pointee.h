/* Judges what the macros of <umnest/detail/typed.h> saw behind a caller's `void *`. */
#ifndef UMNEST_SRC_POINTEE_H
#define UMNEST_SRC_POINTEE_H

#include "base/error.h"
#include "base/types.h"

#include <umnest/detail/typed.h>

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

#endif
