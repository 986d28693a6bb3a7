/* The element types that can be exchanged, and what each interface calls them. */
#ifndef UMNEST_SRC_ELEMENTS_H
#define UMNEST_SRC_ELEMENTS_H

#include "base/base.h"

#include <umnest/rows.h>

enum { UMI_NOT_IN_DLPACK = -1 };

typedef struct umi_element {
    const char *name;
    size_t size;
    um_type type;
    int dlpack_code;
    const char *arrow_format; /* NULL if Arrow has none */
    const char *large_format; /* only for strings: the same with 64-bit offsets */
} umi_element;

/* These two give NULL for a type that is not exchanged. */
const umi_element *umi_element_from_dlpack(int code, unsigned bits);
const umi_element *umi_element_from_arrow(const char *format);

/* The elements of an export: those named, if they suit the view, or for NULL the view's own. */
um_status umi_element_of_rows(const um_rows *rows, const char *name, const umi_element **element);

/* Fails unless `name` is NULL or is that of the elements found. */
um_status umi_element_expect(const umi_element *found, const char *name);

#endif
