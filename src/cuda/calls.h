/* The driver's functions. They are found through the runtime, so that the library loads on a
 * machine that has no driver. */
#ifndef UMNEST_CUDA_CALLS_H
#define UMNEST_CUDA_CALLS_H

#include "cuda/cuda.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

/* clang-format off */
#define UMI_DRIVER_FUNCTIONS(X)                                                                    \
    X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain)                             \
    X(cuDevicePrimaryCtxRelease) X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent)         \
    X(cuMemGetInfo) X(cuPointerGetAttributes) X(cuMemGetAllocationGranularity)                     \
    X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) X(cuMemMap)          \
    X(cuMemUnmap) X(cuMemSetAccess) X(cuLibraryLoadData) X(cuLibraryGetKernel) X(cuLaunchKernel)
/* clang-format on */

#define UMI_KNOWS_NODES (CUDART_VERSION >= 12020)

#define UMI_DRIVER_MEMBER(function) __typeof__(function) *function;
typedef struct umi_driver_table {
    UMI_DRIVER_FUNCTIONS(UMI_DRIVER_MEMBER)
} umi_driver_table;

/* NULL until umi_driver_load has succeeded. */
extern const umi_driver_table *_Atomic umi_driver;
um_status umi_driver_load(void);

um_status umi_driver_status(unsigned result, const char *call);
#define UMI_DRIVER(function, ...) umi_driver_status(umi_driver->function(__VA_ARGS__), #function)

um_status umi_gpu_has(int device, enum cudaDeviceAttr attribute, bool *answer);

#endif
