/* Pull and push: copies between a clone and its originals, whole or in part, that translate the
 * pointers on the way.
 *
 * A failure must leave both sides as they were, so a replay works out every pointer before any byte
 * is copied. Only what the originals lead to is copied, since the host may have freed the rest. */
#include "replay.h"

#include <assert.h>

/* As many bytes as can be copied in the time that it takes to find a piece or a field. */
enum { RECORD_COST = 32 };

/* ---- Copying ---- */

static inline void prefetch_originals(const umi_origin_table *table, size_t piece) {
    const size_t stream = 64 << 10; /* the CPU fetches originals that lie in a row by itself */
    if (piece % UMI_BATCH == 0 && piece + 2 * UMI_BATCH <= table->piece_count &&
        umi_cell(&table->pieces.starts, piece + 2 * UMI_BATCH - 1) -
                umi_cell(&table->pieces.starts, piece) >
            stream)
        for (size_t coming = piece + UMI_BATCH; coming < piece + 2 * UMI_BATCH; coming++)
            umi_prefetch((uintptr_t)umi_cell(&table->pieces.starts, coming));
}

/* An original that already has the right bytes is not written, so it may be read-only. */
static inline void copy_bytes(bool pull, char *original, char *cloned, size_t bytes) {
    if (!pull)
        memcpy(cloned, original, bytes);
    else if (memcmp(original, cloned, bytes) != 0)
        memcpy(original, cloned, bytes);
}

static inline size_t offset_of_row(const umi_origin_table *table, size_t row) {
    return row < table->field_count ? umi_cell(&table->fields.offsets, row) : SIZE_MAX;
}

typedef struct copying {
    const umi_update *update;
    size_t offset;
} copying;

/* Copies all but the fields. Threads share the range by bytes, so one huge piece and many small
 * ones divide alike. */
static void copy_share(void *argument, size_t begin, size_t end) {
    /* Copies, which the stores below cannot alias. */
    const copying *job = argument;
    const umi_origin_table table = job->update->clone->origins;
    const umi_column sizes = job->update->quick.sizes;
    const bool pull = job->update->pull;
    const uintptr_t to_clone = (uintptr_t)job->update->host_bytes - job->update->begin;
    begin += job->offset;
    end += job->offset;
    size_t row = umi_field_past(&table, begin), field = offset_of_row(&table, row);
    size_t number = umi_piece_before_offset(&table, begin, 0);
    for (size_t offset = umi_cell(&table.pieces.offsets, number); offset < end; number++) {
        prefetch_originals(&table, number);
        const uintptr_t to_original = umi_cell(&table.pieces.starts, number) - offset;
        size_t from = umi_max(begin, offset);
        const size_t last = umi_min(end, offset + umi_cell(&sizes, number));
        offset = umi_cell(&table.pieces.offsets, number + 1);
        for (; field < last; field = offset_of_row(&table, ++row)) {
            if (from < field)
                copy_bytes(pull, (char *)(to_original + from), (char *)(to_clone + from),
                           field - from);
            from = umi_max(from, field + sizeof(void *));
        }
        if (from < last)
            copy_bytes(pull, (char *)(to_original + from), (char *)(to_clone + from), last - from);
    }
}

static size_t threads_to_copy(const umi_origin_table *table, size_t bytes) {
    const size_t records = umi_min(table->piece_count + table->field_count, bytes / 8);
    return umi_threads_for(bytes + records * RECORD_COST);
}

static void copy_extent(const umi_update *update, umi_extent extent) {
    const umi_origin_table *table = &update->clone->origins;
    assert(update->begin <= extent.offset && extent.offset + extent.bytes <= update->end);
    const size_t threads = threads_to_copy(table, extent.bytes);
    umi_parallel(threads, extent.bytes,
                 umi_min(UMI_PIECE_BYTES, umi_even_grain(extent.bytes, threads)), copy_share,
                 &(copying){update, extent.offset});
}

static void store_changes(const umi_update *update) {
    for (size_t i = 0; i < update->changes.count; i++)
        umi_store_pointer(update->changes.items[i].field, update->changes.items[i].value);
}

/* ---- The public calls ---- */

static um_status look_up(um_arena *arena, const void *root, bool for_part, umi_clone **clone) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_clone_with_origins(arena, root, clone);
    if (status == UM_OK && for_part)
        status = umi_describe(*clone);
    umi_arena_unlock(arena);
    return status;
}

static void start_update(umi_update *update, const umi_clone *clone) {
    update->clone = clone;
    update->quick = (umi_quick_replay){&clone->origins, clone->transcript,
                                       &update->use,    clone->parallel,
                                       !update->pull,   .sizes = clone->origins.pieces.sizes};
}

void *um_clone_find(um_arena *arena, const void *clone, const void *original) {
    umi_clone *record = NULL;
    if (look_up(arena, clone, false, &record) != UM_OK)
        return NULL;
    uintptr_t address = umi_copied_address(&record->origins, (uintptr_t)original, false);
    return address ? (void *)address
                   : UMI_FAIL_NULL(UM_ERROR_POINTER,
                                   "%p is in none of the clone's originals; pass an address "
                                   "within something that a shape named",
                                   original);
}

static um_status copy_whole(umi_update *update) {
    const umi_origin_table *table = &update->clone->origins;
    update->end = table->bytes;
    update->end_field = table->field_count;
    update->host_bytes = table->base;
    umi_team_grow(threads_to_copy(table, table->bytes)); /* they start while shapes run */
    UMI_TRY(umi_replay_whole(update));
    for (size_t i = 0; i < update->alive.count; i++)
        copy_extent(update, update->alive.items[i]);
    store_changes(update);
    return UM_OK;
}

static um_status update_whole(um_arena *arena, const void *root, bool pull) {
    umi_update update = {.pull = pull};
    umi_clone *clone = NULL;
    um_status status = umi_use_arena(&update.use, arena, UMI_NEED_HOST);
    if (status == UM_OK && (status = look_up(arena, root, false, &clone)) == UM_OK) {
        start_update(&update, clone);
        umi_trace_begin(pull ? "pull" : "push", umi_arena_name(arena), clone->origins.bytes);
        umi_team_begin();
        status = copy_whole(&update);
        umi_team_end();
        umi_trace_end();
    }
    umi_update_free(&update);
    return umi_use_end(&update.use, status);
}

um_status um_clone_pull(um_arena *arena, void *clone) {
    return update_whole(arena, clone, true);
}

um_status um_clone_push(um_arena *arena, void *clone) {
    return update_whole(arena, clone, false);
}

/* Fills in the offsets and fields of a part, which must lie in one of the clone's own pieces. */
static um_status locate_part(umi_update *part, const void *original, size_t bytes) {
    const umi_origin_table *table = &part->clone->origins;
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
    part->first_field = umi_field_past(table, part->begin);
    part->end_field = umi_field_from_offset(table, part->end, part->first_field);
    return UM_OK;
}

/* The field that an offset cuts in two, or field_count. */
static size_t field_cut_at(const umi_origin_table *table, size_t border) {
    const size_t field = umi_field_past(table, border);
    return field < table->field_count && umi_cell(&table->fields.offsets, field) < border
               ? field
               : table->field_count;
}

/* A push needs the clone's bytes only for the fields that it must leave as they are: those that
 * are dropped, and those that may lead into a lender or just past a piece beside it. */
static bool push_reads_first(const umi_update *part) {
    for (size_t field = part->first_field; field < part->end_field; field++)
        if (umi_origin_site(&part->clone->origins, field)->kind == UM_FIELD_DROP_)
            return true;
    return part->clone->origins.lender;
}

/* The rest of the clone may be on the device, so shapes can only see a part among the originals. It
 * is put there on trial, and `saved` has room for what it replaces. */
static um_status pull_on_trial(umi_update *part, char *original, char *saved) {
    const size_t bytes = part->end - part->begin;
    UMI_TRY(umi_judge_pulled_pointers(part));
    umi_copy(saved, original, bytes);
    copy_extent(part, (umi_extent){part->begin, bytes});
    store_changes(part);
    const um_status status = umi_replay_pulled_part(part);
    for (size_t i = 0; status != UM_OK && i < bytes; i++)
        copy_bytes(true, original + i, saved + i, 1);
    return status;
}

/* Most often the part leads to no more than its original did. Only otherwise does it take a replay
 * of the whole structure to tell what is alive. */
static um_status pull_from_copy(umi_update *part, char *original, char *saved) {
    part->is_tentative = true;
    const um_status status = UMI_QUIETLY(pull_on_trial(part, original, saved));
    part->is_tentative = false;
    if (status == UM_OK || status == UM_ERROR_MEMORY)
        return status == UM_OK ? UM_OK : UMI_FAIL_HOST_MEMORY();
    UMI_TRY(umi_replay_originals(part));
    return pull_on_trial(part, original, saved);
}

/* Pointers are translated in a copy, which travels whole. */
static um_status update_through_copy(umi_update *part, char *original, um_stream stream) {
    um_arena *arena = part->clone->arena;
    char *cloned = part->clone->origins.base + part->begin;
    const size_t bytes = part->end - part->begin;
    if (part->pull || push_reads_first(part))
        UMI_TRY(um_read(arena, part->host_bytes, cloned, bytes, stream));
    else
        memset(part->host_bytes, 0, bytes);
    UMI_TRY(umi_translate_part(part, (uintptr_t)original));
    UMI_TRY(umi_replay_part(part));
    if (part->pull)
        return pull_from_copy(part, original, part->host_bytes + bytes);
    copy_extent(part, (umi_extent){part->begin, bytes});
    store_changes(part);
    return um_write(arena, cloned, part->host_bytes, bytes, stream);
}

static um_status copy_part(umi_update *part, void *original, size_t bytes, um_stream stream) {
    const umi_origin_table *table = &part->clone->origins;
    size_t room = 0;
    const um_status usable = umi_use_original(part, (uintptr_t)original, &room);
    if (usable != UM_OK)
        return UMI_FAIL(usable, "the part %s", um_error());
    if (room < bytes)
        UMI_TRY(umi_use_bytes(&part->use, original, bytes, "the part"));
    const size_t cut = umi_min(field_cut_at(table, part->begin), field_cut_at(table, part->end));
    if (cut < table->field_count)
        return umi_fail_at_row(part, cut,
                               "is a pointer that the part cuts in two, so nothing was written; "
                               "take all of it or none");
    const bool has_fields = part->first_field < part->end_field;
    if (!has_fields && !part->pull) {
        UMI_TRY(umi_replay_part(part));
        return um_write(part->clone->arena, table->base + part->begin, original, bytes, stream);
    }
    if (!has_fields && !umi_part_is_described(part))
        return um_read(part->clone->arena, original, table->base + part->begin, bytes, stream);
    const size_t buffer_bytes = part->pull ? 2 * bytes : bytes;
    part->host_bytes = umi_buffer_create(buffer_bytes);
    if (!part->host_bytes)
        return UM_ERROR_MEMORY;
    const um_status status = update_through_copy(part, original, stream);
    umi_buffer_free(part->host_bytes, buffer_bytes);
    return status;
}

static um_status update_part(um_arena *arena, const void *root, void *original, size_t bytes,
                             um_stream stream, bool pull) {
    umi_clone *clone = NULL;
    UMI_TRY(look_up(arena, root, true, &clone));
    if (bytes == 0)
        return UM_OK;
    umi_update part = {.pull = pull};
    start_update(&part, clone);
    UMI_TRY(locate_part(&part, original, bytes));
    umi_trace_begin(pull ? "pull_part" : "push_part", umi_arena_name(arena), bytes);
    const um_status status = copy_part(&part, original, bytes, stream);
    umi_update_free(&part);
    umi_trace_end();
    return umi_use_end(&part.use, status);
}

um_status um_clone_pull_part(um_arena *arena, void *clone, void *original, size_t bytes,
                             um_stream stream) {
    return update_part(arena, clone, original, bytes, stream, true);
}

um_status um_clone_push_part(um_arena *arena, void *clone, const void *original, size_t bytes,
                             um_stream stream) {
    return update_part(arena, clone, (void *)original, bytes, stream, false);
}
