/* The public calls on batches of small matrices. */
#include "base/types.h"
#include "containers/fit.h"
#include "launch.h"
#include "versions.h"

#include <string.h>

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
    UMI_TRY(umi_require_apart(kernel, written, batch->a));
    UMI_TRY(umi_require_apart(kernel, written, batch->b));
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
