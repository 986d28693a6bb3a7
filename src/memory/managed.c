/* The managed kind, which has two tables.
 *
 * With concurrent access, pages migrate on demand and a move is a prefetch. Without it, a running
 * kernel owns all globally attached memory, so the host and the device take turns: backings are
 * attached to the host except between the two moves.
 *
 * To move only changes is to leave the return to the host's faults. */
#include "kind.h"

/* A backing's state is its marks of advice, and then its regions that were sent. */
enum { STATE_PER_UNIT = UMI_SLAB_UNIT / UMI_PAGE * sizeof(uint16_t) + UMI_SLAB_UNIT / UMI_REGION };

/* CUDA promises no page alignment; the spare region keeps hints off other allocations' pages. */
static um_status allocate(umi_backing *backing, bool attached_to_host) {
    UMI_TRY(umi_gpu_allocate_managed(&backing->allocation, backing->bytes + UMI_REGION,
                                     attached_to_host));
    backing->base = (char *)umi_round_up((uintptr_t)backing->allocation, UMI_REGION);
    return UM_OK;
}

static void release(umi_backing *backing) {
    umi_gpu_free_managed(backing->allocation);
}

static const char *obstacle_to_turns(const umi_gpu_abilities *gpu) {
    return gpu->managed ? NULL : "the GPU does not support it";
}

static um_status acquire_attached(umi_backing *backing) {
    backing->misplaced = backing->node >= 0;
    return allocate(backing, true);
}

/* The driver moves the pages itself, at a launch and at the host's next touch. */
static um_status attach(umi_memory *memory, umi_towards to, um_stream stream) {
    UMI_EACH_BACKING (memory, each)
        UMI_TRY(umi_gpu_attach(each->allocation, to == UMI_TO_HOST, stream));
    return UM_OK;
}

const umi_kind umi_managed_in_turns = {.id = UM_MEMORY_MANAGED,
                                       .charge = UMI_CHARGED_AT_ONCE,
                                       .obstacle = obstacle_to_turns,
                                       .acquire = acquire_attached,
                                       .release = release,
                                       .hand_over = attach,
                                       .zero = umi_zero_in_place};

static const char *obstacle(const umi_gpu_abilities *gpu) {
    return gpu->managed && gpu->concurrent ? NULL : UMI_NOT_CONCURRENT;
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

static bool names_its_node(const umi_memory *memory) {
    return memory->node >= 0 && memory->gpu.knows_nodes && !memory->node_refused;
}

static bool prefetch_to_node(const umi_range *ranges, size_t count, um_stream stream) {
    umi_memory *memory = ranges->backing->memory;
    const um_place node = um_at(UM_PLACE_NUMA, memory->node);
    memory->node_refused = UMI_QUIETLY(prefetch(ranges, count, node, stream)) != UM_OK;
    return !memory->node_refused;
}

/* A prefetch makes the pages on the node. Preferring the node would too, but a kernel's faults
 * would then leave them there for good. The stream is private, so the wait is for nothing else. */
static bool make_pages_on_node(umi_range range) {
    um_stream stream = NULL;
    const bool made =
        UMI_QUIETLY(umi_gpu_make_stream(&stream)) == UM_OK && prefetch_to_node(&range, 1, stream);
    if (made)
        UMI_INSIST(umi_gpu_wait_stream(stream));
    umi_gpu_destroy_stream(stream);
    return made;
}

static um_status acquire(umi_backing *backing) {
    const umi_memory *memory = backing->memory;
    const bool host_fills_it =
        !memory->oversubscribes && memory->home.direction != UM_DIRECTION_OUTPUT;
    backing->page_advice = backing->state;
    backing->sent_regions = (bool *)(backing->page_advice + backing->bytes / UMI_PAGE);
    UMI_TRY(allocate(backing, false));
    backing->misplaced = names_its_node(memory)
                             ? host_fills_it && !make_pages_on_node(umi_whole(backing))
                             : backing->node >= 0;
    return UM_OK;
}

/* The library's own prefetches and discards are hints: pages would migrate without them. The driver
 * skips those that are in place already. */
static um_status migrate(const umi_range *ranges, size_t count, umi_towards to, um_stream stream) {
    umi_memory *memory = ranges->backing->memory;
    if (to == UMI_TO_HOST && names_its_node(memory)) {
        if (prefetch_to_node(ranges, count, stream))
            return UM_OK;
        umi_hint_ignored(memory, UMI_NOT_ON_NODE);
    }
    const um_place_kind place = to == UMI_TO_HOST ? UM_PLACE_HOST : UM_PLACE_GPU;
    if (UMI_QUIETLY(prefetch(ranges, count, um_at(place, memory->home.device), stream)) != UM_OK)
        umi_hint_ignored(memory, "CUDA refused the prefetch of a move");
    return UM_OK;
}

/* Discarded pages are made afresh where they are next used, not sent. CUDA does not say how a
 * discard rounds, so it gets only whole units. Returns the part that was discarded. */
static umi_range discard(umi_range range, um_stream stream) {
    umi_range units = umi_whole_units(range, UMI_SLAB_UNIT);
    bool discarded = false;
    if (units.bytes &&
        UMI_QUIETLY(umi_gpu_discard(units.start, units.bytes, stream, &discarded)) != UM_OK)
        umi_hint_ignored(range.backing->memory, "CUDA refused to discard pages");
    return discarded ? units : (umi_range){range.backing, range.start, 0};
}

static um_status discard_and_zero(const umi_range *range, um_stream stream) {
    (void)discard(*range, stream);
    UMI_TRY(migrate(range, 1, UMI_TO_DEVICE, stream));
    return umi_zero_in_place(range, stream);
}

/* What cannot be discarded comes back in bulk, or the host would fetch it a fault at a time. */
static void abandon(umi_range range, um_stream stream) {
    char *const start = range.start, *const end = start + range.bytes;
    const umi_backing *backing = range.backing;
    const size_t before =
        umi_min((uintptr_t)start % UMI_SLAB_UNIT, (size_t)(start - backing->base));
    const size_t after =
        umi_min(-(uintptr_t)end % UMI_SLAB_UNIT, (size_t)(backing->base + backing->bytes - end));
    const umi_range gone =
        discard((umi_range){range.backing, start - before, before + range.bytes + after}, stream);
    char *const rest = gone.bytes ? gone.start + gone.bytes : start;
    if (gone.start > start)
        (void)migrate(&(umi_range){range.backing, start, (size_t)(gone.start - start)}, 1,
                      UMI_TO_HOST, stream);
    if (rest < end)
        (void)migrate(&(umi_range){range.backing, rest, (size_t)(end - rest)}, 1, UMI_TO_HOST,
                      stream);
}

/* The discard must have ended before the pages are handed out again. */
static void purge(umi_range range) {
    if (discard(range, NULL).bytes)
        UMI_INSIST(umi_gpu_wait_stream(NULL));
}

const umi_kind umi_managed = {.id = UM_MEMORY_MANAGED,
                              .charge = UMI_CHARGED_ON_USE,
                              .state_per_unit = STATE_PER_UNIT,
                              .obstacle = obstacle,
                              .acquire = acquire,
                              .release = release,
                              .copy = migrate,
                              .zero = discard_and_zero,
                              .abandon = abandon,
                              .purge = purge,
                              .advise = umi_gpu_advise,
                              .prefetch = prefetch};
