/* The queue through which the whole device shares long rows. Nothing here is public.
 *
 * A warp that finds a long row among its own puts the row's pieces in the queue. The last blocks of
 * the grid are helpers: they wait until every other block has done that, and then take pieces until
 * none is left. A GPU starts blocks in order, so a helper only ever waits for blocks that run. */
#ifndef UMNEST_DETAIL_ROW_QUEUE_CUH
#define UMNEST_DETAIL_ROW_QUEUE_CUH

#include <umnest/detail/row_teams.cuh>

namespace um_detail_ {

/* Each lane brings a row and its count of pieces, or 0. False if its row found no room. */
__device__ __forceinline__ bool enqueue(const um_row_plan_ &plan, size_t first_row,
                                        unsigned pieces) {
    const unsigned through = running_total(pieces);
    const unsigned total = __shfl_sync(ALL_LANES, through, WARP - 1);
    unsigned long long base = lane_id() == 0 ? atomicAdd(&plan.counters->entries, total) : 0;
    base = __shfl_sync(ALL_LANES, base, 0);
    const bool fits = base + through <= plan.capacity;
    for (unsigned waiting = __ballot_sync(ALL_LANES, pieces); waiting; waiting &= waiting - 1) {
        const unsigned owner = __ffs(waiting) - 1, count = __shfl_sync(ALL_LANES, pieces, owner);
        const size_t first = base + __shfl_sync(ALL_LANES, through, owner) - count;
        const bool it_fits = __shfl_sync(ALL_LANES, fits, owner);
        for (unsigned piece = lane_id(); piece < count && first + piece < plan.capacity;
             piece += WARP)
            plan.pieces[first + piece] = {first_row + owner,
                                          it_fits ? piece : (unsigned)UM_MOST_PIECES_, 0};
    }
    fence();
    return fits;
}

/* Every thread of a block that owns rows calls this once, when its long rows are queued. */
__device__ __forceinline__ void announce_planned(const um_row_plan_ &plan) {
    if (plan.helper_warps == 0)
        return;
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(&plan.counters->planned_blocks, 1);
}

/* Combines the results of `count` entries from `first`, in the order that run_long_row does. */
template <typename Op>
__device__ __forceinline__ typename Op::Value join_entries(const Op &op, const um_row_plan_ &plan,
                                                           size_t first, unsigned count) {
    const auto *partials = (const Words<typename Op::Value> *)plan.partials + first;
    typename Op::Value held = op.blank();
    for (unsigned piece = lane_id(); piece < count;) {
        /* The loads come first, with no test between them, so that they are under way together. */
        constexpr unsigned LOADS = sizeof *partials <= 8 ? 8 : 1;
        Words<typename Op::Value> loaded[LOADS];
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++)
            loaded[k] = read_fresh(partials + min(piece + k * WARP, count - 1));
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++, piece += WARP)
            if (piece < count)
                held =
                    piece < WARP ? loaded[k].value(held) : op.combine(held, loaded[k].value(held));
    }
    return join_pieces(op, held, count);
}

/* Stores an entry's result, and then raises a counter. Returns what that held before. */
template <typename Value>
__device__ __forceinline__ unsigned publish(const um_row_plan_ &plan, size_t entry,
                                            const Value &result, unsigned *counter) {
    unsigned before = 0;
    if (lane_id() == 0) {
        ((Words<Value> *)plan.partials)[entry] = Words<Value>::of(result);
        fence();
        before = atomicAdd(counter, 1);
    }
    return __shfl_sync(ALL_LANES, before, 0);
}

template <typename Op>
__device__ __forceinline__ void run_entry(const Op &op, const um_row_plan_ &plan, size_t entry) {
    using T = typename Op::Element;
    const ulonglong2 both = __ldcg((const ulonglong2 *)(plan.pieces + entry)); /* in one load */
    const size_t row = of_lane(both.x, 0);
    const unsigned piece = of_lane((unsigned)both.y, 0);
    if (piece == UM_MOST_PIECES_)
        return;
    const Row<T> whole = Rows<T>{plan.rows}[row];
    const Share<T> share = share_of_piece<Op>(row, whole, piece);
    const unsigned pieces = count_pieces<Op>(whole.length);
    const size_t first = entry - piece;
    typename Op::Value carry = op.blank();
    if constexpr (Op::KIND == Kind::SCAN) {
        /* Reading a piece twice, the second time from the cache, frees the later ones at once. */
        if (piece + 1 < pieces)
            publish(plan, entry, op.total(share), &plan.pieces[entry].done);
        for (unsigned before = lane_id(); before < piece; before += WARP)
            wait_until(&plan.pieces[first + before].done, 1);
        fence();
        carry = join_entries(op, plan, first, piece);
    }
    [[maybe_unused]] typename Op::Value result = op.run(share, carry);
    if constexpr (Op::KIND == Kind::REDUCE) {
        /* Whichever warp ends a row's last piece joins them all. */
        if (pieces > 1) {
            if (publish(plan, entry, result, &plan.pieces[first].done) + 1 < pieces)
                return;
            fence();
            result = join_entries(op, plan, first, pieces);
        }
        if (lane_id() == 0)
            op.finish(row, result);
    }
}

__device__ __forceinline__ unsigned take_ticket(const um_row_plan_ &plan) {
    return __shfl_sync(ALL_LANES, lane_id() == 0 ? atomicAdd(&plan.counters->tickets, 1) : 0, 0);
}

/* What a helper block does. The blocks before `row_blocks` own the rows. */
template <typename Op>
__device__ __forceinline__ void empty_queue(const Op &op, const um_row_plan_ &plan,
                                            unsigned row_blocks) {
    __shared__ unsigned entries;
    const unsigned helper_blocks = gridDim.x - row_blocks, warps = blockDim.x / WARP;
    if (threadIdx.x == 0) {
        wait_until(&plan.counters->planned_blocks, row_blocks);
        fence();
        const size_t asked = __ldcg(&plan.counters->entries);
        entries = (unsigned)(asked < plan.capacity ? asked : plan.capacity);
    }
    __syncthreads();
    /* Each warp starts with the entry of its own number, which spares a rush for tickets. A scan
     * cannot, since it waits for earlier pieces, and so each must be held by a warp that runs. */
    constexpr bool WAITS = Op::KIND == Kind::SCAN;
    const unsigned own = (blockIdx.x - row_blocks) * warps + warp_id();
    const unsigned first_ticket = WAITS ? 0 : helper_blocks * warps;
    for (unsigned entry = WAITS && own < entries ? take_ticket(plan) : own; entry < entries;
         entry = first_ticket < entries ? first_ticket + take_ticket(plan) : entries)
        run_entry(op, plan, entry);
    __syncthreads();
    if (threadIdx.x == 0 && atomicAdd(&plan.counters->departed_blocks, 1) + 1 == helper_blocks)
        *plan.counters = {};
}

} // namespace um_detail_

#endif
