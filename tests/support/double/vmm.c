/* The driver's virtual memory management: reservations, handles, mappings and grants. */
#include "internal.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_RESERVATION ((size_t)1 << 37)

typedef struct reservation reservation;
struct reservation {
    reservation *next;
    char *start, *padded; /* padded to align start */
    size_t bytes, padded_bytes;
};

typedef struct handle handle;
struct handle {
    handle *next;
    uint64_t id;
    size_t bytes, mappings;
    cuda_double_place place;
    int backing;
    bool released;
};

static reservation *reservations;
static handle *handles;

static char *as_pointer(CUdeviceptr address) {
    return (char *)(uintptr_t)address;
}

static bool granular(unsigned long long address, size_t bytes) {
    return bytes > 0 && (address | bytes) % CUDA_DOUBLE_GRANULARITY == 0;
}

static reservation **find_reservation(const void *start, size_t bytes) {
    reservation **link = &reservations;
    while (*link && !cd_within(start, bytes, (*link)->start, (*link)->bytes))
        link = &(*link)->next;
    return link;
}

static handle **find_handle(uint64_t id) {
    handle **link = &handles;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static void drop_reservation(reservation **link) {
    reservation *doomed = *link;
    *link = doomed->next;
    munmap(doomed->padded, doomed->padded_bytes);
    free(doomed);
}

static void drop_handle(handle **link) {
    handle *doomed = *link;
    *link = doomed->next;
    cd_refund(doomed->place, doomed->bytes);
    cd_drop_backing(doomed->backing, doomed->bytes);
    free(doomed);
}

void cd_vmm_reset(void) {
    while (reservations)
        drop_reservation(&reservations);
    while (handles)
        drop_handle(&handles);
}

bool cd_is_reserved(const void *address) {
    return *find_reservation(address, 1) != NULL;
}

static bool any_mapped(const void *start, size_t bytes) {
    const cd_region *region = cd_regions();
    while (region && !cd_overlap(region->start, region->bytes, start, bytes))
        region = region->next;
    return region != NULL;
}

static bool is_whole_mappings(const char *start, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        const cd_region *region = cd_region_at(start + done);
        if (!region || region->kind != CD_MAPPING || region->start != start + done ||
            region->bytes > bytes - done)
            return false;
        done += region->bytes;
    }
    return bytes > 0;
}

static bool supports(const cuda_double_gpu *gpu, int type) {
    return gpu->vmm && (type != CD_AT_HOST || gpu->vmm_host) &&
           (type != CD_AT_HOST_NUMA || gpu->vmm_host_numa);
}

static CUresult resolve(const CUmemAllocationProp *prop, cuda_double_place *place) {
    if (!prop || prop->type != CU_MEM_ALLOCATION_TYPE_PINNED)
        return CD_DRIVER_INVALID("the allocation type must be pinned");
    int type = (int)prop->location.type, id = prop->location.id;
    if (type == CD_AT_DEVICE && !cd_is_device(id))
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", id);
    if (type == CD_AT_DEVICE)
        *place = (cuda_double_place){CUDA_DOUBLE_DEVICE, id};
    else if (type == CD_AT_HOST_NUMA && cd_is_numa_node(id))
        *place = (cuda_double_place){CUDA_DOUBLE_HOST_NUMA, id};
    else if (type == CD_AT_HOST && !prop->requestedHandleTypes)
        *place = (cuda_double_place){CUDA_DOUBLE_HOST, 0};
    else
        return CD_DRIVER_INVALID("location type %d with id %d is invalid here", type, id);
    int device = type == CD_AT_DEVICE ? id : cd_this_thread()->device;
    return supports(&cd_machine.gpus[device], type) ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cd_mem_granularity(size_t *granularity, const CUmemAllocationProp *prop,
                            CUmemAllocationGranularity_flags option) {
    CD_ENTER_DRIVER("cuMemGetAllocationGranularity", CD_FALLIBLE);
    if (!granularity || option > CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)
        return CD_DRIVER_INVALID("the output is NULL, or the option is unknown");
    cuda_double_place place;
    CUresult result = resolve(prop, &place);
    if (!result)
        *granularity = CUDA_DOUBLE_GRANULARITY;
    return result;
}

CUresult cd_mem_reserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                        unsigned long long flags) {
    CD_ENTER_DRIVER("cuMemAddressReserve", CD_FALLIBLE | CD_STICKY);
    if (!address || flags || (alignment & (alignment - 1)))
        return CD_DRIVER_INVALID("needs an output, a power-of-two alignment and flags of 0");
    if (!granular(hint, bytes))
        return CD_DRIVER_INVALID("the size and hint must be multiples of the granularity");
    if (bytes > LARGEST_RESERVATION || alignment > LARGEST_RESERVATION)
        return CUDA_ERROR_OUT_OF_MEMORY;
    alignment = alignment > CUDA_DOUBLE_GRANULARITY ? alignment : CUDA_DOUBLE_GRANULARITY;
    char *padded = cd_reserve(NULL, bytes + alignment);
    char *start = padded + alignment - (uintptr_t)padded % alignment; /* leaves a page before */
    reservation *added = cd_zalloc(1, sizeof *added);
    *added = (reservation){reservations, start, padded, bytes, bytes + alignment};
    reservations = added;
    cd_machine.objects.reservations++;
    *address = (uintptr_t)start;
    return CUDA_SUCCESS;
}

CUresult cd_mem_address_free(CUdeviceptr address, size_t bytes) {
    CD_ENTER_DRIVER("cuMemAddressFree", CD_STICKY);
    reservation **link = find_reservation(as_pointer(address), bytes);
    if (!*link || (*link)->bytes != bytes)
        return CD_DRIVER_INVALID("the range is not one whole reservation");
    if (any_mapped(as_pointer(address), bytes))
        return CD_DRIVER_INVALID("the reservation is still mapped");
    drop_reservation(link);
    cd_machine.objects.reservations--;
    return CUDA_SUCCESS;
}

CUresult cd_mem_create(CUmemGenericAllocationHandle *id, size_t bytes,
                       const CUmemAllocationProp *prop, unsigned long long flags) {
    CD_ENTER_DRIVER("cuMemCreate", CD_FALLIBLE | CD_STICKY);
    if (!id || flags || !granular(0, bytes))
        return CD_DRIVER_INVALID("needs an output, a multiple of the granularity and flags of 0");
    cuda_double_place place;
    CUresult result = resolve(prop, &place);
    if (result)
        return result;
    if (!cd_charge(place, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    handle *added = cd_zalloc(1, sizeof *added);
    *added = (handle){handles, cd_new_id(), bytes, 0, place, cd_new_backing(bytes), false};
    handles = added;
    cd_machine.objects.handles++;
    *id = added->id;
    return CUDA_SUCCESS;
}

/* Storage lasts until it is both released and unmapped. */
static void collect(handle **link) {
    if ((*link)->released && (*link)->mappings == 0)
        drop_handle(link);
}

CUresult cd_mem_release(CUmemGenericAllocationHandle id) {
    CD_ENTER_DRIVER("cuMemRelease", CD_STICKY);
    handle **link = find_handle(id);
    if (!*link || (*link)->released)
        return CD_DRIVER_INVALID("%#llx is no live handle", id);
    (*link)->released = true;
    cd_machine.objects.handles--;
    collect(link);
    return CUDA_SUCCESS;
}

CUresult cd_mem_map(CUdeviceptr address, size_t bytes, size_t offset,
                    CUmemGenericAllocationHandle id, unsigned long long flags) {
    CD_ENTER_DRIVER("cuMemMap", CD_FALLIBLE | CD_STICKY);
    char *start = as_pointer(address);
    handle *source = *find_handle(id);
    if (!source || source->released)
        return CD_DRIVER_INVALID("%#llx is no live handle", id);
    if (offset || flags || bytes != source->bytes || !granular(address, bytes))
        return CD_DRIVER_INVALID("needs the whole handle, an aligned address and flags of 0");
    if (!*find_reservation(start, bytes) || any_mapped(start, bytes))
        return CD_DRIVER_INVALID("the range is not reserved, or is already mapped");
    cd_region_map((cd_region){.kind = CD_MAPPING,
                              .start = start,
                              .bytes = bytes,
                              .first_page = start,
                              .page_bytes = bytes,
                              .place = source->place,
                              .handle = id},
                  source->backing);
    source->mappings++;
    return CUDA_SUCCESS;
}

CUresult cd_mem_unmap(CUdeviceptr address, size_t bytes) {
    CD_ENTER_DRIVER("cuMemUnmap", CD_STICKY);
    char *start = as_pointer(address);
    if (!is_whole_mappings(start, bytes))
        return CD_DRIVER_INVALID("the range is not whole mappings");
    if (cd_work_names(start, bytes))
        return CD_DRIVER_INVALID("pending work uses the range; unmapping is no fence");
    for (size_t done = 0; done < bytes;) {
        cd_region *region = cd_region_at(start + done);
        handle **link = find_handle(region->handle);
        done += region->bytes;
        cd_region_destroy(region);
        CD_REQUIRE(*link != NULL, "a mapping has lost its handle");
        (*link)->mappings--;
        collect(link);
    }
    return CUDA_SUCCESS;
}

static CUresult check_grant(const cd_region *region, const CUmemAccessDesc *grant) {
    int type = (int)grant->location.type, id = grant->location.id;
    bool writable = grant->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    if (!writable && grant->flags > CU_MEM_ACCESS_FLAGS_PROT_READ)
        return CD_DRIVER_INVALID("the access flags are unknown");
    if (!writable && cd_work_names(region->start, region->bytes))
        return CD_DRIVER_INVALID("pending work uses the range; revoking is no fence");
    if (type == CD_AT_DEVICE && !cd_is_device(id))
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", id);
    if (type == CD_AT_DEVICE)
        return cd_machine.gpus[id].vmm ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
    if ((type == CD_AT_HOST && region->place.kind == CUDA_DOUBLE_HOST) ||
        (type == CD_AT_HOST_NUMA && region->place.kind == CUDA_DOUBLE_HOST_NUMA))
        return CUDA_SUCCESS;
    return CD_DRIVER_REJECT(CUDA_ERROR_NOT_SUPPORTED,
                            "a host grant needs backing of the same location type");
}

static void apply_grant(cd_region *region, const CUmemAccessDesc *grant) {
    int viewer = (int)grant->location.type == CD_AT_DEVICE ? grant->location.id : CD_HOST;
    region->grants[viewer] = (grant->flags ? PROT_READ : 0) |
                             (grant->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? PROT_WRITE : 0);
}

CUresult cd_mem_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants,
                           size_t count) {
    CD_ENTER_DRIVER("cuMemSetAccess", CD_FALLIBLE | CD_STICKY);
    const char *start = as_pointer(address);
    if (!grants || count == 0 || !is_whole_mappings(start, bytes))
        return CD_DRIVER_INVALID("needs a grant, and a range of whole mappings");
    CUresult result = CUDA_SUCCESS;
    for (const cd_region *region = cd_regions(); region; region = region->next)
        for (size_t i = 0; !result && i < count && cd_within(region->start, 1, start, bytes); i++)
            result = check_grant(region, &grants[i]);
    for (cd_region *region = cd_regions(); !result && region; region = region->next)
        for (size_t i = 0; i < count && cd_within(region->start, 1, start, bytes); i++)
            apply_grant(region, &grants[i]);
    cd_show_host_view();
    return result;
}

void cd_outer_range(const cd_region *region, CUdeviceptr *start, size_t *bytes) {
    const reservation *outer = *find_reservation(region->start, 1);
    *start = (uintptr_t)(outer ? outer->start : region->start);
    *bytes = outer ? outer->bytes : region->bytes;
}

void *cuda_double_allocate_before(void *reserved) {
    CD_LOCK();
    const reservation *next = *find_reservation(reserved, 1);
    const cuda_double_place place = {CUDA_DOUBLE_DEVICE, cd_this_thread()->device};
    const size_t page = cd_page_size();
    CD_REQUIRE(next && next->start == reserved, "no reservation starts there");
    CD_REQUIRE(cd_charge(place, page), "the GPU is full");
    const int backing = cd_new_backing(page);
    cd_region_map((cd_region){.kind = CD_DEVICE,
                              .start = next->start - page,
                              .bytes = page,
                              .first_page = next->start - page,
                              .page_bytes = page,
                              .is_in_padding = true,
                              .place = place},
                  backing);
    close(backing);
    return next->start - page;
}

cuda_double_place cuda_double_backing_at(const void *address) {
    CD_LOCK();
    const cd_region *region = cd_region_at(address);
    return region && region->kind == CD_MAPPING ? region->place : (cuda_double_place){0};
}
