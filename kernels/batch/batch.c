/* Products of many pairs of matrices, each with sizes of its own. */
#include "engine/cpu.h"

static um_rows view_of(const umi_batch *batch, um_float_matrix matrix) {
    return um_laid_out_(UM_LAYOUT_FLAT_, matrix.elements, NULL, (size_t)matrix.height,
                        (size_t)matrix.width, umi_traits_of(batch->type).size, batch->type);
}

/* The same sums as umi_multiply_cpu, whose bands and threads would cost a small pair too much. */
static inline void multiply_small(um_type type, um_float_matrix out, um_float_matrix a,
                                  um_float_matrix b) {
    const size_t size = type == UM_TYPE_FLOAT ? sizeof(float) : sizeof(double);
    const size_t depth = (size_t)a.width, width = (size_t)out.width;
    char *to = memset(out.elements, 0, (size_t)out.height * width * size);
    for (size_t i = 0; i < (size_t)out.height; i++, to += width * size)
        for (size_t k = 0; k < depth; k++)
            umi_add_term(type, to, a.elements, i * depth + k, (char *)b.elements + k * width * size,
                         width);
}

static void multiply_pairs(void *argument, size_t begin, size_t end) {
    const int small_side = 32;
    const umi_batch *batch = argument;
    for (size_t pair = begin; pair < end; pair++) {
        const um_float_matrix out = umi_matrix_at(batch->out, pair),
                              a = umi_matrix_at(batch->a, pair), b = umi_matrix_at(batch->b, pair);
        if (!out.width || !out.height || !UMI_PAIR_FITS(out, a, b))
            continue;
        if (a.height > small_side || a.width > small_side || b.width > small_side) {
            const um_rows views[] = {view_of(batch, out), view_of(batch, a), view_of(batch, b)};
            umi_multiply_cpu(&views[0], &views[1], &views[2]);
        } else if (batch->type == UM_TYPE_FLOAT) {
            multiply_small(UM_TYPE_FLOAT, out, a, b);
        } else {
            multiply_small(UM_TYPE_DOUBLE, out, a, b);
        }
    }
}

static um_status multiply_on_cpu(const umi_batch *batch) {
    size_t terms = 0;
    *batch->first_misfit = -1;
    for (size_t pair = batch->count; pair-- > 0;) {
        const um_float_matrix a = umi_matrix_at(batch->a, pair), b = umi_matrix_at(batch->b, pair);
        if (umi_pair_fits(batch, pair))
            terms += (size_t)a.height * (size_t)a.width * (size_t)b.width;
        else
            *batch->first_misfit = (int64_t)pair;
    }
    umi_share_out(batch->count, terms * umi_traits_of(batch->type).size, multiply_pairs, batch);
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
