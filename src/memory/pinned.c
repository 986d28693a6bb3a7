/* The pinned kind: page-locked host memory that kernels reach over the bus. */
#include "kind.h"

static const char *obstacle(const umi_gpu_abilities *gpu) {
    return gpu->maps_host ? NULL : "the GPU cannot map host memory at the host's addresses";
}

static um_status pin(void *argument) {
    umi_backing *backing = argument;
    UMI_TRY(umi_gpu_allocate_pinned(&backing->allocation, backing->bytes + UMI_REGION));
    backing->base = (char *)umi_round_up((uintptr_t)backing->allocation, UMI_REGION);
    return UM_OK;
}

/* Pinning touches every page, so the binding has to be in force during the call. */
static um_status acquire(umi_backing *backing) {
    return umi_run_on_node(backing->node, pin, backing, &backing->misplaced);
}

static void release(umi_backing *backing) {
    umi_gpu_free_pinned(backing->allocation);
}

const umi_kind umi_pinned = {.id = UM_MEMORY_PINNED,
                             .obstacle = obstacle,
                             .acquire = acquire,
                             .release = release,
                             .zero = umi_zero_in_place};
