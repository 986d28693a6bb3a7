/* The sort within rows. */
#ifndef UMNEST_KERNELS_SORT_SORT_H
#define UMNEST_KERNELS_SORT_SORT_H

#include "base/base.h"

#include <umnest/detail/layout.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Maps a number's bits, one to one, onto an unsigned integer that sorts the same way:
 * rank = (bits ^ sign ^ (negative ? flip : 0)) - shift. The shift wraps negative NaNs round to the
 * top, after the positive ones. For an unsigned integer it undoes the change of sign. */
typedef struct umi_sort_code {
    uint64_t flip, shift;
} umi_sort_code;

static inline umi_sort_code umi_sort_code_for(um_type type) {
    umi_sort_code code = {0, 0};
    umi_type_traits traits = umi_traits_of(type);
    if (traits.fraction_bits) {
        code.flip = (UINT64_C(1) << (8 * traits.size - 1)) - 1;
        code.shift = (UINT64_C(1) << traits.fraction_bits) - 1;
    } else if (traits.is_unsigned) {
        code.shift = UINT64_C(1) << (8 * traits.size - 1);
    }
    return code;
}

/* `ids` may be NULL. Its rows are as long as the keys', so only their starts mean anything. */
um_status umi_sort_cpu(const um_rows *keys, const um_rows *ids);
um_status umi_sort_gpu(const um_rows *keys, const um_rows *ids, um_alarm_ alarm, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
