#include "quadtree.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

enum { SPLIT_ABOVE = 2000, JOIN_BELOW = 500, HALF = SIDE / 2 };

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        err(EXIT_FAILURE, "cannot grow the mesh");
    return memory;
}

static node *new_leaf(int x, int y, int width) {
    node *leaf = zeroed(1, sizeof *leaf);
    *leaf = (node){.x = x, .y = y, .width = width, .heat = zeroed(CELLS, sizeof(int))};
    return leaf;
}

/* The parent's cell that holds this cell of a child. */
static int cell_above(int child, int cell) {
    return (child / 2 * HALF + cell / SIDE / 2) * SIDE + child % 2 * HALF + cell % SIDE / 2;
}

static void split(node *leaf) {
    const int half = leaf->width / 2;
    for (int i = 0; i < 4; i++) {
        leaf->children[i] = new_leaf(leaf->x + i % 2 * half, leaf->y + i / 2 * half, half);
        for (int cell = 0; cell < CELLS; cell++)
            leaf->children[i]->heat[cell] = leaf->heat[cell_above(i, cell)];
    }
    free(leaf->heat);
    leaf->heat = NULL;
}

static void join(node *parent) {
    parent->heat = zeroed(CELLS, sizeof(int));
    for (int i = 0; i < 4; i++) {
        for (int cell = 0; cell < CELLS; cell++)
            parent->heat[cell_above(i, cell)] += parent->children[i]->heat[cell] / 4;
        quadtree_free(parent->children[i]);
        parent->children[i] = NULL;
    }
}

static void split_wide_leaves(node *tree) {
    if (tree->width <= WIDEST_LEAF)
        return;
    split(tree);
    for (int i = 0; i < 4; i++)
        split_wide_leaves(tree->children[i]);
}

node *quadtree_create(void) {
    node *tree = new_leaf(0, 0, TILES);
    split_wide_leaves(tree);
    return tree;
}

size_t quadtree_adapt(node *tree) {
    if (tree->heat) {
        const bool splits = tree->width > 1 && tree->peak > SPLIT_ABOVE;
        if (splits)
            split(tree);
        return splits;
    }
    bool joins = tree->width <= WIDEST_LEAF;
    for (int i = 0; i < 4; i++)
        joins &= tree->children[i]->heat && tree->children[i]->peak < JOIN_BELOW;
    if (joins) {
        join(tree);
        return 1;
    }
    size_t changes = 0;
    for (int i = 0; i < 4; i++)
        changes += quadtree_adapt(tree->children[i]);
    return changes;
}

bool quadtree_equal(const node *a, const node *b) {
    if (a->heat || b->heat)
        return a->heat && b->heat && memcmp(a->heat, b->heat, CELLS * sizeof(int)) == 0;
    for (int i = 0; i < 4; i++)
        if (!quadtree_equal(a->children[i], b->children[i]))
            return false;
    return true;
}

void quadtree_free(node *tree) {
    for (int i = 0; i < 4 && !tree->heat; i++)
        quadtree_free(tree->children[i]);
    free(tree->heat);
    free(tree);
}
