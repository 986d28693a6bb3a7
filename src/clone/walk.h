/* Runs shapes over a structure, breadth first. */
#ifndef UMNEST_SRC_WALK_H
#define UMNEST_SRC_WALK_H

#include "clone/graph.h"

/* Lets um_check stand between the walk and the memory. A message says only what is wrong, as in
 * "is freed memory", and the walk puts the path before it. */
typedef struct umi_inspector {
    /* May the host read the loose field stored there? */
    um_status (*field)(struct umi_inspector *self, uintptr_t address);
    /* Judges where a field leads, and then how far. The root's site has no text. */
    um_status (*pointer)(struct umi_inspector *self, const umi_site *site, uintptr_t start);
    um_status (*extent)(struct umi_inspector *self, const umi_site *site, uintptr_t start,
                        size_t bytes);
    /* What `pointer` found. */
    bool readable;
    size_t room;
} umi_inspector;

typedef struct umi_root {
    const void *start;
    size_t count, size;
    um_shape *shape;
    const void *context;
} umi_root;

/* Fills a graph, which the caller frees even after a failure, and audits it if the graph asks. */
um_status umi_walk_inspected(const umi_root *root, umi_inspector *inspector, umi_graph *graph);

/* The same for originals, which are trusted, but for a root that an arena knows to be bad. The
 * caller holds the root's arena, if it has one. */
um_status umi_walk(const umi_root *root, umi_graph *graph);

#endif
