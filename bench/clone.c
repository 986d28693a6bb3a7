/* clone/rows, clone/tree and clone/tree-one-way. The loops written by hand know the size ahead, and
 * fill one block of the same standing arena. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

typedef struct node {
    struct node *left, *right;
    uint64_t key;
} node;

typedef struct job {
    um_arena *arena;
    size_t count, width;
    um_clone_options options;
    void *original, *copy;
} job;

static void empty_arena(void *state) {
    MUST(um_arena_reset(((job *)state)->arena) == UM_OK);
}

static void clone_rows(void *state) {
    job *j = state;
    MUST(j->copy = um_clone(j->arena, j->original, j->count, sizeof(float *), bench_row_shape,
                            &j->width));
}

static void copy_rows(void *state) {
    job *j = state;
    float **from = j->original, **to = j->copy = um_malloc(j->arena, j->count * sizeof *to);
    float *elements = um_malloc(j->arena, j->count * j->width * sizeof *elements);
    MUST(to && elements);
    for (size_t i = 0; i < j->count; i++)
        to[i] = memcpy(elements + i * j->width, from[i], j->width * sizeof *elements);
}

static double time_rows(job *j, bench_step *work) {
    double ms = bench_time(empty_arena, work, j);
    float **from = j->original, **to = j->copy;
    for (size_t i = 0; i < j->count; i++)
        MUST(to[i] != from[i] && !memcmp((char *)to[i], (char *)from[i], j->width * sizeof **to));
    return ms;
}

static void bench_clone_rows(const bench_case *self) {
    job j = {.arena = bench_host_arena(), .count = 1000000 * bench_scale(), .width = 64};
    j.original = bench_make_rows(j.count, j.width);
    double ours = time_rows(&j, clone_rows);
    bench_report(self, ours, "by-hand", time_rows(&j, copy_rows));
    bench_free_rows(j.original, j.count);
    um_arena_destroy(j.arena);
}

static void node_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_STRUCTS(walk, n->left, 1, node_shape, context);
    UM_STRUCTS(walk, n->right, 1, node_shape, context);
}

static void clone_tree(void *state) {
    job *j = state;
    MUST(j->copy =
             um_clone_with(j->arena, j->original, 1, sizeof(node), node_shape, NULL, &j->options));
}

static node *copy_nodes(const node *from, node **next) {
    if (!from)
        return NULL;
    node *to = (*next)++;
    to->key = from->key;
    to->left = copy_nodes(from->left, next);
    to->right = copy_nodes(from->right, next);
    return to;
}

static void copy_tree(void *state) {
    job *j = state;
    node *next = um_malloc(j->arena, j->count * sizeof *next);
    MUST(next);
    j->copy = copy_nodes(j->original, &next);
}

static bool is_copy(const node *a, const node *b) {
    if (!a || !b)
        return a == b;
    return a != b && a->key == b->key && is_copy(a->left, b->left) && is_copy(a->right, b->right);
}

static double time_tree(job *j, bench_step *work) {
    double ms = bench_time(empty_arena, work, j);
    MUST(is_copy(j->original, j->copy));
    return ms;
}

static void free_nodes(node *n) {
    if (!n)
        return;
    free_nodes(n->left);
    free_nodes(n->right);
    free(n);
}

/* A search tree of random keys, each node malloc'ed as it is inserted. */
static void bench_clone_tree(const bench_case *self) {
    job j = {.arena = bench_host_arena(),
             .count = 1000000 * bench_scale(),
             .options = {.size = sizeof j.options, .one_way = self->parameter}};
    node *root = NULL;
    for (size_t i = 0; i < j.count; i++) {
        node **place = &root, *fresh = bench_malloc(sizeof *fresh);
        *fresh = (node){.key = bench_random()};
        while (*place)
            place = fresh->key < (*place)->key ? &(*place)->left : &(*place)->right;
        *place = fresh;
    }
    j.original = root;
    double ours = time_tree(&j, clone_tree);
    bench_report(self, ours, "by-hand", time_tree(&j, copy_tree));
    free_nodes(root);
    um_arena_destroy(j.arena);
}

const bench_case bench_clone_cases[] = {
    {"clone/rows", bench_clone_rows, 0},
    {"clone/tree", bench_clone_tree, 0},
    {"clone/tree-one-way", bench_clone_tree, 1},
    {0},
};
