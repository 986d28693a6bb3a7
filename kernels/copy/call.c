#include "copy/copy.h"
#include "gate.h"

um_status um_copy_rows(um_rows to, um_rows from, um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream, .in_place = true};
    if (to.element_size != from.element_size || !from.element_size)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s: the views' elements have %zu and %zu bytes; use one type's size for both",
            __func__, to.element_size, from.element_size);
    umi_gate_add_rows(&gate, "`from`", &from, UMI_READS_THROUGH);
    umi_gate_add_output(&gate, "`to`", &to, &from);
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_copy_cpu(&to, &from, gate.alarm),
                   umi_copy_gpu(&to, &from, gate.alarm, stream));
}
