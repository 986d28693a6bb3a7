#include "gate.h"
#include "scan/scan.h"

um_status um_scan_rows(um_rows out, um_rows in, um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream, .in_place = true};
    UMI_TRY(umi_require_numbers(__func__, &in));
    if (out.type != in.type || out.element_size != in.element_size)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: out has another element type; use one type for both", __func__);
    umi_gate_add_rows(&gate, "in", &in, UMI_READS_THROUGH);
    umi_gate_add_output(&gate, "out", &out, &in);
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_scan_cpu(&out, &in, gate.alarm),
                   umi_scan_gpu(&out, &in, gate.alarm, stream));
}
