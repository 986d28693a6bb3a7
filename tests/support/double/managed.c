/* Prefetching, advising and discarding managed pages, under each CUDA version's signatures. */
#include "internal.h"

#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    int type, id;
} raw_location;

typedef struct {
    cuda_double_page *begin, *end;
} page_span;

/* Widened to whole pages, as CUDA does. Ordinary memory has none. */
static page_span pages_of(const void *start, size_t bytes) {
    const cd_region *region = cd_region_at(start);
    if (!region || !region->pages)
        return (page_span){NULL, NULL};
    size_t offset = (size_t)((const char *)start - region->first_page), page = cd_page_size();
    return (page_span){region->pages + offset / page,
                       region->pages + (offset + bytes + page - 1) / page};
}

cuda_double_page cuda_double_page_at(const void *address) {
    CD_LOCK();
    const cd_region *region = cd_region_at(address);
    if (!region || !region->pages)
        return (cuda_double_page){0};
    cuda_double_page page =
        region->pages[(size_t)((const char *)address - region->first_page) / cd_page_size()];
    page.managed = true;
    page.attachment = region->attachment;
    return page;
}

static void set_charges(cuda_double_page *page, uint32_t devices) {
    for (int i = 0; i < cd_machine.count; i++) {
        if (page->charged_devices >> i & 1)
            cd_machine.managed_resident[i] -= cd_page_size();
        if (devices >> i & 1)
            cd_machine.managed_resident[i] += cd_page_size();
    }
    page->charged_devices = devices;
}

void cd_free_page(cuda_double_page *page) {
    set_charges(page, 0);
}

static uint32_t device_bit(cuda_double_place place) {
    return place.kind == CUDA_DOUBLE_DEVICE ? UINT32_C(1) << place.id : 0;
}

static cudaError_t check_range(const void *start, size_t bytes) {
    if (!start || bytes == 0)
        return CD_INVALID("the range is empty");
    const cd_region *region = cd_region_at(start);
    if (!region && cd_machine.gpus[cd_this_thread()->device].pageable)
        return cudaSuccess;
    if (!region || region->kind != CD_MANAGED)
        return CD_INVALID("%p is not managed memory", start);
    if (!cd_within(start, bytes, region->start, region->bytes))
        return CD_INVALID("%zu bytes at %p run past their allocation", bytes, start);
    return cudaSuccess;
}

static cudaError_t check_concurrent(int device) {
    if (!cd_is_device(device))
        return CD_REJECT(cudaErrorInvalidDevice, "there is no device %d", device);
    if (!cd_machine.gpus[device].concurrent)
        return CD_REJECT(cudaErrorInvalidDevice, "device %d lacks concurrent access", device);
    return cudaSuccess;
}

static cudaError_t resolve(raw_location where, cuda_double_place *place) {
    unsigned cpu = 0, node = 0;
    switch (where.type) {
    case CD_AT_DEVICE:
        *place = (cuda_double_place){CUDA_DOUBLE_DEVICE, where.id};
        return check_concurrent(where.id);
    case CD_AT_HOST:
        *place = (cuda_double_place){CUDA_DOUBLE_HOST, 0};
        return cudaSuccess;
    case CD_AT_HOST_NUMA:
        *place = (cuda_double_place){CUDA_DOUBLE_HOST_NUMA, where.id};
        return cd_is_numa_node(where.id) ? cudaSuccess : CD_INVALID("no NUMA node %d", where.id);
    case CD_AT_HOST_NUMA_CURRENT:
        syscall(SYS_getcpu, &cpu, &node, NULL); /* glibc has the function from 2.29 */
        *place = (cuda_double_place){CUDA_DOUBLE_HOST_NUMA, (int)node};
        return cudaSuccess;
    default:
        return CD_INVALID("location type %d is invalid", where.type);
    }
}

static void migrate(cuda_double_page *page, cuda_double_place place) {
    uint32_t device = device_bit(place);
    if (!device && page->left_host && !page->discarded)
        cd_machine.traffic.migrated_to_host += cd_page_size();
    if (!device && page->left_host) /* it gets a new mapping */
        page->host_read_only = page->read_mostly;
    page->resident_devices = device | (page->read_mostly ? page->resident_devices : 0);
    page->left_host = device && (page->left_host || page->discarded || !page->read_mostly);
    page->discarded = false;
    set_charges(page, page->charged_devices | device);
}

static void run_prefetch(const cd_work *work) {
    page_span span = pages_of(work->target, work->bytes);
    for (cuda_double_page *page = span.begin; page != span.end; page++) {
        if (device_bit(work->place) & ~page->resident_devices && !page->discarded)
            cd_machine.traffic.migrated_to_device += cd_page_size();
        migrate(page, work->place);
        page->sent = work->place;
    }
}

static bool prefers_host(const cuda_double_page *page) {
    return page->preferred.kind == CUDA_DOUBLE_HOST ||
           page->preferred.kind == CUDA_DOUBLE_HOST_NUMA;
}

void cuda_double_fault(const void *address, int device) {
    CD_LOCK();
    cuda_double_page *page = pages_of(address, 1).begin;
    CD_REQUIRE(page != NULL, "cuda_double_fault needs managed memory");
    if (page->read_mostly || page->left_host || !prefers_host(page))
        migrate(page, (cuda_double_place){CUDA_DOUBLE_DEVICE, device});
}

/* The pages of the aligned block of this size that holds `address`, within its allocation. */
static page_span block_at(const char *address, size_t bytes) {
    const cd_region *region = cd_region_at(address);
    const char *start = address - (uintptr_t)address % bytes, *end = start + bytes;
    start = start < region->start ? region->start : start;
    end = end > region->start + region->bytes ? region->start + region->bytes : end;
    return pages_of(start, (size_t)(end - start));
}

static void bring_to_host(page_span span) {
    for (cuda_double_page *page = span.begin; page != span.end; page++)
        if (page->left_host)
            migrate(page, (cuda_double_place){CUDA_DOUBLE_HOST, 0});
}

static void fault_on_host(const char *address) {
    page_span widest = block_at(address, 64 << 10);
    bring_to_host(widest);
    for (size_t bytes = 128 << 10; bytes <= 2 << 20; bytes *= 2) {
        const page_span block = block_at(address, bytes);
        ptrdiff_t present = 0;
        for (const cuda_double_page *page = block.begin; page != block.end; page++)
            present += !page->left_host;
        widest = 100 * present > 51 * (block.end - block.begin) ? block : widest;
    }
    bring_to_host(widest);
}

void cuda_double_touch(const void *start, size_t bytes, bool writes) {
    CD_LOCK();
    const page_span span = pages_of(start, bytes);
    for (cuda_double_page *page = span.begin; page != span.end; page++) {
        cd_machine.traffic.host_faults += page->left_host || (writes && page->host_read_only);
        if (page->left_host)
            fault_on_host((const char *)start + (size_t)(page - span.begin) * cd_page_size());
        if (writes) {
            page->host_read_only = page->discarded = false;
            page->resident_devices = 0;
        }
    }
}

void cuda_double_age_driver(void) {
    CD_LOCK();
    cd_machine.has_old_driver = true;
}

static cudaError_t plan_prefetch(cd_work *work, const void *start, size_t bytes, raw_location where,
                                 cudaStream_t stream) {
    cuda_double_traffic *traffic = &cd_machine.traffic;
    *work = (cd_work){.run = run_prefetch, .target = (void *)start, .bytes = bytes};
    work->tally =
        where.type == CD_AT_DEVICE ? &traffic->prefetched_to_device : &traffic->prefetched_to_host;
    cudaError_t error = cd_find_stream(stream, &work->stream);
    error = error ? error : check_range(start, bytes);
    error = error ? error : resolve(where, &work->place);
    return error ? error : check_concurrent(work->stream.device);
}

static cudaError_t prefetch(const void *start, size_t bytes, raw_location where, unsigned flags,
                            cudaStream_t stream) {
    if (flags)
        return CD_INVALID("flags must be 0");
    cd_work work;
    cudaError_t error = plan_prefetch(&work, start, bytes, where, stream);
    if (error)
        return error;
    for (const cd_work *earlier = cd_pending(); earlier; earlier = earlier->next)
        if (earlier->kernel && earlier->stream.id == work.stream.id && where.type != CD_AT_DEVICE)
            cd_machine.traffic.blocked_prefetches++;
    cd_enqueue(work);
    return cudaSuccess;
}

/* One copy survives: the preferred one, or else any. The double picks a device's. */
static void unset_read_mostly(cuda_double_page *page) {
    uint32_t copies = page->resident_devices, preferred = copies & device_bit(page->preferred);
    if (prefers_host(page) && !page->left_host)
        copies = 0;
    page->resident_devices = preferred ? preferred : copies & (~copies + 1);
    page->left_host = page->resident_devices != 0;
    page->read_mostly = false;
    page->host_read_only &= !page->accessed_by_host;
}

static void advise_page(cuda_double_page *page, enum cudaMemoryAdvise advice,
                        cuda_double_place place) {
    if (advice == cudaMemAdviseSetReadMostly)
        page->read_mostly = page->host_read_only = true;
    else if (advice == cudaMemAdviseUnsetReadMostly)
        unset_read_mostly(page);
    else if (advice <= cudaMemAdviseUnsetPreferredLocation)
        page->preferred = place;
    else if (place.kind == CUDA_DOUBLE_HOST)
        page->accessed_by_host = advice == cudaMemAdviseSetAccessedBy;
    else if (advice == cudaMemAdviseSetAccessedBy)
        page->accessed_by_devices |= device_bit(place);
    else
        page->accessed_by_devices &= ~device_bit(place);
}

static cudaError_t advise(const void *start, size_t bytes, enum cudaMemoryAdvise advice,
                          raw_location where) {
    if (advice < cudaMemAdviseSetReadMostly || advice > cudaMemAdviseUnsetAccessedBy)
        return CD_INVALID("advice %d is unknown", (int)advice);
    bool accessed_by = advice >= cudaMemAdviseSetAccessedBy;
    if (accessed_by && where.type > CD_AT_HOST)
        return CD_INVALID("AccessedBy takes a device or the host, never a NUMA node");
    cuda_double_place place = {CUDA_DOUBLE_NOWHERE, 0};
    cudaError_t error = check_range(start, bytes);
    if (!error && (accessed_by || advice == cudaMemAdviseSetPreferredLocation))
        error = resolve(where, &place);
    if (error)
        return error;
    page_span span = pages_of(start, bytes);
    for (cuda_double_page *page = span.begin; page != span.end; page++)
        advise_page(page, advice, place);
    return cudaSuccess;
}

#if CUDART_VERSION < 13000
static raw_location from_ordinal(int device) {
    return (raw_location){device == cudaCpuDeviceId ? CD_AT_HOST : CD_AT_DEVICE, device};
}

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, int dstDevice,
                                 cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return prefetch(devPtr, count, from_ordinal(dstDevice), 0, stream);
}

cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          int device) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return advise(devPtr, count, advice, from_ordinal(device));
}

#define cudaMemPrefetchAsync cudaMemPrefetchAsync_v2
#define cudaMemAdvise cudaMemAdvise_v2
#endif

#if CUDART_VERSION >= 12020
static raw_location from_struct(struct cudaMemLocation given) {
    return (raw_location){(int)given.type, given.id};
}

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, struct cudaMemLocation location,
                                 unsigned int flags, cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (cd_machine.has_old_driver)
        return CD_FAIL(cudaErrorCallRequiresNewerDriver);
    return prefetch(devPtr, count, from_struct(location), flags, stream);
}

cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation location) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (cd_machine.has_old_driver)
        return CD_FAIL(cudaErrorCallRequiresNewerDriver);
    return advise(devPtr, count, advice, from_struct(location));
}
#endif

#if CUDART_VERSION >= 13000
static cudaError_t check_batch(void *const *starts, const size_t *sizes, size_t count,
                               unsigned long long flags, cudaStream_t stream) {
    if (!starts || !sizes || count == 0 || flags)
        return CD_INVALID("a batch needs entries, and flags of 0");
    if (!stream || stream == cudaStreamLegacy)
        return CD_INVALID("a batch cannot use the legacy stream");
    cudaError_t error = cudaSuccess;
    for (int device = 0; !error && device < cd_machine.count; device++)
        error = check_concurrent(device);
    for (size_t i = 0; !error && i < count; i++)
        error = check_range(starts[i], sizes[i]);
    return error;
}

static bool indices_rise(const size_t *indices, size_t index_count, size_t limit) {
    for (size_t i = 1; i < index_count; i++)
        if (indices[i] <= indices[i - 1])
            return false;
    return index_count > 0 && indices[0] == 0 && indices[index_count - 1] < limit;
}

cudaError_t cudaMemPrefetchBatchAsync(void **dptrs, size_t *sizes, size_t count,
                                      struct cudaMemLocation *prefetchLocs, size_t *prefetchLocIdxs,
                                      size_t numPrefetchLocs, unsigned long long flags,
                                      cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cudaError_t error = check_batch(dptrs, sizes, count, flags, stream);
    if (error)
        return error;
    if (!prefetchLocs || !prefetchLocIdxs || !indices_rise(prefetchLocIdxs, numPrefetchLocs, count))
        return CD_INVALID("location indices must start at 0, rise, and stay below the count");
    cd_work trial; /* a refused batch queues nothing */
    for (size_t i = 0; !error && i < numPrefetchLocs; i++)
        error = plan_prefetch(&trial, dptrs[0], sizes[0], from_struct(prefetchLocs[i]), stream);
    for (size_t i = 0, at = 0; !error && i < count; i++) {
        at += at + 1 < numPrefetchLocs && prefetchLocIdxs[at + 1] == i;
        error = prefetch(dptrs[i], sizes[i], from_struct(prefetchLocs[at]), 0, stream);
    }
    return error;
}

static void run_discard(const cd_work *work) {
    cd_poison(cd_alias(work->target), work->bytes);
    page_span span = pages_of(work->target, work->bytes);
    for (cuda_double_page *page = span.begin; page != span.end; page++) {
        page->resident_devices = 0;
        page->discarded = true;
    }
}

cudaError_t cudaMemDiscardBatchAsync(void **dptrs, size_t *sizes, size_t count,
                                     unsigned long long flags, cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cd_stream on;
    cudaError_t error = check_batch(dptrs, sizes, count, flags, stream);
    error = error ? error : cd_find_stream(stream, &on);
    if (error)
        return error;
    for (size_t i = 0; i < count; i++)
        if (((uintptr_t)dptrs[i] | sizes[i]) % cd_page_size())
            return CD_INVALID("entry %zu is not whole pages", i);
    for (size_t i = 0; i < count; i++)
        cd_enqueue(
            (cd_work){.run = run_discard, .stream = on, .target = dptrs[i], .bytes = sizes[i]});
    return cudaSuccess;
}
#endif
