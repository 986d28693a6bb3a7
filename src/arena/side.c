/* An arena's side, and the lock that keeps it there.
 *
 *   ON_HOST <-> LEAVING -> ON_DEVICE <-> RETURNING -> ON_HOST
 *                                         ^  |
 *                                         |  v
 *                                         SHOWN
 *
 * Uses share the lock, and a move has it alone. They take turns: new users wait behind a move that
 * waits, and all of them get in before the next move, so neither starves.
 *
 * A thread may use several arenas, so two that wait could wait for each other. Each thread lists
 * its uses to prevent that. While a move waits for one of their arenas, the thread does not queue
 * behind other moves, and waits for another arena's users only in rising order of address. */
#include "state.h"

#define TO(side) (1U << (side))

_Thread_local umi_use *umi_latest_use;

#define EACH_HOLD_OF_THREAD(hold)                                                                  \
    for (const umi_use *use = umi_latest_use; use; use = use->earlier)                             \
        for (const umi_hold *hold = use->holds; hold < use->holds + use->count; hold++)

/* A move that another thread had begun counts as one that failed. */
void umi_side_lock_start(um_arena *arena) {
    umi_side_lock *lock = &arena->side_lock;
    const umi_side side = lock->side;
    *lock =
        (umi_side_lock){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    EACH_HOLD_OF_THREAD(hold) {
        lock->users += hold->shares && hold->arena == arena;
    }
    lock->side = side == UMI_SHOWN && !lock->users ? UMI_RETURNING : side;
}

void umi_side_set(um_arena *arena, umi_side next) {
    static const unsigned may_follow[] = {[UMI_ON_HOST] = TO(UMI_LEAVING),
                                          [UMI_LEAVING] = TO(UMI_ON_DEVICE) | TO(UMI_ON_HOST),
                                          [UMI_ON_DEVICE] = TO(UMI_RETURNING),
                                          [UMI_RETURNING] =
                                              TO(UMI_ON_HOST) | TO(UMI_ON_DEVICE) | TO(UMI_SHOWN),
                                          [UMI_SHOWN] = TO(UMI_RETURNING)};
    assert(arena->side_lock.moving && may_follow[umi_side_of(arena)] & TO(next));
    (void)may_follow;
    arena->side_lock.side = next;
    umi_publish_generation(arena);
}

bool umi_arena_is_on_host(const um_arena *arena) {
    return umi_side_of(arena) == UMI_ON_HOST;
}

bool umi_arena_awaits_zeroing(const um_arena *arena) {
    return arena->home->direction == UM_DIRECTION_OUTPUT && !arena->has_results;
}

um_status umi_require_host(const um_arena *arena) {
    if (umi_arena_is_on_host(arena))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ON_DEVICE,
                    "arena \"%s\" is on the device, sent by um_to_device or a "
                    "library kernel; call um_to_host first",
                    arena->home->name);
}

static bool a_move_waits_for_this_thread(void) {
    EACH_HOLD_OF_THREAD(hold) {
        if (hold->shares && hold->arena->side_lock.waiting_moves)
            return true;
    }
    return false;
}

static bool comes_after_every_hold(const um_arena *arena) {
    EACH_HOLD_OF_THREAD(hold) {
        if (hold->shares && (uintptr_t)hold->arena >= (uintptr_t)arena)
            return false;
    }
    return true;
}

/* It wakes now and then, since a move may begin to wait for the thread's other arenas. */
static void wait_for_change(umi_side_lock *lock) {
    const struct timespec until = umi_deadline(1);
    pthread_cond_timedwait(&lock->changed, &lock->mutex, &until);
}

void umi_side_share(umi_hold *hold) {
    umi_side_lock *lock = &hold->arena->side_lock;
    if (hold->shares)
        return;
    pthread_mutex_lock(&lock->mutex);
    const uint64_t moves_ended = lock->moves_ended;
    lock->waiting_users++;
    while (lock->moves_ended == moves_ended &&
           (lock->moving || (lock->waiting_moves && !a_move_waits_for_this_thread())))
        wait_for_change(lock);
    if (lock->moves_ended == moves_ended) { /* otherwise the move's end has counted it in */
        lock->waiting_users--;
        lock->users++;
    }
    pthread_mutex_unlock(&lock->mutex);
    hold->shares = true;
}

bool umi_side_unshare(umi_hold *hold) {
    umi_side_lock *lock = &hold->arena->side_lock;
    hold->shares = false;
    pthread_mutex_lock(&lock->mutex);
    assert(lock->users > 0 && !lock->moving);
    const bool is_last = --lock->users == 0;
    const bool puts_back = lock->moving = is_last && lock->side == UMI_SHOWN;
    if (is_last && lock->waiting_moves)
        pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
    return puts_back;
}

um_status umi_side_take(um_arena *arena) {
    umi_side_lock *lock = &arena->side_lock;
    pthread_mutex_lock(&lock->mutex);
    lock->waiting_moves++;
    while (lock->moving ||
           (lock->users && (comes_after_every_hold(arena) || !a_move_waits_for_this_thread())))
        wait_for_change(lock);
    lock->waiting_moves--;
    const bool taken = lock->moving = lock->users == 0;
    if (!taken)
        pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
    if (!taken)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" is in use by a library call, so a shape cannot move or reset "
                        "it; do that after the call",
                        arena->home->name);
    assert(lock->side != UMI_SHOWN);
    return UM_OK;
}

void umi_side_give(um_arena *arena, umi_hold *hold) {
    umi_side_lock *lock = &arena->side_lock;
    pthread_mutex_lock(&lock->mutex);
    assert(lock->moving && lock->users == 0 && (hold || lock->side != UMI_SHOWN));
    lock->users = lock->waiting_users + (hold != NULL);
    lock->waiting_users = 0;
    lock->moves_ended++;
    lock->moving = false;
    pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
    if (hold)
        hold->shares = true;
}
