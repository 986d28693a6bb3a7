/* A row's sum, minimum or maximum, and the position of either of the last two. */
#include "engine/cpu.h"
#include "engine/row_order.h"

#include <math.h>

typedef struct reduce_job {
    um_reduction reduction;
    void *results;
    um_row_ row; /* whose pieces those are of, if threads share it */
} reduce_job;

#define INLINED static inline __attribute__((always_inline))

/* Reals keep their type. Integers take 64 bits, and are added as unsigned, so that they wrap. */
#define TOTAL __typeof__((ELEMENT)0 + (int64_t)0)
#define ADDEND __typeof__((ELEMENT)0 + (uint64_t)0)
#define NONE_OF(id, T, Sum, sum_id, bits, least, most)                                             \
    , T : (T)(reduction == UM_REDUCE_MIN ? most : least)

#define ELEMENT float
#include "reduce/cpu_typed.h"
#define ELEMENT double
#include "reduce/cpu_typed.h"
#define ELEMENT int32_t
#include "reduce/cpu_typed.h"
#define ELEMENT int64_t
#include "reduce/cpu_typed.h"
#define ELEMENT uint32_t
#include "reduce/cpu_typed.h"
#define ELEMENT uint64_t
#include "reduce/cpu_typed.h"

#define LIST_REDUCE(id, T, ...) [id] = T##_reduce,
#define LIST_LOCATE(id, T, ...) [id] = T##_locate,

um_status um_reduce_rows_typed_(um_rows rows, um_reduction reduction, void *results,
                                um_stream stream, um_pointee_ result) {
    static umi_row_visitor *const on_cpu[] = {UMI_NUMBER_TYPES(LIST_REDUCE)};
    const um_type type = reduction == UM_REDUCE_SUM ? umi_traits_of(rows.type).sum_type : rows.type;
    const reduce_job job = {.reduction = reduction, .results = results};
    umi_gate gate;
    umi_gate_start(&gate, "um_reduce_rows", stream, UMI_APART);
    umi_gate_require_numbers(&gate, &rows);
    UMI_GATE_REQUIRE(&gate, (unsigned)reduction <= UM_REDUCE_MAX, "%d is not a um_reduction",
                     (int)reduction);
    umi_gate_add_rows(&gate, "rows", &rows, UMI_READS);
    umi_gate_add(&gate, "results", results, rows.count, umi_traits_of(type).size, UMI_WRITES);
    UMI_GATE_CHECK(&gate, umi_require_type("results", result, type));
    return UMI_RUN(&gate, umi_visit_rows(&rows, true, on_cpu[rows.type], &job),
                   umi_reduce_gpu(&gate.gpu, &rows, reduction, results));
}

um_status(um_reduce_rows)(um_rows rows, um_reduction reduction, void *results, um_stream stream) {
    return um_reduce_rows_typed_(rows, reduction, results, stream, UM_BYTES_);
}

um_status um_locate_rows(um_rows rows, um_reduction reduction, int64_t *positions,
                         um_stream stream) {
    static umi_row_visitor *const on_cpu[] = {UMI_NUMBER_TYPES(LIST_LOCATE)};
    const reduce_job job = {.reduction = reduction, .results = positions};
    umi_gate gate;
    umi_gate_start(&gate, __func__, stream, UMI_APART);
    umi_gate_require_numbers(&gate, &rows);
    UMI_GATE_REQUIRE(&gate, reduction == UM_REDUCE_MIN || reduction == UM_REDUCE_MAX,
                     "only an element has a position; pass UM_REDUCE_MIN or UM_REDUCE_MAX");
    umi_gate_add_rows(&gate, "rows", &rows, UMI_READS);
    umi_gate_add(&gate, "positions", positions, rows.count, sizeof *positions, UMI_WRITES);
    return UMI_RUN(&gate, umi_visit_rows(&rows, false, on_cpu[rows.type], &job),
                   umi_locate_gpu(&gate.gpu, &rows, reduction, positions));
}
