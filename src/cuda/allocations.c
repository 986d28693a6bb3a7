/* Pinned and device memory, and what CUDA knows of an address. */
#include "calls.h"

um_status umi_gpu_allocate_pinned(void **start, size_t bytes) {
    return UMI_CUDA(cudaHostAlloc, start, bytes, cudaHostAllocMapped | cudaHostAllocPortable);
}

void umi_gpu_free_pinned(void *start) {
    if (start)
        UMI_CUDA_RELEASE(cudaFreeHost(start));
}

um_status umi_gpu_register(void *start, size_t bytes, char **seen_as) {
    void *address = NULL;
    UMI_TRY(UMI_CUDA(cudaHostRegister, start, bytes, cudaHostRegisterMapped));
    um_status status = UMI_CUDA(cudaHostGetDevicePointer, &address, start, 0);
    if (status != UM_OK)
        umi_gpu_unregister(start);
    *seen_as = address;
    return status;
}

void umi_gpu_unregister(void *start) {
    if (start)
        UMI_CUDA_RELEASE(cudaHostUnregister(start));
}

static CUmemLocation location_of(const umi_gpu_windows *windows) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = windows->device};
}

static CUdeviceptr address_of(const umi_gpu_windows *windows, size_t which) {
    return (CUdeviceptr)windows->start + which * windows->window_bytes;
}

um_status umi_gpu_create_windows(umi_gpu_windows *windows, int device, size_t bytes, size_t unit) {
    windows->device = device;
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = location_of(windows)};
    size_t granularity = 0;
    CUdeviceptr start = 0;
    UMI_TRY(umi_driver_load());
    UMI_TRY(UMI_DRIVER(cuMemGetAllocationGranularity, &granularity, &properties,
                       CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    unit = umi_max(unit, granularity);
    windows->window_bytes = umi_round_up(bytes, unit);
    UMI_TRY(UMI_DRIVER(cuMemAddressReserve, &start, 2 * windows->window_bytes, unit, 0, 0));
    windows->start = (char *)(uintptr_t)start;
    UMI_TRY(UMI_DRIVER(cuMemCreate, &windows->handle, windows->window_bytes, &properties, 0));
    windows->created = true;
    return UM_OK;
}

void umi_gpu_destroy_windows(umi_gpu_windows *windows) {
    const size_t bytes = windows->window_bytes;
    for (size_t which = 0; which < 2; which++)
        if (windows->mapped[which])
            UMI_CUDA_RELEASE(umi_driver->cuMemUnmap(address_of(windows, which), bytes));
    if (windows->created)
        UMI_CUDA_RELEASE(umi_driver->cuMemRelease(windows->handle));
    if (windows->start)
        umi_gpu_unreserve(windows->start, 2 * bytes);
}

um_status umi_gpu_map_window(umi_gpu_windows *windows, size_t which) {
    const CUdeviceptr address = address_of(windows, which);
    const CUmemAccessDesc access = {location_of(windows), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (!windows->mapped[which])
        UMI_TRY(UMI_DRIVER(cuMemMap, address, windows->window_bytes, 0, windows->handle, 0));
    windows->mapped[which] = true;
    if (!windows->granted[which])
        UMI_TRY(UMI_DRIVER(cuMemSetAccess, address, windows->window_bytes, &access, 1));
    windows->granted[which] = true;
    return UM_OK;
}

um_status umi_gpu_unmap_window(umi_gpu_windows *windows, size_t which) {
    if (windows->mapped[which])
        UMI_TRY(UMI_DRIVER(cuMemUnmap, address_of(windows, which), windows->window_bytes));
    windows->mapped[which] = windows->granted[which] = false;
    return UM_OK;
}

bool umi_gpu_reserve_at(void *start, size_t bytes) {
    CUdeviceptr got = 0;
    if (umi_driver->cuMemAddressReserve(&got, bytes, 0, (CUdeviceptr)start, 0) != CUDA_SUCCESS)
        return false;
    if (got != (CUdeviceptr)start)
        umi_gpu_unreserve((void *)(uintptr_t)got, bytes);
    return got == (CUdeviceptr)start;
}

void umi_gpu_unreserve(void *start, size_t bytes) {
    UMI_CUDA_RELEASE(umi_driver->cuMemAddressFree((CUdeviceptr)start, bytes));
}

uint64_t umi_gpu_allocation_id(const void *address) {
    unsigned long long id = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    void *value = &id;
    UMI_CUDA_RELEASE(umi_driver->cuPointerGetAttributes(1, &name, &value, (CUdeviceptr)address));
    return id;
}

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
    if (!umi_driver || umi_driver->cuPointerGetAttributes(sizeof names / sizeof *names, names,
                                                          values, address) != CUDA_SUCCESS)
        return false;
    if (type == 0)
        return true;
    foreign->kind =
        type == CU_MEMORYTYPE_DEVICE && !managed ? UMI_FOREIGN_DEVICE : UMI_FOREIGN_SHARED;
    foreign->device = device;
    foreign->reachable = seen_as == address;
    if (bytes && address - start <= bytes) {
        foreign->offset = (size_t)(address - start);
        foreign->room = bytes - foreign->offset;
    }
    return foreign->reachable;
}

/* The runtime starts CUDA, and gives the thread the context that the driver's answer depends on. */
static um_status ask_runtime(const void *pointer, umi_foreign *foreign) {
    int count = 0;
    const char *why_none = NULL;
    um_status status = umi_gpu_count(&count, &why_none);
    if (count == 0) /* without a working GPU there is no CUDA memory */
        return status == UM_ERROR_MEMORY ? status : UM_OK;
    UMI_TRY(umi_driver_load());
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
