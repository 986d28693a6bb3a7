/* Sums, multiples and products of matrices. */
#ifndef UMNEST_KERNELS_MATRIX_MATRIX_H
#define UMNEST_KERNELS_MATRIX_MATRIX_H

#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

/* out = a + b, or factor * a where b is NULL */
um_status umi_combine_cpu(const um_rows *out, const um_rows *a, const um_rows *b, double factor);
um_status umi_combine_gpu(const um_rows *out, const um_rows *a, const um_rows *b, double factor,
                          um_stream stream);

um_status umi_multiply_cpu(const um_rows *out, const um_rows *a, const um_rows *b);
um_status umi_multiply_gpu(const um_rows *out, const um_rows *a, const um_rows *b,
                           um_stream stream);

/* out = a x b in cuBLAS, for matrices that all have a stride. Either all are flat, or all have
 * tables, of which only the first entry is read, and by the device. */
um_status umi_blas_multiply(const um_rows *out, const um_rows *a, const um_rows *b,
                            um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
