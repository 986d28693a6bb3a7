/** @file
 * Views, which tell imports, exports, hints and kernels where the rows are.
 *
 * A view owns nothing, and making one reads nothing. So it is safe while the data's arena is on
 * the device. */
#ifndef UMNEST_ROWS_H
#define UMNEST_ROWS_H

#include <umnest/base.h>

/** The type of a view's elements. */
typedef enum um_type {
    UM_TYPE_OTHER = 0,  /**< Any other type. It can be copied and transposed, but not summed. */
    UM_TYPE_FLOAT = 1,  /**< `float`. */
    UM_TYPE_DOUBLE = 2, /**< `double`. */
    UM_TYPE_INT32 = 3,  /**< `int32_t`. */
    UM_TYPE_INT64 = 4,  /**< `int64_t`. */
    UM_TYPE_UINT32 = 5, /**< `uint32_t`. */
    UM_TYPE_UINT64 = 6  /**< `uint64_t`. */
} um_type;

/** @cond */
typedef enum um_layout_ {
    UM_LAYOUT_TABLE_ = 0,
    UM_LAYOUT_INT_LENGTHS_ = 1,
    UM_LAYOUT_FLAT_ = 2,
    UM_LAYOUT_OFFSETS32_ = 3,
    UM_LAYOUT_OFFSETS64_ = 4
} um_layout_;
/** @endcond */

/** A view of rows. Make one with a macro of this header.
 *
 * The fields are described for a `T **` with `size_t` lengths or none. In the other views, only
 * `count`, `stride`, `element_size`, `type` and `read_only` are for you to read. */
typedef struct um_rows {
    const void *table;     /**< The `T **`. */
    const size_t *lengths; /**< One for each row, or NULL if the rows are even. */
    size_t count;          /**< The number of rows. */
    size_t width;          /**< The elements in each row, if the rows are even. */
    size_t stride;         /**< Nonzero says that row i starts `i * stride` elements after row 0. */
    size_t element_size;   /**< The bytes in one element. */
    um_type type;          /**< The elements' type. */
    um_layout_ layout; /**< Zero for a `T **` with `size_t` lengths or none. The macros set it. */
    bool read_only; /**< Set in a view of another library's constant data. No call writes to it. */
    size_t least_offset; /**< Leave it 0. A kernel's call sets it in its own copy of the view. */
} um_rows;

/** Views `count` rows of `width` elements, reached through a `T **`. */
#define UM_ROWS(table, count, width)                                                               \
    um_rows_view(table, NULL, (size_t)(count), (size_t)(width), sizeof **(table), UM_TYPE_OF(table))

/** Views rows of different lengths, reached through a `T **`.
 *
 * `lengths` is an array of `size_t` or of `int`. */
#define UM_RAGGED_ROWS(table, count, lengths)                                                      \
    UM_VIEW_FOR_(lengths)                                                                          \
    (table, lengths, (size_t)(count), SIZE_MAX, sizeof **(table), UM_TYPE_OF(table))

/** Views even rows that adjoin in `values`, a `T *`. For rows with gaps, set `stride`. */
#define UM_FLAT_ROWS(values, count, width)                                                         \
    um_laid_out_(UM_LAYOUT_FLAT_, values, NULL, (size_t)(count), (size_t)(width),                  \
                 sizeof *(values), UM_TYPE_AT_(values))

/** Views compressed rows: row i is `values[offsets[i]]` up to `values[offsets[i + 1]]`.
 *
 * There are `count + 1` offsets, of any 32- or 64-bit integer type. A fall is an error. For
 * offsets that count from one, pass `values - 1`, and likewise for a higher start.
 *
 * With 32-bit offsets a row has fewer than 2^31 elements. If the offsets are on a GPU, a kernel's
 * call may wait for its stream to read the first, and in a capture takes that for 0 or 1. It reads
 * none if the pointer is at, or one element before, the start of an allocation of more than 16
 * elements, or lies in a clone or in CUDA's memory. Should a pointer far before its values fall on
 * such a place, the next wait fails; leave the offsets on the host for that call to send. */
#define UM_OFFSET_ROWS(values, count, offsets)                                                     \
    um_laid_out_(UM_LAYOUT_FOR_(offsets), values, offsets, (size_t)(count), SIZE_MAX,              \
                 sizeof *(values), UM_TYPE_AT_(values))

/** UM_ROWS(), or with `lengths` UM_RAGGED_ROWS(), for a type that is known only at run time. */
static inline um_rows um_rows_view(const void *table, const size_t *lengths, size_t count,
                                   size_t width, size_t element_size, um_type type) {
    /* Ragged rows keep an impossible width only if their lengths are missing, which is an error. */
    um_rows rows = {table, lengths,
                    count, width == SIZE_MAX && (lengths || !count) ? 0 : width,
                    0,     element_size,
                    type,  UM_LAYOUT_TABLE_,
                    false, 0};
    return rows;
}

/** The um_type of the elements of a `T **`. */
#define UM_TYPE_OF(table) UM_TYPE_OF_TABLE_(table)

/** @cond */
/* The rest is what the macros expand to. <umnest/detail/layout.h> reads the result. */

static inline um_rows um_laid_out_(um_layout_ laid_out, const void *data, const void *extents,
                                   size_t count, size_t width, size_t element_size, um_type type) {
    um_rows rows = {
        data, (const size_t *)extents, count, width, 0, element_size, type, laid_out, false, 0};
    return rows;
}

static inline um_rows um_int_rows_view_(const void *table, const int *lengths, size_t count,
                                        size_t width, size_t element_size, um_type type) {
    return lengths
               ? um_laid_out_(UM_LAYOUT_INT_LENGTHS_, table, lengths, count, 0, element_size, type)
               : um_rows_view(table, NULL, count, width, element_size, type);
}

/* clang-format off */
#ifdef __cplusplus
extern "C++" {
inline um_type um_type_of_(const void *) { return UM_TYPE_OTHER; }
inline um_type um_type_of_(const float *const *) { return UM_TYPE_FLOAT; }
inline um_type um_type_of_(const double *const *) { return UM_TYPE_DOUBLE; }
inline um_type um_type_of_(const int *const *) { return UM_TYPE_INT32; }
inline um_type um_type_of_(const long *const *) { return UM_TYPE_INT64; }
inline um_type um_type_of_(const long long *const *) { return UM_TYPE_INT64; }
inline um_type um_type_of_(const unsigned *const *) { return UM_TYPE_UINT32; }
inline um_type um_type_of_(const unsigned long *const *) { return UM_TYPE_UINT64; }
inline um_type um_type_of_(const unsigned long long *const *) { return UM_TYPE_UINT64; }
template <typename T> um_type um_type_at_(const T *) { return um_type_of_((const T *const *)0); }

inline um_layout_ um_layout_for_(const int *) { return UM_LAYOUT_OFFSETS32_; }
inline um_layout_ um_layout_for_(const unsigned *) { return UM_LAYOUT_OFFSETS32_; }
inline um_layout_ um_layout_for_(const long *) { return UM_LAYOUT_OFFSETS64_; }
inline um_layout_ um_layout_for_(const unsigned long *) { return UM_LAYOUT_OFFSETS64_; }
inline um_layout_ um_layout_for_(const long long *) { return UM_LAYOUT_OFFSETS64_; }
inline um_layout_ um_layout_for_(const unsigned long long *) { return UM_LAYOUT_OFFSETS64_; }

static inline um_rows um_ragged_view_(const void *table, const size_t *lengths, size_t count,
                                      size_t width, size_t element_size, um_type type) {
    return um_rows_view(table, lengths, count, width, element_size, type);
}
/* A template, so that NULL lengths are not ambiguous. */
template <typename Type>
static um_rows um_ragged_view_(const void *table, const int *lengths, size_t count, size_t width,
                               size_t element_size, Type type) {
    return um_int_rows_view_(table, lengths, count, width, element_size, type);
}
}
#define UM_TYPE_OF_TABLE_(table) um_type_of_(table)
#define UM_TYPE_AT_(values) um_type_at_(values)
#define UM_LAYOUT_FOR_(offsets) um_layout_for_(offsets)
#define UM_VIEW_FOR_(lengths) um_ragged_view_
#else
#define UM_TYPE_OF_TABLE_(table) UM_TYPE_AT_(*(table))
#define UM_TYPE_AT_(values)                                                             \
    _Generic(*(values), float: UM_TYPE_FLOAT, double: UM_TYPE_DOUBLE, int: UM_TYPE_INT32, \
             long: UM_TYPE_INT64, long long: UM_TYPE_INT64, unsigned: UM_TYPE_UINT32,     \
             unsigned long: UM_TYPE_UINT64, unsigned long long: UM_TYPE_UINT64,           \
             default: UM_TYPE_OTHER)
#define UM_LAYOUT_FOR_(offsets)                                                         \
    _Generic(*(offsets), int: UM_LAYOUT_OFFSETS32_, unsigned: UM_LAYOUT_OFFSETS32_,     \
             long: UM_LAYOUT_OFFSETS64_, unsigned long: UM_LAYOUT_OFFSETS64_,           \
             long long: UM_LAYOUT_OFFSETS64_, unsigned long long: UM_LAYOUT_OFFSETS64_)
#define UM_VIEW_FOR_(lengths)                                                           \
    _Generic((lengths), int *: um_int_rows_view_, const int *: um_int_rows_view_,       \
             default: um_rows_view)
#endif
/* clang-format on */
/** @endcond */

#endif
