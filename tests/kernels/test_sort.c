/* The sort: what the random jobs of test_calls.c do not reach. */
#include "driver.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    long double key;
    int32_t id;
} entry;

static int compare_entries(const void *a, const void *b) {
    const entry *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return left->id - right->id;
}

static void require_sorts(um_type type, size_t count, const size_t *lengths, size_t width,
                          int64_t range, bool with_ids) {
    um_arena *arena = test_arena(NULL);
    fixture keys = scatter_rows(arena, type, size_of_type(type), count, lengths, width);
    fixture ids = scatter_rows(arena, UM_TYPE_INT32, 4, count, lengths, width);
    fill_rows(&keys, range, 3);
    entry *expected = malloc(keys.pool_bytes / 4 * sizeof *expected + 1), *row = expected;
    REQUIRE(expected);
    for (size_t i = 0; i < count; row += keys.lengths[i++]) {
        for (size_t j = 0; j < keys.lengths[i]; j++) {
            row[j] = (entry){number_at(type, keys.rows[i], j), (int32_t)(i % 100 + j)};
            ((int32_t *)ids.rows[i])[j] = row[j].id;
        }
        qsort(row, keys.lengths[i], sizeof *row, compare_entries);
    }
    bool right = um_sort_rows(keys.view, with_ids ? (int32_t **)ids.rows : NULL, NULL) == UM_OK &&
                 um_to_host(arena, NULL) == UM_OK;
    row = expected;
    for (size_t i = 0; right && i < count; i++)
        for (size_t j = 0; j < keys.lengths[i]; j++, row++)
            right &= number_at(type, keys.rows[i], j) == row->key &&
                     (!with_ids || ((int32_t *)ids.rows[i])[j] == row->id);
    free(expected);
    REQUIRE(right);
    require_guards_intact(&keys);
    require_guards_intact(&ids);
}

static void uneven_rows_are_sorted_stably(void) {
    profile lengths;
    uneven_profile(&lengths);
    for (size_t t = 0; t < COUNT_OF(numeric_types); t++) {
        int64_t wide = numeric_types[t] == UM_TYPE_INT32 || numeric_types[t] == UM_TYPE_UINT32
                           ? INT32_MAX
                           : INT64_C(1) << 60;
        require_sorts(numeric_types[t], lengths.count, lengths.lengths, 0, wide, false);
        require_sorts(numeric_types[t], lengths.count, lengths.lengths, 0, t % 2 ? 5 : wide, true);
        require_sorts(numeric_types[t], lengths.count, lengths.lengths, 0, t % 2 ? wide : 5, true);
    }
}

static void even_rows_are_sorted(void) {
    const size_t shapes[][2] = {{0, 5},    {5, 0},    {1, 1},   {30000, 22},
                                {70, 256}, {5, 4096}, {3, 9000}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        require_sorts(UM_TYPE_FLOAT, shapes[i][0], NULL, shapes[i][1], 1000, false);
        require_sorts(UM_TYPE_INT64, shapes[i][0], NULL, shapes[i][1], 1000, true);
    }
}

static void special_values_have_their_stated_order(void) {
    const long double order[] = {-INFINITY, -1, -0.0L, 0, 1e-40L, INFINITY, NAN, -NAN};
    um_arena *arena = test_arena(NULL);
    for (um_type type = UM_TYPE_FLOAT; type <= UM_TYPE_DOUBLE; type++)
        for (size_t copies = 1; copies < 2000; copies *= 11) {
            fixture keys = scatter_rows(arena, type, size_of_type(type), 1, NULL, 8 * copies);
            for (size_t j = 0; j < 8 * copies; j++)
                set_number(type, keys.rows[0], j, order[(5 * j + 7) % 8]);
            REQUIRE_OK(um_sort_rows(keys.view, NULL, NULL));
            REQUIRE_OK(um_to_host(arena, NULL));
            for (size_t j = 0; j < 8 * copies; j++) {
                uint64_t expected = 0;
                set_number(type, &expected, 0, order[j / copies]);
                REQUIRE(memcmp(keys.rows[0] + j * size_of_type(type), &expected,
                               size_of_type(type)) == 0);
            }
        }
}

/* The kernel pads short rows with the largest key. */
static void the_largest_key_keeps_its_id(void) {
    um_arena *arena = test_arena(NULL);
    int32_t **keys = UM_MATRIX(arena, int32_t, 1, 3), **ids = UM_MATRIX(arena, int32_t, 1, 3);
    REQUIRE(keys && ids);
    memcpy(keys[0], (int32_t[]){INT32_MAX, INT32_MIN, INT32_MAX}, 12);
    memcpy(ids[0], (int32_t[]){9, 8, 7}, 12);
    REQUIRE_OK(um_sort_rows(UM_ROWS(keys, 1, 3), ids, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    CU_ASSERT(memcmp(ids[0], (int32_t[]){8, 9, 7}, 12) == 0);
    REQUIRE_FAILS(um_sort_rows(UM_ROWS(keys, 1, 3), keys, NULL), UM_ERROR_ARGUMENT, "own table");
}

static bool on_gpu(void) {
    return test_kind() != UM_MEMORY_HOST;
}

static trial sort_trial(um_type type, id_style ids, layout how, row_lengths lengths) {
    return start_trial(
        sort_job, &(job_shape){.lengths = lengths, .type = type, .ids = ids, .how = how}, NULL);
}

static void try_every_method(um_type type, id_style style) {
    require_right(sort_trial(type, style, OFFSETS32, even_lengths(300, 3)));
    require_right(sort_trial(type, style, OFFSETS32, lengths_of_every_size()));
}

static void a_little_of_every_method_on_keys(void) {
    try_every_method(UM_TYPE_FLOAT, NO_IDS);
}

static void a_little_of_every_method_with_ids(void) {
    try_every_method(UM_TYPE_DOUBLE, FLAT_IDS);
}

/* Each size of item has its own largest share for a thread, and teams double from there. */
static void lengths_at_the_edges_of_every_method(void) {
    const struct {
        um_type type;
        id_style style;
        size_t share;
    } kinds[] = {{UM_TYPE_FLOAT, NO_IDS, 33},
                 {UM_TYPE_INT64, NO_IDS, 21},
                 {UM_TYPE_INT32, FLAT_IDS, 17},
                 {UM_TYPE_DOUBLE, TABLE_IDS, 11}};
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        size_t lengths[128], count = 0;
        for (size_t length = 0; length < 70; length++)
            lengths[count++] = length;
        for (size_t team = 2; team <= (on_gpu() ? 2048 : 64); team *= 2) {
            lengths[count++] = team * kinds[k].share;
            lengths[count++] = team * kinds[k].share + 1;
            lengths[count++] = team * kinds[k].share - test_below(team * kinds[k].share / 2);
        }
        require_right(sort_trial(kinds[k].type, kinds[k].style, OFFSETS32,
                                 (row_lengths){count, lengths, false}));
        for (size_t i = test_below(4); i < count; i += 4) {
            const row_lengths even = even_lengths(lengths[i] < 300 ? 70 : 2, lengths[i]);
            require_right(sort_trial(kinds[k].type, kinds[k].style, random_layout(even), even));
        }
    }
}

/* A warp takes tiny rows as one stretch only if there are enough to give each warp dozens. The odd
 * longer row ends a stretch early. */
static void many_tiny_rows_end_to_end(void) {
    enum { MOST_ROWS = 300000 };
    static size_t lengths[MOST_ROWS];
    for (size_t i = 0; i < 2 * COUNT_OF(numeric_types); i++) {
        const size_t count = (on_gpu() ? MOST_ROWS : 1000) - test_below(100);
        const size_t longest = 2 + test_below(16);
        for (size_t row = 0; row < count; row++)
            lengths[row] = test_below(test_below(1000) ? longest + 1 : 40);
        require_right(sort_trial(
            numeric_types[i / 2], i % 2 ? NO_IDS : (id_style)(TABLE_IDS + test_below(2)),
            test_below(2) ? OFFSETS32 : OFFSETS64, (row_lengths){count, lengths, false}));
    }
}

/* Rows that a warp queues: of mixed lengths, and among runs of empty ones. */
static void mixed_rows_among_empty_ones(void) {
    enum { MOST_ROWS = 150000, ITEMS = 1500000 };
    static size_t lengths[MOST_ROWS];
    for (size_t i = 0; i < 2 * COUNT_OF(numeric_types); i++) {
        const size_t longest = (size_t)20 << test_below(7), one_in = 1 + i % 3 * test_below(20);
        size_t count = 0;
        for (size_t total = 0; count < MOST_ROWS && total < (on_gpu() ? ITEMS : 20000); count++)
            total += lengths[count] = test_below(one_in) ? 0 : test_below(longest + 1);
        const row_lengths mixed = {count, lengths, false};
        require_right(sort_trial(numeric_types[i / 2], i % 2 ? NO_IDS : TABLE_IDS,
                                 random_layout(mixed), mixed));
    }
}

/* One launch sorts as many items as a block holds, however they are cut into rows. */
static void small_jobs_of_any_shape(void) {
    for (size_t i = random_cases(48); i > 0; i--)
        require_right_on_rows(sort_job, random_lengths((size_t)40 << i % 11));
}

/* The arena is on the device, so only the kernel sees the offsets. */
static void falling_offsets_touch_nothing_outside_the_values(void) {
    enum { ROWS = 24 };
    for (size_t i = random_cases(8); i > 0; i--) {
        const size_t width = on_gpu() ? (size_t)8 << test_below(12) : 50;
        const trial sort = sort_trial(numeric_types[test_below(4)], i % 2 ? NO_IDS : FLAT_IDS,
                                      OFFSETS32, even_lengths(ROWS, width));
        int32_t *offsets = (int32_t *)sort.tested.sort.keys.view.lengths;
        for (size_t row = 1; row < ROWS; row++)
            offsets[row] = test_below(8) ? offsets[0] + (int32_t)test_below(ROWS * width) : -1;
        REQUIRE_OK(um_to_device(sort.tested.arena, NULL));
        REQUIRE_OK(sort.tested.run(&sort.tested, NULL));
        REQUIRE_FAILS(um_to_host(sort.tested.arena, NULL), UM_ERROR_ARGUMENT, "um_sort_rows left");
        require_guards_intact(&sort.tested.sort.keys);
        require_guards_intact(&sort.tested.sort.ids);
        end_trial(&sort);
    }
    /* They have left nothing behind. */
    require_right_on_rows(sort_job, even_lengths(2, on_gpu() ? 40000 : 400));
}

static void threads_sort_at_once_on_streams_of_their_own(void) {
    enum { TURNS = 3 };
    trial trials[CALLERS * TURNS];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        const row_lengths lengths = !on_gpu()       ? random_lengths(3000)
                                    : i % TURNS % 2 ? even_lengths(3, 35000 + test_below(50000))
                                                    : random_lengths(200000);
        trials[i] = start_trial(sort_job, &(job_shape){.lengths = lengths}, NULL);
    }
    require_right_at_once(trials, TURNS);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(uneven_rows_are_sorted_stably),
        TEST(even_rows_are_sorted),
        TEST(special_values_have_their_stated_order),
        TEST(the_largest_key_keeps_its_id),
        TEST(a_little_of_every_method_on_keys),
        TEST(a_little_of_every_method_with_ids),
        TEST(lengths_at_the_edges_of_every_method),
        TEST(many_tiny_rows_end_to_end),
        TEST(mixed_rows_among_empty_ones),
        TEST(small_jobs_of_any_shape),
        TEST(falling_offsets_touch_nothing_outside_the_values),
        TEST(threads_sort_at_once_on_streams_of_their_own),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
