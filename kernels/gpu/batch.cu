/* Products of many small matrices whose sizes only the device knows. Each lane reads one pair and
 * counts its tiles; the warp then deals the tiles out. Pairs up to 16 a side have 4 x 4 tiles, a
 * lane's each. A second kernel gives larger pairs 32 x 32 tiles, a warp's each, in shared memory.
 */
#include "gpu/common.cuh"

#include <cuda_pipeline_primitives.h>
#include <type_traits>

namespace {

constexpr int THREADS = 128, WARPS = THREADS / WARP, SMALL_SIDE = 16, TILE = 32;

template <typename T>
using Matrix = std::conditional_t<std::is_same_v<T, float>, um_float_matrix, um_double_matrix>;

template <typename T>
struct Pair {
    T *out;
    const T *a, *b;
    int height, depth, width;

    __device__ bool is_small() const {
        return max(height, max(depth, width)) <= SMALL_SIDE;
    }
    __device__ bool is_aligned() const {
        return ((uintptr_t)out | (uintptr_t)a | (uintptr_t)b) % 16 == 0 && (depth | width) % 4 == 0;
    }
    __device__ Pair of_lane(int lane) const {
        return {pointer_of_lane(out, lane),
                pointer_of_lane(a, lane),
                pointer_of_lane(b, lane),
                __shfl_sync(ALL_LANES, height, lane),
                __shfl_sync(ALL_LANES, depth, lane),
                __shfl_sync(ALL_LANES, width, lane)};
    }
};

template <typename T>
struct alignas(16) Quad {
    T at[4];
};

/* A pair that does not fit comes back empty. */
template <typename T>
__device__ Pair<T> read_pair(const umi_batch &batch, size_t index, bool is_mine) {
    if (!is_mine || index >= batch.count)
        return {};
    Matrix<T> out = ((const Matrix<T> *)batch.out)[index], a = ((const Matrix<T> *)batch.a)[index],
              b = ((const Matrix<T> *)batch.b)[index];
    if (UMI_PAIR_FITS(out, a, b))
        return {out.elements, a.elements, b.elements, a.height, a.width, b.width};
    atomicMin((unsigned long long *)batch.first_misfit, index);
    return {};
}

using um_detail_::running_total;

/* The lane whose pair has this tile, which becomes an index within the pair. */
__device__ int owner_of(unsigned tiles_before, unsigned *tile) {
    int owner = 0;
    for (int step = WARP / 2; step > 0; step /= 2)
        owner += __shfl_sync(ALL_LANES, tiles_before, owner + step) <= *tile ? step : 0;
    *tile -= __shfl_sync(ALL_LANES, tiles_before, owner);
    return owner;
}

/* `present` elements exist from there on; the rest read as zero. */
template <typename T>
__device__ __forceinline__ Quad<T> load_quad(const T *from, int present, bool aligned) {
    Quad<T> quad = {};
    if (aligned && present > 0)
        for (unsigned i = 0; i < sizeof quad / 16; i++)
            ((int4 *)&quad)[i] = __ldg((const int4 *)from + i);
    for (int i = 0; i < 4; i++)
        if (!aligned && i < present)
            quad.at[i] = __ldg(from + i);
    return quad;
}

template <typename T>
__device__ __forceinline__ void store_quad(T *to, const Quad<T> &quad, int present, bool aligned) {
    if (aligned && present > 0)
        *(Quad<T> *)to = quad;
    for (int i = 0; i < 4; i++)
        if (!aligned && i < present)
            to[i] = quad.at[i];
}

template <typename T>
__device__ __forceinline__ void accumulate(Quad<T> &sum, const Quad<T> &a, const Quad<T> (&b)[4]) {
    for (int k = 0; k < 4; k++)
        for (int j = 0; j < 4; j++)
            sum.at[j] += a.at[k] * b[k].at[j];
}

template <typename T>
__device__ __forceinline__ void multiply_small_tile(const Pair<T> &pair, int top, int left,
                                                    bool aligned) {
    Quad<T> sums[4] = {};
    for (int k = 0; k < pair.depth; k += 4) {
        Quad<T> a[4], b[4];
        for (int i = 0; i < 4; i++) {
            a[i] = load_quad(pair.a + (top + i) * pair.depth + k,
                             top + i < pair.height ? pair.depth - k : 0, aligned);
            b[i] = load_quad(pair.b + (k + i) * pair.width + left,
                             k + i < pair.depth ? pair.width - left : 0, aligned);
        }
        for (int i = 0; i < 4; i++)
            accumulate(sums[i], a[i], b);
    }
    for (int i = 0; i < 4; i++)
        store_quad(pair.out + (top + i) * pair.width + left, sums[i],
                   top + i < pair.height ? pair.width - left : 0, aligned);
}

template <typename T>
__global__ void __launch_bounds__(THREADS)
    multiply_small(umi_batch batch, unsigned pairs_per_warp, int *has_large) {
    Pair<T> mine = read_pair<T>(batch, thread_id() / WARP * pairs_per_warp + lane_id(),
                                lane_id() < pairs_per_warp);
    if (__any_sync(ALL_LANES, !mine.is_small()) && lane_id() == 0 && !*has_large)
        *has_large = 1;
    unsigned tiles = mine.is_small() ? (mine.height + 3) / 4 * ((mine.width + 3) / 4) : 0;
    unsigned through = running_total(tiles), total = __shfl_sync(ALL_LANES, through, WARP - 1);
    bool all_aligned = __all_sync(ALL_LANES, !tiles || mine.is_aligned());
    for (unsigned next = lane_id(); next - lane_id() < total; next += WARP) {
        unsigned tile = next;
        Pair<T> pair = mine.of_lane(owner_of(through - tiles, &tile));
        if (next >= total)
            continue;
        unsigned across = (pair.width + 3) / 4;
        if (all_aligned)
            multiply_small_tile(pair, tile / across * 4, tile % across * 4, true);
        else
            multiply_small_tile(pair, tile / across * 4, tile % across * 4, false);
    }
}

/* Starts copying `rows` x `columns` into a staging array, with zeros up to multiples of 4. */
template <typename T, int ROWS, int PITCH>
__device__ __forceinline__ void stage(T (&to)[ROWS][PITCH], const T *from, size_t stride, int rows,
                                      int columns, bool aligned) {
    constexpr int PER_VECTOR = 16 / sizeof(T), LANES = PITCH / 8 * 8 / PER_VECTOR;
    if (aligned) {
        int column = lane_id() % LANES * PER_VECTOR;
        for (int row = lane_id() / LANES; row < ROWS; row += WARP / LANES)
            if (row < rows && column < columns)
                __pipeline_memcpy_async(&to[row][column], from + row * stride + column, 16);
        return;
    }
    int column = lane_id();
    for (int row = 0; row < (rows + 3) / 4 * 4 && column < (columns + 3) / 4 * 4; row++) {
        if (row < rows && column < columns)
            __pipeline_memcpy_async(&to[row][column], from + row * stride + column, sizeof(T));
        else
            to[row][column] = 0;
    }
}

template <typename T>
struct alignas(16) Staging {
    static constexpr int DEPTH = 128 / sizeof(T);
    T a[TILE][DEPTH + 16 / sizeof(T)], b[DEPTH][TILE];
};

/* Rows and columns past the pair's edge hold leftovers, which reach only sums that are not stored.
 */
template <typename T>
__device__ __forceinline__ void multiply_large_tile(const Pair<T> &pair, size_t top, size_t left,
                                                    Staging<T> &staged) {
    const int rows = smaller<size_t>(TILE, pair.height - top),
              columns = smaller<size_t>(TILE, pair.width - left);
    const int y = lane_id() / 8, x = lane_id() % 8 * 4;
    const bool aligned = pair.is_aligned();
    Quad<T> sums[8] = {};
    for (size_t base = 0; base < (size_t)pair.depth; base += Staging<T>::DEPTH) {
        int depth = smaller<size_t>(Staging<T>::DEPTH, pair.depth - base);
        stage(staged.a, pair.a + top * pair.depth + base, pair.depth, rows, depth, aligned);
        stage(staged.b, pair.b + base * pair.width + left, pair.width, depth, columns, aligned);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncwarp();
#pragma unroll 2
        for (int k = 0; k < depth; k += 4) {
            Quad<T> b[4];
            for (int i = 0; i < 4; i++)
                b[i] = *(const Quad<T> *)&staged.b[k + i][x];
            for (int i = 0; i < 8; i++)
                accumulate(sums[i], Quad<T>(*(const Quad<T> *)&staged.a[y + 4 * i][k]), b);
        }
        __syncwarp();
    }
    for (int i = 0; i < 8; i++)
        store_quad(pair.out + (top + y + 4 * i) * pair.width + left + x, sums[i],
                   y + 4 * i < rows ? columns - x : 0, aligned);
}

template <typename T>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 4 ? 5 : 2)
    multiply_large(umi_batch batch, unsigned pairs_per_block, const int *has_large) {
    __shared__ Staging<T> staged[WARPS];
    if (!*has_large)
        return;
    for (size_t first = (size_t)blockIdx.x * pairs_per_block; first < batch.count;
         first += (size_t)gridDim.x * pairs_per_block) {
        Pair<T> mine = read_pair<T>(batch, first + lane_id(), lane_id() < pairs_per_block);
        unsigned tiles =
            mine.is_small() ? 0 : parts_of(mine.height, TILE) * parts_of(mine.width, TILE);
        unsigned through = running_total(tiles), total = __shfl_sync(ALL_LANES, through, WARP - 1);
        for (unsigned next = threadIdx.x / WARP; next < total; next += WARPS) {
            unsigned tile = next;
            Pair<T> pair = mine.of_lane(owner_of(through - tiles, &tile));
            unsigned across = parts_of(pair.width, TILE);
            multiply_large_tile(pair, (size_t)(tile / across) * TILE,
                                (size_t)(tile % across) * TILE, staged[threadIdx.x / WARP]);
        }
    }
}

template <typename T>
um_status multiply(const umi_batch *batch, int *has_large, cudaStream_t stream) {
    size_t multiprocessors = 0;
    UMI_TRY(umi_multiprocessors(&multiprocessors));
    UMI_TRY(UMI_CUDA(cudaMemsetAsync, has_large, 0, sizeof *has_large, stream));
    size_t per_warp = umi_share_size(batch->count, 256 * multiprocessors, WARP);
    UMI_TRY(launch(multiply_small<T>, parts_of(batch->count, per_warp * WARPS), THREADS, stream,
                   *batch, (unsigned)per_warp, has_large));
    /* The grid is bounded because it often has nothing to do. */
    size_t per_block = umi_share_size(batch->count, 32 * multiprocessors, WARP);
    size_t blocks = smaller(parts_of(batch->count, per_block), 64 * multiprocessors);
    return launch(multiply_large<T>, blocks, THREADS, stream, *batch, (unsigned)per_block,
                  has_large);
}

} // namespace

um_status umi_batch_gpu(const umi_batch *batch, um_stream stream) {
    /* All ones is -1 to the caller, and the largest index to atomicMin. */
    UMI_TRY(UMI_CUDA(cudaMemsetAsync, batch->first_misfit, 0xff, sizeof(int64_t), stream));
    if (batch->count == 0)
        return UM_OK;
    umi_scratch scratch;
    UMI_TRY(umi_scratch_lease(sizeof(int), stream, &scratch));
    return umi_scratch_return(&scratch,
                              (batch->type == UM_TYPE_FLOAT
                                   ? multiply<float>
                                   : multiply<double>)(batch, (int *)scratch.memory, stream));
}
