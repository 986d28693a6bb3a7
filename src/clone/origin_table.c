/* Writes a clone's origin table and its transcript, and notes the arenas that its originals lay in.
 */
#include "record.h"

#include <stdlib.h>

/* ---- Columns ---- */

typedef struct column_plan {
    umi_column *column;
    size_t rows;
    uint64_t least, range; /* of its numbers */
} column_plan;

/* Cells are read as whole words, so a word follows each column. */
static um_status create_columns(const column_plan *plans, size_t count, umi_cells *cells) {
    size_t bytes = 0;
    for (const column_plan *plan = plans; plan < plans + count; plan++) {
        const size_t width = plan->range ? 8 - (size_t)__builtin_clzll(plan->range) / 8 : 0;
        *plan->column =
            (umi_column){NULL, width, width ? UINT64_MAX >> (64 - 8 * width) : 0, plan->least};
        bytes += plan->rows * width + sizeof(uint64_t);
    }
    UMI_TRY(UMI_RESERVE(cells, bytes));
    for (const column_plan *plan = plans; plan < plans + count; plan++) {
        plan->column->cells = cells->items + cells->count;
        cells->count += plan->rows * plan->column->width + sizeof(uint64_t);
    }
    return UM_OK;
}

/* A cell is stored as a whole word, which spoils those after it. The last few are not, since the
 * next row may be another thread's. */
static void write_cells(const umi_column *column, size_t row, size_t count,
                        const uint64_t *values) {
    const umi_column to = *column; /* a copy, which no store can alias */
    if (!to.width)
        return;
    char *cell = to.cells + row * to.width;
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + sizeof *values < count; i++, cell += to.width) {
        assert(values[i] - to.least <= to.mask);
        memcpy(cell, &(uint64_t){values[i] - to.least}, sizeof *values);
    }
    for (; i < count; i++, cell += to.width)
        memcpy(cell, &(uint64_t){values[i] - to.least}, to.width);
}

/* Up to a block of pieces, on their way into columns. */
typedef struct piece_words {
    uint64_t starts[UMI_BLOCK], offsets[UMI_BLOCK], sizes[UMI_BLOCK];
} piece_words;

static inline void add_piece(piece_words *to, size_t row, umi_piece piece) {
    to->starts[row] = piece.start;
    to->offsets[row] = piece.offset;
    to->sizes[row] = piece.bytes;
}

static void write_pieces(const umi_piece_columns *to, size_t row, size_t count,
                         const piece_words *from) {
    write_cells(&to->starts, row, count, from->starts);
    write_cells(&to->offsets, row, count, from->offsets);
    write_cells(&to->sizes, row, count, from->sizes);
}

/* ---- Steps and their targets ---- */

typedef struct writing {
    umi_clone *clone;
    umi_layout *layout;
    umi_indices numbers;    /* of the targets' pieces, unless all the targets are pieces */
    umi_sort_entries order; /* of the fields that get a row, unless that is theirs already */
    atomic_bool is_unordered;
} writing;

/* The first target of a field from `field` on. It is known to be within `count` of `low`. */
static size_t first_target(const umi_graph *graph, size_t field, size_t low, size_t count) {
    for (count = umi_min(count, graph->targets.count - low) + 1; count > 1; count -= count / 2)
        low += graph->targets.items[low + count / 2 - 1].field < field ? count / 2 : 0;
    return low;
}

static inline uint64_t place_flags(const umi_layout *layout, const umi_target *target) {
    if (target->role != UMI_TARGET_HEAD)
        return target->role == UMI_TARGET_ALONE      ? UMI_OPENS_PIECE
               : target->role == UMI_TARGET_BORROWED ? 0
                                                     : UMI_HAS_OTHER;
    return UMI_OPENS_PIECE |
           (umi_piece_of(layout, target).bytes == target->bytes ? 0 : UMI_HAS_OTHER);
}

/* Gives the item after each block the block's own counts. */
static void count_targets(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    const umi_graph *graph = &job->layout->graph;
    for (size_t at = first_target(graph, begin, 1, SIZE_MAX); begin < end; begin += UMI_BLOCK) {
        const size_t last = first_target(graph, begin + UMI_BLOCK, at, UMI_BLOCK);
        umi_target_counts counts = {job->numbers.items ? 0 : (uint32_t)(last - at), 0};
        for (; job->numbers.items && at < last; at++) {
            const uint64_t flags = place_flags(job->layout, &graph->targets.items[at]);
            counts.pieces += flags & UMI_OPENS_PIECE;
            counts.others += (flags & UMI_HAS_OTHER) != 0;
        }
        job->clone->transcript->before.items[begin / UMI_BLOCK + 1] = counts;
        at = last;
    }
}

static um_status count_blocks(writing *job) {
    umi_transcript *transcript = job->clone->transcript;
    const size_t blocks = (transcript->step_count + UMI_BLOCK - 1) / UMI_BLOCK;
    UMI_TRY(UMI_RESERVE(&transcript->before, blocks + 1));
    umi_target_counts *before = transcript->before.items;
    before[0] = (umi_target_counts){1, 0}; /* the root */
    umi_share_records(transcript->step_count, count_targets, job);
    for (size_t i = 0; i < blocks; i++) {
        before[i + 1].pieces += before[i].pieces;
        before[i + 1].others += before[i].others;
    }
    assert(before[blocks].pieces == job->layout->pieces.count);
    transcript->other_count = before[blocks].others;
    return UM_OK;
}

static um_status create_step_columns(umi_clone *clone, const umi_layout *layout) {
    umi_origin_table *table = &clone->origins;
    umi_transcript *transcript = clone->transcript;
    const umi_graph *graph = &layout->graph;
    const size_t pieces = layout->pieces.count, others = transcript->other_count;
    const uintptr_t lowest = layout->pieces.items[0].address;
    const size_t spread = layout->pieces.items[pieces - 1].address - lowest;
    int64_t least_first = 0, most_first = 0;
    for (size_t i = 0; i < graph->based_fields.count; i++) {
        const int64_t first = graph->based_fields.items[i].first;
        least_first = first < least_first ? first : least_first;
        most_first = first > most_first ? first : most_first;
    }
    for (table->site_shift = UMI_FLAG_BITS;
         graph->shapes.count >> (table->site_shift - UMI_FLAG_BITS);)
        table->site_shift++;
    const column_plan plans[] = {
        {&table->pieces.starts, pieces, lowest, spread},
        {&table->pieces.offsets, pieces + 1, 0, layout->bytes},
        {&table->pieces.sizes, pieces, 0, layout->largest_piece},
        {&table->by_address, pieces, 0, pieces - 1},
        {&transcript->others.starts, others, lowest, spread + layout->largest_piece},
        {&transcript->others.offsets, others, 0, layout->bytes},
        {&transcript->others.sizes, others, 0, layout->largest_piece},
        {&transcript->steps.offsets, graph->fields.count, 0, layout->bytes},
        {&transcript->steps.codes, graph->fields.count, 0,
         (umi_max(graph->sites.count, 1) << table->site_shift) - 1},
        {&transcript->steps.firsts, graph->fields.count, (uint64_t)least_first,
         (uint64_t)(most_first - least_first)}};
    return create_columns(plans, UMI_COUNT_OF(plans), &clone->cells);
}

/* `next` is the block's first target. Returns that of the next block. */
static size_t write_block(writing *job, size_t begin, size_t count, size_t next) {
    const umi_layout layout = *job->layout; /* a copy, which the stores below cannot alias */
    const umi_origin_table *table = &job->clone->origins;
    const umi_transcript *to = job->clone->transcript;
    const umi_target *targets = layout.graph.targets.items;
    const umi_field *fields = layout.graph.fields.items + begin;
    const umi_target_counts before = to->before.items[begin / UMI_BLOCK];
    uint32_t *numbers = job->numbers.items;
    uint64_t offsets[UMI_BLOCK], codes[UMI_BLOCK];
    size_t least = begin ? umi_field_offset(&layout, begin - 1) + 1 : 0;
    bool is_unordered = false;
    for (size_t i = 0; i < count; least = offsets[i++] + 1) {
        offsets[i] = umi_field_offset(&layout, begin + i);
        codes[i] = (uint64_t)fields[i].site << table->site_shift;
        is_unordered |= offsets[i] < least;
    }
    if (is_unordered && !job->is_unordered)
        job->is_unordered = true;
    piece_words pieces, others;
    size_t piece_count = 0, other_count = 0;
    for (; next < layout.graph.targets.count && targets[next].field < begin + count; next++) {
        const umi_target *target = &targets[next];
        const size_t i = target->field - begin;
        const uint64_t flags = place_flags(&layout, target);
        codes[i] |= flags | (uint64_t)target->shape << UMI_FLAG_BITS |
                    (target->is_shared ? UMI_IS_SHARED : 0);
        if (layout.graph.has_loose_fields && targets[fields[i].owner].names_loose)
            codes[i] |= UMI_BESIDE_TABLE;
        if (numbers)
            numbers[next] = before.pieces + (uint32_t)piece_count;
        if (flags & UMI_OPENS_PIECE)
            add_piece(&pieces, piece_count++, umi_piece_of(&layout, target));
        if (flags & UMI_HAS_OTHER)
            add_piece(&others, other_count++,
                      (umi_piece){target->start, target->bytes,
                                  umi_offset_in(&layout, target, target->start)});
    }
    write_pieces(&table->pieces, before.pieces, piece_count, &pieces);
    write_pieces(&to->others, before.others, other_count, &others);
    write_cells(&to->steps.offsets, begin, count, offsets);
    write_cells(&to->steps.codes, begin, count, codes);
    uint64_t *firsts = codes;
    for (size_t i = 0; to->steps.firsts.width && i < count; i++)
        firsts[i] = (uint64_t)umi_first_index(&job->layout->graph, begin + i);
    write_cells(&to->steps.firsts, begin, count, firsts);
    return next;
}

static void write_steps(void *argument, size_t begin, size_t end) {
    writing *job = argument;
    for (size_t next = first_target(&job->layout->graph, begin, 1, SIZE_MAX); begin < end;
         begin += UMI_BLOCK)
        next = write_block(job, begin, umi_min(UMI_BLOCK, end - begin), next);
}

static void write_addresses(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    const umi_sort_entry *heads = job->layout->pieces.items;
    const uint32_t *numbers = job->numbers.items;
    uint64_t words[UMI_BLOCK];
    for (size_t count; (count = umi_min(UMI_BLOCK, end - begin)); begin += count) {
        for (size_t i = 0; i < count; i++)
            words[i] = numbers ? numbers[heads[begin + i].index] : heads[begin + i].index;
        write_cells(&job->clone->origins.by_address, begin, count, words);
    }
}

/* ---- Fields, where a shape names its members out of order ---- */

static void replace_addresses(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    for (size_t step = begin; step < end; step++)
        job->layout->graph.fields.items[step].address =
            umi_cell(&job->clone->transcript->steps.offsets, step);
}

static void write_fields(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    const umi_field_columns *to = &job->clone->origins.fields, from = job->clone->transcript->steps;
    uint64_t offsets[UMI_BLOCK], codes[UMI_BLOCK], firsts[UMI_BLOCK];
    for (size_t count; (count = umi_min(UMI_BLOCK, end - begin)); begin += count) {
        for (size_t i = 0; i < count; i++) {
            const umi_sort_entry field = job->order.items[begin + i];
            offsets[i] = field.address;
            codes[i] = umi_cell(&from.codes, field.index);
            firsts[i] = umi_cell(&from.firsts, field.index);
        }
        write_cells(&to->offsets, begin, count, offsets);
        write_cells(&to->codes, begin, count, codes);
        write_cells(&to->firsts, begin, count, firsts);
    }
}

/* A kept field gets no row. One that was named twice gets one, and is dropped if either macro
 * dropped it. */
static um_status sort_fields(writing *job) {
    const umi_graph *graph = &job->layout->graph;
    umi_share_records(graph->fields.count, replace_addresses, job);
    UMI_TRY(umi_sort_fields(graph, &job->order));
    umi_sort_entry *order = job->order.items;
    size_t rows = 0;
    for (size_t i = 0; i < job->order.count; i++) {
        if (graph->has_kind[UM_FIELD_KEEP_] &&
            umi_site_of(graph, order[i].index)->kind == UM_FIELD_KEEP_)
            continue;
        if (!rows || order[i].address != order[rows - 1].address)
            order[rows++] = order[i];
        else if (umi_is_left_out(job->layout, order[i].index))
            order[rows - 1] = order[i];
    }
    umi_field_columns *to = &job->clone->origins.fields;
    const column_plan plans[] = {{&to->offsets, rows, 0, to->offsets.mask},
                                 {&to->codes, rows, 0, to->codes.mask},
                                 {&to->firsts, rows, to->firsts.least, to->firsts.mask}};
    UMI_TRY(create_columns(plans, UMI_COUNT_OF(plans), &job->clone->sorted_cells));
    umi_share_records(job->clone->origins.field_count = rows, write_fields, job);
    return UM_OK;
}

static um_status write_columns(writing *job) {
    const umi_layout *layout = job->layout;
    const umi_graph *graph = &layout->graph;
    umi_origin_table *table = &job->clone->origins;
    table->field_count = job->clone->transcript->step_count = graph->fields.count;
    if (layout->pieces.count < graph->targets.count) {
        UMI_TRY(UMI_RESERVE(&job->numbers, graph->targets.count));
        job->numbers.items[0] = 0;
    }
    UMI_TRY(count_blocks(job));
    UMI_TRY(create_step_columns(job->clone, layout));
    table->piece_count = layout->pieces.count;
    piece_words root;
    add_piece(&root, 0, umi_piece_of(layout, graph->targets.items));
    write_pieces(&table->pieces, 0, 1, &root);
    umi_share_records(graph->fields.count, write_steps, job);
    write_cells(&table->pieces.offsets, table->piece_count, 1, &(uint64_t){table->bytes});
    umi_share_records(table->piece_count, write_addresses, job);
    table->fields = job->clone->transcript->steps;
    return job->is_unordered || graph->has_kind[UM_FIELD_KEEP_] ? sort_fields(job) : UM_OK;
}

/* ---- Originals in arenas ---- */

static int compare_tenure(const void *address, const void *candidate) {
    const umi_tenure *tenure = candidate;
    const uintptr_t region = *(const uintptr_t *)address / UMI_REGION;
    return (region > tenure->last_region) - (region < tenure->first_region);
}

const umi_tenure *umi_tenure_at(const umi_clone *clone, uintptr_t original) {
    return clone->tenures.count ? bsearch(&original, clone->tenures.items, clone->tenures.count,
                                          sizeof(umi_tenure), compare_tenure)
                                : NULL;
}

bool umi_tenure_has_ended(const umi_tenure *tenure, uintptr_t original) {
    const um_arena *arena = umi_arena_holding((const void *)original);
    const uint64_t generation = umi_arena_generation(arena, (const void *)original);
    return !arena || (generation && generation != tenure->generation);
}

static um_status note_tenure(umi_clone *clone, uintptr_t region) {
    const void *start = (const void *)(region * UMI_REGION);
    const uint64_t generation = umi_arena_generation(umi_arena_holding(start), start);
    umi_tenure *last =
        clone->tenures.count ? &clone->tenures.items[clone->tenures.count - 1] : NULL;
    if (!generation)
        return UM_OK;
    if (!clone->tenures.count || last->generation != generation || last->last_region + 1 < region)
        return UMI_APPEND(&clone->tenures, (umi_tenure){region, region, generation});
    last->last_region = region;
    return UM_OK;
}

static um_status note_tenures(const umi_layout *layout, umi_clone *clone) {
    for (size_t i = 0; layout->graph.enters_arenas && i < layout->pieces.count; i++) {
        const umi_piece piece =
            umi_piece_of(layout, &layout->graph.targets.items[layout->pieces.items[i].index]);
        for (uintptr_t region = piece.start / UMI_REGION;
             piece.bytes && region * UMI_REGION < piece.start + piece.bytes; region++)
            UMI_TRY(note_tenure(clone, region));
    }
    return UM_OK;
}

um_status umi_start_transcript(const umi_graph *graph, umi_clone *clone) {
    const umi_target *first = graph->targets.items + 1,
                     *end = graph->targets.items + graph->targets.count;
    uint64_t least = UINT64_MAX, most = 0;
    size_t rows = 0;
    if (!(clone->transcript = calloc(1, sizeof *clone->transcript)))
        return UMI_FAIL_HOST_MEMORY();
    for (const umi_target *target = first; graph->contexts_vary && target < end; target++)
        if (target->shape) {
            least = umi_min(least, (uintptr_t)target->context);
            most = umi_max(most, (uintptr_t)target->context);
            rows++;
        }
    if (!rows)
        return UM_OK;
    UMI_TRY(create_columns(&(column_plan){&clone->transcript->contexts, rows, least, most - least},
                           1, &clone->context_cells));
    for (char *cell = clone->transcript->contexts.cells; first < end; first++)
        if (first->shape) {
            memcpy(cell, &(uint64_t){(uintptr_t)first->context - least}, sizeof least);
            cell += clone->transcript->contexts.width;
        }
    return UM_OK;
}

um_status umi_write_origins(umi_layout *layout, umi_clone *clone) {
    umi_graph *graph = &layout->graph;
    assert(!layout->one_way && clone->origins.bytes == layout->bytes);
    UMI_TRY(note_tenures(layout, clone));
    writing job = {.clone = clone, .layout = layout};
    const um_status status = write_columns(&job);
    UMI_FREE_ITEMS(&job.numbers, items);
    UMI_FREE_ITEMS(&job.order, items);
    clone->transcript->is_whole = !graph->lender && !graph->has_other_contexts;
    clone->origins.sites = graph->sites;
    clone->transcript->shapes = graph->shapes;
    clone->transcript->unshared = graph->unshared;
    graph->sites = (umi_sites){0};
    graph->shapes = (umi_known_shapes){0};
    graph->unshared = (umi_unshared_ranges){0};
    return status;
}
