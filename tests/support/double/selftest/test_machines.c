/* Machines, counts and injected failures. */
#include "selftest.h"

static int attribute(enum cudaDeviceAttr which, int device) {
    int value = -2;
    OK(cudaDeviceGetAttribute(&value, which, device));
    return value;
}

static void no_driver_leaves_outputs_unwritten(void) {
    cuda_double_reset(CUDA_DOUBLE_NO_DRIVER);
    int count = 7, version = 7;
    CU_ASSERT(cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver && count == 7);
    CU_ASSERT(cudaDriverGetVersion(&version) == cudaSuccess && version == 0);
    for (int i = 0; i < 2; i++)
        CU_ASSERT_EQUAL(cudaGetLastError(), cudaErrorInsufficientDriver);
    cuda_double_reset_gpus(NULL, 0);
    CU_ASSERT_EQUAL(cudaGetDeviceCount(&count), cudaErrorNoDevice);
}

static void named_machines_differ(void) {
    CU_ASSERT(attribute(cudaDevAttrConcurrentManagedAccess, 0));
    cuda_double_reset(CUDA_DOUBLE_NO_CONCURRENT);
    CU_ASSERT(attribute(cudaDevAttrManagedMemory, 0));
    CU_ASSERT(!attribute(cudaDevAttrConcurrentManagedAccess, 0));
    cuda_double_reset(CUDA_DOUBLE_NO_MANAGED);
    void *memory = NULL;
    CU_ASSERT_EQUAL(cudaMallocManaged(&memory, 1, cudaMemAttachGlobal), cudaErrorNotSupported);
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
    OK(cudaSetDevice(3));
    CU_ASSERT(cuda_double_has_context(3) && !cuda_double_has_context(0));
    CAUGHT(cudaSetDevice(4), "no device 4");
}

static void custom_gpus_are_described(void) {
    cuda_double_gpu gpus[] = {{.pci = "0002:3B:00.0", .total_bytes = MIB, .free_bytes = 1000},
                              {.compute_mode = cudaComputeModeProhibited}};
    cuda_double_reset_gpus(gpus, 2);
    char pci[16];
    struct cudaDeviceProp properties;
    OK(cudaDeviceGetPCIBusId(pci, sizeof pci, 0));
    OK(cudaGetDeviceProperties(&properties, 0));
    CU_ASSERT_STRING_EQUAL(pci, "0002:3B:00.0");
    CU_ASSERT(properties.pciDomainID == 2 && properties.pciBusID == 0x3B);
    CAUGHT(cudaDeviceGetPCIBusId(pci, 12, 0), "cannot hold");
    CU_ASSERT_EQUAL(cudaSetDevice(1), cudaErrorDevicesUnavailable);
    void *first = new_device(600), *second = NULL;
    CU_ASSERT_EQUAL(free_bytes(), 400);
    CU_ASSERT_EQUAL(cudaMalloc(&second, 600), cudaErrorMemoryAllocation);
    OK(cudaFree(first));
    CU_ASSERT_EQUAL(free_bytes(), 1000);
}

static void the_nth_fallible_call_fails_once(void) {
    void *memory = NULL;
    cuda_double_fail_nth(2);
    OK(cudaFree(new_device(8)));
    CU_ASSERT(!cuda_double_failure_fired());
    CU_ASSERT(cudaMalloc(&memory, 8) == cudaErrorMemoryAllocation && !memory);
    CU_ASSERT(cuda_double_failure_fired());
    OK(cudaMalloc(&memory, 8));
    CU_ASSERT(cuda_double_calls("cudaMalloc") == 3 && cuda_double_calls(NULL) == 4);
    CU_ASSERT_EQUAL(cudaPeekAtLastError(), cudaErrorMemoryAllocation);
    CU_ASSERT_STRING_EQUAL(cudaGetErrorName(cudaGetLastError()), "cudaErrorMemoryAllocation");
    OK(cudaGetLastError());
    cuda_double_fail_named("cudaFree", cudaErrorCudartUnloading);
    CU_ASSERT_EQUAL(cudaFree(memory), cudaErrorCudartUnloading);
    OK(cudaFree(memory));
}

static void a_sticky_error_stays(void) {
    void *memory = new_device(8);
    cuda_double_raise_sticky(cudaErrorIllegalAddress);
    CU_ASSERT_EQUAL(cudaGetLastError(), cudaErrorIllegalAddress);
    CU_ASSERT_EQUAL(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    CU_ASSERT_EQUAL(cudaFree(memory), cudaErrorIllegalAddress);
}

static void leaks_and_bad_frees_show(void) {
    unsigned char *device = new_device(8), *pinned = new_pinned(8);
    cudaStream_t stream = new_stream(0);
    cuda_double_objects live = cuda_double_outstanding();
    CU_ASSERT(live.device == 1 && live.pinned == 1 && live.streams == 1 && live.total == 3);
    CAUGHT(cudaFree(device + 1), "no live allocation");
    CAUGHT(cudaFree(pinned), "another allocator");
    CAUGHT(cudaFreeHost(device), "another allocator");
    OK(cudaFree(device) || cudaFreeHost(pinned) || cudaStreamDestroy(stream) || cudaFree(NULL));
    CAUGHT(cudaFree(device), "cudaFree: ");
    CAUGHT(cudaStreamSynchronize(stream), "no live stream");
    CU_ASSERT_EQUAL(cuda_double_outstanding().total, 0);
}

static enum cudaMemoryType type_of(const void *pointer) {
    struct cudaPointerAttributes attributes = {0};
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void device_memory_is_its_devices_alone(void) {
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
    unsigned char *device = new_device(8), *pinned = new_pinned(8);
    CU_ASSERT(type_of(device) == cudaMemoryTypeDevice && type_of(pinned) == cudaMemoryTypeHost);
    CU_ASSERT_EQUAL(type_of(&device), cudaMemoryTypeUnregistered);
    CU_ASSERT(host_traps(device) && !kernel_traps(device, NULL));
    OK(cudaSetDevice(1));
    CU_ASSERT(kernel_traps(device, NULL) && !kernel_traps(pinned, NULL));
}

CU_TestInfo machine_tests[] = {TEST(no_driver_leaves_outputs_unwritten),
                               TEST(named_machines_differ),
                               TEST(custom_gpus_are_described),
                               TEST(the_nth_fallible_call_fails_once),
                               TEST(a_sticky_error_stays),
                               TEST(leaks_and_bad_frees_show),
                               TEST(device_memory_is_its_devices_alone),
                               CU_TEST_INFO_NULL};
