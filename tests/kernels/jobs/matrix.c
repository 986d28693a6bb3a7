/* Random transposes, sums, multiples and products, with each operand in a view of its own. */
#include "jobs.h"

#include <string.h>

enum { SPOTS = 20, FACTOR = -3 };

size_t random_side(size_t most) {
    size_t limit = most;
    for (size_t halvings = test_below(12); halvings > 0 && limit > 3; halvings--)
        limit /= 2;
    return 1 + test_below(limit);
}

void fill_whole_numbers(um_type type, void *array, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const int number = (int)(test_random() % 16) - 8;
        if (type == UM_TYPE_FLOAT)
            ((float *)array)[i] = (float)number;
        else
            ((double *)array)[i] = number;
    }
}

/* LAYOUTS stands for any. The rows of a table without a stride are shuffled. */
static fixture random_matrix(um_arena *arena, layout how, um_type type, size_t element_size,
                             size_t height, size_t width) {
    if (how == LAYOUTS)
        how = (layout)(EVEN_TABLE + test_below(LAYOUTS - EVEN_TABLE));
    fixture made = lay_out_rows(arena, how, type, element_size, even_lengths(height, width));
    for (size_t i = 1; how == EVEN_TABLE && i < height; i++) {
        const size_t other = test_below(i + 1);
        char *held = made.rows[i];
        made.rows[i] = made.rows[other];
        made.rows[other] = held;
    }
    for (size_t i = 0; type != UM_TYPE_OTHER && i < height; i++)
        fill_whole_numbers(type, made.rows[i], width);
    return made;
}

static long double entry(const job *self, const fixture *matrix, size_t i, size_t j) {
    return number_at(self->type, matrix->rows[i], j);
}

static um_status transpose(const job *self, um_stream stream) {
    return um_matrix_transpose(self->matrix.out.view, self->matrix.a.view, stream);
}

static void check_transpose(const job *self) {
    const size_t size = self->matrix.a.view.element_size;
    for (int spot = 0; spot < SPOTS; spot++) {
        const size_t i = test_below(self->matrix.a.view.count),
                     j = test_below(self->matrix.a.view.width);
        REQUIRE(memcmp(self->matrix.out.rows[j] + i * size, self->matrix.a.rows[i] + j * size,
                       size) == 0);
    }
}

job transpose_job(um_arena *arena, const job_shape *shape) {
    const size_t sizes[] = {1, 2, 3, 4, 4, 4, 8, 8, 8, 12, 16, 24, 100};
    const size_t size = sizes[test_below(COUNT_OF(sizes))], room = 1 + 4 * shape->elements / size;
    const size_t one = test_below(3) ? random_side(300) : 256 + test_below(100);
    const size_t other = 1 + room / one / (test_below(4) ? 1 : random_side(1000));
    const size_t height = test_below(2) ? one : other, width = one + other - height;
    job made = {.run = transpose, .check = check_transpose};
    made.matrix.a = random_matrix(arena, LAYOUTS, UM_TYPE_OTHER, size, height, width);
    made.matrix.out = random_matrix(arena, LAYOUTS, UM_TYPE_OTHER, size, width, height);
    for (size_t i = 0; i < made.matrix.a.pool_bytes; i++)
        made.matrix.a.pool[i] = (char)test_random();
    /* A struct of chars may start anywhere. */
    if (made.matrix.a.view.table == made.matrix.a.rows && !made.matrix.a.view.stride)
        made.matrix.a.rows[test_below(height)] += test_below(2);
    else if (made.matrix.a.view.table == made.matrix.a.rows[0] && !test_below(4)) {
        for (size_t i = 0; i < height; i++)
            made.matrix.a.rows[i]++;
        made.matrix.a.view.table = made.matrix.a.rows[0];
    }
    add_output(&made, made.matrix.out.pool, made.matrix.out.pool_bytes);
    return made;
}

static um_status add(const job *self, um_stream stream) {
    return um_matrix_add(self->matrix.out.view, self->matrix.a.view, self->matrix.b.view, stream);
}

static um_status scale(const job *self, um_stream stream) {
    return um_matrix_scale(self->matrix.out.view, self->matrix.a.view, FACTOR, stream);
}

/* `out` starts as a copy of `a`. */
static um_status add_in_place(const job *self, um_stream stream) {
    return um_matrix_add(self->matrix.out.view, self->matrix.out.view, self->matrix.b.view, stream);
}

static void check_sum(const job *self) {
    for (int spot = 0; spot < SPOTS; spot++) {
        const size_t i = test_below(self->matrix.a.view.count),
                     j = test_below(self->matrix.a.view.width);
        const long double a = entry(self, &self->matrix.a, i, j),
                          b = entry(self, &self->matrix.b, i, j);
        REQUIRE(entry(self, &self->matrix.out, i, j) == (self->run == scale ? FACTOR * a : a + b));
    }
}

job add_job(um_arena *arena, const job_shape *shape) {
    um_status (*const runs[])(const job *, um_stream) = {add, scale, add_in_place};
    job made = {
        .run = runs[test_below(COUNT_OF(runs))], .check = check_sum, .zeros_are_equal = true};
    made.type = numeric_types[test_below(2)];
    const size_t size = size_of_type(made.type),
                 width = random_side(test_below(2) ? 99 : shape->elements);
    const size_t height = 1 + test_below(shape->elements / width);
    const layout how = test_below(4) ? LAYOUTS : FLAT;
    made.matrix.a = random_matrix(arena, how, made.type, size, height, width);
    made.matrix.b = random_matrix(arena, how, made.type, size, height, width);
    made.matrix.out = random_matrix(arena, how, made.type, size, height, width);
    for (size_t i = 0; made.run == add_in_place && i < height; i++)
        memcpy(made.matrix.out.rows[i], made.matrix.a.rows[i], width * size);
    add_output(&made, made.matrix.out.pool, made.matrix.out.pool_bytes);
    return made;
}

static um_status multiply(const job *self, um_stream stream) {
    return um_matrix_multiply(self->matrix.out.view, self->matrix.a.view, self->matrix.b.view,
                              stream);
}

static void check_product(const job *self) {
    for (int spot = 0; spot < SPOTS; spot++) {
        const size_t i = test_below(self->matrix.out.view.count),
                     j = test_below(self->matrix.out.view.width);
        long double sum = 0;
        for (size_t k = 0; k < self->matrix.a.view.width; k++)
            sum += entry(self, &self->matrix.a, i, k) * entry(self, &self->matrix.b, k, j);
        REQUIRE(entry(self, &self->matrix.out, i, j) == sum);
    }
}

job multiply_job(um_arena *arena, const job_shape *shape) {
    /* Three such sides, or such a depth, send a product to cuBLAS. */
    enum { BLAS_SIDE = 129, BLAS_DEPTH = 256 };
    const bool large = shape->elements >= BLAS_SIDE * BLAS_SIDE && test_below(3);
    size_t sides[3];
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        sides[i] = large ? BLAS_SIDE + test_below(40) : random_side(BLAS_SIDE - 1);
    if (!large && !test_below(4))
        sides[1] += BLAS_DEPTH;
    job made = {.run = multiply, .check = check_product, .zeros_are_equal = true};
    made.type = numeric_types[test_below(2)];
    const size_t size = size_of_type(made.type);
    made.matrix.a = random_matrix(arena, LAYOUTS, made.type, size, sides[0], sides[1]);
    made.matrix.b = random_matrix(arena, LAYOUTS, made.type, size, sides[1], sides[2]);
    made.matrix.out = random_matrix(arena, LAYOUTS, made.type, size, sides[0], sides[2]);
    add_output(&made, made.matrix.out.pool, made.matrix.out.pool_bytes);
    return made;
}
