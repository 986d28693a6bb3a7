/* Many threads at once, for ThreadSanitizer. CUnit is not thread-safe, so workers only report. */
#include "arenas.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 8 };

typedef struct worker {
    pthread_t thread;
    bool (*work)(um_arena *arena, size_t index);
    um_arena *arena;
    size_t index;
    bool passed;
} worker;

static void *start(void *argument) {
    worker *w = argument;
    w->passed = w->work(w->arena, w->index);
    if (!w->passed)
        printf("thread %zu: %s\n", w->index, um_error());
    return NULL;
}

static void run_threads(um_arena *arena, bool (*work)(um_arena *, size_t)) {
    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (worker){.work = work, .arena = arena, .index = i};
        REQUIRE(pthread_create(&workers[i].thread, NULL, start, &workers[i]) == 0);
    }
    bool passed = true;
    for (size_t i = 0; i < THREADS; i++)
        passed &= pthread_join(workers[i].thread, NULL) == 0 && workers[i].passed;
    REQUIRE(passed);
    REQUIRE_OK(umi_arena_verify(arena));
}

static bool churn(um_arena *arena, size_t index) {
    void *blocks[32] = {0};
    size_t sizes[32] = {0};
    for (size_t step = 0; step < 2000; step++) {
        size_t i = step * 7 % 32, bytes = (step * 7919 + index) % ((size_t)2 << step % 16);
        char **m = UM_MATRIX(arena, char, 1 + step % 9, 30);
        if (!m || !holds(blocks[i], sizes[i], index + i) || um_free(arena, m) != UM_OK)
            return false;
        blocks[i] = um_realloc(arena, blocks[i], bytes);
        if (!blocks[i])
            return false;
        fill(blocks[i], sizes[i] = bytes, index + i);
    }
    for (size_t i = 0; i < 32; i++)
        if (um_free(arena, blocks[i]) != UM_OK)
            return false;
    return um_error_status() == UM_OK;
}

static void threads_share_an_arena(void) {
    um_arena *arena = test_arena(NULL);
    REQUIRE(!um_malloc(NULL, 1)); /* this thread's failure is no other's */
    run_threads(arena, churn);
    REQUIRE(stats_of(arena).allocations == 0 && stats_of(arena).live_bytes == 0);
}

/* Each block is freed by whichever thread comes to its place next, after two wrong frees. */
static bool trade_blocks(um_arena *arena, size_t index) {
    static _Atomic(size_t *) places[256];
    bool passed = true;
    for (size_t step = 0; passed && step < 5000 + COUNT_OF(places); step++) {
        size_t count = 3 + (step * 31 + index) % 60;
        size_t *block = step < 5000 ? um_calloc(arena, count, sizeof *block) : NULL;
        if (block)
            block[0] = block[count - 1] = count;
        block = atomic_exchange(&places[step % COUNT_OF(places)], block);
        passed = !block ||
                 (block[block[0] - 1] == block[0] && block[1] == 0 &&
                  um_free(arena, block + 2) == UM_ERROR_POINTER &&
                  strstr(um_error(), "16 bytes inside") &&
                  um_free(arena, &count) == UM_ERROR_POINTER && um_free(arena, block) == UM_OK);
    }
    return passed;
}

static void threads_free_each_others_blocks(void) {
    um_arena *arena = test_arena(NULL);
    run_threads(arena, trade_blocks);
    REQUIRE(stats_of(arena).allocations == 0 && stats_of(arena).live_bytes == 0);
    REQUIRE(um_arena_trim(arena) == UM_OK && stats_of(arena).slabs == 0);
}

static void *contested[4000];
static atomic_size_t frees;

static bool free_them_all(um_arena *arena, size_t index) {
    (void)index;
    for (size_t i = 0; i < COUNT_OF(contested); i++)
        if (um_free(arena, contested[i]) == UM_OK)
            frees++;
        else if (!strstr(um_error(), "freed already"))
            return false;
    return true;
}

static void only_one_of_several_frees_succeeds(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < COUNT_OF(contested); i++)
        contested[i] = filled_block(arena, i % 100 ? 48 : 20000, i);
    frees = 0;
    run_threads(arena, free_them_all);
    REQUIRE(frees == COUNT_OF(contested) && stats_of(arena).allocations == 0);
}

static _Atomic(char *) offered;
static atomic_size_t offers, guests_done;

/* It works alone for long enough to become its cache's favourite, and races a guest to free a
 * block. It allocates nothing of that size meanwhile, so the address is not handed out again. */
static bool play_favourite(um_arena *arena) {
    for (size_t step = 0; guests_done < THREADS - 1; step++) {
        char *block = um_malloc(arena, 100), *contended = step % 3000 ? NULL : um_malloc(arena, 48);
        if (contended) {
            offers++;
            offered = contended;
            for (size_t i = 0; i < step / 3000 % 64; i++)
                if (um_free(arena, um_malloc(arena, 200)) != UM_OK)
                    return false;
            frees += um_free(arena, contended) == UM_OK;
            while (guests_done < THREADS - 1 && offered)
                sched_yield();
        }
        if (!block || um_free(arena, memset(block, 1, 100)) != UM_OK)
            return false;
    }
    return true;
}

static bool interrupt_a_favourite(um_arena *arena, size_t index) {
    if (index == 0)
        return play_favourite(arena);
    bool passed = true;
    while (guests_done != index - 1)
        usleep(1000);
    for (int round = 0; round < 10; round++) {
        while (!offered)
            sched_yield();
        if (round % 2)
            passed &= um_arena_trim(arena) == UM_OK && umi_arena_verify(arena) == UM_OK;
        frees += um_free(arena, offered) == UM_OK;
        offered = NULL;
    }
    guests_done++;
    return passed;
}

static void other_threads_may_interrupt_one_that_works_alone(void) {
    um_arena *arena = test_arena(NULL);
    frees = offers = guests_done = 0;
    offered = NULL;
    run_threads(arena, interrupt_a_favourite);
    REQUIRE(frees == offers && stats_of(arena).allocations == 0);
}

/* On an output arena the move writes too, so ThreadSanitizer sees a call that it overtakes. A
 * mirror faults. */
static bool move_or_write(um_arena *arena, size_t index) {
    const um_status away = UM_ERROR_ON_DEVICE;
    char byte = 0;
    bool passed = true;
    for (int step = 0; passed && step < 12; step++) {
        if (index < 2) {
            passed = um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK;
            continue;
        }
        char *block = um_calloc(arena, index % 2 ? 100 : 200000, 1);
        char *grown = block ? um_realloc(arena, block, 210000) : NULL;
        passed = grown ? um_read(arena, &byte, grown, 1, NULL) == UM_OK && byte == 0
                       : um_error_status() == away;
    }
    return passed;
}

static void a_move_never_overtakes_a_call_that_writes(void) {
    run_threads(ARENA(.direction = UM_DIRECTION_OUTPUT), move_or_write);
}

/* These calls read the container's struct first, which a mirror or strict mode would stop. */
static bool move_or_resize(um_arena *arena, size_t index) {
    um_vector *vector = NULL;
    um_lists *lists = NULL;
    bool passed = true;
    for (int step = 0; passed && step < 300; step++) {
        if (index < 2) {
            passed = um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK;
            continue;
        }
        vector = vector ? vector : um_vector_create(arena, 1, 0);
        lists = lists ? lists : um_lists_create(arena, 1, 1, 0);
        for (size_t length = 0; vector && lists && length < 50; length++)
            if (um_vector_resize(arena, vector, length) != UM_OK ||
                um_lists_resize(arena, lists, 0, length) != UM_OK ||
                um_lists_add_row(arena, lists, NULL, 0) != UM_OK)
                passed &= um_error_status() == UM_ERROR_ON_DEVICE;
    }
    return passed;
}

static void a_move_never_overtakes_a_resize(void) {
    um_arena *arena = strict_arena(NULL);
    run_threads(arena, move_or_resize);
}

/* Each block needs a slab of its own, and the next takes that away again. */
static bool trim_or_grow(um_arena *arena, size_t index) {
    bool passed = true;
    for (size_t step = 0; passed && step < 20; step++) {
        void *block = index % 2 ? um_malloc(arena, (2 + step % 4) * MIB) : NULL;
        passed =
            index % 2 ? block && um_free(arena, block) == UM_OK : um_arena_trim(arena) == UM_OK;
    }
    return passed;
}

static void a_strict_arena_is_trimmed_while_it_grows(void) {
    um_arena *arena = strict_arena(NULL);
    run_threads(arena, trim_or_grow);
}

static bool move_or_allocate(um_arena *arena, size_t index) {
    bool passed = true;
    for (int step = 0; passed && step < 40; step++) {
        um_arena_stats stats = {.size = sizeof stats};
        passed = um_arena_get_stats(arena, &stats) == UM_OK &&
                 um_advise(arena, NULL, 0, UM_ADVICE_ACCESSED_BY, um_at(UM_PLACE_HOST, 0)) == UM_OK;
        if (index % 2)
            passed &= um_malloc(arena, 20000) || um_error_status() == UM_ERROR_ON_DEVICE;
        else
            passed &= um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK;
    }
    return passed;
}

static void moves_race_with_allocations(void) {
    um_arena *arena = test_arena(NULL);
    void *block = filled_block(arena, MIB, 1);
    run_threads(arena, move_or_allocate);
    REQUIRE(!stats_of(arena).on_device && holds(block, MIB, 1));
}

static bool use_an_own_arena(um_arena *other, size_t index) {
    bool passed = true;
    for (int round = 0; passed && round < 3; round++) {
        um_arena *arena = um_arena_create(&(um_arena_options){.memory = um_arena_memory(other)});
        void *block = arena ? um_malloc(arena, 100000) : NULL;
        if (block)
            fill(block, 100000, index);
        passed = block && um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK &&
                 um_free(other, block) == UM_ERROR_POINTER && holds(block, 100000, index);
        um_arena_destroy(arena);
    }
    return passed;
}

static void threads_create_and_destroy_arenas(void) {
    run_threads(test_arena(NULL), use_an_own_arena);
}

static um_arena *ending;
static atomic_bool audited;

/* The flag is relaxed, so that ThreadSanitizer sees no order between the audit and the end. */
static bool audit_or_destroy(um_arena *arena, size_t index) {
    const bool passed = index > 0 || um_arena_audit(arena) == UM_OK;
    if (index == 0)
        atomic_store_explicit(&audited, true, memory_order_relaxed);
    while (!atomic_load_explicit(&audited, memory_order_relaxed))
        sched_yield();
    if (index == 1)
        um_arena_destroy(ending);
    return passed;
}

/* Bytes that were never set may hold an address in another thread's arena. */
static void an_audit_may_meet_an_arena_that_is_ending(void) {
    um_arena *arena = test_arena(NULL);
    void **cell = um_malloc(arena, sizeof *cell);
    ending = um_arena_create(&(um_arena_options){.memory = test_kind()});
    REQUIRE(cell && (*cell = um_malloc(ending, 1)));
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_device(ending, NULL) == UM_OK);
    audited = false;
    run_threads(arena, audit_or_destroy);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(threads_share_an_arena),
                                 TEST(threads_free_each_others_blocks),
                                 TEST(only_one_of_several_frees_succeeds),
                                 TEST(other_threads_may_interrupt_one_that_works_alone),
                                 TEST(a_move_never_overtakes_a_call_that_writes),
                                 TEST(a_move_never_overtakes_a_resize),
                                 TEST(a_strict_arena_is_trimmed_while_it_grows),
                                 TEST(moves_race_with_allocations),
                                 TEST(threads_create_and_destroy_arenas),
                                 TEST(an_audit_may_meet_an_arena_that_is_ending)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
