/* What the GPU versions share. */
#ifndef UMNEST_KERNELS_ENGINE_GPU_CUH
#define UMNEST_KERNELS_ENGINE_GPU_CUH

#include "engine/gpu.h"
#include "engine/row_order.h"

#include <umnest/detail/device_rows.cuh>

using um_detail_::ALL_LANES;
using um_detail_::lane_id;
using um_detail_::lanes_below;
using um_detail_::Row;
using um_detail_::Rows;

constexpr int WARP = um_detail_::WARP;

/* Neighbouring elements that move in one instruction. */
template <typename T, int COUNT>
struct alignas(COUNT * sizeof(T)) Pack {
    static constexpr unsigned LENGTH = COUNT;
    T at[COUNT];
};

constexpr unsigned VECTOR_BYTES =
    UMI_VECTOR_BYTES; /* the most that one instruction moves for a thread */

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

/* Takes the launch's own result, so that an error left by the caller is neither seen nor cleared.
 */
template <typename... Parameters, typename... Arguments>
um_status launch_with(size_t shared_bytes, void (*kernel)(Parameters...), size_t blocks,
                      unsigned threads, cudaStream_t stream, Arguments... arguments) {
    if (blocks > INT32_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the work is too large for one launch; do it in parts");
    cudaLaunchConfig_t config = {
        dim3((unsigned)blocks), dim3(threads), shared_bytes, stream, nullptr, 0};
    return UMI_CUDA(cudaLaunchKernelEx, &config, kernel, arguments...);
}

template <typename... Parameters, typename... Arguments>
um_status launch(void (*kernel)(Parameters...), size_t blocks, unsigned threads,
                 cudaStream_t stream, Arguments... arguments) {
    return launch_with(0, kernel, blocks, threads, stream, arguments...);
}

/* How many blocks of this kernel the device runs at once. */
template <typename Kernel>
um_status resident_blocks(Kernel kernel, int threads, size_t *blocks) {
    int each = 0;
    UMI_TRY(umi_multiprocessors(blocks));
    UMI_TRY(UMI_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &each, kernel, threads, 0));
    *blocks *= each;
    return UM_OK;
}

#endif
