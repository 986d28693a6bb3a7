/* The table behind which each memory kind hides. Callers make the arena's device current. */
#ifndef UMNEST_SRC_MEMORY_H
#define UMNEST_SRC_MEMORY_H

#include "base/gpu.h"

#include <umnest/hints.h>

#define UMI_SLAB_UNIT ((size_t)2 << 20)
/* The largest CPU page in use, and the GPU's read-ahead region. Every slab is aligned to it. */
#define UMI_REGION ((size_t)64 << 10)

typedef enum umi_side { UMI_HOST, UMI_DEVICE } umi_side;

/* Where an arena lives. */
typedef struct umi_home {
    int device;          /* -1 for the host kind */
    int numa_node;       /* -1 if unknown */
    bool binds;          /* host pages should be put on that node */
    bool cannot_bind;    /* they should, but the node is that of a recorded machine */
    bool starts_on_host; /* the host is likely to fill a new slab */
    bool integrated;     /* the GPU has no memory but the host's */
    bool concurrent;     /* the host may touch managed memory while kernels run */
} umi_home;

typedef struct umi_backing {
    char *base;
    size_t bytes;
    void *state;    /* the kind's own */
    bool misplaced; /* the system would not bind it to the home's node */
} umi_backing;

typedef struct umi_range {
    umi_backing *backing;
    char *start;
    size_t bytes;
} umi_range;

/* All that the layers above know of a kind. An entry that a kind has no use for is NULL. */
typedef struct umi_kind {
    um_memory id;
    bool has_gpu;          /* kernels can reach it */
    bool takes_gpu_memory; /* so it counts against the GPU's budget */
    bool pages_on_demand;  /* a page needs memory only where and when it is used */
    bool has_two_copies;   /* its addresses show the host's copy or one GPU's, never both */

    /* Why this GPU cannot serve, or NULL. */
    const char *(*obstacle)(const umi_gpu_abilities *gpu);
    /* Fills in a backing whose `bytes` is set. */
    um_status (*acquire)(const umi_home *home, umi_backing *backing);
    void (*release)(umi_backing *backing);

    /* A move starts the copies, hands every slab over, then zeroes what an output arena skips.
     * A hand-over to the host comes after the copies have ended. */
    um_status (*copy)(const umi_home *home, const umi_range *ranges, size_t count, umi_side to,
                      um_stream stream);
    um_status (*hand_over)(const umi_home *home, umi_backing *backing, umi_side to,
                           um_stream stream);
    um_status (*zero)(const umi_home *home, const umi_range *range, um_stream stream);
    /* With two copies: where the host's is, while the addresses show the device's. */
    char *(*host_copy)(const umi_range *range);

    /* Sets *why to a static text if hints for this place cannot be honoured. */
    um_status (*hint_obstacle)(const umi_home *home, um_place place, const char **why);
    um_status (*advise)(const umi_range *range, um_advice advice, bool set, um_place place);
    um_status (*prefetch)(const umi_range *ranges, size_t count, um_place place, um_stream stream);
} umi_kind;

extern const umi_kind umi_managed, umi_mirrored, umi_pinned, umi_host;

/* Resolves UM_MEMORY_DEFAULT through UMNEST_MEMORY, which may leave it as it is. */
um_status umi_memory_requested(um_memory option, um_memory *memory);

/* The kind named, or for the default the first that `device`, -1 for none, supports. */
um_status umi_kind_for(um_memory memory, int device, const umi_kind **kind, umi_gpu_abilities *gpu);

#endif
