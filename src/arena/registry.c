/* The process's arenas, for those who cannot be told when one ends or is in use: threads whose
 * malloc is redirected, and fork.
 *
 * The C library's malloc works in the child of a program with threads, and redirected code counts
 * on that. So a fork first takes the allocation lock of every host arena. The child cannot use an
 * arena that has a GPU, since it inherits neither CUDA nor managed memory, and so loses it. */
#include "state.h"

#include <sched.h>
#include <umnest/malloc.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static UMI_ARRAY_OF(um_arena *) arenas; /* by address */
static uint64_t serials;
static atomic_bool has_logs;

/* How many arenas have ended. Redirected threads read it without the lock. */
static uint64_t endings;

static size_t rank_of(const um_arena *arena) {
    size_t low = 0, high = arenas.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)arenas.items[middle] < (uintptr_t)arena)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void end_redirections(um_arena *arena) {
    arena->serial = 0;
    __atomic_store_n(&endings, endings + 1, __ATOMIC_RELAXED);
}

static bool outlives_a_fork(const um_arena *arena) {
    return arena->home->device < 0;
}

static void unlock_first(size_t count) {
    for (size_t i = 0; i < count; i++)
        if (outlives_a_fork(arenas.items[i])) {
            umi_caches_resume(arenas.items[i]->allocator);
            umi_arena_unlock(arenas.items[i]);
        }
    pthread_mutex_unlock(&lock);
}

static bool lock_soon(um_arena *arena) {
    if (!umi_arena_lock_soon(arena))
        return false;
    umi_caches_pause(arena->allocator);
    return true;
}

/* Whoever has an arena's lock may be waiting for one that this thread has, so it backs off. */
static void before_fork(void) {
    for (size_t locked = 0;; locked = 0, sched_yield()) {
        pthread_mutex_lock(&lock);
        while (locked < arenas.count &&
               (!outlives_a_fork(arenas.items[locked]) || lock_soon(arenas.items[locked])))
            locked++;
        if (locked == arenas.count)
            return;
        unlock_first(locked);
    }
}

static void in_parent(void) {
    unlock_first(arenas.count);
}

static void in_child(void) {
    for (size_t i = 0; i < arenas.count; i++) {
        um_arena *arena = arenas.items[i];
        umi_side_lock_forget_threads(arena);
        umi_caches_forget_threads(arena->allocator);
        if (outlives_a_fork(arena))
            continue;
        pthread_mutex_init(&arena->holdings.lock, NULL);
        arena->is_lost = true;
        arena->host_generation = 0;
        end_redirections(arena);
    }
    unlock_first(arenas.count);
}

/* The C library withdraws the handlers at dlclose. */
static void watch_forks(void) {
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

um_status umi_registry_add(um_arena *arena) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    um_status status = UMI_MAKE_ROOM(&arenas, items);
    if (status == UM_OK) {
        const size_t rank = rank_of(arena);
        memmove(arenas.items + rank + 1, arenas.items + rank,
                (arenas.count++ - rank) * sizeof arena);
        arenas.items[rank] = arena;
        arena->serial = ++serials;
        if (arena->log.printer)
            has_logs = true;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void umi_registry_end_redirections(um_arena *arena) {
    pthread_mutex_lock(&lock);
    end_redirections(arena);
    pthread_mutex_unlock(&lock);
}

void umi_registry_remove(um_arena *arena) {
    pthread_mutex_lock(&lock);
    const size_t rank = rank_of(arena);
    if (rank < arenas.count && arenas.items[rank] == arena)
        memmove(arenas.items + rank, arenas.items + rank + 1,
                (--arenas.count - rank) * sizeof arena);
    if (arenas.count == 0) {
        UMI_FREE_ITEMS(&arenas, items);
        memset(&arenas, 0, sizeof arenas);
    }
    pthread_mutex_unlock(&lock);
}

/* Many programs leave their arenas to the end of the process. */
__attribute__((destructor)) static void print_logs(void) {
    if (!has_logs)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < arenas.count; i++)
        umi_log_print(arenas.items[i]);
    pthread_mutex_unlock(&lock);
}

void um_redirection_check_(um_redirection_ *redirection) {
    um_arena *arena = redirection->arena;
    pthread_mutex_lock(&lock);
    const size_t rank = rank_of(arena);
    const uint64_t serial = rank < arenas.count && arenas.items[rank] == arena ? arena->serial : 0;
    /* A new arena may have taken the address of one that ended. */
    if (serial && (!redirection->serial || redirection->serial == serial)) {
        *redirection = (um_redirection_){arena, serial, &endings, endings};
        arena->serves_malloc = true;
    } else {
        *redirection = (um_redirection_){0};
    }
    pthread_mutex_unlock(&lock);
}
