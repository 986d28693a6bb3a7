/* Random matrix calls. The same seed makes the same job in an arena of any kind. Numbers are small
 * and whole, so that a product is exact in any order of adding. */
#ifndef UMNEST_TESTS_MATRICES_JOBS_H
#define UMNEST_TESTS_MATRICES_JOBS_H

#include "../engine/views.h"

typedef struct job job;
struct job {
    um_status (*run)(const job *self, um_stream stream);
    /* Holds some elements of the result, picked at random, against the call's definition. */
    void (*spot_check)(const job *self);
    um_type type;
    fixture out, a, b; /* for a batch, only the pools; out.pool holds all that the call may write */

    um_float_matrix *pairs; /* of a batch: `count` results, left factors, then right factors */
    size_t count;
    int64_t *first_misfit, expected_misfit;
};

/* No matrix, or side of a batch, has many more than `elements`. */
typedef job job_maker(um_arena *arena, size_t elements);
job_maker random_transpose, random_sum, random_product, random_batch;

/* `count` products of side x side matrices that adjoin. */
job square_batch(um_arena *arena, um_type type, size_t count, int side);

/* From 1 to `most`, and as often short as long. */
size_t random_side(size_t most);

void fill_whole_numbers(um_type type, void *array, size_t count);

#endif
