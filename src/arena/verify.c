/* Counts an arena afresh from its slabs, and compares that with its lists and statistics. */
#include "arena/verify.h"

#include "arena/owners.h"
#include "arena/runs.h"

#define RULE(condition)                                                                            \
    UMI_TRY((condition) ? UM_OK                                                                    \
                        : UMI_FAIL(UM_ERROR_POINTER, "an arena's bookkeeping breaks the rule %s",  \
                                   #condition))

typedef struct tally {
    size_t allocations, live_bytes, slab_bytes, free_spans, open_runs;
} tally;

static um_status verify_allocation(um_arena *arena, const char *start, tally *seen) {
    umi_allocation allocation, other;
    RULE(umi_allocation_find(arena, start, &allocation) && allocation.start == start);
    seen->allocations++;
    seen->live_bytes += allocation.bytes;
    umi_link_kind link = umi_link_of(allocation.role);
    if (link == UMI_LINKS_OWNER || link == UMI_LINKS_PART)
        RULE(umi_allocation_find(arena, *allocation.link, &other) &&
             other.start == *allocation.link);
    if (link == UMI_LINKS_OWNER)
        RULE(other.link && *umi_contents_of(&other) == start);
    return UM_OK;
}

static um_status verify_run(um_arena *arena, const umi_span *run, tally *seen) {
    size_t reached = run->used / run->slot_bytes, live = 0, listed = 0;
    RULE(run->used % run->slot_bytes == 0 && reached <= run->slots);
    RULE((run->lane != NULL) == (run->role == UMI_PLAIN));
    RULE(run->bin ==
         (run->lane ? run->lane->bins : arena->bins[run->role]) + umi_slot_class(run->slot_bytes));
    for (uint32_t slot = 0; slot < run->slots; slot++) {
        if (umi_slot_state(run, slot) & UMI_FREE_SLOT)
            continue;
        RULE(slot < reached && umi_slot_state(run, slot) <= run->slot_bytes);
        UMI_TRY(verify_allocation(arena, umi_slot_start(run, slot), seen));
        live++;
    }
    for (uint32_t slot = run->first_free; slot != UMI_NO_SLOT;
         slot = umi_slot_state(run, slot) & UMI_NO_SLOT)
        RULE(slot < reached && umi_slot_state(run, slot) & UMI_FREE_SLOT && listed++ < reached);
    RULE(live == run->live_slots && live + listed == reached);
    seen->open_runs += live < run->slots;
    return UM_OK;
}

static um_status verify_span(um_arena *arena, const umi_span *span, tally *seen) {
    RULE(span->bytes > 0 && span->bytes % UMI_PAGE == 0 && span->used <= span->bytes);
    RULE(span->role < UMI_ROLES);
    for (size_t at = 0; at < span->bytes; at += UMI_PAGE) {
        bool marked = span->role != UMI_FREE || at == 0 || at + UMI_PAGE == span->bytes;
        RULE(umi_span_at(span->slab, span->start + at) == (marked ? span : NULL));
        RULE(span->slab->lane_tags[umi_page_of(span->slab, span->start + at)] ==
             (span->lane ? span->lane - arena->lanes + 1 : 0));
    }
    if (span->role != UMI_FREE)
        return span->slot_bytes ? verify_run(arena, span, seen)
                                : verify_allocation(arena, span->start, seen);
    const umi_span *next = umi_span_after(span);
    RULE(!next || next->role != UMI_FREE);
    seen->free_spans++;
    return UM_OK;
}

static um_status verify_slab(um_arena *arena, const umi_slab *slab, tally *seen) {
    const char *reached = slab->backing.base;
    RULE(umi_arena_holding(reached) == arena);
    RULE((uintptr_t)reached % UMI_REGION == 0 && slab->backing.bytes % UMI_SLAB_UNIT == 0);
    for (const umi_span *span = slab->owners[0]; span; span = umi_span_after(span)) {
        RULE(span->slab == slab && span->start == reached);
        UMI_TRY(verify_span(arena, span, seen));
        reached += span->bytes;
    }
    RULE(reached == slab->backing.base + slab->backing.bytes);
    seen->slab_bytes += slab->backing.bytes;
    return UM_OK;
}

static um_status verify_bins(const umi_bin *bins, tally *seen) {
    for (const umi_bin *bin = bins; bin < bins + UMI_SMALL_CLASSES; bin++) {
        for (const umi_span *run = bin->open; run; run = run->next)
            RULE(run->bin == bin && run->live_slots % run->slots > 0 && seen->open_runs-- > 0);
        for (const umi_span *run = bin->empty; run; run = run->next)
            RULE(run->bin == bin && run->live_slots == 0 && seen->open_runs-- > 0);
    }
    return UM_OK;
}

static um_status verify_lists(um_arena *arena, tally *seen) {
    for (unsigned size_class = 0; size_class < UMI_SPAN_CLASSES; size_class++)
        for (const umi_span *span = arena->free_spans[size_class]; span; span = span->next) {
            RULE(span->role == UMI_FREE && umi_class_of(span->bytes / UMI_PAGE) == size_class);
            RULE((!span->next || span->next->previous == span) && seen->free_spans-- > 0);
        }
    for (umi_role role = 0; role < UMI_ROLES; role++)
        UMI_TRY(verify_bins(arena->bins[role], seen));
    UMI_EACH_LANE(arena, lane)
    UMI_TRY(verify_bins(lane->bins, seen));
    RULE(seen->free_spans == 0 && seen->open_runs == 0);
    return UM_OK;
}

static um_status verify(um_arena *arena) {
    tally seen = {0};
    for (size_t i = 0; i < arena->index.count; i++) {
        const umi_slab *slab = arena->index.slabs[i];
        RULE(umi_slab_find(&arena->index, slab->backing.base) == slab);
        UMI_TRY(verify_slab(arena, slab, &seen));
    }
    const um_arena_stats *stats = &arena->stats;
    RULE(seen.allocations == stats->allocations && seen.live_bytes == stats->live_bytes);
    RULE(stats->live_bytes <= stats->peak_bytes);
    RULE(seen.slab_bytes == stats->slab_bytes && seen.slab_bytes <= arena->limit);
    return verify_lists(arena, &seen);
}

um_status umi_arena_verify(um_arena *arena) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_lanes_pause(arena);
    umi_lanes_report(arena);
    um_status status = verify(arena);
    umi_lanes_resume(arena);
    umi_arena_unlock(arena);
    return status;
}
