/* The double plays umnest's CUDA runtime, and a real one fails a launch beside it. */
#include "machines.h"

#include <dlfcn.h>
#include <umnest/malloc.h>

static void a_launch_that_fails_in_another_runtime_fails_the_return(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    REQUIRE_OK(um_to_device(arena, NULL));
    /* Without a driver that runtime has an error from the start, so it comes after the move. */
    void *library = dlopen(STATIC_RUNTIME, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library);
    void (*fail_a_launch)(void) = NULL;
    *(void **)&fail_a_launch = dlsym(library, "fail_a_launch");
    REQUIRE(fail_a_launch);
    fail_a_launch();
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_CUDA, "launch");
    /* That error is older than the next move, and then its runtime is gone. */
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(dlclose(library) == 0);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
}

/* The other tests play the runtimes too. */
static cudaError_t last_errors[2];

static cudaError_t peek_at_first(void) {
    return last_errors[0];
}

static cudaError_t peek_at_second(void) {
    return last_errors[1];
}

static um_runtime_ runtimes[] = {{.peek_at_last_error = (void (*)(void))peek_at_first},
                                 {.peek_at_last_error = (void (*)(void))peek_at_second}};

static void an_old_error_in_one_runtime_hides_no_new_one_in_another(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    um_watch_runtime_(&runtimes[0], true);
    um_watch_runtime_(&runtimes[1], true);
    for (size_t old = 0; old < 2; old++) {
        last_errors[old] = cudaErrorInvalidValue;
        last_errors[!old] = cudaSuccess;
        REQUIRE_OK(um_to_device(arena, NULL));
        last_errors[!old] = old ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
        REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_CUDA, "launch");
        /* Nor does an old one become new when the other is cleared. */
        REQUIRE_OK(um_to_device(arena, NULL));
        last_errors[!old] = cudaSuccess;
        REQUIRE_OK(um_to_host(arena, NULL));
    }
    void *memory = NULL;
    REQUIRE(!um_to_device(arena, NULL) && cudaMallocAsync(&memory, 1, NULL) != cudaSuccess);
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_CUDA, "launch");
    REQUIRE(cudaGetLastError() == cudaErrorNotSupported);
    um_watch_runtime_(&runtimes[0], false);
    um_watch_runtime_(&runtimes[1], false);
}

static um_redirection_ redirection;

static um_redirection_ *redirection_of_thread(void) {
    return &redirection;
}

/* A runtime's first call may allocate, and waits for any library that is being loaded. */
static cudaError_t start_up(void) {
    REQUIRE(!redirection.arena);
    if (!runtimes[0].files)
        um_watch_runtime_(&runtimes[0], true);
    return cudaSuccess;
}

static void a_move_may_be_the_first_to_call_a_runtime(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = redirection.arena = test_arena(NULL);
    um_runtime_ fresh = {(void (*)(void))start_up, redirection_of_thread, 0, NULL};
    last_errors[0] = cudaSuccess;
    um_watch_runtime_(&fresh, true);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(runtimes[0].files == 1 && redirection.arena == arena);
    um_watch_runtime_(&runtimes[0], false);
    um_watch_runtime_(&fresh, false);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(an_old_error_in_one_runtime_hides_no_new_one_in_another),
                                 TEST(a_move_may_be_the_first_to_call_a_runtime),
                                 TEST(a_launch_that_fails_in_another_runtime_fails_the_return)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
