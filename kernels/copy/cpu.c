#include "engine/cpu.h"
#include "copy/copy.h"

typedef struct copy_job {
    const um_rows *to;
    size_t longest_shared;
} copy_job;

static void copy_row(const void *argument, size_t number, um_row_ from) {
    const copy_job *job = argument;
    const um_row_ to = um_row_at_(job->to, number);
    const size_t bytes = umi_min(to.length, from.length) * job->to->element_size;
    if (bytes == 0 || to.start == from.start)
        return;
    if (from.length > job->longest_shared)
        umi_copy(to.start, from.start, bytes);
    else
        memcpy(to.start, from.start, bytes);
}

um_status umi_copy_cpu(const um_rows *to, const um_rows *from, um_alarm_ alarm) {
    const copy_job job = {to, 16 * UMI_BYTES_PER_THREAD / from->element_size};
    umi_raise_if_shorter(to, from, alarm);
    umi_visit_rows(from, job.longest_shared, copy_row, &job);
    return UM_OK;
}
