/* The one kernel behind every operation on rows. Nothing here is public.
 *
 * The host never learns the rows' lengths, so the device balances the work itself, in one launch.
 * Each warp owns up to 128 consecutive rows, and first reads where they lie. Then:
 *
 * - If all are tiny, each lane reduces its own, with no teams to arrange.
 * - Long rows go into a queue that the whole device shares (row_queue.cuh).
 * - The warp does the rest, 32 rows at a time, with a team of lanes for each (row_teams.cuh). */
#ifndef UMNEST_DETAIL_ROW_ENGINE_CUH
#define UMNEST_DETAIL_ROW_ENGINE_CUH

#include <umnest/detail/row_queue.cuh>

namespace um_detail_ {

/* Blocks are small, since a block keeps its place until its slowest warp ends. */
constexpr unsigned ROW_THREADS = 128, BATCHES = UM_MOST_BATCHES_;

/* A batch of rows up to this size has too few bytes to keep the memory busy, so the warp asks for
 * its later batches ahead. Doing so for larger rows would overflow the cache. */
constexpr size_t LARGEST_PREFETCHED_ROW = 64;

/* The rows that a warp owns. In batch b, lane l has row first + 32 * b + l. */
struct Owned {
    size_t first;
    unsigned count;

    __device__ bool has(unsigned batch) const {
        return batch * WARP + lane_id() < count;
    }
    __device__ size_t row(unsigned batch) const {
        return first + (batch * WARP + lane_id());
    }
};

/* Returns a bit for each batch in which this lane's row was queued. */
template <typename Op, typename T>
__device__ __forceinline__ unsigned queue_long_rows(const um_row_plan_ &plan, Rows<T> rows,
                                                    Owned own) {
    unsigned queued = 0;
#pragma unroll 1
    for (unsigned batch = 0; batch * WARP < own.count; batch++) {
        const size_t length = own.has(batch) ? rows[own.row(batch)].length : 0;
        const unsigned pieces = length > plan.longest_kept ? count_pieces<Op>(length) : 0;
        if (__any_sync(ALL_LANES, pieces) && enqueue(plan, own.first + batch * WARP, pieces) &&
            pieces)
            queued |= 1u << batch;
    }
    return queued;
}

template <typename Op, typename T>
__device__ __forceinline__ void run_kept_rows(const Op &op, Rows<T> rows, Owned own,
                                              unsigned queued) {
#pragma unroll 1
    for (unsigned batch = 0; batch * WARP < own.count; batch++) {
        /* Reading the row again, from the cache, is cheaper than the registers to keep it. */
        const bool kept = own.has(batch) && !(queued >> batch & 1);
        const Row<T> row = kept ? rows[own.row(batch)] : Row<T>{};
        const size_t first_row = own.first + batch * WARP;
        if (kept && row.length == 0)
            op.finish_empty(own.row(batch));
        unsigned long_rows = __ballot_sync(ALL_LANES, row.length > Op::PIECE);
        run_short_rows(op, first_row, row.start, row.length > Op::PIECE ? 0 : (unsigned)row.length);
        for (; long_rows; long_rows &= long_rows - 1) {
            const size_t long_row = first_row + (__ffs(long_rows) - 1);
            run_long_row(op, long_row, rows[long_row]);
        }
    }
}

/* Each lane reduces a row from every batch, all at once, from left to right. An operation must
 * reach the same result for a row of up to TINY elements in a team. */
template <typename Op, typename T>
__device__ __forceinline__ void run_tiny_rows(const Op &op, const Row<T> (&mine)[BATCHES],
                                              unsigned longest, Owned own) {
    typename Op::Value results[BATCHES] = {op.blank(), op.blank(), op.blank(), op.blank()};
#pragma unroll 1
    for (unsigned index = 0; index < longest; index++) {
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++)
            if (index < (unsigned)mine[batch].length)
                results[batch] = op.reduce_tiny(results[batch], own.row(batch), index,
                                                in_global_memory(mine[batch].start)[index]);
    }
#pragma unroll
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        if (mine[batch].length)
            op.finish(own.row(batch), results[batch]);
        else if (own.has(batch))
            op.finish_empty(own.row(batch));
    }
}

template <typename Op>
__global__ void __launch_bounds__(ROW_THREADS, Op::BLOCKS)
    row_engine(const um_row_plan_ plan, const Op op, const unsigned row_blocks) {
    using T = typename Op::Element;
    if (blockIdx.x >= row_blocks)
        return empty_queue(op, plan, row_blocks);
    const Rows<T> rows = {plan.rows};
    const size_t warp = (size_t)blockIdx.x * (ROW_THREADS / WARP) + warp_id();
    const size_t first = min(warp * plan.rows_per_warp, plan.rows.count);
    const Owned own = {first, (unsigned)min(plan.rows_per_warp, plan.rows.count - first)};

    Row<T> mine[BATCHES] = {};
    rows.with_finder([&](auto find) {
        if (own.count > WARP) {
#pragma unroll
            for (unsigned batch = 0; batch < BATCHES; batch++)
                mine[batch] = find(own.has(batch) ? own.row(batch) : first);
        } else if (own.has(0)) {
            mine[0] = find(own.row(0));
        }
    });
    size_t longest = 0;
#pragma unroll
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        mine[batch].length = own.has(batch) ? mine[batch].length : 0;
        longest = max(longest, mine[batch].length);
    }
    if constexpr (Op::KIND == Kind::REDUCE) {
        if (__all_sync(ALL_LANES, longest <= Op::TINY)) {
            announce_planned(plan);
            return run_tiny_rows(op, mine, (unsigned)longest, own);
        }
    }
#pragma unroll
    for (unsigned batch = 1; batch < BATCHES; batch++)
        if (mine[batch].length * sizeof(T) - 1 < LARGEST_PREFETCHED_ROW)
            prefetch(mine[batch].start);
    const bool has_long = __any_sync(ALL_LANES, longest > plan.longest_kept);
    const unsigned queued = has_long ? queue_long_rows<Op>(plan, rows, own) : 0;
    announce_planned(plan);
    run_kept_rows(op, rows, own, queued);
}

template <typename Op>
int launch_row_engine(const um_row_plan_ *plan, const void *operation) {
    const size_t warps = ROW_THREADS / WARP, rows_per_block = plan->rows_per_warp * warps;
    const size_t row_blocks = (plan->rows.count + rows_per_block - 1) / rows_per_block;
    const size_t blocks = row_blocks + (plan->helper_warps + warps - 1) / warps;
    if (blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    /* To the library NULL is the legacy stream, however this file is compiled. */
    cudaStream_t stream = plan->stream ? plan->stream : cudaStreamLegacy;
    cudaLaunchConfig_t config = {dim3((unsigned)blocks), dim3(ROW_THREADS), 0, stream, nullptr, 0};
    return cudaLaunchKernelEx(&config, row_engine<Op>, *plan, *(const Op *)operation,
                              (unsigned)row_blocks);
}

template <typename Op>
um_row_work_ work_for(const Op &op) {
    return {Op::PIECE, sizeof(Words<typename Op::Value>), launch_row_engine<Op>, &op};
}

} // namespace um_detail_

#endif
