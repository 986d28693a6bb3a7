/* Blocks: small ones in the slots of runs, large ones in spans of their own. */
#include "arena/loans.h"
#include "arena/runs.h"
#include "base/bulk.h"
#include "base/poison.h"

#include <stdlib.h>

static bool has_link(umi_role role) {
    return umi_link_of(role) != UMI_NO_LINK;
}

/* 0 if such a block needs a span of its own. */
static size_t slot_bytes_for(size_t bytes, size_t alignment) {
    return umi_room_for(bytes) <= UMI_SMALL_LIMIT && alignment <= UMI_PAGE
               ? umi_slot_bytes_for(umi_round_up(umi_room_for(bytes), alignment))
               : 0;
}

static umi_block block_in_slot(umi_span *run, uint32_t slot) {
    return (umi_block){umi_slot_start(run, slot), umi_slot_state(run, slot), run->role,
                       has_link(run->role) ? &run->links[slot] : NULL, run};
}

static umi_block block_in_span(umi_span *span) {
    return (umi_block){span->start, span->used, span->role,
                       has_link(span->role) ? &span->link : NULL, span};
}

/* What is special about a block that takes the place of a smaller one. */
typedef struct growth {
    size_t replaced; /* the smaller one's size */
    size_t headroom; /* bytes to keep after a large block, for it to grow into */
} growth;

static um_status create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                        growth grown, umi_block *block) {
    assert(role != UMI_FREE && !arena->on_device);
    size_t slot_bytes = slot_bytes_for(bytes, alignment);
    umi_span *span = NULL;
    if (slot_bytes) {
        uint32_t slot = 0;
        UMI_TRY(umi_slot_create(arena, role, bytes, slot_bytes, &span, &slot));
        *block = block_in_slot(span, slot);
    } else {
        UMI_TRY(umi_pages_take(arena, role, umi_room_for(bytes) + grown.headroom, alignment,
                               grown.replaced, &span));
        span->used = bytes;
        arena->has_headroom |= grown.headroom > 0;
        umi_count(arena, NULL, 1, 0, bytes);
        *block = block_in_span(span);
    }
    assert((uintptr_t)block->start % alignment == 0);
    if (block->link)
        *block->link = NULL;
    umi_unpoison(block->start, bytes);
    return UM_OK;
}

um_status umi_block_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                           umi_block *block) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    return create(arena, role, bytes, alignment, (growth){0}, block);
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
    uint32_t slot = umi_slot_of(span, pointer);
    if (slot >= span->slots)
        return false;
    *block = block_in_slot(span, slot);
    return !(block->bytes & UMI_FREE_SLOT);
}

bool umi_block_resize(um_arena *arena, const umi_block *block, size_t bytes) {
    umi_span *span = block->span;
    if (span->slot_bytes) {
        if (umi_room_for(bytes) > span->slot_bytes)
            return false;
        umi_slot_resize(arena, span, umi_slot_of(span, block->start), bytes);
    } else {
        /* A block that grows keeps its headroom, and one that cannot give pages back keeps them. */
        size_t pages = umi_round_up(umi_room_for(bytes), UMI_PAGE);
        if (pages > span->bytes || bytes < block->bytes)
            umi_span_resize(arena, span, pages);
        if (pages > span->bytes)
            return false;
        umi_count(arena, NULL, 0, block->bytes, bytes);
        span->used = bytes;
    }
    size_t common = umi_min(bytes, block->bytes) / UMI_SLOT_UNIT * UMI_SLOT_UNIT;
    umi_poison(block->start + common, block->bytes - common);
    umi_unpoison(block->start + common, bytes - common);
    return true;
}

void umi_record_attach(um_arena *arena, void **link, umi_record *record) {
    *link = record;
    arena->stats.bookkeeping_bytes += record->bytes;
}

static void free_record(um_arena *arena, const umi_block *block) {
    umi_record *record = umi_link_of(block->role) == UMI_LINKS_RECORD ? *block->link : NULL;
    if (!record)
        return;
    arena->stats.bookkeeping_bytes -= record->bytes;
    if (record->free_memory)
        record->free_memory(record);
    free(record);
}

static void free_alone(um_arena *arena, const umi_block *block) {
    umi_poison(block->start, block->bytes);
    if (block->span->slot_bytes) {
        umi_slot_free(arena, block->span, umi_slot_of(block->span, block->start));
    } else {
        umi_count(arena, NULL, -1, block->bytes, 0);
        umi_span_release(arena, block->span);
    }
}

void umi_block_free(um_arena *arena, const umi_block *block) {
    umi_block part;
    if (umi_link_of(block->role) == UMI_LINKS_RECORD) {
        umi_record *record = *block->link;
        if (record && record->free_blocks)
            record->free_blocks(arena, record);
        free_record(arena, block);
    } else if (umi_link_of(block->role) == UMI_LINKS_PART &&
               umi_block_find(arena, *block->link, &part)) {
        free_alone(arena, &part);
    }
    free_alone(arena, block);
}

void umi_block_free_at(um_arena *arena, const void *pointer, umi_role role) {
    umi_block block;
    if (umi_block_find(arena, pointer, &block) && block.start == pointer && block.role == role)
        umi_block_free(arena, &block);
}

um_status umi_trial_start(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                          umi_trial *trial) {
    const size_t slab_bytes = arena->stats.slab_bytes;
    trial->next_slab_bytes = arena->next_slab_bytes;
    UMI_TRY(umi_block_create(arena, role, bytes, alignment, &trial->block));
    trial->added_slab = arena->stats.slab_bytes != slab_bytes;
    return UM_OK;
}

void umi_trial_undo(um_arena *arena, const umi_trial *trial) {
    umi_block_free(arena, &trial->block);
    if (!trial->added_slab)
        return;
    umi_runs_release_empty(arena);
    umi_errors_mute();
    (void)umi_slabs_trim(arena);
    umi_errors_unmute();
    arena->next_slab_bytes = trial->next_slab_bytes;
}

static um_status move(um_arena *arena, umi_block *block, size_t bytes, size_t alignment,
                      size_t kept, size_t headroom) {
    umi_block moved;
    size_t slab_bytes = arena->stats.slab_bytes;
    UMI_TRY(create(arena, block->role, bytes, alignment, (growth){block->bytes, headroom}, &moved));
    umi_copy(moved.start, block->start, umi_min(kept, umi_min(bytes, block->bytes)));
    if (moved.link)
        *moved.link = *block->link;
    free_alone(arena, block);
    *block = moved;
    /* A block that has outgrown its slab will not be back. */
    umi_errors_mute();
    if (arena->stats.slab_bytes != slab_bytes)
        (void)umi_slabs_trim(arena);
    umi_errors_unmute();
    return UM_OK;
}

/* A move that the caller can do without. */
static bool try_to_move(um_arena *arena, umi_block *block, size_t bytes, size_t alignment,
                        size_t kept, size_t headroom) {
    umi_errors_mute();
    um_status status = move(arena, block, bytes, alignment, kept, headroom);
    umi_errors_unmute();
    return status == UM_OK;
}

/* Whether a shrunk block would need half of its room or less elsewhere. */
static bool wastes_its_room(const umi_block *block, size_t bytes, size_t alignment) {
    size_t slot_bytes = slot_bytes_for(bytes, alignment);
    size_t room = block->span->slot_bytes ? block->span->slot_bytes : UMI_PAGE;
    return bytes < block->bytes && slot_bytes && 2 * slot_bytes <= room;
}

/* Whether the remnant of a block would keep a slab from serving the next such block, as when a
 * program reads each file into one huge buffer and shrinks that to fit. */
static bool would_pin_its_slab(const umi_block *block, size_t bytes) {
    const size_t remnant_share = 8; /* copying more costs too much for what it saves */
    return block->bytes > block->span->slab->backing.bytes / 2 &&
           bytes <= block->bytes / remnant_share;
}

um_status umi_block_reallocate(um_arena *arena, umi_block *block, size_t bytes, size_t alignment,
                               size_t kept) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    UMI_TRY(umi_require_unlent(arena, block->start));
    if ((wastes_its_room(block, bytes, alignment) || would_pin_its_slab(block, bytes)) &&
        try_to_move(arena, block, bytes, alignment, kept, 0))
        return UM_OK;
    if (umi_block_resize(arena, block, bytes)) {
        block->bytes = bytes;
        return UM_OK;
    }
    /* A large block moves to room for half as much again, so growth in small steps takes linear
     * time. Where memory is short it takes less, while that is still worth having. */
    size_t wanted = slot_bytes_for(bytes, alignment) ? 0 : block->bytes + block->bytes / 2;
    for (size_t headroom = wanted - umi_min(wanted, bytes); headroom > bytes / 64; headroom /= 4)
        if (try_to_move(arena, block, bytes, alignment, kept, headroom))
            return UM_OK;
    return move(arena, block, bytes, alignment, kept, 0);
}

static umi_span *clear_span(um_arena *arena, umi_span *span) {
    umi_poison(span->start, span->bytes);
    if (!span->slot_bytes) {
        umi_block block = block_in_span(span);
        free_record(arena, &block);
        return umi_span_release(arena, span);
    }
    for (uint32_t slot = 0; umi_link_of(span->role) == UMI_LINKS_RECORD && slot < span->slots;
         slot++) {
        umi_block block = block_in_slot(span, slot);
        if (!(block.bytes & UMI_FREE_SLOT))
            free_record(arena, &block);
    }
    return umi_run_release(arena, span);
}

void umi_blocks_clear(um_arena *arena) {
    umi_known_clear(arena);
    umi_lanes_pause(arena);
    umi_lanes_report(arena);
    for (size_t i = 0; i < arena->index.count; i++)
        for (umi_span *span = arena->index.slabs[i]->owners[0]; span; span = umi_span_after(span))
            if (span->role != UMI_FREE)
                span = clear_span(arena, span);
    arena->stats.allocations = arena->stats.live_bytes = arena->late_frees.count = 0;
    umi_lanes_resume(arena);
}
