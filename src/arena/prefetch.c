/* Prefetches parts of an arena. */
#include "arena/locate.h"
#include "arena/state.h"
#include "base/trace.h"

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
    free(ranges->items);
    return status;
}

static um_status add(um_arena *arena, umi_ranges *ranges, const void *pointer, size_t bytes) {
    umi_block block;
    umi_range range;
    UMI_TRY(umi_hint_range(arena, pointer, bytes, &block, &range));
    return umi_ranges_add(ranges, range, UMI_PAGE);
}

um_status um_prefetch(um_arena *arena, const void *pointer, size_t bytes, um_place place,
                      um_stream stream) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_ranges ranges = {0};
    return finish(arena, bytes ? add(arena, &ranges, pointer, bytes) : UM_OK, &ranges, place,
                  stream);
}

static um_status add_rows(um_arena *arena, umi_ranges *ranges, const um_rows *rows, size_t first,
                          size_t count) {
    if (first > rows->count || count > rows->count - first)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%zu rows from row %zu are more than the %zu there are",
                        count, first, rows->count);
    if (count == 0)
        return UM_OK;
    void *const *table = rows->table;
    UMI_TRY(add(arena, ranges, table + first, count * sizeof *table));
    if (rows->lengths && umi_slab_find(&arena->index, rows->lengths))
        UMI_TRY(add(arena, ranges, rows->lengths + first, count * sizeof *rows->lengths));
    for (size_t i = first; i < first + count; i++) {
        size_t bytes = 0;
        UMI_TRY(umi_bytes(umi_row_length(rows, i), rows->element_size, &bytes));
        um_status status = bytes ? add(arena, ranges, table[i], bytes) : UM_OK;
        if (status != UM_OK)
            return UMI_FAIL(status, "row %zu: %s", i, um_error());
    }
    return UM_OK;
}

um_status um_prefetch_rows(um_arena *arena, um_rows rows, size_t first, size_t count,
                           um_place place, um_stream stream) {
    UMI_TRY(umi_require_readable_rows(&rows));
    UMI_TRY(umi_arena_lock(arena));
    umi_ranges ranges = {0};
    return finish(arena, add_rows(arena, &ranges, &rows, first, count), &ranges, place, stream);
}

static um_status add_clone(um_arena *arena, umi_ranges *ranges, const void *clone) {
    umi_block block;
    UMI_TRY(umi_block_require(arena, clone, &block));
    if (block.role != UMI_CLONE)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is not a clone; pass what um_clone returned", clone);
    return add(arena, ranges, block.start, block.bytes);
}

um_status um_prefetch_clone(um_arena *arena, const void *clone, um_place place, um_stream stream) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_ranges ranges = {0};
    return finish(arena, add_clone(arena, &ranges, clone), &ranges, place, stream);
}
