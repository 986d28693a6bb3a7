/* Everything that has an arena to itself: moves, the showing of an arena that is on the device,
 * resets and trims. A move that fails is undone. */
#include "state.h"

/* A gap this small is cheaper to move than to skip with another call. */
#define BRIDGED_GAP ((size_t)1 << 20)

static const umi_ranges no_ranges;

/* No allocation comes or goes while the arena is away, so this needs no lock then. */
static um_status list(const um_arena *arena, umi_role_set wanted, umi_ranges *ranges) {
    return umi_alloc_list_ranges(arena->allocator, wanted, BRIDGED_GAP, ranges);
}

/* The log of a kind that copies nothing gives what a GPU would. */
static um_status list_returned(um_arena *arena) {
    const bool is_wanted = arena->home->copies || arena->log.printer;
    arena->returned.count = 0;
    return is_wanted && arena->home->direction != UM_DIRECTION_INPUT
               ? list(arena, UMI_LIVE_ROLES, &arena->returned)
               : UM_OK;
}

static um_status refuse_exports(const um_arena *arena) {
    const size_t count = arena->holdings.exports;
    if (count)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" has arrays exported through DLPack or Arrow (%zu), which a "
                        "move or a reset would break; release them first",
                        arena->home->name, count);
    return UM_OK;
}

/* Having the side lock alone, with the arena's device current */

typedef struct turn {
    um_arena *arena; /* NULL without the lock */
    umi_hold *hold;
    umi_gpu_scope scope;
} turn;

static um_status begin_turn(turn *mine, um_arena *arena, umi_hold *hold) {
    UMI_TRY(hold ? umi_move_let_go(hold) : umi_require_arena(arena));
    UMI_TRY(umi_side_take(arena));
    *mine = (turn){.arena = arena, .hold = hold};
    return umi_gpu_open(arena->home->device, &mine->scope);
}

static void end_turn(const turn *mine) {
    umi_gpu_close(&mine->scope);
    if (mine->arena)
        umi_side_give(mine->arena, mine->hold);
}

/* Lasts until the block ends, or returns a failure. A hold, unless it is NULL, is let go meanwhile,
 * and shares the lock again before any other move can come. */
#define TAKE_TURN(arena, hold)                                                                     \
    UMI_SCOPED(end_turn) turn mine = {0};                                                          \
    UMI_TRY(begin_turn(&mine, arena, hold))

/* The changes of side, each with its effects in order */

static void leave_host(um_arena *arena) {
    UMI_LOCK(arena);
    umi_caches_pause(arena->allocator);
    arena->has_left = true;
    umi_maps_note_layouts(arena);
    umi_side_set(arena, UMI_LEAVING);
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
    UMI_LOCK(arena);
    umi_side_set(arena, UMI_ON_HOST);
    arena->kernel_notes.leads.count = 0;
    umi_late_frees_run(arena);
    umi_caches_resume(arena->allocator);
}

/* To the device */

static um_status send(um_arena *arena, bool zeroes, um_stream stream) {
    UMI_SCOPED(umi_free_ranges) umi_ranges sent = {0}, zeroed = {0}, tables = {0};
    UMI_TRY(list(arena, UMI_LIVE_ROLES - (zeroes ? UMI_VALUE_ROLES : 0), &sent));
    if (zeroes)
        UMI_TRY(list(arena, UMI_VALUE_ROLES, &zeroed));
    if (umi_memory_advises_tables(arena->memory)) /* no gaps: advice must reach no free page */
        UMI_TRY(umi_alloc_list_ranges(arena->allocator, UMI_TABLE_ROLES, 0, &tables));
    UMI_TRY(umi_memory_send(arena->memory, &sent, &zeroed, &tables, stream));
    UMI_TRY(list_returned(arena));
    UMI_TRY(reach_device(arena, stream));
    umi_log_end(arena, &arena->log.out, &sent, stream);
    arena->has_results = true;
    return UM_OK;
}

static um_status depart(um_arena *arena, bool zeroes, um_stream stream) {
    UMI_TRY(refuse_exports(arena));
    if (arena->strict && !arena->has_left)
        (void)UMI_QUIETLY(umi_audit_arena(arena, true));
    umi_log_begin(arena, false, stream);
    if (umi_arena_is_on_host(arena))
        leave_host(arena);
    umi_streams_begin(arena, stream);
    um_status status = send(arena, zeroes, stream);
    if (status != UM_OK && umi_memory_turn_back(arena->memory, stream))
        reach_host(arena);
    return status;
}

/* From RETURNING back to the device. `fetched` has the ranges whose copies to the host began. */
static um_status resume(um_arena *arena, const umi_ranges *fetched, um_stream stream) {
    UMI_TRY(umi_memory_resume(arena->memory, fetched, stream));
    return reach_device(arena, stream);
}

um_status umi_move_send(umi_hold *hold, bool is_explicit, um_stream stream) {
    um_arena *arena = hold->arena;
    if (umi_is_ready_for_kernels(arena))
        return umi_streams_join(arena, stream);
    TAKE_TURN(arena, hold);
    if (umi_is_ready_for_kernels(arena)) /* another thread came first */
        return umi_streams_join(arena, stream);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "a move to the device"));
    const umi_side side = umi_side_of(arena);
    if (side == UMI_ON_HOST || side == UMI_LEAVING) {
        const bool is_output = arena->home->direction == UM_DIRECTION_OUTPUT;
        UMI_TRY(depart(arena, is_explicit ? is_output : umi_arena_awaits_zeroing(arena), stream));
        hold->sent = side == UMI_ON_HOST;
        return UM_OK;
    }
    /* The arrival is about to be marked on this stream, so that must come after the last mark. */
    UMI_TRY(umi_streams_join(arena, stream));
    leave_device(arena);
    return resume(arena, &arena->returned, stream);
}

um_status um_to_device(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_require_arena(arena));
    umi_hold hold = {.arena = arena};
    umi_side_share(&hold);
    um_status status = umi_move_send(&hold, true, stream);
    (void)umi_move_let_go(&hold); /* the arena is not shown, so this cannot fail */
    return status;
}

/* To the host */

/* After a failed return the device keeps the data, and work on it may go on. */
static um_status stay_on_device(um_arena *arena, um_status failure, um_stream stream) {
    arena->streams.several = true;
    if (umi_side_of(arena) == UMI_RETURNING)
        (void)UMI_QUIETLY(resume(arena, &no_ranges, stream));
    return failure;
}

um_status um_start_to_host(um_arena *arena, um_stream stream) {
    TAKE_TURN(arena, NULL);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "um_start_to_host"));
    if (!umi_is_ready_for_kernels(arena))
        return UM_OK;
    UMI_TRY(umi_streams_follow(arena, stream));
    UMI_TRY(refuse_exports(arena));
    /* Only a wait can tell that other streams are done, so then um_to_host does all of it. */
    if (!umi_streams_is_only(arena, stream) || !arena->home->returns_early)
        return UM_OK;
    arena->streams.has_later_work = true;
    UMI_TRY(umi_memory_start_return(arena->memory, &arena->returned, stream));
    arena->streams.return_started = true;
    return UM_OK;
}

static um_status bring_back(um_arena *arena, const char *what, const umi_ranges *ranges,
                            bool waits_for_all, um_stream stream) {
    leave_device(arena);
    return umi_memory_return(arena->memory, what, ranges, waits_for_all, stream);
}

static um_status only_wait(um_arena *arena, um_stream stream) {
    UMI_OPEN_GPU(arena);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "um_to_host"));
    return umi_memory_wait(arena->memory, stream);
}

static um_status to_host(um_arena *arena, um_stream stream) {
    TAKE_TURN(arena, NULL);
    const umi_side side = umi_side_of(arena);
    if (side == UMI_ON_HOST) /* another thread came first */
        return only_wait(arena, stream);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, stream, "um_to_host"));
    UMI_TRY(refuse_exports(arena));
    const bool has_the_data =
        side == UMI_LEAVING || (side == UMI_ON_DEVICE && arena->streams.return_started);
    const bool waits_for_all = !umi_streams_is_only(arena, stream);
    umi_log_begin(arena, waits_for_all, stream);
    um_status status = bring_back(arena, "to_host", has_the_data ? &no_ranges : &arena->returned,
                                  waits_for_all, stream);
    if (status != UM_OK)
        return stay_on_device(arena, status, stream);
    umi_log_end(arena, &arena->log.back, &arena->returned, stream);
    status = umi_streams_check_launches(arena);
    reach_host(arena);
    return status;
}

/* One that is on the host only waits, and holds up no other thread. */
um_status um_to_host(um_arena *arena, um_stream stream) {
    UMI_TRY(umi_require_arena(arena));
    UMI_TRY(umi_arena_is_on_host(arena) ? only_wait(arena, stream) : to_host(arena, stream));
    return umi_alarm_report(arena);
}

/* Showing lets the host read a whole arena that is on the device, for a walk that follows its
 * pointers. The data makes a round trip, but the arena counts as on the device throughout. */

/* It waits, so that work on any stream may follow as if nothing had happened. */
static um_status put_back(um_arena *arena) {
    um_status status = resume(arena, &arena->returned, NULL);
    if (status == UM_OK)
        status = umi_streams_await(arena);
    if (status != UM_OK) /* copies may be pending on that stream */
        arena->streams.several = true;
    return status;
}

um_status umi_move_show(umi_hold *hold) {
    um_arena *arena = hold->arena;
    if (umi_arena_is_on_host(arena) || umi_side_of(arena) == UMI_SHOWN)
        return UM_OK;
    TAKE_TURN(arena, hold);
    if (umi_arena_is_on_host(arena) || umi_side_of(arena) == UMI_LEAVING)
        return umi_require_host(arena);
    UMI_TRY(umi_memory_refuse_capture(arena->memory, NULL,
                                      "a check of an arena that is on the device"));
    um_status status = bring_back(arena, "show", &arena->returned, true, NULL);
    if (status == UM_OK)
        umi_side_set(arena, UMI_SHOWN);
    else
        (void)UMI_QUIETLY(put_back(arena));
    return status;
}

um_status umi_move_let_go(umi_hold *hold) {
    if (!hold->shares || !umi_side_unshare(hold))
        return UM_OK;
    UMI_SCOPED(end_turn) turn mine = {.arena = hold->arena};
    umi_side_set(hold->arena, UMI_RETURNING);
    UMI_TRY(umi_gpu_open(hold->arena->home->device, &mine.scope));
    return put_back(hold->arena);
}

um_status umi_move_find_side(umi_hold *hold) {
    um_arena *arena = hold->arena;
    if (umi_side_of(arena) == UMI_SHOWN) { /* a turn comes once it is put back */
        TAKE_TURN(arena, hold);
    }
    if (umi_arena_is_on_host(arena) || umi_side_of(arena) == UMI_ON_DEVICE)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ON_DEVICE,
                    "a move of arena \"%s\" failed part of the way; repeat the move first",
                    arena->home->name);
}

/* Resets and trims */

/* Spares the host from fetching dead pages when it fills the arena again. It is only a hint. */
static void abandon(um_arena *arena) {
    umi_caches_pause(arena->allocator);
    (void)UMI_QUIETLY(list_returned(arena));
    umi_caches_resume(arena->allocator);
    umi_memory_abandon(arena->memory, &arena->returned, NULL);
}

/* The pins are tested under the lock, under which they are taken. */
static um_status clear(um_arena *arena) {
    UMI_LOCK(arena);
    if (arena->pins > 1)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" cannot be reset while a clone in another arena borrows from "
                        "it; free that first",
                        arena->home->name);
    if (!umi_arena_is_on_host(arena) || (arena->home->pages_stay && arena->has_left))
        abandon(arena);
    umi_allocations_clear(arena);
    arena->has_results = false;
    (void)umi_alarm_take(arena); /* the results that it warns of are gone */
    return UM_OK;
}

static um_status clear_on_device(um_arena *arena) {
    leave_device(arena);
    um_status status = umi_memory_land(arena->memory, NULL);
    if (status == UM_OK)
        status = clear(arena);
    if (status != UM_OK)
        return stay_on_device(arena, status, NULL);
    reach_host(arena);
    return UM_OK;
}

um_status um_arena_reset(um_arena *arena) {
    TAKE_TURN(arena, NULL);
    UMI_TRY(refuse_exports(arena));
    UMI_TRY(umi_memory_wait_for_all(arena->memory));
    UMI_TRY(umi_arena_is_on_host(arena) ? clear(arena) : clear_on_device(arena));
    /* A reserve that redirected allocations lay in has gone. Later slabs can stand in for it. */
    UMI_LOCK(arena);
    (void)UMI_QUIETLY(umi_allocator_reserve(arena->allocator));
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
    UMI_GLOBAL_LOCK(UMI_SCRATCH_LOCK);
    umi_scratch_release *release = release_scratch;
    return release && device >= 0 ? release(device) : UM_OK;
}

um_status um_arena_trim(um_arena *arena) {
    TAKE_TURN(arena, NULL);
    UMI_TRACE("trim", arena, 0);
    UMI_TRY(umi_memory_wait_for_all(arena->memory));
    UMI_TRY(trim_scratch(arena->home->device));
    umi_strict_guard(arena, false);
    pthread_mutex_lock(&arena->holdings.lock);
    umi_allocator_trim(arena->allocator);
    umi_arena_unlock(arena);
    umi_strict_guard(arena, umi_side_of(arena) == UMI_ON_DEVICE);
    (void)umi_slab_cache_empty();
    return UM_OK;
}
