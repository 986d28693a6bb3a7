/* The library that the core loads, with its kernels written in C. */
#include "internal.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, PIECE = 512, PAGES_PER_BLOCK = 8 };
#define FATBIN_MAGIC 0xBA55ED50U

static void return_changes(const cd_work *work) {
    char *data = cd_alias(work->target), *twin = cd_alias(work->twin);
    for (size_t at = 0; at < work->pages * PAGE; at += PIECE) {
        if (memcmp(data + at, twin + at, PIECE) == 0)
            continue;
        memcpy(twin + at, data + at, PIECE);
        memcpy((char *)work->source + at, data + at, PIECE);
        work->list[at / PAGE / PAGES_PER_BLOCK % work->blocks]++;
        cd_machine.traffic.copied_to_host += PIECE;
    }
}

static void fetch_pages(const cd_work *work) {
    for (size_t i = 0; i < work->pages; i++) {
        const size_t at = (size_t)work->list[i] * PAGE;
        memcpy((char *)cd_alias(work->target) + at, (const char *)work->source + at, PAGE);
        memcpy((char *)cd_alias(work->twin) + at, (const char *)work->source + at, PAGE);
        cd_machine.traffic.copied_to_device += PAGE;
    }
}

static struct kernel {
    const char *name;
    void (*run)(const cd_work *work);
} kernels[] = {{"umnest_return_changes", return_changes}, {"umnest_fetch_pages", fetch_pages}};

CUresult cd_library_load(CUlibrary *library, const void *code, CUjit_option *jit_options,
                         void **jit_values, unsigned jit_count, CUlibraryOption *options,
                         void **values, unsigned count) {
    (void)jit_options, (void)jit_values, (void)options, (void)values;
    CD_ENTER_DRIVER("cuLibraryLoadData", CD_FALLIBLE | CD_STICKY);
    if (!library || !code || jit_count || count || *(const uint32_t *)code != FATBIN_MAGIC)
        return CD_DRIVER_INVALID("needs an output, a fat binary and no options");
    *library = (CUlibrary)kernels;
    return CUDA_SUCCESS;
}

CUresult cd_library_kernel(CUkernel *kernel, CUlibrary library, const char *name) {
    CD_ENTER_DRIVER("cuLibraryGetKernel", CD_FALLIBLE | CD_STICKY);
    for (size_t i = 0; library == (CUlibrary)kernels && i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(kernels[i].name, name) == 0) {
            *kernel = (CUkernel)&kernels[i];
            return CUDA_SUCCESS;
        }
    return CD_DRIVER_INVALID("the library has no kernel %s", name);
}

static bool device_reaches(const void *start, size_t bytes, int device) {
    const cd_region *region = cd_region_at(start);
    return region && cd_within(start, bytes, region->start, region->bytes) &&
           (region->kind == CD_REGISTERED || cd_protection(region, device) & PROT_WRITE);
}

CUresult cd_launch_kernel(CUfunction function, unsigned blocks, unsigned blocks_y,
                          unsigned blocks_z, unsigned threads, unsigned threads_y,
                          unsigned threads_z, unsigned shared_bytes, CUstream stream,
                          void **arguments, void **extra) {
    CD_ENTER_DRIVER("cuLaunchKernel", CD_FALLIBLE | CD_STICKY);
    cd_work work = {.run = ((const struct kernel *)function)->run,
                    .target = *(char **)arguments[0],
                    .twin = *(char **)arguments[1],
                    .source = *(char **)arguments[2],
                    .list = *(uint32_t **)arguments[3],
                    .pages = *(size_t *)arguments[4],
                    .blocks = blocks};
    const cudaError_t error = cd_find_stream(stream, &work.stream);
    if (error)
        return (CUresult)error;
    if (!cd_this_thread()->has_context || work.stream.device != cd_this_thread()->device)
        return CD_DRIVER_REJECT(CUDA_ERROR_INVALID_CONTEXT, "the stream's context is not current");
    if (!blocks || blocks_y * blocks_z * threads_y * threads_z != 1 ||
        threads != 32 * PAGES_PER_BLOCK || shared_bytes || extra)
        return CD_DRIVER_INVALID("the kernel cannot run in this shape");
    const int device = work.stream.device;
    const size_t bytes = work.pages * PAGE, listed = work.run == fetch_pages ? work.pages : blocks;
    if (!device_reaches(work.target, bytes, device) || !device_reaches(work.twin, bytes, device) ||
        !device_reaches(work.source, bytes, device) ||
        !device_reaches(work.list, listed * sizeof *work.list, device))
        return CD_DRIVER_INVALID("the kernel would leave its memory");
    cd_enqueue(work);
    return CUDA_SUCCESS;
}
