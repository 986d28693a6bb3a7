/* What the layers above ask of an arena. */
#ifndef UMNEST_SRC_ARENA_H
#define UMNEST_SRC_ARENA_H

#include "arena/holds.h"
#include "arena/roles.h"
#include "base/sizes.h"

#include <umnest/hints.h>

/* Host-side state of an allocation. Each is one malloc, and the arena frees it with the
 * allocation. */
typedef struct umi_record {
    void (*free_allocations)(um_arena *arena,
                             struct umi_record *record); /* the others that it owns */
    um_status (*require_unlent)(um_arena *arena, struct umi_record *record); /* of those others */
    void (*free_memory)(struct umi_record *record); /* host memory that it owns */
    size_t bytes; /* of host memory, if enough to count in the statistics */
    void *part;   /* an allocation that it owns and that links back to it, or NULL */
} umi_record;

/* Gives an allocation its record. Needs the lock. */
void umi_record_attach(um_arena *arena, void **link, umi_record *record);

typedef struct umi_allocation {
    char *start;
    size_t bytes; /* as requested */
    umi_role role;
    void **link; /* NULL for a role without one */
    struct umi_span *span;
} umi_allocation;

/* Takes the lock, unless the arena is NULL or on the device. */
um_status umi_arena_lock(um_arena *arena);
/* The same, for work that touches no slab. */
um_status umi_arena_lock_anywhere(um_arena *arena);
void umi_arena_unlock(um_arena *arena);

/* The same test as umi_arena_lock, without the lock. */
um_status umi_arena_on_host(const um_arena *arena);

/* The arena with a slab that holds this address, or NULL. It takes no lock. */
um_arena *umi_arena_holding(const void *pointer);

UMI_SHARED const char *umi_arena_name(const um_arena *arena);

/* um_to_device, telling whether the arena was on the host. Once its data is known to have arrived,
 * this makes no CUDA call. */
UMI_SHARED um_status umi_arena_send(um_arena *arena, um_stream stream, bool *moved);

/* While an arena is pinned, a reset is refused, and um_arena_destroy leaves the work to the last
 * unpinning. Pinning needs the lock; unpinning must not have it. */
void umi_arena_pin(um_arena *arena);
void umi_arena_unpin(um_arena *arena);

/* These need the lock. */
um_status umi_allocation_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                                umi_allocation *allocation);
/* The live allocation whose room holds `pointer`; the pointer may lie past the bytes requested. */
bool umi_allocation_find(um_arena *arena, const void *pointer, umi_allocation *allocation);
/* The same, with a message that says what the pointer is instead. */
um_status umi_allocation_require(um_arena *arena, const void *pointer, umi_allocation *allocation);
/* The same, and the bytes, which may be none, must lie within those requested. */
um_status umi_allocation_require_range(um_arena *arena, const void *pointer, size_t bytes,
                                       umi_allocation *allocation);
/* False if the allocation would have to move. */
bool umi_allocation_resize(um_arena *arena, const umi_allocation *allocation, size_t bytes);
/* Resizes an allocation where it is if it can, and otherwise moves its first `kept` bytes and its
 * link to a new one, which *allocation then describes. A failure changes nothing. */
um_status umi_allocation_reallocate(um_arena *arena, umi_allocation *allocation, size_t bytes,
                                    size_t alignment, size_t kept);
/* Frees an allocation with all that it owns. Never fails, and makes no CUDA call. */
void umi_allocation_free(um_arena *arena, const umi_allocation *allocation);
/* Frees the allocation of this role that starts at `pointer`, if there is one. */
void umi_allocation_free_at(um_arena *arena, const void *pointer, umi_role role);

/* A new allocation that may yet be given up. Both calls need the lock. */
typedef struct umi_trial {
    umi_allocation allocation;
    bool added_slab;
    size_t next_slab_bytes; /* from before */
} umi_trial;
um_status umi_trial_start(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                          umi_trial *trial);
/* Frees the allocation, and the slab that was added for it. */
void umi_trial_undo(um_arena *arena, const umi_trial *trial);

/* Makes an allocation that owns a second one, both or neither. Takes the lock itself. */
typedef struct umi_request {
    umi_role role;
    size_t bytes, alignment;
    void *start; /* the result */
} umi_request;
um_status umi_pair_create(um_arena *arena, umi_request *owner, umi_request *part);

#endif
