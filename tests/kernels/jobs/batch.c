/* Random batches: of one shape or of many, adjoining, aligned or scattered, with a few large, empty
 * and misfit pairs among them. */
#include "jobs.h"

#include <string.h>

enum { SPOTS = 20, VECTOR_BYTES = 16 };
enum { HEIGHT, DEPTH, WIDTH, SIDES };

typedef enum spacing { ADJOINING, ALIGNED, SCATTERED, SPACINGS } spacing;

static um_status multiply(const job *self, um_stream stream) {
    const um_float_matrix *out = self->batch.pairs, *a = out + self->batch.count,
                          *b = a + self->batch.count;
    if (self->type == UM_TYPE_FLOAT)
        return um_multiply_float_batch(out, a, b, self->batch.count, self->batch.first_misfit,
                                       stream);
    return um_multiply_double_batch((const um_double_matrix *)out, (const um_double_matrix *)a,
                                    (const um_double_matrix *)b, self->batch.count,
                                    self->batch.first_misfit, stream);
}

static long double entry(const job *self, um_float_matrix matrix, size_t i, size_t j) {
    return number_at(self->type, matrix.elements, i * (size_t)matrix.width + j);
}

static void check(const job *self) {
    REQUIRE(*self->batch.first_misfit == self->batch.expected_misfit);
    for (int spot = 0; spot < SPOTS; spot++) {
        const um_float_matrix *pair = self->batch.pairs + test_below(self->batch.count);
        const um_float_matrix out = pair[0], a = pair[self->batch.count],
                              b = pair[2 * self->batch.count];
        if (a.width != b.height || !out.height || !out.width)
            continue;
        const size_t i = test_below((size_t)out.height), j = test_below((size_t)out.width);
        long double sum = 0;
        for (size_t k = 0; k < (size_t)a.width; k++)
            sum += entry(self, a, i, k) * entry(self, b, k, j);
        REQUIRE(entry(self, out, i, j) == sum);
    }
}

static size_t area_of(um_float_matrix matrix) {
    return (size_t)matrix.height * (size_t)matrix.width;
}

/* Gives the matrices their elements, in one pool. The gaps of an input's pool read as NaN, which
 * would show in any sum that took them in. */
static fixture place(um_arena *arena, um_type type, um_float_matrix *matrices, size_t count,
                     spacing how) {
    const size_t size = size_of_type(type);
    fixture made = {.pool_bytes = 2 * VECTOR_BYTES};
    for (size_t i = 0; i < count; i++)
        made.pool_bytes += area_of(matrices[i]) * size + (how == ADJOINING ? 0 : 2 * VECTOR_BYTES);
    made.pool = um_malloc(arena, made.pool_bytes);
    REQUIRE(made.pool);
    memset(made.pool, 0xff, made.pool_bytes);
    size_t used = test_below(2) * size;
    for (size_t i = 0; i < count; i++) {
        if (how == ALIGNED)
            used = (used + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES;
        else if (how == SCATTERED)
            used += test_below(4) * size;
        matrices[i].elements = (float *)(made.pool + used);
        fill_whole_numbers(type, made.pool + used, area_of(matrices[i]));
        used += area_of(matrices[i]) * size;
    }
    return made;
}

static job empty_batch(um_arena *arena, um_type type, size_t count) {
    job made = {.run = multiply,
                .check = check,
                .zeros_are_equal = true,
                .type = type,
                .batch.count = count};
    made.batch.pairs = um_calloc(arena, 3 * count, sizeof *made.batch.pairs);
    made.batch.first_misfit = um_calloc(arena, 1, sizeof *made.batch.first_misfit);
    made.batch.expected_misfit = -1;
    REQUIRE(made.batch.pairs && made.batch.first_misfit);
    return made;
}

static void set_sides(const job *self, size_t pair, const int sides[SIDES]) {
    self->batch.pairs[pair] = (um_float_matrix){sides[WIDTH], sides[HEIGHT], NULL};
    self->batch.pairs[self->batch.count + pair] =
        (um_float_matrix){sides[DEPTH], sides[HEIGHT], NULL};
    self->batch.pairs[2 * self->batch.count + pair] =
        (um_float_matrix){sides[WIDTH], sides[DEPTH], NULL};
}

static void place_all(um_arena *arena, job *self, spacing how) {
    const fixture out = place(arena, self->type, self->batch.pairs, self->batch.count, how);
    add_output(self, out.pool, out.pool_bytes);
    (void)place(arena, self->type, self->batch.pairs + self->batch.count, self->batch.count, how);
    (void)place(arena, self->type, self->batch.pairs + 2 * self->batch.count, self->batch.count,
                how);
}

static job square_batch(um_arena *arena, um_type type, size_t count, int side) {
    job made = empty_batch(arena, type, count);
    for (size_t pair = 0; pair < count; pair++)
        set_sides(&made, pair, (int[SIDES]){side, side, side});
    place_all(arena, &made, ADJOINING);
    return made;
}

/* One side is long, or empty, or all are somewhat long. */
static void make_odd(int sides[SIDES]) {
    const size_t kind = test_below(3);
    for (int s = 0; kind == 0 && s < SIDES; s++)
        sides[s] = 30 + (int)test_below(120);
    if (kind > 0)
        sides[test_below(SIDES)] = kind == 1 ? 0 : (int)random_side(3000);
}

static job random_batch(um_arena *arena, size_t elements) {
    const size_t longest = 1 + random_side(80), count = 1 + elements / (longest * longest + 8);
    const spacing how = (spacing)test_below(SPACINGS);
    const bool mixed = test_below(2), has_odd_pairs = !test_below(3);
    const int multiple = how == ALIGNED && test_below(4) ? 4 : 1;
    job made = empty_batch(arena, numeric_types[test_below(2)], count);
    int usual[SIDES] = {0}, sides[SIDES];
    for (size_t pair = 0; pair < count; pair++) {
        for (int s = 0; s < SIDES && (mixed || pair == 0); s++)
            usual[s] = (int)(longest - test_below(mixed ? longest : longest / 2));
        memcpy(sides, usual, sizeof sides);
        if (has_odd_pairs && test_below(count) < 3)
            make_odd(sides);
        for (int s = DEPTH; s <= WIDTH; s++)
            sides[s] = (sides[s] + multiple - 1) / multiple * multiple;
        set_sides(&made, pair, sides);
    }
    place_all(arena, &made, how);
    for (size_t pair = count; has_odd_pairs && pair-- > 0;)
        if (test_below(count) == 0) {
            made.batch.pairs[count + pair].width++;
            made.batch.expected_misfit = (int64_t)pair;
        }
    return made;
}

job batch_job(um_arena *arena, const job_shape *shape) {
    return shape->type == UM_TYPE_OTHER
               ? random_batch(arena, shape->elements)
               : square_batch(arena, shape->type, shape->pairs, shape->side);
}
