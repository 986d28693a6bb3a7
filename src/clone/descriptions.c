/* Lists which bytes of a clone its shapes depend on, for pulls and pushes of parts: objects with a
 * shape, strings, and what may hold lengths. */
#include "record.h"

typedef struct draft {
    size_t offset, bytes;
    size_t subject; /* of objects: one of their targets. Of lengths: the naming field's offset */
} draft;

typedef UMI_ARRAY_OF(draft) drafts;

/* One table in the making. */
typedef struct describer {
    const umi_layout *layout;
    const umi_contexts *contexts;
    bool lists_lengths;
    umi_indices
        firsts;      /* for each share of the targets: first its drafts' number, then their place */
    drafts openings; /* each share's first */
    drafts listed, sorted;
    umi_sort_entries order;
    umi_descriptions *table;
} describer;

um_status umi_keep_contexts(const umi_graph *graph, umi_contexts *contexts) {
    if (!graph->contexts_vary)
        return UM_OK;
    UMI_TRY(UMI_RESERVE(contexts, graph->targets.count));
    for (; contexts->count < graph->targets.count; contexts->count++)
        contexts->items[contexts->count] = graph->targets.items[contexts->count].context;
    return UM_OK;
}

/* For a target that has a shape or is a string. */
static inline uint64_t word_of_target(const describer *self, size_t index,
                                      umi_description_word word) {
    const umi_graph *graph = &self->layout->graph;
    const umi_target *target = &graph->targets.items[index];
    if (!target->shape)
        return 0;
    const umi_known_shape *shape = &graph->shapes.items[target->shape - 1];
    return word == UMI_SUBJECT       ? (uintptr_t)shape->run
           : word == UMI_OBJECT_SIZE ? umi_element_size(graph, target)
           : self->contexts->count   ? (uintptr_t)self->contexts->items[index]
                                     : (uintptr_t)shape->context;
}

static inline bool are_alike(const describer *self, size_t a, size_t b) {
    const umi_graph *graph = &self->layout->graph;
    const umi_target *one = &graph->targets.items[a], *other = &graph->targets.items[b];
    return one->shape == other->shape &&
           (!one->shape ||
            (umi_element_size(graph, one) == umi_element_size(graph, other) &&
             (!self->contexts->count || self->contexts->items[a] == self->contexts->items[b])));
}

static inline bool has_objects(const umi_graph *graph, const umi_target *target) {
    return target->shape ? !target->is_repeat || graph->shapes.items[target->shape - 1].varies
                         : graph->has_kind[UM_FIELD_STRING_] &&
                               umi_site_of(graph, target->field)->kind == UM_FIELD_STRING_;
}

/* A sized object often holds its own length, and an array beside a table those of its rows. Reals
 * do not, nor does what looks like a table of pointers. */
static inline bool may_hold_lengths(const umi_graph *graph, const umi_target *target) {
    const umi_site *site = umi_site_of(graph, target->field);
    if (target->field == UMI_ROOT || site->loose || site->kind != UM_FIELD_ARRAY_)
        return site->kind == UM_FIELD_SIZED_ && !site->loose;
    return graph->targets.items[graph->fields.items[target->field].owner].names_loose &&
           site->element != UM_ELEMENT_((float *)NULL) &&
           site->element != UM_ELEMENT_((double *)NULL) &&
           !(site->element == UM_ELEMENT_OTHER_ && site->element_size == sizeof(void *) &&
             site->alignment == sizeof(void *));
}

/* One object counts even if it is shared, since nothing else in its piece can be like it. */
static inline bool fills_piece(const umi_layout *layout, const umi_target *target) {
    return target->role == UMI_TARGET_ALONE ||
           (target->role == UMI_TARGET_HEAD && target->is_one &&
            umi_piece_of(layout, target).bytes == target->bytes);
}

/* Returns how many drafts the targets need, and writes as many as there is room for. */
static inline uint32_t draft_share(const describer *self, size_t begin, size_t end, draft *to,
                                   size_t room) {
    const umi_layout *layout = self->layout;
    const umi_graph *graph = &layout->graph;
    uint32_t count = 0;
    size_t before = SIZE_MAX; /* the latest piece, if it is one target that has objects */
    for (size_t i = begin; i < end; i++) {
        const umi_target *target = &graph->targets.items[i];
        if (target->role > UMI_TARGET_MEMBER || !target->bytes)
            continue;
        if (!(self->lists_lengths ? may_hold_lengths(graph, target) : has_objects(graph, target))) {
            before = umi_stands_for_piece(target) ? SIZE_MAX : before;
            continue;
        }
        const bool may_span = !self->lists_lengths && fills_piece(layout, target);
        const bool follows = may_span && before != SIZE_MAX && are_alike(self, before, i);
        count += !follows;
        /* The nodes of a tree are most often all alike. */
        while (follows && target->is_one && !self->contexts->count && i + 1 < end &&
               target[1].is_one && target[1].role == UMI_TARGET_ALONE &&
               target[1].shape == target->shape && target[1].bytes == target->bytes)
            target = &graph->targets.items[++i];
        before = may_span ? i : SIZE_MAX;
        if (count > room)
            continue;
        if (follows)
            to[count - 1].bytes =
                umi_piece_of(layout, target).offset + target->bytes - to[count - 1].offset;
        else
            to[count - 1] =
                (draft){umi_offset_in(layout, target, target->start), target->bytes,
                        self->lists_lengths ? umi_field_offset(layout, target->field) : i};
    }
    return count;
}

/* Counts the drafts until there is room for them, and then writes them. Most shares have one. */
static void draft_shares(void *job, size_t begin, size_t end) {
    const describer self = *(const describer *)job; /* a copy, which the stores cannot alias */
    for (; begin < end; begin += UMI_SHARE) {
        uint32_t *first = &self.firsts.items[begin / UMI_SHARE];
        draft *opening = &self.openings.items[begin / UMI_SHARE];
        const size_t last = umi_min(begin + UMI_SHARE, end);
        if (!self.listed.items)
            first[1] = draft_share(&self, begin, last, opening, 1);
        else if (first[1] - first[0] == 1)
            self.listed.items[first[0]] = *opening;
        else if (first[0] < first[1])
            draft_share(&self, begin, last, self.listed.items + first[0], SIZE_MAX);
    }
}

static void gather(void *job, size_t begin, size_t end) {
    const describer *self = job;
    for (size_t i = begin; i < end; i++)
        self->sorted.items[i] = self->listed.items[self->order.items[i].index];
}

/* Objects of one piece that are alike and in step, as those of a pool are, need only one. */
static void merge_neighbours(describer *self) {
    const umi_target *targets = self->layout->graph.targets.items;
    draft *last = self->sorted.items, *const end = last + self->sorted.count;
    for (const draft *next = last + 1; next < end; next++) {
        if (next + UMI_BATCH < end)
            __builtin_prefetch(&targets[next[UMI_BATCH].subject]);
        const size_t distance = next->offset - last->offset;
        if (distance <= last->bytes && targets[next->subject].shape &&
            are_alike(self, last->subject, next->subject) &&
            distance % word_of_target(self, next->subject, UMI_OBJECT_SIZE) == 0)
            last->bytes = umi_max(last->bytes, distance + next->bytes);
        else
            *++last = *next;
    }
    self->sorted.count = (size_t)(last + 1 - self->sorted.items);
}

/* `previous` is the word of the row before. */
static inline uint64_t word_of(const describer *self, const draft *row, umi_description_word word,
                               uint64_t previous) {
    if (word <= UMI_BYTES)
        return word == UMI_OFFSET ? row->offset : row->bytes;
    if (word == UMI_FURTHEST)
        return umi_max(previous, row->offset + row->bytes);
    return self->lists_lengths ? row->subject : word_of_target(self, row->subject, word);
}

/* Sizes each column, or writes it once it has its cells. */
static void pass_over_columns(void *job, size_t begin, size_t end) {
    const describer self = *(const describer *)job;
    for (umi_description_word word = (umi_description_word)begin; word < end; word++) {
        const umi_column column = self.table->words[word];
        uint64_t value = 0, least = UINT64_MAX, most = 0;
        for (size_t row = 0; row < self.sorted.count && (column.width || !column.cells); row++) {
            value = word_of(&self, &self.sorted.items[row], word, value);
            least = umi_min(least, value);
            most = umi_max(most, value);
            if (column.cells)
                umi_set_cell(column, row, self.sorted.count, value);
        }
        if (!column.cells)
            umi_size_column(&self.table->words[word], self.sorted.count, least, most - least);
    }
}

static um_status write_table(describer *self) {
    umi_descriptions *table = self->table;
    const size_t words = self->lists_lengths ? UMI_SUBJECT + 1 : UMI_DESCRIPTION_WORDS;
    const size_t rows = self->sorted.count, threads = umi_threads_for(rows * words * sizeof(draft));
    umi_parallel(threads, words, 1, pass_over_columns, self);
    size_t bytes = 0;
    for (size_t word = 0; word < words; word++)
        bytes += rows * table->words[word].width + sizeof(uint64_t);
    char *cells = umi_buffer_create(bytes);
    if (!cells)
        return UM_ERROR_MEMORY;
    table->buffer_bytes = bytes;
    table->count = rows;
    for (size_t word = 0; word < words;
         cells += rows * table->words[word++].width + sizeof(uint64_t))
        table->words[word].cells = cells;
    umi_parallel(threads, words, 1, pass_over_columns, self);
    return UM_OK;
}

static um_status make_table(describer *self) {
    const size_t targets = self->layout->graph.targets.count, shares = umi_shares_of(targets);
    UMI_TRY(UMI_RESERVE(&self->firsts, shares + 1));
    UMI_TRY(UMI_RESERVE(&self->openings, shares));
    umi_share_out(targets, draft_shares, self);
    const size_t count = umi_add_up_shares(self->firsts.items, shares);
    if (count == 0)
        return UM_OK;
    UMI_TRY(UMI_RESERVE(&self->listed, count));
    self->listed.count = count;
    umi_share_out(targets, draft_shares, self);
    if (!self->layout->groups.count) { /* only targets that share a piece can be out of order */
        self->sorted = self->listed;
        self->listed = (drafts){0};
        return write_table(self);
    }
    UMI_TRY(umi_sort_by_address((umi_sort_input){self->listed.items, count, sizeof(draft), false},
                                &self->order));
    UMI_TRY(UMI_RESERVE(&self->sorted, count));
    umi_share_out(self->sorted.count = count, gather, self);
    if (!self->lists_lengths)
        merge_neighbours(self);
    return write_table(self);
}

static um_status describe(describer self) {
    const um_status status = make_table(&self);
    UMI_FREE_ITEMS(&self.firsts, items);
    UMI_FREE_ITEMS(&self.openings, items);
    UMI_FREE_ITEMS(&self.listed, items);
    UMI_FREE_ITEMS(&self.sorted, items);
    UMI_FREE_ITEMS(&self.order, items);
    return status;
}

um_status umi_describe(const umi_layout *layout, const umi_contexts *contexts, umi_clone *clone) {
    UMI_TRY(describe((describer){layout, contexts, false, .table = &clone->objects}));
    return layout->graph.has_loose_fields || layout->graph.has_kind[UM_FIELD_SIZED_]
               ? describe((describer){layout, contexts, true, .table = &clone->lengths})
               : UM_OK;
}
