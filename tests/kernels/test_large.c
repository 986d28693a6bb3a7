/* Sizes at which the kernels change their method, or at which 32 bits would not do. */
#include "harness.h"

/* Every row is the same memory. On a GPU the pieces also overflow their queue. */
static void a_reduction_works_past_2_to_the_32_elements(void) {
    enum { ROWS = 4200, WIDTH = (1 << 20) + 1 };
    um_arena *arena = test_arena(NULL);
    float **rows = um_calloc(arena, ROWS, sizeof *rows),
          *sums = um_calloc(arena, ROWS, sizeof *sums);
    float *shared = um_calloc(arena, WIDTH, sizeof *shared);
    REQUIRE(rows && sums && shared);
    double exact = 0;
    for (size_t j = 0; j < WIDTH; j++)
        exact += shared[j] = (float)test_below(1000) / 7;
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = shared;
    REQUIRE_OK(um_reduce_rows(UM_ROWS(rows, ROWS, WIDTH), UM_REDUCE_SUM, sums, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    CU_ASSERT_DOUBLE_EQUAL(sums[0], exact, 1e-6 * exact);
    for (size_t i = 0; i < ROWS; i++)
        REQUIRE(sums[i] == sums[0]);
}

static int64_t key_for(size_t id) {
    return (int64_t)(id * UINT64_C(0x9e3779b97f4a7c15)) >> 44;
}

static void require_sorted(size_t count, const size_t *lengths, bool even) {
    um_arena *arena = test_arena(NULL);
    int64_t **keys = UM_RAGGED(arena, int64_t, count, lengths);
    int32_t **ids = UM_RAGGED(arena, int32_t, count, lengths);
    if (!keys || !ids) {
        REQUIRE(um_error_status() == UM_ERROR_MEMORY);
        test_skip(um_error());
        return;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < lengths[i]; j++) {
            keys[i][j] = key_for(i + j);
            ids[i][j] = (int32_t)j;
        }
    REQUIRE_OK(um_sort_rows(even ? UM_ROWS(keys, count, lengths[0])
                                 : UM_RAGGED_ROWS(keys, count, um_row_lengths(arena, keys)),
                            ids, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < lengths[i]; j++) {
            wrong +=
                (size_t)ids[i][j] >= lengths[i] || keys[i][j] != key_for(i + (size_t)ids[i][j]);
            wrong += j && (keys[i][j - 1] == keys[i][j] ? ids[i][j - 1] >= ids[i][j]
                                                        : keys[i][j - 1] > keys[i][j]);
        }
    CU_ASSERT_EQUAL(wrong, 0);
}

static void rows_longer_than_the_sort_buffer_stay_stable(void) {
    if (test_kind() == UM_MEMORY_HOST) {
        test_skip("only a GPU has that buffer");
        return;
    }
    const size_t lengths[] = {5000000, 21000001, 3, 4000000, 8388608, 8388609};
    require_sorted(COUNT_OF(lengths), lengths, false);
}

static void very_long_even_rows_stay_stable(void) {
    require_sorted(2, (size_t[]){4194305, 4194305}, true);
}

static void rows_beyond_one_sort_launch(void) {
    enum { ROWS = 4300000 };
    size_t *lengths =
        um_calloc(test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST}), ROWS, sizeof *lengths);
    REQUIRE(lengths);
    for (size_t i = 0; i < ROWS; i++)
        lengths[i] = test_below(i % 20000 ? 4 : 9000);
    require_sorted(ROWS, lengths, false);
}

/* Each bin has more distinct keys than shared memory holds, and there are several rounds. */
static void many_distinct_keys_are_counted(void) {
    enum { DISTINCT = 3000000, COPIES = 6, KEYS = DISTINCT * COPIES };
    um_arena *arena = test_arena(NULL);
    um_map *map = um_map_create(arena, 8, 4, DISTINCT);
    uint64_t *keys = um_calloc(arena, KEYS, sizeof *keys), count = 0;
    REQUIRE(map && keys);
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = i % DISTINCT << 20;
    REQUIRE_OK(um_map_add_all(map, keys, NULL, KEYS, NULL));
    REQUIRE(um_to_host(arena, NULL) == UM_OK && map->length == DISTINCT);
    for (size_t i = 0; i < DISTINCT; i++)
        REQUIRE(um_map_find(map, keys[i], &count) && count == COPIES);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_reduction_works_past_2_to_the_32_elements),
        TEST(rows_longer_than_the_sort_buffer_stay_stable),
        TEST(very_long_even_rows_stay_stable),
        TEST(rows_beyond_one_sort_launch),
        TEST(many_distinct_keys_are_counted),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
