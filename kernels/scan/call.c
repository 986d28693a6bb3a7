#include "gate.h"
#include "rows/rows.h"
#include "scan/scan.h"

static bool has_lengths_on_host(const um_rows *rows) {
    return umi_is_even(rows) || umi_is_on_host(rows->lengths);
}

/* Lengths that are on the device are compared by the kernel. */
static um_status check_output(const um_rows *out, const um_rows *in) {
    if (in->count && in->table && um_has_offsets_(out) && !out->table)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "out is NULL; allocate it in an arena");
    if (!has_lengths_on_host(out) || !has_lengths_on_host(in) ||
        (!umi_is_even(in) && in->lengths == out->lengths && in->layout == out->layout))
        return UM_OK;
    size_t count = umi_min(in->count, umi_is_even(out) && umi_is_even(in) ? 1 : SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        if (umi_length_at(out, i) < umi_length_at(in, i))
            return UMI_FAIL(
                UM_ERROR_ARGUMENT,
                "row %zu of out has %zu elements but needs %zu; give it the input's lengths", i,
                umi_length_at(out, i), umi_length_at(in, i));
    return UM_OK;
}

um_status um_scan_rows(um_rows out, um_rows in, um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream, .in_place = true};
    UMI_TRY(umi_require_numbers(__func__, &in));
    if (out.type != in.type || out.element_size != in.element_size)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s: out has another element type; use one type for both", __func__);
    if (out.count != in.count)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: out has %zu rows but must have %zu, as in does",
                        __func__, out.count, in.count);
    umi_gate_add_rows(&gate, "in", &in, UMI_READS_THROUGH);
    umi_gate_add_rows(&gate, "out", &out, UMI_WRITES_THROUGH);
    UMI_GATE_CHECK(&gate, check_output(&out, &in));
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_scan_cpu(&out, &in, gate.alarm),
                   umi_scan_gpu(&out, &in, gate.alarm, stream));
}
