/* What random batches of small whole numbers cannot show. */
#include "../kernels/fixture.h"

#include <math.h>

/* The results, left factors and right factors of `count` pairs. */
static um_float_matrix *describe(um_arena *arena, size_t count) {
    um_float_matrix *matrices = um_calloc(arena, 3 * count, sizeof *matrices);
    REQUIRE(matrices);
    return matrices;
}

static int64_t multiply(um_arena *arena, const um_float_matrix *pairs, size_t count) {
    int64_t *first_misfit = um_calloc(arena, 1, sizeof *first_misfit);
    REQUIRE(first_misfit);
    REQUIRE_OK(um_multiply_float_batch(pairs, pairs + count, pairs + 2 * count, count, first_misfit,
                                       NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    return *first_misfit;
}

static um_float_matrix *one_square_pair(um_arena *arena, int side) {
    um_float_matrix *pair = describe(arena, 1);
    for (size_t i = 0; i < 3; i++) {
        pair[i] = (um_float_matrix){side, side,
                                    um_calloc(arena, (size_t)side * (size_t)side, sizeof(float))};
        REQUIRE(pair[i].elements);
    }
    return pair;
}

static const int SIDES[] = {5, 32, 101};

/* The exponents reach down to numbers that are not normal. */
static void the_identity_keeps_every_digit(void) {
    for (size_t s = 0; s < COUNT_OF(SIDES); s++) {
        um_arena *arena = test_arena(NULL);
        const int side = SIDES[s];
        um_float_matrix *pair = one_square_pair(arena, side);
        for (int i = 0; i < side * side; i++) {
            pair[1].elements[i] = ldexpf((float)test_below(1 << 24), (int)test_below(250) - 160);
            pair[2].elements[i] = (float)(i / side == i % side);
        }
        REQUIRE(multiply(arena, pair, 1) == -1);
        for (int i = 0; i < side * side; i++)
            REQUIRE(pair[0].elements[i] == pair[1].elements[i]);
    }
}

/* Padding that met an infinity would make a NaN. */
static void infinities_reach_only_their_rows_and_columns(void) {
    for (size_t s = 0; s < COUNT_OF(SIDES); s++) {
        um_arena *arena = test_arena(NULL);
        const int side = SIDES[s], last = side - 1;
        um_float_matrix *pair = one_square_pair(arena, side);
        for (int i = 0; i < side * side; i++)
            pair[1].elements[i] = pair[2].elements[i] = 1;
        pair[1].elements[side] = pair[2].elements[last * side + last] = INFINITY;
        REQUIRE(multiply(arena, pair, 1) == -1);
        for (int i = 0; i < side * side; i++)
            REQUIRE(pair[0].elements[i] ==
                    (i / side == 1 || i % side == last ? INFINITY : (float)side));
    }
}

/* A GPU takes such a batch in two slices. */
static void the_first_misfit_is_found_among_millions(void) {
    enum { COUNT = (1 << 23) + 1000, LATE = COUNT - 10, EARLY = 77 };
    um_arena *arena = test_arena(NULL);
    um_float_matrix *pairs = describe(arena, COUNT);
    float *results = um_calloc(arena, COUNT, sizeof *results),
          *factors = um_calloc(arena, 2, sizeof *factors);
    REQUIRE(results && factors);
    factors[0] = 2, factors[1] = 3;
    for (size_t i = 0; i < COUNT; i++) {
        pairs[i] = (um_float_matrix){1, 1, results + i};
        pairs[COUNT + i] = (um_float_matrix){1, 1, factors};
        pairs[2 * (size_t)COUNT + i] = (um_float_matrix){1, 1, factors + i % 2};
    }
    pairs[LATE].width = 2;
    REQUIRE(multiply(arena, pairs, COUNT) == LATE);
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT; i++)
        wrong += results[i] != (i == LATE ? 0 : 2 * factors[i % 2]);
    REQUIRE(wrong == 0);
    pairs[EARLY].width = 2;
    REQUIRE(multiply(arena, pairs, COUNT) == EARLY);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(the_identity_keeps_every_digit),
                                 TEST(infinities_reach_only_their_rows_and_columns),
                                 TEST(the_first_misfit_is_found_among_millions)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
