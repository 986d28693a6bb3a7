/* Sums, multiples and products of matrices. */
#include "engine/cpu.h"

enum { BAND = 8 }; /* rows of a product that share each pass over b */

typedef struct matrix_job {
    const um_rows *out, *a, *b;
    double factor;
} matrix_job;

static void combine_row(const void *argument, size_t i, um_row_ row) {
    const matrix_job *job = argument;
    void *to = umi_row_start(job->out, i);
    const void *a = row.start, *b = job->b ? umi_row_start(job->b, i) : NULL;
    if (job->a->type == UM_TYPE_FLOAT)
        for (size_t j = 0; j < row.length; j++)
            ((float *)to)[j] =
                b ? ((float *)a)[j] + ((float *)b)[j] : (float)job->factor * ((float *)a)[j];
    else
        for (size_t j = 0; j < row.length; j++)
            ((double *)to)[j] =
                b ? ((double *)a)[j] + ((double *)b)[j] : job->factor * ((double *)a)[j];
}

static void multiply_rows(void *argument, size_t begin, size_t end) {
    const matrix_job *job = argument;
    const size_t width = job->b->width;
    for (size_t top = begin; top < end; top += BAND) {
        const size_t height = umi_min(BAND, end - top);
        void *to[BAND], *left[BAND];
        for (size_t i = 0; i < height; i++) {
            to[i] = memset(umi_row_start(job->out, top + i), 0, width * job->a->element_size);
            left[i] = umi_row_start(job->a, top + i);
        }
        for (size_t k = 0; k < job->a->width; k++) {
            const void *right = umi_row_start(job->b, k);
            for (size_t i = 0; i < height; i++)
                umi_add_term(job->a->type, to[i], left[i], k, right, width);
        }
    }
}

um_status umi_multiply_cpu(const um_rows *out, const um_rows *a, const um_rows *b) {
    umi_parallel(umi_threads_for(a->count * a->width * b->width * a->element_size), a->count, BAND,
                 multiply_rows, &(matrix_job){out, a, b, 1});
    return UM_OK;
}

static void add_first(umi_gate *gate, um_rows *a) {
    UMI_GATE_REQUIRE(gate, umi_traits_of(a->type).fraction_bits,
                     "the elements are of another type; use float or double");
    umi_gate_require_numbers(gate, a);
    umi_gate_add_matrix(gate, "a", a, a->count, a->width, a, UMI_READS);
}

static um_status combine(const char *kernel, um_rows *out, um_rows *a, um_rows *b, double factor,
                         um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, kernel, stream, UMI_IN_PLACE);
    add_first(&gate, a);
    if (b)
        umi_gate_add_matrix(&gate, "b", b, a->count, a->width, a, UMI_READS);
    umi_gate_add_matrix(&gate, "out", out, a->count, a->width, a, UMI_WRITES);
    return UMI_RUN(&gate, umi_visit_rows(a, false, combine_row, &(matrix_job){out, a, b, factor}),
                   umi_combine_gpu(&gate.gpu, out, a, b, factor));
}

um_status um_matrix_add(um_rows out, um_rows a, um_rows b, um_stream stream) {
    return combine(__func__, &out, &a, &b, 1, stream);
}

um_status um_matrix_scale(um_rows out, um_rows a, double factor, um_stream stream) {
    return combine(__func__, &out, &a, NULL, factor, stream);
}

um_status um_matrix_multiply(um_rows out, um_rows a, um_rows b, um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, __func__, stream, UMI_APART);
    add_first(&gate, &a);
    umi_gate_add_matrix(&gate, "b", &b, a.width, b.width, &a, UMI_READS);
    umi_gate_add_matrix(&gate, "out", &out, a.count, b.width, &a, UMI_WRITES);
    UMI_GATE_REQUIRE(&gate,
                     (a.count | a.width | b.width | a.stride | b.stride | out.stride) <= INT32_MAX,
                     "a side or stride is past the limit of 2^31 - 1; multiply in parts");
    return UMI_RUN(&gate, umi_multiply_cpu(&out, &a, &b),
                   umi_multiply_gpu(&gate.gpu, &out, &a, &b));
}
