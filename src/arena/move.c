/* Moves an arena between the host and its GPU. A move that fails is undone. */
#include "arena/state.h"
#include "base/array.h"
#include "base/trace.h"

#include <stdlib.h>

um_status umi_move_run(um_arena *arena, umi_move_step *step, um_stream stream) {
    UMI_TRY(umi_arena_present(arena));
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    um_status status = umi_lock_moving(arena, true);
    if (status == UM_OK) {
        status = umi_view_end(arena);
        if (status == UM_OK)
            status = step(arena, stream);
        pthread_mutex_unlock(&arena->moving);
    }
    umi_gpu_close(&scope);
    return status;
}

static um_status refuse_capture(const um_arena *arena, um_stream stream, const char *call) {
    return arena->kind->has_gpu ? umi_gpu_refuse_capture(stream, call) : UM_OK;
}

static um_status follow(um_arena *arena, um_stream stream) {
    umi_journey_note_stream(&arena->journey, stream);
    return umi_journey_follow(arena, stream);
}

static um_status to_device(um_arena *arena, um_stream stream) {
    umi_journey *journey = &arena->journey;
    umi_stage stage = journey->stage;
    if (stage == UMI_SENT || stage == UMI_ARRIVED)
        return follow(arena, stream);
    UMI_TRY(refuse_capture(arena, stream, "a move to the device"));
    if (stage == UMI_HOME || stage == UMI_LEAVING) {
        UMI_TRY(umi_journey_clear_the_way(arena));
        umi_journey_enter(arena, UMI_LEAVING);
        journey->stream = stream;
        journey->thread = pthread_self();
        journey->several_streams = false;
        return umi_transit_send(arena, stream);
    }
    /* The event is about to be marked on this stream, so that must come after the last mark. */
    UMI_TRY(follow(arena, stream));
    umi_journey_enter(arena, UMI_UNSETTLED);
    return umi_transit_resume(arena, true, stream);
}

um_status umi_arena_send(um_arena *arena, um_stream stream, bool *moved) {
    *moved = false;
    UMI_TRY(umi_arena_present(arena));
    umi_hold visit;
    if (umi_door_try(arena, UMI_DEVICE_DOOR, &visit)) {
        bool stays = arena->journey.stage != UMI_RETURNING;
        um_status status = stays ? follow(arena, stream) : UM_OK;
        umi_arena_release(&visit);
        if (stays)
            return status;
    }
    bool was_home = !arena->on_device;
    UMI_TRY(umi_move_run(arena, to_device, stream));
    *moved = was_home;
    return UM_OK;
}

um_status um_to_device(um_arena *arena, um_stream stream) {
    bool moved = false;
    return umi_arena_send(arena, stream, &moved);
}

static bool is_only_stream(const umi_journey *journey, um_stream stream) {
    return !journey->several_streams && umi_journey_is_first_stream(journey, stream);
}

/* After a failed return the device keeps the data, and work on it may go on. */
static um_status stay_on_device(um_arena *arena, um_status failure, um_stream stream) {
    arena->journey.several_streams = true;
    umi_errors_mute();
    if (arena->journey.stage == UMI_UNSETTLED)
        (void)umi_transit_resume(arena, false, stream);
    umi_errors_unmute();
    return failure;
}

static um_status end_fetch(um_arena *arena, um_status status, umi_ranges *ranges,
                           um_stream stream) {
    pthread_mutex_lock(&arena->lock);
    arena->stats.bytes_to_host += status == UM_OK ? umi_ranges_bytes(ranges) : 0;
    pthread_mutex_unlock(&arena->lock);
    UMI_FREE_ITEMS(ranges, items);
    return status == UM_OK ? UM_OK : stay_on_device(arena, status, stream);
}

static um_status start_to_host(um_arena *arena, um_stream stream) {
    UMI_TRY(refuse_capture(arena, stream, "um_start_to_host"));
    umi_stage stage = arena->journey.stage;
    if (stage != UMI_SENT && stage != UMI_ARRIVED)
        return UM_OK;
    UMI_TRY(umi_journey_follow(arena, stream));
    UMI_TRY(umi_journey_clear_the_way(arena));
    /* Only a wait can tell that other streams are done, so then um_to_host does all of it. */
    if (!is_only_stream(&arena->journey, stream)) {
        umi_journey_reopen(arena);
        return UM_OK;
    }
    umi_journey_enter(arena, UMI_UNSETTLED);
    umi_ranges ranges = {0};
    um_status status = umi_transit_plan_return(arena, &ranges);
    umi_trace_begin("start_to_host", arena->name, umi_ranges_bytes(&ranges));
    if (status == UM_OK)
        status = umi_transit_fetch(arena, &ranges, stream);
    umi_trace_end();
    UMI_TRY(end_fetch(arena, status, &ranges, stream));
    umi_journey_enter(arena, UMI_RETURNING);
    return UM_OK;
}

um_status um_start_to_host(um_arena *arena, um_stream stream) {
    return umi_move_run(arena, start_to_host, stream);
}

/* Keeps other calls out, and returns the stage that the arena was in. */
static umi_stage begin_return(um_arena *arena) {
    return umi_journey_enter(arena,
                             arena->journey.stage == UMI_LEAVING ? UMI_LEAVING : UMI_UNSETTLED);
}

static um_status bring_back(um_arena *arena, const umi_ranges *ranges, um_stream stream) {
    /* Remapping is no fence, so the kernels must have ended first. */
    if (arena->kind->has_gpu)
        UMI_TRY(is_only_stream(&arena->journey, stream) ? umi_gpu_wait_stream(stream)
                                                        : umi_transit_drain(arena));
    UMI_TRY(umi_transit_fetch(arena, ranges, stream));
    return umi_transit_land(arena, stream);
}

static um_status to_host(um_arena *arena, um_stream stream) {
    UMI_TRY(refuse_capture(arena, stream, "um_to_host"));
    if (arena->journey.stage == UMI_HOME)
        return arena->kind->has_gpu ? umi_gpu_wait_stream(stream) : UM_OK;
    UMI_TRY(umi_journey_clear_the_way(arena));
    umi_stage left = begin_return(arena);
    umi_ranges ranges = {0};
    bool has_the_data = left == UMI_LEAVING || left == UMI_RETURNING;
    um_status status = has_the_data ? UM_OK : umi_transit_plan_return(arena, &ranges);
    umi_trace_begin("to_host", arena->name, umi_ranges_bytes(&ranges));
    if (status == UM_OK)
        status = bring_back(arena, &ranges, stream);
    umi_trace_end();
    UMI_TRY(end_fetch(arena, status, &ranges, stream));
    umi_advice_return(arena);
    umi_journey_enter(arena, UMI_HOME);
    return UM_OK;
}

um_status um_to_host(um_arena *arena, um_stream stream) {
    return umi_move_run(arena, to_host, stream);
}

/* The pins are tested under the lock, under which they are taken. */
static um_status clear(um_arena *arena) {
    pthread_mutex_lock(&arena->lock);
    um_status status = UM_OK;
    if (arena->pins > 1)
        status = UMI_FAIL(UM_ERROR_ARGUMENT,
                          "arena \"%s\" cannot be reset while a clone in another arena borrows "
                          "from it; free that first",
                          arena->name);
    else
        umi_allocations_clear(arena);
    pthread_mutex_unlock(&arena->lock);
    return status;
}

static um_status reset(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_journey_clear_the_way(arena));
    um_status status = umi_transit_drain(arena);
    if (status != UM_OK || arena->journey.stage == UMI_HOME) {
        status = status == UM_OK ? clear(arena) : status;
        umi_journey_reopen(arena);
        return status;
    }
    begin_return(arena);
    status = umi_transit_land(arena, stream);
    if (status == UM_OK)
        status = clear(arena);
    if (status != UM_OK)
        return stay_on_device(arena, status, stream);
    umi_advice_return(arena);
    umi_journey_enter(arena, UMI_HOME);
    return UM_OK;
}

um_status um_arena_reset(um_arena *arena) {
    return umi_move_run(arena, reset, NULL);
}
