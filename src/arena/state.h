/* An arena's bookkeeping, all of it outside the slabs.
 *
 * A slab is cut into spans of whole pages. A span is free, one large block, or a run of equal
 * slots for small blocks. */
#ifndef UMNEST_SRC_ARENA_STATE_H
#define UMNEST_SRC_ARENA_STATE_H

#include "arena/arena.h"
#include "arena/known.h"
#include "memory/memory.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define UMI_PAGE ((size_t)4096)
#define UMI_SMALL_LIMIT ((size_t)16384)
enum { UMI_SMALL_CLASSES = 64, UMI_SPAN_CLASSES = 288 };

typedef struct umi_span {
    struct umi_span *next, *previous; /* among free spans, or runs with room, of its class */
    struct umi_slab *slab;
    char *start;
    size_t bytes;
    size_t used;         /* a large block's size; for a run, the bytes that slots ever reached */
    void **links;        /* per slot; for a run, its one side allocation */
    uint16_t *states;    /* per slot: the size requested, or a mark and the next free slot */
    void *link;          /* of a large block */
    uint16_t slot_bytes; /* 0 unless it is a run */
    uint16_t live_slots, first_free;
    uint8_t role;
    bool advised; /* its pages may carry other advice than the arena's */
} umi_span;

typedef struct umi_slab {
    umi_backing backing;
    um_arena *arena;
    bool reserved;      /* kept even when empty */
    umi_span *owners[]; /* per page; a free span marks only its first and last */
} umi_slab;

/* Sorted by address. */
typedef struct umi_slab_index {
    umi_slab **slabs;
    size_t count, capacity;
} umi_slab_index;

typedef struct umi_advice_set {
    bool read_mostly;
    um_place preferred; /* UM_PLACE_DEFAULT for none */
    uint64_t accessors; /* bit 0 is the host, bit n + 1 is GPU n */
} umi_advice_set;

/* Guarded by `moving`. */
typedef struct umi_journey {
    bool device_is_newer; /* the data has reached the device */
    bool settled;         /* every slab is handed to the device */
    bool several_streams;
    um_stream stream; /* the first since the data was last on the host */
    pthread_t thread;
    umi_event arrival;
    size_t resident_bytes; /* of managed slabs, as far as moves tell */
} umi_journey;

struct um_arena {
    atomic_bool on_device; /* first, for um_lists_push; while set, the spans do not change */
    umi_known known;       /* second, for the same reader */
    pthread_mutex_t lock;
    pthread_mutex_t moving; /* taken before `lock`, which no CUDA move call is made under */
    atomic_size_t holders;  /* see holds.c */
    sem_t unheld;           /* posted when the last holder leaves a closed arena */
    const umi_kind *kind;
    umi_home home;
    um_direction direction;
    bool oversubscribe, takes_hints;
    size_t limit, next_slab_bytes;
    char name[64];
    um_arena_stats stats;
    umi_record *spare;
    umi_slab_index index;
    umi_journey journey;
    umi_advice_set advice; /* of the whole arena */
    bool has_range_advice;
    uint64_t range_accessors; /* every accessor that some range has had */
    umi_span *free_spans[UMI_SPAN_CLASSES];
    umi_span *open_runs[UMI_ROLES][UMI_SMALL_CLASSES];
};

/* Classes of 0 to 15 units, then eight to each doubling. */
static inline unsigned umi_class_of(size_t units) {
    unsigned shift = units < 16 ? 0 : 60 - (unsigned)__builtin_clzll(units);
    return 8 * shift + (unsigned)(units >> shift);
}

/* arena.c */
um_status umi_arena_present(const um_arena *arena);
um_status umi_fail_on_device(const um_arena *arena);

/* holds.c */
/* Fails where closing could wait for this very thread. */
um_status umi_holds_permit_move(const um_arena *arena);
/* Refuses new holds and waits for the present ones. Both need `moving`. */
void umi_holds_close(um_arena *arena);
void umi_holds_open(um_arena *arena);

/* slabs.c */
umi_slab *umi_slab_find(const umi_slab_index *index, const void *pointer);
um_arena *umi_arena_holding(const void *pointer);
/* Gives back the empty slabs, and adds one of at least `bytes`. */
um_status umi_slab_add(um_arena *arena, size_t bytes, bool reserved);
/* The slab must be one free span. */
void umi_slab_remove(um_arena *arena, umi_slab *slab);

/* budget.c: the count of all arenas' managed slabs on each GPU */
um_status umi_budget_claim(um_arena *arena, size_t least, size_t *bytes);
void umi_budget_return(um_arena *arena, size_t bytes);
void umi_budget_set_resident(um_arena *arena, size_t bytes);

/* spans.c */
void umi_list_push(umi_span **list, umi_span *span);
void umi_list_remove(umi_span **list, umi_span *span);
umi_span *umi_span_at(const umi_slab *slab, const void *pointer); /* NULL inside a free span */
umi_span *umi_span_after(const umi_span *span);
void umi_span_file(um_arena *arena, umi_span *span); /* as free */
void umi_span_unfile(um_arena *arena, umi_span *span);
/* *span is NULL if no free span fits. */
um_status umi_span_take(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                        umi_span **span);
bool umi_span_resize(um_arena *arena, umi_span *span, size_t bytes);
umi_span *umi_span_release(um_arena *arena, umi_span *span); /* the free span that now holds it */

/* blocks.c */
void umi_blocks_clear(um_arena *arena);
void umi_record_free(um_arena *arena, umi_record *record);

/* advice.c */
um_status umi_advice_start(um_arena *arena);
um_status umi_advice_apply(um_arena *arena, umi_slab *slab);
/* Gives pages about to be reused the advice of a new block of this role. */
um_status umi_advice_renew(um_arena *arena, const umi_range *range, bool stale, umi_role role);
void umi_hint_ignored(um_arena *arena, const char *why);
/* Fills in the default place, and counts the hint if it cannot be honoured. Needs the lock. */
um_status umi_hint_admit(um_arena *arena, um_place *place, bool *honoured);
um_status umi_hint_range(um_arena *arena, const void *pointer, size_t bytes, umi_block *block,
                         umi_range *range);

/* ranges.c */
typedef struct umi_ranges {
    umi_range *items;
    size_t count, capacity;
} umi_ranges;
/* Joins the last range if that is in the same slab and ends within `gap` bytes before. */
um_status umi_ranges_add(umi_ranges *ranges, umi_range range, size_t gap);
size_t umi_ranges_bytes(const umi_ranges *ranges);

/* move.c: waits for all work that may use the arena, whose device is current */
um_status umi_move_drain(const um_arena *arena);

#endif
