/* Managed memory, whose hints have other signatures in CUDA 12.0, 12.2 and 13. */
#include "calls.h"

um_status umi_gpu_allocate_managed(void **start, size_t bytes, bool attached_to_host) {
    return UMI_CUDA(cudaMallocManaged, start, bytes,
                    attached_to_host ? cudaMemAttachHost : cudaMemAttachGlobal);
}

void umi_gpu_free_managed(void *start) {
    if (start)
        UMI_CUDA_RELEASE(cudaFree(start));
}

um_status umi_gpu_attach(void *start, bool to_host, um_stream stream) {
    return UMI_CUDA(cudaStreamAttachMemAsync, stream, start, 0,
                    to_host ? cudaMemAttachHost : cudaMemAttachGlobal);
}

#if UMI_KNOWS_NODES
static struct cudaMemLocation location_of(um_place place) {
    struct cudaMemLocation location = {.type = cudaMemLocationTypeHost};
    if (place.kind == UM_PLACE_GPU || place.kind == UM_PLACE_NUMA) {
        location.type =
            place.kind == UM_PLACE_GPU ? cudaMemLocationTypeDevice : cudaMemLocationTypeHostNuma;
        location.id = place.id;
    }
    return location;
}
#endif

#if CUDART_VERSION < 13000
/* The calls that take a location need the driver of 12.2, so they are kept for NUMA nodes. */
static int ordinal_of(um_place place) {
    return place.kind == UM_PLACE_GPU ? place.id : cudaCpuDeviceId;
}
#endif

um_status umi_gpu_advise(const void *start, size_t bytes, um_advice advice, bool set,
                         um_place place) {
    static const enum cudaMemoryAdvise codes[][2] = {
        [UM_ADVICE_READ_MOSTLY] = {cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetReadMostly},
        [UM_ADVICE_PREFERRED_LOCATION] = {cudaMemAdviseUnsetPreferredLocation,
                                          cudaMemAdviseSetPreferredLocation},
        [UM_ADVICE_ACCESSED_BY] = {cudaMemAdviseUnsetAccessedBy, cudaMemAdviseSetAccessedBy}};
#if CUDART_VERSION >= 13000
    return UMI_CUDA(cudaMemAdvise, start, bytes, codes[advice][set], location_of(place));
#else
#if UMI_KNOWS_NODES
    if (place.kind == UM_PLACE_NUMA)
        return UMI_CUDA(cudaMemAdvise_v2, start, bytes, codes[advice][set], location_of(place));
#endif
    return UMI_CUDA(cudaMemAdvise, start, bytes, codes[advice][set], ordinal_of(place));
#endif
}

static um_status prefetch_one(const void *start, size_t bytes, um_place place, um_stream stream) {
#if CUDART_VERSION >= 13000
    return UMI_CUDA(cudaMemPrefetchAsync, start, bytes, location_of(place), 0, stream);
#else
#if UMI_KNOWS_NODES
    if (place.kind == UM_PLACE_NUMA)
        return UMI_CUDA(cudaMemPrefetchAsync_v2, start, bytes, location_of(place), 0, stream);
#endif
    return UMI_CUDA(cudaMemPrefetchAsync, start, bytes, ordinal_of(place), stream);
#endif
}

#if CUDART_VERSION >= 13000
static bool is_legacy(um_stream stream) {
    return !stream || stream == cudaStreamLegacy;
}

/* CUDA's condition for its batched calls. */
static um_status all_are_concurrent(bool *all) {
    int count = 0;
    UMI_TRY(UMI_CUDA(cudaGetDeviceCount, &count));
    *all = true;
    for (int device = 0; device < count && *all; device++)
        UMI_TRY(umi_gpu_has(device, cudaDevAttrConcurrentManagedAccess, all));
    return UM_OK;
}
#endif

um_status umi_gpu_prefetch(void **starts, size_t *sizes, size_t count, um_place place,
                           um_stream stream) {
#if CUDART_VERSION >= 13000
    bool batched = false;
    if (count > 1 && !is_legacy(stream))
        UMI_TRY(all_are_concurrent(&batched));
    struct cudaMemLocation location = location_of(place);
    if (batched)
        return UMI_CUDA(cudaMemPrefetchBatchAsync, starts, sizes, count, &location, &(size_t){0}, 1,
                        0, stream);
#endif
    for (size_t i = 0; i < count; i++)
        UMI_TRY(prefetch_one(starts[i], sizes[i], place, stream));
    return UM_OK;
}

um_status umi_gpu_discard(void *start, size_t bytes, um_stream stream, bool *discarded) {
    *discarded = false;
#if CUDART_VERSION >= 13000
    bool possible = false;
    UMI_TRY(all_are_concurrent(&possible));
    /* The legacy stream takes no discard, but keeps its order with the thread's own stream. */
    if (possible)
        UMI_TRY(UMI_CUDA(cudaMemDiscardBatchAsync, &start, &bytes, 1, 0,
                         is_legacy(stream) ? cudaStreamPerThread : stream));
    *discarded = possible;
#endif
    (void)start, (void)bytes, (void)stream;
    return UM_OK;
}
