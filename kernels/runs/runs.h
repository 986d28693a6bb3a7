/* Runs of equal neighbours within rows. */
#ifndef UMNEST_KERNELS_RUNS_RUNS_H
#define UMNEST_KERNELS_RUNS_RUNS_H

#include <umnest/detail/layout.h>
#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The rows of both views are as long as the input's, so only their starts mean anything. */
typedef struct umi_runs {
    um_rows values, counts;
    size_t *runs;
} umi_runs;

um_status umi_runs_cpu(const um_rows *rows, const umi_runs *out);
um_status umi_runs_gpu(const um_rows *rows, const umi_runs *out, um_alarm_ alarm, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
