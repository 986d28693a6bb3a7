/* gpu.h for a build without a CUDA toolkit. */
#include "base/gpu.h"

static const char no_toolkit[] = "this build of umnest has no CUDA toolkit";

static um_status unavailable(void) {
    return UMI_FAIL(UM_ERROR_UNAVAILABLE, "%s; install one and rebuild", no_toolkit);
}

um_status umi_gpu_count(int *count, const char **why_none) {
    *count = 0;
    *why_none = no_toolkit;
    return UM_OK;
}

um_status umi_gpu_get_abilities(int device, umi_gpu_abilities *abilities) {
    (void)device, (void)abilities;
    return unavailable();
}

um_status umi_gpu_memory(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = *total_bytes = 0;
    return unavailable();
}

um_status umi_gpu_chosen(int *device) {
    *device = -1;
    return UM_OK;
}

um_status umi_gpu_current(int *device) {
    *device = -1;
    return unavailable();
}

bool umi_gpu_in_use(void) {
    return false;
}

um_status umi_gpu_enter(int device, int *previous) {
    *previous = -1;
    return device < 0 ? UM_OK : unavailable();
}

void umi_gpu_leave(int previous) {
    (void)previous;
}

um_status umi_gpu_open(int device, umi_gpu_scope *scope) {
    return umi_gpu_enter(device, &scope->previous_device);
}

void umi_gpu_close(const umi_gpu_scope *scope) {
    (void)scope;
}

um_status umi_gpu_capturing(um_stream stream, bool *capturing) {
    (void)stream;
    *capturing = false;
    return UM_OK;
}

um_status umi_gpu_refuse_capture(um_stream stream, const char *what) {
    (void)stream, (void)what;
    return UM_OK;
}

um_status umi_gpu_inspect(const void *pointer, umi_foreign *foreign) {
    (void)pointer;
    *foreign = (umi_foreign){.kind = UMI_FOREIGN_HOST, .device = -1, .room = SIZE_MAX};
    return UM_OK;
}

um_status umi_gpu_copy(void *to, const void *from, size_t bytes) {
    (void)to, (void)from, (void)bytes;
    return unavailable();
}

um_status umi_gpu_start_copy(void *to, const void *from, size_t bytes, um_stream stream) {
    (void)stream;
    return umi_gpu_copy(to, from, bytes);
}

um_status umi_gpu_wait_stream(um_stream stream) {
    (void)stream;
    return unavailable();
}

um_status umi_gpu_wait_device(void) {
    return unavailable();
}

um_status umi_gpu_mark(umi_event *event, um_stream stream) {
    (void)event, (void)stream;
    return unavailable();
}

um_status umi_gpu_follow(um_stream stream, umi_event event) {
    (void)stream, (void)event;
    return unavailable();
}

um_status umi_gpu_has_happened(umi_event event, bool *happened) {
    *happened = false;
    return umi_gpu_wait_event(event);
}

um_status umi_gpu_wait_event(umi_event event) {
    (void)event;
    return unavailable();
}

void umi_gpu_drop_event(umi_event event) {
    (void)event;
}
