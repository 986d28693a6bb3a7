/* The kernel that move/ and trip/ take their rows to. */
#ifndef UMNEST_BENCH_ADD_ONE_CUH
#define UMNEST_BENCH_ADD_ONE_CUH

#include "gpu.cuh"

/* A warp to a row. Without `lengths`, each row has `width` elements. */
static void add_one(float *const *rows, const size_t *lengths, size_t count, size_t width) {
    for_each_index(WARP * count, [=] __device__(size_t thread) {
        size_t row = thread / WARP, length = lengths ? lengths[row] : width;
        for (size_t j = thread % WARP; j < length; j += WARP)
            rows[row][j] += 1;
    });
}

#endif
