/* The types of element and of device that can be exchanged. A new element is one more row. */
#include "interop.h"

#include <inttypes.h>

static const umi_element elements[] = {
    {"float32", 4, UM_TYPE_FLOAT, kDLFloat, "f", NULL},
    {"float64", 8, UM_TYPE_DOUBLE, kDLFloat, "g", NULL},
    {"int32", 4, UM_TYPE_INT32, kDLInt, "i", NULL},
    {"int64", 8, UM_TYPE_INT64, kDLInt, "l", NULL},
    {"uint32", 4, UM_TYPE_UINT32, kDLUInt, "I", NULL},
    {"uint64", 8, UM_TYPE_UINT64, kDLUInt, "L", NULL},
    {"int8", 1, UM_TYPE_OTHER, kDLInt, "c", NULL},
    {"int16", 2, UM_TYPE_OTHER, kDLInt, "s", NULL},
    {"uint8", 1, UM_TYPE_OTHER, kDLUInt, "C", NULL},
    {"uint16", 2, UM_TYPE_OTHER, kDLUInt, "S", NULL},
    {"float16", 2, UM_TYPE_OTHER, kDLFloat, "e", NULL},
    {"bfloat16", 2, UM_TYPE_OTHER, kDLBfloat, NULL, NULL},
    {"bool", 1, UM_TYPE_OTHER, kDLBool, NULL, NULL}, /* Arrow's is one bit */
    {"complex64", 8, UM_TYPE_OTHER, kDLComplex, NULL, NULL},
    {"complex128", 16, UM_TYPE_OTHER, kDLComplex, NULL, NULL},
    {"utf8", 1, UM_TYPE_OTHER, UMI_NOT_IN_DLPACK, "u", "U"},
    {"binary", 1, UM_TYPE_OTHER, UMI_NOT_IN_DLPACK, "z", "Z"},
    {0}};

static bool same_text(const char *known, const char *given) {
    return known && strcmp(known, given) == 0;
}

const umi_element *umi_element_from_dlpack(int code, unsigned bits) {
    for (const umi_element *e = elements; e->name; e++)
        if (e->dlpack_code == code && 8 * e->size == bits)
            return e;
    return NULL;
}

const umi_element *umi_element_from_arrow(const char *format) {
    for (const umi_element *e = elements; e->name; e++)
        if (same_text(e->arrow_format, format) || same_text(e->large_format, format))
            return e;
    return NULL;
}

static um_status find_named(const char *name, const umi_element **element) {
    for (*element = elements; (*element)->name; ++*element)
        if (same_text((*element)->name, name))
            return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "\"%.40s\" is not a type; use a name that <umnest/interop.h> lists, such as "
                    "\"float32\" or \"uint8\"",
                    name);
}

um_status umi_element_of_rows(const um_rows *rows, const char *name, const umi_element **element) {
    const umi_element *own = NULL;
    for (const umi_element *e = elements; e->type != UM_TYPE_OTHER; e++)
        own = e->type == rows->type ? e : own;
    if (!own && !name)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the view does not know its %zu-byte elements; name their type, such as "
                        "\"uint8\"",
                        rows->element_size);
    UMI_TRY(find_named(name ? name : own->name, element));
    if (own && own != *element)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the rows hold %s, not %s; pass NULL for the type",
                        own->name, name);
    if ((*element)->size != rows->element_size)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the elements have %zu bytes, but %s has %zu; name another type, or view "
                        "structs as rows of their members with UM_FLAT_ROWS",
                        rows->element_size, (*element)->name, (*element)->size);
    return UM_OK;
}

um_status umi_element_expect(const umi_element *found, const char *name) {
    const umi_element *wanted = found;
    if (name)
        UMI_TRY(find_named(name, &wanted));
    if (wanted != found)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the source holds %s, not %s; convert it first",
                        found->name, name);
    return UM_OK;
}

_Static_assert(kDLCPU == ARROW_DEVICE_CPU && kDLCUDA == ARROW_DEVICE_CUDA &&
                   kDLCUDAHost == ARROW_DEVICE_CUDA_HOST &&
                   kDLCUDAManaged == ARROW_DEVICE_CUDA_MANAGED,
               "one function reads both interfaces' devices");

um_status umi_device_of(int type, int64_t id, int *device) {
    *device = -1;
    if (type == kDLCPU)
        return UM_OK;
    if (type != kDLCUDA && type != kDLCUDAHost && type != kDLCUDAManaged)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the source is on a device of type %d, which is neither the CPU (1) nor "
                        "CUDA's; copy it to one of those first",
                        type);
    int count = 0;
    const char *why_none = NULL;
    UMI_TRY(umi_gpu_count(&count, &why_none));
    if (type != kDLCUDA && id < 0) /* such memory belongs to no one GPU */
        id = 0;
    if (id < 0 || id >= count)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the source is on CUDA device %" PRId64 ", but umnest has %d to use; copy "
                        "it to the CPU first",
                        id, count);
    *device = (int)id;
    return UM_OK;
}
