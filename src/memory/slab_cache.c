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

/* UMI_SLAB_CACHE_LOCK guards these. No CUDA call is made under it, since a redirected free inside
 * one would take it again. */
static umi_backing entries[MOST_BACKINGS]; /* the oldest first */
static size_t count, cached_bytes;

static atomic_bool has_ended;
/* Before Linux 5.9 a fork can part the parent's pinned pages from those that the GPU sees, so no
 * backing is reused across one. */
static atomic_uint forks;

static umi_backing remove_at(size_t at) {
    const umi_backing entry = entries[at];
    memmove(entries + at, entries + at + 1, (--count - at) * sizeof *entries);
    cached_bytes -= entry.bytes;
    return entry;
}

static bool is_intact(const umi_backing *entry) {
    return umi_gpu_allocation_id(entry->allocation) == entry->id;
}

/* After a reset the GPU is left alone, since opening it would make a new context. */
static void release(umi_backing entry) {
    umi_gpu_scope scope = {0};
    if (is_intact(&entry))
        UMI_INSIST(umi_gpu_open(entry.device, &scope));
    else
        entry.allocation = NULL;
    umi_backing_destroy(&entry);
    umi_gpu_close(&scope);
}

/* Needs the lock, and lets go of it meanwhile. */
static void release_oldest(void) {
    const umi_backing oldest = remove_at(0);
    umi_global_unlock(UMI_SLAB_CACHE_LOCK);
    release(oldest);
    umi_global_lock(UMI_SLAB_CACHE_LOCK);
}

bool umi_slab_cache_empty(void) {
    UMI_GLOBAL_LOCK(UMI_SLAB_CACHE_LOCK);
    const bool had_any = count > 0;
    while (count)
        release_oldest();
    return had_any;
}

static void end(void) {
    has_ended = true;
    (void)umi_slab_cache_empty();
}

static void count_fork(void) {
    forks++;
}

/* A child has no CUDA, so it can neither use nor release them. */
static void end_in_child(void) {
    has_ended = true;
    count = cached_bytes = 0;
}

/* CUDA has started by now, so at exit the handler runs before CUDA's own. The C library also runs
 * it at dlclose. */
static void watch_the_process(void) {
    if (pthread_atfork(count_fork, NULL, end_in_child) != 0 || atexit(end) != 0)
        has_ended = true;
}

/* AddressSanitizer would miss a use after an arena's end, and poison would outlast a reset. */
static bool uses_the_cache(const umi_memory *memory) {
    return memory->home.device >= 0 && !memory->finds_changes && !memory->oversubscribes &&
           !has_ended && !umi_red_zone();
}

static bool is_like(const umi_backing *entry, const umi_backing *wanted) {
    return entry->bytes == wanted->bytes && entry->context == wanted->context &&
           entry->kind == wanted->kind && entry->node == wanted->node;
}

/* The newest is the likeliest to be in the CPU's caches. */
static bool remove_like(const umi_backing *wanted, umi_backing *entry) {
    UMI_GLOBAL_LOCK(UMI_SLAB_CACHE_LOCK);
    for (size_t at = count; at-- > 0;)
        if (is_like(&entries[at], wanted)) {
            *entry = remove_at(at);
            return true;
        }
    return false;
}

bool umi_slab_cache_take(umi_backing *backing) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!uses_the_cache(backing->memory))
        return false;
    pthread_once(&once, watch_the_process);
    backing->context = umi_gpu_context();
    backing->forks = forks;
    for (umi_backing entry; remove_like(backing, &entry); release(entry))
        if (entry.forks == backing->forks && is_intact(&entry)) {
            entry.memory = backing->memory;
            *backing = entry;
            return true;
        }
    return false;
}

/* Managed pages that are on the GPU would come back a fault at a time, which is slower than making
 * new ones. A mirror only has to show its host pages again. */
void umi_memory_retire(umi_memory *memory, bool is_away) {
    memory->retired = true;
    memory->leaves_slabs = uses_the_cache(memory);
    if (memory->leaves_slabs && is_away && memory->home.copies)
        memory->leaves_slabs =
            memory->kind->host_copy &&
            UMI_QUIETLY(memory->kind->hand_over(memory, UMI_TO_HOST, NULL)) == UM_OK;
}

bool umi_slab_cache_put(umi_backing *backing) {
    if (!backing->memory->leaves_slabs || backing->prefetched || backing->forks != forks)
        return false;
    const size_t most_bytes =
        umi_min(MOST_BYTES, umi_budget_total(backing->device) / SHARE_OF_MEMORY);
    if (backing->bytes > most_bytes || !umi_advice_remove(backing) ||
        !(backing->id = umi_gpu_allocation_id(backing->allocation)))
        return false;
    UMI_GLOBAL_LOCK(UMI_SLAB_CACHE_LOCK);
    while (count == MOST_BACKINGS || cached_bytes + backing->bytes > most_bytes)
        release_oldest();
    if (has_ended)
        return false;
    backing->memory = NULL;
    entries[count++] = *backing;
    cached_bytes += backing->bytes;
    return true;
}

bool umi_slab_cache_holds(const void *address) {
    umi_backing found = {0};
    umi_global_lock(UMI_SLAB_CACHE_LOCK);
    for (const umi_backing *entry = entries; entry < entries + count; entry++)
        if ((uintptr_t)address - (uintptr_t)entry->base < entry->bytes)
            found = *entry;
    umi_global_unlock(UMI_SLAB_CACHE_LOCK);
    /* A mirror's host pages are the library's own, and outlast a reset. */
    return found.kind && (found.kind->host_copy || is_intact(&found));
}
