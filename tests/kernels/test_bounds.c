/* One bad row among many, wherever it lies, and what only the kernel can see. */
#include "harness.h"

#include <string.h>

enum { ROWS = 1000, ODD = 501, WIDTH = 4, ALL = ROWS * WIDTH };

static void *zeroed(um_arena *arena, size_t count, size_t size) {
    void *memory = um_calloc(arena, count, size);
    REQUIRE(memory);
    return memory;
}

/* Each row is an allocation of its own. */
static void *table_of(um_arena *tables, um_arena *rows, size_t count, size_t row_bytes) {
    void **table = zeroed(tables, count, sizeof *table);
    for (size_t i = 0; i < count; i++)
        table[i] = zeroed(rows, 1, row_bytes);
    return table;
}

static bool is_on_device(um_arena *arena) {
    um_arena_stats stats = {.size = sizeof stats};
    REQUIRE_OK(um_arena_get_stats(arena, &stats));
    return stats.on_device;
}

typedef struct tables {
    float **in, **out, **wide, *sums;
    int32_t **ids;
    size_t **counts, *runs;
    int *lengths;
} tables;

static tables make_tables(um_arena *arena) {
    tables t = {table_of(arena, arena, ROWS, WIDTH * sizeof(float)),
                table_of(arena, arena, ROWS, WIDTH * sizeof(float)),
                UM_MATRIX(arena, float, WIDTH, ROWS),
                zeroed(arena, ROWS, sizeof(int64_t)),
                table_of(arena, arena, ROWS, WIDTH * sizeof(int32_t)),
                table_of(arena, arena, ROWS, WIDTH * sizeof(size_t)),
                zeroed(arena, ROWS, sizeof(size_t)),
                zeroed(arena, ROWS, sizeof(int))};
    for (size_t i = 0; i < ROWS; i++)
        t.lengths[i] = WIDTH;
    return t;
}

static bool names_the_odd_row(um_status status, const char *name, const char *words) {
    return status == UM_ERROR_POINTER && test_failed_with(status, name) &&
           test_failed_with(status, words);
}

#define REFUSED(call, name)                                                                        \
    (status = (call), REQUIRE(names_the_odd_row(status, "row 501 of " name, words)))

static void require_refused_everywhere(tables t, void *bad, const char *words) {
    const um_rows in = UM_ROWS(t.in, ROWS, WIDTH), out = UM_ROWS(t.out, ROWS, WIDTH),
                  ragged = UM_RAGGED_ROWS(t.in, ROWS, t.lengths),
                  wide = UM_ROWS(t.wide, WIDTH, ROWS), square = UM_ROWS(t.wide, WIDTH, WIDTH);
    um_status status = UM_OK;
    void *good = t.in[ODD];
    t.in[ODD] = bad;
    REFUSED(um_reduce_rows(ragged, UM_REDUCE_SUM, t.sums, NULL), "rows");
    REFUSED(um_locate_rows(in, UM_REDUCE_MIN, (void *)t.sums, NULL), "rows");
    REFUSED(um_scan_rows(out, ragged, NULL), "in");
    REFUSED(um_scan_rows(ragged, out, NULL), "out");
    REFUSED(um_sort_rows(ragged, NULL, NULL), "keys");
    REFUSED(um_count_runs(out, t.in, t.counts, t.runs, NULL), "values");
    REFUSED(um_matrix_transpose(wide, in, NULL), "in");
    REFUSED(um_matrix_add(out, out, in, NULL), "b");
    REFUSED(um_matrix_scale(in, out, 2, NULL), "out");
    REFUSED(um_matrix_multiply(out, in, square, NULL), "a");
    t.in[ODD] = good;
    good = t.ids[ODD];
    t.ids[ODD] = bad;
    REFUSED(um_sort_rows(ragged, t.ids, NULL), "ids");
    t.ids[ODD] = good;
    good = t.counts[ODD];
    t.counts[ODD] = bad;
    REFUSED(um_count_runs(ragged, t.out, t.counts, t.runs, NULL), "counts");
    t.counts[ODD] = good;
}

static void every_row_of_every_table_is_tested(void) {
    static float ordinary[2 * WIDTH];
    um_arena *arena = test_arena(NULL);
    const tables t = make_tables(arena);
    char *roomy = zeroed(arena, 1, 100), *freed = zeroed(arena, 1, 100);
    void *small = zeroed(arena, WIDTH - 1, sizeof(float));
    REQUIRE_OK(um_free(arena, freed));
    require_refused_everywhere(t, small, "needs");
    require_refused_everywhere(t, ordinary, "ordinary host memory");
    require_refused_everywhere(t, freed, "freed");
    require_refused_everywhere(t, NULL, "NULL");
    require_refused_everywhere(t, roomy + 1, "not aligned");
    REQUIRE(!is_on_device(arena));
    t.in[ODD] = ordinary;
    t.lengths[ODD] = 0;
    REQUIRE_OK(um_sort_rows(UM_RAGGED_ROWS(t.in, ROWS, t.lengths), t.ids, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
}

static void threads_find_the_first_bad_row(void) {
    enum { MANY = 300000 };
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    float **m = UM_MATRIX(arena, float, MANY, 1), *sums = zeroed(arena, MANY, sizeof *sums);
    REQUIRE(m);
    m[70001] = zeroed(other, 1, sizeof(float));
    m[70001][0] = 3;
    m[200001] = m[290000] = NULL;
    REQUIRE_FAILS(um_reduce_rows(UM_ROWS(m, MANY, 1), UM_REDUCE_SUM, sums, NULL), UM_ERROR_POINTER,
                  "row 200001 of rows");
    REQUIRE_OK(um_reduce_rows(UM_ROWS(m, 200001, 1), UM_REDUCE_SUM, sums, NULL));
    REQUIRE(is_on_device(other) && um_to_host(arena, NULL) == UM_OK && sums[70001] == 3);
}

static void every_pair_of_a_batch_is_tested(void) {
    static float ordinary[1];
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    um_float_matrix *a = zeroed(arena, ROWS, sizeof *a), *out = zeroed(arena, ROWS, sizeof *out);
    int64_t *misfit = zeroed(arena, 1, sizeof *misfit);
    float *elements = zeroed(other, 2, ROWS * sizeof *elements);
    for (size_t i = 0; i < ROWS; i++) {
        a[i] = (um_float_matrix){1, 1, elements + i};
        out[i] = (um_float_matrix){1, 1, elements + ROWS + i};
    }
    a[ODD].elements = ordinary;
    REQUIRE_FAILS(um_multiply_float_batch(out, a, a, ROWS, misfit, NULL), UM_ERROR_POINTER,
                  "a[501].elements is ordinary");
    a[ODD].elements = out[7].elements;
    REQUIRE_FAILS(um_multiply_float_batch(out, a, a, ROWS, misfit, NULL), UM_ERROR_ARGUMENT,
                  "out overlaps");
    a[ODD].elements = elements + ODD;
    for (int round = 2; round < 4; round++) {
        elements[ODD] = (float)round;
        REQUIRE_OK(um_multiply_float_batch(out, a, a, ROWS, misfit, NULL));
        REQUIRE(is_on_device(other) && um_to_host(other, NULL) == UM_OK);
        REQUIRE(elements[ROWS + ODD] == (float)(round * round));
    }
}

static void the_rows_arena_is_sent_with_each_call(void) {
    um_arena *arena = test_arena(NULL), *values = test_arena(NULL);
    float **rows = table_of(arena, values, 2, 2 * sizeof(float));
    for (int round = 1; round < 4; round++) {
        float *row = NULL;
        REQUIRE_OK(um_read(arena, &row, rows + 1, sizeof row, NULL));
        row[0] = (float)(10 * round);
        REQUIRE_OK(um_sort_rows(UM_ROWS(rows, 2, 2), NULL, NULL));
        REQUIRE_OK(um_sort_rows(UM_ROWS(rows + 1, 1, 2), NULL, NULL));
        REQUIRE(is_on_device(values) && um_to_host(values, NULL) == UM_OK);
        REQUIRE(row[1] == (float)(10 * round) && is_on_device(arena));
    }
    REQUIRE_OK(um_arena_reset(values));
    REQUIRE_FAILS(um_sort_rows(UM_ROWS(rows, 2, 2), NULL, NULL), UM_ERROR_POINTER, "is freed");
    REQUIRE_OK(um_to_host(arena, NULL));
    rows[0] = zeroed(arena, 2, sizeof(float));
    REQUIRE(!um_to_device(arena, NULL) && !um_sort_rows(UM_ROWS(rows, 1, 2), NULL, NULL));
    REQUIRE(!is_on_device(values));
}

static void rows_follow_their_own_arenas_direction(void) {
    um_arena *arena = test_arena(NULL),
             *input = test_arena(&(um_arena_options){.direction = UM_DIRECTION_INPUT}),
             *output = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    float **given = table_of(arena, input, 2, 8), **made = table_of(arena, output, 2, 8);
    const um_rows in = UM_ROWS(given, 2, 2), out = UM_ROWS(made, 2, 2);
    float *last = made[1];
    given[1][0] = given[1][1] = 4;
    REQUIRE_FAILS(um_sort_rows(in, NULL, NULL), UM_ERROR_ARGUMENT, "keys is in an input-only");
    REQUIRE_FAILS(um_scan_rows(out, out, NULL), UM_ERROR_ARGUMENT, "would zero it");
    REQUIRE_OK(um_scan_rows(out, in, NULL));
    REQUIRE_FAILS(um_sort_rows(in, NULL, NULL), UM_ERROR_ARGUMENT, "keys is in an input-only");
    REQUIRE(um_to_host(output, NULL) == UM_OK && last[1] == 8);
}

static void a_table_on_the_host_is_tested_with_lengths_from_the_device(void) {
    um_arena *arena = test_arena(NULL), *sent = test_arena(NULL);
    float **keys = table_of(arena, arena, 2, 2 * sizeof(float));
    size_t *lengths = zeroed(sent, 2, sizeof *lengths);
    lengths[1] = 3;
    REQUIRE_OK(um_to_device(sent, NULL));
    REQUIRE_FAILS(um_sort_rows(UM_RAGGED_ROWS(keys, 2, lengths), NULL, NULL), UM_ERROR_POINTER,
                  "row 1 of keys needs 12");
}

static void a_host_arena_is_tested_on_either_side(void) {
    static float ordinary[WIDTH];
    um_arena *arena = test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST});
    float **rows = table_of(arena, arena, ROWS, sizeof ordinary);
    rows[ODD] = ordinary;
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_sort_rows(UM_ROWS(rows, ROWS, WIDTH), NULL, NULL), UM_ERROR_POINTER,
                  "row 501");
}

#define OVERLAPS(call, words) REQUIRE_FAILS(call, UM_ERROR_ARGUMENT, words)

static void outputs_must_not_overlap(void) {
    um_arena *arena = test_arena(NULL);
    const tables t = make_tables(arena);
    const um_rows in = UM_ROWS(t.in, ROWS, WIDTH), out = UM_ROWS(t.out, ROWS, WIDTH);
    float *flat = zeroed(arena, ALL, sizeof *flat);
    int *offsets = zeroed(arena, 2, sizeof *offsets);
    offsets[1] = WIDTH;
    t.out[ODD] = t.out[7];
    OVERLAPS(um_sort_rows(out, NULL, NULL), "two rows of keys overlap");
    t.out[ODD] = t.in[7];
    OVERLAPS(um_scan_rows(out, in, NULL), "only row on row");
    OVERLAPS(um_count_runs(in, t.out, t.counts, t.runs, NULL), "overlaps");
    t.out[ODD] = t.sums + 8;
    OVERLAPS(um_reduce_rows(out, UM_REDUCE_SUM, t.sums, NULL), "results overlaps rows");
    t.ids[ODD] = (int32_t *)t.in[ODD];
    OVERLAPS(um_sort_rows(in, t.ids, NULL), "overlaps");
    OVERLAPS(um_reduce_rows(UM_OFFSET_ROWS(flat, 1, offsets), UM_REDUCE_SUM, flat + 3, NULL),
             "results overlaps rows");
    t.out[ODD] = t.in[ODD];
    REQUIRE_OK(um_scan_rows(out, in, NULL));
    /* These show on the device too. */
    OVERLAPS(um_matrix_scale(UM_ROWS(t.in + 1, 9, WIDTH), UM_ROWS(t.in, 9, WIDTH), 2, NULL),
             "out overlaps a");
    OVERLAPS(um_count_runs(in, (void *)t.counts, t.counts, t.runs, NULL), "overlaps");
    OVERLAPS(um_scan_rows(UM_FLAT_ROWS(flat + 1, 2, 4), UM_FLAT_ROWS(flat, 2, 4), NULL),
             "overlaps");
    OVERLAPS(
        um_reduce_rows(UM_RAGGED_ROWS(t.in, 9, t.lengths), UM_REDUCE_SUM, (void *)t.lengths, NULL),
        "results overlaps the lengths");
    um_rows left = UM_FLAT_ROWS(flat, 2, 2), right = UM_FLAT_ROWS(flat + 2, 2, 2);
    left.stride = right.stride = 4;
    REQUIRE_OK(um_matrix_transpose(right, left, NULL));
    right.table = flat + 3;
    OVERLAPS(um_matrix_transpose(right, left, NULL), "cannot work in place");
    um_map *map = um_map_create(test_arena(NULL), 4, 4, 9);
    OVERLAPS(um_map_find_all(map, flat, flat + 1, NULL, 4, NULL), "values overlaps keys");
    REQUIRE_OK(um_map_find_all(map, flat, flat, NULL, 4, NULL));
}

static void require_alarm(um_arena *arena, um_status status, const char *call) {
    REQUIRE_OK(status);
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_ARGUMENT, call);
    REQUIRE(!is_on_device(arena) && um_to_host(arena, NULL) == UM_OK);
    REQUIRE_OK(um_to_device(arena, NULL));
}

/* Each count and length takes another way through the kernels: partial groups, tiny rows, teams,
 * and the queue. Every fault is tried in a row in the middle, and in the last. */
static void require_faults_found(size_t count, size_t length) {
    enum { FALL32, FALL64, PAST32, PAST64, NEGATIVE_INT, NEGATIVE_SIZE, FAULTS };
    um_arena *arena = test_arena(NULL);
    float **in = UM_MATRIX(arena, float, count, length),
          **out = UM_MATRIX(arena, float, count, length);
    size_t **counts = UM_MATRIX(arena, size_t, count, length), *runs = zeroed(arena, count, 8);
    int *narrow = zeroed(arena, count + 1, sizeof *narrow);
    int64_t *wide = zeroed(arena, count + 1, sizeof *wide);
    REQUIRE(in && out && counts);
    const um_rows even = UM_ROWS(out, count, length);
    for (int fault = 0; fault < 2 * FAULTS; fault++) {
        const int kind = fault % FAULTS;
        const bool has_offsets = kind < NEGATIVE_INT;
        const size_t at = fault < FAULTS ? count / 2 : count - !has_offsets;
        for (size_t i = 0; i <= count; i++)
            narrow[i] = (int)(wide[i] = (int64_t)(has_offsets ? i * length : length));
        narrow[at] = (int)(wide[at] = kind <= FALL64 ? 0 : has_offsets ? INT32_MAX : -1);
        const um_rows views[] = {
            UM_OFFSET_ROWS(in[0], count, narrow), UM_OFFSET_ROWS(in[0], count, wide),
            UM_RAGGED_ROWS(in, count, narrow), UM_RAGGED_ROWS(in, count, (size_t *)wide)};
        const um_rows bad = views[kind % 2 + (has_offsets ? 0 : 2)];
        /* An overlong row of the input needs outputs that are laid out as it is. */
        void *values = out[0];
        size_t *flat_counts = counts[0];
        REQUIRE(um_reduce_rows(bad, UM_REDUCE_MAX, (void *)runs, NULL) != UM_OK);
        REQUIRE_OK(um_to_device(arena, NULL));
        require_alarm(arena, um_reduce_rows(bad, UM_REDUCE_SUM, (void *)runs, NULL),
                      "um_reduce_rows left");
        require_alarm(arena, um_locate_rows(bad, UM_REDUCE_MAX, (void *)runs, NULL),
                      "um_locate_rows left");
        require_alarm(arena, um_scan_rows(even, bad, NULL), "um_scan_rows left");
        require_alarm(arena, um_scan_rows(bad, even, NULL), "um_scan_rows left");
        require_alarm(arena, um_sort_rows(bad, NULL, NULL), "um_sort_rows left");
        require_alarm(arena,
                      has_offsets ? um_count_runs(bad, values, flat_counts, runs, NULL)
                                  : um_count_runs(bad, out, counts, runs, NULL),
                      "um_count_runs left");
        REQUIRE_OK(um_to_host(arena, NULL));
    }
}

static void unseen_faults_in_a_few_rows_fail_the_next_wait(void) {
    require_faults_found(5, 3);
}

static void unseen_faults_in_tiny_rows_fail_the_next_wait(void) {
    require_faults_found(1 << 19, 2);
}

static void unseen_faults_in_long_rows_fail_the_next_wait(void) {
    require_faults_found(6, 70000);
}

static void an_unseen_short_output_fails_the_next_read(void) {
    const size_t widths[] = {2, 300, 70000};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        um_arena *arena = test_arena(NULL), *inputs = test_arena(NULL);
        const size_t width = widths[i];
        float **in = UM_MATRIX(inputs, float, 3, width), **out = UM_MATRIX(arena, float, 3, width);
        size_t *lengths = zeroed(arena, 3, sizeof *lengths);
        REQUIRE(in && out);
        float *end = &out[1][width - 1], seen = -1;
        lengths[0] = lengths[2] = width;
        lengths[1] = width - 1;
        in[1][0] = 1;
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE_OK(um_scan_rows(UM_RAGGED_ROWS(out, 3, lengths), UM_ROWS(in, 3, width), NULL));
        REQUIRE_FAILS(um_read(arena, &seen, end, sizeof seen, NULL), UM_ERROR_ARGUMENT,
                      "um_scan_rows left");
        REQUIRE(seen == 0 && um_to_host(arena, NULL) == UM_OK && end[-1] == 1);
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE_OK(um_scan_rows(UM_RAGGED_ROWS(out, 3, lengths), UM_ROWS(in, 3, width), NULL));
        REQUIRE(um_arena_reset(arena) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    }
}

/* The row that the output's offsets spoil has no elements to write. */
static void a_fall_beside_an_empty_row_is_found(void) {
    um_arena *arena = test_arena(NULL);
    float *in = zeroed(arena, 4, sizeof *in), *out = zeroed(arena, 4, sizeof *out);
    int *from = zeroed(arena, 4, sizeof *from), *to = zeroed(arena, 4, sizeof *to);
    memcpy(from, (int[]){0, 2, 2, 4}, 4 * sizeof *from);
    memcpy(to, (int[]){0, 2, 0, 2}, 4 * sizeof *to);
    REQUIRE_OK(um_to_device(arena, NULL));
    require_alarm(arena,
                  um_scan_rows(UM_OFFSET_ROWS(out, 3, to), UM_OFFSET_ROWS(in, 3, from), NULL),
                  "um_scan_rows left");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(every_row_of_every_table_is_tested),
        TEST(threads_find_the_first_bad_row),
        TEST(every_pair_of_a_batch_is_tested),
        TEST(the_rows_arena_is_sent_with_each_call),
        TEST(rows_follow_their_own_arenas_direction),
        TEST(a_table_on_the_host_is_tested_with_lengths_from_the_device),
        TEST(a_host_arena_is_tested_on_either_side),
        TEST(outputs_must_not_overlap),
        TEST(unseen_faults_in_a_few_rows_fail_the_next_wait),
        TEST(unseen_faults_in_tiny_rows_fail_the_next_wait),
        TEST(unseen_faults_in_long_rows_fail_the_next_wait),
        TEST(an_unseen_short_output_fails_the_next_read),
        TEST(a_fall_beside_an_empty_row_is_found),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
