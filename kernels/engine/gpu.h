/* The host side of the GPU versions: launches and scratch memory. */
#ifndef UMNEST_KERNELS_ENGINE_GPU_H
#define UMNEST_KERNELS_ENGINE_GPU_H

#include "operations.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the launch's own result, so that an error left by the caller is neither seen nor cleared.
 */
um_status umi_launch(const umi_gpu *gpu, const void *kernel, size_t blocks, unsigned threads,
                     size_t shared_bytes, void **arguments);

/* The largest power of two, from 1 to `most`, that still makes `shares` shares of `count`. */
size_t umi_share_size(size_t count, size_t shares, size_t most);

/* Device memory for the work that one call puts on one stream.
 *
 * Taking memory from CUDA costs about as much as reducing a GiB, so buffers are kept and reused,
 * within a bound for each GPU. um_arena_trim gives them back. While the stream is captured, or for
 * more than that bound, the memory comes from CUDA's pool and is not kept. */
enum {
    UMI_SCRATCH_COUNTER_BYTES = 8192,
    /* What a GPU keeps in all, and so the most that one call can count on. */
    UMI_SCRATCH_KEPT_BYTES = 192 << 20,
    UMI_SCRATCH_MOST_BYTES = UMI_SCRATCH_KEPT_BYTES - UMI_SCRATCH_COUNTER_BYTES
};

typedef struct umi_scratch {
    char *memory;   /* aligned to 256 bytes, and not cleared */
    void *counters; /* zero, and the work must leave them so; this spares a call to clear them */
    cudaStream_t stream;
    struct umi_scratch_buffer *buffer; /* NULL unless the memory is kept */
} umi_scratch;

/* Never waits for the device. A call holds one lease at a time, or two calls could wait for each
 * other. After success, umi_scratch_return must follow. */
um_status umi_scratch_lease(const umi_gpu *gpu, size_t bytes, umi_scratch *scratch);

/* Returns `status`. */
um_status umi_scratch_return(const umi_scratch *scratch, um_status status);

#ifdef __cplusplus
}
#endif

#endif
