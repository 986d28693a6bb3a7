/* Lists rows by their lengths, so that each bin can have a launch that suits it. The listing is
 * timed, but the bins' sizes are found ahead, which spares the peer a wait for the device. */
#ifndef UMNEST_BENCH_BINS_CUH
#define UMNEST_BENCH_BINS_CUH

#include "groups.cuh"

constexpr int BINS = 24, BINNING_THREADS = 1024;

/* Bin b has the rows up to `narrowest << b` long that no earlier bin has. Empty rows have none. */
struct Bins {
    int narrowest, starts[BINS + 1];
    int *fills, *lists;

    __host__ __device__ int bin_of(int length) const {
        int bin = 0;
        while (length > narrowest << bin)
            bin++;
        return bin;
    }
    int size(int bin) const {
        return starts[bin + 1] - starts[bin];
    }
};

/* prepare(row, length) is called on every row. */
template <typename Prepare>
static __global__ void list_by_length(Layout rows, Bins bins, Prepare prepare) {
    __shared__ int places[BINS];
    int row = (int)thread_id();
    Span span = span_of(rows, row);
    if (threadIdx.x < BINS)
        places[threadIdx.x] = 0;
    __syncthreads();
    if (row < rows.count)
        prepare(row, span.length);
    bool listed = span.length > 0;
    int bin = bins.bin_of(span.length), rank = listed ? atomicAdd(&places[bin], 1) : 0;
    __syncthreads();
    if (threadIdx.x < BINS && places[threadIdx.x])
        places[threadIdx.x] = atomicAdd(&bins.fills[threadIdx.x], places[threadIdx.x]);
    __syncthreads();
    if (listed)
        bins.lists[places[bin] + rank] = row;
}

class Binning {
    Layout rows;
    DeviceArray<int> first_places, fills, lists;

  public:
    Bins bins;

    /* `offsets` are on the host. */
    Binning(Layout layout, const std::vector<int> &offsets, int narrowest)
        : rows(layout), first_places(BINS), fills(BINS),
          lists(rows.filled), bins{narrowest, {}, fills.data, lists.data} {
        for (int row = 0; row < rows.count; row++)
            if (int length = offsets[row + 1] - offsets[row])
                bins.starts[bins.bin_of(length) + 1]++;
        for (int bin = 0; bin < BINS; bin++)
            bins.starts[bin + 1] += bins.starts[bin];
        first_places.copy(bins.starts);
    }
    template <typename Prepare>
    void list(Prepare prepare) const {
        CUDA(cudaMemcpyAsync(fills.data, first_places.data, sizeof(int[BINS]), cudaMemcpyDefault));
        list_by_length<<<blocks_for(rows.count, BINNING_THREADS), BINNING_THREADS>>>(rows, bins,
                                                                                     prepare);
    }
};

#endif
