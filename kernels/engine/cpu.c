#include "engine/cpu.h"

typedef struct visit_job {
    const um_rows *rows;
    size_t longest_shared;
    umi_row_visitor *visit;
    const void *job;
} visit_job;

umi_row_sizes umi_measure_rows(const um_rows *rows) {
    if (!rows->lengths)
        return (umi_row_sizes){rows->count * rows->width, rows->count ? rows->width : 0, false};
    umi_row_sizes sizes = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const um_row_ row = um_row_at_(rows, i);
        sizes.total += row.length;
        sizes.longest = umi_max(sizes.longest, row.length);
        sizes.has_cut |= row.cut;
    }
    return sizes;
}

void umi_raise_if_shorter(const um_rows *out, const um_rows *in, um_alarm_ alarm) {
    for (size_t i = 0; alarm.word && i < in->count; i++)
        if (um_row_at_(out, i).length < um_row_at_(in, i).length)
            um_raise_(alarm);
}

static void visit_some(void *argument, size_t begin, size_t end) {
    const visit_job *all = argument;
    for (size_t i = begin; i < end; i++) {
        um_row_ row = um_row_at_(all->rows, i);
        if (row.length <= all->longest_shared)
            all->visit(all->job, i, row);
    }
}

um_status umi_visit_rows(const um_rows *rows, bool splits, umi_row_visitor *visit,
                         const void *job) {
    const size_t bytes_per_visit = 64; /* copying as many takes as long as an empty row does */
    const size_t longest_shared = splits ? UMI_LONG_ROW_BYTES / rows->element_size : SIZE_MAX;
    const umi_row_sizes sizes = umi_measure_rows(rows);
    const size_t bytes = sizes.total * rows->element_size + rows->count * bytes_per_visit;
    umi_share_out(rows->count, sizes.has_cut ? 0 : bytes, visit_some,
                  &(visit_job){rows, longest_shared, visit, job});
    for (size_t i = 0; sizes.longest > longest_shared && i < rows->count; i++) {
        um_row_ row = um_row_at_(rows, i);
        if (row.length > longest_shared)
            visit(job, i, row);
    }
    return UM_OK;
}
