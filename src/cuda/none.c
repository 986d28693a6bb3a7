/* The stand-in for a build without a CUDA toolkit, where no device number is valid. */
#include "cuda/cuda.h"

#include <umnest/arena.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define NO_TOOLKIT "this build of umnest has no CUDA toolkit"

um_status umi_gpu_count(int *count, const char **why_none) {
    *count = 0;
    *why_none = NO_TOOLKIT;
    return UM_OK;
}

um_status umi_gpu_chosen(int *device) {
    *device = -1;
    return UM_OK;
}

bool umi_gpu_in_use(void) {
    return false;
}

um_status umi_gpu_open(int device, umi_gpu_scope *scope) {
    return device < 0 ? UM_OK : umi_gpu_choose(device);
}

um_status umi_gpu_enter(int device, umi_gpu_scope *scope) {
    return umi_gpu_open(device, scope);
}

void umi_gpu_spare_captures(umi_gpu_scope *scope) {}

um_status umi_gpu_capturing(um_stream stream, bool *capturing) {
    *capturing = false;
    return UM_OK;
}

um_status umi_gpu_refuse_capture(um_stream stream, const char *what) {
    return UM_OK;
}

um_status umi_gpu_inspect(const void *pointer, umi_foreign *foreign) {
    *foreign = (umi_foreign){.kind = UMI_FOREIGN_HOST, .device = -1, .room = SIZE_MAX};
    return UM_OK;
}

void um_watch_runtime_(um_runtime_ *runtime, bool watches) {}

umi_launch_errors umi_gpu_launch_errors(void) {
    return (umi_launch_errors){0};
}

const char *umi_gpu_error_text(unsigned error) {
    return NO_TOOLKIT;
}

uint64_t umi_gpu_allocation_id(const void *address) {
    return 0;
}

const void *umi_gpu_context(void) {
    return NULL;
}

bool umi_gpu_reserve_at(void *start, size_t bytes) {
    return false;
}

void umi_gpu_unreserve(void *start, size_t bytes) {}
void umi_gpu_close(const umi_gpu_scope *scope) {}
void umi_gpu_destroy_stream(um_stream stream) {}
void umi_gpu_destroy_event(umi_event event) {}
void umi_gpu_free_pinned(void *start) {}

#define REFUSED(function, ...)                                                                     \
    um_status function(__VA_ARGS__) {                                                              \
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, NO_TOOLKIT "; install one and rebuild");             \
    }

REFUSED(umi_gpu_get_abilities, int device, umi_gpu_abilities *abilities)
REFUSED(umi_gpu_is_prohibited, int device, bool *prohibited)
REFUSED(umi_gpu_pci, int device, char pci[UMI_PCI_BYTES])
REFUSED(umi_gpu_name, int device, char name[UMI_NAME_BYTES])
REFUSED(umi_gpu_current_capacity, umi_gpu_capacity *capacity)
REFUSED(umi_gpu_probe_capacity, int device, umi_gpu_capacity *capacity)
REFUSED(umi_gpu_current, int *device)
REFUSED(umi_gpu_choose, int device)
REFUSED(umi_gpu_stream_id, um_stream stream, unsigned long long *id)
REFUSED(umi_gpu_make_stream, um_stream *stream)
REFUSED(umi_gpu_wait_stream, um_stream stream)
REFUSED(umi_gpu_wait_device, void)
REFUSED(umi_gpu_record, umi_event *event, um_stream stream)
REFUSED(umi_gpu_follow, um_stream stream, umi_event event)
REFUSED(umi_gpu_has_happened, umi_event event, bool *happened)
REFUSED(umi_gpu_wait_event, umi_event event)
REFUSED(umi_gpu_start_copy, void *to, const void *from, size_t bytes, um_stream stream)
REFUSED(umi_gpu_allocate_pinned, void **start, size_t bytes)
REFUSED(umi_gpu_copy, void *to, const void *from, size_t bytes, um_stream stream)

/* NOLINTEND(misc-unused-parameters) */
