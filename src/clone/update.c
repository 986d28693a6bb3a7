/* Pull and push: copies between a clone and its originals, whole or in part, that translate the
 * pointers on the way.
 *
 * A failure must write nothing, so every pointer is worked out before any byte is copied. Both
 * directions test the originals' pointers: one that leads outside the structure means that the
 * host replaced something, and may have freed what the origin table still lists. For the same
 * reason a piece is read only after a good pointer has led to it. Pieces that none leads to come
 * last. */
#include "memory/memory.h"
#include "record.h"
#include "rows/rows.h"

#include <assert.h>
#include <stdio.h>

#define NO_PIECE SIZE_MAX

/* As many bytes as can be copied in the time that it takes to find a piece or a field. */
enum { RECORD_COST = 32 };

typedef enum piece_state { UNSEEN, PASSED_OVER, REACHED } piece_state;

/* A field of the destination that differs from the source's. The others are not written. */
typedef struct change {
    void *field;
    uintptr_t value;
} change;

/* A range of a clone's bytes, on its way from or to the originals. */
typedef struct exchange {
    const umi_clone *clone;
    const umi_origin_table *table; /* the clone's */
    bool pull;
    size_t begin, end; /* offsets that cut no field */
    char *host_bytes;  /* the byte at `begin` as the host sees it: the clone itself, or a copy */
    um_stream stream;  /* for the path of a failure, which may have to be read from the device */
    size_t first_field, end_field;
    UMI_ARRAY_OF(change) changes;
    size_t near[2];               /* the pieces that the latest target and link led to */
    UMI_ARRAY_OF(uint8_t) states; /* a piece_state for each; not kept for a part */
    umi_indices late;             /* pieces that were reached after they were passed over */
} exchange;

/* ---- Translating pointers ---- */

/* The piece that holds or ends at an offset. Most often it is the one after the last. */
static inline size_t piece_at(const umi_origin_table *table, size_t offset, size_t near) {
    if (near + 1 < table->piece_count && umi_cell(&table->offsets, near + 1) == offset)
        return near + 1;
    size_t number = umi_piece_before_offset(table, offset, near);
    umi_piece piece = umi_origin_piece(table, number);
    return offset - piece.offset <= piece.bytes ? number : NO_PIECE;
}

/* The original of an address in a clone or its lenders, and the piece if it is the clone's own. */
static inline bool find_original(const umi_origin_table *own, uintptr_t address, size_t near,
                                 uintptr_t *original, size_t *own_piece) {
    const umi_origin_table *holder = own;
    while (holder && address - (uintptr_t)holder->base >= holder->bytes)
        holder = holder->lender;
    if (!holder)
        return false;
    size_t offset = address - (uintptr_t)holder->base;
    size_t number = piece_at(holder, offset, holder == own ? near : 0);
    if (number == NO_PIECE)
        return false;
    *original = umi_cell(&holder->starts, number) + (offset - umi_cell(&holder->offsets, number));
    *own_piece = holder == own ? number : NO_PIECE;
    return true;
}

/* The reverse. A part that is pushed has no pointers of the clone to go by, so it comes here for
 * each, and the piece after the last is again the best guess. */
static bool find_cloned(const umi_origin_table *table, uintptr_t original, size_t near,
                        uintptr_t *address, size_t *own_piece) {
    if (!table->lender && near + 1 < table->piece_count &&
        umi_cell(&table->starts, near + 1) == original)
        *address = (uintptr_t)table->base + umi_cell(&table->offsets, near + 1);
    else
        *address = umi_copied_address(table, original, true);
    return *address && find_original(table, *address, near, &original, own_piece);
}

static um_status fail_stray(const exchange *self, size_t field, bool in_clone) {
    return umi_fail_in_clone(self->clone, field, self->stream,
                             in_clone ? "now leads outside the structure, so nothing was written; "
                                        "point it into the clone, or make it NULL"
                                      : "now leads outside the structure, so nothing was written; "
                                        "the original was changed, so make a new clone");
}

static inline um_status mark_reached(exchange *self, size_t piece) {
    if (self->states.items[piece] == PASSED_OVER)
        UMI_TRY(UMI_APPEND(&self->late, (uint32_t)piece));
    self->states.items[piece] = REACHED;
    return UM_OK;
}

/* Compares what the two sides hold in one field, and records the change if they disagree. */
static um_status translate(exchange *self, size_t field, void *in_clone, void *in_original) {
    const umi_origin_table *table = self->table;
    const bool pull = self->pull;
    const uint8_t kind = umi_origin_site(table, field)->kind;
    if (kind == UM_FIELD_DROP_)
        return UM_OK;
    const uintptr_t cloned = umi_load_pointer(in_clone), original = umi_load_pointer(in_original);
    const size_t before = umi_bytes_before_first(table, field);
    size_t *near = &self->near[kind == UM_FIELD_LINK_], piece = NO_PIECE;
    uintptr_t pulled = before, pushed = before; /* NULL, once `before` is taken off again */
    bool is_inside = !cloned || find_original(table, cloned + before, *near, &pulled, &piece);
    if (!is_inside && pull)
        return fail_stray(self, field, true);
    if (!is_inside || pulled - before != original) {
        piece = NO_PIECE;
        if (original && !find_cloned(table, original + before, *near, &pushed, &piece))
            return fail_stray(self, field, false);
        UMI_TRY(UMI_APPEND(&self->changes, pull ? (change){in_original, pulled - before}
                                                : (change){in_clone, pushed - before}));
    }
    if (piece == NO_PIECE)
        return UM_OK;
    *near = piece;
    /* A link is no evidence of life: programs leave them pointing into what they have freed. */
    return self->states.items && kind != UM_FIELD_LINK_ ? mark_reached(self, piece) : UM_OK;
}

/* Translates a piece's fields from *field on, and leaves that at the next piece's first. Most are
 * NULL on both sides, or lead on both to the start of the next piece, and need nothing done. */
static inline um_status translate_piece(exchange *self, size_t number, size_t *field) {
    const umi_origin_table *table = self->table;
    const umi_piece piece = umi_origin_piece(table, number);
    const uintptr_t base = (uintptr_t)table->base;
    const uintptr_t to_clone = (uintptr_t)self->host_bytes - self->begin;
    size_t next = *field;
    for (; next < self->end_field; next++) {
        size_t offset = umi_cell(&table->field_offsets, next), following = self->near[0] + 1;
        if (offset >= piece.offset + piece.bytes)
            break;
        void *in_clone = (void *)(to_clone + offset);
        void *in_original = (void *)(piece.start + (offset - piece.offset));
        uintptr_t cloned = umi_load_pointer(in_clone), original = umi_load_pointer(in_original);
        if (!cloned && !original)
            continue;
        if (self->states.items && following < table->piece_count &&
            cloned == base + umi_cell(&table->offsets, following) &&
            original == umi_cell(&table->starts, following) &&
            umi_origin_site(table, next)->kind < UM_FIELD_LINK_)
            UMI_TRY(mark_reached(self, self->near[0] = following));
        else
            UMI_TRY(translate(self, next, in_clone, in_original));
    }
    *field = next;
    return UM_OK;
}

static inline void prefetch_originals(const umi_origin_table *table, size_t piece) {
    if (piece % UMI_BATCH == 0 && piece + 2 * UMI_BATCH <= table->piece_count)
        for (size_t coming = piece + UMI_BATCH; coming < piece + 2 * UMI_BATCH; coming++)
            umi_prefetch((uintptr_t)umi_cell(&table->starts, coming));
}

static um_status translate_late_pieces(exchange *self) {
    for (size_t field = 0; self->late.count;) {
        size_t piece = self->late.items[--self->late.count];
        field = umi_field_from_offset(self->table, umi_cell(&self->table->offsets, piece), field);
        UMI_TRY(translate_piece(self, piece, &field));
    }
    return UM_OK;
}

/* The pieces lie in the order of the walk, so while the pointers are as they were, each is reached
 * before this sweep comes to it. */
static um_status translate_whole(exchange *self) {
    const umi_origin_table *table = self->table;
    UMI_TRY(UMI_RESERVE(&self->states, table->piece_count));
    uint8_t *states = memset(self->states.items, UNSEEN, table->piece_count);
    states[0] = REACHED;
    size_t piece = 0;
    for (size_t field = 0; field < self->end_field;) {
        piece = piece_at(table, umi_cell(&table->field_offsets, field), piece);
        assert(piece != NO_PIECE);
        prefetch_originals(table, piece);
        if (states[piece] == REACHED) {
            UMI_TRY(translate_piece(self, piece, &field));
        } else {
            states[piece] = PASSED_OVER;
            field = umi_field_from_offset(table, umi_cell(&table->offsets, piece + 1), field);
        }
    }
    UMI_TRY(translate_late_pieces(self));
    for (size_t unreached = 0; unreached <= piece; unreached++)
        if (states[unreached] == PASSED_OVER) {
            UMI_TRY(mark_reached(self, unreached));
            UMI_TRY(translate_late_pieces(self));
        }
    return UM_OK;
}

/* ---- Copying ---- */

/* The first field that ends after an offset. */
static size_t field_past(const umi_origin_table *table, size_t offset) {
    return umi_field_from_offset(table, offset - umi_min(offset, sizeof(void *) - 1), 0);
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
    /* Copies, which the stores below cannot alias. */
    const exchange self = *(const exchange *)argument;
    const umi_origin_table table = *self.table;
    const bool pull = self.pull;
    begin += self.begin;
    end += self.begin;
    size_t field = field_past(&table, begin);
    for (size_t number = umi_piece_before_offset(&table, begin, 0);
         umi_cell(&table.offsets, number) < end; number++) {
        const umi_piece piece = umi_origin_piece(&table, number);
        prefetch_originals(&table, number);
        const uintptr_t to_original = piece.start - piece.offset;
        const uintptr_t to_clone = (uintptr_t)self.host_bytes - self.begin;
        const size_t last = umi_min(end, piece.offset + piece.bytes);
        for (size_t from = umi_max(begin, piece.offset);; field++) {
            size_t to = field < self.end_field
                            ? umi_min(last, umi_cell(&table.field_offsets, field))
                            : last;
            if (from < to)
                copy_bytes(pull, (char *)(to_original + from), (char *)(to_clone + from),
                           to - from);
            if (to == last)
                break;
            from = to + sizeof(void *);
        }
    }
}

static um_status translate_and_copy(exchange *self) {
    const size_t bytes = self->end - self->begin;
    size_t field = self->first_field, records = self->end_field - self->first_field;
    assert(self->begin <= self->end && self->end <= self->table->bytes);
    um_status status = UM_OK;
    if (bytes == self->table->bytes) {
        status = translate_whole(self);
        records += self->table->piece_count;
    } else {
        status =
            translate_piece(self, umi_piece_before_offset(self->table, self->begin, 0), &field);
    }
    if (status == UM_OK) {
        umi_parallel(umi_threads_for(bytes + records * RECORD_COST), bytes, UMI_PIECE_BYTES,
                     copy_share, self);
        for (size_t i = 0; i < self->changes.count; i++)
            umi_store_pointer(self->changes.items[i].field, self->changes.items[i].value);
    }
    UMI_FREE_ITEMS(&self->changes, items);
    UMI_FREE_ITEMS(&self->states, items);
    UMI_FREE_ITEMS(&self->late, items);
    return status;
}

/* ---- Originals that lie in arenas ----
 *
 * A whole pull or push holds those arenas, and tests that the originals are still allocated.
 * Ordinary memory cannot be tested, and is passed over in bulk. */

/* Looking up this many regions costs about as much as the cache misses of one more halving. */
enum { MOST_REGIONS_AT_ONCE = 64 };

static umi_piece piece_by_address(const umi_origin_table *table, size_t rank) {
    return umi_origin_piece(table, umi_cell(&table->by_address, rank));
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
    const umi_origin_table *table = &clone->origins;
    char problem[400];
    snprintf(problem, sizeof problem, "has an original at %p that is %s", (void *)piece.start,
             fault);
    for (size_t field = 0; status == UM_ERROR_POINTER && field < table->field_count; field++) {
        uintptr_t value = umi_load_pointer(table->base + umi_cell(&table->field_offsets, field));
        if (value - (uintptr_t)table->base - piece.offset < piece.bytes)
            return umi_fail_in_clone(clone, field, NULL, problem);
    }
    return UMI_FAIL(status, "the clone %s", problem);
}

static um_status use_piece(umi_use *use, const umi_clone *clone, umi_piece piece) {
    size_t room = 0;
    um_status status =
        piece.bytes ? umi_use_room(use, (const void *)piece.start, UMI_NEED_HOST, &room) : UM_OK;
    if (status != UM_OK)
        return fail_for_piece(clone, piece, status, um_error());
    if (room < piece.bytes)
        return fail_for_piece(clone, piece, UM_ERROR_POINTER,
                              "smaller than what was cloned from it; make a new clone");
    return UM_OK;
}

/* The pieces from one rank by address to another, with both. */
static um_status use_pieces(umi_use *use, const umi_clone *clone, size_t first, size_t last) {
    const umi_piece lowest = piece_by_address(&clone->origins, first);
    if (!may_be_in_arena(lowest.start, piece_by_address(&clone->origins, last).start))
        return UM_OK;
    if (first == last)
        return use_piece(use, clone, lowest);
    const size_t middle = first + (last - first) / 2;
    UMI_TRY(use_pieces(use, clone, first, middle));
    return use_pieces(use, clone, middle + 1, last);
}

/* ---- The public calls ---- */

static um_status look_up(um_arena *arena, const void *root, umi_clone **clone) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_clone_with_origins(arena, root, clone);
    umi_arena_unlock(arena);
    return status;
}

void *um_clone_find(um_arena *arena, const void *clone, const void *original) {
    umi_clone *record = NULL;
    if (look_up(arena, clone, &record) != UM_OK)
        return NULL;
    uintptr_t address = umi_copied_address(&record->origins, (uintptr_t)original, false);
    return address ? (void *)address
                   : UMI_FAIL_NULL(UM_ERROR_POINTER,
                                   "%p is in none of the clone's originals; pass an address "
                                   "within something that a shape named",
                                   original);
}

static um_status update_whole(um_arena *arena, const void *root, bool pull) {
    umi_use use = {0};
    umi_clone *clone = NULL;
    um_status status = umi_use_arena(&use, arena, UMI_NEED_HOST);
    if (status == UM_OK)
        status = look_up(arena, root, &clone);
    if (status == UM_OK)
        status = umi_use_bytes(&use, (const void *)clone->root.start, clone->root.bytes,
                               "the original root");
    if (status == UM_OK)
        status = use_pieces(&use, clone, 0, clone->origins.piece_count - 1);
    if (status == UM_OK) {
        const umi_origin_table *table = &clone->origins;
        umi_trace_begin(pull ? "pull" : "push", umi_arena_name(arena), table->bytes);
        status = translate_and_copy(&(exchange){.clone = clone,
                                                .table = table,
                                                .pull = pull,
                                                .end = table->bytes,
                                                .host_bytes = table->base,
                                                .end_field = table->field_count});
        umi_trace_end();
    }
    return umi_use_end(&use, status);
}

um_status um_clone_pull(um_arena *arena, void *clone) {
    return update_whole(arena, clone, true);
}

um_status um_clone_push(um_arena *arena, void *clone) {
    return update_whole(arena, clone, false);
}

/* Fills in the offsets and fields of a part, which must lie in one of the clone's own pieces. */
static um_status locate_part(exchange *part, const void *original, size_t bytes) {
    const umi_origin_table *table = part->table;
    const uintptr_t start = (uintptr_t)original;
    umi_piece piece = umi_piece_before_address(table, start);
    size_t inside = start - piece.start;
    if (inside >= piece.bytes && umi_copied_address(table->lender, start, false))
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the part at %p is borrowed; pull or push it in the clone that holds it",
                        original);
    if (inside >= piece.bytes)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the part at %p is in none of the clone's originals; pass an address in "
                        "the original, not in the clone, and make a new clone after allocating",
                        original);
    if (bytes > piece.bytes - inside)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the part at %p runs past the end of its original: it has %zu bytes, and "
                        "%zu were cloned from there; check the size",
                        original, bytes, piece.bytes - inside);
    part->begin = piece.offset + inside;
    part->end = part->begin + bytes;
    part->first_field = field_past(table, part->begin);
    part->end_field = umi_field_from_offset(table, part->end, part->first_field);
    return UM_OK;
}

static um_status refuse_cut_field(const exchange *part, size_t border) {
    const umi_origin_table *table = part->table;
    size_t field = field_past(table, border);
    if (field == table->field_count || umi_cell(&table->field_offsets, field) >= border)
        return UM_OK;
    return umi_fail_in_clone(part->clone, field, part->stream,
                             "is a pointer that the part cuts in two, so nothing was written; "
                             "take all of it or none");
}

/* A push needs the clone's bytes only for the fields that it must leave as they are: those that
 * are dropped, and those that may lead into a lender or just past a piece beside it. */
static bool push_reads_first(const exchange *part) {
    for (size_t field = part->first_field; field < part->end_field; field++)
        if (umi_origin_site(part->table, field)->kind == UM_FIELD_DROP_)
            return true;
    return part->table->lender;
}

/* Pointers are translated in a copy, which then travels whole. */
static um_status exchange_through_copy(exchange *part) {
    um_arena *arena = part->clone->arena;
    char *cloned = part->table->base + part->begin;
    size_t bytes = part->end - part->begin;
    if (part->pull || push_reads_first(part))
        UMI_TRY(um_read(arena, part->host_bytes, cloned, bytes, part->stream));
    else
        memset(part->host_bytes, 0, bytes);
    UMI_TRY(translate_and_copy(part));
    return part->pull ? UM_OK : um_write(arena, cloned, part->host_bytes, bytes, part->stream);
}

static um_status exchange_part(exchange *part, void *original, size_t bytes) {
    const umi_clone *clone = part->clone;
    char *cloned = clone->origins.base + part->begin;
    if (part->first_field == part->end_field)
        return part->pull ? um_read(clone->arena, original, cloned, bytes, part->stream)
                          : um_write(clone->arena, cloned, original, bytes, part->stream);
    UMI_TRY(refuse_cut_field(part, part->begin));
    UMI_TRY(refuse_cut_field(part, part->end));
    part->host_bytes = umi_buffer_create(bytes);
    if (!part->host_bytes)
        return UM_ERROR_MEMORY;
    um_status status = exchange_through_copy(part);
    umi_buffer_free(part->host_bytes, bytes);
    return status;
}

static um_status update_part(um_arena *arena, const void *root, void *original, size_t bytes,
                             um_stream stream, bool pull) {
    umi_clone *clone = NULL;
    UMI_TRY(look_up(arena, root, &clone));
    if (bytes == 0)
        return UM_OK;
    exchange part = {.clone = clone, .table = &clone->origins, .pull = pull, .stream = stream};
    UMI_TRY(locate_part(&part, original, bytes));
    umi_trace_begin(pull ? "pull_part" : "push_part", umi_arena_name(arena), bytes);
    umi_use use = {0}; /* the original may lie in an arena too */
    um_status status = umi_use_bytes(&use, original, bytes, "the part");
    if (status == UM_OK)
        status = exchange_part(&part, original, bytes);
    umi_use_end(&use, UM_OK);
    umi_trace_end();
    return status;
}

um_status um_clone_pull_part(um_arena *arena, void *clone, void *original, size_t bytes,
                             um_stream stream) {
    return update_part(arena, clone, original, bytes, stream, true);
}

um_status um_clone_push_part(um_arena *arena, void *clone, const void *original, size_t bytes,
                             um_stream stream) {
    return update_part(arena, clone, (void *)original, bytes, stream, false);
}
