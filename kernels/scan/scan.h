/* Running sums within rows. */
#ifndef UMNEST_KERNELS_SCAN_SCAN_H
#define UMNEST_KERNELS_SCAN_SCAN_H

#include <umnest/detail/layout.h>
#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

um_status umi_scan_cpu(const um_rows *out, const um_rows *in, um_alarm_ alarm);
um_status umi_scan_gpu(const um_rows *out, const um_rows *in, um_alarm_ alarm, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
