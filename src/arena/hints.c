/* The public hints: finds the ranges that they name, and hands those to the arena's memory. */
#include "state.h"

static um_status find_range(um_arena *arena, const void *pointer, size_t bytes, umi_range *range) {
    umi_allocation allocation;
    UMI_TRY(umi_allocation_require(arena, pointer, &allocation));
    if (umi_allocation_require_range(arena, pointer, bytes, &allocation) != UM_OK)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s", um_error());
    *range = (umi_range){allocation.backing, (char *)pointer, bytes};
    return UM_OK;
}

static um_status advise_locked(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                               bool set, um_place place) {
    umi_range range;
    umi_gpu_scope scope;
    if (!pointer && bytes)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "the pointer is NULL but the size is not; pass NULL and 0 for the whole arena");
    if (pointer)
        UMI_TRY(find_range(arena, pointer, bytes, &range));
    UMI_TRY(umi_gpu_open(arena->home->device, &scope));
    um_status status =
        umi_memory_advise(arena->memory, pointer ? &range : NULL, advice, set, place);
    umi_gpu_close(&scope);
    return status;
}

/* The use keeps away moves, which give advice without the lock. */
static um_status advise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                        bool set, um_place place) {
    umi_use use = {0};
    um_arena_stats stats = {0};
    um_status status = umi_use_arena(&use, arena, UMI_NEED_NOTHING);
    if (status == UM_OK) {
        pthread_mutex_lock(&arena->holdings.lock);
        umi_allocator_report(arena->allocator, &stats);
        umi_trace_begin(set ? "advise" : "unadvise", arena->home->name,
                        pointer ? bytes : stats.slab_bytes);
        status = advise_locked(arena, pointer, bytes, advice, set, place);
        umi_trace_end();
        umi_arena_unlock(arena);
    }
    return umi_use_end(&use, status);
}

um_status um_advise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                    um_place place) {
    return advise(arena, pointer, bytes, advice, true, place);
}

um_status um_unadvise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                      um_place place) {
    return advise(arena, pointer, bytes, advice, false, place);
}

um_status umi_prefetch_add(um_arena *arena, umi_ranges *ranges, const void *pointer, size_t bytes) {
    umi_range range;
    if (bytes == 0)
        return UM_OK;
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = find_range(arena, pointer, bytes, &range);
    umi_arena_unlock(arena);
    return status == UM_OK ? umi_ranges_add(ranges, range, UMI_PAGE) : status;
}

/* The driver may keep this thread a while, so the lock is not held. */
um_status umi_prefetch_finish(um_arena *arena, um_status status, umi_ranges *ranges, um_place place,
                              um_stream stream) {
    umi_gpu_scope scope = {0};
    umi_trace_begin("prefetch", umi_arena_name(arena), umi_ranges_bytes(ranges));
    if (status == UM_OK && (status = umi_gpu_open(arena->home->device, &scope)) == UM_OK)
        status = umi_memory_prefetch(arena->memory, ranges, place, stream);
    umi_gpu_close(&scope);
    umi_trace_end();
    UMI_FREE_ITEMS(ranges, items);
    return status;
}

static um_status find_clone(um_arena *arena, const void **start, size_t *bytes) {
    umi_allocation allocation;
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_allocation_require(arena, *start, &allocation);
    umi_arena_unlock(arena);
    UMI_TRY(status);
    if (allocation.role != UMI_CLONE)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is not a clone; pass what um_clone returned", *start);
    *start = allocation.start;
    *bytes = allocation.bytes;
    return UM_OK;
}

static um_status prefetch(um_arena *arena, const void *pointer, size_t bytes, bool is_clone,
                          um_place place, um_stream stream) {
    umi_use use = {0};
    umi_ranges ranges = {0};
    um_status status = umi_use_arena(&use, arena, UMI_NEED_NOTHING);
    if (status == UM_OK && is_clone)
        status = find_clone(arena, &pointer, &bytes);
    if (status == UM_OK)
        status = umi_prefetch_add(arena, &ranges, pointer, bytes);
    return umi_use_end(&use, umi_prefetch_finish(arena, status, &ranges, place, stream));
}

um_status um_prefetch(um_arena *arena, const void *pointer, size_t bytes, um_place place,
                      um_stream stream) {
    return prefetch(arena, pointer, bytes, false, place, stream);
}

um_status um_prefetch_clone(um_arena *arena, const void *clone, um_place place, um_stream stream) {
    return prefetch(arena, clone, 0, true, place, stream);
}
