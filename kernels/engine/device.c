#include "engine/gpu.h"

#include "cuda/cuda.h"

um_status umi_device_attribute(enum cudaDeviceAttr attribute, int *value) {
    int device = 0;
    UMI_TRY(umi_gpu_current(&device));
    return UMI_CUDA(cudaDeviceGetAttribute, value, attribute, device);
}

um_status umi_multiprocessors(size_t *count) {
    int value = 0;
    UMI_TRY(umi_device_attribute(cudaDevAttrMultiProcessorCount, &value));
    *count = (size_t)value;
    return UM_OK;
}

size_t umi_share_size(size_t count, size_t shares, size_t most) {
    size_t size = 1;
    while (2 * size <= most && 2 * size * shares <= count)
        size *= 2;
    return size;
}
