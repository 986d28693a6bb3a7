/* Keeps arenas within their GPU's memory.
 *
 * CUDA counts a managed page only once it has been on the GPU, and then until its slab is freed:
 * the driver keeps the room when the page returns to the host. So a ledger has all managed slabs,
 * and the part of them that CUDA counts already.
 *
 * An integrated GPU shares the system's memory, and reports the file cache as not free. There the
 * ledger has every slab, and is compared with the total. */
#include "arena/state.h"
#include "base/locks.h"

#include <assert.h>

enum { LEDGERS = 256 }; /* CUDA shows fewer devices */

typedef struct ledger {
    size_t claimed, sent;
} ledger;

static ledger *ledger_of(const um_arena *arena) {
    static ledger ledgers[LEDGERS];
    return &ledgers[arena->home.device % LEDGERS];
}

/* Without concurrent access CUDA backs a managed slab at once, and so counts it itself. */
static bool is_lazy(const um_arena *arena) {
    return arena->kind->pages_on_demand && arena->home.concurrent;
}

static bool is_in_ledger(const um_arena *arena) {
    return is_lazy(arena) || (arena->kind->takes_gpu_memory && arena->home.integrated);
}

static um_status measure_room(const um_arena *arena, size_t *room) {
    size_t free_bytes = 0, usable = 0;
    UMI_TRY(umi_gpu_memory(&free_bytes, &usable));
    if (!arena->home.integrated)
        usable = umi_min(usable, free_bytes + ledger_of(arena)->sent);
    *room = usable - umi_min(usable, ledger_of(arena)->claimed);
    return UM_OK;
}

/* Lowers *bytes towards `least` when memory is short. */
um_status umi_budget_claim(um_arena *arena, size_t least, size_t *bytes) {
    if (!arena->kind->takes_gpu_memory)
        return UM_OK;
    size_t room = SIZE_MAX;
    umi_global_lock(UMI_BUDGET_LOCK);
    um_status status = arena->oversubscribe ? UM_OK : measure_room(arena, &room);
    if (status == UM_OK && least > room)
        status =
            UMI_FAIL(UM_ERROR_MEMORY,
                     "arena \"%s\" needs %zu more bytes, but GPU %d has %zu free once this "
                     "process's arenas are counted; free some, %s",
                     arena->name, least, arena->home.device, room,
                     is_lazy(arena) ? "or set the oversubscribe option" : "or use pinned memory");
    if (status == UM_OK) {
        *bytes = umi_max(least, umi_min(*bytes, room / 2 & ~(UMI_SLAB_UNIT - 1)));
        ledger_of(arena)->claimed += is_in_ledger(arena) ? *bytes : 0;
    }
    umi_global_unlock(UMI_BUDGET_LOCK);
    return status;
}

void umi_budget_return(um_arena *arena, size_t bytes) {
    if (!is_in_ledger(arena))
        return;
    umi_global_lock(UMI_BUDGET_LOCK);
    assert(bytes <= ledger_of(arena)->claimed);
    ledger_of(arena)->claimed -= bytes;
    umi_global_unlock(UMI_BUDGET_LOCK);
}

static void change_sent(const um_arena *arena, size_t added, size_t removed) {
    umi_global_lock(UMI_BUDGET_LOCK);
    ledger_of(arena)->sent += (added - removed) * UMI_REGION;
    umi_global_unlock(UMI_BUDGET_LOCK);
}

void umi_budget_note_sent(um_arena *arena, const umi_ranges *ranges) {
    if (!is_lazy(arena))
        return;
    size_t regions = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const umi_range *range = &ranges->items[i];
        bool *sent = ((umi_slab *)range->backing)->sent_regions;
        size_t offset = (size_t)(range->start - range->backing->base);
        for (size_t at = offset / UMI_REGION; at * UMI_REGION < offset + range->bytes; at++) {
            regions += !sent[at];
            sent[at] = true;
        }
    }
    change_sent(arena, regions, 0);
}

void umi_budget_forget_sent(um_arena *arena, const umi_slab *slab) {
    if (!is_lazy(arena))
        return;
    size_t regions = 0;
    for (size_t at = 0; at < slab->backing.bytes / UMI_REGION; at++)
        regions += slab->sent_regions[at];
    change_sent(arena, 0, regions);
}
