/* Finds a row in any view, on the host and on the device. Nothing here is public.
 *
 * Layout        `table`      `lengths`          `width`
 * table         a T **       size_t, or NULL    of every row, if there are no lengths
 * int lengths   a T **       int                0
 * flat          the values   NULL               of every row
 * offsets       the values   count + 1 offsets  the most values that there can be
 *
 * With offsets, the values' allocation holds the elements from `least_offset` up to `width`. */
#ifndef UMNEST_DETAIL_LAYOUT_H
#define UMNEST_DETAIL_LAYOUT_H

#include <umnest/rows.h>

#ifdef __CUDACC__
#define UM_ANYWHERE_ __host__ __device__ __forceinline__
#else
#define UM_ANYWHERE_ static inline
#endif

typedef struct um_row_ {
    char *start;
    size_t length;
    bool cut; /* its length or offsets are impossible, and this is what could be kept of it */
} um_row_;

/* How a kernel fails the next call that waits: it stores `call` in `*word`, in pinned memory. */
typedef struct um_alarm_ {
    const char **word; /* NULL if there is no arena to tell */
    const char *call;
} um_alarm_;

UM_ANYWHERE_ void um_raise_(um_alarm_ alarm) {
    if (alarm.word)
        *(const char *volatile *)alarm.word = alarm.call;
}

UM_ANYWHERE_ bool um_has_table_(const um_rows *rows) {
    return rows->layout == UM_LAYOUT_TABLE_ || rows->layout == UM_LAYOUT_INT_LENGTHS_;
}

UM_ANYWHERE_ bool um_has_offsets_(const um_rows *rows) {
    return rows->layout == UM_LAYOUT_OFFSETS32_ || rows->layout == UM_LAYOUT_OFFSETS64_;
}

/* A kernel cannot stop at bad offsets, so a row is cut to end by the last offset and within the
 * values' allocation, and is empty if it ends before it begins. A negative offset reads as a huge
 * one. Each width has its own copy, since 64-bit comparisons cost a GPU twice as much. */
#define UM_ROW_BETWEEN_OFFSETS_(Offset)                                                            \
    const Offset *offsets = (const Offset *)(const void *)rows->lengths;                           \
    Offset begin = offsets[i], end = offsets[i + 1], limit = offsets[rows->count];                 \
    limit = limit < rows->width ? limit : (Offset)rows->width;                                     \
    const Offset least = (Offset)rows->least_offset, past = end < limit ? end : limit;             \
    Offset first = begin < least ? least : begin;                                                  \
    first = first < past ? first : past;                                                           \
    row.cut = (first != begin) | (past != end);                                                    \
    row.start = (char *)rows->table + first * element_size;                                        \
    row.length = past - first

/* Kernels pass the layout and the element's size as constants, which leaves one branch of this. */
UM_ANYWHERE_ um_row_ um_row_in_(const um_rows *rows, um_layout_ laid_out, size_t element_size,
                                size_t i) {
    um_row_ row = {NULL, rows->width, false};
    if (laid_out == UM_LAYOUT_OFFSETS32_) {
        UM_ROW_BETWEEN_OFFSETS_(uint32_t);
    } else if (laid_out == UM_LAYOUT_OFFSETS64_) {
        UM_ROW_BETWEEN_OFFSETS_(uint64_t);
    } else if (laid_out == UM_LAYOUT_FLAT_) {
        row.start =
            (char *)rows->table + i * ((rows->stride ? rows->stride : rows->width) * element_size);
    } else {
        row.start =
            ((char *const *)rows->table)[rows->stride ? 0 : i] + i * (rows->stride * element_size);
        if (laid_out == UM_LAYOUT_INT_LENGTHS_) {
            int length = ((const int *)(const void *)rows->lengths)[i];
            row.cut = length < 0;
            row.length = row.cut ? 0 : (size_t)length;
        } else if (rows->lengths) {
            size_t length = rows->lengths[i];
            row.cut = (ptrdiff_t)length < 0;
            row.length = row.cut ? 0 : length;
        }
    }
    return row;
}

UM_ANYWHERE_ um_row_ um_row_at_(const um_rows *rows, size_t i) {
    return um_row_in_(rows, rows->layout, rows->element_size, i);
}

#endif
