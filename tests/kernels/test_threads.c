/* Library kernels against moves on other threads. CUnit is not thread-safe, so workers only report.
 */
#include "harness.h"

#include <pthread.h>
#include <sched.h>

enum { SIDE = 500, ROUNDS = 200 };

static void *sort(void *matrix) {
    return um_sort_rows(UM_ROWS((float **)matrix, SIDE, SIDE), NULL, NULL) == UM_OK ? matrix : NULL;
}

static bool is_on_device(um_arena *arena) {
    um_arena_stats stats = UM_INIT(um_arena_stats);
    return um_arena_get_stats(arena, &stats) != UM_OK || stats.on_device;
}

static void a_return_waits_for_another_threads_kernel(void) {
    um_arena *arena = test_arena(NULL);
    float **m = UM_MATRIX(arena, float, SIDE, SIDE);
    REQUIRE(m);
    for (int i = 0; i < SIDE * SIDE; i++)
        m[0][i] = (float)-i;
    pthread_t thread;
    void *result = NULL;
    REQUIRE(pthread_create(&thread, NULL, sort, m) == 0);
    while (!is_on_device(arena))
        sched_yield();
    bool sorted = um_to_host(arena, NULL) == UM_OK;
    for (int i = SIDE; sorted && i-- > 0;)
        sorted = m[i][0] < m[i][SIDE - 1];
    REQUIRE(pthread_join(thread, &result) == 0 && result && sorted);
}

typedef struct crossing {
    um_arena *from, *to;
    float *values, *sum;
} crossing;

static void *cross(void *argument) {
    const crossing *c = argument;
    for (int round = 0; round < ROUNDS; round++)
        if (um_reduce_rows(UM_FLAT_ROWS(c->values, 1, 2), UM_REDUCE_SUM, c->sum, NULL) != UM_OK ||
            um_to_host(round % 2 ? c->from : c->to, NULL) != UM_OK)
            return NULL;
    return argument;
}

/* Each call needs two arenas, in another order than its neighbour's, while those keep returning. */
static void kernels_on_shared_arenas_neither_fail_nor_deadlock(void) {
    enum { ARENAS = 3, THREADS = 6 };
    um_arena *arenas[ARENAS];
    crossing crossings[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < ARENAS; i++)
        arenas[i] = test_arena(NULL);
    for (size_t i = 0; i < THREADS; i++) {
        crossing *c = &crossings[i];
        *c = (crossing){.from = arenas[i % ARENAS], .to = arenas[(i + 1 + i / ARENAS) % ARENAS]};
        REQUIRE((c->values = um_calloc(c->from, 2, sizeof(float))) &&
                (c->sum = um_calloc(c->to, 1, sizeof(float))));
        c->values[1] = (float)i + 1;
    }
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, cross, &crossings[i]) == 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *result = NULL;
        CU_ASSERT(pthread_join(threads[i], &result) == 0 && result);
    }
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(um_to_host(crossings[i].to, NULL) == UM_OK && *crossings[i].sum == (float)i + 1);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_return_waits_for_another_threads_kernel),
                                 TEST(kernels_on_shared_arenas_neither_fail_nor_deadlock)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
