/* An arena's life, its lock and its queries. */
#include "arena/runs.h"
#include "arena/strict.h"
#include "base/array.h"
#include "base/options.h"
#include "topology/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(offsetof(um_arena, on_device) == 0 && sizeof(atomic_bool) == 1,
               "programs read this byte, in um_lists_push");

/* The sizes of the first release's structs, which every later one accepts. */
#define FIRST_OPTIONS_SIZE (offsetof(um_arena_options, oversubscribe) + sizeof(uint64_t))
#define FIRST_STATS_SIZE (offsetof(um_arena_stats, on_device) + sizeof(int))

static um_status read_options(const um_arena_options *given, um_arena_options *options) {
    UMI_TRY(
        umi_read_options(given, "um_arena_options", FIRST_OPTIONS_SIZE, options, sizeof *options));
    if ((unsigned)options->direction > UM_DIRECTION_OUTPUT)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "options.direction is %d, not a um_direction",
                        (int)options->direction);
    if (options->device.kind == UM_PLACE_GPU
            ? options->device.id < 0
            : options->device.kind != UM_PLACE_DEFAULT || options->device.id != 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "options.device names no GPU; use um_at(UM_PLACE_GPU, n)");
    if (options->limit > PTRDIFF_MAX && options->limit != SIZE_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "options.limit is negative; use 0 for no limit");
    if (options->limit && options->limit < UMI_SLAB_UNIT)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "options.limit is %zu, less than one slab; use 2 MiB or more",
                        options->limit);
    UMI_TRY(umi_bytes(options->reserve, 1, &options->reserve));
    return umi_memory_requested(options->memory, &options->memory);
}

static um_status place(const um_arena_options *options, umi_placement *placement) {
    int requested = options->device.kind == UM_PLACE_GPU ? options->device.id : -1;
    um_status status = umi_place(requested, placement);
    /* Host memory is the cure for a broken GPU, so it must not need a working one. */
    if (status == UM_ERROR_CUDA && options->memory == UM_MEMORY_HOST && requested < 0) {
        *placement = (umi_placement){.device = -1, .numa_node = -1};
        return UM_OK;
    }
    if (status == UM_ERROR_CUDA)
        return UMI_FAIL(status, "%s; to work without the GPU, set UMNEST_MEMORY=host", um_error());
    return status;
}

static um_status set_up(um_arena *arena, const um_arena_options *options) {
    umi_placement placement;
    umi_gpu_abilities gpu;
    UMI_TRY(umi_strict_read(&arena->strict));
    UMI_TRY(place(options, &placement));
    UMI_TRY(umi_kind_for(options->memory, placement.device, &arena->kind, &gpu));
    bool on_gpu = arena->kind->has_gpu;
    arena->home.device = on_gpu ? placement.device : -1;
    arena->home.numa_node = placement.numa_node;
    arena->home.concurrent = gpu.concurrent;
    arena->home.integrated = gpu.integrated;
    bool should_bind = placement.nodes_differ && placement.numa_node >= 0;
    arena->home.binds = should_bind && !placement.recorded;
    arena->home.cannot_bind = should_bind && placement.recorded;
    arena->direction = options->direction;
    arena->oversubscribe =
        options->oversubscribe && arena->kind->pages_on_demand && arena->home.concurrent;
    arena->home.starts_on_host = !arena->oversubscribe && arena->direction != UM_DIRECTION_OUTPUT;
    arena->limit = options->limit ? options->limit : SIZE_MAX;
    arena->next_slab_bytes = UMI_SLAB_UNIT;
    arena->stats.bookkeeping_bytes = sizeof *arena;
    snprintf(arena->name, sizeof arena->name, "%s", options->name ? options->name : "unnamed");
    UMI_TRY(umi_advice_start(arena));
    if (options->reserve)
        UMI_TRY(umi_slab_add(arena, options->reserve, 0, true));
    return on_gpu && placement.make_current ? umi_make_current(placement.device) : UM_OK;
}

um_arena *um_arena_create(const um_arena_options *options) {
    um_arena_options complete = {0};
    if (read_options(options, &complete) != UM_OK)
        return NULL;
    um_arena *arena = calloc(1, sizeof *arena);
    if (!arena) {
        (void)UMI_FAIL_HOST_MEMORY();
        return NULL;
    }
    pthread_mutex_init(&arena->lock, NULL);
    pthread_mutex_init(&arena->moving, NULL);
    umi_doors_init(&arena->journey);
    arena->pins = 1;
    arena->home.device = -1;
    if (set_up(arena, &complete) != UM_OK) {
        um_arena_destroy(arena);
        return NULL;
    }
    return arena;
}

/* Nothing can be reported from here, so a passing failure gets a second try. */
static bool finish_gpu_work(um_arena *arena, umi_gpu_scope *scope) {
    bool opened = false;
    for (int tries = 0; tries < 2; tries++) {
        opened = opened || umi_gpu_open(arena->home.device, scope) == UM_OK;
        if (opened && umi_gpu_wait_device() == UM_OK)
            break;
    }
    return opened;
}

static void destroy(um_arena *arena) {
    umi_gpu_scope scope;
    bool uses_gpu = arena->home.device >= 0 && (arena->index.count || arena->journey.arrival);
    bool opened = uses_gpu && finish_gpu_work(arena, &scope);
    if (arena->strict && arena->on_device)
        umi_strict_guard(arena, false);
    umi_allocations_clear(arena);
    while (arena->index.count)
        umi_slab_remove(arena, arena->index.slabs[arena->index.count - 1]);
    umi_gpu_drop_event(arena->journey.arrival);
    if (opened)
        umi_gpu_close(&scope);
    pthread_mutex_destroy(&arena->lock);
    pthread_mutex_destroy(&arena->moving);
    umi_doors_destroy(&arena->journey);
    UMI_FREE_ITEMS(&arena->index, slabs);
    UMI_FREE_ITEMS(&arena->late_frees, items);
    free(arena);
}

void umi_arena_pin(um_arena *arena) {
    arena->pins++;
}

void umi_arena_unpin(um_arena *arena) {
    assert(arena->pins > 0);
    if (--arena->pins == 0)
        destroy(arena);
}

void um_arena_destroy(um_arena *arena) {
    if (arena)
        umi_arena_unpin(arena);
}

um_status umi_arena_present(const um_arena *arena) {
    return arena ? UM_OK
                 : UMI_FAIL(UM_ERROR_ARGUMENT,
                            "the arena is NULL; check that um_arena_create succeeded");
}

um_status umi_fail_on_device(const um_arena *arena) {
    return UMI_FAIL(UM_ERROR_ON_DEVICE,
                    "arena \"%s\" is on the device, sent by um_to_device or a "
                    "library kernel; call um_to_host first",
                    arena->name);
}

um_status umi_arena_on_host(const um_arena *arena) {
    UMI_TRY(umi_arena_present(arena));
    bool on_device = atomic_load_explicit(&arena->on_device, memory_order_acquire);
    return on_device ? umi_fail_on_device(arena) : UM_OK;
}

um_status umi_arena_lock_anywhere(um_arena *arena) {
    UMI_TRY(umi_arena_present(arena));
    pthread_mutex_lock(&arena->lock);
    return UM_OK;
}

um_status umi_arena_lock(um_arena *arena) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_arena_on_host(arena);
    if (status != UM_OK)
        umi_arena_unlock(arena);
    return status;
}

void umi_arena_unlock(um_arena *arena) {
    pthread_mutex_unlock(&arena->lock);
}

const char *umi_arena_name(const um_arena *arena) {
    return arena ? arena->name : "no arena";
}

um_memory um_arena_memory(const um_arena *arena) {
    return arena ? arena->kind->id : UM_MEMORY_DEFAULT;
}

int um_arena_device(const um_arena *arena) {
    return arena ? arena->home.device : -1;
}

um_status um_arena_get_stats(um_arena *arena, um_arena_stats *stats) {
    if (!stats || stats->size < FIRST_STATS_SIZE || stats->size > 4096)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "stats is NULL or has a wrong size; set stats.size to sizeof(um_arena_stats)");
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_lanes_report(arena);
    um_arena_stats now = arena->stats;
    now.slabs = arena->index.count;
    now.on_device = arena->on_device;
    umi_arena_unlock(arena);
    now.numa_node = arena->home.numa_node;
    now.size = umi_min(stats->size, sizeof now);
    memcpy(stats, &now, now.size);
    return UM_OK;
}
