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

/* Tells the helpers when a block has queued all its long rows, with no warp waiting for another.
 * Every thread of a block that owns rows makes one of these, and calls `announce` once. */
class Planning {
    unsigned *planned_warps;

  public:
    __device__ __forceinline__ Planning() {
        __shared__ unsigned count;
        planned_warps = &count;
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
    }
    __device__ __forceinline__ void announce(const um_row_plan_ &plan) const {
        __syncwarp();
        if (plan.helper_warps && lane_id() == 0 &&
            atomicAdd(planned_warps, 1) + 1 == ROW_THREADS / WARP)
            atomicAdd(&plan.counters->posts[blockIdx.x % UM_POSTS_].planned_blocks, 1);
    }
};

/* Combines the results of `count` entries, `step` apart, in the order that run_long_row does. */
template <typename Op>
__device__ __forceinline__ typename Op::Value
join_entries(const Op &op, const um_row_plan_ &plan, size_t first, unsigned step, unsigned count) {
    const auto *partials = (const Words<typename Op::Value> *)plan.partials + first;
    typename Op::Value held = op.blank();
    for (unsigned piece = lane_id(); piece < count;) {
        /* The loads come first, with no test between them, so that they are under way together. */
        constexpr unsigned LANE_BYTES = 64; /* held in 16 registers */
        constexpr unsigned LOADS = Op::KIND == Kind::REDUCE && sizeof *partials <= LANE_BYTES
                                       ? LANE_BYTES / sizeof *partials
                                       : 1;
        Words<typename Op::Value> loaded[LOADS];
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++)
            loaded[k] = read_fresh(partials + min(piece + k * WARP, count - 1) * step);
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

/* Waits until some entries of a scan are published, and combines them. */
template <typename Op>
__device__ __forceinline__ typename Op::Value
await_entries(const Op &op, const um_row_plan_ &plan, size_t first, unsigned step, unsigned count) {
    for (unsigned i = lane_id(); i < count; i += WARP)
        wait_until(&plan.pieces[first + i * step].done, 1);
    if (lane_id() < count)
        reader_fence();
    return join_entries(op, plan, first, step, count);
}

/* The result of the pieces before this one in a scan, in the order that run_long_row reaches it.
 * A piece first publishes its own result, which frees the later ones at once, at the price of being
 * read twice. The last of each stretch publishes the whole stretch's instead. */
template <typename Op, typename T>
__device__ __forceinline__ typename Op::Value find_carry(const Op &op, const um_row_plan_ &plan,
                                                         size_t entry, const Share<T> &share,
                                                         unsigned piece, bool is_last) {
    const unsigned place = piece % STRETCH;
    const typename Op::Value own = is_last ? op.blank() : op.total(share);
    if (!is_last && place < STRETCH - 1)
        publish(plan, entry, own, &plan.pieces[entry].done);
    const typename Op::Value near = await_entries(op, plan, entry - place, 1, place);
    if (!is_last && place == STRETCH - 1)
        publish(plan, entry, op.combine(near, own), &plan.pieces[entry].done);
    return op.combine(
        await_entries(op, plan, entry - piece + STRETCH - 1, STRETCH, piece / STRETCH), near);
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
    if constexpr (Op::KIND == Kind::SCAN)
        carry = find_carry(op, plan, entry, share, piece, piece + 1 == pieces);
    [[maybe_unused]] typename Op::Value result = op.run(share, carry);
    if constexpr (Op::KIND == Kind::REDUCE) {
        /* Whichever warp ends a row's last piece joins them all. */
        if (pieces > 1) {
            if (publish(plan, entry, result, &plan.pieces[first].done) + 1 < pieces)
                return;
            reader_fence();
            result = join_entries(op, plan, first, 1, pieces);
        }
        if (lane_id() == 0)
            op.finish(row, result);
    }
}

/* How many of the numbers below `count` belong to a post. */
__device__ inline unsigned count_at_post(unsigned count, unsigned post) {
    return (count + UM_POSTS_ - 1 - post) / UM_POSTS_;
}

/* One warp waits for all blocks that own rows, and then tells every post the queue's length. */
__device__ __forceinline__ void give_verdict(const um_row_plan_ &plan, unsigned row_blocks,
                                             unsigned helper_blocks) {
    um_post_ *post = &plan.counters->posts[lane_id() % UM_POSTS_];
    wait_until(&post->planned_blocks, count_at_post(row_blocks, lane_id() % UM_POSTS_));
    __syncwarp();
    fence();
    const size_t entries = min((size_t)__ldcg(&plan.counters->entries), plan.capacity);
    if (lane_id() < min(helper_blocks, UM_POSTS_))
        *(volatile unsigned *)&post->verdict = (unsigned)entries + 1;
    __syncwarp();
    post->planned_blocks = 0;
    plan.counters->entries = 0;
}

/* Gives every thread of a helper block the queue's length. */
__device__ __forceinline__ unsigned await_verdict(const um_post_ *post) {
    __shared__ unsigned verdict;
    if (threadIdx.x == 0) {
        while ((verdict = *(const volatile unsigned *)&post->verdict) == 0)
            rest();
        /* A fence empties the multiprocessor's cache, which the last rows' warps still use. */
        if (verdict > 1)
            reader_fence();
    }
    __syncthreads();
    return verdict - 1;
}

/* A scan waits for earlier pieces, so each of those must be held by a warp that runs, which tickets
 * ensure. Each warp that draws one draws on until it is too high, and the last clears the counter.
 */
__device__ __forceinline__ unsigned draw_ticket(const um_row_plan_ &plan, unsigned entries,
                                                unsigned helpers) {
    const unsigned ticket = lane_id() == 0 ? atomicAdd(&plan.counters->tickets, 1) : 0;
    if (lane_id() == 0 && ticket + 1 == entries + min(entries, helpers))
        plan.counters->tickets = 0;
    return of_lane(ticket, 0);
}

/* What a helper block does. The blocks before `row_blocks` own the rows. */
template <typename Op>
__device__ __forceinline__ void empty_queue(const Op &op, const um_row_plan_ &plan,
                                            unsigned row_blocks) {
    const unsigned block = blockIdx.x - row_blocks, blocks = gridDim.x - row_blocks;
    const unsigned own = block * (ROW_THREADS / WARP) + warp_id();
    const unsigned helpers = blocks * (ROW_THREADS / WARP);
    um_post_ *post = &plan.counters->posts[block % UM_POSTS_];
    if (own == 0)
        give_verdict(plan, row_blocks, blocks);
    const unsigned entries = await_verdict(post);
    const unsigned informed = threadIdx.x == 0 ? atomicAdd(&post->informed_helpers, 1) + 1 : 0;
    constexpr bool DRAWS = Op::KIND == Kind::SCAN;
    for (unsigned entry = DRAWS && own < entries ? draw_ticket(plan, entries, helpers) : own;
         entry < entries; entry = DRAWS ? draw_ticket(plan, entries, helpers) : entry + helpers)
        run_entry(op, plan, entry);
    if (informed == count_at_post(blocks, block % UM_POSTS_))
        post->verdict = post->informed_helpers = 0;
}

} // namespace um_detail_

#endif
