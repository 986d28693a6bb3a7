/* The two versions of each kernel. Their arguments have been judged, and their device is current.
 */
#ifndef UMNEST_KERNELS_VERSIONS_H
#define UMNEST_KERNELS_VERSIONS_H

#include <umnest/detail/layout.h>
#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ids, values and counts come as views whose rows are as long as the input's: only the start of
 * such a row means anything. */
typedef struct umi_runs {
    um_rows values, counts;
    size_t *runs;
} umi_runs;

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

typedef enum umi_map_action { UMI_MAP_INSERT, UMI_MAP_ADD, UMI_MAP_FIND } umi_map_action;

typedef struct umi_map_job {
    umi_map_action action;
    um_map *map;
    size_t key_size, value_size, slot_count; /* known without reading the map */
    const void *keys;
    void *values; /* written only by a find */
    bool *found;
    size_t count;
} umi_map_job;

um_status umi_reduce_cpu(const um_rows *rows, um_reduction reduction, void *results);
um_status umi_locate_cpu(const um_rows *rows, um_reduction reduction, int64_t *positions);
um_status umi_scan_cpu(const um_rows *out, const um_rows *in);
um_status umi_sort_cpu(const um_rows *keys, const um_rows *ids);
um_status umi_runs_cpu(const um_rows *rows, const umi_runs *out);
um_status umi_transpose_cpu(const um_rows *out, const um_rows *in);
/* out = a + b, or factor * a where b is NULL */
um_status umi_combine_cpu(const um_rows *out, const um_rows *a, const um_rows *b, double factor);
um_status umi_multiply_cpu(const um_rows *out, const um_rows *a, const um_rows *b);
um_status umi_batch_cpu(const umi_batch *batch);
um_status umi_map_cpu(const umi_map_job *job);

um_status umi_reduce_gpu(const um_rows *rows, um_reduction reduction, void *results,
                         um_stream stream);
um_status umi_locate_gpu(const um_rows *rows, um_reduction reduction, int64_t *positions,
                         um_stream stream);
um_status umi_scan_gpu(const um_rows *out, const um_rows *in, um_stream stream);
um_status umi_sort_gpu(const um_rows *keys, const um_rows *ids, um_stream stream);
um_status umi_runs_gpu(const um_rows *rows, const umi_runs *out, um_stream stream);
um_status umi_transpose_gpu(const um_rows *out, const um_rows *in, um_stream stream);
um_status umi_combine_gpu(const um_rows *out, const um_rows *a, const um_rows *b, double factor,
                          um_stream stream);
um_status umi_multiply_gpu(const um_rows *out, const um_rows *a, const um_rows *b,
                           um_stream stream);
um_status umi_batch_gpu(const umi_batch *batch, um_stream stream);
um_status umi_map_gpu(const umi_map_job *job, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
