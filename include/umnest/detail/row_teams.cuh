/* How one warp works through rows. Nothing here is public.
 *
 * Each row gets a team of lanes, as many as its length can keep busy, from 1 to 32. The warp packs
 * the teams of consecutive rows side by side, and runs them together. So whatever the mix of
 * lengths, nearly every lane has several loads under way. A row too long for one team is cut into
 * pieces, each for a whole warp.
 *
 * What is done with the elements is up to an operation, which has these members:
 *
 *   Element, Value        the types of an element, and of the result of a row or a piece
 *   PER_LANE              the elements for which a team gets one more lane
 *   PIECE                 the elements of the shortest piece
 *   BLOCKS                the blocks that should fit on a multiprocessor
 *   KIND                  see Kind
 *   blank()               any Value
 *   run(share, carry)     does a lane's share; every lane of the warp calls it at the same time.
 *                         The team's first lane returns the result of all its elements
 *   combine(a, b)         the result of two neighbouring pieces
 *   finish(row, value)    receives a row's result, on one lane
 *   finish_empty(row)
 *
 * A reduction also has TINY and reduce_tiny, which row_engine.cuh explains. A scan has
 * total(share), which is what run would return, and writes nothing. */
#ifndef UMNEST_DETAIL_ROW_TEAMS_CUH
#define UMNEST_DETAIL_ROW_TEAMS_CUH

#include <umnest/detail/device_rows.cuh>

namespace um_detail_ {

enum class Kind {
    VISIT,  /* it has no result */
    REDUCE, /* each row has one result */
    SCAN    /* each piece is given the result of the pieces before it, as `carry` */
};

/* A row, or a piece of one, as one lane of its team sees it. An idle lane has a length of 0. */
template <typename T>
struct Share {
    size_t row;
    size_t first; /* the index in the row of start[0] */
    T *start;
    unsigned length;
    unsigned lane, lanes; /* within the team */
};

/* Combines the values of a team by halves, into its first lane. */
template <typename Op>
__device__ __forceinline__ typename Op::Value fold_team(const Op &op, typename Op::Value value,
                                                        unsigned lane, unsigned lanes) {
    if (__all_sync(ALL_LANES, lanes <= 1))
        return value;
#pragma unroll
    for (unsigned half = WARP / 2; half > 0; half /= 2) {
        typename Op::Value other = of_lane(value, lane_id() + half);
        if (lane < half && lane + half < lanes)
            value = op.combine(value, other);
    }
    return value;
}

/* Does the 32 rows from `first_row`, of which each lane brings one: its start and its length, or a
 * length of 0 to leave it out. None may be longer than a piece. */
template <typename Op, typename T>
__device__ __forceinline__ void run_short_rows(const Op &op, size_t first_row, T *start,
                                               unsigned length) {
    const unsigned wanted = um_team_lanes_(length, Op::PER_LANE);
    const bool each_alone = __all_sync(ALL_LANES, wanted <= 1);
    /* The teams of all 32 rows stand in one line, and each round takes the next that fit a warp. */
    const unsigned through = each_alone ? WARP : running_total(wanted);
    const unsigned total = each_alone ? WARP : __shfl_sync(ALL_LANES, through, WARP - 1);
    for (unsigned taken = 0; taken < total;) {
        Share<T> share = {first_row + lane_id(), 0, start, length, 0, 1};
        if (each_alone) {
            taken = total;
        } else {
            const unsigned place = taken + lane_id(), owner = lane_holding(through, place);
            const unsigned team_end = __shfl_sync(ALL_LANES, through, owner);
            const unsigned its_length = __shfl_sync(ALL_LANES, length, owner);
            const unsigned lanes = um_team_lanes_(its_length, Op::PER_LANE);
            const bool fits = place < total && team_end <= taken + WARP;
            share = {first_row + owner,
                     0,
                     of_lane(start, owner),
                     fits ? its_length : 0,
                     fits ? place + lanes - team_end : 0,
                     fits ? lanes : 1};
            taken += __popc(__ballot_sync(ALL_LANES, fits));
        }
        typename Op::Value result = op.run(share, op.blank());
        if (share.length && share.lane == 0)
            op.finish(share.row, result);
    }
}

template <typename Op>
__device__ __forceinline__ unsigned count_pieces(size_t length) {
    return (unsigned)((length - 1) / Op::PIECE >> um_piece_doublings_(length, Op::PIECE)) + 1;
}

template <typename Op, typename T>
__device__ __forceinline__ Share<T> share_of_piece(size_t row, Row<T> whole, unsigned piece) {
    const size_t step = um_piece_length_(whole.length, Op::PIECE), first = piece * step;
    const unsigned length = (unsigned)(whole.length - first < step ? whole.length - first : step);
    const unsigned lanes = um_team_lanes_(length, Op::PER_LANE);
    const bool busy = lane_id() < lanes;
    return {
        row, first, whole.start + first, busy ? length : 0, busy ? lane_id() : 0, busy ? lanes : 1};
}

/* The results of a row's first `count` pieces. Lane l holds every 32nd from piece l, combined in
 * turn. This gives all of them combined, on every lane. */
template <typename Op>
__device__ __forceinline__ typename Op::Value join_pieces(const Op &op, typename Op::Value held,
                                                          unsigned count) {
    if (count == 0)
        return op.blank();
    return of_lane(fold_team(op, held, lane_id(), count < WARP ? count : WARP), 0);
}

/* One warp does a row of several pieces by itself, with the same result as many would reach. */
template <typename Op, typename T>
__device__ __forceinline__ void run_long_row(const Op &op, size_t row, Row<T> whole) {
    const unsigned pieces = count_pieces<Op>(whole.length);
    typename Op::Value held = op.blank();
    for (unsigned piece = 0; piece < pieces; piece++) {
        typename Op::Value carry = join_pieces(op, held, Op::KIND == Kind::SCAN ? piece : 0);
        typename Op::Value result =
            of_lane(op.run(share_of_piece<Op>(row, whole, piece), carry), 0);
        if (piece % WARP == lane_id())
            held = piece < WARP ? result : op.combine(held, result);
    }
    typename Op::Value result = join_pieces(op, held, Op::KIND == Kind::REDUCE ? pieces : 0);
    if (lane_id() == 0)
        op.finish(row, result);
}

} // namespace um_detail_

#endif
