/* An adaptive mesh on a square plate. It knows nothing of umnest or CUDA. */
#ifndef QUADTREE_H
#define QUADTREE_H

#include <stdbool.h>
#include <stddef.h>

/* A leaf has SIDE x SIDE cells, and the plate is as wide as TILES of the smallest leaves. */
enum { SIDE = 32, CELLS = SIDE * SIDE, TILES = 128, WIDEST_LEAF = 4 };

typedef struct node {
    int x, y, width;          /* in tiles */
    int peak;                 /* of a leaf's cells */
    int *heat;                /* NULL unless it is a leaf */
    struct node *children[4]; /* by row, then column */
} node;

/* A cold plate. These end the program if memory runs out. */
node *quadtree_create(void);
/* Splits the leaves that are hot, and joins those that have cooled. Returns how many did either. */
size_t quadtree_adapt(node *tree);

bool quadtree_equal(const node *a, const node *b);
void quadtree_free(node *tree);

#endif
