/* Awkward rows for the kernels, in every view: unaligned, out of order, with guard bytes between
 * them. The same seed gives the same rows, at the same addresses modulo 16, in any kind of arena.
 */
#ifndef UMNEST_TESTS_KERNELS_FIXTURE_H
#define UMNEST_TESTS_KERNELS_FIXTURE_H

#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fixture {
    um_rows view;
    char **rows;
    size_t *lengths;
    char *pool;
    size_t pool_bytes;
} fixture;

typedef struct profile {
    size_t count;
    size_t lengths[1024];
} profile;

extern const um_type numeric_types[6];
size_t size_of_type(um_type type);
bool is_unsigned(um_type type);
um_type result_type(um_type type, um_reduction reduction);

/* Empty rows, rows on both sides of every power of two, a few long ones, and many tiny ones. */
void uneven_profile(profile *lengths);

/* With NULL lengths the rows are even. The elements start as guard bytes. */
fixture scatter_rows(um_arena *arena, um_type type, size_t element_size, size_t count,
                     const size_t *lengths, size_t width);

/* Overwrites the rows, then requires that the pool holds nothing but guard bytes. */
void require_guards_intact(const fixture *rows);

long double number_at(um_type type, const void *array, size_t index);
void set_number(um_type type, void *array, size_t index, long double value);

/* Whole numbers in [-range, range], over `divisor` for the real types. Unsigned types get
 * [0, 2 * range]. */
void fill_rows(const fixture *rows, int64_t range, int divisor);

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
/* Enough rows that a GPU's warps take whole groups. One in `one_in` has up to `longest` elements,
 * and the others none. They last until the next call. */
row_lengths many_short_lengths(size_t longest, size_t one_in);

/* One that can hold such rows. */
layout random_layout(row_lengths lengths);

/* The fixture's `rows` and `lengths` tell where the rows are, whatever its view. */
fixture lay_out_rows(um_arena *arena, layout how, um_type type, size_t element_size,
                     row_lengths lengths);

/* Whether two fixtures of the same lengths hold the same bytes in their rows. */
bool same_rows(const fixture *a, const fixture *b);

/* How many random cases to run: `usual`, times UMNEST_TEST_REPEAT if that is set. */
size_t random_cases(size_t usual);

#ifdef __cplusplus
}
#endif

#endif
