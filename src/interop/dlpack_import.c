/* Reads another library's DLPack tensor as rows: in place if its strides allow, or by a copy. */
#include "interop.h"

enum { MAX_RANK = 64 }; /* NumPy's own limit */

typedef struct axis {
    size_t extent;
    ptrdiff_t step; /* in elements. Producers give any stride for an extent of 1, which gets 1 */
} axis;

/* A tensor that has been checked. */
typedef struct layout {
    um_rows rows; /* flat, from the first element on. The axes say whether that is true */
    int device;
    size_t before, after; /* the bytes that its elements span, on either side of the first */
    /* The row's axis, and then those that count the rows, the fastest first. Of those, none has an
     * extent of 1, and two that step as one would are one. */
    axis axes[MAX_RANK];
    int rank;
} layout;

static um_status read_header(const DLManagedTensorVersioned *managed, const char *type, layout *l) {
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
    const umi_element *element = umi_element_from_dlpack(t->dtype.code, t->dtype.bits);
    if (!element || t->dtype.lanes != 1)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the tensor's type (code %d, %d bits, %d lanes) is not one that "
                        "<umnest/interop.h> lists; convert it first",
                        t->dtype.code, t->dtype.bits, t->dtype.lanes);
    UMI_TRY(umi_element_expect(element, type));
    const void *first = (const void *)((uintptr_t)t->data + t->byte_offset);
    l->rows = um_laid_out_(UM_LAYOUT_FLAT_, first, NULL, 1, 1, element->size, element->type);
    return umi_device_of((int)t->device.device_type, t->device.device_id, &l->device);
}

static um_status add_axis(layout *l, axis a) {
    axis *last = &l->axes[l->rank ? l->rank - 1 : 0];
    size_t reach = 0;
    UMI_TRY(
        umi_bytes(a.step < 0 ? 0 - (size_t)a.step : (size_t)a.step, l->rows.element_size, &reach));
    UMI_TRY(umi_bytes(a.extent ? a.extent - 1 : 0, reach, &reach));
    *(a.step < 0 ? &l->before : &l->after) += reach;
    if (l->rank > 1 && a.step == last->step * (ptrdiff_t)last->extent)
        last->extent *= a.extent;
    else if (l->rank == 0 || a.extent != 1)
        l->axes[l->rank++] = a;
    return UM_OK;
}

static um_status read_tensor(const DLManagedTensorVersioned *managed, const char *type, layout *l) {
    *l = (layout){.axes = {{1, 1}}};
    UMI_TRY(read_header(managed, type, l));
    const DLTensor *t = &managed->dl_tensor;
    size_t elements = 1; /* so far, which is the stride of a tensor that gives none */
    for (int i = t->ndim - 1; i >= 0; i--) {
        const size_t extent = (size_t)t->shape[i];
        const int64_t stride = t->strides ? t->strides[i] : (int64_t)elements;
        size_t *counted = l->rank ? &l->rows.count : &l->rows.width;
        UMI_TRY(umi_bytes(elements, extent, &elements));
        UMI_TRY(umi_bytes(*counted, extent, counted));
        UMI_TRY(add_axis(l, (axis){extent, extent > 1 ? stride : 1}));
    }
    if (elements && !t->data)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the tensor's data is NULL; check what made it");
    l->before = elements ? l->before : 0;
    l->after = elements ? l->after + l->rows.element_size : 0;
    return UM_OK;
}

/* Whether the flat view fits, once it has the stride that this gives it. */
static bool find_stride(layout *l) {
    const ptrdiff_t width = (ptrdiff_t)l->rows.width, step = l->rank > 1 ? l->axes[1].step : width;
    l->rows.stride = l->after && step > width ? (size_t)step : 0;
    return l->after == 0 || (l->rank <= 2 && l->axes[0].step == 1 && step >= width);
}

um_status um_dlpack_view(const DLManagedTensorVersioned *tensor, const char *type, um_rows *rows) {
    layout l;
    umi_view_sizes sizes;
    if (!rows)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "`rows` is NULL; pass the address of a um_rows");
    UMI_TRY(read_tensor(tensor, type, &l));
    if (!find_stride(&l))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the tensor's rows are not contiguous and evenly spaced, as after a "
                        "transpose; copy it with um_dlpack_import");
    UMI_TRY(umi_view_measure(&l.rows, &sizes));
    *rows = l.rows;
    rows->read_only = tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
    return UM_OK;
}

static void gather(void *const *table, layout *l, const char *first) {
    const ptrdiff_t size = (ptrdiff_t)l->rows.element_size;
    if (find_stride(l) && l->rows.stride == 0) {
        umi_copy(table[0], first, l->after);
        return;
    }
    for (size_t row = 0; row < l->rows.count; row++) {
        const char *start = first;
        for (size_t i = 1, rest = row; i < (size_t)l->rank; rest /= l->axes[i++].extent)
            start += (ptrdiff_t)(rest % l->axes[i].extent) * l->axes[i].step * size;
        if (l->axes[0].step == 1)
            umi_copy(table[row], start, l->rows.width * (size_t)size);
        else
            for (size_t i = 0; i < l->rows.width; i++)
                umi_put_element(table[row], i, start + (ptrdiff_t)i * l->axes[0].step * size,
                                (size_t)size);
    }
}

void *um_dlpack_import(um_arena *arena, const DLManagedTensorVersioned *tensor, const char *type,
                       um_rows *rows, um_stream stream) {
    layout l;
    if (read_tensor(tensor, type, &l) != UM_OK)
        return NULL;
    umi_reader reader = {.device = l.device, .stream = stream};
    const void *span = (const void *)((uintptr_t)l.rows.table - l.before);
    void **table = NULL;
    /* A GPU may be writing memory that the host reads in place, with no copy to wait for. */
    if (umi_use_for_import(&reader.use, arena) == UM_OK &&
        umi_wait_for(l.device, stream, NULL) == UM_OK &&
        umi_fetch(&reader, &span, l.before + l.after, "the tensor") == UM_OK &&
        (table = umi_array_create(arena, &l.rows, false, rows)) && l.after)
        gather(table, &l, (const char *)span + l.before);
    umi_reader_end(&reader, UM_OK);
    return table;
}
