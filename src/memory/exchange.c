/* Copies between a range and host memory. A small write returns without waiting for its stream, and
 * a read waits once.
 *
 * CUDA does not promise to have read the source of a copy on return, so a write's bytes are first
 * put in a stage. Each stream gets one, which is filled in two halves. A half is reused after an
 * event that was recorded when it was full, so most writes make no further CUDA call. */
#include "kind.h"

#include <stdlib.h>

enum { HALF_BYTES = 64 << 10, READ_BYTES = 4096, READS_BEFORE_PINNING = 32 };

typedef struct umi_stage {
    unsigned long long stream_id; /* a handle would not do, since CUDA reuses those */
    size_t half, used;
    umi_event read[2];
    char bytes[2][HALF_BYTES];
} umi_stage;

/* *stage stays NULL if other streams have them all. */
static um_status find_stage(umi_memory *memory, um_stream stream, umi_stage **stage) {
    unsigned long long id = 0;
    size_t at = 0;
    UMI_TRY(umi_gpu_stream_id(stream, &id));
    while (at < memory->stages_taken && memory->stages[at]->stream_id != id)
        at++;
    if (at == UMI_STAGES)
        return UM_OK;
    if (!memory->stages[at] && !(memory->stages[at] = calloc(1, sizeof **stage)))
        return UMI_FAIL_HOST_MEMORY();
    *stage = memory->stages[at];
    if (at == memory->stages_taken) {
        memory->stages_taken++;
        (*stage)->stream_id = id;
        (*stage)->used = 0;
    }
    return UM_OK;
}

static um_status write_through(umi_stage *stage, const umi_exchange *x) {
    if (stage->used + x->range.bytes > HALF_BYTES) {
        UMI_TRY(umi_gpu_record(&stage->read[stage->half], x->stream));
        if (stage->read[!stage->half])
            UMI_TRY(umi_gpu_wait_event(stage->read[!stage->half]));
        stage->half = !stage->half;
        stage->used = 0;
    }
    char *copy = memcpy(stage->bytes[stage->half] + stage->used, x->host, x->range.bytes);
    stage->used += x->range.bytes;
    return umi_gpu_start_copy(x->range.start, copy, x->range.bytes, x->stream);
}

/* A copy that has ended on return. CUDA is given `buffer`, which may be the host's end itself. */
static um_status copy_through(char *buffer, const umi_exchange *x) {
    const size_t buffered = buffer == x->host ? 0 : x->range.bytes;
    if (x->writes) {
        umi_copy(buffer, x->host, buffered);
        return umi_gpu_copy(x->range.start, buffer, x->range.bytes, x->stream);
    }
    UMI_TRY(umi_gpu_copy(buffer, x->range.start, x->range.bytes, x->stream));
    umi_copy(x->host, buffer, buffered);
    return UM_OK;
}

static um_status copy_and_wait(const umi_exchange *x) {
    if (!x->host_is_lent)
        return copy_through(x->host, x);
    char *buffer = malloc(x->range.bytes);
    um_status status = buffer ? copy_through(buffer, x) : UMI_FAIL_HOST_MEMORY();
    free(buffer);
    return status;
}

static um_status write_small(umi_memory *memory, const umi_exchange *x) {
    umi_stage *stage = NULL;
    pthread_mutex_lock(&memory->stream_lock);
    um_status status = find_stage(memory, x->stream, &stage);
    if (stage)
        status = write_through(stage, x);
    pthread_mutex_unlock(&memory->stream_lock);
    return stage || status != UM_OK ? status : copy_and_wait(x);
}

/* CUDA's own way to ordinary memory is a few microseconds slower than a pinned buffer, which only
 * a loop repays. A thread that finds the buffer taken, or cannot have one, does without. */
static um_status read_small(umi_memory *memory, const umi_exchange *x) {
    if (atomic_exchange(&memory->reads.taken, true))
        return copy_and_wait(x);
    if (++memory->reads.count == READS_BEFORE_PINNING)
        (void)UMI_QUIETLY(umi_gpu_allocate_pinned(&memory->reads.buffer, READ_BYTES));
    um_status status =
        memory->reads.buffer ? copy_through(memory->reads.buffer, x) : copy_and_wait(x);
    memory->reads.taken = false;
    return status;
}

/* Where the host's own addresses show the data, once the stream is done with it. */
static um_status copy_by_cpu(const umi_memory *memory, const umi_exchange *x) {
    const size_t bytes = x->range.bytes;
    char *to = x->writes ? x->range.start : x->host, *from = x->writes ? x->host : x->range.start;
    UMI_TRY(umi_memory_wait(memory, x->stream));
    if ((uintptr_t)to - (uintptr_t)from < bytes || (uintptr_t)from - (uintptr_t)to < bytes)
        memmove(to, from, bytes);
    else
        umi_copy(to, from, bytes);
    return UM_OK;
}

um_status umi_memory_exchange(umi_memory *memory, const umi_exchange *x) {
    const bool crosses = x->on_device && memory->home.copies;
    umi_foreign host = {.kind = UMI_FOREIGN_HOST};
    if (memory->home.device >= 0 && !x->host_is_own)
        UMI_TRY(umi_gpu_inspect(x->host, &host));
    if (host.kind == UMI_FOREIGN_DEVICE && (x->writes || !crosses))
        return UMI_FAIL(UM_ERROR_POINTER, "%s: %p is device memory; pass host memory", x->call,
                        (void *)x->host);
    if (!crosses)
        return copy_by_cpu(memory, x);
    /* The stream's earlier work may be using CUDA's own sorts of memory. */
    if (host.kind != UMI_FOREIGN_HOST || x->range.bytes > (x->writes ? HALF_BYTES : READ_BYTES))
        UMI_TRY(copy_and_wait(x));
    else
        UMI_TRY(x->writes ? write_small(memory, x) : read_small(memory, x));
    /* Nothing returns from an input arena, so its host copy is written too. */
    if (x->writes && memory->kind->host_copy && memory->home.direction == UM_DIRECTION_INPUT)
        umi_copy(memory->kind->host_copy(&x->range), x->host, x->range.bytes);
    memory->crossed[x->writes ? UMI_TO_DEVICE : UMI_TO_HOST] += x->range.bytes;
    return UM_OK;
}

void umi_exchange_buffers_free(umi_memory *memory) {
    umi_gpu_free_pinned(memory->reads.buffer);
    for (size_t at = 0; at < UMI_STAGES && memory->stages[at]; at++) {
        umi_gpu_destroy_event(memory->stages[at]->read[0]);
        umi_gpu_destroy_event(memory->stages[at]->read[1]);
        free(memory->stages[at]);
    }
}
