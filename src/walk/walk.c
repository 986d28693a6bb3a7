/* Finds the objects that shapes must run on. The graph's targets are the work list, so a walk never
 * recurses, and a visited set lets a shape run once for each object. An object is its address, its
 * size and its shape: a struct and its first member are two. One thread claims the targets in
 * order, most often a batch before runs.c runs any, so the result is the same on any number of
 * threads. What was passed over is then left to contexts.c. */
#include "visited.h"

#include <assert.h>

enum {
    READ_AHEAD =
        4096,     /* bytes of targets, which the CPU does not fetch in time among other misses */
    NARROW = 4,   /* targets that wait: so few are not worth a batch */
    BATCH = 1024, /* targets: their objects' list stays in the cache */
    SHARED_BATCH = 1 << 14, /* enough for many threads */
    LONG_ARRAY = 128        /* a shorter one is not worth marking by blocks */
};

/* Most often it is a table of rows, so all is prepared for one pointer in each object. */
static um_status claim_long_array(um_walk *walk, uint32_t index, umi_target rest, objects kind) {
    UMI_TRY(UMI_EXPECT(&walk->graph.fields, rest.bytes / kind.size));
    UMI_TRY(UMI_EXPECT(&walk->graph.targets, rest.bytes / kind.size));
    while (rest.bytes)
        UMI_TRY(umi_claim_front(walk, index, &rest, kind));
    return UM_OK;
}

static inline void note_context(umi_graph *graph, const umi_target *target) {
    umi_known_shape *shape = &graph->shapes.items[target->shape - 1];
    if (shape->context != target->context)
        graph->contexts_vary = shape->varies = true;
}

/* The target's new objects are those listed from `listed` on. */
static um_status note_shared(umi_graph *graph, umi_target *target, size_t listed) {
    target->is_shared = graph->shapes.items[target->shape - 1].is_shared = true;
    for (; listed < graph->objects.count; listed++) {
        const umi_object_range *range = &graph->objects.items[listed];
        UMI_TRY(UMI_APPEND(&graph->unshared, (umi_unshared){range->start - target->start,
                                                            range->bytes, target->field}));
    }
    return UM_OK;
}

static um_status claim_array(um_walk *walk, uint32_t index, umi_target *target) {
    const objects kind = objects_of(walk, target, umi_element_size(&walk->graph, target));
    const size_t listed = walk->graph.objects.count;
    walk->passed_over = false;
    UMI_TRY(target->bytes > LONG_ARRAY * kind.size
                ? claim_long_array(walk, index, *target, kind)
                : claim_objects(walk, index, kind, target->start, target->bytes));
    /* The targets may have moved. */
    return walk->passed_over ? note_shared(&walk->graph, &walk->graph.targets.items[index], listed)
                             : UM_OK;
}

/* Visits a target that is one object, which is shared unless it is new. */
static inline um_status visit_node(um_walk *walk, objects kind, umi_target *target, bool *is_new) {
    UMI_TRY(visit_object(walk, kind, target->start, is_new));
    return *is_new ? UM_OK : note_shared(&walk->graph, target, walk->graph.objects.count);
}

/* `later` is a target that will be claimed soon, and is likely of the same kind. */
static inline um_status claim_node(um_walk *walk, uint32_t index, umi_target *target,
                                   const umi_target *later) {
    umi_graph *graph = &walk->graph;
    const objects kind = objects_of(walk, target, target->bytes);
    bool is_new = false;
    if (is_in_bitmap(kind, later->start))
        umi_prefetch_to_write((uintptr_t)kind.map->bits + (later->start - kind.map->start) / 64);
    UMI_TRY(visit_node(walk, kind, target, &is_new));
    if (!is_new)
        return UM_OK;
    umi_prefetch_to_write((uintptr_t)(graph->objects.items + graph->objects.count) +
                          UMI_WRITE_AHEAD);
    return UMI_APPEND(&graph->objects, (umi_object_range){target->start, target->bytes, index, 0});
}

static um_status claim_targets(um_walk *walk, uint32_t begin, uint32_t end) {
    for (uint32_t index = begin; index < end; index++) {
        umi_target *target = &walk->graph.targets.items[index];
        __builtin_prefetch((const void *)((uintptr_t)target + READ_AHEAD));
        if (!target->shape)
            continue;
        note_context(&walk->graph, target);
        UMI_TRY(target->is_one
                    ? claim_node(walk, index, target, target + umi_min(UMI_BATCH, end - 1 - index))
                    : claim_array(walk, index, target));
    }
    return UM_OK;
}

/* Gives the targets below `end` that have no first child yet this one. */
static inline um_status note_first_child(umi_graph *graph, size_t end, size_t child) {
    while (graph->lists_children && graph->first_children.count < end)
        UMI_TRY(UMI_APPEND(&graph->first_children, (uint32_t)child));
    return UM_OK;
}

/* A linked list has a node or two in each level, so each is claimed and run in turn. No claim
 * depends on a run, and so the graph is the one that batches would make. */
static inline um_status run_narrow_levels(um_walk *walk, size_t *next) {
    umi_graph *graph = &walk->graph;
    size_t index = *next;
    for (; index < walk->shaped_end && walk->shaped_end - index <= NARROW; index++) {
        umi_target *target = &graph->targets.items[index];
        bool is_new = false;
        if (!target->shape)
            continue;
        if (!target->is_one)
            break;
        note_context(graph, target);
        UMI_TRY(visit_node(walk, objects_of(walk, target, target->bytes), target, &is_new));
        if (!is_new)
            continue;
        UMI_TRY(note_first_child(graph, index + 1, graph->targets.count));
        umi_set_owner(walk, (uint32_t)index, target);
        graph->shapes.items[target->shape - 1].run(walk, (const void *)target->start,
                                                   target->context);
        UMI_TRY(walk->status);
    }
    *next = index;
    return UM_OK;
}

static um_status run_breadth_first(um_walk *walk) {
    umi_graph *graph = &walk->graph;
    for (size_t next = 0, end; next < walk->shaped_end; next = end) {
        const size_t first = graph->objects.count;
        if (!graph->lists_objects)
            UMI_TRY(run_narrow_levels(walk, &next));
        end = umi_min(walk->shaped_end, next + (graph->parallel ? SHARED_BATCH : BATCH));
        UMI_TRY(claim_targets(walk, (uint32_t)next, (uint32_t)end));
        UMI_TRY(umi_run_objects(walk, first));
        for (size_t i = first; graph->lists_children && i < graph->objects.count; i++)
            UMI_TRY(note_first_child(graph, graph->objects.items[i].target + 1,
                                     graph->objects.items[i].first_child));
        if (!graph->lists_objects)
            graph->objects.count = 0;
    }
    graph->first_context_fields = graph->fields.count;
    UMI_TRY(note_first_child(graph, graph->targets.count, graph->targets.count));
    for (size_t i = 0; i < graph->shapes.count; i++)
        graph->has_other_contexts |=
            graph->shapes.items[i].varies && graph->shapes.items[i].is_shared;
    if (graph->has_other_contexts && !walk->confines.first_context_only)
        UMI_TRY(umi_run_other_contexts(walk));
    /* The new targets count as children of the last old one, and have none themselves. */
    return note_first_child(graph, graph->targets.count, graph->targets.count);
}

static inline size_t quick_object_size(const umi_graph *graph, const umi_target *target) {
    return target->object_size == 0    ? target->bytes
           : target->field == UMI_ROOT ? graph->root_site.element_size
                                       : target->object_size;
}

static inline void reverse(umi_target *low, umi_target *end) {
    for (; low + 1 < end; low++) {
        const umi_target high = *--end;
        *end = *low;
        *low = high;
    }
}

/* The targets are a stack, with the first that a shape named on top. That stays short for a tree,
 * and meets a one-way clone's pieces in the order in which they lie. A long array stays on it while
 * the targets of its first objects are done. */
__attribute__((noinline)) static um_status run_depth_first(um_walk *walk) {
    umi_graph *graph = &walk->graph;
    while (graph->targets.count) {
        size_t first_new = graph->targets.count - 1;
        umi_target *target = &graph->targets.items[first_new];
        const size_t size = quick_object_size(graph, target);
        um_shape *shape = graph->shapes.items[target->shape - 1].run;
        const void *context = target->context; /* a shape's macros may move or replace the target */
        note_context(graph, target);
        const objects kind = objects_of(walk, target, size);
        if (target->bytes == size) {
            bool is_new = false;
            graph->targets.count--;
            UMI_TRY(visit_object(walk, kind, target->start, &is_new));
            if (is_new)
                shape(walk, (const void *)target->start, context);
            else
                walk->passed_over = true;
        } else {
            if (target->bytes)
                UMI_TRY(umi_claim_front(walk, 0, target, kind));
            graph->targets.count = first_new += target->bytes > 0;
            for (size_t i = 0; i < graph->objects.count; i++)
                umi_run_shape(walk, shape, graph->objects.items[i].start,
                              graph->objects.items[i].bytes, size, context);
            graph->objects.count = 0;
        }
        UMI_TRY(walk->status);
        reverse(graph->targets.items + first_new, graph->targets.items + graph->targets.count);
    }
    if (graph->contexts_vary && walk->passed_over && !walk->confines.first_context_only)
        return UMI_FAIL(UM_ERROR_POINTER, "may have more contexts than a quick walk can give it");
    return UM_OK;
}

static um_status walk_from(um_walk *walk, const umi_root *root, size_t bytes) {
    umi_inspector *inspector = walk->inspector;
    if (inspector)
        UMI_TRY(inspector->pointer(inspector, &walk->graph.root_site, walk->start));
    UMI_TRY(umi_add_target(walk, UMI_ROOT, bytes,
                           !inspector || inspector->readable ? root->shape : NULL, root->context));
    if (!walk->graph.shapes.count && !walk->graph.lists_children)
        return UM_OK;
    /* No object has this key, but every key then has a home. */
    UMI_TRY(umi_hash_set(&walk->visited, (umi_hash_key){0, 1}, 0));
    return walk->quick ? run_depth_first(walk) : run_breadth_first(walk);
}

/* Leaves only the graph to be freed. */
static um_status run_walk(um_walk *walk, const umi_root *root, size_t bytes) {
    walk->graph.root_site = (umi_site){.element_size = root->size, .kind = UM_FIELD_ARRAY_};
    walk->start = (uintptr_t)root->start;
    umi_choose_steps(walk);
    bool finished = umi_walk_goes_on(walk, walk_from(walk, root, bytes));
    umi_dismiss_helpers(walk);
    umi_hash_free(&walk->numbers);
    umi_hash_free(&walk->string_ends);
    umi_forget_visited(walk);
    if (!finished && walk->inspector && walk->inspector->replays)
        return UMI_FAIL(walk->status, "%s", walk->problem);
    return finished
               ? UM_OK
               : umi_fail_at(&walk->graph, walk->failed_field, walk->status, "%s", walk->problem);
}

static um_status walk_into(umi_graph *graph, const umi_root *root, umi_inspector *inspector,
                           umi_use *use) {
    assert(!graph->targets.items && !(inspector && graph->lender));
    size_t bytes = 0;
    if (root->size == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the root's size is 0; pass sizeof one object");
    UMI_TRY(umi_bytes(root->count, root->size, &bytes));
    if (!root->start && bytes)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the root is NULL; pass the address of the first object");
    if (inspector && bytes == 0)
        return UM_OK;
    graph->parallel &= !graph->lists_objects && !graph->lender;
    um_walk walk = {.graph = *graph, .inspector = inspector, .use = use};
    um_status status = run_walk(&walk, root, bytes);
    *graph = walk.graph;
    assert(status != UM_OK || graph->targets.count <= graph->fields.count + 1);
    return status;
}

um_status umi_walk_inspected(const umi_root *root, umi_inspector *inspector, umi_graph *graph) {
    return walk_into(graph, root, inspector, NULL);
}

um_status umi_walk_confined(const umi_root *root, umi_confines *confines, bool quick) {
    assert((uintptr_t)root->start - confines->start <= confines->bytes);
    um_walk walk = {.confined = true, .quick = quick, .confines = *confines};
    um_status status = run_walk(&walk, root, root->count * root->size);
    umi_graph_free(&walk.graph);
    *confines = walk.confines;
    return status;
}

um_status umi_walk(umi_use *use, const umi_root *root, umi_graph *graph) {
    size_t bytes = 0;
    UMI_TRY(umi_bytes(root->count, root->size, &bytes));
    UMI_TRY(umi_use_bytes(use, root->start, bytes, "the root"));
    graph->enters_arenas = umi_owner_at(root->start);
    return walk_into(graph, root, NULL, use);
}

void umi_graph_free(umi_graph *graph) {
    UMI_FREE_ITEMS(&graph->sites, items);
    UMI_FREE_ITEMS(&graph->shapes, items);
    UMI_FREE_ITEMS(&graph->fields, items);
    UMI_FREE_ITEMS(&graph->targets, items);
    UMI_FREE_ITEMS(&graph->based_fields, items);
    UMI_FREE_ITEMS(&graph->objects, items);
    UMI_FREE_ITEMS(&graph->unshared, items);
    UMI_FREE_ITEMS(&graph->first_children, items);
}
