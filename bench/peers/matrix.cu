/* Transposes and sums of flat matrices, by hand. */
#include "groups.cuh"

/* A block turns one square in shared memory. Blocks go along the rows of `in`, or with `downward`
 * along those of `out`. */
template <int SIDE, typename T>
static __global__ void transpose_tiled(int height, int width, const T *__restrict__ in, T *out,
                                       bool downward) {
    constexpr int STEP = THREADS / SIDE, DEPTH = SIDE / STEP;
    __shared__ T tile[SIDE][SIDE + 1];
    int in_line = ((downward ? height : width) + SIDE - 1) / SIDE;
    int line = blockIdx.x / in_line * SIDE, place = blockIdx.x % in_line * SIDE;
    int top = downward ? place : line, left = downward ? line : place;
    int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
    T held[DEPTH];
#pragma unroll
    for (int k = 0, i = top + y; k < DEPTH; k++, i += STEP)
        held[k] = i < height && left + x < width ? in[(size_t)i * width + left + x] : 0;
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
        tile[y + k * STEP][x] = held[k];
    __syncthreads();
#pragma unroll
    for (int k = 0, j = left + y; k < DEPTH; k++, j += STEP)
        if (j < width && top + x < height)
            out[(size_t)j * height + top + x] = tile[x][y + k * STEP];
}

/* For a narrow matrix: a block copies whole rows to shared memory, and a thread scatters each. */
template <typename T>
static __global__ void transpose_staged(int height, int width, const T *in, T *out) {
    int top = blockIdx.x * blockDim.x, i = top + threadIdx.x;
    copy_vectors(shared_memory<T>(), in + (size_t)top * width,
                 min((int)blockDim.x, height - top) * width);
    __syncthreads();
    for (int j = 0; i < height && j < width; j++)
        out[(size_t)j * height + i] = shared_memory<T>()[threadIdx.x * width + j];
}

template <typename T>
Peers transpose_by_hand(int height, int width, const T *in, T *out) {
    Peer tiled = {"tiled", {}}, staged = {"staged", {}};
    for_each_size<32, 64>([&](auto side) {
        auto kernel = transpose_tiled<decltype(side)::value, T>;
        unsigned blocks = blocks_for(height, side) * blocks_for(width, side);
        for (bool downward : {false, true})
            tiled.variants.push_back(
                [=] { kernel<<<blocks, THREADS>>>(height, width, in, out, downward); });
    });
    for (int threads = 64; threads <= 1024; threads *= 2)
        if (size_t bytes = (size_t)threads * width * sizeof(T); bytes <= SHARED_BYTES)
            staged.variants.push_back([=] {
                transpose_staged<<<blocks_for(height, threads), threads, bytes>>>(height, width, in,
                                                                                  out);
            });
    return {tiled, staged};
}

template Peers transpose_by_hand(int, int, const float *, float *);
template Peers transpose_by_hand(int, int, const double *, double *);

static __global__ void add_flat(size_t vectors, const Vector<float> *__restrict__ a,
                                const Vector<float> *__restrict__ b, Vector<float> *out) {
    if (size_t v = thread_id(); v < vectors) {
        Vector<float> sum = a[v], other = b[v];
        for (int k = 0; k < Vector<float>::SIZE; k++)
            sum.at[k] += other.at[k];
        out[v] = sum;
    }
}

Peers add_by_hand(size_t count, const float *a, const float *b, float *out) {
    using Floats = Vector<float>;
    size_t vectors = blocks_for(count, Floats::SIZE);
    Peer flat = {"flat", {}};
    for (int threads : {128, 256, 1024})
        flat.variants.push_back([=] {
            add_flat<<<blocks_for(vectors, threads), threads>>>(vectors, (const Floats *)a,
                                                                (const Floats *)b, (Floats *)out);
        });
    return {flat};
}
