/* Takes the targets in the order in which they were named, and runs their shapes, once for each
 * object. An object is its address, its size and its shape: a struct and its first member are two.
 */
#include "arena/locate.h"
#include "clone/walker.h"

enum {
    RUN_BITS = 6,    /* a note has 64 bits, and a run is 64 objects, or 64 shorter runs */
    NOTES_AHEAD = 8, /* notes are seldom far from the CPU, so they need no bursts */
    LONG_ARRAY = 128 /* a shorter one is not worth marking by runs */
};

/* One target's objects, as the set of visited objects sees them. */
typedef struct objects {
    size_t size;
    uint64_t tag;     /* the size and the shape */
    unsigned spacing; /* neighbouring bits of a note stand for addresses 2^spacing apart */
} objects;

static inline objects objects_of(const umi_graph *graph, const umi_target *target) {
    const size_t malloc_alignment = 16;
    size_t size = umi_element_size(graph, target);
    return (objects){size, size << 16 | target->shape,
                     63 - (unsigned)__builtin_clzll(umi_min(size, malloc_alignment))};
}

/* Six bits of the address pick a bit of the note. The key has all the others, so no two objects
 * share a bit, and in their place it has the level: 0 for an object, 1 for a run of 64... */
static inline umi_key key_of(objects kind, uintptr_t start, uint64_t level) {
    return (umi_key){(start & ~(UINT64_C(63) << kind.spacing)) | level << kind.spacing, kind.tag};
}

static inline um_status visit(um_walk *walk, objects kind, uintptr_t start, uint64_t level,
                              bool *is_new) {
    umi_key key = key_of(kind, start, level);
    umi_note *note = walk->recent_visit;
    if (!umi_same_key(note->key, key)) {
        note = umi_memo_home(&walk->visited, key);
        if (!umi_same_key(note->key, key) && !(note = umi_memo_note(&walk->visited, key)))
            return UM_ERROR_MEMORY;
        walk->recent_visit = note;
    }
    uint64_t bit = UINT64_C(1) << (start >> kind.spacing & 63);
    *is_new = !(note->value & bit);
    note->value |= bit;
    return UM_OK;
}

static um_status record_visit(um_walk *walk, uintptr_t start, size_t bytes) {
    umi_graph *graph = &walk->graph;
    umi_visit *last = graph->visits.count ? &graph->visits.items[graph->visits.count - 1] : NULL;
    if (last && last->target == walk->owner && last->start + last->bytes == start) {
        last->bytes += bytes;
        return UM_OK;
    }
    UMI_TRY(UMI_LIST_EXTEND(graph->visits));
    graph->visits.items[graph->visits.count++] = (umi_visit){start, bytes, walk->owner};
    return UM_OK;
}

static inline um_status run_objects(um_walk *walk, const umi_target *target, objects kind,
                                    uintptr_t start, size_t bytes) {
    um_shape *shape = walk->shapes.items[target->shape - 1];
    for (uintptr_t end = start + bytes; start < end; start += kind.size) {
        bool is_new = false;
        UMI_TRY(visit(walk, kind, start, 0, &is_new));
        if (!is_new)
            continue;
        if (walk->graph.audited)
            UMI_TRY(record_visit(walk, start, kind.size));
        shape(walk, (const void *)start, target->context);
        UMI_TRY(walk->status);
    }
    return UM_OK;
}

/* Marks the runs of 64, 4096... objects that start here and fit. *done is the length of the
 * longest that was marked already, or 0. */
static um_status visit_runs(um_walk *walk, objects kind, uintptr_t start, size_t left,
                            size_t *done) {
    size_t longest = umi_min(umi_lowest_bit(start / kind.size), left) | 1;
    uint64_t level = (63 - (uint64_t)__builtin_clzll(longest)) / RUN_BITS;
    for (; level > 0; level--) {
        bool is_new = false;
        UMI_TRY(visit(walk, kind, start, level, &is_new));
        if (!is_new)
            break;
    }
    *done = level ? (size_t)1 << RUN_BITS * level : 0;
    return UM_OK;
}

/* Skips whole runs, or n arrays that overlap would take n * n steps. */
static um_status run_long_array(um_walk *walk, const umi_target *target, objects kind) {
    const size_t shortest = 1 << RUN_BITS;
    uintptr_t start = target->start;
    for (size_t left = target->bytes / kind.size, done = 0; left;
         left -= done, start += done * kind.size) {
        UMI_TRY(visit_runs(walk, kind, start, left, &done));
        if (done)
            continue;
        done = umi_min(left, shortest - start / kind.size % shortest);
        UMI_TRY(run_objects(walk, target, kind, start, done * kind.size));
    }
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
    if (next + NOTES_AHEAD < count) {
        uintptr_t start = targets[next + NOTES_AHEAD].start;
        const umi_note *note = umi_memo_home(&walk->visited, key_of(likely_kind, start, 0));
        __builtin_prefetch(&note->key);
        __builtin_prefetch(&note->value);
        __builtin_prefetch((const void *)start);
    }
}

static um_status run_shapes(um_walk *walk) {
    umi_graph *graph = &walk->graph;
    size_t fetched = 0;
    walk->recent_visit = umi_memo_note(&walk->visited, (umi_key){0, 1}); /* no object's key */
    if (!walk->recent_visit)
        return UM_ERROR_MEMORY;
    for (size_t next = 0; next < graph->targets.count; next++) {
        if (graph->one_way) {
            UMI_TRY(UMI_LIST_EXTEND(graph->first_children));
            graph->first_children.items[graph->first_children.count++] =
                (uint32_t)graph->targets.count;
        }
        if (!graph->targets.items[next].shape)
            continue;
        const umi_target target = graph->targets.items[next]; /* the list moves as it grows */
        const objects kind = objects_of(graph, &target);
        prefetch(walk, next, &fetched, kind);
        walk->owner = (uint32_t)next;
        walk->owner_start = target.start;
        walk->owner_bytes = target.bytes;
        UMI_TRY(target.bytes > LONG_ARRAY * kind.size
                    ? run_long_array(walk, &target, kind)
                    : run_objects(walk, &target, kind, target.start, target.bytes));
    }
    return UM_OK;
}

static um_status walk_from(um_walk *walk, const umi_root *root, size_t bytes) {
    umi_inspector *inspector = walk->inspector;
    if (inspector)
        UMI_TRY(inspector->pointer(inspector, &walk->graph.root_site, walk->start));
    UMI_TRY(umi_add_target(walk, UMI_ROOT, bytes,
                           !inspector || inspector->readable ? root->shape : NULL, root->context));
    return walk->shapes.count || walk->graph.one_way ? run_shapes(walk) : UM_OK;
}

um_status umi_walk_inspected(const umi_root *root, umi_inspector *inspector, umi_graph *graph) {
    size_t bytes = 0;
    if (root->size == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the root's size is 0; pass sizeof one object");
    UMI_TRY(umi_bytes(root->count, root->size, &bytes));
    if (!root->start && bytes)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the root is NULL; pass the address of the first object");
    if (inspector && bytes == 0)
        return UM_OK;
    graph->root_site = (umi_site){.element_size = root->size, .kind = UM_FIELD_ARRAY_};
    um_walk walk = {.graph = *graph, .inspector = inspector, .start = (uintptr_t)root->start};
    bool finished = umi_walk_goes_on(&walk, walk_from(&walk, root, bytes));
    *graph = walk.graph;
    UMI_LIST_FREE(walk.shapes);
    umi_memo_free(&walk.numbers);
    umi_memo_free(&walk.string_ends);
    umi_memo_free(&walk.visited);
    if (!finished)
        return umi_fail_at(graph, walk.failed_field, walk.status, "%s", walk.problem);
    return graph->audited ? umi_audit(graph) : UM_OK;
}

um_status umi_walk(const umi_root *root, umi_graph *graph) {
    size_t bytes = 0;
    UMI_TRY(umi_bytes(root->count, root->size, &bytes));
    UMI_TRY(umi_require_readable(root->start, bytes, "the root"));
    return umi_walk_inspected(root, NULL, graph);
}
