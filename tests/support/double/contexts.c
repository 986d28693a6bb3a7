/* The driver's way to a primary context: retain, push, pop and release. */
#include "internal.h"

static int device_of(CUcontext context) {
    for (int device = 0; device < cd_machine.count; device++)
        if (context == (CUcontext)&cd_machine.gpus[device] && cuda_double_has_context(device))
            return device;
    return -1;
}

CUresult cd_context_retain(CUcontext *context, CUdevice device) {
    CD_ENTER_DRIVER("cuDevicePrimaryCtxRetain", CD_FALLIBLE);
    if (!context || !cd_is_device(device))
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_DEVICE, "needs an output and a device");
    if (cd_machine.gpus[device].compute_mode == cudaComputeModeProhibited)
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    cd_machine.retains[device]++;
    *context = (CUcontext)&cd_machine.gpus[device];
    return CUDA_SUCCESS;
}

CUresult cd_context_release(CUdevice device) {
    CD_ENTER_DRIVER("cuDevicePrimaryCtxRelease", 0);
    if (!cd_is_device(device) || cd_machine.retains[device] == 0)
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_CONTEXT, "the context was not retained");
    if (cd_this_thread()->below.is_set && cd_this_thread()->device == device)
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_CONTEXT, "the context is still pushed");
    cd_machine.retains[device]--;
    return CUDA_SUCCESS;
}

CUresult cd_context_push(CUcontext context) {
    CD_ENTER_DRIVER("cuCtxPushCurrent", CD_FALLIBLE);
    int device = device_of(context);
    if (device < 0)
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_CONTEXT, "there is no such context");
    cd_thread *thread = cd_this_thread();
    CD_REQUIRE(!thread->below.is_set, "only one context can be pushed at a time");
    thread->below = (cd_covered_context){true, thread->has_context, thread->device};
    thread->device = device;
    thread->has_context = true;
    return CUDA_SUCCESS;
}

CUresult cd_context_pop(CUcontext *context) {
    CD_ENTER_DRIVER("cuCtxPopCurrent", 0);
    cd_thread *thread = cd_this_thread();
    if (!thread->below.is_set)
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_CONTEXT, "no context was pushed");
    if (context)
        *context = (CUcontext)&cd_machine.gpus[thread->device];
    thread->device = thread->below.device;
    thread->has_context = thread->below.has_context;
    thread->below.is_set = false;
    return CUDA_SUCCESS;
}

CUresult cd_context_memory(size_t *free_bytes, size_t *total_bytes) {
    CD_ENTER_DRIVER("cuMemGetInfo", CD_FALLIBLE | CD_STICKY);
    if (!cd_this_thread()->has_context)
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    if (!free_bytes || !total_bytes)
        return CD_DRIVER_INVALID("an output is NULL");
    cd_current_memory(free_bytes, total_bytes);
    return CUDA_SUCCESS;
}
