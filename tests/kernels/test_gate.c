/* What a library kernel accepts, refuses and moves before it runs. */
#include "machines.h"

#include "gate.h"

#include <string.h>

static umi_gate gate;
static cudaStream_t stream;

/* As a kernel that reads 64 bytes and writes 64. */
static um_status begin(const void *in, void *out) {
    umi_gate_start(&gate, "um_example", stream, UMI_IN_PLACE);
    umi_gate_add(&gate, "in", in, 16, 4, UMI_READS);
    umi_gate_add(&gate, "out", out, 16, 4, UMI_WRITES);
    return umi_gate_begin(&gate);
}

static int current_device(void) {
    int device = -1;
    REQUIRE(cudaGetDevice(&device) == cudaSuccess);
    return device;
}

static void arenas_are_sent_and_their_gpu_is_current_meanwhile(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    REQUIRE(cudaSetDevice(1) == cudaSuccess);
    um_arena *a = ARENA(.device = GPU(2)),
             *b = ARENA(.device = GPU(2), .memory = UM_MEMORY_MIRRORED);
    void *in = filled_block(a, 64, 0), *out = filled_block(b, 64, 0);
    for (int round = 0; round < 2; round++) {
        REQUIRE(begin(in, out) == UM_OK && gate.has_work && !gate.on_cpu);
        REQUIRE(current_device() == 2 && stats_of(a).on_device && stats_of(b).on_device);
        REQUIRE(umi_gate_end(&gate, UM_OK) == UM_OK && current_device() == 1);
    }
}

static void a_host_arena_runs_on_the_cpu(void) {
    play(CUDA_DOUBLE_NO_DRIVER);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 64, 0), ordinary[64] = {0};
    REQUIRE_FAILS(begin(ordinary, block), UM_ERROR_POINTER, "um_example: in is ordinary host");
    REQUIRE(begin(block, block) == UM_OK && gate.on_cpu && stats_of(arena).on_device);
    REQUIRE_OK(umi_gate_end(&gate, UM_OK));
}

static void the_cpu_waits_for_pinned_memory_without_spoiling_a_capture(void) {
    play(CUDA_DOUBLE_DISCRETE);
    void *block = filled_block(ARENA(.memory = UM_MEMORY_HOST), 64, 0), *pinned = NULL;
    cudaStream_t captured = NULL;
    REQUIRE(!cudaHostAlloc(&pinned, 64, 0) &&
            !cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
    cuda_double_begin_capture(captured);
    REQUIRE(begin(pinned, block) == UM_OK && gate.on_cpu && umi_gate_end(&gate, UM_OK) == UM_OK);
    REQUIRE(cuda_double_end_capture() && !cudaStreamDestroy(captured) && !cudaFreeHost(pinned));
}

static void memory_from_cuda_is_accepted(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    void *device = NULL, *pinned = NULL;
    REQUIRE(cudaSetDevice(3) == cudaSuccess && cudaMalloc(&device, 64) == cudaSuccess);
    REQUIRE(cudaHostAlloc(&pinned, 64, 0) == cudaSuccess && cudaSetDevice(0) == cudaSuccess);
    REQUIRE(begin(pinned, device) == UM_OK && !gate.on_cpu && current_device() == 3);
    REQUIRE_OK(umi_gate_end(&gate, UM_OK));
    REQUIRE_FAILS(begin(pinned, (char *)device + 4), UM_ERROR_POINTER, "allocation has 60");
    REQUIRE(cudaFree(device) == cudaSuccess && cudaFreeHost(pinned) == cudaSuccess);
}

static void unreachable_arguments_are_refused_by_name(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = ARENA(.device = GPU(0));
    char *good = filled_block(arena, 64, 0), *freed = filled_block(arena, 64, 0), ordinary[64];
    void *on_host = filled_block(ARENA(.memory = UM_MEMORY_HOST), 64, 0);
    void *elsewhere = filled_block(ARENA(.device = GPU(1)), 64, 0);
    void *input = filled_block(ARENA(.device = GPU(0), .direction = UM_DIRECTION_INPUT), 64, 0);
    REQUIRE_OK(um_free(arena, freed));
    REQUIRE_FAILS(begin(good, NULL), UM_ERROR_ARGUMENT, "out is NULL");
    REQUIRE_FAILS(begin(good, ordinary), UM_ERROR_POINTER, "out is ordinary host memory");
    REQUIRE_FAILS(begin(freed, good), UM_ERROR_POINTER, "in is freed");
    REQUIRE_FAILS(begin(good + 1, good), UM_ERROR_POINTER, "in needs 64 bytes");
    REQUIRE_FAILS(begin(on_host, good), UM_ERROR_POINTER, "in is in an arena of the host kind");
    REQUIRE_FAILS(begin(good, elsewhere), UM_ERROR_POINTER, "out is on GPU 1 but in is on GPU 0");
    REQUIRE_FAILS(begin(good, input), UM_ERROR_ARGUMENT, "input-only");
    REQUIRE(!stats_of(arena).on_device);
}

static void rows_are_judged_without_being_read(void) {
    play(CUDA_DOUBLE_NO_MANAGED);
    um_arena *arena = test_arena(NULL);
    const size_t lengths[] = {1, 2};
    int **r = UM_RAGGED(arena, int, 2, lengths);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && !cuda_double_host_can_access(r));
    um_rows views[] = {UM_RAGGED_ROWS(r, 2, lengths),
                       UM_RAGGED_ROWS(r, 2, um_row_lengths(arena, r))};
    umi_gate_start(&gate, "um_example", NULL, UMI_APART);
    umi_gate_add_rows(&gate, "rows", &views[0], UMI_READS);
    REQUIRE_FAILS(umi_gate_begin(&gate), UM_ERROR_POINTER, "rows.lengths is ordinary");
    umi_gate_start(&gate, "um_example", NULL, UMI_APART);
    umi_gate_add_rows(&gate, "rows", &views[1], UMI_READS);
    REQUIRE(umi_gate_begin(&gate) == UM_OK && umi_gate_end(&gate, UM_OK) == UM_OK);
}

static void a_failed_launch_puts_the_arenas_back(void) {
    play(CUDA_DOUBLE_NO_MANAGED);
    um_arena *a = test_arena(NULL), *b = test_arena(NULL);
    void *in = filled_block(a, 64, 1), *out = filled_block(b, 64, 2);
    size_t nth = 1;
    for (; cuda_double_fail_nth(nth), begin(in, out) != UM_OK; nth++)
        REQUIRE(!stats_of(a).on_device && holds(in, 64, 1) && holds(out, 64, 2));
    cuda_double_fail_nth(0);
    REQUIRE(nth > 4 && umi_gate_end(&gate, UM_OK) == UM_OK);
    REQUIRE(um_to_host(b, NULL) == UM_OK && begin(in, out) == UM_OK);
    um_status crash = UMI_FAIL(UM_ERROR_CUDA, "no launch");
    REQUIRE_FAILS(umi_gate_end(&gate, crash), UM_ERROR_CUDA, "um_example: no launch");
    REQUIRE(stats_of(a).on_device && !stats_of(b).on_device);
}

static void a_capture_survives_what_cannot_join_it(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *sent = test_arena(NULL), *unsent = test_arena(NULL);
    void *ready = filled_block(sent, 64, 0), *late = filled_block(unsent, 64, 0);
    void *on_cpu = filled_block(ARENA(.memory = UM_MEMORY_HOST), 64, 0);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess &&
            um_to_device(sent, stream) == UM_OK);
    cuda_double_begin_capture(stream);
    REQUIRE(begin(ready, ready) == UM_OK && umi_gate_end(&gate, UM_OK) == UM_OK);
    REQUIRE(begin(ready, late) != UM_OK && strstr(um_error(), "captur"));
    REQUIRE_FAILS(begin(on_cpu, on_cpu), UM_ERROR_ARGUMENT, "cannot capture the CPU's work");
    REQUIRE(stats_of(sent).on_device && !stats_of(unsent).on_device);
    REQUIRE(cuda_double_end_capture() && um_to_host(sent, stream) == UM_OK);
    REQUIRE(cudaStreamDestroy(stream) == cudaSuccess);
    stream = NULL;
}

static void offset_rows_end_with_their_cuda_allocation(void) {
    play(CUDA_DOUBLE_DISCRETE);
    void *values = NULL, *offsets = NULL;
    REQUIRE(cudaMalloc(&values, 64) == cudaSuccess && cudaMalloc(&offsets, 12) == cudaSuccess);
    um_rows view = UM_OFFSET_ROWS((float *)values + 1, 2, (int *)offsets);
    umi_gate_start(&gate, "um_example", NULL, UMI_APART);
    umi_gate_add_rows(&gate, "rows", &view, UMI_READS);
    REQUIRE(gate.status == UM_OK && view.width == 15);
    view.count = 3;
    umi_gate_add_rows(&gate, "rows", &view, UMI_READS);
    REQUIRE_FAILS(umi_gate_begin(&gate), UM_ERROR_POINTER, "rows.offsets needs 16 bytes");
    REQUIRE(cudaFree(values) == cudaSuccess && cudaFree(offsets) == cudaSuccess);
}

/* Requires that the kernel may reach just these values. Returns the copies that it took to know. */
static size_t copies_to_find(um_arena *arena, const float *values, size_t length, int base) {
    int *offsets = um_calloc(arena, 2, sizeof *offsets);
    REQUIRE(offsets);
    offsets[0] = offsets[1] = base;
    REQUIRE_OK(um_to_device(arena, NULL));
    const size_t before = cuda_double_calls("cudaMemcpyAsync");
    um_rows view = UM_OFFSET_ROWS(values - base, 1, offsets);
    umi_gate_start(&gate, "um_example", NULL, UMI_APART);
    umi_gate_add_rows(&gate, "rows", &view, UMI_READS);
    REQUIRE(umi_gate_begin(&gate) == UM_OK && umi_gate_end(&gate, UM_OK) == UM_OK);
    REQUIRE(view.least_offset == (size_t)base && view.width == (size_t)base + length);
    const size_t copies = cuda_double_calls("cudaMemcpyAsync") - before;
    REQUIRE_OK(um_to_host(arena, NULL));
    return copies;
}

static void the_first_offset_is_read_from_the_device_only_in_doubt(void) {
    const um_memory kinds[] = {UM_MEMORY_MANAGED, UM_MEMORY_MIRRORED, UM_MEMORY_PINNED};
    play(CUDA_DOUBLE_DISCRETE);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        um_arena *arena = ARENA(.memory = kinds[i]);
        const float *first = um_calloc(arena, 1000, 4), *second = um_calloc(arena, 1000, 4);
        const float *small[] = {um_calloc(arena, 4, 4), um_calloc(arena, 4, 4)};
        for (int base = 0; base <= 1; base++)
            REQUIRE(copies_to_find(arena, first, 1000, base) == 0 &&
                    copies_to_find(arena, second, 1000, base) == 0);
        for (int base = 2; base < 1000; base = 2 * base + 1)
            REQUIRE(copies_to_find(arena, first, 1000, base) <= 1 &&
                    copies_to_find(arena, second, 1000, base) <= 1);
        for (int base = 0; base <= 16; base++)
            REQUIRE(copies_to_find(arena, small[1], 4, base) <= 1);
    }
}

static um_status pass_rows(um_rows rows, umi_access access) {
    umi_gate_start(&gate, "um_example", NULL, UMI_APART);
    umi_gate_add_rows(&gate, "rows", &rows, access);
    UMI_TRY(umi_gate_begin(&gate));
    return umi_gate_end(&gate, UM_OK);
}

static void cuda_is_asked_about_each_allocation_and_not_each_row(void) {
    enum { ROWS = 3000 };
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = ARENA(.device = GPU(0));
    float **table = um_malloc(arena, ROWS * sizeof *table);
    void *blocks[3], *elsewhere = NULL;
    REQUIRE(cudaSetDevice(1) == cudaSuccess && cudaMalloc(&elsewhere, 4) == cudaSuccess);
    REQUIRE(cudaSetDevice(0) == cudaSuccess && cudaMalloc(&blocks[0], 4000) == cudaSuccess);
    REQUIRE(cudaHostAlloc(&blocks[1], 4000, 0) == cudaSuccess &&
            cudaMallocManaged(&blocks[2], 4000, cudaMemAttachGlobal) == cudaSuccess);
    for (size_t i = 0; i < ROWS; i++)
        table[i] = (float *)blocks[i % 3] + (ROWS - 1 - i) / 3;
    const um_rows rows = UM_ROWS(table, ROWS, 1);
    float *good = table[501];
    REQUIRE_FAILS(pass_rows(UM_ROWS(table, ROWS, 2), UMI_READS), UM_ERROR_POINTER,
                  "row 0 of rows needs 8 bytes but has 4");
    table[501] = elsewhere;
    REQUIRE_FAILS(pass_rows(rows, UMI_READS), UM_ERROR_POINTER, "is on GPU 1");
    table[501] = filled_block(ARENA(.device = GPU(1)), 4, 0);
    REQUIRE_FAILS(pass_rows(rows, UMI_READS), UM_ERROR_POINTER, "a row of rows is on GPU 1");
    table[501] = filled_block(ARENA(.memory = UM_MEMORY_HOST), 4, 0);
    REQUIRE_FAILS(pass_rows(rows, UMI_READS), UM_ERROR_POINTER, "of the host kind");
    table[501] = good;
    const size_t asked = cuda_double_calls("cuPointerGetAttributes");
    REQUIRE_OK(pass_rows(rows, UMI_UPDATES));
    REQUIRE(cuda_double_calls("cuPointerGetAttributes") == asked + COUNT_OF(blocks));
    REQUIRE(!cudaFree(blocks[0]) && !cudaFreeHost(blocks[1]) && !cudaFree(blocks[2]) &&
            !cudaFree(elsewhere));
}

static void a_table_on_the_device_is_read_only_when_its_rows_have_come_back(void) {
    play(CUDA_DOUBLE_NO_MANAGED);
    um_arena *arena = test_arena(NULL), *values = test_arena(NULL);
    float **table = um_malloc(arena, sizeof *table), *row = filled_block(values, 8, 0);
    *table = row;
    const um_rows rows = UM_ROWS(table, 1, 2);
    REQUIRE(pass_rows(rows, UMI_READS) == UM_OK && stats_of(values).on_device);
    const size_t copies = cuda_double_calls("cudaMemcpyAsync");
    REQUIRE_OK(pass_rows(rows, UMI_READS));
    REQUIRE(cuda_double_calls("cudaMemcpyAsync") == copies && um_to_host(values, NULL) == UM_OK);
    REQUIRE(pass_rows(rows, UMI_READS) == UM_OK && stats_of(values).on_device);
    REQUIRE(um_to_host(values, NULL) == UM_OK && um_free(values, row) == UM_OK);
    REQUIRE_FAILS(pass_rows(rows, UMI_READS), UM_ERROR_POINTER, "row 0 of rows is freed");
}

static um_status pass_batch(const um_float_matrix *three) {
    umi_gate_start(&gate, "um_example", stream, UMI_APART);
    umi_gate_add_batch(&gate, &(umi_batch){three, three + 1, three + 2, 1, NULL, UM_TYPE_FLOAT});
    UMI_TRY(umi_gate_begin(&gate));
    return umi_gate_end(&gate, UM_OK);
}

static void all_three_arrays_of_a_batch_are_read_from_the_device(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *structs = test_arena(NULL), *elements = test_arena(NULL);
    um_float_matrix *three = um_calloc(structs, 3, sizeof *three);
    for (int i = 0; i < 3; i++)
        three[i] = (um_float_matrix){
            .width = i == 1 ? 2 : 3, .height = 2, .elements = filled_block(elements, 24, 0)};
    float *of_b = three[2].elements;
    REQUIRE(pass_batch(three) == UM_OK && um_to_host(elements, NULL) == UM_OK);
    REQUIRE_OK(um_free(elements, of_b));
    REQUIRE_FAILS(pass_batch(three), UM_ERROR_POINTER, "b[0].elements is freed");
    REQUIRE(stats_of(structs).bytes_to_host == 3 * sizeof *three);
}

static void raise_alarm(void *alarm) {
    um_raise_(*(const um_alarm_ *)alarm);
}

static void an_alarm_fails_one_wait_of_its_own_arena(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    const um_rows rows =
        UM_OFFSET_ROWS((float *)filled_block(arena, 8, 0), 1, (int *)um_calloc(arena, 2, 4));
    REQUIRE_OK(pass_rows(rows, UMI_UPDATES));
    REQUIRE(cuda_double_launch(raise_alarm, &gate.alarm, NULL) == cudaSuccess);
    REQUIRE_OK(um_to_host(other, NULL));
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_ARGUMENT, "um_example left wrong results");
    REQUIRE(!stats_of(arena).on_device && um_to_host(arena, NULL) == UM_OK);
    REQUIRE_OK(pass_rows(rows, UMI_UPDATES));
    REQUIRE(cuda_double_launch(raise_alarm, &gate.alarm, NULL) == cudaSuccess);
    REQUIRE_FAILS(um_wait(arena), UM_ERROR_ARGUMENT, "um_example left wrong results");
    REQUIRE(stats_of(arena).on_device && um_wait(arena) == UM_OK);
}

int main(void) {
    const CU_TestInfo tests[] = {
        TEST(arenas_are_sent_and_their_gpu_is_current_meanwhile),
        TEST(a_host_arena_runs_on_the_cpu),
        TEST(memory_from_cuda_is_accepted),
        TEST(unreachable_arguments_are_refused_by_name),
        TEST(rows_are_judged_without_being_read),
        TEST(the_cpu_waits_for_pinned_memory_without_spoiling_a_capture),
        TEST(a_failed_launch_puts_the_arenas_back),
        TEST(offset_rows_end_with_their_cuda_allocation),
        TEST(the_first_offset_is_read_from_the_device_only_in_doubt),
        TEST(cuda_is_asked_about_each_allocation_and_not_each_row),
        TEST(a_table_on_the_device_is_read_only_when_its_rows_have_come_back),
        TEST(all_three_arrays_of_a_batch_are_read_from_the_device),
        TEST(an_alarm_fails_one_wait_of_its_own_arena),
        TEST(a_capture_survives_what_cannot_join_it)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
