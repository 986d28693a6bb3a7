/* Prefetches parts of an arena. */
#include "arena/locate.h"
#include "arena/state.h"
#include "base/array.h"
#include "base/trace.h"
#include "base/views.h"

#include <stdlib.h>

static um_status start(um_arena *arena, const umi_ranges *ranges, um_place place,
                       um_stream stream) {
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    um_status status = umi_gpu_refuse_capture(stream, "a prefetch");
    if (status == UM_OK)
        status = arena->kind->prefetch(ranges->items, ranges->count, place, stream);
    umi_gpu_close(&scope);
    return status;
}

/* Takes the arena locked, and unlocks it before the call, which may keep this thread a while. */
static um_status finish(um_arena *arena, um_status status, umi_ranges *ranges, um_place place,
                        um_stream stream) {
    bool honoured = false;
    if (status == UM_OK)
        status = umi_hint_admit(arena, &place, &honoured);
    arena->has_prefetched |= honoured;
    if (honoured && place.kind == UM_PLACE_GPU && place.id == arena->home.device)
        umi_budget_note_sent(arena, ranges);
    umi_arena_unlock(arena);
    umi_trace_begin("prefetch", arena->name, umi_ranges_bytes(ranges));
    if (honoured)
        status = start(arena, ranges, place, stream);
    umi_trace_end();
    UMI_FREE_ITEMS(ranges, items);
    return status;
}

static um_status add(um_arena *arena, umi_ranges *ranges, const void *pointer, size_t bytes) {
    umi_allocation allocation;
    umi_range range;
    UMI_TRY(umi_hint_range(arena, pointer, bytes, &allocation, &range));
    return umi_ranges_add(ranges, range, UMI_PAGE);
}

um_status um_prefetch(um_arena *arena, const void *pointer, size_t bytes, um_place place,
                      um_stream stream) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_ranges ranges = {0};
    return finish(arena, bytes ? add(arena, &ranges, pointer, bytes) : UM_OK, &ranges, place,
                  stream);
}

static um_status add_rows(um_arena *arena, umi_ranges *ranges, const um_rows *rows,
                          size_t extent_bytes, size_t first, size_t count) {
    if (first > rows->count || count > rows->count - first)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%zu rows from row %zu are more than the %zu there are",
                        count, first, rows->count);
    if (count == 0)
        return UM_OK;
    if (um_has_table_(rows))
        UMI_TRY(add(arena, ranges, (void **)rows->table + first, count * sizeof(void *)));
    if (extent_bytes && umi_slab_find(&arena->index, rows->lengths)) {
        size_t size = extent_bytes / (rows->count + um_has_offsets_(rows));
        UMI_TRY(add(arena, ranges, (const char *)rows->lengths + first * size,
                    (count + um_has_offsets_(rows)) * size));
    }
    for (size_t i = first; i < first + count; i++) {
        size_t bytes = 0;
        UMI_TRY(umi_check_length(rows, i));
        UMI_TRY(umi_bytes(umi_length_at(rows, i), rows->element_size, &bytes));
        um_status status = bytes ? add(arena, ranges, um_row_at_(rows, i).start, bytes) : UM_OK;
        if (status != UM_OK)
            return UMI_FAIL(status, "row %zu: %s", i, um_error());
    }
    return UM_OK;
}

um_status um_prefetch_rows(um_arena *arena, um_rows rows, size_t first, size_t count,
                           um_place place, um_stream stream) {
    umi_view_sizes sizes;
    umi_hold extents = {0};
    UMI_TRY(umi_view_measure(&rows, &sizes));
    UMI_TRY(umi_require_readable(rows.table, sizes.data,
                                 um_has_table_(&rows) ? "the row table" : "values"));
    UMI_TRY(umi_require_readable(rows.lengths, sizes.extents, umi_extents_name(&rows)));
    UMI_TRY(umi_arena_hold_owner(sizes.extents ? rows.lengths : NULL, &extents));
    umi_ranges ranges = {0};
    um_status status = umi_arena_lock(arena);
    if (status == UM_OK)
        status = finish(arena, add_rows(arena, &ranges, &rows, sizes.extents, first, count),
                        &ranges, place, stream);
    umi_arena_release(&extents);
    return status;
}

static um_status add_clone(um_arena *arena, umi_ranges *ranges, const void *clone) {
    umi_allocation allocation;
    UMI_TRY(umi_allocation_require(arena, clone, &allocation));
    if (allocation.role != UMI_CLONE)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is not a clone; pass what um_clone returned", clone);
    return add(arena, ranges, allocation.start, allocation.bytes);
}

um_status um_prefetch_clone(um_arena *arena, const void *clone, um_place place, um_stream stream) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_ranges ranges = {0};
    return finish(arena, add_clone(arena, &ranges, clone), &ranges, place, stream);
}
