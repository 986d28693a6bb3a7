/* Inclusive sums on the CPU. Integers are summed as unsigned, so that they wrap. */
#include "engine/cpu.h"
#include "base/base.h"
#include "engine/row_order.h"
#include "scan/scan.h"

#include <string.h>

#define NAME(x) float_##x
#define ELEMENT float
#include "scan/cpu_typed.h"

#define NAME(x) double_##x
#define ELEMENT double
#include "scan/cpu_typed.h"

#define NAME(x) uint32_t_##x
#define ELEMENT uint32_t
#include "scan/cpu_typed.h"

#define NAME(x) uint64_t_##x
#define ELEMENT uint64_t
#include "scan/cpu_typed.h"

#define int32_t_row uint32_t_row
#define int64_t_row uint64_t_row
#define LIST(id, T, ...) [id] = T##_row,

um_status umi_scan_cpu(const um_rows *out, const um_rows *in, um_alarm_ alarm) {
    static umi_row_visitor *const by_type[] = {UMI_NUMBER_TYPES(LIST)};
    umi_raise_if_shorter(out, in, alarm);
    umi_visit_rows(in, SIZE_MAX, by_type[in->type], out);
    return UM_OK;
}
