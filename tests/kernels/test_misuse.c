/* Arguments that are too small or of another type. */
#include "harness.h"

#define TOO_SMALL(call, name) REQUIRE_FAILS(call, UM_ERROR_POINTER, name)
#define MISTYPED(call, name) REQUIRE_FAILS(call, UM_ERROR_ARGUMENT, name " holds")

static void small_arrays_are_refused_on_either_side(void) {
    um_arena *arena = test_arena(NULL);
    const size_t lengths[] = {5, 0, 9, 2}, fewer[] = {5, 0, 8, 2};
    float **m = UM_MATRIX(arena, float, 4, 4), **narrow = UM_MATRIX(arena, float, 8, 3);
    float **r = UM_RAGGED(arena, float, 4, lengths), **less = UM_RAGGED(arena, float, 4, fewer);
    int32_t **few_ids = UM_RAGGED(arena, int32_t, 4, fewer);
    size_t **counts = UM_RAGGED(arena, size_t, 4, lengths), *runs = um_calloc(arena, 4, 8);
    size_t **half_counts = um_ragged(arena, 4, 4, lengths);
    void *sums = um_calloc(arena, 8, 8);
    um_rows even = UM_ROWS(m, 4, 4), past = UM_ROWS(narrow, 4, 4);
    um_rows ragged = UM_RAGGED_ROWS(r, 4, um_row_lengths(arena, r));
    for (int side = 0; side < 2; side++) {
        TOO_SMALL(um_reduce_rows(past, UM_REDUCE_SUM, sums, NULL), "rows needs 16 bytes");
        TOO_SMALL(um_reduce_rows(UM_ROWS((double **)m, 4, 4), UM_REDUCE_SUM, sums, NULL), "rows");
        TOO_SMALL(um_reduce_rows(UM_ROWS(r, 5, 0), UM_REDUCE_SUM, sums, NULL), "array has 4");
        TOO_SMALL(um_sort_rows(past, NULL, NULL), "keys needs");
        TOO_SMALL(um_sort_rows(even, (int32_t **)narrow, NULL), "ids needs");
        TOO_SMALL(um_sort_rows(ragged, few_ids, NULL), "ids needs");
        TOO_SMALL(um_count_runs(ragged, less, counts, runs, NULL), "values needs");
        TOO_SMALL(um_count_runs(ragged, (float **)counts, half_counts, runs, NULL), "counts needs");
        TOO_SMALL(um_matrix_transpose(past, even, NULL), "out needs");
        TOO_SMALL(um_matrix_add(past, even, even, NULL), "out needs");
        TOO_SMALL(um_matrix_scale(UM_ROWS(less, 4, 4), even, 2, NULL), "out needs");
        TOO_SMALL(um_matrix_multiply(past, even, even, NULL), "out needs");
        REQUIRE_OK(um_reduce_rows(UM_ROWS(m, 1, 16), UM_REDUCE_SUM, sums, NULL));
    }
}

static void rows_of_ones_own_are_measured_on_the_host(void) {
    enum { ROWS = 100 };
    um_arena *arena = test_arena(NULL);
    float **m = UM_MATRIX(arena, float, ROWS, 1), *sums = um_calloc(arena, ROWS, sizeof *sums);
    size_t *lengths = um_calloc(arena, ROWS, sizeof *lengths);
    lengths[37] = 2;
    TOO_SMALL(um_reduce_rows(UM_RAGGED_ROWS(m, ROWS, lengths), UM_REDUCE_SUM, sums, NULL),
              "row 37");
    for (size_t i = 0; i < ROWS; i++)
        m[i] = um_calloc(arena, i + 1 < ROWS ? 3 : 2, sizeof **m);
    TOO_SMALL(um_reduce_rows(UM_ROWS(m, ROWS, 3), UM_REDUCE_SUM, sums, NULL), "row 99");
    REQUIRE_OK(um_free(arena, m[0]));
    TOO_SMALL(um_sort_rows(UM_ROWS(m, ROWS, 2), NULL, NULL), "row 0 of keys is freed");
    REQUIRE_OK(um_reduce_rows(UM_ROWS(m + 1, ROWS - 1, 2), UM_REDUCE_SUM, sums, NULL));
}

static void a_batchs_elements_are_measured_on_the_host(void) {
    um_arena *arena = test_arena(NULL);
    um_double_matrix *m = um_calloc(arena, 2, sizeof *m);
    int64_t *misfit = um_calloc(arena, 1, sizeof *misfit);
    m[0] = (um_double_matrix){2, 2, um_calloc(arena, 4, sizeof(double))};
    m[1] = (um_double_matrix){2, 2, um_calloc(arena, 4, sizeof(float))};
    TOO_SMALL(um_multiply_double_batch(m + 1, m, m, 1, misfit, NULL), "out[0].elements needs 32");
}

static void results_of_another_type_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    float **m = UM_MATRIX(arena, float, 2, 2);
    int32_t **whole = UM_MATRIX(arena, int32_t, 2, 2);
    size_t **counts = UM_MATRIX(arena, size_t, 2, 2);
    um_map *map = um_map_create(arena, 4, 4, 9);
    void *room = um_calloc(arena, 8, 8);
    um_rows reals = UM_ROWS(m, 2, 2), integers = UM_ROWS(whole, 2, 2);
    MISTYPED(um_reduce_rows(reals, UM_REDUCE_SUM, (double *)room, NULL), "results");
    MISTYPED(um_reduce_rows(reals, UM_REDUCE_MAX, (int32_t *)room, NULL), "results");
    MISTYPED(um_reduce_rows(integers, UM_REDUCE_SUM, (int32_t *)room, NULL), "results");
    MISTYPED(um_reduce_rows(integers, UM_REDUCE_MIN, (int64_t *)room, NULL), "results");
    MISTYPED(um_count_runs(reals, whole, counts, room, NULL), "values");
    MISTYPED(um_count_runs(reals, room, whole, room, NULL), "counts");
    MISTYPED(um_sort_rows(reals, counts, NULL), "ids");
    MISTYPED(um_map_insert_all(map, (uint64_t *)room, room, 2, NULL), "keys");
    MISTYPED(um_map_add_all(map, room, (float *)room, 2, NULL), "amounts");
    MISTYPED(um_map_find_all(map, room, (size_t *)room, NULL, 2, NULL), "values");
    REQUIRE_OK(um_reduce_rows(reals, UM_REDUCE_SUM, (char *)room, NULL));
    REQUIRE_OK(um_reduce_rows(integers, UM_REDUCE_SUM, (size_t *)room, NULL));
    REQUIRE_OK(um_map_insert_all(map, (int *)room, (float *)room, 2, NULL));
}

static void a_swapped_map_has_its_own_widths(void) {
    for (int sent = 0; sent < 2; sent++) {
        um_arena *arena = test_arena(NULL);
        um_map *a = um_map_create(arena, 4, 4, 9), *b = um_map_create(arena, 8, 8, 900), held = *a;
        uint64_t *key = um_calloc(arena, 1, sizeof *key), value = 0;
        *key = UINT64_MAX;
        *a = *b;
        *b = held;
        REQUIRE(!sent || um_to_device(arena, NULL) == UM_OK);
        REQUIRE_OK(um_map_add_all(a, key, NULL, 1, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        REQUIRE(um_map_find(a, UINT64_MAX, &value) && value == 1 && b->length == 0);
        REQUIRE_OK(um_free(arena, a));
        TOO_SMALL(um_map_add_all(a, key, NULL, 1, NULL), "not a live map");
    }
}

static void replaced_and_shortened_rows_are_accepted_on_the_device(void) {
    um_arena *arena = test_arena(NULL);
    const size_t long_rows[] = {9, 9}, short_rows[] = {2, 2};
    float **m = UM_MATRIX(arena, float, 2, 1), *sums = um_calloc(arena, 2, sizeof *sums);
    float **in = UM_RAGGED(arena, float, 2, long_rows),
          **out = UM_RAGGED(arena, float, 2, short_rows);
    int32_t **ids = UM_RAGGED(arena, int32_t, 2, short_rows);
    REQUIRE(m && sums && in && out && ids);
    size_t *lengths = um_row_lengths(arena, in);
    for (size_t i = 0; i < 2; i++) {
        m[i] = um_calloc(arena, 50, sizeof **m);
        REQUIRE(m[i]);
        m[i][49] = in[i][0] = 7;
        lengths[i] = 2;
    }
    um_rows shortened = UM_RAGGED_ROWS(in, 2, lengths);
    um_rows smaller = UM_RAGGED_ROWS(out, 2, um_row_lengths(arena, out));
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(um_reduce_rows(UM_ROWS(m, 2, 50), UM_REDUCE_SUM, sums, NULL));
    REQUIRE_OK(um_scan_rows(smaller, shortened, NULL));
    REQUIRE_OK(um_sort_rows(shortened, ids, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    CU_ASSERT(sums[1] == 7 && out[1][1] == 7 && in[1][1] == 7);
}

static void a_read_only_view_is_read_but_not_written(void) {
    um_arena *arena = test_arena(NULL);
    float *values = um_calloc(arena, 4, sizeof *values), *more = um_calloc(arena, 4, sizeof *more);
    um_rows constant = UM_FLAT_ROWS(values, 2, 2), other = UM_FLAT_ROWS(more, 2, 2);
    constant.read_only = true;
    values[0] = 5;
    REQUIRE_FAILS(um_sort_rows(constant, NULL, NULL), UM_ERROR_ARGUMENT, "keys is read-only");
    REQUIRE_FAILS(um_scan_rows(constant, other, NULL), UM_ERROR_ARGUMENT, "out is read-only");
    REQUIRE_FAILS(um_matrix_transpose(constant, other, NULL), UM_ERROR_ARGUMENT, "read-only");
    REQUIRE_FAILS(um_matrix_add(constant, other, other, NULL), UM_ERROR_ARGUMENT, "read-only");
    REQUIRE_FAILS(um_matrix_multiply(constant, other, other, NULL), UM_ERROR_ARGUMENT, "read-only");
    REQUIRE(um_scan_rows(other, constant, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(values[0] == 5 && values[1] == 0 && more[1] == 5);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(small_arrays_are_refused_on_either_side),
        TEST(replaced_and_shortened_rows_are_accepted_on_the_device),
        TEST(rows_of_ones_own_are_measured_on_the_host),
        TEST(a_batchs_elements_are_measured_on_the_host),
        TEST(results_of_another_type_are_refused),
        TEST(a_swapped_map_has_its_own_widths),
        TEST(a_read_only_view_is_read_but_not_written),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
