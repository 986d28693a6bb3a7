#include "base/gpu.h"

#include "base/cuda_calls.h"

#include <cuda.h>

/* As the previous device: the thread had none. */
enum { NO_CONTEXT = -2 };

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

static um_status has(int device, enum cudaDeviceAttr attribute, bool *answer) {
    int value = 0;
    UMI_TRY(UMI_CUDA(cudaDeviceGetAttribute, &value, attribute, device));
    *answer = value != 0;
    return UM_OK;
}

static um_status can_remap(int device, bool *answer) {
    CUresult (*get_device)(CUdevice *, int) = NULL;
    CUresult (*get_attribute)(int *, CUdevice_attribute, CUdevice) = NULL;
    UMI_TRY(umi_driver_entry("cuDeviceGet", &get_device));
    UMI_TRY(umi_driver_entry("cuDeviceGetAttribute", &get_attribute));
    CUdevice handle = 0;
    UMI_TRY(umi_driver_status(get_device(&handle, device), "cuDeviceGet"));
    int virtual_memory = 0;
    UMI_TRY(umi_driver_status(get_attribute(&virtual_memory,
                                            CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                                            handle),
                              "cuDeviceGetAttribute"));
    UMI_TRY(has(device, cudaDevAttrHostRegisterSupported, answer));
    *answer = *answer && virtual_memory;
    return UM_OK;
}

um_status umi_gpu_get_abilities(int device, umi_gpu_abilities *abilities) {
    bool unified = false;
    UMI_TRY(has(device, cudaDevAttrManagedMemory, &abilities->managed));
    UMI_TRY(has(device, cudaDevAttrConcurrentManagedAccess, &abilities->concurrent));
    UMI_TRY(has(device, cudaDevAttrPageableMemoryAccess, &abilities->pageable));
    UMI_TRY(has(device, cudaDevAttrIntegrated, &abilities->integrated));
    UMI_TRY(has(device, cudaDevAttrCanMapHostMemory, &abilities->maps_host));
    UMI_TRY(has(device, cudaDevAttrUnifiedAddressing, &unified));
    abilities->maps_host = abilities->maps_host && unified;
    return can_remap(device, &abilities->remaps);
}

um_status umi_gpu_memory(size_t *free_bytes, size_t *total_bytes) {
    return UMI_CUDA(cudaMemGetInfo, free_bytes, total_bytes);
}

um_status umi_gpu_current(int *device) {
    return UMI_CUDA(cudaGetDevice, device);
}

/* Every move and launch asks, so the function is looked up once. */
static um_status get_context(CUcontext *context) {
    static CUresult (*_Atomic known)(CUcontext *);
    CUresult (*get_current)(CUcontext *) = known;
    if (!get_current) {
        UMI_TRY(umi_driver_entry("cuCtxGetCurrent", &get_current));
        known = get_current;
    }
    return umi_driver_status(get_current(context), "cuCtxGetCurrent");
}

um_status umi_gpu_chosen(int *device) {
    CUcontext context = NULL;
    UMI_TRY(get_context(&context));
    *device = -1;
    return context ? umi_gpu_current(device) : UM_OK;
}

bool umi_gpu_in_use(void) {
    int count = 0;
    const char *why_none = NULL;
    CUcontext context = NULL;
    return umi_gpu_count(&count, &why_none) == UM_OK && count > 0 &&
           get_context(&context) == UM_OK && context;
}

/* cudaSetDevice cannot be undone, so a thread that has chosen no GPU borrows the runtime's context.
 * The runtime's own reference keeps that alive. */
static um_status push_context(int device) {
    CUresult (*get_device)(CUdevice *, int) = NULL;
    CUresult (*retain)(CUcontext *, CUdevice) = NULL;
    CUresult (*release)(CUdevice) = NULL;
    CUresult (*push)(CUcontext) = NULL;
    UMI_TRY(umi_driver_entry("cuDeviceGet", &get_device));
    UMI_TRY(umi_driver_entry("cuDevicePrimaryCtxRetain", &retain));
    UMI_TRY(umi_driver_entry("cuDevicePrimaryCtxRelease", &release));
    UMI_TRY(umi_driver_entry("cuCtxPushCurrent", &push));
    CUdevice handle = 0;
    CUcontext context = NULL;
    UMI_TRY(UMI_CUDA(cudaInitDevice, device, 0, 0));
    UMI_TRY(umi_driver_status(get_device(&handle, device), "cuDeviceGet"));
    UMI_TRY(umi_driver_status(retain(&context, handle), "cuDevicePrimaryCtxRetain"));
    UMI_CUDA_RELEASE(release(handle));
    return umi_driver_status(push(context), "cuCtxPushCurrent");
}

um_status umi_gpu_enter(int device, int *previous) {
    *previous = -1;
    if (device < 0)
        return UM_OK;
    int current = -1;
    UMI_TRY(umi_gpu_chosen(&current));
    if (current == device)
        return UM_OK;
    UMI_TRY(current >= 0 ? UMI_CUDA(cudaSetDevice, device) : push_context(device));
    *previous = current >= 0 ? current : NO_CONTEXT;
    return UM_OK;
}

static um_status pop_context(void) {
    CUresult (*pop)(CUcontext *) = NULL;
    CUcontext context = NULL;
    UMI_TRY(umi_driver_entry("cuCtxPopCurrent", &pop));
    return umi_driver_status(pop(&context), "cuCtxPopCurrent");
}

void umi_gpu_leave(int previous) {
    if (previous == NO_CONTEXT)
        UMI_CUDA_RELEASE(pop_context());
    if (previous >= 0)
        UMI_CUDA_RELEASE(cudaSetDevice(previous));
}

um_status umi_gpu_open(int device, umi_gpu_scope *scope) {
    scope->previous_mode = -1;
    UMI_TRY(umi_gpu_enter(device, &scope->previous_device));
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    if (device >= 0 && cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess)
        scope->previous_mode = (int)mode;
    return UM_OK;
}

void umi_gpu_close(const umi_gpu_scope *scope) {
    enum cudaStreamCaptureMode mode = (enum cudaStreamCaptureMode)scope->previous_mode;
    if (scope->previous_mode >= 0)
        (void)cudaThreadExchangeStreamCaptureMode(&mode);
    umi_gpu_leave(scope->previous_device);
}

um_status umi_gpu_capturing(um_stream stream, bool *capturing) {
    enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(stream, &state);
    /* That error is the legacy stream's answer while a stream that it waits for is captured. */
    *capturing = error == cudaErrorStreamCaptureImplicit || state != cudaStreamCaptureStatusNone;
    if (error != cudaErrorStreamCaptureImplicit)
        return umi_cuda_status(error, "cudaStreamIsCapturing");
    (void)cudaGetLastError();
    return UM_OK;
}

um_status umi_gpu_refuse_capture(um_stream stream, const char *what) {
    bool capturing = false;
    UMI_TRY(umi_gpu_capturing(stream, &capturing));
    if (capturing)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s cannot be captured in a CUDA graph; do it before the capture begins or "
                        "after it ends",
                        what);
    return UM_OK;
}

static CUresult (*_Atomic get_pointer_attributes)(unsigned, CUpointer_attribute *, void **,
                                                  CUdeviceptr);

/* The driver tells all in one call, and leaves zeros for memory that it does not know. */
static bool ask_driver(const void *pointer, umi_foreign *foreign) {
    unsigned type = 0, managed = 0;
    int device = -1;
    CUdeviceptr address = (CUdeviceptr)pointer, seen_as = 0, start = 0;
    size_t bytes = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&type, &managed, &device, &seen_as, &start, &bytes};
    if (!get_pointer_attributes || get_pointer_attributes(sizeof names / sizeof *names, names,
                                                          values, address) != CUDA_SUCCESS)
        return false;
    if (type == 0)
        return true;
    foreign->kind =
        type == CU_MEMORYTYPE_DEVICE && !managed ? UMI_FOREIGN_DEVICE : UMI_FOREIGN_SHARED;
    foreign->device = device;
    foreign->reachable = seen_as == address;
    if (bytes && address - start <= bytes)
        foreign->room = (size_t)(start + bytes - address);
    return foreign->reachable;
}

/* The runtime starts CUDA, and gives the thread the context that the driver's answer depends on. */
static um_status ask_runtime(const void *pointer, umi_foreign *foreign) {
    int count = 0;
    const char *why_none = NULL;
    um_status status = umi_gpu_count(&count, &why_none);
    if (count == 0) /* without a working GPU there is no CUDA memory */
        return status == UM_ERROR_MEMORY ? status : UM_OK;
    CUresult (*function)(unsigned, CUpointer_attribute *, void **, CUdeviceptr) = NULL;
    UMI_TRY(umi_driver_entry("cuPointerGetAttributes", &function));
    get_pointer_attributes = function;
    struct cudaPointerAttributes attributes;
    UMI_TRY(UMI_CUDA(cudaPointerGetAttributes, &attributes, pointer));
    if (attributes.type == cudaMemoryTypeUnregistered)
        return UM_OK;
    (void)ask_driver(pointer, foreign); /* for the room */
    foreign->kind =
        attributes.type == cudaMemoryTypeDevice ? UMI_FOREIGN_DEVICE : UMI_FOREIGN_SHARED;
    foreign->device = attributes.device;
    foreign->reachable = attributes.devicePointer == pointer;
    return UM_OK;
}

um_status umi_gpu_inspect(const void *pointer, umi_foreign *foreign) {
    *foreign = (umi_foreign){.kind = UMI_FOREIGN_HOST, .device = -1, .room = SIZE_MAX};
    return ask_driver(pointer, foreign) ? UM_OK : ask_runtime(pointer, foreign);
}

um_status umi_gpu_copy(void *to, const void *from, size_t bytes) {
    UMI_TRY(umi_gpu_refuse_capture(NULL, "a copy from device memory"));
    return UMI_CUDA(cudaMemcpy, to, from, bytes, cudaMemcpyDefault);
}

um_status umi_gpu_start_copy(void *to, const void *from, size_t bytes, um_stream stream) {
    return UMI_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
}

um_status umi_gpu_wait_stream(um_stream stream) {
    return UMI_CUDA(cudaStreamSynchronize, stream);
}

um_status umi_gpu_wait_device(void) {
    return umi_cuda_status(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

um_status umi_gpu_mark(umi_event *event, um_stream stream) {
    if (!*event)
        UMI_TRY(UMI_CUDA(cudaEventCreateWithFlags, event, cudaEventDisableTiming));
    return UMI_CUDA(cudaEventRecord, *event, stream);
}

um_status umi_gpu_follow(um_stream stream, umi_event event) {
    return UMI_CUDA(cudaStreamWaitEvent, stream, event, 0);
}

um_status umi_gpu_has_happened(umi_event event, bool *happened) {
    cudaError_t error = cudaEventQuery(event);
    *happened = error == cudaSuccess;
    if (error != cudaErrorNotReady)
        return umi_cuda_status(error, "cudaEventQuery");
    if (cudaPeekAtLastError() == cudaErrorNotReady)
        (void)cudaGetLastError();
    return UM_OK;
}

um_status umi_gpu_wait_event(umi_event event) {
    return UMI_CUDA(cudaEventSynchronize, event);
}

void umi_gpu_drop_event(umi_event event) {
    if (event)
        UMI_CUDA_RELEASE(cudaEventDestroy(event));
}
