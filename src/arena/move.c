/* Everything that has an arena to itself: moves, the showing of an arena that is on the device,
 * resets and trims. A move that fails is undone. */
#include "state.h"

#include <stdlib.h>

/* A gap this small is cheaper to move than to skip with another call. */
#define BRIDGED_GAP ((size_t)1 << 20)

static bool is_values(umi_role role) {
    return umi_roles[role].holds_values;
}

static bool is_structure(umi_role role) {
    return !is_values(role);
}

/* No allocation comes or goes while the arena is away, so this needs no lock then. */
static um_status list(const um_arena *arena, umi_role_test *wanted, umi_ranges *ranges) {
    return umi_alloc_list_ranges(arena->allocator, wanted, BRIDGED_GAP, ranges);
}

static um_status list_returned(const um_arena *arena, umi_ranges *ranges) {
    return umi_memory_copies(arena->memory) && arena->home->direction != UM_DIRECTION_INPUT
               ? list(arena, umi_any_role, ranges)
               : UM_OK;
}

static um_status refuse_exports(um_arena *arena) {
    pthread_mutex_lock(&arena->holdings.lock);
    const size_t count = arena->holdings.exports;
    umi_arena_unlock(arena);
    if (count)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" has arrays exported through DLPack or Arrow (%zu), which a "
                        "move or a reset would break; release them first",
                        arena->home->name, count);
    return UM_OK;
}

/* The changes of side, each with its effects in order */

static void leave_host(um_arena *arena) {
    pthread_mutex_lock(&arena->holdings.lock);
    umi_caches_pause(arena->allocator);
    arena->has_left = true;
    umi_maps_note_layouts(arena);
    umi_side_set(arena, UMI_LEAVING);
    umi_arena_unlock(arena);
}

static um_status reach_device(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_streams_mark_arrival(arena, stream));
    umi_side_set(arena, UMI_ON_DEVICE);
    umi_strict_guard(arena, true);
    return UM_OK;
}

/* An arena whose move failed may have left already. */
static void leave_device(um_arena *arena) {
    if (umi_side_of(arena) != UMI_ON_DEVICE)
        return;
    umi_strict_guard(arena, false);
    umi_side_set(arena, UMI_RETURNING);
}

static void reach_host(um_arena *arena) {
    umi_memory_advise_return(arena->memory);
    pthread_mutex_lock(&arena->holdings.lock);
    umi_side_set(arena, UMI_ON_HOST);
    umi_leads_forget(arena);
    umi_late_frees_run(arena);
    umi_caches_resume(arena->allocator);
    umi_arena_unlock(arena);
}

/* To the device */

typedef struct departure {
    umi_ranges sent, zeroed, tables;
} departure;

static um_status plan_departure(const um_arena *arena, bool zeroes, departure *plan) {
    UMI_TRY(list(arena, zeroes ? is_structure : umi_any_role, &plan->sent));
    if (zeroes)
        UMI_TRY(list(arena, is_values, &plan->zeroed));
    /* Their advice must reach no free page, so no gap is bridged. */
    return umi_memory_advises_tables(arena->memory)
               ? umi_alloc_list_ranges(arena->allocator, umi_is_table, 0, &plan->tables)
               : UM_OK;
}

/* A trace's range is given its bytes when it begins, so the search for them has a range before it.
 */
static um_status select_sent(um_arena *arena, umi_ranges *sent, um_stream stream, size_t *bytes) {
    const bool searches = umi_memory_finds_changes(arena->memory);
    if (searches)
        umi_trace_begin("find_changes", arena->home->name, 0);
    um_status status = umi_memory_select(arena->memory, sent, stream, bytes);
    if (searches)
        umi_trace_end();
    return status;
}

static um_status depart(um_arena *arena, bool zeroes, um_stream stream) {
    departure plan = {0};
    UMI_TRY(refuse_exports(arena));
    if (arena->strict && !arena->has_left)
        umi_audit_aloud(arena);
    umi_log_begin(arena, false, stream);
    if (umi_arena_is_on_host(arena))
        leave_host(arena);
    umi_streams_begin(arena, stream);
    um_status status = plan_departure(arena, zeroes, &plan);
    size_t bytes = 0;
    if (status == UM_OK)
        status = select_sent(arena, &plan.sent, stream, &bytes);
    umi_trace_begin("to_device", arena->home->name, bytes);
    if (status == UM_OK) {
        umi_memory_advise_departure(arena->memory, &plan.tables);
        status = umi_memory_send(arena->memory, &plan.sent, &plan.zeroed, stream);
    }
    if (status == UM_OK)
        status = reach_device(arena, stream);
    if (status == UM_OK)
        umi_log_departure(arena, &plan.sent, &plan.zeroed, stream);
    arena->has_results |= status == UM_OK;
    if (status != UM_OK && umi_memory_turn_back(arena->memory, stream))
        reach_host(arena);
    umi_trace_end();
    UMI_FREE_ITEMS(&plan.sent, items);
    UMI_FREE_ITEMS(&plan.zeroed, items);
    UMI_FREE_ITEMS(&plan.tables, items);
    return status;
}

/* From RETURNING back to the device. `fetched` says that copies to the host were started. */
static um_status resume(um_arena *arena, bool fetched, um_stream stream) {
    umi_ranges ranges = {0};
    um_status status = fetched ? list_returned(arena, &ranges) : UM_OK;
    if (status == UM_OK)
        status = umi_memory_resume(arena->memory, &ranges, stream);
    UMI_FREE_ITEMS(&ranges, items);
    return status == UM_OK ? reach_device(arena, stream) : status;
}

static um_status join_stream(um_arena *arena, um_stream stream) {
    umi_streams_add(arena, stream);
    return umi_streams_follow(arena, stream);
}

static um_status send(um_arena *arena, bool zeroes, um_stream stream) {
    if (umi_is_ready_for_kernels(arena))
        return join_stream(arena, stream);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "a move to the device"));
    if (umi_arena_is_on_host(arena) || umi_side_of(arena) == UMI_LEAVING)
        return depart(arena, zeroes, stream);
    /* The arrival is about to be marked on this stream, so that must come after the last mark. */
    UMI_TRY(join_stream(arena, stream));
    leave_device(arena);
    return resume(arena, true, stream);
}

static um_status to_device(um_arena *arena, um_stream stream) {
    return send(arena, arena->home->direction == UM_DIRECTION_OUTPUT, stream);
}

static um_status to_device_for_a_kernel(um_arena *arena, um_stream stream) {
    return send(arena, umi_arena_awaits_zeroing(arena), stream);
}

/* To the host */

/* After a failed return the device keeps the data, and work on it may go on. */
static um_status stay_on_device(um_arena *arena, um_status failure, um_stream stream) {
    arena->streams.several = true;
    umi_errors_mute();
    if (umi_side_of(arena) == UMI_RETURNING)
        (void)resume(arena, false, stream);
    umi_errors_unmute();
    return failure;
}

static um_status start_to_host(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "um_start_to_host"));
    if (!umi_is_ready_for_kernels(arena))
        return UM_OK;
    UMI_TRY(umi_streams_follow(arena, stream));
    UMI_TRY(refuse_exports(arena));
    /* Only a wait can tell that other streams are done, so then um_to_host does all of it. */
    if (!umi_streams_is_only(arena, stream) || !umi_memory_fetches_early(arena->memory))
        return UM_OK;
    umi_ranges ranges = {0};
    um_status status = list_returned(arena, &ranges);
    umi_trace_begin("start_to_host", arena->home->name,
                    umi_memory_finds_changes(arena->memory) ? 0 : umi_ranges_bytes(&ranges));
    if (status == UM_OK)
        status = umi_memory_fetch(arena->memory, &ranges, stream);
    umi_trace_end();
    arena->streams.return_started = status == UM_OK;
    arena->streams.has_later_work = true;
    UMI_FREE_ITEMS(&ranges, items);
    return status;
}

static um_status fetch(um_arena *arena, const umi_ranges *ranges, bool waits_for_all,
                       um_stream stream) {
    UMI_TRY(waits_for_all ? umi_memory_wait_for_all(arena->memory)
                          : umi_memory_wait(arena->memory, stream));
    return umi_memory_fetch(arena->memory, ranges, stream);
}

/* Remapping is no fence, so the kernels must have ended before the slabs land. */
static um_status bring_back(um_arena *arena, const char *what, bool has_the_data,
                            bool waits_for_all, um_stream stream) {
    const bool searches = umi_memory_finds_changes(arena->memory);
    umi_ranges ranges = {0};
    um_status status = has_the_data ? UM_OK : list_returned(arena, &ranges);
    umi_trace_begin(searches ? "find_changes" : what, arena->home->name,
                    searches ? 0 : umi_ranges_bytes(&ranges));
    if (status == UM_OK)
        status = fetch(arena, &ranges, waits_for_all, stream);
    if (searches && status == UM_OK && (status = umi_memory_wait(arena->memory, stream)) == UM_OK) {
        umi_trace_end();
        umi_trace_begin(what, arena->home->name, umi_memory_collect_changes(arena->memory));
    }
    if (status == UM_OK)
        status = umi_memory_land(arena->memory, stream);
    umi_trace_end();
    UMI_FREE_ITEMS(&ranges, items);
    return status;
}

static um_status only_wait(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "um_to_host"));
    return umi_memory_wait(arena->memory, stream);
}

static um_status to_host(um_arena *arena, um_stream stream) {
    if (umi_arena_is_on_host(arena))
        return only_wait(arena, stream);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "um_to_host"));
    UMI_TRY(refuse_exports(arena));
    const bool has_the_data =
        umi_side_of(arena) == UMI_LEAVING ||
        (umi_side_of(arena) == UMI_ON_DEVICE && arena->streams.return_started);
    const bool waits_for_all = !umi_streams_is_only(arena, stream);
    umi_log_begin(arena, waits_for_all, stream);
    leave_device(arena);
    um_status status = bring_back(arena, "to_host", has_the_data, waits_for_all, stream);
    if (status != UM_OK)
        return stay_on_device(arena, status, stream);
    umi_log_return(arena, stream);
    status = umi_streams_check_launches(arena);
    reach_host(arena);
    return status;
}

/* Showing lets the host read a whole arena that is on the device, for a walk that follows its
 * pointers. The data makes a round trip, but the arena counts as on the device throughout. */

/* It waits, so that work on any stream may follow as if nothing had happened. */
static um_status put_back(um_arena *arena, um_stream stream) {
    um_status status = resume(arena, true, stream);
    if (status == UM_OK)
        status = umi_streams_await(arena);
    if (status != UM_OK) /* copies may be pending on that stream */
        arena->streams.several = true;
    return status;
}

static um_status show(um_arena *arena, um_stream stream) {
    if (umi_arena_is_on_host(arena) || umi_side_of(arena) == UMI_LEAVING)
        return umi_require_host(arena);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream,
                                      "a check of an arena that is on the device"));
    leave_device(arena);
    um_status status = bring_back(arena, "show", false, true, stream);
    if (status == UM_OK) {
        umi_side_set(arena, UMI_SHOWN);
    } else {
        umi_errors_mute();
        (void)put_back(arena, stream);
        umi_errors_unmute();
    }
    return status;
}

static um_status require_a_side(um_arena *arena, um_stream stream) {
    (void)stream;
    if (umi_arena_is_on_host(arena) || umi_side_of(arena) == UMI_ON_DEVICE)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ON_DEVICE,
                    "a move of arena \"%s\" failed part of the way; repeat the move first",
                    arena->home->name);
}

/* Resets and trims */

/* Spares the host from fetching dead pages when it fills the arena again. It is only a hint. */
static void abandon(um_arena *arena, um_stream stream) {
    umi_ranges ranges = {0};
    umi_errors_mute();
    umi_caches_pause(arena->allocator);
    (void)list_returned(arena, &ranges);
    umi_caches_resume(arena->allocator);
    umi_memory_abandon(arena->memory, &ranges, stream);
    umi_errors_unmute();
    UMI_FREE_ITEMS(&ranges, items);
}

/* The pins are tested under the lock, under which they are taken. */
static um_status clear(um_arena *arena, um_stream stream) {
    pthread_mutex_lock(&arena->holdings.lock);
    const bool is_pinned = arena->pins > 1;
    if (!is_pinned) {
        if (!umi_arena_is_on_host(arena) || (arena->home->pages_stay && arena->has_left))
            abandon(arena, stream);
        umi_allocations_clear(arena);
        arena->has_results = false;
        (void)umi_alarm_take(arena); /* the results that it warns of are gone */
    }
    umi_arena_unlock(arena);
    if (is_pinned)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" cannot be reset while a clone in another arena borrows from "
                        "it; free that first",
                        arena->home->name);
    return UM_OK;
}

static um_status reset_on_device(um_arena *arena, um_stream stream) {
    leave_device(arena);
    um_status status = umi_memory_land(arena->memory, stream);
    if (status == UM_OK)
        status = clear(arena, stream);
    if (status != UM_OK)
        return stay_on_device(arena, status, stream);
    reach_host(arena);
    return UM_OK;
}

static um_status reset(um_arena *arena, um_stream stream) {
    UMI_TRY(refuse_exports(arena));
    UMI_TRY(umi_memory_wait_for_all(arena->memory));
    UMI_TRY(umi_arena_is_on_host(arena) ? clear(arena, stream) : reset_on_device(arena, stream));
    /* A reserve that redirected allocations lay in has gone. Later slabs can stand in for it. */
    pthread_mutex_lock(&arena->holdings.lock);
    umi_errors_mute();
    (void)umi_allocator_reserve(arena->allocator);
    umi_errors_unmute();
    umi_arena_unlock(arena);
    return UM_OK;
}

static umi_scratch_release *_Atomic release_scratch;

void umi_set_scratch_release(umi_scratch_release *release) {
    release_scratch = release;
    if (!release) {
        umi_global_lock(UMI_SCRATCH_LOCK);
        umi_global_unlock(UMI_SCRATCH_LOCK);
    }
}

static um_status trim_scratch(int device) {
    umi_global_lock(UMI_SCRATCH_LOCK);
    umi_scratch_release *release = release_scratch;
    um_status status = release && device >= 0 ? release(device) : UM_OK;
    umi_global_unlock(UMI_SCRATCH_LOCK);
    return status;
}

static um_status trim(um_arena *arena, um_stream stream) {
    (void)stream;
    umi_trace_begin("trim", arena->home->name, 0);
    um_status status = umi_memory_wait_for_all(arena->memory);
    if (status == UM_OK)
        status = trim_scratch(arena->home->device);
    if (status == UM_OK) {
        umi_strict_guard(arena, false);
        pthread_mutex_lock(&arena->holdings.lock);
        umi_allocator_trim(arena->allocator);
        umi_arena_unlock(arena);
        umi_strict_guard(arena, umi_side_of(arena) == UMI_ON_DEVICE);
        (void)umi_slab_cache_empty();
    }
    umi_trace_end();
    return status;
}

/* Running those steps */

typedef um_status step(um_arena *arena, um_stream stream);

static um_status run_on_device(um_arena *arena, step *run, um_stream stream) {
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home->device, &scope));
    um_status status = run(arena, stream);
    umi_gpu_close(&scope);
    return status;
}

static um_status run_alone(um_arena *arena, step *run, um_stream stream, umi_hold *then) {
    UMI_TRY(umi_require_arena(arena));
    UMI_TRY(umi_side_take(arena));
    um_status status = run_on_device(arena, run, stream);
    umi_side_give(arena, then);
    return status;
}

um_status umi_move_let_go(umi_hold *hold) {
    if (!hold->shares || !umi_side_unshare(hold))
        return UM_OK;
    umi_side_set(hold->arena, UMI_RETURNING);
    um_status status = run_on_device(hold->arena, put_back, NULL);
    umi_side_give(hold->arena, NULL);
    return status;
}

/* No other move can come between the step and the hold's return. */
static um_status run_within(umi_hold *hold, step *run, um_stream stream) {
    UMI_TRY(umi_move_let_go(hold));
    return run_alone(hold->arena, run, stream, hold);
}

um_status umi_move_send(umi_hold *hold, bool is_explicit, um_stream stream) {
    if (umi_is_ready_for_kernels(hold->arena))
        return join_stream(hold->arena, stream);
    const bool was_on_host = umi_arena_is_on_host(hold->arena);
    UMI_TRY(run_within(hold, is_explicit ? to_device : to_device_for_a_kernel, stream));
    hold->sent = was_on_host;
    return UM_OK;
}

um_status umi_move_show(umi_hold *hold) {
    const umi_side side = umi_side_of(hold->arena);
    return side == UMI_ON_HOST || side == UMI_SHOWN ? UM_OK : run_within(hold, show, NULL);
}

um_status umi_move_find_side(umi_hold *hold) {
    return umi_side_of(hold->arena) == UMI_SHOWN ? run_within(hold, require_a_side, NULL)
                                                 : require_a_side(hold->arena, NULL);
}

um_status um_to_device(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_require_arena(arena));
    umi_hold hold = {.arena = arena};
    umi_side_share(&hold);
    um_status status = umi_move_send(&hold, true, stream);
    (void)umi_move_let_go(&hold); /* the arena is not shown, so this cannot fail */
    return status;
}

um_status um_start_to_host(um_arena *arena, um_stream stream) {
    return run_alone(arena, start_to_host, stream, NULL);
}

um_status um_to_host(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_require_arena(arena));
    if (umi_arena_is_on_host(arena)) /* it only waits then, and holds up no other thread */
        UMI_TRY(run_on_device(arena, only_wait, stream));
    else
        UMI_TRY(run_alone(arena, to_host, stream, NULL));
    return umi_alarm_report(arena);
}

um_status um_arena_reset(um_arena *arena) {
    return run_alone(arena, reset, NULL, NULL);
}

um_status um_arena_trim(um_arena *arena) {
    return run_alone(arena, trim, NULL, NULL);
}
