/* The public calls that use a clone's ledger: pulls and pushes, whole and in part, and finding. */
#include "base/trace.h"
#include "clone/clone.h"

static um_status look_up(um_arena *arena, const void *root, umi_clone **clone) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_clone_with_ledger(arena, root, clone);
    umi_arena_unlock(arena);
    return status;
}

void *um_clone_find(um_arena *arena, const void *clone, const void *original) {
    umi_clone *record = NULL;
    if (look_up(arena, clone, &record) != UM_OK)
        return NULL;
    uintptr_t address = umi_cloned_address(record, (uintptr_t)original, false);
    return address ? (void *)address
                   : UMI_FAIL_NULL(UM_ERROR_POINTER,
                                   "%p is in none of the clone's originals; pass an address "
                                   "within something that a shape named",
                                   original);
}

static um_status update_whole(um_arena *arena, const void *root, bool pull) {
    umi_hold hold;
    umi_visit originals = {0};
    umi_clone *clone = NULL;
    UMI_TRY(umi_arena_hold(arena, &hold));
    um_status status = look_up(arena, root, &clone);
    if (status == UM_OK)
        status = umi_visit_originals(&originals, clone);
    if (status == UM_OK) {
        umi_trace_begin(pull ? "pull" : "push", umi_arena_name(arena), clone->bytes);
        status = umi_exchange_run(&(umi_exchange){
            .clone = clone, .pull = pull, .end = clone->bytes, .view = clone->base});
        umi_trace_end();
    }
    umi_visit_end(&originals);
    umi_arena_release(&hold);
    return status;
}

um_status um_clone_pull(um_arena *arena, void *clone) {
    return update_whole(arena, clone, true);
}

um_status um_clone_push(um_arena *arena, void *clone) {
    return update_whole(arena, clone, false);
}

/* Fills in the offsets of a part, which must lie in one of the clone's own pieces. */
static um_status locate_part(umi_exchange *part, const void *original, size_t bytes) {
    const umi_ledger *ledger = &part->clone->ledger;
    const uintptr_t start = (uintptr_t)original;
    umi_piece piece = umi_ledger_piece(ledger, umi_piece_before_address(ledger, start));
    size_t inside = start - piece.start;
    if (inside >= piece.bytes && umi_cloned_address(part->clone->lender, start, false))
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
    return UM_OK;
}

/* The first field that ends after an offset. */
static size_t field_past(const umi_ledger *ledger, size_t offset) {
    return umi_field_from_offset(ledger, offset - umi_min(offset, sizeof(void *) - 1), 0);
}

static um_status refuse_cut_field(const umi_exchange *part, size_t border) {
    const umi_ledger *ledger = &part->clone->ledger;
    size_t field = field_past(ledger, border);
    if (field == ledger->field_count || umi_cell(&ledger->field_offsets, field) >= border)
        return UM_OK;
    return umi_fail_in_clone(part->clone, field, part->stream,
                             "is a pointer that the part cuts in two, so nothing was written; "
                             "take all of it or none");
}

/* A push needs the clone's bytes only for the fields that it must leave as they are: those that
 * are dropped, and those that may lead into a lender or just past a piece beside it. */
static bool push_reads_first(const umi_clone *clone, size_t field, size_t end_field) {
    while (field < end_field && umi_ledger_site(&clone->ledger, field)->kind != UM_FIELD_DROP_)
        field++;
    return field < end_field || clone->lender;
}

/* Pointers are translated in a copy, which then travels whole. */
static um_status exchange_through_copy(umi_exchange *part, bool reads_first) {
    um_arena *arena = part->clone->arena;
    char *cloned = part->clone->base + part->begin;
    size_t bytes = part->end - part->begin;
    if (reads_first)
        UMI_TRY(um_read(arena, part->view, cloned, bytes, part->stream));
    else
        memset(part->view, 0, bytes);
    UMI_TRY(umi_exchange_run(part));
    return part->pull ? UM_OK : um_write(arena, cloned, part->view, bytes, part->stream);
}

static um_status move_part(umi_exchange *part, void *original, size_t bytes) {
    const umi_clone *clone = part->clone;
    size_t field = field_past(&clone->ledger, part->begin);
    size_t end_field = umi_field_from_offset(&clone->ledger, part->end, field);
    char *cloned = clone->base + part->begin;
    if (field == end_field)
        return part->pull ? um_read(clone->arena, original, cloned, bytes, part->stream)
                          : um_write(clone->arena, cloned, original, bytes, part->stream);
    UMI_TRY(refuse_cut_field(part, part->begin));
    UMI_TRY(refuse_cut_field(part, part->end));
    part->view = umi_buffer_create(bytes);
    if (!part->view)
        return UM_ERROR_MEMORY;
    um_status status =
        exchange_through_copy(part, part->pull || push_reads_first(clone, field, end_field));
    umi_buffer_free(part->view, bytes);
    return status;
}

static um_status update_part(um_arena *arena, const void *root, void *original, size_t bytes,
                             um_stream stream, bool pull) {
    umi_clone *clone = NULL;
    UMI_TRY(look_up(arena, root, &clone));
    if (bytes == 0)
        return UM_OK;
    umi_exchange part = {.clone = clone, .pull = pull, .stream = stream};
    UMI_TRY(locate_part(&part, original, bytes));
    umi_trace_begin(pull ? "pull_part" : "push_part", umi_arena_name(arena), bytes);
    umi_visit visit = {0}; /* the original may lie in an arena too */
    um_status status = umi_visit_bytes(&visit, original, bytes, "the part");
    if (status == UM_OK)
        status = move_part(&part, original, bytes);
    umi_visit_end(&visit);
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
