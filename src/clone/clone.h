/* A clone is one allocation of its arena, and this record beside it. */
#ifndef UMNEST_SRC_CLONE_H
#define UMNEST_SRC_CLONE_H

#include "arena/arena.h"
#include "clone/ledger.h"
#include "containers/visit.h"

#include <stdatomic.h>

typedef struct umi_clone {
    umi_record record;
    um_arena *arena;
    char *base;
    size_t bytes;
    umi_piece root;
    size_t root_size;  /* of one object */
    umi_ledger ledger; /* zeroed for a one-way clone */
    struct umi_clone *lender;
    um_arena *lender_arena;
    atomic_size_t borrowers;
} umi_clone;

static inline bool umi_is_one_way(const umi_clone *clone) {
    return clone->ledger.piece_count == 0;
}

/* clone.c */

/* A new clone, whose arena is held and whose size is set, gets its memory and is filled. `status`
 * says how that went, and is returned: on success the arena then owns the record, and otherwise it
 * takes the memory back. */
um_status umi_clone_reserve(umi_clone *clone, size_t alignment, umi_trial *trial);
um_status umi_clone_conclude(umi_clone *clone, const umi_trial *trial, um_status status);

/* The clone whose root this is, unless it is one-way. Needs the arena's lock. */
um_status umi_clone_with_ledger(um_arena *arena, const void *root, umi_clone **clone);

/* borrow.c */

/* Makes the clone with this root a new clone's lender, which then stays until the loan ends. */
um_status umi_loan_start(umi_clone *borrower, const void *lender_root);
void umi_loan_end(umi_clone *borrower);

/* Where a clone, or one that it borrows from, has the byte at an original address, or 0. With
 * `or_end`, an address just past a piece will do if none holds it. */
uintptr_t umi_cloned_address(const umi_clone *clone, uintptr_t original, bool or_end);

/* These make a target borrowed if the graph's lender has it. */
um_status umi_borrow_target(const umi_graph *graph, umi_target *target);
bool umi_borrow_link(const umi_graph *graph, umi_target *link, bool or_end);

/* Whether a field is stored in what the graph borrows, and the lender has seen to it. */
bool umi_lender_names(const umi_graph *graph, const void *field, um_field_kind_ kind);

/* originals.c: fails if an original lies in an arena that is on the device, or has been freed
 * there. The clone's own arena is held. */
um_status umi_visit_originals(umi_visit *visit, const umi_clone *clone);

/* exchange.c */

/* A range of a clone's bytes, on its way from or to the originals. */
typedef struct umi_exchange {
    const umi_clone *clone;
    bool pull;
    size_t begin, end; /* offsets that cut no field */
    char *view;        /* the byte at `begin` as the host sees it: the clone itself, or a copy */
    um_stream stream;  /* for the path of a failure, which may have to be read from the device */
} umi_exchange;

/* Tests every pointer in the range, and only then copies it from or to the view. */
um_status umi_exchange_run(const umi_exchange *exchange);

/* retrace.c: fails with "<path of a field of the ledger> <problem>" */
um_status umi_fail_in_clone(const umi_clone *clone, size_t field, um_stream stream,
                            const char *problem) __attribute__((cold));

#endif
