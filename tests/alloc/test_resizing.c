/* Blocks that grow and shrink cost time and memory in proportion to their size. */
#include "arenas.h"

static void small_steps_move_a_block_seldom(void) {
    um_arena *arena = test_arena(NULL);
    char *blocks[2] = {filled_block(arena, 20 * KIB, 0), filled_block(arena, 20 * KIB, 1)};
    size_t copied = 0, bytes = 20 * KIB;
    /* Each is in the other's way, and so are the blocks that come between the steps. */
    for (; bytes < 8 * MIB; bytes += 8 * KIB)
        for (size_t i = 0; i < 2; i++) {
            char *grown = um_realloc(arena, blocks[i], bytes + 8 * KIB);
            REQUIRE(grown && um_malloc(arena, 3000));
            copied += grown == blocks[i] ? 0 : bytes;
            blocks[i] = grown;
        }
    REQUIRE(copied < 2 * 4 * bytes && holds(blocks[0], 20 * KIB, 0) &&
            holds(blocks[1], 20 * KIB, 1));
    REQUIRE_OK(umi_arena_verify(arena));
}

static void room_to_grow_is_given_up_when_memory_is_short(void) {
    um_arena *arena = ARENA(.reserve = 8 * MIB, .limit = 8 * MIB);
    char *block = filled_block(arena, 2 * MIB, 1);
    REQUIRE(um_malloc(arena, 20 * KIB) && (block = um_realloc(arena, block, 2 * MIB + 8 * KIB)));
    REQUIRE(um_malloc(arena, 3 * MIB + MIB / 2) && holds(block, 2 * MIB, 1));
    arena = ARENA(.reserve = 8 * MIB, .limit = 8 * MIB);
    block = filled_block(arena, 3 * MIB + MIB / 2, 1);
    REQUIRE(um_malloc(arena, 20 * KIB) && um_realloc(arena, block, 3 * MIB + MIB / 2 + 8 * KIB));
    REQUIRE_OK(umi_arena_verify(arena));
}

static void a_shrunk_block_gives_up_its_room(void) {
    for (size_t bytes = 1000; bytes <= MIB; bytes *= 16) {
        um_arena *arena = test_arena(NULL);
        for (size_t i = 0; i < 4000; i++) {
            char *block = um_malloc(arena, bytes);
            REQUIRE(block);
            fill(block, 32, i);
            REQUIRE((block = um_realloc(arena, block, 32)) && holds(block, 32, i));
        }
        REQUIRE(stats_of(arena).slab_bytes == 2 * MIB && umi_arena_verify(arena) == UM_OK);
    }
}

static void remnants_of_a_huge_buffer_do_not_fill_a_limit(void) {
    um_arena *arena = ARENA(.limit = 16 * MIB);
    for (size_t i = 0; i < 20; i++) {
        char *block = um_malloc(arena, 8 * MIB - KIB);
        REQUIRE(block);
        fill(block, 20 * KIB, i);
        REQUIRE((block = um_realloc(arena, block, 20 * KIB)) && holds(block, 20 * KIB, i));
    }
    REQUIRE(stats_of(arena).slab_bytes <= 10 * MIB && umi_arena_verify(arena) == UM_OK);
}

static void shrinking_works_in_a_full_arena(void) {
    um_arena *arena = ARENA(.limit = 2 * MIB);
    char *block = filled_block(arena, 16000, 1);
    while (um_malloc(arena, 16000))
        continue;
    REQUIRE(!um_malloc(NULL, 0) && um_realloc(arena, block, 32) == block && holds(block, 32, 1));
    REQUIRE(test_failed_with(UM_ERROR_ARGUMENT, "NULL")); /* the success left no message */
}

static void a_doubling_block_leaves_no_slab_behind(void) {
    um_arena *arena = test_arena(NULL);
    void *block = NULL;
    REQUIRE(um_malloc(arena, 1));
    for (size_t bytes = 15 * KIB; bytes <= 32 * MIB; bytes *= 2) {
        REQUIRE((block = um_realloc(arena, block, bytes)));
        REQUIRE(stats_of(arena).slab_bytes <= bytes + 4 * MIB);
    }
}

static void blocks_that_double_in_turn_leave_few_holes(void) {
    um_arena *arena = test_arena(NULL);
    void *blocks[3] = {0};
    for (size_t bytes = 15 * KIB; bytes <= 16 * MIB; bytes *= 2) {
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            REQUIRE((blocks[i] = um_realloc(arena, blocks[i], bytes)));
        REQUIRE(stats_of(arena).slab_bytes <= COUNT_OF(blocks) * bytes + 6 * MIB);
    }
}

#ifdef TEST_ON_DOUBLE
static void a_failed_slab_is_tried_smaller(void) {
    const char *calls[] = {[UM_MEMORY_MANAGED] = "cudaMallocManaged",
                           [UM_MEMORY_MIRRORED] = "cuMemCreate",
                           [UM_MEMORY_PINNED] = "cudaHostAlloc",
                           [UM_MEMORY_HOST] = NULL};
    um_arena *arena = test_arena(NULL);
    (void)umi_slab_cache_empty(); /* which would be given up first */
    while (stats_of(arena).slabs < 2)
        REQUIRE(um_malloc(arena, MIB / 2));
    cuda_double_fail_named(calls[test_kind()], cudaErrorMemoryAllocation);
    while (stats_of(arena).slabs < 3)
        REQUIRE(um_malloc(arena, MIB / 2));
    REQUIRE(stats_of(arena).slab_bytes == (calls[test_kind()] ? 10 : 14) * MIB);
}
#endif

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
#ifdef TEST_ON_DOUBLE
        TEST(a_failed_slab_is_tried_smaller),
#endif
        TEST(small_steps_move_a_block_seldom),
        TEST(room_to_grow_is_given_up_when_memory_is_short),
        TEST(a_shrunk_block_gives_up_its_room),
        TEST(remnants_of_a_huge_buffer_do_not_fill_a_limit),
        TEST(shrinking_works_in_a_full_arena),
        TEST(a_doubling_block_leaves_no_slab_behind),
        TEST(blocks_that_double_in_turn_leave_few_holes)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
