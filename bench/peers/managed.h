/* A trip of malloc'ed rows to a kernel and back, as a program makes it with managed memory alone:
 * no advice and no prefetch, so every page moves when it is touched. In C, so that the tests can
 * run it on the double. */
#ifndef UMNEST_BENCH_PEERS_MANAGED_H
#define UMNEST_BENCH_PEERS_MANAGED_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct managed_trip {
    float **rows;
    size_t count, width;
    void (*launch)(float **shared, size_t count, size_t width);
} managed_trip;

/* One cudaMallocManaged for the table and all the rows. */
cudaError_t trip_unhinted_managed(managed_trip trip);

/* One for the table, and one for each row. */
cudaError_t trip_per_row_managed(managed_trip trip);

#ifdef __cplusplus
}
#endif

#endif
