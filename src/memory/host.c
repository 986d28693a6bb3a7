/* The host kind: ordinary pages. */
#include "kind.h"

#include "topology/topology.h"

#include <sys/mman.h>
#include <unistd.h>

/* One unit more is mapped, so that the backing can start on a huge page. */
static um_status acquire(umi_backing *backing, bool *misplaced) {
    const umi_memory *memory = backing->memory;
    void *mapping = mmap(NULL, backing->bytes + UMI_SLAB_UNIT, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return UMI_FAIL_HOST_MEMORY();
    backing->state = mapping;
    backing->base = (char *)umi_round_up((uintptr_t)mapping, UMI_SLAB_UNIT);
    (void)madvise(backing->base, backing->bytes, MADV_HUGEPAGE);
    *misplaced =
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
                           .protect = protect};
