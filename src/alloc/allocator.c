/* Allocations: small ones in the slots of runs, large ones in spans of their own. */
#include "state.h"

#include <stdlib.h>

/* Pages */

static void take_back_headroom(umi_allocator *allocator) {
    if (!allocator->has_headroom)
        return;
    UMI_EACH_SPAN (allocator, span) {
        if (span->role != UMI_FREE && !span->slot_bytes &&
            !umi_is_among(span->role, UMI_TABLE_ROLES))
            umi_span_resize(allocator, span, umi_round_up(umi_room_for(span->used), UMI_PAGE));
    }
    allocator->has_headroom = false;
}

/* Looks among the free spans, then the empty runs, then in a new slab, and last in the headroom. */
static um_status take_pages(umi_allocator *allocator, umi_role role, size_t bytes, size_t alignment,
                            size_t replaced, umi_span **span) {
    /* Tables get whole regions, so that their advice reaches no elements. */
    size_t unit = umi_is_among(role, UMI_TABLE_ROLES) ? UMI_REGION : UMI_PAGE;
    bytes = umi_round_up(bytes, unit);
    alignment = umi_max(alignment, unit);
    UMI_TRY(umi_span_take(allocator, role, bytes, alignment, span));
    if (*span)
        return UM_OK;
    umi_runs_release_empty(allocator);
    UMI_TRY(umi_span_take(allocator, role, bytes, alignment, span));
    if (*span)
        return UM_OK;
    um_status status =
        umi_slab_add(allocator, bytes + (alignment > UMI_REGION ? alignment : 0), replaced, false);
    if (status != UM_OK && (status != UM_ERROR_MEMORY || !allocator->has_headroom))
        return status;
    if (status != UM_OK)
        take_back_headroom(allocator);
    UMI_TRY(umi_span_take(allocator, role, bytes, alignment, span));
    assert(*span || status != UM_OK);
    return *span ? UM_OK : status;
}

/* Slots */

/* The largest size in the class of slots that such an allocation gets, or 0 if it gets none. */
static size_t slot_bytes_for(size_t bytes, size_t alignment) {
    const size_t room = umi_slot_room(bytes, alignment);
    return umi_round_up(room, room <= 16 * UMI_SLOT_UNIT
                                  ? UMI_SLOT_UNIT
                                  : (size_t)1 << (60 - __builtin_clzll(room - 1)));
}

static umi_allocation describe(umi_span *span, uint32_t slot) {
    void **tag = !umi_is_among(span->role, UMI_TAGGED_ROLES) ? NULL
                 : span->slot_bytes                          ? &span->tags[slot]
                                                             : &span->tag;
    return (umi_allocation){.start = umi_slot_start(span, slot),
                            .bytes = span->slot_bytes ? umi_slot_state(span, slot) : span->used,
                            .role = span->role,
                            .tag = tag,
                            .backing = &span->slab->backing,
                            .span = span};
}

static bool take_from_bin(umi_allocator *allocator, umi_cache *cache, umi_role role, size_t bytes,
                          size_t slot_bytes, umi_allocation *allocation) {
    umi_cache_lock(cache);
    umi_span *run = umi_bin_run(umi_bin_for(allocator, cache, role, slot_bytes));
    if (run) {
        *allocation = describe(run, umi_slot_take(run, bytes));
        umi_count(allocator, cache, 1, 0, bytes);
    }
    umi_cache_unlock(cache);
    return run != NULL;
}

static um_status add_run(umi_allocator *allocator, umi_cache *cache, umi_role role,
                         size_t slot_bytes) {
    const size_t slots = UMI_REGION / slot_bytes;
    umi_span *run = NULL;
    void **tables = malloc(umi_run_table_bytes(role, slots));
    um_status status = tables ? take_pages(allocator, role, slots * slot_bytes, UMI_PAGE, 0, &run)
                              : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK)
        umi_run_start(allocator, run, slot_bytes, tables, cache);
    else
        free(tables);
    return status;
}

/* Another thread of the same cache may use up a new run first. */
static um_status take_slot(umi_allocator *allocator, umi_role role, size_t bytes, size_t slot_bytes,
                           umi_allocation *allocation) {
    umi_cache *cache = role == UMI_PLAIN ? umi_cache_of_this_thread(allocator) : NULL;
    um_status status = UM_OK;
    for (; status == UM_OK; status = add_run(allocator, cache, role, slot_bytes))
        if (take_from_bin(allocator, cache, role, bytes, slot_bytes, allocation))
            return UM_OK;
    /* The allocator is not full while other threads' runs have room. */
    UMI_EACH_CACHE (allocator, other)
        if (cache && take_from_bin(allocator, other, role, bytes, slot_bytes, allocation))
            return UM_OK;
    return status;
}

/* Gives a slot a new size, or frees it. False if a thread cache has freed it since it was found. */
static bool change_slot(umi_allocator *allocator, const umi_allocation *allocation, bool frees,
                        size_t bytes) {
    umi_span *run = allocation->span;
    const uint32_t slot = umi_slot_of(run, allocation->start);
    umi_cache_lock(run->cache);
    const uint16_t state = umi_slot_state(run, slot);
    if (!(state & UMI_FREE_SLOT)) {
        umi_count(allocator, run->cache, frees ? -1 : 0, state, bytes);
        if (frees)
            umi_slot_put(run, slot);
        else
            umi_slot_set_state(run, slot, bytes);
    }
    umi_cache_unlock(run->cache);
    return !(state & UMI_FREE_SLOT);
}

/* Allocations */

/* What is special about an allocation that takes the place of a smaller one. */
typedef struct growth {
    size_t replaced; /* the smaller one's size */
    size_t headroom; /* bytes to keep after a large allocation, for it to grow into */
} growth;

static um_status take(umi_allocator *allocator, umi_role role, size_t bytes, size_t alignment,
                      growth grown, umi_allocation *allocation) {
    assert(role != UMI_FREE);
    const size_t slot_bytes = slot_bytes_for(bytes, alignment);
    if (slot_bytes) {
        UMI_TRY(take_slot(allocator, role, bytes, slot_bytes, allocation));
    } else {
        umi_span *span = NULL;
        UMI_TRY(take_pages(allocator, role, umi_room_for(bytes) + grown.headroom, alignment,
                           grown.replaced, &span));
        span->used = bytes;
        allocator->has_headroom |= grown.headroom > 0;
        umi_count(allocator, NULL, 1, 0, bytes);
        *allocation = describe(span, 0);
    }
    assert((uintptr_t)allocation->start % alignment == 0);
    if (allocation->tag)
        *allocation->tag = NULL;
    umi_unpoison(allocation->start, bytes);
    return UM_OK;
}

um_status umi_alloc_take(umi_allocator *allocator, umi_role role, size_t bytes, size_t alignment,
                         umi_allocation *allocation) {
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    return take(allocator, role, bytes, alignment, (growth){0}, allocation);
}

static bool is_live(const umi_allocation *allocation) {
    return !allocation->span->slot_bytes || !(allocation->bytes & UMI_FREE_SLOT);
}

bool umi_alloc_find(const umi_allocator *allocator, const void *pointer,
                    umi_allocation *allocation) {
    const umi_slab *slab = umi_slab_at(allocator, pointer);
    umi_span *span = slab ? umi_span_at(slab, pointer) : NULL;
    if (!span || span->role == UMI_FREE)
        return false;
    *allocation = describe(span, umi_slot_of(span, pointer));
    return is_live(allocation);
}

bool umi_alloc_release(umi_allocator *allocator, const umi_allocation *allocation) {
    umi_span *span = allocation->span;
    assert(!umi_alloc_is_busy(allocation));
    umi_poison(allocation->start, allocation->bytes);
    if (span->slot_bytes) {
        umi_memory_recycle((umi_range){allocation->backing, allocation->start, span->slot_bytes});
        return change_slot(allocator, allocation, true, 0);
    }
    umi_count(allocator, NULL, -1, allocation->bytes, 0);
    umi_span_release(allocator, span);
    return true;
}

static bool resize_in_place(umi_allocator *allocator, umi_allocation *allocation, size_t bytes) {
    umi_span *span = allocation->span;
    if (span->slot_bytes) {
        if (umi_room_for(bytes) > span->slot_bytes)
            return false;
        change_slot(allocator, allocation, false, bytes);
    } else {
        /* An allocation that grows keeps its headroom, and one that cannot give pages back keeps
         * them. */
        size_t pages = umi_round_up(umi_room_for(bytes), UMI_PAGE);
        if (pages > span->bytes || bytes < allocation->bytes)
            umi_span_resize(allocator, span, pages);
        if (pages > span->bytes)
            return false;
        umi_count(allocator, NULL, 0, allocation->bytes, bytes);
        span->used = bytes;
    }
    size_t common = umi_min(bytes, allocation->bytes) / UMI_SLOT_UNIT * UMI_SLOT_UNIT;
    umi_poison(allocation->start + common, allocation->bytes - common);
    umi_unpoison(allocation->start + common, bytes - common);
    allocation->bytes = bytes;
    return true;
}

static um_status relocate(umi_allocator *allocator, umi_allocation *allocation, size_t bytes,
                          size_t alignment, size_t kept, size_t headroom) {
    umi_allocation moved;
    const size_t slab_bytes = allocator->slab_bytes;
    UMI_TRY(take(allocator, allocation->role, bytes, alignment,
                 (growth){allocation->bytes, headroom}, &moved));
    umi_copy(moved.start, allocation->start, umi_min(kept, umi_min(bytes, allocation->bytes)));
    if (moved.tag)
        *moved.tag = *allocation->tag;
    umi_alloc_release(allocator, allocation);
    *allocation = moved;
    if (allocator->slab_bytes != slab_bytes) /* one that has outgrown its slab will not be back */
        umi_slabs_remove_empty(allocator);
    return UM_OK;
}

/* Whether a shrunk allocation would need half of its room or less elsewhere. */
static bool wastes_its_room(const umi_allocation *allocation, size_t bytes, size_t alignment) {
    size_t slot_bytes = slot_bytes_for(bytes, alignment);
    size_t room = allocation->span->slot_bytes ? allocation->span->slot_bytes : UMI_PAGE;
    return bytes < allocation->bytes && slot_bytes && 2 * slot_bytes <= room;
}

/* Whether the remnant of an allocation would keep a slab from serving the next such allocation, as
 * when a program reads each file into one huge buffer and shrinks that to fit. */
static bool would_block_its_slab(const umi_allocation *allocation, size_t bytes) {
    const size_t remnant_share = 8; /* copying more costs too much for what it saves */
    return allocation->bytes > allocation->backing->bytes / 2 &&
           bytes <= allocation->bytes / remnant_share;
}

um_status umi_alloc_resize(umi_allocator *allocator, umi_allocation *allocation, size_t bytes,
                           size_t alignment, size_t kept) {
    assert(!umi_alloc_is_busy(allocation));
    UMI_TRY(umi_bytes(bytes, 1, &bytes));
    if ((wastes_its_room(allocation, bytes, alignment) ||
         would_block_its_slab(allocation, bytes)) &&
        UMI_QUIETLY(relocate(allocator, allocation, bytes, alignment, kept, 0)) == UM_OK)
        return UM_OK;
    if (resize_in_place(allocator, allocation, bytes))
        return UM_OK;
    /* A large allocation moves to room for half as much again, so growth in small steps takes
     * linear time. Where memory is short it takes less, while that is still worth having. */
    size_t wanted = umi_slot_room(bytes, alignment) ? 0 : allocation->bytes + allocation->bytes / 2;
    for (size_t headroom = wanted - umi_min(wanted, bytes); headroom > bytes / 64; headroom /= 4)
        if (UMI_QUIETLY(relocate(allocator, allocation, bytes, alignment, kept, headroom)) == UM_OK)
            return UM_OK;
    return relocate(allocator, allocation, bytes, alignment, kept, 0);
}

/* Pins. A thread cache sees only the span's count, and leaves a run that has any alone. */

/* In an allocation's count of pins. */
#define RELEASE_PUT_OFF (UINT32_C(1) << 31)

static uint32_t *pins_of(const umi_allocation *allocation) {
    return &allocation->span->pins[umi_slot_of(allocation->span, allocation->start)];
}

static void count_pin(const umi_allocation *allocation, int change) {
    umi_span *span = allocation->span;
    *pins_of(allocation) += (uint32_t)change;
    umi_cache_lock(span->cache);
    span->pin_count += (size_t)change;
    umi_cache_unlock(span->cache);
}

um_status umi_alloc_pin(const umi_allocation *allocation) {
    umi_span *span = allocation->span;
    if (!span->pins && !(span->pins = calloc(umi_max(span->slots, 1), sizeof *span->pins)))
        return UMI_FAIL_HOST_MEMORY();
    count_pin(allocation, 1);
    return UM_OK;
}

bool umi_alloc_unpin(const umi_allocation *allocation) {
    assert(umi_alloc_is_busy(allocation));
    count_pin(allocation, -1);
    const bool is_due = *pins_of(allocation) == RELEASE_PUT_OFF;
    if (is_due)
        *pins_of(allocation) = 0;
    if (allocation->span->pin_count == 0) {
        free(allocation->span->pins);
        allocation->span->pins = NULL;
    }
    return is_due;
}

void umi_alloc_put_off_release(const umi_allocation *allocation) {
    assert(umi_alloc_is_busy(allocation));
    *pins_of(allocation) |= RELEASE_PUT_OFF;
}

bool umi_alloc_is_busy(const umi_allocation *allocation) {
    return allocation->span->pins && *pins_of(allocation) > 0;
}

/* The whole */

bool umi_alloc_next(const umi_allocator *allocator, umi_role_set wanted,
                    umi_allocation *allocation) {
    umi_span *span = allocation->span;
    uint32_t slot = span ? umi_slot_of(span, allocation->start) + 1 : 0;
    if (!span && allocator->roles_had & wanted)
        span = umi_first_span(allocator->slabs);
    for (; span; span = umi_next_span(span), slot = 0) {
        const size_t reached = span->slot_bytes ? span->used / span->slot_bytes : 1;
        while (umi_is_among(span->role, wanted) && slot < reached) {
            const umi_allocation next = describe(span, slot++);
            if (is_live(&next)) {
                *allocation = next;
                return true;
            }
        }
    }
    return false;
}

um_status umi_alloc_list_ranges(const umi_allocator *allocator, umi_role_set wanted, size_t gap,
                                umi_ranges *ranges) {
    if (!(allocator->roles_had & wanted))
        return UM_OK;
    size_t bridged = 0;
    UMI_EACH_SPAN (allocator, span) {
        if (span->used == 0)
            continue;
        const umi_range range = {&span->slab->backing, span->start,
                                 umi_round_up(span->used, UMI_SLOT_UNIT)};
        if (umi_is_among(span->role, wanted))
            UMI_TRY(umi_ranges_add(ranges, range, bridged));
        bridged =
            umi_is_among(span->role, wanted) ? gap : 0; /* never bridge a span that was left out */
    }
    return UM_OK;
}

umi_checkpoint umi_allocator_checkpoint(umi_allocator *allocator) {
    umi_caches_report(allocator);
    return (umi_checkpoint){allocator->slab_bytes, allocator->peak_bytes};
}

void umi_allocator_rewind(umi_allocator *allocator, const umi_checkpoint *checkpoint) {
    umi_caches_report(allocator);
    allocator->peak_bytes = umi_max(checkpoint->peak_bytes, allocator->live_bytes);
    if (allocator->slab_bytes == checkpoint->slab_bytes)
        return;
    umi_runs_release_empty(allocator);
    umi_slabs_remove_empty(allocator);
}

void umi_allocator_clear(umi_allocator *allocator, bool may_be_named) {
    umi_caches_pause(allocator);
    umi_caches_report(allocator);
    UMI_EACH_SPAN (allocator, span) {
        if (span->role == UMI_FREE)
            continue;
        span->slab->may_be_named |=
            may_be_named && span->role == UMI_PLAIN && (!span->slot_bytes || span->live_slots);
        umi_poison(span->start, span->bytes);
        span = umi_span_release(allocator, span);
    }
    allocator->allocations = allocator->live_bytes = 0;
    allocator->roles_had = 0;
    for (umi_slab *slab = allocator->slabs, *next; slab; slab = next) {
        next = slab->next;
        if (slab->may_be_named)
            umi_slab_remove(allocator, slab);
    }
    umi_caches_resume(allocator);
}

/* Purges the whole pages of each stretch of free slots. */
static void purge_run(const umi_span *run) {
    for (uint32_t first = 0, end = 0; first < run->slots; first = ++end) {
        while (end < run->slots && umi_slot_state(run, end) & UMI_FREE_SLOT)
            end++;
        const size_t from = umi_round_up((size_t)first * run->slot_bytes, UMI_PAGE);
        const size_t to = end == run->slots ? run->bytes : end * run->slot_bytes & ~(UMI_PAGE - 1);
        if (from < to)
            umi_memory_purge((umi_range){&run->slab->backing, run->start + from, to - from});
    }
}

void umi_allocator_trim(umi_allocator *allocator) {
    umi_caches_pause(allocator);
    umi_runs_release_empty(allocator);
    take_back_headroom(allocator);
    umi_slabs_remove_empty(allocator);
    UMI_EACH_SPAN (allocator, span) {
        if (!span->slab->reserved && span->role == UMI_FREE)
            umi_memory_purge((umi_range){&span->slab->backing, span->start, span->bytes});
        else if (!span->slab->reserved && span->live_slots < span->slots)
            purge_run(span);
    }
    umi_caches_resume(allocator);
}

void umi_allocator_report(umi_allocator *allocator, um_arena_stats *stats) {
    umi_caches_report(allocator);
    stats->allocations = allocator->allocations;
    stats->live_bytes = allocator->live_bytes;
    stats->peak_bytes = allocator->peak_bytes;
    stats->slabs = allocator->slab_count;
    stats->slab_bytes = allocator->slab_bytes;
    stats->bookkeeping_bytes += allocator->bookkeeping_bytes;
}

um_status umi_allocator_create(umi_memory *memory, void *owner, size_t limit, size_t reserve,
                               umi_allocator **allocator) {
    umi_allocator *made = calloc(1, sizeof *made);
    if (!made)
        return UMI_FAIL_HOST_MEMORY();
    made->owner = owner;
    made->memory = memory;
    made->limit = limit;
    made->bookkeeping_bytes = sizeof *made;
    made->reserve = reserve;
    *allocator = made;
    return UM_OK;
}

void umi_allocator_destroy(umi_allocator *allocator) {
    while (allocator->slabs)
        umi_slab_remove(allocator, allocator->slabs);
    assert(allocator->bookkeeping_bytes == sizeof *allocator);
    free(allocator);
}
