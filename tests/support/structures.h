/* Structures and helpers that several of these tests use. */
#ifndef UMNEST_TESTS_STRUCTURES_H
#define UMNEST_TESTS_STRUCTURES_H

#include "harness.h"

#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ragged {
    int count;
    int *lengths;
    float **rows;
} ragged;

typedef struct node {
    struct node *next, *previous;
    int64_t value;
} node;

typedef struct tree {
    struct tree *child[2], *parent;
    int key;
} tree;

typedef struct span {
    int64_t count;
    double *values;
} span;

um_shape ragged_shape, node_shape, tree_shape, span_shape;

/* For an object that is one `char *`. */
um_shape word_shape;

/* Zeroed ordinary memory that touches no other allocation, and lasts until the program ends. */
void *ordinary(size_t count, size_t size);

/* Row i has i % 5 elements, and element j is 100 * i + j. */
ragged *make_ragged(int count);

/* Doubly linked, within one array, with values from 0. */
node *make_ring(size_t count);

/* A balanced search tree of the keys from `low` up to, but not with, `high`. */
tree *make_tree(int low, int high, tree *parent);

/* Clones, and requires that the clone passes the check and takes what um_clone_bytes says. */
void *checked_clone(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
                    const void *context);

/* To the device and back. On the double `kernel` runs in between; elsewhere, afterwards. */
void run_as_kernel(um_arena *arena, void (*kernel)(void *), void *argument);
void round_trip(um_arena *arena);

/* Read and write one pointer in an arena, on either side. */
void *peek(um_arena *arena, const void *field);
void poke(um_arena *arena, void *field, const void *value);

um_arena_stats stats_of(um_arena *arena);

/* The latest failure has this status, and its message starts with these words. */
bool error_starts(um_status status, const char *words);

void fill_randomly(void *bytes, size_t count);

#ifdef __cplusplus
}
#endif

#endif
