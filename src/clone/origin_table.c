/* Writes a clone's origin table, and notes the arenas that its originals lay in. */
#include "record.h"

#include <stdlib.h>

static um_status allocate(umi_origin_table *table, const umi_layout *layout) {
    size_t pieces = layout->pieces.count, fields = layout->graph.fields.count;
    uintptr_t lowest = layout->pieces.items[0].address;
    int64_t least_first = 0, most_first = 0;
    for (size_t i = 0; i < layout->graph.based_fields.count; i++) {
        int64_t first = layout->graph.based_fields.items[i].first;
        least_first = first < least_first ? first : least_first;
        most_first = first > most_first ? first : most_first;
    }
    const struct {
        umi_column *column;
        size_t rows;
        uint64_t least, range;
    } columns[] = {
        {&table->starts, pieces, lowest, layout->pieces.items[pieces - 1].address - lowest},
        {&table->offsets, pieces + 1, 0, layout->bytes},
        {&table->gaps, pieces, umi_separator(layout), layout->widest_padding},
        {&table->by_address, pieces, 0, pieces - 1},
        {&table->field_offsets, fields, 0, layout->bytes},
        {&table->field_sites, fields, 0, umi_max(layout->graph.sites.count, 1) - 1},
        {&table->field_firsts, fields, (uint64_t)least_first,
         (uint64_t)(most_first - least_first)}};
    enum { COLUMNS = sizeof columns / sizeof *columns };
    size_t starts[COLUMNS + 1] = {layout->graph.sites.count * sizeof(umi_site)};
    for (size_t i = 0; i < COLUMNS; i++)
        starts[i + 1] = starts[i] + umi_size_column(columns[i].column, columns[i].rows,
                                                    columns[i].least, columns[i].range);
    table->sites = umi_buffer_create(starts[COLUMNS]);
    if (!table->sites)
        return UM_ERROR_MEMORY;
    table->buffer_bytes = starts[COLUMNS];
    table->piece_count = pieces;
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i].column->cells = (char *)table->sites + starts[i];
    for (; table->site_count < layout->graph.sites.count; table->site_count++)
        table->sites[table->site_count] = layout->graph.sites.items[table->site_count];
    return UM_OK;
}

typedef struct writing {
    umi_origin_table *table;
    umi_layout *layout;
    /* Unless all the targets are pieces: the number of each share's first, and of each target's. */
    umi_indices firsts, numbers;
    umi_sort_entries order; /* of the fields that get a row, unless that is theirs already */
    atomic_bool is_unordered;
} writing;

static void count_pieces(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    for (; begin < end; begin += UMI_SHARE) {
        uint32_t count = 0;
        for (size_t i = begin; i < umi_min(begin + UMI_SHARE, end); i++)
            count += umi_stands_for_piece(&job->layout->graph.targets.items[i]);
        job->firsts.items[begin / UMI_SHARE + 1] = count;
    }
}

static void write_pieces(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    const umi_layout layout = *job->layout; /* copies, which the stores below cannot alias */
    const umi_origin_table to = *job->table;
    const umi_target *targets = layout.graph.targets.items;
    uint32_t *numbers = job->numbers.items;
    const size_t first = numbers ? job->firsts.items[begin / UMI_SHARE] : begin;
    const size_t last = numbers ? job->firsts.items[umi_shares_of(end)] : end;
    size_t at = begin, filled = 0;
    for (size_t number = first; number < last; number++, at++) {
        while (!umi_stands_for_piece(&targets[at]))
            at++;
        const umi_piece piece = umi_piece_of(&layout, &targets[at]);
        if (number > first)
            umi_set_cell(to.gaps, number - 1, last, piece.offset - filled);
        umi_set_cell(to.starts, number, last, piece.start);
        umi_set_cell(to.offsets, number, last, piece.offset);
        if (numbers)
            numbers[at] = (uint32_t)number;
        filled = piece.offset + piece.bytes;
    }
    if (first == last)
        return;
    while (last < to.piece_count && !umi_stands_for_piece(&targets[at]))
        at++;
    const size_t next =
        last < to.piece_count ? umi_piece_of(&layout, &targets[at]).offset : to.bytes;
    umi_set_cell(to.gaps, last - 1, last, next - filled);
}

static void write_addresses(void *argument, size_t begin, size_t end) {
    const writing *job = argument;
    const umi_column column = job->table->by_address;
    const umi_sort_entry *heads = job->layout->pieces.items;
    const uint32_t *numbers = job->numbers.items;
    for (size_t rank = begin; rank < end; rank++)
        umi_set_cell(column, rank, end, numbers ? numbers[heads[rank].index] : heads[rank].index);
}

/* Shapes that name their members in order give fields that are in order already. */
static void write_fields(void *argument, size_t begin, size_t end) {
    writing *job = argument;
    const umi_origin_table to = *job->table;
    const umi_layout layout = *job->layout;
    const umi_sort_entry *order = job->order.items;
    size_t least = begin && !order ? umi_field_offset(&layout, begin - 1) + 1 : 0;
    for (size_t row = begin; row < end; row++) {
        const size_t field = order ? order[row].index : row;
        const size_t offset = order ? order[row].address : umi_field_offset(&layout, field);
        if (offset < least) {
            job->is_unordered = true;
            return;
        }
        umi_set_cell(to.field_offsets, row, end, offset);
        umi_set_cell(to.field_sites, row, end, layout.graph.fields.items[field].site);
        if (to.field_firsts.width)
            umi_set_cell(to.field_firsts, row, end,
                         (uint64_t)umi_first_index(&job->layout->graph, field));
        least = offset + 1;
    }
}

static void replace_addresses(void *argument, size_t begin, size_t end) {
    const umi_layout *layout = argument;
    for (size_t field = begin; field < end; field++)
        layout->graph.fields.items[field].address = umi_field_offset(layout, field);
}

/* A kept field gets no row. One that was named twice gets one, and is dropped if either macro
 * dropped it. */
static um_status sort_fields(writing *job) {
    const umi_graph *graph = &job->layout->graph;
    umi_share_out(graph->fields.count, replace_addresses, job->layout);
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
    job->table->field_count = rows;
    return UM_OK;
}

static um_status write_columns(writing *job) {
    const umi_graph *graph = &job->layout->graph;
    umi_origin_table *table = job->table;
    if (table->piece_count < graph->targets.count) {
        UMI_TRY(UMI_RESERVE(&job->firsts, umi_shares_of(graph->targets.count) + 1));
        UMI_TRY(UMI_RESERVE(&job->numbers, graph->targets.count));
        umi_share_out(graph->targets.count, count_pieces, job);
        umi_add_up_shares(job->firsts.items, umi_shares_of(graph->targets.count));
    }
    umi_share_out(graph->targets.count, write_pieces, job);
    umi_set_cell(table->offsets, table->piece_count, table->piece_count + 1, table->bytes);
    umi_share_out(table->piece_count, write_addresses, job);
    table->field_count = graph->fields.count;
    if (!graph->has_kind[UM_FIELD_KEEP_]) {
        umi_share_out(table->field_count, write_fields, job);
        if (!job->is_unordered)
            return UM_OK;
    }
    UMI_TRY(sort_fields(job));
    umi_share_out(table->field_count, write_fields, job);
    return UM_OK;
}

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

um_status umi_write_origins(umi_layout *layout, umi_clone *clone) {
    assert(!layout->one_way && clone->origins.bytes == layout->bytes);
    UMI_TRY(allocate(&clone->origins, layout));
    UMI_TRY(note_tenures(layout, clone));
    writing job = {.table = &clone->origins, .layout = layout};
    const um_status status = write_columns(&job);
    UMI_FREE_ITEMS(&job.firsts, items);
    UMI_FREE_ITEMS(&job.numbers, items);
    UMI_FREE_ITEMS(&job.order, items);
    return status;
}
