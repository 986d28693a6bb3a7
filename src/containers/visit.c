/* Holds and measures the memory that a call was given: see visit.h. */
#include "containers/visit.h"

#include "arena/state.h"
#include "arena/strict.h"

#include <stdlib.h>

typedef struct umi_further_hold {
    umi_hold hold;
    struct umi_further_hold *next;
} umi_further_hold;

um_status umi_visit_arena(umi_visit *visit, um_arena *arena) {
    if (!visit->first.arena)
        return umi_arena_hold(arena, &visit->first);
    if (visit->first.arena == arena)
        return UM_OK;
    for (const umi_further_hold *held = visit->further; held; held = held->next)
        if (arena && held->hold.arena == arena)
            return UM_OK;
    umi_further_hold *added = malloc(sizeof *added);
    if (!added)
        return UMI_FAIL_HOST_MEMORY();
    added->next = visit->further;
    visit->further = added;
    return umi_arena_hold(arena, &added->hold);
}

um_status umi_visit_to_import(umi_visit *visit, um_arena *arena) {
    UMI_TRY(umi_visit_arena(visit, arena));
    if (arena->direction == UM_DIRECTION_OUTPUT && umi_strict())
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" is output-only, so um_to_device would zero what is imported; "
                        "use another arena",
                        arena->name);
    return UM_OK;
}

um_status umi_visit_room(umi_visit *visit, const void *pointer, size_t *room) {
    uintptr_t address = (uintptr_t)pointer;
    if (address >= visit->live_start && address < visit->live_end) {
        *room = visit->live_end - address;
        return UM_OK;
    }
    /* Slabs are made of whole regions, so one answer serves all of a region outside them. */
    um_arena *arena =
        address / UMI_REGION == visit->outside_region ? NULL : umi_arena_holding(pointer);
    if (!arena) {
        visit->outside_region = address / UMI_REGION;
        *room = SIZE_MAX;
        return UM_OK;
    }
    um_status status = visit->only_measures ? UM_OK : umi_visit_arena(visit, arena);
    if (status != UM_OK)
        return UMI_FAIL(status, "out of reach: %s", um_error());
    umi_location location;
    UMI_TRY(umi_locate(pointer, &location));
    if (location.where != UMI_IN_ARENA)
        return UMI_FAIL(UM_ERROR_POINTER, "%s", umi_location_fault(&location));
    visit->live_start = address;
    visit->live_end = address + location.room;
    *room = location.room;
    return UM_OK;
}

um_status umi_visit_bytes(umi_visit *visit, const void *pointer, size_t bytes, const char *name) {
    um_arena *arena = bytes ? umi_arena_holding(pointer) : NULL;
    if (arena)
        UMI_TRY(umi_visit_arena(visit, arena));
    return pointer && !arena ? UM_OK : umi_require_readable(pointer, bytes, name);
}

void umi_visit_end(umi_visit *visit) {
    while (visit->further) {
        umi_further_hold *held = visit->further;
        visit->further = held->next;
        umi_arena_release(&held->hold);
        free(held);
    }
    umi_arena_release(&visit->first);
}
