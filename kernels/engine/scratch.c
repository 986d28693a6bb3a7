/* A buffer remembers the last stream that used it, and an event marks the end of that use. The same
 * stream can have it again at once, and another if it first waits for the event. */
#include "engine/gpu.h"

#include "arena/arena.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    /* Sizes are rounded up in steps, so that growing requests replace a buffer only a few times. */
    SMALLEST_BYTES = 2 << 20,
    LARGEST_STEP = 32 << 20
};

/* A request is a buffer that has no memory yet. */
typedef struct umi_scratch_buffer {
    void *counters; /* and then the memory */
    size_t bytes;   /* of both */
    int device;
    bool pooled; /* from cudaMallocAsync, so it can be freed without waiting */
    bool leased;
    unsigned long long stream_id; /* a handle may be reused, or stand for each thread's stream */
    cudaEvent_t idle;
    struct umi_scratch_buffer *next;
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static buffer *buffers;

static um_status allocate(buffer *made, cudaStream_t stream) {
    void *memory = NULL;
    UMI_TRY(made->pooled ? UMI_CUDA(cudaMallocAsync, &memory, made->bytes, stream)
                         : UMI_CUDA(cudaMalloc, &memory, made->bytes));
    made->counters = memory;
    return UMI_CUDA(cudaMemsetAsync, memory, 0, UMI_SCRATCH_COUNTER_BYTES, stream);
}

/* The buffer's last use must be over, or ordered before what follows on the stream. */
static void destroy(buffer *old, cudaStream_t stream) {
    if (old->counters)
        UMI_CUDA_RELEASE(old->pooled ? cudaFreeAsync(old->counters, stream)
                                     : cudaFree(old->counters));
    if (old->idle)
        UMI_CUDA_RELEASE(cudaEventDestroy(old->idle));
    free(old);
}

static bool is_free(const buffer *candidate, const buffer *wanted) {
    return candidate->device == wanted->device && !candidate->leased;
}

static bool has_room(const buffer *wanted) {
    size_t kept = 0;
    for (const buffer *any = buffers; any; any = any->next)
        kept += any->device == wanted->device ? any->bytes : 0;
    assert(kept <= UMI_SCRATCH_KEPT_BYTES);
    return kept + wanted->bytes <= UMI_SCRATCH_KEPT_BYTES;
}

/* Drops the stream's own smaller buffers, which the new one replaces, and others if it must. */
static um_status make_room(const buffer *wanted, cudaStream_t stream) {
    for (buffer **link = &buffers, *old; (old = *link);) {
        if (is_free(old, wanted) && (old->stream_id == wanted->stream_id || !has_room(wanted))) {
            UMI_TRY(old->pooled ? UMI_CUDA(cudaStreamWaitEvent, stream, old->idle, 0)
                                : UMI_CUDA(cudaEventSynchronize, old->idle));
            *link = old->next;
            destroy(old, stream);
        } else {
            link = &old->next;
        }
    }
    return UM_OK;
}

static um_status release_all(int device) {
    pthread_mutex_lock(&lock);
    um_status status =
        make_room(&(buffer){.bytes = UMI_SCRATCH_KEPT_BYTES, .device = device}, NULL);
    pthread_mutex_unlock(&lock);
    /* CUDA's pool hands freed memory back at the next wait. */
    return status == UM_OK ? umi_gpu_wait_stream(NULL) : status;
}

__attribute__((destructor)) static void withdraw(void) {
    umi_set_scratch_release(NULL);
}

static um_status create(const buffer *wanted, cudaStream_t stream, buffer **found) {
    buffer *made = malloc(sizeof *made);
    if (!made)
        return UMI_FAIL_HOST_MEMORY();
    *made = *wanted;
    um_status status = UMI_CUDA(cudaEventCreateWithFlags, &made->idle, cudaEventDisableTiming);
    if (status != UM_OK || (status = allocate(made, stream)) != UM_OK) {
        destroy(made, stream);
        return status;
    }
    made->next = buffers;
    *found = buffers = made;
    umi_set_scratch_release(release_all);
    return UM_OK;
}

/* Streams get buffers of their own while the bound allows, and take turns beyond it. */
static um_status obtain(const buffer *wanted, cudaStream_t stream, buffer **found) {
    for (*found = buffers; *found; *found = (*found)->next)
        if (is_free(*found, wanted) && (*found)->bytes >= wanted->bytes &&
            (*found)->stream_id == wanted->stream_id)
            return UM_OK;
    for (;; *found = NULL) {
        bool is_idle = false; /* of other streams' buffers, it takes an idle one or the oldest */
        for (buffer *other = buffers; other && !is_idle; other = other->next)
            if (is_free(other, wanted) && other->bytes >= wanted->bytes) {
                *found = other;
                is_idle = cudaEventQuery(other->idle) == cudaSuccess;
            }
        if (*found && (is_idle || !has_room(wanted)))
            return UMI_CUDA(cudaStreamWaitEvent, stream, (*found)->idle, 0);
        UMI_TRY(make_room(wanted, stream));
        if (has_room(wanted))
            return create(wanted, stream, found);
        pthread_cond_wait(&returned, &lock); /* another thread is in the middle of a call */
    }
}

static um_status lease_from_pool(buffer wanted, cudaStream_t stream, umi_scratch *scratch) {
    if (!wanted.pooled)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "this call cannot be captured, since it needs scratch memory and this "
                        "GPU's graphs cannot own any; make it outside the graph");
    const um_status status = allocate(&wanted, stream);
    if (!wanted.counters)
        return status;
    *scratch = (umi_scratch){(char *)wanted.counters + UMI_SCRATCH_COUNTER_BYTES, wanted.counters,
                             stream, NULL};
    return status == UM_OK ? UM_OK : umi_scratch_return(scratch, status);
}

um_status umi_scratch_lease(const umi_gpu *gpu, size_t bytes, umi_scratch *scratch) {
    buffer wanted = {.bytes = UMI_SCRATCH_COUNTER_BYTES + bytes,
                     .device = gpu->device,
                     .pooled = gpu->has_pools};
    bool capturing = false;
    umi_gpu_spare_captures(gpu->scope);
    if (!umi_is_legacy(gpu->stream)) /* the gate refuses that one during a capture */
        UMI_TRY(umi_gpu_capturing(gpu->stream, &capturing));
    if (capturing || bytes > UMI_SCRATCH_MOST_BYTES)
        return lease_from_pool(wanted, gpu->stream, scratch);
    for (wanted.bytes = SMALLEST_BYTES; wanted.bytes < UMI_SCRATCH_COUNTER_BYTES + bytes;)
        wanted.bytes += umi_min(wanted.bytes, LARGEST_STEP);
    UMI_TRY(UMI_CUDA(cudaStreamGetId, gpu->stream, &wanted.stream_id));

    buffer *found = NULL;
    pthread_mutex_lock(&lock);
    um_status status = obtain(&wanted, gpu->stream, &found);
    if (status == UM_ERROR_MEMORY && umi_slab_cache_empty())
        status = obtain(&wanted, gpu->stream, &found);
    if (status == UM_OK) {
        found->leased = true;
        found->stream_id = wanted.stream_id;
        *scratch = (umi_scratch){(char *)found->counters + UMI_SCRATCH_COUNTER_BYTES,
                                 found->counters, gpu->stream, found};
    }
    pthread_mutex_unlock(&lock);
    return status;
}

um_status umi_scratch_return(const umi_scratch *scratch, um_status status) {
    if (!scratch->buffer) {
        UMI_CUDA_RELEASE(cudaFreeAsync(scratch->counters, scratch->stream));
        return status;
    }
    /* Work that failed half way may have left the counters raised. */
    if (status != UM_OK)
        UMI_CUDA_RELEASE(
            cudaMemsetAsync(scratch->counters, 0, UMI_SCRATCH_COUNTER_BYTES, scratch->stream));
    /* The work is queued by now, so a failure here is not the call's. Waiting for the stream keeps
     * the next user off the buffer just as well. */
    if (cudaEventRecord(scratch->buffer->idle, scratch->stream) != cudaSuccess) {
        (void)cudaGetLastError();
        UMI_CUDA_RELEASE(cudaStreamSynchronize(scratch->stream));
    }
    pthread_mutex_lock(&lock);
    scratch->buffer->leased = false;
    pthread_cond_broadcast(&returned);
    pthread_mutex_unlock(&lock);
    return status;
}
