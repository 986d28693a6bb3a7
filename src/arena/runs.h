/* A run is a span of equal slots for small allocations. Its free slots form a list through
 * `states`. The inline functions need the run's lock: its lane's if it has one, and else the
 * arena's. */
#ifndef UMNEST_SRC_RUNS_H
#define UMNEST_SRC_RUNS_H

#include "arena/state.h"
#include "base/poison.h"

#include <assert.h>

enum { UMI_SLOT_UNIT = 16, UMI_FREE_SLOT = 0x8000, UMI_NO_SLOT = 0x7fff };

/* Even an empty allocation needs an address of its own. */
static inline size_t umi_room_for(size_t bytes) {
    return umi_max(bytes + umi_red_zone(), 1);
}

/* The class of the slots that hold `bytes`, which is at least 1. */
static inline unsigned umi_slot_class(size_t bytes) {
    return umi_class_of((bytes - 1) / UMI_SLOT_UNIT);
}

/* The largest size in that class. */
static inline size_t umi_slot_bytes_for(size_t bytes) {
    size_t step = bytes <= 16 * UMI_SLOT_UNIT ? UMI_SLOT_UNIT
                                              : (size_t)1 << (60 - __builtin_clzll(bytes - 1));
    return umi_round_up(bytes, step);
}

/* A division, exact for offsets within a region. */
static inline uint32_t umi_slot_of(const umi_span *run, const char *pointer) {
    return (uint32_t)((uint64_t)(pointer - run->start) * run->reciprocal >> 32);
}

static inline char *umi_slot_start(const umi_span *run, uint32_t slot) {
    return run->start + (size_t)slot * run->slot_bytes;
}

/* The arena's lock is enough for this one. */
static inline uint16_t umi_slot_state(const umi_span *run, uint32_t slot) {
    return slot < run->slots ? atomic_load_explicit(&run->states[slot], memory_order_relaxed)
                             : UMI_FREE_SLOT;
}

static inline void umi_slot_set_state(umi_span *run, uint32_t slot, size_t state) {
    atomic_store_explicit(&run->states[slot], (uint16_t)state, memory_order_relaxed);
}

/* A run with room, or NULL. */
static inline umi_span *umi_bin_run(const umi_bin *bin) {
    return bin->open ? bin->open : bin->empty;
}

static inline uint32_t umi_slot_take(umi_span *run, size_t bytes) {
    assert(run->live_slots < run->slots && bytes <= run->slot_bytes);
    if (run->live_slots == 0) {
        umi_list_remove(&run->bin->empty, run);
        umi_list_push(&run->bin->open, run);
    }
    uint32_t slot = run->first_free;
    if (slot == UMI_NO_SLOT) {
        slot = run->live_slots;
        run->used += run->slot_bytes;
    } else {
        run->first_free = umi_slot_state(run, slot) & UMI_NO_SLOT;
    }
    umi_slot_set_state(run, slot, bytes);
    if (++run->live_slots == run->slots)
        umi_list_remove(&run->bin->open, run);
    return slot;
}

static inline void umi_slot_put(umi_span *run, uint32_t slot) {
    assert(run->live_slots > 0 && !(umi_slot_state(run, slot) & UMI_FREE_SLOT));
    umi_slot_set_state(run, slot, UMI_FREE_SLOT | run->first_free);
    run->first_free = (uint16_t)slot;
    if (run->live_slots-- == run->slots)
        umi_list_push(&run->bin->open, run);
    if (run->live_slots > 0)
        return;
    umi_list_remove(&run->bin->open, run);
    umi_list_push(&run->bin->empty, run);
    /* Starting afresh hands slots out in order. Advice is cleared only from listed slots. */
    if (!run->advised) {
        run->used = 0;
        run->first_free = UMI_NO_SLOT;
    }
}

/* runs.c. These need the arena's lock, and take a lane's themselves. */
um_status umi_slot_create(um_arena *arena, umi_role role, size_t bytes, size_t slot_bytes,
                          umi_span **run, uint32_t *slot);
void umi_slot_resize(um_arena *arena, umi_span *run, uint32_t slot, size_t bytes);
void umi_slot_free(um_arena *arena, umi_span *run, uint32_t slot);
/* Frees its pages whatever it holds, and returns the free span that they join. This one needs its
 * lane locked or paused. */
umi_span *umi_run_release(um_arena *arena, umi_span *run);
void umi_runs_release_empty(um_arena *arena);

/* lanes.c. The first two need no lock, and give NULL or false for what they cannot do without. */
void *umi_lane_allocate(um_arena *arena, size_t bytes, size_t alignment, bool zeroed);
bool umi_lane_free(um_arena *arena, void *pointer);
/* Both ignore NULL. */
void umi_lane_lock(umi_lane *lane);
void umi_lane_unlock(umi_lane *lane);
/* The rest need the arena's lock. */
umi_lane *umi_lane_of_this_thread(um_arena *arena);
/* Between these, calls use no lane without the arena's lock. They nest. */
void umi_lanes_pause(um_arena *arena);
void umi_lanes_resume(um_arena *arena);
/* Brings the arena's statistics up to date. */
void umi_lanes_report(um_arena *arena);
/* Counts a change in a lane, whose lock it then needs, or given NULL in the arena itself. */
void umi_count(um_arena *arena, umi_lane *lane, int allocations, size_t old_bytes,
               size_t new_bytes);

#define UMI_EACH_LANE(arena, lane)                                                                 \
    for (umi_lane *lane = (arena)->lanes; lane < (arena)->lanes + (arena)->lane_count; lane++)

#endif
