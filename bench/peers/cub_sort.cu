/* CUB's sorts, each from one array into another. */
#include "cub.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

template <typename Cub, typename Key, bool IDS>
Peers cub_segmented_sort(Cub, SortJob<Key, IDS> job) {
    Layout rows = job.rows;
    return {{Cub::NAME, {with_scratch([=](void *scratch, size_t &bytes) {
                 if constexpr (IDS)
                     return cub::DeviceSegmentedSort::StableSortPairs(
                         scratch, bytes, job.keys, job.sorted_keys, job.ids, job.sorted_ids,
                         rows.total, rows.count, rows.offsets, rows.offsets + 1);
                 else
                     return cub::DeviceSegmentedSort::SortKeys(
                         scratch, bytes, job.keys, job.sorted_keys, rows.total, rows.count,
                         rows.offsets, rows.offsets + 1);
             })}}};
}

template <typename Key, bool IDS>
static Work segmented_radix_sort(SortJob<Key, IDS> job, int count, const int *begins,
                                 const int *ends, cudaStream_t stream = nullptr) {
    constexpr int BITS = 8 * sizeof(Key);
    return with_scratch([=](void *scratch, size_t &bytes) {
        if constexpr (IDS)
            return cub::DeviceSegmentedRadixSort::SortPairs(
                scratch, bytes, job.keys, job.sorted_keys, job.ids, job.sorted_ids, job.rows.total,
                count, begins, ends, 0, BITS, stream);
        else
            return cub::DeviceSegmentedRadixSort::SortKeys(scratch, bytes, job.keys,
                                                           job.sorted_keys, job.rows.total, count,
                                                           begins, ends, 0, BITS, stream);
    });
}

template <typename Key, bool IDS>
static cudaError_t sort_range(void *scratch, size_t &bytes, SortJob<Key, IDS> job, int begin,
                              int count) {
    if constexpr (IDS)
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, job.keys + begin,
                                               job.sorted_keys + begin, job.ids + begin,
                                               job.sorted_ids + begin, count);
    else
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, job.keys + begin,
                                              job.sorted_keys + begin, count);
}

/* The host fetches the offsets, and gives each row a sort by the whole GPU. */
template <typename Key, bool IDS>
static Work radix_sort_per_row(SortJob<Key, IDS> job) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        if (!scratch)
            return sort_range(scratch, bytes, job, 0, job.rows.longest);
        std::vector<int> offsets = job.rows.offsets_on_host();
        for (int row = 0; row < job.rows.count; row++)
            CUDA(sort_range(scratch, bytes, job, offsets[row], offsets[row + 1] - offsets[row]));
        return cudaSuccess;
    });
}

template <typename Cub, typename Key, bool IDS>
Peers cub_radix_sorts(Cub, SortJob<Key, IDS> job) {
    constexpr int SHORTEST_FOR_RADIX = 512; /* each pass gives a row a block of thousands of keys */
    constexpr int MOST_CALLS = 256;         /* each costs tens of microseconds */
    Peers peers;
    if (job.rows.mean() >= SHORTEST_FOR_RADIX && job.rows.count >= FEWEST_ROWS_FOR_SEGMENTED)
        peers.push_back(
            {std::string(Cub::NAME) + "-radix",
             {segmented_radix_sort(job, job.rows.count, job.rows.offsets, job.rows.offsets + 1)}});
    if (job.rows.count <= MOST_CALLS)
        peers.push_back({std::string(Cub::NAME) + "-per-row", {radix_sort_per_row(job)}});
    return peers;
}

template Peers cub_segmented_sort(ThisCub, SortJob<float, false>);
template Peers cub_segmented_sort(ThisCub, SortJob<double, false>);
template Peers cub_segmented_sort(ThisCub, SortJob<float, true>);
template Peers cub_radix_sorts(ThisCub, SortJob<float, false>);
template Peers cub_radix_sorts(ThisCub, SortJob<double, false>);
template Peers cub_radix_sorts(ThisCub, SortJob<float, true>);

#if !BENCH_IS_NEWEST_CUB
/* The blocks with a row each leave much of the GPU idle, so they run on a stream of their own. */
template <typename Key, bool IDS>
Work with_cub_for_long_rows(SortJob<Key, IDS> job, int above, int longest_for_block, Work others) {
    static cudaStream_t side;
    static cudaEvent_t mark;
    if (!side) {
        CUDA(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
        CUDA(cudaEventCreateWithFlags(&mark, cudaEventDisableTiming));
    }
    std::vector<int> offsets = job.rows.offsets_on_host(), begins, ends;
    std::vector<int2> longest;
    for (int row = 0; row < job.rows.count; row++)
        if (int length = offsets[row + 1] - offsets[row]; length > longest_for_block)
            longest.push_back({offsets[row], length});
        else if (length > above)
            begins.push_back(offsets[row]), ends.push_back(offsets[row + 1]);
    DeviceArray<int> firsts(begins), lasts(ends);
    Work by_blocks = segmented_radix_sort(job, (int)firsts.count, firsts.data, lasts.data, side);
    Work one_by_one = with_scratch([=](void *scratch, size_t &bytes) {
        if (!scratch)
            return sort_range(scratch, bytes, job, 0, job.rows.longest);
        for (int2 row : longest)
            CUDA(sort_range(scratch, bytes, job, row.x, row.y));
        return cudaSuccess;
    });
    return [=, kept = std::pair(firsts, lasts)] {
        CUDA(cudaEventRecord(mark));
        CUDA(cudaStreamWaitEvent(side, mark));
        by_blocks(), others(), one_by_one();
        CUDA(cudaEventRecord(mark, side));
        CUDA(cudaStreamWaitEvent(nullptr, mark));
    };
}

template Work with_cub_for_long_rows(SortJob<float, false>, int, int, Work);
template Work with_cub_for_long_rows(SortJob<double, false>, int, int, Work);
template Work with_cub_for_long_rows(SortJob<float, true>, int, int, Work);

template <typename Key>
Work cub_flat_sort(int count, const Key *keys, Key *sorted) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, count);
    });
}

template Work cub_flat_sort(int, const float *, float *);
template Work cub_flat_sort(int, const uint32_t *, uint32_t *);
#endif
