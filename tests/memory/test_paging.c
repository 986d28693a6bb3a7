/* What a move does to pages: prefetches, attachments and mappings. */
#include "machines.h"

static void increment(void *argument) {
    int ***cube = argument;
    for (int i = 0; i < 24; i++)
        cube[i / 12][i / 4 % 3][i % 4]++;
}

static int ***new_cube(um_arena *arena) {
    int ***cube = um_ndarray(arena, sizeof(int), 3, (size_t[]){2, 3, 4});
    REQUIRE(cube);
    return cube;
}

static void every_level_is_prefetched_both_ways(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = ARENA(.reserve = 8 * MIB);
    int ***cube = new_cube(arena);
    char *inner = filled_block(arena, MIB, 0), *large = filled_block(arena, 9 * MIB, 0);
    const void *levels[] = {cube, cube[1], cube[1][2], inner, large + 9 * MIB - 1};
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(cuda_double_stream_pending(NULL));
    REQUIRE(cuda_double_launch(increment, cube, NULL) == cudaSuccess);
    wait_for_gpu();
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        REQUIRE(was_sent(levels[i], 1, CUDA_DOUBLE_DEVICE, 0));
    REQUIRE(was_sent(inner + 2 * MIB, MIB, CUDA_DOUBLE_NOWHERE, 0));
    REQUIRE(cuda_double_calls("cudaMemPrefetchAsync") == 2);
    REQUIRE_OK(um_to_host(arena, NULL));
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        REQUIRE(was_sent(levels[i], 1, CUDA_DOUBLE_HOST, 0));
    REQUIRE(cube[1][2][3] == 1);
    REQUIRE(cuda_double_moved().prefetched_to_host == stats_of(arena).bytes_to_host);
}

static void tables_alone_are_read_mostly_once_sent(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    for (size_t rows = 1; rows < 100000; rows *= 7) {
        char *before = filled_block(arena, rows, 0), **m = UM_MATRIX(arena, char, rows, 3);
        REQUIRE(m && (rows < 100 || !cuda_double_page_at(m).read_mostly));
        send_and_return(arena);
        REQUIRE(cuda_double_page_at(m).read_mostly);
        REQUIRE(cuda_double_page_at(m + rows - 1).read_mostly);
        const void *others[] = {before, before + rows - 1, m[0], m[rows - 1] + 2};
        for (size_t i = 0; i < COUNT_OF(others); i++)
            REQUIRE(!cuda_double_page_at(others[i]).read_mostly);
    }
}

/* The double's poison stays, so no bookkeeping is written into the slab. */
static void allocating_and_freeing_make_no_cuda_call(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = ARENA(.reserve = 2 * MIB);
    size_t calls = cuda_double_calls(NULL);
    for (size_t bytes = 1; bytes < MIB; bytes *= 3) {
        char *block = um_malloc(arena, bytes);
        REQUIRE(block && all_bytes_are(block, bytes, CUDA_DOUBLE_POISON));
        REQUIRE_OK(um_free(arena, block));
    }
    REQUIRE(cuda_double_calls(NULL) == calls);
}

static void without_concurrent_access_slabs_are_attached(void) {
    play(CUDA_DOUBLE_NO_CONCURRENT);
    um_arena *arena = test_arena(NULL), *bystander = test_arena(NULL);
    int ***cube = new_cube(arena);
    REQUIRE(um_arena_memory(arena) == UM_MEMORY_MANAGED);
    for (int round = 1; round < 3; round++) {
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE(cuda_double_launch(increment, cube, NULL) == cudaSuccess);
        REQUIRE(!cuda_double_host_can_access(cube));
        REQUIRE(holds(filled_block(bystander, 3 * MIB, 1), 3 * MIB, 1));
        REQUIRE_OK(um_to_host(arena, NULL));
        REQUIRE(cuda_double_page_at(cube).attachment == cudaMemAttachHost);
        REQUIRE(cube[1][2][3] == round);
    }
    REQUIRE(cuda_double_calls("cudaMemPrefetchAsync") + cuda_double_calls("cudaMemAdvise") == 0);
}

/* The host's writes there take no faults, and a kernel's faults would move the page. */
static bool is_the_hosts_alone(const void *address) {
    cuda_double_page page = cuda_double_page_at(address);
    return !page.read_mostly && !page.left_host && page.preferred.kind == CUDA_DOUBLE_NOWHERE;
}

static void an_input_arena_is_duplicated_only_while_away(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = ARENA(.direction = UM_DIRECTION_INPUT);
    char *block = filled_block(arena, MIB, 0), **m = UM_MATRIX(arena, char, 50000, 1);
    for (int round = 0; round < 3; round++) {
        REQUIRE(is_the_hosts_alone(block) && is_the_hosts_alone(m));
        REQUIRE_OK(um_to_device(arena, NULL));
        wait_for_gpu();
        REQUIRE(cuda_double_page_at(block).read_mostly &&
                was_sent(block, MIB, CUDA_DOUBLE_DEVICE, 0));
        REQUIRE_OK(round < 2 ? um_to_host(arena, NULL) : um_arena_reset(arena));
    }
    REQUIRE(is_the_hosts_alone(block) && cuda_double_moved().prefetched_to_host == 0);
}

static void an_input_arena_keeps_the_users_advice(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = ARENA(.direction = UM_DIRECTION_INPUT);
    char *plain = filled_block(arena, MIB / 2, 0), *advised = filled_block(arena, MIB / 2, 0);
    REQUIRE_OK(um_advise(arena, NULL, 0, UM_ADVICE_PREFERRED_LOCATION, ITS_GPU));
    REQUIRE_OK(um_advise(arena, advised, MIB / 2, UM_ADVICE_READ_MOSTLY, HOST));
    send_and_return(arena);
    cuda_double_page page = cuda_double_page_at(plain);
    REQUIRE(!page.left_host && is_at(page.preferred, CUDA_DOUBLE_DEVICE, 0));
    REQUIRE(cuda_double_page_at(advised + MIB / 4).read_mostly);
}

static void the_librarys_own_advice_may_fail(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 50000, 1);
    cuda_double_fail_named("cudaMemAdvise", cudaErrorInvalidDevice);
    send_and_return(arena);
    cuda_double_fail_named("cudaMemAdvise", cudaErrorInvalidDevice);
    REQUIRE(um_free(arena, m) == UM_OK && um_malloc(arena, MIB));
    REQUIRE_OK(um_advise(arena, NULL, 0, UM_ADVICE_ACCESSED_BY, HOST));
    cuda_double_fail_named("cudaMemAdvise", cudaErrorInvalidDevice);
    REQUIRE(um_malloc(arena, 3 * MIB) && cudaGetLastError() == cudaSuccess);
    REQUIRE(stats_of(arena).ignored_hints == 3 &&
            strstr(stats_of(arena).why_ignored, "own advice"));
}

/* Only CUDA 13 can discard pages. The ends of a range, up to 2 MiB each, are always sent. */
static void an_output_arena_sends_no_values_on_any_stream(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = ARENA(.direction = UM_DIRECTION_OUTPUT);
    char *block = filled_block(arena, 20 * MIB, 0);
    const um_stream streams[] = {NULL, cudaStreamLegacy, cudaStreamPerThread};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        size_t before = cuda_double_moved().migrated_to_device;
        REQUIRE_OK(um_to_device(arena, streams[i]));
        device_set(arena, block, 1, 10 * MIB, streams[i]);
        REQUIRE_OK(um_to_host(arena, streams[i]));
        REQUIRE(all_bytes_are(block, 10 * MIB, 1) && all_bytes_are(block + 10 * MIB, 10 * MIB, 0));
        REQUIRE(cuda_double_moved().migrated_to_device - before <=
                (CUDART_VERSION >= 13000 ? 4 : 21) * MIB);
    }
}

/* How many batched calls a move and a return of an output arena of three slabs make. */
static size_t batches(bool own_stream) {
    um_arena *arena = um_arena_create(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    char **m = UM_MATRIX(arena, char, 7, MIB), *large = filled_block(arena, 9 * MIB, 0);
    um_stream stream = own_stream ? stream_create(arena) : NULL;
    REQUIRE(m && um_to_device(arena, stream) == UM_OK && um_to_host(arena, stream) == UM_OK);
    REQUIRE(all_bytes_are(large, 9 * MIB, 0) && all_bytes_are(m[0], 7 * MIB, 0));
    REQUIRE(was_sent(large, 9 * MIB, CUDA_DOUBLE_HOST, 0) && was_sent(m, 8, CUDA_DOUBLE_HOST, 0));
    um_arena_destroy(arena);
    stream_destroy(stream);
    return cuda_double_calls("cudaMemPrefetchBatchAsync") +
           cuda_double_calls("cudaMemDiscardBatchAsync");
}

static void batches_are_used_only_where_allowed(void) {
    play(CUDA_DOUBLE_DISCRETE);
    REQUIRE(batches(false) == (CUDART_VERSION >= 13000 ? 2 : 0));
    play(CUDA_DOUBLE_DISCRETE);
    REQUIRE(batches(true) == (CUDART_VERSION >= 13000 ? 3 : 0));
    cuda_double_gpu gpus[] = {cuda_double_discrete_gpu(0), cuda_double_discrete_gpu(1)};
    gpus[1].concurrent = false;
    play_gpus(gpus, 2);
    REQUIRE(cudaSetDevice(0) == cudaSuccess && batches(true) == 0);
}

static void a_mirror_shows_one_side_at_a_time(void) {
    play(CUDA_DOUBLE_NO_MANAGED);
    um_arena *arena = test_arena(NULL);
    int ***cube = new_cube(arena);
    REQUIRE(cuda_double_backing_at(cube).kind == CUDA_DOUBLE_NOWHERE);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(is_at(cuda_double_backing_at(cube), CUDA_DOUBLE_DEVICE, 0));
    REQUIRE(!cuda_double_host_can_access(cube));
    REQUIRE(cuda_double_launch(increment, cube, NULL) == cudaSuccess);
    size_t mappings = cuda_double_calls("cuMemMap");
    REQUIRE(um_to_device(arena, NULL) == UM_OK && cuda_double_calls("cuMemMap") == mappings);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(cuda_double_backing_at(cube).kind == CUDA_DOUBLE_NOWHERE && cube[1][2][3] == 1);
    cuda_double_traffic moved = cuda_double_moved();
    REQUIRE(moved.copied_to_device == stats_of(arena).bytes_to_device);
    REQUIRE(moved.copied_to_host == moved.copied_to_device && moved.copied_to_host < MIB);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(every_level_is_prefetched_both_ways),
                                 TEST(tables_alone_are_read_mostly_once_sent),
                                 TEST(allocating_and_freeing_make_no_cuda_call),
                                 TEST(without_concurrent_access_slabs_are_attached),
                                 TEST(an_input_arena_is_duplicated_only_while_away),
                                 TEST(an_input_arena_keeps_the_users_advice),
                                 TEST(the_librarys_own_advice_may_fail),
                                 TEST(an_output_arena_sends_no_values_on_any_stream),
                                 TEST(batches_are_used_only_where_allowed),
                                 TEST(a_mirror_shows_one_side_at_a_time)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
