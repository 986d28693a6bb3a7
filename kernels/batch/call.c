#include "batch/batch.h"
#include "gate.h"
#include "rows/rows.h"

static um_status check_pair(const umi_batch *batch, size_t pair) {
    const char *const names[] = {"out", "a", "b"};
    const um_float_matrix three[] = {umi_matrix_at(batch->out, pair), umi_matrix_at(batch->a, pair),
                                     umi_matrix_at(batch->b, pair)};
    if (!UMI_PAIR_FITS(three[0], three[1], three[2]))
        return UM_OK; /* the kernel skips it, and says so in first_misfit */
    for (size_t i = 0; i < sizeof three / sizeof *three; i++) {
        size_t bytes = 0;
        UMI_TRY(umi_bytes((size_t)three[i].width * (size_t)three[i].height,
                          umi_traits_of(batch->type).size, &bytes));
        um_status status = umi_check_object(three[i].elements, bytes);
        if (status != UM_OK)
            return UMI_FAIL(status, "%s[%zu].elements %s", names[i], pair, um_error());
    }
    return UM_OK;
}

/* The sizes lie in the arrays, so they can be tested only while those are on the host. */
static um_status check_pairs(const umi_batch *batch) {
    if (!umi_is_on_host(batch->out) || !umi_is_on_host(batch->a) || !umi_is_on_host(batch->b))
        return UM_OK;
    for (size_t pair = 0; pair < batch->count; pair = umi_next_sample(pair, batch->count))
        UMI_TRY(check_pair(batch, pair));
    return UM_OK;
}

static um_status multiply_batch(const char *kernel, const umi_batch *batch, um_stream stream) {
    umi_gate gate = {.kernel = kernel, .stream = stream};
    const void *written = batch->count ? batch->out : NULL;
    UMI_TRY(umi_require_apart(kernel, written, batch->a));
    UMI_TRY(umi_require_apart(kernel, written, batch->b));
    umi_gate_add(&gate, "out", batch->out, batch->count, sizeof(um_float_matrix),
                 UMI_WRITES_THROUGH);
    umi_gate_add(&gate, "a", batch->a, batch->count, sizeof(um_float_matrix), UMI_READS_THROUGH);
    umi_gate_add(&gate, "b", batch->b, batch->count, sizeof(um_float_matrix), UMI_READS_THROUGH);
    umi_gate_add(&gate, "first_misfit", batch->first_misfit, 1, sizeof(int64_t), UMI_WRITES);
    UMI_GATE_CHECK(&gate, check_pairs(batch));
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
