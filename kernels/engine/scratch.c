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

typedef struct umi_scratch_buffer {
    char *counters; /* and then the memory */
    size_t bytes;   /* of both */
    int device;
    bool pooled; /* from cudaMallocAsync, so it can be freed without waiting */
    bool leased;
    unsigned long long stream_id;
    cudaEvent_t idle;
    struct umi_scratch_buffer *next;
} buffer;

typedef struct request {
    int device;
    size_t bytes;
    cudaStream_t stream;
    unsigned long long stream_id; /* a handle may be reused, or stand for each thread's stream */
} request;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static buffer *buffers;

static um_status has_pools(bool *answer) {
    int value = 0;
    UMI_TRY(umi_device_attribute(cudaDevAttrMemoryPoolsSupported, &value));
    *answer = value != 0;
    return UM_OK;
}

um_status umi_try_allocate(size_t bytes, cudaStream_t stream, void **memory) {
    bool pooled = false;
    *memory = NULL;
    UMI_TRY(has_pools(&pooled));
    cudaError_t error = pooled ? cudaMallocAsync(memory, bytes, stream) : cudaSuccess;
    if (error != cudaErrorMemoryAllocation)
        return umi_cuda_status(error, "cudaMallocAsync");
    (void)cudaGetLastError();
    *memory = NULL;
    return UM_OK;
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

static um_status discard(buffer **link, cudaStream_t stream) {
    buffer *old = *link;
    assert(!old->leased);
    UMI_TRY(old->pooled ? UMI_CUDA(cudaStreamWaitEvent, stream, old->idle, 0)
                        : UMI_CUDA(cudaEventSynchronize, old->idle));
    *link = old->next;
    destroy(old, stream);
    return UM_OK;
}

static um_status release_all(int device) {
    um_status status = UM_OK;
    pthread_mutex_lock(&lock);
    for (buffer **link = &buffers; status == UM_OK && *link;) {
        if ((*link)->device == device && !(*link)->leased)
            status = discard(link, NULL);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
    /* CUDA's pool hands freed memory back at the next wait. */
    return status == UM_OK ? umi_gpu_wait_stream(NULL) : status;
}

__attribute__((destructor)) static void withdraw(void) {
    umi_set_scratch_release(NULL);
}

static um_status fill_in(buffer *made, cudaStream_t stream) {
    UMI_TRY(has_pools(&made->pooled));
    UMI_TRY(UMI_CUDA(cudaEventCreateWithFlags, &made->idle, cudaEventDisableTiming));
    void *memory = NULL;
    UMI_TRY(made->pooled ? UMI_CUDA(cudaMallocAsync, &memory, made->bytes, stream)
                         : UMI_CUDA(cudaMalloc, &memory, made->bytes));
    made->counters = memory;
    return UMI_CUDA(cudaMemsetAsync, memory, 0, UMI_SCRATCH_COUNTER_BYTES, stream);
}

static um_status create(const request *wanted, buffer **made) {
    *made = malloc(sizeof **made);
    if (!*made)
        return UMI_FAIL_HOST_MEMORY();
    **made = (buffer){.bytes = wanted->bytes, .device = wanted->device, .next = buffers};
    um_status status = fill_in(*made, wanted->stream);
    if (status != UM_OK) {
        destroy(*made, wanted->stream);
        *made = NULL;
        return status;
    }
    buffers = *made;
    umi_set_scratch_release(release_all);
    return UM_OK;
}

static bool is_free(const buffer *candidate, const request *wanted) {
    return candidate->device == wanted->device && !candidate->leased;
}

static buffer *find_own(const request *wanted) {
    for (buffer *own = buffers; own; own = own->next)
        if (is_free(own, wanted) && own->stream_id == wanted->stream_id &&
            own->bytes >= wanted->bytes)
            return own;
    return NULL;
}

/* A buffer that another stream used: an idle one, or else the oldest. */
static buffer *find_other(const request *wanted, bool *is_idle) {
    buffer *found = NULL;
    *is_idle = false;
    for (buffer *other = buffers; other && !*is_idle; other = other->next)
        if (is_free(other, wanted) && other->bytes >= wanted->bytes) {
            found = other;
            *is_idle = cudaEventQuery(other->idle) == cudaSuccess;
        }
    return found;
}

static bool has_room(const request *wanted) {
    size_t kept = 0;
    for (const buffer *any = buffers; any; any = any->next)
        kept += any->device == wanted->device ? any->bytes : 0;
    assert(kept <= UMI_SCRATCH_KEPT_BYTES);
    return kept + wanted->bytes <= UMI_SCRATCH_KEPT_BYTES;
}

/* Drops the stream's own smaller buffers, which the new one replaces, and others if it must. */
static um_status make_room(const request *wanted) {
    for (buffer **link = &buffers; *link;) {
        if (is_free(*link, wanted) &&
            ((*link)->stream_id == wanted->stream_id || !has_room(wanted)))
            UMI_TRY(discard(link, wanted->stream));
        else
            link = &(*link)->next;
    }
    return UM_OK;
}

/* Streams get buffers of their own while the bound allows, and take turns beyond it. */
static um_status obtain(const request *wanted, buffer **found) {
    for (;;) {
        bool is_idle = false;
        *found = find_other(wanted, &is_idle);
        if (*found && (is_idle || !has_room(wanted)))
            return UMI_CUDA(cudaStreamWaitEvent, wanted->stream, (*found)->idle, 0);
        UMI_TRY(make_room(wanted));
        if (has_room(wanted))
            return create(wanted, found);
        pthread_cond_wait(&returned, &lock); /* another thread is in the middle of a call */
    }
}

static um_status lease_from_graph(size_t bytes, umi_scratch *scratch) {
    bool pooled = false;
    UMI_TRY(has_pools(&pooled));
    if (!pooled)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "this call cannot be captured, since it needs scratch memory and this "
                        "GPU's graphs cannot own any; make it outside the graph");
    UMI_TRY(UMI_CUDA(cudaMallocAsync, &scratch->counters, bytes, scratch->stream));
    scratch->memory = (char *)scratch->counters + UMI_SCRATCH_COUNTER_BYTES;
    um_status status =
        UMI_CUDA(cudaMemsetAsync, scratch->counters, 0, UMI_SCRATCH_COUNTER_BYTES, scratch->stream);
    return status == UM_OK ? UM_OK : umi_scratch_return(scratch, status);
}

um_status umi_scratch_lease(size_t bytes, cudaStream_t stream, umi_scratch *scratch) {
    assert(bytes <= UMI_SCRATCH_MOST_BYTES);
    *scratch = (umi_scratch){.stream = stream};
    bytes += UMI_SCRATCH_COUNTER_BYTES;
    bool capturing = false;
    UMI_TRY(umi_gpu_capturing(stream, &capturing));
    if (capturing)
        return lease_from_graph(bytes, scratch);
    request wanted = {.bytes = SMALLEST_BYTES, .stream = stream};
    while (wanted.bytes < bytes)
        wanted.bytes += umi_min(wanted.bytes, LARGEST_STEP);
    UMI_TRY(umi_gpu_current(&wanted.device));
    UMI_TRY(UMI_CUDA(cudaStreamGetId, stream, &wanted.stream_id));

    pthread_mutex_lock(&lock);
    buffer *found = find_own(&wanted);
    um_status status = found ? UM_OK : obtain(&wanted, &found);
    if (status == UM_ERROR_MEMORY && umi_slab_cache_empty())
        status = obtain(&wanted, &found);
    if (status == UM_OK) {
        found->leased = true;
        found->stream_id = wanted.stream_id;
        *scratch = (umi_scratch){found->counters + UMI_SCRATCH_COUNTER_BYTES, found->counters,
                                 stream, found};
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
