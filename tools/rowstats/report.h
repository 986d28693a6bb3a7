/* Prints the figures of a matrix's rows. */
#ifndef TOOLS_ROWSTATS_REPORT_H
#define TOOLS_ROWSTATS_REPORT_H

#include <stddef.h>

/* Each array has one element per row. */
typedef struct row_figures {
    size_t rows, columns;
    const size_t *count;
    const double *sum, *min, *max;
} row_figures;

void report_csv(const row_figures *figures);
void report_summary(const row_figures *figures);

#endif
