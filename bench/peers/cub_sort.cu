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
static Work segmented_radix_sort(SortJob<Key, IDS> job) {
    Layout rows = job.rows;
    return with_scratch([=](void *scratch, size_t &bytes) {
        if constexpr (IDS)
            return cub::DeviceSegmentedRadixSort::SortPairs(
                scratch, bytes, job.keys, job.sorted_keys, job.ids, job.sorted_ids, rows.total,
                rows.count, rows.offsets, rows.offsets + 1);
        else
            return cub::DeviceSegmentedRadixSort::SortKeys(scratch, bytes, job.keys,
                                                           job.sorted_keys, rows.total, rows.count,
                                                           rows.offsets, rows.offsets + 1);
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
        std::vector<int> offsets(job.rows.count + 1);
        CUDA(cudaMemcpy(offsets.data(), job.rows.offsets, offsets.size() * sizeof(int),
                        cudaMemcpyDeviceToHost));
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
        peers.push_back({std::string(Cub::NAME) + "-radix", {segmented_radix_sort(job)}});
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
template <typename Key>
Work cub_flat_sort(int count, const Key *keys, Key *sorted) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, count);
    });
}

template Work cub_flat_sort(int, const float *, float *);
template Work cub_flat_sort(int, const uint32_t *, uint32_t *);
#endif
