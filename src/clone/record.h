/* What is kept of a clone while it lives. Its arena owns this record. */
#ifndef UMNEST_SRC_CLONE_RECORD_H
#define UMNEST_SRC_CLONE_RECORD_H

#include "clone/clone.h"

#include <assert.h>
#include <stdatomic.h>

/* Regions of the address map in which originals lay, and their arena's generation at the time. */
typedef struct umi_tenure {
    uintptr_t first_region, last_region;
    uint64_t generation;
} umi_tenure;

/* Bytes of the clone on which extents depend, so that a part can test those without a whole walk:
 * objects with a shape, a string, or what may hold lengths. */
typedef struct umi_description {
    size_t offset, bytes;
    size_t furthest; /* the greatest end, of this and those before it */
    um_shape *shape; /* NULL for a string */
    const void *context;
    union {
        size_t object_size;
        size_t naming_field; /* of lengths: its offset */
    };
} umi_description;

typedef UMI_ARRAY_OF(umi_description) umi_descriptions; /* by rising offset */

typedef UMI_ARRAY_OF(char) umi_cells;

typedef struct umi_clone {
    umi_origin_table origins; /* first, since it starts with the arena's umi_record */
    um_arena *arena;
    umi_root root;
    char *cloned_root;
    UMI_ARRAY_OF(umi_tenure) tenures;             /* by rising address */
    umi_transcript *transcript;                   /* NULL if it is one-way */
    umi_cells cells, sorted_cells, context_cells; /* the second only for fields out of order */
    /* The first part makes these, under the arena's lock. */
    umi_descriptions objects; /* one may span pieces that are alike, and then holds for each */
    umi_descriptions lengths; /* what may hold some, for the shape that named it */
    bool is_described;
    bool parallel;
    struct umi_clone *lender;
    size_t lenders;        /* in the chain from there */
    atomic_size_t holders; /* its borrowers, and its arena until that lets go */
    bool is_let_go;
} umi_clone;

/* The first field that ends after an offset. */
static inline size_t umi_field_past(const umi_origin_table *table, size_t offset) {
    return umi_field_from_offset(table, offset - umi_min(offset, sizeof(void *) - 1), 0);
}

/* clone.c: the clone whose root this is, unless it is one-way. Needs the arena's lock. */
um_status umi_clone_with_origins(um_arena *arena, const void *root, umi_clone **clone);

/* origin_table.c. The clone owns what these make, even after a failure. The first comes before the
 * join, which overwrites the targets' contexts. The second spoils the graph. */
um_status umi_start_transcript(const umi_graph *graph, umi_clone *clone);
um_status umi_write_origins(umi_layout *layout, umi_clone *clone);

/* descriptions.c: makes a clone's descriptions, unless it has them. Needs the arena's lock. */
um_status umi_describe(umi_clone *clone);
/* Goes down through those that overlap a range of offsets. `after` is the latest, or NULL. */
const umi_description *umi_next_description(const umi_descriptions *all, size_t begin, size_t end,
                                            const umi_description *after);

/* The tenure that an original is in, or NULL. Its arena cannot be judged while on the device. */
const umi_tenure *umi_tenure_at(const umi_clone *clone, uintptr_t original);
bool umi_tenure_has_ended(const umi_tenure *tenure, uintptr_t original);

/* permit.c: the record's `permit`. */
um_status umi_clone_permit(const umi_record *record, const umi_exchange *exchange);

#endif
