/* Launches the row engine, for the library's operations and for users' templates alike. */
#ifndef UMNEST_KERNELS_GPU_ROW_PLAN_H
#define UMNEST_KERNELS_GPU_ROW_PLAN_H

#include <umnest/detail/row_plan.h>

#ifdef __cplusplus
extern "C" {
#endif

um_status umi_rows_gpu(const um_rows *rows, const um_row_work_ *work, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
