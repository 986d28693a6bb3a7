/* How do I run my own function over rows of very uneven length?
 *
 * Give it to um_transform_reduce_rows, which shares the elements evenly among the GPU's threads.
 * A page with a million links then takes no longer than a million pages with one. */
#include "rank.h"

#include <math.h>

#ifdef __CUDACC__
#include <umnest/rows.cuh>

/* One product of a sparse matrix and a vector, then one sum of how far the ranks have moved. */
static bool step_on_gpu(Graph graph, const double *ranks, double *next, double *change) {
    auto passed_on = [=] __device__(size_t, size_t, const uint32_t &source) {
        return graph.weights[source] * ranks[source];
    };
    auto moved = [=] __device__(size_t, size_t page, const double &rank) {
        return fabs(rank - ranks[page]);
    };
    um_rows links = UM_OFFSET_ROWS(graph.sources, graph.pages, graph.offsets);
    return um_transform_reduce_rows<uint32_t>(links, next, (1 - DAMPING) / graph.pages, passed_on,
                                              cuda::std::plus<>{}, NULL) == UM_OK &&
           um_transform_reduce_rows<double>(UM_FLAT_ROWS(next, 1, graph.pages), change, 0.0, moved,
                                            cuda::std::plus<>{}, NULL) == UM_OK;
}
#endif

static bool step(um_arena *arena, Graph graph, const double *ranks, double *next, double *change) {
#ifdef __CUDACC__
    if (um_arena_device(arena) >= 0)
        return step_on_gpu(graph, ranks, next, change);
#endif
    (void)arena;
    *change = 0;
    for (size_t page = 0; page < graph.pages; page++) {
        next[page] = (1 - DAMPING) / (double)graph.pages;
        for (size_t i = graph.offsets[page]; i < graph.offsets[page + 1]; i++)
            next[page] += graph.weights[graph.sources[i]] * ranks[graph.sources[i]];
        *change += fabs(next[page] - ranks[page]);
    }
    return true;
}

/* The first step on the GPU sends the arena there, and it stays until the ranks have settled. */
double *rank_pages(um_arena *arena, Graph graph) {
    double *ranks = (double *)um_calloc(arena, graph.pages, sizeof *ranks);
    double *next = (double *)um_calloc(arena, graph.pages, sizeof *next);
    double *change = (double *)um_malloc(arena, sizeof *change);
    if (!ranks || !next || !change)
        return NULL;
    for (double latest = 1; latest > TOLERANCE;) {
        if (!step(arena, graph, ranks, next, change) ||
            um_read(arena, &latest, change, sizeof latest, NULL) != UM_OK)
            return NULL;
        double *old = ranks;
        ranks = next;
        next = old;
    }
    return um_to_host(arena, NULL) == UM_OK ? ranks : NULL;
}
