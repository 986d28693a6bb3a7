/* The managed kind. With concurrent access a move is a prefetch. Without it, a running kernel owns
 * all globally attached memory, so slabs are attached to the host except between the two moves. */
#include "base/cuda_hints.h"
#include "base/sizes.h"
#include "memory/memory.h"

static const char *obstacle(const umi_gpu_abilities *gpu) {
    return gpu->managed ? NULL : "the GPU does not support it";
}

/* A prefetch makes the pages on the node. Preferring the node would too, but a kernel's faults
 * would then leave them there for good. The stream is private, so the wait is for nothing else. */
static bool make_pages_on(int node, const umi_backing *backing) {
    cudaStream_t stream = NULL;
    umi_errors_mute();
    bool made = UMI_CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking) == UM_OK &&
                umi_cuda_prefetch(backing->base, backing->bytes, um_at(UM_PLACE_NUMA, node),
                                  stream) == UM_OK;
    umi_errors_unmute();
    if (made)
        UMI_CUDA_RELEASE(cudaStreamSynchronize(stream));
    if (stream)
        UMI_CUDA_RELEASE(cudaStreamDestroy(stream));
    return made;
}

/* CUDA promises no page alignment; the spare region keeps hints off other allocations' pages. */
static um_status acquire(const umi_home *home, umi_backing *backing) {
    UMI_TRY(UMI_CUDA(cudaMallocManaged, &backing->state, backing->bytes + UMI_REGION,
                     home->concurrent ? cudaMemAttachGlobal : cudaMemAttachHost));
    backing->base = (char *)umi_round_up((uintptr_t)backing->state, UMI_REGION);
    backing->misplaced = home->binds && !(home->concurrent && UMI_CUDA_KNOWS_NUMA);
    if (home->binds && home->starts_on_host && !backing->misplaced)
        backing->misplaced = !make_pages_on(home->numa_node, backing);
    return UM_OK;
}

static void release(umi_backing *backing) {
    UMI_CUDA_RELEASE(cudaFree(backing->state));
}

static um_status prefetch(const umi_range *ranges, size_t count, um_place place, um_stream stream) {
    enum { BATCH = 256 };
    bool batched = false;
    if (count > 1)
        UMI_TRY(umi_cuda_can_batch(stream, &batched));
    for (size_t i = 0; !batched && i < count; i++)
        UMI_TRY(umi_cuda_prefetch(ranges[i].start, ranges[i].bytes, place, stream));
    for (size_t first = 0; batched && first < count; first += BATCH) {
        void *starts[BATCH];
        size_t sizes[BATCH], taken = umi_min(BATCH, count - first);
        for (size_t i = 0; i < taken; i++) {
            starts[i] = ranges[first + i].start;
            sizes[i] = ranges[first + i].bytes;
        }
        UMI_TRY(umi_cuda_prefetch_batch(starts, sizes, taken, place, stream));
    }
    return UM_OK;
}

static um_status copy(const umi_home *home, const umi_range *ranges, size_t count, umi_side to,
                      um_stream stream) {
    if (!home->concurrent)
        return UM_OK;
    um_place place = um_at(UM_PLACE_GPU, home->device);
    if (to == UMI_HOST)
        place = um_at(home->binds && UMI_CUDA_KNOWS_NUMA ? UM_PLACE_NUMA : UM_PLACE_HOST,
                      home->numa_node);
    return prefetch(ranges, count, place, stream);
}

static um_status hand_over(const umi_home *home, umi_backing *backing, umi_side to,
                           um_stream stream) {
    if (home->concurrent)
        return UM_OK;
    return UMI_CUDA(cudaStreamAttachMemAsync, stream, backing->state, 0,
                    to == UMI_DEVICE ? cudaMemAttachGlobal : cudaMemAttachHost);
}

/* Discarded pages are made afresh on the GPU, not sent. CUDA does not say how a discard rounds, so
 * it gets only whole regions that hold nothing else. */
static um_status zero(const umi_home *home, const umi_range *range, um_stream stream) {
    uintptr_t first = umi_round_up((uintptr_t)range->start, UMI_SLAB_UNIT);
    uintptr_t end = ((uintptr_t)range->start + range->bytes) & ~(UMI_SLAB_UNIT - 1);
    /* The legacy stream takes no discard, but keeps its order with the thread's own stream. */
    um_stream discarder = stream && stream != cudaStreamLegacy ? stream : cudaStreamPerThread;
    bool can_discard = false;
    if (home->concurrent && first < end)
        UMI_TRY(umi_cuda_can_batch(discarder, &can_discard));
    if (can_discard)
        UMI_TRY(umi_cuda_discard((void *)first, end - first, discarder));
    UMI_TRY(copy(home, range, 1, UMI_DEVICE, stream));
    return UMI_CUDA(cudaMemsetAsync, range->start, 0, range->bytes, stream);
}

static um_status hint_obstacle(const umi_home *home, um_place place, const char **why) {
    int concurrent = home->concurrent;
    if (concurrent && place.kind == UM_PLACE_GPU && place.id != home->device)
        UMI_TRY(UMI_CUDA(cudaDeviceGetAttribute, &concurrent, cudaDevAttrConcurrentManagedAccess,
                         place.id));
    *why = NULL;
    if (!concurrent)
        *why = "the GPU has no concurrent managed access";
    else if (place.kind == UM_PLACE_NUMA && !UMI_CUDA_KNOWS_NUMA)
        *why = "hints for a NUMA node need CUDA 12.2";
    return UM_OK;
}

static um_status advise(const umi_range *range, um_advice advice, bool set, um_place place) {
    return umi_cuda_advise(range->start, range->bytes, advice, set, place);
}

const umi_kind umi_managed = {.id = UM_MEMORY_MANAGED,
                              .has_gpu = true,
                              .takes_gpu_memory = true,
                              .pages_on_demand = true,
                              .obstacle = obstacle,
                              .acquire = acquire,
                              .release = release,
                              .copy = copy,
                              .hand_over = hand_over,
                              .zero = zero,
                              .hint_obstacle = hint_obstacle,
                              .advise = advise,
                              .prefetch = prefetch};
