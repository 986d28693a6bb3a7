/* The steps that moves are made of: what to copy, and handing the slabs from side to side. */
#include "arena/state.h"
#include "base/array.h"
#include "base/trace.h"

#include <assert.h>
#include <stdlib.h>

/* A gap this small is cheaper to move than to skip with another call. */
#define BRIDGED_GAP ((size_t)1 << 20)

typedef enum selection { EVERYTHING, STRUCTURE, VALUES } selection;

static size_t used_bytes(const umi_span *span) {
    return span->slot_bytes && !span->live_slots ? 0 : umi_round_up(span->used, 16);
}

static um_status collect(const um_arena *arena, selection wanted, umi_ranges *ranges) {
    assert(arena->on_device);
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

um_status umi_transit_plan_return(const um_arena *arena, umi_ranges *ranges) {
    bool returns_data = arena->kind->copy && arena->direction != UM_DIRECTION_INPUT;
    return returns_data ? collect(arena, EVERYTHING, ranges) : UM_OK;
}

static um_status wait_for(const um_arena *arena, um_stream stream) {
    return arena->kind->has_gpu ? umi_gpu_wait_stream(stream) : UM_OK;
}

um_status umi_transit_drain(const um_arena *arena) {
    if (!arena->kind->has_gpu)
        return UM_OK;
    UMI_TRY(umi_gpu_refuse_capture(NULL, "a call that waits for the whole GPU"));
    return umi_gpu_wait_device();
}

static um_status settle(um_arena *arena, const umi_ranges *zeroed, um_stream stream) {
    UMI_TRY(hand_over(arena, UMI_DEVICE, stream));
    for (size_t i = 0; i < zeroed->count; i++)
        UMI_TRY(arena->kind->zero(&arena->home, &zeroed->items[i], stream));
    if (arena->kind->has_gpu)
        UMI_TRY(umi_gpu_mark(&arena->journey.arrival, stream));
    umi_journey_enter(arena, UMI_SENT);
    return UM_OK;
}

/* The host's data is whole, and stays usable even after a crash, which fails every call here but
 * leaves nothing running. Only a mirror that still shows the device is out of reach. */
static void turn_back(um_arena *arena, um_stream stream) {
    (void)wait_for(arena, stream);
    um_status status = hand_over(arena, UMI_HOST, stream);
    (void)wait_for(arena, stream);
    umi_advice_return(arena);
    if (status == UM_OK || !arena->kind->has_two_copies)
        umi_journey_enter(arena, UMI_HOME);
}

um_status umi_transit_send(um_arena *arena, um_stream stream) {
    assert(arena->journey.stage == UMI_LEAVING);
    bool output = arena->direction == UM_DIRECTION_OUTPUT;
    umi_ranges sent = {0}, zeroed = {0};
    um_status status = collect(arena, output ? STRUCTURE : EVERYTHING, &sent);
    if (status == UM_OK && output)
        status = collect(arena, VALUES, &zeroed);
    umi_trace_begin("to_device", arena->name, umi_ranges_bytes(&sent));
    umi_advice_depart(arena);
    if (status == UM_OK)
        status = start_copies(arena, &sent, UMI_DEVICE, stream);
    if (status == UM_OK)
        status = settle(arena, &zeroed, stream);
    if (status == UM_OK) {
        pthread_mutex_lock(&arena->lock);
        arena->stats.bytes_to_device += arena->kind->copy ? umi_ranges_bytes(&sent) : 0;
        umi_budget_note_sent(arena, &sent);
        umi_budget_note_sent(arena, &zeroed);
        pthread_mutex_unlock(&arena->lock);
    } else {
        turn_back(arena, stream);
    }
    umi_trace_end();
    UMI_FREE_ITEMS(&sent, items);
    UMI_FREE_ITEMS(&zeroed, items);
    return status;
}

um_status umi_transit_fetch(um_arena *arena, const umi_ranges *ranges, um_stream stream) {
    assert(arena->journey.stage == UMI_UNSETTLED || ranges->count == 0);
    return start_copies(arena, ranges, UMI_HOST, stream);
}

um_status umi_transit_land(um_arena *arena, um_stream stream) {
    UMI_TRY(wait_for(arena, stream));
    UMI_TRY(hand_over(arena, UMI_HOST, stream));
    return wait_for(arena, stream);
}

um_status umi_transit_resume(um_arena *arena, bool fetched, um_stream stream) {
    assert(arena->journey.stage == UMI_UNSETTLED);
    /* A mirror's device copy is as it was, but pages that migrate have left. */
    umi_ranges left = {0};
    um_status status =
        fetched && !arena->kind->has_two_copies ? umi_transit_plan_return(arena, &left) : UM_OK;
    if (status == UM_OK)
        status = start_copies(arena, &left, UMI_DEVICE, stream);
    UMI_FREE_ITEMS(&left, items);
    return status == UM_OK ? settle(arena, &(umi_ranges){0}, stream) : status;
}
