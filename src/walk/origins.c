/* Where originals lie: searches of an origin table, and tests of those in arenas. A copy that
 * borrows points at what an earlier one, its lender, already holds. The lender may have a lender of
 * its own, so some searches go down that chain. */
#include "walker.h"

#include <assert.h>

/* A galloping search: steps that double find a range around `near` that holds the answer, which is
 * then halved. */
size_t umi_count_below(const umi_column *column, size_t rows, uint64_t key, size_t near) {
    size_t low = umi_min(near, rows), high = low;
    for (size_t step = 1; high < rows && umi_cell(column, high) < key; step *= 2) {
        low = high + 1;
        high = umi_min(high + step, rows);
    }
    for (size_t step = 1; low > 0 && umi_cell(column, low - 1) >= key; step *= 2) {
        high = low - 1;
        low -= umi_min(step, low);
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (umi_cell(column, middle) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t umi_piece_before_offset(const umi_origin_table *table, size_t offset, size_t near) {
    return umi_max(
               umi_count_below(&table->pieces.offsets, table->piece_count, offset + 1, near + 1),
               1) -
           1;
}

size_t umi_field_from_offset(const umi_origin_table *table, size_t offset, size_t near) {
    return umi_count_below(&table->fields.offsets, table->field_count, offset, near);
}

umi_piece umi_piece_before_address(const umi_origin_table *table, uintptr_t address) {
    assert(table->piece_count > 0);
    size_t low = 0;
    for (size_t count = table->piece_count; count > 1; count -= count / 2) {
        size_t middle = umi_cell(&table->by_address, low + count / 2);
        low += umi_cell(&table->pieces.starts, middle) <= address ? count / 2 : 0;
    }
    return umi_piece_at(&table->pieces, umi_cell(&table->by_address, low));
}

static uintptr_t address_in(const umi_origin_table *table, umi_piece piece, uintptr_t original) {
    return (uintptr_t)table->base + piece.offset + (original - piece.start);
}

uintptr_t umi_copied_address(const umi_origin_table *table, uintptr_t original, bool or_end) {
    uintptr_t end = 0;
    for (; table; table = table->lender) {
        umi_piece piece = umi_piece_before_address(table, original);
        if (original - piece.start < piece.bytes)
            return address_in(table, piece, original);
        if (or_end && !end && original - piece.start == piece.bytes)
            end = address_in(table, piece, original);
    }
    return end;
}

const void *umi_context_in_copy(const umi_origin_table *table, const void *context) {
    const uintptr_t copied = umi_copied_address(table, (uintptr_t)context, false);
    return copied - (uintptr_t)table->base < table->bytes ? (const void *)copied : context;
}

bool umi_read_step(const umi_origin_table *table, const umi_transcript *transcript,
                   umi_step_reader *reader) {
    reader->at.pieces += !reader->end; /* the root */
    do {
        if (reader->end == transcript->step_count)
            return false;
    } while (!umi_has_target(reader->code = umi_cell(&transcript->steps.codes, reader->end++)));
    reader->target =
        umi_take_target(&table->pieces, &transcript->others, reader->code, &reader->at);
    return true;
}

/* The root is copied even if the lender has it, so whatever lies in the root is not borrowed. */
static bool overlaps_root(const umi_graph *graph, uintptr_t start, size_t bytes) {
    const umi_target *root = &graph->targets.items[0];
    return start < root->start + root->bytes && root->start < start + umi_max(bytes, 1);
}

um_status umi_find_in_lender(const umi_graph *graph, umi_target *target) {
    if (overlaps_root(graph, target->start, target->bytes))
        return UM_OK;
    const uintptr_t end = target->start + target->bytes;
    bool overlaps = false;
    for (const umi_origin_table *table = graph->lender; table; table = table->lender) {
        umi_piece piece = umi_piece_before_address(table, target->bytes ? end - 1 : end);
        if (piece.start <= target->start && end <= piece.start + piece.bytes) {
            target->role = UMI_TARGET_BORROWED;
            target->shape = 0;
            target->borrowed = address_in(table, piece, target->start);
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

bool umi_lender_names(const umi_graph *graph, const void *field, um_field_kind_ kind) {
    const uintptr_t address = (uintptr_t)field;
    if (overlaps_root(graph, address, sizeof field))
        return false;
    for (const umi_origin_table *table = graph->lender; table; table = table->lender) {
        umi_piece piece = umi_piece_before_address(table, address);
        if (!umi_holds_field(piece.start, piece.bytes, address))
            continue;
        size_t offset = piece.offset + (address - piece.start);
        size_t row = umi_field_from_offset(table, offset, 0);
        return kind == UM_FIELD_KEEP_ ||
               (row < table->field_count && umi_cell(&table->fields.offsets, row) == offset);
    }
    return false;
}

um_status umi_original_room(umi_use *use, uintptr_t start, size_t *room) {
    const void *pointer = (const void *)start;
    if (!umi_owner_at(pointer) && umi_address_is_stale(pointer))
        return UMI_FAIL(UM_ERROR_POINTER, UMI_GONE);
    const um_status status = umi_use_owner(use, pointer, UMI_NEED_HOST);
    if (status != UM_OK)
        return UMI_FAIL(status, "is out of reach: %s", um_error());
    if (UMI_QUIETLY(umi_use_room(use, pointer, UMI_NEED_HOST, room)) != UM_OK)
        *room = 0; /* an empty array may point at what is freed */
    return UM_OK;
}

um_status umi_fail_for_room(umi_use *use, uintptr_t start, size_t bytes) {
    size_t room = 0;
    const um_status status = umi_use_room(use, (const void *)start, UMI_NEED_HOST, &room);
    if (status != UM_OK)
        return UMI_FAIL(status, "is %s", um_error());
    return UMI_FAIL(UM_ERROR_POINTER, "needs %zu bytes but its allocation has %zu; check the count",
                    bytes, room);
}
