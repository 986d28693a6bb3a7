/* Fails each host allocation, CUDA call, launch and cuBLAS call of each kernel in turn. */
#include "calls.h"
#include "faults.h"

#include <stdio.h>
#include <string.h>

extern size_t launches_accepted;
void withdraw_allowances(void);

static size_t launches_refused(void) {
    return cuda_double_calls("cudaLaunchKernelExC") - launches_accepted;
}

static bool is_on_the_host(const fixed_data *data) {
    return !stats_of(data->inputs).on_device && !stats_of(data->outputs).on_device;
}

static void bring_back(const fixed_data *data) {
    REQUIRE_OK(um_to_host(data->inputs, NULL));
    REQUIRE_OK(um_to_host(data->outputs, NULL));
}

/* Returns how many failures came back. No launch runs here, so the data must never change. */
static size_t sweep(const fixed_data *data, const kernel_call *call, fault source,
                    bool sent_ahead) {
    const uint64_t digest = fixed_data_digest(data);
    size_t failures = 0;
    for (size_t nth = 1, fired = true; fired; nth++) {
        REQUIRE_OK(um_arena_trim(data->inputs)); /* so that scratch memory is taken afresh */
        if (sent_ahead)
            REQUIRE(!um_to_device(data->inputs, NULL) && !um_to_device(data->outputs, NULL));
        const size_t refused = launches_refused();
        fault_arm(source, nth);
        um_status status = call->on_fixed_data(data, NULL);
        fired = fault_disarm(source);
        REQUIRE(status == UM_OK || (fired && test_failed_with(UM_ERROR_MEMORY, "memory") &&
                                    test_failed_with(status, "um_")));
        REQUIRE(status != UM_OK || launches_refused() == refused);
        REQUIRE(status == UM_OK || is_on_the_host(data) == !sent_ahead);
        REQUIRE(cudaGetLastError() == cudaSuccess);
        failures += status != UM_OK;
        bring_back(data);
    }
    REQUIRE(fixed_data_digest(data) == digest);
    return failures;
}

static void each_step_of_each_kernel_may_fail(void) {
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    const size_t blocks = host_blocks();
    fixed_data data = fixed_data_open();
    for (const kernel_call *call = every_call; call->name; call++) {
        printf("%s ", call->name);
        const size_t launches = cuda_double_calls("cudaLaunchKernelExC");
        const size_t blas_calls = cuda_double_calls("cublasSetStream_v2");
        REQUIRE(sweep(&data, call, CUDA_FAULT, true) > 0);
        REQUIRE(sweep(&data, call, CUDA_FAULT, false) > 0);
        (void)sweep(&data, call, HOST_FAULT, false);
        REQUIRE(cuda_double_calls("cudaLaunchKernelExC") > launches ||
                cuda_double_calls("cublasSetStream_v2") > blas_calls);
    }
    REQUIRE(launches_refused() > 0);
    REQUIRE_OK(um_arena_trim(data.inputs));
    fixed_data_close(&data);
    REQUIRE(host_blocks() == blocks && checked_exit(EXIT_SUCCESS) == EXIT_SUCCESS);
}

/* The rows are out of order, in another arena and in CUDA's memory. The second call has its table
 * and lengths on the device, and the rows back on the host. */
static bool sort_scattered_rows(fault source, size_t nth, void *pinned) {
    um_arena_options options = {.memory = test_kind()};
    um_arena *arena = um_arena_create(&options), *values = um_arena_create(&options);
    float **rows = um_malloc(arena, 3 * sizeof *rows), *both = um_calloc(values, 4, sizeof *both);
    int *lengths = um_malloc(arena, 3 * sizeof *lengths);
    REQUIRE(rows && both && lengths);
    memcpy(rows, (float *[]){both + 2, pinned, both}, 3 * sizeof *rows);
    lengths[0] = lengths[1] = lengths[2] = 2;
    bool fired = false;
    for (int call = 0; call < 2; call++) {
        fault_arm(source, nth);
        um_status status = um_sort_rows(UM_RAGGED_ROWS(rows, 3, lengths), NULL, NULL);
        fired |= fault_disarm(source);
        REQUIRE(status == UM_OK || (fired && status == UM_ERROR_MEMORY));
        REQUIRE(stats_of(values).on_device == (status == UM_OK));
        REQUIRE_OK(um_sort_rows(UM_RAGGED_ROWS(rows, 3, lengths), NULL, NULL));
        REQUIRE(stats_of(values).on_device && um_to_host(values, NULL) == UM_OK);
    }
    REQUIRE_OK(um_arena_trim(arena));
    um_arena_destroy(arena);
    um_arena_destroy(values);
    return fired;
}

static void each_step_of_testing_rows_may_fail(void) {
    void *pinned = NULL;
    REQUIRE(cudaHostAlloc(&pinned, 2 * sizeof(float), 0) == cudaSuccess);
    const size_t blocks = host_blocks();
    for (size_t nth = 1; sort_scattered_rows(HOST_FAULT, nth, pinned); nth++)
        REQUIRE(host_blocks() == blocks);
    for (size_t nth = 1; sort_scattered_rows(CUDA_FAULT, nth, pinned); nth++)
        REQUIRE(host_blocks() == blocks);
    REQUIRE(cudaFreeHost(pinned) == cudaSuccess);
}

static void a_sort_on_the_cpu_without_memory_changes_no_row(void) {
    um_arena *arena = ARENA(.memory = UM_MEMORY_HOST);
    int32_t **rows = UM_MATRIX(arena, int32_t, 2, 2);
    REQUIRE(rows);
    rows[0][0] = rows[1][0] = 1;
    for (size_t nth = 1, fired = true; fired; nth++) {
        fault_arm(HOST_FAULT, nth);
        um_status status = um_sort_rows(UM_ROWS(rows, 2, 2), NULL, NULL);
        fired = fault_disarm(HOST_FAULT);
        REQUIRE(status == (fired ? UM_ERROR_MEMORY : UM_OK) && um_to_host(arena, NULL) == UM_OK);
        REQUIRE(rows[0][0] == (int32_t)fired && rows[1][0] == (int32_t)fired);
    }
}

/* Its stand-ins pass the bound on scratch memory, and the double's GPUs have no pools. */
static void a_product_that_cannot_be_packed_is_no_failure(void) {
    enum { SIDE = 8192 };
    void *tables = NULL;
    REQUIRE(cudaMalloc(&tables, 2 * SIDE * sizeof(float *)) == cudaSuccess);
    const um_rows in = UM_ROWS((float **)tables, SIDE, SIDE),
                  out = UM_ROWS((float **)tables + SIDE, SIDE, SIDE);
    const size_t before = launches_accepted;
    REQUIRE(um_matrix_multiply(out, in, in, NULL) == UM_OK && launches_accepted == before + 1);
    REQUIRE(cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess &&
            cudaFree(tables) == cudaSuccess);
}

static size_t cuda_calls_of_a_sort(um_rows rows) {
    const size_t calls = cuda_double_calls(NULL), launches = launches_accepted;
    REQUIRE(um_sort_rows(rows, NULL, NULL) == UM_OK && launches_accepted == launches + 1);
    return cuda_double_calls(NULL) - calls - 1; /* the double counts a launch twice */
}

/* Besides the launch, two calls find the device, and one asks whether a capture is under way. */
static void a_repeated_call_asks_cuda_only_what_may_have_changed(void) {
    um_arena *arena = test_arena(NULL);
    const um_rows rows = UM_FLAT_ROWS((float *)um_calloc(arena, 1000, sizeof(float)), 50, 20);
    REQUIRE(cuda_calls_of_a_sort(rows) > 4 && um_wait(arena) == UM_OK);
    (void)cuda_calls_of_a_sort(rows); /* which learns that the arena has arrived */
    REQUIRE(cuda_calls_of_a_sort(rows) == 4);
    withdraw_allowances();
    REQUIRE(cuda_calls_of_a_sort(rows) > 4 && cudaGetLastError() == cudaSuccess);
    REQUIRE(cuda_calls_of_a_sort(rows) == 4 && um_to_host(arena, NULL) == UM_OK);
}

/* The calls take new scratch memory and alarms, and the last reads its first offset. */
static void no_call_spoils_the_capture_of_another_stream(void) {
    cudaStream_t captured = NULL, other = NULL;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    int *pinned = NULL;
    REQUIRE(!cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking) &&
            !cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking) &&
            !cudaHostAlloc((void **)&pinned, 4 * sizeof *pinned, 0));
    memcpy(pinned, (int[]){0, 2, 7, 5}, 4 * sizeof *pinned);
    fixed_data data = fixed_data_open();
    REQUIRE(!um_arena_trim(data.inputs) && !um_to_device(data.inputs, other));
    cuda_double_begin_capture(captured);
    for (const kernel_call *call = every_call; call->name; call++)
        REQUIRE_OK(call->on_fixed_data(&data, other));
    REQUIRE_OK(um_sort_rows(UM_OFFSET_ROWS(pinned + 2, 1, pinned), NULL, other));
    REQUIRE(cuda_double_end_capture());
    REQUIRE(!cudaThreadExchangeStreamCaptureMode(&mode) && mode == cudaStreamCaptureModeGlobal);
    REQUIRE(!cudaDeviceSynchronize() && !um_arena_trim(data.inputs));
    fixed_data_close(&data);
    REQUIRE(!cudaFreeHost(pinned) && !cudaStreamDestroy(captured) && !cudaStreamDestroy(other));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(each_step_of_each_kernel_may_fail),
                                 TEST(each_step_of_testing_rows_may_fail),
                                 TEST(a_sort_on_the_cpu_without_memory_changes_no_row),
                                 TEST(no_call_spoils_the_capture_of_another_stream),
                                 TEST(a_product_that_cannot_be_packed_is_no_failure),
                                 TEST(a_repeated_call_asks_cuda_only_what_may_have_changed)};
    return checked_exit(test_gpu_kinds(argc, argv, tests, COUNT_OF(tests)));
}
