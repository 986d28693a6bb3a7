/* Keeps arenas within their GPU's memory.
 *
 * CUDA counts a managed page only once it has been on the GPU, and then until its backing is freed:
 * the driver keeps the room when the page returns to the host. So each GPU's account has all such
 * backings, and the part of them that CUDA counts already.
 *
 * An integrated GPU shares the system's memory, and reports the file cache as not free. There the
 * account has every backing, and is compared with the total. */
#include "kind.h"

#include <assert.h>
#include <stdlib.h>

typedef struct umi_account {
    size_t claimed, sent, total;
} umi_account;

static umi_account accounts[UMI_MOST_GPUS];

static size_t charge_for(const umi_kind *kind, size_t bytes) {
    return kind->has_twin ? 2 * bytes : bytes;
}

static um_status measure_room(const umi_memory *memory, umi_account *account, size_t *room) {
    umi_gpu_capacity capacity;
    UMI_TRY(umi_gpu_current_capacity(&capacity));
    size_t usable = account->total = capacity.total_bytes;
    if (!memory->gpu.integrated)
        usable = umi_min(usable, capacity.free_bytes + account->sent);
    *room = usable - umi_min(usable, account->claimed);
    return UM_OK;
}

um_status umi_budget_claim(umi_backing *backing, size_t least) {
    const umi_memory *memory = backing->memory;
    const umi_kind *kind = backing->kind;
    if (kind->charge == UMI_CHARGED_NEVER)
        return UM_OK;
    UMI_GLOBAL_LOCK(UMI_BUDGET_LOCK);
    umi_account *account = &accounts[backing->device % UMI_MOST_GPUS];
    size_t room = SIZE_MAX;
    if (!memory->oversubscribes)
        UMI_TRY(measure_room(memory, account, &room));
    if (charge_for(kind, least) > room)
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "arena \"%s\" needs %zu more bytes, but GPU %d has %zu free once this "
                        "process's arenas are counted; free some, %s",
                        memory->home.name, charge_for(kind, least), backing->device, room,
                        kind->charge == UMI_CHARGED_ON_USE ? "or set the oversubscribe option"
                                                           : "or use pinned memory");
    /* What it can do without takes no more than half of the room. */
    const size_t half = room / charge_for(kind, 2) & ~(UMI_SLAB_UNIT - 1);
    backing->bytes = umi_max(least, umi_min(backing->bytes, half));
    if (kind->charge == UMI_CHARGED_ON_USE || memory->gpu.integrated) {
        backing->account = account;
        account->claimed += charge_for(kind, backing->bytes);
    }
    return UM_OK;
}

void umi_backing_destroy(umi_backing *backing) {
    umi_account *account = backing->account;
    umi_gpu_destroy_event(backing->prefetched);
    if (backing->state || backing->allocation)
        backing->kind->release(backing);
    if (account) {
        UMI_GLOBAL_LOCK(UMI_BUDGET_LOCK);
        assert(charge_for(backing->kind, backing->bytes) <= account->claimed);
        account->claimed -= charge_for(backing->kind, backing->bytes);
        for (size_t at = 0; backing->sent_regions && at < backing->bytes / UMI_REGION; at++)
            account->sent -= backing->sent_regions[at] ? UMI_REGION : 0;
    }
    free(backing->state);
}

size_t umi_budget_total(int device) {
    UMI_GLOBAL_LOCK(UMI_BUDGET_LOCK);
    const size_t total = accounts[device % UMI_MOST_GPUS].total;
    return umi_min(total ? total : SIZE_MAX, umi_installed_bytes());
}

size_t umi_budget_note_sent(const umi_ranges *ranges) {
    size_t fresh = 0;
    if (!ranges->count || !ranges->items->backing->sent_regions)
        return 0;
    UMI_GLOBAL_LOCK(UMI_BUDGET_LOCK);
    for (const umi_range *range = ranges->items; range < ranges->items + ranges->count; range++) {
        const umi_backing *backing = range->backing;
        const size_t first = (size_t)(range->start - backing->base), end = first + range->bytes;
        for (size_t at = first / UMI_REGION; at * UMI_REGION < end; at++) {
            if (backing->sent_regions[at])
                continue;
            fresh += umi_min(end, (at + 1) * UMI_REGION) - umi_max(first, at * UMI_REGION);
            backing->account->sent += UMI_REGION;
            backing->sent_regions[at] = true;
        }
    }
    return fresh;
}
