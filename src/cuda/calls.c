/* Words CUDA's errors, and finds the driver's functions. */
#include "calls.h"

#include <umnest/arena.h>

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
static unsigned launch_error_in(cudaError_t error) {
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

static um_runtime_ *_Atomic other_runtimes;

void um_watch_runtime_(um_runtime_ *runtime, bool watches) {
    if (runtime->peek_at_last_error == (void (*)(void))cudaPeekAtLastError)
        return;
    UMI_GLOBAL_LOCK(UMI_RUNTIMES_LOCK);
    if (watches && runtime->files++ == 0) {
        runtime->next = other_runtimes;
        other_runtimes = runtime;
    } else if (!watches && --runtime->files == 0) {
        for (um_runtime_ *other = other_runtimes; other; other = other->next)
            if (other->next == runtime)
                other->next = runtime->next;
        if (other_runtimes == runtime)
            other_runtimes = runtime->next;
    }
}

unsigned umi_gpu_launch_error(void) {
    unsigned error = 0;
    if (other_runtimes) {
        UMI_GLOBAL_LOCK(UMI_RUNTIMES_LOCK);
        for (const um_runtime_ *other = other_runtimes; other && !error; other = other->next)
            error = launch_error_in(((cudaError_t(*)(void))other->peek_at_last_error)());
    }
    return error ? error : launch_error_in(cudaPeekAtLastError());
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
