#include "batch/batch.h"
#include "gate.h"

static um_status multiply_batch(const char *kernel, const umi_batch *batch, um_stream stream) {
    umi_gate gate = {.kernel = kernel, .stream = stream};
    umi_gate_add_batch(&gate, batch);
    umi_gate_add(&gate, "first_misfit", batch->first_misfit, 1, sizeof(int64_t), UMI_WRITES);
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_batch_cpu(batch), umi_batch_gpu(batch, stream));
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
