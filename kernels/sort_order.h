/* Maps each numeric type's bits, one to one, onto unsigned integers that sort the same way. */
#ifndef UMNEST_KERNELS_SORT_ORDER_H
#define UMNEST_KERNELS_SORT_ORDER_H

#include "base/types.h"

/* rank = (bits ^ sign ^ (negative ? flip : 0)) - shift. The shift wraps negative NaNs round to the
 * top, after the positive ones. */
typedef struct umi_sort_code {
    uint64_t flip, shift;
} umi_sort_code;

static inline umi_sort_code umi_sort_code_for(um_type type) {
    umi_sort_code code = {0, 0};
    umi_type_traits traits = umi_traits_of(type);
    if (traits.fraction_bits) {
        code.flip = (UINT64_C(1) << (8 * traits.size - 1)) - 1;
        code.shift = (UINT64_C(1) << traits.fraction_bits) - 1;
    }
    return code;
}

#endif
