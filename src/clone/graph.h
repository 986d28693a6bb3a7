/* What a walk learns about a structure. It lasts for one call.
 *
 * A *field* is a pointer that a shape named, and its *target* is the range that it leads to.
 * Targets that overlap are joined into one *piece*, and a clone is its pieces laid end to end.
 * So a clone is made in four steps: walk.c finds the fields and targets, join.c the pieces,
 * layout.c gives each piece its offset, and fill.c copies. What a pull or a push needs later is
 * then written into the much smaller ledger.h. */
#ifndef UMNEST_SRC_GRAPH_H
#define UMNEST_SRC_GRAPH_H

#include "base/sizes.h"
#include "base/sort.h"

#include <string.h>
#include <umnest/clone.h>

#define UMI_ROOT UINT32_MAX /* the field that leads to the root */

/* A loop over scattered objects asks for this many at once, a batch ahead. A prefetch holds the CPU
 * until its page is looked up, so only those that come in a burst overlap. */
enum { UMI_BATCH = 32 };

/* One macro in a shape's source. */
typedef struct umi_site {
    const char *text; /* NULL for the root, and for a word that no macro named */
    size_t element_size;
    uint32_t alignment; /* of the type pointed at; 0 if unknown */
    uint8_t kind;       /* a um_field_kind_ */
    bool loose;         /* the field lies outside the object whose shape named it, as in a table */
} umi_site;

/* One pointer of the structure, NULL or not. */
typedef struct umi_field {
    uintptr_t address;
    uint32_t site;
    uint32_t owner; /* the target whose shape named it; after the layout, one in the same piece */
} umi_field;

typedef enum umi_target_role {
    UMI_TARGET_ALONE,   /* a piece of its own, as every target is before the join */
    UMI_TARGET_HEAD,    /* the first of a group, which it stands for */
    UMI_TARGET_MEMBER,  /* another of a group */
    UMI_TARGET_LINK,    /* has no bytes, and must fall into a group */
    UMI_TARGET_BORROWED /* lies in another clone */
} umi_target_role;

typedef struct umi_target {
    uintptr_t start;
    size_t bytes;
    union {
        const void *context; /* until its shape has run */
        size_t offset;       /* in the clone, if it is alone */
        size_t group;        /* if it is in one */
        uintptr_t lent;      /* its address in the other clone, if it is borrowed */
    };
    union {
        uint32_t field;
        uint32_t object_size; /* in a forgetful walk, but for the root; 0 if it is one object */
    };
    uint16_t shape;  /* the walk's number for it, or 0 */
    uint8_t role;    /* a umi_target_role */
    uint8_t padding; /* before the piece that it stands for */
} umi_target;

typedef struct umi_piece {
    uintptr_t start; /* among the originals */
    size_t bytes;
    size_t offset; /* in the clone */
} umi_piece;

/* A piece of several targets. */
typedef struct umi_group {
    umi_piece piece;
    uint32_t head;
    uint32_t alignment;
} umi_group;

/* A field whose first valid index is not 0. */
typedef struct umi_based_field {
    uint32_t field;
    int32_t first;
} umi_based_field;

/* Neighbouring objects of one target that its shape ran on. */
typedef struct umi_object_run {
    uintptr_t start;
    size_t bytes;
    uint32_t target;
} umi_object_run;

typedef struct umi_graph {
    /* The caller sets these in a zeroed graph. */
    bool one_way;
    bool for_image; /* one-way, and nothing in it may tell where the originals were */
    bool audited;
    const struct umi_clone *lender;

    /* From the walk. */
    umi_site root_site;
    UMI_ARRAY_OF(umi_site) sites;
    UMI_ARRAY_OF(umi_field) fields;
    UMI_ARRAY_OF(umi_target) targets; /* the root first; also the walk's work list */
    UMI_ARRAY_OF(umi_based_field) origins;
    UMI_ARRAY_OF(umi_object_run) visits; /* only if audited */
    umi_indices first_children; /* only if one-way: per target, the first that its shape named */

    /* From the join. */
    UMI_ARRAY_OF(umi_group) groups;
    umi_sort_entries pieces; /* the start of each, rising, and the target that stands for it */

    /* From the layout. */
    size_t bytes, alignment; /* of the clone */
    size_t widest_padding, largest_piece;
} umi_graph;

/* GCC deletes a call of a function that only prefetches, as if it had no effect. The empty
 * statement is one. */
static inline void umi_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2);
    __asm__ volatile("");
}

static inline uintptr_t umi_load_pointer(const void *field) {
    uintptr_t value;
    memcpy(&value, field, sizeof value);
    return value;
}

static inline void umi_store_pointer(void *field, uintptr_t value) {
    memcpy(field, &value, sizeof value);
}

static inline bool umi_holds_field(uintptr_t start, size_t bytes, uintptr_t address) {
    return bytes >= sizeof(void *) && address - start <= bytes - sizeof(void *);
}

static inline const umi_site *umi_site_of(const umi_graph *graph, size_t field) {
    return field == UMI_ROOT ? &graph->root_site
                             : &graph->sites.items[graph->fields.items[field].site];
}

static inline size_t umi_element_size(const umi_graph *graph, const umi_target *target) {
    const umi_site *site = umi_site_of(graph, target->field);
    return umi_max(site->kind == UM_FIELD_SIZED_ ? target->bytes : site->element_size, 1);
}

static inline bool umi_stands_for_piece(const umi_target *target) {
    return target->role <= UMI_TARGET_HEAD;
}

/* The piece that a target lies in. It is not borrowed. */
static inline umi_piece umi_piece_of(const umi_graph *graph, const umi_target *target) {
    return target->role == UMI_TARGET_ALONE
               ? (umi_piece){target->start, target->bytes, target->offset}
               : graph->groups.items[target->group].piece;
}

/* Where the clone has an address in that piece. */
static inline size_t umi_offset_in(const umi_graph *graph, const umi_target *target,
                                   uintptr_t address) {
    umi_piece piece = umi_piece_of(graph, target);
    return piece.offset + (address - piece.start);
}

/* Where the clone has a field. */
static inline size_t umi_field_offset(const umi_graph *graph, size_t field) {
    const umi_field *named = &graph->fields.items[field];
    return umi_offset_in(graph, &graph->targets.items[named->owner], named->address);
}

/* In a clone that can be pulled, a byte follows each piece, so that a pointer just past one is
 * never taken for the start of the next. */
static inline size_t umi_separator(const umi_graph *graph) {
    return !graph->one_way;
}

/* Whether fields of this kind are NULL in the clone. */
static inline bool umi_is_left_out(const umi_graph *graph, um_field_kind_ kind) {
    return kind == UM_FIELD_DROP_ || (kind == UM_FIELD_KEEP_ && graph->for_image);
}

static inline umi_sort_input umi_field_records(const umi_graph *graph) {
    return (umi_sort_input){graph->fields.items, graph->fields.count, sizeof(umi_field), false};
}

/* graph.c */
void umi_graph_free(umi_graph *graph);
um_status umi_add_origin(umi_graph *graph, size_t field, int64_t first);
int64_t umi_find_origin(const umi_graph *graph, size_t field);
/* Whether any field is of this kind. */
bool umi_graph_names(const umi_graph *graph, um_field_kind_ kind);

static inline int64_t umi_first_index(const umi_graph *graph, size_t field) {
    return graph->origins.count ? umi_find_origin(graph, field) : 0;
}

/* path.c: fails with "<path of the field> <problem>" */
um_status umi_fail_at(const umi_graph *graph, size_t field, um_status status, const char *format,
                      ...) __attribute__((cold, format(printf, 4, 5)));

/* audit.c: fails if an object that a shape ran on holds a host address that was not named */
um_status umi_audit(umi_graph *graph);

/* join.c */
um_status umi_join(umi_graph *graph);

/* depth_first.c: fills an empty list with the target that stands for each piece. The caller frees
 * the list, even after a failure. */
um_status umi_list_depth_first(const umi_graph *graph, umi_indices *heads);

/* layout.c: joins the targets, and gives every piece and every field its offset */
um_status umi_lay_out(umi_graph *graph);
/* The clone keeps a target's address modulo this. */
size_t umi_alignment_of(const umi_graph *graph, const umi_target *target);

/* fill.c: writes all graph->bytes of a clone into `buffer`, with the pointers that it would have
 * if it lay at `base`. They are the fields of the targets after the first. `threads` is what
 * umi_fill_threads said. */
void umi_fill(const umi_graph *graph, char *buffer, uintptr_t base, size_t threads);
size_t umi_fill_threads(const umi_graph *graph);

#endif
