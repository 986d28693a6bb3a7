/* Products of many matrices whose sizes only the device knows. The same two kernels run whatever
 * the sizes are.
 *
 * In the first, each block takes a share of neighbouring pairs, and each thread reads the sizes of
 * one. The block multiplies those that are small, several at a time in shared memory
 * (small_pairs.cuh). It lists the others for the second kernel (large_pairs.cuh), which spreads
 * them over the whole GPU. */
#include "batch/large_pairs.cuh"
#include "batch/small_pairs.cuh"

namespace {

/* Any pair may turn out to be large, so the list needs an entry for each. Taking the batch in
 * slices keeps the list to 64 MiB. */
constexpr size_t SLICE_PAIRS = 1 << 23;
static_assert(SLICE_PAIRS < 1 << PAIR_BITS && sizeof(Counters) <= UMI_SCRATCH_COUNTER_BYTES);

/* With tiny pairs, a block spends most of its time waiting: first for its sizes, then for its
 * elements. So it asks the cache for the sizes of a block that starts soon, this many pairs on. */
constexpr unsigned PAIRS_AHEAD = 30 << 10;

/* Factors of fewer bytes are also asked for while the block plans. Larger ones lose by it. */
constexpr unsigned TINY_BYTES = 64;

/* Up to these sides, a thread multiplies its own pair sooner than the block could plan a round. */
constexpr unsigned OWN_SIDE = 2;

template <typename T>
__device__ __forceinline__ void multiply_own(const Pair<T> &pair) {
    using Square = Pack<T, OWN_SIDE * OWN_SIDE>;
    const auto load = [&](int operand, unsigned height, unsigned width) {
        const T *from = in_global_memory(pair.elements[operand]);
        Square square;
        for (unsigned i = 0; i < OWN_SIDE; i++)
            for (unsigned j = 0; j < OWN_SIDE; j++)
                square.at[i * OWN_SIDE + j] = i < height && j < width ? from[i * width + j] : 0;
        return square;
    };
    const Square a = load(A, pair.height, pair.depth), b = load(B, pair.depth, pair.width);
    Square sums = {};
    for (unsigned i = 0; i < Square::LENGTH; i++)
        for (unsigned k = 0; k < OWN_SIDE; k++)
            sums.at[i] += a.at[i / OWN_SIDE * OWN_SIDE + k] * b.at[k * OWN_SIDE + i % OWN_SIDE];
    T *out = in_global_memory(pair.elements[OUT]);
    if (pair.count(OUT) == Square::LENGTH && (uintptr_t)out % sizeof sums == 0) {
        *(Square *)out = sums;
        return;
    }
    for (unsigned i = 0; i < Square::LENGTH; i++)
        if (i / OWN_SIDE < pair.height && i % OWN_SIDE < pair.width)
            out[i / OWN_SIDE * pair.width + i % OWN_SIDE] = sums.at[i];
}

/* The first `longer_shares` blocks take one pair more than `share_size`. */
template <typename T>
__global__ void __launch_bounds__(THREADS, ROUND_BLOCKS)
    multiply_small(Slice<T> slice, unsigned share_size, unsigned longer_shares, LargePairs large) {
    __shared__ int4 shared[ROUND_BYTES / sizeof(int4)];
    const unsigned pairs = share_size + (blockIdx.x < longer_shares);
    const unsigned start = blockIdx.x * share_size + min(blockIdx.x, longer_shares);
    /* Spare threads read the last pair again, so that no read waits for a branch. */
    const unsigned index = start + min(threadIdx.x, pairs - 1);
    if (index + PAIRS_AHEAD < slice.count)
        slice.prefetch(index + PAIRS_AHEAD);
    const Pair<T> first = slice[start];
    Pair<T> mine = slice[index];
    const bool fits = slice.fits(index);
    if (!fits)
        atomicMax(&large.counters->inverted_misfit, ~index);
    if (!fits || threadIdx.x >= pairs || !mine.height || !mine.width)
        mine = {};
    if (max(first.depth, max(first.height, first.width)) <= OWN_SIDE &&
        __syncthreads_and(max(mine.depth, max(mine.height, mine.width)) <= OWN_SIDE)) {
        if (mine.height)
            multiply_own(mine);
        return;
    }
    if (mine.depth > 0 && mine.count(A) < TINY_BYTES / sizeof(T)) {
        prefetch(mine.elements[A]);
        prefetch(mine.elements[B]);
    }
    if (!alike::multiply(*(alike::Table<T> *)shared, mine, first, pairs))
        mixed::multiply(*(mixed::Table<T> *)shared, mine, index, pairs, large);
}

/* A wave is as many blocks as the GPU runs at once. Whole waves of equal shares end together, and
 * more waves even out pairs of mixed sizes. But a block is slow to start, so it should get several
 * pairs. It cannot take more than it has threads. */
size_t count_shares(size_t pairs, size_t wave) {
    constexpr size_t MOST_WAVES = 8, WORTHWHILE_SHARE = 8;
    const size_t waves = smaller(parts_of(pairs, wave * WORTHWHILE_SHARE), MOST_WAVES);
    return waves * wave * THREADS < pairs ? parts_of(pairs, THREADS) : smaller(pairs, waves * wave);
}

template <typename T>
um_status multiply_slice(const umi_gpu *gpu, const umi_batch &batch, size_t offset,
                         LargePairs list) {
    const Slice<T> slice = {
        (const Matrix<T> *)batch.out + offset, (const Matrix<T> *)batch.a + offset,
        (const Matrix<T> *)batch.b + offset, (unsigned)smaller(batch.count - offset, SLICE_PAIRS)};
    int small_blocks = 0, large_blocks = 0; /* on a multiprocessor */
    UMI_TRY(UMI_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &small_blocks,
                     multiply_small<T>, THREADS, 0));
    UMI_TRY(UMI_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &large_blocks,
                     large::multiply<T>, THREADS, 0));
    const unsigned shares =
        (unsigned)count_shares(slice.count, small_blocks * gpu->multiprocessors);
    UMI_TRY(launch(gpu, multiply_small<T>, {shares, THREADS}, slice, slice.count / shares,
                   slice.count % shares, list));
    /* With an even number of blocks, some would get the largest tile of pair after pair. */
    return launch(gpu, large::multiply<T>, {(large_blocks * gpu->multiprocessors - 1) | 1, THREADS},
                  slice, list, offset, batch.first_misfit);
}

} // namespace

um_status umi_batch_gpu(const umi_gpu *gpu, const umi_batch *batch) {
    if (batch->count == 0) /* all ones is -1 */
        return UMI_CUDA(cudaMemsetAsync, batch->first_misfit, 0xff, sizeof(int64_t), gpu->stream);
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(gpu, smaller(batch->count, SLICE_PAIRS) * sizeof(Tally), &scratch));
    const LargePairs list = {(Counters *)scratch.counters, (Tally *)scratch.memory};
    const auto multiply =
        batch->type == UM_TYPE_FLOAT ? multiply_slice<float> : multiply_slice<double>;
    um_status status = UM_OK;
    for (size_t offset = 0; status == UM_OK && offset < batch->count; offset += SLICE_PAIRS)
        status = multiply(gpu, *batch, offset, list);
    return umi_scratch_return(&scratch, status);
}
