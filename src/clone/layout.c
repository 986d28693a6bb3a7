/* Gives each piece its offset in the clone.
 *
 * An ordinary clone has them in the order of the walk, so a pull or a push that follows the fields
 * meets the pieces one after another. A one-way clone has them depth first, so a kernel that
 * descends a tree often finds the child in its parent's cache line.
 *
 * A piece's offset depends on all those before it. So threads first measure a share each, then one
 * adds the lengths up, and then each places its share from its true start. */
#include "base/parallel.h"
#include "clone/graph.h"

enum {
    VECTOR = 16,   /* the widest load of a GPU thread, and malloc's alignment */
    SEGMENT = 256, /* cudaMalloc's alignment, which libraries expect of long buffers */
    LONG_BUFFER = 4096,
    SLIGHT = 64,    /* padding up to one part in this many is not worth a thought */
    TOLERABLE = 25, /* a one-way clone is regrouped if padding is more than one part in this many */
    RECENT_TABLES = 4,
    PIECE_COST = 32,       /* as many bytes as can be copied while a piece is placed */
    LEAST_SHARED = 200000, /* fewer pieces do not repay the second pass that threads need */
    MOST_SHARES = 32       /* they are kept on the stack */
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

/* The pieces to place, in their order. */
typedef struct sequence {
    umi_graph *graph;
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

/* Depth first, the next piece is far away in the walk's lists. But those of one level come from
 * left to right, so this piece's neighbours are needed soon. */
static inline void prefetch_level(const umi_graph *graph, const umi_target *target) {
    const size_t line = 64;
    umi_prefetch((uintptr_t)target + 2 * line);
    umi_prefetch((uintptr_t)graph->fields.items + target->field * sizeof(umi_field) + 2 * line);
}

static inline void record_place(const umi_graph *graph, umi_target *head, size_t offset,
                                size_t padding) {
    if (head->role == UMI_TARGET_ALONE)
        head->offset = offset;
    else
        graph->groups.items[head->group].piece.offset = offset;
    head->padding = (uint8_t)padding;
}

/* Adds a share's pieces to what it has so far. Unless it `records`, that only measures them. */
static inline void place_share(const sequence *pieces, share *part, bool records) {
    const umi_graph graph = *pieces->graph; /* copies, which the stores below cannot alias */
    const sequence all = *pieces;
    placed so_far = part->so_far;
    for (size_t i = part->begin, end = part->end; i < end; i++) {
        umi_target *head = &graph.targets.items[all.heads ? all.heads[i] : i];
        if (all.heads)
            prefetch_level(&graph, head);
        if (!umi_stands_for_piece(head))
            continue;
        const size_t alignment = piece_alignment(&graph, head);
        if (all.only_alignment && alignment != all.only_alignment)
            continue;
        const umi_piece piece = umi_piece_of(&graph, head);
        const size_t phase =
            graph.for_image ? piece.start & (kept_alignment(&graph, head) - 1) : piece.start;
        const size_t padding = (phase - so_far.bytes) & (alignment - 1);
        if (records)
            record_place(&graph, head, so_far.bytes + padding, padding);
        so_far.bytes += padding + piece.bytes + umi_separator(&graph);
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
    const size_t threads = pieces->count < LEAST_SHARED
                               ? 1
                               : umi_min(umi_threads_for(pieces->count * PIECE_COST), MOST_SHARES);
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

static size_t highest_bit(size_t bits) {
    return (size_t)1 << (63 - __builtin_clzll(bits));
}

/* Short strings between nodes would each need padding. Pieces of one alignment need none, so they
 * are placed together: those like the root first, and then from the strictest down. */
static placed place_by_alignment(sequence pieces, size_t alignments) {
    placed all = {0};
    pieces.only_alignment = piece_alignment(pieces.graph, &pieces.graph->targets.items[0]);
    while (pieces.only_alignment) {
        place(&pieces, &all);
        alignments &= ~pieces.only_alignment;
        pieces.only_alignment = alignments ? highest_bit(alignments) : 0;
    }
    return all;
}

static um_status place_depth_first(umi_graph *graph, placed *all) {
    umi_indices heads = {0};
    um_status status = umi_list_depth_first(graph, &heads);
    if (status == UM_OK) {
        const sequence pieces = {.graph = graph, .heads = heads.items, .count = heads.count};
        place(&pieces, all);
        if (all->padding > all->bytes / TOLERABLE)
            *all = place_by_alignment(pieces, all->alignments);
    }
    UMI_FREE_ITEMS(&heads, items);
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
    const umi_sort_entry *low = graph->pieces.items;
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
        place(&(sequence){.graph = graph, .count = graph->targets.count}, &all);
    graph->bytes = all.bytes;
    graph->alignment = highest_bit(all.alignments | VECTOR);
    graph->widest_padding = all.widest_padding;
    graph->largest_piece = all.largest_piece;
    for (size_t i = 0; i < graph->sites.count; i++)
        if (graph->sites.items[i].loose)
            return house_loose_fields(graph);
    return UM_OK;
}
