/* The pinned kind: page-locked host memory that kernels reach over the bus. */
#include "kind.h"

#include "topology/topology.h"

static const char *obstacle(const umi_gpu_abilities *gpu) {
    return gpu->maps_host ? NULL : "the GPU cannot map host memory at the host's addresses";
}

typedef struct pinning {
    umi_backing *backing;
    um_status status;
} pinning;

static void pin(void *argument) {
    pinning *job = argument;
    job->status =
        umi_gpu_allocate_pinned(&job->backing->allocation, job->backing->bytes + UMI_REGION);
}

/* Pinning touches every page, so the binding has to be in force during the call. */
static um_status acquire(umi_backing *backing) {
    pinning job = {backing, UM_OK};
    if (backing->memory->binds)
        backing->misplaced = !umi_run_on_node(backing->memory->home.numa_node, pin, &job);
    else
        pin(&job);
    backing->base = (char *)umi_round_up((uintptr_t)backing->allocation, UMI_REGION);
    return job.status;
}

static void release(umi_backing *backing) {
    if (backing->allocation)
        umi_gpu_free_pinned(backing->allocation);
}

const umi_kind umi_pinned = {.id = UM_MEMORY_PINNED,
                             .why_no_hints = UMI_ONLY_MANAGED,
                             .obstacle = obstacle,
                             .acquire = acquire,
                             .release = release,
                             .zero = umi_zero_in_place};
