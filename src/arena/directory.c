/* Finds the arena that holds any address, with no lock. So a redirected free, a signal handler and
 * a forked child may all ask.
 *
 * It is a table of two levels with an entry for each region, which no two slabs share. A leaf
 * covers 4 GiB, takes memory only where it is written, and is never freed. */
#include "arena/state.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LEAF_ENTRIES = 1 << 16, LEAVES = 1 << 16 }; /* with regions of 64 KiB, 48 bits of address */

typedef _Atomic(um_arena *) entry;
static _Atomic(entry *) leaves[LEAVES];

/* The entry of a slab that was given back. */
#define GONE ((um_arena *)1)

static entry *entry_of(const void *pointer) {
    uintptr_t region = (uintptr_t)pointer / UMI_REGION;
    entry *leaf = region / LEAF_ENTRIES < LEAVES ? leaves[region / LEAF_ENTRIES] : NULL;
    return leaf ? &leaf[region % LEAF_ENTRIES] : NULL;
}

static um_status make_leaf(const void *pointer) {
    const size_t bytes = LEAF_ENTRIES * sizeof(entry);
    uintptr_t index = (uintptr_t)pointer / UMI_REGION / LEAF_ENTRIES;
    if (index >= LEAVES)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "a slab lies at %p, beyond 48 bits of address",
                        pointer);
    entry *none = NULL, *leaf = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (leaf == MAP_FAILED)
        return UMI_FAIL_HOST_MEMORY();
    if (!atomic_compare_exchange_strong(&leaves[index], &none, leaf))
        munmap((void *)leaf, bytes);
    return UM_OK;
}

static void set_entries(const umi_backing *backing, um_arena *arena) {
    for (size_t at = 0; at < backing->bytes; at += UMI_REGION)
        atomic_store_explicit(entry_of(backing->base + at), arena, memory_order_release);
}

um_status umi_directory_add(const umi_backing *backing, um_arena *arena) {
    for (size_t at = 0; at < backing->bytes; at += UMI_REGION)
        if (!entry_of(backing->base + at))
            UMI_TRY(make_leaf(backing->base + at));
    set_entries(backing, arena);
    return UM_OK;
}

void umi_directory_remove(const umi_backing *backing) {
    set_entries(backing, GONE);
}

um_arena *umi_arena_holding(const void *pointer) {
    entry *found = entry_of(pointer);
    um_arena *arena = found ? atomic_load_explicit(found, memory_order_acquire) : NULL;
    return arena == GONE ? NULL : arena;
}

/* Tests an address without risk of a crash, by passing it to a system call as a signal set. Linux
 * reads the set before it rejects the operation, so nothing changes. mincore would not do: it also
 * accepts the addresses that CUDA keeps reserved after a free. */
static bool is_readable(const void *pointer) {
    const int no_operation = -1, saved = errno;
    const size_t set_bytes = 8;
    syscall(SYS_rt_sigprocmask, no_operation, (uintptr_t)pointer & ~(set_bytes - 1), NULL,
            set_bytes);
    bool readable = errno != EFAULT;
    errno = saved;
    return readable;
}

bool umi_directory_is_stale(const void *pointer) {
    entry *found = entry_of(pointer);
    um_arena *gone = GONE;
    if (!found || *found != GONE)
        return false;
    if (!is_readable(pointer))
        return true;
    atomic_compare_exchange_strong(found, &gone, NULL); /* the addresses have a new owner */
    return false;
}
