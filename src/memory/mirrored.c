/* The mirrored kind. The user's addresses are a CUDA reservation that holds either the host's pages
 * or a mapping of the device's memory. Each side also has a window of its own, for copying.
 *
 * The host's pages are ordinary ones, registered with CUDA in their window, and lent to the user's
 * addresses by mremap, which moves whole page tables. CUDA can map host memory there itself, but it
 * does so page by page on every move, and each page then faults again when first touched: together
 * that is five times the copies. CUDA only ever uses the pages while they are in their window, and
 * only ever maps the user's addresses while they are empty. */
#include "base/bulk.h"
#include "base/cuda_calls.h"
#include "base/sizes.h"
#include "memory/memory.h"

#include <cuda.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum window { USER_WINDOW, DEVICE_WINDOW, WINDOWS } window;

typedef struct driver_calls {
    __typeof__(cuMemGetAllocationGranularity) *cuMemGetAllocationGranularity;
    __typeof__(cuMemAddressReserve) *cuMemAddressReserve;
    __typeof__(cuMemAddressFree) *cuMemAddressFree;
    __typeof__(cuMemCreate) *cuMemCreate;
    __typeof__(cuMemRelease) *cuMemRelease;
    __typeof__(cuMemMap) *cuMemMap;
    __typeof__(cuMemUnmap) *cuMemUnmap;
    __typeof__(cuMemSetAccess) *cuMemSetAccess;
} driver_calls;

typedef struct mirror {
    driver_calls driver;
    CUmemAllocationProp properties;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start;
    size_t window_bytes;
    umi_backing host; /* the host's window */
    bool created, registered, lent;
    bool mapped[WINDOWS], granted[WINDOWS];
} mirror;

#define LOOK_UP(driver, function) umi_driver_entry(#function, &(driver)->function)
#define DRIVER(m, function, ...) umi_driver_status((m)->driver.function(__VA_ARGS__), #function)

static um_status look_up(driver_calls *driver) {
    UMI_TRY(LOOK_UP(driver, cuMemGetAllocationGranularity));
    UMI_TRY(LOOK_UP(driver, cuMemAddressReserve));
    UMI_TRY(LOOK_UP(driver, cuMemAddressFree));
    UMI_TRY(LOOK_UP(driver, cuMemCreate));
    UMI_TRY(LOOK_UP(driver, cuMemRelease));
    UMI_TRY(LOOK_UP(driver, cuMemMap));
    UMI_TRY(LOOK_UP(driver, cuMemUnmap));
    return LOOK_UP(driver, cuMemSetAccess);
}

/* Moves pages, and leaves their old addresses mapped but empty. It is a raw system call because
 * libraries that hook mremap, as older UCX does, can drop its fifth argument. */
static bool move_pages(void *from, void *to, size_t bytes) {
    const long dont_unmap = 4; /* Linux's MREMAP_DONTUNMAP, which glibc names from 2.32 */
    errno = EINVAL;
    return syscall(SYS_mremap, from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | dont_unmap,
                   to) == (long)(uintptr_t)to;
}

/* Tried once. A want of memory proves nothing, and will show again if it lasts. */
static bool system_moves_pages(void) {
    enum { UNTRIED, WORKS, FAILS };
    static atomic_int outcome;
    if (outcome != UNTRIED)
        return outcome == WORKS;
    char *from = mmap(NULL, 2 * UMI_REGION, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (from == MAP_FAILED)
        return true;
    char *to = from + UMI_REGION;
    *from = 1;
    if (move_pages(from, to, UMI_REGION) && *to == 1)
        outcome = WORKS;
    else if (errno != ENOMEM)
        outcome = FAILS;
    munmap(from, 2 * UMI_REGION);
    return outcome != FAILS;
}

static const char *obstacle(const umi_gpu_abilities *gpu) {
    if (!gpu->remaps)
        return "the GPU lacks CUDA's VMM API, or cannot register host memory";
    return system_moves_pages() ? NULL
                                : "this system's mremap cannot lend pages, as Linux 5.7's can";
}

static CUdeviceptr address_of(const mirror *m, window which) {
    return m->start + which * m->window_bytes;
}

static um_status map(mirror *m, window which) {
    if (!m->mapped[which])
        UMI_TRY(DRIVER(m, cuMemMap, address_of(m, which), m->window_bytes, 0, m->handle, 0));
    m->mapped[which] = true;
    CUmemAccessDesc access = {m->properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (!m->granted[which])
        UMI_TRY(DRIVER(m, cuMemSetAccess, address_of(m, which), m->window_bytes, &access, 1));
    m->granted[which] = true;
    return UM_OK;
}

static um_status unmap(mirror *m, window which) {
    if (m->mapped[which])
        UMI_TRY(DRIVER(m, cuMemUnmap, address_of(m, which), m->window_bytes));
    m->mapped[which] = m->granted[which] = false;
    return UM_OK;
}

/* The addresses left behind stay taken, and trap. */
static um_status set_lent(mirror *m, bool lent) {
    char *user = (char *)(uintptr_t)m->start, *from = lent ? m->host.base : user;
    if (m->lent == lent)
        return UM_OK;
    if (!move_pages(from, lent ? user : m->host.base, m->host.bytes))
        return UMI_FAIL(errno == ENOMEM ? UM_ERROR_MEMORY : UM_ERROR_UNAVAILABLE,
                        "a mirrored slab could not be remapped (%s); leave its pages as the arena "
                        "mapped them, or use another kind",
                        strerror(errno));
    m->lent = lent;
    (void)mprotect(from, m->host.bytes, PROT_NONE);
    return UM_OK;
}

static um_status build_device_side(mirror *m) {
    UMI_TRY(look_up(&m->driver));
    size_t unit = 0;
    UMI_TRY(DRIVER(m, cuMemGetAllocationGranularity, &unit, &m->properties,
                   CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    unit = umi_max(unit, UMI_SLAB_UNIT);
    m->window_bytes = umi_round_up(m->host.bytes, unit);
    CUdeviceptr start = 0;
    UMI_TRY(DRIVER(m, cuMemAddressReserve, &start, WINDOWS * m->window_bytes, unit, 0, 0));
    m->start = start;
    UMI_TRY(DRIVER(m, cuMemCreate, &m->handle, m->window_bytes, &m->properties, 0));
    m->created = true;
    return map(m, DEVICE_WINDOW);
}

static um_status build_host_side(const umi_home *home, mirror *m) {
    UMI_TRY(umi_host.acquire(home, &m->host));
    umi_zero(m->host.base, m->host.bytes); /* registering would fault the pages on one thread */
    UMI_TRY(UMI_CUDA(cudaHostRegister, m->host.base, m->host.bytes, cudaHostRegisterDefault));
    m->registered = true;
    return set_lent(m, true);
}

static void release(umi_backing *backing) {
    mirror *m = backing->state;
    (void)set_lent(m, false);
    if (m->registered)
        UMI_CUDA_RELEASE(cudaHostUnregister(m->host.base));
    if (m->host.base)
        umi_host.release(&m->host);
    for (window which = USER_WINDOW; which < WINDOWS; which++)
        if (m->mapped[which])
            UMI_CUDA_RELEASE(m->driver.cuMemUnmap(address_of(m, which), m->window_bytes));
    if (m->created)
        UMI_CUDA_RELEASE(m->driver.cuMemRelease(m->handle));
    if (m->start)
        UMI_CUDA_RELEASE(m->driver.cuMemAddressFree(m->start, WINDOWS * m->window_bytes));
    free(m);
}

static um_status acquire(const umi_home *home, umi_backing *backing) {
    mirror *m = calloc(1, sizeof *m);
    if (!m)
        return UMI_FAIL_HOST_MEMORY();
    m->properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    m->properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    m->properties.location.id = home->device;
    m->host.bytes = backing->bytes;
    backing->state = m;
    um_status status = build_device_side(m);
    if (status == UM_OK)
        status = build_host_side(home, m);
    backing->base = (char *)(uintptr_t)m->start;
    backing->misplaced = m->host.misplaced;
    if (status != UM_OK)
        release(backing);
    return status;
}

static char *seen_through(const umi_range *range, umi_side side) {
    const mirror *m = range->backing->state;
    return side == UMI_HOST ? m->host.base + (range->start - range->backing->base)
                            : range->start + m->window_bytes;
}

static um_status copy(const umi_home *home, const umi_range *ranges, size_t count, umi_side to,
                      um_stream stream) {
    (void)home;
    umi_side from = to == UMI_HOST ? UMI_DEVICE : UMI_HOST;
    for (const umi_range *range = ranges; range < ranges + count; range++) {
        UMI_TRY(set_lent(range->backing->state, false));
        UMI_TRY(UMI_CUDA(cudaMemcpyAsync, seen_through(range, to), seen_through(range, from),
                         range->bytes, cudaMemcpyDefault, stream));
    }
    return UM_OK;
}

static um_status hand_over(const umi_home *home, umi_backing *backing, umi_side to,
                           um_stream stream) {
    (void)home, (void)stream;
    mirror *m = backing->state;
    if (to == UMI_DEVICE) {
        UMI_TRY(set_lent(m, false));
        return map(m, USER_WINDOW);
    }
    UMI_TRY(unmap(m, USER_WINDOW));
    return set_lent(m, true);
}

static um_status zero(const umi_home *home, const umi_range *range, um_stream stream) {
    (void)home;
    return UMI_CUDA(cudaMemsetAsync, seen_through(range, UMI_DEVICE), 0, range->bytes, stream);
}

static char *host_copy(const umi_range *range) {
    return seen_through(range, UMI_HOST);
}

const umi_kind umi_mirrored = {.id = UM_MEMORY_MIRRORED,
                               .has_gpu = true,
                               .takes_gpu_memory = true,
                               .has_two_copies = true,
                               .obstacle = obstacle,
                               .acquire = acquire,
                               .release = release,
                               .copy = copy,
                               .hand_over = hand_over,
                               .zero = zero,
                               .host_copy = host_copy};
