/* The managed kind, which has three tables.
 *
 * With concurrent access, pages migrate on demand and a move is a prefetch. Without it, a running
 * kernel owns all globally attached memory, so the host and the device take turns: backings are
 * attached to the host except between the two moves.
 *
 * To move only changes is to leave the return to the host's faults. */
#include "kind.h"

#define NOT_CONCURRENT "the GPU has no concurrent managed access"

/* CUDA promises no page alignment; the spare region keeps hints off other allocations' pages. */
static um_status allocate(umi_backing *backing, bool attached_to_host) {
    UMI_TRY(umi_gpu_allocate_managed(&backing->allocation, backing->bytes + UMI_REGION,
                                     attached_to_host));
    backing->base = (char *)umi_round_up((uintptr_t)backing->allocation, UMI_REGION);
    return UM_OK;
}

static void release(umi_backing *backing) {
    if (backing->allocation)
        umi_gpu_free_managed(backing->allocation);
}

static const char *obstacle_to_turns(const umi_gpu_abilities *gpu) {
    return gpu->managed ? NULL : "the GPU does not support it";
}

static um_status acquire_attached(umi_backing *backing) {
    backing->misplaced = backing->memory->binds;
    return allocate(backing, true);
}

/* The driver moves the pages itself, at a launch and at the host's next touch. */
static um_status leave_to_driver(const umi_range *ranges, size_t count, umi_towards to,
                                 um_stream stream) {
    (void)ranges, (void)count, (void)to, (void)stream;
    return UM_OK;
}

static um_status attach(umi_memory *memory, umi_towards to, um_stream stream) {
    for (umi_backing *each = memory->backings; each; each = each->next)
        UMI_TRY(umi_gpu_attach(each->allocation, to == UMI_TO_HOST, stream));
    return UM_OK;
}

const umi_kind umi_managed_in_turns = {.id = UM_MEMORY_MANAGED,
                                       .charge = UMI_CHARGED_AT_ONCE,
                                       .why_no_hints = NOT_CONCURRENT,
                                       .obstacle = obstacle_to_turns,
                                       .acquire = acquire_attached,
                                       .release = release,
                                       .copy = leave_to_driver,
                                       .hand_over = attach,
                                       .zero = umi_zero_in_place};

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

/* The library's own prefetches and discards are hints: pages would migrate without them. */
static bool try_prefetch(const umi_range *ranges, size_t count, um_place place, um_stream stream) {
    umi_memory *memory = ranges->backing->memory;
    umi_errors_mute();
    const bool started = prefetch(ranges, count, place, stream) == UM_OK;
    umi_errors_unmute();
    if (!started && place.kind == UM_PLACE_NUMA)
        memory->node_refused = true;
    else if (!started)
        umi_hint_ignored(memory, "CUDA refused the prefetch of a move");
    return started;
}

static bool names_its_node(const umi_memory *memory) {
    return memory->binds && umi_gpu_knows_nodes() && !memory->node_refused;
}

/* A prefetch makes the pages on the node. Preferring the node would too, but a kernel's faults
 * would then leave them there for good. The stream is private, so the wait is for nothing else. */
static bool make_pages_on_node(umi_backing *backing) {
    const um_place node = um_at(UM_PLACE_NUMA, backing->memory->home.numa_node);
    um_stream stream = NULL;
    umi_errors_mute();
    bool made = umi_gpu_make_stream(&stream) == UM_OK &&
                try_prefetch(&(umi_range){backing, backing->base, backing->bytes}, 1, node, stream);
    if (made)
        umi_drain_stream(stream);
    umi_errors_unmute();
    umi_gpu_destroy_stream(stream);
    return made;
}

static um_status acquire(umi_backing *backing) {
    const umi_memory *memory = backing->memory;
    const bool host_fills_it =
        !memory->oversubscribes && memory->home.direction != UM_DIRECTION_OUTPUT;
    UMI_TRY(allocate(backing, false));
    backing->misplaced = memory->binds && (!names_its_node(memory) ||
                                           (host_fills_it && !make_pages_on_node(backing)));
    return UM_OK;
}

static um_status migrate(const umi_range *ranges, size_t count, umi_towards to, um_stream stream) {
    umi_memory *memory = ranges->backing->memory;
    if (to == UMI_TO_HOST && names_its_node(memory)) {
        if (try_prefetch(ranges, count, um_at(UM_PLACE_NUMA, memory->home.numa_node), stream))
            return UM_OK;
        umi_hint_ignored(memory, UMI_NOT_ON_NODE);
    }
    const um_place_kind place = to == UMI_TO_HOST ? UM_PLACE_HOST : UM_PLACE_GPU;
    (void)try_prefetch(ranges, count, um_at(place, memory->home.device), stream);
    return UM_OK;
}

/* Discarded pages are made afresh where they are next used, not sent. CUDA does not say how a
 * discard rounds, so it gets only whole units. Returns the part that was discarded. */
static umi_range discard(umi_range range, um_stream stream) {
    const uintptr_t first = umi_round_up((uintptr_t)range.start, UMI_SLAB_UNIT);
    const uintptr_t end = ((uintptr_t)range.start + range.bytes) & ~(UMI_SLAB_UNIT - 1);
    bool discarded = false;
    umi_errors_mute();
    if (first < end && umi_gpu_discard((void *)first, end - first, stream, &discarded) != UM_OK)
        umi_hint_ignored(range.backing->memory, "CUDA refused to discard pages");
    umi_errors_unmute();
    return discarded ? (umi_range){range.backing, (char *)first, end - first}
                     : (umi_range){range.backing, range.start, 0};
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
    if (gone.bytes && gone.start > start)
        (void)migrate(&(umi_range){range.backing, start, (size_t)(gone.start - start)}, 1,
                      UMI_TO_HOST, stream);
    if (rest < end)
        (void)migrate(&(umi_range){range.backing, rest, (size_t)(end - rest)}, 1, UMI_TO_HOST,
                      stream);
}

/* The discard must have ended before the pages are handed out again. */
static void purge(umi_range range) {
    umi_errors_mute();
    if (discard(range, NULL).bytes)
        umi_drain_stream(NULL);
    umi_errors_unmute();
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

/* The driver skips the pages that are on the device already. */
static um_status migrate_to_device(const umi_range *ranges, size_t count, umi_towards to,
                                   um_stream stream) {
    return to == UMI_TO_DEVICE ? migrate(ranges, count, to, stream) : UM_OK;
}

static size_t collect_nothing(umi_memory *memory) {
    (void)memory;
    return 0;
}

#define CONCURRENT_ENTRIES                                                                         \
    .id = UM_MEMORY_MANAGED, .charge = UMI_CHARGED_ON_USE, .fetch_waits = true,                    \
    .obstacle = obstacle, .acquire = acquire, .release = release, .abandon = abandon,              \
    .purge = purge, .advise = umi_gpu_advise, .prefetch = prefetch,                                \
    .place_obstacle = place_obstacle

const umi_kind umi_managed = {CONCURRENT_ENTRIES, .copy = migrate, .zero = discard_and_zero};

const umi_kind umi_managed_changes = {CONCURRENT_ENTRIES, .copy = migrate_to_device,
                                      .stands_in_for = &umi_managed, .collect = collect_nothing};
