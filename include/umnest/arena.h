/* Arenas: memory whose pointers work on the host and on the GPU.
 *
 * The host leaves an arena alone between um_to_device and um_to_host. There, calls that allocate,
 * free or clone fail with UM_ERROR_ON_DEVICE, and um_read and um_write reach in. Arenas are
 * thread-safe: a move waits for the library's calls that are using the arena on other threads. */
#ifndef UMNEST_ARENA_H
#define UMNEST_ARENA_H

#include <umnest/base.h>

typedef struct um_arena um_arena;

typedef enum um_memory {
    UM_MEMORY_DEFAULT = 0, /* UMNEST_MEMORY, else the first below that the machine supports */
    UM_MEMORY_MANAGED = 1,
    UM_MEMORY_MIRRORED = 2,
    UM_MEMORY_PINNED = 3,
    UM_MEMORY_HOST = 4
} um_memory;

typedef enum um_direction {
    UM_DIRECTION_BOTH = 0,
    UM_DIRECTION_INPUT = 1, /* kernels only read it, so um_to_host brings nothing back */
    UM_DIRECTION_OUTPUT = 2 /* um_to_device zeroes all but tables, clones and containers */
} um_direction;

typedef enum um_place_kind {
    UM_PLACE_DEFAULT = 0, /* the arena's GPU */
    UM_PLACE_GPU = 1,     /* id is a CUDA device number */
    UM_PLACE_HOST = 2,
    UM_PLACE_NUMA = 3 /* id is an OS node number */
} um_place_kind;

typedef struct um_place {
    um_place_kind kind;
    int id;
} um_place;

static inline um_place um_at(um_place_kind kind, int id) {
    um_place place = {kind, id};
    return place;
}

/* Zero means default in every field. */
typedef struct um_arena_options {
    size_t size;      /* sizeof(um_arena_options) */
    const char *name; /* shown in messages and profiles; the first 63 bytes are kept */
    um_memory memory;
    um_direction direction;
    um_place device;        /* um_at(UM_PLACE_GPU, n) */
    size_t limit;           /* most bytes of slabs to hold; a slab is a multiple of 2 MiB */
    size_t reserve;         /* bytes to take at once and keep */
    uint64_t oversubscribe; /* nonzero lets a managed arena outgrow the GPU's free memory */
} um_arena_options;

typedef struct um_arena_stats {
    size_t size; /* set to sizeof(um_arena_stats) before the call */
    size_t allocations;
    size_t live_bytes; /* as requested, with the library's row tables */
    size_t peak_bytes; /* an estimate if threads have allocated at the same time */
    size_t slabs;
    size_t slab_bytes;
    size_t bookkeeping_bytes; /* ordinary host memory, clones' tables included */
    uint64_t bytes_to_device; /* copied or prefetched by moves so far */
    uint64_t bytes_to_host;
    uint64_t ignored_hints;
    const char *why_ignored; /* a static text on the latest ignored hint, or NULL */
    int numa_node;           /* where host pages are placed; -1 if nowhere in particular */
    int on_device;           /* 1 between the two moves */
} um_arena_stats;

/* NULL options are the defaults. When it chooses the GPU itself, it makes that GPU current. */
UM_API um_arena *um_arena_create(const um_arena_options *options);

/* Waits for the device and frees everything. NULL is ignored. */
UM_API void um_arena_destroy(um_arena *arena);

/* Waits for the device and frees every allocation, but keeps the slabs and arena-wide advice. */
UM_API um_status um_arena_reset(um_arena *arena);

/* Waits for the device, and gives back empty slabs other than the reserve, the room that blocks
 * keep to grow into, and the library kernels' scratch on the arena's GPU. Works on either side. */
UM_API um_status um_arena_trim(um_arena *arena);

/* The kind that the arena got; UM_MEMORY_DEFAULT for NULL. */
UM_API um_memory um_arena_memory(const um_arena *arena);

/* Its CUDA device, or -1 if your own kernels cannot reach it. */
UM_API int um_arena_device(const um_arena *arena);

UM_API um_status um_arena_get_stats(um_arena *arena, um_arena_stats *stats);

/* "managed", "mirrored", "pinned", "host", or "default" for anything else. */
UM_API const char *um_memory_name(um_memory memory);

/* UM_OK if an arena of this kind can be had on this CUDA device; otherwise um_error says why. */
UM_API um_status um_memory_available(um_memory memory, int device);

/* Aligned to 16 bytes. A size of zero gives a pointer that can be freed, so NULL is a failure. */
UM_API void *um_malloc(um_arena *arena, size_t bytes);

/* Zeroed, and aligned for any type of that size. */
UM_API void *um_calloc(um_arena *arena, size_t count, size_t size);

/* The alignment is a power of two. */
UM_API void *um_aligned_alloc(um_arena *arena, size_t alignment, size_t bytes);

/* Takes NULL or a block from the calls above, and promises an alignment of 16. */
UM_API void *um_realloc(um_arena *arena, void *pointer, size_t bytes);

/* Frees a block, or a whole array given its row table. NULL is ignored. */
UM_API um_status um_free(um_arena *arena, void *pointer);

/* Later work on the stream sees the data. Repeating a move never overwrites newer data. A failed
 * move is undone, but the values that an output arena would have zeroed may be lost. */
UM_API um_status um_to_device(um_arena *arena, um_stream stream);

/* Waits for the stream, and for any other that the arena was sent on; then the host may read. */
UM_API um_status um_to_host(um_arena *arena, um_stream stream);

/* Starts the copies of um_to_host after the stream's work, and does not wait. The arena stays on
 * the device until um_to_host, and no kernel may write to it meanwhile unless um_to_device is
 * called first. If the arena was sent on any other stream, um_to_host does all the copying. */
UM_API um_status um_start_to_host(um_arena *arena, um_stream stream);

/* These two copy between host memory and a range inside one allocation, after the stream's earlier
 * work, on either side. The arena stays where it is. Neither can be captured in a CUDA graph.
 *
 * um_read waits for the stream. `from` is in the arena. */
UM_API um_status um_read(um_arena *arena, void *to, const void *from, size_t bytes,
                         um_stream stream);

/* `to` is in the arena, and `from` is free on return. Later work on the stream sees the bytes, and
 * so does the host after um_to_host, even in an input arena. */
UM_API um_status um_write(um_arena *arena, void *to, const void *from, size_t bytes,
                          um_stream stream);

#endif
