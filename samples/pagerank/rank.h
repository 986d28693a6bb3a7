/* PageRank on a graph that lies in an arena. */
#ifndef PAGERANK_RANK_H
#define PAGERANK_RANK_H

#include <umnest/umnest.h>

#define DAMPING 0.85    /* the chance that a reader follows a link, and does not start afresh */
#define TOLERANCE 1e-10 /* the ranks have settled when one step changes them by less, in all */

/* Compressed rows: page i has links from sources[offsets[i]] up to sources[offsets[i + 1]]. */
typedef struct Graph {
    size_t pages;
    size_t *offsets;
    uint32_t *sources;
    double *weights; /* the part of a page's rank that each of its links passes on */
} Graph;

#ifdef __cplusplus
extern "C" {
#endif

/* The ranks, in the arena, which is on the host again. NULL after a failure: see um_error.
 *
 * A page without links passes nothing on, so the ranks add up to less than 1. Scaling them to 1
 * gives what sharing its rank among all pages would have. */
double *rank_pages(um_arena *arena, Graph graph);

#ifdef __cplusplus
}
#endif

#endif
