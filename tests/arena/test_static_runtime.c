/* The double plays umnest's CUDA runtime, and a real one fails a launch beside it. */
#include "machines.h"

#include <dlfcn.h>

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

int main(void) {
    const CU_TestInfo tests[] = {TEST(a_launch_that_fails_in_another_runtime_fails_the_return)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
