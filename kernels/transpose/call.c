#include "gate.h"
#include "transpose/transpose.h"

um_status um_matrix_transpose(um_rows out, um_rows in, um_stream stream) {
    umi_gate gate = {.kernel = __func__, .stream = stream};
    umi_gate_add_matrix(&gate, "in", &in, in.count, in.width, &in, UMI_READS_THROUGH);
    umi_gate_add_matrix(&gate, "out", &out, in.width, in.count, &in, UMI_WRITES_THROUGH);
    UMI_TRY(umi_gate_begin(&gate));
    gate.has_work = in.count && in.width;
    return UMI_RUN(&gate, umi_transpose_cpu(&out, &in), umi_transpose_gpu(&out, &in, stream));
}
