/* Words CUDA's errors, and finds the driver's functions. */
#include "calls.h"

#include <stdatomic.h>
#include <umnest/malloc.h>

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
static void note_error(umi_launch_errors *errors, cudaError_t error) {
    switch (error) {
    case cudaSuccess:
    case cudaErrorNotReady:
    case cudaErrorPeerAccessAlreadyEnabled:
    case cudaErrorPeerAccessNotEnabled:
    case cudaErrorHostMemoryAlreadyRegistered:
    case cudaErrorHostMemoryNotRegistered:
        return;
    default:
        if (errors->count < UMI_COUNT_OF(errors->codes))
            errors->codes[errors->count++] = error;
    }
}

static um_runtime_ *_Atomic other_runtimes;

/* A runtime joins without the lock. Its caller has the dynamic loader's, which a runtime that is
 * asked under ours takes too, to load the driver. */
void um_watch_runtime_(um_runtime_ *runtime, bool watches) {
    if (runtime->peek_at_last_error == (void (*)(void))cudaPeekAtLastError)
        return;
    if (watches && runtime->files++ == 0) {
        while (!atomic_compare_exchange_weak(&other_runtimes, &runtime->next, runtime))
            continue;
    } else if (!watches && --runtime->files == 0) {
        UMI_GLOBAL_LOCK(UMI_RUNTIMES_LOCK);
        um_runtime_ *other = runtime;
        if (atomic_compare_exchange_strong(&other_runtimes, &other, runtime->next))
            return;
        while (other->next != runtime)
            other = other->next;
        other->next = runtime->next;
    }
}

/* A runtime may allocate when it is first asked, and umnest::malloc wraps a static one. */
static cudaError_t peek_at(const um_runtime_ *runtime) {
    um_redirection_ none = {0};
    um_redirection_ *redirection =
        runtime->redirection_of_thread ? runtime->redirection_of_thread() : &none;
    um_arena *paused = redirection->arena;
    redirection->arena = NULL;
    const cudaError_t error = ((cudaError_t(*)(void))runtime->peek_at_last_error)();
    redirection->arena = paused;
    return error;
}

umi_launch_errors umi_gpu_launch_errors(void) {
    umi_launch_errors errors = {0};
    note_error(&errors, cudaPeekAtLastError());
    if (other_runtimes) {
        UMI_GLOBAL_LOCK(UMI_RUNTIMES_LOCK);
        for (const um_runtime_ *other = other_runtimes; other; other = other->next)
            note_error(&errors, peek_at(other));
    }
    return errors;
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
