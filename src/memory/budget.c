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

enum { ACCOUNTS = 256 }; /* CUDA shows fewer devices */

typedef struct account {
    size_t claimed, sent, total;
} account;

static account *account_of(const umi_memory *memory) {
    static account accounts[ACCOUNTS];
    return &accounts[memory->home.device % ACCOUNTS];
}

static bool is_accounted(const umi_memory *memory) {
    return memory->kind->charge == UMI_CHARGED_ON_USE ||
           (memory->kind->charge == UMI_CHARGED_AT_ONCE && memory->integrated);
}

static size_t charge_for(const umi_memory *memory, size_t bytes) {
    return memory->kind->has_twin ? 2 * bytes : bytes;
}

static um_status measure_room(const umi_memory *memory, size_t *room) {
    umi_gpu_capacity capacity;
    UMI_TRY(umi_gpu_current_capacity(&capacity));
    size_t usable = account_of(memory)->total = capacity.total_bytes;
    if (!memory->integrated)
        usable = umi_min(usable, capacity.free_bytes + account_of(memory)->sent);
    *room = usable - umi_min(usable, account_of(memory)->claimed);
    return UM_OK;
}

um_status umi_budget_claim(const umi_memory *memory, size_t least, size_t *bytes) {
    if (memory->kind->charge == UMI_CHARGED_NEVER)
        return UM_OK;
    size_t room = SIZE_MAX;
    umi_global_lock(UMI_BUDGET_LOCK);
    um_status status = memory->oversubscribes ? UM_OK : measure_room(memory, &room);
    if (status == UM_OK && charge_for(memory, least) > room)
        status =
            UMI_FAIL(UM_ERROR_MEMORY,
                     "arena \"%s\" needs %zu more bytes, but GPU %d has %zu free once this "
                     "process's arenas are counted; free some, %s",
                     memory->home.name, charge_for(memory, least), memory->home.device, room,
                     memory->kind->charge == UMI_CHARGED_ON_USE ? "or set the oversubscribe option"
                                                                : "or use pinned memory");
    if (status == UM_OK) {
        *bytes =
            umi_max(least, umi_min(*bytes, room / charge_for(memory, 2) & ~(UMI_SLAB_UNIT - 1)));
        account_of(memory)->claimed += is_accounted(memory) ? charge_for(memory, *bytes) : 0;
    }
    umi_global_unlock(UMI_BUDGET_LOCK);
    return status;
}

size_t umi_budget_total(const umi_memory *memory) {
    umi_global_lock(UMI_BUDGET_LOCK);
    const size_t total = account_of(memory)->total;
    umi_global_unlock(UMI_BUDGET_LOCK);
    return umi_min(total ? total : SIZE_MAX, umi_installed_bytes());
}

static void end_claim(const umi_backing *backing) {
    if (!is_accounted(backing->memory))
        return;
    account *own = account_of(backing->memory);
    umi_global_lock(UMI_BUDGET_LOCK);
    assert(charge_for(backing->memory, backing->bytes) <= own->claimed);
    own->claimed -= charge_for(backing->memory, backing->bytes);
    for (size_t at = 0; backing->sent_regions && at < backing->bytes / UMI_REGION; at++)
        own->sent -= backing->sent_regions[at] ? UMI_REGION : 0;
    umi_global_unlock(UMI_BUDGET_LOCK);
}

void umi_backing_forget(const umi_backing *backing) {
    end_claim(backing);
    free(backing->page_advice);
}

size_t umi_budget_note_sent(const umi_memory *memory, const umi_ranges *ranges) {
    size_t fresh = 0;
    if (memory->kind->charge != UMI_CHARGED_ON_USE)
        return 0;
    umi_global_lock(UMI_BUDGET_LOCK);
    for (size_t i = 0; i < ranges->count; i++) {
        const umi_range *range = &ranges->items[i];
        bool *sent = range->backing->sent_regions;
        const size_t first = (size_t)(range->start - range->backing->base);
        const size_t end = first + range->bytes;
        for (size_t at = first / UMI_REGION; at * UMI_REGION < end; at++) {
            if (sent[at])
                continue;
            fresh += umi_min(end, (at + 1) * UMI_REGION) - umi_max(first, at * UMI_REGION);
            account_of(memory)->sent += UMI_REGION;
            sent[at] = true;
        }
    }
    umi_global_unlock(UMI_BUDGET_LOCK);
    return fresh;
}
