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

/* Bytes of the clone on which extents depend, so that a part can test those without a whole walk. A
 * graph may have one for each pointer, so they are kept in columns, by rising offset. */
typedef enum umi_description_word {
    UMI_OFFSET,
    UMI_BYTES,
    UMI_FURTHEST, /* the greatest end, of this and those before it */
    UMI_SUBJECT,  /* of objects: their shape, or 0 for a string. Of lengths: the naming field's
                     offset */
    UMI_CONTEXT,  /* these two are only for objects */
    UMI_OBJECT_SIZE,
    UMI_DESCRIPTION_WORDS
} umi_description_word;

typedef struct umi_descriptions {
    umi_column words[UMI_DESCRIPTION_WORDS]; /* the first starts the one buffer */
    size_t count, buffer_bytes;
} umi_descriptions;

typedef struct umi_clone {
    umi_origin_table origins; /* first, since it starts with the arena's umi_record */
    um_arena *arena;
    umi_root root;
    char *cloned_root;
    UMI_ARRAY_OF(umi_tenure) tenures; /* by rising address */
    umi_descriptions objects; /* one may span pieces that are alike, and then holds for each */
    umi_descriptions lengths; /* what may hold some, for the shape that named it */
    bool parallel;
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

/* Sets a column's width for numbers up to `range` above `least`. Returns the bytes that it needs,
 * which include a word after the last cell, since cells are read as whole words. */
static inline size_t umi_size_column(umi_column *column, size_t rows, uint64_t least,
                                     uint64_t range) {
    size_t width = range ? 8 - (size_t)__builtin_clzll(range) / 8 : 0;
    *column = (umi_column){
        .width = width, .mask = width ? UINT64_MAX >> (64 - 8 * width) : 0, .least = least};
    return rows * width + sizeof(uint64_t);
}

/* Spoils the cells after it, so a column is written in order. Those from `end_row` on may be
 * another thread's, and are left alone. */
static inline void umi_set_cell(umi_column column, size_t row, size_t end_row, uint64_t value) {
    const uint64_t word = value - column.least;
    char *cell = column.cells + row * column.width;
    assert(word <= column.mask && row < end_row);
    if (column.width && row + sizeof word <= end_row)
        memcpy(cell, &word, sizeof word);
    else
        for (size_t i = 0; i < column.width; i++)
            cell[i] = (char)(word >> 8 * i);
}

/* The caller frees what these make, even after a failure.
 *
 * descriptions.c. The join overwrites the targets' contexts, so the first call keeps any that
 * differ. */
typedef UMI_ARRAY_OF(const void *) umi_contexts;
um_status umi_keep_contexts(const umi_graph *graph, umi_contexts *contexts);
um_status umi_describe(const umi_layout *layout, const umi_contexts *contexts, umi_clone *clone);
/* origin_table.c. It spoils the graph's fields. */
um_status umi_write_origins(umi_layout *layout, umi_clone *clone);

/* The tenure that an original is in, or NULL. Its arena cannot be judged while on the device. */
const umi_tenure *umi_tenure_at(const umi_clone *clone, uintptr_t original);
bool umi_tenure_has_ended(const umi_tenure *tenure, uintptr_t original);

/* permit.c: the record's `permit`. */
um_status umi_clone_permit(const umi_record *record, const umi_exchange *exchange);

#endif
