/* The address map is a table of two levels with an entry for each region, which no two slabs share.
 * A leaf covers 4 GiB, takes memory only where it is written, and is never freed. */
#include "state.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

umi_address_entry *_Atomic umi_address_leaves[UMI_LEAVES];

/* In the entries of a slab that was given back. */
#define GONE ((umi_slab *)1)

static um_status make_leaf(const void *pointer) {
    const size_t bytes = UMI_LEAF_ENTRIES * sizeof(umi_address_entry);
    uintptr_t index = (uintptr_t)pointer / UMI_REGION / UMI_LEAF_ENTRIES;
    if (index >= UMI_LEAVES)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "a slab lies at %p, beyond 48 bits of address",
                        pointer);
    umi_address_entry *none = NULL,
                      *leaf = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (leaf == MAP_FAILED)
        return UMI_FAIL_HOST_MEMORY();
    if (!atomic_compare_exchange_strong(&umi_address_leaves[index], &none, leaf))
        munmap(leaf, bytes);
    return UM_OK;
}

static void set_entries(const umi_backing *backing, umi_slab *slab, void *owner) {
    for (size_t at = 0; at < backing->bytes; at += UMI_REGION) {
        umi_address_entry *entry = umi_address_entry_of(backing->base + at);
        atomic_store_explicit(&entry->slab, slab, memory_order_relaxed);
        atomic_store_explicit(&entry->owner, owner, memory_order_release);
    }
}

um_status umi_address_map_add(umi_slab *slab, void *owner) {
    for (size_t at = 0; at < slab->backing.bytes; at += UMI_REGION)
        if (!umi_address_entry_of(slab->backing.base + at))
            UMI_TRY(make_leaf(slab->backing.base + at));
    set_entries(&slab->backing, slab, owner);
    return UM_OK;
}

void umi_address_map_remove(umi_slab *slab) {
    set_entries(&slab->backing, GONE, NULL);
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

bool umi_address_is_stale(const void *pointer) {
    umi_address_entry *entry = umi_address_entry_of(pointer);
    umi_slab *gone = GONE;
    if (!entry || entry->slab != GONE)
        return false;
    if (!is_readable(pointer) || umi_slab_cache_holds(pointer))
        return true;
    atomic_compare_exchange_strong(&entry->slab, &gone, NULL); /* the addresses have a new user */
    return false;
}
