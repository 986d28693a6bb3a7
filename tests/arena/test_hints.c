/* Advice and prefetching, page by page. */
#include "machines.h"

static void advise_all(um_arena *arena, const void *start, size_t bytes, int gpu) {
    for (um_advice advice = UM_ADVICE_READ_MOSTLY; advice <= UM_ADVICE_ACCESSED_BY; advice++)
        REQUIRE_OK(um_advise(arena, start, bytes, advice, GPU(gpu)));
    REQUIRE_OK(um_advise(arena, start, bytes, UM_ADVICE_ACCESSED_BY, HOST));
}

static bool has_all_advice(const void *address, int gpu) {
    cuda_double_page page = cuda_double_page_at(address);
    return page.read_mostly && is_at(page.preferred, CUDA_DOUBLE_DEVICE, gpu) &&
           page.accessed_by_host && page.accessed_by_devices == 1U << gpu;
}

static bool has_no_advice(const void *address) {
    cuda_double_page page = cuda_double_page_at(address);
    return page.managed && !page.read_mostly && page.preferred.kind == CUDA_DOUBLE_NOWHERE &&
           !page.accessed_by_host && !page.accessed_by_devices;
}

static void advice_covers_its_range_and_can_be_removed(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, MIB, 0), *middle = block + MIB / 2;
    advise_all(arena, middle, 100, 2);
    REQUIRE(has_all_advice(middle, 2) && has_no_advice(block) && has_no_advice(block + MIB - 1));
    for (um_advice advice = UM_ADVICE_READ_MOSTLY; advice <= UM_ADVICE_ACCESSED_BY; advice++)
        REQUIRE_OK(um_unadvise(arena, middle, 100, advice, GPU(2)));
    REQUIRE_OK(um_unadvise(arena, middle, 100, UM_ADVICE_ACCESSED_BY, HOST));
    REQUIRE(has_no_advice(middle) && stats_of(arena).ignored_hints == 0);
}

static void arena_advice_reaches_later_slabs_and_outlasts_reset(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = test_arena(NULL);
    char *first = filled_block(arena, MIB, 0);
    advise_all(arena, NULL, 0, 1);
    REQUIRE(has_all_advice(first, 1) && has_all_advice(filled_block(arena, 3 * MIB, 0), 1));
    advise_all(arena, first, MIB, 3);
    REQUIRE_OK(um_arena_reset(arena));
    REQUIRE(filled_block(arena, MIB, 0) == first && has_all_advice(first, 1));
}

static void advice_is_cleared_before_reuse(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = test_arena(NULL);
    for (size_t bytes = 10; bytes < MIB; bytes *= 10) {
        char *block = filled_block(arena, bytes, 0);
        advise_all(arena, block, bytes, 1);
        REQUIRE_OK(um_free(arena, block));
        REQUIRE(filled_block(arena, bytes, 0) == block);
        REQUIRE(has_no_advice(block) && has_no_advice(block + bytes - 1));
    }
}

static void advice_outlasts_a_neighbour_in_its_page(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = test_arena(NULL);
    char *before = filled_block(arena, 100, 0), *advised = filled_block(arena, 100, 0);
    char *after = filled_block(arena, 100, 0);
    advise_all(arena, advised, 100, 1);
    REQUIRE(um_free(arena, before) == UM_OK && um_free(arena, after) == UM_OK);
    REQUIRE(filled_block(arena, 100, 0) == after && has_all_advice(advised, 1));
}

static void a_freed_table_leaves_no_advice(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 20000, 0), **m = UM_MATRIX(arena, char, 20000, 0);
    REQUIRE(m && um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    REQUIRE_OK(um_free(arena, m));
    block = um_realloc(arena, block, MIB);
    REQUIRE(block);
    for (size_t at = 0; at < MIB; at += 4 * KIB)
        REQUIRE(has_no_advice(block + at));
}

static void a_reused_table_slot_is_read_mostly_again(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 4, 4);
    REQUIRE_OK(um_unadvise(arena, m, 8, UM_ADVICE_READ_MOSTLY, HOST));
    REQUIRE(has_no_advice(m) && um_free(arena, m) == UM_OK);
    REQUIRE(UM_MATRIX(arena, char, 4, 4) == m && um_to_device(arena, NULL) == UM_OK);
    REQUIRE(cuda_double_page_at(m).read_mostly);
}

static void ranges_rows_and_clones_are_prefetched(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = ARENA(.device = GPU(0));
    const size_t row_bytes = 128 * KIB;
    char **m = UM_MATRIX(arena, char, 8, row_bytes), original[100] = {0};
    char *clone = um_clone(arena, original, 100, 1, NULL, NULL), *last = m[7];
    m[7] = m[3];
    m[3] = last;
    um_stream stream = stream_create(arena);
    REQUIRE_OK(um_prefetch_rows(arena, UM_ROWS(m, 8, row_bytes), 2, 2, GPU(1), stream));
    REQUIRE_OK(um_prefetch(arena, m[0], 10, ITS_GPU, stream));
    REQUIRE_OK(um_prefetch_clone(arena, clone, GPU(3), stream));
    REQUIRE_OK(um_prefetch(arena, NULL, 0, HOST, stream));
    wait_for_gpu();
    REQUIRE(was_sent(m + 2, 16, CUDA_DOUBLE_DEVICE, 1) && was_sent(m[0], 1, CUDA_DOUBLE_DEVICE, 0));
    REQUIRE(was_sent(m[2], row_bytes, CUDA_DOUBLE_DEVICE, 1));
    REQUIRE(was_sent(m[3], row_bytes, CUDA_DOUBLE_DEVICE, 1));
    REQUIRE(was_sent(m[7] + row_bytes / 2, 1, CUDA_DOUBLE_NOWHERE, 0));
    REQUIRE(was_sent(clone, 100, CUDA_DOUBLE_DEVICE, 3) && !stats_of(arena).on_device);
    stream_destroy(stream);
}

static void rows_without_a_table_are_prefetched(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = ARENA(.device = GPU(0));
    char *values = filled_block(arena, MIB, 0);
    int32_t *offsets = um_calloc(arena, 4, sizeof *offsets);
    REQUIRE(offsets);
    memcpy(offsets, (int32_t[]){0, 100000, 200000, 300000}, 4 * sizeof *offsets);
    REQUIRE_OK(um_prefetch_rows(arena, UM_OFFSET_ROWS(values, 3, offsets), 1, 1, GPU(1), NULL));
    REQUIRE_OK(um_prefetch_rows(arena, UM_FLAT_ROWS(values, 4, MIB / 4), 3, 1, GPU(2), NULL));
    offsets[3] = 5;
    REQUIRE_FAILS(um_prefetch_rows(arena, UM_OFFSET_ROWS(values, 3, offsets), 2, 1, HOST, NULL),
                  UM_ERROR_ARGUMENT, "must not fall");
    wait_for_gpu();
    REQUIRE(was_sent(values + 100000, 100000, CUDA_DOUBLE_DEVICE, 1) &&
            was_sent(offsets, 1, CUDA_DOUBLE_DEVICE, 1));
    REQUIRE(was_sent(values + 3 * MIB / 4, MIB / 4, CUDA_DOUBLE_DEVICE, 2) &&
            was_sent(values, 1, CUDA_DOUBLE_NOWHERE, 0));
}

static void many_scattered_rows_go_in_batches(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 600, 16 * KIB);
    um_stream stream = stream_create(arena);
    REQUIRE_OK(um_prefetch_rows(arena, UM_ROWS(m, 600, 1), 0, 600, ITS_GPU, stream));
    wait_for_gpu();
    for (size_t i = 0; i < 600; i++)
        REQUIRE(was_sent(m[i], 1, CUDA_DOUBLE_DEVICE, 0));
    REQUIRE(cuda_double_calls("cudaMemPrefetchBatchAsync") == (CUDART_VERSION >= 13000 ? 3 : 0));
    stream_destroy(stream);
}

static void a_slab_outlasts_its_prefetch(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, MIB, 0);
    REQUIRE_OK(um_prefetch(arena, block, MIB, ITS_GPU, NULL));
    REQUIRE_OK(um_free(arena, block));
    REQUIRE(um_malloc(arena, 3 * MIB) && stats_of(arena).slabs == 1);
    REQUIRE(cuda_double_violations() == 0);
}

static void a_slab_waits_for_its_prefetches_on_every_stream_and_for_no_other_work(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    char *block = filled_block(arena, MIB, 0), *elsewhere = filled_block(other, MIB, 0);
    um_stream streams[] = {stream_create(arena), stream_create(arena), stream_create(arena)};
    REQUIRE_OK(um_prefetch(arena, block, MIB / 2, ITS_GPU, streams[0]));
    REQUIRE_OK(um_prefetch(arena, block + MIB / 2, MIB / 2, ITS_GPU, streams[1]));
    REQUIRE_OK(um_prefetch(other, elsewhere, MIB, ITS_GPU, streams[2]));
    REQUIRE(um_free(arena, block) == UM_OK && um_malloc(arena, 3 * MIB));
    REQUIRE(stats_of(arena).slabs == 1 && cuda_double_violations() == 0);
    REQUIRE(cuda_double_stream_pending(streams[2]));
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        stream_destroy(streams[i]);
}

static void require_ignored(um_arena *arena, um_place place, const char *words) {
    char *block = filled_block(arena, 100, 0);
    REQUIRE_OK(um_advise(arena, block, 100, UM_ADVICE_PREFERRED_LOCATION, place));
    REQUIRE_OK(um_advise(arena, NULL, 0, UM_ADVICE_ACCESSED_BY, place));
    REQUIRE_OK(um_prefetch(arena, block, 100, place, NULL));
    REQUIRE(stats_of(arena).ignored_hints == 3 && strstr(stats_of(arena).why_ignored, words));
}

static void ignored_hints_are_counted(void) {
    cuda_double_gpu gpus[] = {cuda_double_discrete_gpu(0), cuda_double_discrete_gpu(1)};
    gpus[1].concurrent = false;
    play_gpus(gpus, 2);
    require_ignored(ARENA(.device = GPU(0)), GPU(1), "concurrent");
    require_ignored(ARENA(.device = GPU(1)), HOST, "concurrent");
    for (um_memory kind = UM_MEMORY_MIRRORED; kind <= UM_MEMORY_HOST; kind++)
        require_ignored(ARENA(.memory = kind), ITS_GPU, "only managed");
}

static void wrong_hints_are_refused(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 2, 8), outside[8];
    const um_advice by = UM_ADVICE_ACCESSED_BY;
    const um_status wrong = UM_ERROR_ARGUMENT;
    REQUIRE_FAILS(um_advise(arena, NULL, 0, (um_advice)0, HOST), wrong, "um_advice");
    REQUIRE_FAILS(um_advise(arena, NULL, 0, by, um_at(UM_PLACE_NUMA, 0)), wrong, "UM_PLACE_HOST");
    REQUIRE_FAILS(um_advise(arena, NULL, 0, by, GPU(1)), wrong, "no CUDA device 1");
    REQUIRE_FAILS(um_advise(arena, NULL, 8, by, HOST), wrong, "whole arena");
    REQUIRE_FAILS(um_advise(arena, m[1], 9, by, HOST), wrong, "leave an allocation");
    REQUIRE_FAILS(um_prefetch(arena, m, 8, um_at(UM_PLACE_NUMA, 9), NULL), wrong, "node 9");
    REQUIRE_FAILS(um_prefetch(arena, outside, 8, HOST, NULL), UM_ERROR_POINTER, "did not come");
    REQUIRE_FAILS(um_prefetch_rows(arena, UM_ROWS(m, 2, 8), 1, 2, HOST, NULL), wrong, "2 rows");
    REQUIRE_FAILS(um_prefetch_clone(arena, m, HOST, NULL), UM_ERROR_POINTER, "not a clone");
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_prefetch_rows(arena, UM_ROWS(m, 2, 8), 0, 2, HOST, NULL), UM_ERROR_ON_DEVICE,
                  "um_to_host");
    REQUIRE(stats_of(arena).ignored_hints == 0);
}

int main(void) {
    const CU_TestInfo tests[] = {
        TEST(advice_covers_its_range_and_can_be_removed),
        TEST(arena_advice_reaches_later_slabs_and_outlasts_reset),
        TEST(advice_is_cleared_before_reuse),
        TEST(advice_outlasts_a_neighbour_in_its_page),
        TEST(a_freed_table_leaves_no_advice),
        TEST(a_reused_table_slot_is_read_mostly_again),
        TEST(ranges_rows_and_clones_are_prefetched),
        TEST(rows_without_a_table_are_prefetched),
        TEST(many_scattered_rows_go_in_batches),
        TEST(a_slab_outlasts_its_prefetch),
        TEST(a_slab_waits_for_its_prefetches_on_every_stream_and_for_no_other_work),
        TEST(ignored_hints_are_counted),
        TEST(wrong_hints_are_refused)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
