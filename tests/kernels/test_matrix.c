/* Transposes, sums and products. */
#include "fixture.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void elements_of_any_size_are_transposed(void) {
    const size_t sizes[] = {1, 3, 4, 8, 12, 16, 100},
                 shapes[][2] = {{0, 4}, {4, 0}, {1, 1}, {33, 65}, {1, 200}, {129, 2}};
    um_arena *arena = test_arena(NULL);
    for (size_t s = 0; s < COUNT_OF(sizes) * COUNT_OF(shapes); s++) {
        size_t size = sizes[s % COUNT_OF(sizes)], height = shapes[s / COUNT_OF(sizes)][0],
               width = shapes[s / COUNT_OF(sizes)][1];
        fixture in = scatter_rows(arena, UM_TYPE_OTHER, size, height, NULL, width);
        fixture out = scatter_rows(arena, UM_TYPE_OTHER, size, width, NULL, height);
        for (size_t i = 0; i < in.pool_bytes; i++)
            in.pool[i] = (char)test_random();
        for (size_t i = 0; width && i < height; i += 40)
            in.rows[i]++; /* a struct of chars may start anywhere */
        REQUIRE_OK(um_matrix_transpose(out.view, in.view, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        for (size_t i = 0; i < height * width; i++)
            REQUIRE(memcmp(out.rows[i % width] + i / width * size,
                           in.rows[i / width] + i % width * size, size) == 0);
        require_guards_intact(&out);
    }
}

/* With a stride, the rows are evenly spaced but still unaligned. */
static fixture random_matrix(um_arena *arena, um_type type, size_t height, size_t width,
                             bool strided) {
    size_t size = size_of_type(type);
    fixture matrix = scatter_rows(arena, type, size, height, NULL, width);
    for (size_t i = 0; strided && i < height; i++)
        matrix.rows[i] = matrix.pool + (1 + i * (width + 3)) * size;
    matrix.view.stride = strided ? width + 3 : 0;
    fill_rows(&matrix, 1000, 7);
    return matrix;
}

static long double entry_of(const fixture *matrix, size_t i, size_t j) {
    return number_at(matrix->view.type, matrix->rows[i], j);
}

static bool is_close(um_type type, long double value, long double exact, long double size) {
    return fabsl(value - exact) <= 8 * size * (type == UM_TYPE_FLOAT ? FLT_EPSILON : DBL_EPSILON);
}

static void matrices_are_added_and_scaled(void) {
    const size_t shapes[][2] = {{0, 3}, {3, 0}, {1, 1}, {700, 3}, {3, 1500}, {67, 129}};
    um_arena *arena = test_arena(NULL);
    for (size_t s = 0; s < 2 * COUNT_OF(shapes); s++) {
        um_type type = numeric_types[s % 2];
        size_t height = shapes[s / 2][0], width = shapes[s / 2][1];
        fixture a = random_matrix(arena, type, height, width, false),
                b = random_matrix(arena, type, height, width, false);
        fixture out = random_matrix(arena, type, height, width, false);
        REQUIRE_OK(um_matrix_add(out.view, a.view, b.view, NULL));
        REQUIRE_OK(um_matrix_scale(out.view, out.view, -0.3, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        for (size_t i = 0; i < height; i++)
            for (size_t j = 0; j < width; j++) {
                long double exact = -0.3L * (entry_of(&a, i, j) + entry_of(&b, i, j));
                REQUIRE(is_close(type, entry_of(&out, i, j), exact, fabsl(exact)));
            }
        require_guards_intact(&out);
    }
}

/* Bit n of `strides` states the stride of operand n. */
static void require_product(um_arena *arena, um_type type, const size_t *sides, unsigned strides) {
    fixture a = random_matrix(arena, type, sides[0], sides[1], strides & 1),
            b = random_matrix(arena, type, sides[1], sides[2], strides & 2);
    fixture out = random_matrix(arena, type, sides[0], sides[2], strides & 4);
    REQUIRE_OK(um_matrix_multiply(out.view, a.view, b.view, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    for (size_t i = 0; i < sides[0]; i++)
        for (size_t j = 0; j < sides[2]; j++) {
            long double exact = 0, size = 0;
            for (size_t k = 0; k < sides[1]; k++) {
                long double term = entry_of(&a, i, k) * entry_of(&b, k, j);
                exact += term;
                size += fabsl(term);
            }
            REQUIRE(is_close(type, entry_of(&out, i, j), exact, size));
        }
    require_guards_intact(&out);
}

static void products_match_the_reference(void) {
    const size_t small[][3] = {{0, 2, 2}, {2, 0, 2}, {2, 2, 0}, {1, 1, 1}, {17, 33, 5}},
                 large[] = {131, 140, 128};
    um_arena *arena = test_arena(NULL);
    for (um_type type = UM_TYPE_FLOAT; type <= UM_TYPE_DOUBLE; type++) {
        for (size_t s = 0; s < COUNT_OF(small); s++)
            require_product(arena, type, small[s], 0);
        for (unsigned strides = 0; strides < 8; strides += strides ? 2 : 1)
            require_product(arena, type, large, strides);
    }
}

static void shapes_that_do_not_fit_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    float **a = UM_MATRIX(arena, float, 3, 3), **b = UM_MATRIX(arena, float, 3, 3);
    double **wide = UM_MATRIX(arena, double, 3, 3);
    int32_t **whole = UM_MATRIX(arena, int32_t, 3, 3);
    REQUIRE_FAILS(um_matrix_multiply(UM_ROWS(b, 3, 3), UM_ROWS(a, 3, 2), UM_ROWS(a, 3, 3), NULL),
                  UM_ERROR_ARGUMENT, "b is 3 x 3 but must be 2 x 3");
    REQUIRE_FAILS(um_matrix_multiply(UM_ROWS(a, 3, 3), UM_ROWS(a, 3, 3), UM_ROWS(b, 3, 3), NULL),
                  UM_ERROR_ARGUMENT, "in place");
    REQUIRE_FAILS(um_matrix_add(UM_ROWS(wide, 3, 3), UM_ROWS(a, 3, 3), UM_ROWS(b, 3, 3), NULL),
                  UM_ERROR_ARGUMENT, "out has another element type");
    REQUIRE_FAILS(um_matrix_scale(UM_ROWS(whole, 3, 3), UM_ROWS(whole, 3, 3), 2, NULL),
                  UM_ERROR_ARGUMENT, "float or double");
    REQUIRE_FAILS(um_matrix_transpose(UM_ROWS(b, 3, 2), UM_ROWS(a, 3, 2), NULL), UM_ERROR_ARGUMENT,
                  "must be 2 x 3");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(elements_of_any_size_are_transposed),
        TEST(matrices_are_added_and_scaled),
        TEST(products_match_the_reference),
        TEST(shapes_that_do_not_fit_are_refused),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
