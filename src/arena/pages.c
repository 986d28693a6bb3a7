/* Finds pages for an allocation or a run: among the free spans, then those kept for later, then in
 * a new slab. */
#include "arena/runs.h"

static void take_back_headroom(um_arena *arena) {
    for (size_t i = 0; arena->has_headroom && i < arena->index.count; i++)
        for (umi_span *span = arena->index.slabs[i]->owners[0]; span; span = umi_span_after(span))
            if (span->role != UMI_FREE && !span->slot_bytes && !umi_is_table(span->role))
                umi_span_resize(arena, span, umi_round_up(umi_room_for(span->used), UMI_PAGE));
    arena->has_headroom = false;
}

void umi_pages_reclaim(um_arena *arena) {
    umi_runs_release_empty(arena);
    take_back_headroom(arena);
}

um_status umi_pages_take(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                         size_t replaced, umi_span **span) {
    /* Tables get whole regions, so that their advice reaches no elements. */
    size_t unit = umi_is_table(role) ? UMI_REGION : UMI_PAGE;
    bytes = umi_round_up(bytes, unit);
    alignment = umi_max(alignment, unit);
    UMI_TRY(umi_span_take(arena, role, bytes, alignment, span));
    if (*span)
        return UM_OK;
    umi_runs_release_empty(arena);
    UMI_TRY(umi_span_take(arena, role, bytes, alignment, span));
    if (*span)
        return UM_OK;
    um_status status =
        umi_slab_add(arena, bytes + (alignment > UMI_REGION ? alignment : 0), replaced, false);
    if (status != UM_OK && (status != UM_ERROR_MEMORY || !arena->has_headroom))
        return status;
    if (status != UM_OK)
        take_back_headroom(arena);
    UMI_TRY(umi_span_take(arena, role, bytes, alignment, span));
    assert(*span || status != UM_OK);
    return *span ? UM_OK : status;
}
