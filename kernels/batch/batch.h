/* Products of many pairs of matrices, each with sizes of its own. */
#ifndef UMNEST_KERNELS_BATCH_BATCH_H
#define UMNEST_KERNELS_BATCH_BATCH_H

#include <string.h>
#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays of um_float_matrix or um_double_matrix. */
typedef struct umi_batch {
    const void *out, *a, *b;
    size_t count;
    int64_t *first_misfit;
    um_type type;
} umi_batch;

#define UMI_MATRIX_IS_WHOLE(m)                                                                     \
    ((m).width >= 0 && (m).height >= 0 && ((m).elements || !(m).width || !(m).height))
#define UMI_PAIR_FITS(out, a, b)                                                                   \
    ((a).width == (b).height && (out).height == (a).height && (out).width == (b).width &&          \
     UMI_MATRIX_IS_WHOLE(out) && UMI_MATRIX_IS_WHOLE(a) && UMI_MATRIX_IS_WHOLE(b))

/* The two kinds of matrix differ only in the type of a pointer, so one struct reads both. */
static inline um_float_matrix umi_matrix_at(const void *matrices, size_t index) {
    um_float_matrix matrix;
    memcpy(&matrix, (const char *)matrices + index * sizeof matrix, sizeof matrix);
    return matrix;
}

um_status umi_batch_cpu(const umi_batch *batch);
um_status umi_batch_gpu(const umi_batch *batch, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
