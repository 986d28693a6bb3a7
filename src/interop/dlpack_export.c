/* Describes even rows as a DLPack tensor, which borrows them until its deleter runs. */
#include "interop.h"

typedef struct exported {
    DLManagedTensorVersioned tensor;
    int64_t shape[2], strides[2];
    const void *pinned;
} exported;

static void delete_exported(DLManagedTensorVersioned *tensor) {
    exported *e = tensor->manager_ctx;
    umi_export_end(e->pinned);
    free(e);
}

static um_status describe(umi_survey *s, const char *type, exported *e) {
    UMI_TRY(umi_survey_rows(s, type, true));
    if (s->element->dlpack_code == UMI_NOT_IN_DLPACK)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "DLPack has no strings; use um_arrow_export, or name the type \"uint8\"");
    /* Managed memory too is labelled by its side, since PyTorch and JAX refuse kDLCUDAManaged. */
    const DLDevice device = s->device < 0 ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, s->device};
    const DLDataType dtype = {(uint8_t)s->element->dlpack_code, (uint8_t)(8 * s->element->size), 1};
    *e = (exported){.tensor = {.version = {1, 0}, /* nothing here needs a later one */
                               .manager_ctx = e,
                               .deleter = delete_exported,
                               .flags = s->rows.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0},
                    .shape = {(int64_t)s->rows.count, (int64_t)s->rows.width},
                    .strides = {(int64_t)(s->rows.width + s->gap), 1}};
    e->tensor.dl_tensor = (DLTensor){(void *)s->values, device, 2, dtype, e->shape, e->strides, 0};
    return umi_pin_values(s, &e->pinned);
}

DLManagedTensorVersioned *um_dlpack_export(um_rows rows, const char *type, um_stream stream) {
    if (!umi_is_even(&rows))
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT,
                             "a tensor's rows have one length, and this view's may differ; use "
                             "um_arrow_export, or view the values with UM_FLAT_ROWS");
    umi_survey survey = {.rows = rows, .reader.stream = stream};
    exported *e = malloc(sizeof *e);
    const um_status status = e ? describe(&survey, type, e) : UMI_FAIL_HOST_MEMORY();
    if (umi_reader_end(&survey.reader, status) == UM_OK)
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
