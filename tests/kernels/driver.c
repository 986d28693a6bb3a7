#include "driver.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#if UMNEST_CUDA
#include <cuda_runtime_api.h>
#endif

static um_arena *new_arena(um_memory kind) {
    um_arena *arena =
        um_arena_create(&(um_arena_options){.size = sizeof(um_arena_options), .memory = kind});
    REQUIRE(arena);
    return arena;
}

static job make_job(job_maker *make, const job_shape *shape, uint64_t seed, um_arena *arena) {
    test_seed(seed);
    job made = make(arena, shape);
    made.arena = arena;
    return made;
}

trial start_trial(job_maker *make, const job_shape *shape, um_arena *arena) {
    trial one = {.seed = test_random(), .owns_arena = !arena};
    one.tested = make_job(make, shape, one.seed, arena ? arena : new_arena(test_kind()));
    if (test_kind() != UM_MEMORY_HOST && one.tested.output_count)
        one.twin = make_job(make, shape, one.seed, new_arena(UM_MEMORY_HOST));
    return one;
}

void end_trial(const trial *one) {
    um_arena_destroy(one->twin.arena);
    if (one->owns_arena)
        um_arena_destroy(one->tested.arena);
}

static bool same_output(const trial *one, size_t output) {
    const char *a = one->tested.outputs[output].start, *b = one->twin.outputs[output].start;
    const size_t bytes = one->tested.outputs[output].bytes, size = size_of_type(one->tested.type);
    if (memcmp(a, b, bytes) == 0)
        return true;
    for (size_t i = 0; one->tested.zeros_are_equal && i < bytes / size; i++)
        if (memcmp(a + i * size, b + i * size, size) != 0 &&
            number_at(one->tested.type, a, i) != number_at(one->tested.type, b, i))
            return false;
    return one->tested.zeros_are_equal;
}

static void check_and_end(const trial *one) {
    REQUIRE_OK(um_to_host(one->tested.arena, NULL));
    if (one->twin.run) {
        REQUIRE_OK(one->twin.run(&one->twin, NULL));
        REQUIRE_OK(um_to_host(one->twin.arena, NULL));
    }
    for (size_t output = 0; output < one->twin.output_count; output++) {
        const bool same = same_output(one, output);
        if (!same)
            printf("\noutput %zu of seed %llu differs\n", output, (unsigned long long)one->seed);
        REQUIRE(same);
    }
    one->tested.check(&one->tested);
    end_trial(one);
}

void require_right(trial one) {
    REQUIRE_OK(one.tested.run(&one.tested, NULL));
    check_and_end(&one);
}

void require_right_on_rows(job_maker *make, row_lengths lengths) {
    require_right(start_trial(make, &(job_shape){.lengths = lengths}, NULL));
}

typedef struct caller {
    caller_work *work;
    const void *shared;
    size_t number;
    um_stream stream;
    um_status status;
    pthread_t thread;
} caller;

static void *call(void *argument) {
    caller *self = argument;
    self->status = self->work(self->shared, self->number, self->stream);
    return NULL;
}

void call_at_once(caller_work *work, const void *shared) {
    caller callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.work = work, .shared = shared, .number = i};
#if UMNEST_CUDA
        if (test_kind() != UM_MEMORY_HOST)
            REQUIRE(!cudaStreamCreateWithFlags(&callers[i].stream, cudaStreamNonBlocking));
#endif
    }
    for (size_t i = 0; i < CALLERS; i++)
        REQUIRE(pthread_create(&callers[i].thread, NULL, call, &callers[i]) == 0);
    for (size_t i = 0; i < CALLERS; i++)
        REQUIRE(pthread_join(callers[i].thread, NULL) == 0);
    for (size_t i = 0; i < CALLERS; i++) {
        REQUIRE(callers[i].status == UM_OK);
#if UMNEST_CUDA
        if (callers[i].stream)
            REQUIRE(!cudaStreamSynchronize(callers[i].stream) &&
                    !cudaStreamDestroy(callers[i].stream));
#endif
    }
}

typedef struct trial_list {
    const trial *trials;
    size_t turns;
} trial_list;

static um_status run_own_trials(const void *shared, size_t number, um_stream stream) {
    const trial_list *all = shared;
    const trial *own = all->trials + number * all->turns;
#if UMNEST_CUDA
    /* Half use the one handle that names another stream in each thread. */
    if (stream && own->owns_arena && number % 2)
        stream = cudaStreamPerThread;
#endif
    um_status status = UM_OK;
    for (size_t turn = 0; turn < all->turns && status == UM_OK; turn++)
        status = own[turn].tested.run(&own[turn].tested, stream);
    for (size_t turn = 0; turn < all->turns && status == UM_OK && own->owns_arena; turn++)
        status = um_to_host(own[turn].tested.arena, stream);
    return status;
}

void require_right_at_once(const trial *trials, size_t turns) {
    call_at_once(run_own_trials, &(trial_list){trials, turns});
    for (size_t i = 0; i < CALLERS * turns; i++)
        check_and_end(&trials[i]);
}

void require_right_in_one_arena(job_maker *make, size_t elements) {
    um_arena *arena = test_arena(NULL);
    for (size_t round = 0; round < random_cases(6); round++) {
        const job_shape shape = {.lengths = random_lengths(elements)};
        trial trials[CALLERS];
        REQUIRE_OK(um_arena_reset(arena));
        for (size_t i = 0; i < CALLERS; i++)
            trials[i] = start_trial(make, &shape, arena);
        require_right_at_once(trials, 1);
    }
}
