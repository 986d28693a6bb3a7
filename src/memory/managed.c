/* The managed kind, which has two tables.
 *
 * With concurrent access, pages migrate on demand and a move is a prefetch. Without it, a running
 * kernel owns all globally attached memory, so the host and the device take turns: backings are
 * attached to the host except between the two moves. */
#include "kind.h"

#define NOT_CONCURRENT "the GPU has no concurrent managed access"

/* CUDA promises no page alignment; the spare region keeps hints off other allocations' pages. */
static um_status allocate(umi_backing *backing, bool attached_to_host) {
    UMI_TRY(
        umi_gpu_allocate_managed(&backing->state, backing->bytes + UMI_REGION, attached_to_host));
    backing->base = (char *)umi_round_up((uintptr_t)backing->state, UMI_REGION);
    return UM_OK;
}

static void release(umi_backing *backing) {
    umi_gpu_free_managed(backing->state);
}

static const char *obstacle_to_turns(const umi_gpu_abilities *gpu) {
    return gpu->managed ? NULL : "the GPU does not support it";
}

static um_status acquire_attached(umi_backing *backing, bool *misplaced) {
    *misplaced = backing->memory->binds;
    return allocate(backing, true);
}

/* The driver moves the pages itself, at a launch and at the host's next touch. */
static um_status leave_to_driver(const umi_range *ranges, size_t count, umi_towards to,
                                 um_stream stream) {
    (void)ranges, (void)count, (void)to, (void)stream;
    return UM_OK;
}

static um_status attach(umi_backing *backing, umi_towards to, um_stream stream) {
    return umi_gpu_attach(backing->state, to == UMI_TO_HOST, stream);
}

static um_status zero(const umi_range *range, um_stream stream) {
    return umi_gpu_start_zeroing(range->start, range->bytes, stream);
}

const umi_kind umi_managed_in_turns = {.id = UM_MEMORY_MANAGED,
                                       .charge = UMI_CHARGED_AT_ONCE,
                                       .why_no_hints = NOT_CONCURRENT,
                                       .obstacle = obstacle_to_turns,
                                       .acquire = acquire_attached,
                                       .release = release,
                                       .copy = leave_to_driver,
                                       .hand_over = attach,
                                       .zero = zero};

static const char *obstacle(const umi_gpu_abilities *gpu) {
    return gpu->managed && gpu->concurrent ? NULL : NOT_CONCURRENT;
}

static um_status prefetch(const umi_range *ranges, size_t count, um_place place, um_stream stream) {
    enum { BATCH = 256 };
    for (size_t first = 0; first < count; first += BATCH) {
        void *starts[BATCH];
        size_t sizes[BATCH], taken = umi_min(BATCH, count - first);
        for (size_t i = 0; i < taken; i++) {
            starts[i] = ranges[first + i].start;
            sizes[i] = ranges[first + i].bytes;
        }
        UMI_TRY(umi_gpu_prefetch(starts, sizes, taken, place, stream));
    }
    return UM_OK;
}

/* A prefetch makes the pages on the node. Preferring the node would too, but a kernel's faults
 * would then leave them there for good. The stream is private, so the wait is for nothing else. */
static bool make_pages_on_node(umi_backing *backing) {
    const um_place node = um_at(UM_PLACE_NUMA, backing->memory->home.numa_node);
    um_stream stream = NULL;
    umi_errors_mute();
    bool made =
        umi_gpu_make_stream(&stream) == UM_OK &&
        prefetch(&(umi_range){backing, backing->base, backing->bytes}, 1, node, stream) == UM_OK;
    if (made && umi_gpu_wait_stream(stream) != UM_OK)
        (void)umi_gpu_wait_stream(stream);
    umi_errors_unmute();
    umi_gpu_destroy_stream(stream);
    return made;
}

static um_status acquire(umi_backing *backing, bool *misplaced) {
    const umi_memory *memory = backing->memory;
    const bool host_fills_it =
        !memory->oversubscribes && memory->home.direction != UM_DIRECTION_OUTPUT;
    UMI_TRY(allocate(backing, false));
    *misplaced = memory->binds &&
                 (!umi_gpu_knows_nodes() || (host_fills_it && !make_pages_on_node(backing)));
    return UM_OK;
}

static um_status migrate(const umi_range *ranges, size_t count, umi_towards to, um_stream stream) {
    const umi_memory *memory = ranges->backing->memory;
    um_place place = um_at(UM_PLACE_GPU, memory->home.device);
    if (to == UMI_TO_HOST)
        place = um_at(memory->binds && umi_gpu_knows_nodes() ? UM_PLACE_NUMA : UM_PLACE_HOST,
                      memory->home.numa_node);
    return prefetch(ranges, count, place, stream);
}

/* Discarded pages are made afresh on the GPU, not sent. CUDA does not say how a discard rounds, so
 * it gets only whole units that hold nothing else. */
static um_status discard_and_zero(const umi_range *range, um_stream stream) {
    uintptr_t first = umi_round_up((uintptr_t)range->start, UMI_SLAB_UNIT);
    uintptr_t end = ((uintptr_t)range->start + range->bytes) & ~(UMI_SLAB_UNIT - 1);
    if (first < end)
        UMI_TRY(umi_gpu_discard((void *)first, end - first, stream));
    UMI_TRY(migrate(range, 1, UMI_TO_DEVICE, stream));
    return zero(range, stream);
}

static um_status place_obstacle(const umi_memory *memory, um_place place, const char **why) {
    bool concurrent = true;
    if (place.kind == UM_PLACE_GPU && place.id != memory->home.device)
        UMI_TRY(umi_gpu_is_concurrent(place.id, &concurrent));
    if (!concurrent)
        *why = NOT_CONCURRENT;
    else if (place.kind == UM_PLACE_NUMA && !umi_gpu_knows_nodes())
        *why = "hints for a NUMA node need CUDA 12.2";
    return UM_OK;
}

const umi_kind umi_managed = {.id = UM_MEMORY_MANAGED,
                              .charge = UMI_CHARGED_ON_USE,
                              .obstacle = obstacle,
                              .acquire = acquire,
                              .release = release,
                              .copy = migrate,
                              .zero = discard_and_zero,
                              .advise = umi_gpu_advise,
                              .prefetch = prefetch,
                              .place_obstacle = place_obstacle};
