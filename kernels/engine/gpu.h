/* The host side of the GPU versions: facts of the device, scratch memory, and the row engine. */
#ifndef UMNEST_KERNELS_ENGINE_GPU_H
#define UMNEST_KERNELS_ENGINE_GPU_H

#include "cuda/cuda.h"

#include <cuda_runtime_api.h>
#include <umnest/detail/row_plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both are of the current device. */
um_status umi_device_attribute(enum cudaDeviceAttr attribute, int *value);
um_status umi_multiprocessors(size_t *count);

/* The largest power of two, from 1 to `most`, that still makes `shares` shares of `count`. */
size_t umi_share_size(size_t count, size_t shares, size_t most);

/* Device memory for the work that one call puts on one stream.
 *
 * Taking memory from CUDA costs about as much as reducing a GiB, so buffers are kept and reused,
 * within a bound for each GPU. um_arena_trim gives them back. While the stream is captured, the
 * memory belongs to the graph instead. */
enum {
    UMI_SCRATCH_COUNTER_BYTES = 8192,
    /* What a GPU keeps in all, and so the most that one call may ask for. */
    UMI_SCRATCH_KEPT_BYTES = 192 << 20,
    UMI_SCRATCH_MOST_BYTES = UMI_SCRATCH_KEPT_BYTES - UMI_SCRATCH_COUNTER_BYTES
};

typedef struct umi_scratch {
    char *memory;   /* aligned to 256 bytes, and not cleared */
    void *counters; /* zero, and the work must leave them so; this spares a call to clear them */
    cudaStream_t stream;
    struct umi_scratch_buffer *buffer; /* NULL if a graph owns the memory */
} umi_scratch;

/* Never waits for the device. A call holds one lease at a time, or two calls could wait for each
 * other. After success, umi_scratch_return must follow. */
um_status umi_scratch_lease(size_t bytes, cudaStream_t stream, umi_scratch *scratch);

/* Returns `status`, or its own failure. */
um_status umi_scratch_return(const umi_scratch *scratch, um_status status);

/* cudaMallocAsync, for memory too large to keep; cudaFreeAsync frees it. *memory is NULL, with no
 * failure, if the device has no room or no pools, so that the caller can do without. */
um_status umi_try_allocate(size_t bytes, cudaStream_t stream, void **memory);

/* Launches the row engine, for the library's operations and for users' templates alike. */
um_status umi_rows_gpu(const um_rows *rows, const um_row_work_ *work, um_alarm_ alarm,
                       um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
