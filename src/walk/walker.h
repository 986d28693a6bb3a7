/* The state of a walk. walk.c calls the shapes, and fields.c answers their macros. */
#ifndef UMNEST_SRC_WALKER_H
#define UMNEST_SRC_WALKER_H

#include "walk/walk.h"

/* With the root, the targets then still have 32-bit numbers. */
#define UMI_MOST_FIELDS (UMI_ROOT - 2)

enum { UMI_RECENT_SITES = 64, UMI_RECENT_SHAPES = 16, UMI_BITMAPS = 16 };

/* The kind of a forecast that no macro takes. No address could say so, since a damaged structure
 * may have a loose field at any, even at NULL. */
#define UMI_NO_FORECAST UINT32_MAX

/* Records are appended so quickly that their place must be asked for this many bytes before. */
enum { UMI_WRITE_AHEAD = 1024 };

/* The bytes of objects that a helper takes at a time. */
enum { UMI_HELPING = 8 << 10 };

/* How many threads repay running shapes on so many bytes of objects. */
static inline size_t umi_threads_for_objects(size_t bytes) {
    const size_t fewest_helpers = 4, cost = 64; /* as many bytes as can be copied for each */
    return bytes < fewest_helpers * UMI_HELPING ? 1 : umi_threads_for(bytes * cost);
}

static inline um_field_kind_ umi_kind_in(uint64_t traits) {
    return (um_field_kind_)(uint8_t)(traits >> 40);
}

/* Makes room for one more item. An array that doubles by itself soon gets huge pages, which would
 * be wasted on a helper. */
#define UMI_MAKE_ROOM_IN(walk, array)                                                              \
    ((walk)->is_helper && UMI_EXPECT(array, 1) != UM_OK ? UM_ERROR_MEMORY                          \
                                                        : UMI_MAKE_ROOM(array, items))

static inline um_status umi_hash_set(umi_hash_table *table, umi_hash_key key, uint64_t value) {
    umi_hash_entry *entry = umi_hash_find_or_add(table, key);
    if (!entry)
        return UM_ERROR_MEMORY;
    entry->value = value;
    return UM_OK;
}

/* The visited objects of one size and shape within a window of addresses: a bit for each word. */
typedef struct umi_bitmap {
    uint64_t tag; /* 0 if unused */
    uintptr_t start;
    size_t bytes; /* of the window; 0 if there was no memory for it */
    uint64_t *bits;
} umi_bitmap;

typedef struct umi_recent_site {
    const char *text;
    size_t element_size;
    uint64_t traits;
    uint32_t number;
    bool loose;
} umi_recent_site;

typedef struct umi_recent_shape {
    um_shape *shape;
    uint16_t number;
} umi_recent_shape;

struct um_walk {
    um_walk_steps_ steps; /* first, where the macros find them */
    umi_graph graph;      /* here while the walk lasts, which saves every macro a load */
    umi_inspector *inspector;
    umi_use *use; /* for the arenas that the originals lie in, unless another judges them */
    bool confined, quick;
    umi_confines confines; /* for a helper, all that it may let a shape's condition read */
    size_t fast_fields;    /* that the graph has room for */
    size_t shaped_end;     /* no target from here on has a shape */
    size_t touched_fields, touched_targets; /* the bytes of those arrays that have their pages */

    bool is_helper; /* a copy on another thread, which fails at whatever its leader must see to */
    struct umi_helper *helpers;
    size_t setbacks; /* how often one has */

    /* The target whose shape is running. */
    uint32_t owner;
    uintptr_t owner_start;
    size_t owner_places; /* how many bytes from there a field can start at */

    /* The latest field, between its macro's two steps. `steps` has more. */
    uintptr_t start;
    size_t room;    /* that is allocated from `start`, if the walk has a use */
    bool in_lender; /* it is stored in a borrowed table, and so is not in the graph */
    bool is_sized;
    size_t misalignment; /* only if confined */
    uint64_t weight;     /* the same */

    umi_recent_site recent_sites[UMI_RECENT_SITES];
    umi_recent_shape recent_shapes[UMI_RECENT_SHAPES];
    umi_hash_table numbers;     /* of sites and shapes, from 1 */
    umi_hash_table string_ends; /* by the address of a stretch of a long string */
    umi_hash_table visited;     /* a bit for each object whose shape has run */
    umi_bitmap bitmaps[UMI_BITMAPS];
    bool passed_over; /* an object of the latest target was visited before */

    /* The first failure. Its path is spelled out last, when its object's fields are all known. */
    um_status status;
    size_t failed_field;
    char problem[384];
};

/* Of the arrays that the macros add to. */
typedef struct umi_lengths {
    size_t fields, targets, based_fields;
} umi_lengths;

static inline umi_lengths umi_lengths_of(const umi_graph *graph) {
    return (umi_lengths){graph->fields.count, graph->targets.count, graph->based_fields.count};
}

static inline void umi_set_lengths(umi_graph *graph, umi_lengths lengths) {
    graph->fields.count = lengths.fields;
    graph->targets.count = lengths.targets;
    graph->based_fields.count = lengths.based_fields;
}

/* Whether an arena has, or once had, a slab there. */
static inline bool umi_may_be_arena(uintptr_t address) {
    const umi_address_entry *entry = umi_address_entry_of((const void *)address);
    return entry && atomic_load_explicit(&entry->slab, memory_order_relaxed);
}

static inline void umi_set_owner(um_walk *walk, uint32_t index, const umi_target *target) {
    walk->owner = index;
    walk->owner_start = target->start;
    walk->owner_places = target->bytes - umi_min(target->bytes, sizeof(void *) - 1);
}

static inline void umi_run_shape(um_walk *walk, um_shape *shape, uintptr_t start, size_t bytes,
                                 size_t size, const void *context) {
    for (uintptr_t object = start; object < start + bytes && walk->status == UM_OK; object += size)
        shape(walk, (const void *)object, context);
}

/* check.c: um_check, into a graph that the caller frees. A filter, if there is one, inspects in the
 * check's place, and passes on what it likes. */
typedef struct umi_check_filter {
    umi_inspector inspector, *check;
} umi_check_filter;
um_status umi_check(const umi_root *root, umi_check_filter *filter, umi_graph *graph);

/* contexts.c: runs the shapes of shared objects for the contexts that they have not had. */
um_status umi_run_other_contexts(um_walk *walk);

/* runs.c: runs the shapes of the objects that the graph lists from `first` on. */
um_status umi_run_objects(um_walk *walk, size_t first);
void umi_dismiss_helpers(um_walk *walk);

/* fields.c: sets the steps that suit the walk, as it is now. */
void umi_choose_steps(um_walk *walk);
/* Makes a failure, whose message is um_error, the walk's, unless it has one. */
void umi_stop_walk(um_walk *walk, um_status status) __attribute__((cold));
/* The same for what may be no failure. True if the walk has none. */
static inline bool umi_walk_goes_on(um_walk *walk, um_status status) {
    if (status != UM_OK)
        umi_stop_walk(walk, status);
    return walk->status == UM_OK;
}
/* The address of the NUL of the string at walk->start, or `limit` if there is none before that. */
um_status umi_find_string_end(um_walk *walk, uintptr_t limit, uintptr_t *end);
/* Adds the range at walk->start as the target of a field, or of UMI_ROOT. */
um_status umi_add_target(um_walk *walk, uint32_t field, size_t bytes, um_shape *shape,
                         const void *context);

/* origins.c: makes a target borrowed if the graph's lender has it. */
um_status umi_find_in_lender(const umi_graph *graph, umi_target *target);
/* Whether a field is stored in what the graph borrows, and the lender has seen to it. */
bool umi_lender_names(const umi_graph *graph, const void *field, um_field_kind_ kind);

#endif
