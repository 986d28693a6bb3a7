/* Copies and fills. */
#include "internal.h"

#include <string.h>
#include <sys/mman.h>

static bool on_device(const cd_region *region) {
    return region && region->place.kind == CUDA_DOUBLE_DEVICE;
}

static cudaError_t check_range(const void *start, size_t bytes, int device, int needed) {
    const cd_region *region = cd_region_at(start);
    if (!region)
        return start && !cd_is_reserved(start) ? cudaSuccess : CD_INVALID("%p is unmapped", start);
    if (!cd_within(start, bytes, region->start, region->bytes))
        return CD_INVALID("%zu bytes at %p run past their allocation", bytes, start);
    if (region->kind == CD_MAPPING &&
        !((region->grants[device] | region->grants[CD_HOST]) & needed))
        return CD_INVALID("access to %p was not granted", start);
    return cudaSuccess;
}

/* Managed and page-locked memory can stand on either side. */
static bool can_be(bool device_side, const cd_region *region) {
    return device_side ? region != NULL : !on_device(region) || region->kind == CD_MANAGED;
}

static bool direction_fits(enum cudaMemcpyKind kind, const cd_region *to, const cd_region *from) {
    if (kind >= cudaMemcpyDefault)
        return kind == cudaMemcpyDefault;
    return can_be(kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice, to) &&
           can_be(kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, from);
}

static cudaError_t check_copy(const cd_work *work, enum cudaMemcpyKind kind) {
    if (check_range(work->target, work->bytes, work->stream.device, PROT_WRITE) ||
        check_range(work->source, work->bytes, work->stream.device, PROT_READ))
        return cudaErrorInvalidValue;
    if (cd_overlap(work->target, work->bytes, work->source, work->bytes))
        return CD_INVALID("the ranges overlap");
    if (!direction_fits(kind, cd_region_at(work->target), cd_region_at(work->source)))
        return CD_REJECT(cudaErrorInvalidMemcpyDirection, "the pointers contradict the direction");
    return cudaSuccess;
}

static void run_copy(const cd_work *work) {
    memcpy(cd_alias(work->target), cd_alias(work->source), work->bytes);
}

static cudaError_t copy(cd_work work, enum cudaMemcpyKind kind, cudaStream_t stream, bool async) {
    cudaError_t error = cd_find_stream(stream, &work.stream);
    if (error || work.bytes == 0)
        return error;
    error = check_copy(&work, kind);
    if (error)
        return error;
    const cd_region *to = cd_region_at(work.target), *from = cd_region_at(work.source);
    if (on_device(to) != on_device(from))
        work.tally = on_device(to) ? &cd_machine.traffic.copied_to_device
                                   : &cd_machine.traffic.copied_to_host;
    /* CUDA waits for any copy between host buffers, and for none within the device. */
    bool waits = work.tally ? !async : !on_device(to);
    work.run = run_copy;
    uint64_t id = cd_enqueue(work);
    if (waits)
        cd_finish(id);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return copy((cd_work){.target = dst, .source = src, .bytes = count}, kind, stream, true);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return copy((cd_work){.target = dst, .source = src, .bytes = count}, kind, NULL, false);
}

static void run_fill(const cd_work *work) {
    memset(cd_alias(work->target), work->fill, work->bytes);
}

/* As it will be when work queued now runs. */
static bool is_attached_to_host(const cd_region *region) {
    unsigned attachment = region->attachment;
    for (const cd_work *work = cd_pending(); work; work = work->next)
        if (work->attachment && work->target == region->start)
            attachment = work->attachment;
    return attachment == cudaMemAttachHost;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cd_work work = {.run = run_fill, .target = devPtr, .bytes = count, .fill = value};
    cudaError_t error = cd_find_stream(stream, &work.stream);
    if (error || count == 0)
        return error;
    const cd_region *region = cd_region_at(devPtr);
    if (!region || (!cd_machine.gpus[work.stream.device].concurrent && is_attached_to_host(region)))
        return CD_INVALID("the device cannot reach %p", devPtr);
    error = check_range(devPtr, count, work.stream.device, PROT_WRITE);
    if (!error)
        cd_enqueue(work);
    return error;
}
