/* Takes the targets in the order of their addresses, and joins those that overlap into pieces.
 *
 * Targets that only touch are joined too, since a program may index from one into the next. A
 * one-way clone joins fewer of those, or nodes from one pool could not be laid out depth first.
 *
 * One thread finds the pieces, mostly from the sorted entries alone. Several then tell each target
 * which piece it is in.
 *
 * A link or an empty array on the border of two targets may mean the end of one or the start of the
 * other. In one piece it is both. Where a borrowed target makes that impossible, it is refused. */
#include "clone/clone.h"

#include <assert.h>
#include <stdatomic.h>

enum { RECENT_TABLES = 4 };

typedef struct joiner {
    umi_layout *layout;
    const umi_graph *graph;
    umi_sort_entries order;
    atomic_bool has_contact;

    /* The piece that is still growing. */
    size_t members; /* 0 before the first piece */
    uint32_t head;  /* the member that the walk named first */
    uint32_t last;  /* the one that ends it */
    uint32_t rank;  /* of its first entry in the order */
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
    const umi_target *last = state->members ? &graph->targets.items[state->last] : NULL;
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
    const umi_target *last = &graph->targets.items[state->last];
    if (target->bytes == 0)
        return !means_the_start(state, target);
    /* Rows of one buffer stay together, and so do a header and its array. */
    return target->role != UMI_TARGET_BORROWED && is_plain_array(graph, target) &&
           (is_plain_array(graph, last) || owner_of(graph, target) == state->last);
}

static bool continues_piece(const joiner *state, uintptr_t start, ties all) {
    if (!state->members || start != state->end)
        return state->members && start < state->end;
    bool joins = !state->layout->one_way;
    for (const umi_sort_entry *tie = all.first; !joins && tie < all.end; tie++)
        joins = stays_beside(state, &state->graph->targets.items[tie->index]);
    return joins;
}

/* While the join lasts, a piece's `bytes` is its rank. */
static inline um_status close_piece(const joiner *state) {
    umi_layout *layout = state->layout;
    if (state->members)
        layout->pieces.items[layout->pieces.count++] =
            (umi_sort_entry){state->start, state->head, state->rank};
    if (state->members < 2)
        return UM_OK;
    return UMI_APPEND(&layout->groups,
                      (umi_group){{state->start, state->end - state->start, 0}, state->head, 0});
}

static inline um_status open_piece(joiner *state, ties all, uint32_t head, size_t bytes) {
    UMI_TRY(close_piece(state));
    state->members = 1;
    state->last = state->head = head;
    state->rank = (uint32_t)(all.first - state->order.items);
    state->start = all.first->address;
    state->end = state->start + bytes;
    return UM_OK;
}

static inline void add_to_piece(joiner *state, const umi_sort_entry *entry, size_t bytes) {
    state->members++;
    state->head = entry->index < state->head ? entry->index : state->head;
    if (entry->address + bytes > state->end) {
        state->last = entry->index;
        state->end = entry->address + bytes;
    }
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
    if (state->members && address < state->end)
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
    link->role = place.borrowed ? UMI_TARGET_BORROWED : UMI_TARGET_LINK;
    if (place.borrowed)
        link->borrowed = place.borrowed;
    else if (!state->members || link->start > state->end)
        state->stray_link = umi_min(state->stray_link, link->field);
    return UM_OK;
}

/* For ties that have no bytes. If they have no piece to lie in, an empty array among them is one.
 */
static um_status join_empty_ties(joiner *state, ties all, bool joins, bool ends_own) {
    umi_target *targets = state->graph->targets.items;
    uint32_t first_array = UMI_ROOT;
    for (const umi_sort_entry *tie = all.first; !joins && tie < all.end; tie++)
        if (targets[tie->index].role == UMI_TARGET_ALONE && tie->index < first_array)
            first_array = tie->index;
    if (first_array != UMI_ROOT)
        UMI_TRY(open_piece(state, all, first_array, 0));
    const border place =
        state->graph->lender ? border_at(state, all.first->address, ends_own) : (border){0};
    for (const umi_sort_entry *tie = all.first; tie < all.end; tie++)
        if (!tie->bytes && targets[tie->index].role != UMI_TARGET_ALONE)
            UMI_TRY(add_link(state, &targets[tie->index], place));
    return UM_OK;
}

static inline um_status join_ties(joiner *state, ties all) {
    const umi_target *targets = state->graph->targets.items;
    const bool borrows = state->graph->lender;
    const bool ends_own = state->members && all.first->address <= state->end;
    bool joins = continues_piece(state, all.first->address, all), has_empty = false;
    for (const umi_sort_entry *tie = all.first; tie < all.end; tie++) {
        has_empty |= !tie->bytes;
        if (!tie->bytes || (borrows && targets[tie->index].role == UMI_TARGET_BORROWED))
            continue;
        const size_t bytes = tie->bytes < UINT32_MAX ? tie->bytes : targets[tie->index].bytes;
        if (joins)
            add_to_piece(state, tie, bytes);
        else
            UMI_TRY(open_piece(state, all, tie->index, bytes));
        joins = true;
    }
    return has_empty && (borrows || !joins) ? join_empty_ties(state, all, joins, ends_own) : UM_OK;
}

/* An entry without a size counts as a contact, since it may be a link or very long. */
static void find_contact(void *job, size_t begin, size_t end) {
    joiner *state = job;
    const umi_sort_entry *order = state->order.items;
    bool found = state->has_contact;
    for (size_t at = begin; !found && at < end; at++)
        found = !order[at].bytes || order[at].bytes == UINT32_MAX ||
                (at && order[at].address <= order[at - 1].address + order[at - 1].bytes);
    if (found)
        state->has_contact = true;
}

static um_status find_pieces(joiner *state) {
    const umi_graph *graph = state->graph;
    const umi_sort_entry *at = state->order.items, *const end = at + state->order.count;
    if (graph->has_kind[UM_FIELD_LINK_] && (state->layout->one_way || graph->lender))
        UMI_TRY(find_back_links(state));
    while (at < end) {
        ties all = {at, at + 1};
        while (all.end < end && all.end->address == at->address)
            all.end++;
        UMI_TRY(join_ties(state, all));
        /* What lies well inside the piece, as the elements of a pool do, changes little. */
        const uintptr_t inside = graph->lender ? 0 : state->end;
        size_t members = state->members;
        uint32_t head = state->head;
        for (at = all.end; at < end && at->address + at->bytes < inside && at->bytes < UINT32_MAX;
             at++) {
            const uint32_t index = at->index | -(uint32_t)!at->bytes; /* with no branch */
            members += at->bytes != 0;
            head = index < head ? index : head;
        }
        state->members = members;
        state->head = head;
    }
    if (state->stray_link != UMI_ROOT)
        return umi_fail_at(graph, state->stray_link, UM_ERROR_POINTER,
                           "links to nothing named; name its target "
                           "with UM_ARRAY or UM_STRUCTS, or use UM_DROP");
    return close_piece(state);
}

static void mark_heads(void *job, size_t begin, size_t end) {
    const umi_layout *layout = job;
    for (size_t group = begin; group < end; group++) {
        umi_target *head = &layout->graph.targets.items[layout->groups.items[group].head];
        head->role = UMI_TARGET_HEAD;
        head->group = group;
    }
}

static void mark_members(void *job, size_t begin, size_t end) {
    const joiner *state = job;
    const umi_sort_entries pieces = state->layout->pieces;
    const umi_sort_entry *order = state->order.items;
    umi_target *targets = state->graph->targets.items;
    size_t piece = umi_max(umi_sorted_below(&pieces, order[begin].address), 1) - 1;
    for (size_t rank = begin; rank < end; rank++) {
        if (rank + UMI_BATCH < end)
            __builtin_prefetch(&targets[order[rank + UMI_BATCH].index], 1);
        while (piece + 1 < pieces.count && pieces.items[piece + 1].bytes <= rank)
            piece++;
        const uint32_t head = pieces.items[piece].index;
        umi_target *target = &targets[order[rank].index];
        if (order[rank].index == head || target->role == UMI_TARGET_BORROWED)
            continue;
        target->role = target->bytes ? UMI_TARGET_MEMBER : UMI_TARGET_LINK;
        if (target->bytes)
            target->group = targets[head].group;
        else
            target->holder = head;
    }
}

static um_status join_in_order(joiner *state) {
    umi_layout *layout = state->layout;
    umi_share_records(state->order.count, find_contact, state);
    if (!state->has_contact && !layout->graph.lender) { /* as is usual after malloc */
        layout->pieces = state->order;
        state->order = (umi_sort_entries){0};
        return UM_OK;
    }
    UMI_TRY(UMI_RESERVE(&layout->pieces, state->order.count));
    UMI_TRY(find_pieces(state));
    umi_share_records(layout->groups.count, mark_heads, layout);
    umi_share_records(state->order.count, mark_members, state);
    assert(umi_stands_for_piece(&layout->graph.targets.items[0]));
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
    umi_piece latest = {0}; /* that of recent[0] */
    for (size_t index = 0, named_before = 0; index < graph->fields.count; index++) {
        umi_field *field = &graph->fields.items[index];
        if (!graph->sites.items[field->site].loose)
            continue;
        if (!graph->targets.items[field->owner].names_loose)
            graph->targets.items[field->owner].names_loose = true;
        if (umi_holds_field(latest.start, latest.bytes, field->address)) {
            field->owner = recent[0];
            continue;
        }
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
        latest = umi_piece_of(layout, &graph->targets.items[holder]);
        field->owner = holder;
    }
    return UM_OK;
}

um_status umi_join(umi_layout *layout) {
    const umi_graph *graph = &layout->graph;
    const umi_sort_input targets = {graph->targets.items, graph->targets.count, sizeof(umi_target),
                                    true};
    assert(graph->targets.count > 0 && !layout->pieces.items);
    joiner state = {.layout = layout, .graph = graph, .stray_link = UMI_ROOT};
    um_status status = umi_sort_by_address(targets, &state.order);
    if (status == UM_OK)
        status = join_in_order(&state);
    UMI_FREE_ITEMS(&state.order, items);
    UMI_FREE_ITEMS(&state.leads_back, items);
    return status == UM_OK && graph->has_loose_fields ? assign_loose_fields(layout) : status;
}

void umi_layout_free(umi_layout *layout) {
    umi_graph_free(&layout->graph);
    UMI_FREE_ITEMS(&layout->groups, items);
    UMI_FREE_ITEMS(&layout->pieces, items);
}
