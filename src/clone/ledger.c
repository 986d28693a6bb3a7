#include "clone/ledger.h"

#include "base/parallel.h"

#include <assert.h>

#define UNORDERED SIZE_MAX

/* As many bytes as can be copied in the time that it takes to write one row. */
enum { ROW_COST = 32 };

/* Sets a column's width for numbers up to `range` above `least`. Returns the bytes that it needs,
 * which include a word after the last cell, since cells are read and written as whole words. */
static size_t shape_column(umi_column *column, size_t rows, uint64_t least, uint64_t range) {
    size_t width = range ? 8 - (size_t)__builtin_clzll(range) / 8 : 0;
    *column = (umi_column){
        .width = width, .mask = width ? UINT64_MAX >> (64 - 8 * width) : 0, .least = least};
    return rows * width + sizeof(uint64_t);
}

/* Spoils the cells after it, so a column is written in order. */
static inline void set_cell(umi_column column, size_t row, uint64_t value) {
    uint64_t word = value - column.least;
    assert(word <= column.mask);
    memcpy(column.cells + row * column.width, &word, sizeof word);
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
    ledger->sites = umi_table_create(starts[COLUMNS]);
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

/* `numbers` has room for each target, or is NULL if every target is a piece. */
static void write_pieces(const umi_ledger *ledger, const umi_graph *graph, uint32_t *numbers) {
    const umi_ledger to = *ledger; /* a copy, which the stores below cannot alias */
    const umi_target *targets = graph->targets.items;
    const size_t count = graph->targets.count;
    size_t number = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        if (!umi_stands_for_piece(&targets[i]))
            continue;
        umi_piece piece = umi_piece_of(graph, &targets[i]);
        if (number) {
            assert(piece.offset > end);
            set_cell(to.gaps, number - 1, piece.offset - end);
        }
        set_cell(to.starts, number, piece.start);
        set_cell(to.offsets, number, piece.offset);
        if (numbers)
            numbers[i] = (uint32_t)number;
        end = piece.offset + piece.bytes;
        number++;
    }
    assert(number == graph->pieces.count);
    set_cell(to.gaps, number - 1, graph->bytes - end);
    set_cell(to.offsets, number, graph->bytes);
    const umi_entry *heads = graph->pieces.items;
    for (size_t rank = 0; rank < number; rank++)
        set_cell(to.by_address, rank, numbers ? numbers[heads[rank].index] : heads[rank].index);
}

static inline void write_field(const umi_ledger *to, size_t row, const umi_graph *graph,
                               size_t field, size_t offset) {
    set_cell(to->field_offsets, row, offset);
    set_cell(to->field_sites, row, graph->fields.items[field].site);
    if (to->field_firsts.width)
        set_cell(to->field_firsts, row, (uint64_t)umi_first_index(graph, field));
}

/* Shapes that name their members in order give fields that are in order already. Returns the rows
 * written, or UNORDERED. */
static size_t write_fields_as_named(const umi_ledger *ledger, const umi_graph *shared_graph) {
    const umi_ledger to = *ledger;
    const umi_graph graph = *shared_graph;
    size_t row = 0;
    for (size_t field = 0, least = 0; field < graph.fields.count; field++) {
        if (graph.sites.items[graph.fields.items[field].site].kind == UM_FIELD_KEEP_)
            continue;
        size_t offset = umi_field_offset(&graph, field);
        if (offset < least)
            return UNORDERED;
        write_field(&to, row++, shared_graph, field, offset);
        least = offset + 1;
    }
    return row;
}

/* A field that was named twice gets one row, and is dropped if either macro dropped it. */
static um_status write_fields_sorted(umi_ledger *ledger, umi_graph *graph) {
    umi_field *fields = graph->fields.items;
    for (size_t field = 0; field < graph->fields.count; field++)
        fields[field].address = umi_field_offset(graph, field);
    umi_entries order = {0};
    um_status status = umi_order(umi_field_records(graph), &order);
    size_t rows = 0;
    for (size_t i = 0, previous = SIZE_MAX; status == UM_OK && i < order.count; i++) {
        size_t field = order.items[i].index, offset = order.items[i].address;
        uint8_t kind = umi_site_of(graph, field)->kind;
        if (kind == UM_FIELD_KEEP_ || (offset == previous && kind != UM_FIELD_DROP_))
            continue;
        rows += offset != previous;
        write_field(ledger, rows - 1, graph, field, offset);
        previous = offset;
    }
    ledger->field_count = rows;
    UMI_LIST_FREE(order);
    return status;
}

typedef enum task { OTHER_WORK, WRITE_FIELDS, WRITE_PIECES, TASKS } task;

typedef struct writing {
    const umi_ledger *ledger;
    const umi_graph *graph;
    umi_indices numbers;
    size_t field_count;
    void (*meanwhile)(void *);
    void *argument;
} writing;

static void do_tasks(void *argument, size_t begin, size_t end) {
    writing *job = argument;
    for (size_t next = begin; next < end; next++)
        if (next == OTHER_WORK)
            job->meanwhile(job->argument);
        else if (next == WRITE_FIELDS)
            job->field_count = write_fields_as_named(job->ledger, job->graph);
        else
            write_pieces(job->ledger, job->graph, job->numbers.items);
}

um_status umi_ledger_write(umi_ledger *ledger, umi_graph *graph, void (*meanwhile)(void *),
                           void *argument) {
    assert(!graph->one_way);
    writing job = {.ledger = ledger, .graph = graph, .meanwhile = meanwhile, .argument = argument};
    um_status status = allocate(ledger, graph);
    if (status == UM_OK && graph->pieces.count < graph->targets.count)
        status = UMI_LIST_RESERVE(job.numbers, graph->targets.count);
    if (status == UM_OK) {
        size_t rows = graph->fields.count + graph->pieces.count;
        umi_parallel(umi_threads_for(rows * ROW_COST), TASKS, 1, do_tasks, &job);
        ledger->field_count = job.field_count;
    }
    UMI_LIST_FREE(job.numbers);
    if (status == UM_OK && job.field_count == UNORDERED)
        status = write_fields_sorted(ledger, graph);
    if (status != UM_OK)
        umi_ledger_free(ledger);
    return status;
}

void umi_ledger_free(umi_ledger *ledger) {
    umi_table_free(ledger->sites, ledger->bytes);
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
