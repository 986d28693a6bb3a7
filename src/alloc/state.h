/* The allocator's structs. The files build on each other in the order of the declarations below. */
#ifndef UMNEST_ALLOC_STATE_H
#define UMNEST_ALLOC_STATE_H

#include "alloc/alloc.h"

#include <assert.h>
#include <sys/queue.h>

#define UMI_SMALL_LIMIT ((size_t)16384)
enum {
    UMI_SLOT_CLASSES = 64,
    UMI_SPAN_CLASSES = 288,
    UMI_CACHES = 32, /* more threads than this share caches */
    UMI_FAVOURITES = 256,
    UMI_SLOT_UNIT = 16,
    UMI_FREE_SLOT = 0x8000,
    UMI_NO_SLOT = 0x7fff
};

typedef LIST_HEAD(umi_span_list, umi_span) umi_span_list;

/* The runs of one slot size that have room. Empty ones wait until their pages are wanted. */
typedef struct umi_bin {
    umi_span_list open, empty;
} umi_bin;

typedef struct umi_span {
    LIST_ENTRY(umi_span) link; /* in its list of free spans, or in its bin */
    struct umi_slab *slab;
    char *start;
    size_t bytes;
    size_t used;    /* a large allocation's size; for a run, the bytes that slots have reached */
    void *tag;      /* of a large allocation */
    uint32_t *pins; /* for each allocation; NULL while none has any */
    size_t pin_count;
    uint8_t role;

    /* The rest is zero unless it is a run. */
    uint16_t slot_bytes, slots, live_slots, first_free;
    uint32_t reciprocal;      /* 2^32 / slot_bytes, rounded up */
    void **tags;              /* for each slot; the same block holds `states` */
    _Atomic uint16_t *states; /* for each slot: its size, or UMI_FREE_SLOT and the next free slot */
    umi_bin *bin;
    struct umi_cache *cache; /* whose lock guards the run; NULL unless its role is plain */
} umi_span;

typedef struct umi_slab {
    umi_backing backing;
    struct umi_slab *next;
    bool reserved;                  /* kept even when empty */
    bool may_be_named;              /* by a late free, so it is not kept */
    _Atomic uint8_t *cache_numbers; /* for each page: the number of its run's cache, or 0 */
    umi_span **spans;               /* for each page; a free span marks only its first and last */
} umi_slab;

typedef struct umi_cache {
    atomic_bool locked;
    atomic_bool has_counts; /* that the allocator's totals lack; set while it has a favourite */
    bool open;              /* it is neither unused nor paused */
    unsigned number;        /* 1 + its index */
    umi_allocator *allocator;
    _Atomic uintptr_t last_thread;           /* to allocate under the lock */
    struct umi_favourite *_Atomic favourite; /* who may enter without it */
    uintptr_t streak_thread;                 /* who made the last `streak` calls under it */
    size_t streak;
    ptrdiff_t allocations, peak_bytes, live_bytes;
    umi_span *last_run; /* that a free was given a pointer into, or NULL */
    umi_bin bins[UMI_SLOT_CLASSES];
} umi_cache;

struct umi_allocator {
    void *owner;
    umi_memory *memory;
    size_t limit, reserve;
    umi_slab *slabs;
    size_t allocations, live_bytes, peak_bytes, slab_count, slab_bytes, bookkeeping_bytes;
    bool has_headroom;    /* some large allocation may have pages to grow into */
    unsigned cache_count; /* of those in use, which are the first */
    unsigned cache_pauses;
    umi_role_set roles_had; /* since it was cleared; a search for others is spared */
    umi_span_list free_spans[UMI_SPAN_CLASSES];
    umi_bin bins[UMI_ROLES][UMI_SLOT_CLASSES];    /* but for plain allocations, which caches have */
    umi_cache *_Atomic favouring[UMI_FAVOURITES]; /* the cache that each favourite enters */
    umi_cache caches[UMI_CACHES];
};

#define UMI_EACH_CACHE(allocator, cache)                                                           \
    for (umi_cache *cache = (allocator)->caches;                                                   \
         cache < (allocator)->caches + (allocator)->cache_count; cache++)

#define UMI_EACH_SPAN(allocator, span)                                                             \
    for (umi_span *span = umi_first_span((allocator)->slabs); span; span = umi_next_span(span))

/* Sizes */

/* Classes of 0 to 15 units, then eight to each doubling. */
static inline unsigned umi_class_of(size_t units) {
    unsigned shift = units < 16 ? 0 : 60 - (unsigned)__builtin_clzll(units);
    return 8 * shift + (unsigned)(units >> shift);
}

/* Even an empty allocation needs an address of its own. */
static inline size_t umi_room_for(size_t bytes) {
    return umi_max(bytes + umi_red_zone(), 1);
}

/* The room that an allocation needs in a slot, or 0 if it needs a span of its own. */
static inline size_t umi_slot_room(size_t bytes, size_t alignment) {
    size_t room = umi_round_up(umi_room_for(bytes), alignment);
    return bytes <= UMI_SMALL_LIMIT && room <= UMI_SMALL_LIMIT && alignment <= UMI_PAGE ? room : 0;
}

static inline unsigned umi_slot_class(size_t room) {
    return umi_class_of((room - 1) / UMI_SLOT_UNIT);
}

/* Slabs and spans */

static inline umi_slab *umi_slab_at(const umi_allocator *allocator, const void *pointer) {
    const umi_address_entry *entry = umi_address_entry_of(pointer);
    return entry && entry->owner == allocator->owner ? entry->slab : NULL;
}

static inline size_t umi_page_of(const umi_slab *slab, const void *pointer) {
    return ((uintptr_t)pointer - (uintptr_t)slab->backing.base) / UMI_PAGE;
}

/* NULL outside the slab, and inside a free span. */
static inline umi_span *umi_span_at(const umi_slab *slab, const void *pointer) {
    size_t page = umi_page_of(slab, pointer);
    return page < slab->backing.bytes / UMI_PAGE ? slab->spans[page] : NULL;
}

static inline umi_span *umi_span_after(const umi_span *span) {
    return umi_span_at(span->slab, span->start + span->bytes);
}

static inline umi_span *umi_first_span(const umi_slab *slab) {
    return slab ? slab->spans[0] : NULL;
}

static inline umi_span *umi_next_span(const umi_span *span) {
    umi_span *after = umi_span_after(span);
    return after ? after : umi_first_span(span->slab->next);
}

/* Slots. Changing one needs the lock of its run's cache, if there is one. */

/* A division, exact for offsets within a region. It is 0 in a large allocation. */
static inline uint32_t umi_slot_of(const umi_span *span, const char *pointer) {
    return (uint32_t)((uint64_t)(pointer - span->start) * span->reciprocal >> 32);
}

static inline char *umi_slot_start(const umi_span *run, uint32_t slot) {
    return run->start + (size_t)slot * run->slot_bytes;
}

static inline uint16_t umi_slot_state(const umi_span *run, uint32_t slot) {
    return slot < run->slots ? atomic_load_explicit(&run->states[slot], memory_order_relaxed)
                             : UMI_FREE_SLOT;
}

static inline void umi_slot_set_state(umi_span *run, uint32_t slot, size_t state) {
    atomic_store_explicit(&run->states[slot], (uint16_t)state, memory_order_relaxed);
}

static inline umi_bin *umi_bin_for(umi_allocator *allocator, umi_cache *cache, umi_role role,
                                   size_t slot_bytes) {
    return (cache ? cache->bins : allocator->bins[role]) + umi_slot_class(slot_bytes);
}

/* A run with room, or NULL. */
static inline umi_span *umi_bin_run(const umi_bin *bin) {
    return LIST_EMPTY(&bin->open) ? LIST_FIRST(&bin->empty) : LIST_FIRST(&bin->open);
}

static inline uint32_t umi_slot_take(umi_span *run, size_t bytes) {
    assert(run->live_slots < run->slots && bytes <= run->slot_bytes);
    if (run->live_slots == 0) {
        LIST_REMOVE(run, link);
        LIST_INSERT_HEAD(&run->bin->open, run, link);
    }
    uint32_t slot = run->first_free;
    if (slot == UMI_NO_SLOT) {
        slot = run->live_slots;
        run->used += run->slot_bytes;
    } else {
        run->first_free = umi_slot_state(run, slot) & UMI_NO_SLOT;
    }
    umi_slot_set_state(run, slot, bytes);
    if (++run->live_slots == run->slots)
        LIST_REMOVE(run, link);
    return slot;
}

static inline void umi_slot_put(umi_span *run, uint32_t slot) {
    assert(run->live_slots > 0 && !(umi_slot_state(run, slot) & UMI_FREE_SLOT));
    umi_slot_set_state(run, slot, UMI_FREE_SLOT | run->first_free);
    run->first_free = (uint16_t)slot;
    if (run->live_slots-- == run->slots)
        LIST_INSERT_HEAD(&run->bin->open, run, link);
    if (run->live_slots > 0)
        return;
    LIST_REMOVE(run, link);
    LIST_INSERT_HEAD(&run->bin->empty, run, link);
    run->used = 0; /* starting afresh hands the slots out in order */
    run->first_free = UMI_NO_SLOT;
}

/* address_map.c */
um_status umi_address_map_add(umi_slab *slab, void *owner);
void umi_address_map_remove(umi_slab *slab);

/* thread_caches.c. The first two ignore NULL. */
void umi_cache_lock(umi_cache *cache);
void umi_cache_unlock(umi_cache *cache);
umi_cache *umi_cache_of_this_thread(umi_allocator *allocator);
/* Brings the allocator's totals up to date. */
void umi_caches_report(umi_allocator *allocator);
/* Counts a change in a cache, whose lock it then needs, or given NULL in the totals. */
void umi_count(umi_allocator *allocator, umi_cache *cache, int allocations, size_t old_bytes,
               size_t new_bytes);

/* spans.c */
void umi_span_file(umi_allocator *allocator, umi_span *span); /* as free */
void umi_span_unfile(umi_span *span);
/* *span is NULL if no free span fits. */
um_status umi_span_take(umi_allocator *allocator, umi_role role, size_t bytes, size_t alignment,
                        umi_span **span);
bool umi_span_resize(umi_allocator *allocator, umi_span *span, size_t bytes);
/* Frees its pages whatever it holds, and returns the free span that they join. A run needs its
 * cache locked or paused. */
umi_span *umi_span_release(umi_allocator *allocator, umi_span *span);
size_t umi_run_table_bytes(umi_role role, size_t slots);
/* Makes a span a run in the cache, which may be NULL. It takes over `tables`. */
void umi_run_start(umi_allocator *allocator, umi_span *run, size_t slot_bytes, void **tables,
                   umi_cache *cache);
void umi_runs_release_empty(umi_allocator *allocator);

/* slabs.c */
/* Gives back the empty slabs, and adds one of at least `bytes`. `replaced` is the size of an
 * allocation that is about to move there. */
um_status umi_slab_add(umi_allocator *allocator, size_t bytes, size_t replaced, bool reserved);
void umi_slabs_remove_empty(umi_allocator *allocator);          /* but for the reserve */
void umi_slab_remove(umi_allocator *allocator, umi_slab *slab); /* which is empty */

#endif
