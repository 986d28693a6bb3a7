/* Lets many threads allocate and free small plain allocations at once.
 *
 * A lane is a set of runs with a lock and counts of its own. Every thread starts in the first lane,
 * and moves to the next when it meets another that is allocating there. So one thread at a time
 * uses one lane, and wastes nothing. An allocation goes back to its run's lane, whoever frees it.
 *
 * The calls here take only a lane's lock, for a few instructions, and leave all else to the path
 * under the arena's lock: new runs, large allocations, advice, loans and every error. What they
 * read of the arena, its index of slabs, changes only while the lanes are paused. */
#include "arena/runs.h"
#include "base/poison.h"

#include <sched.h>

/* A lock that is held for longer than this many looks belongs to a thread that is not running. */
enum { SPINS = 200 };

static _Thread_local struct { unsigned allocating, freeing; } thread_lanes;

static bool try_lock(umi_lane *lane) {
    return !atomic_exchange_explicit(&lane->busy, true, memory_order_acquire);
}

static void unlock(umi_lane *lane) {
    atomic_store_explicit(&lane->busy, false, memory_order_release);
}

__attribute__((cold)) static void wait_and_lock(umi_lane *lane) {
    do {
        for (int spins = 0; atomic_load_explicit(&lane->busy, memory_order_relaxed); spins++)
            if (spins >= SPINS)
                sched_yield();
    } while (!try_lock(lane));
}

static void lock(umi_lane *lane) {
    if (!try_lock(lane))
        wait_and_lock(lane);
}

void umi_lane_lock(umi_lane *lane) {
    if (lane)
        lock(lane);
}

void umi_lane_unlock(umi_lane *lane) {
    if (lane)
        unlock(lane);
}

static void count(umi_lane *lane, int allocations, size_t old_bytes, size_t new_bytes) {
    lane->allocations += allocations;
    lane->live_bytes += (ptrdiff_t)new_bytes - (ptrdiff_t)old_bytes;
    if (new_bytes && lane->live_bytes > lane->peak_bytes)
        lane->peak_bytes = lane->live_bytes;
    atomic_store_explicit(&lane->has_counts, true, memory_order_relaxed);
}

void umi_lanes_report(um_arena *arena) {
    um_arena_stats *stats = &arena->stats;
    /* The lanes' peaks fell at unknown times, so the arena's is at least the highest of them. */
    size_t before = stats->live_bytes;
    UMI_EACH_LANE(arena, lane) {
        if (!atomic_load_explicit(&lane->has_counts, memory_order_relaxed))
            continue;
        lock(lane);
        stats->peak_bytes = umi_max(stats->peak_bytes, before + (size_t)lane->peak_bytes);
        stats->allocations += (size_t)lane->allocations;
        stats->live_bytes += (size_t)lane->live_bytes;
        lane->allocations = lane->live_bytes = lane->peak_bytes = 0;
        atomic_store_explicit(&lane->has_counts, false, memory_order_relaxed);
        unlock(lane);
    }
    stats->peak_bytes = umi_max(stats->peak_bytes, stats->live_bytes);
}

void umi_count(um_arena *arena, umi_lane *lane, int allocations, size_t old_bytes,
               size_t new_bytes) {
    if (lane) {
        count(lane, allocations, old_bytes, new_bytes);
        return;
    }
    umi_lanes_report(arena);
    arena->stats.allocations += (size_t)allocations;
    arena->stats.live_bytes += new_bytes - old_bytes;
    arena->stats.peak_bytes = umi_max(arena->stats.peak_bytes, arena->stats.live_bytes);
}

static void set_open(umi_lane *lane, bool open) {
    lock(lane);
    lane->open = open;
    lane->recent_slab = NULL;
    unlock(lane);
}

void umi_lanes_pause(um_arena *arena) {
    if (arena->lane_pauses++ > 0)
        return;
    UMI_EACH_LANE(arena, lane) {
        set_open(lane, false);
    }
}

void umi_lanes_resume(um_arena *arena) {
    assert(arena->lane_pauses > 0);
    if (--arena->lane_pauses > 0)
        return;
    UMI_EACH_LANE(arena, lane) {
        set_open(lane, true);
    }
}

umi_lane *umi_lane_of_this_thread(um_arena *arena) {
    assert(arena->lane_pauses == 0);
    /* The number may come from a busier arena. */
    if (thread_lanes.allocating >= arena->lane_count) {
        thread_lanes.allocating = arena->lane_count++;
        set_open(&arena->lanes[thread_lanes.allocating], true);
    }
    return &arena->lanes[thread_lanes.allocating];
}

/* A lane that is busy with a free, or with the arena's own work, is worth waiting for. */
__attribute__((cold)) static umi_lane *lock_contended(um_arena *arena, umi_lane *lane) {
    if (atomic_load_explicit(&lane->last_thread, memory_order_relaxed) != &thread_lanes) {
        thread_lanes.allocating = (thread_lanes.allocating + 1) % UMI_LANES;
        lane = &arena->lanes[thread_lanes.allocating];
    }
    lock(lane);
    return lane;
}

void *umi_lane_allocate(um_arena *arena, size_t bytes, size_t alignment, bool zeroed) {
    size_t room = umi_round_up(umi_room_for(bytes), alignment);
    if (bytes > UMI_SMALL_LIMIT || room > UMI_SMALL_LIMIT || alignment > UMI_PAGE)
        return NULL;
    const void *thread = &thread_lanes;
    umi_lane *lane = &arena->lanes[thread_lanes.allocating];
    if (!try_lock(lane))
        lane = lock_contended(arena, lane);
    atomic_store_explicit(&lane->last_thread, thread, memory_order_relaxed);
    umi_span *run = lane->open ? umi_bin_run(&lane->bins[umi_slot_class(room)]) : NULL;
    char *allocation = NULL;
    if (run && !run->advised) {
        allocation = umi_slot_start(run, umi_slot_take(run, bytes));
        count(lane, 1, 0, bytes);
        umi_unpoison(allocation, bytes);
        if (zeroed) /* under the lock, which keeps a move away */
            memset(allocation, 0, bytes);
    }
    unlock(lane);
    return allocation;
}

static bool free_in_run(umi_lane *lane, umi_span *run, char *pointer) {
    uint32_t slot = umi_slot_of(run, pointer);
    uint16_t state = umi_slot_state(run, slot);
    if (state & UMI_FREE_SLOT || umi_slot_start(run, slot) != pointer || run->lent_allocations)
        return false;
    umi_poison(pointer, state);
    count(lane, -1, state, 0);
    umi_slot_put(run, slot);
    return true;
}

/* A page's tag changes only under its lane's lock, so the locked lane's own tag can be trusted. Any
 * other says which lane to try next. */
bool umi_lane_free(um_arena *arena, void *pointer) {
    enum { TRIES = 3 }; /* the last lane, the first if that is not open here, and the tag's */
    unsigned *last = &thread_lanes.freeing, number = *last;
    for (int tries = 0; tries < TRIES; tries++) {
        umi_lane *lane = &arena->lanes[number];
        lock(lane);
        bool open = lane->open;
        umi_slab *slab = lane->recent_slab;
        if (open && (!slab || !umi_slab_contains(slab, pointer)))
            slab = lane->recent_slab = umi_slab_find(&arena->index, pointer);
        size_t page = slab ? umi_page_of(slab, pointer) : 0;
        unsigned tag =
            slab ? atomic_load_explicit(&slab->lane_tags[page], memory_order_relaxed) : 0;
        bool freed = slab && tag == number + 1 && free_in_run(lane, slab->owners[page], pointer);
        unlock(lane);
        if (tag == number + 1 || (!tag && (open || number == 0)))
            return freed;
        *last = number = tag ? tag - 1 : 0;
    }
    return false;
}
