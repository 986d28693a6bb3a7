/* Chooses the kernels for a bulk map call. */
#include "gpu/map.h"

um_status umi_map_gpu(const umi_map_job *job, um_stream stream) {
    if (job->action == UMI_MAP_FIND)
        return umi_map_find_gpu(job, stream);
    return umi_map_suits_bins(job) ? umi_map_count_in_bins(job, stream)
                                   : umi_map_update_gpu(job, stream);
}
