/* Sums, minima, maxima and their positions on the CPU, in the order of row_order.h. */
#include "engine/cpu.h"
#include "base/base.h"
#include "engine/row_order.h"
#include "reduce/reduce.h"

#include <math.h>

typedef struct reduce_job {
    um_reduction reduction;
    void *results;
} reduce_job;

typedef struct piece_job {
    um_reduction reduction;
    um_row_ row;
    void *partials;
} piece_job;

#define INLINED static inline __attribute__((always_inline))

#define NAME(x) float_##x
#define ELEMENT float
#define TOTAL float
#define ADDEND float
#define LEAST (-INFINITY)
#define MOST INFINITY
#include "reduce/cpu_typed.h"

#define NAME(x) double_##x
#define ELEMENT double
#define TOTAL double
#define ADDEND double
#define LEAST (-HUGE_VAL)
#define MOST HUGE_VAL
#include "reduce/cpu_typed.h"

#define NAME(x) int32_t_##x
#define ELEMENT int32_t
#define TOTAL int64_t
#define ADDEND uint64_t
#define LEAST INT32_MIN
#define MOST INT32_MAX
#include "reduce/cpu_typed.h"

#define NAME(x) int64_t_##x
#define ELEMENT int64_t
#define TOTAL int64_t
#define ADDEND uint64_t
#define LEAST INT64_MIN
#define MOST INT64_MAX
#include "reduce/cpu_typed.h"

#define NAME(x) uint32_t_##x
#define ELEMENT uint32_t
#define TOTAL uint64_t
#define ADDEND uint64_t
#define LEAST 0
#define MOST UINT32_MAX
#include "reduce/cpu_typed.h"

#define NAME(x) uint64_t_##x
#define ELEMENT uint64_t
#define TOTAL uint64_t
#define ADDEND uint64_t
#define LEAST 0
#define MOST UINT64_MAX
#include "reduce/cpu_typed.h"

#define LIST_REDUCE(id, T, ...) [id] = T##_reduce,
#define LIST_LOCATE(id, T, ...) [id] = T##_locate,

um_status umi_reduce_cpu(const um_rows *rows, um_reduction reduction, void *results) {
    static umi_row_visitor *const by_type[] = {UMI_NUMBER_TYPES(LIST_REDUCE)};
    const size_t worth_threads_of_its_own = 16 * UMI_BYTES_PER_THREAD / rows->element_size;
    umi_visit_rows(rows, worth_threads_of_its_own, by_type[rows->type],
                   &(reduce_job){reduction, results});
    return UM_OK;
}

um_status umi_locate_cpu(const um_rows *rows, um_reduction reduction, int64_t *positions) {
    static umi_row_visitor *const by_type[] = {UMI_NUMBER_TYPES(LIST_LOCATE)};
    umi_visit_rows(rows, SIZE_MAX, by_type[rows->type], &(reduce_job){reduction, positions});
    return UM_OK;
}
