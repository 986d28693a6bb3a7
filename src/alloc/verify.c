/* Counts an allocator afresh from its slabs, and compares that with its lists and totals. */
#include "state.h"

typedef struct tally {
    size_t allocations, live_bytes, slab_count, slab_bytes, free_spans, open_runs;
} tally;

static um_status verify_allocation(umi_allocator *allocator, const char *start, tally *seen) {
    umi_allocation allocation;
    UMI_RULE(umi_alloc_find(allocator, start, &allocation) && allocation.start == start);
    seen->allocations++;
    seen->live_bytes += allocation.bytes;
    return UM_OK;
}

static um_status verify_run(umi_allocator *allocator, const umi_span *run, tally *seen) {
    size_t reached = run->used / run->slot_bytes, live = 0, listed = 0;
    UMI_RULE(run->used % run->slot_bytes == 0 && reached <= run->slots);
    UMI_RULE((run->cache != NULL) == (run->role == UMI_PLAIN));
    UMI_RULE(run->bin == umi_bin_for(allocator, run->cache, run->role, run->slot_bytes));
    for (uint32_t slot = 0; slot < run->slots; slot++) {
        if (umi_slot_state(run, slot) & UMI_FREE_SLOT)
            continue;
        UMI_RULE(slot < reached && umi_slot_state(run, slot) <= run->slot_bytes);
        UMI_TRY(verify_allocation(allocator, umi_slot_start(run, slot), seen));
        live++;
    }
    for (uint32_t slot = run->first_free; slot != UMI_NO_SLOT;
         slot = umi_slot_state(run, slot) & UMI_NO_SLOT)
        UMI_RULE(slot < reached && umi_slot_state(run, slot) & UMI_FREE_SLOT && listed++ < reached);
    UMI_RULE(live == run->live_slots && live + listed == reached);
    seen->open_runs += live < run->slots;
    return UM_OK;
}

static um_status verify_span(umi_allocator *allocator, const umi_span *span, tally *seen) {
    UMI_RULE(span->bytes > 0 && span->bytes % UMI_PAGE == 0 && span->used <= span->bytes);
    UMI_RULE(span->role < UMI_ROLES && !span->pins == !span->pin_count);
    UMI_RULE(span->role == UMI_FREE || umi_is_among(span->role, allocator->roles_had));
    for (size_t at = 0; at < span->bytes; at += UMI_PAGE) {
        bool marked = span->role != UMI_FREE || at == 0 || at + UMI_PAGE == span->bytes;
        UMI_RULE(umi_span_at(span->slab, span->start + at) == (marked ? span : NULL));
        UMI_RULE(span->slab->cache_numbers[umi_page_of(span->slab, span->start + at)] ==
                 (span->cache ? span->cache->number : 0));
    }
    if (span->role != UMI_FREE)
        return span->slot_bytes ? verify_run(allocator, span, seen)
                                : verify_allocation(allocator, span->start, seen);
    const umi_span *next = umi_span_after(span);
    UMI_RULE(!next || next->role != UMI_FREE);
    seen->free_spans++;
    return UM_OK;
}

static um_status verify_slab(umi_allocator *allocator, const umi_slab *slab, tally *seen) {
    const char *reached = slab->backing.base;
    UMI_RULE(umi_slab_at(allocator, reached) == slab);
    UMI_RULE((uintptr_t)reached % UMI_REGION == 0 && slab->backing.bytes % UMI_SLAB_UNIT == 0);
    for (const umi_span *span = slab->spans[0]; span; span = umi_span_after(span)) {
        UMI_RULE(span->slab == slab && span->start == reached);
        UMI_TRY(verify_span(allocator, span, seen));
        reached += span->bytes;
    }
    UMI_RULE(reached == slab->backing.base + slab->backing.bytes);
    seen->slab_count++;
    seen->slab_bytes += slab->backing.bytes;
    return UM_OK;
}

static um_status verify_bins(const umi_bin *bins, tally *seen) {
    const umi_span *run = NULL;
    for (const umi_bin *bin = bins; bin < bins + UMI_SLOT_CLASSES; bin++) {
        LIST_FOREACH (run, &bin->open, link)
            UMI_RULE(run->bin == bin && run->live_slots % run->slots > 0 && seen->open_runs-- > 0);
        LIST_FOREACH (run, &bin->empty, link)
            UMI_RULE(run->bin == bin && run->live_slots == 0 && seen->open_runs-- > 0);
    }
    return UM_OK;
}

static um_status verify_lists(umi_allocator *allocator, tally *seen) {
    const umi_span *span = NULL;
    for (unsigned size_class = 0; size_class < UMI_SPAN_CLASSES; size_class++)
        LIST_FOREACH (span, &allocator->free_spans[size_class], link) {
            UMI_RULE(span->role == UMI_FREE && umi_class_of(span->bytes / UMI_PAGE) == size_class);
            UMI_RULE(*span->link.le_prev == span && seen->free_spans-- > 0);
        }
    for (umi_role role = 0; role < UMI_ROLES; role++)
        UMI_TRY(verify_bins(allocator->bins[role], seen));
    UMI_EACH_CACHE (allocator, cache)
        UMI_TRY(verify_bins(cache->bins, seen));
    UMI_RULE(seen->free_spans == 0 && seen->open_runs == 0);
    return UM_OK;
}

static um_status verify(umi_allocator *allocator) {
    tally seen = {0};
    for (const umi_slab *slab = allocator->slabs; slab; slab = slab->next)
        UMI_TRY(verify_slab(allocator, slab, &seen));
    UMI_RULE(seen.allocations == allocator->allocations);
    UMI_RULE(seen.live_bytes == allocator->live_bytes && seen.live_bytes <= allocator->peak_bytes);
    UMI_RULE(seen.slab_count == allocator->slab_count);
    UMI_RULE(seen.slab_bytes == allocator->slab_bytes && seen.slab_bytes <= allocator->limit);
    return verify_lists(allocator, &seen);
}

um_status umi_allocator_verify(umi_allocator *allocator) {
    umi_caches_pause(allocator);
    umi_caches_report(allocator);
    um_status status = verify(allocator);
    umi_caches_resume(allocator);
    return status;
}
