/* Lets the host read a whole arena that is on the device, for a walk that follows its pointers.
 * The data makes a round trip, but the arena counts as on the device throughout. */
#include "arena/state.h"
#include "base/array.h"
#include "base/trace.h"

#include <stdlib.h>

/* It waits, so that work on any stream may follow as if there had been no view. */
static um_status put_back(um_arena *arena) {
    UMI_TRY(umi_transit_resume(arena, true, NULL));
    return arena->kind->has_gpu ? umi_journey_await(arena) : UM_OK;
}

um_status umi_view_end(um_arena *arena) {
    if (arena->journey.stage != UMI_SHOWN)
        return UM_OK;
    umi_journey_enter(arena, UMI_UNSETTLED);
    um_status status = put_back(arena);
    if (status != UM_OK) /* copies may be pending on the default stream */
        arena->journey.several_streams = true;
    return status;
}

static um_status bring_into_view(um_arena *arena) {
    UMI_TRY(umi_transit_drain(arena));
    umi_ranges ranges = {0};
    um_status status = umi_transit_plan_return(arena, &ranges);
    if (status == UM_OK)
        status = umi_transit_fetch(arena, &ranges, NULL);
    UMI_FREE_ITEMS(&ranges, items);
    return status == UM_OK ? umi_transit_land(arena, NULL) : status;
}

static um_status begin_view(um_arena *arena) {
    umi_stage stage = arena->journey.stage;
    if (stage == UMI_HOME || stage == UMI_SHOWN)
        return UM_OK;
    if (stage == UMI_LEAVING)
        return umi_fail_on_device(arena);
    if (arena->kind->has_gpu)
        UMI_TRY(umi_gpu_refuse_capture(NULL, "a check of an arena that is on the device"));
    umi_journey_enter(arena, UMI_UNSETTLED);
    um_status status = bring_into_view(arena);
    if (status == UM_OK) {
        umi_journey_enter(arena, UMI_SHOWN);
    } else {
        umi_errors_mute();
        (void)put_back(arena);
        umi_errors_unmute();
    }
    return status;
}

/* The last to leave puts the arena back, unless a move has done so. */
static um_status end_unused_view(um_arena *arena) {
    return arena->journey.doors[UMI_VIEW_DOOR].inside ? UM_OK : umi_view_end(arena);
}

static bool enter(um_arena *arena, umi_hold *view) {
    return umi_door_try(arena, UMI_HOST_DOOR, view) || umi_door_try(arena, UMI_VIEW_DOOR, view);
}

um_status umi_arena_show(um_arena *arena, umi_hold *view) {
    *view = (umi_hold){0};
    UMI_TRY(umi_arena_present(arena));
    if (umi_door_try(arena, UMI_HOST_DOOR, view))
        return UM_OK;
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    um_status status = umi_lock_moving(arena, false);
    if (status == UM_OK) {
        umi_trace_begin("show", arena->name, 0);
        status = begin_view(arena);
        if (status == UM_OK && !enter(arena, view))
            status = umi_fail_on_device(arena);
        umi_trace_end();
        pthread_mutex_unlock(&arena->moving);
    }
    umi_gpu_close(&scope);
    return status;
}

um_status umi_arena_hide(umi_hold *view) {
    um_arena *arena = view->arena;
    bool was_shown = arena && view->door == &arena->journey.doors[UMI_VIEW_DOOR];
    umi_arena_release(view);
    if (!was_shown)
        return UM_OK;
    /* If the lock is not to be had, a move is waiting, and that ends the view. */
    umi_errors_mute();
    bool locked = umi_lock_moving(arena, false) == UM_OK;
    umi_errors_unmute();
    if (!locked)
        return UM_OK;
    umi_gpu_scope scope;
    um_status status = umi_gpu_open(arena->home.device, &scope);
    if (status == UM_OK) {
        status = end_unused_view(arena);
        umi_gpu_close(&scope);
    }
    pthread_mutex_unlock(&arena->moving);
    return status;
}
