/* The kernels behind the bulk map calls, among which map.cu chooses. */
#ifndef UMNEST_KERNELS_GPU_MAP_H
#define UMNEST_KERNELS_GPU_MAP_H

#include "base/cuda_calls.h"
#include "versions.h"

um_status umi_map_find_gpu(const umi_map_job *job, cudaStream_t stream);

/* Any insert or add. */
um_status umi_map_update_gpu(const umi_map_job *job, cudaStream_t stream);

/* A quicker way for some adds without amounts. The first call tells which. */
bool umi_map_suits_bins(const umi_map_job *job);
um_status umi_map_count_in_bins(const umi_map_job *job, cudaStream_t stream);

#endif
