/* Copies from the rows of one view to those of another. */
#include "engine/cpu.h"

static void copy_row(const void *argument, size_t number, um_row_ from) {
    const um_rows *rows = argument;
    const um_row_ to = um_row_at_(rows, number);
    const size_t bytes = umi_min(to.length, from.length) * rows->element_size;
    if (bytes > UMI_LONG_ROW_BYTES && to.start != from.start)
        umi_copy(to.start, from.start, bytes);
    else if (bytes && to.start != from.start)
        memcpy(to.start, from.start, bytes);
}

static um_status copy_on_cpu(const um_rows *to, const um_rows *from, um_alarm_ alarm) {
    umi_raise_if_shorter(to, from, alarm);
    return umi_visit_rows(from, true, copy_row, to);
}

um_status um_copy_rows(um_rows to, um_rows from, um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, __func__, stream, UMI_IN_PLACE);
    UMI_GATE_REQUIRE(&gate, to.element_size == from.element_size && from.element_size,
                     "the views' elements have %zu and %zu bytes; use one type's size for both",
                     to.element_size, from.element_size);
    umi_gate_add_rows(&gate, "`from`", &from, UMI_READS);
    umi_gate_add_output(&gate, "`to`", &to, &from);
    return UMI_RUN(&gate, copy_on_cpu(&to, &from, gate.alarm), umi_copy_gpu(&gate.gpu, &to, &from));
}
