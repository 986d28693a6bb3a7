/* Runs shapes over a structure, breadth first unless the walk is forgetful. */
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

/* The range that holds all of a loaded image. */
typedef struct umi_fence {
    uintptr_t start;
    size_t bytes;
    uint64_t named_bytes; /* the walk adds the size of each target but the root */
} umi_fence;

/* Fails unless every pointer leads to aligned memory within the fence, which holds the root, and
 * every dropped or kept one is NULL. A forgetful walk keeps only the objects that it has yet to
 * visit, so it is quick and small. But its failures have no path, and are not final. */
um_status umi_walk_fenced(const umi_root *root, umi_fence *fence, bool forgetful);

#endif
