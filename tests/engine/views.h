/* Random rows in every view, for holding a GPU kernel against its CPU version. The same seed gives
 * the same rows, at the same addresses modulo 16, in an arena of any kind. */
#ifndef UMNEST_TESTS_ENGINE_VIEWS_H
#define UMNEST_TESTS_ENGINE_VIEWS_H

#ifdef __cplusplus
extern "C" {
#endif

#include "../kernels/fixture.h"

typedef enum layout {
    RAGGED_TABLE, /* these two have scattered rows, in reverse order */
    INT_LENGTHS,
    OFFSETS32,
    OFFSETS64,
    /* The rest take even rows only. */
    EVEN_TABLE,
    STRIDED_TABLE,
    FLAT,
    STRIDED_FLAT,
    LAYOUTS
} layout;

typedef struct row_lengths {
    size_t count;
    const size_t *of; /* valid until the next call that makes lengths */
    bool even;
} row_lengths;

row_lengths even_lengths(size_t count, size_t width);

/* About `elements` in all: even, nearly even, of every size, or a few long rows among tiny ones. */
row_lengths random_lengths(size_t elements);

/* From 0 to about 40,000, with few elements in all. Tests named a_little_... use these to reach
 * each method of a kernel in a job that is small enough for racecheck. */
row_lengths lengths_of_every_size(void);

/* One that can hold such rows. */
layout random_layout(row_lengths lengths);

/* The fixture's `rows` and `lengths` tell where the rows are, whatever its view. */
fixture lay_out_rows(um_arena *arena, layout how, um_type type, size_t element_size,
                     row_lengths lengths);

/* Whether two fixtures of the same lengths hold the same bytes in their rows. */
bool same_rows(const fixture *a, const fixture *b);

/* An arena for the CPU version, whatever kind is under test. */
um_arena *host_arena(void);

/* How many random cases to run: `usual`, times UMNEST_TEST_REPEAT if that is set. */
size_t random_cases(size_t usual);

#ifdef __cplusplus
}
#endif

#endif
