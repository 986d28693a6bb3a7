/* What an arena remembers for library kernels: the alarm that they raise on the device, and the
 * other arenas that its row tables lead to. */
#include "state.h"

/* The word is pinned, so the host reads it with no copy, and a graph may keep its address. */
um_status umi_arena_alarm(um_arena *arena, const char ***word) {
    umi_kernel_notes *notes = &arena->kernel_notes;
    void *made = &notes->host_alarm, *none = NULL;
    if (!notes->alarm) {
        UMI_OPEN_GPU(arena);
        if (arena->home->device >= 0)
            UMI_TRY(umi_gpu_allocate_pinned(&made, sizeof notes->host_alarm));
        *(const char *_Atomic *)made = NULL;
        if (!atomic_compare_exchange_strong(&notes->alarm, &none, made) && none != made)
            umi_gpu_free_pinned(made);
    }
    *word = notes->alarm;
    return UM_OK;
}

const char *umi_alarm_take(um_arena *arena) {
    const char *_Atomic *word = arena->kernel_notes.alarm;
    return word && *word ? atomic_exchange(word, NULL) : NULL;
}

um_status umi_alarm_report(um_arena *arena) {
    const char *call = umi_alarm_take(arena);
    if (!call)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "%s left wrong results in arena \"%s\": on the device it met offsets that fall "
                    "or pass the values' end, a negative length, or an output row that is too "
                    "short; make the call with its arenas on the host to learn which",
                    call, arena->home->name);
}

um_status umi_arena_note_leads(um_arena *arena, const void *table, size_t bytes,
                               const umi_leads *leads) {
    umi_leads *known = &arena->kernel_notes.leads;
    size_t kept = 0;
    UMI_LOCK(arena);
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].from < (uintptr_t)table ||
            known->items[i].to > (uintptr_t)table + bytes)
            known->items[kept++] = known->items[i];
    known->count = kept;
    for (size_t i = 0; i < leads->count; i++)
        UMI_TRY(UMI_APPEND(known, leads->items[i]));
    return UM_OK;
}

um_status umi_arena_recall_leads(um_arena *arena, const void *table, size_t bytes,
                                 umi_leads *leads) {
    const umi_leads *known = &arena->kernel_notes.leads;
    UMI_LOCK(arena);
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].to > (uintptr_t)table &&
            known->items[i].from < (uintptr_t)table + bytes)
            UMI_TRY(UMI_APPEND(leads, known->items[i]));
    return UM_OK;
}

void umi_kernel_notes_destroy(um_arena *arena) {
    if (arena->kernel_notes.alarm && arena->home->device >= 0)
        umi_gpu_free_pinned(arena->kernel_notes.alarm);
    UMI_FREE_ITEMS(&arena->kernel_notes.leads, items);
}
