/* Cuts spans of pages from the slabs, and joins them again. */
#include "arena/state.h"

#include <assert.h>
#include <stdlib.h>

static umi_span **owner_of(umi_slab *slab, const char *address) {
    assert(umi_slab_contains(slab, address));
    return &slab->owners[umi_page_of(slab, address)];
}

umi_span *umi_span_at(const umi_slab *slab, const void *pointer) {
    return umi_slab_contains(slab, pointer) ? slab->owners[umi_page_of(slab, pointer)] : NULL;
}

umi_span *umi_span_after(const umi_span *span) {
    return umi_span_at(span->slab, span->start + span->bytes);
}

static void mark_pages(umi_slab *slab, const char *start, size_t bytes, umi_span *owner) {
    umi_span **owners = owner_of(slab, start);
    for (size_t page = 0; page < bytes / UMI_PAGE; page++)
        owners[page] = owner;
}

static void mark_ends(umi_span *span, umi_span *owner) {
    *owner_of(span->slab, span->start) = owner;
    *owner_of(span->slab, span->start + span->bytes - 1) = owner;
}

void umi_span_file(um_arena *arena, umi_span *span) {
    assert(span->role == UMI_FREE && span->bytes > 0 && span->bytes % UMI_PAGE == 0);
    mark_ends(span, span);
    umi_list_push(&arena->free_spans[umi_class_of(span->bytes / UMI_PAGE)], span);
}

void umi_span_unfile(um_arena *arena, umi_span *span) {
    mark_ends(span, NULL);
    umi_list_remove(&arena->free_spans[umi_class_of(span->bytes / UMI_PAGE)], span);
}

static umi_span *new_span(um_arena *arena) {
    umi_span *span = calloc(1, sizeof *span);
    arena->stats.bookkeeping_bytes += span ? sizeof *span : 0;
    return span;
}

static void drop_span(um_arena *arena, umi_span *span) {
    arena->stats.bookkeeping_bytes -= span ? sizeof *span : 0;
    free(span);
}

static size_t padding(const umi_span *span, size_t alignment) {
    return umi_round_up((uintptr_t)span->start, alignment) - (uintptr_t)span->start;
}

static umi_span *find_free(const um_arena *arena, size_t bytes, size_t alignment,
                           size_t tries_per_class) {
    for (unsigned size_class = umi_class_of(bytes / UMI_PAGE); size_class < UMI_SPAN_CLASSES;
         size_class++) {
        umi_span *span = arena->free_spans[size_class];
        for (size_t tries = 0; span && tries < tries_per_class; tries++, span = span->next)
            if (padding(span, alignment) + bytes <= span->bytes)
                return span;
    }
    return NULL;
}

/* Clearing the whole free span at once spares its later users the calls. */
static void clear_advice(um_arena *arena, umi_span *gap) {
    if (gap->advised)
        umi_advice_renew(arena, &(umi_range){&gap->slab->backing, gap->start, gap->bytes});
    gap->advised = false;
}

/* Files `spare` as a free span of these bytes, or drops it if there are none. */
static void file_piece(um_arena *arena, umi_span *spare, umi_slab *slab, char *start,
                       size_t bytes) {
    if (bytes == 0) {
        drop_span(arena, spare);
        return;
    }
    *spare = (umi_span){.slab = slab, .start = start, .bytes = bytes};
    umi_span_file(arena, spare);
}

um_status umi_span_take(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                        umi_span **span) {
    /* A long list of near misses is searched to its end only when the arena would have to grow. */
    umi_span *gap = find_free(arena, bytes, alignment, 8);
    *span = gap = gap ? gap : find_free(arena, bytes, alignment, SIZE_MAX);
    if (!gap)
        return UM_OK;
    umi_slab *slab = gap->slab;
    size_t before = padding(gap, alignment), after = gap->bytes - before - bytes;
    char *start = gap->start + before;
    umi_span *head = before ? new_span(arena) : NULL, *tail = after ? new_span(arena) : NULL;
    if ((before && !head) || (after && !tail)) {
        drop_span(arena, head);
        drop_span(arena, tail);
        return UMI_FAIL_HOST_MEMORY();
    }
    clear_advice(arena, gap);
    umi_span_unfile(arena, gap);
    file_piece(arena, head, slab, gap->start, before);
    file_piece(arena, tail, slab, start + bytes, after);
    *gap = (umi_span){.slab = slab, .start = start, .bytes = bytes, .role = (uint8_t)role};
    mark_pages(slab, gap->start, bytes, gap);
    return UM_OK;
}

static void absorb(um_arena *arena, umi_span *span, umi_span *neighbour) {
    if (!neighbour || neighbour->role != UMI_FREE)
        return;
    umi_span_unfile(arena, neighbour);
    span->start = neighbour->start < span->start ? neighbour->start : span->start;
    span->bytes += neighbour->bytes;
    span->advised |= neighbour->advised;
    drop_span(arena, neighbour);
}

umi_span *umi_span_release(um_arena *arena, umi_span *span) {
    *span = (umi_span){
        .slab = span->slab, .start = span->start, .bytes = span->bytes, .advised = span->advised};
    mark_pages(span->slab, span->start, span->bytes, NULL);
    absorb(arena, span, umi_span_after(span));
    absorb(arena, span, umi_span_at(span->slab, (void *)((uintptr_t)span->start - 1)));
    umi_span_file(arena, span);
    return span;
}

bool umi_span_resize(um_arena *arena, umi_span *span, size_t bytes) {
    if (bytes < span->bytes) {
        umi_span *tail = new_span(arena);
        if (!tail)
            return false;
        *tail = (umi_span){.slab = span->slab,
                           .start = span->start + bytes,
                           .bytes = span->bytes - bytes,
                           .advised = span->advised};
        umi_span_release(arena, tail);
    } else if (bytes > span->bytes) {
        umi_span *gap = umi_span_after(span);
        size_t extra = bytes - span->bytes;
        if (!gap || gap->role != UMI_FREE || gap->bytes < extra)
            return false;
        clear_advice(arena, gap);
        umi_span_unfile(arena, gap);
        mark_pages(span->slab, gap->start, extra, span);
        file_piece(arena, gap, span->slab, gap->start + extra, gap->bytes - extra);
    }
    span->bytes = bytes;
    return true;
}
