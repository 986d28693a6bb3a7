/* Lists the pieces of a one-way clone depth first.
 *
 * The walk was breadth first, so the targets that one shape named, its children, are neighbours,
 * and so are the children of neighbours. If every target is a piece, they form a tree, and a
 * target's place follows from the sizes of the subtrees before it, which threads can work out side
 * by side. Otherwise one thread descends from the root. */
#include "base/parallel.h"
#include "clone/graph.h"

#include <assert.h>

enum {
    TARGET_COST = 64,         /* as many bytes as can be copied while a target is listed */
    SUBTREES_PER_THREAD = 256 /* they differ widely in size, and this many even that out */
};

/* Where a target's children start, and so where those of the one before it end. */
static inline uint32_t first_child(const umi_graph *graph, size_t target) {
    return target < graph->first_children.count ? graph->first_children.items[target]
                                                : (uint32_t)graph->targets.count;
}

typedef struct ranking {
    const umi_graph *graph;
    uint32_t *totals; /* the subtrees' sizes from each target on; only differences matter */
    uint32_t *ranks;  /* each target's place in the list */
    uint32_t *heads;
    size_t frontier; /* the first target that is left to the threads */
} ranking;

/* Children come after their parent, so one pass from the end finds every size. */
static void total_subtrees(const umi_graph *shared_graph, uint32_t *totals) {
    const umi_graph graph = *shared_graph; /* a copy, which the stores below cannot alias */
    uint32_t total = 0, after_children = 0;
    totals[graph.targets.count] = 0;
    for (size_t target = graph.targets.count; target-- > 0;) {
        const uint32_t with_children = totals[first_child(&graph, target)];
        total += 1 + with_children - after_children;
        totals[target] = total;
        after_children = with_children;
    }
}

/* A child comes after its parent and after the subtrees of its elder siblings. */
static inline void list_children(const ranking *job, size_t parent) {
    const uint32_t first = first_child(job->graph, parent);
    const uint32_t end = first_child(job->graph, parent + 1);
    for (uint32_t child = first; child < end; child++) {
        const uint32_t rank = job->ranks[parent] + 1 + job->totals[first] - job->totals[child];
        job->heads[rank] = child;
        job->ranks[child] = rank;
    }
}

/* Lists all that descends from some of the frontier's targets, level by level. */
static void list_subtrees(void *argument, size_t begin, size_t end) {
    const ranking *job = argument;
    begin += job->frontier;
    end += job->frontier;
    while (begin < end) {
        for (size_t parent = begin; parent < end; parent++)
            list_children(job, parent);
        begin = first_child(job->graph, begin);
        end = first_child(job->graph, end);
    }
}

static um_status list_tree(const umi_graph *graph, umi_indices *heads) {
    const size_t count = graph->targets.count;
    assert(graph->first_children.count == count);
    umi_indices room = {0};
    UMI_TRY(UMI_RESERVE(&room, 2 * count + 1));
    ranking job = {graph, room.items, room.items + count + 1, heads->items, 0};
    total_subtrees(graph, job.totals);
    job.heads[0] = job.ranks[0] = 0;
    const size_t threads = umi_threads_for(count * TARGET_COST);
    /* The frontier is the targets that are listed while their children are not. One thread goes on
     * until it is wide enough to share, which that of a linked list never is. */
    size_t width = 1;
    while (width > 0 && width < threads * SUBTREES_PER_THREAD) {
        list_children(&job, job.frontier++);
        width = first_child(graph, job.frontier) - job.frontier;
    }
    umi_parallel(threads, width, umi_even_grain(width, threads), list_subtrees, &job);
    heads->count = count;
    UMI_FREE_ITEMS(&room, items);
    return UM_OK;
}

/* The targets that one shape named and that are still to come. */
typedef struct siblings {
    uint32_t next, end;
} siblings;

typedef struct descent {
    siblings current;
    UMI_ARRAY_OF(siblings) postponed;
    UMI_ARRAY_OF(bool) group_is_listed;
} descent;

static inline um_status descend(const umi_graph *graph, descent *path, uint32_t target) {
    siblings children = {first_child(graph, target), first_child(graph, target + 1)};
    if (children.next == children.end)
        return UM_OK;
    if (path->current.next < path->current.end) {
        UMI_TRY(UMI_APPEND(&path->postponed, path->current));
    }
    path->current = children;
    return UM_OK;
}

/* A descent goes through each level of the walk from left to right, but through too many levels at
 * once for the CPU to see that. */
static inline void prefetch_level(const umi_graph *graph, size_t index) {
    const size_t line = 64;
    umi_prefetch((uintptr_t)&graph->targets.items[index] + 2 * line);
    umi_prefetch((uintptr_t)graph->first_children.items + index * sizeof(uint32_t) + line);
}

/* A shared object's shape ran for its group's head, so whichever member comes first is followed by
 * the head's children. */
static um_status descend_from_root(const umi_graph *graph, descent *path, umi_indices *heads) {
    UMI_TRY(UMI_RESERVE(&path->group_is_listed, graph->groups.count));
    memset(path->group_is_listed.items, false, graph->groups.count);
    for (;;) {
        if (path->current.next == path->current.end) {
            if (!path->postponed.count)
                break;
            path->current = path->postponed.items[--path->postponed.count];
        }
        uint32_t index = path->current.next++;
        const umi_target *target = &graph->targets.items[index];
        prefetch_level(graph, index);
        if (target->role == UMI_TARGET_MEMBER)
            UMI_TRY(descend(graph, path, index));
        if (target->role != UMI_TARGET_ALONE) {
            if (target->role > UMI_TARGET_MEMBER || path->group_is_listed.items[target->group])
                continue;
            path->group_is_listed.items[target->group] = true;
            index = graph->groups.items[target->group].head;
        }
        heads->items[heads->count++] = index;
        UMI_TRY(descend(graph, path, index));
    }
    assert(heads->count == graph->pieces.count);
    return UM_OK;
}

um_status umi_list_depth_first(const umi_graph *graph, umi_indices *heads) {
    UMI_TRY(UMI_RESERVE(heads, graph->pieces.count));
    if (graph->pieces.count == graph->targets.count)
        return list_tree(graph, heads);
    descent path = {.current = {0, 1}};
    um_status status = descend_from_root(graph, &path, heads);
    UMI_FREE_ITEMS(&path.postponed, items);
    UMI_FREE_ITEMS(&path.group_is_listed, items);
    return status;
}
