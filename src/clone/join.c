/* Takes the targets in the order of their addresses, and joins those that overlap into pieces.
 *
 * Targets that only touch are joined too, since a program may index from one into the next. A
 * one-way clone is choosier there, or nodes from one pool could not be laid out depth first. */
#include "base/parallel.h"
#include "clone/clone.h"

#include <assert.h>
#include <stdatomic.h>

enum { ENTRY_COST = 16 }; /* as many bytes as can be copied while an entry is tested */

/* The piece that is still growing. */
typedef struct joiner {
    umi_graph *graph;
    umi_target *head;       /* NULL before the first piece */
    const umi_target *last; /* the target that ends it */
    uintptr_t end;
    size_t stray_link; /* the first field that links to nothing, or UMI_ROOT */
} joiner;

/* The targets that start at one address. */
typedef struct ties {
    const umi_sort_entry *first, *end;
} ties;

static bool has_own_bytes(const umi_target *target) {
    return target->role == UMI_TARGET_ALONE;
}

static uint32_t owner_of(const umi_graph *graph, const umi_target *target) {
    return target->field == UMI_ROOT ? UMI_ROOT : graph->fields.items[target->field].owner;
}

static bool is_plain_array(const umi_graph *graph, const umi_target *target) {
    return !target->shape && umi_site_of(graph, target->field)->kind != UM_FIELD_STRING_;
}

/* A link on a border may mean the end of one target or the start of the next. One shape that
 * names both a target and a link to its end is taken to have a `begin` and an `end`. */
static bool marks_the_end(const joiner *state, const umi_target *link) {
    return owner_of(state->graph, link) == owner_of(state->graph, state->last);
}

/* Whether a target that starts where the piece ends must stay beside it in a one-way clone. */
static bool clings(const joiner *state, const umi_target *target) {
    const umi_graph *graph = state->graph;
    const umi_target *last = state->last;
    if (target->role == UMI_TARGET_BORROWED)
        return false;
    if (target->role == UMI_TARGET_LINK)
        return marks_the_end(state, target) || !last->shape ||
               last->bytes > umi_element_size(graph, last);
    /* Rows of one buffer stay together, and so do a header and its array. */
    return target->bytes == 0 || (is_plain_array(graph, target) &&
                                  (is_plain_array(graph, last) ||
                                   owner_of(graph, target) == last - graph->targets.items));
}

static bool continues_piece(const joiner *state, uintptr_t start, ties all) {
    if (!state->head || start != state->end)
        return state->head && start < state->end;
    bool joins = !state->graph->one_way;
    for (const umi_sort_entry *tie = all.first; !joins && tie < all.end; tie++)
        joins = clings(state, &state->graph->targets.items[tie->index]);
    return joins;
}

static inline void open_piece(joiner *state, umi_sort_entry head, size_t bytes) {
    umi_graph *graph = state->graph;
    graph->pieces.items[graph->pieces.count++] = head;
    state->last = state->head = &graph->targets.items[head.index];
    state->end = head.address + bytes;
}

static um_status open_group(joiner *state) {
    umi_graph *graph = state->graph;
    umi_target *head = state->head;
    UMI_TRY(UMI_MAKE_ROOM(&graph->groups, items));
    graph->groups.items[graph->groups.count] =
        (umi_group){.piece = {.start = head->start, .bytes = head->bytes},
                    .head = (uint32_t)(head - graph->targets.items),
                    .alignment = (uint32_t)umi_alignment_of(graph, head)};
    head->role = UMI_TARGET_HEAD;
    head->group = graph->groups.count++;
    return UM_OK;
}

static um_status add_to_piece(joiner *state, umi_target *target) {
    umi_graph *graph = state->graph;
    if (state->head->role == UMI_TARGET_ALONE)
        UMI_TRY(open_group(state));
    umi_group *group = &graph->groups.items[graph->groups.count - 1];
    target->group = graph->groups.count - 1;
    if (target->role == UMI_TARGET_LINK)
        return UM_OK;
    if (target->start + target->bytes > state->end) {
        state->last = target;
        state->end = target->start + target->bytes;
        group->piece.bytes = state->end - group->piece.start;
    }
    group->alignment = (uint32_t)umi_max(group->alignment, umi_alignment_of(graph, target));
    target->role = UMI_TARGET_MEMBER;
    if (target < state->head) {
        state->head->role = UMI_TARGET_MEMBER;
        state->head = target;
        target->role = UMI_TARGET_HEAD;
        group->head = (uint32_t)(target - graph->targets.items);
        graph->pieces.items[graph->pieces.count - 1].index = group->head;
    }
    return UM_OK;
}

static um_status add_link(joiner *state, umi_target *link) {
    bool inside = state->head && link->start < state->end;
    bool at_end = state->head && link->start == state->end;
    if (!inside && !(at_end && marks_the_end(state, link)) &&
        umi_borrow_link(state->graph, link, !at_end))
        return UM_OK;
    if (inside || at_end)
        return add_to_piece(state, link);
    state->stray_link = umi_min(state->stray_link, link->field);
    return UM_OK;
}

/* The list of pieces takes the place of the order as that is read. It never gets ahead, so the
 * one entry that a new piece can overwrite here is the first tie's, which is saved. */
static um_status join_ties(joiner *state, ties all) {
    umi_target *targets = state->graph->targets.items, *opener = NULL;
    const uint32_t first = all.first->index;
    if (!continues_piece(state, all.first->address, all))
        for (const umi_sort_entry *tie = all.first; !opener && tie < all.end; tie++)
            if (has_own_bytes(&targets[tie->index])) {
                opener = &targets[tie->index];
                open_piece(state, *tie, opener->bytes);
            }
    for (const umi_sort_entry *tie = all.first; tie < all.end; tie++) {
        umi_target *target = &targets[tie == all.first ? first : tie->index];
        if (target != opener && has_own_bytes(target))
            UMI_TRY(add_to_piece(state, target));
    }
    for (const umi_sort_entry *tie = all.first; tie < all.end; tie++) {
        umi_target *target = &targets[tie == all.first ? first : tie->index];
        if (target->role == UMI_TARGET_LINK)
            UMI_TRY(add_link(state, target));
    }
    return UM_OK;
}

typedef struct contact_search {
    const umi_sort_entry *order;
    atomic_bool found;
} contact_search;

/* An entry without a size counts as a contact, since it may be a link or very long. */
static void find_contact(void *job, size_t begin, size_t end) {
    contact_search *search = job;
    const umi_sort_entry *order = search->order;
    for (size_t at = begin; at < end; at++)
        if (!order[at].bytes ||
            (at && order[at].address <= order[at - 1].address + order[at - 1].bytes)) {
            search->found = true;
            return;
        }
}

/* If so, as is usual after malloc, the order is the list of pieces already. Threads can test that,
 * while they cannot share the join. */
static bool all_lie_apart(const umi_sort_entries *order) {
    contact_search search = {.order = order->items};
    const size_t threads = umi_threads_for(order->count * ENTRY_COST);
    umi_parallel(threads, order->count, umi_even_grain(order->count, threads), find_contact,
                 &search);
    return !search.found;
}

um_status umi_join(umi_graph *graph) {
    umi_target *targets = graph->targets.items;
    const size_t count = graph->targets.count;
    UMI_TRY(umi_sort_by_address((umi_sort_input){targets, count, sizeof *targets, true},
                                &graph->pieces));
    if (!graph->lender && all_lie_apart(&graph->pieces))
        return UM_OK;
    const umi_sort_entry *order = graph->pieces.items;
    graph->pieces.count = 0;
    joiner state = {.graph = graph, .stray_link = UMI_ROOT};
    for (size_t at = 0, end = 1; at < count; at = end++) {
        while (end < count && order[end].address == order[at].address)
            end++;
        /* Most targets touch nothing, and their entries tell all that is needed. */
        if (end == at + 1 && order[at].address > state.end && order[at].bytes && !graph->lender) {
            open_piece(&state, order[at], order[at].bytes);
            continue;
        }
        if (at + UMI_BATCH < count)
            umi_prefetch((uintptr_t)&targets[order[at + UMI_BATCH].index]);
        UMI_TRY(join_ties(&state, (ties){order + at, order + end}));
    }
    assert(umi_stands_for_piece(&targets[0]));
    if (state.stray_link != UMI_ROOT)
        return umi_fail_at(graph, state.stray_link, UM_ERROR_POINTER,
                           "links to nothing named; name its target "
                           "with UM_ARRAY or UM_STRUCTS, or use UM_DROP");
    return UM_OK;
}
