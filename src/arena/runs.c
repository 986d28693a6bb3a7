/* Makes and frees runs, and serves small allocations under the arena's lock. */
#include "arena/runs.h"

#include <stdlib.h>
#include <string.h>

static size_t link_count(umi_role role, size_t slots) {
    return umi_link_of(role) == UMI_NO_LINK ? 0 : slots;
}

static size_t side_bytes(umi_role role, size_t slots) {
    return link_count(role, slots) * sizeof(void *) + slots * sizeof(uint16_t);
}

static void tag_pages(const umi_span *run, size_t tag) {
    _Atomic uint8_t *tags = run->slab->lane_tags + umi_page_of(run->slab, run->start);
    for (size_t page = 0; page < run->bytes / UMI_PAGE; page++)
        atomic_store_explicit(&tags[page], (uint8_t)tag, memory_order_relaxed);
}

static um_status make_run(um_arena *arena, umi_role role, size_t slot_bytes, umi_span **made) {
    size_t slots = UMI_REGION / slot_bytes;
    void **side = malloc(side_bytes(role, slots));
    um_status status = side ? umi_pages_take(arena, role, slots * slot_bytes, UMI_PAGE, 0, made)
                            : UMI_FAIL_HOST_MEMORY();
    if (status != UM_OK) {
        free(side);
        return status;
    }
    umi_span *run = *made;
    run->links = side;
    /* All ones mark a slot as free, with none after it. */
    run->states = memset(side + link_count(role, slots), 0xff, slots * sizeof(uint16_t));
    run->slot_bytes = (uint16_t)slot_bytes;
    run->reciprocal = (uint32_t)(UINT32_MAX / slot_bytes + 1);
    run->slots = (uint16_t)slots;
    run->first_free = UMI_NO_SLOT;
    arena->stats.bookkeeping_bytes += side_bytes(role, slots);
    return UM_OK;
}

/* Takes a slot from the bin, to which `fresh` is added first unless it is NULL. */
static umi_span *take(um_arena *arena, umi_lane *lane, umi_bin *bin, umi_span *fresh, size_t bytes,
                      uint32_t *slot) {
    umi_lane_lock(lane);
    if (fresh) {
        fresh->bin = bin;
        fresh->lane = lane;
        tag_pages(fresh, lane ? (size_t)(lane - arena->lanes) + 1 : 0);
        umi_list_push(&bin->empty, fresh);
    }
    umi_span *run = umi_bin_run(bin);
    bool reused = run && run->first_free != UMI_NO_SLOT;
    if (run) {
        *slot = umi_slot_take(run, bytes);
        umi_count(arena, lane, 1, 0, bytes);
    }
    umi_lane_unlock(lane);
    if (reused && run->advised && arena->has_range_advice) {
        umi_advice_renew(
            arena, &(umi_range){&run->slab->backing, umi_slot_start(run, *slot), run->slot_bytes});
        run->read_mostly_chosen = false;
    }
    return run;
}

um_status umi_slot_create(um_arena *arena, umi_role role, size_t bytes, size_t slot_bytes,
                          umi_span **run, uint32_t *slot) {
    unsigned size_class = umi_slot_class(slot_bytes);
    umi_lane *lane = role == UMI_PLAIN ? umi_lane_of_this_thread(arena) : NULL;
    umi_bin *bin = lane ? &lane->bins[size_class] : &arena->bins[role][size_class];
    if ((*run = take(arena, lane, bin, NULL, bytes, slot)))
        return UM_OK;
    umi_span *fresh = NULL;
    um_status status = make_run(arena, role, slot_bytes, &fresh);
    if (status == UM_OK)
        *run = take(arena, lane, bin, fresh, bytes, slot);
    /* An arena is not full while other threads' runs have room. */
    UMI_EACH_LANE(arena, other) {
        if (lane && !*run)
            *run = take(arena, other, &other->bins[size_class], NULL, bytes, slot);
    }
    return *run ? UM_OK : status;
}

/* Only a free that races with this call can have taken the slot since it was found. */
void umi_slot_resize(um_arena *arena, umi_span *run, uint32_t slot, size_t bytes) {
    umi_lane_lock(run->lane);
    uint16_t state = umi_slot_state(run, slot);
    if (!(state & UMI_FREE_SLOT)) {
        umi_count(arena, run->lane, 0, state, bytes);
        umi_slot_set_state(run, slot, bytes);
    }
    umi_lane_unlock(run->lane);
}

void umi_slot_free(um_arena *arena, umi_span *run, uint32_t slot) {
    umi_lane_lock(run->lane);
    uint16_t state = umi_slot_state(run, slot);
    if (!(state & UMI_FREE_SLOT)) {
        umi_count(arena, run->lane, -1, state, 0);
        umi_slot_put(run, slot);
    }
    umi_lane_unlock(run->lane);
}

umi_span *umi_run_release(um_arena *arena, umi_span *run) {
    if (run->live_slots < run->slots)
        umi_list_remove(run->live_slots ? &run->bin->open : &run->bin->empty, run);
    tag_pages(run, 0);
    arena->stats.bookkeeping_bytes -= side_bytes(run->role, run->slots);
    free(run->links);
    return umi_span_release(arena, run);
}

static void release_empty(um_arena *arena, umi_bin *bins) {
    for (umi_bin *bin = bins; bin < bins + UMI_SMALL_CLASSES; bin++)
        while (bin->empty)
            umi_run_release(arena, bin->empty);
}

void umi_runs_release_empty(um_arena *arena) {
    for (umi_role role = 0; role < UMI_ROLES; role++)
        release_empty(arena, arena->bins[role]);
    UMI_EACH_LANE(arena, lane) {
        umi_lane_lock(lane);
        release_empty(arena, lane->bins);
        umi_lane_unlock(lane);
    }
}
