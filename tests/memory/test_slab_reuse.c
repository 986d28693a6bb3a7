/* What the slab cache needs of a real driver. */
#include "arenas.h"

enum { BYTES = 5 << 20 };

/* An arena's whole life. Returns where its block was. */
static const char *live(bool ends_away) {
    const size_t seed = test_random();
    um_arena *arena = um_arena_create(&(um_arena_options){.memory = test_kind()});
    char *block = filled_block(arena, BYTES, seed);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && device_holds(arena, block, BYTES, seed, NULL));
    device_set(arena, block, 7, BYTES, NULL);
    REQUIRE(ends_away || (um_to_host(arena, NULL) == UM_OK && all_bytes_are(block, BYTES, 7)));
    um_arena_destroy(arena);
    return block;
}

static void a_slab_serves_one_arena_after_another(void) {
    const char *block = live(false);
    REQUIRE(live(false) == block && live(true) == block && live(false));
    REQUIRE(umi_slab_cache_empty() && !umi_slab_cache_empty());
}

static void arenas_work_after_a_reset_of_the_device(void) {
    for (int round = 0; round < 3; round++)
        REQUIRE(live(false) && cudaDeviceReset() == cudaSuccess);
    REQUIRE(umi_slab_cache_empty() && cudaGetLastError() == cudaSuccess);
    REQUIRE(live(false)); /* its slab is left for the exit */
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_slab_serves_one_arena_after_another),
                                 TEST(arenas_work_after_a_reset_of_the_device)};
    return checked_exit(test_gpu_kinds(argc, argv, tests, COUNT_OF(tests)));
}
