/* Who may touch an arena's memory, and when. An arena has two locks for that.
 *
 * A *use* keeps arenas on their side while a library call reads, writes or launches on them. Any
 * number of threads may use an arena at once, and a move waits for them.
 *
 * The *allocation lock* guards the bookkeeping. An arena also stays on the host while it is held.
 * Begin a use before taking that lock, never under it. */
#ifndef UMNEST_ARENA_ARENA_H
#define UMNEST_ARENA_ARENA_H

#include "alloc/alloc.h"

#include <umnest/heap.h>
#include <umnest/lists.h>
#include <umnest/map.h>

/* The arena with a slab that holds this address, or NULL. It takes no lock. */
UMI_SHARED um_arena *umi_arena_holding(const void *pointer);

/* NULL has a name too. */
UMI_SHARED const char *umi_arena_name(const um_arena *arena);
UMI_SHARED um_direction umi_arena_direction(const um_arena *arena);

/* The answer lasts while the caller has a use or the lock. */
UMI_SHARED bool umi_arena_is_on_host(const um_arena *arena);

/* Whether a library kernel's move would zero its values. Once it may hold results, only an explicit
 * um_to_device does. */
UMI_SHARED bool umi_arena_awaits_zeroing(const um_arena *arena);

/* Whether um_to_device would zero what the host has stored there. */
bool umi_would_be_zeroed(const void *pointer);
/* Fails if so, for a call that is about to write there. */
um_status umi_require_lasting(const void *pointer, const char *name);

/* A number that no other arena has had, and that changes at a reset. It is 0 unless the arena is on
 * the host and `pointer` lies in one of its slabs, so that the host can read there. The arena may
 * be NULL. It takes no lock. */
static inline uint64_t umi_arena_generation(const um_arena *arena, const void *pointer) {
    const _Atomic uint64_t *first_member = (const void *)arena;
    return arena && umi_owner_at(pointer) == arena
               ? atomic_load_explicit(first_member, memory_order_acquire)
               : 0;
}

/* While an arena is pinned, a reset is refused, and um_arena_destroy leaves the work to the last
 * unpinning. Pinning needs the lock; unpinning must not have it. */
void umi_arena_pin(um_arena *arena);
void umi_arena_unpin(um_arena *arena);

/* Uses */

typedef enum umi_need {
    UMI_NEED_HOST,     /* to read and write it: an arena that is on the device is refused */
    UMI_NEED_READABLE, /* to read it: one on the device is shown, which costs a round trip */
    UMI_NEED_A_SIDE,   /* for um_read or um_write, or to act on either side */
    UMI_NEED_NOTHING   /* only that it stays as it is */
} umi_need;

/* One arena in a use. */
typedef struct umi_hold {
    um_arena *arena;
    bool shares; /* its side lock; not while it is let go for a move */
    bool sent;   /* by this use */
} umi_hold;

/* One call's use of any number of arenas. It starts zeroed on the caller's stack, and the same
 * thread ends it, after a failure too. Uses nest, and may end in any order. Its members are this
 * folder's own. */
typedef struct umi_use {
    umi_hold *holds; /* by rising address; in `first` until they outgrow it */
    size_t count;
    umi_hold first[4];
    struct umi_use *earlier; /* among those of the thread that have holds */
    /* The latest answer of umi_use_room, since most rows lie near the row before. */
    uintptr_t live_start, live_end;
} umi_use;

/* Fails if the arena is NULL, or cannot meet the need. */
UMI_SHARED um_status umi_use_arena(umi_use *use, um_arena *arena, umi_need need);

/* The same for the arena that `pointer` lies in. Other memory needs no use, and gets UM_OK. */
UMI_SHARED um_status umi_use_owner(umi_use *use, const void *pointer, umi_need need);

/* The same, and gives the bytes from `pointer` to its allocation's end, or SIZE_MAX outside arenas.
 * It fails for memory that is freed too. The message completes "... is ". */
um_status umi_use_room(umi_use *use, const void *pointer, umi_need need, size_t *room);

/* Fails, naming the argument, unless the host may use these bytes until the use ends. Memory
 * outside arenas cannot be measured without starting CUDA, and is taken on trust. */
um_status umi_use_bytes(umi_use *use, const void *pointer, size_t bytes, const char *name);

/* Moves every arena of the use to the device for a library kernel, and keeps them there. For one
 * whose data is known to have arrived, this makes no CUDA call. */
UMI_SHARED um_status umi_use_send(umi_use *use, um_stream stream);

/* Ends the use, and brings back the arenas that it sent. */
UMI_SHARED void umi_use_undo(umi_use *use, um_stream stream);

/* Returns `status`, unless an arena that was shown cannot be put back, which matters more. */
UMI_SHARED um_status umi_use_end(umi_use *use, um_status status);

/* Declares a use that ends with its block. It is for UMI_NEED_HOST alone, since then ending it has
 * nothing to report. */
#define UMI_HOST_USE(use) UMI_SCOPED(umi_use_end_scoped) umi_use use = {0}

static inline void umi_use_end_scoped(umi_use *use) {
    (void)umi_use_end(use, UM_OK);
}

/* What any address is, without reading through it */

typedef enum umi_where {
    UMI_IN_ARENA,
    UMI_IN_SHARED, /* managed or pinned memory from elsewhere */
    UMI_IN_DEVICE,
    /* No kernel can use these. */
    UMI_IN_FREED,
    UMI_IN_PADDING,
    UMI_IN_HOST,
    UMI_IN_NOTHING
} umi_where;

typedef struct umi_location {
    umi_where where;
    um_arena *arena;
    int device;       /* whose memory it is; -1 for a host arena and for ordinary memory */
    bool device_only; /* other GPUs cannot reach it */
    size_t room;      /* bytes from the address to its allocation's end; SIZE_MAX if unknown */
    size_t offset;    /* from its start */
    umi_role role;
    void *tag;
} umi_location;

/* Takes the lock. */
UMI_SHARED um_status umi_locate(const void *pointer, umi_location *location);

/* Completes "... is " for memory that no kernel can use, with the cure; NULL for the rest. */
UMI_SHARED const char *umi_location_fault(const umi_location *location);

/* The process's mappings, by rising address. The list starts zeroed and is read on first use. */
typedef struct umi_mapping {
    uintptr_t start, end;
    bool is_code, is_reserved; /* a GPU's memory is only reserved on the host */
} umi_mapping;
typedef UMI_ARRAY_OF(umi_mapping) umi_mappings;

/* *found is NULL if nothing is mapped there. */
um_status umi_find_mapping(umi_mappings *mappings, uintptr_t address, const umi_mapping **found);

/* A size for people to read, such as "1.5 MiB". */
typedef struct umi_size_text {
    char text[16];
} umi_size_text;
umi_size_text umi_spell_size(uint64_t bytes);

/* The allocation lock */

/* Fails if the arena is NULL or on the device. */
um_status umi_arena_lock(um_arena *arena);
/* Fails only if it is NULL. For work that touches no slab. */
um_status umi_arena_lock_anywhere(um_arena *arena);
void umi_arena_unlock(um_arena *arena);

static inline void umi_unlock_scoped(um_arena *const *arena) {
    umi_arena_unlock(*arena);
}

/* Has the lock until the block ends, or returns the failure of umi_arena_lock. */
#define UMI_LOCK_ON_HOST(arena)                                                                    \
    UMI_TRY(umi_arena_lock(arena));                                                                \
    UMI_SCOPED(umi_unlock_scoped) um_arena *const locked = (arena)

/* Allocations. These calls need the lock. */

um_status umi_allocation_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                                umi_allocation *allocation);
/* The live allocation whose room holds `pointer`, which may lie past the bytes requested. It needs
 * no lock where the program vouches that the allocation is live. */
UMI_SHARED bool umi_allocation_find(um_arena *arena, const void *pointer,
                                    umi_allocation *allocation);
/* The same, if it starts there and has this role. */
bool umi_allocation_at(um_arena *arena, const void *start, umi_role role,
                       umi_allocation *allocation);
/* umi_allocation_find, with a message that says what the pointer is instead. */
um_status umi_allocation_require(um_arena *arena, const void *pointer, umi_allocation *allocation);
/* The same, but it takes the lock itself, on either side. */
um_status umi_allocation_look_up(um_arena *arena, const void *pointer, umi_allocation *allocation);
/* umi_alloc_resize, unless the allocation is exported. */
um_status umi_allocation_resize(um_arena *arena, umi_allocation *allocation, size_t bytes,
                                size_t alignment, size_t kept);
/* Frees an allocation with all that it owns, none of which may be exported. False if another
 * thread was first, which only a plain one allows. */
bool umi_allocation_free(um_arena *arena, const umi_allocation *allocation);
/* Frees what umi_allocation_at finds, if anything. The role must be one that owns nothing. */
void umi_allocation_free_at(um_arena *arena, const void *start, umi_role role);

/* A new allocation that may yet be given up, with the slab that was added for it. */
typedef struct umi_trial {
    umi_allocation allocation;
    umi_checkpoint before;
} umi_trial;
um_status umi_trial_start(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                          umi_trial *trial);
void umi_trial_undo(um_arena *arena, const umi_trial *trial);

/* The start of a clone's host-side state, which is its tag. Each is one malloc, which the arena
 * frees with the allocation. Only `permit` may be NULL. */
typedef struct umi_record {
    /* Gives up what it holds elsewhere, once its arena is reset or destroyed. Pins may keep that
     * arena, and this may be called again. */
    void (*let_go)(struct umi_record *record);
    /* Judges an um_read or um_write that lies within the allocation. It has a use, and no lock. */
    um_status (*permit)(const struct umi_record *record, const umi_exchange *exchange);
    void (*free_memory)(struct umi_record *record); /* host memory that it owns */
    size_t bytes; /* of host memory, if enough to count in the statistics */
} umi_record;

void umi_record_attach(um_arena *arena, void **tag, umi_record *record);
void umi_record_grow(um_arena *arena, umi_record *record, size_t bytes);

/* Fails if the allocation at `pointer`, if there is one, is exported. */
um_status umi_require_unexported(um_arena *arena, const void *pointer);

/* Containers. The first two calls need the lock, on the host, and the others take it. */

/* Finds the allocation that a live container's struct points at. It fails if that is not to be had,
 * as after a copy of the struct. */
um_status umi_container_claim(um_arena *arena, const umi_allocation *own, umi_allocation *contents);
um_status umi_lists_require_unexported(um_arena *arena, const um_lists *lists);

enum { UMI_LISTS_TABLES = 4 }; /* in one allocation, with room for one row more */

/* The word after the tables of lists has the allocation that their rows may share, or NULL. */
static inline char **umi_shared_rows(const um_lists *lists) {
    return (char **)(lists->row_refused + lists->count_capacity);
}

/* The heap whose struct points at the nodes there, or NULL. The host can read the arena. */
const um_heap *umi_heap_holding(um_arena *arena, const void *node);

/* What a bulk call must know of a map. It fails unless the map is live, on either side. */
typedef struct umi_map_layout {
    size_t key_size, value_size, slot_count;
} umi_map_layout;
UMI_SHARED um_status umi_map_layout_of(const um_map *map, umi_map_layout *layout);

/* Exports, through DLPack or Arrow, pin an allocation and keep its arena on its side. Neither call
 * may have the lock. The first needs a use with a side, and on the device waits for the arena's
 * arrival. The bytes must lie in one live allocation. The second may come from any thread, and
 * may finish an um_arena_destroy. It ignores NULL. */
um_status umi_export_begin(um_arena *arena, const void *pointer, size_t bytes);
void umi_export_end(const void *pointer);

/* Prefetches, inside a use. The first lists a range of one allocation, and takes the lock. The
 * second starts them if `status` is UM_OK, and frees the list. */
um_status umi_prefetch_add(um_arena *arena, umi_ranges *ranges, const void *pointer, size_t bytes);
um_status umi_prefetch_finish(um_arena *arena, um_status status, umi_ranges *ranges, um_place place,
                              um_stream stream);

/* For library kernels, inside a use */

/* um_read, but it leaves the alarm alone. */
um_status umi_arena_peek(um_arena *arena, void *to, const void *from, size_t bytes,
                         um_stream stream);

/* The word in which a kernel that meets impossible rows stores the name of its call. The arena's
 * next um_to_host or um_read then fails, once. */
UMI_SHARED um_status umi_arena_alarm(um_arena *arena, const char ***word);
/* That failure, for a call that has just waited. */
um_status umi_alarm_report(um_arena *arena);

/* Entries of a table, from one address up to another, that lead to the arena of `row`. */
typedef struct umi_lead {
    uintptr_t from, to;
    const void *row;
} umi_lead;
typedef UMI_ARRAY_OF(umi_lead) umi_leads;

/* An arena on the device remembers its tables' leads until it returns. The first call replaces
 * those of a table, and the second appends them to `leads`. */
UMI_SHARED um_status umi_arena_note_leads(um_arena *arena, const void *table, size_t bytes,
                                          const umi_leads *leads);
UMI_SHARED um_status umi_arena_recall_leads(um_arena *arena, const void *table, size_t bytes,
                                            umi_leads *leads);

/* Strict mode */

bool umi_arena_is_strict(const um_arena *arena);

/* From a call with true to one with false, CPU kernels can reach every host arena that is on the
 * device. Threads may overlap. Without strict mode it does nothing. */
UMI_SHARED void umi_strict_admit(bool enters);

/* How um_arena_trim reaches the scratch that the kernels library keeps. It is called with the
 * device current, after its work has ended. NULL withdraws it, and waits for a call of it to end,
 * so the library can then be unloaded. */
typedef um_status umi_scratch_release(int device);
UMI_SHARED void umi_set_scratch_release(umi_scratch_release *release);

#endif
