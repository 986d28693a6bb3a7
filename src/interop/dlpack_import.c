/* Reads another library's DLPack tensor as rows: in place if its strides allow, or by a copy. */
#include "elements.h"
#include "fetch.h"
#include "rows/rows.h"

#include <dlpack/dlpack.h>
#include <umnest/interop.h>

enum { MAX_RANK = 64 }; /* NumPy's own limit */

typedef struct axis {
    size_t extent;
    ptrdiff_t step; /* in bytes; 0 if the extent is 1, where producers give any stride */
} axis;

/* A tensor that has been checked. */
typedef struct layout {
    const umi_element *element;
    umi_origin origin;
    uintptr_t first;
    size_t before, after; /* the bytes that its elements span, on either side of `first` */
    size_t count;         /* of rows */
    axis row;
    int outer_rank;
    /* The axes that count the rows, the fastest first. None has an extent of 1. */
    axis outer[MAX_RANK];
} layout;

static um_status read_header(const DLManagedTensorVersioned *managed, const char *type,
                             um_stream stream, layout *l) {
    if (!managed)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the tensor is NULL; check that its export succeeded");
    if (managed->version.major != DLPACK_MAJOR_VERSION)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the tensor's major version is %u; ask its producer for the versioned "
                        "struct of DLPack 1",
                        managed->version.major);
    const DLTensor *t = &managed->dl_tensor;
    if (t->ndim < 0 || t->ndim > MAX_RANK || (t->ndim && !t->shape))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the tensor has %d dimensions or no shape; give it a shape of up to %d",
                        t->ndim, MAX_RANK);
    l->element = umi_element_from_dlpack(t->dtype.code, t->dtype.bits);
    if (!l->element || t->dtype.lanes != 1)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the tensor's type (code %d, %d bits, %d lanes) is not one that "
                        "<umnest/interop.h> lists; convert it first",
                        t->dtype.code, t->dtype.bits, t->dtype.lanes);
    UMI_TRY(umi_element_expect(l->element, type));
    return umi_origin_of((int)t->device.device_type, t->device.device_id, stream, &l->origin);
}

static um_status read_step(int64_t stride, axis *a, layout *l) {
    size_t step = 0, reach = 0;
    UMI_TRY(umi_bytes(stride < 0 ? 0 - (size_t)stride : (size_t)stride, l->element->size, &step));
    UMI_TRY(umi_bytes(a->extent - 1, step, &reach));
    a->step = stride < 0 ? -(ptrdiff_t)step : (ptrdiff_t)step;
    *(stride < 0 ? &l->before : &l->after) += reach;
    return UM_OK;
}

static um_status read_tensor(const DLManagedTensorVersioned *managed, const char *type,
                             um_stream stream, layout *l) {
    *l = (layout){.count = 1, .row.extent = 1};
    UMI_TRY(read_header(managed, type, stream, l));
    const DLTensor *t = &managed->dl_tensor;
    size_t elements = 1; /* so far, which is the stride of a tensor that gives none */
    for (int i = t->ndim - 1; i >= 0; i--) {
        axis a = {(size_t)t->shape[i], 0};
        int64_t stride = t->strides ? t->strides[i] : (int64_t)elements;
        UMI_TRY(umi_bytes(elements, a.extent, &elements));
        if (a.extent > 1)
            UMI_TRY(read_step(stride, &a, l));
        if (i == t->ndim - 1) {
            l->row = a;
        } else if (a.extent != 1) {
            l->outer[l->outer_rank++] = a;
            UMI_TRY(umi_bytes(l->count, a.extent, &l->count));
        }
    }
    if (elements && !t->data)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the tensor's data is NULL; check what made it");
    l->first = (uintptr_t)t->data + t->byte_offset;
    l->before = elements ? l->before : 0;
    l->after = elements ? l->after + l->element->size : 0;
    return UM_OK;
}

static bool has_contiguous_rows(const layout *l) {
    return l->row.extent <= 1 || l->row.step == (ptrdiff_t)l->element->size;
}

/* The `stride` of a flat view, if there is one that fits. */
static bool find_stride(const layout *l, size_t *stride) {
    *stride = 0;
    if (l->after == 0)
        return true;
    for (int i = 1; i < l->outer_rank; i++)
        if (l->outer[i].step != l->outer[i - 1].step * (ptrdiff_t)l->outer[i - 1].extent)
            return false;
    ptrdiff_t width = (ptrdiff_t)l->row.extent;
    ptrdiff_t step = l->outer_rank ? l->outer[0].step / (ptrdiff_t)l->element->size : width;
    *stride = step > width ? (size_t)step : 0;
    return step >= width && has_contiguous_rows(l);
}

um_status um_dlpack_view(const DLManagedTensorVersioned *tensor, const char *type, um_rows *rows) {
    layout l;
    umi_view_sizes sizes;
    if (!rows)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "`rows` is NULL; pass the address of a um_rows");
    UMI_TRY(read_tensor(tensor, type, NULL, &l));
    um_rows view = um_laid_out_(UM_LAYOUT_FLAT_, (const void *)l.first, NULL, l.count, l.row.extent,
                                l.element->size, l.element->type);
    if (!find_stride(&l, &view.stride))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the tensor's rows are not contiguous and evenly spaced, as after a "
                        "transpose; copy it with um_dlpack_import");
    UMI_TRY(umi_view_measure(&view, &sizes));
    view.read_only = tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
    *rows = view;
    return UM_OK;
}

static const char *row_start(const layout *l, const char *first, size_t row) {
    for (int i = 0; i < l->outer_rank; row /= l->outer[i++].extent)
        first += (ptrdiff_t)(row % l->outer[i].extent) * l->outer[i].step;
    return first;
}

static void gather(void *const *table, const layout *l, const char *first) {
    size_t size = l->element->size, stride = 0;
    if (find_stride(l, &stride) && stride == 0) {
        umi_copy(table[0], first, l->after);
        return;
    }
    for (size_t row = 0; row < l->count; row++) {
        const char *start = row_start(l, first, row);
        if (has_contiguous_rows(l))
            umi_copy(table[row], start, l->row.extent * size);
        else
            for (size_t i = 0; i < l->row.extent; i++)
                umi_put_element(table[row], i, start + (ptrdiff_t)i * l->row.step, size);
    }
}

void *um_dlpack_import(um_arena *arena, const DLManagedTensorVersioned *tensor, const char *type,
                       um_rows *rows, um_stream stream) {
    layout l;
    if (read_tensor(tensor, type, stream, &l) != UM_OK)
        return NULL;
    um_rows copy =
        um_rows_view(NULL, NULL, l.count, l.row.extent, l.element->size, l.element->type);
    umi_use use = {0};
    umi_fetched values = {0};
    void **table = NULL;
    /* A GPU may be writing memory that the host reads in place, with no copy to wait for. */
    if (umi_use_for_import(&use, arena) == UM_OK && umi_origin_wait(l.origin, NULL) == UM_OK &&
        umi_fetch((const void *)(l.first - l.before), l.before + l.after, l.origin, "the tensor",
                  &values) == UM_OK &&
        umi_array_create(arena, &copy, false, &table) == UM_OK && l.after)
        gather(table, &l, values.bytes + l.before);
    umi_fetched_end(&values);
    umi_use_end(&use, UM_OK);
    copy.table = table;
    if (table && rows)
        *rows = copy;
    return table;
}
