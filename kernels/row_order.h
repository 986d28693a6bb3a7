/* The order in which a row is summed. The CPU follows the GPU's, so their results have the same
 * bits. It depends on the row's length, and on its address modulo 16.
 *
 * A row is cut into pieces, and a piece is shared by a team of lanes: <umnest/detail/row_plan.h>
 * gives their sizes. Memory is read in vectors of 16 aligned bytes, which the lanes take in turn.
 *
 * Reducing. The first lane starts with the edges: the elements before the first vector and after
 * the last. A tiny row is all edges. Each lane adds its vectors, each summed pairwise. The team
 * then folds by halves.
 *
 * Scanning. The vectors at the edges count, with zeros for the elements outside the piece. In each
 * turn, a lane sums its vector from left to right, and the team scans those sums in doubling steps.
 *
 * Pieces. Each of 32 lanes adds the totals of every 32nd piece, and they fold by halves. */
#ifndef UMNEST_KERNELS_ROW_ORDER_H
#define UMNEST_KERNELS_ROW_ORDER_H

#include <umnest/detail/row_plan.h>

enum {
    UMI_VECTOR_BYTES = 16,
    UMI_REDUCE_LANE_BYTES = 96, /* enough loads for each lane to hide the memory's delay */
    UMI_SCAN_LANE_BYTES = 32,   /* wider teams, whose writes fill whole sectors */
    UMI_ROW_PIECE_BYTES = 16384 /* a few microseconds for a warp, so that none ends late */
};

/* The most elements at one edge of a row. A tiny row has up to twice as many in all. */
#define UMI_EDGE_LENGTH(element_size) ((element_size) == 4 ? 3U : 2U)

#endif
