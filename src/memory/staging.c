/* Buffers for small copies: a write returns without waiting for its stream, and a read waits once.
 *
 * CUDA does not promise to have read the source of a copy on return, so the bytes are first put in
 * a buffer of the library's. Each stream gets one, which is filled in two halves. A half is reused
 * after an event that was recorded when it was full, so most writes make no further CUDA call. */
#include "kind.h"

#include <stdlib.h>

enum { HALF_BYTES = 64 << 10, STAGES = 8, READ_BYTES = 4096, READS_BEFORE_PINNING = 32 };

typedef struct umi_stage {
    struct umi_stage *next;
    unsigned long long stream_id; /* a handle would not do, since CUDA reuses those */
    bool is_taken;
    size_t half, used;
    umi_event read[2];
    char bytes[2][HALF_BYTES];
} umi_stage;

/* *found is NULL if other streams have them all. */
static um_status find_stage(umi_memory *memory, um_stream stream, umi_stage **found) {
    unsigned long long id = 0;
    umi_stage **link = &memory->stages;
    UMI_TRY(umi_gpu_stream_id(stream, &id));
    /* Those that are taken come first. */
    for (size_t seen = 0; seen < STAGES; seen++, link = &(*link)->next) {
        if (!*link && !(*link = calloc(1, sizeof **link)))
            return UMI_FAIL_HOST_MEMORY();
        if (!(*link)->is_taken || (*link)->stream_id == id) {
            *found = *link;
            (*found)->is_taken = true;
            (*found)->stream_id = id;
            break;
        }
    }
    return UM_OK;
}

static um_status write_through_stage(umi_memory *memory, char *to, const char *from, size_t bytes,
                                     um_stream stream, bool *staged) {
    umi_stage *stage = NULL;
    UMI_TRY(find_stage(memory, stream, &stage));
    if (!stage)
        return UM_OK;
    if (stage->used + bytes > HALF_BYTES) {
        UMI_TRY(umi_gpu_record(&stage->read[stage->half], stream));
        if (stage->read[!stage->half])
            UMI_TRY(umi_gpu_wait_event(stage->read[!stage->half]));
        stage->half = !stage->half;
        stage->used = 0;
    }
    char *copy = memcpy(stage->bytes[stage->half] + stage->used, from, bytes);
    stage->used += bytes;
    *staged = true;
    return umi_gpu_start_copy(to, copy, bytes, stream);
}

um_status umi_staged_write(umi_memory *memory, char *to, const char *from, size_t bytes,
                           um_stream stream, bool *staged) {
    *staged = false;
    if (bytes > HALF_BYTES)
        return UM_OK;
    pthread_mutex_lock(&memory->stream_lock);
    um_status status = write_through_stage(memory, to, from, bytes, stream, staged);
    pthread_mutex_unlock(&memory->stream_lock);
    return status;
}

/* CUDA's own way to ordinary memory is a few microseconds slower than a pinned buffer, which only
 * a loop repays. A thread that finds the buffer taken, or cannot have one, does without. */
um_status umi_staged_read(umi_memory *memory, char *to, const char *from, size_t bytes,
                          um_stream stream, bool *staged) {
    um_status status = UM_OK;
    *staged = false;
    if (bytes > READ_BYTES || atomic_exchange(&memory->reads.taken, true))
        return UM_OK;
    if (++memory->reads.count == READS_BEFORE_PINNING) {
        umi_errors_mute();
        if (umi_gpu_allocate_pinned(&memory->reads.buffer, READ_BYTES) != UM_OK)
            memory->reads.buffer = NULL;
        umi_errors_unmute();
    }
    *staged = memory->reads.buffer != NULL;
    if (*staged && (status = umi_gpu_copy(memory->reads.buffer, from, bytes, stream)) == UM_OK)
        memcpy(to, memory->reads.buffer, bytes);
    memory->reads.taken = false;
    return status;
}

void umi_stages_vacate(umi_memory *memory) {
    for (umi_stage *stage = memory->stages; stage; stage = stage->next) {
        stage->is_taken = false;
        stage->used = 0;
    }
}

void umi_stages_free(umi_memory *memory) {
    if (memory->reads.buffer)
        umi_gpu_free_pinned(memory->reads.buffer);
    for (umi_stage *stage = memory->stages, *next; stage; stage = next) {
        next = stage->next;
        umi_gpu_destroy_event(stage->read[0]);
        umi_gpu_destroy_event(stage->read[1]);
        free(stage);
    }
}
