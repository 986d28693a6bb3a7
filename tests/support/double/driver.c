/* The driver's entry points. They are no link symbols, so code that needs libcuda fails to link. */
#include "internal.h"

#include <string.h>

/* Older headers lack these names. */
enum { VMM_SUPPORTED = 102, HOST_NUMA_VMM_SUPPORTED = 141, HOST_VMM_SUPPORTED = 145 };

static CUresult device_get(CUdevice *device, int ordinal) {
    CD_ENTER_DRIVER("cuDeviceGet", CD_FALLIBLE);
    if (!device || !cd_is_device(ordinal))
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_DEVICE, "needs an output and a device");
    *device = ordinal;
    return CUDA_SUCCESS;
}

static CUresult device_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    CD_ENTER_DRIVER("cuDeviceGetAttribute", CD_FALLIBLE);
    if (!value || !cd_is_device(device))
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_DEVICE, "needs an output and a device");
    const cuda_double_gpu *gpu = &cd_machine.gpus[device];
    int wanted = (int)attribute;
    if (wanted == VMM_SUPPORTED)
        *value = gpu->vmm;
    else if (wanted == HOST_NUMA_VMM_SUPPORTED)
        *value = gpu->vmm && gpu->vmm_host_numa;
    else if (wanted == HOST_VMM_SUPPORTED)
        *value = gpu->vmm && gpu->vmm_host;
    else if (!cd_device_attribute(device, wanted, value))
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static CUresult current_context(CUcontext *context) {
    CD_ENTER_DRIVER("cuCtxGetCurrent", 0);
    if (!context)
        return CD_DRIVER_INVALID("the output is NULL");
    const cd_thread *thread = cd_this_thread();
    *context = thread->has_context ? (CUcontext)&cd_machine.gpus[thread->device] : NULL;
    return CUDA_SUCCESS;
}

/* The two APIs number their errors alike. */
static CUresult error_string(CUresult error, const char **text) {
    *text = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

typedef void any_function(void);

/* Compiles only if the function has the signature that the driver's header declares. */
#define ENTRY(name, function, since)                                                               \
    { #name, (any_function *)_Generic(&(name), __typeof__(&(function)) : (function)), since }

static const struct {
    const char *name;
    any_function *function;
    unsigned since;
} entries[] = {
    ENTRY(cuDeviceGet, device_get, 2000),
    ENTRY(cuDeviceGetAttribute, device_attribute, 2000),
    ENTRY(cuCtxGetCurrent, current_context, 4000),
    ENTRY(cuDevicePrimaryCtxRetain, cd_context_retain, 7000),
    ENTRY(cuDevicePrimaryCtxRelease, cd_context_release, 11000),
    ENTRY(cuCtxPushCurrent, cd_context_push, 4000),
    ENTRY(cuCtxPopCurrent, cd_context_pop, 4000),
    ENTRY(cuMemGetInfo, cd_context_memory, 3020),
    ENTRY(cuPointerGetAttributes, cd_pointer_attributes, 7000),
    ENTRY(cuGetErrorString, error_string, 6000),
    ENTRY(cuMemGetAllocationGranularity, cd_mem_granularity, 10020),
    ENTRY(cuMemAddressReserve, cd_mem_reserve, 10020),
    ENTRY(cuMemAddressFree, cd_mem_address_free, 10020),
    ENTRY(cuMemCreate, cd_mem_create, 10020),
    ENTRY(cuMemRelease, cd_mem_release, 10020),
    ENTRY(cuMemMap, cd_mem_map, 10020),
    ENTRY(cuMemUnmap, cd_mem_unmap, 10020),
    ENTRY(cuMemSetAccess, cd_mem_set_access, 10020),
    ENTRY(cuLibraryLoadData, cd_library_load, 12000),
    ENTRY(cuLibraryGetKernel, cd_library_kernel, 12000),
    ENTRY(cuLaunchKernel, cd_launch_kernel, 4000),
};

/* As in CUDA, a name that is not found gives success and NULL. */
static cudaError_t look_up(const char *name, void **function, unsigned version,
                           unsigned long long flags, enum cudaDriverEntryPointQueryResult *status) {
    if (!name || !function || flags > cudaEnablePerThreadDefaultStream)
        return CD_INVALID("needs a name, an output and known flags");
    if (version > CUDART_VERSION)
        return CD_INVALID("version %u is newer than the driver", version);
    enum cudaDriverEntryPointQueryResult found = cudaDriverEntryPointSymbolNotFound;
    *function = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        if (strcmp(entries[i].name, name) != 0)
            continue;
        found = version < entries[i].since ? cudaDriverEntryPointVersionNotSufficent
                                           : cudaDriverEntryPointSuccess;
        if (found == cudaDriverEntryPointSuccess)
            memcpy(function, &entries[i].function, sizeof *function);
    }
    if (status)
        *status = found;
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus) {
    CD_ENTER(0);
    return look_up(symbol, funcPtr, CUDART_VERSION, flags, driverStatus);
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned int cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    CD_ENTER(0);
    return look_up(symbol, funcPtr, cudaVersion, flags, driverStatus);
}
#endif
