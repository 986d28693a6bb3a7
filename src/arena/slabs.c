/* Takes slabs from a memory kind, gives them back, and finds the one that holds an address. */
#include "arena/state.h"
#include "base/buffer.h"
#include "base/poison.h"
#include "base/trace.h"

#include <stdlib.h>
#include <unistd.h>

/* Slabs double up to this, and then grow with an eighth of the arena. */
#define DOUBLING_LIMIT ((size_t)512 << 20)

static pthread_rwlock_t everyone_lock = PTHREAD_RWLOCK_INITIALIZER;
static umi_slab_index everyone;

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
    return slab && (uintptr_t)pointer - (uintptr_t)slab->backing.base < slab->backing.bytes ? slab
                                                                                            : NULL;
}

um_arena *umi_arena_holding(const void *pointer) {
    pthread_rwlock_rdlock(&everyone_lock);
    umi_slab *slab = umi_slab_find(&everyone, pointer);
    um_arena *arena = slab ? slab->arena : NULL;
    pthread_rwlock_unlock(&everyone_lock);
    return arena;
}

static void index_insert(umi_slab_index *index, umi_slab *slab) {
    size_t rank = rank_of(index, slab->backing.base);
    memmove(index->slabs + rank + 1, index->slabs + rank, (index->count++ - rank) * sizeof slab);
    index->slabs[rank] = slab;
}

static void index_erase(umi_slab_index *index, const umi_slab *slab) {
    size_t rank = rank_of(index, slab->backing.base);
    memmove(index->slabs + rank - 1, index->slabs + rank, (index->count-- - rank) * sizeof slab);
    if (index->count == 0) {
        free(index->slabs);
        *index = (umi_slab_index){0};
    }
}

static um_status publish(um_arena *arena, umi_slab *slab) {
    UMI_TRY(UMI_MAKE_ROOM(&arena->index, slabs));
    pthread_rwlock_wrlock(&everyone_lock);
    um_status status = UMI_MAKE_ROOM(&everyone, slabs);
    if (status == UM_OK) {
        index_insert(&everyone, slab);
        index_insert(&arena->index, slab);
    }
    pthread_rwlock_unlock(&everyone_lock);
    return status;
}

static size_t record_bytes(size_t slab_bytes) {
    return sizeof(umi_slab) + slab_bytes / UMI_PAGE * sizeof(umi_span *);
}

static um_status back(um_arena *arena, umi_slab *slab) {
    UMI_TRY(arena->kind->acquire(&arena->home, &slab->backing));
    um_status status = umi_advice_apply(arena, slab);
    if (status == UM_OK)
        status = publish(arena, slab);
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
        slab->arena = arena;
        slab->reserved = reserved;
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
    if (slab->backing.misplaced)
        umi_hint_ignored(arena, "host pages could not be bound to the GPU's NUMA node");
    arena->stats.slab_bytes += bytes;
    arena->stats.bookkeeping_bytes += record_bytes(bytes) + sizeof *whole;
    return UM_OK;
}

static um_status grow(um_arena *arena, size_t least, bool reserved) {
    size_t room = arena->limit - arena->stats.slab_bytes;
    if (least > room)
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "arena \"%s\" holds %zu bytes and needs %zu more, past its limit of %zu; "
                        "free something or raise the limit",
                        arena->name, arena->stats.slab_bytes, least, arena->limit);
    size_t bytes =
        reserved ? least
                 : umi_max(least, umi_min(arena->next_slab_bytes, room) & ~(UMI_SLAB_UNIT - 1));
    UMI_TRY(umi_budget_claim(arena, least, &bytes));
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    um_status status = UM_OK;
    umi_trace_begin("grow", arena->name, bytes);
    /* Pinning would find this out slowly, and managed memory not at all. */
    if (least > installed && (!arena->kind->pages_on_demand || least > UMI_MAX_BYTES / 16))
        status = UMI_FAIL(UM_ERROR_MEMORY,
                          "%zu bytes is more than this machine's memory; ask for less", least);
    else
        status = create(arena, bytes, reserved);
    umi_trace_end();
    if (status != UM_OK)
        umi_budget_return(arena, bytes);
    return status;
}

/* Empty slabs that cannot serve a request would otherwise pile up under a growing block. */
static um_status remove_empty(um_arena *arena) {
    for (size_t i = arena->index.count; i-- > 0;) {
        umi_slab *slab = arena->index.slabs[i];
        const umi_span *first = slab->owners[0];
        if (slab->reserved || first->role != UMI_FREE || first->bytes != slab->backing.bytes)
            continue;
        if (arena->takes_hints) /* a prefetch of a freed block may still be running */
            UMI_TRY(umi_move_drain(arena));
        umi_slab_remove(arena, slab);
    }
    return UM_OK;
}

um_status umi_slab_add(um_arena *arena, size_t bytes, bool reserved) {
    int previous = -1;
    UMI_TRY(umi_gpu_enter(arena->home.device, &previous));
    um_status status = remove_empty(arena);
    if (status == UM_OK)
        status = grow(arena, umi_round_up(bytes, UMI_SLAB_UNIT), reserved);
    umi_gpu_leave(previous);
    if (status == UM_OK)
        arena->next_slab_bytes = umi_min(2 * arena->next_slab_bytes,
                                         umi_max(DOUBLING_LIMIT, arena->stats.slab_bytes / 8));
    return status;
}

void umi_slab_remove(um_arena *arena, umi_slab *slab) {
    pthread_rwlock_wrlock(&everyone_lock);
    index_erase(&everyone, slab);
    pthread_rwlock_unlock(&everyone_lock);
    index_erase(&arena->index, slab);

    umi_span *whole = slab->owners[0];
    size_t bytes = slab->backing.bytes;
    umi_span_unfile(arena, whole);
    umi_unpoison(whole->start, bytes);
    arena->kind->release(&slab->backing);
    umi_budget_return(arena, bytes);
    arena->stats.slab_bytes -= bytes;
    arena->stats.bookkeeping_bytes -= record_bytes(bytes) + sizeof *whole;
    free(whole);
    free(slab);
}
