#include "engine/cpu.h"
#include "base/base.h"
#include "matrix/matrix.h"

#include <string.h>

enum { BAND = 8 };

typedef struct matrix_job {
    const um_rows *out, *a, *b;
    double factor;
} matrix_job;

#define NAME(x) float_##x
#define ELEMENT float
#include "matrix/cpu_typed.h"

#define NAME(x) double_##x
#define ELEMENT double
#include "matrix/cpu_typed.h"

um_status umi_combine_cpu(const um_rows *out, const um_rows *a, const um_rows *b, double factor) {
    umi_visit_rows(a, SIZE_MAX, a->type == UM_TYPE_FLOAT ? float_combine : double_combine,
                   &(matrix_job){out, a, b, factor});
    return UM_OK;
}

um_status umi_multiply_cpu(const um_rows *out, const um_rows *a, const um_rows *b) {
    umi_parallel(umi_threads_for(a->count * a->width * b->width * a->element_size), a->count, BAND,
                 a->type == UM_TYPE_FLOAT ? float_multiply : double_multiply,
                 &(matrix_job){out, a, b, 1});
    return UM_OK;
}
