/* From a graph to bytes. A clone is its pieces laid end to end, in one allocation of an arena.
 *
 * After the walk the caller runs three steps in turn: umi_join finds the pieces, umi_lay_out gives
 * each its offset, and umi_fill copies them. */
#ifndef UMNEST_SRC_CLONE_H
#define UMNEST_SRC_CLONE_H

#include "walk/walk.h"

/* Threads take targets or fields this many at a time, which is a whole number of blocks. */
enum { UMI_SHARE = 16 * UMI_BLOCK };

/* Runs a light task over the shares of so many records. It may get several shares at once. */
static inline void umi_share_records(size_t count, umi_task *task, void *job) {
    const size_t cost = 64; /* as many bytes as can be copied while one record is seen to */
    umi_parallel(umi_threads_for(count * cost), count, UMI_SHARE, task, job);
}

/* A piece of several targets that have bytes. */
typedef struct umi_group {
    umi_piece piece;
    uint32_t head;
    uint32_t alignment_mask; /* from the layout */
} umi_group;

/* It lasts for one call. The caller frees it, even after a failure. */
typedef struct umi_layout {
    umi_graph graph;
    bool one_way;   /* the graph must then list children */
    bool for_image; /* one-way, and nothing in it may tell where the originals were */

    /* From the join, which also makes each field's owner a target in the field's own piece. */
    UMI_ARRAY_OF(umi_group) groups;
    umi_sort_entries pieces; /* the start of each, rising, and the target that stands for it */

    /* From the layout. */
    size_t bytes, alignment; /* of the clone */
    size_t widest_padding, largest_piece;
} umi_layout;

um_status umi_join(umi_layout *layout);
um_status umi_lay_out(umi_layout *layout);
void umi_layout_free(umi_layout *layout);

/* Writes all the bytes of a clone into `buffer`, with the pointers that it would have if it lay at
 * `base`. They are the fields of the targets after the first. */
void umi_fill(const umi_layout *layout, char *buffer, uintptr_t base);

/* Makes a one-way clone, in an arena that the caller holds, of bytes that `write` provides. If that
 * fails, the arena is left as it was. */
um_status umi_clone_from_bytes(um_arena *arena, size_t bytes, size_t alignment, size_t root_offset,
                               um_status (*write)(void *job, char *base), void *job);

static inline bool umi_stands_for_piece(const umi_target *target) {
    return target->role <= UMI_TARGET_HEAD;
}

/* The piece that a target lies in. It is not borrowed. */
static inline umi_piece umi_piece_of(const umi_layout *layout, const umi_target *target) {
    if (target->role == UMI_TARGET_LINK)
        target = &layout->graph.targets.items[target->holder];
    return target->role == UMI_TARGET_ALONE
               ? (umi_piece){target->start, target->bytes, target->offset}
               : layout->groups.items[target->group].piece;
}

/* Where the clone has an address in that piece. */
static inline size_t umi_offset_in(const umi_layout *layout, const umi_target *target,
                                   uintptr_t address) {
    umi_piece piece = umi_piece_of(layout, target);
    return piece.offset + (address - piece.start);
}

/* Where the clone has a field. */
static inline size_t umi_field_offset(const umi_layout *layout, size_t field) {
    const umi_field *named = &layout->graph.fields.items[field];
    return umi_offset_in(layout, &layout->graph.targets.items[named->owner], named->address);
}

/* In a clone that can be pulled, a byte follows each piece, so that a pointer just past one is
 * never taken for the start of the next. */
static inline size_t umi_separator(const umi_layout *layout) {
    return !layout->one_way;
}

/* Whether a field is NULL in the clone, whatever the original holds. */
static inline bool umi_is_left_out(const umi_layout *layout, size_t field) {
    return umi_site_of(&layout->graph, field)->kind == UM_FIELD_DROP_;
}

#endif
