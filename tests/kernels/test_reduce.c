/* Reductions, positions and scans: what the random jobs of test_calls.c do not reach. */
#include "driver.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void *reduce(um_arena *arena, const fixture *rows, um_reduction reduction) {
    size_t bytes = rows->view.count * size_of_type(result_type(rows->view.type, reduction));
    void *results = um_malloc(arena, bytes);
    REQUIRE(results);
    memset(results, 0x55, bytes);
    REQUIRE_OK(um_reduce_rows(rows->view, reduction, results, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    return results;
}

static void require_reduced(um_arena *arena, const fixture *rows, um_reduction reduction) {
    um_type type = rows->view.type;
    const void *results = reduce(arena, rows, reduction);
    const int bits = 8 * (int)size_of_type(type) - !is_unsigned(type);
    long double top = type <= UM_TYPE_DOUBLE ? INFINITY : ldexpl(1, bits) - 1;
    long double epsilon = type == UM_TYPE_FLOAT    ? FLT_EPSILON
                          : type == UM_TYPE_DOUBLE ? DBL_EPSILON
                                                   : 0;
    for (size_t i = 0; i < rows->view.count; i++) {
        long double sum = 0, size = 0, least = top, most = is_unsigned(type) ? 0 : -top - 1;
        for (size_t j = 0; j < rows->lengths[i]; j++) {
            long double value = number_at(type, rows->rows[i], j);
            sum += value;
            size += fabsl(value);
            least = value < least ? value : least;
            most = value > most ? value : most;
        }
        long double result = number_at(result_type(type, reduction), results, i);
        if (reduction == UM_REDUCE_SUM)
            REQUIRE(fabsl(result - sum) <= 4 * epsilon * size);
        else
            REQUIRE(result == (reduction == UM_REDUCE_MIN ? least : most));
    }
}

static void require_all_right(size_t count, const size_t *lengths, size_t width) {
    um_arena *arena = test_arena(NULL);
    for (size_t t = 0; t < COUNT_OF(numeric_types); t++) {
        um_type type = numeric_types[t];
        fixture rows = scatter_rows(arena, type, size_of_type(type), count, lengths, width);
        fill_rows(&rows, type == UM_TYPE_INT64 ? INT64_C(1) << 44 : INT32_MAX, 7);
        for (um_reduction reduction = UM_REDUCE_SUM; reduction <= UM_REDUCE_MAX; reduction++)
            require_reduced(arena, &rows, reduction);
        require_guards_intact(&rows);
    }
}

static void uneven_rows_match_the_reference(void) {
    profile lengths;
    uneven_profile(&lengths);
    require_all_right(lengths.count, lengths.lengths, 0);
}

static void even_rows_match_the_reference(void) {
    const size_t shapes[][2] = {{0, 5},    {5, 0},    {1, 1},    {333, 22},
                                {70, 256}, {9, 4096}, {3, 50001}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        require_all_right(shapes[i][0], NULL, shapes[i][1]);
}

/* With this many rows, a warp takes 32 of them. */
static void many_rows_of_mixed_sizes(void) {
    enum { ROWS = 2500000 };
    um_arena *arena = test_arena(NULL);
    size_t *lengths = um_calloc(arena, ROWS, sizeof *lengths);
    REQUIRE(lengths);
    for (size_t i = 0; i < ROWS; i++)
        lengths[i] = i % 50000 < 64 ? test_below((size_t)4 << test_below(12)) : test_below(3);
    fixture rows = scatter_rows(arena, UM_TYPE_INT32, 4, ROWS, lengths, 0);
    fill_rows(&rows, INT32_MAX, 1);
    require_reduced(arena, &rows, UM_REDUCE_SUM);
}

static void a_nan_anywhere_reaches_the_result(void) {
    profile lengths;
    uneven_profile(&lengths);
    um_arena *arena = test_arena(NULL);
    for (um_type type = UM_TYPE_FLOAT; type <= UM_TYPE_DOUBLE; type++) {
        fixture rows =
            scatter_rows(arena, type, size_of_type(type), lengths.count, lengths.lengths, 0);
        fill_rows(&rows, 100, 1);
        for (size_t i = 0; i < lengths.count; i++)
            if (i % 3 && lengths.lengths[i])
                set_number(type, rows.rows[i], test_below(lengths.lengths[i]), NAN);
        for (um_reduction reduction = UM_REDUCE_SUM; reduction <= UM_REDUCE_MAX; reduction++) {
            const void *results = reduce(arena, &rows, reduction);
            for (size_t i = 0; i < lengths.count; i++)
                REQUIRE(!isnan(number_at(type, results, i)) == !(i % 3 && lengths.lengths[i]));
        }
    }
}

static void sums_have_the_same_bits_as_the_cpus(void) {
    profile lengths;
    uneven_profile(&lengths);
    um_arena *arenas[] = {test_arena(NULL),
                          test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST})};
    for (um_type type = UM_TYPE_FLOAT; type <= UM_TYPE_DOUBLE; type++) {
        const void *sums[2];
        for (size_t i = 0; i < 2; i++) {
            test_seed(7);
            fixture rows = scatter_rows(arenas[i], type, size_of_type(type), lengths.count,
                                        lengths.lengths, 0);
            fill_rows(&rows, INT32_MAX, 7);
            sums[i] = reduce(arenas[i], &rows, UM_REDUCE_SUM);
        }
        CU_ASSERT(memcmp(sums[0], sums[1], lengths.count * size_of_type(type)) == 0);
    }
}

static void integer_sums_wrap(void) {
    um_arena *arena = test_arena(NULL);
    fixture rows = scatter_rows(arena, UM_TYPE_INT64, 8, 1, NULL, 2);
    set_number(UM_TYPE_INT64, rows.rows[0], 0, (long double)INT64_MAX);
    set_number(UM_TYPE_INT64, rows.rows[0], 1, 1);
    CU_ASSERT_EQUAL(*(int64_t *)reduce(arena, &rows, UM_REDUCE_SUM), INT64_MIN);
}

static void bad_arguments_are_refused_by_name(void) {
    um_arena *arena = test_arena(NULL),
             *input = test_arena(&(um_arena_options){.direction = UM_DIRECTION_INPUT});
    int32_t **m = UM_MATRIX(arena, int32_t, 4, 3), *narrow = um_calloc(arena, 4, sizeof *narrow);
    int64_t *sums = um_calloc(arena, 4, sizeof *sums), on_stack[4];
    char **text = UM_MATRIX(arena, char, 4, 3);
    size_t lengths[4] = {0};
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, 4, 3), UM_REDUCE_SUM, on_stack, NULL), UM_ERROR_POINTER,
                  "results is ordinary host memory");
    REQUIRE_FAILS(um_reduce_rows(UM_RAGGED_ROWS(m, 4, lengths), UM_REDUCE_SUM, sums, NULL),
                  UM_ERROR_POINTER, "rows.lengths is ordinary");
    REQUIRE_FAILS(um_reduce_rows(UM_RAGGED_ROWS(m, 4, NULL), UM_REDUCE_SUM, sums, NULL),
                  UM_ERROR_ARGUMENT, "NULL lengths");
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, 4, 3), UM_REDUCE_SUM, narrow, NULL), UM_ERROR_POINTER,
                  "results needs 32 bytes");
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, 5, 3), UM_REDUCE_SUM, sums, NULL), UM_ERROR_POINTER,
                  "rows needs 40 bytes");
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, -1, 3), UM_REDUCE_SUM, sums, NULL), UM_ERROR_ARGUMENT,
                  "negative");
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(text, 4, 3), UM_REDUCE_SUM, sums, NULL), UM_ERROR_ARGUMENT,
                  "another type");
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, 4, 3), (um_reduction)3, sums, NULL), UM_ERROR_ARGUMENT,
                  "um_reduction");
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, 4, 3), UM_REDUCE_SUM, um_malloc(input, 32), NULL),
                  UM_ERROR_ARGUMENT, "input-only");
    um_arena *output = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    int32_t **doomed = UM_MATRIX(output, int32_t, 4, 3);
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(doomed, 4, 3), UM_REDUCE_SUM, sums, NULL),
                  UM_ERROR_ARGUMENT, "would zero it");
    REQUIRE_FAILS(um_sort_rows(UM_ROWS(doomed, 4, 3), NULL, NULL), UM_ERROR_ARGUMENT,
                  "would zero it");
    CU_ASSERT_PTR_NOT_NULL(um_malloc(arena, 1));
    REQUIRE_OK(um_matrix_transpose(UM_ROWS(doomed, 3, 3), UM_ROWS(m, 3, 3), NULL));
    REQUIRE_OK(um_sort_rows(UM_ROWS(doomed, 3, 3), NULL, NULL));
}

static void a_kernel_sends_each_arguments_arena(void) {
    um_arena *input = test_arena(&(um_arena_options){.direction = UM_DIRECTION_INPUT});
    um_arena *output = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    um_lists *lists = um_lists_create(input, sizeof(float), 3, 0);
    float *sums = um_calloc(output, 3, sizeof *sums);
    for (size_t i = 0; i < 1000; i++)
        REQUIRE_OK(um_lists_push(input, lists, i % 2, &(float){2}));
    REQUIRE_OK(um_reduce_rows(UM_RAGGED_ROWS((float **)lists->rows, 3, lists->lengths),
                              UM_REDUCE_SUM, sums, NULL));
    REQUIRE_NULL(um_malloc(input, 1), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE_NULL(um_malloc(output, 1), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE_OK(um_to_host(output, NULL));
    CU_ASSERT(sums[0] == 1000 && sums[1] == 1000 && sums[2] == 0);
}

/* With this many rows a warp owns several batches. */
static void millions_of_tiny_rows(void) {
    require_right_on_rows(reduce_job, even_lengths(4100001, 1));
    for (size_t i = 0; i < random_cases(2); i++)
        require_right_on_rows(reduce_job, random_lengths(3000000));
}

/* Rows of 8 are a lane's own, and the longer ones are preloaded where they adjoin. */
static void whole_groups_of_short_rows(void) {
    for (size_t i = 0; i < random_cases(12); i++)
        require_right_on_rows(reduce_job, many_short_lengths(i % 2 ? 8 : 40, 1));
}

static void an_empty_row_among_short_ones_has_no_position(void) {
    enum { ROWS = 400000, LENGTH = 8 };
    um_arena *arena = test_arena(NULL);
    float *values = um_calloc(arena, ROWS / 2 * LENGTH, sizeof *values);
    int32_t *offsets = um_calloc(arena, ROWS + 1, sizeof *offsets);
    int64_t *positions = um_calloc(arena, ROWS, sizeof *positions);
    REQUIRE(values && offsets && positions);
    for (int32_t i = 0; i <= ROWS; i++)
        offsets[i] = i / 2 * LENGTH;
    REQUIRE_OK(
        um_locate_rows(UM_OFFSET_ROWS(values, ROWS, offsets), UM_REDUCE_MIN, positions, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    size_t right = 0;
    for (size_t i = 0; i < ROWS; i++)
        right += positions[i] == (i % 2 ? 0 : -1);
    REQUIRE(right == ROWS);
}

/* So long that its pieces are longer than the shortest. */
static void one_huge_row(void) {
    require_right_on_rows(reduce_job, even_lengths(1, 17000001));
}

static void threads_and_streams_share_an_arena(void) {
    require_right_in_one_arena(reduce_job, 300000);
}

static void the_first_nan_or_zero_is_located(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t width = 4; width < 200000; width *= 3) {
        double **m = UM_MATRIX(arena, double, 3, width);
        int64_t *at = um_calloc(arena, 6, sizeof *at);
        REQUIRE(m && at);
        m[0][0] = -INFINITY;
        m[0][width / 2] = m[0][width - 1] = NAN;
        m[1][1] = -0.0;
        for (size_t j = 0; j < width; j++)
            m[2][j] = INFINITY;
        REQUIRE_OK(um_locate_rows(UM_ROWS(m, 3, width), UM_REDUCE_MIN, at, NULL));
        REQUIRE_OK(um_locate_rows(UM_ROWS(m, 3, width), UM_REDUCE_MAX, at + 3, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        const int64_t nan = (int64_t)width / 2, expected[] = {nan, 0, 0, nan, 0, 0};
        REQUIRE(memcmp(at, expected, sizeof expected) == 0);
    }
}

/* The arena is on the device, so only the kernels see the offsets. */
static void bad_offsets_reach_nothing_outside_the_values(void) {
    enum { VALUES = 300000, ROWS = 64, MARGIN = 1000 };
    um_arena *arena = test_arena(NULL);
    for (size_t round = 0; round < 8; round++) {
        REQUIRE_OK(um_arena_reset(arena));
        int32_t *before = um_calloc(arena, VALUES, 4), *values = um_calloc(arena, VALUES, 4);
        int32_t *after = um_calloc(arena, VALUES, 4), *offsets = um_calloc(arena, ROWS + 1, 4);
        int64_t *sums = um_calloc(arena, ROWS + MARGIN, sizeof *sums);
        REQUIRE(before && values && after && offsets && sums);
        for (size_t i = 0; i < VALUES; i++)
            values[i] = 1;
        for (size_t i = 0; i <= ROWS; i++)
            offsets[i] = (int32_t)test_below(3 * VALUES) - VALUES;
        const um_rows rows = UM_OFFSET_ROWS(values, ROWS, offsets);
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE_OK(um_reduce_rows(rows, UM_REDUCE_SUM, sums, NULL));
        REQUIRE_OK(um_scan_rows(rows, rows, NULL));
        REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_ARGUMENT, "left wrong results");
        for (size_t i = 0; i < ROWS + MARGIN; i++)
            REQUIRE(sums[i] >= 0 && sums[i] <= (i < ROWS ? VALUES : 0));
        for (size_t i = 0; i < VALUES; i++)
            REQUIRE(before[i] == 0 && after[i] == 0);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(uneven_rows_match_the_reference),
        TEST(even_rows_match_the_reference),
        TEST(many_rows_of_mixed_sizes),
        TEST(a_nan_anywhere_reaches_the_result),
        TEST(sums_have_the_same_bits_as_the_cpus),
        TEST(integer_sums_wrap),
        TEST(bad_arguments_are_refused_by_name),
        TEST(a_kernel_sends_each_arguments_arena),
        TEST(millions_of_tiny_rows),
        TEST(whole_groups_of_short_rows),
        TEST(an_empty_row_among_short_ones_has_no_position),
        TEST(one_huge_row),
        TEST(threads_and_streams_share_an_arena),
        TEST(the_first_nan_or_zero_is_located),
        TEST(bad_offsets_reach_nothing_outside_the_values),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
