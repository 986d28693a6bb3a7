#include "gate.h"
#include "reduce/reduce.h"
#include "rows/rows.h"

um_status um_reduce_rows_typed_(um_rows rows, um_reduction reduction, void *results,
                                um_stream stream, um_pointee_ result) {
    umi_gate gate = {.kernel = "um_reduce_rows", .stream = stream};
    UMI_TRY(umi_require_numbers(gate.kernel, &rows));
    if ((unsigned)reduction > UM_REDUCE_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: %d is not a um_reduction", gate.kernel,
                        (int)reduction);
    um_type type = rows.type;
    type = reduction == UM_REDUCE_SUM ? umi_traits_of(type).sum_type : type;
    umi_gate_add_rows(&gate, "rows", &rows, UMI_READS_THROUGH);
    umi_gate_add(&gate, "results", results, rows.count, umi_traits_of(type).size, UMI_WRITES);
    UMI_GATE_CHECK(&gate, umi_require_type("results", result, type));
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_reduce_cpu(&rows, reduction, results),
                   umi_reduce_gpu(&rows, reduction, results, gate.alarm, stream));
}

um_status(um_reduce_rows)(um_rows rows, um_reduction reduction, void *results, um_stream stream) {
    return um_reduce_rows_typed_(rows, reduction, results, stream, UM_BYTES_);
}

um_status um_locate_rows(um_rows rows, um_reduction reduction, int64_t *positions,
                         um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream};
    UMI_TRY(umi_require_numbers(__func__, &rows));
    if (reduction != UM_REDUCE_MIN && reduction != UM_REDUCE_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: only an element has a position; pass UM_REDUCE_MIN or UM_REDUCE_MAX",
                        __func__);
    umi_gate_add_rows(&gate, "rows", &rows, UMI_READS_THROUGH);
    umi_gate_add(&gate, "positions", positions, rows.count, sizeof *positions, UMI_WRITES);
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_locate_cpu(&rows, reduction, positions),
                   umi_locate_gpu(&rows, reduction, positions, gate.alarm, stream));
}
