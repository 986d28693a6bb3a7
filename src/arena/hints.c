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

/* The use keeps away moves, which give advice without the lock. */
static um_status advise(umi_use *use, um_arena *arena, const void *pointer, size_t bytes,
                        um_advice advice, bool set, um_place place) {
    um_arena_stats stats = {0};
    umi_range range;
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_NOTHING));
    UMI_LOCK(arena);
    umi_allocator_report(arena->allocator, &stats);
    UMI_TRACE(set ? "advise" : "unadvise", arena, pointer ? bytes : stats.slab_bytes);
    if (!pointer && bytes)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "the pointer is NULL but the size is not; pass NULL and 0 for the whole arena");
    if (pointer)
        UMI_TRY(find_range(arena, pointer, bytes, &range));
    UMI_OPEN_GPU(arena);
    return umi_memory_advise(arena->memory, pointer ? &range : NULL, advice, set, place);
}

um_status um_advise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                    um_place place) {
    umi_use use = {0};
    return umi_use_end(&use, advise(&use, arena, pointer, bytes, advice, true, place));
}

um_status um_unadvise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                      um_place place) {
    umi_use use = {0};
    return umi_use_end(&use, advise(&use, arena, pointer, bytes, advice, false, place));
}

um_status umi_prefetch_add(um_arena *arena, umi_ranges *ranges, const void *pointer, size_t bytes) {
    umi_range range;
    if (bytes == 0)
        return UM_OK;
    UMI_LOCK(arena);
    UMI_TRY(find_range(arena, pointer, bytes, &range));
    return umi_ranges_add(ranges, range, UMI_PAGE);
}

/* The driver may keep this thread a while, so the lock is not held. */
um_status umi_prefetch_finish(um_arena *arena, um_status status, umi_ranges *ranges, um_place place,
                              um_stream stream) {
    UMI_SCOPED(umi_free_ranges) umi_ranges listed = *ranges;
    UMI_TRACE("prefetch", arena, umi_ranges_bytes(&listed));
    UMI_TRY(status);
    UMI_OPEN_GPU(arena);
    return umi_memory_prefetch(arena->memory, &listed, place, stream);
}

um_status um_prefetch(um_arena *arena, const void *pointer, size_t bytes, um_place place,
                      um_stream stream) {
    umi_use use = {0};
    umi_ranges ranges = {0};
    um_status status = umi_use_arena(&use, arena, UMI_NEED_NOTHING);
    if (status == UM_OK)
        status = umi_prefetch_add(arena, &ranges, pointer, bytes);
    return umi_use_end(&use, umi_prefetch_finish(arena, status, &ranges, place, stream));
}

um_status um_prefetch_clone(um_arena *arena, const void *clone, um_place place, um_stream stream) {
    umi_allocation found;
    UMI_TRY(umi_allocation_look_up(arena, clone, &found));
    if (found.role != UMI_CLONE)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is not a clone; pass what um_clone returned", clone);
    return um_prefetch(arena, found.start, found.bytes, place, stream);
}
