/* Runs the shapes on the objects that the walk has claimed: on the caller's thread, or on several.
 *
 * Each helper is a copy of the walk that takes a stretch of the objects, and records into arrays of
 * its own. Those are then appended in order, so the graph is the one that a single thread makes. A
 * helper stops at a failure, and at whatever would change the walk's shared state, such as a macro
 * that is new. The caller then runs that stretch again. */
#include "walker.h"

#include <stdlib.h>

enum {
    NODE = 256,        /* the most bytes of an object that is likely to be mostly pointers */
    NODES_AHEAD = 4,   /* enough for a miss to pass */
    SAMPLE = 16,       /* one range in this many tells how much work a batch is */
    HELPERS = 96,      /* several for each thread, since they take unequal times */
    MOST_SETBACKS = 64 /* each wastes the work of the later helpers, so they must stay few */
};

typedef struct umi_helper {
    um_walk walk;
    size_t begin, end; /* among the listed objects */
    umi_lengths place; /* where its own go in the leader's arrays */
} umi_helper;

/* A sized object's length most often lies in it, so the shape that names one would wait for it. Any
 * word may be its pointer, and a prefetch of one that is not does no harm. */
static inline void prefetch_targets(const umi_object_range *range) {
    for (size_t at = 0; at + sizeof(void *) <= range->bytes; at += sizeof(void *)) {
        const uintptr_t word = umi_load_pointer((const void *)(range->start + at));
        const uintptr_t is_address = word - UMI_HUGE_PAGE < UMI_MAX_BYTES;
        umi_prefetch(range->start + (word - range->start) * is_address); /* with no branch */
    }
}

/* `owners` is the graph that has the objects and their targets. */
static um_status run_stretch(um_walk *walk, const umi_graph *owners, size_t begin, size_t end) {
    if (begin == end)
        return UM_OK;
    umi_object_range *range = owners->objects.items + begin, *const last = range + (end - begin);
    const bool has_sized = owners->has_kind[UM_FIELD_SIZED_];
    for (const umi_object_range *fetched = range + 1; range < last; range++) {
        if (fetched - range < UMI_BATCH)
            for (size_t left = UMI_BATCH; left && fetched < last; left--)
                umi_prefetch(fetched++->start);
        if (last - range > 2 * NODES_AHEAD) /* its page is known by now */
            __builtin_prefetch((const char *)range[2 * NODES_AHEAD].start +
                               range[2 * NODES_AHEAD].bytes - 1);
        if (has_sized && last - range > NODES_AHEAD && range[NODES_AHEAD].bytes <= NODE)
            prefetch_targets(range + NODES_AHEAD);
        const umi_target *target = &owners->targets.items[range->target];
        um_shape *shape = owners->shapes.items[target->shape - 1].run;
        umi_set_owner(walk, range->target, target);
        range->first_child = (uint32_t)walk->graph.targets.count;
        if (target->is_one)
            shape(walk, (const void *)range->start, target->context);
        else
            umi_run_shape(walk, shape, range->start, range->bytes, umi_element_size(owners, target),
                          target->context);
        UMI_TRY(walk->status);
    }
    return UM_OK;
}

static void help(void *job, size_t begin, size_t end) {
    const um_walk *leader = job;
    umi_errors_mute();
    for (umi_helper *helper = leader->helpers + begin; helper < leader->helpers + end; helper++) {
        um_walk *walk = &helper->walk;
        walk->is_helper = true;
        walk->use = leader->use;
        walk->numbers = leader->numbers;
        walk->graph.sites = leader->graph.sites;
        umi_set_lengths(&walk->graph, (umi_lengths){0});
        walk->shaped_end = 0;
        walk->status = UM_OK;
        umi_choose_steps(walk);
        (void)run_stretch(walk, &leader->graph, helper->begin, helper->end);
    }
    umi_errors_unmute();
}

static void hand_in(void *job, size_t begin, size_t end) {
    const um_walk *leader = job;
    const umi_graph *to = &leader->graph;
    for (const umi_helper *helper = leader->helpers + begin; helper < leader->helpers + end;
         helper++) {
        const umi_graph *from = &helper->walk.graph;
        const umi_lengths at = helper->place;
        if (from->fields.count)
            memcpy(to->fields.items + at.fields, from->fields.items,
                   from->fields.count * sizeof(umi_field));
        for (size_t i = 0; i < from->targets.count; i++) {
            to->targets.items[at.targets + i] = from->targets.items[i];
            to->targets.items[at.targets + i].field += (uint32_t)at.fields;
        }
        for (size_t i = 0; i < from->based_fields.count; i++) {
            to->based_fields.items[at.based_fields + i] = from->based_fields.items[i];
            to->based_fields.items[at.based_fields + i].field += (uint32_t)at.fields;
        }
        for (size_t i = helper->begin; i < helper->end; i++)
            to->objects.items[i].first_child += (uint32_t)at.targets;
    }
}

static um_status lengthen(void *items, size_t *capacity, size_t item_size, size_t count) {
    while (*capacity < count)
        UMI_TRY(umi_array_grow(items, capacity, item_size));
    return UM_OK;
}

#define LENGTHEN(array, count)                                                                     \
    lengthen(&(array).items, &(array).capacity, sizeof *(array).items, count)

/* Runs the objects from *next on that one round of helpers can take, and moves *next past them. */
static um_status run_round(um_walk *walk, size_t threads, size_t *next) {
    umi_graph *graph = &walk->graph;
    umi_helper *helpers = walk->helpers;
    size_t count = 0, done = 0;
    for (size_t at = *next; count < HELPERS && at < graph->objects.count;
         helpers[count++].end = at) {
        helpers[count].begin = at;
        for (size_t bytes = 0; bytes < UMI_HELPING && at < graph->objects.count; at++)
            bytes += graph->objects.items[at].bytes;
    }
    umi_parallel(threads, count, 1, help, walk);
    umi_lengths end = umi_lengths_of(graph);
    for (; done < count && helpers[done].walk.status == UM_OK &&
           end.fields + helpers[done].walk.graph.fields.count < UMI_MOST_FIELDS;
         done++) {
        const um_walk *helper = &helpers[done].walk;
        helpers[done].place = end;
        if (helper->shaped_end)
            walk->shaped_end = end.targets + helper->shaped_end;
        end.fields += helper->graph.fields.count;
        end.targets += helper->graph.targets.count;
        end.based_fields += helper->graph.based_fields.count;
    }
    UMI_TRY(LENGTHEN(graph->fields, end.fields));
    UMI_TRY(LENGTHEN(graph->targets, end.targets));
    UMI_TRY(LENGTHEN(graph->based_fields, end.based_fields));
    umi_set_lengths(graph, end);
    umi_parallel(threads, done, 1, hand_in, walk);
    *next = helpers[umi_min(done, count - 1)].end;
    walk->setbacks += done < count;
    return done < count ? run_stretch(walk, graph, helpers[done].begin, *next) : UM_OK;
}

/* The system clears a huge page when it is first written, and whoever else needs it waits. So the
 * team writes ahead of the end of a long array, a page each. *touched is how far it has. */
static void touch_ahead(void *items, size_t used, size_t capacity, size_t *touched) {
    if (used < UMI_HUGE_PAGE || used + UMI_HUGE_PAGE < *touched)
        return;
    const size_t begin = umi_round_up(umi_max(used, *touched), UMI_HUGE_PAGE);
    const size_t threads = umi_threads_for(2 * used);
    *touched = umi_min(begin + threads / 2 * UMI_HUGE_PAGE, capacity);
    if (begin < *touched)
        umi_touch_huge_pages((char *)items + begin, *touched - begin, threads);
}

#define TOUCH_AHEAD(array, touched)                                                                \
    touch_ahead((array).items, (array).count * sizeof *(array).items,                              \
                (array).capacity * sizeof *(array).items, touched)

um_status umi_run_objects(um_walk *walk, size_t first) {
    umi_graph *graph = &walk->graph;
    size_t bytes = 0;
    for (size_t i = first; i < graph->objects.count && bytes < HELPERS * UMI_HELPING; i += SAMPLE)
        bytes += graph->objects.items[i].bytes * umi_min(SAMPLE, graph->objects.count - i);
    if (bytes >= UMI_HELPING) {
        TOUCH_AHEAD(graph->fields, &walk->touched_fields);
        TOUCH_AHEAD(graph->targets, &walk->touched_targets);
    }
    const size_t threads = umi_threads_for_objects(bytes);
    if (bytes >= HELPERS * UMI_HELPING / 2)
        umi_team_grow(threads); /* if not for the shapes, then for what comes after them */
    while (graph->parallel && threads > 1 && first < graph->objects.count &&
           !graph->enters_arenas && walk->setbacks < MOST_SETBACKS) {
        if (!walk->helpers && !(walk->helpers = calloc(HELPERS, sizeof(umi_helper))))
            return UMI_FAIL_HOST_MEMORY();
        UMI_TRY(run_round(walk, threads, &first));
    }
    return run_stretch(walk, graph, first, graph->objects.count);
}

void umi_dismiss_helpers(um_walk *walk) {
    for (size_t i = 0; walk->helpers && i < HELPERS; i++) {
        um_walk *helper = &walk->helpers[i].walk;
        UMI_FREE_ITEMS(&helper->graph.fields, items);
        UMI_FREE_ITEMS(&helper->graph.targets, items);
        UMI_FREE_ITEMS(&helper->graph.based_fields, items);
        umi_hash_free(&helper->string_ends);
    }
    free(walk->helpers);
}
