/* Running sums within rows. Integers are summed as unsigned, so that they wrap. */
#include "engine/cpu.h"
#include "engine/row_order.h"

#define ELEMENT float
#include "scan/cpu_typed.h"
#define ELEMENT double
#include "scan/cpu_typed.h"
#define ELEMENT uint32_t
#include "scan/cpu_typed.h"
#define ELEMENT uint64_t
#include "scan/cpu_typed.h"

static um_status scan_on_cpu(const um_rows *out, const um_rows *in, um_alarm_ alarm) {
    umi_raise_if_shorter(out, in, alarm);
    if (in->element_size == 4)
        return umi_visit_rows(in, false, in->type == UM_TYPE_FLOAT ? float_row : uint32_t_row, out);
    return umi_visit_rows(in, false, in->type == UM_TYPE_DOUBLE ? double_row : uint64_t_row, out);
}

um_status um_scan_rows(um_rows out, um_rows in, um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, __func__, stream, UMI_IN_PLACE);
    umi_gate_require_numbers(&gate, &in);
    UMI_GATE_REQUIRE(&gate, out.type == in.type && out.element_size == in.element_size,
                     "out has another element type; use one type for both");
    umi_gate_add_rows(&gate, "in", &in, UMI_READS);
    umi_gate_add_output(&gate, "out", &out, &in);
    return UMI_RUN(&gate, scan_on_cpu(&out, &in, gate.alarm), umi_scan_gpu(&gate.gpu, &out, &in));
}
