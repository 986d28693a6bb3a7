/* clone/rows and the clone/tree cases. The loops written by hand know the size ahead, and
 * fill one block of the same standing arena. */
#include "tree.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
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

/* The caller copies the top levels, and leaves the subtrees below them to threads. Those take room
 * for their nodes a block at a time. */
enum { TOP_LEVELS = 12, BLOCK = 1024, MOST_THREADS = 16 };

typedef struct forest {
    bench_node **subtrees[1 << TOP_LEVELS]; /* pointers in the copy that still lead to originals */
    size_t count;
    bench_node *nodes;
    atomic_size_t next_subtree, next_node;
} forest;

typedef struct block {
    bench_node *next, *end;
} block;

static void copy_levels(forest *all, block *own, bench_node **place, int levels) {
    if (!*place)
        return;
    if (levels == 0) {
        all->subtrees[all->count++] = place;
        return;
    }
    if (own->next == own->end) {
        own->next = all->nodes + atomic_fetch_add(&all->next_node, BLOCK);
        own->end = own->next + BLOCK;
    }
    bench_node *to = own->next++;
    *to = **place;
    *place = to;
    copy_levels(all, own, &to->left, levels - 1);
    copy_levels(all, own, &to->right, levels - 1);
}

static void *copy_subtrees(void *state) {
    forest *all = state;
    block own = {0};
    for (size_t i; (i = all->next_subtree++) < all->count;)
        copy_levels(all, &own, all->subtrees[i], -1);
    return NULL;
}

static void copy_tree_on_threads(void *state) {
    job *j = state;
    const size_t room = j->count + (MOST_THREADS + 1) * BLOCK;
    forest all = {.nodes = um_malloc(j->arena, room * sizeof *all.nodes)};
    bench_node *root = j->original;
    cpu_set_t cpus;
    MUST(all.nodes && sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    copy_levels(&all, &(block){0}, &root, TOP_LEVELS);
    pthread_t helpers[MOST_THREADS];
    int started = 0;
    while (started + 1 < CPU_COUNT(&cpus) && started + 1 < MOST_THREADS)
        MUST(pthread_create(&helpers[started++], NULL, copy_subtrees, &all) == 0);
    copy_subtrees(&all);
    while (started)
        pthread_join(helpers[--started], NULL);
    j->copy = root;
}

static double time_tree(job *j, bench_step *work) {
    double ms = bench_time(empty_arena, work, j);
    MUST(bench_is_copy(j->original, j->copy));
    return ms;
}

static void bench_clone_tree(const bench_case *self) {
    job j = {.arena = bench_host_arena(),
             .count = 1000000 * bench_scale(),
             .options = {.size = sizeof j.options,
                         .one_way = bench_name_has(self, "one-way"),
                         .parallel = bench_name_has(self, "parallel")}};
    j.original = bench_make_tree(j.count);
    double ours = time_tree(&j, clone_tree);
    bench_report(self, ours, "by-hand", time_tree(&j, copy_tree));
    if (j.options.parallel)
        bench_report(self, ours, "by-hand-threads", time_tree(&j, copy_tree_on_threads));
    bench_free_tree(j.original);
    um_arena_destroy(j.arena);
}

const bench_case bench_clone_cases[] = {
    {"clone/rows", bench_clone_rows, 0},
    {"clone/tree", bench_clone_tree, 0},
    {"clone/tree-one-way", bench_clone_tree, 0},
    {"clone/tree-parallel", bench_clone_tree, 0},
    {"clone/octree", bench_clone_octree, 0},
    {"clone/octree-parallel", bench_clone_octree, 0},
    {0},
};
