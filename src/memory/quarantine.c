/* Keeps the addresses of released backings from being used again.
 *
 * A redirected free may name an allocation long after its arena is gone. That is harmless while
 * nothing is mapped there, and would free a stranger's allocation otherwise. The addresses take no
 * memory, but their entries in the address map and the kernel's do, so the oldest are let go. */
#include "kind.h"

#include <sys/mman.h>

enum { MOST_RANGES = 4096 };
#define MOST_BYTES ((size_t)128 << 30)

typedef struct held_range {
    char *start;
    size_t bytes;
    bool by_cuda;
} held_range;

/* A ring, which UMI_QUARANTINE_LOCK guards. */
static held_range ring[MOST_RANGES];
static size_t oldest, count, held_bytes;

/* CUDA keeps some addresses for its own later allocations, and then only it can hold them. */
static bool hold(held_range *range, bool may_ask_cuda) {
    void *got = mmap(range->start, range->bytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (got == range->start)
        return true;
    if (got != MAP_FAILED)
        munmap(got, range->bytes);
    return range->by_cuda = may_ask_cuda && umi_gpu_reserve_at(range->start, range->bytes);
}

static void let_go_of_oldest(void) {
    const held_range range = ring[oldest];
    oldest = (oldest + 1) % MOST_RANGES;
    count--;
    held_bytes -= range.bytes;
    if (range.by_cuda)
        umi_gpu_unreserve(range.start, range.bytes);
    else
        munmap(range.start, range.bytes);
}

void umi_quarantine(const umi_backing *backing) {
    held_range range = {backing->base, backing->bytes, false};
    if (!hold(&range, backing->device >= 0))
        return;
    UMI_GLOBAL_LOCK(UMI_QUARANTINE_LOCK);
    while (count == MOST_RANGES || (count && held_bytes + range.bytes > MOST_BYTES))
        let_go_of_oldest();
    ring[(oldest + count++) % MOST_RANGES] = range;
    held_bytes += range.bytes;
}
