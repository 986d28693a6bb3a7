/* What the GPU versions share. */
#ifndef UMNEST_KERNELS_ENGINE_GPU_CUH
#define UMNEST_KERNELS_ENGINE_GPU_CUH

#include "engine/gpu.h"
#include "engine/row_order.h"

#include <assert.h>
#include <cuda_pipeline_primitives.h>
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
__device__ unsigned down_to_vector(unsigned elements) {
    return elements / PER_VECTOR<T> * PER_VECTOR<T>;
}

template <typename T>
__device__ unsigned up_to_vector(unsigned elements) {
    return down_to_vector<T>(elements + PER_VECTOR<T> - 1);
}

/* How many elements lie between the start of a vector and this one. */
template <typename T>
__device__ unsigned past_vector(const T *element) {
    return (uintptr_t)element / sizeof(T) % PER_VECTOR<T>;
}

template <typename T>
__host__ __device__ T smaller(T a, T b) {
    return b < a ? b : a;
}

__host__ __device__ constexpr size_t parts_of(size_t count, size_t part) {
    return (count + part - 1) / part;
}

/* parts_of in 32 bits, which costs a GPU half as much. */
__host__ __device__ inline unsigned parts(unsigned count, unsigned part) {
    return (count + part - 1) / part;
}

/* The exponent of the first power of two that is at least `count`. */
__device__ inline int bits_for(unsigned count) {
    return 32 - __clz(count - 1);
}

/* Divides by multiplying, which takes two instructions instead of twenty. It is exact while the
 * number times the divisor is below 2^31. */
struct Divisor {
    unsigned value, inverse;

    __host__ __device__ explicit Divisor(unsigned divisor)
        : value(divisor), inverse(parts(1u << 31, divisor)) {}

    __device__ unsigned quotient(unsigned number) const {
        return __umulhi(2 * number, inverse);
    }
};

/* A thread calls this before anybody reads what it has started to copy to shared memory. */
__device__ __forceinline__ void await_copies() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

/* The two directions of a copy between global and shared memory. Each moves COUNT elements. */
struct Fetch {
    template <int COUNT, typename T>
    __device__ static void move(T *global, T *shared) {
        __pipeline_memcpy_async(shared, global, COUNT * sizeof(T));
    }
    /* Waits for the fetches of the whole block. */
    __device__ static void finish() {
        await_copies();
        __syncthreads();
    }
};

struct Store {
    template <int COUNT, typename T>
    __device__ static void move(T *global, T *shared) {
        *(Pack<T, COUNT> *)in_global_memory(global) = *(Pack<T, COUNT> *)shared;
    }
};

/* The bytes from one row to the next, or 0 if only the row table knows where rows are. */
__host__ __device__ inline size_t pitch_of(const um_rows &matrix) {
    return (matrix.stride || um_has_table_(&matrix) ? matrix.stride : matrix.width) *
           matrix.element_size;
}

/* A matrix's view, cut down to what finding a row takes. */
struct MatrixRows {
    const void *origin;
    size_t pitch;
    bool has_table;

    explicit MatrixRows(const um_rows &matrix)
        : origin(matrix.table), pitch(pitch_of(matrix)), has_table(um_has_table_(&matrix)) {}

    __device__ char *operator[](size_t i) const {
        char *start = has_table ? ((char *const *)origin)[pitch ? 0 : i] : (char *)origin;
        return in_global_memory(start + i * pitch);
    }
};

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
