/* Takes the targets in the order of their addresses, and joins those that overlap into pieces.
 *
 * Targets that only touch are joined too, since a program may index from one into the next. A
 * one-way clone joins fewer of those, or nodes from one pool could not be laid out depth first.
 *
 * A link or an empty array on the border of two targets may mean the end of one or the start of the
 * other. In one piece it is both. Where a borrowed target makes that impossible, it is refused. */
#include "clone/clone.h"

#include <assert.h>
#include <stdatomic.h>

enum {
    ENTRY_COST = 16, /* as many bytes as can be copied while an entry is tested */
    RECENT_TABLES = 4
};

/* The piece that is still growing. */
typedef struct joiner {
    umi_layout *layout;
    const umi_graph *graph;
    umi_target *head;       /* NULL before the first piece */
    const umi_target *last; /* the target that ends it */
    uintptr_t start, end;
    size_t stray_link;             /* the first field that links to nothing, or UMI_ROOT */
    UMI_ARRAY_OF(bool) leads_back; /* for each site: all its links are to parents */
} joiner;

/* The targets that start at one address. */
typedef struct ties {
    const umi_sort_entry *first, *end;
} ties;

static uint32_t owner_of(const umi_graph *graph, const umi_target *target) {
    return target->field == UMI_ROOT ? UMI_ROOT : graph->fields.items[target->field].owner;
}

static bool is_plain_array(const umi_graph *graph, const umi_target *target) {
    return !target->shape && umi_site_of(graph, target->field)->kind != UM_FIELD_STRING_;
}

static bool is_one_node(const umi_graph *graph, const umi_target *target) {
    return target->shape && target->bytes == umi_element_size(graph, target);
}

/* Finds the members that, in every node, link to the node of the same shape that named it, as a
 * `parent` or a `previous` does. */
static um_status find_back_links(joiner *state) {
    const umi_graph *graph = state->graph;
    const umi_target *targets = graph->targets.items;
    UMI_TRY(UMI_RESERVE(&state->leads_back, graph->sites.count));
    memset(state->leads_back.items, true, graph->sites.count);
    for (const umi_target *link = targets; link < targets + graph->targets.count; link++) {
        if (link->role != UMI_TARGET_LINK)
            continue;
        const uint32_t node = owner_of(graph, link), parent = owner_of(graph, &targets[node]);
        if (parent == UMI_ROOT || targets[parent].start != link->start ||
            targets[parent].shape != targets[node].shape)
            state->leads_back.items[graph->fields.items[link->field].site] = false;
    }
    return UM_OK;
}

/* Whether a link or an empty array on a border is known not to mean what ends there. A node that
 * lies just before its parent, or whose child does, could mean that end by the same address. */
static bool means_the_start(const joiner *state, const umi_target *target) {
    const umi_graph *graph = state->graph;
    const umi_target *last = state->last;
    const uint32_t node = owner_of(graph, target);
    if (target->role != UMI_TARGET_LINK ||
        !state->leads_back.items[graph->fields.items[target->field].site])
        return false;
    return !last || last->start + last->bytes != target->start ||
           (is_one_node(graph, last) && owner_of(graph, last) != node &&
            last != &graph->targets.items[node]);
}

/* Whether a target that starts where the piece ends must stay beside it in a one-way clone. */
static bool stays_beside(const joiner *state, const umi_target *target) {
    const umi_graph *graph = state->graph;
    const umi_target *last = state->last;
    if (target->bytes == 0)
        return !means_the_start(state, target);
    /* Rows of one buffer stay together, and so do a header and its array. */
    return target->role != UMI_TARGET_BORROWED && is_plain_array(graph, target) &&
           (is_plain_array(graph, last) || owner_of(graph, target) == last - graph->targets.items);
}

static bool continues_piece(const joiner *state, uintptr_t start, ties all) {
    if (!state->head || start != state->end)
        return state->head && start < state->end;
    bool joins = !state->layout->one_way;
    for (const umi_sort_entry *tie = all.first; !joins && tie < all.end; tie++)
        joins = stays_beside(state, &state->graph->targets.items[tie->index]);
    return joins;
}

/* The pieces take the place of the sorted targets. A piece is written only once it is complete, and
 * so never over an entry that is still to be read. */
static inline void close_piece(const joiner *state) {
    umi_sort_entries *pieces = &state->layout->pieces;
    if (state->head)
        pieces->items[pieces->count++] =
            (umi_sort_entry){.address = state->start,
                             .index = (uint32_t)(state->head - state->graph->targets.items)};
}

static inline void open_piece(joiner *state, umi_sort_entry head, size_t bytes) {
    close_piece(state);
    state->last = state->head = &state->graph->targets.items[head.index];
    state->start = head.address;
    state->end = head.address + bytes;
}

/* The head of a group is the member that the walk named first. */
static um_status add_to_piece(joiner *state, umi_target *target) {
    umi_layout *layout = state->layout;
    if (state->head->role == UMI_TARGET_ALONE) {
        UMI_TRY(UMI_APPEND(&layout->groups, (umi_group){.piece.start = state->start}));
        state->head->group = layout->groups.count - 1;
    }
    target->group = state->head->group;
    if (target->role != UMI_TARGET_LINK) {
        if (target->start + target->bytes > state->end) {
            state->last = target;
            state->end = target->start + target->bytes;
        }
        state->head->role = target->role = UMI_TARGET_MEMBER;
        state->head = target < state->head ? target : state->head;
    }
    state->head->role = UMI_TARGET_HEAD;
    umi_group *group = &layout->groups.items[target->group];
    group->piece.bytes = state->end - state->start;
    group->head = (uint32_t)(state->head - state->graph->targets.items);
    return UM_OK;
}

/* Nothing names the root, so a link to its end would be to that of an array inside it. A root of
 * one object that ends in a pointer has no such array. */
static bool ends_in_root_pointer(const umi_graph *graph, uintptr_t end) {
    const umi_target *root = &graph->targets.items[0];
    if (root->start + root->bytes != end || !is_one_node(graph, root))
        return false;
    for (size_t i = 0; i < graph->fields.count; i++)
        if (graph->fields.items[i].address + sizeof(void *) == end)
            return umi_site_of(graph, i)->text[strlen(umi_site_of(graph, i)->text) - 1] != ']';
    return false;
}

/* What lies on the two sides of an address, in a clone that borrows. */
typedef struct border {
    uintptr_t borrowed; /* where a pointer to it leads, or 0 if into the growing piece */
    bool has_two_meanings;
} border;

static border border_at(const joiner *state, uintptr_t address, bool ends_own) {
    const umi_origin_table *lender = state->graph->lender;
    const uintptr_t last_byte = umi_copied_address(lender, address - 1, false);
    const uintptr_t end = last_byte ? last_byte + 1 : 0;
    const uintptr_t start = umi_copied_address(lender, address, false);
    if (state->head && address < state->end)
        return (border){0, !ends_own && end && end != start};
    if (!start)
        return (border){ends_own ? 0 : umi_copied_address(lender, address, true), false};
    return (border){start, end != start && (ends_own ? !ends_in_root_pointer(state->graph, address)
                                                     : end != 0)};
}

/* For a link, or an empty array that the lender has room for. */
static um_status add_link(joiner *state, umi_target *link, border place) {
    if (place.has_two_meanings && !means_the_start(state, link))
        return umi_fail_at(state->graph, link->field, UM_ERROR_POINTER,
                           "may mean the end of one original or the start of the next, and "
                           "borrowing parts the two; leave a gap between them, or name the start "
                           "with UM_ARRAY or UM_STRUCTS and a count above 0");
    if (link->role == UMI_TARGET_HEAD || link->role == UMI_TARGET_MEMBER)
        return UM_OK;
    link->role = place.borrowed ? UMI_TARGET_BORROWED : UMI_TARGET_LINK;
    if (place.borrowed)
        link->borrowed = place.borrowed;
    else if (state->head && link->start <= state->end)
        return add_to_piece(state, link);
    else
        state->stray_link = umi_min(state->stray_link, link->field);
    return UM_OK;
}

/* Links come last, since they may lead into a piece that another of the ties opens. */
static um_status join_ties(joiner *state, ties all) {
    umi_target *targets = state->graph->targets.items;
    assert(targets && all.first < all.end);
    const uintptr_t address = all.first->address;
    const bool ends_own = state->head && address <= state->end;
    bool joins = continues_piece(state, address, all), has_empty = false;
    for (const umi_sort_entry *tie = all.first; tie < all.end; tie++) {
        umi_target *target = &targets[tie->index];
        has_empty |= target->bytes == 0;
        if (target->role != UMI_TARGET_ALONE)
            continue;
        if (joins)
            UMI_TRY(add_to_piece(state, target));
        else
            open_piece(state, *tie, target->bytes);
        joins = true;
    }
    const border place =
        has_empty && state->graph->lender ? border_at(state, address, ends_own) : (border){0};
    for (const umi_sort_entry *tie = all.first; has_empty && tie < all.end; tie++)
        if (targets[tie->index].bytes == 0 && targets[tie->index].role != UMI_TARGET_ALONE)
            UMI_TRY(add_link(state, &targets[tie->index], place));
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
        if (!order[at].bytes || order[at].bytes == UINT32_MAX ||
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

static um_status join_in_order(joiner *state) {
    umi_layout *layout = state->layout;
    umi_target *targets = layout->graph.targets.items;
    const size_t count = layout->graph.targets.count;
    const umi_sort_entry *order = layout->pieces.items;
    layout->pieces.count = 0;
    if (layout->graph.has_kind[UM_FIELD_LINK_] && (layout->one_way || layout->graph.lender))
        UMI_TRY(find_back_links(state));
    for (size_t at = 0, end = 1; at < count; at = end++) {
        while (end < count && order[end].address == order[at].address)
            end++;
        /* Most targets touch nothing, and their entries tell all that is needed. */
        if (end == at + 1 && order[at].address > state->end && order[at].bytes &&
            order[at].bytes < UINT32_MAX && !layout->graph.lender) {
            open_piece(state, order[at], order[at].bytes);
            continue;
        }
        if (at + UMI_BATCH < count)
            umi_prefetch((uintptr_t)&targets[order[at + UMI_BATCH].index]);
        UMI_TRY(join_ties(state, (ties){order + at, order + end}));
    }
    close_piece(state);
    assert(umi_stands_for_piece(&targets[0]));
    if (state->stray_link != UMI_ROOT)
        return umi_fail_at(&layout->graph, state->stray_link, UM_ERROR_POINTER,
                           "links to nothing named; name its target "
                           "with UM_ARRAY or UM_STRUCTS, or use UM_DROP");
    return UM_OK;
}

static bool piece_holds(const umi_layout *layout, size_t target, uintptr_t field) {
    if (layout->graph.targets.items[target].role > UMI_TARGET_MEMBER)
        return false;
    umi_piece piece = umi_piece_of(layout, &layout->graph.targets.items[target]);
    return umi_holds_field(piece.start, piece.bytes, field);
}

/* A target whose piece holds a loose field, if any does. It is most often a table that held a
 * recent one, or that was named just before. */
static uint32_t likely_holder(const umi_layout *layout, uintptr_t field, const uint32_t *recent,
                              size_t named_before) {
    for (size_t i = 0; i < RECENT_TABLES; i++) {
        if (piece_holds(layout, recent[i], field))
            return recent[i];
        if (i <= named_before && piece_holds(layout, named_before - i, field))
            return (uint32_t)(named_before - i);
    }
    return layout->pieces.items[umi_max(umi_sorted_below(&layout->pieces, field + 1), 1) - 1].index;
}

/* Gives each loose field an owner in the piece that holds it. */
static um_status assign_loose_fields(umi_layout *layout) {
    const umi_graph *graph = &layout->graph;
    uint32_t recent[RECENT_TABLES] = {0};
    for (size_t index = 0, named_before = 0; index < graph->fields.count; index++) {
        umi_field *field = &graph->fields.items[index];
        if (!umi_site_of(graph, index)->loose)
            continue;
        while (named_before + 1 < graph->targets.count &&
               graph->targets.items[named_before + 1].field < index)
            named_before++;
        uint32_t holder = likely_holder(layout, field->address, recent, named_before);
        if (!piece_holds(layout, holder, field->address))
            return umi_fail_at(
                graph, index, UM_ERROR_POINTER,
                "is stored outside anything named; give the macro the member "
                "itself, not a copy, and name the array that holds it%s",
                graph->lender
                    ? ". In a borrowed array, only what the earlier clone named can be named"
                    : "");
        if (holder != recent[0]) {
            memmove(recent + 1, recent, sizeof recent - sizeof *recent);
            recent[0] = holder;
        }
        field->owner = holder;
    }
    return UM_OK;
}

um_status umi_join(umi_layout *layout) {
    const umi_graph *graph = &layout->graph;
    const umi_sort_input targets = {graph->targets.items, graph->targets.count, sizeof(umi_target),
                                    true};
    assert(graph->targets.count > 0 && !layout->pieces.items);
    UMI_TRY(umi_sort_by_address(targets, &layout->pieces));
    joiner state = {.layout = layout, .graph = graph, .stray_link = UMI_ROOT};
    const um_status status =
        graph->lender || !all_lie_apart(&layout->pieces) ? join_in_order(&state) : UM_OK;
    UMI_FREE_ITEMS(&state.leads_back, items);
    return status == UM_OK && graph->has_loose_fields ? assign_loose_fields(layout) : status;
}

void umi_layout_free(umi_layout *layout) {
    umi_graph_free(&layout->graph);
    UMI_FREE_ITEMS(&layout->groups, items);
    UMI_FREE_ITEMS(&layout->pieces, items);
}
