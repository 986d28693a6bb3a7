/* The rivals of um_copy_rows. */
#ifndef UMNEST_BENCH_COPY_CUH
#define UMNEST_BENCH_COPY_CUH

#include "peers.cuh"

/* From rows behind a table, to the same rows packed at `out`. */
struct CopyJob {
    float *const *table;
    const size_t *lengths;
    Layout rows;
    float *out;
};

template <typename Cub>
Peers cub_copies(Cub, CopyJob job);
Peers copies_by_hand(CopyJob job);

#endif
