/* The mirrored kind. The user's addresses are a CUDA reservation that holds either the host's pages
 * or a mapping of the device's memory. Each side also has a window of its own, for copying.
 *
 * The host's pages are ordinary ones, registered with CUDA in their window, and lent to the user's
 * addresses by mremap, which moves whole page tables. CUDA can map host memory there itself, but it
 * does so page by page on every move, and each page then faults again when first touched: together
 * that is five times the copies. CUDA only ever uses the pages while they are in their window, and
 * only ever maps the user's addresses while they are empty. */
#include "mirror.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { USER_WINDOW, DEVICE_WINDOW };

/* Moves pages, and leaves their old addresses mapped but empty. It is a raw system call because
 * libraries that hook mremap, as older UCX does, can drop its fifth argument. */
static bool move_pages(void *from, void *to, size_t bytes) {
    const long dont_unmap = 4; /* Linux's MREMAP_DONTUNMAP, which glibc names from 2.32 */
    errno = EINVAL;
    return syscall(SYS_mremap, from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | dont_unmap,
                   to) == (long)(uintptr_t)to;
}

/* A want of memory proves nothing, and will show again if it lasts. */
static bool system_moves_pages(void) {
    char *from = mmap(NULL, 2 * UMI_REGION, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (from == MAP_FAILED)
        return true;
    *from = 1;
    char *to = from + UMI_REGION;
    const bool works = (move_pages(from, to, UMI_REGION) && *to == 1) || errno == ENOMEM;
    munmap(from, 2 * UMI_REGION);
    return works;
}

static const char *obstacle(const umi_gpu_abilities *gpu) {
    static atomic_bool has_worked;
    if (!gpu->remaps)
        return "the GPU lacks CUDA's VMM API, or cannot register host memory";
    has_worked = has_worked || system_moves_pages();
    return has_worked ? NULL : "this system's mremap cannot lend pages, as Linux 5.7's can";
}

/* The addresses left behind stay taken, and trap. */
static um_status set_lent(const umi_backing *backing, bool lent) {
    umi_mirror *m = backing->state;
    char *user = m->device.start, *from = lent ? m->host.base : user;
    if (m->lent == lent)
        return UM_OK;
    if (!move_pages(from, lent ? user : m->host.base, backing->bytes))
        return UMI_FAIL(errno == ENOMEM ? UM_ERROR_MEMORY : UM_ERROR_UNAVAILABLE,
                        "a mirrored slab could not be remapped (%s); leave its pages as the arena "
                        "mapped them, or use another kind",
                        strerror(errno));
    m->lent = lent;
    (void)mprotect(from, backing->bytes, PROT_NONE);
    return UM_OK;
}

static void touch(void *pages, size_t begin, size_t end) {
    for (size_t at = begin; at < end; at += UMI_PAGE)
        ((volatile char *)pages)[at] = 0;
}

um_status umi_mirror_build(umi_backing *backing, size_t extra_host_bytes) {
    umi_mirror *m = backing->state;
    m->host = (umi_backing){.bytes = backing->bytes + extra_host_bytes, .node = backing->node};
    UMI_TRY(umi_gpu_create_windows(&m->device, backing->device, backing->bytes, UMI_SLAB_UNIT));
    backing->base = m->device.start;
    UMI_TRY(umi_gpu_map_window(&m->device, DEVICE_WINDOW));
    UMI_TRY(umi_host.acquire(&m->host));
    backing->misplaced = m->host.misplaced;
    /* Registering would fault the pages on one thread. */
    umi_parallel(umi_threads_for(m->host.bytes), m->host.bytes, UMI_HUGE_PAGE, touch, m->host.base);
    UMI_TRY(umi_gpu_register(m->host.base, m->host.bytes, &m->host_as_seen));
    backing->allocation = m->host.base;
    return set_lent(backing, true);
}

/* The empty addresses that a remap leaves behind are watched too. */
void umi_mirror_unwatch(const umi_backing *backing) {
    umi_mirror *m = backing->state;
    if (!m->watched)
        return;
    umi_tracker_unwatch(backing->memory->tracker, m->host.base, backing->bytes);
    umi_tracker_unwatch(backing->memory->tracker, backing->base, backing->bytes);
    m->watched = false;
}

void umi_mirror_release(umi_backing *backing) {
    umi_mirror *m = backing->state;
    umi_mirror_unwatch(backing);
    (void)set_lent(backing, false);
    umi_gpu_unregister(backing->allocation);
    if (m->host.base)
        umi_host.release(&m->host);
    umi_gpu_destroy_windows(&m->device);
}

static um_status acquire(umi_backing *backing) {
    return umi_mirror_build(backing, 0);
}

char *umi_mirror_host_copy(const umi_range *range) {
    const umi_mirror *m = range->backing->state;
    return m->host.base + (range->start - range->backing->base);
}

char *umi_mirror_device_copy(const umi_range *range) {
    const umi_mirror *m = range->backing->state;
    return range->start + m->device.window_bytes;
}

static um_status copy(const umi_range *ranges, size_t count, umi_towards to, um_stream stream) {
    for (const umi_range *range = ranges; range < ranges + count; range++) {
        char *host = umi_mirror_host_copy(range), *device = umi_mirror_device_copy(range);
        UMI_TRY(set_lent(range->backing, false));
        UMI_TRY(to == UMI_TO_HOST ? umi_gpu_start_copy(host, device, range->bytes, stream)
                                  : umi_gpu_start_copy(device, host, range->bytes, stream));
    }
    return UM_OK;
}

um_status umi_mirrors_lend(umi_memory *memory, bool lent) {
    um_status status = UM_OK;
    for (umi_backing *each = memory->backings; each && status == UM_OK; each = each->next) {
        umi_mirror *m = each->state;
        if (m->watched && m->lent != lent && !umi_tracker_admit_remaps(memory->tracker)) {
            umi_hint_ignored(memory, "no thread could be started to track the host's writes");
            umi_mirror_unwatch(each);
        }
        status = set_lent(each, lent);
    }
    if (memory->tracker)
        umi_tracker_end_remaps(memory->tracker);
    return status;
}

um_status umi_mirrors_hand_over(umi_memory *memory, umi_towards to, um_stream stream) {
    (void)stream;
    if (to == UMI_TO_DEVICE)
        UMI_TRY(umi_mirrors_lend(memory, false));
    UMI_EACH_BACKING (memory, each) {
        umi_mirror *m = each->state;
        UMI_TRY(to == UMI_TO_DEVICE ? umi_gpu_map_window(&m->device, USER_WINDOW)
                                    : umi_gpu_unmap_window(&m->device, USER_WINDOW));
    }
    return to == UMI_TO_HOST ? umi_mirrors_lend(memory, true) : UM_OK;
}

static um_status zero(const umi_range *range, um_stream stream) {
    return umi_gpu_start_zeroing(umi_mirror_device_copy(range), range->bytes, stream);
}

const umi_kind umi_mirrored = {.id = UM_MEMORY_MIRRORED,
                               .charge = UMI_CHARGED_AT_ONCE,
                               .state_bytes = sizeof(umi_mirror),
                               .obstacle = obstacle,
                               .acquire = acquire,
                               .release = umi_mirror_release,
                               .copy = copy,
                               .hand_over = umi_mirrors_hand_over,
                               .zero = zero,
                               .host_copy = umi_mirror_host_copy};
