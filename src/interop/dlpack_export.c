/* Describes even rows as a DLPack tensor, which borrows them until its deleter runs. */
#include "rows/rows.h"
#include "survey.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <umnest/interop.h>

typedef struct exported {
    DLManagedTensorVersioned tensor;
    int64_t shape[2], strides[2];
    umi_pinned_values pinned;
} exported;

static void delete_exported(DLManagedTensorVersioned *tensor) {
    exported *e = tensor->manager_ctx;
    umi_unpin_values(&e->pinned);
    free(e);
}

/* Managed memory too is labelled by its side, since PyTorch and JAX refuse kDLCUDAManaged. */
static DLDevice device_of(const umi_survey *s) {
    return s->device < 0 ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, s->device};
}

static um_status describe(const umi_survey *s, exported *e) {
    if (s->element->dlpack_code == UMI_NOT_IN_DLPACK)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "DLPack has no strings; use um_arrow_export, or name the type \"uint8\"");
    *e = (exported){.shape = {(int64_t)s->rows.count, (int64_t)s->rows.width},
                    .strides = {(int64_t)s->stride, 1}};
    e->tensor =
        (DLManagedTensorVersioned){.version = {1, 0}, /* nothing here needs a later one */
                                   .manager_ctx = e,
                                   .deleter = delete_exported,
                                   .flags = s->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                   .dl_tensor = {.data = s->values,
                                                 .device = device_of(s),
                                                 .ndim = 2,
                                                 .dtype = {(uint8_t)s->element->dlpack_code,
                                                           (uint8_t)(8 * s->element->size), 1},
                                                 .shape = e->shape,
                                                 .strides = e->strides}};
    return umi_pin_values(s, &e->pinned);
}

DLManagedTensorVersioned *um_dlpack_export(um_rows rows, const char *type, um_stream stream) {
    if (!umi_is_even(&rows))
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT,
                             "a tensor's rows have one length, and this view's may differ; use "
                             "um_arrow_export, or view the values with UM_FLAT_ROWS");
    umi_survey survey = {0};
    exported *e = malloc(sizeof *e);
    um_status status =
        e ? umi_survey_rows(&rows, type, true, stream, &survey) : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK)
        status = describe(&survey, e);
    umi_survey_end(&survey);
    if (status == UM_OK)
        return &e->tensor;
    free(e);
    return NULL;
}

static void delete_legacy(DLManagedTensor *legacy) {
    DLManagedTensorVersioned *tensor = legacy->manager_ctx;
    if (tensor->deleter)
        tensor->deleter(tensor);
    free(legacy);
}

DLManagedTensor *um_dlpack_legacy(DLManagedTensorVersioned *tensor) {
    if (!tensor || tensor->version.major != DLPACK_MAJOR_VERSION)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT, "the tensor is NULL or not of DLPack 1; pass what "
                                                "um_dlpack_export returned, if it succeeded");
    if (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT,
                             "the tensor is read-only, which DLPack could not say before 1.0; if "
                             "its consumer only reads, clear the flag first");
    DLManagedTensor *legacy = malloc(sizeof *legacy);
    if (legacy)
        *legacy = (DLManagedTensor){tensor->dl_tensor, tensor, delete_legacy};
    else
        (void)UMI_FAIL_HOST_MEMORY();
    return legacy;
}
