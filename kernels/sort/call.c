#include "gate.h"
#include "rows/rows.h"
#include "sort/sort.h"

um_status um_sort_rows_typed_(um_rows keys, const void *ids, um_stream stream, um_pointee_ in_array,
                              um_pointee_ in_table) {
    umi_gate gate = {.kernel = "um_sort_rows", .stream = stream};
    const bool flat = in_array != UM_BYTES_;
    UMI_TRY(umi_require_numbers(gate.kernel, &keys));
    if (ids && ids == keys.table)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: ids is the keys' own %s; pass another, or NULL",
                        gate.kernel, flat ? "array" : "table");
    umi_gate_add_rows(&gate, "keys", &keys, UMI_UPDATES_THROUGH);
    UMI_GATE_CHECK(&gate, umi_require_type("ids", flat ? in_array : in_table, UM_TYPE_INT32));
    um_rows view = {0};
    if (ids)
        view = umi_gate_add_rows_like(&gate, "ids", ids, flat, &keys, UM_TYPE_INT32,
                                      UMI_UPDATES_THROUGH);
    UMI_TRY(umi_gate_begin(&gate));
    return UMI_RUN(&gate, umi_sort_cpu(&keys, ids ? &view : NULL),
                   umi_sort_gpu(&keys, ids ? &view : NULL, gate.alarm, stream));
}

um_status(um_sort_rows)(um_rows keys, int32_t *const *ids, um_stream stream) {
    return um_sort_rows_typed_(keys, ids, stream, UM_BYTES_, UM_BYTES_);
}
