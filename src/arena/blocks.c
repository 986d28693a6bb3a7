/* Blocks: small ones in the slots of runs, large ones in spans of their own. */
#include "arena/runs.h"
#include "base/bulk.h"
#include "base/poison.h"

#include <stdlib.h>

static bool has_link(umi_role role) {
    return umi_link_of(role) != UMI_NO_LINK;
}

/* The largest size of the class that holds `bytes`, which is at least 1. */
static size_t slot_bytes_for(size_t bytes) {
    size_t step = bytes <= 16 * UMI_SLOT_UNIT ? UMI_SLOT_UNIT
                                              : (size_t)1 << (60 - __builtin_clzll(bytes - 1));
    return umi_round_up(bytes, step);
}

static umi_span **open_runs(um_arena *arena, umi_role role, size_t slot_bytes) {
    return &arena->open_runs[role][umi_slot_class(slot_bytes)];
}

static size_t side_bytes(umi_role role, size_t slot_bytes) {
    return UMI_REGION / slot_bytes * (sizeof(uint16_t) + (has_link(role) ? sizeof(void *) : 0));
}

static umi_span *release_run(um_arena *arena, umi_span *run) {
    if (!umi_run_is_full(run))
        umi_list_remove(open_runs(arena, run->role, run->slot_bytes), run);
    arena->stats.bookkeeping_bytes -= side_bytes(run->role, run->slot_bytes);
    free(run->links);
    return umi_span_release(arena, run);
}

static void release_empty_runs(um_arena *arena) {
    for (umi_role role = 0; role < UMI_ROLES; role++)
        for (unsigned size_class = 0; size_class < UMI_SMALL_CLASSES; size_class++)
            for (umi_span *run = arena->open_runs[role][size_class], *next; run; run = next) {
                next = run->next;
                if (run->live_slots == 0)
                    release_run(arena, run);
            }
}

static um_status take_span(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                           umi_span **span) {
    /* Tables get whole regions, so that their advice reaches no elements. */
    size_t unit = umi_is_table(role) ? UMI_REGION : UMI_PAGE;
    bytes = umi_round_up(bytes, unit);
    alignment = umi_max(alignment, unit);
    UMI_TRY(umi_span_take(arena, role, bytes, alignment, span));
    if (*span)
        return UM_OK;
    release_empty_runs(arena);
    UMI_TRY(umi_span_take(arena, role, bytes, alignment, span));
    if (*span)
        return UM_OK;
    UMI_TRY(umi_slab_add(arena, bytes + (alignment > UMI_REGION ? alignment : 0), false));
    return umi_span_take(arena, role, bytes, alignment, span);
}

static um_status open_run(um_arena *arena, umi_role role, size_t slot_bytes, umi_span **opened) {
    void **side = malloc(side_bytes(role, slot_bytes));
    umi_span *run = NULL;
    um_status status =
        side ? take_span(arena, role, UMI_REGION / slot_bytes * slot_bytes, UMI_PAGE, &run)
             : UMI_FAIL_HOST_MEMORY();
    if (status != UM_OK) {
        free(side);
        return status;
    }
    run->links = side;
    run->states = (uint16_t *)(side + (has_link(role) ? UMI_REGION / slot_bytes : 0));
    run->slot_bytes = (uint16_t)slot_bytes;
    run->first_free = UMI_NO_SLOT;
    arena->stats.bookkeeping_bytes += side_bytes(role, slot_bytes);
    umi_list_push(open_runs(arena, role, slot_bytes), run);
    *opened = run;
    return UM_OK;
}

static uint32_t slot_of(const umi_span *run, const char *pointer) {
    return (uint32_t)(pointer - run->start) / run->slot_bytes;
}

static umi_block block_in_slot(umi_span *run, uint32_t slot) {
    return (umi_block){run->start + (size_t)slot * run->slot_bytes, run->states[slot], run->role,
                       has_link(run->role) ? &run->links[slot] : NULL, run};
}

static umi_block block_in_span(umi_span *span) {
    return (umi_block){span->start, span->used, span->role,
                       has_link(span->role) ? &span->link : NULL, span};
}

static um_status take_slot(um_arena *arena, umi_role role, size_t bytes, size_t slot_bytes,
                           umi_block *block) {
    umi_span **runs = open_runs(arena, role, slot_bytes), *run = *runs;
    if (!run)
        UMI_TRY(open_run(arena, role, slot_bytes, &run));
    uint32_t slot = run->first_free;
    if (slot == UMI_NO_SLOT) {
        slot = slot_of(run, run->start + run->used);
        run->used += slot_bytes;
    } else {
        if (run->advised && arena->has_range_advice) {
            umi_range pages = {&run->slab->backing, run->start + slot * slot_bytes, slot_bytes};
            UMI_TRY(umi_advice_renew(arena, &pages, true, role));
        }
        run->first_free = run->states[slot] & UMI_NO_SLOT;
    }
    run->states[slot] = (uint16_t)bytes;
    run->live_slots++;
    if (umi_run_is_full(run))
        umi_list_remove(runs, run);
    *block = block_in_slot(run, slot);
    return UM_OK;
}

static void count_bytes(um_arena *arena, size_t before, size_t after) {
    arena->stats.live_bytes += after - before;
    arena->stats.peak_bytes = umi_max(arena->stats.peak_bytes, arena->stats.live_bytes);
}

um_status umi_block_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                           umi_block *block) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    size_t room = umi_max(bytes + umi_red_zone(), 1);
    if (room <= UMI_SMALL_LIMIT && alignment <= UMI_PAGE) {
        UMI_TRY(
            take_slot(arena, role, bytes, slot_bytes_for(umi_round_up(room, alignment)), block));
    } else {
        umi_span *span = NULL;
        UMI_TRY(take_span(arena, role, room, alignment, &span));
        span->used = bytes;
        *block = block_in_span(span);
    }
    if (block->link)
        *block->link = NULL;
    arena->stats.allocations++;
    count_bytes(arena, 0, bytes);
    umi_unpoison(block->start, bytes);
    return UM_OK;
}

bool umi_block_find(um_arena *arena, const void *pointer, umi_block *block) {
    const umi_slab *slab = umi_slab_find(&arena->index, pointer);
    umi_span *span = slab ? umi_span_at(slab, pointer) : NULL;
    if (!span || span->role == UMI_FREE)
        return false;
    if (!span->slot_bytes) {
        *block = block_in_span(span);
        return true;
    }
    if ((const char *)pointer >= span->start + span->used)
        return false;
    uint32_t slot = slot_of(span, pointer);
    *block = block_in_slot(span, slot);
    return !(span->states[slot] & UMI_FREE_SLOT);
}

bool umi_block_resize(um_arena *arena, const umi_block *block, size_t bytes) {
    umi_span *span = block->span;
    size_t room = umi_max(bytes + umi_red_zone(), 1);
    if (span->slot_bytes ? room > span->slot_bytes
                         : !umi_span_resize(arena, span, umi_round_up(room, UMI_PAGE)))
        return false;
    if (span->slot_bytes)
        span->states[slot_of(span, block->start)] = (uint16_t)bytes;
    else
        span->used = bytes;
    count_bytes(arena, block->bytes, bytes);
    umi_poison(block->start, block->bytes);
    umi_unpoison(block->start, bytes);
    return true;
}

static void free_slot(um_arena *arena, umi_span *run, uint32_t slot) {
    umi_span **runs = open_runs(arena, run->role, run->slot_bytes);
    if (umi_run_is_full(run))
        umi_list_push(runs, run);
    run->states[slot] = UMI_FREE_SLOT | run->first_free;
    run->first_free = (uint16_t)slot;
    /* The last run of a class stays, so that churn of one block does no work on pages. */
    if (--run->live_slots == 0 && (run->next || run->previous))
        release_run(arena, run);
}

void umi_record_attach(um_arena *arena, void **link, umi_record *record) {
    *link = record;
    arena->stats.bookkeeping_bytes += record->bytes;
}

void umi_record_free(um_arena *arena, umi_record *record) {
    arena->stats.bookkeeping_bytes -= record ? record->bytes : 0;
    if (record && record->free_memory)
        record->free_memory(record);
    free(record);
}

static void retire_record(um_arena *arena, const umi_block *block) {
    umi_record *record = umi_link_of(block->role) == UMI_LINKS_RECORD ? *block->link : NULL;
    bool keep = record && record->worth_keeping;
    umi_record_free(arena, keep ? arena->spare : record);
    if (keep)
        arena->spare = record;
}

umi_record *umi_arena_take_spare(um_arena *arena) {
    pthread_mutex_lock(&arena->lock);
    umi_record *spare = arena->spare;
    arena->spare = NULL;
    arena->stats.bookkeeping_bytes -= spare ? spare->bytes : 0;
    pthread_mutex_unlock(&arena->lock);
    return spare;
}

static void free_alone(um_arena *arena, const umi_block *block) {
    arena->stats.allocations--;
    arena->stats.live_bytes -= block->bytes;
    umi_poison(block->start, block->bytes);
    if (block->span->slot_bytes)
        free_slot(arena, block->span, slot_of(block->span, block->start));
    else
        umi_span_release(arena, block->span);
}

void umi_block_free(um_arena *arena, const umi_block *block) {
    umi_block part;
    if (umi_link_of(block->role) == UMI_LINKS_RECORD) {
        umi_record *record = *block->link;
        if (record && record->free_blocks)
            record->free_blocks(arena, record);
        retire_record(arena, block);
    } else if (umi_link_of(block->role) == UMI_LINKS_PART &&
               umi_block_find(arena, *block->link, &part)) {
        free_alone(arena, &part);
    }
    free_alone(arena, block);
}

um_status umi_block_reallocate(um_arena *arena, umi_block *block, size_t bytes, size_t alignment,
                               size_t kept) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    if (umi_block_resize(arena, block, bytes)) {
        block->bytes = bytes;
        return UM_OK;
    }
    umi_block moved;
    UMI_TRY(umi_block_create(arena, block->role, bytes, alignment, &moved));
    umi_copy(moved.start, block->start, umi_min(kept, umi_min(bytes, block->bytes)));
    if (moved.link)
        *moved.link = *block->link;
    free_alone(arena, block);
    *block = moved;
    return UM_OK;
}

void umi_block_free_at(um_arena *arena, const void *pointer, umi_role role) {
    umi_block block;
    if (umi_block_find(arena, pointer, &block) && block.start == pointer && block.role == role)
        umi_block_free(arena, &block);
}

static umi_span *clear_span(um_arena *arena, umi_span *span) {
    umi_poison(span->start, span->bytes);
    if (!span->slot_bytes) {
        umi_block block = block_in_span(span);
        retire_record(arena, &block);
        return umi_span_release(arena, span);
    }
    for (uint32_t slot = 0;
         umi_link_of(span->role) == UMI_LINKS_RECORD && slot < span->used / span->slot_bytes;
         slot++) {
        umi_block block = block_in_slot(span, slot);
        if (!(span->states[slot] & UMI_FREE_SLOT))
            retire_record(arena, &block);
    }
    return release_run(arena, span);
}

void umi_blocks_clear(um_arena *arena) {
    umi_known_clear(arena);
    for (size_t i = 0; i < arena->index.count; i++)
        for (umi_span *span = arena->index.slabs[i]->owners[0]; span; span = umi_span_after(span))
            if (span->role != UMI_FREE)
                span = clear_span(arena, span);
    arena->stats.allocations = arena->stats.live_bytes = 0;
}
