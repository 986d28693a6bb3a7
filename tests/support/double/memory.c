/* Allocating, freeing and identifying the runtime's three sorts of memory. */
#include "internal.h"

#include <sys/mman.h>

static const cuda_double_place host = {CUDA_DOUBLE_HOST, 0};

static cuda_double_place current_device(void) {
    return (cuda_double_place){CUDA_DOUBLE_DEVICE, cd_this_thread()->device};
}

static cudaError_t allocate(void **pointer, cd_region_kind kind, size_t bytes, unsigned flags) {
    if (!pointer || bytes == 0)
        return CD_INVALID("the output is NULL, or the size is 0");
    if (!cd_charge(cd_takes_device_memory(kind, current_device()) ? current_device() : host, bytes))
        return CD_FAIL(cudaErrorMemoryAllocation);
    cd_region *region =
        cd_region_allocate(kind, bytes, kind == CD_PINNED ? host : current_device());
    if (kind == CD_MANAGED)
        region->attachment = region->first_attachment = flags;
    else
        region->write_combined = flags & cudaHostAllocWriteCombined;
    cd_show_host_view();
    *pointer = region->start;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return allocate(devPtr, CD_DEVICE, size, 0);
}

/* The GPUs played have no memory pools. */
cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream) {
    (void)devPtr, (void)size, (void)hStream;
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return CD_FAIL(cudaErrorNotSupported);
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
        return CD_INVALID("flags must be cudaMemAttachGlobal or cudaMemAttachHost");
    if (!cd_machine.gpus[cd_this_thread()->device].managed)
        return CD_FAIL(cudaErrorNotSupported);
    return allocate(devPtr, CD_MANAGED, size, flags);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (flags > (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined))
        return CD_INVALID("the flags are unknown");
    return allocate(pHost, CD_PINNED, size, flags);
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (!ptr || size == 0 || flags > (cudaHostRegisterPortable | cudaHostRegisterMapped))
        return CD_INVALID("the range is empty, or the flags are unknown");
    if (cd_is_reserved(ptr))
        return CD_INVALID("%p lies in a reservation", ptr);
    for (const cd_region *region = cd_regions(); region; region = region->next)
        if (cd_overlap(ptr, size, region->start, region->bytes))
            return CD_REJECT(cudaErrorHostMemoryAlreadyRegistered, "CUDA knows %p already", ptr);

    cd_region_adopt(ptr, size);
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    const cd_region *region = cd_region_at(pHost);
    if (!pDevice || flags || !region ||
        (region->kind != CD_REGISTERED && region->kind != CD_PINNED))
        return CD_INVALID("needs an output, page-locked memory and flags of 0");
    *pDevice = pHost;
    return cudaSuccess;
}

static cudaError_t release(void *pointer, cd_region_kind kind) {
    if (!pointer)
        return cudaSuccess;
    cd_region *region = cd_region_at(pointer);
    if (!region || region->start != pointer)
        return CD_INVALID("%p starts no live allocation", pointer);
    if ((region->kind == CD_MANAGED ? CD_DEVICE : region->kind) != kind)
        return CD_INVALID("%p came from another allocator", pointer);
    if (cd_work_names(region->start, region->bytes))
        return CD_INVALID("pending work uses %p; freeing is no fence", pointer);
    cd_region_destroy(region);
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr) {
    CD_ENTER(CD_CONTEXT);
    return release(devPtr, CD_DEVICE);
}

cudaError_t cudaFreeHost(void *ptr) {
    CD_ENTER(CD_CONTEXT);
    return release(ptr, CD_PINNED);
}

cudaError_t cudaHostUnregister(void *ptr) {
    CD_ENTER(CD_CONTEXT);
    return release(ptr, CD_REGISTERED);
}

/* What the VMM calls made belongs to no context, and stays. The double keeps streams and events. */
cudaError_t cudaDeviceReset(void) {
    CD_ENTER(0);
    cd_thread *thread = cd_this_thread();
    cd_finish_device(thread->device);
    for (cd_region *region = cd_regions(), *next; region; region = next) {
        next = region->next;
        if (region->kind != CD_MAPPING && region->device == thread->device)
            cd_region_destroy(region);
    }
    thread->has_context = cd_machine.has_context[thread->device] = false;
    return cudaSuccess;
}

static enum cudaMemoryType memory_type(const cd_region *region) {
    if (region->kind == CD_MANAGED)
        return cudaMemoryTypeManaged;
    return region->place.kind == CUDA_DOUBLE_DEVICE ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
}

static void *as_seen_by(const cd_region *region, int viewer, const void *pointer) {
    bool visible = region->kind == CD_MANAGED || cd_protection(region, viewer) != PROT_NONE;
    return visible ? (void *)pointer : NULL;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (!attributes)
        return CD_INVALID("the output is NULL");
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered,
                                                 .device = cudaInvalidDeviceId};
    const cd_region *region = cd_region_at(ptr);
    if (!region)
        return cudaSuccess;
    int device = cd_this_thread()->device;
    attributes->type = memory_type(region);
    attributes->device = region->place.kind == CUDA_DOUBLE_DEVICE ? region->place.id : device;
    attributes->devicePointer = as_seen_by(region, device, ptr);
    attributes->hostPointer = as_seen_by(region, CD_HOST, ptr);
    return cudaSuccess;
}

CUresult cd_pointer_attributes(unsigned count, CUpointer_attribute *names, void **values,
                               CUdeviceptr address) {
    CD_ENTER_DRIVER("cuPointerGetAttributes", CD_FALLIBLE | CD_STICKY);
    const void *pointer = (const void *)(uintptr_t)address;
    const cd_region *region = cd_region_at(pointer);
    const cd_thread *thread = cd_this_thread();
    CUdeviceptr start = 0;
    size_t bytes = 0;
    if (!region)
        return CUDA_SUCCESS;
    cd_outer_range(region, &start, &bytes);
    bool on_device = region->place.kind == CUDA_DOUBLE_DEVICE;
    for (unsigned i = 0; i < count; i++)
        if (names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        else if (names[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(bool *)values[i] = region->kind == CD_MANAGED;
        else if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = on_device ? region->place.id : thread->device;
        else if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
            *(CUdeviceptr *)values[i] =
                thread->has_context ? (uintptr_t)as_seen_by(region, thread->device, pointer) : 0;
        else if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)values[i] = start;
        else if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)values[i] = bytes;
        else if (names[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID)
            *(unsigned long long *)values[i] = region->id;
        else
            return CD_DRIVER_INVALID("the double knows no attribute %d", (int)names[i]);
    return CUDA_SUCCESS;
}
