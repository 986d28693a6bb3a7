/* Counts runs. A warp takes a short row; a block shares a long one, a stretch to each warp. */
#include "gpu/common.cuh"

namespace {

constexpr int THREADS = 1024, WARPS = THREADS / WARP;
constexpr size_t STRETCH = 512, WARP_LIMIT = 4 * STRETCH;

struct Progress {
    size_t runs;
    size_t start; /* of the open run; 0 if no run has ended yet */
};

/* Finds the runs that end in [begin, end), and writes them if `values` is set. */
template <typename T>
__device__ Progress scan(const T *row, size_t length, size_t begin, size_t end, Progress progress,
                         T *values, size_t *counts) {
#pragma unroll 4
    for (size_t base = begin; base < end; base += WARP) {
        size_t i = base + lane_id();
        T value = i < end ? row[i] : T(), next = i < end && i + 1 < length ? row[i + 1] : T();
        bool ends =
            i < end && (i + 1 == length || !(value == next || (value != value && next != next)));
        unsigned all = __ballot_sync(ALL_LANES, ends), below = all & lanes_below();
        if (ends && values) {
            values[progress.runs + __popc(below)] = value;
            counts[progress.runs + __popc(below)] =
                i + 1 - (below ? base + WARP - __clz(below) : progress.start);
        }
        progress = {progress.runs + __popc(all), all ? base + WARP - __clz(all) : progress.start};
    }
    return progress;
}

template <typename T>
__device__ size_t scan_by_block(const T *row, size_t length, T *values, size_t *counts) {
    __shared__ Progress found[WARPS];
    const unsigned warp = threadIdx.x / WARP;
    Progress total = {0, 0};
    for (size_t base = 0; base < length; base += WARPS * STRETCH) {
        size_t begin = base + warp * STRETCH, end = smaller(length, begin + STRETCH);
        Progress mine = scan<T>(row, length, begin, end, {0, 0}, nullptr, nullptr);
        if (lane_id() == 0)
            found[warp] = mine;
        __syncthreads();
        for (unsigned other = 0; other < WARPS; other++) {
            mine = other == warp ? total : mine;
            total = {total.runs + found[other].runs, max(total.start, found[other].start)};
        }
        scan(row, length, begin, end, mine, values, counts);
        __syncthreads();
    }
    return total.runs;
}

template <typename T>
__global__ void __launch_bounds__(THREADS)
    count_runs(Rows<const T> rows, umi_runs out, size_t rows_per_block) {
    const Rows<T> values = {out.values};
    const Rows<size_t> counts = {out.counts};
    size_t first = blockIdx.x * rows_per_block,
           end = smaller(rows.view.count, first + rows_per_block);
    bool has_long = false;
    for (size_t row = first + threadIdx.x / WARP; row < end; row += WARPS) {
        size_t length = rows[row].length;
        has_long |= length > WARP_LIMIT;
        if (length > WARP_LIMIT)
            continue;
        size_t runs =
            scan(rows[row].start, length, 0, length, {0, 0}, values[row].start, counts[row].start)
                .runs;
        if (lane_id() == 0)
            out.runs[row] = runs;
    }
    if (!__syncthreads_or(has_long))
        return;
    for (size_t row = first; row < end; row++) {
        if (rows[row].length <= WARP_LIMIT)
            continue;
        size_t runs =
            scan_by_block(rows[row].start, rows[row].length, values[row].start, counts[row].start);
        if (threadIdx.x == 0)
            out.runs[row] = runs;
    }
}

template <typename T>
um_status count(const um_rows *rows, const umi_runs *out, cudaStream_t stream) {
    size_t multiprocessors = 0;
    UMI_TRY(umi_multiprocessors(&multiprocessors));
    size_t rows_per_block = umi_share_size(rows->count, 4 * multiprocessors, 8 * WARPS);
    return launch(count_runs<T>, parts_of(rows->count, rows_per_block), THREADS, stream,
                  Rows<const T>{*rows}, *out, rows_per_block);
}

} // namespace

um_status umi_runs_gpu(const um_rows *rows, const umi_runs *out, um_stream stream) {
    if (rows->element_size == 4)
        return (um_element_type_(rows) == UM_TYPE_FLOAT ? count<float> : count<int32_t>)(rows, out,
                                                                                         stream);
    return (um_element_type_(rows) == UM_TYPE_DOUBLE ? count<double> : count<int64_t>)(rows, out,
                                                                                       stream);
}
