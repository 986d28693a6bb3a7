/* Deferred work and its order. */
#include "selftest.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

static void a_missing_wait_shows_stale_data(void) {
    unsigned char *device = new_device(1), *pinned = new_pinned(1), pageable = 0;
    cudaStream_t stream = new_stream(0);
    OK(cudaMemcpyAsync(device, &pageable, 1, cudaMemcpyHostToDevice, stream));
    pageable = 5; /* the copy has not read it yet */
    OK(cuda_double_launch(increment, device, stream));
    OK(cudaMemcpyAsync(pinned, device, 1, cudaMemcpyDefault, stream));
    CU_ASSERT(*pinned == CUDA_DOUBLE_POISON && cuda_double_stream_pending(stream));
    CAUGHT(cudaFreeHost(pinned), "pending work");
    OK(cudaStreamSynchronize(stream));
    CU_ASSERT(*pinned == 6 && !cuda_double_stream_pending(stream));
    CU_ASSERT(cuda_double_moved().copied_to_device == 1 && cuda_double_moved().copied_to_host == 1);
}

static void the_legacy_stream_orders_only_blocking_ones(void) {
    unsigned char *device = new_device(1), seen = 0;
    cudaStream_t blocking = new_stream(0), apart = new_stream(cudaStreamNonBlocking);
    OK(cudaMemsetAsync(device, 1, 1, blocking) || cudaMemsetAsync(device, 2, 1, apart));
    OK(cudaMemcpy(&seen, device, 1, cudaMemcpyDeviceToHost));
    CU_ASSERT(seen == 1 && cuda_double_stream_pending(apart));
    OK(cuda_double_launch(increment, &seen, NULL) || cudaStreamSynchronize(apart));
    CU_ASSERT_EQUAL(seen, 1);
    OK(cuda_double_launch(increment, &seen, blocking) || cudaStreamSynchronize(blocking));
    CU_ASSERT_EQUAL(seen, 3);
}

static void an_event_stands_for_earlier_work_only(void) {
    unsigned char counter = 0;
    cudaStream_t first = new_stream(cudaStreamNonBlocking), second = new_stream(0);
    cudaEvent_t event = NULL;
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(cuda_double_launch(increment, &counter, first) || cudaEventRecord(event, first));
    OK(cuda_double_launch(increment, &counter, first) || cudaStreamWaitEvent(second, event, 0));
    OK(cudaEventRecord(event, first) || cudaStreamSynchronize(second));
    CU_ASSERT_EQUAL(counter, 1);
    OK(cudaStreamDestroy(first) || cudaEventSynchronize(event));
    CU_ASSERT_EQUAL(counter, 2);
    OK(cudaEventDestroy(event));
    CAUGHT(cudaEventSynchronize(event), "no live event");
}

static void streams_belong_to_their_device(void) {
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
    unsigned char counter = 0;
    cudaStream_t stream = new_stream(0);
    cudaEvent_t event = NULL;
    OK(cuda_double_launch(increment, &counter, NULL) || cudaSetDevice(1));
    OK(cudaDeviceSynchronize() || cudaStreamSynchronize(NULL));
    CU_ASSERT_EQUAL(counter, 0);
    OK(cudaEventCreateWithFlags(&event, 0));
    CAUGHT(cudaEventRecord(event, stream), "different devices");
    CAUGHT(cuda_double_launch(increment, &counter, stream), "current device");
}

static void bad_copies_are_refused(void) {
    unsigned char *device = new_device(8), host[16] = {0};
    CAUGHT(cudaMemcpy(device, host, 9, cudaMemcpyDefault), "run past");
    CAUGHT(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToHost), "direction");
    CAUGHT(cudaMemcpy(device, device + 1, 4, cudaMemcpyDefault), "overlap");
    CAUGHT(cudaMemsetAsync(host, 0, 8, NULL), "cannot reach");
}

static void copies_ignore_sanitizer_poison(void) {
    unsigned char *device = new_device(64), *pinned = new_pinned(64);
    ASAN_POISON_MEMORY_REGION(pinned, 64);
    OK(cudaMemsetAsync(device, 3, 64, NULL) || cudaMemcpy(pinned, device, 64, cudaMemcpyDefault));
    ASAN_UNPOISON_MEMORY_REGION(pinned, 64);
    CU_ASSERT_EQUAL(pinned[63], 3);
}

static void registered_memory_is_copied_late_and_counted(void) {
    static unsigned char own[64];
    unsigned char *device = new_device(64), seen = 0;
    OK(cudaHostRegister(own, 64, 0) || cudaMemcpyAsync(device, own, 64, cudaMemcpyDefault, NULL));
    CU_ASSERT_EQUAL(cuda_double_outstanding().pinned, 1);
    CAUGHT(cudaHostRegister(own + 8, 8, 0), "already");
    CAUGHT(cudaHostUnregister(own), "pending work");
    CAUGHT(cudaFreeHost(own), "another allocator");
    own[0] = 9;
    OK(cudaMemcpy(&seen, device, 1, cudaMemcpyDefault) || cudaHostUnregister(own));
    CU_ASSERT_EQUAL(seen, 9);
}

static void call_cuda(void *result) {
    *(cudaError_t *)result = cudaDeviceSynchronize();
}

static void a_kernel_may_make_no_call(void) {
    cudaError_t result = cudaSuccess;
    OK(cuda_double_launch(call_cuda, &result, NULL) || cudaDeviceSynchronize());
    CAUGHT(result, "inside a kernel");
}

CU_TestInfo stream_tests[] = {TEST(a_missing_wait_shows_stale_data),
                              TEST(the_legacy_stream_orders_only_blocking_ones),
                              TEST(an_event_stands_for_earlier_work_only),
                              TEST(streams_belong_to_their_device),
                              TEST(bad_copies_are_refused),
                              TEST(copies_ignore_sanitizer_poison),
                              TEST(registered_memory_is_copied_late_and_counted),
                              TEST(a_kernel_may_make_no_call),
                              CU_TEST_INFO_NULL};
