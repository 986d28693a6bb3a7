/* Runs the shapes. The graph's targets are the work list, so a walk never recurses, and a visited
 * set lets a shape run once for each object. An object is its address, its size and its shape: a
 * struct and its first member are two. What was passed over is then left to contexts.c. */
#include "visited.h"

#include <assert.h>
#include <stdlib.h>

enum {
    BLOCK_BITS = 6,     /* an entry has 64 bits, and a block is 64 objects, or 64 shorter blocks */
    ENTRIES_AHEAD = 8,  /* entries are seldom far from the CPU, so they need no bursts */
    READ_AHEAD = 4096,  /* bytes of targets: twice as far as the objects' prefetch reads */
    WRITE_AHEAD = 1024, /* bytes: about what the shapes of a batch of nodes add to an array */
    LONG_ARRAY = 128    /* a shorter one is not worth marking by blocks */
};

static inline um_status run_objects(um_walk *walk, const umi_target *target, objects kind,
                                    uintptr_t start, size_t bytes) {
    um_shape *shape = walk->graph.shapes.items[target->shape - 1];
    const void *context = target->context; /* a shape's macros may move or replace the target */
    for (uintptr_t end = start + bytes; start < end; start += kind.size) {
        bool is_new = false;
        UMI_TRY(visit_object(walk, kind, start, &is_new));
        if (!is_new) {
            walk->passed_over = true;
            continue;
        }
        if (walk->graph.lists_objects)
            UMI_TRY(list_object(walk, start, kind.size));
        shape(walk, (const void *)start, context);
        UMI_TRY(walk->status);
    }
    return UM_OK;
}

/* Marks the blocks of 64, 4096... objects that start here and end within the array. *done is the
 * length of the longest that was marked already, or 0. */
static um_status visit_blocks(um_walk *walk, objects kind, uintptr_t start, size_t left,
                              size_t *done) {
    size_t longest = umi_min(umi_lowest_bit(start / kind.size), left) | 1;
    uint64_t level = (63 - (uint64_t)__builtin_clzll(longest)) / BLOCK_BITS;
    for (; level > 0; level--) {
        bool is_new = false;
        UMI_TRY(visit(walk, kind, start, level, &is_new));
        if (!is_new)
            break;
    }
    *done = level ? (size_t)1 << BLOCK_BITS * level : 0;
    return UM_OK;
}

/* Takes up to 64 objects off the front of a long array, or a whole block that was visited before.
 * Otherwise n arrays that overlap would take n * n steps. */
static um_status run_front(um_walk *walk, umi_target *rest, objects kind) {
    const size_t shortest = 1 << BLOCK_BITS, left = rest->bytes / kind.size;
    size_t done = 0;
    UMI_TRY(visit_blocks(walk, kind, rest->start, left, &done));
    walk->passed_over |= done != 0;
    if (!done) {
        done = umi_min(left, shortest - rest->start / kind.size % shortest);
        UMI_TRY(run_objects(walk, rest, kind, rest->start, done * kind.size));
    }
    rest->start += done * kind.size;
    rest->bytes -= done * kind.size;
    return UM_OK;
}

/* Most often it is a table of rows, so the arrays are prepared for one pointer in each object. */
static um_status run_long_array(um_walk *walk, umi_target rest, objects kind) {
    if (!walk->replay) {
        UMI_TRY(UMI_EXPECT(&walk->graph.fields, rest.bytes / kind.size));
        UMI_TRY(UMI_EXPECT(&walk->graph.targets, rest.bytes / kind.size));
    }
    while (rest.bytes)
        UMI_TRY(run_front(walk, &rest, kind));
    return UM_OK;
}

/* Breadth first, the objects to come are known, so their cache misses can overlap. */
static inline void prefetch(const um_walk *walk, size_t next, size_t *fetched,
                            objects likely_kind) {
    const umi_target *targets = walk->graph.targets.items;
    const size_t count = walk->graph.targets.count;
    if (*fetched < next + UMI_BATCH) {
        size_t begin = umi_max(*fetched, next + 1);
        *fetched = umi_min(begin + UMI_BATCH, count);
        for (size_t i = begin; i < *fetched; i++)
            umi_prefetch(targets[i].start);
    }
    if (next + ENTRIES_AHEAD < count) {
        uintptr_t start = targets[next + ENTRIES_AHEAD].start;
        const umi_hash_entry *entry = umi_hash_home(&walk->visited, key_of(likely_kind, start, 0));
        __builtin_prefetch(&entry->key);
        __builtin_prefetch(&entry->value);
        __builtin_prefetch((const void *)start);
    }
}

/* The walk reads one array in order and appends to two. Among so many scattered misses, the CPU
 * does not fetch the arrays far enough ahead by itself. */
static inline void prefetch_arrays(const umi_graph *graph, size_t next) {
    const uintptr_t targets = (uintptr_t)graph->targets.items;
    const uintptr_t targets_end = targets + graph->targets.count * sizeof(umi_target);
    const uintptr_t fields_end =
        (uintptr_t)graph->fields.items + graph->fields.count * sizeof(umi_field);
    __builtin_prefetch((const void *)(targets + next * sizeof(umi_target) + READ_AHEAD));
    __builtin_prefetch((const void *)(targets_end + WRITE_AHEAD), 1);
    __builtin_prefetch((const void *)(fields_end + WRITE_AHEAD), 1);
}

static um_status run_breadth_first(um_walk *walk) {
    umi_graph *graph = &walk->graph;
    size_t fetched = 0;
    for (size_t next = 0; next < graph->targets.count; next++) {
        if (graph->lists_children)
            UMI_TRY(UMI_APPEND(&graph->first_children, (uint32_t)graph->targets.count));
        if (!graph->targets.items[next].shape)
            continue;
        const umi_target target = graph->targets.items[next]; /* the array moves as it grows */
        const objects kind = objects_of(&target, umi_element_size(graph, &target));
        prefetch(walk, next, &fetched, kind);
        prefetch_arrays(graph, next);
        walk->owner = (uint32_t)next;
        walk->owner_start = target.start;
        walk->owner_bytes = target.bytes;
        UMI_TRY(target.bytes > LONG_ARRAY * kind.size
                    ? run_long_array(walk, target, kind)
                    : run_objects(walk, &target, kind, target.start, target.bytes));
        if (walk->passed_over)
            UMI_TRY(UMI_APPEND(&walk->shared, (uint32_t)next));
        walk->passed_over = false;
    }
    graph->first_context_fields = graph->fields.count;
    return walk->shared.count && !walk->confines.first_context_only ? umi_run_other_contexts(walk)
                                                                    : UM_OK;
}

static inline size_t quick_object_size(const umi_graph *graph, const umi_target *target) {
    return target->object_size == 0    ? target->bytes
           : target->field == UMI_ROOT ? graph->root_site.element_size
                                       : target->object_size;
}

/* In a quick walk, the first few kinds of object each get a bitmap, which is smaller than their
 * entries would be, and is met in order. */
static inline uint64_t *bitmap_for(um_walk *walk, uint64_t tag) {
    for (umi_bitmap *map = walk->bitmaps; map < walk->bitmaps + UMI_BITMAPS; map++) {
        if (!map->tag) /* without the memory, the entries will do */
            *map =
                (umi_bitmap){tag, calloc(walk->confines.bytes / WORD / 64 + 1, sizeof *map->bits)};
        if (map->tag == tag)
            return map->bits;
    }
    return NULL;
}

static inline void reverse(umi_target *low, umi_target *end) {
    for (; low + 1 < end; low++) {
        const umi_target high = *--end;
        *end = *low;
        *low = high;
    }
}

/* Notes whether a target's shape has had another context. */
static um_status compare_context(um_walk *walk, const umi_target *target, bool *differs) {
    const uint64_t context_tag = 3; /* a shape's is 1, and a site's is even */
    umi_hash_entry *entry =
        umi_hash_find_or_add(&walk->numbers, (umi_hash_key){target->shape, context_tag});
    if (!entry)
        return UM_ERROR_MEMORY;
    const uint64_t mark = (uintptr_t)target->context ^ UINT64_C(1) << 63; /* NULL is one too */
    *differs = entry->value && entry->value != mark;
    entry->value = mark;
    return UM_OK;
}

/* The targets are a stack, with the first that a shape named on top. That stays short for a tree,
 * and meets a one-way clone's pieces in the order in which they lie. A long array stays on it while
 * the targets of its first objects are done. */
__attribute__((noinline)) static um_status run_depth_first(um_walk *walk) {
    umi_graph *graph = &walk->graph;
    objects kind = {0};
    const void *context = NULL;
    bool contexts_vary = false;
    while (graph->targets.count) {
        size_t first_new = graph->targets.count - 1;
        const umi_target *target = &graph->targets.items[first_new];
        const size_t size = quick_object_size(graph, target);
        if (!contexts_vary && (context != target->context || kind.tag != tag_of(target, size)))
            UMI_TRY(compare_context(walk, target, &contexts_vary));
        context = target->context;
        if (kind.tag != tag_of(target, size)) {
            kind = objects_of(target, size);
            kind.bits = bitmap_for(walk, kind.tag);
        }
        if (target->bytes > LONG_ARRAY * kind.size) {
            umi_target rest = *target;
            UMI_TRY(run_front(walk, &rest, kind));
            graph->targets.items[first_new++] = rest;
        } else {
            graph->targets.count--;
            UMI_TRY(run_objects(walk, target, kind, target->start, target->bytes));
        }
        reverse(graph->targets.items + first_new, graph->targets.items + graph->targets.count);
    }
    if (contexts_vary && walk->passed_over && !walk->confines.first_context_only)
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
    /* No object has this key. */
    walk->recent_visit = umi_hash_find_or_add(&walk->visited, (umi_hash_key){0, 1});
    if (!walk->recent_visit)
        return UM_ERROR_MEMORY;
    return walk->quick ? run_depth_first(walk) : run_breadth_first(walk);
}

/* Leaves only the graph to be freed. */
static um_status run_walk(um_walk *walk, const umi_root *root, size_t bytes) {
    walk->graph.root_site = (umi_site){.element_size = root->size, .kind = UM_FIELD_ARRAY_};
    walk->start = (uintptr_t)root->start;
    bool finished = umi_walk_goes_on(walk, walk_from(walk, root, bytes));
    UMI_FREE_ITEMS(&walk->shared, items);
    umi_hash_free(&walk->numbers);
    umi_hash_free(&walk->string_ends);
    umi_hash_free(&walk->visited);
    for (size_t i = 0; i < UMI_BITMAPS; i++)
        free(walk->bitmaps[i].bits);
    if (!finished && walk->replay && !walk->replay->records)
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
    um_walk walk = {.graph = *graph, .inspector = inspector, .use = use};
    um_status status = run_walk(&walk, root, bytes);
    *graph = walk.graph;
    assert(status != UM_OK || graph->targets.count <= graph->fields.count + 1);
    return status;
}

um_status umi_walk_inspected(const umi_root *root, umi_inspector *inspector, umi_graph *graph) {
    return walk_into(graph, root, inspector, NULL);
}

um_status umi_walk_replayed(const umi_root *root, umi_replay *replay) {
    um_walk walk = {.replay = replay};
    um_status status = run_walk(&walk, root, root->count * root->size);
    umi_graph_free(&walk.graph);
    return status;
}

um_status umi_walk_confined(const umi_root *root, umi_confines *confines, bool quick) {
    assert((uintptr_t)root->start - confines->start <= confines->bytes);
    um_walk walk = {
        .confined = true, .quick = quick, .fast_confined = quick, .confines = *confines};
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
    UMI_FREE_ITEMS(&graph->first_children, items);
}
