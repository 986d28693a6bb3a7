/* Holds each matrix call against its CPU version on seeded random jobs, guard bytes included. A
 * failure prints its seed. */
#include "jobs.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#ifdef TEST_HAS_STREAMS
#include <cuda_runtime_api.h>
#endif

/* A job in the kind under test, and its twin on the CPU. */
typedef struct trial {
    uint64_t seed;
    um_arena *arena, *twin_arena;
    job tested, twin;
    um_status status;
} trial;

static trial open_arenas(uint64_t seed) {
    trial made = {.seed = seed};
    um_arena_options options = {.size = sizeof options, .memory = test_kind()};
    made.arena = um_arena_create(&options);
    options.memory = UM_MEMORY_HOST;
    made.twin_arena = um_arena_create(&options);
    REQUIRE(made.arena && made.twin_arena);
    return made;
}

static trial prepare(job_maker *make, uint64_t seed, size_t elements) {
    trial made = open_arenas(seed);
    test_seed(seed);
    made.tested = make(made.arena, elements);
    test_seed(seed);
    made.twin = make(made.twin_arena, elements);
    return made;
}

static void run(trial *one, um_stream stream) {
    REQUIRE(one->tested.run && one->twin.run);
    one->status = one->tested.run(&one->tested, stream);
    if (one->status == UM_OK)
        one->status = um_to_host(one->arena, stream);
}

/* A sum of zeros may be either zero. */
static bool same_results(const job *a, const job *b) {
    if (memcmp(a->out.pool, b->out.pool, a->out.pool_bytes) == 0)
        return true;
    const size_t size = size_of_type(a->type);
    for (size_t i = 0; a->type != UM_TYPE_OTHER && i < a->out.pool_bytes / size; i++)
        if (memcmp(a->out.pool + i * size, b->out.pool + i * size, size) != 0 &&
            number_at(a->type, a->out.pool, i) != number_at(a->type, b->out.pool, i))
            return false;
    return a->type != UM_TYPE_OTHER;
}

static void judge(const trial *one) {
    REQUIRE_OK(one->status);
    REQUIRE_OK(one->twin.run(&one->twin, NULL));
    REQUIRE_OK(um_to_host(one->twin_arena, NULL));
    const bool same = same_results(&one->tested, &one->twin);
    if (!same)
        printf("\nseed %llu differs\n", (unsigned long long)one->seed);
    REQUIRE(same);
    one->tested.spot_check(&one->tested);
    um_arena_destroy(one->arena);
    um_arena_destroy(one->twin_arena);
}

/* Every tenth job is large enough to give each block of a big GPU several pairs or tiles. */
static void try_random(job_maker *make, size_t cases) {
    const size_t large = test_kind() == UM_MEMORY_HOST ? 100000 : random_cases(2000000);
    for (uint64_t seed = 1; seed <= random_cases(cases); seed++) {
        trial one = prepare(make, seed, seed % 10 ? 20000 + seed % 3 * 40000 : large);
        run(&one, NULL);
        judge(&one);
    }
}

static void transposes_match(void) {
    try_random(random_transpose, 100);
}

static void sums_and_multiples_match(void) {
    try_random(random_sum, 60);
}

static void products_match(void) {
    try_random(random_product, 80);
}

static void batches_match(void) {
    try_random(random_batch, 150);
}

static void batches_of_every_side_match(void) {
    for (int side = 1; side <= 70; side++)
        for (size_t t = 0; t < 2; t++) {
            const size_t count = 2 + random_cases(30000) / (size_t)(side * side);
            trial one = open_arenas((uint64_t)side);
            test_seed(one.seed);
            one.tested = square_batch(one.arena, numeric_types[t], count, side);
            test_seed(one.seed);
            one.twin = square_batch(one.twin_arena, numeric_types[t], count, side);
            run(&one, NULL);
            judge(&one);
        }
}

enum { THREADS = 4, TURNS = 8 };

/* Queues all of a thread's jobs on a stream of its own before it waits for any. */
static void *run_on_own_stream(void *argument) {
    trial *mine = argument;
    um_stream stream = NULL;
#ifdef TEST_HAS_STREAMS
    if (test_kind() != UM_MEMORY_HOST)
        stream = cudaStreamPerThread;
#endif
    for (size_t turn = 0; turn < TURNS; turn++)
        mine[turn].status = mine[turn].tested.run(&mine[turn].tested, stream);
    for (size_t turn = 0; turn < TURNS; turn++)
        if (mine[turn].status == UM_OK)
            mine[turn].status = um_to_host(mine[turn].arena, stream);
    return NULL;
}

static void threads_and_streams_work_side_by_side(void) {
    job_maker *const makers[] = {random_batch, random_product, random_batch, random_transpose,
                                 random_sum};
    trial trials[THREADS][TURNS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS * TURNS; i++)
        trials[i / TURNS][i % TURNS] = prepare(makers[i % COUNT_OF(makers)], 1000 + i, 50000);
    for (size_t t = 0; t < THREADS; t++)
        REQUIRE(pthread_create(&threads[t], NULL, run_on_own_stream, trials[t]) == 0);
    for (size_t t = 0; t < THREADS; t++)
        REQUIRE(pthread_join(threads[t], NULL) == 0);
    for (size_t i = 0; i < THREADS * TURNS; i++)
        judge(&trials[i / TURNS][i % TURNS]);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(batches_match),    TEST(batches_of_every_side_match),
        TEST(transposes_match), TEST(sums_and_multiples_match),
        TEST(products_match),   TEST(threads_and_streams_work_side_by_side),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
