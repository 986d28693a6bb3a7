/* What the GPU versions share. */
#ifndef UMNEST_KERNELS_ENGINE_GPU_CUH
#define UMNEST_KERNELS_ENGINE_GPU_CUH

#include "engine/gpu.h"
#include "engine/row_order.h"

#include <type_traits>
#include <umnest/detail/device_rows.cuh>

using namespace um_detail_;

/* Neighbouring elements that move in one instruction. */
template <typename T, int COUNT>
struct alignas(COUNT * sizeof(T)) Pack {
    static constexpr unsigned LENGTH = COUNT;
    T at[COUNT];
};

constexpr unsigned VECTOR_BYTES = UMI_VECTOR_BYTES; /* the most that one instruction moves */

template <typename T>
constexpr unsigned PER_VECTOR = VECTOR_BYTES / sizeof(T);

template <typename T>
using Vector = Pack<T, PER_VECTOR<T>>;

template <typename T>
__host__ __device__ T smaller(T a, T b) {
    return b < a ? b : a;
}

__host__ __device__ inline size_t parts_of(size_t count, size_t part) {
    return (count + part - 1) / part;
}

/* Each part of the scratch memory starts as aligned as the whole, which cuBLAS likes too. */
inline size_t aligned_bytes(size_t bytes) {
    return umi_round_up(bytes, 256);
}

struct Grid {
    size_t blocks;
    unsigned threads;
    size_t shared_bytes = 0;
};

/* The arguments are converted to the kernel's own types. */
template <typename... Parameters>
um_status launch(const umi_gpu *gpu, void (*kernel)(Parameters...), Grid grid,
                 std::decay_t<Parameters>... arguments) {
    void *addresses[] = {&arguments...};
    return umi_launch(gpu, (const void *)kernel, grid.blocks, grid.threads, grid.shared_bytes,
                      addresses);
}

#endif
