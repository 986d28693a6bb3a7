/* Device memory for the work that one call puts on one stream.
 *
 * Taking memory from CUDA costs about as much as reducing a GiB, so buffers are kept and reused,
 * within a bound for each GPU. um_arena_trim gives them back. While the stream is captured, the
 * memory belongs to the graph instead. */
#ifndef UMNEST_KERNELS_GPU_SCRATCH_H
#define UMNEST_KERNELS_GPU_SCRATCH_H

#include "base/cuda_calls.h"

#ifdef __cplusplus
extern "C" {
#endif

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

#ifdef __cplusplus
}
#endif

#endif
