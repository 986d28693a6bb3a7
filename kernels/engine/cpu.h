/* What the CPU versions share: the rows of a view among threads, and elements as their bits. */
#ifndef UMNEST_KERNELS_ENGINE_CPU_H
#define UMNEST_KERNELS_ENGINE_CPU_H

#include "base/base.h"

#include <string.h>
#include <umnest/detail/layout.h>

typedef struct umi_row_sizes {
    size_t total, longest; /* in elements */
    bool may_overlap;      /* after offsets that fall, so one thread must have them all */
} umi_row_sizes;

umi_row_sizes umi_measure_rows(const um_rows *rows);

/* Raises the alarm if a row of `out` has no room for that of `in`. */
void umi_raise_if_shorter(const um_rows *out, const um_rows *in, um_alarm_ alarm);

typedef void umi_row_visitor(const void *job, size_t number, um_row_ row);

/* Visits each row once. A row of more than `longest_shared` elements is visited by the caller after
 * the others, so that the visitor can share it among threads itself. */
void umi_visit_rows(const um_rows *rows, size_t longest_shared, umi_row_visitor *visit,
                    const void *job);

static inline void *umi_row_start(const um_rows *rows, size_t number) {
    return um_row_at_(rows, number).start;
}

/* These two take elements of 4 or 8 bytes. */
static inline uint64_t umi_word_at(const void *array, size_t index, size_t size) {
    uint32_t narrow;
    uint64_t wide;
    if (size == 4)
        return memcpy(&narrow, (const char *)array + index * 4, 4), narrow;
    return memcpy(&wide, (const char *)array + index * 8, 8), wide;
}

static inline void umi_set_word(void *array, size_t index, size_t size, uint64_t word) {
    uint32_t narrow = (uint32_t)word;
    if (size == 4)
        memcpy((char *)array + index * 4, &narrow, 4);
    else
        memcpy((char *)array + index * 8, &word, 8);
}

#endif
