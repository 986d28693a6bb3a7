/* Sorts within rows. A row's length decides its method, and only the device may know the lengths:
 *
 *   short   a warp or less   merge sort in shared memory    short_rows.cu
 *   medium  up to a block    the same                       medium_rows.cu
 *   long    the rest         radix sort by the whole GPU    long_rows.cu
 *
 * The first kernel sees every row, and lists those that it leaves to the others. The host launches
 * every kernel that may have work, and one whose list is empty returns at once. A small job
 * can have no long row, and the second kernel does all of it.
 *
 * Start with job.cuh, which has the terms that all the files use. */
#include "sort/merge_sort.cuh"

namespace umi_sort {
namespace {

/* A full list stands for 2 GiB of items or more, beside which looking through all rows is cheap. */
constexpr size_t MOST_LISTED = 1 << 19;

/* A small job has a warp for each row in turn, which is quick only for so many. */
constexpr size_t MOST_SMALL_ROWS = 1 << 14;

Bounds bounds_of(const um_rows *keys) {
    if (um_has_offsets_(keys))
        return {keys->width, keys->width};
    if (keys->lengths)
        return {SIZE_MAX, SIZE_MAX};
    return {keys->width, keys->count * keys->width};
}

um_status describe(const um_rows *keys, const um_rows *ids, Job *job) {
    const size_t item_bytes = keys->element_size + (ids ? sizeof(int32_t) : 0);
    int shared_bytes = 0;
    UMI_TRY(umi_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, &shared_bytes));
    job->keys = *keys;
    job->ids = ids ? *ids : um_rows{};
    job->code = umi_sort_code_for(keys->type);
    job->longest_short = WARP * most_items(keys->element_size, ids);
    const size_t block_items = shared_bytes / item_bytes - LAST_CLASS * SPARE_SLOTS;
    job->block_warps = smaller<unsigned>(block_items / job->longest_short, MOST_BLOCK_WARPS);
    return UM_OK;
}

um_status sort_all(const Job &job, Bounds bounds, char *memory, cudaStream_t stream) {
    UMI_TRY(sort_short_rows(job, bounds, stream));
    UMI_TRY(sort_medium_rows(job, bounds, stream));
    return sort_long_rows(job, bounds, memory, stream);
}

um_status sort(Job job, Bounds bounds, cudaStream_t stream) {
    const size_t count = job.keys.count;
    job.is_small = count <= MOST_SMALL_ROWS && bounds.total <= job.longest_medium();
    if (job.is_small)
        return sort_medium_rows(job, bounds, stream);
    const size_t listed = job.keys.lengths ? bounds.rows_above(job.longest_short, count) : 0;
    const size_t long_bytes = bytes_for_long_rows(job, bounds);
    if (!listed && !long_bytes)
        return sort_all(job, bounds, nullptr, stream);
    job.list_room = count > UINT32_MAX ? 0 : smaller(listed, MOST_LISTED);
    const size_t list_bytes = aligned_bytes(CLASSES * job.list_room * sizeof *job.lists);
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(list_bytes + long_bytes, stream, &scratch));
    job.counters = (Counters *)scratch.counters;
    job.lists = listed ? (unsigned *)scratch.memory : nullptr;
    return umi_scratch_return(&scratch, sort_all(job, bounds, scratch.memory + list_bytes, stream));
}

} // namespace
} // namespace umi_sort

um_status umi_sort_gpu(const um_rows *keys, const um_rows *ids, um_alarm_ alarm, um_stream stream) {
    const umi_sort::Bounds bounds = umi_sort::bounds_of(keys);
    if (!keys->count || (!keys->lengths && bounds.longest < 2))
        return UM_OK;
    umi_sort::Job job = {};
    job.alarm = alarm;
    UMI_TRY(umi_sort::describe(keys, ids, &job));
    return umi_sort::sort(job, bounds, stream);
}
