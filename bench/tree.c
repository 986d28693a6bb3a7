#include "tree.h"

#include <stdlib.h>

bench_node *bench_make_tree(size_t count) {
    bench_node *root = NULL;
    for (size_t i = 0; i < count; i++) {
        bench_node **place = &root, *fresh = bench_malloc(sizeof *fresh);
        *fresh = (bench_node){.key = bench_random()};
        while (*place)
            place = fresh->key < (*place)->key ? &(*place)->left : &(*place)->right;
        *place = fresh;
    }
    return root;
}

void bench_free_tree(bench_node *root) {
    if (!root)
        return;
    bench_free_tree(root->left);
    bench_free_tree(root->right);
    free(root);
}

void bench_node_shape(um_walk *walk, const void *object, const void *context) {
    const bench_node *n = object;
    UM_STRUCTS(walk, n->left, 1, bench_node_shape, context);
    UM_STRUCTS(walk, n->right, 1, bench_node_shape, context);
}

bool bench_is_copy(const bench_node *a, const bench_node *b) {
    if (!a || !b)
        return a == b;
    return a != b && a->key == b->key && bench_is_copy(a->left, b->left) &&
           bench_is_copy(a->right, b->right);
}
