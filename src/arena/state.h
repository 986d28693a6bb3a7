/* An arena's bookkeeping, all of it outside the slabs.
 *
 * A slab is cut into spans of whole pages. A span is free, one large allocation, or a run of equal
 * slots for small allocations.
 *
 * Locks are taken in this order: a hold, `moving`, `lock`, then a lane's or a global one. */
#ifndef UMNEST_SRC_ARENA_STATE_H
#define UMNEST_SRC_ARENA_STATE_H

#include "arena/arena.h"
#include "arena/journey.h"
#include "arena/known.h"
#include "memory/memory.h"

#include <pthread.h>
#include <stdatomic.h>

#define UMI_PAGE ((size_t)4096)
#define UMI_SMALL_LIMIT ((size_t)16384)
enum {
    UMI_SMALL_CLASSES = 64,
    UMI_SPAN_CLASSES = 288,
    UMI_LANES = 32 /* more threads than this share lanes */
};

/* The runs of one slot size that have room. Empty ones wait until their pages are wanted. */
typedef struct umi_bin {
    struct umi_span *open, *empty;
} umi_bin;

typedef struct umi_span {
    struct umi_span *next, *previous; /* in its list of free spans, or in its bin */
    struct umi_slab *slab;
    char *start;
    size_t bytes;
    size_t used;  /* a large allocation's size; for a run, the bytes that slots have reached */
    void *link;   /* of a large allocation */
    void **links; /* per slot; for a run, its one side allocation */
    _Atomic uint16_t *states; /* per slot: the size requested, or a mark and the next free slot */
    umi_bin *bin;
    struct umi_lane *lane; /* whose lock guards this run; NULL if the arena's does */
    uint32_t reciprocal;   /* 2^32 / slot_bytes, rounded up */
    uint16_t slot_bytes;   /* 0 unless it is a run */
    uint16_t slots, live_slots, first_free;
    uint16_t lent_allocations;
    uint8_t role;
    bool advised;            /* its pages may carry other advice than the arena's */
    bool read_mostly_chosen; /* by the user or by an earlier move, so a move leaves that alone */
} umi_span;

typedef struct umi_slab {
    umi_backing backing;        /* first, so that a range leads back to its slab */
    bool reserved;              /* kept even when empty */
    _Atomic uint8_t *lane_tags; /* per page: 1 + the number of its run's lane, or 0 */
    bool *sent_regions;         /* per region: it has been on the GPU; see budget.c */
    umi_span *owners[];         /* per page; a free span marks only its first and last */
} umi_slab;

/* Sorted by address. */
typedef struct umi_slab_index {
    umi_slab **slabs;
    size_t count, capacity;
} umi_slab_index;

/* Small plain allocations for some of the threads: see lanes.c. */
typedef struct umi_lane {
    atomic_bool busy;       /* its lock */
    atomic_bool has_counts; /* that the arena's statistics lack */
    bool open;              /* calls may use it without the arena's lock */
    _Atomic(const void *) last_thread;
    umi_slab *recent_slab;
    ptrdiff_t allocations, live_bytes, peak_bytes;
    umi_bin bins[UMI_SMALL_CLASSES];
} umi_lane;

enum { UMI_ACCESSOR_BITS = 64 };

typedef struct umi_advice_set {
    bool read_mostly;
    um_place preferred; /* UM_PLACE_DEFAULT for none */
    uint64_t accessors; /* bit 0 is the host, bit n + 1 is GPU n */
} umi_advice_set;

typedef struct umi_pointers {
    void **items;
    size_t count, capacity;
} umi_pointers;

struct um_arena {
    atomic_bool on_device; /* first, for um_lists_push; while set, the spans do not change */
    umi_known known;       /* second, for the same reader */
    pthread_mutex_t lock;
    pthread_mutex_t moving; /* no CUDA copy is started under `lock` */
    atomic_size_t pins;     /* one is the user's, until um_arena_destroy */
    umi_journey journey;

    /* These never change. */
    const umi_kind *kind;
    umi_home home;
    um_direction direction;
    bool oversubscribe, takes_hints, strict;
    size_t limit;
    char name[64];

    /* `lock` guards these. */
    um_arena_stats stats;
    umi_slab_index index;
    size_t next_slab_bytes;
    bool has_headroom;     /* some large allocation may have pages to grow into */
    bool has_prefetched;   /* a hint's prefetch may still be running */
    umi_advice_set advice; /* of the whole arena */
    bool moves_advise;     /* a move makes read-mostly what kernels only read */
    bool has_range_advice;
    uint64_t range_accessors; /* every accessor that some range has had */
    umi_pointers late_frees;  /* of allocations given to a redirected free while on the device */
    unsigned lane_count;      /* of those in use, which are the first */
    unsigned lane_pauses;
    void *loans; /* see loans.c */
    size_t loan_count;
    umi_span *free_spans[UMI_SPAN_CLASSES];
    umi_bin bins[UMI_ROLES][UMI_SMALL_CLASSES]; /* but for plain allocations, which lanes have */

    um_arena *next_protected; /* see strict.c */
    umi_lane lanes[UMI_LANES];
};

/* Classes of 0 to 15 units, then eight to each doubling. */
static inline unsigned umi_class_of(size_t units) {
    unsigned shift = units < 16 ? 0 : 60 - (unsigned)__builtin_clzll(units);
    return 8 * shift + (unsigned)(units >> shift);
}

static inline void umi_list_push(umi_span **list, umi_span *span) {
    span->previous = NULL;
    span->next = *list;
    if (*list)
        (*list)->previous = span;
    *list = span;
}

static inline void umi_list_remove(umi_span **list, umi_span *span) {
    *(span->previous ? &span->previous->next : list) = span->next;
    if (span->next)
        span->next->previous = span->previous;
}

static inline bool umi_slab_contains(const umi_slab *slab, const void *pointer) {
    return (uintptr_t)pointer - (uintptr_t)slab->backing.base < slab->backing.bytes;
}

static inline size_t umi_page_of(const umi_slab *slab, const void *pointer) {
    return ((uintptr_t)pointer - (uintptr_t)slab->backing.base) / UMI_PAGE;
}

/* arena.c */
um_status umi_arena_present(const um_arena *arena);
um_status umi_fail_on_device(const um_arena *arena);

/* allocate.c */
um_status umi_free_under_lock(um_arena *arena, void *pointer);

/* redirect.c: needs the lock */
void umi_late_frees_run(um_arena *arena);

/* loans.c. The first needs the lock, and the second takes it. */
um_status umi_loans_permit_free(um_arena *arena, const umi_allocation *allocation);
um_status umi_loans_permit_move(um_arena *arena);

/* directory.c */
um_status umi_directory_add(const umi_backing *backing, um_arena *arena);
void umi_directory_remove(const umi_backing *backing);
/* Whether it points into a slab that was given back, and nothing has taken the slab's place. */
bool umi_directory_is_stale(const void *pointer);

/* slabs.c */
umi_slab *umi_slab_find(const umi_slab_index *index, const void *pointer);
/* Gives back the empty slabs, and adds one of at least `bytes`. `replaced` is the size of an
 * allocation that is about to move there. */
um_status umi_slab_add(um_arena *arena, size_t bytes, size_t replaced, bool reserved);
/* Gives back those that are empty and not reserved. */
um_status umi_slabs_trim(um_arena *arena);
/* The slab must be one free span. */
void umi_slab_remove(um_arena *arena, umi_slab *slab);

/* ranges.c */
typedef struct umi_ranges {
    umi_range *items;
    size_t count, capacity;
} umi_ranges;
/* Joins the last range if that is in the same slab and ends within `gap` bytes before. */
um_status umi_ranges_add(umi_ranges *ranges, umi_range range, size_t gap);
size_t umi_ranges_bytes(const umi_ranges *ranges);

/* transit.c: the steps of moves. They need `moving`, and the arena's device current. */
/* Waits for all work that may use the arena. This one needs no lock. */
um_status umi_transit_drain(const um_arena *arena);
/* From UMI_LEAVING to the device; a failure is undone. */
um_status umi_transit_send(um_arena *arena, um_stream stream);
/* Lists what a return must copy, and starts those copies. */
um_status umi_transit_plan_return(const um_arena *arena, umi_ranges *ranges);
um_status umi_transit_fetch(um_arena *arena, const umi_ranges *ranges, um_stream stream);
/* Gives the slabs to the host, after any copies that were started. */
um_status umi_transit_land(um_arena *arena, um_stream stream);
/* From UMI_UNSETTLED back to the device. `fetched` says that copies to the host were started. */
um_status umi_transit_resume(um_arena *arena, bool fetched, um_stream stream);

/* move.c: runs a step under `moving`, with the arena's device current and no view of it open */
typedef um_status umi_move_step(um_arena *arena, um_stream stream);
um_status umi_move_run(um_arena *arena, umi_move_step *step, um_stream stream);

/* view.c: ends UMI_SHOWN, on the terms of transit.c */
um_status umi_view_end(um_arena *arena);

/* budget.c: the count of all arenas' slabs on each GPU */
um_status umi_budget_claim(um_arena *arena, size_t least, size_t *bytes);
void umi_budget_return(um_arena *arena, size_t bytes);
void umi_budget_note_sent(um_arena *arena, const umi_ranges *ranges);
void umi_budget_forget_sent(um_arena *arena, const umi_slab *slab);

/* spans.c */
umi_span *umi_span_at(const umi_slab *slab, const void *pointer); /* NULL inside a free span */
umi_span *umi_span_after(const umi_span *span);
void umi_span_file(um_arena *arena, umi_span *span); /* as free */
void umi_span_unfile(um_arena *arena, umi_span *span);
/* *span is NULL if no free span fits. */
um_status umi_span_take(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                        umi_span **span);
bool umi_span_resize(um_arena *arena, umi_span *span, size_t bytes);
umi_span *umi_span_release(um_arena *arena, umi_span *span); /* the free span that now holds it */

/* pages.c */
/* Like umi_span_take, but it finds the pages, from a new slab if need be, or fails. */
um_status umi_pages_take(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                         size_t replaced, umi_span **span);
/* Frees the pages of empty runs, and those that allocations keep to grow into. */
void umi_pages_reclaim(um_arena *arena);

/* allocations.c */
void umi_allocations_clear(um_arena *arena);

/* advice.c. The library's own advice never fails: CUDA's refusal counts as an ignored hint. */
um_status umi_advice_start(um_arena *arena);
void umi_advice_apply(um_arena *arena, umi_slab *slab);
/* Gives pages about to be reused the advice of the whole arena. */
void umi_advice_renew(um_arena *arena, const umi_range *range);
/* Before the copies of a move, and after a return. Both take the lock. */
void umi_advice_depart(um_arena *arena);
void umi_advice_return(um_arena *arena);

/* hints.c */
void umi_hint_ignored(um_arena *arena, const char *why);
/* Fills in the default place, and counts the hint if it cannot be honoured. Needs the lock. */
um_status umi_hint_admit(um_arena *arena, um_place *place, bool *honoured);
um_status umi_hint_range(um_arena *arena, const void *pointer, size_t bytes,
                         umi_allocation *allocation, umi_range *range);

#endif
