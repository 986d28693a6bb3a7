/* Compiles as it is, and must not where IDS or COUNTS is defined as a pointer to something else. */
#include <umnest/kernels.h>

#ifndef IDS
#define IDS int32_t *
#endif
#ifndef COUNTS
#define COUNTS size_t **
#endif

um_status sort_and_count(um_rows rows, IDS ids, void *values, COUNTS counts, size_t *runs);

um_status sort_and_count(um_rows rows, IDS ids, void *values, COUNTS counts, size_t *runs) {
    um_status status = um_sort_rows(rows, ids, NULL);
    return status ? status : um_count_runs(rows, values, counts, runs, NULL);
}
