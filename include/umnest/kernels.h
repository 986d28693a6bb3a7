/** @file
 * The library's kernels, in `umnest::kernels`. They are plain C calls, and need no nvcc.
 *
 * Each is asynchronous on `stream`, and counts as um_to_device() for the arenas of its arguments
 * and of their rows. Call um_to_host() before you read the results.
 *
 * Arguments and rows lie in arenas, or in CUDA memory that the GPU can reach. If they lie in arenas
 * of the host kind, the CPU does the work. Rows may be swapped, scattered, or aligned only to their
 * elements.
 *
 * A call tests every row that the host can read. It refuses one that is freed, too short or out of
 * reach, an output that overlaps anything else, and a typed pointer to another type of number. Bad
 * lengths or offsets that are on the device fail the next um_to_host() or um_read() of the results'
 * arena. You answer for a row table that went to the device before any call was given it, or that
 * lies in no arena, and send its rows' arenas yourself.
 *
 * After UM_ERROR_MEMORY, an output arena may have been zeroed. After UM_ERROR_CUDA, what the call
 * would have written is unspecified.
 *
 * If a call sent a table, later calls send the arenas that its rows lay in then. A call waits for
 * its stream to read a table or lengths on the device if one of those arenas has come back, if only
 * the lengths are there, or before it refuses a view that an array's first sizes contradict. Bad
 * rows on the device are cut short. Their error goes to the last results' arena, or else to the
 * first input's; a call without arenas has none to tell. Types are not tested for a `void *`, a
 * `char *` or a struct, through a function pointer, or if an argument has a bare comma. Signedness
 * is ignored.
 *
 * Each GPU keeps up to 192 MiB of scratch memory until um_arena_trim(). Streams share it, and may
 * wait for each other. Reductions, scans, runs and copies take up to 32 MiB of it, batches 96 MiB
 * and counts in a map 128 MiB. A captured call allocates its own within the graph. */
#ifndef UMNEST_KERNELS_H
#define UMNEST_KERNELS_H

#include <umnest/detail/typed.h>
#include <umnest/map.h>
#include <umnest/rows.h>

/** The number of thread blocks that gives each of `items` a thread. It is at least one. */
static inline unsigned um_grid_size(size_t items, unsigned threads_per_block) {
    size_t blocks = items && threads_per_block ? (items - 1) / threads_per_block + 1 : 1;
    return blocks > INT32_MAX ? UINT32_MAX : (unsigned)blocks; /* too many: the launch fails */
}

/** What to find in each row. */
typedef enum um_reduction {
    UM_REDUCE_SUM = 0, /**< The sum. An empty row gives 0. */
    UM_REDUCE_MIN = 1, /**< The minimum. An empty row gives +infinity, or the largest integer. */
    UM_REDUCE_MAX = 2  /**< The maximum. An empty row gives -infinity, or the smallest integer. */
} um_reduction;

/** Copies row i of `from` to the start of row i of `to`, and leaves the rest of that row alone.
 *
 * The two are any views with the same count and element size, of any type. A row of `to` that is
 * too short is an error. */
UM_API um_status um_copy_rows(um_rows to, um_rows from, um_stream stream);

/** Writes one result for each row of `float`, `double`, or integers of 32 or 64 bits.
 *
 * The results have the element type, except that integer sums wrap at 64 bits: they are `int64_t`,
 * or `uint64_t` for unsigned elements. A NaN makes its row's result NaN. A result's bits depend
 * only on the row's values and its address modulo 16, and are the same on the CPU and the GPU. */
UM_API um_status um_reduce_rows(um_rows rows, um_reduction reduction, void *results,
                                um_stream stream);

/** Sets `positions[i]` to the index of row i's first minimum or maximum, or to -1 if it is empty.
 *
 * The elements are as for um_reduce_rows(). The first NaN comes before all, and -0 equals +0.
 * UM_REDUCE_SUM is refused. */
UM_API um_status um_locate_rows(um_rows rows, um_reduction reduction, int64_t *positions,
                                um_stream stream);

/** Writes each row's running sums: `out[i][j] = in[i][0] + ... + in[i][j]`.
 *
 * The elements are as for um_reduce_rows(). The sums have the element type, and integers wrap.
 * `out` is any view with the count and type of `in`, and may be `in` itself. A row of `out` that
 * is too short is an error. The bits depend only on the input row's values and its address modulo
 * 16, on the CPU and the GPU alike. */
UM_API um_status um_scan_rows(um_rows out, um_rows in, um_stream stream);

/** Sorts each row in place, ascending, with -0 before +0 and NaNs last.
 *
 * The elements are as for um_reduce_rows(). `ids` is NULL, or has rows as long as the keys',
 * which move with them. Keys with the same bits keep their order. With flat or offset keys,
 * `ids` may instead be an `int32_t *` that is laid out as the keys are. A pointer to characters or
 * structs does not compile.
 *
 * NaNs with the sign bit come after the others. A row's keys and ids take at most 128 GiB. On the
 * CPU, each thread needs 24 bytes for each element of the longest row. */
UM_API um_status um_sort_rows(um_rows keys, int32_t *const *ids, um_stream stream);

/** Finds each row's runs of equal neighbours.
 *
 * Row i has `runs[i]` runs, and run r holds `counts[i][r]` copies of `values[i][r]`. The
 * elements are as for um_reduce_rows(), and NaNs count as equal. `values`, a `T **`, and
 * `counts` have rows as long as the input's. With flat or offset rows, they may instead be a `T
 * *` and a `size_t *` that are laid out as the input is.
 *
 * -0 equals +0, and a run's value is its last element. */
UM_API um_status um_count_runs(um_rows rows, const void *values, size_t *const *counts,
                               size_t *runs, um_stream stream);

/** Writes `out[j][i] = in[i][j]`, for even rows of any element type. */
UM_API um_status um_matrix_transpose(um_rows out, um_rows in, um_stream stream);

/** Writes `out = a + b`, for even rows of `float` or `double`. It may work in place. */
UM_API um_status um_matrix_add(um_rows out, um_rows a, um_rows b, um_stream stream);

/** Writes `out = factor * a`, for even rows of `float` or `double`. It may work in place. */
UM_API um_status um_matrix_scale(um_rows out, um_rows a, double factor, um_stream stream);

/** Writes the matrix product of `a` and `b`, for even rows of `float` or `double`.
 *
 * Sides and strides are below 2^31. Above 128^3 multiply-adds or 256 terms in a sum, cuBLAS does
 * the work, and a table without a stride is packed first. */
UM_API um_status um_matrix_multiply(um_rows out, um_rows a, um_rows b, um_stream stream);

/** A matrix of floats in a batch. An array of your own struct with this layout may be cast to it.
 */
typedef struct um_float_matrix {
    int width;       /**< The number of columns. */
    int height;      /**< The number of rows. */
    float *elements; /**< The rows, one after another. */
} um_float_matrix;

/** A matrix of doubles in a batch, laid out as um_float_matrix is. */
typedef struct um_double_matrix {
    int width;        /**< The number of columns. */
    int height;       /**< The number of rows. */
    double *elements; /**< The rows, one after another. */
} um_double_matrix;

/** Writes the matrix product of `a[i]` and `b[i]` to `out[i]`, for `count` pairs of any sizes.
 *
 * The sizes are read on the device. A pair is skipped if its sizes do not fit each other and
 * `out[i]`, or if it lacks elements. `*first_misfit` gets the lowest such index, or -1. */
UM_API um_status um_multiply_float_batch(const um_float_matrix *out, const um_float_matrix *a,
                                         const um_float_matrix *b, size_t count,
                                         int64_t *first_misfit, um_stream stream);

/** um_multiply_float_batch() for doubles. */
UM_API um_status um_multiply_double_batch(const um_double_matrix *out, const um_double_matrix *a,
                                          const um_double_matrix *b, size_t count,
                                          int64_t *first_misfit, um_stream stream);

/** Sets the values of `count` keys. Keys and values have the map's widths.
 *
 * It never grows the map: an entry without room is counted in `map->refused`. Of duplicate keys
 * in one call, any may win. */
UM_API um_status um_map_insert_all(um_map *map, const void *keys, const void *values, size_t count,
                                   um_stream stream);

/** Adds an amount to the value of each of `count` keys, or 1 if `amounts` is NULL.
 *
 * Keys and amounts have the map's widths. It never grows the map: an entry without room is
 * counted in `map->refused`. Without amounts, repeats of one key may be counted once. */
UM_API um_status um_map_add_all(um_map *map, const void *keys, const void *amounts, size_t count,
                                um_stream stream);

/** Looks up `count` keys. Keys and values have the map's widths.
 *
 * A missing key gives 0, and false in `found` if that is not NULL. */
UM_API um_status um_map_find_all(const um_map *map, const void *keys, void *values, bool *found,
                                 size_t count, um_stream stream);

/** @cond */
/* The rest is not public: see <umnest/detail/typed.h>. */
UM_API um_status um_reduce_rows_typed_(um_rows rows, um_reduction reduction, void *results,
                                       um_stream stream, um_pointee_ result);
UM_API um_status um_sort_rows_typed_(um_rows keys, const void *ids, um_stream stream,
                                     um_pointee_ in_array, um_pointee_ in_table);
UM_API um_status um_count_runs_typed_(um_rows rows, const void *values, const void *counts,
                                      size_t *runs, um_stream stream, um_pointee_ value_in_array,
                                      um_pointee_ value_in_table, um_pointee_ count_in_array,
                                      um_pointee_ count_in_table);
UM_API um_status um_map_insert_all_typed_(um_map *map, const void *keys, const void *values,
                                          size_t count, um_stream stream, um_pointee_ key,
                                          um_pointee_ value);
UM_API um_status um_map_add_all_typed_(um_map *map, const void *keys, const void *amounts,
                                       size_t count, um_stream stream, um_pointee_ key,
                                       um_pointee_ amount);
UM_API um_status um_map_find_all_typed_(const um_map *map, const void *keys, void *values,
                                        bool *found, size_t count, um_stream stream,
                                        um_pointee_ key, um_pointee_ value);

#define um_reduce_rows(...) UM_CALL_(4, UM_REDUCE_ROWS_, um_reduce_rows, __VA_ARGS__)
#define UM_REDUCE_ROWS_(rows, reduction, results, stream)                                          \
    um_reduce_rows_typed_(rows, reduction, results, stream, UM_POINTEE_(results))
#define um_sort_rows(...) UM_CALL_(3, UM_SORT_ROWS_, um_sort_rows, __VA_ARGS__)
#define UM_SORT_ROWS_(keys, ids, stream)                                                           \
    um_sort_rows_typed_(keys, ids, stream, UM_NUMBERS_POINTEE_(ids), UM_ROW_POINTEE_(ids))
#define um_count_runs(...) UM_CALL_(5, UM_COUNT_RUNS_, um_count_runs, __VA_ARGS__)
#define UM_COUNT_RUNS_(rows, values, counts, runs, stream)                                         \
    um_count_runs_typed_(rows, values, counts, runs, stream, UM_POINTEE_(values),                  \
                         UM_ROW_POINTEE_(values), UM_NUMBERS_POINTEE_(counts),                     \
                         UM_ROW_POINTEE_(counts))
#define um_map_insert_all(...) UM_CALL_(5, UM_MAP_INSERT_ALL_, um_map_insert_all, __VA_ARGS__)
#define UM_MAP_INSERT_ALL_(map, keys, values, count, stream)                                       \
    um_map_insert_all_typed_(map, keys, values, count, stream, UM_POINTEE_(keys),                  \
                             UM_POINTEE_(values))
#define um_map_add_all(...) UM_CALL_(5, UM_MAP_ADD_ALL_, um_map_add_all, __VA_ARGS__)
#define UM_MAP_ADD_ALL_(map, keys, amounts, count, stream)                                         \
    um_map_add_all_typed_(map, keys, amounts, count, stream, UM_POINTEE_(keys),                    \
                          UM_POINTEE_(amounts))
#define um_map_find_all(...) UM_CALL_(6, UM_MAP_FIND_ALL_, um_map_find_all, __VA_ARGS__)
#define UM_MAP_FIND_ALL_(map, keys, values, found, count, stream)                                  \
    um_map_find_all_typed_(map, keys, values, found, count, stream, UM_POINTEE_(keys),             \
                           UM_POINTEE_(values))
/** @endcond */

#endif
