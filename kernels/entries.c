/* The public kernel calls: each checks its shapes, then runs the CPU or the GPU version. */
#include "base/pointee.h"
#include "containers/fit.h"
#include "containers/map_slots.h"
#include "launch.h"
#include "versions.h"

#include <string.h>

um_status um_reduce_rows_typed_(um_rows rows, um_reduction reduction, void *results,
                                um_stream stream, um_pointee_ result) {
    umi_launch launch = {.kernel = "um_reduce_rows", .stream = stream};
    UMI_TRY(umi_require_numbers(launch.kernel, &rows));
    if ((unsigned)reduction > UM_REDUCE_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: %d is not a um_reduction", launch.kernel,
                        (int)reduction);
    um_type type = reduction == UM_REDUCE_SUM ? umi_traits_of(rows.type).sum_type : rows.type;
    umi_launch_add_rows(&launch, "rows", &rows, UMI_READS_THROUGH);
    umi_launch_add(&launch, "results", results, rows.count, umi_traits_of(type).size, UMI_WRITES);
    UMI_LAUNCH_CHECK(&launch, umi_require_type("results", result, type));
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_reduce_cpu(&rows, reduction, results),
                   umi_reduce_gpu(&rows, reduction, results, stream));
}

um_status(um_reduce_rows)(um_rows rows, um_reduction reduction, void *results, um_stream stream) {
    return um_reduce_rows_typed_(rows, reduction, results, stream, UM_BYTES_);
}

um_status um_sort_rows(um_rows keys, int32_t *const *ids, um_stream stream) {
    umi_launch launch = {.kernel = __func__, .stream = stream};
    UMI_TRY(umi_require_numbers(__func__, &keys));
    if (ids && (const void *)ids == keys.table)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: ids is the keys' own table; pass another, or NULL",
                        __func__);
    umi_launch_add_rows(&launch, "keys", &keys, UMI_UPDATES_THROUGH);
    if (ids)
        umi_launch_add_rows_like(&launch, "ids", ids, &keys, sizeof **ids, UMI_UPDATES_THROUGH);
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_sort_cpu(&keys, ids), umi_sort_gpu(&keys, ids, stream));
}

static um_status require_apart(const char *kernel, const void *out, const void *in) {
    if (out && out == in)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s cannot work in place; give it an output of its own",
                        kernel);
    return UM_OK;
}

um_status um_count_runs_typed_(um_rows rows, const void *values, size_t *const *counts,
                               size_t *runs, um_stream stream, um_pointee_ value) {
    umi_launch launch = {.kernel = "um_count_runs", .stream = stream};
    UMI_TRY(umi_require_numbers(launch.kernel, &rows));
    UMI_TRY(require_apart(launch.kernel, values, rows.table));
    umi_launch_add_rows(&launch, "rows", &rows, UMI_READS_THROUGH);
    UMI_LAUNCH_CHECK(&launch, umi_require_type("values", value, rows.type));
    umi_launch_add_rows_like(&launch, "values", values, &rows, rows.element_size,
                             UMI_WRITES_THROUGH);
    umi_launch_add_rows_like(&launch, "counts", counts, &rows, sizeof **counts, UMI_WRITES_THROUGH);
    umi_launch_add(&launch, "runs", runs, rows.count, sizeof *runs, UMI_WRITES);
    UMI_TRY(umi_launch_begin(&launch));
    umi_runs out = {values, counts, runs};
    return UMI_RUN(&launch, umi_runs_cpu(&rows, &out), umi_runs_gpu(&rows, &out, stream));
}

um_status(um_count_runs)(um_rows rows, const void *values, size_t *const *counts, size_t *runs,
                         um_stream stream) {
    return um_count_runs_typed_(rows, values, counts, runs, stream, UM_BYTES_);
}

/* Adds a matrix that must be `count` x `width`, with the elements of `like`. */
static void add_matrix(umi_launch *launch, const char *name, const um_rows *matrix, size_t count,
                       size_t width, const um_rows *like, umi_access access) {
    if (launch->status != UM_OK)
        return;
    if (matrix->lengths)
        launch->status =
            UMI_FAIL(UM_ERROR_ARGUMENT, "%s is ragged; view a matrix with UM_ROWS", name);
    else if (matrix->type != like->type || matrix->element_size != like->element_size ||
             !like->element_size)
        launch->status =
            UMI_FAIL(UM_ERROR_ARGUMENT, "%s has another element type; use one type for all", name);
    else if (matrix->count != count || matrix->width != width)
        launch->status = UMI_FAIL(UM_ERROR_ARGUMENT, "%s is %zu x %zu but must be %zu x %zu", name,
                                  matrix->count, matrix->width, count, width);
    else if (matrix->stride && matrix->stride < width)
        launch->status = UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s has a stride of %zu, less than its width; use 0 if rows are not evenly spaced",
            name, matrix->stride);
    umi_launch_add_rows(launch, name, matrix, access);
}

um_status um_matrix_transpose(um_rows out, um_rows in, um_stream stream) {
    umi_launch launch = {.kernel = __func__, .stream = stream};
    UMI_TRY(require_apart(__func__, out.table, in.table));
    add_matrix(&launch, "in", &in, in.count, in.width, &in, UMI_READS_THROUGH);
    add_matrix(&launch, "out", &out, in.width, in.count, &in, UMI_WRITES_THROUGH);
    UMI_TRY(umi_launch_begin(&launch));
    launch.has_work = in.count && in.width;
    return UMI_RUN(&launch, umi_transpose_cpu(&out, &in), umi_transpose_gpu(&out, &in, stream));
}

static um_status require_reals(const char *kernel, const um_rows *matrix) {
    if (umi_traits_of(matrix->type).fraction_bits == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: the elements are of another type; use float or double", kernel);
    return umi_require_numbers(kernel, matrix);
}

static um_status combine(const char *kernel, const um_rows *out, const um_rows *a, const um_rows *b,
                         double factor, um_stream stream) {
    umi_launch launch = {.kernel = kernel, .stream = stream};
    UMI_TRY(require_reals(kernel, a));
    add_matrix(&launch, "a", a, a->count, a->width, a, UMI_READS_THROUGH);
    if (b)
        add_matrix(&launch, "b", b, a->count, a->width, a, UMI_READS_THROUGH);
    add_matrix(&launch, "out", out, a->count, a->width, a, UMI_WRITES_THROUGH);
    UMI_TRY(umi_launch_begin(&launch));
    launch.has_work = a->count && a->width;
    return UMI_RUN(&launch, umi_combine_cpu(out, a, b, factor),
                   umi_combine_gpu(out, a, b, factor, stream));
}

um_status um_matrix_add(um_rows out, um_rows a, um_rows b, um_stream stream) {
    return combine(__func__, &out, &a, &b, 1, stream);
}

um_status um_matrix_scale(um_rows out, um_rows a, double factor, um_stream stream) {
    return combine(__func__, &out, &a, NULL, factor, stream);
}

um_status um_matrix_multiply(um_rows out, um_rows a, um_rows b, um_stream stream) {
    umi_launch launch = {.kernel = __func__, .stream = stream};
    UMI_TRY(require_reals(__func__, &a));
    UMI_TRY(require_apart(__func__, out.table, a.table));
    UMI_TRY(require_apart(__func__, out.table, b.table));
    add_matrix(&launch, "a", &a, a.count, a.width, &a, UMI_READS_THROUGH);
    add_matrix(&launch, "b", &b, a.width, b.width, &a, UMI_READS_THROUGH);
    add_matrix(&launch, "out", &out, a.count, b.width, &a, UMI_WRITES_THROUGH);
    if (launch.status == UM_OK &&
        (a.count | a.width | b.width | a.stride | b.stride | out.stride) > INT32_MAX)
        launch.status = UMI_FAIL(
            UM_ERROR_ARGUMENT, "a side or stride is past the limit of 2^31 - 1; multiply in parts");
    UMI_TRY(umi_launch_begin(&launch));
    launch.has_work = out.count && out.width;
    return UMI_RUN(&launch, umi_multiply_cpu(&out, &a, &b), umi_multiply_gpu(&out, &a, &b, stream));
}

/* The two kinds of matrix differ only in the type of a pointer, so one struct reads both. */
static um_float_matrix matrix_at(const void *matrices, size_t index) {
    um_float_matrix matrix;
    memcpy(&matrix, (const char *)matrices + index * sizeof matrix, sizeof matrix);
    return matrix;
}

static um_status fit_pair(const umi_batch *batch, size_t pair) {
    const char *const names[] = {"out", "a", "b"};
    const um_float_matrix three[] = {matrix_at(batch->out, pair), matrix_at(batch->a, pair),
                                     matrix_at(batch->b, pair)};
    if (!UMI_PAIR_FITS(three[0], three[1], three[2]))
        return UM_OK; /* the kernel skips it, and says so in first_misfit */
    for (size_t i = 0; i < sizeof three / sizeof *three; i++) {
        size_t bytes = 0;
        UMI_TRY(umi_bytes((size_t)three[i].width * (size_t)three[i].height,
                          umi_traits_of(batch->type).size, &bytes));
        um_status status = umi_fit_object(three[i].elements, bytes);
        if (status != UM_OK)
            return UMI_FAIL(status, "%s[%zu].elements %s", names[i], pair, um_error());
    }
    return UM_OK;
}

/* The sizes lie in the arrays, so they can be tested only while those are on the host. */
static um_status fit_pairs(const umi_batch *batch) {
    umi_hold out = {0}, a = {0}, b = {0};
    bool readable = umi_hold_if_at_hand(batch->out, &out) && umi_hold_if_at_hand(batch->a, &a) &&
                    umi_hold_if_at_hand(batch->b, &b);
    um_status status = UM_OK;
    for (size_t pair = 0; readable && status == UM_OK && pair < batch->count;
         pair = umi_next_sample(pair, batch->count))
        status = fit_pair(batch, pair);
    umi_arena_release(&b);
    umi_arena_release(&a);
    umi_arena_release(&out);
    return status;
}

static um_status multiply_batch(const char *kernel, const umi_batch *batch, um_stream stream) {
    umi_launch launch = {.kernel = kernel, .stream = stream};
    const void *written = batch->count ? batch->out : NULL;
    UMI_TRY(require_apart(kernel, written, batch->a));
    UMI_TRY(require_apart(kernel, written, batch->b));
    umi_launch_add(&launch, "out", batch->out, batch->count, sizeof(um_float_matrix),
                   UMI_WRITES_THROUGH);
    umi_launch_add(&launch, "a", batch->a, batch->count, sizeof(um_float_matrix),
                   UMI_READS_THROUGH);
    umi_launch_add(&launch, "b", batch->b, batch->count, sizeof(um_float_matrix),
                   UMI_READS_THROUGH);
    umi_launch_add(&launch, "first_misfit", batch->first_misfit, 1, sizeof(int64_t), UMI_WRITES);
    UMI_LAUNCH_CHECK(&launch, fit_pairs(batch));
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_batch_cpu(batch), umi_batch_gpu(batch, stream));
}

um_status um_multiply_float_batch(const um_float_matrix *out, const um_float_matrix *a,
                                  const um_float_matrix *b, size_t count, int64_t *first_misfit,
                                  um_stream stream) {
    return multiply_batch(__func__, &(umi_batch){out, a, b, count, first_misfit, UM_TYPE_FLOAT},
                          stream);
}

um_status um_multiply_double_batch(const um_double_matrix *out, const um_double_matrix *a,
                                   const um_double_matrix *b, size_t count, int64_t *first_misfit,
                                   um_stream stream) {
    return multiply_batch(__func__, &(umi_batch){out, a, b, count, first_misfit, UM_TYPE_DOUBLE},
                          stream);
}

/* A map stores and compares bits, so reals of the right width serve, but it adds only integers. */
static um_status require_words(const char *name, um_pointee_ pointee, size_t size, bool added) {
    if (pointee == UM_BYTES_ || (added ? pointee : um_pointee_size_(pointee)) == size)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "%s holds %zu-byte %s, but this map takes uint%zu_t there; change its type",
                    name, um_pointee_size_(pointee), umi_pointee_name(pointee), 8 * size);
}

static um_status run_on_map(const char *kernel, umi_map_job *job, um_pointee_ key,
                            um_pointee_ value, um_stream stream) {
    umi_launch launch = {.kernel = kernel, .stream = stream};
    umi_map_layout layout = {0};
    launch.status = umi_map_layout_of(job->map, &layout);
    job->key_size = layout.key_size;
    job->value_size = layout.value_size;
    job->slot_count = layout.slot_count;
    bool finds = job->action == UMI_MAP_FIND, adds = job->action == UMI_MAP_ADD;
    bool counts = adds && !job->values;
    const char *values = adds ? "amounts" : "values";
    umi_launch_add(&launch, "map", job->map, 1, sizeof(um_map), finds ? UMI_READS : UMI_WRITES);
    umi_launch_add(&launch, "keys", job->keys, job->count, job->key_size, UMI_READS);
    umi_launch_add(&launch, values, job->values, counts ? 0 : job->count, job->value_size,
                   finds ? UMI_WRITES : UMI_READS);
    umi_launch_add(&launch, "found", job->found, job->found ? job->count : 0, sizeof(bool),
                   UMI_WRITES);
    UMI_LAUNCH_CHECK(&launch, require_words("keys", key, job->key_size, false));
    if (!counts)
        UMI_LAUNCH_CHECK(&launch, require_words(values, value, job->value_size, adds));
    UMI_TRY(umi_launch_begin(&launch));
    launch.has_work = job->count > 0;
    return UMI_RUN(&launch, umi_map_cpu(job), umi_map_gpu(job, stream));
}

um_status um_map_insert_all_typed_(um_map *map, const void *keys, const void *values, size_t count,
                                   um_stream stream, um_pointee_ key, um_pointee_ value) {
    umi_map_job job = {.action = UMI_MAP_INSERT,
                       .map = map,
                       .keys = keys,
                       .values = (void *)values,
                       .count = count};
    return run_on_map("um_map_insert_all", &job, key, value, stream);
}

um_status um_map_add_all_typed_(um_map *map, const void *keys, const void *amounts, size_t count,
                                um_stream stream, um_pointee_ key, um_pointee_ amount) {
    umi_map_job job = {
        .action = UMI_MAP_ADD, .map = map, .keys = keys, .values = (void *)amounts, .count = count};
    return run_on_map("um_map_add_all", &job, key, amount, stream);
}

um_status um_map_find_all_typed_(const um_map *map, const void *keys, void *values, bool *found,
                                 size_t count, um_stream stream, um_pointee_ key,
                                 um_pointee_ value) {
    umi_map_job job = {.action = UMI_MAP_FIND,
                       .map = (um_map *)map,
                       .keys = keys,
                       .values = values,
                       .found = found,
                       .count = count};
    return run_on_map("um_map_find_all", &job, key, value, stream);
}

um_status(um_map_insert_all)(um_map *map, const void *keys, const void *values, size_t count,
                             um_stream stream) {
    return um_map_insert_all_typed_(map, keys, values, count, stream, UM_BYTES_, UM_BYTES_);
}

um_status(um_map_add_all)(um_map *map, const void *keys, const void *amounts, size_t count,
                          um_stream stream) {
    return um_map_add_all_typed_(map, keys, amounts, count, stream, UM_BYTES_, UM_BYTES_);
}

um_status(um_map_find_all)(const um_map *map, const void *keys, void *values, bool *found,
                           size_t count, um_stream stream) {
    return um_map_find_all_typed_(map, keys, values, found, count, stream, UM_BYTES_, UM_BYTES_);
}
