/* Which moves zero an output arena. */
#include "harness.h"

typedef struct scene {
    um_arena *output;
    um_rows input;
    float *sum, *most;
} scene;

static scene make_scene(void) {
    float *values = um_calloc(test_arena(NULL), 2, sizeof *values);
    scene s = {.output = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT}),
               .input = UM_FLAT_ROWS(values, 1, 2)};
    s.sum = um_malloc(s.output, sizeof *s.sum);
    s.most = um_malloc(s.output, sizeof *s.most);
    REQUIRE(values && s.sum && s.most);
    values[0] = 1, values[1] = *s.most = 2;
    return s;
}

static void run(const scene *s, um_rows rows, um_reduction reduction, float *result) {
    REQUIRE_OK(um_reduce_rows(rows, reduction, result, NULL));
    REQUIRE_OK(um_to_host(s->output, NULL));
}

static void a_kernel_zeroes_it_only_before_it_has_results(void) {
    const scene s = make_scene();
    run(&s, s.input, UM_REDUCE_SUM, s.sum);
    REQUIRE(*s.sum == 3 && *s.most == 0);
    run(&s, s.input, UM_REDUCE_MAX, s.most);
    REQUIRE(*s.sum == 3 && *s.most == 2);
    run(&s, UM_FLAT_ROWS(s.sum, 1, 1), UM_REDUCE_MAX, s.most); /* so results may be read too */
    REQUIRE(*s.sum == 3 && *s.most == 3);
}

static void an_explicit_move_always_zeroes_it(void) {
    const scene s = make_scene();
    run(&s, s.input, UM_REDUCE_SUM, s.sum);
    REQUIRE_OK(um_to_device(s.output, NULL));
    run(&s, s.input, UM_REDUCE_MAX, s.most);
    REQUIRE(*s.sum == 0 && *s.most == 2);
}

static void a_reset_starts_it_afresh(void) {
    const scene s = make_scene();
    run(&s, s.input, UM_REDUCE_SUM, s.sum);
    REQUIRE_OK(um_arena_reset(s.output));
    float *pair = um_malloc(s.output, 2 * sizeof *pair);
    REQUIRE(pair);
    pair[1] = 5;
    REQUIRE_FAILS(um_reduce_rows(UM_FLAT_ROWS(pair + 1, 1, 1), UM_REDUCE_SUM, pair, NULL),
                  UM_ERROR_ARGUMENT, "would zero it");
    run(&s, s.input, UM_REDUCE_SUM, pair);
    REQUIRE(pair[0] == 3 && pair[1] == 0);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_kernel_zeroes_it_only_before_it_has_results),
                                 TEST(an_explicit_move_always_zeroes_it),
                                 TEST(a_reset_starts_it_afresh)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
