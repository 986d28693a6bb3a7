#ifndef UMNEST_KERNELS_GPU_BLAS_H
#define UMNEST_KERNELS_GPU_BLAS_H

#include <umnest/rows.h>

#ifdef __cplusplus
extern "C" {
#endif

/* out = a x b in cuBLAS, for matrices that all have a stride. Either all are flat, or all have
 * tables, of which only the first entry is read, and by the device. */
um_status umi_blas_multiply(const um_rows *out, const um_rows *a, const um_rows *b,
                            um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
