/* Gives each piece its offset in the clone.
 *
 * An ordinary clone has them in the order of the walk, so a pull or a push that follows the fields
 * meets the pieces one after another. A one-way clone has them depth first, so a kernel that
 * descends a tree often finds the child in its parent's cache line. */
#include "clone/clone.h"

#include <assert.h>

enum {
    VECTOR = 16,   /* the widest load of a GPU thread, and malloc's alignment */
    SEGMENT = 256, /* cudaMalloc's alignment, which libraries expect of long buffers */
    LONG_BUFFER = 4096,
    SLIGHT = 64,    /* padding up to one part in this many is not worth a thought */
    TOLERABLE = 25, /* a one-way clone is regrouped if padding is more than one part in this many */
    SUBTREES_PER_THREAD = 256, /* they differ widely in size, and this many even that out */
    MOST_SHARES = 32           /* they are kept on the stack */
};

/* As many bytes as can be copied while a piece is listed or placed. */
enum { PIECE_COST = 64 };

/* ---- Alignment ---- */

static size_t highest_bit(size_t bits) {
    return (size_t)1 << (63 - __builtin_clzll(bits));
}

/* Without the type, any alignment that the address has and that the size allows may matter. */
static size_t type_alignment(const umi_site *site, const umi_target *target) {
    if (site->kind != UM_FIELD_SIZED_)
        return site->alignment ? site->alignment
                               : umi_alignment_for(site->element_size | target->start);
    if (site->alignment > 1)
        return site->alignment;
    size_t size = umi_min(target->bytes | 1, LONG_BUFFER);
    return umi_alignment_for(highest_bit(size) | target->start);
}

/* Beyond its type's, a one-way piece keeps the alignment that costs next to nothing: what its size
 * is a multiple of, or is much larger than. Kernels cast arrays to wider types, and count on it. */
static inline size_t one_way_alignment(const umi_site *site, const umi_target *target) {
    size_t alignment = type_alignment(site, target);
    if (site->kind == UM_FIELD_STRING_ || (target->shape && site->kind == UM_FIELD_ARRAY_))
        return alignment;
    size_t wanted = target->bytes >= SLIGHT * SEGMENT ? SEGMENT
                    : target->bytes >= SLIGHT * VECTOR
                        ? VECTOR
                        : umi_lowest_bit(target->bytes | (target->shape ? sizeof(void *) : VECTOR));
    return umi_max(alignment, umi_lowest_bit(target->start | wanted));
}

static inline size_t alignment_of(const umi_layout *layout, const umi_target *target) {
    const umi_site *site = umi_site_of(&layout->graph, target->field);
    if (layout->one_way)
        return one_way_alignment(site, target);
    return umi_max(type_alignment(site, target), target->bytes >= LONG_BUFFER ? SEGMENT : VECTOR);
}

static void align_groups(void *job, size_t begin, size_t end) {
    const umi_layout *layout = job;
    for (size_t i = begin; i < end; i++) {
        const umi_target *target = &layout->graph.targets.items[i];
        if (target->role != UMI_TARGET_HEAD && target->role != UMI_TARGET_MEMBER)
            continue;
        uint32_t *mask = &layout->groups.items[target->group].alignment_mask;
        const uint32_t needed = (uint32_t)alignment_of(layout, target) - 1;
        if (needed > __atomic_load_n(mask, __ATOMIC_RELAXED))
            __atomic_fetch_or(mask, needed, __ATOMIC_RELAXED);
    }
}

/* A piece keeps its address modulo this. */
static inline size_t kept_alignment(const umi_layout *layout, const umi_target *head) {
    return head->role == UMI_TARGET_ALONE
               ? alignment_of(layout, head)
               : layout->groups.items[head->group].alignment_mask + (size_t)1;
}

/* In an image, a piece gets the alignment that it would have kept at the best aligned address, so
 * that equal structures give equal images. Where the type is unknown, that would cost too much. */
static size_t image_alignment(const umi_layout *layout, const umi_target *head) {
    const umi_site *site = umi_site_of(&layout->graph, head->field);
    umi_target aligned = *head;
    aligned.start = site->kind == UM_FIELD_SIZED_ && site->alignment <= 1 ? VECTOR : 0;
    return umi_max(kept_alignment(layout, head), one_way_alignment(site, &aligned));
}

static inline size_t piece_alignment(const umi_layout *layout, const umi_target *head) {
    return layout->for_image ? image_alignment(layout, head) : kept_alignment(layout, head);
}

/* ---- Depth-first order ----
 *
 * The walk was breadth first, so the targets that one shape named, its children, are neighbours,
 * and so are the children of neighbours. If no two targets share a piece, they form a tree, and a
 * target's place follows from the sizes of the subtrees before it, which threads can work out side
 * by side. Otherwise one thread descends from the root. */

/* Where a target's children start, and so where those of the one before it end. */
static inline uint32_t first_child(const umi_graph *graph, size_t target) {
    return target < graph->first_children.count ? graph->first_children.items[target]
                                                : (uint32_t)graph->targets.count;
}

/* Depth first, each level of the walk is met from left to right, but too many levels at once for
 * the CPU to see that. So this asks for what follows a target, and its item in another array. */
static inline void prefetch_level(const umi_target *target, uintptr_t item) {
    const size_t line = 64;
    umi_prefetch((uintptr_t)target + 2 * line);
    umi_prefetch(item + 2 * line);
}

typedef struct ranking {
    const umi_layout *layout;
    uint32_t *totals; /* the subtrees' sizes from each target on; only differences matter */
    uint32_t *ranks;  /* each target's place in the list */
    uint32_t *heads;
    size_t frontier; /* the first target that is left to the threads */
} ranking;

/* Children come after their parent, so one pass from the end finds every size. */
static void total_subtrees(const umi_layout *shared_layout, uint32_t *totals) {
    const umi_layout layout = *shared_layout; /* a copy, which the stores below cannot alias */
    uint32_t total = 0, after_children = 0;
    totals[layout.graph.targets.count] = 0;
    for (size_t target = layout.graph.targets.count; target-- > 0;) {
        const uint32_t with_children = totals[first_child(&layout.graph, target)];
        total += 1 + with_children - after_children;
        totals[target] = total;
        after_children = with_children;
    }
}

/* A child comes after its parent and after the subtrees of its elder siblings. */
static inline void list_children(const ranking *job, size_t parent) {
    const uint32_t first = first_child(&job->layout->graph, parent);
    const uint32_t end = first_child(&job->layout->graph, parent + 1);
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
        begin = first_child(&job->layout->graph, begin);
        end = first_child(&job->layout->graph, end);
    }
}

static um_status list_tree(const umi_layout *layout, umi_indices *heads) {
    const size_t count = layout->graph.targets.count;
    umi_indices room = {0};
    UMI_TRY(UMI_RESERVE(&room, 2 * count + 1));
    ranking job = {layout, room.items, room.items + count + 1, heads->items, 0};
    total_subtrees(layout, job.totals);
    job.heads[0] = job.ranks[0] = 0;
    const size_t threads = umi_threads_for(count * PIECE_COST);
    /* The frontier is the targets that are listed while their children are not. One thread goes on
     * until it is wide enough to share, which that of a linked list never is. */
    size_t width = 1;
    while (width > 0 && width < threads * SUBTREES_PER_THREAD) {
        list_children(&job, job.frontier++);
        width = first_child(&layout->graph, job.frontier) - job.frontier;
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

static inline um_status descend(const umi_layout *layout, descent *path, uint32_t target) {
    siblings children = {first_child(&layout->graph, target),
                         first_child(&layout->graph, target + 1)};
    if (children.next == children.end)
        return UM_OK;
    if (path->current.next < path->current.end)
        UMI_TRY(UMI_APPEND(&path->postponed, path->current));
    path->current = children;
    return UM_OK;
}

/* A shared object's shape ran for its group's head, so whichever member comes first is followed by
 * the head's children. */
static um_status descend_from_root(const umi_layout *layout, descent *path, umi_indices *heads) {
    UMI_TRY(UMI_RESERVE(&path->group_is_listed, layout->groups.count));
    memset(path->group_is_listed.items, false, layout->groups.count);
    for (;;) {
        if (path->current.next == path->current.end) {
            if (!path->postponed.count)
                break;
            path->current = path->postponed.items[--path->postponed.count];
        }
        uint32_t index = path->current.next++;
        const umi_target *target = &layout->graph.targets.items[index];
        prefetch_level(target, (uintptr_t)&layout->graph.first_children.items[index]);
        if (!umi_stands_for_piece(target))
            UMI_TRY(descend(layout, path, index));
        if (target->role != UMI_TARGET_ALONE) {
            if (target->role > UMI_TARGET_MEMBER || path->group_is_listed.items[target->group])
                continue;
            path->group_is_listed.items[target->group] = true;
            index = layout->groups.items[target->group].head;
        }
        heads->items[heads->count++] = index;
        UMI_TRY(descend(layout, path, index));
    }
    assert(heads->count == layout->pieces.count);
    return UM_OK;
}

/* Fills an empty array with the target that stands for each piece, and maybe some that have no
 * bytes of their own. The caller frees it. */
static um_status list_depth_first(const umi_layout *layout, umi_indices *heads) {
    UMI_TRY(UMI_RESERVE(heads, layout->graph.targets.count));
    if (!layout->groups.count)
        return list_tree(layout, heads);
    descent path = {.current = {0, 1}};
    um_status status = descend_from_root(layout, &path, heads);
    UMI_FREE_ITEMS(&path.postponed, items);
    UMI_FREE_ITEMS(&path.group_is_listed, items);
    return status;
}

/* ---- Offsets ----
 *
 * A piece's offset depends on all those before it. So threads first measure a share each, then one
 * adds the lengths up, and then each places its share from its true start. */

/* What has been placed so far. */
typedef struct placed {
    size_t bytes, padding;
    size_t alignments; /* a bit for each that occurs */
    size_t widest_padding, largest_piece;
} placed;

/* The pieces to place, in their order. */
typedef struct sequence {
    umi_layout *layout;
    const uint32_t *heads; /* NULL for all the targets */
    size_t count;
    size_t only_alignment; /* if not 0, pieces of any other are passed over */
} sequence;

/* One thread's part of a sequence. Its length depends on where it starts, but only as far as its
 * first piece of the strictest alignment: from that anchor on, the padding is always the same. */
typedef struct share {
    size_t begin, end;
    size_t anchor_end;   /* the index after the anchor's */
    size_t anchor_bytes; /* the length up to there, if the share starts at 0 */
    placed so_far;
} share;

static inline void record_place(const umi_layout *layout, umi_target *head, size_t offset,
                                size_t padding) {
    if (head->role == UMI_TARGET_ALONE)
        head->offset = offset;
    else
        layout->groups.items[head->group].piece.offset = offset;
    head->padding = (uint8_t)padding;
}

/* Adds a share's pieces to what it has so far. Unless it `records`, that only measures them. */
static inline void place_share(const sequence *pieces, share *part, bool records) {
    const umi_layout layout = *pieces->layout; /* copies, which the stores below cannot alias */
    const sequence all = *pieces;
    placed so_far = part->so_far;
    for (size_t i = part->begin, end = part->end; i < end; i++) {
        umi_target *head = &layout.graph.targets.items[all.heads ? all.heads[i] : i];
        if (all.heads)
            prefetch_level(head,
                           (uintptr_t)layout.graph.fields.items + head->field * sizeof(umi_field));
        if (!umi_stands_for_piece(head))
            continue;
        const size_t alignment = piece_alignment(&layout, head);
        if (all.only_alignment && alignment != all.only_alignment)
            continue;
        const umi_piece piece = umi_piece_of(&layout, head);
        const size_t phase =
            layout.for_image ? piece.start & (kept_alignment(&layout, head) - 1) : piece.start;
        const size_t padding = (phase - so_far.bytes) & (alignment - 1);
        if (records)
            record_place(&layout, head, so_far.bytes + padding, padding);
        so_far.bytes += padding + piece.bytes + umi_separator(&layout);
        if (!records && alignment > so_far.alignments) {
            part->anchor_end = i + 1;
            part->anchor_bytes = so_far.bytes;
        }
        so_far.padding += padding;
        so_far.alignments |= alignment;
        so_far.widest_padding = umi_max(so_far.widest_padding, padding);
        so_far.largest_piece = umi_max(so_far.largest_piece, piece.bytes);
    }
    part->so_far = so_far;
}

typedef struct placing {
    const sequence *pieces;
    share shares[MOST_SHARES];
} placing;

static void measure_shares(void *argument, size_t begin, size_t end) {
    placing *job = argument;
    for (size_t i = begin; i < end; i++)
        place_share(job->pieces, &job->shares[i], false);
}

static void record_shares(void *argument, size_t begin, size_t end) {
    placing *job = argument;
    for (size_t i = begin; i < end; i++)
        place_share(job->pieces, &job->shares[i], true);
}

/* Gives a share that was measured from 0 its true start, and returns its true end. */
static size_t start_share_at(placing *job, size_t index, size_t start) {
    share *part = &job->shares[index];
    const size_t after_anchor = part->so_far.bytes - part->anchor_bytes;
    share front = {.begin = part->begin, .end = part->anchor_end, .so_far = {.bytes = start}};
    part->so_far = front.so_far;
    place_share(job->pieces, &front, false);
    return front.so_far.bytes + after_anchor;
}

/* Places the pieces after those in `all`, exactly as one thread would. */
static void place(const sequence *pieces, placed *all) {
    const size_t threads = umi_min(umi_threads_for(pieces->count * PIECE_COST), MOST_SHARES);
    placing job;
    job.pieces = pieces;
    for (size_t i = 0; i < threads; i++)
        job.shares[i] =
            (share){.begin = i * pieces->count / threads, .end = (i + 1) * pieces->count / threads};
    /* Nothing follows the last share, so its length is not needed. */
    umi_parallel(threads, threads - 1, 1, measure_shares, &job);
    for (size_t i = 0, start = all->bytes; i < threads; i++)
        start = start_share_at(&job, i, start);
    umi_parallel(threads, threads, 1, record_shares, &job);
    for (size_t i = 0; i < threads; i++) {
        const placed *part = &job.shares[i].so_far;
        *all =
            (placed){part->bytes, all->padding + part->padding, all->alignments | part->alignments,
                     umi_max(all->widest_padding, part->widest_padding),
                     umi_max(all->largest_piece, part->largest_piece)};
    }
}

/* Short strings between nodes would each need padding. Pieces of one alignment need none, so they
 * are placed together: those like the root first, and then from the strictest down. */
static placed place_by_alignment(sequence pieces, size_t alignments) {
    placed all = {0};
    pieces.only_alignment = piece_alignment(pieces.layout, &pieces.layout->graph.targets.items[0]);
    while (pieces.only_alignment) {
        place(&pieces, &all);
        alignments &= ~pieces.only_alignment;
        pieces.only_alignment = alignments ? highest_bit(alignments) : 0;
    }
    return all;
}

static um_status place_depth_first(umi_layout *layout, placed *all) {
    umi_indices heads = {0};
    um_status status = list_depth_first(layout, &heads);
    if (status == UM_OK) {
        const sequence pieces = {.layout = layout, .heads = heads.items, .count = heads.count};
        place(&pieces, all);
        if (all->padding > all->bytes / TOLERABLE)
            *all = place_by_alignment(pieces, all->alignments);
    }
    UMI_FREE_ITEMS(&heads, items);
    return status;
}

um_status umi_lay_out(umi_layout *layout) {
    const umi_graph *graph = &layout->graph;
    assert(layout->pieces.count > 0);
    assert(layout->one_way ? graph->first_children.count == graph->targets.count
                           : !layout->for_image);
    placed all = {0};
    if (layout->groups.count)
        umi_share_records(graph->targets.count, align_groups, layout);
    if (layout->one_way)
        UMI_TRY(place_depth_first(layout, &all));
    else
        place(&(sequence){.layout = layout, .count = graph->targets.count}, &all);
    layout->bytes = all.bytes;
    layout->alignment = highest_bit(all.alignments | VECTOR);
    layout->widest_padding = all.widest_padding;
    layout->largest_piece = all.largest_piece;
    return UM_OK;
}
