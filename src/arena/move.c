/* Moves an arena between the host and its GPU. A move that fails is undone. */
#include "arena/owners.h"
#include "arena/state.h"
#include "base/trace.h"

#include <stdlib.h>

/* A gap this small is cheaper to move than to skip with another call. */
#define BRIDGED_GAP ((size_t)1 << 20)

typedef enum selection { EVERYTHING, STRUCTURE, VALUES } selection;

static size_t used_bytes(const umi_span *span) {
    return span->slot_bytes && !span->live_slots ? 0 : umi_round_up(span->used, 16);
}

static um_status collect(const um_arena *arena, selection wanted, umi_ranges *ranges) {
    for (size_t i = 0; i < arena->index.count; i++) {
        umi_slab *slab = arena->index.slabs[i];
        size_t gap = 0;
        for (const umi_span *span = slab->owners[0]; span; span = umi_span_after(span)) {
            if (used_bytes(span) == 0)
                continue;
            bool taken = wanted == EVERYTHING || umi_holds_values(span->role) == (wanted == VALUES);
            if (taken)
                UMI_TRY(umi_ranges_add(
                    ranges, (umi_range){&slab->backing, span->start, used_bytes(span)}, gap));
            gap = taken ? BRIDGED_GAP : 0; /* never bridge a span that was left out */
        }
    }
    return UM_OK;
}

static um_status hand_over(um_arena *arena, umi_side to, um_stream stream) {
    for (size_t i = 0; arena->kind->hand_over && i < arena->index.count; i++)
        UMI_TRY(arena->kind->hand_over(&arena->home, &arena->index.slabs[i]->backing, to, stream));
    return UM_OK;
}

static um_status start_copies(um_arena *arena, const umi_ranges *ranges, umi_side to,
                              um_stream stream) {
    return arena->kind->copy && ranges->count
               ? arena->kind->copy(&arena->home, ranges->items, ranges->count, to, stream)
               : UM_OK;
}

static void count_copies(um_arena *arena, const umi_ranges *ranges, uint64_t *counter) {
    pthread_mutex_lock(&arena->lock);
    *counter += arena->kind->copy ? umi_ranges_bytes(ranges) : 0;
    pthread_mutex_unlock(&arena->lock);
}

static bool has_gpu(const um_arena *arena) {
    return arena->home.device >= 0;
}

static um_status wait_for(const um_arena *arena, um_stream stream) {
    return has_gpu(arena) ? umi_gpu_wait_stream(stream) : UM_OK;
}

um_status umi_move_drain(const um_arena *arena) {
    return has_gpu(arena) ? umi_gpu_wait_device() : UM_OK;
}

/* Every thread has its own stream behind the per-thread handle. */
static bool is_first_stream(const umi_journey *journey, um_stream stream) {
    const uintptr_t per_thread = 2;
    return stream == journey->stream &&
           ((uintptr_t)stream != per_thread || pthread_equal(journey->thread, pthread_self()));
}

static void set_on_device(um_arena *arena, bool on_device) {
    if (on_device)
        umi_holds_close(arena);
    pthread_mutex_lock(&arena->lock);
    if (on_device && !arena->on_device)
        umi_containers_depart(arena);
    arena->on_device = on_device;
    pthread_mutex_unlock(&arena->lock);
    if (!on_device)
        umi_holds_open(arena);
}

/* Gives the slabs to the host, after any copies that were started. */
static um_status land(um_arena *arena, um_stream stream) {
    UMI_TRY(wait_for(arena, stream));
    arena->journey.settled = false;
    UMI_TRY(hand_over(arena, UMI_HOST, stream));
    UMI_TRY(wait_for(arena, stream));
    arena->journey.device_is_newer = arena->journey.several_streams = false;
    return UM_OK;
}

static um_status settle(um_arena *arena, const umi_ranges *zeroed, um_stream stream) {
    UMI_TRY(hand_over(arena, UMI_DEVICE, stream));
    for (size_t i = 0; zeroed && i < zeroed->count; i++)
        UMI_TRY(arena->kind->zero(&arena->home, &zeroed->items[i], stream));
    if (has_gpu(arena))
        UMI_TRY(umi_gpu_mark(&arena->journey.arrival, stream));
    arena->journey.settled = arena->journey.device_is_newer = true;
    return UM_OK;
}

static um_status send(um_arena *arena, um_stream stream) {
    bool output = arena->direction == UM_DIRECTION_OUTPUT;
    umi_ranges sent = {0}, zeroed = {0};
    um_status status = collect(arena, output ? STRUCTURE : EVERYTHING, &sent);
    if (status == UM_OK && output)
        status = collect(arena, VALUES, &zeroed);
    umi_trace_begin("to_device", arena->name, umi_ranges_bytes(&sent));
    if (status == UM_OK)
        status = start_copies(arena, &sent, UMI_DEVICE, stream);
    if (status == UM_OK)
        status = settle(arena, &zeroed, stream);
    umi_trace_end();
    if (status == UM_OK) {
        count_copies(arena, &sent, &arena->stats.bytes_to_device);
        umi_budget_set_resident(arena, umi_ranges_bytes(&sent) + umi_ranges_bytes(&zeroed));
    }
    free(sent.items);
    free(zeroed.items);
    return status;
}

/* The host's data is whole, and stays usable even after a crash, which fails every call here but
 * leaves nothing running. Only a mirror that still shows the device is out of reach. */
static void turn_back(um_arena *arena, um_stream stream) {
    (void)wait_for(arena, stream);
    um_status status = hand_over(arena, UMI_HOST, stream);
    (void)wait_for(arena, stream);
    set_on_device(arena, status != UM_OK && arena->kind->has_two_copies);
}

static um_status to_device(um_arena *arena, um_stream stream) {
    umi_journey *journey = &arena->journey;
    if (journey->device_is_newer) {
        bool same_stream = is_first_stream(journey, stream);
        journey->several_streams |= !same_stream;
        if (!journey->settled)
            return settle(arena, NULL, stream);
        /* A stream's handle may be reused, so even the same one follows the event. */
        return has_gpu(arena) ? umi_gpu_follow(stream, journey->arrival) : UM_OK;
    }
    journey->stream = stream;
    journey->thread = pthread_self();
    set_on_device(arena, true);
    um_status status = send(arena, stream);
    if (status != UM_OK)
        turn_back(arena, stream);
    return status;
}

static um_status fetch(um_arena *arena, um_stream stream) {
    umi_ranges fetched = {0};
    bool brings_data = arena->journey.device_is_newer && arena->direction != UM_DIRECTION_INPUT;
    um_status status = brings_data ? collect(arena, EVERYTHING, &fetched) : UM_OK;
    umi_trace_begin("to_host", arena->name, umi_ranges_bytes(&fetched));
    /* Remapping is no fence, so the kernels must have ended first. */
    bool one_stream = !arena->journey.several_streams && is_first_stream(&arena->journey, stream);
    if (status == UM_OK)
        status = one_stream ? wait_for(arena, stream) : umi_move_drain(arena);
    if (status == UM_OK)
        status = start_copies(arena, &fetched, UMI_HOST, stream);
    if (status == UM_OK)
        status = land(arena, stream);
    umi_trace_end();
    if (status == UM_OK && brings_data) {
        count_copies(arena, &fetched, &arena->stats.bytes_to_host);
        umi_budget_set_resident(arena, 0);
    }
    free(fetched.items);
    return status;
}

/* After a failed return the device keeps the data, and work on it may go on. */
static void stay_on_device(um_arena *arena, um_stream stream) {
    arena->journey.several_streams = true;
    if (arena->journey.device_is_newer && !arena->journey.settled)
        (void)settle(arena, NULL, stream);
}

static um_status to_host(um_arena *arena, um_stream stream) {
    if (!arena->on_device)
        return wait_for(arena, stream);
    um_status status = fetch(arena, stream);
    if (status == UM_OK)
        set_on_device(arena, false);
    else
        stay_on_device(arena, stream);
    return status;
}

static um_status reset(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_move_drain(arena));
    um_status status = arena->on_device ? land(arena, stream) : UM_OK;
    if (status != UM_OK) {
        stay_on_device(arena, stream);
        return status;
    }
    umi_holds_close(arena);
    pthread_mutex_lock(&arena->lock);
    umi_blocks_clear(arena);
    pthread_mutex_unlock(&arena->lock);
    set_on_device(arena, false);
    return UM_OK;
}

static um_status on_its_device(um_arena *arena, um_status (*step)(um_arena *, um_stream),
                               um_stream stream) {
    UMI_TRY(umi_arena_present(arena));
    UMI_TRY(umi_holds_permit_move(arena));
    int previous = -1;
    UMI_TRY(umi_gpu_enter(arena->home.device, &previous));
    pthread_mutex_lock(&arena->moving);
    um_status status = step(arena, stream);
    pthread_mutex_unlock(&arena->moving);
    umi_gpu_leave(previous);
    return status;
}

um_status um_to_device(um_arena *arena, um_stream stream) {
    return on_its_device(arena, to_device, stream);
}

um_status um_to_host(um_arena *arena, um_stream stream) {
    return on_its_device(arena, to_host, stream);
}

um_status um_arena_reset(um_arena *arena) {
    return on_its_device(arena, reset, NULL);
}
