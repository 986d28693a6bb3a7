/* The public calls on rows of any lengths: each checks its arguments, then runs the CPU or the GPU
 * version. */
#include "base/pointee.h"
#include "containers/fit.h"
#include "gpu/row_plan.h"
#include "launch.h"
#include "versions.h"

um_status um_reduce_rows_typed_(um_rows rows, um_reduction reduction, void *results,
                                um_stream stream, um_pointee_ result) {
    umi_launch launch = {.kernel = "um_reduce_rows", .stream = stream};
    UMI_TRY(umi_require_numbers(launch.kernel, &rows));
    if ((unsigned)reduction > UM_REDUCE_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: %d is not a um_reduction", launch.kernel,
                        (int)reduction);
    um_type type = rows.type;
    type = reduction == UM_REDUCE_SUM ? umi_traits_of(type).sum_type : type;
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

um_status um_locate_rows(um_rows rows, um_reduction reduction, int64_t *positions,
                         um_stream stream) {
    umi_launch launch = {.kernel = __func__, .stream = stream};
    UMI_TRY(umi_require_numbers(__func__, &rows));
    if (reduction != UM_REDUCE_MIN && reduction != UM_REDUCE_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: only an element has a position; pass UM_REDUCE_MIN or UM_REDUCE_MAX",
                        __func__);
    umi_launch_add_rows(&launch, "rows", &rows, UMI_READS_THROUGH);
    umi_launch_add(&launch, "positions", positions, rows.count, sizeof *positions, UMI_WRITES);
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_locate_cpu(&rows, reduction, positions),
                   umi_locate_gpu(&rows, reduction, positions, stream));
}

um_status um_scan_rows(um_rows out, um_rows in, um_stream stream) {
    umi_launch launch = {.kernel = __func__, .stream = stream};
    UMI_TRY(umi_require_numbers(__func__, &in));
    if (out.type != in.type || out.element_size != in.element_size)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: out has another element type; use one type for both", __func__);
    if (out.count != in.count)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: out has %zu rows but must have %zu, as in does",
                        __func__, out.count, in.count);
    umi_launch_add_rows(&launch, "in", &in, UMI_READS_THROUGH);
    umi_launch_add_rows(&launch, "out", &out, UMI_WRITES_THROUGH);
    UMI_LAUNCH_CHECK(&launch, umi_fit_output("out", &out, &in, stream));
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_scan_cpu(&out, &in), umi_scan_gpu(&out, &in, stream));
}

static um_status sort(um_rows *keys, const void *ids, bool flat, um_stream stream) {
    umi_launch launch = {.kernel = "um_sort_rows", .stream = stream};
    UMI_TRY(umi_require_numbers(launch.kernel, keys));
    if (ids && ids == keys->table)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: ids is the keys' own %s; pass another, or NULL",
                        launch.kernel, flat ? "array" : "table");
    umi_launch_add_rows(&launch, "keys", keys, UMI_UPDATES_THROUGH);
    um_rows view = {0};
    if (ids)
        view = umi_launch_add_rows_like(&launch, "ids", ids, flat, keys, UM_TYPE_INT32,
                                        UMI_UPDATES_THROUGH);
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_sort_cpu(keys, ids ? &view : NULL),
                   umi_sort_gpu(keys, ids ? &view : NULL, stream));
}

um_status(um_sort_rows)(um_rows keys, int32_t *const *ids, um_stream stream) {
    return sort(&keys, ids, false, stream);
}

um_status um_sort_rows_flat_(um_rows keys, int32_t *ids, um_stream stream) {
    return sort(&keys, ids, true, stream);
}

/* One of the outputs of um_count_runs, as the caller gave it. */
typedef struct run_output {
    const void *data;
    bool flat;
    um_pointee_ pointee;
} run_output;

/* Values of no known type are laid out as the counts are. */
static run_output run_values(const void *values, um_pointee_ in_array, um_pointee_ in_table,
                             bool flat_counts) {
    bool flat = in_array != UM_BYTES_ || (in_table == UM_BYTES_ && flat_counts);
    return (run_output){values, flat, flat ? in_array : in_table};
}

static um_status count_runs(um_rows *rows, run_output values, run_output counts, size_t *runs,
                            um_stream stream) {
    _Static_assert(sizeof(size_t) == sizeof(int64_t), "counts are viewed as int64_t");
    umi_launch launch = {.kernel = "um_count_runs", .stream = stream};
    umi_runs out = {.runs = runs};
    UMI_TRY(umi_require_numbers(launch.kernel, rows));
    UMI_TRY(umi_require_apart(launch.kernel, values.data, rows->table));
    umi_launch_add_rows(&launch, "rows", rows, UMI_READS_THROUGH);
    UMI_LAUNCH_CHECK(&launch, umi_require_type("values", values.pointee, rows->type));
    out.values = umi_launch_add_rows_like(&launch, "values", values.data, values.flat, rows,
                                          rows->type, UMI_WRITES_THROUGH);
    out.counts = umi_launch_add_rows_like(&launch, "counts", counts.data, counts.flat, rows,
                                          UM_TYPE_INT64, UMI_WRITES_THROUGH);
    if (values.flat)
        out.values.width = rows->width; /* the counts may have lowered it */
    umi_launch_add(&launch, "runs", runs, rows->count, sizeof *runs, UMI_WRITES);
    UMI_TRY(umi_launch_begin(&launch));
    return UMI_RUN(&launch, umi_runs_cpu(rows, &out), umi_runs_gpu(rows, &out, stream));
}

um_status um_count_runs_typed_(um_rows rows, const void *values, size_t *const *counts,
                               size_t *runs, um_stream stream, um_pointee_ in_array,
                               um_pointee_ in_table) {
    return count_runs(&rows, run_values(values, in_array, in_table, false),
                      (run_output){.data = counts}, runs, stream);
}

um_status um_count_runs_flat_(um_rows rows, const void *values, size_t *counts, size_t *runs,
                              um_stream stream, um_pointee_ in_array, um_pointee_ in_table) {
    return count_runs(&rows, run_values(values, in_array, in_table, true),
                      (run_output){.data = counts, .flat = true}, runs, stream);
}

um_status(um_count_runs)(um_rows rows, const void *values, size_t *const *counts, size_t *runs,
                         um_stream stream) {
    return um_count_runs_typed_(rows, values, counts, runs, stream, UM_BYTES_, UM_BYTES_);
}

static um_status fail_without_gpu(void) {
    return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                    "your functions run only on a GPU, and the arguments are not within one's "
                    "reach; use an arena of another kind than host, in a build with CUDA");
}

/* A struct and a number of the same size may stand for each other, but two numbers may not. */
static um_status require_template_type(const um_row_call_ *call) {
    um_type given = call->rows.type;
    if (call->element_size == call->rows.element_size &&
        (call->type == given || call->type == UM_TYPE_OTHER || given == UM_TYPE_OTHER))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "the rows hold %s of %zu bytes, but the template names %s of %zu; name the "
                    "rows' own element type",
                    umi_traits_of(given).name, call->rows.element_size,
                    umi_traits_of(call->type).name, call->element_size);
}

um_status um_rows_launch_(const um_row_call_ *call, const um_row_work_ *work) {
    umi_launch launch = {.kernel = call->name, .stream = call->stream};
    um_rows rows = call->rows;
    launch.status = require_template_type(call);
    umi_launch_add_rows(&launch, "rows", &rows,
                        call->writes_rows ? UMI_UPDATES_THROUGH : UMI_READS_THROUGH);
    umi_launch_add(&launch, "results", call->results, rows.count, call->result_size, UMI_WRITES);
    if (!UMNEST_CUDA || (launch.decider && launch.device < 0))
        UMI_LAUNCH_CHECK(&launch, fail_without_gpu());
    UMI_TRY(umi_launch_begin(&launch));
    (void)work; /* unused without CUDA */
    return UMI_RUN(&launch, fail_without_gpu(), umi_rows_gpu(&rows, work, call->stream));
}
