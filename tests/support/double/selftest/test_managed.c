/* Managed memory: prefetching, advice, and machines without concurrent access. */
#include "selftest.h"

#include <unistd.h>

#if CUDART_VERSION >= 13000
static struct cudaMemLocation at(int device) {
    return (struct cudaMemLocation){
        device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}
#define PREFETCH(start, bytes, device) cudaMemPrefetchAsync(start, bytes, at(device), 0, NULL)
#define ADVISE(start, advice, device) cudaMemAdvise(start, 1, advice, at(device))
#define cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync
#define cudaMemAdvise_v2 cudaMemAdvise
#else
#define PREFETCH(start, bytes, device) cudaMemPrefetchAsync(start, bytes, device, NULL)
#define ADVISE(start, advice, device) cudaMemAdvise(start, 1, advice, device)
#endif

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void new_memory_is_poisoned_and_off_the_page(void) {
    unsigned char *memory = new_managed(MIB, cudaMemAttachGlobal);
    CU_ASSERT((uintptr_t)memory % 256 == 0 && (uintptr_t)memory % page_size() != 0);
    CU_ASSERT(memory[0] == CUDA_DOUBLE_POISON && memory[MIB - 1] == CUDA_DOUBLE_POISON);
    void *other = NULL;
    CAUGHT(cudaMallocManaged(&other, 0, cudaMemAttachGlobal), "size is 0");
    CAUGHT(cudaMallocManaged(&other, 8, 0), "flags");
    CU_ASSERT_EQUAL(cudaMallocManaged(&other, SIZE_MAX, 1), cudaErrorMemoryAllocation);
}

static void prefetch_moves_whole_pages_when_awaited(void) {
    size_t before = free_bytes();
    unsigned char *memory = new_managed(MIB, cudaMemAttachGlobal);
    OK(PREFETCH(memory + 10, 1, 0));
    CU_ASSERT(cuda_double_page_at(memory).sent.kind == CUDA_DOUBLE_NOWHERE);
    CU_ASSERT_EQUAL(free_bytes(), before);
    CAUGHT(cudaFree(memory), "pending work");
    OK(cudaDeviceSynchronize());
    CU_ASSERT(cuda_double_page_at(memory).sent.kind == CUDA_DOUBLE_DEVICE);
    CU_ASSERT(cuda_double_page_at(memory + page_size()).sent.kind == CUDA_DOUBLE_NOWHERE);
    CU_ASSERT_EQUAL(free_bytes(), before - page_size());
    OK(PREFETCH(memory, MIB, cudaCpuDeviceId) || cudaDeviceSynchronize());
    CU_ASSERT_EQUAL(free_bytes(), before - page_size()); /* the GPU keeps the room */
    cuda_double_traffic moved = cuda_double_moved();
    CU_ASSERT(moved.prefetched_to_device == 1 && moved.prefetched_to_host == MIB);
    CAUGHT(PREFETCH(memory, MIB + 1, 0), "run past");
    CAUGHT(PREFETCH(memory, 0, 0), "empty");
    CAUGHT(PREFETCH(&before, 1, 0), "not managed");
    CAUGHT(PREFETCH(memory, 1, 1), "no device 1");
}

static void advice_is_tracked(void) {
    unsigned char *memory = new_managed(MIB, cudaMemAttachGlobal);
    OK(ADVISE(memory, cudaMemAdviseSetReadMostly, 0));
    OK(ADVISE(memory, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
    OK(ADVISE(memory, cudaMemAdviseSetAccessedBy, 0));
    OK(PREFETCH(memory, 1, 0) || PREFETCH(memory, 1, cudaCpuDeviceId) || cudaDeviceSynchronize());
    cuda_double_page page = cuda_double_page_at(memory);
    CU_ASSERT(page.read_mostly && page.resident_devices == 1 && page.accessed_by_devices == 1);
    CU_ASSERT(page.preferred.kind == CUDA_DOUBLE_HOST && page.sent.kind == CUDA_DOUBLE_HOST);
    OK(ADVISE(memory, cudaMemAdviseUnsetReadMostly, 0));
    OK(ADVISE(memory, cudaMemAdviseUnsetPreferredLocation, 0));
    OK(ADVISE(memory, cudaMemAdviseUnsetAccessedBy, 0));
    page = cuda_double_page_at(memory);
    CU_ASSERT(!page.read_mostly && !page.resident_devices && !page.accessed_by_devices);
    CU_ASSERT(page.preferred.kind == CUDA_DOUBLE_NOWHERE);
}

static void without_a_preference_the_hosts_copy_may_be_lost(void) {
    unsigned char *memory = new_managed(MIB, cudaMemAttachGlobal);
    OK(ADVISE(memory, cudaMemAdviseSetReadMostly, 0));
    OK(PREFETCH(memory, 1, 0) || cudaDeviceSynchronize());
    CU_ASSERT(!cuda_double_page_at(memory).left_host);
    OK(ADVISE(memory, cudaMemAdviseUnsetReadMostly, 0));
    CU_ASSERT(cuda_double_page_at(memory).left_host);
}

static void a_host_preference_stops_faults_from_migrating(void) {
    unsigned char *memory = new_managed(MIB, cudaMemAttachGlobal);
    OK(ADVISE(memory, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
    cuda_double_fault(memory, 0);
    cuda_double_fault(memory + MIB / 2, 0);
    CU_ASSERT(!cuda_double_page_at(memory).resident_devices);
    CU_ASSERT(cuda_double_page_at(memory + MIB / 2).resident_devices == 1);
}

static void a_capture_is_spoiled_by_what_it_cannot_take(void) {
    unsigned char *memory = new_managed(8, cudaMemAttachGlobal), counter = 0;
    cudaStream_t stream = new_stream(cudaStreamDefault);
    enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
    cuda_double_begin_capture(stream);
    OK(cuda_double_launch(increment, &counter, stream) || cudaStreamIsCapturing(stream, &state));
    CU_ASSERT(state == cudaStreamCaptureStatusActive && !cuda_double_stream_pending(stream));
    CU_ASSERT_EQUAL(cudaStreamIsCapturing(NULL, &state), cudaErrorStreamCaptureImplicit);
    CU_ASSERT(cuda_double_end_capture() && !cudaStreamSynchronize(stream) && counter == 1);
    cuda_double_begin_capture(stream);
    CAUGHT(PREFETCH(memory, 8, 0), "legacy stream");
    CAUGHT(cudaFree(memory), "relaxed");
    CAUGHT(cudaDeviceSynchronize(), "being captured");
    CU_ASSERT(!cuda_double_end_capture());
}

static void a_kernel_owns_global_memory_without_concurrent_access(void) {
    unsigned char *memory = new_managed(8, cudaMemAttachGlobal), counter = 0;
    OK(cuda_double_launch(increment, &counter, NULL));
    CU_ASSERT(!host_traps(memory));
    cuda_double_reset(CUDA_DOUBLE_NO_CONCURRENT);
    memory = new_managed(8, cudaMemAttachGlobal);
    CAUGHT(PREFETCH(memory, 8, 0), "concurrent");
    CAUGHT(PREFETCH(memory, 8, cudaCpuDeviceId), "concurrent");
    CAUGHT(ADVISE(memory, cudaMemAdviseSetAccessedBy, 0), "concurrent");
    OK(cuda_double_launch(increment, &counter, NULL));
    CU_ASSERT(host_traps(memory));
    OK(cudaDeviceSynchronize());
    CU_ASSERT(!host_traps(memory) && counter == 1);
}

static void attachment_decides_who_may_touch(void) {
    cuda_double_reset(CUDA_DOUBLE_NO_CONCURRENT);
    unsigned char *memory = new_managed(8, cudaMemAttachHost), counter = 0;
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    CU_ASSERT(kernel_traps(memory, NULL));
    CAUGHT(cudaStreamAttachMemAsync(stream, memory, 4, cudaMemAttachGlobal), "whole");
    CAUGHT(cudaStreamAttachMemAsync(NULL, memory, 0, cudaMemAttachSingle), "legacy");
    OK(cudaStreamAttachMemAsync(stream, memory, 0, cudaMemAttachSingle));
    OK(cuda_double_launch(increment, memory, stream));
    CU_ASSERT(host_traps(memory));
    OK(cudaStreamSynchronize(stream) || cuda_double_launch(increment, &counter, NULL));
    CU_ASSERT(memory[0] == CUDA_DOUBLE_POISON + 1 && kernel_traps(memory, NULL));
    OK(cudaStreamDestroy(stream));
    CU_ASSERT_EQUAL(cuda_double_page_at(memory).attachment, cudaMemAttachHost);
}

#if CUDART_VERSION >= 12020
static void numa_nodes_are_checked(void) {
    unsigned char *memory = new_managed(8, cudaMemAttachGlobal);
    struct cudaMemLocation node = {cudaMemLocationTypeHostNuma, 1};
    OK(cudaMemPrefetchAsync_v2(memory, 8, node, 0, NULL) || cudaDeviceSynchronize());
    cuda_double_place sent = cuda_double_page_at(memory).sent;
    CU_ASSERT(sent.kind == CUDA_DOUBLE_HOST_NUMA && sent.id == 1);
    CU_ASSERT_EQUAL(cuda_double_calls("cudaMemPrefetchAsync"), 1);
    CAUGHT(cudaMemAdvise_v2(memory, 8, cudaMemAdviseSetAccessedBy, node), "never a NUMA node");
    CAUGHT(cudaMemPrefetchAsync_v2(memory, 8, node, 1, NULL), "flags");
    cuda_double_set_numa_nodes(1);
    CAUGHT(cudaMemPrefetchAsync_v2(memory, 8, node, 0, NULL), "no NUMA node 1");
}
#endif

#if CUDART_VERSION >= 13000
static void batches_follow_their_rules(void) {
    unsigned char *memory = new_managed(MIB, cudaMemAttachGlobal);
    unsigned char *page = memory + -(uintptr_t)memory % page_size();
    cudaStream_t stream = new_stream(0);
    void *starts[] = {page, memory};
    size_t sizes[] = {page_size(), 1}, rising[] = {0, 1}, level[] = {0, 0};
    struct cudaMemLocation places[] = {at(cudaCpuDeviceId), at(0)};
    CAUGHT(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, rising, 2, 0, NULL), "legacy");
    CAUGHT(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, level, 2, 0, stream), "indices");
    CAUGHT(cudaMemDiscardBatchAsync(starts, sizes, 2, 0, stream), "whole pages");
    *page = 0;
    OK(cudaMemPrefetchBatchAsync(starts, sizes, 2, places, rising, 2, 0, stream));
    OK(cudaMemDiscardBatchAsync(starts, sizes, 1, 0, stream) || cudaStreamSynchronize(stream));
    CU_ASSERT(cuda_double_page_at(page).sent.kind == CUDA_DOUBLE_HOST);
    CU_ASSERT(cuda_double_page_at(memory).sent.kind == CUDA_DOUBLE_DEVICE);
    CU_ASSERT_EQUAL(*page, CUDA_DOUBLE_POISON);
}

static void batches_need_every_device_concurrent(void) {
    cuda_double_gpu gpus[] = {cuda_double_discrete_gpu(0), cuda_double_discrete_gpu(1)};
    gpus[1].concurrent = false;
    cuda_double_reset_gpus(gpus, 2);
    void *start = new_managed(8, cudaMemAttachGlobal);
    size_t size = 8, index = 0;
    struct cudaMemLocation place = at(0);
    CAUGHT(cudaMemPrefetchBatchAsync(&start, &size, 1, &place, &index, 1, 0, cudaStreamPerThread),
           "device 1 lacks");
}
#endif

CU_TestInfo managed_tests[] = {TEST(new_memory_is_poisoned_and_off_the_page),
                               TEST(prefetch_moves_whole_pages_when_awaited),
                               TEST(advice_is_tracked),
                               TEST(without_a_preference_the_hosts_copy_may_be_lost),
                               TEST(a_host_preference_stops_faults_from_migrating),
                               TEST(a_capture_is_spoiled_by_what_it_cannot_take),
                               TEST(a_kernel_owns_global_memory_without_concurrent_access),
                               TEST(attachment_decides_who_may_touch),
#if CUDART_VERSION >= 12020
                               TEST(numa_nodes_are_checked),
#endif
#if CUDART_VERSION >= 13000
                               TEST(batches_follow_their_rules),
                               TEST(batches_need_every_device_concurrent),
#endif
                               CU_TEST_INFO_NULL};
