#include "clone/ledger.h"

#include "base/parallel.h"

#include <assert.h>
#include <stdatomic.h>

#define UNORDERED SIZE_MAX

enum {
    ROW_COST = 32,  /* as many bytes as can be copied in the time that it takes to write one row */
    SHARE = 1 << 17 /* rows for one thread: about a millisecond's work */
};

/* Sets a column's width for numbers up to `range` above `least`. Returns the bytes that it needs,
 * which include a word after the last cell, since cells are read as whole words. */
static size_t shape_column(umi_column *column, size_t rows, uint64_t least, uint64_t range) {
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

static um_status allocate(umi_ledger *ledger, const umi_graph *graph) {
    size_t pieces = graph->pieces.count, fields = graph->fields.count;
    uintptr_t lowest = graph->pieces.items[0].address;
    int64_t least_first = 0, most_first = 0;
    for (size_t i = 0; i < graph->origins.count; i++) {
        int64_t first = graph->origins.items[i].first;
        least_first = first < least_first ? first : least_first;
        most_first = first > most_first ? first : most_first;
    }
    const struct {
        umi_column *column;
        size_t rows;
        uint64_t least, range;
    } columns[] = {
        {&ledger->starts, pieces, lowest, graph->pieces.items[pieces - 1].address - lowest},
        {&ledger->offsets, pieces + 1, 0, graph->bytes},
        {&ledger->gaps, pieces, umi_separator(graph), graph->widest_padding},
        {&ledger->by_address, pieces, 0, pieces - 1},
        {&ledger->field_offsets, fields, 0, graph->bytes},
        {&ledger->field_sites, fields, 0, umi_max(graph->sites.count, 1) - 1},
        {&ledger->field_firsts, fields, (uint64_t)least_first,
         (uint64_t)(most_first - least_first)}};
    enum { COLUMNS = sizeof columns / sizeof *columns };
    size_t starts[COLUMNS + 1] = {graph->sites.count * sizeof(umi_site)};
    for (size_t i = 0; i < COLUMNS; i++)
        starts[i + 1] = starts[i] + shape_column(columns[i].column, columns[i].rows,
                                                 columns[i].least, columns[i].range);
    ledger->sites = umi_buffer_create(starts[COLUMNS]);
    if (!ledger->sites)
        return UM_ERROR_MEMORY;
    ledger->bytes = starts[COLUMNS];
    ledger->piece_count = pieces;
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i].column->cells = (char *)ledger->sites + starts[i];
    for (; ledger->site_count < graph->sites.count; ledger->site_count++)
        ledger->sites[ledger->site_count] = graph->sites.items[ledger->site_count];
    return UM_OK;
}

static size_t end_of(const umi_graph *graph, const umi_target *target) {
    const umi_piece piece = umi_piece_of(graph, target);
    return piece.offset + piece.bytes;
}

/* Writes the rows of the targets from `begin` up to `end`, and the gap before each. If every target
 * is a piece, `numbers` is NULL. Otherwise it has room for each, and this must take them all. */
static void write_pieces(const umi_ledger *ledger, const umi_graph *graph, uint32_t *numbers,
                         size_t begin, size_t end) {
    const umi_ledger to = *ledger; /* a copy, which the stores below cannot alias */
    const umi_target *targets = graph->targets.items;
    size_t number = begin, filled = begin ? end_of(graph, &targets[begin - 1]) : 0;
    for (size_t i = begin; i < end; i++) {
        if (!umi_stands_for_piece(&targets[i]))
            continue;
        umi_piece piece = umi_piece_of(graph, &targets[i]);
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
    if (end == graph->targets.count) {
        assert(number == graph->pieces.count);
        set_cell(to.gaps, number - 1, number, graph->bytes - filled);
        set_cell(to.offsets, number, number + 1, graph->bytes);
    }
    const umi_sort_entry *heads = graph->pieces.items;
    for (size_t rank = begin; rank < number; rank++)
        set_cell(to.by_address, rank, number,
                 numbers ? numbers[heads[rank].index] : heads[rank].index);
}

static inline void write_field(const umi_ledger *to, size_t row, size_t end_row,
                               const umi_graph *graph, size_t field, size_t offset) {
    set_cell(to->field_offsets, row, end_row, offset);
    set_cell(to->field_sites, row, end_row, graph->fields.items[field].site);
    if (to->field_firsts.width)
        set_cell(to->field_firsts, row, end_row, (uint64_t)umi_first_index(graph, field));
}

/* Shapes that name their members in order give fields that are in order already. Returns the rows
 * written, or UNORDERED. A kept field gets no row, so if there is one this must take them all. */
static size_t write_fields_as_named(const umi_ledger *ledger, const umi_graph *shared_graph,
                                    size_t begin, size_t end) {
    const umi_ledger to = *ledger;
    const umi_graph graph = *shared_graph;
    size_t row = begin, least = begin ? umi_field_offset(&graph, begin - 1) + 1 : 0;
    for (size_t field = begin; field < end; field++) {
        if (graph.sites.items[graph.fields.items[field].site].kind == UM_FIELD_KEEP_)
            continue;
        size_t offset = umi_field_offset(&graph, field);
        if (offset < least)
            return UNORDERED;
        write_field(&to, row++, end, shared_graph, field, offset);
        least = offset + 1;
    }
    return row - begin;
}

/* A field that was named twice gets one row, and is dropped if either macro dropped it. */
static um_status write_fields_sorted(umi_ledger *ledger, umi_graph *graph) {
    umi_field *fields = graph->fields.items;
    for (size_t field = 0; field < graph->fields.count; field++)
        fields[field].address = umi_field_offset(graph, field);
    umi_sort_entries order = {0};
    um_status status = umi_sort_by_address(umi_field_records(graph), &order);
    size_t rows = 0;
    for (size_t i = 0, previous = SIZE_MAX; status == UM_OK && i < order.count; i++) {
        size_t field = order.items[i].index, offset = order.items[i].address;
        uint8_t kind = umi_site_of(graph, field)->kind;
        if (kind == UM_FIELD_KEEP_ || (offset == previous && kind != UM_FIELD_DROP_))
            continue;
        rows += offset != previous;
        write_field(ledger, rows - 1, order.count, graph, field, offset);
        previous = offset;
    }
    ledger->field_count = rows;
    UMI_FREE_ITEMS(&order, items);
    return status;
}

/* The tasks are the other work, then each share of the fields, and then each of the targets. */
typedef struct writing {
    const umi_ledger *ledger;
    const umi_graph *graph;
    umi_indices numbers;
    size_t field_shares, target_shares;
    atomic_size_t field_count;
    atomic_bool is_unordered;
    void (*meanwhile)(void *);
    void *argument;
} writing;

static void write_field_share(writing *job, size_t share) {
    const size_t count = job->graph->fields.count, shares = job->field_shares;
    size_t rows = write_fields_as_named(job->ledger, job->graph, share * count / shares,
                                        (share + 1) * count / shares);
    if (rows == UNORDERED)
        job->is_unordered = true;
    else
        job->field_count += rows;
}

static void write_target_share(const writing *job, size_t share) {
    const size_t count = job->graph->targets.count, shares = job->target_shares;
    write_pieces(job->ledger, job->graph, job->numbers.items, share * count / shares,
                 (share + 1) * count / shares);
}

static void do_tasks(void *argument, size_t begin, size_t end) {
    writing *job = argument;
    for (size_t task = begin; task < end; task++)
        if (task == 0)
            job->meanwhile(job->argument);
        else if (task <= job->field_shares)
            write_field_share(job, task - 1);
        else
            write_target_share(job, task - 1 - job->field_shares);
}

um_status umi_ledger_write(umi_ledger *ledger, umi_graph *graph, void (*meanwhile)(void *),
                           void *argument) {
    assert(!graph->one_way);
    const size_t fields = graph->fields.count, pieces = graph->pieces.count;
    const bool all_are_pieces = pieces == graph->targets.count;
    writing job = {.ledger = ledger,
                   .graph = graph,
                   .field_shares = umi_graph_names(graph, UM_FIELD_KEEP_) ? 1 : fields / SHARE + 1,
                   .target_shares = all_are_pieces ? pieces / SHARE + 1 : 1,
                   .meanwhile = meanwhile,
                   .argument = argument};
    um_status status = allocate(ledger, graph);
    if (status == UM_OK && !all_are_pieces)
        status = UMI_RESERVE(&job.numbers, graph->targets.count);
    if (status == UM_OK) {
        umi_parallel(umi_threads_for((fields + pieces) * ROW_COST),
                     1 + job.field_shares + job.target_shares, 1, do_tasks, &job);
        ledger->field_count = job.field_count;
    }
    UMI_FREE_ITEMS(&job.numbers, items);
    if (status == UM_OK && job.is_unordered)
        status = write_fields_sorted(ledger, graph);
    if (status != UM_OK)
        umi_ledger_free(ledger);
    return status;
}

void umi_ledger_free(umi_ledger *ledger) {
    umi_buffer_free(ledger->sites, ledger->bytes);
    *ledger = (umi_ledger){0};
}

/* How many of a rising column's numbers are below the key. Steps that double find a range around
 * `near` that holds the answer, which is then halved. */
static size_t count_below(const umi_column *column, size_t rows, uint64_t key, size_t near) {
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

size_t umi_piece_before_offset(const umi_ledger *ledger, size_t offset, size_t near) {
    return umi_max(count_below(&ledger->offsets, ledger->piece_count, offset + 1, near + 1), 1) - 1;
}

size_t umi_field_from_offset(const umi_ledger *ledger, size_t offset, size_t near) {
    return count_below(&ledger->field_offsets, ledger->field_count, offset, near);
}

size_t umi_piece_before_address(const umi_ledger *ledger, uintptr_t address) {
    size_t low = 0;
    for (size_t count = ledger->piece_count; count > 1; count -= count / 2) {
        size_t middle = umi_cell(&ledger->by_address, low + count / 2);
        low += umi_cell(&ledger->starts, middle) <= address ? count / 2 : 0;
    }
    return umi_cell(&ledger->by_address, low);
}
