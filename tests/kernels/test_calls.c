/* Runs the differential driver on every row of the table of calls. */
#include "calls.h"
#include "driver.h"

#include <stdio.h>

static void for_each_call(void (*test)(const kernel_call *call), bool needs_lengths) {
    for (const kernel_call *call = every_call; call->name; call++)
        if (call->make_job && (call->takes_lengths || !needs_lengths)) {
            printf("%s ", call->name);
            test(call);
        }
}

static trial random_trial(const kernel_call *call, size_t elements) {
    job_shape shape = {.elements = elements};
    if (call->takes_lengths)
        shape.lengths = random_lengths(elements);
    return start_trial(call->make_job, &shape, NULL);
}

static void try_every_method(const kernel_call *call) {
    require_right_on_rows(call->make_job, even_lengths(300, 2));
    require_right_on_rows(call->make_job, even_lengths(70, 22));
    require_right_on_rows(call->make_job, lengths_of_every_size());
    const size_t few[] = {0, 40000, 5, 0, 17000, 33000}; /* whose queue is only implied */
    require_right_on_rows(call->make_job, (row_lengths){COUNT_OF(few), few, false});
}

static void a_little_of_every_method(void) {
    for_each_call(try_every_method, true);
}

static void try_random_jobs(const kernel_call *call) {
    for (size_t i = 0; i < random_cases(call->cases); i++)
        require_right(random_trial(call, call->elements(i)));
}

static void random_jobs_in_every_view(void) {
    for_each_call(try_random_jobs, false);
}

static void try_edges(const kernel_call *call) {
    for (size_t width = 0; width < 140; width++)
        require_right_on_rows(call->make_job, even_lengths(70, width));
    for (size_t edge = 256; edge <= 65536; edge *= 2)
        for (size_t width = edge - 1; width <= edge + 1; width++)
            require_right_on_rows(call->make_job, even_lengths(3, width));
}

static void lengths_where_the_work_is_cut(void) {
    for_each_call(try_edges, true);
}

static void try_whole_groups(const kernel_call *call) {
    for (size_t i = 0; i < random_cases(4); i++) {
        require_right_on_rows(call->make_job, many_short_lengths(3 + i % 2, 1));
        require_right_on_rows(call->make_job,
                              many_short_lengths((size_t)20 << i % 4, (size_t)2 << i % 4 * 2));
    }
}

static void whole_groups_of_tiny_or_mostly_empty_rows(void) {
    for_each_call(try_whole_groups, true);
}

static void threads_and_streams_work_side_by_side(void) {
    enum { TURNS = 16 };
    trial trials[CALLERS * TURNS];
    const kernel_call *call = every_call;
    for (size_t made = 0; made < COUNT_OF(trials); call = call[1].name ? call + 1 : every_call)
        if (call->make_job)
            trials[made++] = random_trial(call, 50000);
    require_right_at_once(trials, TURNS);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_little_of_every_method),
        TEST(random_jobs_in_every_view),
        TEST(lengths_where_the_work_is_cut),
        TEST(whole_groups_of_tiny_or_mostly_empty_rows),
        TEST(threads_and_streams_work_side_by_side),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
