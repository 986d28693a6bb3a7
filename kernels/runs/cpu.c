#include "engine/cpu.h"
#include "runs/runs.h"

#include <math.h>

static bool same_real(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static bool equals_next(const um_rows *rows, const void *row, size_t i) {
    if (rows->type == UM_TYPE_FLOAT)
        return same_real(((const float *)row)[i], ((const float *)row)[i + 1]);
    if (rows->type == UM_TYPE_DOUBLE)
        return same_real(((const double *)row)[i], ((const double *)row)[i + 1]);
    return umi_word_at(row, i, rows->element_size) == umi_word_at(row, i + 1, rows->element_size);
}

typedef struct runs_job {
    const um_rows *rows;
    const umi_runs *out;
} runs_job;

static void count_row(const void *argument, size_t number, um_row_ row) {
    const runs_job *job = argument;
    const size_t size = job->rows->element_size;
    void *values = umi_row_start(&job->out->values, number);
    size_t *counts = umi_row_start(&job->out->counts, number), runs = 0, start = 0;
    for (size_t i = 0; i < row.length; i++) {
        if (i + 1 < row.length && equals_next(job->rows, row.start, i))
            continue;
        umi_set_word(values, runs, size, umi_word_at(row.start, i, size));
        counts[runs++] = i + 1 - start;
        start = i + 1;
    }
    job->out->runs[number] = runs;
}

um_status umi_runs_cpu(const um_rows *rows, const umi_runs *out) {
    umi_visit_rows(rows, SIZE_MAX, count_row, &(runs_job){rows, out});
    return UM_OK;
}
