/* The call behind the templates of <umnest/rows.cuh>, whose kernels are compiled into the user's
 * program. They have no CPU version. */
#include "gate.h"

static um_status fail_without_gpu(void) {
    return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                    "your functions run only on a GPU, and the arguments are not within one's "
                    "reach; use an arena of another kind than host, in a build with CUDA");
}

/* A struct and a number of the same size may stand for each other, and so may a signed and an
 * unsigned integer, but an integer and a real may not. */
static um_status require_template_type(const um_row_call_ *call) {
    um_type given = call->rows.type;
    if (call->element_size == call->rows.element_size &&
        (umi_traits_of(call->type).fraction_bits == umi_traits_of(given).fraction_bits ||
         call->type == UM_TYPE_OTHER || given == UM_TYPE_OTHER))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "the rows hold %s of %zu bytes, but the template names %s of %zu; name the "
                    "rows' own element type",
                    umi_traits_of(given).name, call->rows.element_size,
                    umi_traits_of(call->type).name, call->element_size);
}

um_status um_rows_launch_(const um_row_call_ *call, const um_row_work_ *work) {
    umi_gate gate;
    umi_gate_start(&gate, call->name, call->stream, UMI_APART);
    um_rows rows = call->rows;
    gate.status = require_template_type(call);
    umi_gate_add_rows(&gate, "rows", &rows, call->writes_rows ? UMI_UPDATES : UMI_READS);
    umi_gate_add(&gate, "results", call->results, rows.count, call->result_size, UMI_WRITES);
    if (!UMNEST_CUDA || (gate.device_argument && gate.device < 0))
        UMI_GATE_CHECK(&gate, fail_without_gpu());
    return UMI_RUN(&gate, fail_without_gpu(), umi_rows_gpu(&gate.gpu, &rows, *work));
}
