/* Runs of equal neighbours within rows. */
#include "engine/cpu.h"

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

static void count_row(const void *argument, size_t number, um_row_ row) {
    const umi_runs *job = argument;
    const size_t size = job->in.element_size;
    void *values = umi_row_start(&job->values, number);
    size_t *counts = umi_row_start(&job->counts, number), runs = 0, start = 0;
    for (size_t i = 0; i < row.length; i++) {
        if (i + 1 < row.length && equals_next(&job->in, row.start, i))
            continue;
        umi_set_word(values, runs, size, umi_word_at(row.start, i, size));
        counts[runs++] = i + 1 - start;
        start = i + 1;
    }
    job->runs[number] = runs;
}

um_status um_count_runs_typed_(um_rows rows, const void *values, const void *counts, size_t *runs,
                               um_stream stream, um_pointee_ value_in_array,
                               um_pointee_ value_in_table, um_pointee_ count_in_array,
                               um_pointee_ count_in_table) {
    _Static_assert(sizeof(size_t) == sizeof(int64_t), "counts are viewed as int64_t");
    umi_runs job = {.in = rows, .runs = runs};
    const bool flat_counts = count_in_array != UM_BYTES_;
    /* Values of no known type are laid out as the counts are. */
    const bool flat_values =
        value_in_array != UM_BYTES_ || (value_in_table == UM_BYTES_ && flat_counts);
    umi_gate gate;
    umi_gate_start(&gate, "um_count_runs", stream, UMI_APART);
    umi_gate_require_numbers(&gate, &rows);
    umi_gate_add_rows(&gate, "rows", &job.in, UMI_READS);
    UMI_GATE_CHECK(&gate, umi_require_type("values", flat_values ? value_in_array : value_in_table,
                                           rows.type));
    UMI_GATE_CHECK(&gate, umi_require_type("counts", flat_counts ? count_in_array : count_in_table,
                                           UM_TYPE_INT64));
    job.values = umi_gate_add_rows_like(&gate, "values", values, flat_values, &job.in, rows.type,
                                        UMI_WRITES);
    job.counts = umi_gate_add_rows_like(&gate, "counts", counts, flat_counts, &job.in,
                                        UM_TYPE_INT64, UMI_WRITES);
    umi_gate_add(&gate, "runs", runs, rows.count, sizeof *runs, UMI_WRITES);
    return UMI_RUN(&gate, umi_visit_rows(&job.in, false, count_row, &job),
                   umi_runs_gpu(&gate.gpu, &job));
}

um_status(um_count_runs)(um_rows rows, const void *values, size_t *const *counts, size_t *runs,
                         um_stream stream) {
    return um_count_runs_typed_(rows, values, counts, runs, stream, UM_BYTES_, UM_BYTES_, UM_BYTES_,
                                UM_BYTES_);
}
