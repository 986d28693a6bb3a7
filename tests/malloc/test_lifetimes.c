/* Redirected code that outlives its arena, forks, or frees what is still exported. CUnit may be
 * wrapped too, so nothing is asserted while a thread is redirected. */
#include "arenas.h"

#include <dlpack/dlpack.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <umnest/interop.h>
#include <umnest/malloc.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-*): frees that come late, or are wrong, are tested on purpose */

static um_arena *shared;
static pthread_barrier_t step;
static atomic_bool churns, stops;

static um_arena *own_arena(size_t reserve) {
    um_arena *arena =
        um_arena_create(&(um_arena_options){.memory = test_kind(), .reserve = reserve});
    REQUIRE(arena);
    return arena;
}

static bool is_in_an_arena(const void *pointer) {
    um_arena *owner = NULL;
    return um_owner_(pointer, &owner, NULL);
}

static char *copy_in(um_arena *arena, size_t bytes, const char *text) {
    um_redirect_malloc(arena);
    char *block = malloc(bytes);
    um_redirect_malloc(NULL);
    REQUIRE(block);
    return strcpy(block, text);
}

static void *outlive_the_arena(void *unused) {
    um_redirect_malloc(shared);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    (void)unused;
    return malloc(100);
}

static void a_destroy_ends_the_redirection_of_every_thread(void) {
    pthread_t thread;
    void *block = NULL;
    um_arena *ended = shared = own_arena(0);
    REQUIRE(pthread_barrier_init(&step, NULL, 2) == 0);
    REQUIRE(pthread_create(&thread, NULL, outlive_the_arena, NULL) == 0);
    pthread_barrier_wait(&step);
    um_arena_destroy(ended);
    REQUIRE(!um_redirect_malloc(ended) && !um_redirect_malloc(NULL));
    um_arena *successor = own_arena(0); /* likely at the same address */
    pthread_barrier_wait(&step);
    REQUIRE(pthread_join(thread, &block) == 0 && block && !is_in_an_arena(block));
    free(block);
    um_arena_destroy(successor);
}

static void a_late_free_spares_later_allocations(void) {
    for (size_t bytes = 100; bytes < 2 * MIB; bytes *= 100)
        for (int resets = 0; resets < 2; resets++) {
            um_arena *arena = own_arena(resets ? 4 * MIB : 0);
            char *freed = copy_in(arena, bytes, "freed"), *resized = copy_in(arena, bytes, "too");
            if (resets) {
                REQUIRE(um_arena_reset(arena) == UM_OK && stats_of(arena).slab_bytes == 4 * MIB);
            } else {
                um_arena_destroy(arena);
                arena = own_arena(0);
            }
            char *first = copy_in(arena, bytes, "first"), *second = copy_in(arena, bytes, "second");
            free(freed);
            REQUIRE(!realloc(resized, 1) && errno == ENOMEM && stats_of(arena).allocations == 2);
            REQUIRE(strcmp(first, "first") == 0 && strcmp(second, "second") == 0);
            um_arena_destroy(arena);
        }
}

static void a_reset_keeps_slabs_whose_allocations_were_freed(void) {
    um_arena *arena = test_arena(NULL);
    free(copy_in(arena, 100, ""));
    REQUIRE(um_arena_reset(arena) == UM_OK && stats_of(arena).slabs == 1);
}

static void a_free_waits_for_the_last_export(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t count = 4; count < MIB; count *= 256)
        for (int on_device = 0; on_device < 2; on_device++) {
            float *values = (float *)(void *)copy_in(arena, count * sizeof(float), "");
            REQUIRE(!on_device || um_to_device(arena, NULL) == UM_OK);
            const um_rows rows = UM_FLAT_ROWS(values, 1, count);
            DLManagedTensorVersioned *first = um_dlpack_export(rows, NULL, NULL);
            DLManagedTensorVersioned *second = um_dlpack_export(rows, NULL, NULL);
            REQUIRE(first && second);
            free(values);
            first->deleter(first);
            REQUIRE(stats_of(arena).allocations == 1);
            second->deleter(second);
            REQUIRE(um_to_host(arena, NULL) == UM_OK && stats_of(arena).allocations == 0);
        }
}

static void *churn(void *bytes) {
    um_redirect_malloc(shared);
    for (; !stops; churns = true)
        free(malloc((size_t)bytes));
    return NULL;
}

static int status_of(pid_t child) {
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

/* The child keeps a host arena, and gets the C library's memory in place of any other. */
static _Noreturn void play_child(void *inherited, size_t bytes) {
    const bool keeps = test_kind() == UM_MEMORY_HOST;
    alarm(20);
    free(inherited);
    char *block = malloc(bytes);
    const bool right = block && memset(block, 1, bytes) && is_in_an_arena(block) == keeps &&
                       (um_arena_reset(shared) == UM_OK) == keeps;
    um_arena_destroy(shared);
    _exit(!right);
}

static void a_forked_child_can_allocate_and_free(void) {
    for (size_t bytes = 48; bytes < MIB; bytes *= 1000) {
        pthread_t thread;
        int failures = 0;
        void *inherited = copy_in(shared = test_arena(NULL), bytes, "");
        churns = stops = false;
        REQUIRE(pthread_create(&thread, NULL, churn, (void *)bytes) == 0);
        /* A thread that is starting holds a sanitizer's locks, which a child would wait for. */
        while (!churns)
            sched_yield();
        um_redirect_malloc(shared);
        for (int round = 0; round < 30; round++) {
            const pid_t child = fork();
            if (child == 0)
                play_child(inherited, bytes);
            failures += status_of(child) != 0;
        }
        um_redirect_malloc(NULL);
        stops = true;
        REQUIRE(pthread_join(thread, NULL) == 0 && failures == 0);
        REQUIRE(stats_of(shared).allocations == 1 && umi_arena_verify(shared) == UM_OK);
    }
}

static void strict_mode_stops_at_a_wrong_free(void) {
    for (size_t offset = 0; offset <= 16; offset += 16) {
        const pid_t child = fork();
        if (child == 0) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            setenv("UMNEST_STRICT", "1", 1);
            close(STDERR_FILENO);
            char *block =
                um_malloc(um_arena_create(&(um_arena_options){.memory = UM_MEMORY_HOST}), 99);
            free(block + offset);
            free(offset ? NULL : block);
            _exit(0);
        }
        const int status = status_of(child);
        REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    }
}

/* NOLINTEND(clang-analyzer-*) */

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_destroy_ends_the_redirection_of_every_thread),
                                 TEST(a_late_free_spares_later_allocations),
                                 TEST(a_reset_keeps_slabs_whose_allocations_were_freed),
                                 TEST(a_free_waits_for_the_last_export),
                                 TEST(a_forked_child_can_allocate_and_free),
                                 TEST(strict_mode_stops_at_a_wrong_free)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
