/* um_copy_rows, between any two views, for elements of many sizes and alignments. */
#include "jobs.h"

#include <stdlib.h>
#include <string.h>

static um_status copy(const job *self, um_stream stream) {
    return um_copy_rows(self->copy.to.view, self->copy.from.view, stream);
}

/* What follows the copy in a row of the target must still be guard bytes. */
static void check(const job *done) {
    fixture written = done->copy.to;
    written.lengths = done->copy.from.lengths;
    REQUIRE(same_rows(&done->copy.from, &written));
    require_guards_intact(&written);
    require_guards_intact(&done->copy.from);
}

static fixture lay_out_target(um_arena *arena, size_t size, row_lengths lengths) {
    const size_t padding = test_below(2) ? 0 : 1 + test_below(4);
    size_t *padded = malloc((lengths.count + 1) * sizeof *padded);
    REQUIRE(padded);
    for (size_t i = 0; i < lengths.count; i++)
        padded[i] = lengths.of[i] + (lengths.even ? padding : test_below(padding + 1));
    lengths.of = padded;
    const fixture made = lay_out_rows(arena, random_layout(lengths), UM_TYPE_OTHER, size, lengths);
    free(padded);
    return made;
}

job copy_job(um_arena *arena, const job_shape *shape) {
    static const size_t sizes[] = {1, 1, 2, 3, 4, 4, 8, 12, 16, 48};
    const size_t size =
        shape->element_size ? shape->element_size : sizes[test_below(COUNT_OF(sizes))];
    job made = {.run = copy, .check = check};
    made.copy.from =
        lay_out_rows(arena, random_layout(shape->lengths), UM_TYPE_OTHER, size, shape->lengths);
    made.copy.to = lay_out_target(arena, size, shape->lengths);
    uint64_t bits = test_random();
    for (size_t i = 0; i < shape->lengths.count; i++)
        for (size_t j = 0; j < shape->lengths.of[i] * size; j++)
            made.copy.from.rows[i][j] = (char)((bits = bits * 6364136223846793005U + 1) >> 56);
    add_output(&made, made.copy.to.pool, made.copy.to.pool_bytes);
    return made;
}
