/* Shares the rows of a view among threads. */
#ifndef UMNEST_KERNELS_CPU_ROWS_H
#define UMNEST_KERNELS_CPU_ROWS_H

#include "base/parallel.h"

#include <umnest/detail/layout.h>

typedef struct umi_row_sizes {
    size_t total, longest; /* in elements */
} umi_row_sizes;

umi_row_sizes umi_measure_rows(const um_rows *rows);

typedef void umi_row_visitor(const void *job, size_t number, um_row_ row);

/* Visits each row once. A row of more than `longest_shared` elements is visited by the caller after
 * the others, so that the visitor can share it among threads itself. */
void umi_visit_rows(const um_rows *rows, size_t longest_shared, umi_row_visitor *visit,
                    const void *job);

static inline void *umi_row_start(const um_rows *rows, size_t number) {
    return um_row_at_(rows, number).start;
}

#endif
