/* Launches with no other call of CUDA. A small job takes little longer than its launch, so each
 * thread remembers what it has learnt of its latest GPU. */
#include "engine/gpu.h"

enum {
    DEFAULT_SHARED_BYTES = 48 << 10, /* a kernel must be allowed more */
    MOST_ALLOWED = 32                /* more kernels than need that */
};

static _Thread_local struct known_gpu {
    int device, multiprocessors, shared_bytes, has_pools;
    const void *allowed[MOST_ALLOWED];
} known = {.device = -1};

static um_status learn(int device) {
    struct known_gpu gpu = {.device = device};
    UMI_TRY(UMI_CUDA(cudaDeviceGetAttribute, &gpu.multiprocessors, cudaDevAttrMultiProcessorCount,
                     device));
    UMI_TRY(UMI_CUDA(cudaDeviceGetAttribute, &gpu.shared_bytes,
                     cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    UMI_TRY(
        UMI_CUDA(cudaDeviceGetAttribute, &gpu.has_pools, cudaDevAttrMemoryPoolsSupported, device));
    known = gpu;
    return UM_OK;
}

um_status umi_gpu_describe(umi_gpu *gpu) {
    if (known.device != gpu->device)
        UMI_TRY(learn(gpu->device));
    gpu->multiprocessors = (size_t)known.multiprocessors;
    gpu->shared_bytes = (size_t)known.shared_bytes;
    gpu->has_pools = known.has_pools;
    return UM_OK;
}

um_status umi_launch(const umi_gpu *gpu, const void *kernel, size_t blocks, unsigned threads,
                     size_t shared_bytes, void **arguments) {
    if (blocks > INT32_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the work is too large for one launch; do it in parts");
    const cudaLaunchConfig_t config = {
        {(unsigned)blocks, 1, 1}, {threads, 1, 1}, shared_bytes, gpu->stream, NULL, 0};
    if (shared_bytes < DEFAULT_SHARED_BYTES)
        return UMI_CUDA(cudaLaunchKernelExC, &config, kernel, arguments);
    const void **entry = known.allowed;
    while (*entry && *entry != kernel && entry < known.allowed + MOST_ALLOWED - 1)
        entry++;
    if (*entry == kernel) {
        /* cudaDeviceReset withdraws what was allowed, and only a refused launch tells of it. */
        const cudaError_t error = cudaLaunchKernelExC(&config, kernel, arguments);
        if (error == cudaSuccess || error == cudaErrorMemoryAllocation)
            return umi_cuda_status(error, "cudaLaunchKernelExC");
        (void)cudaGetLastError();
    }
    UMI_TRY(UMI_CUDA(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                     (int)shared_bytes));
    *entry = kernel;
    return UMI_CUDA(cudaLaunchKernelExC, &config, kernel, arguments);
}

size_t umi_share_size(size_t count, size_t shares, size_t most) {
    size_t size = 1;
    while (2 * size <= most && 2 * size * shares <= count)
        size *= 2;
    return size;
}
