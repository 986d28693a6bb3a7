/** @file
 * Arenas: memory whose pointers work on the host and on the GPU.
 *
 * The host leaves an arena alone between um_to_device() and um_to_host(). During that time,
 * calls that allocate, free or clone fail with UM_ERROR_ON_DEVICE, while um_read() and
 * um_write() still work.
 *
 * Any thread may make any call. A move waits for the library's calls that are using the arena on
 * other threads, except for pushes to containers and for inserts and adds to maps.
 *
 * Up to 32 threads allocate up to 16 KiB without waiting for each other, and each keeps up to 64
 * KiB for every size that it has used. The first time that a thread needs the allocations of one
 * that has worked alone, `membarrier` can take about 20 ms. A forked child may use arenas of the
 * host kind only. The library can be unloaded once its arenas are destroyed.
 *
 * On a stream that is being captured, only a repeated um_to_device() is allowed, and it adds
 * nothing to the graph. Calls that wait for the whole GPU are refused during any capture that they
 * can see, and spoil one on a non-blocking stream. They are a reset, a trim, a check or an audit on
 * the device, um_wait() after a library kernel, and um_to_host() after moves on several streams.
 * um_arena_destroy() spoils any capture. */
#ifndef UMNEST_ARENA_H
#define UMNEST_ARENA_H

#include <umnest/base.h>

/** Owns a few large slabs of memory, and cuts allocations from them. */
typedef struct um_arena um_arena;

/** The kind of memory that an arena holds. */
typedef enum um_memory {
    UM_MEMORY_DEFAULT = 0,  /**< `UMNEST_MEMORY`, or else the first below that the machine has. */
    UM_MEMORY_MANAGED = 1,  /**< CUDA's managed memory, which a move prefetches. */
    UM_MEMORY_MIRRORED = 2, /**< Host pages and device memory, in turn at the same addresses. */
    UM_MEMORY_PINNED = 3,   /**< Host memory that kernels reach over the bus. */
    UM_MEMORY_HOST = 4      /**< Ordinary memory. The library's kernels run on the CPU. */
} um_memory;

/** Which way an arena's values travel.
 *
 * While an output arena is on the host, it refuses values from an import, an export, a pull,
 * um_read() or um_write(). A library kernel's own move zeroes it only if it has not been on the
 * device since it was made or reset. */
typedef enum um_direction {
    UM_DIRECTION_BOTH = 0,   /**< Everything goes to the device and comes back. */
    UM_DIRECTION_INPUT = 1,  /**< Kernels only read it, so um_to_host() brings nothing back. */
    UM_DIRECTION_OUTPUT = 2, /**< um_to_device() zeroes all but tables, clones and containers. */
    UM_DIRECTION_CHANGES = 3 /**< The results of the first, at the cost of what changed. */
} um_direction;

/** What a um_place names. */
typedef enum um_place_kind {
    UM_PLACE_DEFAULT = 0, /**< The arena's GPU. */
    UM_PLACE_GPU = 1,     /**< The GPU whose CUDA device number is `id`. */
    UM_PLACE_HOST = 2,    /**< The host. */
    UM_PLACE_NUMA = 3     /**< The NUMA node that the operating system numbers `id`. */
} um_place_kind;

/** A GPU, the host or a NUMA node. Make one with um_at(). */
typedef struct um_place {
    um_place_kind kind; /**< What is named. */
    int id;             /**< The number of the GPU or the node. */
} um_place;

/** Makes a place, such as `um_at(UM_PLACE_GPU, 1)`. */
static inline um_place um_at(um_place_kind kind, int id) {
    um_place place = {kind, id};
    return place;
}

/** Options for um_arena_create(). Start from UM_INIT(); zero is the default in every field. */
typedef struct um_arena_options {
    size_t size;            /**< `sizeof(um_arena_options)`. */
    const char *name;       /**< For messages and profiles: 63 bytes, control characters as `?`. */
    um_memory memory;       /**< The kind. One that is named and cannot be had is an error. */
    um_direction direction; /**< Which way the values travel. */
    um_place device;        /**< `um_at(UM_PLACE_GPU, n)` chooses a GPU. */
    size_t limit;           /**< The most bytes of slabs to hold. A slab is a multiple of 2 MiB. */
    size_t reserve;         /**< Bytes to take at once and keep. */
    uint64_t oversubscribe; /**< Nonzero lets a managed arena outgrow the GPU's free memory. */
} um_arena_options;

/** What um_arena_get_stats() reports. Start from UM_INIT(). */
typedef struct um_arena_stats {
    size_t size;              /**< `sizeof(um_arena_stats)`, set by the caller. */
    size_t allocations;       /**< The number of live allocations. */
    size_t live_bytes;        /**< Their bytes as requested, with the library's row tables. */
    size_t peak_bytes;        /**< The highest `live_bytes`; an estimate if threads overlap. */
    size_t slabs;             /**< The number of slabs. */
    size_t slab_bytes;        /**< Their total size. */
    size_t bookkeeping_bytes; /**< Ordinary host memory, clones' tables included. */
    uint64_t bytes_to_device; /**< Sent to the GPU so far, by moves and by um_write(). */
    uint64_t bytes_to_host;   /**< Brought back so far, by moves and by um_read(). */
    uint64_t ignored_hints;   /**< The number of hints that could not be honoured. */
    const char *why_ignored;  /**< A static text on the latest of those, or NULL. */
    int numa_node;            /**< Where host pages are placed; -1 if nowhere in particular. */
    int on_device;            /**< 1 between the two moves. */
} um_arena_stats;

/** Makes an empty arena, or returns NULL.
 *
 * NULL options are the defaults. When the call chooses the GPU itself, it makes that GPU
 * current.
 *
 * An arena refuses to outgrow its GPU's free memory, counting all of the process's arenas there, or
 * an integrated GPU's total. The count is an estimate while prefetches are pending, and for pages
 * that kernels fault in. */
UM_API um_arena *um_arena_create(const um_arena_options *options);

/** Waits for the device, and frees the arena with all that is in it.
 *
 * NULL is ignored. While another arena or library still borrows from it, the freeing is put off
 * until the last borrower is gone.
 *
 * Later arenas of the same kind and GPU reuse up to 32 slabs, of at most 512 MiB and 1/32 of the
 * GPU's and the host's memory in all. They go at any trim, or when the library runs out of memory.
 * An arena leaves none if it took your advice, moves only changes, may oversubscribe, is managed
 * and on the device, or runs under a sanitizer or Valgrind. */
UM_API void um_arena_destroy(um_arena *arena);

/** Waits for the device, and frees every allocation.
 *
 * Arena-wide advice is kept, and so are the slabs, but for those with redirected allocations. */
UM_API um_status um_arena_reset(um_arena *arena);

/** Waits for the device, and gives back memory that is not in use.
 *
 * That is the empty slabs and free pages outside the reserve, the room that allocations keep to
 * grow into, the slabs that destroyed arenas have left, and the scratch memory of the library's
 * kernels on the arena's GPU. It works on either side.
 *
 * A mirrored or pinned slab goes only when it is empty. A managed one gives back its free ranges of
 * 2 MiB, with CUDA 13. */
UM_API um_status um_arena_trim(um_arena *arena);

/** The kind of memory that the arena got, or UM_MEMORY_DEFAULT for NULL. */
UM_API um_memory um_arena_memory(const um_arena *arena);

/** The arena's CUDA device, or -1 if your own kernels cannot reach the arena. */
UM_API int um_arena_device(const um_arena *arena);

/** Fills `stats`, whose `size` must be set. It works on either side. */
UM_API um_status um_arena_get_stats(um_arena *arena, um_arena_stats *stats);

/** Looks through the arena's live allocations for addresses that a kernel cannot reach.
 *
 * It needs no shape, and fails with the first and their number. A number, or bytes that were never
 * set, can look like such an address. An arena on the device is treated as by um_check(). */
UM_API um_status um_arena_audit(um_arena *arena);

/** A sentence that says what any address is. It lasts until this thread's next such call.
 *
 * It reads nothing there, calls no CUDA and cannot hang, so a debugger may call it. */
UM_API const char *um_describe(const void *address);

/** A kind's name: "managed", "mirrored", "pinned", "host", or "default" for anything else. */
UM_API const char *um_memory_name(um_memory memory);

/** UM_OK if an arena of this kind can be had on this CUDA device. Otherwise um_error() says why. */
UM_API um_status um_memory_available(um_memory memory, int device);

/** Allocates `bytes`, uncleared and aligned to 16.
 *
 * A size of zero gives a pointer that can be freed, so NULL always means failure.
 *
 * A request is at most 128 TiB. Up to 16 KiB it is rounded up by at most 16 bytes or an eighth, and
 * takes 2 bytes of bookkeeping. A larger one is rounded up to 4 KiB. */
UM_API void *um_malloc(um_arena *arena, size_t bytes);

/** Allocates `count` zeroed elements of `size` bytes, aligned for any type of that size. */
UM_API void *um_calloc(um_arena *arena, size_t count, size_t size);

/** Allocates `bytes`, uncleared. `alignment` is a power of two, at most 1 GiB. */
UM_API void *um_aligned_alloc(um_arena *arena, size_t alignment, size_t bytes);

/** Resizes an allocation, as `realloc` does. The result is aligned to 16.
 *
 * `pointer` is NULL, or came from um_malloc(), um_calloc(), um_aligned_alloc() or this call.
 * After a failure it is still valid.
 *
 * Growth in small steps takes linear time. Shrinking may change the address too. */
UM_API void *um_realloc(um_arena *arena, void *pointer, size_t bytes);

/** Frees an allocation, a whole array given its row table, or a whole container.
 *
 * NULL is ignored. A pointer that does not start a live allocation of this arena is an error. */
UM_API um_status um_free(um_arena *arena, void *pointer);

/** Moves the arena to its GPU, so that later work on the stream sees the data.
 *
 * Repeating a move never overwrites newer data. A failed move is undone, but the values that an
 * output arena would have zeroed may be lost. */
UM_API um_status um_to_device(um_arena *arena, um_stream stream);

/** Waits until the arena's move has ended, so that kernels on any stream may use it.
 *
 * It serves runtimes with streams of their own, such as OpenMP's and OpenACC's. If the library has
 * queued kernels, writes or a return for the arena since, it waits for the whole GPU, as the next
 * um_to_host() does in any case. It reports failed kernels as um_to_host() does. */
UM_API um_status um_wait(um_arena *arena);

/** Brings the arena back, so that the host may use it.
 *
 * It waits for the stream, and for any other that the arena was sent on. With the arena back, it
 * fails if a launch on this thread has failed since the move and nobody collected CUDA's error. */
UM_API um_status um_to_host(um_arena *arena, um_stream stream);

/** Starts the copies of um_to_host() after the stream's work, and does not wait.
 *
 * The arena stays on the device until um_to_host(). No kernel may write to it meanwhile, unless
 * um_to_device() is called first. If the arena was sent on any other stream, or its pages migrate
 * on demand, um_to_host() does all the copying. */
UM_API um_status um_start_to_host(um_arena *arena, um_stream stream);

/** Copies `bytes` from the arena to host memory, after the stream's work, and waits for that.
 *
 * The range at `from` must lie inside one live allocation. The call works on either side, and
 * leaves the arena where it is. It reports a failed launch as um_to_host() does. It cannot be
 * captured in a CUDA graph. */
UM_API um_status um_read(um_arena *arena, void *to, const void *from, size_t bytes,
                         um_stream stream);

/** Copies `bytes` from host memory into the arena, after the stream's earlier work.
 *
 * The range at `to` must lie inside one live allocation, and `from` may be reused on return.
 * Later work on the stream sees the bytes. So does the host after um_to_host(), even in an input
 * arena. An output arena takes values only on the device. Otherwise the call works on either side,
 * and leaves the arena where it is. It cannot be captured in a CUDA graph.
 *
 * On a managed or mirrored arena that is on the device, it copies up to 64 KiB aside and does not
 * wait. It waits for the stream otherwise, and if `from` is pinned or managed, 64 KiB of writes are
 * still queued, or eight other streams have written since the move. A stream that the arena was not
 * sent on waits for that move, but not for the kernels after it. */
UM_API um_status um_write(um_arena *arena, void *to, const void *from, size_t bytes,
                          um_stream stream);

/** @cond */
/* nvcc links a static CUDA runtime by default, which has a last error of its own. So each program
 * or library that has a CUDA file tells umnest where to look for its failed launches. */
struct um_redirection_;
typedef struct um_runtime_ {
    void (*peek_at_last_error)(void); /* cudaPeekAtLastError, whose type needs CUDA's headers */
    struct um_redirection_ *(*redirection_of_thread)(void); /* NULL without umnest::malloc */
    size_t files;
    struct um_runtime_ *next;
} um_runtime_;

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
/* Weak, since a file may use the headers without the library. */
UM_API __attribute__((weak)) void um_watch_runtime_(um_runtime_ *runtime, bool watches);
UM_API __attribute__((weak)) struct um_redirection_ *um_redirection_of_thread_(void);
__attribute__((weak, visibility("hidden"))) um_runtime_ um_own_runtime_ = {
    (void (*)(void))cudaPeekAtLastError, um_redirection_of_thread_, 0, NULL};

__attribute__((constructor)) static void um_start_watching_(void) {
    if (um_watch_runtime_)
        um_watch_runtime_(&um_own_runtime_, true);
}

__attribute__((destructor)) static void um_stop_watching_(void) {
    if (um_watch_runtime_)
        um_watch_runtime_(&um_own_runtime_, false);
}
#else
UM_API void um_watch_runtime_(um_runtime_ *runtime, bool watches);
#endif
/** @endcond */

#endif
