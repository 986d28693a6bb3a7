/* Batches of products by hand. With one side for all, the kernels take flat arrays and read no
 * sizes or pointers:
 *
 *   flat    a thread for each element of the result, with the side known to the compiler
 *   tiled   a block copies some pairs to shared memory, and a thread computes a small square
 *
 * With mixed sides, `tiled` gives each pair a block, which reads the pair's description. */
#include "groups.cuh"

#include <algorithm>

constexpr int FLAT_DEPTH = 4; /* elements for each thread */

template <int SIDE, typename T>
static __global__ void multiply_flat(const T *__restrict__ a, const T *__restrict__ b,
                                     T *__restrict__ out, unsigned count, unsigned stride) {
    constexpr int AREA = SIDE * SIDE;
#pragma unroll
    for (int d = 0; d < FLAT_DEPTH; d++) {
        /* Threads past the end repeat the last element, so the loads need no branch. */
        unsigned element =
            min((blockIdx.x * FLAT_DEPTH + d) * THREADS + threadIdx.x, count * AREA - 1);
        unsigned start = element / AREA * stride, i = element % AREA / SIDE, j = element % SIDE;
        T sum = 0;
#pragma unroll
        for (int k = 0; k < SIDE; k++)
            sum += a[start + i * SIDE + k] * b[start + k * SIDE + j];
        out[start + i * SIDE + j] = sum;
    }
}

/* One thread's TILE x TILE elements of a product. They are spread evenly over it, so that
 * neighbouring threads use neighbouring columns. */
template <int TILE, typename T>
struct Tile {
    int height, width, row_step, column_step, row, column;
    T sums[TILE][TILE];

    __host__ __device__ static int along(int side) {
        return (side + TILE - 1) / TILE;
    }

    __device__ Tile(int rows, int columns, int number)
        : height(rows), width(columns), row_step(along(rows)), column_step(along(columns)),
          row(number / column_step), column(number % column_step), sums{} {}

    __device__ void multiply(const T *a, const T *b, int depth) {
        int in_a[TILE], in_b[TILE];
#pragma unroll
        for (int t = 0; t < TILE; t++) {
            in_a[t] = min(row + t * row_step, height - 1) * depth;
            in_b[t] = min(column + t * column_step, width - 1);
        }
#pragma unroll 4
        for (int k = 0; k < depth; k++)
#pragma unroll
            for (int t = 0; t < TILE * TILE; t++)
                sums[t / TILE][t % TILE] += a[in_a[t / TILE] + k] * b[k * width + in_b[t % TILE]];
    }

    __device__ void store(T *out) const {
#pragma unroll
        for (int t = 0; t < TILE * TILE; t++) {
            int i = row + t / TILE * row_step, j = column + t % TILE * column_step;
            if (i < height && j < width)
                out[i * width + j] = sums[t / TILE][t % TILE];
        }
    }
};

/* A block has a thread for each tile of its pairs. Results go out through shared memory too. */
template <int TILE, typename T>
static __global__ void multiply_tiled(Batch<T> batch, int per_block) {
    int tiles = Tile<TILE, T>::along(batch.side) * Tile<TILE, T>::along(batch.side);
    int first = blockIdx.x * per_block, pairs = min(per_block, batch.count - first);
    int pair = threadIdx.x / tiles, elements = pairs * batch.stride;
    size_t start = (size_t)first * batch.stride;
    T *a = shared_memory<T>(), *b = a + per_block * batch.stride;
    copy_vectors(a, batch.a_elements + start, elements);
    copy_vectors(b, batch.b_elements + start, elements);
    __syncthreads();
    Tile<TILE, T> tile(batch.side, batch.side, threadIdx.x % tiles);
    if (pair < pairs)
        tile.multiply(a + pair * batch.stride, b + pair * batch.stride, batch.side);
    __syncthreads();
    if (pair < pairs)
        tile.store(a + pair * batch.stride);
    __syncthreads();
    copy_vectors(batch.out_elements + start, a, elements);
}

constexpr int MIXED_ROOM = LONGEST_MIXED_SIDE * LONGEST_MIXED_SIDE;

/* Without STAGED, the operands come through the cache, and more blocks run at once. */
template <int TILE, bool STAGED, typename T>
static __global__ void multiply_mixed(Batch<T> batch) {
    Matrix<T> a = batch.a[blockIdx.x], b = batch.b[blockIdx.x], out = batch.out[blockIdx.x];
    if (STAGED) {
        copy_vectors(shared_memory<T>(), a.elements, a.height * a.width);
        copy_vectors(shared_memory<T>() + MIXED_ROOM, b.elements, b.height * b.width);
        a.elements = shared_memory<T>();
        b.elements = shared_memory<T>() + MIXED_ROOM;
        __syncthreads();
    }
    int tiles = Tile<TILE, T>::along(out.height) * Tile<TILE, T>::along(out.width);
    for (int number = threadIdx.x; number < tiles; number += blockDim.x) {
        Tile<TILE, T> tile(out.height, out.width, number);
        tile.multiply(a.elements, b.elements, a.width);
        tile.store(out.elements);
    }
}

template <int TILE, typename T>
static void try_tiled(Peer &peer, Batch<T> batch) {
    auto kernel = multiply_tiled<TILE, T>;
    cudaFuncAttributes limits;
    CUDA(cudaFuncGetAttributes(&limits, kernel));
    int tiles = Tile<TILE, T>::along(batch.side) * Tile<TILE, T>::along(batch.side), tried = 0;
    int most_bytes = most_shared_bytes();
    CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes));
    for (int wanted : {64, 128, 256}) {
        int per_block = std::max(wanted / tiles, 1);
        while (per_block * batch.stride % Vector<T>::SIZE)
            per_block++; /* so that each block starts on a vector */
        int threads = (int)blocks_for(per_block * tiles, WARP) * WARP;
        int bytes = 2 * per_block * batch.stride * (int)sizeof(T);
        if (per_block == tried || threads > limits.maxThreadsPerBlock || bytes > most_bytes)
            continue;
        tried = per_block;
        peer.variants.push_back([=] {
            kernel<<<blocks_for(batch.count, per_block), threads, bytes>>>(batch, per_block);
        });
    }
}

template <int TILE, typename T>
static void try_mixed(Peer &peer, Batch<T> batch) {
    for (int threads : {64, 128, 256}) {
        peer.variants.push_back([=] {
            multiply_mixed<TILE, true><<<batch.count, threads, 2 * MIXED_ROOM * sizeof(T)>>>(batch);
        });
        peer.variants.push_back(
            [=] { multiply_mixed<TILE, false><<<batch.count, threads>>>(batch); });
    }
}

template <typename T>
Peers batch_by_hand(Batch<T> batch) {
    Peer flat = {"flat", {}}, tiled = {"tiled", {}};
    if (!batch.side) {
        for_each_size<2, 4>([&](auto tile) { try_mixed<decltype(tile)::value>(tiled, batch); });
        return {tiled};
    }
    for_each_size<1, 2, 3, 4, 5, 6, 7, 8>([&](auto side) {
        auto kernel = multiply_flat<decltype(side)::value, T>;
        unsigned blocks = blocks_for((size_t)batch.count * side * side, FLAT_DEPTH * THREADS);
        if (side == batch.side)
            flat.variants.push_back([=] {
                kernel<<<blocks, THREADS>>>(batch.a_elements, batch.b_elements, batch.out_elements,
                                            batch.count, batch.stride);
            });
    });
    for_each_size<2, 3, 4, 6>([&](auto tile) {
        if (tile <= batch.side)
            try_tiled<decltype(tile)::value>(tiled, batch);
    });
    return {flat, tiled};
}

template Peers batch_by_hand(Batch<float>);
template Peers batch_by_hand(Batch<double>);
