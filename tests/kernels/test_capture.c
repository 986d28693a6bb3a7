/* The kernels in CUDA graphs, and the memory that they keep. */
#include "calls.h"

#include <cuda_runtime_api.h>

#define REQUIRE_CUDA(call) REQUIRE((call) == cudaSuccess)

static void make_every_call(const fixed_data *data, cudaStream_t stream) {
    for (const kernel_call *call = every_call; call->name; call++)
        REQUIRE_OK(call->on_fixed_data(data, stream));
}

static void send(const fixed_data *data, cudaStream_t stream) {
    REQUIRE_OK(um_to_device(data->inputs, stream));
    REQUIRE_OK(um_to_device(data->outputs, stream));
}

static uint64_t fetch_and_close(const fixed_data *data, cudaStream_t stream) {
    REQUIRE_OK(um_to_host(data->inputs, stream));
    REQUIRE_OK(um_to_host(data->outputs, stream));
    uint64_t digest = fixed_data_digest(data);
    fixed_data_close(data);
    return digest;
}

/* The capture comes first, so that it meets each kernel's first use in the process. */
static void a_graph_does_what_the_calls_do(void) {
    enum { REPLAYS = 3 };
    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t runnable = NULL;
    REQUIRE_CUDA(cudaStreamCreate(&stream));
    fixed_data captured = fixed_data_open(), direct = fixed_data_open();
    send(&captured, stream);
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    make_every_call(&captured, stream);
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
    REQUIRE_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
    for (int i = 0; i < REPLAYS; i++) {
        REQUIRE_CUDA(cudaGraphLaunch(runnable, stream));
        make_every_call(&direct, stream);
    }
    CU_ASSERT_EQUAL(fetch_and_close(&captured, stream), fetch_and_close(&direct, stream));
    REQUIRE_CUDA(cudaGraphExecDestroy(runnable));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    REQUIRE_CUDA(cudaStreamDestroy(stream));
}

static void a_refusal_or_another_stream_leaves_the_capture_whole(void) {
    cudaStream_t stream = NULL, other = NULL;
    cudaGraph_t graph = NULL;
    size_t nodes = 0;
    REQUIRE_CUDA(cudaStreamCreate(&stream));
    REQUIRE_CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    fixed_data sent = fixed_data_open(), unsent = fixed_data_open();
    send(&sent, stream);
    REQUIRE_OK(um_arena_trim(unsent.inputs)); /* so that the other stream needs new scratch */
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (const kernel_call *call = every_call; call->name; call++) {
        REQUIRE(call->on_fixed_data(&unsent, stream) != UM_OK &&
                test_failed_with(um_error_status(), "captur"));
        REQUIRE(call->on_fixed_data(&sent, NULL) != UM_OK &&
                test_failed_with(um_error_status(), "captur"));
    }
    make_every_call(&sent, other);
    REQUIRE_OK(every_call->on_fixed_data(&sent, stream));
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
    REQUIRE_CUDA(cudaGraphGetNodes(graph, NULL, &nodes));
    CU_ASSERT(nodes > 0);
    fixed_data_close(&sent);
    fixed_data_close(&unsent);
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    REQUIRE_CUDA(cudaStreamDestroy(stream));
    REQUIRE_CUDA(cudaStreamDestroy(other));
}

/* No argument names a device here, and the long row needs new scratch memory. */
static void a_call_on_pinned_memory_alone_leaves_a_capture_whole(void) {
    enum { LENGTH = 1 << 20 };
    cudaStream_t stream = NULL, other = NULL;
    cudaGraph_t graph = NULL;
    void *memory = NULL;
    REQUIRE_CUDA(cudaStreamCreate(&stream));
    REQUIRE_CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    REQUIRE_CUDA(cudaMallocHost(&memory, (LENGTH + 1) * sizeof(float)));
    float *values = memory, *sum = values + LENGTH;
    for (size_t i = 0; i < LENGTH; i++)
        values[i] = 1;
    REQUIRE_OK(um_arena_trim(test_arena(NULL)));
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    REQUIRE_OK(um_reduce_rows(UM_FLAT_ROWS(values, 1, LENGTH), UM_REDUCE_SUM, sum, other));
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
    REQUIRE_CUDA(cudaStreamSynchronize(other));
    CU_ASSERT(*sum == LENGTH);
    REQUIRE_CUDA(cudaFreeHost(memory));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    REQUIRE_CUDA(cudaStreamDestroy(stream));
    REQUIRE_CUDA(cudaStreamDestroy(other));
}

static void a_small_job_is_one_launch(void) {
    um_arena *arena = test_arena(NULL);
    int32_t *offsets = um_calloc(arena, 1001, sizeof *offsets);
    float *values = um_calloc(arena, 22000, sizeof *values), *sums = um_calloc(arena, 1000, 4);
    REQUIRE(offsets && values && sums);
    for (int32_t i = 0; i <= 1000; i++)
        offsets[i] = 22 * i;
    cudaGraph_t graph = NULL;
    size_t nodes = 0;
    REQUIRE(um_to_device(arena, NULL) == UM_OK && cudaDeviceSynchronize() == cudaSuccess);
    REQUIRE_CUDA(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    REQUIRE_OK(um_reduce_rows(UM_OFFSET_ROWS(values, 1000, offsets), UM_REDUCE_SUM, sums,
                              cudaStreamPerThread));
    REQUIRE_OK(um_sort_rows(UM_OFFSET_ROWS(values, 1000, offsets), NULL, cudaStreamPerThread));
    REQUIRE_CUDA(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    REQUIRE_CUDA(cudaGraphGetNodes(graph, NULL, &nodes));
    CU_ASSERT_EQUAL(nodes, 2); /* one for each call */
    REQUIRE_CUDA(cudaGraphDestroy(graph));
}

/* The call is its arena's first, so the alarm is made during the capture. */
static void each_replay_of_a_graph_reports_bad_offsets(void) {
    um_arena *arena = test_arena(NULL);
    int32_t *offsets = um_calloc(arena, 3, sizeof *offsets);
    float *values = um_calloc(arena, 4, sizeof *values), *sums = um_calloc(arena, 2, sizeof *sums);
    REQUIRE(offsets && values && sums);
    offsets[2] = 4;
    cudaStream_t stream = cudaStreamPerThread;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t runnable = NULL;
    REQUIRE_OK(um_to_device(arena, stream));
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    REQUIRE_OK(um_reduce_rows(UM_OFFSET_ROWS(values, 2, offsets), UM_REDUCE_SUM, sums, stream));
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
    REQUIRE_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
    for (int32_t replay = 0; replay < 4; replay++) {
        const int32_t middle = replay % 2 ? 5 : 2;
        REQUIRE_OK(um_write(arena, offsets + 1, &middle, sizeof middle, stream));
        REQUIRE_CUDA(cudaGraphLaunch(runnable, stream));
        REQUIRE(um_read(arena, NULL, NULL, 0, stream) == (replay % 2 ? UM_ERROR_ARGUMENT : UM_OK));
    }
    REQUIRE(test_failed_with(UM_ERROR_ARGUMENT, "um_reduce_rows") && !um_to_host(arena, stream));
    REQUIRE_CUDA(cudaGraphExecDestroy(runnable));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_graph_does_what_the_calls_do),
                                 TEST(a_refusal_or_another_stream_leaves_the_capture_whole),
                                 TEST(a_call_on_pinned_memory_alone_leaves_a_capture_whole),
                                 TEST(each_replay_of_a_graph_reports_bad_offsets),
                                 TEST(a_small_job_is_one_launch)};
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
