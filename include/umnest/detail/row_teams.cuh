/* How one warp works through rows. Nothing here is public.
 *
 * Each row gets a team of 1, 2, 4, 8, 16 or 32 lanes, as many as its length can keep busy. The warp
 * takes the rows with the same size of team together, as many side by side as fit. So whatever the
 * lengths, most lanes have several loads under way. A row too long for one team is cut into pieces,
 * each for a whole warp.
 *
 * What is done with the elements is up to an operation, which has these members:
 *
 *   Element, Value        the types of an element, and of the result of a row or a piece
 *   PER_LANE              the most elements for each lane, until a team is the whole warp
 *   UNROLLS_TEAMS         whether each size of team gets code of its own, which is quicker
 *   PIECE                 the elements of the shortest piece
 *   BLOCKS                the blocks that should fit on a multiprocessor
 *   KIND                  see Kind
 *   blank()               any Value; in a scan, the one that changes nothing
 *   run(share, carry)     does a lane's share; every lane of the warp calls it at the same time.
 *                         The team's first lane returns the result of all its elements
 *   combine(a, b)         the result of two neighbouring pieces
 *   finish(row, value)    receives a row's result, on one lane
 *   finish_empty(row)
 *   LINED_UP              rows up to this length get no team, and go to run_lineup(first_row,
 *                         start, length) instead: see below. It may be 0
 *   TINY                  a group of rows up to this length is offered to run_tiny_group(survey,
 *                         group), which may decline by returning false: see row_engine.cuh
 *
 * A scan also has total(share), which is what run would return, and writes nothing. */
#ifndef UMNEST_DETAIL_ROW_TEAMS_CUH
#define UMNEST_DETAIL_ROW_TEAMS_CUH

#include <umnest/detail/device_rows.cuh>

namespace um_detail_ {

/* Blocks are small, since a block keeps its place until its slowest warp ends. */
constexpr unsigned ROW_THREADS = 128;

/* The blocks that make up `threads` on a multiprocessor. Turing holds no more than 1024. */
constexpr unsigned blocks_for(unsigned threads) {
    return (COMPILED_ARCH < 800 && threads > 1024 ? 1024 : threads) / ROW_THREADS;
}

/* Shared memory of this warp's own. Each type has one, which is not cleared. */
template <typename Storage>
__device__ __forceinline__ Storage &warp_storage() {
    __shared__ Storage of_warps[ROW_THREADS / WARP];
    return of_warps[threadIdx.x / WARP];
}

enum class Kind {
    VISIT,  /* it has no result */
    REDUCE, /* each row has one result */
    SCAN    /* each piece is given the result of the pieces before it, as `carry` */
};

/* What is the same in every operation without a result. Whole warps take its pieces. */
struct Visit {
    using Value = int;
    static constexpr Kind KIND = Kind::VISIT;
    static constexpr unsigned PER_LANE = 1;

    __device__ Value blank() const {
        return 0;
    }
    __device__ Value combine(Value, Value) const {
        return 0;
    }
    __device__ void finish(size_t, Value) const {}
};

/* A row, or a piece of one, as one lane of its team sees it. An idle lane has a length of 0. */
template <typename T>
struct Share {
    size_t row;
    size_t first; /* the index in the row of start[0] */
    T *start;
    unsigned length;
    unsigned lane, lanes; /* within the team */
    bool is_piece;
};

/* Combines the values of a team by halves, into its first lane. Its `lanes` is a power of two, and
 * the same in the whole warp. */
template <typename Op, typename T>
__device__ __forceinline__ typename Op::Value fold_team(const Op &op, typename Op::Value value,
                                                        const Share<T> &share) {
#pragma unroll
    for (unsigned half = WARP / 2; half > 0; half /= 2)
        if (half < share.lanes)
            value = op.combine(value, of_lane_above(value, half));
    return value;
}

/* A row that waits for its team. */
template <typename T>
struct alignas(16) WaitingRow {
    T *start;
    unsigned length, offset; /* from the first row */
};

/* Does the rows of those lanes that are `chosen`, with teams of `lanes`. */
template <typename Op, typename T>
__device__ __forceinline__ void run_teams_of(unsigned lanes, const Op &op, size_t first_row,
                                             WaitingRow<T> own, bool chosen) {
    const unsigned choosers = __ballot_sync(ALL_LANES, chosen), count = __popc(choosers);
    if (count == 0)
        return;
    WaitingRow<T> *waiting = warp_storage<WaitingRow<T>[WARP]>();
    if (lanes > 1) {
        __syncwarp();
        if (chosen)
            waiting[__popc(choosers & lanes_below())] = own;
        __syncwarp();
    }
    const unsigned shift = __ffs(lanes) - 1, lane = lane_id() & (lanes - 1);
#pragma unroll 1
    for (unsigned taken = 0; taken == 0 || (lanes > 1 && taken < count); taken += WARP >> shift) {
        const unsigned turn = taken + (lane_id() >> shift);
        WaitingRow<T> row = lanes > 1 ? waiting[min(turn, count - 1)] : own;
        row.length = (lanes > 1 ? turn < count : chosen) ? row.length : 0;
        const Share<T> share = {
            first_row + row.offset, 0, row.start, row.length, lane, lanes, false};
        const typename Op::Value result = op.run(share, op.blank());
        if (share.length && lane == 0)
            op.finish(share.row, result);
    }
}

/* Does 32 rows, of which each lane brings one, or a length of 0 for none. None may be longer than a
 * piece. */
template <typename Op, typename T>
__device__ __forceinline__ void run_teams(const Op &op, size_t first_row, unsigned offset, T *start,
                                          unsigned length) {
    constexpr unsigned TEAM_SIZES = 6; /* the powers of two from 1 lane to 32 */
    constexpr int SIZES_UNROLLED = Op::UNROLLS_TEAMS ? TEAM_SIZES : 1;
#pragma unroll SIZES_UNROLLED
    for (unsigned shift = 0; shift < TEAM_SIZES; shift++) {
        const unsigned lanes = 1u << shift;
        const unsigned longest = lanes < WARP ? lanes * Op::PER_LANE : Op::PIECE;
        if (longest <= Op::LINED_UP)
            continue;
        const bool chosen = length - 1 < longest;
        run_teams_of(lanes, op, first_row, WaitingRow<T>{start, length, offset}, chosen);
        length = chosen ? 0 : length;
        if (!__any_sync(ALL_LANES, length))
            return;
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
    return {
        row,   first, whole.start + first, lane_id() < lanes ? length : 0, lane_id() & (lanes - 1),
        lanes, true};
}

/* The results of a row's first `count` pieces. Lane l holds every 32nd from piece l, combined in
 * turn. This gives all of them combined, on every lane. */
template <typename Op>
__device__ __forceinline__ typename Op::Value join_pieces(const Op &op, typename Op::Value held,
                                                          unsigned count) {
    if (count == 0)
        return op.blank();
#pragma unroll
    for (unsigned half = WARP / 2; half > 0; half /= 2) {
        const typename Op::Value other = of_lane_above(held, half);
        if (lane_id() < half && lane_id() + half < (count < WARP ? count : WARP))
            held = op.combine(held, other);
    }
    return of_lane(held, 0);
}

/* Adds the result with this number to those that the lanes hold for join_pieces. */
template <typename Op>
__device__ __forceinline__ void hold(const Op &op, typename Op::Value &held, unsigned number,
                                     const typename Op::Value &result) {
    if (number % WARP == lane_id())
        held = number < WARP ? result : op.combine(held, result);
}

/* A scan joins its pieces in stretches of this many, so that no piece needs all earlier results. */
constexpr unsigned STRETCH = WARP;

/* One warp does a row of several pieces by itself, with the same result as many would reach. */
template <typename Op, typename T>
__device__ __forceinline__ void run_long_row(const Op &op, size_t row, Row<T> whole) {
    using Value = typename Op::Value;
    const unsigned pieces = count_pieces<Op>(whole.length);
    [[maybe_unused]] Value of_pieces = op.blank(), of_stretches = op.blank();
    for (unsigned piece = 0; piece < pieces; piece++) {
        const Share<T> share = share_of_piece<Op>(row, whole, piece);
        if constexpr (Op::KIND == Kind::SCAN) {
            const Value near = join_pieces(op, of_pieces, piece % STRETCH);
            const Value far = join_pieces(op, of_stretches, piece / STRETCH);
            const Value result = of_lane(op.run(share, op.combine(far, near)), 0);
            hold(op, of_pieces, piece % STRETCH, result);
            if (piece % STRETCH == STRETCH - 1)
                hold(op, of_stretches, piece / STRETCH, op.combine(near, result));
        } else {
            hold(op, of_pieces, piece, of_lane(op.run(share, op.blank()), 0));
        }
    }
    const Value result = join_pieces(op, of_pieces, Op::KIND == Kind::REDUCE ? pieces : 0);
    if (lane_id() == 0)
        op.finish(row, result);
}

/* A warp's way through 32 short rows as if they were one array.
 *
 * With a team of lanes for each short row, every load and store would touch scraps of many cache
 * lines. So the rows are lined up end to end, and the lanes take consecutive positions of the line,
 * whichever rows those are in. The line is worked through in windows. For each, a bitmap marks the
 * positions where rows end, and counting the marks below a position tells its row. */

/* `Place` is what an operation needs to know of a position's row. Every lane of the warp calls the
 * constructor, `show` and `open`. */
template <typename Place, unsigned WINDOW>
class Lineup {
    static_assert(WINDOW % WARP == 0 && WINDOW <= WARP * WARP, "each lane keeps one word of marks");

    struct alignas(8) Marks {
        unsigned ends;   /* a bit for each of 32 positions */
        unsigned before; /* the rows that end before those */
    };
    struct Storage {
        Place places[WARP]; /* of the rows that are not empty */
        Marks marks[WARP];
    };

  public:
    const unsigned end, begin; /* the positions of this lane's row */
    const unsigned total;

    __device__ __forceinline__ explicit Lineup(unsigned length)
        : end(running_total(length)), begin(end - length), total(of_lane(end, WARP - 1)) {}

    /* Gives the other lanes this lane's place. */
    __device__ __forceinline__ void show(const Place &place) const {
        const unsigned rank = __popc(__ballot_sync(ALL_LANES, end > begin) & lanes_below());
        __syncwarp();
        if (end > begin)
            warp_storage<Storage>().places[rank] = place;
    }

    /* Marks the window that starts at position `base`. */
    __device__ __forceinline__ void open(unsigned base) const {
        Marks *marks = warp_storage<Storage>().marks;
        const unsigned ended = __popc(__ballot_sync(ALL_LANES, end > begin && end <= base));
        const unsigned last = end - 1 - base;
        __syncwarp();
        marks[lane_id()].ends = 0;
        __syncwarp();
        if (end > begin && last < WINDOW)
            atomicOr(&marks[last / WARP].ends, 1u << last % WARP);
        __syncwarp();
        const unsigned here = __popc(marks[lane_id()].ends);
        marks[lane_id()].before = ended + running_total(here) - here;
        __syncwarp();
    }

    /* `offset` counts from the start of the open window. */
    __device__ __forceinline__ Place place_at(unsigned offset) const {
        const Storage &storage = warp_storage<Storage>();
        const Marks marks = storage.marks[offset / WARP];
        return storage.places[marks.before + __popc(marks.ends & ((1u << offset % WARP) - 1))];
    }
};

/* A value for each position of a window, through which each lane then goes along its own row. */
template <typename Value, unsigned WINDOW>
class Staging {
    /* Shared memory serves one value from each of its 32 banks at a time. If the rows' length is a
     * multiple of 4, many start in the same bank, and a gap after every 128 bytes moves them apart.
     * Gaps would do the opposite to lengths such as 31. */
    static constexpr unsigned WITH_GAPS = sizeof(Value) <= 4 ? 5 : 4, WITHOUT_GAPS = 31;
    struct alignas(Value) Slot {
        Words<Value> words;
    };
    struct Storage {
        Slot slots[WINDOW + (WINDOW >> WITH_GAPS)];
    };
    const unsigned gap_shift;

  public:
    __device__ __forceinline__ explicit Staging(unsigned length)
        : gap_shift(of_lane(length, 0) % 4 ? WITHOUT_GAPS : WITH_GAPS) {}

    __device__ __forceinline__ Words<Value> &operator[](unsigned offset) const {
        return warp_storage<Storage>().slots[offset + (offset >> gap_shift)].words;
    }
};

} // namespace um_detail_

#endif
