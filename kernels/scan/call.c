#include "gate.h"
#include "rows/rows.h"
#include "scan/scan.h"

um_status um_scan_rows(um_rows out, um_rows in, um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream};
    UMI_TRY(umi_require_numbers(__func__, &in));
    if (out.type != in.type || out.element_size != in.element_size)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: out has another element type; use one type for both", __func__);
    if (out.count != in.count)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: out has %zu rows but must have %zu, as in does",
                        __func__, out.count, in.count);
    umi_gate_add_rows(&gate, "in", &in, UMI_READS_THROUGH);
    umi_gate_add_rows(&gate, "out", &out, UMI_WRITES_THROUGH);
    UMI_GATE_CHECK(&gate, umi_check_output("out", &out, &in, stream));
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_scan_cpu(&out, &in), umi_scan_gpu(&out, &in, stream));
}
