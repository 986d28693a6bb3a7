/* Where an arena's bytes are: the memory kinds, the GPU's budget, and advice.
 *
 * A umi_memory is one arena's supply of one kind. It gives out backings, the ranges of addresses
 * behind slabs, and takes them from side to side. It does not know which of their bytes are in use.
 *
 * Its owner makes one call at a time, except where a declaration allows more. Calls that take a
 * stream need the device current. */
#ifndef UMNEST_MEMORY_MEMORY_H
#define UMNEST_MEMORY_MEMORY_H

#include "cuda/cuda.h"

#include <stdatomic.h>

#define UMI_PAGE ((size_t)4096)
/* The largest CPU page in use, and the GPU's read-ahead region. Every backing is aligned to it. */
#define UMI_REGION ((size_t)64 << 10)
/* A backing's size is a multiple of this. */
#define UMI_SLAB_UNIT ((size_t)2 << 20)

typedef struct umi_memory umi_memory;

/* What never changes about a umi_memory. */
typedef struct umi_home {
    um_memory kind;
    um_direction direction;
    int device;         /* -1 for the host kind */
    int numa_node;      /* -1 if unknown */
    bool one_processor; /* its addresses serve the host or this GPU in turn, and no other */
    bool pages_stay; /* on the device after a return, so the host pays for each that it touches */
    char name[64];   /* the arena's */
    bool copies;     /* moves do; kernels reach pinned and host memory where it is */
    bool returns_early; /* copies to the host can be queued without waiting for earlier work */
    bool chose_device;  /* the library did, and should make it current */
} umi_home;

typedef struct umi_backing {
    char *base;
    size_t bytes;
    /* The rest is this folder's own. */
    umi_memory *memory; /* NULL in the slab cache */
    struct umi_backing *next;
    const struct umi_kind *kind;
    int device, node;              /* as its memory has them */
    void *allocation;              /* what was allocated or registered; NULL once that is gone */
    void *state;                   /* the kind's */
    _Atomic uint16_t *page_advice; /* see advice.c; NULL if the kind takes none */
    umi_event prefetched;          /* follows every prefetch that a hint has started here */
    struct umi_account *account;   /* budget.c: the one that counts it, or NULL */
    bool *sent_regions;            /* budget.c: NULL unless it is charged on use */
    bool misplaced;                /* the system would not bind it to the node */
    unsigned forks;                /* slab_cache.c: how many came before it */
    const void *context;           /* slab_cache.c: CUDA's, in which it was made */
    uint64_t id;                   /* slab_cache.c: CUDA's, of the allocation */
} umi_backing;

typedef struct umi_range {
    umi_backing *backing;
    char *start;
    size_t bytes;
} umi_range;

typedef UMI_ARRAY_OF(umi_range) umi_ranges;

/* Joins the last range if that is in the same backing and ends within `gap` bytes before. */
um_status umi_ranges_add(umi_ranges *ranges, umi_range range, size_t gap);
size_t umi_ranges_bytes(const umi_ranges *ranges);

/* Chooses the GPU, the node and the kind. */
um_status umi_memory_create(const um_arena_options *options, umi_memory **memory);
/* Says that no range will be used again, so none needs recycling, and that its backings may go to
 * the slab cache. The device has no work, and has the backings if they are away. */
void umi_memory_retire(umi_memory *memory, bool is_away);
/* It must have no backings. NULL is ignored. */
void umi_memory_destroy(umi_memory *memory);
const umi_home *umi_memory_home(const umi_memory *memory);
/* Fills in the traffic and the hints, and adds its bookkeeping. Any thread may ask at any time. */
void umi_memory_report(const umi_memory *memory, um_arena_stats *stats);

/* Fills in a backing of `bytes`, or of as few as `least` when the GPU is short. */
um_status umi_backing_acquire(umi_memory *memory, size_t least, size_t bytes, umi_backing *backing);
/* Waits for the prefetches that hints have started on it, but for no other work. If someone may
 * still name its addresses, they are kept from being used again. */
void umi_backing_release(umi_backing *backing, bool may_be_named);
/* Gives the system the memory behind whole pages whose bytes nobody needs, in a kind that can. The
 * device is current, and has no work. */
void umi_memory_purge(umi_range range);

/* The slab cache has backings of destroyed arenas. Any thread may call these at any time. The first
 * tells whether there were any. */
UMI_SHARED bool umi_slab_cache_empty(void); /* NOLINT(readability-redundant-declaration) */
bool umi_slab_cache_holds(const void *address);

/* The steps of moves. After a failure, a return mends a departure, and the reverse. */

/* These three do nothing without a GPU, and any thread may call them. */
um_status umi_memory_refuse_capture(const umi_memory *memory, um_stream stream, const char *what);
um_status umi_memory_wait(const umi_memory *memory, um_stream stream);
um_status umi_memory_wait_for_all(const umi_memory *memory);

/* Starts copying the ranges in use, gives every backing to the device, and zeroes `zeroed` there.
 * It narrows `sent` to what has changed, if it can tell. Kernels only read `tables`. */
um_status umi_memory_send(umi_memory *memory, umi_ranges *sent, const umi_ranges *zeroed,
                          const umi_ranges *tables, um_stream stream);
/* Starts copying to the host. The device keeps the backings. */
um_status umi_memory_start_return(umi_memory *memory, const umi_ranges *ranges, um_stream stream);
/* Waits for the stream or for all, copies to the host, and lands. A profile shows it as `what`. */
um_status umi_memory_return(umi_memory *memory, const char *what, const umi_ranges *ranges,
                            bool waits_for_all, um_stream stream);
/* In place of the copies of a return, when no byte of any backing is needed any more. It waits. */
void umi_memory_abandon(umi_memory *memory, const umi_ranges *ranges, um_stream stream);
/* Gives the device its data again, after a return of these ranges or a landing. */
um_status umi_memory_resume(umi_memory *memory, const umi_ranges *fetched, um_stream stream);
/* Gives every backing to the host, after the stream's work, and waits for that. */
um_status umi_memory_land(umi_memory *memory, um_stream stream);
/* A landing that goes on past failures. False if the host still cannot reach its data. */
bool umi_memory_turn_back(umi_memory *memory, um_stream stream);

/* Makes the host's accesses fault, or work again, in a kind that can. The others ignore it. */
void umi_memory_protect(const umi_memory *memory, bool forbids);
void umi_range_protect(umi_range range, bool forbids);

/* A copy between a range and host memory, in the stream's order. Threads may overlap. */
typedef struct umi_exchange {
    const char *call; /* for messages */
    umi_range range;
    char *host;
    bool writes;       /* to the range */
    bool on_device;    /* the range is; in an input arena a write needs it to have arrived */
    bool host_is_lent; /* `host` is in an arena of one processor, so CUDA must not be given it */
    bool host_is_own;  /* `host` is in an arena, so it needs no test */
    um_stream stream;
} umi_exchange;

/* `host` is the caller's again on return. */
um_status umi_memory_exchange(umi_memory *memory, const umi_exchange *x);

/* Hints. One that cannot be honoured succeeds, and is counted. */

/* A NULL range stands for all backings, present and future. */
um_status umi_memory_advise(umi_memory *memory, const umi_range *range, um_advice advice, bool set,
                            um_place place);
/* Threads may overlap in this one, and with any call but a move or a release of these backings. */
um_status umi_memory_prefetch(umi_memory *memory, const umi_ranges *ranges, um_place place,
                              um_stream stream);

/* The library's own advice */
bool umi_memory_advises_tables(const umi_memory *memory); /* if not, a departure needs no list */
void umi_memory_advise_return(umi_memory *memory);

/* Takes from a range that has been freed whatever its last user left on it. */
void umi_memory_recycle(umi_range range);

/* If not, recycling would do nothing. Any thread may ask at any time. */
static inline bool umi_needs_recycling(umi_range range) {
    const _Atomic uint16_t *pages = range.backing->page_advice;
    if (!pages)
        return false;
    const size_t offset = (size_t)(range.start - range.backing->base);
    const _Atomic uint16_t *end = pages + (offset + range.bytes + UMI_PAGE - 1) / UMI_PAGE;
    for (pages += offset / UMI_PAGE; pages < end; pages++)
        if (atomic_load_explicit(pages, memory_order_relaxed))
            return true;
    return false;
}

#endif
