/* An arena counts the threads that hold it in one word, whose top bit says that it is closed. Each
 * thread lists its own holds, so that it can tell a nested one, which a closed arena still grants.
 */
#include "arena/state.h"

#include <assert.h>

#define CLOSED (SIZE_MAX / 2 + 1)

static _Thread_local umi_hold *innermost;

static bool this_thread_holds(const um_arena *arena) {
    for (const umi_hold *hold = innermost; hold; hold = hold->outer)
        if (hold->arena == arena)
            return true;
    return false;
}

static bool try_to_count(um_arena *arena) {
    size_t seen = atomic_load(&arena->holders);
    while (!(seen & CLOSED))
        if (atomic_compare_exchange_weak(&arena->holders, &seen, seen + 1))
            return true;
    return false;
}

um_status umi_arena_hold(um_arena *arena, umi_hold *hold) {
    *hold = (umi_hold){0};
    UMI_TRY(umi_arena_present(arena));
    bool counted = !this_thread_holds(arena);
    while (counted && !try_to_count(arena)) {
        /* A thread with holds must not wait: the mover may be waiting, through others, for it. */
        if (innermost || arena->on_device)
            return umi_fail_on_device(arena);
        pthread_mutex_lock(&arena->moving);
        pthread_mutex_unlock(&arena->moving);
    }
    *hold = (umi_hold){arena, innermost, counted};
    innermost = hold;
    return UM_OK;
}

um_status umi_arena_hold_owner(const void *pointer, umi_hold *hold) {
    um_arena *arena = umi_arena_holding(pointer);
    *hold = (umi_hold){0};
    return arena ? umi_arena_hold(arena, hold) : UM_OK;
}

void umi_arena_release(umi_hold *hold) {
    um_arena *arena = hold->arena;
    if (!arena)
        return;
    umi_hold **link = &innermost;
    for (; *link != hold; link = &(*link)->outer) {
        assert(*link);
        if (hold->counted && (*link)->arena == arena) { /* an inner hold takes the count over */
            (*link)->counted = true;
            hold->counted = false;
        }
    }
    *link = hold->outer;
    hold->arena = NULL;
    if (hold->counted && atomic_fetch_sub(&arena->holders, 1) == CLOSED + 1)
        sem_post(&arena->unheld);
}

um_status umi_holds_permit_move(const um_arena *arena) {
    if (innermost && (atomic_load(&arena->holders) & ~CLOSED))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" is in use by a library call, so a shape cannot move or reset "
                        "it; do that after the call",
                        arena->name);
    return UM_OK;
}

void umi_holds_close(um_arena *arena) {
    if (atomic_fetch_or(&arena->holders, CLOSED) & ~CLOSED)
        while (sem_wait(&arena->unheld) != 0)
            continue; /* a signal interrupted the wait */
    assert(atomic_load(&arena->holders) == CLOSED);
}

void umi_holds_open(um_arena *arena) {
    atomic_fetch_and(&arena->holders, ~CLOSED);
}
