/* um_count_runs: what the random jobs of test_calls.c do not reach. */
#include "driver.h"

#include <math.h>

static void require_runs(um_type type, const profile *lengths, size_t longest_run) {
    um_arena *arena = test_arena(NULL);
    size_t count = lengths->count, *runs = um_calloc(arena, count, sizeof *runs);
    fixture rows = scatter_rows(arena, type, size_of_type(type), count, lengths->lengths, 0);
    fixture values = scatter_rows(arena, type, size_of_type(type), count, lengths->lengths, 0);
    fixture counts = scatter_rows(arena, UM_TYPE_OTHER, sizeof(size_t), count, lengths->lengths, 0);
    size_t **made = UM_RAGGED(arena, size_t, count, lengths->lengths),
           *made_runs = um_calloc(arena, count, sizeof *runs);
    REQUIRE(runs && made && made_runs);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < rows.lengths[i]; j++) {
            made_runs[i] += j == 0 || test_below(longest_run) == 0;
            made[i][made_runs[i] - 1]++;
            set_number(type, rows.rows[i], j,
                       type <= UM_TYPE_DOUBLE && made_runs[i] % 3 == 0
                           ? NAN
                           : (long double)(made_runs[i] % 3));
        }
    REQUIRE_OK(um_count_runs(rows.view, values.rows, (size_t **)counts.rows, runs, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(runs[i] == made_runs[i]);
        for (size_t run = 0; run < runs[i]; run++) {
            long double value = number_at(type, values.rows[i], run);
            REQUIRE(((size_t *)counts.rows[i])[run] == made[i][run] &&
                    (isnan(value) ? 0 : (size_t)value) == (run + 1) % 3);
        }
    }
    require_guards_intact(&values);
    require_guards_intact(&counts);
}

static void runs_are_counted(void) {
    profile lengths;
    uneven_profile(&lengths);
    for (size_t t = 0; t < COUNT_OF(numeric_types); t++)
        for (size_t longest_run = 1; longest_run < 100000; longest_run *= 30)
            require_runs(numeric_types[t], &lengths, longest_run);
}

static void millions_of_tiny_rows(void) {
    require_right_on_rows(runs_job, even_lengths(2100001, 2));
}

static void one_huge_row(void) {
    require_right_on_rows(runs_job, even_lengths(1, 17000001));
}

static void threads_and_streams_share_an_arena(void) {
    require_right_in_one_arena(runs_job, 150000);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(runs_are_counted),
        TEST(millions_of_tiny_rows),
        TEST(one_huge_row),
        TEST(threads_and_streams_share_an_arena),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
