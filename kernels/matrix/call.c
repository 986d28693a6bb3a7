#include "gate.h"
#include "matrix/matrix.h"

static um_status require_reals(const char *kernel, const um_rows *matrix) {
    if (umi_traits_of(matrix->type).fraction_bits == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: the elements are of another type; use float or double", kernel);
    return umi_require_numbers(kernel, matrix);
}

static um_status combine(const char *kernel, um_rows *out, um_rows *a, um_rows *b, double factor,
                         um_stream stream) {
    umi_gate gate = {.kernel = kernel, .stream = stream, .in_place = true};
    UMI_TRY(require_reals(kernel, a));
    umi_gate_add_matrix(&gate, "a", a, a->count, a->width, a, UMI_READS_THROUGH);
    if (b)
        umi_gate_add_matrix(&gate, "b", b, a->count, a->width, a, UMI_READS_THROUGH);
    umi_gate_add_matrix(&gate, "out", out, a->count, a->width, a, UMI_WRITES_THROUGH);
    UMI_TRY(umi_gate_begin(&gate));
    gate.has_work = a->count && a->width;
    return UMI_RUN(&gate, umi_combine_cpu(out, a, b, factor),
                   umi_combine_gpu(out, a, b, factor, stream));
}

um_status um_matrix_add(um_rows out, um_rows a, um_rows b, um_stream stream) {
    return combine(__func__, &out, &a, &b, 1, stream);
}

um_status um_matrix_scale(um_rows out, um_rows a, double factor, um_stream stream) {
    return combine(__func__, &out, &a, NULL, factor, stream);
}

um_status um_matrix_multiply(um_rows out, um_rows a, um_rows b, um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream};
    UMI_TRY(require_reals(__func__, &a));
    umi_gate_add_matrix(&gate, "a", &a, a.count, a.width, &a, UMI_READS_THROUGH);
    umi_gate_add_matrix(&gate, "b", &b, a.width, b.width, &a, UMI_READS_THROUGH);
    umi_gate_add_matrix(&gate, "out", &out, a.count, b.width, &a, UMI_WRITES_THROUGH);
    if (gate.status == UM_OK &&
        (a.count | a.width | b.width | a.stride | b.stride | out.stride) > INT32_MAX)
        gate.status = UMI_FAIL(UM_ERROR_ARGUMENT,
                               "a side or stride is past the limit of 2^31 - 1; multiply in parts");
    UMI_TRY(umi_gate_begin(&gate));
    gate.has_work = out.count && out.width;
    return UMI_RUN(&gate, umi_multiply_cpu(&out, &a, &b), umi_multiply_gpu(&out, &a, &b, stream));
}
