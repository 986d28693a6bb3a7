/* Keeps the backings of destroyed arenas for later ones, since reserving, mapping and pinning a
 * slab takes longer than filling it and sending it.
 *
 * A backing stays in the budget while it is here. It is used again only for the same size, so what
 * an arena holds never depends on those before it.
 *
 * Nothing tells the library of a cudaDeviceReset, after which a backing's addresses may be someone
 * else's. So CUDA's number for the allocation, which is never reused, is compared before each use.
 */
#include "kind.h"

#include <stdlib.h>

enum { MOST_BACKINGS = 32, SHARE_OF_MEMORY = 32 };
#define MOST_BYTES ((size_t)512 << 20)

typedef struct cached {
    umi_backing backing;
    umi_memory maker; /* only what never changes */
    uint64_t id;
} cached;

/* No CUDA call is made under the lock, since a redirected free inside one would take it again. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cached entries[MOST_BACKINGS]; /* the oldest first */
static size_t count, cached_bytes;
static bool has_ended;

/* A child has no CUDA, and may have inherited the lock taken. Before Linux 5.9 a fork can also part
 * the parent's pinned pages from those that the GPU sees, so no backing is reused across one. */
static atomic_bool is_child;
static atomic_uint forks;

static void count_fork(void) {
    forks++;
}

static void become_child(void) {
    is_child = true;
}

static cached remove_at(size_t at) {
    const cached entry = entries[at];
    memmove(entries + at, entries + at + 1, (--count - at) * sizeof *entries);
    cached_bytes -= entry.backing.bytes;
    return entry;
}

static bool is_intact(const cached *entry) {
    return umi_gpu_allocation_id(entry->backing.allocation) == entry->id;
}

/* After a reset the GPU is left alone, since opening it would make a new context. */
static void release(cached entry) {
    umi_gpu_scope scope = {0};
    entry.backing.memory = &entry.maker;
    if (is_intact(&entry))
        umi_open_for_release(&entry.maker, &scope);
    else
        entry.backing.allocation = NULL;
    entry.maker.kind->release(&entry.backing);
    umi_gpu_close(&scope);
    umi_backing_forget(&entry.backing);
}

/* Needs the lock, and lets go of it meanwhile. */
static void release_oldest(void) {
    const cached oldest = remove_at(0);
    pthread_mutex_unlock(&lock);
    release(oldest);
    pthread_mutex_lock(&lock);
}

bool umi_slab_cache_empty(void) {
    if (is_child)
        return false;
    pthread_mutex_lock(&lock);
    const bool had_any = count > 0;
    while (count)
        release_oldest();
    pthread_mutex_unlock(&lock);
    return had_any;
}

static void end(void) {
    if (is_child)
        return;
    pthread_mutex_lock(&lock);
    has_ended = true;
    pthread_mutex_unlock(&lock);
    (void)umi_slab_cache_empty();
}

/* CUDA has started by now, so at exit this handler runs before CUDA's own. The C library also runs
 * it at dlclose. */
static void watch_the_process(void) {
    const bool watches = pthread_atfork(count_fork, NULL, become_child) == 0 && atexit(end) == 0;
    pthread_mutex_lock(&lock);
    has_ended |= !watches;
    pthread_mutex_unlock(&lock);
}

/* AddressSanitizer would miss a use after an arena's end, and poison would outlast a reset. */
static bool uses_the_cache(const umi_memory *memory) {
    return memory->home.device >= 0 && !memory->kind->stands_in_for && !memory->oversubscribes &&
           !is_child && !umi_red_zone();
}

static bool suits(const cached *entry, const umi_backing *wanted) {
    const umi_memory *maker = &entry->maker, *memory = wanted->memory;
    return entry->backing.bytes == wanted->bytes && entry->backing.context == wanted->context &&
           maker->kind == memory->kind && maker->binds == memory->binds &&
           maker->home.numa_node == memory->home.numa_node;
}

/* The newest is the likeliest to be in the CPU's caches. */
static bool remove_suitable(const umi_backing *wanted, cached *entry) {
    pthread_mutex_lock(&lock);
    size_t end = count;
    while (end && !suits(&entries[end - 1], wanted))
        end--;
    if (end)
        *entry = remove_at(end - 1);
    pthread_mutex_unlock(&lock);
    return end > 0;
}

bool umi_slab_cache_take(umi_backing *backing) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!uses_the_cache(backing->memory))
        return false;
    pthread_once(&once, watch_the_process);
    backing->context = umi_gpu_context();
    backing->forks = forks;
    for (cached entry; remove_suitable(backing, &entry); release(entry))
        if (entry.backing.forks == backing->forks && is_intact(&entry)) {
            entry.backing.memory = backing->memory;
            *backing = entry.backing;
            return true;
        }
    return false;
}

/* Managed pages that are on the GPU would come back a fault at a time, which is slower than making
 * new ones. A mirror only has to show its host pages again. */
static bool make_as_new(cached *entry, bool is_away) {
    const umi_kind *kind = entry->maker.kind;
    if (!is_away || !kind->copy)
        return true;
    entry->backing.memory = &entry->maker;
    entry->maker.backings = &entry->backing;
    umi_errors_mute();
    const bool shown =
        kind->host_copy && kind->hand_over(&entry->maker, UMI_TO_HOST, NULL) == UM_OK;
    umi_errors_unmute();
    return shown;
}

bool umi_slab_cache_put(umi_backing *backing) {
    const umi_memory *memory = backing->memory;
    if (!memory->retired || !uses_the_cache(memory) || backing->prefetched ||
        backing->forks != forks)
        return false;
    const size_t most_bytes = umi_min(MOST_BYTES, umi_budget_total(memory) / SHARE_OF_MEMORY);
    if (backing->bytes > most_bytes || !umi_advice_remove(backing))
        return false;
    cached entry = {*backing,
                    {.home = memory->home,
                     .kind = memory->kind,
                     .binds = memory->binds,
                     .integrated = memory->integrated},
                    umi_gpu_allocation_id(backing->allocation)};
    entry.backing.next = NULL;
    if (!entry.id || !make_as_new(&entry, memory->retired_away))
        return false;
    pthread_mutex_lock(&lock);
    while (count == MOST_BACKINGS || cached_bytes + backing->bytes > most_bytes)
        release_oldest();
    const bool is_kept = !has_ended;
    if (is_kept) {
        entries[count++] = entry;
        cached_bytes += backing->bytes;
    }
    pthread_mutex_unlock(&lock);
    return is_kept;
}

bool umi_slab_cache_holds(const void *address) {
    if (is_child)
        return false;
    cached found = {0};
    pthread_mutex_lock(&lock);
    for (const cached *entry = entries; entry < entries + count; entry++)
        if ((uintptr_t)address - (uintptr_t)entry->backing.base < entry->backing.bytes)
            found = *entry;
    pthread_mutex_unlock(&lock);
    /* A mirror's host pages are the library's own, and outlast a reset. */
    return found.id && (found.maker.kind->host_copy || is_intact(&found));
}
