/* Cuts spans of pages from the slabs, makes runs of them, and joins them again. */
#include "state.h"

#include <stdlib.h>

#define IN_CONTAINER "the elements of a container; free the container"

const umi_role_words umi_roles[UMI_ROLES] = {
    [UMI_FREE] = {"freed memory", NULL},
    [UMI_PLAIN] = {"a plain allocation", NULL},
    [UMI_ELEMENTS] = {"the elements of an array",
                      "the elements of an array; free the whole by its row table"},
    [UMI_STORAGE] = {"the elements of a container", IN_CONTAINER},
    [UMI_CONTENTS] = {"the elements of a container", IN_CONTAINER},
    [UMI_NODES] = {"the nodes of a heap", IN_CONTAINER},
    [UMI_MATRIX_TABLE] = {"a matrix", NULL},
    [UMI_RAGGED_TABLE] = {"a ragged array", NULL},
    [UMI_NESTED_TABLE] = {"a nested array", NULL},
    [UMI_VECTOR] = {"a um_vector", NULL},
    [UMI_HEAP] = {"a um_heap", NULL},
    [UMI_LISTS] = {"a um_lists", NULL},
    [UMI_MAP] = {"a um_map", NULL},
    [UMI_CLONE] = {"a clone", "a clone; free the whole with um_clone_free"}};

static void mark_pages(umi_slab *slab, const char *start, size_t bytes, umi_span *span) {
    umi_span **spans = &slab->spans[umi_page_of(slab, start)];
    assert(start >= slab->backing.base &&
           start + bytes <= slab->backing.base + slab->backing.bytes);
    for (size_t page = 0; page < bytes / UMI_PAGE; page++)
        spans[page] = span;
}

static void mark_ends(const umi_span *span, umi_span *value) {
    mark_pages(span->slab, span->start, UMI_PAGE, value);
    mark_pages(span->slab, span->start + span->bytes - UMI_PAGE, UMI_PAGE, value);
}

void umi_span_file(umi_allocator *allocator, umi_span *span) {
    assert(span->role == UMI_FREE && span->bytes > 0 && span->bytes % UMI_PAGE == 0);
    mark_ends(span, span);
    LIST_INSERT_HEAD(&allocator->free_spans[umi_class_of(span->bytes / UMI_PAGE)], span, link);
}

void umi_span_unfile(umi_span *span) {
    mark_ends(span, NULL);
    LIST_REMOVE(span, link);
}

static umi_span *new_span(umi_allocator *allocator) {
    umi_span *span = calloc(1, sizeof *span);
    allocator->bookkeeping_bytes += span ? sizeof *span : 0;
    return span;
}

static void drop_span(umi_allocator *allocator, umi_span *span) {
    allocator->bookkeeping_bytes -= span ? sizeof *span : 0;
    free(span);
}

static size_t padding(const umi_span *span, size_t alignment) {
    return umi_round_up((uintptr_t)span->start, alignment) - (uintptr_t)span->start;
}

static umi_span *find_free(const umi_allocator *allocator, size_t bytes, size_t alignment,
                           size_t tries_per_class) {
    for (unsigned size_class = umi_class_of(bytes / UMI_PAGE); size_class < UMI_SPAN_CLASSES;
         size_class++) {
        umi_span *span = LIST_FIRST(&allocator->free_spans[size_class]);
        for (size_t tries = 0; span && tries < tries_per_class;
             tries++, span = LIST_NEXT(span, link))
            if (padding(span, alignment) + bytes <= span->bytes)
                return span;
    }
    return NULL;
}

/* Files `spare` as a free span of these bytes, or drops it if there are none. */
static void file_rest(umi_allocator *allocator, umi_span *spare, umi_slab *slab, char *start,
                      size_t bytes) {
    if (bytes == 0) {
        drop_span(allocator, spare);
        return;
    }
    *spare = (umi_span){.slab = slab, .start = start, .bytes = bytes};
    umi_span_file(allocator, spare);
}

um_status umi_span_take(umi_allocator *allocator, umi_role role, size_t bytes, size_t alignment,
                        umi_span **span) {
    /* A long list of near misses is searched to its end only when a slab would have to be added. */
    umi_span *gap = find_free(allocator, bytes, alignment, 8);
    *span = gap = gap ? gap : find_free(allocator, bytes, alignment, SIZE_MAX);
    if (!gap)
        return UM_OK;
    umi_slab *slab = gap->slab;
    size_t before = padding(gap, alignment), after = gap->bytes - before - bytes;
    char *start = gap->start + before;
    umi_span *head = before ? new_span(allocator) : NULL;
    umi_span *tail = after ? new_span(allocator) : NULL;
    if ((before && !head) || (after && !tail)) {
        drop_span(allocator, head);
        drop_span(allocator, tail);
        return UMI_FAIL_HOST_MEMORY();
    }
    umi_span_unfile(gap);
    file_rest(allocator, head, slab, gap->start, before);
    file_rest(allocator, tail, slab, start + bytes, after);
    *gap = (umi_span){.slab = slab, .start = start, .bytes = bytes, .role = (uint8_t)role};
    mark_pages(slab, start, bytes, gap);
    allocator->roles_had |= 1U << role;
    return UM_OK;
}

static size_t tag_count(umi_role role, size_t slots) {
    return umi_is_among(role, UMI_TAGGED_ROLES) ? slots : 0;
}

size_t umi_run_table_bytes(umi_role role, size_t slots) {
    return tag_count(role, slots) * sizeof(void *) + slots * sizeof(uint16_t);
}

static void number_pages(const umi_span *run, size_t number) {
    _Atomic uint8_t *numbers = run->slab->cache_numbers + umi_page_of(run->slab, run->start);
    for (size_t page = 0; page < run->bytes / UMI_PAGE; page++)
        atomic_store_explicit(&numbers[page], (uint8_t)number, memory_order_relaxed);
}

void umi_run_start(umi_allocator *allocator, umi_span *run, size_t slot_bytes, void **tables,
                   umi_cache *cache) {
    const size_t slots = UMI_REGION / slot_bytes;
    assert(slots * slot_bytes <= run->bytes && (cache != NULL) == (run->role == UMI_PLAIN));
    run->tags = tables;
    /* All ones mark a slot as free, with none after it. */
    run->states = memset(tables + tag_count(run->role, slots), 0xff, slots * sizeof(uint16_t));
    run->slot_bytes = (uint16_t)slot_bytes;
    run->reciprocal = (uint32_t)(UINT32_MAX / slot_bytes + 1);
    run->slots = (uint16_t)slots;
    run->first_free = UMI_NO_SLOT;
    run->bin = umi_bin_for(allocator, cache, run->role, slot_bytes);
    run->cache = cache;
    umi_cache_lock(cache);
    number_pages(run, cache ? cache->number : 0);
    LIST_INSERT_HEAD(&run->bin->empty, run, link);
    umi_cache_unlock(cache);
    allocator->bookkeeping_bytes += umi_run_table_bytes(run->role, slots);
}

static void end_run(umi_allocator *allocator, umi_span *run) {
    if (run->live_slots < run->slots)
        LIST_REMOVE(run, link);
    number_pages(run, 0);
    if (run->cache)
        run->cache->last_run = NULL;
    allocator->bookkeeping_bytes -= umi_run_table_bytes(run->role, run->slots);
    free(run->tags);
}

static void absorb(umi_allocator *allocator, umi_span *span, umi_span *neighbour) {
    if (!neighbour || neighbour->role != UMI_FREE)
        return;
    umi_span_unfile(neighbour);
    span->start = neighbour->start < span->start ? neighbour->start : span->start;
    span->bytes += neighbour->bytes;
    drop_span(allocator, neighbour);
}

umi_span *umi_span_release(umi_allocator *allocator, umi_span *span) {
    assert(span->role != UMI_FREE && span->pin_count == 0);
    if (span->slot_bytes)
        end_run(allocator, span);
    umi_memory_recycle((umi_range){&span->slab->backing, span->start, span->bytes});
    *span = (umi_span){.slab = span->slab, .start = span->start, .bytes = span->bytes};
    mark_pages(span->slab, span->start, span->bytes, NULL);
    absorb(allocator, span, umi_span_after(span));
    absorb(allocator, span, umi_span_at(span->slab, (void *)((uintptr_t)span->start - 1)));
    umi_span_file(allocator, span);
    return span;
}

bool umi_span_resize(umi_allocator *allocator, umi_span *span, size_t bytes) {
    if (bytes < span->bytes) {
        umi_span *tail = new_span(allocator);
        if (!tail)
            return false;
        *tail = (umi_span){.slab = span->slab,
                           .start = span->start + bytes,
                           .bytes = span->bytes - bytes,
                           .role = span->role};
        umi_span_release(allocator, tail);
    } else if (bytes > span->bytes) {
        umi_span *gap = umi_span_after(span);
        size_t extra = bytes - span->bytes;
        if (!gap || gap->role != UMI_FREE || gap->bytes < extra)
            return false;
        umi_span_unfile(gap);
        mark_pages(span->slab, gap->start, extra, span);
        file_rest(allocator, gap, span->slab, gap->start + extra, gap->bytes - extra);
    }
    span->bytes = bytes;
    return true;
}

static void release_empty(umi_allocator *allocator, umi_bin *bins) {
    for (umi_bin *bin = bins; bin < bins + UMI_SLOT_CLASSES; bin++)
        while (!LIST_EMPTY(&bin->empty))
            umi_span_release(allocator, LIST_FIRST(&bin->empty));
}

void umi_runs_release_empty(umi_allocator *allocator) {
    for (umi_role role = 0; role < UMI_ROLES; role++)
        release_empty(allocator, allocator->bins[role]);
    UMI_EACH_CACHE (allocator, cache) {
        umi_cache_lock(cache);
        release_empty(allocator, cache->bins);
        umi_cache_unlock(cache);
    }
}
