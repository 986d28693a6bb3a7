/* Before a whole pull or push, holds the arenas that the originals lie in, and tests that those
 * originals are still allocated. Ordinary memory cannot be tested, and is passed over in bulk. */
#include "clone/clone.h"
#include "memory/memory.h"

#include <stdio.h>

/* Looking up this many regions costs about as much as the cache misses of one more halving. */
enum { MOST_REGIONS_AT_ONCE = 64 };

static umi_piece piece_by_address(const umi_ledger *ledger, size_t rank) {
    return umi_ledger_piece(ledger, umi_cell(&ledger->by_address, rank));
}

static bool may_be_in_arena(uintptr_t first, uintptr_t last) {
    if (last / UMI_REGION - first / UMI_REGION >= MOST_REGIONS_AT_ONCE)
        return true;
    for (uintptr_t region = first / UMI_REGION; region <= last / UMI_REGION; region++)
        if (umi_arena_holding((const void *)(region * UMI_REGION)))
            return true;
    return false;
}

/* Gives the path of a field that leads to the piece, if the clone still has one. */
static um_status fail_for_piece(const umi_clone *clone, umi_piece piece, um_status status,
                                const char *fault) {
    const umi_ledger *ledger = &clone->ledger;
    char problem[400];
    snprintf(problem, sizeof problem, "has an original at %p that is %s", (void *)piece.start,
             fault);
    for (size_t field = 0; status == UM_ERROR_POINTER && field < ledger->field_count; field++) {
        uintptr_t value = umi_load_pointer(clone->base + umi_cell(&ledger->field_offsets, field));
        if (value - (uintptr_t)clone->base - piece.offset < piece.bytes)
            return umi_fail_in_clone(clone, field, NULL, problem);
    }
    return UMI_FAIL(status, "the clone %s", problem);
}

static um_status visit_piece(umi_visit *visit, const umi_clone *clone, umi_piece piece) {
    size_t room = 0;
    um_status status =
        piece.bytes ? umi_visit_room(visit, (const void *)piece.start, &room) : UM_OK;
    if (status != UM_OK)
        return fail_for_piece(clone, piece, status, um_error());
    if (room < piece.bytes)
        return fail_for_piece(clone, piece, UM_ERROR_POINTER,
                              "smaller than what was cloned from it; make a new clone");
    return UM_OK;
}

/* The pieces from one rank by address to another, with both. */
static um_status visit_pieces(umi_visit *visit, const umi_clone *clone, size_t first, size_t last) {
    const umi_piece lowest = piece_by_address(&clone->ledger, first);
    if (!may_be_in_arena(lowest.start, piece_by_address(&clone->ledger, last).start))
        return UM_OK;
    if (first == last)
        return visit_piece(visit, clone, lowest);
    const size_t middle = first + (last - first) / 2;
    UMI_TRY(visit_pieces(visit, clone, first, middle));
    return visit_pieces(visit, clone, middle + 1, last);
}

um_status umi_visit_originals(umi_visit *visit, const umi_clone *clone) {
    UMI_TRY(umi_visit_bytes(visit, (const void *)clone->root.start, clone->root.bytes,
                            "the original root"));
    return visit_pieces(visit, clone, 0, clone->ledger.piece_count - 1);
}
