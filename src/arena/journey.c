/* Every change of an arena's stage.
 *
 *   HOME -> LEAVING -> SENT -> ARRIVED -> UNSETTLED -> HOME
 *                                           |   ^
 *                                           v   |
 *                                    RETURNING, SHOWN
 *
 * Calls that use an arena's memory first enter the door of its stage: see holds.c. A change of
 * stage closes that door, waits until those inside have left, and opens the next stage's.
 *
 * A move works in LEAVING or UNSETTLED, where no other call is let in. It stays there only if it
 * failed and could not be undone either. */
#include "arena/journey.h"

#include "arena/owners.h"
#include "arena/runs.h"
#include "arena/strict.h"

#include <assert.h>

#define TO(stage) (1U << (stage))
#define NO_DOOR UMI_DOORS

static const struct {
    umi_door_name door;
    unsigned next; /* the stages that may follow */
} stages[UMI_STAGES] = {
    [UMI_HOME] = {UMI_HOST_DOOR, TO(UMI_LEAVING)},
    [UMI_LEAVING] = {NO_DOOR, TO(UMI_SENT) | TO(UMI_HOME)},
    [UMI_SENT] = {UMI_DEVICE_DOOR, TO(UMI_ARRIVED) | TO(UMI_UNSETTLED)},
    [UMI_ARRIVED] = {UMI_DEVICE_DOOR, TO(UMI_UNSETTLED)},
    [UMI_RETURNING] = {UMI_DEVICE_DOOR, TO(UMI_SENT) | TO(UMI_UNSETTLED)},
    [UMI_UNSETTLED] = {NO_DOOR, TO(UMI_HOME) | TO(UMI_SENT) | TO(UMI_RETURNING) | TO(UMI_SHOWN)},
    [UMI_SHOWN] = {UMI_VIEW_DOOR, TO(UMI_UNSETTLED)}};

/* The load is spelled out because GCC 12 reads an atomic subscript as a plain variable. */
static umi_door_name current_door(const um_arena *arena) {
    return stages[atomic_load(&arena->journey.stage)].door;
}

static void leave_the_host(um_arena *arena) {
    pthread_mutex_lock(&arena->lock);
    umi_lanes_pause(arena);
    umi_containers_depart(arena);
    arena->on_device = true;
    pthread_mutex_unlock(&arena->lock);
}

static void come_home(um_arena *arena) {
    pthread_mutex_lock(&arena->lock);
    arena->on_device = false;
    umi_late_frees_run(arena);
    umi_lanes_resume(arena);
    pthread_mutex_unlock(&arena->lock);
}

umi_stage umi_journey_enter(um_arena *arena, umi_stage next) {
    umi_door_name closed = current_door(arena), opened = stages[next].door;
    if (closed != NO_DOOR)
        umi_door_close(arena, closed);
    umi_stage left = atomic_exchange(&arena->journey.stage, next);
    assert(stages[left].next & TO(next) || (left == next && opened == NO_DOOR));
    if (left == UMI_HOME)
        leave_the_host(arena);
    if (next == UMI_HOME)
        come_home(arena);
    if (arena->strict && (closed == UMI_DEVICE_DOOR) != (opened == UMI_DEVICE_DOOR))
        umi_strict_guard(arena, opened == UMI_DEVICE_DOOR);
    if (opened != NO_DOOR)
        umi_door_open(arena, opened);
    return left;
}

void umi_journey_reopen(um_arena *arena) {
    umi_door_name door = current_door(arena);
    if (door != NO_DOOR)
        umi_door_open(arena, door);
}

um_status umi_journey_clear_the_way(um_arena *arena) {
    umi_door_name door = current_door(arena);
    if (door != NO_DOOR)
        umi_door_close(arena, door);
    um_status status = umi_loans_permit_move(arena);
    if (status != UM_OK)
        umi_journey_reopen(arena);
    return status;
}

/* Calls inside the device's door make the two transitions that keep it open. */
static void pass(umi_journey *journey, umi_stage from, umi_stage to) {
    assert(stages[from].next & TO(to) && stages[from].door == stages[to].door);
    atomic_compare_exchange_strong(&journey->stage, &from, to);
}

void umi_journey_note_write(umi_journey *journey) {
    pass(journey, UMI_RETURNING, UMI_SENT);
}

/* Every thread has its own stream behind the per-thread handle. */
bool umi_journey_is_first_stream(const umi_journey *journey, um_stream stream) {
    const uintptr_t per_thread = 2;
    return stream == journey->stream &&
           ((uintptr_t)stream != per_thread || pthread_equal(journey->thread, pthread_self()));
}

void umi_journey_note_stream(umi_journey *journey, um_stream stream) {
    if (!journey->several_streams && !umi_journey_is_first_stream(journey, stream))
        journey->several_streams = true;
}

um_status umi_journey_await(um_arena *arena) {
    if (arena->journey.stage != UMI_ARRIVED)
        UMI_TRY(umi_gpu_wait_event(arena->journey.arrival));
    pass(&arena->journey, UMI_SENT, UMI_ARRIVED);
    return UM_OK;
}

static um_status follow(um_arena *arena, um_stream stream) {
    bool arrived = false, capturing = false;
    UMI_TRY(umi_gpu_has_happened(arena->journey.arrival, &arrived));
    if (arrived) {
        pass(&arena->journey, UMI_SENT, UMI_ARRIVED);
        return UM_OK;
    }
    /* A graph cannot follow an event from outside its capture, so the host waits in its place.
     * A stream's handle may be reused, so even the first stream follows the event. */
    UMI_TRY(umi_gpu_capturing(stream, &capturing));
    return capturing ? umi_journey_await(arena) : umi_gpu_follow(stream, arena->journey.arrival);
}

um_status umi_journey_follow(um_arena *arena, um_stream stream) {
    if (!arena->kind->has_gpu || arena->journey.stage == UMI_ARRIVED)
        return UM_OK;
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    um_status status = follow(arena, stream);
    umi_gpu_close(&scope);
    return status;
}
