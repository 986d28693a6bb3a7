/* How much of the host's memory a host arena really holds. */
#include "arenas.h"

#include <sys/mman.h>
#include <unistd.h>

/* Of the pages from `first` to `last`, which may lie in several slabs. */
static size_t resident_bytes(const void *first, const void *last) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = 0;
    for (uintptr_t at = (uintptr_t)first & ~(page - 1); at <= (uintptr_t)last; at += page) {
        unsigned char resident = 0;
        bytes += mincore((void *)at, page, &resident) == 0 && resident & 1 ? page : 0;
    }
    return bytes;
}

static void a_small_arena_holds_no_huge_page(void) {
    char *block = filled_block(test_arena(NULL), 64, 0);
    REQUIRE(resident_bytes(block, block + 2 * MIB - 1) <= 64 * KIB);
}

static void a_trim_gives_back_the_pages_between_survivors(void) {
    enum { COUNT = 20000 };
    static char *blocks[COUNT];
    /* A few whole runs survive, and then a slot in every run. */
    for (size_t kept = 2000; kept >= 50; kept /= 40) {
        um_arena *arena = test_arena(NULL);
        REQUIRE_OK(um_free(arena, um_malloc(arena, 32 * MIB)));
        for (size_t i = 0; i < COUNT; i++)
            blocks[i] = filled_block(arena, 1000, i);
        for (size_t i = 0; i < COUNT; i++)
            REQUIRE(i % kept == 0 || um_free(arena, blocks[i]) == UM_OK);
        REQUIRE(um_arena_trim(arena) == UM_OK && umi_arena_verify(arena) == UM_OK);
        REQUIRE(resident_bytes(blocks[0], blocks[COUNT - 1]) <=
                COUNT / kept * 2 * (size_t)sysconf(_SC_PAGESIZE));
        for (size_t i = 0; i < COUNT; i += kept)
            REQUIRE(holds(blocks[i], 1000, i));
    }
}

static void a_trim_keeps_the_reserve(void) {
    um_arena *arena = ARENA(.reserve = 4 * MIB);
    char *block = filled_block(arena, 3 * MIB, 0);
    REQUIRE(um_free(arena, block) == UM_OK && um_arena_trim(arena) == UM_OK);
    REQUIRE(resident_bytes(block, block + 3 * MIB - 1) == 3 * MIB);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_small_arena_holds_no_huge_page),
                                 TEST(a_trim_gives_back_the_pages_between_survivors),
                                 TEST(a_trim_keeps_the_reserve)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
