/* A row's sum, minimum or maximum, and the position of either of the last two. */
#ifndef UMNEST_KERNELS_REDUCE_REDUCE_H
#define UMNEST_KERNELS_REDUCE_REDUCE_H

#include <umnest/detail/layout.h>
#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

um_status umi_reduce_cpu(const um_rows *rows, um_reduction reduction, void *results);
um_status umi_reduce_gpu(const um_rows *rows, um_reduction reduction, void *results,
                         um_alarm_ alarm, um_stream stream);
um_status umi_locate_cpu(const um_rows *rows, um_reduction reduction, int64_t *positions);
um_status umi_locate_gpu(const um_rows *rows, um_reduction reduction, int64_t *positions,
                         um_alarm_ alarm, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
