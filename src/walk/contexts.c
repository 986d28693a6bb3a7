/* A shared object's shape may name more for a later context than it did for the first. So when all
 * objects have had one run, the shared ones get another for each context, and the graph keeps what
 * is new in those. A tree, or a structure in which each shape has one context, never comes here.
 *
 * No one can see whether a shape reads its context, and n contexts of an object with n pointers
 * take n * n steps. So the steps are counted against the size of the structure. */
#include "visited.h"

/* Naming a pointer is one step. The free steps take a few tenths of a second. */
enum { FREE_STEPS = 1 << 24, STEPS_PER_POINTER = 128, STEPS_TO_QUEUE = 4, STEPS_TO_REMEMBER = 16 };

enum {
    SHORT_RUN = 8, /* steps: such a run of one object costs less to repeat than to remember */
    NEARBY = 8     /* sorted fields on each side of the latest, where a search starts */
};

typedef struct rerun {
    uint32_t target;
    const void *context;
} rerun;

typedef struct repeater {
    um_walk *walk;
    UMI_ARRAY_OF(rerun) queue;
    /* What the first contexts named. Most runs only name that again. */
    umi_sort_entries sorted; /* the fields; `bytes` is the target's index, or 0 */
    size_t near;
    /* The rest, and what `sorted` has at the same addresses. */
    umi_hash_table kinds;   /* by a field's address: a bit for each kind of macro that named it */
    umi_hash_table targets; /* by a field's address, and its target's size and shape; from 1 */
    umi_hash_table numbers; /* of each context with a size and a shape, from 1 */
    umi_hash_table done;    /* by an object and such a number: the bytes from there that have run */
    int64_t steps_left;
} repeater;

/* Queues the shared targets whose shape has more than one context. */
static um_status queue_shared(repeater *self) {
    const umi_graph *graph = &self->walk->graph;
    for (uint32_t i = 0; i < graph->targets.count; i++) {
        const umi_target *target = &graph->targets.items[i];
        if (target->is_shared && graph->shapes.items[target->shape - 1].varies)
            UMI_TRY(UMI_APPEND(&self->queue, (rerun){i, target->context}));
    }
    return UM_OK;
}

/* Finds the earlier target that equals a field's, or else remembers this one as `number`. */
static um_status match_target(repeater *self, const umi_target *target, size_t *number) {
    const umi_graph *graph = &self->walk->graph;
    const umi_hash_key key = {graph->fields.items[target->field].address,
                              target->bytes << 17 | (uint64_t)target->shape << 1 | 1};
    umi_hash_entry *entry = umi_hash_find_or_add(&self->targets, key);
    if (!entry)
        return UM_ERROR_MEMORY;
    const umi_target *known = entry->value ? &graph->targets.items[entry->value - 1] : NULL;
    if (known && known->start == target->start && known->role == target->role &&
        umi_element_size(graph, known) == umi_element_size(graph, target))
        *number = entry->value - 1;
    else
        entry->value = *number + 1;
    return UM_OK;
}

/* Gives the kinds of macro that have named a field's address before, and adds the field's. */
static um_status match_field(repeater *self, size_t field, uint64_t *kinds) {
    const umi_graph *graph = &self->walk->graph;
    umi_hash_entry *entry =
        umi_hash_find_or_add(&self->kinds, (umi_hash_key){graph->fields.items[field].address, 1});
    if (!entry)
        return UM_ERROR_MEMORY;
    *kinds = entry->value;
    entry->value |= UINT64_C(1) << umi_site_of(graph, field)->kind;
    return UM_OK;
}

/* The first of the sorted fields at or after an address. Runs most often go on where the last was.
 */
static size_t find_sorted(repeater *self, uintptr_t address) {
    const umi_sort_entries *all = &self->sorted;
    const size_t low = self->near - umi_min(self->near, NEARBY);
    const umi_sort_entries nearby = {all->items + low, umi_min(2 * NEARBY, all->count - low), 0};
    const size_t inside = umi_sorted_below(&nearby, address);
    return self->near =
               inside && inside < nearby.count ? low + inside : umi_sorted_below(all, address);
}

static bool is_as_first_named(repeater *self, size_t field, const umi_target *target) {
    const umi_graph *graph = &self->walk->graph;
    const umi_field *named = &graph->fields.items[field];
    const size_t at = find_sorted(self, named->address);
    const umi_sort_entry *first = &self->sorted.items[at];
    if (at == self->sorted.count || first->address != named->address ||
        graph->fields.items[first->index].site != named->site || !target != !first->bytes)
        return false;
    const umi_target *known = &graph->targets.items[first->bytes];
    return !target || (known->start == target->start && known->bytes == target->bytes &&
                       known->shape == target->shape && known->role == target->role &&
                       (!target->shape || known->context == target->context));
}

/* Tells the tables what the first contexts named at an address, unless they know. */
static um_status recall_first_names(repeater *self, uintptr_t address) {
    if (umi_hash_find(&self->kinds, (umi_hash_key){address, 1}))
        return UM_OK;
    const umi_sort_entry *at = self->sorted.items + find_sorted(self, address);
    for (; at < self->sorted.items + self->sorted.count && at->address == address; at++) {
        UMI_TRY(match_field(self, at->index, &(uint64_t){0}));
        if (at->bytes)
            UMI_TRY(match_target(self, &self->walk->graph.targets.items[at->bytes],
                                 &(size_t){at->bytes}));
    }
    return UM_OK;
}

/* Moves a field of the latest run, with its target if it has one, down to the end of what is kept,
 * unless the graph has it already. */
static um_status keep_if_new(repeater *self, size_t field, const umi_target *target, int64_t first,
                             umi_lengths *kept) {
    umi_graph *graph = &self->walk->graph;
    size_t number = kept->targets;
    if (is_as_first_named(self, field, target))
        return UM_OK;
    UMI_TRY(recall_first_names(self, graph->fields.items[field].address));
    if (target)
        UMI_TRY(match_target(self, target, &number));
    const bool is_known = number < kept->targets;
    if (target && target->shape &&
        (!is_known || graph->targets.items[number].context != target->context)) {
        UMI_TRY(UMI_APPEND(&self->queue, (rerun){(uint32_t)number, target->context}));
        self->steps_left -= STEPS_TO_QUEUE;
    }
    if (is_known)
        return UM_OK;
    const uint64_t kind = UINT64_C(1) << umi_site_of(graph, field)->kind;
    uint64_t kinds = 0;
    UMI_TRY(match_field(self, field, &kinds));
    if (!target && kinds & kind)
        return UM_OK;
    graph->fields.items[kept->fields] = graph->fields.items[field];
    if (first)
        graph->based_fields.items[kept->based_fields++] =
            (umi_based_field){(uint32_t)kept->fields, (int32_t)first};
    if (target) {
        graph->targets.items[kept->targets] = *target;
        graph->targets.items[kept->targets++].field = (uint32_t)kept->fields;
    }
    kept->fields++;
    self->steps_left += (kinds ? 0 : STEPS_PER_POINTER) - STEPS_TO_REMEMBER;
    if (kinds && !(kinds & kind) && (kinds | kind) >> UM_FIELD_DROP_)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "is dropped or kept for one context and not for another, and its object is "
                        "shared; name it with the same macro for all");
    return UM_OK;
}

static um_status run_object(repeater *self, um_shape *shape, uintptr_t object,
                            const void *context) {
    umi_graph *graph = &self->walk->graph;
    umi_lengths kept = umi_lengths_of(graph);
    shape(self->walk, (const void *)object, context);
    UMI_TRY(self->walk->status);
    self->steps_left -= (int64_t)(graph->fields.count - kept.fields);
    um_status status = UM_OK;
    for (umi_lengths at = kept; status == UM_OK && at.fields < graph->fields.count; at.fields++) {
        const umi_target *target = graph->targets.items + at.targets;
        const bool has_target = at.targets < graph->targets.count && target->field == at.fields;
        const bool is_based = at.based_fields < graph->based_fields.count &&
                              graph->based_fields.items[at.based_fields].field == at.fields;
        const int64_t first = is_based ? graph->based_fields.items[at.based_fields++].first : 0;
        at.targets += has_target;
        status = keep_if_new(self, at.fields, has_target ? target : NULL, first, &kept);
    }
    umi_set_lengths(graph, kept);
    return status;
}

static um_status refuse(um_walk *walk, size_t field) {
    const um_status status = UMI_FAIL(
        UM_ERROR_ARGUMENT, "is shared among so many contexts that running its shape for each would "
                           "take too long; pass NULL to a shape that needs no context, and one "
                           "pointer wherever the contexts are alike");
    umi_stop_walk(walk, status);
    walk->failed_field = field;
    return status;
}

static um_status run_target(repeater *self, rerun run) {
    um_walk *walk = self->walk;
    const umi_target target = walk->graph.targets.items[run.target]; /* the array moves */
    const size_t size = umi_element_size(&walk->graph, &target);
    const umi_hash_key kind = {(uintptr_t)run.context, size << 16 | target.shape};
    uint64_t number = umi_hash_find(&self->numbers, kind);
    umi_set_owner(walk, run.target, &target);
    for (uintptr_t object = target.start, end = object + target.bytes; object < end;) {
        const int64_t steps = self->steps_left;
        const size_t queued = self->queue.count;
        if (steps < 0)
            return refuse(walk, target.field);
        const size_t done = number ? umi_hash_find(&self->done, (umi_hash_key){object, number}) : 0;
        if (!done && walk->graph.lists_objects)
            UMI_TRY(claim_objects(walk, run.target, objects_of(walk, &target, size), object, size));
        if (!done)
            UMI_TRY(run_object(self, walk->graph.shapes.items[target.shape - 1].run, object,
                               run.context));
        const bool is_short = size == target.bytes && queued == self->queue.count &&
                              steps - self->steps_left <= SHORT_RUN;
        self->steps_left -= done || is_short ? 1 : STEPS_TO_REMEMBER;
        if (!is_short && done < end - object) {
            if (!number)
                UMI_TRY(umi_hash_set(&self->numbers, kind, number = self->numbers.count + 1));
            UMI_TRY(umi_hash_set(&self->done, (umi_hash_key){object, number}, end - object));
        }
        object += done ? done : size;
    }
    return UM_OK;
}

static um_status sort_first_names(repeater *self) {
    const umi_graph *graph = &self->walk->graph;
    UMI_TRY(umi_sort_fields(graph, &self->sorted));
    umi_indices targets = {0}; /* of each field */
    UMI_TRY(UMI_RESERVE(&targets, graph->fields.count));
    memset(targets.items, 0, graph->fields.count * sizeof *targets.items);
    for (uint32_t i = 1; i < graph->targets.count; i++)
        targets.items[graph->targets.items[i].field] = i;
    umi_sort_entry *sorted = self->sorted.items;
    for (size_t i = 0; i < self->sorted.count; i++) {
        sorted[i].bytes = targets.items[sorted[i].index];
        self->steps_left += i && sorted[i].address == sorted[i - 1].address ? 0 : STEPS_PER_POINTER;
    }
    UMI_FREE_ITEMS(&targets, items);
    return UM_OK;
}

static um_status run_queue(repeater *self) {
    UMI_TRY(queue_shared(self));
    UMI_TRY(sort_first_names(self));
    for (size_t i = 0; i < self->queue.count; i++)
        UMI_TRY(run_target(self, self->queue.items[i]));
    return UM_OK;
}

um_status umi_run_other_contexts(um_walk *walk) {
    repeater self = {.walk = walk, .steps_left = FREE_STEPS};
    const umi_tally tally = walk->confines.tally; /* a fingerprint has first contexts alone */
    walk->confines.tally = (umi_tally){0};
    const um_status status = run_queue(&self);
    umi_hash_free(&walk->confines.tally.others);
    walk->confines.tally = tally;
    UMI_FREE_ITEMS(&self.queue, items);
    UMI_FREE_ITEMS(&self.sorted, items);
    umi_hash_free(&self.kinds);
    umi_hash_free(&self.targets);
    umi_hash_free(&self.numbers);
    umi_hash_free(&self.done);
    return status;
}
