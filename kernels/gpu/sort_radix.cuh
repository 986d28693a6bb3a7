#ifndef UMNEST_KERNELS_GPU_SORT_RADIX_CUH
#define UMNEST_KERNELS_GPU_SORT_RADIX_CUH

#include "gpu/common.cuh"

/* Clears *done if the rows do not suit it, or if the device has no room for two copies of one. */
um_status umi_try_radix_sort(const um_rows *keys, const um_rows *ids, cudaStream_t stream,
                             bool *done);

#endif
