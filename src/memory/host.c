/* The host kind: ordinary pages. */
#include "kind.h"

#include "topology/topology.h"

#include <sys/mman.h>
#include <unistd.h>

/* One unit more is mapped, so that the backing can start on a huge page. */
static um_status acquire(umi_backing *backing) {
    const umi_memory *memory = backing->memory;
    void *mapping = mmap(NULL, backing->bytes + UMI_SLAB_UNIT, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return UMI_FAIL_HOST_MEMORY();
    backing->state = mapping;
    backing->base = (char *)umi_round_up((uintptr_t)mapping, UMI_SLAB_UNIT);
    /* A huge page would give an arena of a few bytes the whole unit. A mirror pins it anyway. */
    const bool is_small = backing->bytes == UMI_SLAB_UNIT && memory->kind == &umi_host;
    (void)madvise(backing->base, backing->bytes, is_small ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    backing->misplaced =
        memory->binds && !umi_bind_pages(backing->base, backing->bytes, memory->home.numa_node);
    return UM_OK;
}

static void release(umi_backing *backing) {
    munmap(backing->state, backing->bytes + UMI_SLAB_UNIT);
}

static um_status zero(const umi_range *range, um_stream stream) {
    (void)stream;
    umi_zero_unchecked(range->start, range->bytes);
    return UM_OK;
}

/* Linux would fill the holes again, to make huge pages of what is left. */
static void purge(umi_range range) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const uintptr_t first = umi_round_up((uintptr_t)range.start, page);
    const uintptr_t end = ((uintptr_t)range.start + range.bytes) & ~(page - 1);
    if (first >= end)
        return;
    if ((first | end) % UMI_HUGE_PAGE)
        (void)madvise(range.backing->base, range.backing->bytes, MADV_NOHUGEPAGE);
    (void)madvise((void *)first, end - first, MADV_DONTNEED);
}

static void protect(umi_range range, bool forbids) {
    size_t before = (uintptr_t)range.start % (size_t)sysconf(_SC_PAGESIZE);
    (void)mprotect(range.start - before, before + range.bytes,
                   forbids ? PROT_NONE : PROT_READ | PROT_WRITE);
}

const umi_kind umi_host = {.id = UM_MEMORY_HOST,
                           .why_no_hints = UMI_ONLY_MANAGED,
                           .acquire = acquire,
                           .release = release,
                           .zero = zero,
                           .purge = purge,
                           .protect = protect};
