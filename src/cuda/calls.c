/* Words CUDA's errors, and finds the driver's functions. */
#include "calls.h"

const umi_driver_table *_Atomic umi_driver;

static bool is_sticky(unsigned code) {
    return code == 214 || code == 226 || code == 700 || code == 702 || code == 710 ||
           (code >= 714 && code <= 719) || code == 721 || code == 810 || code == 911;
}

/* The runtime and the driver number these errors alike. */
um_status umi_driver_status(unsigned result, const char *call) {
    if (result == CUDA_SUCCESS)
        return UM_OK;
    const char *text = cudaGetErrorString((cudaError_t)result);
    if (result == cudaErrorMemoryAllocation)
        return UMI_FAIL(UM_ERROR_MEMORY, "%s ran out of memory; free some or use less", call);
    if (is_sticky(result))
        return UMI_FAIL(UM_ERROR_CUDA,
                        "%s reports that earlier GPU work crashed (%s, error %u); CUDA needs the "
                        "process restarted, and um_check can find a bad pointer",
                        call, text, result);
    return UMI_FAIL(UM_ERROR_CUDA, "%s failed: %s (CUDA error %u)", call, text, result);
}

um_status umi_cuda_status(unsigned error, const char *call) {
    if (error != cudaSuccess)
        (void)cudaGetLastError();
    return umi_driver_status(error, call);
}

/* A launch can fail with nearly any code, so this lists those that programs leave on purpose. */
unsigned umi_gpu_launch_error(void) {
    const cudaError_t error = cudaPeekAtLastError();
    switch (error) {
    case cudaErrorNotReady:
    case cudaErrorPeerAccessAlreadyEnabled:
    case cudaErrorPeerAccessNotEnabled:
    case cudaErrorHostMemoryAlreadyRegistered:
    case cudaErrorHostMemoryNotRegistered:
        return 0;
    default:
        return error;
    }
}

const char *umi_gpu_error_text(unsigned error) {
    return cudaGetErrorString((cudaError_t)error);
}

/* Stores the CUDA 12.0 form of a function in the function pointer at `function`. */
static um_status find(const char *name, void *function) {
    void *address = NULL;
#if CUDART_VERSION >= 12050
    UMI_TRY(
        UMI_CUDA(cudaGetDriverEntryPointByVersion, name, &address, 12000, cudaEnableDefault, NULL));
#else
    UMI_TRY(UMI_CUDA(cudaGetDriverEntryPoint, name, &address, cudaEnableDefault, NULL));
#endif
    if (!address)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "the NVIDIA driver lacks %s; update it", name);
    memcpy(function, &address, sizeof address);
    return UM_OK;
}

um_status umi_driver_load(void) {
    static umi_driver_table table;
    if (umi_driver)
        return UM_OK;
    UMI_GLOBAL_LOCK(UMI_DRIVER_LOCK);
    if (umi_driver) /* another thread came first */
        return UM_OK;
#define FIND(function) UMI_TRY(find(#function, &table.function));
    UMI_DRIVER_FUNCTIONS(FIND)
    umi_driver = &table;
    return UM_OK;
}
