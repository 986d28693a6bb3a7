/* My host refines and coarsens a mesh with malloc and free between kernels. Must all of it cross
 * the bus at every step?
 *
 * No. Give the arena UM_DIRECTION_CHANGES, and a move costs what either side changed. Here a torch
 * crosses a plate, and the mesh is fine only where the plate is hot. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <umnest/malloc.h>
#include <umnest/umnest.h>

#ifdef __cplusplus
extern "C" {
#endif
#include "quadtree.h"
#ifdef __cplusplus
}
#endif

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

enum { STEPS = 60, TORCH_RADIUS = 4 * SIDE };

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

/* The leaf whose corner is this tile, or NULL. */
static ANYWHERE node *leaf_from(node *tree, int x, int y) {
    while (!tree->heat) {
        const int half = tree->width / 2;
        tree = tree->children[2 * (y >= tree->y + half) + (x >= tree->x + half)];
    }
    return tree->x == x && tree->y == y ? tree : NULL;
}

/* Whole numbers, so that the GPU and the CPU agree exactly. */
static ANYWHERE int heat_cell(node *leaf, int cell, int step) {
    const int dx = leaf->x * SIDE + cell % SIDE * leaf->width - 2 * step * SIDE;
    const int dy = leaf->y * SIDE + cell / SIDE * leaf->width - (32 + step) * SIDE;
    const int flame = TORCH_RADIUS * TORCH_RADIUS - dx * dx - dy * dy;
    return leaf->heat[cell] = leaf->heat[cell] / 2 + (flame > 0 ? flame : 0);
}

static void heat_on_cpu(node *tree, int step) {
    for (int tile = 0; tile < TILES * TILES; tile++) {
        node *leaf = leaf_from(tree, tile % TILES, tile / TILES);
        for (int cell = 0; leaf && cell < CELLS; cell++) {
            const int heat = heat_cell(leaf, cell, step);
            leaf->peak = cell == 0 || heat > leaf->peak ? heat : leaf->peak;
        }
    }
}

#ifdef __CUDACC__
__global__ void heat_leaves(node *tree, int step) {
    node *leaf = leaf_from(tree, (int)blockIdx.x, (int)blockIdx.y);
    if (!leaf)
        return;
    if (threadIdx.x == 0)
        leaf->peak = 0;
    __syncthreads();
    atomicMax(&leaf->peak, heat_cell(leaf, (int)threadIdx.x, step));
}
#endif

static void heat(um_arena *arena, node *tree, int step) {
    if (um_arena_device(arena) < 0) {
        heat_on_cpu(tree, step);
        return;
    }
#ifdef __CUDACC__
    require(um_to_device(arena, NULL) == UM_OK); /* sends what the host changed */
    heat_leaves<<<dim3(TILES, TILES), CELLS>>>(tree, step);
    require(um_to_host(arena, NULL) == UM_OK);
#endif
}

int main(void) {
    um_arena_options options = UM_INIT(um_arena_options);
    options.direction = UM_DIRECTION_CHANGES;
    um_arena *arena = um_arena_create(&options);
    require(arena != NULL);
    if (um_arena_device(arena) < 0)
        puts("No GPU is in use, so the CPU does the work.");

    size_t changes = 0;
    um_redirect_malloc(arena);
    node *tree = quadtree_create();
    um_redirect_malloc(NULL);
    for (int step = 0; step < STEPS; step++) {
        heat(arena, tree, step);
        um_redirect_malloc(arena);
        changes += quadtree_adapt(tree);
        um_redirect_malloc(NULL);
    }

    node *expected = quadtree_create();
    for (int step = 0; step < STEPS; step++) {
        heat_on_cpu(expected, step);
        quadtree_adapt(expected);
    }
    if (!quadtree_equal(tree, expected))
        errx(EXIT_FAILURE, "the mesh differs from the CPU's");

    um_arena_stats stats = UM_INIT(um_arena_stats);
    require(um_arena_get_stats(arena, &stats) == UM_OK);
    printf("%d steps with %zu splits and joins agree with the CPU.\n", STEPS, changes);
    printf("The mesh holds %.1f MB. All its moves together counted %.1f MB.\n",
           (double)stats.live_bytes / 1e6,
           (double)(stats.bytes_to_device + stats.bytes_to_host) / 1e6);
    quadtree_free(expected);
    quadtree_free(tree);
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
