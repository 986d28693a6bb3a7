/* Lets many threads allocate and free small plain allocations at once.
 *
 * A thread cache is a set of runs with a lock and counts of its own. Every thread starts in the
 * first cache, and moves to the next when it meets another that is allocating there. So one thread
 * at a time uses one cache, and wastes nothing. An allocation goes back to its run's cache, whoever
 * frees it.
 *
 * The calls here take only a cache's lock, for a few instructions, and leave all else to the
 * allocator: new runs, large allocations, pins, recycling and every error. A slab goes only while
 * the caches are paused. */
#include "state.h"

#include <sched.h>
#include <string.h>

/* A lock that is held for longer than this many looks belongs to a thread that is not running. */
enum { SPINS = 200 };

/* The numbers of the caches that this thread used last. */
static _Thread_local struct { unsigned allocating, freeing; } mine;

static bool try_lock(umi_cache *cache) {
    return !atomic_exchange_explicit(&cache->locked, true, memory_order_acquire);
}

static void unlock(umi_cache *cache) {
    atomic_store_explicit(&cache->locked, false, memory_order_release);
}

__attribute__((cold)) static void wait_and_lock(umi_cache *cache) {
    do {
        for (int spins = 0; atomic_load_explicit(&cache->locked, memory_order_relaxed); spins++)
            if (spins >= SPINS)
                sched_yield();
    } while (!try_lock(cache));
}

static void lock(umi_cache *cache) {
    if (!try_lock(cache))
        wait_and_lock(cache);
}

void umi_cache_lock(umi_cache *cache) {
    if (cache)
        lock(cache);
}

void umi_cache_unlock(umi_cache *cache) {
    if (cache)
        unlock(cache);
}

static void count(umi_cache *cache, int allocations, size_t old_bytes, size_t new_bytes) {
    cache->allocations += allocations;
    cache->live_bytes += (ptrdiff_t)new_bytes - (ptrdiff_t)old_bytes;
    if (new_bytes && cache->live_bytes > cache->peak_bytes)
        cache->peak_bytes = cache->live_bytes;
    atomic_store_explicit(&cache->has_counts, true, memory_order_relaxed);
}

void umi_caches_report(umi_allocator *allocator) {
    /* The caches' peaks fell at unknown times, so the whole's is at least the highest of them. */
    const size_t before = allocator->live_bytes;
    UMI_EACH_CACHE(allocator, cache) {
        if (!atomic_load_explicit(&cache->has_counts, memory_order_relaxed))
            continue;
        lock(cache);
        allocator->peak_bytes = umi_max(allocator->peak_bytes, before + (size_t)cache->peak_bytes);
        allocator->allocations += (size_t)cache->allocations;
        allocator->live_bytes += (size_t)cache->live_bytes;
        cache->allocations = cache->live_bytes = cache->peak_bytes = 0;
        atomic_store_explicit(&cache->has_counts, false, memory_order_relaxed);
        unlock(cache);
    }
    allocator->peak_bytes = umi_max(allocator->peak_bytes, allocator->live_bytes);
}

void umi_count(umi_allocator *allocator, umi_cache *cache, int allocations, size_t old_bytes,
               size_t new_bytes) {
    if (cache) {
        count(cache, allocations, old_bytes, new_bytes);
        return;
    }
    umi_caches_report(allocator);
    allocator->allocations += (size_t)allocations;
    allocator->live_bytes += new_bytes - old_bytes;
    allocator->peak_bytes = umi_max(allocator->peak_bytes, allocator->live_bytes);
}

static void set_open(umi_cache *cache, bool open) {
    lock(cache);
    cache->open = open;
    unlock(cache);
}

void umi_caches_pause(umi_allocator *allocator) {
    if (allocator->cache_pauses++ > 0)
        return;
    UMI_EACH_CACHE(allocator, cache) {
        set_open(cache, false);
    }
}

void umi_caches_resume(umi_allocator *allocator) {
    assert(allocator->cache_pauses > 0);
    if (--allocator->cache_pauses > 0)
        return;
    UMI_EACH_CACHE(allocator, cache) {
        set_open(cache, true);
    }
}

void umi_caches_forget_threads(umi_allocator *allocator) {
    for (umi_cache *cache = allocator->caches; cache < allocator->caches + UMI_CACHES; cache++) {
        cache->open = false;
        unlock(cache);
    }
}

umi_cache *umi_cache_of_this_thread(umi_allocator *allocator) {
    assert(allocator->cache_pauses == 0);
    /* The number may come from a busier allocator. */
    if (mine.allocating >= allocator->cache_count) {
        mine.allocating = allocator->cache_count++;
        set_open(&allocator->caches[mine.allocating], true);
    }
    return &allocator->caches[mine.allocating];
}

/* A cache that is busy with a free, or with the allocator's own work, is worth waiting for. */
__attribute__((cold)) static umi_cache *lock_contended(umi_allocator *allocator, umi_cache *cache) {
    if (atomic_load_explicit(&cache->last_thread, memory_order_relaxed) != &mine) {
        mine.allocating = (mine.allocating + 1) % UMI_CACHES;
        cache = &allocator->caches[mine.allocating];
    }
    lock(cache);
    return cache;
}

void *umi_cache_allocate(umi_allocator *allocator, size_t bytes, size_t alignment, bool zeroed) {
    const size_t room = umi_slot_room(bytes, alignment);
    if (!room)
        return NULL;
    const void *thread = &mine;
    umi_cache *cache = &allocator->caches[mine.allocating];
    if (!try_lock(cache))
        cache = lock_contended(allocator, cache);
    atomic_store_explicit(&cache->last_thread, thread, memory_order_relaxed);
    umi_span *run = cache->open ? umi_bin_run(&cache->bins[umi_slot_class(room)]) : NULL;
    char *allocation = NULL;
    if (run) {
        allocation = umi_slot_start(run, umi_slot_take(run, bytes));
        count(cache, 1, 0, bytes);
        umi_unpoison(allocation, bytes);
        if (zeroed) /* under the lock, which keeps a pause, and so a move, away */
            memset(allocation, 0, bytes);
    }
    unlock(cache);
    return allocation;
}

static bool free_in_run(umi_cache *cache, umi_span *run, char *pointer) {
    uint32_t slot = umi_slot_of(run, pointer);
    uint16_t state = umi_slot_state(run, slot);
    if (state & UMI_FREE_SLOT || umi_slot_start(run, slot) != pointer || run->pin_count ||
        umi_needs_recycling((umi_range){&run->slab->backing, pointer, run->slot_bytes}))
        return false;
    umi_poison(pointer, state);
    count(cache, -1, state, 0);
    umi_slot_put(run, slot);
    return true;
}

/* A page's cache number changes only under that cache's lock, so the locked cache's own number can
 * be trusted. Any other says which cache to try next. */
bool umi_cache_free(umi_allocator *allocator, void *pointer) {
    enum { TRIES = 3 }; /* the last cache, the first if that is not open here, and the page's */
    unsigned *last = &mine.freeing, number = *last;
    for (int tries = 0; tries < TRIES; tries++) {
        umi_cache *cache = &allocator->caches[number];
        lock(cache);
        const bool open = cache->open;
        umi_slab *slab = open ? umi_slab_at(allocator, pointer) : NULL;
        size_t page = slab ? umi_page_of(slab, pointer) : 0;
        unsigned found =
            slab ? atomic_load_explicit(&slab->cache_numbers[page], memory_order_relaxed) : 0;
        bool freed = slab && found == number + 1 && free_in_run(cache, slab->spans[page], pointer);
        unlock(cache);
        if (found == number + 1 || (!found && (open || number == 0)))
            return freed;
        *last = number = found ? found - 1 : 0;
    }
    return false;
}
