/* Writes a clone's origin table, and the rest that pulls, pushes and borrowers know of it. */
#include "record.h"

#include <assert.h>
#include <stdlib.h>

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

/* The tasks are each share of the fields, and then each of the targets. */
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
        if (task < job->field_shares) {
            const size_t count = job->layout->graph.fields.count, shares = job->field_shares;
            write_fields_as_named(job, task * count / shares, (task + 1) * count / shares);
        } else {
            const size_t count = job->layout->graph.targets.count, shares = job->target_shares;
            const size_t share = task - job->field_shares;
            write_pieces(job, share * count / shares, (share + 1) * count / shares);
        }
    }
}

/* ---- What only pulls and pushes need ---- */

static bool are_alike(const umi_description *a, const umi_description *b) {
    return a->shape == b->shape && a->context == b->context && a->size == b->size &&
           a->namer == b->namer;
}

static umi_description *last_of(const umi_descriptions *all) {
    return all->count ? &all->items[all->count - 1] : NULL;
}

/* Until the layout is known, a description's offset and bytes count targets. */
static um_status describe(const umi_graph *graph, size_t index, const umi_target *objects,
                          uintptr_t namer, umi_descriptions *drafts) {
    umi_description described = {.offset = index, .bytes = 1, .namer = namer};
    if (objects->shape) {
        described.shape = graph->shapes.items[objects->shape - 1];
        described.context = objects->context;
        described.size = umi_element_size(graph, objects);
    }
    umi_description *last = last_of(drafts);
    if (!drafts->count || last->offset + last->bytes != index || !are_alike(last, &described))
        return UMI_APPEND(drafts, described);
    last->bytes++;
    return UM_OK;
}

/* Reals do not, nor does what looks like a table of pointers. */
static bool may_hold_lengths(const umi_site *site) {
    return site->element != UM_ELEMENT_((float *)NULL) &&
           site->element != UM_ELEMENT_((double *)NULL) &&
           !(site->element == UM_ELEMENT_OTHER_ && site->element_size == sizeof(void *) &&
             site->alignment == sizeof(void *));
}

static um_status describe_target(const umi_graph *graph, size_t index, const bool *names_loose,
                                 umi_descriptions *drafts) {
    const umi_target *target = &graph->targets.items[index];
    const umi_site *site = umi_site_of(graph, target->field);
    if (target->shape || site->kind == UM_FIELD_STRING_)
        UMI_TRY(describe(graph, index, target, 0, drafts));
    if (index == 0 || site->loose || site->kind == UM_FIELD_STRING_)
        return UM_OK;
    /* A sized object often holds its own length, and an array beside a table those of its rows. */
    const umi_field *field = &graph->fields.items[target->field];
    if (site->kind != UM_FIELD_SIZED_ &&
        !(names_loose && names_loose[field->owner] && may_hold_lengths(site)))
        return UM_OK;
    const umi_target *owner = &graph->targets.items[field->owner];
    const size_t inside = (field->address - owner->start) % umi_element_size(graph, owner);
    return describe(graph, index, owner, field->address - inside, drafts);
}

um_status umi_describe_targets(const umi_graph *graph, umi_descriptions *drafts) {
    bool *names_loose = NULL; /* for each target */
    if (graph->has_loose_fields && !(names_loose = calloc(graph->targets.count, sizeof(bool))))
        return UMI_FAIL_HOST_MEMORY();
    for (size_t i = 0; names_loose && i < graph->fields.count; i++)
        names_loose[graph->fields.items[i].owner] |= umi_site_of(graph, i)->loose;
    const bool any_may_count =
        names_loose || graph->has_kind[UM_FIELD_STRING_] || graph->has_kind[UM_FIELD_SIZED_];
    um_status status = UM_OK;
    for (size_t i = 0; status == UM_OK && i < graph->targets.count; i++) {
        const umi_target *target = &graph->targets.items[i];
        if ((target->shape || any_may_count) && target->role == UMI_TARGET_ALONE && target->bytes)
            status = describe_target(graph, i, names_loose, drafts);
    }
    free(names_loose);
    return status;
}

/* `follows` says that this and the last are whole pieces, one after the other. */
static um_status add_description(umi_descriptions *all, umi_description next, bool follows) {
    umi_description *last = last_of(all);
    next.furthest = umi_max(all->count ? last->furthest : 0, next.offset + next.bytes);
    if (!all->count || !are_alike(last, &next) ||
        !(follows || (next.shape && next.offset - last->offset <= last->bytes &&
                      (next.offset - last->offset) % next.size == 0)))
        return UMI_APPEND(all, next);
    last->bytes = umi_max(last->bytes, next.offset + next.bytes - last->offset);
    last->furthest = next.furthest;
    return UM_OK;
}

static um_status replace_descriptions(umi_descriptions *drafts, umi_descriptions others,
                                      um_status status) {
    UMI_FREE_ITEMS(drafts, items);
    *drafts = others;
    return status;
}

static um_status place_descriptions(const umi_layout *layout, umi_descriptions *drafts) {
    const umi_target *targets = layout->graph.targets.items;
    umi_descriptions placed = {0};
    um_status status = UM_OK;
    for (size_t i = 0; i < drafts->count; i++) {
        const umi_description *run = &drafts->items[i];
        for (size_t at = run->offset; status == UM_OK && at < run->offset + run->bytes; at++) {
            umi_description next = *run;
            next.offset = umi_offset_in(layout, &targets[at], targets[at].start);
            next.bytes = targets[at].bytes;
            status = add_description(&placed, next,
                                     at > run->offset && targets[at].role == UMI_TARGET_ALONE &&
                                         targets[at - 1].role == UMI_TARGET_ALONE);
        }
    }
    return replace_descriptions(drafts, placed, status);
}

/* Only targets that share a piece can be out of order. */
static um_status sort_descriptions(umi_descriptions *drafts) {
    const umi_descriptions *all = drafts;
    umi_descriptions sorted = {0};
    umi_sort_entries order = {0};
    um_status status = umi_sort_by_address(
        (umi_sort_input){all->items, all->count, sizeof *all->items, false}, &order);
    for (size_t i = 0; status == UM_OK && i < order.count; i++)
        status = add_description(&sorted, all->items[order.items[i].index], false);
    UMI_FREE_ITEMS(&order, items);
    return replace_descriptions(drafts, sorted, status);
}

static uint64_t word_of(const umi_description *described, size_t word) {
    return umi_load_pointer((const char *)described + word * sizeof(uint64_t));
}

static um_status write_descriptions(const umi_descriptions *all, umi_description_table *table) {
    size_t starts[UMI_DESCRIPTION_WORDS + 1] = {0};
    for (size_t word = 0; word < UMI_DESCRIPTION_WORDS; word++) {
        uint64_t least = UINT64_MAX, most = 0;
        for (size_t row = 0; row < all->count; row++) {
            least = umi_min(least, word_of(&all->items[row], word));
            most = umi_max(most, word_of(&all->items[row], word));
        }
        starts[word + 1] =
            starts[word] + size_column(&table->words[word], all->count, least, most - least);
    }
    char *buffer = umi_buffer_create(starts[UMI_DESCRIPTION_WORDS]);
    if (!buffer)
        return UM_ERROR_MEMORY;
    table->buffer_bytes = starts[UMI_DESCRIPTION_WORDS];
    table->count = all->count;
    for (size_t word = 0; word < UMI_DESCRIPTION_WORDS; word++) {
        table->words[word].cells = buffer + starts[word];
        for (size_t row = 0; row < all->count; row++)
            set_cell(table->words[word], row, all->count, word_of(&all->items[row], word));
    }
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

um_status umi_fill_with_origins(umi_layout *layout, umi_descriptions *drafts, umi_clone *clone) {
    umi_origin_table *table = &clone->origins;
    assert(!layout->one_way && table->bytes == layout->bytes);
    const umi_graph *graph = &layout->graph;
    const size_t fields = graph->fields.count, pieces = layout->pieces.count;
    const bool all_are_pieces = pieces == graph->targets.count;
    writing job = {.table = table,
                   .layout = layout,
                   .field_shares = graph->has_kind[UM_FIELD_KEEP_] ? 1 : fields / SHARE + 1,
                   .target_shares = all_are_pieces ? pieces / SHARE + 1 : 1};
    UMI_TRY(allocate(table, layout));
    UMI_TRY(note_tenures(layout, clone));
    UMI_TRY(place_descriptions(layout, drafts));
    if (layout->groups.count && drafts->count > 1)
        UMI_TRY(sort_descriptions(drafts));
    UMI_TRY(write_descriptions(drafts, &clone->descriptions));
    if (!all_are_pieces)
        UMI_TRY(UMI_RESERVE(&job.numbers, graph->targets.count));
    umi_fill(layout, table->base, (uintptr_t)table->base);
    umi_parallel(umi_threads_for((fields + pieces) * ROW_COST),
                 job.field_shares + job.target_shares, 1, do_tasks, &job);
    UMI_FREE_ITEMS(&job.numbers, items);
    table->field_count = job.field_count;
    return job.is_unordered ? write_fields_sorted(table, layout) : UM_OK;
}
