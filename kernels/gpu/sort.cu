/* Sorts within rows. A block groups its rows by size and sorts a tile of them at a time; rows
 * longer than a tile go on a list for the kernel in sort_long.cuh. */
#include "gpu/sort_long.cuh"
#include "gpu/sort_radix.cuh"

namespace {

constexpr int ROWS_PER_THREAD = 4, CLASSES = 9;
constexpr size_t BUFFER_TILES = 4096;                  /* 64 MiB of keys */
constexpr size_t WINDOW = size_t(1) << (ROW_BITS - 1); /* rows per launch, which bounds the list */

/* The log of the threads that a row takes, or -1 if this kernel has nothing to do for it. */
template <typename Item, typename Key>
__device__ int classify(const SortJob<Key> &job, size_t row) {
    size_t length = job.length(row);
    if (length <= Tile<Item>::SIZE)
        return length < 2 ? -1 : 32 - __clz((unsigned)(length - 1) / Tile<Item>::ITEMS);
    unsigned long long before =
        atomicAdd(job.tally, parts_of(length, Tile<Item>::SIZE) << ROW_BITS | 1);
    job.list[before & ROW_MASK] = (before & ~ROW_MASK) | row;
    return -1;
}

template <typename Item, typename Key>
__global__ void __launch_bounds__(THREADS, Tile<Item>::HAS_IDS ? 2 : 4)
    sort_short_rows(SortJob<Key> job, unsigned rows_per_block) {
    __shared__ Tile<Item> tile;
    __shared__ Segment<Key> segments[THREADS];
    __shared__ unsigned counts[CLASSES];
    __shared__ unsigned short grouped[THREADS * ROWS_PER_THREAD];
    const size_t first_row = (size_t)blockIdx.x * rows_per_block;
    if (threadIdx.x < CLASSES)
        counts[threadIdx.x] = 0;
    __syncthreads();
    int classes[ROWS_PER_THREAD];
    unsigned ranks[ROWS_PER_THREAD];
    for (unsigned i = 0, row = threadIdx.x; i < ROWS_PER_THREAD; i++, row += THREADS) {
        classes[i] = row < rows_per_block && first_row + row < job.count
                         ? classify<Item>(job, first_row + row)
                         : -1;
        ranks[i] = classes[i] < 0 ? 0 : atomicAdd(&counts[classes[i]], 1);
    }
    __syncthreads();
    for (unsigned i = 0; i < ROWS_PER_THREAD; i++) {
        for (int below = 0; below < classes[i]; below++)
            ranks[i] += counts[below];
        if (classes[i] >= 0)
            grouped[ranks[i]] = (unsigned short)(i * THREADS + threadIdx.x);
    }
    __syncthreads();
#pragma unroll 1
    for (unsigned team_bits = 0, start = 0; team_bits < CLASSES; start += counts[team_bits++]) {
        for (unsigned done = 0; done < counts[team_bits]; done += THREADS >> team_bits) {
            Segment<Key> segment = {};
            if (threadIdx.x < min(THREADS >> team_bits, counts[team_bits] - done)) {
                size_t row = first_row + grouped[start + done + threadIdx.x];
                segment = {job.row(row), job.row(row), (unsigned)job.length(row)};
            }
            segments[threadIdx.x] = segment;
            __syncthreads();
            sort_segments(tile, segments, team_bits, job.code);
        }
    }
}

template <typename Item, typename Key>
um_status sort_window(SortJob<Key> job, cudaStream_t stream) {
    size_t blocks = 0;
    UMI_TRY(resident_blocks(sort_long_rows<Item, Key>, THREADS, &blocks));
    size_t rows_per_block = umi_share_size(job.count, 4 * blocks, THREADS * ROWS_PER_THREAD);
    if (job.buffer_tiles)
        UMI_TRY(UMI_CUDA(cudaMemsetAsync, job.tally, 0, 2 * sizeof *job.tally, stream));
    UMI_TRY(launch(sort_short_rows<Item, Key>, parts_of(job.count, rows_per_block), THREADS, stream,
                   job, (unsigned)rows_per_block));
    if (!job.buffer_tiles)
        return UM_OK;
    int cooperates = 0;
    UMI_TRY(umi_device_attribute(cudaDevAttrCooperativeLaunch, &cooperates));
    if (!cooperates)
        return launch(sort_long_rows<Item, Key>, 1, THREADS, stream, job);
    void *arguments[] = {&job};
    return UMI_CUDA(cudaLaunchCooperativeKernel, (void *)sort_long_rows<Item, Key>,
                    (unsigned)blocks, THREADS, arguments, 0, stream);
}

template <typename Item, typename Key>
um_status sort_windows(const SortJob<Key> &whole, cudaStream_t stream) {
    for (size_t first = 0; first < whole.count; first += WINDOW) {
        SortJob<Key> job = whole;
        job.first_row = first;
        job.count = smaller(WINDOW, whole.count - first);
        UMI_TRY(sort_window<Item>(job, stream));
    }
    return UM_OK;
}

template <typename T>
void carve(uintptr_t *cursor, T **part, size_t count) {
    *part = (T *)*cursor;
    *cursor += parts_of(count * sizeof(T), 256) * 256;
}

/* Returns the bytes taken, so a first call from address 0 measures them. */
template <typename Item, typename Key>
size_t lay_out(SortJob<Key> *job, char *memory) {
    uintptr_t cursor = (uintptr_t)memory;
    size_t elements = (size_t)job->buffer_tiles * Tile<Item>::SIZE;
    carve(&cursor, &job->tally, 2);
    job->passes = job->tally + 1;
    carve(&cursor, &job->list, smaller(WINDOW, job->count));
    carve(&cursor, &job->tile_rows, job->buffer_tiles);
    carve(&cursor, &job->merges, job->buffer_tiles);
    carve(&cursor, &job->buffer.keys, elements);
    carve(&cursor, &job->buffer.ids, Tile<Item>::HAS_IDS ? elements : 0);
    return cursor - (uintptr_t)memory;
}

template <typename Item>
um_status sort(const um_rows *keys, const um_rows *ids, cudaStream_t stream) {
    using Key = typename Tile<Item>::Key;
    SortJob<Key> job = {};
    job.keys = {*keys};
    job.ids = {ids ? *ids : um_rows{}};
    job.count = keys->count;
    job.code = umi_sort_code_for(um_element_type_(keys));
    if (!keys->lengths && keys->width <= Tile<Item>::SIZE)
        return sort_windows<Item>(job, stream);
    size_t tiles =
        keys->lengths ? BUFFER_TILES : keys->count * parts_of(keys->width, Tile<Item>::SIZE);
    job.buffer_tiles = (unsigned)smaller(tiles, BUFFER_TILES);
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(lay_out<Item>(&job, nullptr), stream, &scratch));
    lay_out<Item>(&job, scratch.memory);
    return umi_scratch_return(&scratch, sort_windows<Item>(job, stream));
}

} // namespace

um_status umi_sort_gpu(const um_rows *keys, const um_rows *ids, um_stream stream) {
    bool done = false;
    UMI_TRY(umi_try_radix_sort(keys, ids, stream, &done));
    if (done)
        return UM_OK;
    if (keys->element_size == 4)
        return ids ? sort<Placed<uint32_t>>(keys, ids, stream) : sort<uint32_t>(keys, ids, stream);
    return ids ? sort<Placed<uint64_t>>(keys, ids, stream) : sort<uint64_t>(keys, ids, stream);
}
