/* Who may touch what, enforced by page protection, and the kernels that see the device's side. */
#include "internal.h"

#include <signal.h>
#include <sys/mman.h>

enum { READ_WRITE = PROT_READ | PROT_WRITE };

static const cd_work *running_kernel;
static struct sigaction outer_handler;

bool cd_inside_kernel(void) {
    return running_kernel != NULL;
}

/* Without concurrent access, a kernel owns the managed memory attached to it, used or not. */
static bool owned_by_a_kernel(const cd_region *region) {
    unsigned attachment = region->attachment;
    uint64_t stream = region->attached_stream;
    for (const cd_work *work = cd_pending(); work; work = work->next) {
        /* On hardware a queued attach may already have run. */
        if (work->attachment && work->target == region->start) {
            attachment = work->attachment;
            stream = work->stream.id;
        }
        if (work->kernel && !cd_machine.gpus[work->stream.device].concurrent &&
            (region->attachment == cudaMemAttachGlobal || attachment == cudaMemAttachGlobal ||
             (attachment == cudaMemAttachSingle && stream == work->stream.id)))
            return true;
    }
    return false;
}

static bool device_reaches_managed(const cd_region *region, const cuda_double_gpu *gpu) {
    if (region->attachment == cudaMemAttachSingle)
        return running_kernel && running_kernel->stream.id == region->attached_stream;
    return gpu->managed && (gpu->concurrent || region->attachment == cudaMemAttachGlobal);
}

static bool reaches(const cd_region *region, int viewer) {
    if (region->kind == CD_DEVICE)
        return viewer == region->place.id;
    if (viewer == CD_HOST)
        return region->kind == CD_PINNED || !owned_by_a_kernel(region);
    const cuda_double_gpu *gpu = &cd_machine.gpus[viewer];
    if (region->kind == CD_PINNED)
        return gpu->unified_addressing && gpu->can_map_host && !region->write_combined;
    return device_reaches_managed(region, gpu);
}

int cd_protection(const cd_region *region, int viewer) {
    if (region->kind == CD_MAPPING)
        return region->grants[viewer];
    if (region->kind == CD_REGISTERED)
        return region->protection;
    return reaches(region, viewer) ? READ_WRITE : PROT_NONE;
}

static void show_view(int viewer) {
    for (cd_region *region = cd_regions(); region; region = region->next) {
        int protection = cd_protection(region, viewer);
        if (protection != region->protection)
            CD_REQUIRE(mprotect(region->first_page, region->page_bytes, protection) == 0,
                       "cannot change a protection");
        region->protection = protection;
    }
}

void cd_show_host_view(void) {
    show_view(CD_HOST);
}

bool cuda_double_host_can_access(const void *address) {
    CD_LOCK();
    const cd_region *region = cd_region_at(address);
    return region && region->protection == READ_WRITE;
}

/* Protection is per process, so a kernel's view can fault an innocent thread. That thread waits
 * here for the kernel to end and tries again. Any other fault recurs under the outer handler. */
static void on_fault(int number, siginfo_t *fault, void *context) {
    (void)context;
    CD_LOCK();
    if (running_kernel || !cuda_double_host_can_access(fault->si_addr))
        sigaction(number, &outer_handler, NULL);
}

static void watch_faults(void) {
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
    sigaction(SIGSEGV, &ours, &old);
    if (old.sa_sigaction != on_fault)
        outer_handler = old;
}

static void run_kernel(const cd_work *work) {
    watch_faults();
    running_kernel = work;
    show_view(work->stream.device);
    work->kernel(work->target);
    running_kernel = NULL;
    cd_show_host_view();
}

cudaError_t cuda_double_launch(cuda_double_kernel *kernel, void *argument, cudaStream_t stream) {
    CD_ENTER(CD_CONTEXT);
    cd_work work = {.run = run_kernel, .kernel = kernel, .target = argument};
    cudaError_t error = cd_find_stream(stream, &work.stream);
    if (error)
        return error;
    if (!kernel)
        return CD_INVALID("the kernel is NULL");
    if (work.stream.device != cd_this_thread()->device)
        return CD_REJECT(cudaErrorInvalidResourceHandle, "the stream is not the current device's");
    cd_enqueue(work);
    cd_show_host_view();
    return cudaSuccess;
}
