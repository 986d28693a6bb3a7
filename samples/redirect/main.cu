/* My double ** from malloc arrives in the kernel as zeros, and I cannot change the code that builds
 * it. What now?
 *
 * Link umnest::malloc, and run that code between two calls of um_redirect_malloc. Every level then
 * comes from the arena, so nothing is described and nothing is copied. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <umnest/malloc.h>
#include <umnest/umnest.h>

#ifdef __cplusplus
extern "C" {
#endif
#include "triangle.h"
#ifdef __cplusplus
}
#endif

enum { ROWS = 50 }; /* few enough that every sum is exact */

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

#ifdef __CUDACC__
__host__ __device__
#endif
    static double
    row_sum(const triangle *t, int row) {
    double sum = 0;
    for (int j = 0; j <= row; j++)
        sum += t->rows[row][j];
    return sum;
}

#ifdef __CUDACC__
__global__ void sum_rows(const triangle *t, double *sums) {
    sums[threadIdx.x] = row_sum(t, (int)threadIdx.x);
}
#endif

static void run(um_arena *arena, const triangle *t, double *sums) {
    if (um_arena_device(arena) < 0) {
        puts("No GPU is in use, so the CPU does the work.");
        for (int i = 0; i < ROWS; i++)
            sums[i] = row_sum(t, i);
        return;
    }
#ifdef __CUDACC__
    require(um_to_device(arena, NULL) == UM_OK);
    sum_rows<<<1, ROWS>>>(t, sums);
    if (cudaPeekAtLastError() != cudaSuccess)
        errx(EXIT_FAILURE, "cannot launch: %s", cudaGetErrorString(cudaGetLastError()));
    require(um_to_host(arena, NULL) == UM_OK);
#endif
}

int main(void) {
    um_arena *arena = um_arena_create(NULL);
    require(arena != NULL);

    um_redirect_malloc(arena);
    triangle *t = triangle_create(ROWS);
    um_redirect_malloc(NULL);

    double *sums = (double *)um_calloc(arena, ROWS, sizeof *sums);
    require(t && sums);
    run(arena, t, sums);

    for (int i = 0; i < ROWS; i++)
        if (sums[i] != (double)(1LL << i))
            errx(EXIT_FAILURE, "row %d sums to %g, not 2^%d", i, sums[i], i);
    printf("All %d rows sum to powers of two; the last to %.0f.\n", ROWS, sums[ROWS - 1]);
    triangle_free(t); /* its free knows whose each pointer is */
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
