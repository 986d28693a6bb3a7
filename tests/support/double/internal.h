/* Shared by the double's files. Apart from cd_enter and cd_lock, everything here needs the lock. */
#ifndef CUDA_DOUBLE_INTERNAL_H
#define CUDA_DOUBLE_INTERNAL_H

#include "cuda_double.h"

#include <cuda.h>

/* calls.c: the lock, and what every call has in common. */

enum {
    CD_FALLIBLE = 1, /* cuda_double_fail_nth counts it */
    CD_STICKY = 2,   /* returns a sticky error */
    CD_CONTEXT = 4,  /* the same, and binds the current device's context */
    CD_DRIVER = 8,   /* leaves the runtime's last error alone */
    CD_OFFLINE = 16  /* works with no driver */
};

typedef struct {
    bool is_set, has_context;
    int device;
} cd_covered_context;

typedef struct {
    uint64_t generation;
    int device;
    bool has_context;
    cd_covered_context below; /* what cuCtxPopCurrent restores */
    cudaError_t last_error;
    enum cudaStreamCaptureMode capture_mode;
    uint64_t own_streams[CUDA_DOUBLE_MAX_GPUS];
} cd_thread;

int cd_lock(void);
void cd_unlock(const void *unused);
cudaError_t cd_enter(const char *name, unsigned traits);

/* Each holds the lock until the function returns. */
#define CD_LOCK() const int locked __attribute__((cleanup(cd_unlock), unused)) = cd_lock()
#define CD_ENTER_AS(result, name, traits)                                                          \
    const cudaError_t entered __attribute__((cleanup(cd_unlock))) = cd_enter(name, traits);        \
    if (entered)                                                                                   \
    return (result)entered
#define CD_ENTER(traits) CD_ENTER_AS(cudaError_t, __func__, traits)
#define CD_ENTER_DRIVER(name, traits) CD_ENTER_AS(CUresult, name, (traits) | CD_DRIVER)

/* The call in progress fails: innocently, or as a violation. */
void cd_note_failure(cudaError_t error);
void cd_note_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define CD_FAIL(error) (cd_note_failure(error), (error))
#define CD_REJECT(error, ...) (cd_note_violation(__VA_ARGS__), CD_FAIL(error))
#define CD_INVALID(...) CD_REJECT(cudaErrorInvalidValue, __VA_ARGS__)
#define CD_DRIVER_REJECT(error, ...) (cd_note_violation(__VA_ARGS__), (error))
#define CD_DRIVER_INVALID(...) CD_DRIVER_REJECT(CUDA_ERROR_INVALID_VALUE, __VA_ARGS__)

const char *cd_call_name(void); /* of the call in progress */
cd_thread *cd_this_thread(void);
uint64_t cd_new_id(void);
void *cd_zalloc(size_t count, size_t size);
/* For when the double itself cannot go on: no test result would be sound. */
_Noreturn void cd_abort(const char *why);
#define CD_REQUIRE(condition, why) ((condition) ? (void)0 : cd_abort(why))
void cd_calls_reset(void);

/* machine.c */

typedef struct {
    bool has_driver, has_old_driver;
    int count;
    cuda_double_gpu gpus[CUDA_DOUBLE_MAX_GPUS];
    bool has_context[CUDA_DOUBLE_MAX_GPUS];
    size_t retains[CUDA_DOUBLE_MAX_GPUS]; /* apart from the runtime's own */
    size_t allocated[CUDA_DOUBLE_MAX_GPUS], managed_resident[CUDA_DOUBLE_MAX_GPUS];
    uint64_t numa_nodes;
    cuda_double_objects objects;
    cuda_double_traffic traffic;
} cd_machine_state;

extern cd_machine_state cd_machine;

void cd_machine_from_environment(void);
bool cd_is_device(int device);
bool cd_is_numa_node(int node);
cudaError_t cd_bind_context(int device);
/* Takes or returns capacity. Managed pages never stand in the way, since they can be evicted. */
bool cd_charge(cuda_double_place place, size_t bytes);
void cd_refund(cuda_double_place place, size_t bytes);

/* devices.c */

/* The runtime and the driver number attributes alike. An unknown one is a violation. */
bool cd_device_attribute(int device, int attribute, int *value);
void cd_current_memory(size_t *free_bytes, size_t *total_bytes);

/* contexts.c */

CUresult cd_context_retain(CUcontext *context, CUdevice device);
CUresult cd_context_release(CUdevice device);
CUresult cd_context_push(CUcontext context);
CUresult cd_context_pop(CUcontext *context);
CUresult cd_context_memory(size_t *free_bytes, size_t *total_bytes);

/* queue.c: deferred work. */

typedef struct {
    uint64_t id;
    int device;
    bool legacy, blocking;
} cd_stream;

typedef struct cd_work cd_work;
struct cd_work {
    cd_work *next;
    uint64_t id, awaited;
    cd_stream stream;
    void (*run)(const cd_work *work); /* NULL for a mere marker */
    cuda_double_kernel *kernel;
    void *target;
    const void *source;
    size_t bytes, *tally;
    cuda_double_place place;
    unsigned attachment;
    int fill;
    char *twin; /* this and the rest are for core_kernels.c */
    uint32_t *list;
    size_t pages, blocks;
};

uint64_t cd_enqueue(cd_work work);
void cd_finish(uint64_t work_id);
void cd_finish_stream(cd_stream stream);
void cd_finish_device(int device);
const cd_work *cd_pending(void);
bool cd_work_names(const void *start, size_t bytes);
void cd_queue_reset(void);

/* streams.c */

/* The first is for a call that uses the stream, which a capture may forbid. */
cudaError_t cd_find_stream(cudaStream_t handle, cd_stream *stream);
cudaError_t cd_look_up_stream(cudaStream_t handle, cd_stream *stream);
void cd_streams_reset(void);

/* capture.c */

cudaError_t cd_capture_admit_call(const char *name);
cudaError_t cd_capture_admit_stream(const char *name, const cd_stream *stream);
bool cd_capture_takes(const cd_work *work);
void cd_capture_reset(void);

/* regions.c: allocations and VMM mappings. */

typedef enum { CD_MANAGED, CD_DEVICE, CD_PINNED, CD_MAPPING, CD_REGISTERED } cd_region_kind;

enum { CD_HOST = CUDA_DOUBLE_MAX_GPUS }; /* a viewer, beside the devices */

typedef struct cd_region cd_region;
struct cd_region {
    cd_region *next;
    cd_region_kind kind;
    uint64_t id;
    int device;  /* whose context made it */
    char *start; /* what the program was given */
    size_t bytes;
    char *first_page;
    size_t page_bytes;
    char *alias; /* of first_page: never protected, and never poisoned by a sanitizer */
    int backing; /* its memory file, if it keeps that open */
    bool keeps_backing;
    bool is_in_padding; /* of a reservation, which gets the addresses back */
    int protection;
    cuda_double_place place; /* of the backing; for managed memory, the allocating device */
    bool write_combined;     /* pinned */
    int grants[CD_HOST + 1]; /* mapping: each viewer's protection */
    uint64_t handle;
    cuda_double_page *pages; /* managed */
    unsigned attachment, first_attachment;
    uint64_t attached_stream;
};

size_t cd_page_size(void);
bool cd_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes);
bool cd_within(const void *inner, size_t inner_bytes, const void *outer, size_t outer_bytes);
/* Inaccessible addresses: fresh ones, or in place of what is at `address`. */
char *cd_reserve(void *address, size_t bytes);
/* A poisoned memory file. Drop it only when nothing maps it. */
int cd_new_backing(size_t bytes);
void cd_drop_backing(int file, size_t bytes);
void cd_poison(void *start, size_t bytes);
cd_region *cd_region_map(cd_region region, int backing);
/* Notes pages of the program's own, which stay its to protect. */
void cd_region_adopt(char *start, size_t bytes);
cd_region *cd_region_allocate(cd_region_kind kind, size_t bytes, cuda_double_place place);
void cd_region_destroy(cd_region *region);
bool cd_takes_device_memory(cd_region_kind kind, cuda_double_place place);
cd_region *cd_regions(void);
cd_region *cd_region_at(const void *address);
/* The double's own way to `address`; ordinary memory is returned as it is. */
void *cd_alias(const void *address);

/* access.c: who may touch what. */

int cd_protection(const cd_region *region, int viewer);
void cd_show_host_view(void);
bool cd_inside_kernel(void);

/* managed.c and attach.c */

void cd_detach_stream(cd_stream stream);
/* A device keeps the room of a page that has left it, until the page is freed. */
void cd_free_page(cuda_double_page *page);

/* memory.c */

CUresult cd_pointer_attributes(unsigned count, CUpointer_attribute *names, void **values,
                               CUdeviceptr address);

/* core_kernels.c */

CUresult cd_library_load(CUlibrary *library, const void *code, CUjit_option *jit_options,
                         void **jit_values, unsigned jit_count, CUlibraryOption *options,
                         void **values, unsigned count);
CUresult cd_library_kernel(CUkernel *kernel, CUlibrary library, const char *name);
CUresult cd_launch_kernel(CUfunction function, unsigned blocks, unsigned blocks_y,
                          unsigned blocks_z, unsigned threads, unsigned threads_y,
                          unsigned threads_z, unsigned shared_bytes, CUstream stream,
                          void **arguments, void **extra);

/* vmm.c */

CUresult cd_mem_granularity(size_t *granularity, const CUmemAllocationProp *prop,
                            CUmemAllocationGranularity_flags option);
CUresult cd_mem_reserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                        unsigned long long flags);
CUresult cd_mem_address_free(CUdeviceptr address, size_t bytes);
CUresult cd_mem_create(CUmemGenericAllocationHandle *id, size_t bytes,
                       const CUmemAllocationProp *prop, unsigned long long flags);
CUresult cd_mem_release(CUmemGenericAllocationHandle id);
CUresult cd_mem_map(CUdeviceptr address, size_t bytes, size_t offset,
                    CUmemGenericAllocationHandle id, unsigned long long flags);
CUresult cd_mem_unmap(CUdeviceptr address, size_t bytes);
CUresult cd_mem_set_access(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants,
                           size_t count);
/* The allocation that holds a region: for a mapping, its whole reservation. */
void cd_outer_range(const cd_region *region, CUdeviceptr *start, size_t *bytes);
bool cd_is_reserved(const void *address);
void cd_vmm_reset(void);

/* Location types, alike in the runtime and the driver. Older headers lack some names. */
enum { CD_AT_DEVICE = 1, CD_AT_HOST, CD_AT_HOST_NUMA, CD_AT_HOST_NUMA_CURRENT };

#endif
