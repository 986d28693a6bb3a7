/* Copies from the rows of one view to those of another. */
#ifndef UMNEST_KERNELS_COPY_COPY_H
#define UMNEST_KERNELS_COPY_COPY_H

#include <umnest/detail/layout.h>

#ifdef __cplusplus
extern "C" {
#endif

um_status umi_copy_cpu(const um_rows *to, const um_rows *from, um_alarm_ alarm);
um_status umi_copy_gpu(const um_rows *to, const um_rows *from, um_alarm_ alarm, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
