/* Which bytes are taken: the allocator that cuts allocations from slabs.
 *
 * A slab is cut into spans of whole pages. A span is free, or is one large allocation, or is a run
 * of equal slots for small ones. All bookkeeping lives outside the slabs, so allocating touches no
 * page that may be on the GPU.
 *
 * An allocator's owner makes one call at a time, except where a declaration allows more. */
#ifndef UMNEST_ALLOC_ALLOC_H
#define UMNEST_ALLOC_ALLOC_H

#include "memory/memory.h"

#include <umnest/malloc.h>

/* What an allocation is for. Two roles never share a page, so each can be advised, sent or zeroed
 * by itself. A new role needs a row of umi_roles, and its place in the sets below. */
typedef enum umi_role {
    UMI_FREE,
    UMI_PLAIN,
    UMI_ELEMENTS, /* of an array */
    UMI_STORAGE,  /* of a container */
    UMI_CONTENTS, /* what the struct of a vector, lists or map points at */
    UMI_NODES,    /* of a heap */
    UMI_MATRIX_TABLE,
    UMI_RAGGED_TABLE,
    UMI_NESTED_TABLE,
    UMI_VECTOR,
    UMI_HEAP,
    UMI_LISTS,
    UMI_MAP,
    UMI_CLONE,
    UMI_ROLES
} umi_role;

/* Sets of roles, with a bit for each. */
typedef unsigned umi_role_set;
enum {
    UMI_LIVE_ROLES = (1 << UMI_ROLES) - 1 - (1 << UMI_FREE),
    /* An output arena zeroes these in place of sending them. */
    UMI_VALUE_ROLES = 1 << UMI_PLAIN | 1 << UMI_ELEMENTS,
    /* Kernels only read these. */
    UMI_TABLE_ROLES = 1 << UMI_MATRIX_TABLE | 1 << UMI_RAGGED_TABLE | 1 << UMI_NESTED_TABLE,
    UMI_CONTAINER_ROLES = 1 << UMI_VECTOR | 1 << UMI_HEAP | 1 << UMI_LISTS | 1 << UMI_MAP,
    UMI_CONTENT_ROLES = 1 << UMI_CONTENTS | 1 << UMI_NODES,
    /* These have a tag, one pointer that is kept outside the slabs: see arena/ownership.c. */
    UMI_TAGGED_ROLES = UMI_TABLE_ROLES | UMI_CONTENT_ROLES | 1 << UMI_MAP | 1 << UMI_CLONE
};

static inline bool umi_is_among(umi_role role, umi_role_set roles) {
    return roles >> role & 1;
}

typedef struct umi_role_words {
    const char *name;        /* completes "... is " */
    const char *how_to_free; /* completes "... is in ", where um_free must refuse; else NULL */
} umi_role_words;

extern const umi_role_words umi_roles[UMI_ROLES];

typedef struct umi_allocator umi_allocator;

typedef struct umi_allocation {
    char *start;
    size_t bytes; /* as requested */
    umi_role role;
    void **tag; /* NULL for a role without one */
    umi_backing *backing;
    struct umi_span *span;
} umi_allocation;

/* `owner` is what umi_owner_at gives for its slabs. `reserve` is bytes to keep when empty. */
um_status umi_allocator_create(umi_memory *memory, void *owner, size_t limit, size_t reserve,
                               umi_allocator **allocator);
/* Gives back the slabs. It must have been cleared. */
void umi_allocator_destroy(umi_allocator *allocator);
/* Frees every allocation, and keeps the slabs. But if plain allocations `may_be_named` later, their
 * slabs go, and their addresses are not used again. */
void umi_allocator_clear(umi_allocator *allocator, bool may_be_named);
/* Takes the reserve, unless it has it. */
um_status umi_allocator_reserve(umi_allocator *allocator);
/* Gives back the room that is kept for growth, and all empty slabs and pages but the reserve's. The
 * device is current, and has no work. */
void umi_allocator_trim(umi_allocator *allocator);
/* Fills in the figures of allocations and slabs, and adds its bookkeeping. */
void umi_allocator_report(umi_allocator *allocator, um_arena_stats *stats);
/* Counts everything afresh, and names the first invariant that is broken. */
um_status umi_allocator_verify(umi_allocator *allocator);
#define UMI_RULE(condition)                                                                        \
    UMI_TRY((condition) ? UM_OK                                                                    \
                        : UMI_FAIL(UM_ERROR_POINTER, "an arena's bookkeeping breaks the rule %s",  \
                                   #condition))

/* The tag starts as NULL. */
um_status umi_alloc_take(umi_allocator *allocator, umi_role role, size_t bytes, size_t alignment,
                         umi_allocation *allocation);
/* The live allocation whose room holds `pointer`, which may lie past the bytes requested. */
bool umi_alloc_find(const umi_allocator *allocator, const void *pointer,
                    umi_allocation *allocation);
/* Resizes an allocation where it is if it can, and otherwise moves its first `kept` bytes and its
 * tag to a new one, which *allocation then describes. A failure changes nothing. */
um_status umi_alloc_resize(umi_allocator *allocator, umi_allocation *allocation, size_t bytes,
                           size_t alignment, size_t kept);
/* False if another thread has freed it through a thread cache since it was found. */
bool umi_alloc_release(umi_allocator *allocator, const umi_allocation *allocation);

/* An allocation is busy while it has a pin, and must then be neither resized nor released. */
um_status umi_alloc_pin(const umi_allocation *allocation);
/* True if that was the last pin of an allocation whose release was put off. */
bool umi_alloc_unpin(const umi_allocation *allocation);
void umi_alloc_put_off_release(const umi_allocation *allocation);
bool umi_alloc_is_busy(const umi_allocation *allocation);

/* For a call that may yet fail. Once it has released what it took, the rewind gives back the slabs
 * that were added for it, and forgets the peak that it made. */
typedef struct umi_checkpoint {
    size_t slab_bytes, peak_bytes;
} umi_checkpoint;
umi_checkpoint umi_allocator_checkpoint(umi_allocator *allocator);
void umi_allocator_rewind(umi_allocator *allocator, const umi_checkpoint *checkpoint);

/* Moves *allocation, which starts zeroed, to the next live one of these roles, if there is one.
 * None may come or go meanwhile. */
bool umi_alloc_next(const umi_allocator *allocator, umi_role_set wanted,
                    umi_allocation *allocation);

/* Lists the bytes that allocations of these roles have reached, across free gaps of up to `gap`. */
um_status umi_alloc_list_ranges(const umi_allocator *allocator, umi_role_set wanted, size_t gap,
                                umi_ranges *ranges);

/* Thread caches serve small plain allocations to any thread at any time. They give NULL or false
 * for whatever they cannot do alone, errors included, and for everything while they are paused. */
void *umi_cache_allocate(umi_allocator *allocator, size_t bytes, size_t alignment, bool zeroed);
bool umi_cache_free(umi_allocator *allocator, void *pointer);
/* Short ways, for a thread that has had a cache to itself for a while. They pass all else on, with
 * the allocator's owner, so that no caller has to keep a frame. */
typedef um_status umi_free_function(um_arena *owner, void *pointer);
void *umi_cache_malloc_or(umi_allocator *allocator, size_t bytes, um_malloc_function_ *otherwise);
um_status umi_cache_free_or(umi_allocator *allocator, void *pointer, umi_free_function *otherwise);
/* These nest. */
void umi_caches_pause(umi_allocator *allocator);
void umi_caches_resume(umi_allocator *allocator);
/* In a forked child: closes the caches, whoever was inside. Only paused ones open again. */
void umi_caches_forget_threads(umi_allocator *allocator);

/* The address map leads from any address to its slab with no lock, so a redirected free, a signal
 * handler and a forked child may all ask. It has an entry for each region. */
typedef struct umi_address_entry {
    void *_Atomic owner;
    struct umi_slab *_Atomic slab; /* only the owner may follow it */
} umi_address_entry;

enum { UMI_LEAF_ENTRIES = 1 << 16, UMI_LEAVES = 1 << 16 }; /* 48 bits of address */
extern umi_address_entry *_Atomic umi_address_leaves[UMI_LEAVES];

static inline umi_address_entry *umi_address_entry_of(const void *pointer) {
    uintptr_t region = (uintptr_t)pointer / UMI_REGION, index = region / UMI_LEAF_ENTRIES;
    umi_address_entry *leaf = index < UMI_LEAVES ? umi_address_leaves[index] : NULL;
    return leaf ? &leaf[region % UMI_LEAF_ENTRIES] : NULL;
}

/* The owner of the allocator whose slab holds this address, or NULL. */
static inline void *umi_owner_at(const void *pointer) {
    umi_address_entry *entry = umi_address_entry_of(pointer);
    return entry ? atomic_load_explicit(&entry->owner, memory_order_acquire) : NULL;
}

/* Whether it points into a slab that was given back, and nothing has taken the slab's place. */
bool umi_address_is_stale(const void *pointer);

#endif
