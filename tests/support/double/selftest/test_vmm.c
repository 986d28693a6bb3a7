/* The driver's entry points and virtual memory management. */
#include "selftest.h"

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define SIZE ((size_t)CUDA_DOUBLE_GRANULARITY)
#define DRIVER(name) ((__typeof__(&(name)))entry_point(#name))

typedef void any_function(void);

static const CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static const CUmemLocation node = {(CUmemLocationType)3, 1}; /* HOST_NUMA, unnamed in CUDA 12.0 */

static any_function *entry_point(const char *name) {
    void *found = NULL;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault, NULL);
#else
    cudaGetDriverEntryPoint(name, &found, cudaEnableDefault, NULL);
#endif
    any_function *function;
    memcpy(&function, &found, sizeof function);
    return function;
}

static unsigned char *bytes_at(CUdeviceptr address) {
    return (unsigned char *)(uintptr_t)address;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes, CUmemLocation where) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = where};
    return DRIVER(cuMemCreate)(handle, bytes, &properties, 0);
}

static CUresult grant(CUdeviceptr address, CUmemLocation to) {
    CUmemAccessDesc access = {to, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return DRIVER(cuMemSetAccess)(address, SIZE, &access, 1);
}

/* Maps a new handle at the first half of a new reservation. */
static CUdeviceptr map_new(CUmemGenericAllocationHandle *handle, CUmemLocation where) {
    CUdeviceptr address = 0;
    OK(create(handle, SIZE, where) || DRIVER(cuMemAddressReserve)(&address, 2 * SIZE, 0, 0, 0));
    OK(DRIVER(cuMemMap)(address, SIZE, 0, *handle, 0));
    return address;
}

static void a_context_comes_with_first_use(void) {
    CU_ASSERT(!entry_point("cuNoSuchCall"));
    CUcontext context = NULL;
    int supported = 0;
    OK(DRIVER(cuDeviceGetAttribute)(&supported,
                                    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0));
    OK(DRIVER(cuCtxGetCurrent)(&context));
    CU_ASSERT(supported && !context);
    OK(cudaSetDevice(0) || DRIVER(cuCtxGetCurrent)(&context));
    CU_ASSERT(context != NULL);
}

static void one_handle_shows_at_two_addresses(void) {
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr first = map_new(&handle, node), second = first + SIZE, start = 0;
    OK(DRIVER(cuMemMap)(second, SIZE, 0, handle, 0));
    CU_ASSERT(host_traps(bytes_at(first)) && kernel_traps(bytes_at(first), NULL));
    CAUGHT(cudaMemsetAsync(bytes_at(first), 0, 1, NULL), "not granted");
    OK(grant(first, node) || grant(second, gpu));
    CU_ASSERT(kernel_traps(bytes_at(first), NULL) && host_traps(bytes_at(second)));
    OK(cuda_double_launch(increment, bytes_at(second), NULL) || cudaDeviceSynchronize());
    CU_ASSERT_EQUAL(*bytes_at(first), CUDA_DOUBLE_POISON + 1);
    cuda_double_place backing = cuda_double_backing_at(bytes_at(second));
    CU_ASSERT(backing.kind == CUDA_DOUBLE_HOST_NUMA && backing.id == 1);
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_RANGE_START_ADDR;
    OK(DRIVER(cuPointerGetAttributes)(1, &name, (void *[]){&start}, second + 9));
    CU_ASSERT_EQUAL(start, first);
    OK(DRIVER(cuMemUnmap)(first, SIZE) || DRIVER(cuMemMap)(first, SIZE, 0, handle, 0));
    CU_ASSERT(host_traps(bytes_at(first)));
}

static void bad_mappings_are_refused(void) {
    CUmemGenericAllocationHandle handle = 0, other = 0;
    CUdeviceptr address = map_new(&handle, gpu);
    CAUGHT(create(&other, SIZE / 2, gpu), "granularity");
    CAUGHT(create(&other, SIZE, (CUmemLocation){node.type, -1}), "id -1");
    CAUGHT(grant(address, node), "host grant");
    CAUGHT(grant(address + SIZE, gpu), "whole mappings");
    CAUGHT(DRIVER(cuMemMap)(address, SIZE, 0, handle, 0), "already mapped");
    CAUGHT(DRIVER(cuMemMap)(address + 2 * SIZE, SIZE, 0, handle, 0), "not reserved");
    CAUGHT(DRIVER(cuMemMap)(address + SIZE, SIZE, SIZE, handle, 0), "whole handle");
    CAUGHT(DRIVER(cuMemUnmap)(address, SIZE / 2), "whole mappings");
    CAUGHT(DRIVER(cuMemAddressFree)(address, 2 * SIZE), "still mapped");
    CAUGHT(cudaMemcpy(&other, bytes_at(address + SIZE), 1, cudaMemcpyDefault), "unmapped");
    OK(grant(address, gpu) || cudaMemsetAsync(bytes_at(address), 0, SIZE, NULL));
    CAUGHT(DRIVER(cuMemUnmap)(address, SIZE), "pending work");
}

static void storage_lasts_until_released_and_unmapped(void) {
    size_t before = free_bytes();
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr address = map_new(&handle, gpu);
    CU_ASSERT_EQUAL(cuda_double_outstanding().total, 3);
    OK(DRIVER(cuMemRelease)(handle));
    CAUGHT(DRIVER(cuMemRelease)(handle), "no live handle");
    CU_ASSERT_EQUAL(free_bytes(), before - SIZE);
    OK(DRIVER(cuMemUnmap)(address, SIZE) || DRIVER(cuMemAddressFree)(address, 2 * SIZE));
    CU_ASSERT(free_bytes() == before && cuda_double_outstanding().total == 0);
}

static atomic_bool kernels_done;

static void *launch_many(void *counter) {
    for (int i = 0; i < 200; i++)
        if (!cuda_double_launch(increment, counter, cudaStreamPerThread))
            cudaStreamSynchronize(cudaStreamPerThread);
    kernels_done = true;
    return NULL;
}

static void a_kernels_view_spares_other_threads(void) {
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr address = map_new(&handle, node);
    OK(grant(address, node));
    volatile unsigned char *host_only = bytes_at(address);
    unsigned char counter = 0, writes = *host_only;
    pthread_t thread;
    CU_ASSERT_FATAL(pthread_create(&thread, NULL, launch_many, &counter) == 0);
    for (; !kernels_done; writes++)
        ++*host_only;
    pthread_join(thread, NULL);
    CU_ASSERT(counter == 200 && *host_only == writes);
}

CU_TestInfo vmm_tests[] = {TEST(a_context_comes_with_first_use),
                           TEST(one_handle_shows_at_two_addresses),
                           TEST(bad_mappings_are_refused),
                           TEST(storage_lasts_until_released_and_unmapped),
                           TEST(a_kernels_view_spares_other_threads),
                           CU_TEST_INFO_NULL};
