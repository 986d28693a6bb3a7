#include "gate.h"
#include "rows/rows.h"
#include "runs/runs.h"

um_status um_count_runs_typed_(um_rows rows, const void *values, const void *counts, size_t *runs,
                               um_stream stream, um_pointee_ value_in_array,
                               um_pointee_ value_in_table, um_pointee_ count_in_array,
                               um_pointee_ count_in_table) {
    _Static_assert(sizeof(size_t) == sizeof(int64_t), "counts are viewed as int64_t");
    umi_gate gate = {.kernel = "um_count_runs", .stream = stream};
    umi_runs out = {.runs = runs};
    const bool flat_counts = count_in_array != UM_BYTES_;
    /* Values of no known type are laid out as the counts are. */
    const bool flat_values =
        value_in_array != UM_BYTES_ || (value_in_table == UM_BYTES_ && flat_counts);
    UMI_TRY(umi_require_numbers(gate.kernel, &rows));
    umi_gate_add_rows(&gate, "rows", &rows, UMI_READS_THROUGH);
    UMI_GATE_CHECK(&gate, umi_require_type("values", flat_values ? value_in_array : value_in_table,
                                           rows.type));
    UMI_GATE_CHECK(&gate, umi_require_type("counts", flat_counts ? count_in_array : count_in_table,
                                           UM_TYPE_INT64));
    out.values = umi_gate_add_rows_like(&gate, "values", values, flat_values, &rows, rows.type,
                                        UMI_WRITES_THROUGH);
    out.counts = umi_gate_add_rows_like(&gate, "counts", counts, flat_counts, &rows, UM_TYPE_INT64,
                                        UMI_WRITES_THROUGH);
    if (flat_values) { /* the counts may have narrowed the bounds */
        out.values.width = rows.width;
        out.values.least_offset = rows.least_offset;
    }
    umi_gate_add(&gate, "runs", runs, rows.count, sizeof *runs, UMI_WRITES);
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_runs_cpu(&rows, &out), umi_runs_gpu(&rows, &out, gate.alarm, stream));
}

um_status(um_count_runs)(um_rows rows, const void *values, size_t *const *counts, size_t *runs,
                         um_stream stream) {
    return um_count_runs_typed_(rows, values, counts, runs, stream, UM_BYTES_, UM_BYTES_, UM_BYTES_,
                                UM_BYTES_);
}
