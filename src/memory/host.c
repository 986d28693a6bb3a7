/* The host kind: ordinary pages. */
#include "kind.h"

#include <sys/mman.h>

/* One unit more is mapped, so that the backing can start on a huge page. */
static um_status acquire(umi_backing *backing) {
    void *mapping = mmap(NULL, backing->bytes + UMI_SLAB_UNIT, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return UMI_FAIL_HOST_MEMORY();
    backing->allocation = mapping;
    backing->base = (char *)umi_round_up((uintptr_t)mapping, UMI_SLAB_UNIT);
    /* A huge page would give an arena of a few bytes the whole unit. A mirror pins it anyway. */
    const bool is_small = backing->bytes == UMI_SLAB_UNIT && backing->kind == &umi_host;
    (void)madvise(backing->base, backing->bytes, is_small ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    backing->misplaced =
        backing->node >= 0 && !umi_bind_pages(backing->base, backing->bytes, backing->node);
    return UM_OK;
}

static void release(umi_backing *backing) {
    munmap(backing->allocation, backing->bytes + UMI_SLAB_UNIT);
}

static um_status zero(const umi_range *range, um_stream stream) {
    (void)stream;
    umi_zero_unchecked(range->start, range->bytes);
    return UM_OK;
}

/* Linux would fill the holes again, to make huge pages of what is left. */
static void purge(umi_range range) {
    range = umi_whole_units(range, (size_t)sysconf(_SC_PAGESIZE));
    if (range.bytes && ((uintptr_t)range.start | range.bytes) % UMI_HUGE_PAGE)
        (void)madvise(range.backing->base, range.backing->bytes, MADV_NOHUGEPAGE);
    (void)madvise(range.start, range.bytes, MADV_DONTNEED);
}

static void protect(umi_range range, bool forbids) {
    size_t before = (uintptr_t)range.start % (size_t)sysconf(_SC_PAGESIZE);
    (void)mprotect(range.start - before, before + range.bytes,
                   forbids ? PROT_NONE : PROT_READ | PROT_WRITE);
}

const umi_kind umi_host = {.id = UM_MEMORY_HOST,
                           .acquire = acquire,
                           .release = release,
                           .zero = zero,
                           .purge = purge,
                           .protect = protect};
