/* What is kept of a clone while it lives. Its arena owns this record. */
#ifndef UMNEST_SRC_CLONE_RECORD_H
#define UMNEST_SRC_CLONE_RECORD_H

#include "clone/clone.h"

#include <stdatomic.h>

typedef struct umi_clone {
    umi_origin_table origins; /* first, since it starts with the arena's umi_record */
    um_arena *arena;
    umi_piece root;
    size_t root_size; /* of one object */
    struct umi_clone *lender;
    um_arena *lender_arena;
    atomic_size_t borrowers;
} umi_clone;

/* How far a one-based pointer, or the like, lies before its target. */
static inline size_t umi_bytes_before_first(const umi_origin_table *table, size_t field) {
    return umi_cell(&table->field_firsts, field) * umi_origin_site(table, field)->element_size;
}

/* clone.c: the clone whose root this is, unless it is one-way. Needs the arena's lock. */
um_status umi_clone_with_origins(um_arena *arena, const void *root, umi_clone **clone);

/* origin_table.c: writes the rows of a table, and fills its clone meanwhile. That spoils the
 * graph's fields. The caller frees the table's buffer, even after a failure. */
um_status umi_fill_with_origins(umi_layout *layout, umi_origin_table *table);

/* field_path.c: fails with "<path of a field of the origin table> <problem>". */
um_status umi_fail_in_clone(const umi_clone *clone, size_t field, um_stream stream,
                            const char *problem) __attribute__((cold));

#endif
