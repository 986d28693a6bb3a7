/* The one kernel behind every operation on rows. Nothing here is public.
 *
 * The host never learns the rows' lengths, so the device balances the work itself, in one launch.
 * A warp takes a group of up to 128 consecutive rows, and first reads where they lie. Then:
 *
 * - If all are tiny, each lane does its own, with nothing to arrange.
 * - Long rows go into a queue that the whole device shares (row_queue.cuh).
 * - The warp does the rest in batches of 32 rows, either with a team of lanes for each row
 *   (row_teams.cuh) or with the rows lined up as one array (row_lineup.cuh). */
#ifndef UMNEST_DETAIL_ROW_ENGINE_CUH
#define UMNEST_DETAIL_ROW_ENGINE_CUH

#include <umnest/detail/row_queue.cuh>

namespace um_detail_ {

constexpr unsigned BATCHES = UM_MOST_BATCHES_, FULL_GROUP = BATCHES * WARP;

/* A batch of rows up to this size has too few bytes to keep the memory busy, so the warp asks for
 * its later batches ahead. Doing so for larger rows would overflow the cache. */
constexpr unsigned LARGEST_PREFETCHED_ROW = 32;

/* In batch b, lane l has row first + 32 * b + l. */
struct Group {
    size_t first;
    unsigned count;

    __device__ bool has(unsigned batch) const {
        return batch * WARP + lane_id() < count;
    }
    __device__ size_t row(unsigned batch) const {
        return first + lane_id() + batch * WARP;
    }
};

/* The elements of long rows that a warp does by itself in one batch, which delay it less than the
 * queue would. A block that starts early may take longer, since the device has other work. */
__device__ inline unsigned spare_work(const um_row_plan_ &plan) {
    const float started = __fdividef(blockIdx.x * (ROW_THREADS / WARP), plan.row_warps);
    return plan.least_spare_work + (unsigned)((1 - started) * plan.early_spare_work);
}

/* Returns a bit for each batch in which this lane's row was queued. */
template <typename Op, typename T>
__device__ __forceinline__ unsigned queue_long_rows(const um_row_plan_ &plan, Rows<T> rows,
                                                    Group own) {
    unsigned queued = 0;
#pragma unroll 1
    for (unsigned batch = 0; batch * WARP < own.count; batch++) {
        const size_t length = own.has(batch) ? rows[own.row(batch)].length : 0;
        const bool is_long = length > plan.longest_kept;
        if (!__any_sync(ALL_LANES, is_long))
            continue;
        const size_t spare = spare_work(plan);
        const unsigned work = is_long ? (unsigned)min(length, spare + 1) : 0;
        if (of_lane(running_total(work), WARP - 1) <= spare)
            continue;
        if (enqueue(plan, own.first + batch * WARP, is_long ? count_pieces<Op>(length) : 0) &&
            is_long)
            queued |= 1u << batch;
    }
    return queued;
}

/* Each size of team makes a pass of its own, which waits for the memory. So with mixed lengths the
 * warp first asks for the start of the whole batch, supposing that its rows lie in order. */
template <typename Op, typename T>
__device__ __forceinline__ void prefetch_if_mixed(T *start, unsigned length) {
    if (!__any_sync(ALL_LANES, length > 2 * Op::PER_LANE) ||
        !__any_sync(ALL_LANES, length - 1 < Op::PER_LANE))
        return;
    const uintptr_t first = of_lane((uintptr_t)start, 0),
                    last = of_lane((uintptr_t)start, WARP - 1);
    const uintptr_t line = first + lane_id() * CACHE_LINE;
    if (first && line < last)
        prefetch((const void *)line);
}

template <typename Op, typename T>
__device__ __forceinline__ void run_kept_rows(const Op &op, Rows<T> rows, Group own,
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
        const unsigned length = row.length > Op::PIECE ? 0 : (unsigned)row.length;
        if constexpr (Op::LINED_UP == 0) {
            prefetch_if_mixed<Op>(row.start, length);
        } else {
            if (__any_sync(ALL_LANES, length - 1 < Op::LINED_UP))
                op.run_lineup(first_row, row.start, length > Op::LINED_UP ? 0 : length);
        }
        if constexpr (Op::LINED_UP < Op::PIECE) {
            if (__any_sync(ALL_LANES, length > Op::LINED_UP))
                run_teams(op, first_row, row.start, length > Op::LINED_UP ? length : 0);
        }
        for (; long_rows; long_rows &= long_rows - 1) {
            const size_t long_row = first_row + (__ffs(long_rows) - 1);
            run_long_row(op, long_row, rows[long_row]);
        }
    }
}

/* This lane's rows of a full group. Lengths stop at 2^32 - 1, since a GPU's integers are so wide.
 */
template <typename T>
struct Survey {
    T *starts[BATCHES];
    unsigned lengths[BATCHES], longest = 0;

    __device__ __forceinline__ Survey(Rows<T> rows, Group own) {
        rows.with_finder([&](auto find) {
#pragma unroll
            for (unsigned batch = 0; batch < BATCHES; batch++) {
                const Row<T> row = find(own.row(batch));
                starts[batch] = row.start;
                lengths[batch] = row.length >> 32 ? UINT32_MAX : (unsigned)row.length;
            }
        });
        for (unsigned length : lengths)
            longest = max(longest, length);
    }

    /* Of rows that adjoin, only the first to start in a cache line asks for that line. */
    __device__ __forceinline__ void prefetch_later_batches() const {
#pragma unroll
        for (unsigned batch = 1; batch < BATCHES; batch++) {
            const size_t bytes = lengths[batch] * sizeof(T);
            const unsigned into_line = (unsigned)(uintptr_t)starts[batch] % CACHE_LINE;
            if (bytes && bytes <= LARGEST_PREFETCHED_ROW && (lane_id() == 0 || into_line < bytes))
                prefetch(starts[batch]);
        }
    }
};

/* Each lane does a row from every batch, all at once, from left to right. An operation must reach
 * the same result for such a row by its other ways. */
template <typename Op, typename T>
__device__ __forceinline__ void run_tiny_rows(const Op &op, const Survey<T> &mine, Group own) {
    typename Op::Value results[BATCHES] = {op.blank(), op.blank(), op.blank(), op.blank()};
    constexpr int UNROLLED = Op::KIND == Kind::VISIT ? 1 : Op::TINY;
#pragma unroll UNROLLED
    for (unsigned index = 0; index < Op::TINY; index++) {
        if (index > 0 && !__any_sync(ALL_LANES, index < mine.longest))
            break;
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++)
            if (index < mine.lengths[batch])
                results[batch] = op.add_tiny(results[batch], own.row(batch), index,
                                             in_global_memory(mine.starts[batch])[index]);
    }
#pragma unroll
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        if (mine.lengths[batch])
            op.finish(own.row(batch), results[batch]);
        else
            op.finish_empty(own.row(batch));
    }
}

/* Calls `planned` once, when the group's long rows are queued. */
template <typename Op, typename Planned>
__device__ __forceinline__ void run_group(const Op &op, const um_row_plan_ &plan, Group own,
                                          Planned planned) {
    using T = typename Op::Element;
    const Rows<T> rows = {plan.rows};
    bool planned_already = false;
    bool may_have_long = plan.helper_warps;
    if (own.count == FULL_GROUP) {
        const Survey<T> mine(rows, own);
        const bool is_tiny = Op::TINY > 0 && __all_sync(ALL_LANES, mine.longest <= Op::TINY);
        /* A reduction's own loads are under way together, unlike those of a function that writes.
         */
        if (!is_tiny || Op::KIND == Kind::VISIT)
            mine.prefetch_later_batches();
        if constexpr (Op::TINY > 0) {
            if (is_tiny) {
                planned();
                if constexpr (Op::KIND != Kind::SCAN)
                    return run_tiny_rows(op, mine, own);
                else if (op.run_tiny_group(mine, own))
                    return;
                planned_already = true;
            }
        }
        may_have_long = __any_sync(ALL_LANES, mine.longest > plan.longest_kept);
    }
    const unsigned queued = may_have_long ? queue_long_rows<Op>(plan, rows, own) : 0;
    if (!planned_already)
        planned();
    run_kept_rows(op, rows, own, queued);
}

/* A warp's groups lie far apart, so that a cluster of heavy rows is spread over many warps. */
template <typename Op>
__global__ void __launch_bounds__(ROW_THREADS, Op::BLOCKS)
    row_engine(const um_row_plan_ plan, const Op op, const unsigned row_blocks) {
    if (blockIdx.x >= row_blocks)
        return empty_queue(op, plan, row_blocks);
    const Planning planning;
    const size_t count = plan.rows.count;
    const size_t step = (size_t)row_blocks * (ROW_THREADS / WARP) * plan.group_rows;
    size_t first = ((size_t)blockIdx.x * (ROW_THREADS / WARP) + warp_id()) * plan.group_rows;
    if (first >= count)
        planning.announce(plan);
#pragma unroll 1
    for (; first < count; first += step) {
        constexpr unsigned PLACES_IN_LINE = CACHE_LINE / sizeof(void *);
        const size_t ahead = first + step + lane_id() * PLACES_IN_LINE;
        if (ahead < count && lane_id() < FULL_GROUP / PLACES_IN_LINE)
            Rows<typename Op::Element>{plan.rows}.prefetch_place(ahead);
        run_group(op, plan, {first, (unsigned)min(plan.group_rows, count - first)}, [&] {
            if (first + step >= count)
                planning.announce(plan);
        });
    }
}

template <typename Op>
int launch_row_engine(const um_row_plan_ *plan, const void *operation) {
    const size_t warps = ROW_THREADS / WARP, row_blocks = (plan->row_warps + warps - 1) / warps;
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
