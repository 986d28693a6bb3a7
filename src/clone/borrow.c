/* A clone that borrows points at what an earlier clone, its lender, already holds. The lender may
 * have a lender of its own, so each search goes down that chain. */
#include "arena/locate.h"
#include "clone/clone.h"

#include <assert.h>

static um_status find_lender_arena(const umi_clone *borrower, const void *root, um_arena **arena) {
    umi_location location;
    UMI_TRY(umi_locate(root, &location));
    *arena = location.arena;
    if (!location.arena)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is in no arena; pass what um_clone returned", root);
    int device = um_arena_device(borrower->arena);
    if (device >= 0 && location.device != device && (location.device < 0 || location.device_only))
        return UMI_FAIL(UM_ERROR_POINTER,
                        "device %d cannot reach arena \"%s\"; clone the table into one that it can",
                        device, umi_arena_name(location.arena));
    return UM_OK;
}

static um_status start_loan(umi_clone *borrower, const void *root) {
    um_arena *arena = NULL;
    UMI_TRY(find_lender_arena(borrower, root, &arena));
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_clone_with_ledger(arena, root, &borrower->lender);
    if (status == UM_OK) {
        borrower->lender->borrowers++;
        borrower->lender_arena = arena;
        /* Within one arena, a reset or a destroy ends both clones at once. */
        if (arena != borrower->arena)
            umi_arena_pin(arena);
    }
    umi_arena_unlock(arena);
    return status;
}

um_status umi_loan_start(umi_clone *borrower, const void *lender_root) {
    um_status status = start_loan(borrower, lender_root);
    return status == UM_OK ? UM_OK
                           : UMI_FAIL(status, "options.borrow cannot be used: %s", um_error());
}

void umi_loan_end(umi_clone *borrower) {
    if (!borrower->lender)
        return;
    assert(borrower->lender->borrowers > 0);
    borrower->lender->borrowers--;
    borrower->lender = NULL;
    if (borrower->lender_arena != borrower->arena)
        umi_arena_unpin(borrower->lender_arena);
}

static umi_piece piece_before(const umi_clone *clone, uintptr_t address) {
    return umi_ledger_piece(&clone->ledger, umi_piece_before_address(&clone->ledger, address));
}

static uintptr_t address_in(const umi_clone *clone, umi_piece piece, uintptr_t original) {
    return (uintptr_t)clone->base + piece.offset + (original - piece.start);
}

uintptr_t umi_cloned_address(const umi_clone *clone, uintptr_t original, bool or_end) {
    uintptr_t end = 0;
    for (; clone; clone = clone->lender) {
        umi_piece piece = piece_before(clone, original);
        if (original - piece.start < piece.bytes)
            return address_in(clone, piece, original);
        if (or_end && !end && original - piece.start == piece.bytes)
            end = address_in(clone, piece, original);
    }
    return end;
}

/* The root is copied even if the lender has it, so whatever lies in the root is the clone's own. */
static bool overlaps_root(const umi_graph *graph, uintptr_t start, size_t bytes) {
    const umi_target *root = &graph->targets.items[0];
    return start < root->start + root->bytes && root->start < start + umi_max(bytes, 1);
}

static void borrow(umi_target *target, uintptr_t lent) {
    target->role = UMI_TARGET_BORROWED;
    target->shape = 0;
    target->lent = lent;
}

um_status umi_borrow_target(const umi_graph *graph, umi_target *target) {
    if (overlaps_root(graph, target->start, target->bytes))
        return UM_OK;
    const uintptr_t end = target->start + target->bytes;
    bool overlaps = false;
    for (const umi_clone *lender = graph->lender; lender; lender = lender->lender) {
        umi_piece piece = piece_before(lender, target->bytes ? end - 1 : end);
        if (piece.start <= target->start && end <= piece.start + piece.bytes) {
            borrow(target, address_in(lender, piece, target->start));
            return UM_OK;
        }
        overlaps |= piece.start < end && target->start < piece.start + piece.bytes;
    }
    /* A linker lets one string literal be the tail of another, and a copy of that does no harm. */
    if (overlaps && umi_site_of(graph, target->field)->kind != UM_FIELD_STRING_)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "lies only partly in the borrowed clone, and a copy would not be shared "
                        "with it; name the whole in that clone");
    return UM_OK;
}

bool umi_borrow_link(const umi_graph *graph, umi_target *link, bool or_end) {
    uintptr_t lent = umi_cloned_address(graph->lender, link->start, or_end);
    if (lent)
        borrow(link, lent);
    return lent != 0;
}

bool umi_lender_names(const umi_graph *graph, const void *field, um_field_kind_ kind) {
    const uintptr_t address = (uintptr_t)field;
    if (overlaps_root(graph, address, sizeof field))
        return false;
    for (const umi_clone *lender = graph->lender; lender; lender = lender->lender) {
        const umi_ledger *ledger = &lender->ledger;
        umi_piece piece = piece_before(lender, address);
        if (!umi_holds_field(piece.start, piece.bytes, address))
            continue;
        size_t offset = piece.offset + (address - piece.start);
        size_t row = umi_field_from_offset(ledger, offset, 0);
        return kind == UM_FIELD_KEEP_ ||
               (row < ledger->field_count && umi_cell(&ledger->field_offsets, row) == offset);
    }
    return false;
}
