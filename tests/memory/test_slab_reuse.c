/* What the slab cache needs of a real driver. */
#include "arenas.h"

static const char *live(bool ends_away) {
    return live_and_end(test_kind(), 6 * MIB - KIB, ends_away);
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
