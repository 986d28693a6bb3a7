/* What the kernels written by hand share. Most give each row a group of neighbouring threads. */
#ifndef UMNEST_BENCH_GROUPS_CUH
#define UMNEST_BENCH_GROUPS_CUH

#include "peers.cuh"

#include <type_traits>

/* Calls body(size) for each of SIZES, as a constant that a template can take. */
template <int... SIZES, typename Body>
void for_each_size(Body body) {
    (body(std::integral_constant<int, SIZES>()), ...);
}

/* Is a group that covers `reach` elements in a step worth a trial? Not if most of it would idle,
 * nor if a row takes it so many steps that a wider group, or another design, must be faster. */
inline bool suits(Layout rows, int reach, int most_steps) {
    return reach < 2 * rows.mean() && rows.longest / reach <= most_steps;
}

/* A warp is the widest group, so it is tried for as long as it finishes in about a millisecond. */
inline bool group_suits(Layout rows, int group) {
    return suits(rows, group, group == WARP ? 4096 : 40);
}

/* What a block can get by asking. */
inline int most_shared_bytes() {
    int device, bytes;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    return bytes;
}

struct Span {
    int begin, length;
};

/* Empty past the last row, so that a whole warp can take part in shuffles. */
__device__ inline Span span_of(Layout rows, int row) {
    if (row >= rows.count)
        return {0, 0};
    int begin = __ldg(rows.offsets + row);
    return {begin, __ldg(rows.offsets + row + 1) - begin};
}

/* The elements of this block's rows. */
__device__ inline Span span_of_block(Layout rows, int rows_per_block) {
    int first = blockIdx.x * rows_per_block, begin = __ldg(rows.offsets + first);
    return {begin, __ldg(rows.offsets + min(first + rows_per_block, rows.count)) - begin};
}

template <typename T>
__device__ inline T *shared_memory() {
    extern __shared__ Vector<char> dynamic_shared[];
    return (T *)dynamic_shared;
}

/* The block copies `count` elements, rounded up to whole vectors. Both ends are aligned. */
template <typename T>
__device__ inline void copy_vectors(T *to, const T *from, int count) {
    constexpr int DEPTH = 4;
    int vectors = (count + Vector<T>::SIZE - 1) / Vector<T>::SIZE, step = blockDim.x;
    for (int first = threadIdx.x; first < vectors; first += DEPTH * step) {
        Vector<T> held[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            if (first + k * step < vectors)
                held[k] = ((const Vector<T> *)from)[first + k * step];
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            if (first + k * step < vectors)
                ((Vector<T> *)to)[first + k * step] = held[k];
    }
}

/* Copies a span to shared memory, and returns the index of the element that comes first there. */
template <typename T>
__device__ inline int stage(const T *values, Span span) {
    int skew = span.begin % Vector<T>::SIZE;
    copy_vectors(shared_memory<T>(), values + span.begin - skew, span.length + skew);
    __syncthreads();
    return span.begin - skew;
}

/* Calls add(threads, rows_per_block, shared_bytes) for each way to stage short rows. */
template <typename T, typename Add>
void for_each_staging(Layout rows, Add add) {
    constexpr size_t LEAST_BYTES = 2 << 10; /* smaller blocks keep too few loads in flight */
    constexpr int THREADS_PER_BLOCK = 128;
    for (int per_block = THREADS_PER_BLOCK / 2; per_block <= 2048; per_block *= 2) {
        size_t bytes = (size_t)per_block * rows.longest * sizeof(T) + 2 * sizeof(Vector<T>);
        if (bytes >= LEAST_BYTES && bytes <= SHARED_BYTES)
            add(THREADS_PER_BLOCK, per_block, bytes);
    }
}

#endif
