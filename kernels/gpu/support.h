/* The host side of GPU launches. */
#ifndef UMNEST_KERNELS_GPU_SUPPORT_H
#define UMNEST_KERNELS_GPU_SUPPORT_H

#include "base/cuda_calls.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both are of the current device. */
um_status umi_device_attribute(enum cudaDeviceAttr attribute, int *value);
um_status umi_multiprocessors(size_t *count);

/* The largest power of two, from 1 to `most`, that still makes `shares` shares of `count`. */
size_t umi_share_size(size_t count, size_t shares, size_t most);

#ifdef __cplusplus
}
#endif

#endif
