/* clone/rows, clone/tree and clone/tree-one-way. The loops written by hand know the size ahead, and
 * fill one block of the same standing arena. */
#include "tree.h"

#include <string.h>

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

static void clone_tree(void *state) {
    job *j = state;
    MUST(j->copy = um_clone_with(j->arena, j->original, 1, sizeof(bench_node), bench_node_shape,
                                 NULL, &j->options));
}

static bench_node *copy_nodes(const bench_node *from, bench_node **next) {
    if (!from)
        return NULL;
    bench_node *to = (*next)++;
    to->key = from->key;
    to->left = copy_nodes(from->left, next);
    to->right = copy_nodes(from->right, next);
    return to;
}

static void copy_tree(void *state) {
    job *j = state;
    bench_node *next = um_malloc(j->arena, j->count * sizeof *next);
    MUST(next);
    j->copy = copy_nodes(j->original, &next);
}

static double time_tree(job *j, bench_step *work) {
    double ms = bench_time(empty_arena, work, j);
    MUST(bench_is_copy(j->original, j->copy));
    return ms;
}

static void bench_clone_tree(const bench_case *self) {
    job j = {.arena = bench_host_arena(),
             .count = 1000000 * bench_scale(),
             .options = {.size = sizeof j.options, .one_way = self->parameter}};
    j.original = bench_make_tree(j.count);
    double ours = time_tree(&j, clone_tree);
    bench_report(self, ours, "by-hand", time_tree(&j, copy_tree));
    bench_free_tree(j.original);
    um_arena_destroy(j.arena);
}

const bench_case bench_clone_cases[] = {
    {"clone/rows", bench_clone_rows, 0},
    {"clone/tree", bench_clone_tree, 0},
    {"clone/tree-one-way", bench_clone_tree, 1},
    {0},
};
