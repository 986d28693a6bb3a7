/* The tree that is cloned and loaded. */
#ifndef UMNEST_BENCH_TREE_H
#define UMNEST_BENCH_TREE_H

#include "bench.h"

typedef struct bench_node {
    struct bench_node *left, *right;
    uint64_t key;
} bench_node;

/* A search tree of random keys, each node malloc'ed as it is inserted. */
bench_node *bench_make_tree(size_t count);
void bench_free_tree(bench_node *root);
um_shape bench_node_shape;

/* Whether two trees are equal and share no node. */
bool bench_is_copy(const bench_node *a, const bench_node *b);

#endif
