/* What is kept of a clone while it lives. Its arena owns this record. */
#ifndef UMNEST_SRC_CLONE_RECORD_H
#define UMNEST_SRC_CLONE_RECORD_H

#include "clone/clone.h"

#include <stdatomic.h>

/* Regions of the address map in which originals lay, and their arena's generation at the time. */
typedef struct umi_tenure {
    uintptr_t first_region, last_region;
    uint64_t generation;
} umi_tenure;

/* Bytes of the clone on which extents depend, so that a part can test those without a whole walk:
 * objects with a shape, a string, or what may hold lengths for the shape that named it. One may
 * span pieces that are alike, and then holds for each. */
typedef struct umi_description {
    size_t offset, bytes;
    size_t furthest; /* the greatest end, of this and those before it */
    um_shape *shape; /* NULL for a string */
    const void *context;
    size_t size;     /* of an object */
    uintptr_t namer; /* for lengths: the original object that the shape runs on. Else 0 */
} umi_description;

enum { UMI_DESCRIPTION_WORDS = sizeof(umi_description) / sizeof(uint64_t) };

typedef UMI_ARRAY_OF(umi_description) umi_descriptions;

/* A graph may have one for each pointer, so they are kept in a column for each word. */
typedef struct umi_description_table {
    umi_column words[UMI_DESCRIPTION_WORDS]; /* the first starts the one buffer */
    size_t count, buffer_bytes;
} umi_description_table;

static inline umi_description umi_description_at(const umi_description_table *table, size_t row) {
    uint64_t words[UMI_DESCRIPTION_WORDS];
    for (size_t i = 0; i < UMI_DESCRIPTION_WORDS; i++)
        words[i] = umi_cell(&table->words[i], row);
    umi_description described;
    memcpy(&described, words, sizeof described);
    return described;
}

typedef struct umi_clone {
    umi_origin_table origins; /* first, since it starts with the arena's umi_record */
    um_arena *arena;
    umi_root root;
    char *cloned_root;
    UMI_ARRAY_OF(umi_tenure) tenures;   /* by rising address */
    umi_description_table descriptions; /* by rising offset */
    struct umi_clone *lender;
    size_t lenders;        /* in the chain from there */
    atomic_size_t holders; /* its borrowers, and its arena until that lets go */
    bool is_let_go;
} umi_clone;

/* How far a one-based pointer, or the like, lies before its target. */
static inline size_t umi_bytes_before_first(const umi_origin_table *table, size_t field) {
    return umi_cell(&table->field_firsts, field) * umi_origin_site(table, field)->element_size;
}

/* The first field that ends after an offset. */
static inline size_t umi_field_past(const umi_origin_table *table, size_t offset) {
    return umi_field_from_offset(table, offset - umi_min(offset, sizeof(void *) - 1), 0);
}

/* clone.c: the clone whose root this is, unless it is one-way. Needs the arena's lock. */
um_status umi_clone_with_origins(um_arena *arena, const void *root, umi_clone **clone);

/* origin_table.c. The caller frees the drafts and what the clone gets, even after a failure. The
 * first comes before the join, which overwrites the targets' contexts. The second writes the tables
 * and fills the clone, which spoils the graph's fields. */
um_status umi_describe_targets(const umi_graph *graph, umi_descriptions *drafts);
um_status umi_fill_with_origins(umi_layout *layout, umi_descriptions *drafts, umi_clone *clone);

/* The tenure that an original is in, or NULL. Its arena cannot be judged while on the device. */
const umi_tenure *umi_tenure_at(const umi_clone *clone, uintptr_t original);
bool umi_tenure_has_ended(const umi_tenure *tenure, uintptr_t original);

/* permit.c: the record's `permit`. */
um_status umi_clone_permit(const umi_record *record, const umi_exchange *exchange);

#endif
