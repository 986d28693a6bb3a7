/* The one order of two frees that a test with threads seldom meets, played out on one thread. */
#include "machines.h"

#include "arena/arena.h"

/* A thread cache does not wait for the arena's lock, so it can free what the holder has found. */
static void a_free_under_the_lock_notices_one_that_came_first(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = test_arena(NULL);
    void *block = filled_block(arena, 48, 0);
    umi_allocation found;
    REQUIRE_OK(umi_arena_lock(arena));
    const bool came_first =
        umi_allocation_find(arena, block, &found) && um_free(arena, block) == UM_OK;
    const bool freed_again = came_first && umi_allocation_free(arena, &found);
    umi_arena_unlock(arena);
    REQUIRE(came_first && !freed_again && stats_of(arena).allocations == 0);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(a_free_under_the_lock_notices_one_that_came_first)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
