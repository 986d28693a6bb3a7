/* Every call that the core makes to CUDA, in types that need none of CUDA's headers.
 *
 * A call acts on the current device unless it names one, and one that frees, destroys or
 * unregisters ignores NULL. A build without a toolkit links a stand-in that has no GPUs. */
#ifndef UMNEST_CUDA_CUDA_H
#define UMNEST_CUDA_CUDA_H

#include "base/base.h"

#include <umnest/hints.h>

/* Turns a cudaError_t into a message, and clears it so that the caller's next check is not misled.
 */
UMI_SHARED um_status umi_cuda_status(unsigned error, const char *call);
#define UMI_CUDA(function, ...) umi_cuda_status(function(__VA_ARGS__), #function)

/* For clean-up, which has no way to report: a passing failure gets a second try. After a sticky
 * error or at exit both fail, and the process's end frees the resource. */
#define UMI_CUDA_RELEASE(call)                                                                     \
    for (int tries = 0; tries < 2 && (int)(call) != 0; tries++)                                    \
    (void)cudaGetLastError()

/* The same for a call that gives a um_status. */
#define UMI_INSIST(call) (void)UMI_QUIETLY((call) == UM_OK ? UM_OK : (call))

/* Devices */

enum { UMI_PCI_BYTES = 32, UMI_NAME_BYTES = 256 };

typedef struct umi_gpu_abilities {
    bool managed, concurrent, pageable, maps_host, remaps, integrated;
    bool knows_nodes; /* a hint's place may be a NUMA node */
} umi_gpu_abilities;

typedef struct umi_gpu_capacity {
    bool refused; /* the GPU grants no context, so the sizes are unknown */
    size_t free_bytes, total_bytes;
} umi_gpu_capacity;

/* UM_OK with a count of 0 where there is no GPU or driver, and then *why_none, a static text,
 * says which. A GPU that is there but unusable is an error. */
um_status umi_gpu_count(int *count, const char **why_none);

um_status umi_gpu_get_abilities(int device, umi_gpu_abilities *abilities);
um_status umi_gpu_is_prohibited(int device, bool *prohibited);
um_status umi_gpu_pci(int device, char pci[UMI_PCI_BYTES]); /* as "0000:3b:00.0" */
um_status umi_gpu_name(int device, char name[UMI_NAME_BYTES]);
um_status umi_gpu_current_capacity(umi_gpu_capacity *capacity);
/* Slow on a GPU that has no context yet: one is made and released. */
um_status umi_gpu_probe_capacity(int device, umi_gpu_capacity *capacity);

UMI_SHARED um_status umi_gpu_current(int *device);
/* The same, but -1 if the thread has made no device current, where CUDA would say 0. */
um_status umi_gpu_chosen(int *device);
/* Whether this thread has a CUDA context. Asking makes none. */
bool umi_gpu_in_use(void);
um_status umi_gpu_choose(int device);
const void *umi_gpu_context(void); /* the current one, or NULL */

/* Between these two, `device` is current, and calls that allocate or wait leave alone a capture
 * that is under way on another stream. A thread that had no context ends with none. A device of -1
 * does nothing. There is nothing to close in a scope that is zeroed, or failed to open. */
typedef struct umi_gpu_scope {
    bool pushed_context, changed_device, changed_mode;
    int previous_device, previous_mode;
} umi_gpu_scope;
UMI_SHARED um_status umi_gpu_open(int device, umi_gpu_scope *scope);
UMI_SHARED void umi_gpu_close(const umi_gpu_scope *scope);

/* The two halves of opening, for a launch, which may neither allocate nor wait. The scope starts
 * zeroed, and the second may be repeated. */
UMI_SHARED um_status umi_gpu_enter(int device, umi_gpu_scope *scope);
UMI_SHARED void umi_gpu_spare_captures(umi_gpu_scope *scope);

/* Streams and events. A call that makes one does so only if it is still NULL. */

typedef struct CUevent_st *umi_event;

/* Whether work on the stream would go into a CUDA graph, or spoil the capture of one. */
UMI_SHARED um_status umi_gpu_capturing(um_stream stream, bool *capturing);
/* Fails if so, naming `what`. */
UMI_SHARED um_status umi_gpu_refuse_capture(um_stream stream, const char *what);

/* The thread's last error in each of the program's runtimes, where it may be that of a launch.
 * They stay in place. */
typedef struct umi_launch_errors {
    unsigned count, codes[7];
} umi_launch_errors;

umi_launch_errors umi_gpu_launch_errors(void);
const char *umi_gpu_error_text(unsigned error);

um_status umi_gpu_stream_id(um_stream stream, unsigned long long *id); /* never reused */
um_status umi_gpu_make_stream(um_stream *stream); /* one that has no order with any other */
void umi_gpu_destroy_stream(um_stream stream);
UMI_SHARED um_status umi_gpu_wait_stream(um_stream stream);
um_status umi_gpu_wait_device(void);

um_status umi_gpu_record(umi_event *event, um_stream stream);
um_status umi_gpu_follow(um_stream stream, umi_event event);
um_status umi_gpu_has_happened(umi_event event, bool *happened);
um_status umi_gpu_wait_event(umi_event event);
void umi_gpu_destroy_event(umi_event event);

/* Between any memory that CUDA knows and the host, in the stream's order. The second waits. */
um_status umi_gpu_start_copy(void *to, const void *from, size_t bytes, um_stream stream);
um_status umi_gpu_copy(void *to, const void *from, size_t bytes, um_stream stream);
um_status umi_gpu_start_zeroing(void *start, size_t bytes, um_stream stream);

/* Memory that no arena owns */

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
    size_t offset;  /* from its start, if CUDA says */
} umi_foreign;

um_status umi_gpu_inspect(const void *pointer, umi_foreign *foreign);
/* CUDA's number for the allocation or registration at an address, which no later one gets. It is 0
 * if there is none. Asking makes no context. */
uint64_t umi_gpu_allocation_id(const void *address);

/* Reserves exactly these addresses, if CUDA has them to spare. */
bool umi_gpu_reserve_at(void *start, size_t bytes);
void umi_gpu_unreserve(void *start, size_t bytes);

um_status umi_gpu_allocate_pinned(void **start, size_t bytes);
void umi_gpu_free_pinned(void *start);

/* The rest serves the memory kinds, and is built only with the kinds that call it. */

/* *seen_as is the address at which kernels reach the pages. */
um_status umi_gpu_register(void *start, size_t bytes, char **seen_as);
void umi_gpu_unregister(void *start);

/* Device memory with two reserved ranges of addresses, the windows, in each of which it may be
 * mapped. The second window follows the first. */
typedef struct umi_gpu_windows {
    char *start;
    size_t window_bytes;
    int device;
    unsigned long long handle;
    bool created, mapped[2], granted[2];
} umi_gpu_windows;

/* Starts zeroed, and must be destroyed after a failure too. `unit` is the least alignment. */
um_status umi_gpu_create_windows(umi_gpu_windows *windows, int device, size_t bytes, size_t unit);
void umi_gpu_destroy_windows(umi_gpu_windows *windows);
/* Both may be repeated, and go on where a failure stopped them. */
um_status umi_gpu_map_window(umi_gpu_windows *windows, size_t which);
um_status umi_gpu_unmap_window(umi_gpu_windows *windows, size_t which);

/* The core's own kernels, which changes.cu describes. They see three copies of a stretch of pages,
 * and a list in host memory. */
typedef enum umi_gpu_kernel { UMI_RETURN_CHANGES, UMI_FETCH_PAGES } umi_gpu_kernel;

enum { UMI_PAGES_PER_BLOCK = 8, UMI_COMPARED_BYTES = 512 };

typedef struct umi_gpu_pages {
    char *data, *twin, *host;
    uint32_t *list;
    size_t count;
} umi_gpu_pages;

um_status umi_gpu_launch(umi_gpu_kernel kernel, size_t blocks, umi_gpu_pages pages,
                         um_stream stream);

/* Memory that is attached to the host is not claimed by running kernels. */
um_status umi_gpu_allocate_managed(void **start, size_t bytes, bool attached_to_host);
void umi_gpu_free_managed(void *start);
um_status umi_gpu_attach(void *start, bool to_host, um_stream stream);

um_status umi_gpu_advise(const void *start, size_t bytes, um_advice advice, bool set,
                         um_place place);
um_status umi_gpu_prefetch(void **starts, size_t *sizes, size_t count, um_place place,
                           um_stream stream);
/* Lets the driver forget whole pages, and tells whether it has a way to. */
um_status umi_gpu_discard(void *start, size_t bytes, um_stream stream, bool *discarded);

#endif
