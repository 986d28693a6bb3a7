/* The pinned kind: page-locked host memory that kernels reach over the link. */
#include "base/cuda_calls.h"
#include "base/sizes.h"
#include "memory/memory.h"
#include "topology/placement.h"

static const char *obstacle(const umi_gpu_abilities *gpu) {
    return gpu->maps_host ? NULL : "the GPU cannot map host memory at the host's addresses";
}

typedef struct pinning {
    umi_backing *backing;
    um_status status;
} pinning;

static void pin(void *argument) {
    pinning *job = argument;
    job->status = UMI_CUDA(cudaHostAlloc, &job->backing->state, job->backing->bytes + UMI_REGION,
                           cudaHostAllocMapped | cudaHostAllocPortable);
}

/* Pinning touches every page, so the binding has to be in force during the call. */
static um_status acquire(const umi_home *home, umi_backing *backing) {
    pinning job = {backing, UM_OK};
    if (home->binds)
        backing->misplaced = !umi_run_on_node(home->numa_node, pin, &job);
    else
        pin(&job);
    backing->base = (char *)umi_round_up((uintptr_t)backing->state, UMI_REGION);
    return job.status;
}

static void release(umi_backing *backing) {
    UMI_CUDA_RELEASE(cudaFreeHost(backing->state));
}

static um_status zero(const umi_home *home, const umi_range *range, um_stream stream) {
    (void)home;
    return UMI_CUDA(cudaMemsetAsync, range->start, 0, range->bytes, stream);
}

const umi_kind umi_pinned = {.id = UM_MEMORY_PINNED,
                             .has_gpu = true,
                             .obstacle = obstacle,
                             .acquire = acquire,
                             .release = release,
                             .zero = zero};
