/* What the core asks of CUDA, apart from memory kinds. Without a toolkit there are no GPUs. */
#ifndef UMNEST_SRC_GPU_H
#define UMNEST_SRC_GPU_H

#include "base/error.h"

typedef struct umi_gpu_abilities {
    bool managed, concurrent, pageable, maps_host, remaps, integrated;
} umi_gpu_abilities;

/* Memory that no arena owns. */
typedef enum umi_foreign_kind {
    UMI_FOREIGN_HOST,   /* unknown to CUDA */
    UMI_FOREIGN_SHARED, /* managed or pinned */
    UMI_FOREIGN_DEVICE
} umi_foreign_kind;

typedef struct umi_foreign {
    umi_foreign_kind kind;
    int device;
    bool reachable; /* by the current device */
    size_t room;    /* bytes up to the allocation's end; SIZE_MAX if CUDA does not say */
} umi_foreign;

/* UM_OK with a count of 0 where there is no GPU or driver, and then *why_none, a static text,
 * says which. A GPU that is there but unusable is an error. */
um_status umi_gpu_count(int *count, const char **why_none);

um_status umi_gpu_get_abilities(int device, umi_gpu_abilities *abilities);

/* Of the current device. */
um_status umi_gpu_memory(size_t *free_bytes, size_t *total_bytes);

UMI_SHARED um_status umi_gpu_current(int *device);

/* The same, but -1 if the thread has made no device current, where CUDA would say 0. */
um_status umi_gpu_chosen(int *device);

/* Whether this thread has a CUDA context. Asking makes none. */
bool umi_gpu_in_use(void);

/* Makes `device` current until umi_gpu_leave(*previous). A device of -1 does nothing, and leaves
 * *previous at -1. A thread that had no context ends with none. */
um_status umi_gpu_enter(int device, int *previous);
void umi_gpu_leave(int previous);

/* The same, and calls that allocate or wait leave alone a capture that is under way on another
 * stream. After a failure there is nothing to close. */
typedef struct umi_gpu_scope {
    int previous_device;
    int previous_mode; /* an enum cudaStreamCaptureMode, or -1 */
} umi_gpu_scope;
UMI_SHARED um_status umi_gpu_open(int device, umi_gpu_scope *scope);
UMI_SHARED void umi_gpu_close(const umi_gpu_scope *scope);

/* Whether work on the stream would go into a CUDA graph, or spoil the capture of one. */
UMI_SHARED um_status umi_gpu_capturing(um_stream stream, bool *capturing);
/* Fails if so, naming `what`. */
UMI_SHARED um_status umi_gpu_refuse_capture(um_stream stream, const char *what);

um_status umi_gpu_inspect(const void *pointer, umi_foreign *foreign);

/* A blocking copy between any memory that CUDA knows and the host. */
um_status umi_gpu_copy(void *to, const void *from, size_t bytes);

um_status umi_gpu_start_copy(void *to, const void *from, size_t bytes, um_stream stream);

UMI_SHARED um_status umi_gpu_wait_stream(um_stream stream);
um_status umi_gpu_wait_device(void);

/* Marks a point in one stream for others to wait for. *event starts as NULL. */
typedef struct CUevent_st *umi_event;
um_status umi_gpu_mark(umi_event *event, um_stream stream);
um_status umi_gpu_follow(um_stream stream, umi_event event);
um_status umi_gpu_has_happened(umi_event event, bool *happened);
um_status umi_gpu_wait_event(umi_event event);
void umi_gpu_drop_event(umi_event event);

/* A copy in stream order that has ended on return. The caller may free `to` after a failure, so a
 * wait that fails is tried once more. */
static inline um_status umi_gpu_copy_in_order(void *to, const void *from, size_t bytes,
                                              um_stream stream) {
    UMI_TRY(umi_gpu_start_copy(to, from, bytes, stream));
    um_status status = umi_gpu_wait_stream(stream);
    if (status != UM_OK) {
        umi_errors_mute();
        (void)umi_gpu_wait_stream(stream);
        umi_errors_unmute();
    }
    return status;
}

#endif
