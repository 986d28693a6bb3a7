/* What the files of this folder share: the table of a kind, and the state of a umi_memory. */
#ifndef UMNEST_MEMORY_KIND_H
#define UMNEST_MEMORY_KIND_H

#include "memory/memory.h"
#include "topology/topology.h"

#include <unistd.h>

typedef enum umi_towards { UMI_TO_HOST, UMI_TO_DEVICE } umi_towards;

/* When CUDA counts a backing against its GPU's free memory. */
typedef enum umi_charge { UMI_CHARGED_NEVER, UMI_CHARGED_AT_ONCE, UMI_CHARGED_ON_USE } umi_charge;

/* An entry that a kind has no use for is NULL. The device is current in each. */
typedef struct umi_kind {
    um_memory id;
    umi_charge charge;
    bool has_twin;                      /* a backing takes twice its size there */
    size_t state_bytes, state_per_unit; /* a backing's state, and more for each UMI_SLAB_UNIT */

    /* Why this GPU cannot serve, or NULL. A kind that needs no GPU has no such entry. */
    const char *(*obstacle)(const umi_gpu_abilities *gpu);
    /* Sets `base`, `allocation` and `misplaced`. The state starts zeroed, and a release follows a
     * failure too. */
    um_status (*acquire)(umi_backing *backing);
    void (*release)(umi_backing *backing);

    /* A move starts the copies, hands every backing over, then zeroes what an output arena skips.
     * A hand-over to the host comes after the copies have ended. */
    um_status (*copy)(const umi_range *ranges, size_t count, umi_towards to, um_stream stream);
    um_status (*hand_over)(umi_memory *memory, umi_towards to, um_stream stream);
    um_status (*zero)(const umi_range *range, um_stream stream);
    void (*abandon)(umi_range range, um_stream stream);
    void (*purge)(umi_range range);
    void (*protect)(umi_range range, bool forbids);
    /* For a kind that keeps a copy on each side: the host's, while the addresses show the other. */
    char *(*host_copy)(const umi_range *range);

    /* For the mirror that moves only changes. `select` narrows what a departure copies, and
     * `collect` takes the count of the bytes that copies to the host have carried. `mark` says that
     * the device's copy cannot be trusted. */
    um_status (*select)(umi_memory *memory, umi_ranges *ranges, um_stream stream);
    size_t (*collect)(umi_memory *memory);
    void (*mark)(umi_range range);

    um_status (*advise)(const void *start, size_t bytes, um_advice advice, bool set,
                        um_place place);
    um_status (*prefetch)(const umi_range *ranges, size_t count, um_place place, um_stream stream);
} umi_kind;

#define UMI_NOT_ON_NODE "host pages could not be bound to the GPU's NUMA node"
#define UMI_NOT_CONCURRENT "the GPU has no concurrent managed access"

extern const umi_kind umi_managed, umi_managed_in_turns, umi_mirrored, umi_mirrored_changes,
    umi_pinned, umi_host;

typedef struct umi_advice_set {
    bool read_mostly;
    um_place preferred; /* UM_PLACE_DEFAULT for none */
    uint64_t accessors; /* bit 0 is the host, bit n + 1 is GPU n */
} umi_advice_set;

enum { UMI_STAGES = 8 };

struct umi_memory {
    /* These never change. */
    umi_home home;
    const umi_kind *kind;
    umi_gpu_abilities gpu;
    int node; /* that host pages are put on, or -1 */
    bool oversubscribes;
    bool finds_changes; /* a return carries only those, whose size is known once it has ended */

    umi_backing *backings;
    bool retired;
    bool leaves_slabs; /* to the slab cache */
    atomic_size_t bookkeeping_bytes;
    _Atomic uint64_t crossed[2]; /* bytes, by umi_towards */
    _Atomic uint64_t ignored_hints;
    const char *_Atomic why_ignored;

    /* advice.c */
    umi_advice_set advice;    /* of all backings */
    bool moves_advise;        /* a move makes read-mostly what kernels only read */
    bool advice_is_unknown;   /* the user has given some, or CUDA has refused some */
    uint64_t range_accessors; /* every accessor that some range has had */

    bool node_refused;           /* managed.c: by CUDA, or as a recorded machine's */
    struct umi_tracker *tracker; /* mirrored.c: NULL unless Linux tracks the host's writes */

    struct {
        atomic_bool taken; /* by the thread that may use the rest */
        uint64_t count;
        void *buffer;
    } reads; /* exchange.c */

    /* Threads that queue work at once take this lock for the rest. */
    pthread_mutex_t stream_lock;
    um_stream prefetch_follower; /* advice.c: waits for the prefetches on every other stream */
    struct umi_stage *stages[UMI_STAGES]; /* exchange.c: streams have the first `stages_taken` */
    size_t stages_taken;
};

#define UMI_EACH_BACKING(memory, each)                                                             \
    for (umi_backing *each = (memory)->backings; each; each = each->next)

static inline umi_range umi_whole(umi_backing *backing) {
    return (umi_range){backing, backing->base, backing->bytes};
}

/* The whole units within a range, which may be none. */
static inline umi_range umi_whole_units(umi_range range, size_t unit) {
    const size_t before = umi_min(-(uintptr_t)range.start % unit, range.bytes);
    return (umi_range){range.backing, range.start + before, (range.bytes - before) / unit * unit};
}

/* The `zero` of a kind that has no second window on its memory. */
static inline um_status umi_zero_in_place(const umi_range *range, um_stream stream) {
    return umi_gpu_start_zeroing(range->start, range->bytes, stream);
}

static inline void umi_hint_ignored(umi_memory *memory, const char *why) {
    memory->ignored_hints++;
    memory->why_ignored = why;
}

static inline size_t umi_installed_bytes(void) {
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

/* budget.c. The first lowers the backing's size towards `least` when memory is short. */
um_status umi_budget_claim(umi_backing *backing, size_t least);
/* Releases a backing that has made its claim, even if it could not be acquired. */
void umi_backing_destroy(umi_backing *backing);
/* The host's memory, or the GPU's if that is less and has been claimed from. */
size_t umi_budget_total(int device);
/* Returns how many of these bytes had never been sent, if the kind is charged on use. */
size_t umi_budget_note_sent(const umi_ranges *ranges);

/* slab_cache.c. The first must come before a backing is built. The second tells whether it has
 * taken the backing over. The device is current. */
bool umi_slab_cache_take(umi_backing *backing);
bool umi_slab_cache_put(umi_backing *backing);

/* quarantine.c: for a backing that has just been released */
void umi_quarantine(const umi_backing *backing);

/* exchange.c: all exchanges have ended */
void umi_exchange_buffers_free(umi_memory *memory);

/* advice.c */
void umi_advice_inherit(umi_backing *backing); /* a new one, from all the others */
bool umi_advice_remove(umi_backing *backing);  /* false if some may be left */
void umi_advise_departure(umi_memory *memory, const umi_ranges *tables);

#endif
