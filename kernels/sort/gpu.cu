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

using namespace umi_sort;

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

um_status sort_all(const umi_gpu *gpu, const Job &job, Bounds bounds, char *memory) {
    UMI_TRY(sort_short_rows(gpu, job, bounds));
    UMI_TRY(sort_medium_rows(gpu, job, bounds));
    return sort_long_rows(gpu, job, bounds, memory);
}

} // namespace

um_status umi_sort_gpu(const umi_gpu *gpu, const um_rows *keys, const um_rows *ids,
                       umi_sort_code code) {
    const Bounds bounds = bounds_of(keys);
    if (!keys->count || (!keys->lengths && bounds.longest < 2))
        return UM_OK;
    const size_t item_bytes = keys->element_size + (ids->table ? sizeof(int32_t) : 0);
    const size_t block_items = gpu->shared_bytes / item_bytes - LAST_CLASS * SPARE_SLOTS;
    const unsigned longest_short = WARP * most_items(keys->element_size, ids->table);
    const unsigned block_warps = smaller<unsigned>(block_items / longest_short, MOST_BLOCK_WARPS);
    Job job = {*keys,   *ids,    code, longest_short, block_warps, false,
               nullptr, nullptr, 0,    gpu->alarm};
    job.is_small = keys->count <= MOST_SMALL_ROWS && bounds.total <= job.longest_medium();
    if (job.is_small)
        return sort_medium_rows(gpu, job, bounds);
    const size_t listed = keys->lengths ? bounds.rows_above(longest_short, keys->count) : 0;
    const size_t long_bytes = bytes_for_long_rows(job, bounds);
    if (!listed && !long_bytes)
        return sort_all(gpu, job, bounds, nullptr);
    job.list_room = keys->count > UINT32_MAX ? 0 : smaller(listed, MOST_LISTED);
    const size_t list_bytes = aligned_bytes(CLASSES * job.list_room * sizeof *job.lists);
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(gpu, list_bytes + long_bytes, &scratch));
    job.counters = (Counters *)scratch.counters;
    job.lists = listed ? (unsigned *)scratch.memory : nullptr;
    return umi_scratch_return(&scratch, sort_all(gpu, job, bounds, scratch.memory + list_bytes));
}
