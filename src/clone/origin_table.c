/* Writes a clone's origin table, which is all that pulls, pushes and borrowers know of it. */
#include "record.h"

#include <assert.h>

enum {
    ROW_COST = 32,  /* as many bytes as can be copied in the time that it takes to write one row */
    SHARE = 1 << 17 /* rows for one thread: about a millisecond's work */
};

/* Sets a column's width for numbers up to `range` above `least`. Returns the bytes that it needs,
 * which include a word after the last cell, since cells are read as whole words. */
static size_t size_column(umi_column *column, size_t rows, uint64_t least, uint64_t range) {
    size_t width = range ? 8 - (size_t)__builtin_clzll(range) / 8 : 0;
    *column = (umi_column){
        .width = width, .mask = width ? UINT64_MAX >> (64 - 8 * width) : 0, .least = least};
    return rows * width + sizeof(uint64_t);
}

/* Spoils the cells after it, so a column is written in order. Those from `end_row` on may be
 * another thread's, and are left alone. */
static inline void set_cell(umi_column column, size_t row, size_t end_row, uint64_t value) {
    const uint64_t word = value - column.least;
    char *cell = column.cells + row * column.width;
    assert(word <= column.mask && row < end_row);
    if (column.width && row + sizeof word <= end_row)
        memcpy(cell, &word, sizeof word);
    else
        for (size_t i = 0; i < column.width; i++)
            cell[i] = (char)(word >> 8 * i);
}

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
        starts[i + 1] = starts[i] + size_column(columns[i].column, columns[i].rows,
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

/* The tasks are the fill, then each share of the fields, and then each of the targets. */
typedef struct writing {
    const umi_origin_table *table;
    const umi_layout *layout;
    umi_indices numbers; /* of the piece that each target stands for, unless all are pieces */
    size_t field_shares, target_shares;
    atomic_size_t field_count;
    atomic_bool is_unordered;
} writing;

static size_t end_of(const umi_layout *layout, const umi_target *target) {
    const umi_piece piece = umi_piece_of(layout, target);
    return piece.offset + piece.bytes;
}

/* Writes the rows of the targets from `begin` up to `end`, and the gap before each. Unless every
 * target is a piece, this must take them all. */
static void write_pieces(const writing *job, size_t begin, size_t end) {
    const umi_layout *layout = job->layout;
    uint32_t *numbers = job->numbers.items;
    const umi_origin_table to = *job->table; /* a copy, which the stores below cannot alias */
    const umi_target *targets = layout->graph.targets.items;
    size_t number = begin, filled = begin ? end_of(layout, &targets[begin - 1]) : 0;
    for (size_t i = begin; i < end; i++) {
        if (!umi_stands_for_piece(&targets[i]))
            continue;
        umi_piece piece = umi_piece_of(layout, &targets[i]);
        if (number) {
            assert(piece.offset > filled);
            set_cell(to.gaps, number - 1, end - 1, piece.offset - filled);
        }
        set_cell(to.starts, number, end, piece.start);
        set_cell(to.offsets, number, end, piece.offset);
        if (numbers)
            numbers[i] = (uint32_t)number;
        filled = piece.offset + piece.bytes;
        number++;
    }
    if (end == layout->graph.targets.count) {
        assert(number == layout->pieces.count);
        set_cell(to.gaps, number - 1, number, layout->bytes - filled);
        set_cell(to.offsets, number, number + 1, layout->bytes);
    }
    const umi_sort_entry *heads = layout->pieces.items;
    for (size_t rank = begin; rank < number; rank++)
        set_cell(to.by_address, rank, number,
                 numbers ? numbers[heads[rank].index] : heads[rank].index);
}

static inline void write_field(const umi_origin_table *to, size_t row, size_t end_row,
                               const umi_layout *layout, size_t field, size_t offset) {
    set_cell(to->field_offsets, row, end_row, offset);
    set_cell(to->field_sites, row, end_row, layout->graph.fields.items[field].site);
    if (to->field_firsts.width)
        set_cell(to->field_firsts, row, end_row, (uint64_t)umi_first_index(&layout->graph, field));
}

/* Shapes that name their members in order give fields that are in order already. A kept field
 * gets no row, so if there is one this must take them all. */
static void write_fields_as_named(writing *job, size_t begin, size_t end) {
    const umi_origin_table to = *job->table;
    const umi_layout layout = *job->layout;
    size_t row = begin, least = begin ? umi_field_offset(&layout, begin - 1) + 1 : 0;
    for (size_t field = begin; field < end; field++) {
        if (layout.graph.sites.items[layout.graph.fields.items[field].site].kind == UM_FIELD_KEEP_)
            continue;
        size_t offset = umi_field_offset(&layout, field);
        if (offset < least) {
            job->is_unordered = true;
            return;
        }
        write_field(&to, row++, end, job->layout, field, offset);
        least = offset + 1;
    }
    job->field_count += row - begin;
}

/* A field that was named twice gets one row, and is dropped if either macro dropped it. */
static um_status write_fields_sorted(umi_origin_table *table, umi_layout *layout) {
    umi_field *fields = layout->graph.fields.items;
    for (size_t field = 0; field < layout->graph.fields.count; field++)
        fields[field].address = umi_field_offset(layout, field);
    umi_sort_entries order = {0};
    um_status status = umi_sort_fields(&layout->graph, &order);
    size_t rows = 0;
    for (size_t i = 0, previous = SIZE_MAX; status == UM_OK && i < order.count; i++) {
        size_t field = order.items[i].index, offset = order.items[i].address;
        uint8_t kind = umi_site_of(&layout->graph, field)->kind;
        if (kind == UM_FIELD_KEEP_ || (offset == previous && kind != UM_FIELD_DROP_))
            continue;
        rows += offset != previous;
        write_field(table, rows - 1, order.count, layout, field, offset);
        previous = offset;
    }
    table->field_count = rows;
    UMI_FREE_ITEMS(&order, items);
    return status;
}

static void do_tasks(void *argument, size_t begin, size_t end) {
    writing *job = argument;
    for (size_t task = begin; task < end; task++) {
        if (task == 0) {
            umi_fill(job->layout, job->table->base, (uintptr_t)job->table->base);
        } else if (task <= job->field_shares) {
            const size_t count = job->layout->graph.fields.count, shares = job->field_shares;
            write_fields_as_named(job, (task - 1) * count / shares, task * count / shares);
        } else {
            const size_t count = job->layout->graph.targets.count, shares = job->target_shares;
            const size_t share = task - 1 - job->field_shares;
            write_pieces(job, share * count / shares, (share + 1) * count / shares);
        }
    }
}

um_status umi_fill_with_origins(umi_layout *layout, umi_origin_table *table) {
    assert(!layout->one_way && table->bytes == layout->bytes);
    const umi_graph *graph = &layout->graph;
    const size_t fields = graph->fields.count, pieces = layout->pieces.count;
    const bool all_are_pieces = pieces == graph->targets.count;
    writing job = {.table = table,
                   .layout = layout,
                   .field_shares = graph->has_kind[UM_FIELD_KEEP_] ? 1 : fields / SHARE + 1,
                   .target_shares = all_are_pieces ? pieces / SHARE + 1 : 1};
    UMI_TRY(allocate(table, layout));
    if (!all_are_pieces)
        UMI_TRY(UMI_RESERVE(&job.numbers, graph->targets.count));
    umi_parallel(umi_threads_for((fields + pieces) * ROW_COST),
                 1 + job.field_shares + job.target_shares, 1, do_tasks, &job);
    UMI_FREE_ITEMS(&job.numbers, items);
    table->field_count = job.field_count;
    return job.is_unordered ? write_fields_sorted(table, layout) : UM_OK;
}
