/* Loads and launches the kernels of changes.cu. */
#include "calls.h"

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "umi_kernel_image: .incbin \"" UMNEST_KERNEL_IMAGE "\"\n"
        ".popsection");
extern const char umi_kernel_image[] __attribute__((visibility("hidden")));

/* A library belongs to no context, so one serves every GPU until the process ends. */
static um_status find_kernel(umi_gpu_kernel which, CUkernel *kernel) {
    static const char *const names[] = {
        [UMI_RETURN_CHANGES] = "umnest_return_changes", [UMI_FETCH_PAGES] = "umnest_fetch_pages"};
    static CUlibrary library;
    static CUkernel kernels[UMI_COUNT_OF(names)];
    UMI_GLOBAL_LOCK(UMI_DRIVER_LOCK);
    if (!library)
        UMI_TRY(UMI_DRIVER(cuLibraryLoadData, &library, umi_kernel_image, NULL, NULL, 0, NULL, NULL,
                           0));
    if (!kernels[which])
        UMI_TRY(UMI_DRIVER(cuLibraryGetKernel, &kernels[which], library, names[which]));
    *kernel = kernels[which];
    return UM_OK;
}

um_status umi_gpu_launch(umi_gpu_kernel kernel, size_t blocks, umi_gpu_pages pages,
                         um_stream stream) {
    CUkernel found = NULL;
    UMI_TRY(find_kernel(kernel, &found));
    void *arguments[] = {&pages.data, &pages.twin, &pages.host, &pages.list, &pages.count};
    return UMI_DRIVER(cuLaunchKernel, (CUfunction)found, (unsigned)blocks, 1, 1,
                      32 * UMI_PAGES_PER_BLOCK, 1, 1, 0, stream, arguments, NULL);
}
