/* A door is a readers' lock that is never waited for: it counts the threads inside, and turns new
 * ones away while it is closed. A hold is one thread's entry. Each thread lists its own holds, so
 * that it can tell a nested one, which a closed door still grants. */
#include "arena/state.h"

#include <assert.h>
#include <sched.h>

#define CLOSED (SIZE_MAX / 2 + 1)

static _Thread_local umi_hold *innermost;

void umi_doors_init(umi_journey *journey) {
    for (umi_door_name door = 0; door < UMI_DOORS; door++) {
        atomic_init(&journey->doors[door].inside, door == UMI_HOST_DOOR ? 0 : CLOSED);
        sem_init(&journey->doors[door].emptied, 0, 0);
    }
}

void umi_doors_destroy(umi_journey *journey) {
    for (umi_door_name door = 0; door < UMI_DOORS; door++)
        sem_destroy(&journey->doors[door].emptied);
}

static bool is_inside(const umi_door *door) {
    for (const umi_hold *hold = innermost; hold; hold = hold->outer)
        if (hold->door == door)
            return true;
    return false;
}

static bool count_in(umi_door *door) {
    size_t seen = atomic_load(&door->inside);
    while (!(seen & CLOSED))
        if (atomic_compare_exchange_weak(&door->inside, &seen, seen + 1))
            return true;
    return false;
}

bool umi_door_try(um_arena *arena, umi_door_name name, umi_hold *hold) {
    umi_door *door = &arena->journey.doors[name];
    bool counted = !is_inside(door);
    *hold = (umi_hold){0};
    if (counted && !count_in(door))
        return false;
    *hold = (umi_hold){.arena = arena, .door = door, .outer = innermost, .counted = counted};
    innermost = hold;
    return true;
}

void umi_door_close(um_arena *arena, umi_door_name name) {
    umi_door *door = &arena->journey.doors[name];
    assert(!is_inside(door));
    if (atomic_fetch_or(&door->inside, CLOSED) & ~CLOSED)
        while (sem_wait(&door->emptied) != 0)
            continue; /* a signal interrupted the wait */
    assert(atomic_load(&door->inside) == CLOSED);
}

void umi_door_open(um_arena *arena, umi_door_name name) {
    atomic_store(&arena->journey.doors[name].inside, 0);
}

/* Calls inside the device's door wait for nothing but CUDA, so they cannot be part of a cycle. */
static bool may_wait_for_holders(const um_arena *arena, bool closes_doors) {
    const umi_door_name doors[] = {UMI_HOST_DOOR, UMI_VIEW_DOOR};
    for (size_t i = 0; i < sizeof doors / sizeof *doors; i++) {
        size_t inside = atomic_load(&arena->journey.doors[doors[i]].inside);
        if (inside & ~CLOSED && (closes_doors || inside & CLOSED))
            return true;
    }
    return false;
}

um_status umi_lock_moving(um_arena *arena, bool closes_doors) {
    if (!innermost) {
        pthread_mutex_lock(&arena->moving);
        return UM_OK;
    }
    /* Whoever has `moving` may be waiting for this thread, directly or through others. */
    for (; !may_wait_for_holders(arena, closes_doors); sched_yield())
        if (pthread_mutex_trylock(&arena->moving) == 0)
            return UM_OK;
    if (!closes_doors)
        return umi_fail_on_device(arena);
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "arena \"%s\" is in use by a library call, so a shape cannot move or reset it; "
                    "do that after the call",
                    arena->name);
}

um_status umi_arena_hold(um_arena *arena, umi_hold *hold) {
    *hold = (umi_hold){0};
    UMI_TRY(umi_arena_present(arena));
    while (!umi_door_try(arena, UMI_HOST_DOOR, hold)) {
        /* What closed the door may be a reset, or a move that fails. */
        UMI_TRY(umi_arena_on_host(arena));
        UMI_TRY(umi_lock_moving(arena, false));
        pthread_mutex_unlock(&arena->moving);
    }
    return UM_OK;
}

um_status umi_arena_hold_owner(const void *pointer, umi_hold *hold) {
    um_arena *arena = umi_arena_holding(pointer);
    *hold = (umi_hold){0};
    return arena ? umi_arena_hold(arena, hold) : UM_OK;
}

void umi_arena_release(umi_hold *hold) {
    umi_door *door = hold->door;
    if (!door)
        return;
    umi_hold **link = &innermost;
    for (; *link != hold; link = &(*link)->outer) {
        assert(*link);
        if (hold->counted && (*link)->door == door) { /* an inner hold takes the count over */
            (*link)->counted = true;
            hold->counted = false;
        }
    }
    *link = hold->outer;
    if (hold->counted && atomic_fetch_sub(&door->inside, 1) == CLOSED + 1)
        sem_post(&door->emptied);
    *hold = (umi_hold){0};
}
