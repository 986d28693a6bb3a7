/* What the GPUs can do, and which of them is current. */
#include "calls.h"

#include <ctype.h>
#include <stdio.h>

um_status umi_gpu_count(int *count, const char **why_none) {
    *count = 0;
    cudaError_t error = cudaGetDeviceCount(count);
    *why_none = "CUDA sees no GPU";
    if (error == cudaErrorInsufficientDriver || error == cudaErrorStubLibrary)
        *why_none = "there is no NVIDIA driver, or it is older than the CUDA runtime";
    else if (error != cudaErrorNoDevice)
        return umi_cuda_status(error, "cudaGetDeviceCount");
    (void)cudaGetLastError();
    return UM_OK;
}

static um_status get_handle(int device, CUdevice *handle) {
    UMI_TRY(umi_driver_load());
    return UMI_DRIVER(cuDeviceGet, handle, device);
}

um_status umi_gpu_has(int device, enum cudaDeviceAttr attribute, bool *answer) {
    int value = 0;
    UMI_TRY(UMI_CUDA(cudaDeviceGetAttribute, &value, attribute, device));
    *answer = value != 0;
    return UM_OK;
}

um_status umi_gpu_get_abilities(int device, umi_gpu_abilities *abilities) {
    bool unified = false, maps = false, registers = false;
    int virtual_memory = 0;
    CUdevice handle = 0;
    UMI_TRY(umi_gpu_has(device, cudaDevAttrManagedMemory, &abilities->managed));
    UMI_TRY(umi_gpu_has(device, cudaDevAttrConcurrentManagedAccess, &abilities->concurrent));
    UMI_TRY(umi_gpu_has(device, cudaDevAttrPageableMemoryAccess, &abilities->pageable));
    UMI_TRY(umi_gpu_has(device, cudaDevAttrIntegrated, &abilities->integrated));
    UMI_TRY(umi_gpu_has(device, cudaDevAttrCanMapHostMemory, &maps));
    UMI_TRY(umi_gpu_has(device, cudaDevAttrUnifiedAddressing, &unified));
    UMI_TRY(umi_gpu_has(device, cudaDevAttrHostRegisterSupported, &registers));
    UMI_TRY(get_handle(device, &handle));
    UMI_TRY(UMI_DRIVER(cuDeviceGetAttribute, &virtual_memory,
                       CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, handle));
    abilities->maps_host = maps && unified;
    abilities->remaps = registers && virtual_memory;
    abilities->knows_nodes = UMI_KNOWS_NODES;
    return UM_OK;
}

um_status umi_gpu_is_prohibited(int device, bool *prohibited) {
    int mode = cudaComputeModeDefault;
    UMI_TRY(UMI_CUDA(cudaDeviceGetAttribute, &mode, cudaDevAttrComputeMode, device));
    *prohibited = mode == cudaComputeModeProhibited;
    return UM_OK;
}

um_status umi_gpu_pci(int device, char pci[UMI_PCI_BYTES]) {
    UMI_TRY(UMI_CUDA(cudaDeviceGetPCIBusId, pci, UMI_PCI_BYTES, device));
    for (char *letter = pci; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return UM_OK;
}

um_status umi_gpu_name(int device, char name[UMI_NAME_BYTES]) {
    struct cudaDeviceProp properties;
    UMI_TRY(UMI_CUDA(cudaGetDeviceProperties, &properties, device));
    snprintf(name, UMI_NAME_BYTES, "%s", properties.name);
    return UM_OK;
}

um_status umi_gpu_current_capacity(umi_gpu_capacity *capacity) {
    capacity->refused = false;
    return UMI_CUDA(cudaMemGetInfo, &capacity->free_bytes, &capacity->total_bytes);
}

/* cudaSetDevice cannot be undone, so a visit to a GPU goes through the driver's context stack. */
static um_status read_capacity(CUcontext context, umi_gpu_capacity *capacity) {
    UMI_TRY(UMI_DRIVER(cuCtxPushCurrent, context));
    um_status status = UMI_DRIVER(cuMemGetInfo, &capacity->free_bytes, &capacity->total_bytes);
    UMI_TRY(UMI_DRIVER(cuCtxPopCurrent, &context));
    return status;
}

um_status umi_gpu_probe_capacity(int device, umi_gpu_capacity *capacity) {
    CUdevice handle = 0;
    CUcontext context = NULL;
    UMI_TRY(get_handle(device, &handle));
    CUresult result = umi_driver->cuDevicePrimaryCtxRetain(&context, handle);
    /* The GPU is full, prohibited, or another process's alone. */
    *capacity = (umi_gpu_capacity){.refused = result == CUDA_ERROR_OUT_OF_MEMORY ||
                                              result == CUDA_ERROR_DEVICE_UNAVAILABLE ||
                                              result == CUDA_ERROR_INVALID_DEVICE};
    if (capacity->refused)
        return UM_OK;
    UMI_TRY(umi_driver_status(result, "cuDevicePrimaryCtxRetain"));
    um_status status = read_capacity(context, capacity);
    result = umi_driver->cuDevicePrimaryCtxRelease(handle);
    return status != UM_OK ? status : umi_driver_status(result, "cuDevicePrimaryCtxRelease");
}

um_status umi_gpu_current(int *device) {
    return UMI_CUDA(cudaGetDevice, device);
}

const void *umi_gpu_context(void) {
    CUcontext context = NULL;
    UMI_CUDA_RELEASE(umi_driver->cuCtxGetCurrent(&context));
    return context;
}

um_status umi_gpu_chosen(int *device) {
    CUcontext context = NULL;
    UMI_TRY(umi_driver_load());
    UMI_TRY(UMI_DRIVER(cuCtxGetCurrent, &context));
    *device = -1;
    return context ? umi_gpu_current(device) : UM_OK;
}

bool umi_gpu_in_use(void) {
    int count = 0, device = -1;
    const char *why_none = NULL;
    return umi_gpu_count(&count, &why_none) == UM_OK && count > 0 &&
           umi_gpu_chosen(&device) == UM_OK && device >= 0;
}

um_status umi_gpu_choose(int device) {
    return UMI_CUDA(cudaSetDevice, device);
}

/* A thread that has chosen no GPU borrows the runtime's context, which the runtime's own reference
 * keeps alive. */
static um_status push_context(int device) {
    CUdevice handle = 0;
    CUcontext context = NULL;
    UMI_TRY(UMI_CUDA(cudaInitDevice, device, 0, 0));
    UMI_TRY(get_handle(device, &handle));
    UMI_TRY(UMI_DRIVER(cuDevicePrimaryCtxRetain, &context, handle));
    UMI_CUDA_RELEASE(umi_driver->cuDevicePrimaryCtxRelease(handle));
    return UMI_DRIVER(cuCtxPushCurrent, context);
}

um_status umi_gpu_enter(int device, umi_gpu_scope *scope) {
    int current = -1;
    if (device < 0)
        return UM_OK;
    UMI_TRY(umi_gpu_chosen(&current));
    if (current != device)
        UMI_TRY(current < 0 ? push_context(device) : umi_gpu_choose(device));
    scope->pushed_context = current < 0;
    scope->changed_device = current >= 0 && current != device;
    scope->previous_device = current;
    return UM_OK;
}

void umi_gpu_spare_captures(umi_gpu_scope *scope) {
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    if (scope->changed_mode)
        return;
    scope->changed_mode = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
    scope->previous_mode = (int)mode;
}

um_status umi_gpu_open(int device, umi_gpu_scope *scope) {
    *scope = (umi_gpu_scope){0};
    UMI_TRY(umi_gpu_enter(device, scope));
    if (device >= 0)
        umi_gpu_spare_captures(scope);
    return UM_OK;
}

void umi_gpu_close(const umi_gpu_scope *scope) {
    enum cudaStreamCaptureMode mode = (enum cudaStreamCaptureMode)scope->previous_mode;
    CUcontext context = NULL;
    if (scope->changed_mode)
        (void)cudaThreadExchangeStreamCaptureMode(&mode);
    if (scope->pushed_context)
        UMI_CUDA_RELEASE(umi_driver->cuCtxPopCurrent(&context));
    if (scope->changed_device)
        UMI_CUDA_RELEASE(cudaSetDevice(scope->previous_device));
}
