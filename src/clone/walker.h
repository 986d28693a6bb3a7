/* The state of a walk. walk.c calls the shapes, and fields.c answers their macros. */
#ifndef UMNEST_SRC_WALKER_H
#define UMNEST_SRC_WALKER_H

#include "clone/memo.h"
#include "clone/walk.h"

enum { UMI_RECENT_SITES = 64, UMI_BITMAPS = 8 };

/* The visited objects of one size and shape, in a forgetful walk. It takes 1/64 of the fence. */
typedef struct umi_bitmap {
    uint64_t tag; /* 0 if unused */
    uint64_t *bits;
} umi_bitmap;

struct um_walk {
    umi_graph graph; /* here while the walk lasts, which saves every macro a load */
    umi_inspector *inspector;
    bool fenced, forgetful;
    bool is_hasty; /* it is forgetful, and has not failed */
    umi_fence fence;

    /* The lists' capacities in a plain walk. They are 0 when each macro needs more thought: with
     * an inspector, with a lender, and after a failure. */
    size_t plain_fields, plain_targets;

    /* The target whose shape is running. */
    uint32_t owner;
    uintptr_t owner_start;
    size_t owner_bytes;

    /* The latest field, between its macro's two steps. */
    uintptr_t start;
    size_t element_size;
    bool in_lender;      /* it is stored in a borrowed table, and so is none of this clone's */
    bool is_sized;       /* only if fenced */
    size_t misalignment; /* the same */

    um_shape *recent_shape;
    uint16_t recent_shape_number;
    UMI_ARRAY_OF(um_shape *) shapes;
    umi_note recent_sites[UMI_RECENT_SITES];
    umi_memo numbers;       /* of sites and shapes, from 1 */
    umi_memo string_ends;   /* by the address of a stretch of a long string */
    umi_memo visited;       /* a bit for each object whose shape has run */
    umi_note *recent_visit; /* the next object of an array is most often in the same note */
    umi_bitmap bitmaps[UMI_BITMAPS];

    /* The first failure. Its path is spelled out last, when its object's fields are all known. */
    um_status status;
    size_t failed_field;
    char problem[384];
};

/* Makes a failure, whose message is um_error, the walk's. Returns whether there was none. */
bool umi_walk_goes_on(um_walk *walk, um_status status);

/* Adds the range at walk->start as the target of a field, or of UMI_ROOT. */
um_status umi_add_target(um_walk *walk, uint32_t field, size_t bytes, um_shape *shape,
                         const void *context);

/* The same where the list has room, and the shape is NULL or the recent one. */
static inline umi_target *umi_append_target(um_walk *walk, uint32_t field, size_t bytes,
                                            um_shape *shape, const void *context) {
    umi_target *target = &walk->graph.targets.items[walk->graph.targets.count++];
    *target = (umi_target){.start = walk->start,
                           .bytes = bytes,
                           .context = context,
                           .field = field,
                           .shape = shape ? walk->recent_shape_number : 0};
    return target;
}

/* Adds a field to the graph, and does not read it. */
um_status umi_record_field(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                           size_t element_size, size_t alignment);

/* The address of the NUL of the string at walk->start, or `limit` if there is none before that. */
um_status umi_find_string_end(um_walk *walk, uintptr_t limit, uintptr_t *end);

#endif
