/* The transpose of a matrix with elements of any size. */
#ifndef UMNEST_KERNELS_TRANSPOSE_TRANSPOSE_H
#define UMNEST_KERNELS_TRANSPOSE_TRANSPOSE_H

#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

um_status umi_transpose_cpu(const um_rows *out, const um_rows *in);
um_status umi_transpose_gpu(const um_rows *out, const um_rows *in, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
