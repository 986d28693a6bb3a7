/* CUB's sums, scans and run-length encoding. */
#include "cub.cuh"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#if __has_include(<cub/device/device_segmented_scan.cuh>)
#include <cub/device/device_segmented_scan.cuh>
#define HAS_SEGMENTED_SCAN
#endif

/* The segmented calls give each row a block, so this many rows take them tens of milliseconds. */
constexpr int HOPELESSLY_MANY_ROWS = 1 << 25;

template <typename Cub, typename T>
Peers cub_row_sums(Cub, Layout rows, const T *values, T *sums) {
    if (rows.count >= HOPELESSLY_MANY_ROWS)
        return {};
    return {{Cub::NAME, {with_scratch([=](void *scratch, size_t &bytes) {
                 return cub::DeviceSegmentedReduce::Sum(scratch, bytes, values, sums, rows.count,
                                                        rows.offsets, rows.offsets + 1);
             })}}};
}

template <typename Cub>
Peers cub_row_scans(Cub, Layout rows, const int *row_ids, const float *in, float *out) {
    Peers peers = {
        {std::string(Cub::NAME) + "-by-key", {with_scratch([=](void *scratch, size_t &bytes) {
             return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, row_ids, in, out,
                                                       rows.total);
         })}}};
#ifdef HAS_SEGMENTED_SCAN
    if (rows.count < HOPELESSLY_MANY_ROWS)
        peers.push_back({Cub::NAME, {with_scratch([=](void *scratch, size_t &bytes) {
                             return cub::DeviceSegmentedScan::InclusiveSegmentedSum(
                                 scratch, bytes, in, out, rows.offsets, rows.offsets + 1,
                                 rows.count);
                         })}});
#endif
    return peers;
}

template <typename Cub>
Peers cub_flat_runs(Cub, int count, const int32_t *in, Runs out) {
    return {{Cub::NAME, {with_scratch([=](void *scratch, size_t &bytes) {
                 return cub::DeviceRunLengthEncode::Encode(scratch, bytes, in, out.values,
                                                           out.counts, out.per_row, count);
             })}}};
}

template Peers cub_row_sums(ThisCub, Layout, const float *, float *);
template Peers cub_row_sums(ThisCub, Layout, const double *, double *);
template Peers cub_row_scans(ThisCub, Layout, const int *, const float *, float *);
template Peers cub_flat_runs(ThisCub, int, const int32_t *, Runs);

#if !BENCH_IS_NEWEST_CUB
Work cub_flat_sum(int count, const float *values, float *sum) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, values, sum, count);
    });
}

Peers cub_key_counts(int count, const uint32_t *keys, KeyCounts out) {
    DeviceArray<uint32_t> sorted(count);
    Work sort = cub_flat_sort(count, keys, sorted.data);
    Work encode = with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceRunLengthEncode::Encode(scratch, bytes, sorted.data, out.keys, out.counts,
                                                  out.distinct, count);
    });
    return {{"cub", {[=] { sort(), encode(); }}}};
}
#endif
