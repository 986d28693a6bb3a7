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

typedef struct job {
    umi_exchange range;
    const umi_ledger *ledger;
    size_t first_field, end_field;
    UMI_LIST_OF(uintptr_t) values; /* what the destination's fields get, from first_field on */
    size_t near[2];                /* the pieces that the latest target and link led to */
    UMI_LIST_OF(uint8_t) states;   /* a piece_state for each; not kept for a part */
    umi_indices late;              /* pieces that were reached after they were passed over */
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
        UMI_TRY(UMI_LIST_EXTEND(self->late));
        self->late.items[self->late.count++] = (uint32_t)piece;
    }
    self->states.items[piece] = REACHED;
    return UM_OK;
}

/* Works out one field's value for the destination from what the two sides hold now. */
static inline um_status translate(job *self, size_t field, uintptr_t cloned, uintptr_t original) {
    const umi_clone *clone = self->range.clone;
    const uint8_t kind = umi_ledger_site(self->ledger, field)->kind;
    uintptr_t *value = &self->values.items[field - self->first_field];
    *value = self->range.pull ? original : cloned;
    if (kind == UM_FIELD_DROP_ || (!cloned && !original))
        return UM_OK;
    const size_t before = umi_bytes_before_first(self->ledger, field);
    size_t *near = &self->near[kind == UM_FIELD_LINK_], piece = NO_PIECE;
    uintptr_t pulled = before, pushed = before; /* NULL, once `before` is taken off again */
    bool is_inside = !cloned || find_original(clone, cloned + before, *near, &pulled, &piece);
    if (!is_inside && self->range.pull)
        return fail_stray(self, field, true);
    if (!is_inside || pulled - before != original) {
        piece = NO_PIECE;
        if (original && !find_cloned(clone, original + before, *near, &pushed, &piece))
            return fail_stray(self, field, false);
        *value = (self->range.pull ? pulled : pushed) - before;
    }
    if (piece == NO_PIECE)
        return UM_OK;
    *near = piece;
    /* A link is no evidence of life: programs leave them pointing into what they have freed. */
    return self->states.items && kind != UM_FIELD_LINK_ ? reach(self, piece) : UM_OK;
}

/* Translates a piece's fields from *field on, and leaves that at the next piece's first. */
static um_status translate_piece(job *self, size_t number, size_t *field) {
    const umi_piece piece = umi_ledger_piece(self->ledger, number);
    const umi_column offsets = self->ledger->field_offsets;
    size_t next = *field;
    for (; next < self->end_field; next++) {
        size_t offset = umi_cell(&offsets, next);
        if (offset >= piece.offset + piece.bytes)
            break;
        UMI_TRY(translate(self, next,
                          umi_load_pointer(self->range.view + (offset - self->range.begin)),
                          umi_load_pointer((const void *)(piece.start + (offset - piece.offset)))));
    }
    *field = next;
    return UM_OK;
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
    UMI_TRY(UMI_LIST_RESERVE(self->states, ledger->piece_count));
    uint8_t *states = memset(self->states.items, UNSEEN, ledger->piece_count);
    states[0] = REACHED;
    size_t piece = 0;
    for (size_t field = 0; field < self->end_field;) {
        piece = piece_at(ledger, umi_cell(&ledger->field_offsets, field), piece);
        assert(piece != NO_PIECE);
        if (piece + UMI_LOOK_AHEAD < ledger->piece_count)
            __builtin_prefetch((const void *)umi_cell(&ledger->starts, piece + UMI_LOOK_AHEAD));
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

/* Threads share the range by bytes, so one huge piece and many small ones divide alike. A field
 * that two shares cut belongs to the first. */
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
        if (number + UMI_LOOK_AHEAD < ledger.piece_count)
            __builtin_prefetch((const void *)umi_cell(&ledger.starts, number + UMI_LOOK_AHEAD));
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
            uintptr_t value = self.values.items[field - self.first_field];
            void *pointer = (void *)((pull ? to_original : to_view) + to);
            if (to >= begin && umi_load_pointer(pointer) != value)
                umi_store_pointer(pointer, value);
            from = to + sizeof(void *);
        }
    }
}

static um_status run(job *self) {
    const umi_ledger *ledger = self->ledger;
    size_t bytes = self->range.end - self->range.begin, field = self->first_field;
    size_t records = self->end_field - self->first_field;
    UMI_TRY(UMI_LIST_RESERVE(self->values, records));
    if (bytes == self->range.clone->bytes) {
        UMI_TRY(translate_whole(self));
        records += ledger->piece_count;
    } else {
        UMI_TRY(
            translate_piece(self, umi_piece_before_offset(ledger, self->range.begin, 0), &field));
    }
    umi_parallel(umi_threads_for(bytes + records * RECORD_COST), bytes, UMI_PIECE_BYTES, copy_share,
                 self);
    return UM_OK;
}

um_status umi_exchange_run(const umi_exchange *exchange) {
    const umi_ledger *ledger = &exchange->clone->ledger;
    job self = {.range = *exchange, .ledger = ledger};
    self.first_field = umi_field_from_offset(ledger, exchange->begin, 0);
    self.end_field = umi_field_from_offset(ledger, exchange->end, self.first_field);
    um_status status = run(&self);
    UMI_LIST_FREE(self.values);
    UMI_LIST_FREE(self.states);
    UMI_LIST_FREE(self.late);
    return status;
}
