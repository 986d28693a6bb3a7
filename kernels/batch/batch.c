/* Products of many pairs of matrices, each with sizes of its own. */
#include "engine/cpu.h"

static um_rows view_of(const umi_batch *batch, const void *matrices, size_t index) {
    const um_float_matrix matrix = umi_matrix_at(matrices, index);
    return um_laid_out_(UM_LAYOUT_FLAT_, matrix.elements, NULL, (size_t)matrix.height,
                        (size_t)matrix.width, umi_traits_of(batch->type).size, batch->type);
}

static void multiply_pairs(void *argument, size_t begin, size_t end) {
    const umi_batch *batch = argument;
    for (size_t pair = begin; pair < end; pair++) {
        const um_rows out = view_of(batch, batch->out, pair), a = view_of(batch, batch->a, pair),
                      b = view_of(batch, batch->b, pair);
        if (out.width && umi_pair_fits(batch, pair))
            umi_multiply_cpu(&out, &a, &b);
    }
}

static um_status multiply_on_cpu(const umi_batch *batch) {
    size_t bytes = 0;
    *batch->first_misfit = -1;
    for (size_t pair = batch->count; pair-- > 0;) {
        const um_rows a = view_of(batch, batch->a, pair), b = view_of(batch, batch->b, pair);
        if (umi_pair_fits(batch, pair))
            bytes += a.count * a.width * b.width * a.element_size;
        else
            *batch->first_misfit = (int64_t)pair;
    }
    umi_share_out(batch->count, bytes, multiply_pairs, batch);
    return UM_OK;
}

static um_status multiply(const char *kernel, umi_batch batch, um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, kernel, stream, UMI_APART);
    umi_gate_add_batch(&gate, &batch);
    umi_gate_add(&gate, "first_misfit", batch.first_misfit, 1, sizeof(int64_t), UMI_WRITES);
    return UMI_RUN(&gate, multiply_on_cpu(&batch), umi_batch_gpu(&gate.gpu, &batch));
}

um_status um_multiply_float_batch(const um_float_matrix *out, const um_float_matrix *a,
                                  const um_float_matrix *b, size_t count, int64_t *first_misfit,
                                  um_stream stream) {
    return multiply(__func__, (umi_batch){out, a, b, count, first_misfit, UM_TYPE_FLOAT}, stream);
}

um_status um_multiply_double_batch(const um_double_matrix *out, const um_double_matrix *a,
                                   const um_double_matrix *b, size_t count, int64_t *first_misfit,
                                   um_stream stream) {
    return multiply(__func__, (umi_batch){out, a, b, count, first_misfit, UM_TYPE_DOUBLE}, stream);
}
