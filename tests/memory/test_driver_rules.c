/* What the driver does beyond CUDA's promises, and what CUDA does not promise. */
#include "machines.h"

static size_t faults_of_writing(const void *start, size_t bytes) {
    const size_t before = cuda_double_moved().host_faults;
    cuda_double_touch(start, bytes, true);
    return cuda_double_moved().host_faults - before;
}

static void nothing(void *argument) {
    (void)argument;
}

static void an_input_arena_is_refilled_without_faults(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = ARENA(.direction = UM_DIRECTION_INPUT);
    char *block = filled_block(arena, 8 * MIB, 0);
    for (int round = 0; round < 2; round++) {
        send_and_return(arena);
        REQUIRE(faults_of_writing(block, 8 * MIB) == 0);
        REQUIRE(!cuda_double_page_at(block).accessed_by_host);
    }
    REQUIRE_OK(um_advise(arena, NULL, 0, UM_ADVICE_ACCESSED_BY, HOST));
    send_and_return(arena);
    REQUIRE(faults_of_writing(block, 8 * MIB) == 0 && cuda_double_page_at(block).accessed_by_host);
}

static void a_reused_table_is_written_without_faults(void) {
    play(CUDA_DOUBLE_DISCRETE);
    for (size_t rows = 10; rows < 1000000; rows *= 100) {
        um_arena *arena = ARENA(.reserve = 8 * MIB);
        char **first = UM_MATRIX(arena, char, rows, 1), **m = UM_MATRIX(arena, char, rows, 1);
        send_and_return(arena);
        REQUIRE(first && um_free(arena, m) == UM_OK && UM_MATRIX(arena, char, rows, 1) == m);
        REQUIRE(faults_of_writing(m, rows * sizeof *m) == 0);
        send_and_return(arena);
        REQUIRE(um_arena_reset(arena) == UM_OK && faults_of_writing(first, rows * sizeof *m) == 0);
    }
}

static void advice_that_is_taken_back_leaves_no_faults(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, MIB, 0);
    for (size_t bytes = 0; bytes <= MIB; bytes += MIB) {
        REQUIRE_OK(um_advise(arena, bytes ? block : NULL, bytes, UM_ADVICE_READ_MOSTLY, HOST));
        REQUIRE_OK(um_unadvise(arena, bytes ? block : NULL, bytes, UM_ADVICE_READ_MOSTLY, HOST));
        REQUIRE(faults_of_writing(block, MIB) == 0 && !cuda_double_page_at(block).accessed_by_host);
    }
}

static void a_refused_prefetch_or_discard_fails_no_move(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL), *output = ARENA(.direction = UM_DIRECTION_OUTPUT);
    char *block = filled_block(arena, MIB, 1), *results = filled_block(output, 8 * MIB, 1);
    cuda_double_fail_named("cudaMemPrefetchAsync", cudaErrorInvalidValue);
    REQUIRE_OK(um_to_device(arena, NULL));
    cuda_double_fail_named("cudaMemPrefetchAsync", cudaErrorInvalidValue);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && holds(block, MIB, 1));
    REQUIRE(stats_of(arena).ignored_hints == 2 && strstr(stats_of(arena).why_ignored, "prefetch"));
    cuda_double_fail_named("cudaMemDiscardBatchAsync", cudaErrorNotSupported);
    send_and_return(output);
    REQUIRE(all_bytes_are(results, 8 * MIB, 0) && cudaGetLastError() == cudaSuccess);
    REQUIRE(stats_of(output).ignored_hints == (CUDART_VERSION >= 13000));
}

/* A driver before 12.2 cannot load a runtime of 13. */
static void an_old_driver_still_gets_its_hints(void) {
    play(CUDA_DOUBLE_DISCRETE);
    if (CUDART_VERSION < 13000)
        cuda_double_age_driver();
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 1000, 1000);
    send_and_return(arena);
    REQUIRE(was_sent(m[0], 1000000, CUDA_DOUBLE_HOST, 0) && cuda_double_page_at(m).read_mostly);
    REQUIRE(stats_of(arena).ignored_hints == 0);
}

static void a_reset_on_the_device_leaves_no_pages_to_fetch(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char *small = filled_block(arena, 100, 0), *large = filled_block(arena, 21 * MIB, 0);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_arena_reset(arena) == UM_OK);
    const size_t fetched = cuda_double_moved().migrated_to_host;
    cuda_double_touch(small, 100, true);
    cuda_double_touch(large, 21 * MIB, true);
    REQUIRE(cuda_double_moved().migrated_to_host == fetched);
    REQUIRE(CUDART_VERSION < 13000 || fetched <= 5 * MIB);
}

static void starting_a_return_never_waits_for_a_kernel(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, MIB, 0);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && !cuda_double_launch(nothing, block, NULL));
    REQUIRE(um_start_to_host(arena, NULL) == UM_OK && cuda_double_stream_pending(NULL));
    REQUIRE(um_to_host(arena, NULL) == UM_OK && was_sent(block, MIB, CUDA_DOUBLE_HOST, 0));
    REQUIRE(cuda_double_moved().blocked_prefetches == 0);
}

static void a_wait_is_for_the_move_and_not_for_other_streams(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena), other = stream_create(arena);
    char *block = filled_block(arena, MIB, 0);
    REQUIRE(!cuda_double_launch(nothing, NULL, other) && um_to_device(arena, stream) == UM_OK);
    REQUIRE(cuda_double_stream_pending(stream) && um_wait(arena) == UM_OK);
    REQUIRE(!cuda_double_stream_pending(stream) && cuda_double_stream_pending(other));
    REQUIRE(um_to_host(arena, stream) == UM_OK && holds(block, MIB, 0));
    REQUIRE(!cuda_double_stream_pending(other));
    stream_destroy(other);
    stream_destroy(stream);
}

static void a_trim_discards_free_pages(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 20 * MIB, 1), *middle = block + 10 * MIB;
    send_and_return(arena);
    REQUIRE(um_realloc(arena, block, 3 * MIB) == block && um_arena_trim(arena) == UM_OK);
    REQUIRE(cuda_double_page_at(middle).discarded == (CUDART_VERSION >= 13000));
    REQUIRE(holds(block, 3 * MIB, 1) && !cuda_double_stream_pending(cudaStreamPerThread));
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(an_input_arena_is_refilled_without_faults),
                                 TEST(a_reused_table_is_written_without_faults),
                                 TEST(advice_that_is_taken_back_leaves_no_faults),
                                 TEST(a_refused_prefetch_or_discard_fails_no_move),
                                 TEST(an_old_driver_still_gets_its_hints),
                                 TEST(a_reset_on_the_device_leaves_no_pages_to_fetch),
                                 TEST(starting_a_return_never_waits_for_a_kernel),
                                 TEST(a_wait_is_for_the_move_and_not_for_other_streams),
                                 TEST(a_trim_discards_free_pages)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
