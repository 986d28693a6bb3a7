/* Making and destroying an arena, the pins that put its end off, and what it tells of itself. */
#include "state.h"

#include <stdlib.h>
#include <unistd.h>

static um_status read_options(const um_arena_options *given, um_arena_options *options) {
    UMI_TRY(umi_read_options(given, "um_arena_options", options, sizeof *options));
    if ((unsigned)options->direction > UM_DIRECTION_CHANGES)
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
    return umi_bytes(options->reserve, 1, &options->reserve);
}

static um_status read_switch(const char *variable, bool *on) {
    static const char blanks[] = " \t\r\n";
    const char *value = getenv(variable), *text = value ? value + strspn(value, blanks) : "";
    *on = *text == '1';
    text += *text == '0' || *text == '1';
    if (text[strspn(text, blanks)])
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is \"%.40s\"; set it to 1 or 0", variable, value);
    return UM_OK;
}

static um_status set_up(um_arena *arena, const um_arena_options *given) {
    um_arena_options options = {0};
    UMI_TRY(read_options(given, &options));
    UMI_TRY(read_switch("UMNEST_STRICT", &arena->strict));
    bool logs = false;
    UMI_TRY(read_switch("UMNEST_STATS", &logs));
    arena->log.printer = logs ? getpid() : 0;
    UMI_TRY(umi_memory_create(&options, &arena->memory));
    arena->home = umi_memory_home(arena->memory);
    UMI_TRY(umi_allocator_create(arena->memory, arena, options.limit ? options.limit : SIZE_MAX,
                                 options.reserve, &arena->allocator));
    umi_allocations_clear(arena);
    UMI_TRACE("create", arena, options.reserve);
    UMI_TRY(umi_allocator_reserve(arena->allocator));
    UMI_TRY(umi_registry_add(arena));
    return arena->home->chose_device ? umi_gpu_choose(arena->home->device) : UM_OK;
}

um_arena *um_arena_create(const um_arena_options *options) {
    um_arena *arena = calloc(1, sizeof *arena);
    if (!arena) {
        (void)UMI_FAIL_HOST_MEMORY();
        return NULL;
    }
    pthread_mutex_init(&arena->holdings.lock, NULL);
    umi_side_lock_start(arena);
    arena->pins = 1;
    if (set_up(arena, options) == UM_OK)
        return arena;
    arena->log.printer = 0;
    um_arena_destroy(arena);
    return NULL;
}

static void destroy(um_arena *arena) {
    umi_gpu_scope scope = {0};
    um_arena_stats stats = {0};
    UMI_TRACE_AS("destroy", arena->home ? arena->home->name : "no arena", 0);
    umi_registry_remove(arena);
    umi_log_print(arena);
    if (arena->allocator) {
        umi_allocator_report(arena->allocator, &stats);
        if (arena->home->device >= 0 && (stats.slabs || arena->streams.arrival)) {
            UMI_INSIST(umi_gpu_open(arena->home->device, &scope));
            UMI_INSIST(umi_gpu_wait_device());
        }
        umi_strict_guard(arena, false);
        umi_memory_retire(arena->memory, !umi_arena_is_on_host(arena));
        umi_allocations_clear(arena);
        umi_allocator_destroy(arena->allocator);
    }
    umi_gpu_destroy_event(arena->streams.arrival);
    umi_kernel_notes_destroy(arena);
    umi_memory_destroy(arena->memory);
    umi_gpu_close(&scope);
    pthread_mutex_destroy(&arena->holdings.lock);
    UMI_FREE_ITEMS(&arena->holdings.late_frees, items);
    UMI_FREE_ITEMS(&arena->returned, items);
    free(arena);
}

void umi_arena_pin(um_arena *arena) {
    arena->pins++;
}

void umi_arena_unpin(um_arena *arena) {
    assert(arena->pins > 0);
    if (--arena->pins == 0 && !arena->is_lost)
        destroy(arena);
}

void um_arena_destroy(um_arena *arena) {
    if (!arena)
        return;
    umi_registry_end_redirections(arena);
    if (!arena->is_lost && arena->allocator) {
        UMI_LOCK(arena);
        umi_records_let_go(arena);
    }
    umi_arena_unpin(arena);
}

/* Another runtime's kernels run on streams of its own, and may write. */
static um_status ready_for_any_stream(um_arena *arena, bool waits_for_all) {
    UMI_OPEN_GPU(arena);
    arena->streams.several = true;
    arena->streams.return_started = false;
    return waits_for_all ? umi_memory_wait_for_all(arena->memory) : umi_streams_await(arena);
}

/* A stream may be gone by now, so only the whole GPU can be asked about work after the arrival. */
um_status um_wait(um_arena *arena) {
    umi_use use = {0};
    um_status status = umi_use_arena(&use, arena, UMI_NEED_A_SIDE);
    if (status == UM_OK && !umi_arena_is_on_host(arena)) {
        status = ready_for_any_stream(arena, arena->streams.has_later_work);
        if (status == UM_OK)
            status = umi_streams_check_launches(arena);
    }
    UMI_TRY(umi_use_end(&use, status));
    return umi_alarm_report(arena);
}

um_status umi_export_begin(um_arena *arena, const void *pointer, size_t bytes) {
    umi_allocation allocation;
    if (!umi_arena_is_on_host(arena))
        UMI_TRY(ready_for_any_stream(arena, false));
    UMI_LOCK(arena);
    UMI_TRY(umi_allocation_require_range(arena, pointer, bytes, &allocation));
    UMI_TRY(umi_alloc_pin(&allocation));
    arena->holdings.exports++;
    umi_arena_pin(arena);
    return UM_OK;
}

void umi_export_end(const void *pointer) {
    um_arena *arena = umi_owner_at(pointer);
    umi_allocation allocation;
    if (!arena || umi_arena_lock_anywhere(arena) != UM_OK)
        return;
    assert(arena->holdings.exports > 0);
    if (umi_allocation_find(arena, pointer, &allocation) && umi_alloc_unpin(&allocation))
        umi_free_when_possible(arena, allocation.start);
    arena->holdings.exports--;
    umi_arena_unlock(arena);
    umi_arena_unpin(arena);
}

um_memory um_arena_memory(const um_arena *arena) {
    return arena ? arena->home->kind : UM_MEMORY_DEFAULT;
}

int um_arena_device(const um_arena *arena) {
    return arena ? arena->home->device : -1;
}

um_status um_arena_audit(um_arena *arena) {
    umi_use use = {0};
    UMI_TRACE("audit", arena, 0);
    um_status status = umi_use_arena(&use, arena, UMI_NEED_READABLE);
    return umi_use_end(&use, status == UM_OK ? umi_audit_arena(arena, false) : status);
}

um_status um_arena_get_stats(um_arena *arena, um_arena_stats *stats) {
    if (!stats || stats->size != sizeof *stats)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "stats is NULL or has a wrong size; set stats.size to sizeof(um_arena_stats)");
    UMI_TRY(umi_arena_lock_anywhere(arena));
    *stats = (um_arena_stats){.size = sizeof *stats,
                              .bookkeeping_bytes = sizeof *arena + arena->holdings.record_bytes,
                              .on_device = !umi_arena_is_on_host(arena)};
    umi_allocator_report(arena->allocator, stats);
    umi_memory_report(arena->memory, stats);
    umi_arena_unlock(arena);
    return UM_OK;
}
