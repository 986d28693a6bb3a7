/* Each call on flat rows, offsets and int lengths, and the views that are refused. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <umnest/detail/row_plan.h>

/* A copy in the arena of an array that is written out in place. */
#define PLACED(arena, T, ...)                                                                      \
    ((T *)memcpy(um_malloc(arena, sizeof((T[]){__VA_ARGS__})), (T[]){__VA_ARGS__},                 \
                 sizeof((T[]){__VA_ARGS__})))
#define HOLDS(array, T, ...) same_bits(array, (T[]){__VA_ARGS__}, sizeof((T[]){__VA_ARGS__}))

static bool same_bits(const void *a, const void *b, size_t bytes) {
    return memcmp(a, b, bytes) == 0;
}

static void every_view_tells_its_element_type(void) {
    float values[2] = {0}, *table[] = {values};
    const int narrow[] = {0, 2};
    const size_t wide[] = {0, 2};
    const um_rows views[] = {UM_ROWS(table, 1, 2),
                             UM_RAGGED_ROWS(table, 1, wide),
                             UM_RAGGED_ROWS(table, 1, narrow),
                             UM_FLAT_ROWS(values, 1, 2),
                             UM_OFFSET_ROWS(values, 1, narrow),
                             UM_OFFSET_ROWS(values, 1, wide)};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        CU_ASSERT(views[i].type == UM_TYPE_FLOAT);
}

static void every_view_is_reduced_located_and_scanned(void) {
    um_arena *arena = test_arena(NULL);
    int32_t *values = PLACED(arena, int32_t, 9, 4, 1, 9, 2, 7), *sums = um_calloc(arena, 4, 4);
    int32_t **table = PLACED(arena, int32_t *, values + 1, values + 4);
    int64_t *totals = um_calloc(arena, 2, 8), *positions = um_calloc(arena, 2, 8);
    int32_t *packed = PLACED(arena, int32_t, 9, 4, 1, 2, 7);
    int *lengths = PLACED(arena, int, 2, 2), *narrow = PLACED(arena, int, 1, 3, 5);
    size_t *wide = PLACED(arena, size_t, 1, 3, 5);
    um_rows views[] = {UM_FLAT_ROWS(values + 1, 2, 2), UM_FLAT_ROWS(packed + 1, 2, 2),
                       UM_RAGGED_ROWS(table, 2, lengths), UM_OFFSET_ROWS(packed, 2, narrow),
                       UM_OFFSET_ROWS(packed, 2, wide)};
    views[0].stride = 3;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        totals[0] = positions[0] = sums[0] = -1;
        REQUIRE_OK(um_reduce_rows(views[i], UM_REDUCE_SUM, totals, NULL));
        REQUIRE_OK(um_locate_rows(views[i], UM_REDUCE_MIN, positions, NULL));
        REQUIRE_OK(um_scan_rows(UM_FLAT_ROWS(sums, 2, 2), views[i], NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        REQUIRE(HOLDS(totals, int64_t, 5, 9) && HOLDS(positions, int64_t, 1, 0));
        REQUIRE(HOLDS(sums, int32_t, 4, 5, 2, 9));
    }
}

static void compressed_rows_need_no_table_for_their_outputs(void) {
    um_arena *arena = test_arena(NULL);
    float *keys = PLACED(arena, float, 3, 1, 3, 2, 2),
          *values = um_calloc(arena, 5, sizeof *values);
    int32_t *ids = PLACED(arena, int32_t, 0, 1, 2, 3, 4);
    int *offsets = PLACED(arena, int, 0, 3, 3, 5);
    size_t *counts = um_calloc(arena, 5, 8), *runs = um_calloc(arena, 3, 8);
    size_t **count_rows = UM_MATRIX(arena, size_t, 3, 3);
    um_rows rows = UM_OFFSET_ROWS(keys, 3, offsets);
    REQUIRE_OK(um_sort_rows(rows, ids, NULL));
    REQUIRE_OK(um_count_runs(rows, values, counts, runs, NULL));
    REQUIRE_OK(um_count_runs(rows, values, count_rows, runs, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(HOLDS(keys, float, 1, 3, 3, 2, 2) && HOLDS(ids, int32_t, 1, 0, 2, 3, 4));
    REQUIRE(HOLDS(runs, size_t, 2, 0, 1) && HOLDS(values, float, 1, 3) && values[3] == 2);
    REQUIRE(HOLDS(counts, size_t, 1, 2) && counts[3] == 2);
    REQUIRE(HOLDS(count_rows[0], size_t, 1, 2) && count_rows[2][0] == 2);
    REQUIRE_FAILS(um_sort_rows(rows, ids + 1, NULL), UM_ERROR_POINTER, "ids: the offsets end");
    REQUIRE_FAILS(um_sort_rows(UM_FLAT_ROWS(keys, 1, 5), ids + 1, NULL), UM_ERROR_POINTER,
                  "ids needs 20");
    float **table = PLACED(arena, float *, keys);
    REQUIRE_FAILS(um_sort_rows(UM_ROWS(table, 1, 5), ids, NULL), UM_ERROR_ARGUMENT, "a flat array");
}

static void unsigned_integers_keep_their_order(void) {
    const uint64_t half = UINT64_C(1) << 63;
    um_arena *arena = test_arena(NULL);
    uint32_t *narrow = PLACED(arena, uint32_t, UINT32_MAX, 1, 3000000000U);
    uint64_t *wide = PLACED(arena, uint64_t, half, 7, half + 1), *got = um_calloc(arena, 4, 8);
    int64_t *position = um_calloc(arena, 1, 8);
    REQUIRE_OK(um_reduce_rows(UM_FLAT_ROWS(narrow, 1, 3), UM_REDUCE_SUM, got, NULL));
    for (um_reduction r = UM_REDUCE_SUM; r <= UM_REDUCE_MAX; r++)
        REQUIRE_OK(um_reduce_rows(UM_FLAT_ROWS(wide, 1, 3), r, got + 1 + r, NULL));
    REQUIRE_OK(um_locate_rows(UM_FLAT_ROWS(wide, 1, 3), UM_REDUCE_MAX, position, NULL));
    REQUIRE_OK(um_sort_rows(UM_FLAT_ROWS(narrow, 1, 3), NULL, NULL));
    REQUIRE_OK(um_sort_rows(UM_FLAT_ROWS(wide, 1, 3), NULL, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(HOLDS(got, uint64_t, 7294967296, 8, 7, half + 1) && *position == 2);
    REQUIRE(HOLDS(narrow, uint32_t, 1, 3000000000U, UINT32_MAX));
    REQUIRE(HOLDS(wide, uint64_t, 7, half, half + 1));
}

/* Sorts {4, 3} and {2, 1} through a pointer `base` elements before them. */
static um_status sort_from_base(um_arena *arena, int32_t *values, int base, int first, bool sent) {
    int *offsets = PLACED(arena, int, first, base + 2, base + 4);
    memcpy(values, (int32_t[]){4, 3, 2, 1}, 4 * sizeof *values);
    if (sent)
        REQUIRE_OK(um_to_device(arena, NULL));
    const um_status status = um_sort_rows(UM_OFFSET_ROWS(values - base, 2, offsets), NULL, NULL);
    return status == UM_OK ? um_to_host(arena, NULL) : status;
}

/* Before the values lies no slab, padding, the end of a neighbour, or its last element. */
static void offsets_may_count_from_before_the_values(void) {
    for (size_t length = 4; length <= 8; length++)
        for (int sent = 0; sent < 2; sent++) {
            um_arena *arena = test_arena(NULL);
            int32_t *arrays[] = {um_calloc(arena, length, 4), um_calloc(arena, length, 4)};
            for (size_t i = 0; i < 2; i++) {
                REQUIRE_OK(sort_from_base(arena, arrays[i], 1, 1, sent));
                REQUIRE(HOLDS(arrays[i], int32_t, 3, 4, 1, 2));
            }
            REQUIRE_OK(sort_from_base(arena, arrays[1], 100000, 100000, false));
            REQUIRE(HOLDS(arrays[1], int32_t, 3, 4, 1, 2));
            arrays[0][length - 1] = 9;
            REQUIRE(sort_from_base(arena, arrays[1], 1, 0, sent) != UM_OK);
            (void)um_to_host(arena, NULL); /* a refused call leaves the arena where it was */
            REQUIRE(arrays[0][length - 1] == 9);
        }
}

/* The pointer lies in no slab, in freed memory, and at every place in and between neighbours. */
static void offsets_on_the_device_may_start_far_above_zero(void) {
    const int bases[] = {2, 3, 4, 5, 8, 9, 15, 16, 17, 1000, 100000};
    for (size_t length = 4; length <= 5; length++) {
        um_arena *arena = test_arena(NULL);
        int32_t *arrays[4];
        for (size_t i = 0; i < COUNT_OF(arrays); i++)
            arrays[i] = um_calloc(arena, length, 4);
        for (size_t i = 0; i < COUNT_OF(arrays) * COUNT_OF(bases); i++) {
            int32_t *values = arrays[i % COUNT_OF(arrays)];
            const int base = bases[i / COUNT_OF(arrays)];
            REQUIRE_OK(sort_from_base(arena, values, base, base, true));
            REQUIRE(HOLDS(values, int32_t, 3, 4, 1, 2));
        }
    }
}

static void one_based_rows_are_imported(void) {
    um_arena *arena = test_arena(NULL);
    const int offsets[] = {1, 3, 4};
    const int32_t *values = PLACED(arena, int32_t, 7, 8, 9);
    int32_t **rows = um_import(arena, UM_OFFSET_ROWS(values - 1, 2, offsets));
    REQUIRE(rows && HOLDS(rows[0], int32_t, 7, 8) && rows[1][0] == 9);
}

static void a_view_of_an_arrays_last_element_is_not_its_neighbours(void) {
    um_arena *arena = test_arena(NULL);
    int *offsets = PLACED(arena, int, 0, 1);
    float *values = PLACED(arena, float, 1, 2, 3, 4), *sum = PLACED(arena, float, 0, 0, 0, 0);
#ifndef __SANITIZE_ADDRESS__ /* which has an arena keep its allocations apart */
    REQUIRE(sum == values + 4);
#endif
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(um_reduce_rows(UM_OFFSET_ROWS(values + 3, 1, offsets), UM_REDUCE_SUM, sum, NULL));
    REQUIRE(um_to_host(arena, NULL) == UM_OK && *sum == 4);
}

static void flat_rows_are_matrices(void) {
    um_arena *arena = test_arena(NULL);
    double *a = PLACED(arena, double, 1, 2, 0, 3, 4), *b = um_calloc(arena, 4, sizeof *b);
    double **c = UM_MATRIX(arena, double, 2, 2);
    int *offsets = PLACED(arena, int, 0, 2, 4);
    um_rows spaced = UM_FLAT_ROWS(a, 2, 2), flat = UM_FLAT_ROWS(b, 2, 2), table = UM_ROWS(c, 2, 2);
    spaced.stride = 3;
    REQUIRE_OK(um_matrix_transpose(flat, spaced, NULL));
    REQUIRE_OK(um_matrix_multiply(table, spaced, flat, NULL));
    REQUIRE_OK(um_matrix_add(flat, flat, table, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(HOLDS(b, double, 6, 14, 13, 29));
    REQUIRE_FAILS(um_matrix_scale(flat, UM_OFFSET_ROWS(a, 2, offsets), 2, NULL), UM_ERROR_ARGUMENT,
                  "a is ragged");
}

static void require_refused(um_rows rows, void *sums, um_status status, const char *words) {
    REQUIRE_FAILS(um_reduce_rows(rows, UM_REDUCE_SUM, sums, NULL), status, words);
}

static void bad_views_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    float *values = um_calloc(arena, 6, sizeof *values), *sums = um_calloc(arena, 2, sizeof *sums);
    float **swapped = PLACED(arena, float *, values + 3, values), ordinary[6];
    int *falling = PLACED(arena, int, 0, 3, -1), *beyond = PLACED(arena, int, 0, 3, 7);
    um_rows crowded = UM_FLAT_ROWS(values, 2, 3), strided = UM_OFFSET_ROWS(values, 1, beyond),
            promised = UM_ROWS(swapped, 2, 3), unknown = promised;
    crowded.stride = strided.stride = 2;
    promised.stride = 3;
    unknown.layout = (um_layout_)9;
    require_refused(crowded, sums, UM_ERROR_ARGUMENT, "less than the width");
    require_refused(strided, sums, UM_ERROR_ARGUMENT, "no stride");
    require_refused(promised, sums, UM_ERROR_ARGUMENT, "row 1 of rows is not where a stride");
    require_refused(unknown, sums, UM_ERROR_ARGUMENT, "malformed");
    require_refused(UM_FLAT_ROWS(values, 2, 4), sums, UM_ERROR_POINTER, "rows needs 32 bytes");
    require_refused(UM_OFFSET_ROWS(values, 2, falling), sums, UM_ERROR_ARGUMENT, "offsets[2]");
    require_refused(UM_OFFSET_ROWS(values, 2, beyond), sums, UM_ERROR_POINTER, "end at element 7");
    require_refused(UM_OFFSET_ROWS(values, 2, beyond + 1), sums, UM_ERROR_POINTER, "rows.offsets");
    require_refused(UM_OFFSET_ROWS(ordinary, 1, beyond), sums, UM_ERROR_POINTER, "ordinary host");
    require_refused(UM_RAGGED_ROWS(swapped, 2, falling + 1), sums, UM_ERROR_ARGUMENT,
                    "row 1 has a neg");
    um_rows askew = UM_FLAT_ROWS(values, 1, 1);
    askew.table = (char *)values + 2;
    require_refused(askew, sums, UM_ERROR_POINTER, "not aligned");
    REQUIRE_FAILS(um_locate_rows(UM_FLAT_ROWS(values, 1, 1), UM_REDUCE_SUM, (void *)sums, NULL),
                  UM_ERROR_ARGUMENT, "UM_REDUCE_MIN");
}

static void a_scans_output_must_suit_its_input(void) {
    um_arena *arena = test_arena(NULL);
    float *in = um_calloc(arena, 6, sizeof *in), *out = um_calloc(arena, 6, sizeof *out);
    int *offsets = PLACED(arena, int, 0, 4, 6);
    um_rows even = UM_FLAT_ROWS(in, 2, 3);
    REQUIRE_FAILS(um_scan_rows(UM_FLAT_ROWS((int *)out, 2, 3), even, NULL), UM_ERROR_ARGUMENT,
                  "another element type");
    REQUIRE_FAILS(um_scan_rows(UM_FLAT_ROWS(out, 1, 3), even, NULL), UM_ERROR_ARGUMENT,
                  "must have 2");
    REQUIRE_FAILS(um_scan_rows(UM_FLAT_ROWS(out, 2, 2), even, NULL), UM_ERROR_ARGUMENT,
                  "row 0 of out has 2");
    REQUIRE_FAILS(um_scan_rows(UM_OFFSET_ROWS(out, 2, offsets), even, NULL), UM_ERROR_ARGUMENT,
                  "row 1 of out has 2");
}

static void unseen_bad_offsets_stay_in_bounds(void) {
    um_arena *arena = test_arena(NULL);
    int32_t *values = PLACED(arena, int32_t, 1, 1, 1, 1),
            *next = PLACED(arena, int32_t, 5, 5, 5, 5);
    int *offsets = PLACED(arena, int, -4, 2, 8);
    um_rows rows = UM_OFFSET_ROWS(values, 2, offsets);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(um_scan_rows(rows, rows, NULL));
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_ARGUMENT, "um_scan_rows left");
    REQUIRE(HOLDS(values, int32_t, 1, 1, 1, 2) && HOLDS(next, int32_t, 5, 5, 5, 5));
}

static void flat_values_follow_their_arenas_direction(void) {
    um_arena *input = test_arena(&(um_arena_options){.direction = UM_DIRECTION_INPUT});
    um_arena *output = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    float *given = PLACED(input, float, 1, 2), *made = um_calloc(output, 2, sizeof *made);
    um_rows in = UM_FLAT_ROWS(given, 1, 2), out = UM_FLAT_ROWS(made, 1, 2);
    REQUIRE_FAILS(um_scan_rows(in, in, NULL), UM_ERROR_ARGUMENT, "input-only");
    REQUIRE_FAILS(um_scan_rows(out, out, NULL), UM_ERROR_ARGUMENT, "would zero it");
    REQUIRE_OK(um_scan_rows(out, in, NULL));
    REQUIRE(um_to_host(output, NULL) == UM_OK && HOLDS(made, float, 1, 3));
}

static void a_template_is_refused_before_anything_moves(void) {
    um_arena *arena = test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST});
    float *values = um_calloc(arena, 2, sizeof *values);
    um_row_call_ call = {.name = "um_example",
                         .rows = UM_FLAT_ROWS(values, 1, 2),
                         .element_size = sizeof(int32_t),
                         .type = UM_TYPE_INT32};
    REQUIRE_FAILS(um_rows_launch_(&call, NULL), UM_ERROR_ARGUMENT, "the template names int32_t");
    call.type = UM_TYPE_FLOAT;
    REQUIRE_FAILS(um_rows_launch_(&call, NULL), UM_ERROR_UNAVAILABLE, "only on a GPU");
    REQUIRE_OK(um_free(arena, values));
}

static void kernels_work_in_strict_mode(void) {
    um_arena *arena = strict_arena(NULL);
    float *values = PLACED(arena, float, 1, 1, 1);
    int *offsets = PLACED(arena, int, 0, 3);
    um_rows rows = UM_OFFSET_ROWS(values, 1, offsets);
    REQUIRE(um_scan_rows(rows, rows, NULL) == UM_OK && um_scan_rows(rows, rows, NULL) == UM_OK);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && HOLDS(values, float, 1, 3, 6));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(every_view_tells_its_element_type),
        TEST(every_view_is_reduced_located_and_scanned),
        TEST(compressed_rows_need_no_table_for_their_outputs),
        TEST(unsigned_integers_keep_their_order),
        TEST(offsets_may_count_from_before_the_values),
        TEST(offsets_on_the_device_may_start_far_above_zero),
        TEST(one_based_rows_are_imported),
        TEST(a_view_of_an_arrays_last_element_is_not_its_neighbours),
        TEST(flat_rows_are_matrices),
        TEST(bad_views_are_refused),
        TEST(a_scans_output_must_suit_its_input),
        TEST(unseen_bad_offsets_stay_in_bounds),
        TEST(flat_values_follow_their_arenas_direction),
        TEST(a_template_is_refused_before_anything_moves),
        TEST(kernels_work_in_strict_mode),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
