/* The public calls on matrices: each checks its shapes, then runs the CPU or the GPU version. */
#include "base/views.h"
#include "launch.h"
#include "versions.h"

/* Adds a matrix that must be `count` x `width`, with the elements of `like`. */
static void add_matrix(umi_launch *launch, const char *name, um_rows *matrix, size_t count,
                       size_t width, const um_rows *like, umi_access access) {
    if (launch->status != UM_OK)
        return;
    if (!umi_is_even(matrix))
        launch->status = UMI_FAIL(UM_ERROR_ARGUMENT,
                                  "%s is ragged; view a matrix with UM_ROWS or UM_FLAT_ROWS", name);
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
    UMI_TRY(umi_require_apart(__func__, out.table, in.table));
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

static um_status combine(const char *kernel, um_rows *out, um_rows *a, um_rows *b, double factor,
                         um_stream stream) {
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
    UMI_TRY(umi_require_apart(__func__, out.table, a.table));
    UMI_TRY(umi_require_apart(__func__, out.table, b.table));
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
