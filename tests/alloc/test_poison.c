/* AddressSanitizer sees the blocks inside a slab. */
#include "arenas.h"

#include <stdio.h>

#pragma weak __asan_address_is_poisoned
int __asan_address_is_poisoned(const volatile void *address); /* NOLINT(bugprone-reserved-*) */

static bool is_trapped(const char *address) {
    return __asan_address_is_poisoned(address);
}

static bool ends_at(const char *block, size_t bytes) {
    return (bytes == 0 || !(is_trapped(block) || is_trapped(block + bytes - 1))) &&
           is_trapped(block + bytes) && is_trapped(block + bytes + 15);
}

static void overruns_and_freed_blocks_are_trapped(void) {
    um_arena *arena = test_arena(NULL);
    const size_t sizes[] = {0, 1, 16, 100, 4096, 16384, 64 * KIB, 2 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *block = filled_block(arena, sizes[i], 0), *next = filled_block(arena, sizes[i], 0);
        REQUIRE(ends_at(block, sizes[i]) && ends_at(next, sizes[i]));
        REQUIRE_OK(um_free(arena, block));
        REQUIRE(is_trapped(block) && is_trapped(block + sizes[i] / 2));
        next = um_realloc(arena, next, sizes[i] / 2);
        REQUIRE(next && ends_at(next, sizes[i] / 2));
    }
}

static void arrays_are_guarded_across_moves_and_reset(void) {
    um_arena *arena = ARENA(.direction = UM_DIRECTION_OUTPUT);
    char **m = UM_MATRIX(arena, char, 4, 8);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    const char *values = m[0];
    REQUIRE(ends_at(values, 32) && ends_at((char *)m, 4 * sizeof *m));
    REQUIRE_OK(um_arena_reset(arena));
    REQUIRE(is_trapped(values) && is_trapped((char *)m));
}

int main(int argc, char **argv) {
    if (!__asan_address_is_poisoned) {
        puts("skipped: this build has no AddressSanitizer");
        return 77;
    }
    const CU_TestInfo tests[] = {TEST(overruns_and_freed_blocks_are_trapped),
                                 TEST(arrays_are_guarded_across_moves_and_reset)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
