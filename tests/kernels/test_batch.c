/* Batches of products: what the random jobs of test_calls.c, with their small whole numbers, do
 * not reach. */
#include "driver.h"

#include <math.h>

typedef struct matrix {
    int width, height;
    void *elements;
} matrix;

typedef struct batch {
    um_arena *arena;
    um_type type;
    size_t count;
    matrix *out, *a, *b;
    int64_t *misfit;
} batch;

enum { UNTOUCHED = 12345 };

/* The element after the last is a guard. */
static matrix make_matrix(const batch *pairs, int height, int width, bool unaligned,
                          bool is_output) {
    size_t count = (size_t)height * (size_t)width, size = size_of_type(pairs->type);
    char *memory = um_malloc(pairs->arena, (count + 2) * size);
    REQUIRE(memory);
    matrix made = {width, height, memory + (unaligned ? size : 0)};
    for (size_t i = 0; i <= count; i++)
        set_number(pairs->type, made.elements, i,
                   is_output || i == count ? UNTOUCHED : (int)test_below(19) - 9);
    return made;
}

static batch make_batch(um_type type, size_t count, size_t longest, int multiple, bool unaligned) {
    batch pairs = {.arena = test_arena(NULL), .type = type, .count = count};
    pairs.out = um_calloc(pairs.arena, 3 * count, sizeof(matrix));
    pairs.misfit = um_calloc(pairs.arena, 1, sizeof(int64_t));
    REQUIRE(pairs.out && pairs.misfit);
    pairs.a = pairs.out + count;
    pairs.b = pairs.a + count;
    for (size_t i = 0; i < count; i++) {
        int height = (int)test_below(longest + 1),
            depth = (int)test_below(longest + 1) / multiple * multiple;
        int width = (int)test_below(longest + 1) / multiple * multiple;
        pairs.a[i] = make_matrix(&pairs, height, depth, unaligned && test_below(2), false);
        pairs.b[i] = make_matrix(&pairs, depth, width, unaligned && test_below(2), false);
        pairs.out[i] = make_matrix(&pairs, height, width, unaligned && test_below(2), true);
    }
    return pairs;
}

static int64_t multiply(const batch *p) {
    if (p->type == UM_TYPE_FLOAT)
        REQUIRE_OK(um_multiply_float_batch((um_float_matrix *)p->out, (um_float_matrix *)p->a,
                                           (um_float_matrix *)p->b, p->count, p->misfit, NULL));
    else
        REQUIRE_OK(um_multiply_double_batch((um_double_matrix *)p->out, (um_double_matrix *)p->a,
                                            (um_double_matrix *)p->b, p->count, p->misfit, NULL));
    REQUIRE_OK(um_to_host(p->arena, NULL));
    return *p->misfit;
}

static void require_product(const batch *p, size_t pair) {
    size_t height = (size_t)p->a[pair].height, depth = (size_t)p->a[pair].width,
           width = (size_t)p->b[pair].width;
    for (size_t i = 0; i < height * width; i++) {
        long double exact = 0;
        for (size_t k = 0; k < depth; k++)
            exact += number_at(p->type, p->a[pair].elements, i / width * depth + k) *
                     number_at(p->type, p->b[pair].elements, k * width + i % width);
        REQUIRE(number_at(p->type, p->out[pair].elements, i) == exact);
    }
    REQUIRE(number_at(p->type, p->out[pair].elements, height * width) == UNTOUCHED);
}

static void products_of_all_sizes_are_exact(void) {
    const size_t mixes[][2] = {{0, 0}, {1, 4}, {900, 2}, {500, 16}, {200, 40}, {30, 100}};
    for (size_t i = 0; i < 6 * COUNT_OF(mixes); i++) {
        batch pairs = make_batch(numeric_types[i % 2], mixes[i / 6][0], mixes[i / 6][1],
                                 i % 3 ? 4 : 1, i % 3 == 2);
        CU_ASSERT_EQUAL(multiply(&pairs), -1);
        for (size_t pair = 0; pair < pairs.count; pair++)
            require_product(&pairs, pair);
    }
}

/* With this many pairs, a warp takes several. */
static void many_pairs_with_a_few_large_ones(void) {
    batch pairs = make_batch(UM_TYPE_FLOAT, 150000, 5, 1, false);
    for (size_t i = 0; i < pairs.count; i += 1 + test_below(3000)) {
        pairs.a[i] = make_matrix(&pairs, 35, 20, false, false);
        pairs.b[i] = make_matrix(&pairs, 20, 17, false, false);
        pairs.out[i] = make_matrix(&pairs, 35, 17, false, true);
    }
    CU_ASSERT_EQUAL(multiply(&pairs), -1);
    for (size_t pair = 0; pair < pairs.count; pair++)
        require_product(&pairs, pair);
}

static void the_first_misfit_is_reported_and_the_rest_is_done(void) {
    batch pairs = make_batch(UM_TYPE_DOUBLE, 100, 30, 1, true);
    pairs.a[41].width += 1000000;
    pairs.out[60].height++;
    pairs.a[70].height = pairs.out[70].height = -1;
    pairs.a[80] = pairs.b[80] = (matrix){1, 1, NULL};
    pairs.out[80].width = pairs.out[80].height = 1;
    CU_ASSERT_EQUAL(multiply(&pairs), 41);
    for (size_t pair = 0; pair < pairs.count; pair++)
        if (pair == 41 || pair == 60 || pair == 70 || pair == 80)
            REQUIRE(number_at(pairs.type, pairs.out[pair].elements, 0) == UNTOUCHED);
        else
            require_product(&pairs, pair);
}

static void batches_of_every_side_are_right(void) {
    for (int side = 1; side <= 70; side++)
        for (size_t t = 0; t < 2; t++) {
            const job_shape shape = {.type = numeric_types[t],
                                     .pairs = 2 + random_cases(30000) / (size_t)(side * side),
                                     .side = side};
            require_right(start_trial(batch_job, &shape, NULL));
        }
}

/* The results, left factors and right factors of `count` pairs. */
static um_float_matrix *describe(um_arena *arena, size_t count) {
    um_float_matrix *matrices = um_calloc(arena, 3 * count, sizeof *matrices);
    REQUIRE(matrices);
    return matrices;
}

static int64_t multiply_floats(um_arena *arena, const um_float_matrix *pairs, size_t count) {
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
        REQUIRE(multiply_floats(arena, pair, 1) == -1);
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
        REQUIRE(multiply_floats(arena, pair, 1) == -1);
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
    REQUIRE(multiply_floats(arena, pairs, COUNT) == LATE);
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT; i++)
        wrong += results[i] != (i == LATE ? 0 : 2 * factors[i % 2]);
    REQUIRE(wrong == 0);
    pairs[EARLY].width = 2;
    REQUIRE(multiply_floats(arena, pairs, COUNT) == EARLY);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(products_of_all_sizes_are_exact),
        TEST(many_pairs_with_a_few_large_ones),
        TEST(the_first_misfit_is_reported_and_the_rest_is_done),
        TEST(batches_of_every_side_are_right),
        TEST(the_identity_keeps_every_digit),
        TEST(infinities_reach_only_their_rows_and_columns),
        TEST(the_first_misfit_is_found_among_millions),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
