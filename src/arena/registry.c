/* The process's arenas, for those who cannot be told when one ends or is in use: threads whose
 * malloc is redirected, audits, and fork.
 *
 * The C library's malloc works in the child of a program with threads, and redirected code counts
 * on that. So a fork first takes the allocation lock of every host arena. The child cannot use an
 * arena that has a GPU, since it inherits neither CUDA nor managed memory, and so loses it. */
#include "state.h"

#include <sched.h>
#include <search.h>
#include <umnest/malloc.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, um_arena) arenas;
static void *unended; /* a search tree of those that malloc may be redirected to */
static atomic_bool has_logs;

/* How many arenas have ended. Redirected threads read it without the lock. */
static uint64_t endings;

#define EACH_ARENA(arena)                                                                          \
    for (um_arena *arena = LIST_FIRST(&arenas); arena; arena = LIST_NEXT(arena, registered))

static int compare(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void end_redirections(um_arena *arena) {
    tdelete(arena, &unended, compare);
    __atomic_store_n(&endings, endings + 1, __ATOMIC_RELAXED);
}

static bool outlives_a_fork(const um_arena *arena) {
    return arena->home->device < 0;
}

/* Returns the arena whose lock stays taken, if there is one. */
static um_arena *lock_all(void) {
    pthread_mutex_lock(&lock);
    EACH_ARENA(arena) {
        if (!outlives_a_fork(arena))
            continue;
        if (!umi_arena_lock_soon(arena))
            return arena;
        umi_caches_pause(arena->allocator);
    }
    return NULL;
}

static void unlock_before(const um_arena *end) {
    for (um_arena *arena = LIST_FIRST(&arenas); arena != end; arena = LIST_NEXT(arena, registered))
        if (outlives_a_fork(arena)) {
            umi_caches_resume(arena->allocator);
            umi_arena_unlock(arena);
        }
    pthread_mutex_unlock(&lock);
}

/* Whoever has an arena's lock may be waiting for one that this thread has, so it backs off. */
static void before_fork(void) {
    for (const um_arena *busy; (busy = lock_all()); sched_yield())
        unlock_before(busy);
}

static void in_parent(void) {
    unlock_before(NULL);
}

static void in_child(void) {
    EACH_ARENA(arena) {
        umi_side_lock_start(arena);
        umi_caches_forget_threads(arena->allocator);
        if (outlives_a_fork(arena))
            continue;
        pthread_mutex_init(&arena->holdings.lock, NULL);
        arena->is_lost = true;
        arena->host_generation = 0;
        end_redirections(arena);
    }
    unlock_before(NULL);
}

/* The C library withdraws the handlers at dlclose. */
static void watch_forks(void) {
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

um_status umi_registry_add(um_arena *arena) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&arenas, arena, registered);
    arena->earlier_endings = endings;
    has_logs |= arena->log.printer != 0;
    const bool added = tsearch(arena, &unended, compare);
    pthread_mutex_unlock(&lock);
    return added ? UM_OK : UMI_FAIL_HOST_MEMORY();
}

void umi_registry_end_redirections(um_arena *arena) {
    pthread_mutex_lock(&lock);
    end_redirections(arena);
    pthread_mutex_unlock(&lock);
}

void umi_registry_remove(um_arena *arena) {
    pthread_mutex_lock(&lock);
    if (arena->registered.le_prev) /* its creation may have failed before that */
        LIST_REMOVE(arena, registered);
    pthread_mutex_unlock(&lock);
}

bool umi_registry_look_up(const um_arena *arena, umi_home *home, bool *is_on_host) {
    pthread_mutex_lock(&lock);
    const bool found = tfind(arena, &unended, compare);
    if (found) {
        *home = *arena->home;
        *is_on_host = umi_arena_is_on_host(arena);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* Many programs leave their arenas to the end of the process. */
__attribute__((destructor)) static void print_logs(void) {
    if (!has_logs)
        return;
    pthread_mutex_lock(&lock);
    EACH_ARENA(arena) {
        umi_log_print(arena);
    }
    pthread_mutex_unlock(&lock);
}

void um_redirection_check_(um_redirection_ *redirection) {
    um_arena *arena = redirection->arena;
    pthread_mutex_lock(&lock);
    /* A new arena may have taken the address of one that has ended since the last check. */
    if (tfind(arena, &unended, compare) &&
        (!redirection->endings || arena->earlier_endings <= redirection->endings_seen)) {
        *redirection = (um_redirection_){arena, &endings, endings};
        arena->serves_malloc = true;
    } else {
        *redirection = (um_redirection_){0};
    }
    pthread_mutex_unlock(&lock);
}
