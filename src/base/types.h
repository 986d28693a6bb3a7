/* What the library knows about each element type. A new type is one more row here. */
#ifndef UMNEST_SRC_TYPES_H
#define UMNEST_SRC_TYPES_H

#include <umnest/rows.h>

/* X(um_type, C type, C type of a sum, um_type of a sum, bits of a real's fraction, least, most).
 * Kernels expand this list to make one version for each type. */
#define UMI_NUMBER_TYPES(X)                                                                        \
    X(UM_TYPE_FLOAT, float, float, UM_TYPE_FLOAT, 23, -__builtin_inff(), __builtin_inff())         \
    X(UM_TYPE_DOUBLE, double, double, UM_TYPE_DOUBLE, 52, -__builtin_inf(), __builtin_inf())       \
    X(UM_TYPE_INT32, int32_t, int64_t, UM_TYPE_INT64, 0, INT32_MIN, INT32_MAX)                     \
    X(UM_TYPE_INT64, int64_t, int64_t, UM_TYPE_INT64, 0, INT64_MIN, INT64_MAX)

typedef struct umi_type_traits {
    const char *name; /* as C spells it */
    size_t size;      /* 0 unless it is a number */
    um_type sum_type;
    unsigned fraction_bits; /* 0 unless it is a real number */
} umi_type_traits;

static inline umi_type_traits umi_traits_of(um_type type) {
#define UMI_TRAITS_ROW(id, T, Sum, sum_id, fraction_bits, least, most)                             \
    if (type == id) {                                                                              \
        const umi_type_traits row = {#T, sizeof(T), sum_id, fraction_bits};                        \
        return row;                                                                                \
    }
    UMI_NUMBER_TYPES(UMI_TRAITS_ROW)
#undef UMI_TRAITS_ROW
    const umi_type_traits other = {"another type", 0, UM_TYPE_OTHER, 0};
    return other;
}

#endif
