/* Takes slabs from a memory kind, gives them back, and finds the one that holds an address. */
#include "arena/runs.h"
#include "base/array.h"
#include "base/poison.h"
#include "base/trace.h"

#include <stdlib.h>
#include <unistd.h>

/* Slabs double up to this, and then grow with an eighth of the arena. */
#define DOUBLING_LIMIT ((size_t)512 << 20)

/* A growing allocation with at least one part in this many of its arena gets a slab of its own,
 * which goes when the allocation moves again. In a shared slab it would leave a hole too small to
 * reuse. */
enum { OWN_SLAB_SHARE = 32 };

/* How many slabs start at or before the pointer. */
static size_t rank_of(const umi_slab_index *index, const void *pointer) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)index->slabs[middle]->backing.base <= (uintptr_t)pointer)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

umi_slab *umi_slab_find(const umi_slab_index *index, const void *pointer) {
    size_t rank = rank_of(index, pointer);
    umi_slab *slab = rank ? index->slabs[rank - 1] : NULL;
    return slab && umi_slab_contains(slab, pointer) ? slab : NULL;
}

static um_status publish(um_arena *arena, umi_slab *slab) {
    umi_slab_index *index = &arena->index;
    umi_lanes_pause(arena);
    um_status status = UMI_MAKE_ROOM(index, slabs);
    if (status == UM_OK)
        status = umi_directory_add(&slab->backing, arena);
    if (status == UM_OK) {
        size_t rank = rank_of(index, slab->backing.base);
        memmove(index->slabs + rank + 1, index->slabs + rank,
                (index->count++ - rank) * sizeof slab);
        index->slabs[rank] = slab;
    }
    umi_lanes_resume(arena);
    return status;
}

static void withdraw(um_arena *arena, const umi_slab *slab) {
    umi_slab_index *index = &arena->index;
    size_t rank = rank_of(index, slab->backing.base);
    assert(rank > 0 && index->slabs[rank - 1] == slab);
    umi_lanes_pause(arena);
    memmove(index->slabs + rank - 1, index->slabs + rank, (index->count-- - rank) * sizeof slab);
    umi_lanes_resume(arena);
    umi_directory_remove(&slab->backing);
}

/* A slab's record is followed by its three tables. */
static size_t record_bytes(size_t slab_bytes) {
    return sizeof(umi_slab) + slab_bytes / UMI_PAGE * (sizeof(umi_span *) + sizeof(uint8_t)) +
           slab_bytes / UMI_REGION * sizeof(bool);
}

static um_status back(um_arena *arena, umi_slab *slab) {
    UMI_TRY(arena->kind->acquire(&arena->home, &slab->backing));
    assert((uintptr_t)slab->backing.base % UMI_REGION == 0);
    um_status status = publish(arena, slab);
    if (status != UM_OK)
        arena->kind->release(&slab->backing);
    return status;
}

static um_status create(um_arena *arena, size_t bytes, bool reserved) {
    umi_slab *slab = calloc(1, record_bytes(bytes));
    umi_span *whole = calloc(1, sizeof *whole);
    um_status status = slab && whole ? UM_OK : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK) {
        slab->backing.bytes = bytes;
        slab->reserved = reserved;
        slab->lane_tags = (_Atomic uint8_t *)(slab->owners + bytes / UMI_PAGE);
        slab->sent_regions = (bool *)(slab->lane_tags + bytes / UMI_PAGE);
        status = back(arena, slab);
    }
    if (status != UM_OK) {
        free(slab);
        free(whole);
        return status;
    }
    *whole = (umi_span){.slab = slab, .start = slab->backing.base, .bytes = bytes};
    umi_span_file(arena, whole);
    umi_poison(whole->start, bytes);
    umi_advice_apply(arena, slab);
    if (slab->backing.misplaced || arena->home.cannot_bind)
        umi_hint_ignored(arena, "host pages could not be bound to the GPU's NUMA node");
    arena->stats.slab_bytes += bytes;
    arena->stats.bookkeeping_bytes += record_bytes(bytes) + sizeof *whole;
    return UM_OK;
}

/* The budget may lower *bytes towards `least`. */
static um_status try_size(um_arena *arena, size_t least, size_t *bytes, bool reserved) {
    UMI_TRY(umi_budget_claim(arena, least, bytes));
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    um_status status = UM_OK;
    umi_trace_begin("grow", arena->name, *bytes);
    /* Pinning would find this out slowly, and managed memory not at all. */
    if (least > installed && (!arena->kind->pages_on_demand || least > UMI_MAX_BYTES / 16))
        status = UMI_FAIL(UM_ERROR_MEMORY,
                          "%zu bytes is more than this machine's memory; ask for less", least);
    else
        status = create(arena, *bytes, reserved);
    umi_trace_end();
    if (status != UM_OK)
        umi_budget_return(arena, *bytes);
    return status;
}

static size_t whole_units(size_t bytes) {
    return bytes & ~(UMI_SLAB_UNIT - 1);
}

static um_status grow(um_arena *arena, size_t least, size_t replaced, bool reserved) {
    size_t held = arena->stats.slab_bytes, room = arena->limit - held;
    if (least > room)
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "arena \"%s\" holds %zu bytes and needs %zu more, past its limit of %zu; "
                        "free something or raise the limit",
                        arena->name, held, least, arena->limit);
    /* A slab is larger than it must be only in proportion to what will stay in the others. */
    size_t usual = umi_min(arena->next_slab_bytes, held - replaced + UMI_SLAB_UNIT);
    bool grows = least > replaced;
    bool exact =
        reserved || (grows && replaced >= umi_max(UMI_SLAB_UNIT / 2, held / OWN_SLAB_SHARE));
    for (size_t bytes = exact ? 0 : whole_units(umi_min(usual, room)); bytes > least;
         bytes = whole_units(bytes / 2)) {
        umi_errors_mute();
        um_status status = try_size(arena, least, &bytes, reserved);
        umi_errors_unmute();
        if (status == UM_OK)
            return UM_OK;
        if (status != UM_ERROR_MEMORY)
            break; /* the last try reports it */
    }
    size_t bytes = least;
    return try_size(arena, least, &bytes, reserved);
}

static bool is_empty(const umi_slab *slab) {
    return slab->owners[0]->role == UMI_FREE && slab->owners[0]->bytes == slab->backing.bytes;
}

static um_status remove_empty(um_arena *arena) {
    for (size_t i = arena->index.count; i-- > 0;) {
        umi_slab *slab = arena->index.slabs[i];
        if (slab->reserved || !is_empty(slab))
            continue;
        if (arena->has_prefetched) /* a prefetch of a freed allocation may still be running */
            UMI_TRY(umi_transit_drain(arena));
        umi_slab_remove(arena, slab);
    }
    return UM_OK;
}

um_status umi_slabs_trim(um_arena *arena) {
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    um_status status = remove_empty(arena);
    umi_gpu_close(&scope);
    return status;
}

um_status umi_slab_add(um_arena *arena, size_t bytes, size_t replaced, bool reserved) {
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    /* Empty slabs that cannot serve a request would otherwise pile up under a growing
     * allocation. */
    um_status status = remove_empty(arena);
    if (status == UM_OK)
        status = grow(arena, umi_round_up(bytes, UMI_SLAB_UNIT), replaced, reserved);
    umi_gpu_close(&scope);
    if (status == UM_OK)
        arena->next_slab_bytes = umi_min(2 * arena->next_slab_bytes,
                                         umi_max(DOUBLING_LIMIT, arena->stats.slab_bytes / 8));
    return status;
}

void umi_slab_remove(um_arena *arena, umi_slab *slab) {
    assert(is_empty(slab));
    withdraw(arena, slab);
    umi_span *whole = slab->owners[0];
    size_t bytes = slab->backing.bytes;
    umi_span_unfile(arena, whole);
    umi_unpoison(whole->start, bytes);
    arena->kind->release(&slab->backing);
    umi_budget_forget_sent(arena, slab);
    umi_budget_return(arena, bytes);
    arena->stats.slab_bytes -= bytes;
    arena->stats.bookkeeping_bytes -= record_bytes(bytes) + sizeof *whole;
    free(whole);
    free(slab);
}
