/* Allocations: small ones in the slots of runs, large ones in spans of their own. */
#include "arena/loans.h"
#include "arena/runs.h"
#include "base/bulk.h"
#include "base/poison.h"

#include <stdlib.h>

static bool has_link(umi_role role) {
    return umi_link_of(role) != UMI_NO_LINK;
}

/* 0 if such an allocation needs a span of its own. */
static size_t slot_bytes_for(size_t bytes, size_t alignment) {
    return umi_room_for(bytes) <= UMI_SMALL_LIMIT && alignment <= UMI_PAGE
               ? umi_slot_bytes_for(umi_round_up(umi_room_for(bytes), alignment))
               : 0;
}

static umi_allocation allocation_in_slot(umi_span *run, uint32_t slot) {
    return (umi_allocation){umi_slot_start(run, slot), umi_slot_state(run, slot), run->role,
                            has_link(run->role) ? &run->links[slot] : NULL, run};
}

static umi_allocation allocation_in_span(umi_span *span) {
    return (umi_allocation){span->start, span->used, span->role,
                            has_link(span->role) ? &span->link : NULL, span};
}

/* What is special about an allocation that takes the place of a smaller one. */
typedef struct growth {
    size_t replaced; /* the smaller one's size */
    size_t headroom; /* bytes to keep after a large allocation, for it to grow into */
} growth;

static um_status create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                        growth grown, umi_allocation *allocation) {
    assert(role != UMI_FREE && !arena->on_device);
    size_t slot_bytes = slot_bytes_for(bytes, alignment);
    umi_span *span = NULL;
    if (slot_bytes) {
        uint32_t slot = 0;
        UMI_TRY(umi_slot_create(arena, role, bytes, slot_bytes, &span, &slot));
        *allocation = allocation_in_slot(span, slot);
    } else {
        UMI_TRY(umi_pages_take(arena, role, umi_room_for(bytes) + grown.headroom, alignment,
                               grown.replaced, &span));
        span->used = bytes;
        arena->has_headroom |= grown.headroom > 0;
        umi_count(arena, NULL, 1, 0, bytes);
        *allocation = allocation_in_span(span);
    }
    assert((uintptr_t)allocation->start % alignment == 0);
    if (allocation->link)
        *allocation->link = NULL;
    umi_unpoison(allocation->start, bytes);
    return UM_OK;
}

um_status umi_allocation_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                                umi_allocation *allocation) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    return create(arena, role, bytes, alignment, (growth){0}, allocation);
}

bool umi_allocation_find(um_arena *arena, const void *pointer, umi_allocation *allocation) {
    const umi_slab *slab = umi_slab_find(&arena->index, pointer);
    umi_span *span = slab ? umi_span_at(slab, pointer) : NULL;
    if (!span || span->role == UMI_FREE)
        return false;
    if (!span->slot_bytes) {
        *allocation = allocation_in_span(span);
        return true;
    }
    uint32_t slot = umi_slot_of(span, pointer);
    if (slot >= span->slots)
        return false;
    *allocation = allocation_in_slot(span, slot);
    return !(allocation->bytes & UMI_FREE_SLOT);
}

bool umi_allocation_resize(um_arena *arena, const umi_allocation *allocation, size_t bytes) {
    umi_span *span = allocation->span;
    if (span->slot_bytes) {
        if (umi_room_for(bytes) > span->slot_bytes)
            return false;
        umi_slot_resize(arena, span, umi_slot_of(span, allocation->start), bytes);
    } else {
        /* An allocation that grows keeps its headroom, and one that cannot give pages back keeps
         * them. */
        size_t pages = umi_round_up(umi_room_for(bytes), UMI_PAGE);
        if (pages > span->bytes || bytes < allocation->bytes)
            umi_span_resize(arena, span, pages);
        if (pages > span->bytes)
            return false;
        umi_count(arena, NULL, 0, allocation->bytes, bytes);
        span->used = bytes;
    }
    size_t common = umi_min(bytes, allocation->bytes) / UMI_SLOT_UNIT * UMI_SLOT_UNIT;
    umi_poison(allocation->start + common, allocation->bytes - common);
    umi_unpoison(allocation->start + common, bytes - common);
    return true;
}

void umi_record_attach(um_arena *arena, void **link, umi_record *record) {
    *link = record;
    arena->stats.bookkeeping_bytes += record->bytes;
}

static void free_record(um_arena *arena, const umi_allocation *allocation) {
    umi_record *record =
        umi_link_of(allocation->role) == UMI_LINKS_RECORD ? *allocation->link : NULL;
    if (!record)
        return;
    arena->stats.bookkeeping_bytes -= record->bytes;
    if (record->free_memory)
        record->free_memory(record);
    free(record);
}

static void free_alone(um_arena *arena, const umi_allocation *allocation) {
    umi_poison(allocation->start, allocation->bytes);
    if (allocation->span->slot_bytes) {
        umi_slot_free(arena, allocation->span, umi_slot_of(allocation->span, allocation->start));
    } else {
        umi_count(arena, NULL, -1, allocation->bytes, 0);
        umi_span_release(arena, allocation->span);
    }
}

void umi_allocation_free(um_arena *arena, const umi_allocation *allocation) {
    umi_allocation part;
    if (umi_link_of(allocation->role) == UMI_LINKS_RECORD) {
        umi_record *record = *allocation->link;
        if (record && record->free_allocations)
            record->free_allocations(arena, record);
        free_record(arena, allocation);
    } else if (umi_link_of(allocation->role) == UMI_LINKS_PART &&
               umi_allocation_find(arena, *allocation->link, &part)) {
        free_alone(arena, &part);
    }
    free_alone(arena, allocation);
}

void umi_allocation_free_at(um_arena *arena, const void *pointer, umi_role role) {
    umi_allocation allocation;
    if (umi_allocation_find(arena, pointer, &allocation) && allocation.start == pointer &&
        allocation.role == role)
        umi_allocation_free(arena, &allocation);
}

um_status umi_trial_start(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                          umi_trial *trial) {
    const size_t slab_bytes = arena->stats.slab_bytes;
    trial->next_slab_bytes = arena->next_slab_bytes;
    UMI_TRY(umi_allocation_create(arena, role, bytes, alignment, &trial->allocation));
    trial->added_slab = arena->stats.slab_bytes != slab_bytes;
    return UM_OK;
}

void umi_trial_undo(um_arena *arena, const umi_trial *trial) {
    umi_allocation_free(arena, &trial->allocation);
    if (!trial->added_slab)
        return;
    umi_runs_release_empty(arena);
    umi_errors_mute();
    (void)umi_slabs_trim(arena);
    umi_errors_unmute();
    arena->next_slab_bytes = trial->next_slab_bytes;
}

static um_status move(um_arena *arena, umi_allocation *allocation, size_t bytes, size_t alignment,
                      size_t kept, size_t headroom) {
    umi_allocation moved;
    size_t slab_bytes = arena->stats.slab_bytes;
    UMI_TRY(create(arena, allocation->role, bytes, alignment, (growth){allocation->bytes, headroom},
                   &moved));
    umi_copy(moved.start, allocation->start, umi_min(kept, umi_min(bytes, allocation->bytes)));
    if (moved.link)
        *moved.link = *allocation->link;
    free_alone(arena, allocation);
    *allocation = moved;
    /* An allocation that has outgrown its slab will not be back. */
    umi_errors_mute();
    if (arena->stats.slab_bytes != slab_bytes)
        (void)umi_slabs_trim(arena);
    umi_errors_unmute();
    return UM_OK;
}

/* A move that the caller can do without. */
static bool try_to_move(um_arena *arena, umi_allocation *allocation, size_t bytes, size_t alignment,
                        size_t kept, size_t headroom) {
    umi_errors_mute();
    um_status status = move(arena, allocation, bytes, alignment, kept, headroom);
    umi_errors_unmute();
    return status == UM_OK;
}

/* Whether a shrunk allocation would need half of its room or less elsewhere. */
static bool wastes_its_room(const umi_allocation *allocation, size_t bytes, size_t alignment) {
    size_t slot_bytes = slot_bytes_for(bytes, alignment);
    size_t room = allocation->span->slot_bytes ? allocation->span->slot_bytes : UMI_PAGE;
    return bytes < allocation->bytes && slot_bytes && 2 * slot_bytes <= room;
}

/* Whether the remnant of an allocation would keep a slab from serving the next such allocation, as
 * when a program reads each file into one huge buffer and shrinks that to fit. */
static bool would_pin_its_slab(const umi_allocation *allocation, size_t bytes) {
    const size_t remnant_share = 8; /* copying more costs too much for what it saves */
    return allocation->bytes > allocation->span->slab->backing.bytes / 2 &&
           bytes <= allocation->bytes / remnant_share;
}

um_status umi_allocation_reallocate(um_arena *arena, umi_allocation *allocation, size_t bytes,
                                    size_t alignment, size_t kept) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    UMI_TRY(umi_require_unlent(arena, allocation->start));
    if ((wastes_its_room(allocation, bytes, alignment) || would_pin_its_slab(allocation, bytes)) &&
        try_to_move(arena, allocation, bytes, alignment, kept, 0))
        return UM_OK;
    if (umi_allocation_resize(arena, allocation, bytes)) {
        allocation->bytes = bytes;
        return UM_OK;
    }
    /* A large allocation moves to room for half as much again, so growth in small steps takes
     * linear time. Where memory is short it takes less, while that is still worth having. */
    size_t wanted =
        slot_bytes_for(bytes, alignment) ? 0 : allocation->bytes + allocation->bytes / 2;
    for (size_t headroom = wanted - umi_min(wanted, bytes); headroom > bytes / 64; headroom /= 4)
        if (try_to_move(arena, allocation, bytes, alignment, kept, headroom))
            return UM_OK;
    return move(arena, allocation, bytes, alignment, kept, 0);
}

static umi_span *clear_span(um_arena *arena, umi_span *span) {
    umi_poison(span->start, span->bytes);
    if (!span->slot_bytes) {
        umi_allocation allocation = allocation_in_span(span);
        free_record(arena, &allocation);
        return umi_span_release(arena, span);
    }
    for (uint32_t slot = 0; umi_link_of(span->role) == UMI_LINKS_RECORD && slot < span->slots;
         slot++) {
        umi_allocation allocation = allocation_in_slot(span, slot);
        if (!(allocation.bytes & UMI_FREE_SLOT))
            free_record(arena, &allocation);
    }
    return umi_run_release(arena, span);
}

void umi_allocations_clear(um_arena *arena) {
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
