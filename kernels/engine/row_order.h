/* The order in which a row is summed. The CPU follows the GPU's, so their results have the same
 * bits. It depends on the row's length, and on its address modulo 16.
 *
 * A row is cut into pieces, and a piece is shared by a team of lanes: <umnest/detail/row_plan.h>
 * gives their sizes. Memory is read in vectors of 16 aligned bytes, which the lanes take in turn.
 *
 * Reducing. The lanes start with the edges, which they take in turn: first the elements before the
 * first vector, and then, from the first lane again, those after the last. A row that two edges can
 * hold is all edges. Each lane adds its vectors, each summed pairwise. The team then folds by
 * halves.
 *
 * Scanning. A short row is summed from left to right. In a longer one, the vectors at the edges
 * count, with zeros for the elements outside the piece. In each turn, a lane sums its vector from
 * left to right, and the team scans those sums in doubling steps.
 *
 * Pieces. To join totals, each of 32 lanes adds every 32nd, and they fold by halves. A reduction
 * joins its pieces so. A scan joins the whole stretches of 32 pieces before a piece, and adds the
 * join of the earlier pieces in its own stretch. */
#ifndef UMNEST_KERNELS_ENGINE_ROW_ORDER_H
#define UMNEST_KERNELS_ENGINE_ROW_ORDER_H

#include <umnest/detail/row_plan.h>

enum {
    UMI_VECTOR_BYTES = 16,
    UMI_REDUCE_LANE_BYTES = 96, /* enough loads for each lane to hide the memory's delay */
    UMI_REDUCE_PIECE_BYTES =
        65536, /* repays the queue, and yet no warp ends much later than others */
    UMI_SCAN_IN_TURN_BYTES = 640, /* the longest row that one lane sums from left to right */
    UMI_SCAN_LANE_BYTES = 64,     /* one round of loads */
    UMI_SCAN_PIECE_BYTES = 16384  /* less than a reduction's: it is read twice, and written */
};

/* The most elements at one edge of a row. */
#define UMI_EDGE_LENGTH(element_size) ((element_size) == 4 ? 3U : 2U)

#endif
