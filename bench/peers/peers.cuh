/* The rivals of the library's kernels. Each function returns the ones that suit its job, with
 * their scratch memory allocated and any preprocessing done. */
#ifndef UMNEST_BENCH_PEERS_CUH
#define UMNEST_BENCH_PEERS_CUH

#include "../gpu.cuh"

/* The CUB files are compiled once for each release, and these tell the two apart. */
struct ToolkitCub {
    static constexpr const char *NAME = "cub";
};
struct NewestCub {
    static constexpr const char *NAME = "cub-newest";
};

template <typename Body>
void with_each_cub(Body body) {
    body(ToolkitCub());
#if BENCH_HAS_NEWEST_CUB
    body(NewestCub());
#endif
}

/* Sums, scans and the like. */

template <typename Cub, typename T>
Peers cub_row_sums(Cub, Layout rows, const T *values, T *sums);
template <typename T>
Peers row_sums_by_hand(Layout rows, const T *values, T *sums);
Peers pointed_sums_by_hand(const float *const *table, const size_t *lengths, int count,
                           float *sums);
Work cub_flat_sum(int count, const float *values, float *sum);

struct alignas(8) Entry {
    float value;
    int column;
};
Peers sparse_product_by_hand(Layout rows, const Entry *entries, const float *x, float *y);
template <typename T>
Peers cusparse_product(Layout rows, const T *values, const int *columns, int width, const T *x,
                       T *y);

template <typename Cub>
Peers cub_row_scans(Cub, Layout rows, const int *row_ids, const float *in, float *out);
Peers row_scans_by_hand(Layout rows, const float *in, float *out);

Peers divisions_by_hand(Layout rows, const int *row_ids, const float *divisors, float *values);

/* Run r of a row is described at the row's offset + r. */
struct Runs {
    int32_t *values;
    size_t *counts, *per_row;
};
template <typename Cub>
Peers cub_flat_runs(Cub, int count, const int32_t *in, Runs out);
Peers runs_by_hand(Layout rows, const int32_t *in, Runs out);

/* Sorting. Without IDS, the two arrays of ids are NULL. */

template <typename Key, bool IDS>
struct SortJob {
    Layout rows;
    const Key *keys;
    Key *sorted_keys;
    const int32_t *ids;
    int32_t *sorted_ids;
};

/* CUB's segmented sorts give a row one block, so fewer rows than this take them up to a second. */
constexpr int FEWEST_ROWS_FOR_SEGMENTED = 8;

template <typename Cub, typename Key, bool IDS>
Peers cub_segmented_sort(Cub, SortJob<Key, IDS> job);
template <typename Cub, typename Key, bool IDS>
Peers cub_radix_sorts(Cub, SortJob<Key, IDS> job);
template <typename Key, bool IDS>
Peers sort_by_hand(SortJob<Key, IDS> job);
Peers sort_by_warps(SortJob<float, false> job);

/* Runs `others`, and sorts the rows longer than `above` meanwhile: with a block each up to
 * `longest_for_block`, and beyond that with the whole GPU. */
template <typename Key, bool IDS>
Work with_cub_for_long_rows(SortJob<Key, IDS> job, int above, int longest_for_block, Work others);

/* A radix sort of the whole array, for float or uint32_t. */
template <typename Key>
Work cub_flat_sort(int count, const Key *keys, Key *sorted);

/* Matrices, all row-major. */

template <typename T>
struct Matrix {
    int width, height;
    T *elements;
};

/* out[i] = a[i] x b[i]. */
template <typename T>
struct Batch {
    const Matrix<T> *out, *a, *b;
    int count;
    int side;   /* 0 if the sides are mixed, and then the rest is not used */
    int stride; /* from one matrix's elements to the next's */
    T *out_elements, *a_elements, *b_elements;
};
constexpr int SHORTEST_MIXED_SIDE = 2, LONGEST_MIXED_SIDE = 48;

template <typename T>
Peers cublas_batch(Batch<T> batch);
template <typename T>
Peers cublas_strided_batch(Batch<T> batch);
template <typename T>
Peers batch_by_hand(Batch<T> batch);

Peers cublas_product(int side, const float *a, const float *b, float *out);

/* `in` is height x width. */
template <typename T>
Peers cublas_transpose(int height, int width, const T *in, T *out);
template <typename T>
Peers transpose_by_hand(int height, int width, const T *in, T *out);

Peers cublas_add(int height, int width, const float *a, const float *b, float *out);
Peers add_by_hand(size_t count, const float *a, const float *b, float *out);

/* Counts equal keys by sorting them. `distinct` gets the length of the other two. */
struct KeyCounts {
    uint32_t *keys, *counts, *distinct;
};
Peers cub_key_counts(int count, const uint32_t *keys, KeyCounts out);

#endif
