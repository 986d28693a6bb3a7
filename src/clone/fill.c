/* Writes a new clone: first its pieces and the zeros between them, and then its pointers. */
#include "clone/clone.h"

enum {
    MALLOC_GAP = 32, /* the most that lies between neighbouring allocations */
    PIECE_COST = 96, /* as many bytes as can be copied while a piece is found */
    MOST_LARGE = 32  /* a piece is large if it has this part of the clone, and repays threads */
};

typedef struct filling {
    const umi_layout *layout;
    char *buffer;
    uintptr_t base;
    umi_piece *large; /* each of these is copied by several threads, after the others */
    size_t *large_count;
} filling;

/* Most pieces are a node or a short string, for which a call of memcpy costs more than the copy. */
static inline void copy_bytes(char *to, const char *from, size_t bytes) {
    if (bytes >= 16 && bytes <= 32) {
        memcpy(to, from, 16);
        memcpy(to + bytes - 16, from + bytes - 16, 16);
    } else if (bytes) {
        memcpy(to, from, bytes);
    }
}

static inline void zero_bytes(char *start, size_t bytes) {
    if (bytes >= 8 && bytes <= 16) {
        memset(start, 0, 8);
        memset(start + bytes - 8, 0, 8);
    } else if (bytes >= 4 && bytes < 8) {
        memset(start, 0, 4);
        memset(start + bytes - 4, 0, 4);
    } else if (bytes) {
        memset(start, 0, bytes);
    }
}

/* What a loop allocated lies in a row, and the CPU fetches that ahead by itself. */
static inline void prefetch_batch(const umi_target *batch) {
    if (batch[UMI_BATCH - 1].start - batch[0].start > UMI_BATCH * (batch[0].bytes + MALLOC_GAP))
        for (size_t i = 0; i < UMI_BATCH; i++)
            umi_prefetch(batch[i].start);
}

static void copy_pieces(void *job, size_t begin, size_t end) {
    const filling fill = *(const filling *)job;
    const umi_target *targets = fill.layout->graph.targets.items;
    const size_t large = umi_max(UMI_PARALLEL_BYTES, fill.layout->bytes / MOST_LARGE + 1);
    const bool separated = umi_separator(fill.layout);
    for (size_t i = begin; i < end; i++) {
        if (i % UMI_BATCH == 0 && i + 2 * UMI_BATCH <= end)
            prefetch_batch(targets + i + UMI_BATCH);
        if (!umi_stands_for_piece(&targets[i]))
            continue;
        umi_piece piece = umi_piece_of(fill.layout, &targets[i]);
        char *to = fill.buffer + piece.offset;
        zero_bytes(to - targets[i].padding, targets[i].padding);
        if (piece.bytes < large)
            copy_bytes(to, (const char *)piece.start, piece.bytes);
        else
            fill.large[__atomic_fetch_add(fill.large_count, 1, __ATOMIC_RELAXED)] = piece;
        if (separated)
            to[piece.bytes] = 0;
    }
}

/* A field that was named twice is set twice, to one value, so the stores are atomic if they can be.
 */
static inline void set_pointer(char *field, uintptr_t value) {
    if ((uintptr_t)field % sizeof value == 0)
        __atomic_store_n((uintptr_t *)(void *)field, value, __ATOMIC_RELAXED);
    else
        umi_store_pointer(field, value);
}

static void set_pointers(void *job, size_t begin, size_t end) {
    const filling fill = *(const filling *)job;
    const umi_layout layout = *fill.layout; /* a copy, which the stores below cannot alias */
    for (size_t i = umi_max(begin, 1); i < end; i++) {
        const umi_target *target = &layout.graph.targets.items[i];
        uintptr_t value = target->role == UMI_TARGET_BORROWED
                              ? target->borrowed
                              : fill.base + umi_offset_in(&layout, target, target->start);
        if (layout.graph.based_fields.count)
            value -= (size_t)umi_first_index(&layout.graph, target->field) *
                     umi_site_of(&layout.graph, target->field)->element_size;
        set_pointer(fill.buffer + umi_field_offset(&layout, target->field), value);
    }
}

void umi_fill(const umi_layout *layout, char *buffer, uintptr_t base) {
    const size_t threads = umi_threads_for(layout->bytes + layout->pieces.count * PIECE_COST);
    const size_t count = layout->graph.targets.count;
    umi_piece large[MOST_LARGE];
    size_t large_count = 0;
    filling fill = {layout, buffer, base, large, &large_count};
    if (layout->widest_padding > UINT8_MAX) /* more than a target has room to record */
        umi_zero(buffer, layout->bytes);
    const size_t turns = umi_max(layout->bytes / UMI_HUGE_PAGE, threads);
    umi_parallel(threads, count, count / turns + 1, copy_pieces, &fill);
    for (size_t i = 0; i < large_count; i++)
        umi_copy(buffer + large[i].offset, (const char *)large[i].start, large[i].bytes);

    umi_share_records(count, set_pointers, &fill);
    if (layout->graph.has_kind[UM_FIELD_DROP_])
        for (size_t field = 0; field < layout->graph.fields.count; field++)
            if (umi_is_left_out(layout, field))
                umi_store_pointer(buffer + umi_field_offset(layout, field), 0);
}
