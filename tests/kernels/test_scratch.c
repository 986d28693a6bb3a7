/* How much device memory the kernels keep, and who may use it when. */
#include "arenas.h"
#include "engine/gpu.h"

#include <pthread.h>

static size_t free_bytes(void) {
    size_t unused = 0, total = 0;
    REQUIRE(cudaMemGetInfo(&unused, &total) == cudaSuccess);
    return unused;
}

/* The double's GPUs have no pools, so the linker puts these two in the place of its calls. */
static bool has_pools;
static struct {
    void *memory;
    cudaStream_t stream;
} freed;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
cudaError_t __wrap_cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream);
cudaError_t __wrap_cudaMallocAsync(void **memory, size_t bytes, cudaStream_t stream) {
    (void)stream;
    return cudaMalloc(memory, bytes);
}

cudaError_t __wrap_cudaFreeAsync(void *memory, cudaStream_t stream);
cudaError_t __wrap_cudaFreeAsync(void *memory, cudaStream_t stream) {
    REQUIRE(has_pools && !freed.memory);
    freed.memory = memory;
    freed.stream = stream;
    return cudaSuccess;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* The double refuses the free if work on another stream still uses the memory. */
static bool was_freed_in_order(const char *memory) {
    REQUIRE(freed.memory == memory - UMI_SCRATCH_COUNTER_BYTES);
    const bool in_order = !cudaStreamSynchronize(freed.stream) && !cudaFree(freed.memory);
    freed.memory = NULL;
    return in_order;
}

static um_status lease(size_t bytes, cudaStream_t stream, umi_scratch *scratch) {
    umi_gpu_scope scope = {0};
    umi_gpu gpu = {.stream = stream, .scope = &scope};
    REQUIRE_OK(umi_gpu_describe(&gpu));
    gpu.has_pools = has_pools;
    const um_status status = umi_scratch_lease(&gpu, bytes, scratch);
    umi_gpu_close(&scope);
    return status;
}

static char *use_scratch(size_t bytes, cudaStream_t stream) {
    umi_scratch scratch;
    REQUIRE_OK(lease(bytes, stream, &scratch));
    REQUIRE(cudaMemsetAsync(scratch.memory + bytes - 1, 0, 1, stream) == cudaSuccess);
    REQUIRE_OK(umi_scratch_return(&scratch, UM_OK));
    return scratch.memory;
}

static void growing_requests_on_many_streams_stay_within_the_bound(void) {
    um_arena *arena = test_arena(NULL);
    const size_t before = free_bytes();
    cudaStream_t streams[6];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = stream_create(arena);
    for (size_t bytes = 1; bytes <= UMI_SCRATCH_MOST_BYTES; bytes += bytes / 2 + MIB) {
        use_scratch(bytes, streams[test_below(COUNT_OF(streams))]);
        REQUIRE(before - free_bytes() <= UMI_SCRATCH_KEPT_BYTES);
    }
    use_scratch(UMI_SCRATCH_MOST_BYTES, NULL);
    REQUIRE(before - free_bytes() == UMI_SCRATCH_KEPT_BYTES);
    REQUIRE_OK(um_arena_trim(arena));
    REQUIRE(free_bytes() == before);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        stream_destroy(streams[i]);
}

static void a_busy_buffer_is_shared_only_in_stream_order(void) {
    um_arena *arena = test_arena(NULL);
    cudaStream_t first = stream_create(arena), second = stream_create(arena);
    const char *small = use_scratch(MIB, first);
    REQUIRE(use_scratch(MIB, first) == small && use_scratch(MIB, second) != small);
    const char *large = use_scratch(100 * MIB, first);
    REQUIRE(use_scratch(100 * MIB, second) == large && cuda_double_stream_pending(first));
    REQUIRE(cudaStreamSynchronize(second) == cudaSuccess && !cuda_double_stream_pending(first));
    REQUIRE_OK(um_arena_trim(arena));
    stream_destroy(first);
    stream_destroy(second);
}

static void *use_a_large_buffer(void *unused) {
    for (int i = 0; i < 20; i++)
        use_scratch(100 * MIB, cudaStreamPerThread);
    return unused;
}

static void threads_take_turns_when_one_buffer_is_all_that_fits(void) {
    um_arena *arena = test_arena(NULL);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, use_a_large_buffer, NULL) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    REQUIRE(cuda_double_outstanding().device == 1);
    REQUIRE_OK(um_arena_trim(arena));
}

static void more_than_is_kept_needs_a_pool(void) {
    umi_scratch scratch;
    REQUIRE(lease(UMI_SCRATCH_MOST_BYTES + 1, NULL, &scratch) == UM_ERROR_UNAVAILABLE &&
            cudaGetLastError() == cudaSuccess);
}

static void a_pool_gets_its_memory_back_in_stream_order(void) {
    um_arena *arena = test_arena(NULL);
    cudaStream_t first = stream_create(arena), second = stream_create(arena);
    has_pools = true;
    REQUIRE(was_freed_in_order(use_scratch(UMI_SCRATCH_MOST_BYTES + 1, first)));
    cuda_double_begin_capture(first);
    const char *in_graph = use_scratch(MIB, first);
    REQUIRE(cuda_double_end_capture() && was_freed_in_order(in_graph));
    const char *replaced = use_scratch(100 * MIB, first), *kept = use_scratch(150 * MIB, second);
    REQUIRE(cuda_double_stream_pending(first) && was_freed_in_order(replaced));
    REQUIRE(um_arena_trim(arena) == UM_OK && was_freed_in_order(kept));
    has_pools = false;
    stream_destroy(first);
    stream_destroy(second);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(growing_requests_on_many_streams_stay_within_the_bound),
                                 TEST(a_busy_buffer_is_shared_only_in_stream_order),
                                 TEST(threads_take_turns_when_one_buffer_is_all_that_fits),
                                 TEST(more_than_is_kept_needs_a_pool),
                                 TEST(a_pool_gets_its_memory_back_in_stream_order)};
    return checked_exit(test_once(tests, COUNT_OF(tests)));
}
