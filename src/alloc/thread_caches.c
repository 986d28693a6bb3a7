/* Lets many threads allocate and free small plain allocations at once.
 *
 * A thread cache is a set of runs with a lock and counts of its own. Every thread starts in the
 * first cache, and moves to the next when it meets another that is allocating there. So one thread
 * at a time uses one cache, and wastes nothing. An allocation goes back to its run's cache, whoever
 * frees it.
 *
 * The calls here take only a cache's lock, for a few instructions, and leave all else to the
 * allocator: new runs, large allocations, pins, recycling and every error. A slab goes only while
 * the caches are paused.
 *
 * The lock is biased. A thread that has long had a cache to itself becomes its favourite, and then
 * enters with plain stores, and with no call. Another that takes the lock ends that, and pays with
 * Linux's membarrier for the fence that the favourite left out. */
#include "state.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A lock that is held for longer than this many looks belongs to a thread that is not running. */
enum { SPINS = 200 };

/* The calls in a row that earn a bias. They take longer than it does to end one. */
enum { STREAK = 1024 };

/* The numbers of the caches that this thread used last under their locks. */
static _Thread_local struct { unsigned allocating, freeing; } mine;

/* A cache may favour a thread that has ended, and a shared library's thread-local storage takes a
 * call to find. So a thread pointer keeps for good the entry that it hashes to, if it came first.
 */
typedef struct umi_favourite {
    _Alignas(64) _Atomic uintptr_t thread;
    const umi_allocator *_Atomic inside;
} umi_favourite;

static umi_favourite favourites[UMI_FAVOURITES];

static inline uintptr_t this_thread(void) {
#ifdef __x86_64__ /* GCC has the built-in there only from 11 */
    uintptr_t pointer = 0;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return (uintptr_t)__builtin_thread_pointer();
#endif
}

static inline size_t own_entry(void) {
    return this_thread() * UINT64_C(0x9e3779b97f4a7c15) / (UINT64_MAX / UMI_FAVOURITES + 1);
}

static inline bool is_own(const umi_favourite *entry) {
    return atomic_load_explicit(&entry->thread, memory_order_relaxed) == this_thread();
}

/* The cache that favours this thread, which is open, or NULL. Either way the thread must leave. */
static inline umi_cache *enter(const umi_allocator *allocator, umi_favourite *entry) {
    atomic_store_explicit(&entry->inside, allocator, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return atomic_load_explicit(&allocator->favouring[own_entry()], memory_order_acquire);
}

static inline void leave(umi_favourite *entry) {
    atomic_store_explicit(&entry->inside, NULL, memory_order_release);
}

static long membarrier(int command) {
    const int saved = errno;
    const long result = syscall(SYS_membarrier, command, 0, 0);
    errno = saved;
    return result;
}

/* A thread enters only the last of an allocator's caches to favour it. It would tell
 * a sanitizer or Valgrind nothing. */
__attribute__((cold)) static void start_bias(umi_cache *cache) {
    static atomic_long commands;
    umi_favourite *entry = &favourites[own_entry()];
    uintptr_t none = 0;
    if (!commands)
        commands = membarrier(MEMBARRIER_CMD_QUERY);
    if (commands < 0 || !(commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) || umi_red_zone() ||
        !(is_own(entry) || atomic_compare_exchange_strong(&entry->thread, &none, this_thread())))
        return;
    cache->favourite = entry;
    cache->allocator->favouring[own_entry()] = cache;
}

/* Registering takes some milliseconds once, so it is left until a second thread needs it. If a
 * sandbox has since forbidden the call, a sleep outlasts any store's way to memory. */
__attribute__((cold)) static void end_bias(umi_cache *cache) {
    const umi_favourite *entry = atomic_exchange(&cache->favourite, NULL);
    umi_cache *_Atomic *entered = &cache->allocator->favouring[entry - favourites];
    if (!atomic_compare_exchange_strong(entered, &(umi_cache *){cache}, NULL) || is_own(entry))
        return;
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0 ||
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0)
        usleep(10000);
    while (entry->inside == cache->allocator)
        sched_yield();
}

static bool try_lock(umi_cache *cache) {
    return !atomic_exchange_explicit(&cache->locked, true, memory_order_acquire);
}

__attribute__((cold)) static void wait_and_lock(umi_cache *cache) {
    do {
        for (int spins = 0; atomic_load_explicit(&cache->locked, memory_order_relaxed); spins++)
            if (spins >= SPINS)
                sched_yield();
    } while (!try_lock(cache));
}

static void shut_out_favourite(umi_cache *cache) {
    const umi_favourite *favourite = atomic_load_explicit(&cache->favourite, memory_order_relaxed);
    if (favourite && !is_own(favourite))
        end_bias(cache);
}

static void lock(umi_cache *cache) {
    if (!try_lock(cache))
        wait_and_lock(cache);
    shut_out_favourite(cache);
}

void umi_cache_lock(umi_cache *cache) {
    if (cache)
        lock(cache);
}

void umi_cache_unlock(umi_cache *cache) {
    if (cache)
        atomic_store_explicit(&cache->locked, false, memory_order_release);
}

static void count(umi_cache *cache, int allocations, size_t old_bytes, size_t new_bytes) {
    cache->allocations += allocations;
    cache->live_bytes += (ptrdiff_t)new_bytes - (ptrdiff_t)old_bytes;
    if (new_bytes && cache->live_bytes > cache->peak_bytes)
        cache->peak_bytes = cache->live_bytes;
}

void umi_caches_report(umi_allocator *allocator) {
    /* The caches' peaks fell at unknown times, so the whole's is at least the highest of them. */
    const size_t before = allocator->live_bytes;
    UMI_EACH_CACHE (allocator, cache) {
        if (!atomic_load_explicit(&cache->has_counts, memory_order_relaxed))
            continue;
        lock(cache);
        allocator->peak_bytes = umi_max(allocator->peak_bytes, before + (size_t)cache->peak_bytes);
        allocator->allocations += (size_t)cache->allocations;
        allocator->live_bytes += (size_t)cache->live_bytes;
        cache->allocations = cache->live_bytes = cache->peak_bytes = 0;
        atomic_store_explicit(&cache->has_counts, cache->favourite != NULL, memory_order_relaxed);
        umi_cache_unlock(cache);
    }
    allocator->peak_bytes = umi_max(allocator->peak_bytes, allocator->live_bytes);
}

void umi_count(umi_allocator *allocator, umi_cache *cache, int allocations, size_t old_bytes,
               size_t new_bytes) {
    if (cache) {
        count(cache, allocations, old_bytes, new_bytes);
        atomic_store_explicit(&cache->has_counts, true, memory_order_relaxed);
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
    if (cache->favourite)
        end_bias(cache);
    umi_cache_unlock(cache);
}

void umi_caches_pause(umi_allocator *allocator) {
    if (allocator->cache_pauses++ == 0)
        UMI_EACH_CACHE (allocator, cache)
            set_open(cache, false);
}

void umi_caches_resume(umi_allocator *allocator) {
    assert(allocator->cache_pauses > 0);
    if (--allocator->cache_pauses == 0)
        UMI_EACH_CACHE (allocator, cache)
            set_open(cache, true);
}

void umi_caches_forget_threads(umi_allocator *allocator) {
    for (umi_cache *cache = allocator->caches; cache < allocator->caches + UMI_CACHES; cache++) {
        cache->open = false;
        cache->favourite = NULL;
        umi_cache_unlock(cache);
    }
    for (size_t i = 0; i < UMI_FAVOURITES; i++) {
        allocator->favouring[i] = NULL;
        favourites[i].inside = NULL;
    }
}

umi_cache *umi_cache_of_this_thread(umi_allocator *allocator) {
    assert(allocator->cache_pauses == 0);
    /* The number may come from a busier allocator. */
    if (mine.allocating >= allocator->cache_count) {
        mine.allocating = allocator->cache_count++;
        allocator->caches[mine.allocating].allocator = allocator;
        allocator->caches[mine.allocating].number = mine.allocating + 1;
        set_open(&allocator->caches[mine.allocating], true);
    }
    return &allocator->caches[mine.allocating];
}

/* A cache that is busy with a free, or with the allocator's own work, is worth waiting for. */
static umi_cache *lock_for_allocating(umi_allocator *allocator) {
    const umi_cache *own =
        is_own(&favourites[own_entry()]) ? allocator->favouring[own_entry()] : NULL;
    if (own) /* where a new run must go, for the short way to find it */
        mine.allocating = own->number - 1;
    umi_cache *cache = &allocator->caches[mine.allocating];
    const umi_favourite *favourite = atomic_load_explicit(&cache->favourite, memory_order_relaxed);
    if ((favourite && favourite->inside == allocator) || !try_lock(cache)) {
        if (atomic_load_explicit(&cache->last_thread, memory_order_relaxed) != this_thread()) {
            mine.allocating = (mine.allocating + 1) % UMI_CACHES;
            cache = &allocator->caches[mine.allocating];
        }
        wait_and_lock(cache);
    }
    shut_out_favourite(cache);
    return cache;
}

/* Ends an allocation or a free that took the lock. */
static void finish_call(umi_cache *cache) {
    cache->streak = cache->streak_thread == this_thread() ? cache->streak + 1 : 1;
    cache->streak_thread = this_thread();
    if (cache->streak % STREAK == 0 && cache->open)
        start_bias(cache);
    atomic_store_explicit(&cache->has_counts, true, memory_order_relaxed);
    umi_cache_unlock(cache);
}

static inline void *allocate_in(umi_cache *cache, size_t room, size_t bytes) {
    umi_span *run = umi_bin_run(&cache->bins[umi_slot_class(room)]);
    if (!run)
        return NULL;
    count(cache, 1, 0, bytes);
    return umi_slot_start(run, umi_slot_take(run, bytes));
}

/* It zeroes while it has the cache, which keeps a pause, and so a move, away. */
void *umi_cache_allocate(umi_allocator *allocator, size_t bytes, size_t alignment, bool zeroed) {
    const size_t room = umi_slot_room(bytes, alignment);
    if (!room)
        return NULL;
    umi_cache *cache = lock_for_allocating(allocator);
    atomic_store_explicit(&cache->last_thread, this_thread(), memory_order_relaxed);
    void *allocation = cache->open ? allocate_in(cache, room, bytes) : NULL;
    if (allocation) {
        umi_unpoison(allocation, bytes);
        if (zeroed)
            memset(allocation, 0, bytes);
    }
    finish_call(cache);
    return allocation;
}

void *umi_cache_malloc_or(umi_allocator *allocator, size_t bytes, um_malloc_function_ *otherwise) {
    umi_favourite *entry = &favourites[own_entry()];
    if (bytes - 1 >= UMI_SMALL_LIMIT || !is_own(entry))
        return otherwise(allocator->owner, bytes);
    umi_cache *cache = enter(allocator, entry);
    void *allocation = cache ? allocate_in(cache, bytes, bytes) : NULL;
    leave(entry);
    return allocation ? allocation : otherwise(allocator->owner, bytes);
}

__attribute__((always_inline)) static inline bool free_in_run(umi_cache *cache, umi_span *run,
                                                              char *pointer) {
    uint32_t slot = umi_slot_of(run, pointer);
    uint16_t state = umi_slot_state(run, slot);
    if (state & UMI_FREE_SLOT || umi_slot_start(run, slot) != pointer || run->pin_count ||
        umi_needs_recycling((umi_range){&run->slab->backing, pointer, run->slot_bytes}))
        return false;
    count(cache, -1, state, 0);
    umi_slot_put(run, slot);
    return true;
}

/* A page's cache number changes only under that cache's lock, so the entered cache's own number can
 * be trusted, and then its last run is the pointer's. Returns the page's number, or 0. */
static inline unsigned find_run(umi_cache *cache, const void *pointer) {
    const umi_span *last = cache->last_run;
    if (last && (uintptr_t)pointer - (uintptr_t)last->start < last->bytes)
        return cache->number;
    const umi_slab *slab = umi_slab_at(cache->allocator, pointer);
    if (!slab)
        return 0;
    const size_t page = umi_page_of(slab, pointer);
    const unsigned found = atomic_load_explicit(&slab->cache_numbers[page], memory_order_relaxed);
    if (found == cache->number)
        cache->last_run = slab->spans[page];
    return found;
}

bool umi_cache_free(umi_allocator *allocator, void *pointer) {
    enum { TRIES = 3 }; /* the last cache, the first if that is not open here, and the page's */
    for (int tries = 0; tries < TRIES; tries++) {
        const unsigned index = mine.freeing;
        umi_cache *cache = &allocator->caches[index];
        lock(cache);
        const bool open = cache->open;
        const unsigned found = open ? find_run(cache, pointer) : 0;
        const bool freed = found == index + 1 && free_in_run(cache, cache->last_run, pointer);
        if (freed)
            umi_poison(pointer, cache->last_run->slot_bytes);
        finish_call(cache);
        if (found == index + 1 || (!found && (open || index == 0)))
            return freed;
        mine.freeing = found ? found - 1 : 0;
    }
    return false;
}

um_status umi_cache_free_or(umi_allocator *allocator, void *pointer, umi_free_function *otherwise) {
    umi_favourite *entry = &favourites[own_entry()];
    if (!is_own(entry))
        return otherwise(allocator->owner, pointer);
    umi_cache *cache = enter(allocator, entry);
    const bool freed = cache && find_run(cache, pointer) == cache->number &&
                       free_in_run(cache, cache->last_run, pointer);
    leave(entry);
    return freed ? UM_OK : otherwise(allocator->owner, pointer);
}
