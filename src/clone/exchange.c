/* Copies between a clone and its originals, and translates the pointers on the way.
 *
 * A failure must write nothing, so every pointer is worked out before any byte is copied. Both
 * directions test the originals' pointers: one that leads outside the structure means that the
 * host replaced something, and may have freed what the ledger still lists. For the same reason a
 * piece is read only after a good pointer has led to it. Pieces that none leads to come last. */
#include "base/bulk.h"
#include "base/parallel.h"
#include "clone/clone.h"

#include <assert.h>

#define NO_PIECE SIZE_MAX

/* As many bytes as can be copied in the time that it takes to find a piece or a field. */
enum { RECORD_COST = 32 };

typedef enum piece_state { UNSEEN, PASSED_OVER, REACHED } piece_state;

/* A field of the destination that differs from the source's. The others are not written. */
typedef struct change {
    void *field;
    uintptr_t value;
} change;

typedef struct job {
    umi_exchange range;
    const umi_ledger *ledger;
    size_t first_field, end_field;
    UMI_ARRAY_OF(change) changes;
    size_t near[2];               /* the pieces that the latest target and link led to */
    UMI_ARRAY_OF(uint8_t) states; /* a piece_state for each; not kept for a part */
    umi_indices late;             /* pieces that were reached after they were passed over */
} job;

/* The piece that holds or ends at an offset. Most often it is the one after the last. */
static inline size_t piece_at(const umi_ledger *ledger, size_t offset, size_t near) {
    if (near + 1 < ledger->piece_count && umi_cell(&ledger->offsets, near + 1) == offset)
        return near + 1;
    size_t number = umi_piece_before_offset(ledger, offset, near);
    umi_piece piece = umi_ledger_piece(ledger, number);
    return offset - piece.offset <= piece.bytes ? number : NO_PIECE;
}

/* The original of an address in a clone or its lenders, and the piece if it is the clone's own. */
static inline bool find_original(const umi_clone *clone, uintptr_t address, size_t near,
                                 uintptr_t *original, size_t *own_piece) {
    const umi_clone *holder = clone;
    while (holder && address - (uintptr_t)holder->base >= holder->bytes)
        holder = holder->lender;
    if (!holder)
        return false;
    const umi_ledger *ledger = &holder->ledger;
    size_t offset = address - (uintptr_t)holder->base;
    size_t number = piece_at(ledger, offset, holder == clone ? near : 0);
    if (number == NO_PIECE)
        return false;
    *original = umi_cell(&ledger->starts, number) + (offset - umi_cell(&ledger->offsets, number));
    *own_piece = holder == clone ? number : NO_PIECE;
    return true;
}

/* The reverse. A part that is pushed has no pointers of the clone to go by, so it comes here for
 * each, and the piece after the last is again the best guess. */
static bool find_cloned(const umi_clone *clone, uintptr_t original, size_t near, uintptr_t *address,
                        size_t *own_piece) {
    const umi_ledger *ledger = &clone->ledger;
    if (!clone->lender && near + 1 < ledger->piece_count &&
        umi_cell(&ledger->starts, near + 1) == original)
        *address = (uintptr_t)clone->base + umi_cell(&ledger->offsets, near + 1);
    else
        *address = umi_cloned_address(clone, original, true);
    return *address && find_original(clone, *address, near, &original, own_piece);
}

static um_status fail_stray(const job *self, size_t field, bool in_clone) {
    return umi_fail_in_clone(self->range.clone, field, self->range.stream,
                             in_clone ? "now leads outside the structure, so nothing was written; "
                                        "point it into the clone, or make it NULL"
                                      : "now leads outside the structure, so nothing was written; "
                                        "the original was changed, so make a new clone");
}

static inline um_status reach(job *self, size_t piece) {
    if (self->states.items[piece] == PASSED_OVER) {
        UMI_TRY(UMI_APPEND(&self->late, (uint32_t)piece));
    }
    self->states.items[piece] = REACHED;
    return UM_OK;
}

/* Compares what the two sides hold in one field, and notes the change if they disagree. */
static um_status translate(job *self, size_t field, void *in_view, void *in_original) {
    const umi_clone *clone = self->range.clone;
    const bool pull = self->range.pull;
    const uint8_t kind = umi_ledger_site(self->ledger, field)->kind;
    if (kind == UM_FIELD_DROP_)
        return UM_OK;
    const uintptr_t cloned = umi_load_pointer(in_view), original = umi_load_pointer(in_original);
    const size_t before = umi_bytes_before_first(self->ledger, field);
    size_t *near = &self->near[kind == UM_FIELD_LINK_], piece = NO_PIECE;
    uintptr_t pulled = before, pushed = before; /* NULL, once `before` is taken off again */
    bool is_inside = !cloned || find_original(clone, cloned + before, *near, &pulled, &piece);
    if (!is_inside && pull)
        return fail_stray(self, field, true);
    if (!is_inside || pulled - before != original) {
        piece = NO_PIECE;
        if (original && !find_cloned(clone, original + before, *near, &pushed, &piece))
            return fail_stray(self, field, false);
        UMI_TRY(UMI_APPEND(&self->changes, pull ? (change){in_original, pulled - before}
                                                : (change){in_view, pushed - before}));
    }
    if (piece == NO_PIECE)
        return UM_OK;
    *near = piece;
    /* A link is no evidence of life: programs leave them pointing into what they have freed. */
    return self->states.items && kind != UM_FIELD_LINK_ ? reach(self, piece) : UM_OK;
}

/* Translates a piece's fields from *field on, and leaves that at the next piece's first. Most are
 * NULL on both sides, or lead on both to the start of the next piece, and need nothing done. */
static inline um_status translate_piece(job *self, size_t number, size_t *field) {
    const umi_ledger *ledger = self->ledger;
    const umi_piece piece = umi_ledger_piece(ledger, number);
    const uintptr_t base = (uintptr_t)self->range.clone->base;
    const uintptr_t to_view = (uintptr_t)self->range.view - self->range.begin;
    size_t next = *field;
    for (; next < self->end_field; next++) {
        size_t offset = umi_cell(&ledger->field_offsets, next), following = self->near[0] + 1;
        if (offset >= piece.offset + piece.bytes)
            break;
        void *in_view = (void *)(to_view + offset);
        void *in_original = (void *)(piece.start + (offset - piece.offset));
        uintptr_t cloned = umi_load_pointer(in_view), original = umi_load_pointer(in_original);
        if (!cloned && !original)
            continue;
        if (self->states.items && following < ledger->piece_count &&
            cloned == base + umi_cell(&ledger->offsets, following) &&
            original == umi_cell(&ledger->starts, following) &&
            umi_ledger_site(ledger, next)->kind < UM_FIELD_LINK_)
            UMI_TRY(reach(self, self->near[0] = following));
        else
            UMI_TRY(translate(self, next, in_view, in_original));
    }
    *field = next;
    return UM_OK;
}

static inline void prefetch_originals(const umi_ledger *ledger, size_t piece) {
    if (piece % UMI_BATCH == 0 && piece + 2 * UMI_BATCH <= ledger->piece_count)
        for (size_t coming = piece + UMI_BATCH; coming < piece + 2 * UMI_BATCH; coming++)
            umi_prefetch((uintptr_t)umi_cell(&ledger->starts, coming));
}

static um_status translate_late_pieces(job *self) {
    for (size_t field = 0; self->late.count;) {
        size_t piece = self->late.items[--self->late.count];
        field = umi_field_from_offset(self->ledger, umi_cell(&self->ledger->offsets, piece), field);
        UMI_TRY(translate_piece(self, piece, &field));
    }
    return UM_OK;
}

/* The pieces lie in the order of the walk, so while the links are as they were, each is reached
 * before this sweep comes to it. */
static um_status translate_whole(job *self) {
    const umi_ledger *ledger = self->ledger;
    UMI_TRY(UMI_RESERVE(&self->states, ledger->piece_count));
    uint8_t *states = memset(self->states.items, UNSEEN, ledger->piece_count);
    states[0] = REACHED;
    size_t piece = 0;
    for (size_t field = 0; field < self->end_field;) {
        piece = piece_at(ledger, umi_cell(&ledger->field_offsets, field), piece);
        assert(piece != NO_PIECE);
        prefetch_originals(ledger, piece);
        if (states[piece] == REACHED) {
            UMI_TRY(translate_piece(self, piece, &field));
        } else {
            states[piece] = PASSED_OVER;
            field = umi_field_from_offset(ledger, umi_cell(&ledger->offsets, piece + 1), field);
        }
    }
    UMI_TRY(translate_late_pieces(self));
    for (size_t unreached = 0; unreached <= piece; unreached++)
        if (states[unreached] == PASSED_OVER) {
            UMI_TRY(reach(self, unreached));
            UMI_TRY(translate_late_pieces(self));
        }
    return UM_OK;
}

/* An original that already has the right bytes is not written, so it may be read-only. */
static inline void copy_bytes(bool pull, char *original, char *cloned, size_t bytes) {
    if (!pull)
        memcpy(cloned, original, bytes);
    else if (memcmp(original, cloned, bytes) != 0)
        memcpy(original, cloned, bytes);
}

/* Copies all but the fields. Threads share the range by bytes, so one huge piece and many small
 * ones divide alike. */
static void copy_share(void *argument, size_t begin, size_t end) {
    const job self = *(const job *)argument; /* copies, which the stores below cannot alias */
    const umi_ledger ledger = *self.ledger;
    const bool pull = self.range.pull;
    begin += self.range.begin;
    end += self.range.begin;
    size_t field = umi_field_from_offset(&ledger, begin - umi_min(begin, sizeof(void *) - 1), 0);
    for (size_t number = umi_piece_before_offset(&ledger, begin, 0);
         umi_cell(&ledger.offsets, number) < end; number++) {
        const umi_piece piece = umi_ledger_piece(&ledger, number);
        prefetch_originals(&ledger, number);
        const uintptr_t to_original = piece.start - piece.offset;
        const uintptr_t to_view = (uintptr_t)self.range.view - self.range.begin;
        const size_t last = umi_min(end, piece.offset + piece.bytes);
        for (size_t from = umi_max(begin, piece.offset);; field++) {
            size_t to = field < self.end_field
                            ? umi_min(last, umi_cell(&ledger.field_offsets, field))
                            : last;
            if (from < to)
                copy_bytes(pull, (char *)(to_original + from), (char *)(to_view + from), to - from);
            if (to == last)
                break;
            from = to + sizeof(void *);
        }
    }
}

static um_status run(job *self) {
    const umi_ledger *ledger = self->ledger;
    size_t bytes = self->range.end - self->range.begin, field = self->first_field;
    size_t records = self->end_field - self->first_field;

    if (bytes == self->range.clone->bytes) {
        UMI_TRY(translate_whole(self));
        records += ledger->piece_count;
    } else {
        UMI_TRY(
            translate_piece(self, umi_piece_before_offset(ledger, self->range.begin, 0), &field));
    }
    umi_parallel(umi_threads_for(bytes + records * RECORD_COST), bytes, UMI_PIECE_BYTES, copy_share,
                 self);
    for (size_t i = 0; i < self->changes.count; i++)
        umi_store_pointer(self->changes.items[i].field, self->changes.items[i].value);
    return UM_OK;
}

um_status umi_exchange_run(const umi_exchange *exchange) {
    const umi_ledger *ledger = &exchange->clone->ledger;
    job self = {.range = *exchange, .ledger = ledger};
    self.first_field = umi_field_from_offset(ledger, exchange->begin, 0);
    self.end_field = umi_field_from_offset(ledger, exchange->end, self.first_field);
    um_status status = run(&self);
    UMI_FREE_ITEMS(&self.changes, items);
    UMI_FREE_ITEMS(&self.states, items);
    UMI_FREE_ITEMS(&self.late, items);
    return status;
}
