/* Decides how the row engine shares a job out, from what the host knows: the number of rows and,
 * for some views, a bound on the elements. The choices change the speed, never a result. */
#include "engine/gpu.h"

enum {
    FULL_GROUP = UM_MOST_BATCHES_ * UM_WARP_,
    /* A group of tiny rows is over too soon to repay the start of a warp. */
    MOST_ROWS_PER_WARP = 4 * FULL_GROUP,
    /* Of a multiprocessor: about as many warps as it holds, and as few as keep the memory busy. */
    RESIDENT_WARPS = 40,
    SATURATING_WARPS = 24,
    /* With this many sets of warps, the last and partly empty one costs little. */
    WAVES = 12,
    /* Reading and writing this much repays the start of a warp. A whole batch keeps its lanes busy,
     * so that is given even if it is more. */
    REPAYING_BYTES = 8192,
    LARGEST_BATCH_BYTES = 16384,
    /* A warp ends this many pieces in about the time that it takes to set up sharing them. */
    PIECES_KEPT = 4,
    /* However many rows a warp owns, it keeps those up to this length. */
    ALWAYS_KEPT = 1024,
    /* A few longer ones delay it less than the queue would, and the more so in a long job. */
    LEAST_SPARE_WORK = 4096,
    ROWS_PER_SPARE_ELEMENT = 256,
    /* The queue's memory. Rows that do not fit are so many that each can have a warp of its own. */
    QUEUE_BYTES = 24 << 20
};

static size_t divide_up(size_t count, size_t part) {
    return count / part + (count % part != 0);
}

/* SIZE_MAX stands for unknown, here and below. */
static size_t longest_row(const um_rows *rows) {
    return um_has_table_(rows) && rows->lengths ? SIZE_MAX : rows->width;
}

static size_t most_elements(const um_rows *rows) {
    return rows->lengths ? longest_row(rows) : rows->count * rows->width;
}

/* A warp should have enough work to repay its start, and the device enough warps to end evenly. */
static size_t rows_per_warp(const um_rows *rows, size_t repaying_bytes, size_t resident_warps) {
    size_t mean_length = umi_max(divide_up(most_elements(rows), rows->count), 1);
    size_t repaying =
        umi_max(repaying_bytes / rows->element_size / mean_length,
                umi_min(LARGEST_BATCH_BYTES / rows->element_size / mean_length, UM_WARP_));
    /* A warp's groups wait for each other, so it gets several only if one cannot repay it. */
    size_t most = umi_min(umi_max(repaying, FULL_GROUP), MOST_ROWS_PER_WARP);
    return umi_max(umi_share_size(rows->count, WAVES * resident_warps, most),
                   umi_share_size(rows->count, resident_warps / 2, umi_min(repaying, FULL_GROUP)));
}

static size_t longest_kept(const um_row_plan_ *plan, size_t piece_length, size_t multiprocessors) {
    size_t kept = PIECES_KEPT * piece_length;
    if (most_elements(&plan->rows) <= kept)
        return SIZE_MAX;
    if (plan->rows.count < SATURATING_WARPS * multiprocessors)
        return piece_length;
    return umi_max(kept / plan->group_rows, ALWAYS_KEPT);
}

static size_t queue_capacity(const um_row_plan_ *plan, const um_row_work_ *work) {
    size_t elements = most_elements(&plan->rows);
    size_t long_rows = umi_min(plan->rows.count, elements / plan->longest_kept);
    size_t pieces = umi_min(long_rows * UM_MOST_PIECES_, long_rows + elements / work->piece_length);
    return umi_min(pieces, QUEUE_BYTES / (sizeof(um_piece_) + work->partial_size));
}

static um_status launch(const um_row_plan_ *plan, const um_row_work_ *work) {
    return umi_cuda_status((cudaError_t)work->launch(plan, work->operation), "the launch");
}

um_status umi_rows_gpu(const umi_gpu *gpu, const um_rows *rows, um_row_work_ work) {
    _Static_assert(sizeof(um_queue_counters_) <= UMI_SCRATCH_COUNTER_BYTES, "they must fit");
    size_t resident_warps = RESIDENT_WARPS * gpu->multiprocessors;
    size_t each =
        rows_per_warp(rows, REPAYING_BYTES / (work.is_reduction ? 1U : 2U), resident_warps);
    um_row_plan_ plan = {.rows = *rows,
                         .group_rows = umi_min(each, FULL_GROUP),
                         .row_warps = divide_up(rows->count, each),
                         .alarm = gpu->alarm,
                         .stream = gpu->stream};
    plan.longest_kept = longest_kept(&plan, work.piece_length, gpu->multiprocessors);
    if (plan.group_rows > 1) {
        plan.least_spare_work = LEAST_SPARE_WORK;
        plan.early_spare_work = (unsigned)umi_min(rows->count / ROWS_PER_SPARE_ELEMENT,
                                                  PIECES_KEPT * work.piece_length);
    }
    if (longest_row(rows) > plan.longest_kept)
        plan.capacity = queue_capacity(&plan, &work);
    if (plan.capacity == 0) {
        plan.longest_kept = SIZE_MAX;
        return launch(&plan, &work);
    }
    const size_t entry_bytes = sizeof(um_piece_) + work.partial_size;
    plan.helper_warps = umi_min(plan.capacity, resident_warps);
    /* A scan's pieces wait on marks in the queue. Nothing can find an implied queue full, so it
     * needs room for rows of any length. */
    plan.queue_is_implied = !work.is_scan && rows->count <= UM_WARP_ &&
                            rows->count * UM_MOST_PIECES_ * entry_bytes <= QUEUE_BYTES;
    if (plan.queue_is_implied)
        plan.capacity = rows->count * UM_MOST_PIECES_;
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(gpu, plan.capacity * entry_bytes, &scratch));
    plan.counters = scratch.counters;
    plan.pieces = (um_piece_ *)scratch.memory;
    plan.partials = plan.pieces + plan.capacity;
    return umi_scratch_return(&scratch, launch(&plan, &work));
}
