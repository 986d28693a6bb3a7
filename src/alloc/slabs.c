/* Decides how large a new slab is, and gives empty ones back. */
#include "state.h"

#include <stdlib.h>

/* Slabs double with their number up to this, and then grow with an eighth of the whole. */
#define DOUBLING_LIMIT ((size_t)512 << 20)

/* A growing allocation with at least one part in this many of the whole gets a slab of its own,
 * which goes when the allocation moves again. In a shared slab it would leave a hole too small to
 * reuse. */
enum { OWN_SLAB_SHARE = 32 };

/* One block holds a slab's two tables. */
static size_t table_bytes(size_t slab_bytes) {
    return slab_bytes / UMI_PAGE * (sizeof(umi_span *) + sizeof(uint8_t));
}

static size_t bookkeeping_of(size_t slab_bytes) {
    return sizeof(umi_slab) + table_bytes(slab_bytes) + sizeof(umi_span);
}

/* The link that leads to a slab, or for NULL the last. */
static umi_slab **link_to(umi_allocator *allocator, const umi_slab *slab) {
    umi_slab **link = &allocator->slabs;
    while (*link != slab)
        link = &(*link)->next;
    return link;
}

static um_status publish(umi_allocator *allocator, umi_slab *slab) {
    if (!(slab->spans = calloc(1, table_bytes(slab->backing.bytes))))
        return UMI_FAIL_HOST_MEMORY();
    slab->cache_numbers = (_Atomic uint8_t *)(slab->spans + slab->backing.bytes / UMI_PAGE);
    return umi_address_map_add(slab, allocator->owner);
}

/* It gets fewer than `bytes`, but at least `least`, when the GPU is short. */
static um_status create(umi_allocator *allocator, size_t least, size_t bytes, bool reserved) {
    umi_slab *slab = calloc(1, sizeof *slab);
    umi_span *whole = calloc(1, sizeof *whole);
    um_status status = slab && whole
                           ? umi_backing_acquire(allocator->memory, least, bytes, &slab->backing)
                           : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK && (status = publish(allocator, slab)) != UM_OK) {
        umi_backing_release(&slab->backing, false);
        free(slab->spans);
    }
    if (status != UM_OK) {
        free(slab);
        free(whole);
        return status;
    }
    slab->reserved = reserved;
    *link_to(allocator, NULL) = slab;
    *whole = (umi_span){.slab = slab, .start = slab->backing.base, .bytes = slab->backing.bytes};
    umi_span_file(allocator, whole);
    umi_poison(whole->start, whole->bytes);
    allocator->slab_count++;
    allocator->slab_bytes += whole->bytes;
    allocator->bookkeeping_bytes += bookkeeping_of(whole->bytes);
    return UM_OK;
}

um_status umi_slab_add(umi_allocator *allocator, size_t bytes, size_t replaced, bool reserved) {
    /* Empty slabs that cannot serve a request would otherwise pile up under a growing
     * allocation. */
    umi_slabs_remove_empty(allocator);
    const size_t least = umi_round_up(bytes, UMI_SLAB_UNIT);
    const size_t held = allocator->slab_bytes, room = allocator->limit - held;
    if (least > room)
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "arena \"%s\" holds %zu bytes and needs %zu more, past its limit of %zu; "
                        "free something or raise the limit",
                        umi_memory_home(allocator->memory)->name, held, least, allocator->limit);
    const size_t doubled = umi_min(UMI_SLAB_UNIT << umi_min(allocator->slab_count, 32),
                                   umi_max(DOUBLING_LIMIT, held / 8));
    /* A slab is larger than it must be only in proportion to what will stay in the others. */
    const size_t usual = umi_min(doubled, held - replaced + UMI_SLAB_UNIT);
    const bool exact = reserved || (least > replaced &&
                                    replaced >= umi_max(UMI_SLAB_UNIT / 2, held / OWN_SLAB_SHARE));
    for (size_t units = exact ? 0 : umi_min(usual, room) / UMI_SLAB_UNIT;
         units * UMI_SLAB_UNIT > least; units /= 2)
        if (UMI_QUIETLY(create(allocator, least, units * UMI_SLAB_UNIT, reserved)) == UM_OK)
            return UM_OK;
    return create(allocator, least, least, reserved);
}

static bool is_empty(const umi_slab *slab) {
    return slab->spans[0]->role == UMI_FREE && slab->spans[0]->bytes == slab->backing.bytes;
}

void umi_slab_remove(umi_allocator *allocator, umi_slab *slab) {
    umi_span *whole = slab->spans[0];
    assert(is_empty(slab));
    *link_to(allocator, slab) = slab->next;
    umi_caches_pause(allocator);
    umi_address_map_remove(slab);
    umi_caches_resume(allocator);
    umi_span_unfile(whole);
    umi_unpoison(whole->start, whole->bytes);
    umi_backing_release(&slab->backing, slab->may_be_named);
    allocator->slab_count--;
    allocator->slab_bytes -= whole->bytes;
    allocator->bookkeeping_bytes -= bookkeeping_of(whole->bytes);
    free(whole);
    free(slab->spans);
    free(slab);
}

void umi_slabs_remove_empty(umi_allocator *allocator) {
    for (umi_slab *slab = allocator->slabs, *next; slab; slab = next) {
        next = slab->next;
        if (!slab->reserved && is_empty(slab))
            umi_slab_remove(allocator, slab);
    }
}

um_status umi_allocator_reserve(umi_allocator *allocator) {
    for (const umi_slab *slab = allocator->slabs; slab; slab = slab->next)
        if (slab->reserved)
            return UM_OK;
    return allocator->reserve ? umi_slab_add(allocator, allocator->reserve, 0, true) : UM_OK;
}
