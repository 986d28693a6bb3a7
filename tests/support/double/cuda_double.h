/* Controls for a strict stand-in for the CUDA runtime. Link it instead of libcudart.
 *
 * - A call that CUDA forbids, or leaves undefined, fails and counts as a violation. A failure that
 *   a correct program can meet (no memory, no such ability, no driver) is not one.
 * - Stream work runs only when something waits for it, so a missing wait shows as stale data.
 *   Freeing is no wait: freeing or unmapping what pending work names is a violation.
 * - A copy reads its source when it runs, even if that is pageable memory.
 * - An access that would crash on hardware raises SIGSEGV.
 * - A range given to any call must lie within one allocation or mapping.
 *
 * Everything is thread-safe. */
#ifndef CUDA_DOUBLE_H
#define CUDA_DOUBLE_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CUDA_DOUBLE_MAX_GPUS = 16,
    CUDA_DOUBLE_POISON = 0xA5,           /* fills new and discarded memory... */
    CUDA_DOUBLE_POISON_LIMIT = 64 << 20, /* ...this far, so that huge allocations stay cheap */
    CUDA_DOUBLE_GRANULARITY = 2 << 20    /* of the VMM calls */
};

/* Machines. The first is the one that CUDA_DOUBLE_MACHINE names, or else the discrete one. */

typedef enum {
    CUDA_DOUBLE_DISCRETE,      /* "discrete": one cuda_double_discrete_gpu(0) */
    CUDA_DOUBLE_NO_CONCURRENT, /* "no-concurrent": the same without concurrent access */
    CUDA_DOUBLE_NO_MANAGED,    /* "no-managed": the same without managed memory */
    CUDA_DOUBLE_MULTI_GPU,     /* "multi-gpu": cuda_double_discrete_gpu(0) to (3) */
    CUDA_DOUBLE_NO_DRIVER      /* "no-driver" */
} cuda_double_machine;

typedef struct {
    char pci[16]; /* as "0000:34:00.0" */
    size_t total_bytes, free_bytes;
    int numa_node;    /* cudaDevAttrHostNumaId; may be -1 */
    int compute_mode; /* an enum cudaComputeMode; a prohibited GPU refuses a context */
    bool managed, concurrent, pageable, integrated, unified_addressing, can_map_host;
    bool vmm, vmm_host_numa, vmm_host; /* driver attributes 102, 141 and 145 */
} cuda_double_gpu;

/* A Linux discrete GPU on bus 0x10 * (index + 1) and node 0, with 3 GiB of 4 GiB free. It has
 * every ability but `pageable` and `integrated`. */
cuda_double_gpu cuda_double_discrete_gpu(int index);

/* Both drop all memory, work, counts, planned failures, and every thread's device, context and
 * last error. A count of 0 is a driver with no device. */
void cuda_double_reset(cuda_double_machine machine);
void cuda_double_reset_gpus(const cuda_double_gpu *gpus, int count);

/* Bit n allows host NUMA node n. After a reset all 64 are allowed. */
void cuda_double_set_numa_nodes(uint64_t mask);

/* Plays a driver before 12.2, which refuses the calls that take a location, until a reset. */
void cuda_double_age_driver(void);

/* What the program did since the last reset. */

size_t cuda_double_violations(void);
/* "call: reason", or "". The text lasts until this thread asks again. */
const char *cuda_double_last_violation(void);

/* Calls of one runtime or driver function, named without "_v2"; NULL counts them all. */
size_t cuda_double_calls(const char *name);

bool cuda_double_has_context(int device);

typedef struct {
    size_t managed, device, pinned; /* allocations */
    size_t handles, reservations, mappings, streams, events;
    size_t total; /* 0 when nothing leaked */
} cuda_double_objects;

cuda_double_objects cuda_double_outstanding(void);

/* Bytes as requested, of work that has run. Copies take managed memory for device memory. */
typedef struct {
    size_t copied_to_device, copied_to_host, prefetched_to_device, prefetched_to_host;
    size_t migrated_to_device; /* whole pages whose contents a prefetch had to send */
    size_t migrated_to_host;   /* the same, for prefetches and the host's faults */
    size_t host_faults;
    size_t blocked_prefetches; /* to the host, behind pending work: the driver makes them wait */
} cuda_double_traffic;

cuda_double_traffic cuda_double_moved(void);

/* Failures. */

/* The nth fallible call from now (1 is the next, 0 none) fails once, with no effect, as out of
 * memory. Not fallible: waits, calls that release something, entry-point look-ups, reads of the
 * thread's own state, and cudaSetDevice to a GPU that has its context. */
void cuda_double_fail_nth(size_t nth);
/* The same among all calls but cuCtxPopCurrent and those that work without a driver. */
void cuda_double_fail_any(size_t nth);
/* The next call of this name, fallible or not, fails once. `name` must last until then. */
void cuda_double_fail_named(const char *name, cudaError_t error);
/* Whether the failure planned last has happened. */
bool cuda_double_failure_fired(void);

/* Drops pending work. Until a reset, every call that uses a context or memory returns `error`. */
void cuda_double_raise_sticky(cudaError_t error);

/* Memory. */

typedef enum {
    CUDA_DOUBLE_NOWHERE,
    CUDA_DOUBLE_DEVICE,   /* id is the device */
    CUDA_DOUBLE_HOST,     /* id is 0 */
    CUDA_DOUBLE_HOST_NUMA /* id is the node */
} cuda_double_place_kind;

typedef struct {
    cuda_double_place_kind kind;
    int id;
} cuda_double_place;

typedef struct {
    bool managed;           /* if false, the rest is zero */
    cuda_double_place sent; /* by the last prefetch that has run */
    cuda_double_place preferred;
    bool read_mostly;
    bool accessed_by_host;
    uint32_t accessed_by_devices; /* bit n is device n */
    uint32_t resident_devices;    /* several hold a copy only under read_mostly */
    uint32_t charged_devices;     /* those that it has been on: each keeps the room */
    bool left_host;               /* the host has no copy, so its next access faults */
    bool host_read_only;          /* its next write faults, alone */
    bool discarded;               /* nobody has one */
    unsigned attachment;          /* cudaMemAttachGlobal, Host or Single */
} cuda_double_page;

cuda_double_page cuda_double_page_at(const void *address);

/* What a kernel's first read of a managed page does: it migrates, unless it prefers the host. */
void cuda_double_fault(const void *address, int device);

/* What the host's access to these bytes does. A fault brings the aligned 64 KiB, and widens to any
 * aligned power of two, up to 2 MiB, that is then over 51% on the host. */
void cuda_double_touch(const void *start, size_t bytes, bool writes);

/* Where the VMM handle now mapped at `address` was created; nowhere if there is none. */
cuda_double_place cuda_double_backing_at(const void *address);

/* A page of device memory, for cudaFree, that ends where this reservation starts. CUDA packs its
 * addresses so, but the double otherwise leaves gaps. */
void *cuda_double_allocate_before(void *reserved);

/* Whether the host could write `address` now. False for memory that is not the double's. */
bool cuda_double_host_can_access(const void *address);

/* Streams. */

typedef void cuda_double_kernel(void *argument);

/* Queues `kernel` as the current device would. It runs on the thread that waits for it, with that
 * device's view of the double's memory, and may make no CUDA call. Ordinary host memory stays
 * reachable. `argument` must last until then, and counts as memory that the work names. */
cudaError_t cuda_double_launch(cuda_double_kernel *kernel, void *argument, cudaStream_t stream);

bool cuda_double_stream_pending(cudaStream_t stream);

/* Captures the stream's work, in the global mode. The end queues that work, as one launch of the
 * graph would, and returns false if a call spoiled the capture. */
void cuda_double_begin_capture(cudaStream_t stream);
bool cuda_double_end_capture(void);

#endif
