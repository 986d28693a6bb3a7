/* What the steps of a loop ask of CUDA, with and without a graph being captured. */
#include "machines.h"

#include "arena/arena.h"

#include <malloc.h>

typedef struct model {
    int parameter, result;
} model;

static void step(void *argument) {
    model *m = argument;
    m->result += m->parameter;
}

static model *send_model(um_arena *arena, um_stream stream) {
    model *m = um_calloc(arena, 1, sizeof *m);
    REQUIRE(m && um_calloc(arena, 3, MIB) && um_to_device(arena, stream) == UM_OK);
    return m;
}

static int run_steps(um_arena *arena, model *m, int count, um_stream stream) {
    int result = 0;
    bool worked = true;
    for (int i = 0; worked && i < count; i++)
        worked = um_write(arena, &m->parameter, &(int){1}, sizeof(int), stream) == UM_OK &&
                 um_to_device(arena, stream) == UM_OK &&
                 cuda_double_launch(step, m, stream) == cudaSuccess &&
                 um_read(arena, &result, &m->result, sizeof result, stream) == UM_OK;
    REQUIRE(worked);
    return result;
}

static void a_step_moves_only_its_own_bytes(void) {
    for (cuda_double_machine machine = 0; machine <= CUDA_DOUBLE_NO_MANAGED; machine++) {
        play(machine);
        um_arena *arena = um_arena_create(NULL);
        model *m = send_model(arena, NULL);
        REQUIRE(run_steps(arena, m, 2, NULL) == 2);
        cuda_double_traffic before = cuda_double_moved();
        size_t waits = cuda_double_calls("cudaStreamSynchronize"),
               queries = cuda_double_calls("cudaEventQuery");
        REQUIRE(run_steps(arena, m, 10, NULL) == 12);
        cuda_double_traffic after = cuda_double_moved();
        REQUIRE(after.prefetched_to_device == before.prefetched_to_device &&
                !after.prefetched_to_host);
        REQUIRE(after.copied_to_device - before.copied_to_device == 10 * sizeof(int));
        REQUIRE(after.copied_to_host - before.copied_to_host == 10 * sizeof(int));
        REQUIRE(cuda_double_calls("cudaStreamSynchronize") == waits + 10);
        REQUIRE(cuda_double_calls("cudaEventQuery") == queries &&
                !cuda_double_calls("cudaDeviceSynchronize"));
        um_arena_destroy(arena);
    }
}

static size_t heap_bytes(void) {
#if __GLIBC_PREREQ(2, 33)
    return mallinfo2().uordblks;
#else
    return (size_t)mallinfo().uordblks;
#endif
}

static void many_steps_hold_no_more_memory_than_few(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    model *m = send_model(arena, NULL);
    REQUIRE(run_steps(arena, m, 40000, NULL) == 40000);
    um_arena_stats before = stats_of(arena);
    size_t objects = cuda_double_outstanding().total, heap = heap_bytes();
    REQUIRE(run_steps(arena, m, 60000, NULL) == 100000);
    um_arena_stats after = stats_of(arena);
    REQUIRE(after.slab_bytes == before.slab_bytes &&
            after.bookkeeping_bytes == before.bookkeeping_bytes);
    REQUIRE(cuda_double_outstanding().total == objects && heap_bytes() <= heap);
}

static void an_arena_that_has_arrived_is_sent_without_cuda(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    um_stream other = stream_create(arena);
    REQUIRE(um_malloc(arena, 1) && um_to_device(arena, NULL) == UM_OK);
    wait_for_gpu();
    REQUIRE_OK(um_to_device(arena, NULL));
    size_t calls = cuda_double_calls(NULL);
    REQUIRE(um_to_device(arena, other) == UM_OK && cuda_double_calls(NULL) == calls);
    stream_destroy(other);
}

static void require_refusals(um_arena *arena, um_arena *at_home, model *m, um_stream stream) {
    const um_status wrong = UM_ERROR_ARGUMENT;
    const char *words = "cannot be captured";
    int number = 0;
    REQUIRE_FAILS(um_to_device(at_home, stream), wrong, words);
    REQUIRE_FAILS(um_to_host(at_home, stream), wrong, words);
    REQUIRE_FAILS(um_to_host(arena, stream), wrong, words);
    REQUIRE_FAILS(um_start_to_host(arena, stream), wrong, words);
    REQUIRE_FAILS(um_read(arena, &number, m, sizeof number, stream), wrong, words);
    REQUIRE_FAILS(um_write(arena, m, &number, sizeof number, stream), wrong, words);
    if (um_prefetch(arena, m, 1, HOST, stream) == UM_OK)
        REQUIRE(stats_of(arena).ignored_hints > 0);
    REQUIRE(!stats_of(at_home).on_device && cudaGetLastError() == cudaSuccess);
}

static void a_capture_survives_every_call(void) {
    for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_PINNED; kind++) {
        play(CUDA_DOUBLE_DISCRETE);
        const um_arena_options options = {.memory = kind};
        um_arena *arena = um_arena_create(&options), *at_home = um_arena_create(&options);
        cudaStream_t stream = NULL, aside = stream_create(arena);
        REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamDefault) == cudaSuccess);
        model *m = send_model(arena, aside);
        cuda_double_begin_capture(stream);
        REQUIRE_OK(um_to_device(arena, stream)); /* the move is still pending */
        REQUIRE(cuda_double_launch(step, m, stream) == cudaSuccess);
        require_refusals(arena, at_home, m, stream);
        require_refusals(arena, at_home, m, NULL);
        REQUIRE_FAILS(um_arena_trim(arena), UM_ERROR_ARGUMENT, "cannot be captured");
        REQUIRE_FAILS(um_arena_reset(arena), UM_ERROR_ARGUMENT, "cannot be captured");
        REQUIRE(um_malloc(at_home, MIB) && um_to_device(at_home, aside) == UM_OK);
        REQUIRE_OK(um_to_host(at_home, aside));
        REQUIRE_OK(um_write(arena, &m->parameter, &(int){5}, sizeof(int), aside));
        REQUIRE(um_read(arena, NULL, NULL, 0, aside) == UM_OK && cuda_double_end_capture());
        REQUIRE(um_to_host(arena, stream) == UM_OK && m->result == 5);
        um_arena_destroy(arena);
        um_arena_destroy(at_home);
        stream_destroy(stream);
        stream_destroy(aside);
    }
}

static void a_shown_arena_has_the_devices_data_and_stays_there(void) {
    for (cuda_double_machine machine = 0; machine <= CUDA_DOUBLE_NO_MANAGED; machine++) {
        play(machine);
        um_arena *arena = um_arena_create(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
        um_stream stream = stream_create(arena);
        model *m = send_model(arena, stream);
        umi_use outer = {0}, inner = {0};
        REQUIRE(run_steps(arena, m, 1, stream) == 1 && !cuda_double_launch(step, m, stream));
        REQUIRE(umi_use_arena(&outer, arena, UMI_NEED_READABLE) == UM_OK &&
                umi_use_arena(&inner, arena, UMI_NEED_READABLE) == UM_OK);
        REQUIRE_FAILS(um_to_host(arena, stream), UM_ERROR_ARGUMENT, "in use");
        REQUIRE(umi_use_end(&outer, UM_OK) == UM_OK && m->result == 2 && stats_of(arena).on_device);
        REQUIRE(umi_use_end(&inner, UM_OK) == UM_OK && run_steps(arena, m, 1, stream) == 3);
        um_arena_destroy(arena);
        stream_destroy(stream);
    }
}

static int released_on = -1;

static um_status note_release(int device) {
    released_on = device;
    return UM_OK;
}

static void trimming_reaches_the_kernels_scratch(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    umi_set_scratch_release(note_release);
    REQUIRE(um_arena_trim(ARENA(.device = GPU(2))) == UM_OK && released_on == 2);
    umi_set_scratch_release(NULL);
    REQUIRE(um_arena_trim(ARENA(.device = GPU(1))) == UM_OK && released_on == 2);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(a_step_moves_only_its_own_bytes),
                                 TEST(many_steps_hold_no_more_memory_than_few),
                                 TEST(an_arena_that_has_arrived_is_sent_without_cuda),
                                 TEST(a_capture_survives_every_call),
                                 TEST(a_shown_arena_has_the_devices_data_and_stays_there),
                                 TEST(trimming_reaches_the_kernels_scratch)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
