/* Finds the field path in a clone, for the message of a pull or a push that failed.
 *
 * An origin table has no room for paths, and the shapes cannot run again, since their contexts are
 * gone. So this rebuilds enough of the graph, breadth first, from the pointers that the clone holds
 * now. Those are safe to read, which the originals' may not be. An origin table has no counts
 * either: a target is taken to reach as far as the next one, and further only if nothing else leads
 * there. */
#include "record.h"

#define NOWHERE SIZE_MAX

/* The most that is read from the device at a time. */
enum { WINDOW = 1 << 20 };

typedef struct stored_field {
    size_t target;     /* the offset that it leads to, or NOWHERE */
    size_t last_start; /* the nearest target that starts after the field before it, or 0 */
    bool claimed;
} stored_field;

typedef struct path_search {
    const umi_clone *clone;
    UMI_ARRAY_OF(stored_field) fields;
    umi_graph graph; /* in which an address is an offset in the clone */
    size_t near_field, near_piece;
    size_t wanted; /* a field of the origin table */
    size_t found;  /* the same in the graph, or NOWHERE */
} path_search;

static void record_target(path_search *self, size_t field, uintptr_t value) {
    const umi_origin_table *table = &self->clone->origins;
    size_t offset =
        value + umi_bytes_before_first(table, field) - (uintptr_t)self->clone->origins.base;
    bool leads_on = value && offset < self->clone->origins.bytes &&
                    umi_origin_site(table, field)->kind <= UM_FIELD_SIZED_;
    self->fields.items[field].target = leads_on ? offset : NOWHERE;
    if (!leads_on)
        return;
    self->near_field = umi_field_from_offset(table, offset, self->near_field);
    if (self->near_field < table->field_count) {
        size_t *last_start = &self->fields.items[self->near_field].last_start;
        *last_start = umi_max(*last_start, offset);
    }
}

/* `window` is NULL if the host may read the clone itself. */
static um_status read_targets(path_search *self, char *window, um_stream stream) {
    const umi_clone *clone = self->clone;
    size_t begin = 0, end = window ? 0 : clone->origins.bytes;
    for (size_t field = 0; field < clone->origins.field_count; field++) {
        size_t offset = umi_cell(&clone->origins.field_offsets, field);
        if (offset + sizeof(void *) > end) {
            begin = offset;
            end = umi_min(begin + WINDOW, clone->origins.bytes);
            UMI_TRY(
                um_read(clone->arena, window, clone->origins.base + begin, end - begin, stream));
        }
        record_target(self, field,
                      umi_load_pointer((window ? window : clone->origins.base) + offset - begin));
    }
    return UM_OK;
}

static um_status read_clone(path_search *self, um_stream stream) {
    size_t count = self->clone->origins.field_count;
    UMI_TRY(UMI_RESERVE(&self->fields, count));
    memset(self->fields.items, 0, count * sizeof(stored_field));
    umi_use use = {0};
    bool on_host = umi_use_arena(&use, self->clone->arena, UMI_NEED_HOST) == UM_OK;
    char *window = on_host ? NULL : umi_buffer_create(WINDOW);
    um_status status = on_host || window ? read_targets(self, window, stream) : UM_ERROR_MEMORY;
    umi_buffer_free(window, WINDOW);
    return umi_use_end(&use, status);
}

static um_status add_target(umi_graph *graph, size_t start, size_t field) {
    return UMI_APPEND(&graph->targets, (umi_target){.start = start, .field = (uint32_t)field});
}

static um_status claim(path_search *self, size_t owner, size_t field, size_t offset) {
    const umi_origin_table *table = &self->clone->origins;
    umi_graph *graph = &self->graph;
    size_t index = graph->fields.count, target = self->fields.items[field].target;
    UMI_TRY(UMI_APPEND(
        &graph->fields,
        (umi_field){offset, (uint32_t)umi_cell(&table->field_sites, field), (uint32_t)owner}));
    graph->targets.items[owner].bytes = offset + sizeof(void *) - graph->targets.items[owner].start;
    self->fields.items[field].claimed = true;
    self->found = field == self->wanted ? index : self->found;
    int32_t first = (int32_t)umi_cell(&table->field_firsts, field);
    if (first)
        UMI_TRY(UMI_APPEND(&graph->based_fields, (umi_based_field){(uint32_t)index, first}));
    return target == NOWHERE ? UM_OK : add_target(graph, target, index);
}

/* Gives a target the unclaimed fields that follow it. It stops where another target starts, unless
 * `greedy`, and the root stops only at its end, which is known. */
static um_status extend(path_search *self, size_t owner, bool greedy) {
    const umi_origin_table *table = &self->clone->origins;
    const umi_target target = self->graph.targets.items[owner];
    const size_t first_end = target.start + umi_site_of(&self->graph, target.field)->element_size;
    self->near_piece = umi_piece_before_offset(table, target.start, self->near_piece);
    size_t end = owner == 0 ? target.start + self->clone->root.bytes
                            : umi_cell(&table->offsets, self->near_piece + 1);
    self->near_field = umi_field_from_offset(table, target.start + target.bytes, self->near_field);
    for (size_t field = self->near_field; field < table->field_count; field++) {
        const stored_field *stored = &self->fields.items[field];
        size_t offset = umi_cell(&table->field_offsets, field);
        bool is_anothers = offset >= first_end && stored->last_start > target.start;
        if (offset >= end || (offset >= first_end && stored->claimed) ||
            (is_anothers && owner != 0 && !greedy))
            break;
        if (!stored->claimed)
            UMI_TRY(claim(self, owner, field, offset));
    }
    return UM_OK;
}

static um_status rebuild_graph(path_search *self, um_stream stream) {
    const umi_clone *clone = self->clone;
    umi_graph *graph = &self->graph;
    UMI_TRY(read_clone(self, stream));
    UMI_TRY(UMI_RESERVE(&graph->sites, clone->origins.site_count));
    graph->sites.count = clone->origins.site_count;
    memcpy(graph->sites.items, clone->origins.sites, graph->sites.count * sizeof(umi_site));
    graph->root_site = (umi_site){.element_size = clone->root_size, .kind = UM_FIELD_ARRAY_};
    UMI_TRY(add_target(graph, clone->root.offset, UMI_ROOT));
    for (size_t next = 0, again = 0; self->found == NOWHERE && again < graph->targets.count;) {
        bool greedy = next == graph->targets.count;
        UMI_TRY(extend(self, greedy ? again++ : next++, greedy));
    }
    return UM_OK;
}

um_status umi_fail_in_clone(const umi_clone *clone, size_t field, um_stream stream,
                            const char *problem) {
    path_search self = {.clone = clone, .wanted = field, .found = NOWHERE};
    um_status status =
        rebuild_graph(&self, stream) == UM_OK && self.found != NOWHERE
            ? umi_fail_at(&self.graph, self.found, UM_ERROR_POINTER, "%s", problem)
            : UMI_FAIL(UM_ERROR_POINTER, "(%s), to which no path was found in the clone, %s",
                       umi_origin_site(&clone->origins, field)->text, problem);
    UMI_FREE_ITEMS(&self.fields, items);
    umi_graph_free(&self.graph);
    return status;
}
