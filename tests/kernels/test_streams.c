/* The kernels beside the caller's own CUDA: plain device memory, and streams. */
#include "harness.h"

#include <cuda_runtime_api.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

#define REQUIRE_CUDA(call) REQUIRE((call) == cudaSuccess)

static void one_row_of_plain_device_memory_past_2_to_the_32(void) {
    const size_t length = ((size_t)1 << 32) + 12345;
    um_arena *arena = test_arena(NULL);
    size_t free_bytes = 0, total_bytes = 0;
    REQUIRE_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    if (free_bytes < 5 * length) {
        test_skip("it needs 20 GiB free on the GPU");
        return;
    }
    int32_t *row = NULL, **table = NULL;
    int64_t *sum = um_calloc(arena, 1, sizeof *sum);
    REQUIRE_CUDA(cudaMalloc((void **)&row, length * sizeof *row));
    REQUIRE_CUDA(cudaMalloc((void **)&table, sizeof *table));
    REQUIRE_CUDA(cudaMemcpy(table, &row, sizeof row, cudaMemcpyHostToDevice));
    REQUIRE_CUDA(cudaMemset(row, 1, length * sizeof *row));
    REQUIRE_CUDA(cudaMemset(row + length - 1, 0, sizeof *row));
    REQUIRE_OK(um_reduce_rows(UM_ROWS(table, 1, length), UM_REDUCE_SUM, sum, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    CU_ASSERT_EQUAL(*sum, (int64_t)(length - 1) * 0x01010101);
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(table, 1 << 20, 1), UM_REDUCE_SUM, sum, NULL),
                  UM_ERROR_POINTER, "rows needs");
    int64_t *on_cpu = um_malloc(test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST}), 8);
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(table, 1, 1), UM_REDUCE_SUM, on_cpu, NULL),
                  UM_ERROR_POINTER, "results is in an arena of the host kind");
    REQUIRE_CUDA(cudaFree(row));
    REQUIRE_CUDA(cudaFree(table));
}

static void an_arena_on_the_host_serves_the_callers_own_copies(void) {
    enum { BYTES = 3 << 20 };
    um_arena *arena = test_arena(NULL);
    char *from = um_malloc(arena, BYTES), *to = um_calloc(arena, BYTES, 1), *device = NULL;
    REQUIRE(from && to);
    REQUIRE_CUDA(cudaMalloc((void **)&device, BYTES));
    for (char round = 1; round <= 2; round++) {
        memset(from, round, BYTES);
        REQUIRE_CUDA(cudaMemcpy(device, from, BYTES,
                                round == 1 ? cudaMemcpyDefault : cudaMemcpyHostToDevice));
        REQUIRE_CUDA(
            cudaMemcpy(to, device, BYTES, round == 1 ? cudaMemcpyDefault : cudaMemcpyDeviceToHost));
        REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
        CU_ASSERT(to[0] == round && to[BYTES - 1] == round);
    }
    REQUIRE_CUDA(cudaFree(device));
}

typedef struct gate {
    sem_t open;
    bool gave_up;
} gate;

/* The limit only keeps a call that waits for the stream from hanging the test. */
static void wait_at(void *argument) {
    gate *held = argument;
    held->gave_up = sem_timedwait(&held->open, &(struct timespec){.tv_sec = time(NULL) + 10}) != 0;
}

enum { SIDE = 200 };

typedef struct work {
    um_rows a, b, out;
    float *sums;
    size_t **counts, *runs;
    um_map *map;
    um_float_matrix *pair;
    int64_t *misfit;
} work;

static void queue_every_kernel(const work *w, cudaStream_t stream) {
    um_rows ragged = w->a;
    ragged.lengths = w->runs + SIDE;
    REQUIRE_OK(um_matrix_add(w->a, w->a, w->b, stream));
    REQUIRE_OK(um_sort_rows(ragged, NULL, stream));
    REQUIRE_OK(um_count_runs(ragged, w->out.table, w->counts, w->runs, stream));
    REQUIRE_OK(um_matrix_transpose(w->out, w->a, stream));
    REQUIRE_OK(um_matrix_multiply(w->out, w->a, w->b, stream));
    REQUIRE_OK(um_multiply_float_batch(w->pair, w->pair + 1, w->pair + 1, 1, w->misfit, stream));
    REQUIRE_OK(um_map_add_all(w->map, w->runs, NULL, SIDE, stream));
    REQUIRE_OK(um_reduce_rows(ragged, UM_REDUCE_SUM, w->sums, stream));
}

static void no_kernel_waits_for_its_stream(void) {
    um_arena *arena = test_arena(NULL);
    float **a = UM_MATRIX(arena, float, SIDE, SIDE), **b = UM_MATRIX(arena, float, SIDE, SIDE),
          **out = UM_MATRIX(arena, float, SIDE, SIDE);
    work w = {UM_ROWS(a, SIDE, SIDE),
              UM_ROWS(b, SIDE, SIDE),
              UM_ROWS(out, SIDE, SIDE),
              um_calloc(arena, SIDE, sizeof(float)),
              UM_MATRIX(arena, size_t, SIDE, SIDE),
              um_calloc(arena, 2 * SIDE, sizeof(size_t)),
              um_map_create(arena, 8, 8, SIDE),
              um_calloc(arena, 2, sizeof(um_float_matrix)),
              um_malloc(arena, sizeof(int64_t))};
    REQUIRE(b && w.runs);
    for (size_t i = 0; i < SIDE; i++) {
        b[i][i] = 1;
        w.runs[SIDE + i] = SIDE;
    }
    cudaStream_t stream = NULL;
    static gate held;
    REQUIRE_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    queue_every_kernel(&w, stream); /* CUDA may wait while it loads a kernel for the first time */
    REQUIRE(sem_init(&held.open, 0, 0) == 0);
    REQUIRE_CUDA(cudaLaunchHostFunc(stream, wait_at, &held));
    queue_every_kernel(&w, stream);
    sem_post(&held.open);
    REQUIRE_OK(um_to_host(arena, stream));
    CU_ASSERT_FALSE(held.gave_up);
    CU_ASSERT(w.sums[0] == 2 && w.sums[SIDE - 1] == 2 && *w.misfit == -1);
    REQUIRE_CUDA(cudaStreamDestroy(stream));
}

static void streams_do_not_share_scratch_memory(void) {
    enum { STREAMS = 6, ROWS = 4, WIDTH = 100000 };
    cudaStream_t streams[STREAMS];
    um_arena *arena = test_arena(NULL);
    int32_t **rows = UM_MATRIX(arena, int32_t, STREAMS * ROWS, WIDTH);
    int64_t *sums = um_calloc(arena, STREAMS * ROWS, sizeof *sums);
    REQUIRE(rows && sums);
    for (int32_t i = 0; i < STREAMS * ROWS * WIDTH; i++)
        rows[0][i] = i / WIDTH;
    for (size_t i = 0; i < STREAMS; i++)
        REQUIRE_CUDA(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    for (size_t i = 0; i < 10 * STREAMS; i++)
        REQUIRE_OK(um_reduce_rows(UM_ROWS(rows + i % STREAMS * ROWS, ROWS, WIDTH), UM_REDUCE_SUM,
                                  sums + i % STREAMS * ROWS, streams[i % STREAMS]));
    REQUIRE_OK(um_to_host(arena, streams[0]));
    for (int64_t i = 0; i < STREAMS * ROWS; i++)
        CU_ASSERT_EQUAL(sums[i], i * WIDTH);
    for (size_t i = 0; i < STREAMS; i++)
        REQUIRE_CUDA(cudaStreamDestroy(streams[i]));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(one_row_of_plain_device_memory_past_2_to_the_32),
        TEST(an_arena_on_the_host_serves_the_callers_own_copies),
        TEST(no_kernel_waits_for_its_stream),
        TEST(streams_do_not_share_scratch_memory),
    };
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
