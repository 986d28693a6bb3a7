/* Gives each piece its offset in the clone.
 *
 * An ordinary clone has them in the order of the walk, so a pull or a push that follows the fields
 * meets the pieces one after another. A one-way clone has them depth first, so a kernel that
 * descends a tree often finds the child in its parent's cache line. */
#include "clone/graph.h"

#include <assert.h>

enum {
    VECTOR = 16,   /* the widest load of a GPU thread, and malloc's alignment */
    SEGMENT = 256, /* cudaMalloc's alignment, which libraries expect of long buffers */
    LONG_BUFFER = 4096,
    SLIGHT = 64,    /* padding up to one part in this many is not worth a thought */
    TOLERABLE = 25, /* a one-way clone is regrouped if padding is more than one part in this many */
    RECENT_TABLES = 4
};

/* Without the type, any alignment that the address has and that the size allows may matter. */
static size_t type_alignment(const umi_site *site, const umi_target *target) {
    if (site->kind != UM_FIELD_SIZED_)
        return site->alignment ? site->alignment
                               : umi_alignment_for(site->element_size | target->start);
    if (site->alignment > 1)
        return site->alignment;
    size_t size = umi_min(target->bytes | 1, LONG_BUFFER);
    return umi_alignment_for((size_t)1 << (63 - __builtin_clzll(size)) | target->start);
}

/* Beyond its type's, a one-way piece keeps the alignment that costs next to nothing: what its size
 * is a multiple of, or is much larger than. Kernels cast arrays to wider types, and count on it. */
static inline size_t lean_alignment(const umi_site *site, const umi_target *target) {
    size_t alignment = type_alignment(site, target);
    if (site->kind == UM_FIELD_STRING_ || (target->shape && site->kind == UM_FIELD_ARRAY_))
        return alignment;
    size_t wanted = target->bytes >= SLIGHT * SEGMENT ? SEGMENT
                    : target->bytes >= SLIGHT * VECTOR
                        ? VECTOR
                        : umi_lowest_bit(target->bytes | (target->shape ? sizeof(void *) : VECTOR));
    return umi_max(alignment, umi_lowest_bit(target->start | wanted));
}

static inline size_t alignment_of(const umi_graph *graph, const umi_target *target) {
    const umi_site *site = umi_site_of(graph, target->field);
    if (graph->one_way)
        return lean_alignment(site, target);
    return umi_max(type_alignment(site, target), target->bytes >= LONG_BUFFER ? SEGMENT : VECTOR);
}

size_t umi_alignment_of(const umi_graph *graph, const umi_target *target) {
    return alignment_of(graph, target);
}

/* A piece keeps its address modulo this. */
static inline size_t kept_alignment(const umi_graph *graph, const umi_target *head) {
    return head->role == UMI_TARGET_ALONE ? alignment_of(graph, head)
                                          : graph->groups.items[head->group].alignment;
}

/* In an image, a piece gets the alignment that it would have kept at the luckiest address, so that
 * equal structures give equal images. Where the type is unknown, that would cost too much. */
static size_t image_alignment(const umi_graph *graph, const umi_target *head) {
    const umi_site *site = umi_site_of(graph, head->field);
    umi_target lucky = *head;
    lucky.start = site->kind == UM_FIELD_SIZED_ && site->alignment <= 1 ? VECTOR : 0;
    return umi_max(kept_alignment(graph, head), lean_alignment(site, &lucky));
}

static inline size_t piece_alignment(const umi_graph *graph, const umi_target *head) {
    return graph->for_image ? image_alignment(graph, head) : kept_alignment(graph, head);
}

/* What has been placed so far. */
typedef struct placed {
    size_t bytes, padding;
    size_t alignments; /* a bit for each that occurs */
    size_t widest_padding, largest_piece;
} placed;

static inline void place(umi_graph *graph, placed *so_far, umi_target *head, size_t alignment) {
    umi_piece piece = umi_piece_of(graph, head);
    size_t phase = graph->for_image ? piece.start & (kept_alignment(graph, head) - 1) : piece.start;
    size_t padding = (phase - so_far->bytes) & (alignment - 1);
    size_t offset = so_far->bytes + padding;
    if (head->role == UMI_TARGET_ALONE)
        head->offset = offset;
    else
        graph->groups.items[head->group].piece.offset = offset;
    head->padding = (uint8_t)padding;
    so_far->bytes = offset + piece.bytes + umi_separator(graph);
    so_far->padding += padding;
    so_far->alignments |= alignment;
    so_far->widest_padding = umi_max(so_far->widest_padding, padding);
    so_far->largest_piece = umi_max(so_far->largest_piece, piece.bytes);
}

static size_t highest_bit(size_t bits) {
    return (size_t)1 << (63 - __builtin_clzll(bits));
}

static placed place_in_walk_order(umi_graph *graph) {
    placed all = {0};
    umi_target *end = graph->targets.items + graph->targets.count;
    for (umi_target *target = graph->targets.items; target < end; target++)
        if (umi_stands_for_piece(target))
            place(graph, &all, target, piece_alignment(graph, target));
    return all;
}

/* The targets that one shape named and that are still to come. */
typedef struct siblings {
    uint32_t next, end;
} siblings;

typedef struct descent {
    siblings current;
    UMI_LIST_OF(siblings) postponed;
    UMI_LIST_OF(bool) group_is_listed;
} descent;

static inline um_status descend(const umi_graph *graph, descent *path, uint32_t target) {
    const umi_indices *firsts = &graph->first_children;
    siblings children = {firsts->items[target], target + 1 < firsts->count
                                                    ? firsts->items[target + 1]
                                                    : (uint32_t)graph->targets.count};
    if (children.next == children.end)
        return UM_OK;
    if (path->current.next < path->current.end) {
        UMI_TRY(UMI_LIST_EXTEND(path->postponed));
        path->postponed.items[path->postponed.count++] = path->current;
    }
    path->current = children;
    return UM_OK;
}

/* A descent goes through each level of the walk from left to right, but through too many levels at
 * once for the CPU to see that. */
static inline void prefetch_level(const umi_graph *graph, size_t index) {
    const size_t line = 64;
    const umi_target *target = &graph->targets.items[index];
    umi_prefetch((uintptr_t)target + 2 * line);
    umi_prefetch((uintptr_t)&graph->first_children.items[index] + line);
    umi_prefetch((uintptr_t)graph->fields.items + target->field * sizeof(umi_field) + 2 * line);
}

/* Lists and places the pieces depth first. A shared object's shape ran for its group's head, so
 * whichever member comes first is followed by the head's children. */
static um_status descend_from_root(umi_graph *graph, descent *path, umi_indices *heads,
                                   placed *all) {
    placed so_far = {0};
    UMI_TRY(UMI_LIST_RESERVE(*heads, graph->pieces.count));
    UMI_TRY(UMI_LIST_RESERVE(path->group_is_listed, graph->groups.count));
    memset(path->group_is_listed.items, false, graph->groups.count);
    while (path->current.next < path->current.end || path->postponed.count) {
        if (path->current.next == path->current.end) {
            assert(path->postponed.count > 0);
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
        umi_target *head = &graph->targets.items[index];
        place(graph, &so_far, head, piece_alignment(graph, head));
        UMI_TRY(descend(graph, path, index));
    }
    assert(heads->count == graph->pieces.count);
    *all = so_far;
    return UM_OK;
}

/* Short strings between nodes would each need padding. Pieces of one alignment need none, so they
 * are placed together: those like the root first, and then from the strictest down. */
static placed place_by_alignment(umi_graph *graph, const umi_indices *heads, size_t alignments) {
    placed all = {0};
    size_t alignment = piece_alignment(graph, &graph->targets.items[0]);
    for (; alignment; alignment = alignments ? highest_bit(alignments) : 0) {
        for (size_t i = 0; i < heads->count; i++) {
            umi_target *head = &graph->targets.items[heads->items[i]];
            prefetch_level(graph, heads->items[i]);
            if (piece_alignment(graph, head) == alignment)
                place(graph, &all, head, alignment);
        }
        alignments &= ~alignment;
    }
    return all;
}

static um_status place_depth_first(umi_graph *graph, placed *all) {
    descent path = {.current = {0, 1}};
    umi_indices heads = {0};
    um_status status = descend_from_root(graph, &path, &heads, all);
    if (all->padding > all->bytes / TOLERABLE)
        *all = place_by_alignment(graph, &heads, all->alignments);
    UMI_LIST_FREE(path.postponed);
    UMI_LIST_FREE(path.group_is_listed);
    UMI_LIST_FREE(heads);
    return status;
}

static bool piece_holds(const umi_graph *graph, size_t target, uintptr_t field) {
    if (graph->targets.items[target].role > UMI_TARGET_MEMBER)
        return false;
    umi_piece piece = umi_piece_of(graph, &graph->targets.items[target]);
    return umi_holds_field(piece.start, piece.bytes, field);
}

/* A target whose piece holds a loose field, if any does. It is most often a table that held a
 * recent one, or that was named just before. */
static uint32_t likely_holder(const umi_graph *graph, uintptr_t field, const uint32_t *recent,
                              size_t named_before) {
    for (size_t i = 0; i < RECENT_TABLES; i++) {
        if (piece_holds(graph, recent[i], field))
            return recent[i];
        if (i <= named_before && piece_holds(graph, named_before - i, field))
            return (uint32_t)(named_before - i);
    }
    const umi_entry *low = graph->pieces.items;
    for (size_t count = graph->pieces.count; count > 1; count -= count / 2)
        low += low[count / 2].address <= field ? count / 2 : 0;
    return low->index;
}

static um_status house_loose_fields(umi_graph *graph) {
    uint32_t recent[RECENT_TABLES] = {0};
    for (size_t index = 0, named_before = 0; index < graph->fields.count; index++) {
        umi_field *field = &graph->fields.items[index];
        if (!umi_site_of(graph, index)->loose)
            continue;
        while (named_before + 1 < graph->targets.count &&
               graph->targets.items[named_before + 1].field < index)
            named_before++;
        uint32_t holder = likely_holder(graph, field->address, recent, named_before);
        if (!piece_holds(graph, holder, field->address))
            return umi_fail_at(graph, index, UM_ERROR_POINTER,
                               "is stored outside anything named; give the macro the member "
                               "itself, not a copy, and name the array that holds it%s",
                               graph->lender ? ". In a borrowed array, only what the earlier "
                                               "clone named can be named"
                                             : "");
        if (holder != recent[0]) {
            memmove(recent + 1, recent, sizeof recent - sizeof *recent);
            recent[0] = holder;
        }
        field->owner = holder;
    }
    return UM_OK;
}

um_status umi_lay_out(umi_graph *graph) {
    placed all = {0};
    UMI_TRY(umi_join(graph));
    if (graph->one_way)
        UMI_TRY(place_depth_first(graph, &all));
    else
        all = place_in_walk_order(graph);
    graph->bytes = all.bytes;
    graph->alignment = highest_bit(all.alignments | VECTOR);
    graph->widest_padding = all.widest_padding;
    graph->largest_piece = all.largest_piece;
    for (size_t i = 0; i < graph->sites.count; i++)
        if (graph->sites.items[i].loose)
            return house_loose_fields(graph);
    return UM_OK;
}
