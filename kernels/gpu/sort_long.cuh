/* Merge sort for rows longer than a tile. The host never learns their lengths, so one cooperative
 * kernel plans the work: it takes as many rows as fit a fixed buffer, sorts their tiles, and merges
 * back and forth. A row longer than the buffer is sorted in parts, which rotations bring together.
 */
#ifndef UMNEST_KERNELS_GPU_SORT_LONG_CUH
#define UMNEST_KERNELS_GPU_SORT_LONG_CUH

#include "gpu/sort_tile.cuh"

#include <cooperative_groups.h>

/* An entry of the list is a count of tiles above a row number. The tally has a count of rows in
 * that place, so one atomic gives a row both its entry and its first tile. */
constexpr int ROW_BITS = 23;
constexpr size_t ROW_MASK = (size_t(1) << ROW_BITS) - 1;

/* The row that one tile of a batch belongs to. */
template <typename Key>
struct TileRow {
    Span<Key> home;
    size_t length;
    unsigned first_tile;
};

/* One tile of the merge of from[0, middle) with from[middle, end); none if `end` is 0. */
template <typename Key>
struct TileMerge {
    Span<Key> from, to;
    size_t middle, end, offset, split;
};

template <typename Key>
struct SortJob {
    Rows<Key> keys;
    Rows<int32_t> ids;       /* with no table if there are none */
    size_t first_row, count; /* of the rows that this launch sorts */
    umi_sort_code code;
    unsigned long long *tally;
    unsigned long long *passes; /* a batch's number above its count of passes, so it only rises */
    unsigned long long *list;
    unsigned buffer_tiles;
    Span<Key> buffer;
    TileRow<Key> *tile_rows;
    TileMerge<Key> *merges;

    __device__ Span<Key> row(size_t i) const {
        return {keys[first_row + i].start, ids.view.table ? ids[first_row + i].start : nullptr};
    }
    __device__ size_t length(size_t i) const {
        return keys[first_row + i].length;
    }
};

/* A GPU without cooperative launch runs this kernel as one block. */
__device__ inline void sync_grid() {
    if (gridDim.x == 1)
        __syncthreads();
    else
        cooperative_groups::this_grid().sync();
}

template <typename Item>
__device__ unsigned passes_for(size_t length) {
    return 64 - __clzll((length - 1) / Tile<Item>::SIZE);
}

template <typename Key>
__device__ size_t split_of(const Key *keys, size_t middle, size_t end, size_t taken,
                           const umi_sort_code &code) {
    return merge_split(
        middle, end - middle, taken, [&](size_t i) { return rank_of(keys[i], code); },
        [&](size_t i) { return rank_of(keys[middle + i], code); });
}

template <typename Key>
__device__ TileMerge<Key> plan_merge(Span<Key> from, Span<Key> to, size_t middle, size_t end,
                                     size_t offset, const umi_sort_code &code) {
    return {from, to, middle, end, offset, split_of(from.keys, middle, end, offset, code)};
}

/* One tile per thread would leave the planning to the first few blocks. */
__device__ inline unsigned spread_thread_id() {
    return threadIdx.x * gridDim.x + blockIdx.x;
}

template <typename Item, typename Key>
__device__ __forceinline__ void run_merges(const SortJob<Key> &job, Tile<Item> &tile,
                                           unsigned tiles) {
    sync_grid();
    for (unsigned t = blockIdx.x; t < tiles; t += gridDim.x) {
        TileMerge<Key> merge = job.merges[t];
        if (!merge.end)
            continue;
        size_t stop = smaller(merge.end, merge.offset + Tile<Item>::SIZE);
        unsigned a_count =
            (stop == merge.end ? merge.middle : job.merges[t + 1].split) - merge.split;
        merge_ranges(tile, merge.from + merge.split, a_count,
                     merge.from + (merge.middle + merge.offset - merge.split),
                     (unsigned)(stop - merge.offset) - a_count, merge.to + merge.offset, job.code);
    }
    sync_grid();
}

/* With an odd number of passes to go, a row is in the buffer. */
template <typename Item, typename Key>
__device__ Span<Key> side_of(const SortJob<Key> &job, const TileRow<Key> &row,
                             unsigned passes_done) {
    bool in_buffer = (passes_for<Item>(row.length) - passes_done) % 2;
    return in_buffer ? job.buffer + (size_t)row.first_tile * Tile<Item>::SIZE : row.home;
}

/* Sorts the rows that `tile_rows` is being filled with. */
template <typename Item, typename Key>
__device__ __forceinline__ void sort_batch(const SortJob<Key> &job, Tile<Item> &tile,
                                           unsigned tiles) {
    constexpr size_t SIZE = Tile<Item>::SIZE;
    __shared__ Segment<Key> segment;
    sync_grid();
    unsigned passes = *job.passes % 256;
    for (unsigned t = blockIdx.x; t < tiles; t += gridDim.x) {
        if (threadIdx.x == 0) {
            TileRow<Key> row = job.tile_rows[t];
            size_t offset = (t - row.first_tile) * SIZE;
            segment = {row.home + offset, side_of<Item>(job, row, 0) + offset,
                       (unsigned)smaller(SIZE, row.length - offset)};
        }
        __syncthreads();
        sort_segments(tile, &segment, 8, job.code);
    }
    sync_grid();
    for (unsigned pass = 0; pass < passes; pass++) {
        for (unsigned t = spread_thread_id(); t < tiles; t += thread_count()) {
            TileRow<Key> row = job.tile_rows[t];
            size_t run = SIZE << pass, offset = (t - row.first_tile) * SIZE,
                   start = offset & ~(2 * run - 1);
            job.merges[t] =
                row.length <= run
                    ? TileMerge<Key>{}
                    : plan_merge(side_of<Item>(job, row, pass) + start,
                                 side_of<Item>(job, row, pass + 1) + start,
                                 smaller(run, row.length - start),
                                 smaller(2 * run, row.length - start), offset - start, job.code);
        }
        run_merges(job, tile, tiles);
    }
}

template <typename T>
__device__ void exchange(T &a, T &b) {
    T held = a;
    a = b;
    b = held;
}

template <typename Key>
__device__ void reverse(Span<Key> span, size_t count, bool has_ids) {
    for (size_t i = thread_id(); i < count / 2; i += thread_count()) {
        exchange(span.keys[i], span.keys[count - 1 - i]);
        if (has_ids)
            exchange(span.ids[i], span.ids[count - 1 - i]);
    }
}

/* Merges row[0, middle) with row[middle, end). Rotating what belongs in each half into it leaves
 * two merges of half the size, until they fit the buffer. */
template <typename Item, typename Key>
__device__ __noinline__ void merge_in_place(const SortJob<Key> job, Tile<Item> &tile, Span<Key> row,
                                            size_t middle, size_t end) {
    constexpr bool HAS_IDS = Tile<Item>::HAS_IDS;
    struct Task {
        size_t start, middle, end;
    } tasks[32] = {{0, middle, end}};
    for (int waiting = 1; waiting > 0;) {
        Task task = tasks[--waiting];
        Span<Key> span = row + task.start;
        if (task.middle == 0 || task.middle == task.end)
            continue;
        if (task.end <= (size_t)job.buffer_tiles * Tile<Item>::SIZE) {
            unsigned tiles = parts_of(task.end, Tile<Item>::SIZE);
            for (unsigned t = spread_thread_id(); t < tiles; t += thread_count())
                job.merges[t] = plan_merge(span, job.buffer, task.middle, task.end,
                                           (size_t)t * Tile<Item>::SIZE, job.code);
            run_merges(job, tile, tiles);
            for (size_t i = thread_id(); i < task.end; i += thread_count()) {
                span.keys[i] = job.buffer.keys[i];
                if (HAS_IDS)
                    span.ids[i] = job.buffer.ids[i];
            }
        } else {
            size_t half = task.end / 2,
                   a_stay = split_of(span.keys, task.middle, task.end, half, job.code);
            size_t a_go = task.middle - a_stay, b_come = half - a_stay;
            sync_grid();
            reverse(span + a_stay, a_go, HAS_IDS);
            reverse(span + task.middle, b_come, HAS_IDS);
            sync_grid();
            reverse(span + a_stay, a_go + b_come, HAS_IDS);
            tasks[waiting++] = {task.start, a_stay, half};
            tasks[waiting++] = {task.start + half, a_go, task.end - half};
        }
        sync_grid();
    }
}

/* The last entry in [low, high] whose first tile is at most `tile`. */
template <typename FirstTile>
__device__ size_t entry_at(size_t low, size_t high, size_t tile, FirstTile first_tile) {
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (first_tile(middle) <= tile)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

template <typename Item, typename Key>
__global__ void __launch_bounds__(THREADS, Tile<Item>::HAS_IDS ? 2 : 4)
    sort_long_rows(SortJob<Key> job) {
    constexpr size_t SIZE = Tile<Item>::SIZE;
    __shared__ Tile<Item> tile;
    const size_t entries = *job.tally & ROW_MASK, part = job.buffer_tiles * SIZE;
    auto first_tile = [&](size_t entry) {
        return (size_t)(entry < entries ? job.list[entry] : *job.tally) >> ROW_BITS;
    };

    /* `done` counts the sorted elements of a row that takes several batches. */
    for (size_t entry = 0, done = 0, batch = 1; entry < entries; batch++) {
        size_t base = first_tile(entry),
               next = entry_at(entry, entries, base + job.buffer_tiles, first_tile);
        bool in_parts = next == entry;
        size_t first_row = job.list[entry] & ROW_MASK, length = job.length(first_row);
        unsigned tiles =
            in_parts ? parts_of(smaller(part, length - done), SIZE) : first_tile(next) - base;
        for (unsigned t = spread_thread_id(); t < tiles; t += thread_count()) {
            size_t own = in_parts ? entry : entry_at(entry, next - 1, base + t, first_tile),
                   row = job.list[own] & ROW_MASK;
            TileRow<Key> found = {job.row(row) + done, smaller(part, job.length(row) - done),
                                  (unsigned)(first_tile(own) - base)};
            job.tile_rows[t] = found;
            if (t == found.first_tile)
                atomicMax(job.passes, batch * 256 + passes_for<Item>(found.length));
        }
        sort_batch(job, tile, tiles);
        entry = next;
        if (!in_parts || (done += part) < length)
            continue;
        for (size_t run = part; run < length; run *= 2)
            for (size_t start = 0; start + run < length; start += 2 * run)
                merge_in_place(job, tile, job.row(first_row) + start, run,
                               smaller(2 * run, length - start));
        entry++;
        done = 0;
    }
}

#endif
