/* What each operation's C file shares with its GPU version. It needs none of CUDA's headers. */
#ifndef UMNEST_KERNELS_OPERATIONS_H
#define UMNEST_KERNELS_OPERATIONS_H

#include "cuda/cuda.h"

#include <umnest/detail/row_plan.h>
#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where a call's work goes. The device is current. */
typedef struct umi_gpu {
    um_stream stream;
    um_alarm_ alarm;
    umi_gpu_scope *scope; /* for umi_gpu_spare_captures, before anything that allocates or waits */
    int device;
    size_t multiprocessors, shared_bytes; /* the most that a block can have */
    bool has_pools;                       /* for cudaMallocAsync */
} umi_gpu;

/* Fills in what follows the device. */
um_status umi_gpu_describe(umi_gpu *gpu);

/* A launch there while a stream that it waits for is captured would spoil the capture. */
static inline bool umi_is_legacy(um_stream stream) {
    const uintptr_t named_legacy_stream = 1;
    return (uintptr_t)stream <= named_legacy_stream;
}

/* Launches the row engine, for the library's operations and for users' templates alike. */
um_status umi_rows_gpu(const umi_gpu *gpu, const um_rows *rows, um_row_work_ work);

um_status umi_copy_gpu(const umi_gpu *gpu, const um_rows *to, const um_rows *from);
um_status umi_scan_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *in);
um_status umi_reduce_gpu(const umi_gpu *gpu, const um_rows *rows, um_reduction reduction,
                         void *results);
um_status umi_locate_gpu(const umi_gpu *gpu, const um_rows *rows, um_reduction reduction,
                         int64_t *positions);

/* The outputs' rows are as long as the input's, so only their starts mean anything. */
typedef struct umi_runs {
    um_rows in, values, counts;
    size_t *runs;
} umi_runs;

um_status umi_runs_gpu(const umi_gpu *gpu, const umi_runs *job);

/* Maps a number's bits, one to one, onto an unsigned integer that sorts the same way:
 * rank = (bits ^ sign ^ (negative ? flip : 0)) - shift. The shift wraps negative NaNs round to the
 * top, after the positive ones. For an unsigned integer it undoes the change of sign. */
typedef struct umi_sort_code {
    uint64_t flip, shift;
} umi_sort_code;

/* `ids` has no table if there are none. Only the starts of its rows mean anything. */
um_status umi_sort_gpu(const umi_gpu *gpu, const um_rows *keys, const um_rows *ids,
                       umi_sort_code code);

um_status umi_transpose_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *in);
/* out = a + b, or factor * a where b is NULL */
um_status umi_combine_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                          const um_rows *b, double factor);
um_status umi_multiply_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                           const um_rows *b);
/* The same in cuBLAS, for matrices that all have a stride. Either all are flat, or all have tables,
 * of which only the first entry is read, and by the device. */
um_status umi_blas_multiply(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                            const um_rows *b);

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

static inline bool umi_pair_fits(const umi_batch *batch, size_t index) {
    const um_float_matrix out = umi_matrix_at(batch->out, index),
                          a = umi_matrix_at(batch->a, index), b = umi_matrix_at(batch->b, index);
    return UMI_PAIR_FITS(out, a, b);
}

um_status umi_batch_gpu(const umi_gpu *gpu, const umi_batch *batch);

typedef enum umi_map_action { UMI_MAP_INSERT, UMI_MAP_ADD, UMI_MAP_FIND } umi_map_action;

typedef struct umi_map_job {
    umi_map_action action;
    um_map *map;
    const void *keys;
    void *values; /* written only by a find */
    bool *found;
    size_t count;
    size_t key_size, value_size, slot_count; /* known without reading the map */
} umi_map_job;

um_status umi_map_gpu(const umi_gpu *gpu, const umi_map_job *job);

#ifdef __cplusplus
}
#endif

#endif
