/* What the library's own operations in the row engine share. */
#ifndef UMNEST_KERNELS_ENGINE_ROW_OPERATION_CUH
#define UMNEST_KERNELS_ENGINE_ROW_OPERATION_CUH

#include "engine/gpu.cuh"

#include <umnest/detail/row_engine.cuh>

using um_detail_::blocks_for;
using um_detail_::in_global_memory;
using um_detail_::Kind;
using um_detail_::Share;

template <typename Op>
um_status run_on_rows(const um_rows *rows, const Op &op, um_alarm_ alarm, cudaStream_t stream) {
    const um_row_work_ work = um_detail_::work_for(op);
    return umi_rows_gpu(rows, &work, alarm, stream);
}

#endif
