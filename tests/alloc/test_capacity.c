/* How much an arena holds: limit, reserve, reset, reuse and bookkeeping. */
#include "arenas.h"

static void statistics_follow_the_calls(void) {
    um_arena *arena = test_arena(NULL);
    REQUIRE(stats_of(arena).slabs == 0);
    void *first = filled_block(arena, 100, 0);
    filled_block(arena, 50000, 0);
    REQUIRE_OK(um_free(arena, first));
    um_arena_stats stats = stats_of(arena);
    REQUIRE(stats.allocations == 1 && stats.live_bytes == 50000 && stats.peak_bytes == 50100);
    REQUIRE(stats.slabs == 1 && stats.slab_bytes == 2 * MIB && !stats.on_device);
    stats.size = 0;
    REQUIRE_FAILS(um_arena_get_stats(arena, &stats), UM_ERROR_ARGUMENT, "stats.size");
    REQUIRE_FAILS(um_arena_get_stats(arena, NULL), UM_ERROR_ARGUMENT, "NULL");
}

static void the_limit_holds_and_can_be_filled(void) {
    um_arena *arena = ARENA(.limit = 9 * MIB, .name = "tight");
    void *last = NULL;
    for (void *block; (block = um_malloc(arena, 60000));)
        last = block;
    REQUIRE(test_failed_with(UM_ERROR_MEMORY, "limit") && strstr(um_error(), "\"tight\""));
    REQUIRE(stats_of(arena).slab_bytes == 8 * MIB && stats_of(arena).live_bytes > 7 * MIB);
    REQUIRE_OK(um_free(arena, last));
    REQUIRE(um_malloc(arena, 60000));
    REQUIRE_OK(um_arena_reset(arena));
    REQUIRE(um_malloc(arena, 7 * MIB) && stats_of(arena).slab_bytes == 8 * MIB);
}

static void a_reserve_is_taken_at_once_and_kept(void) {
    um_arena *arena = ARENA(.reserve = 7 * MIB);
    REQUIRE(stats_of(arena).slabs == 1 && stats_of(arena).slab_bytes == 8 * MIB);
    REQUIRE_OK(um_free(arena, filled_block(arena, 7 * MIB, 0)));
    REQUIRE(stats_of(arena).slab_bytes == 8 * MIB);
    REQUIRE(um_malloc(arena, 9 * MIB) && stats_of(arena).slab_bytes == 18 * MIB);
    um_arena_options options = {.memory = test_kind(), .limit = 2 * MIB, .reserve = 3 * MIB};
    REQUIRE_NULL(um_arena_create(&options), UM_ERROR_MEMORY, "limit");
}

static void reset_frees_blocks_and_keeps_slabs(void) {
    um_arena *arena = test_arena(NULL);
    size_t slab_bytes = 0;
    for (int round = 0; round < 4; round++) {
        void *block = NULL;
        for (size_t i = 0; i < 300; i++)
            block = filled_block(arena, i * 100, i);
        REQUIRE(UM_MATRIX(arena, float, 3000, 10) && um_map_create(arena, 4, 4, 100));
        if (round % 2)
            REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE_OK(um_arena_reset(arena));
        um_arena_stats stats = stats_of(arena);
        REQUIRE(stats.allocations == 0 && stats.live_bytes == 0 && !stats.on_device);
        REQUIRE(stats.slab_bytes > 0 && (round == 0 || stats.slab_bytes == slab_bytes));
        slab_bytes = stats.slab_bytes;
        REQUIRE_FAILS(um_free(arena, block), UM_ERROR_POINTER, "freed already");
    }
}

static void steady_churn_does_not_grow_the_arena(void) {
    um_arena *arena = test_arena(NULL);
    void *blocks[1000] = {0};
    size_t warm_bytes = 0;
    for (size_t round = 0; round < 200; round++) {
        /* The same sizes each round, in other places. */
        for (size_t i = 0, shift = test_below(1000); i < 1000; i++) {
            void **block = &blocks[(i * 7 + shift) % 1000];
            REQUIRE_OK(um_free(arena, *block));
            *block = um_malloc(arena, i * 7919 % ((size_t)2 << i % 17));
            REQUIRE(*block);
        }
        warm_bytes = round == 10 ? stats_of(arena).slab_bytes : warm_bytes;
    }
    REQUIRE(stats_of(arena).slab_bytes == warm_bytes);
}

static void freed_pages_serve_other_sizes(void) {
    um_arena *arena = ARENA(.reserve = 4 * MIB, .limit = 4 * MIB);
    static void *blocks[4 * MIB / 64];
    for (size_t bytes = 64; bytes < 4 * MIB; bytes *= 3) {
        size_t count = 0;
        while (count < COUNT_OF(blocks) && (blocks[count] = um_malloc(arena, bytes)))
            count++;
        REQUIRE(count * bytes > 3 * MIB);
        while (count)
            REQUIRE_OK(um_free(arena, blocks[--count]));
    }
}

static void a_growing_block_leaves_no_trail_of_slabs(void) {
    um_arena *arena = test_arena(NULL);
    void *block = NULL;
    for (size_t bytes = MIB; bytes <= 24 * MIB; bytes += MIB) {
        block = um_realloc(arena, block, bytes);
        REQUIRE(block && stats_of(arena).slab_bytes <= 4 * bytes + 4 * MIB);
    }
}

static void bookkeeping_stays_under_16_bytes_a_block(void) {
    for (size_t bytes = 1; bytes <= KIB; bytes *= 32) {
        um_arena *arena = test_arena(NULL);
        for (int i = 0; i < 20000; i++)
            REQUIRE(um_malloc(arena, bytes));
        REQUIRE(stats_of(arena).bookkeeping_bytes <= 16 * 20000);
    }
}

static void two_million_rows_take_few_slabs(void) {
    enum { ROWS = 2000000 };
    um_arena *arena = test_arena(NULL);
    size_t **rows = um_malloc(arena, ROWS * sizeof *rows);
    REQUIRE(rows);
    for (size_t i = 0; i < ROWS; i++) {
        rows[i] = um_malloc(arena, (1 + i % 4) * sizeof **rows);
        REQUIRE(rows[i]);
        rows[i][i % 4] = i;
    }
    /* A mirrored slab is two CUDA allocations. */
    REQUIRE(stats_of(arena).slabs < 32 && stats_of(arena).bookkeeping_bytes <= 16 * ROWS);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    for (size_t i = 0; i < ROWS; i++)
        REQUIRE(rows[i][i % 4] == i);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(statistics_follow_the_calls),
                                 TEST(the_limit_holds_and_can_be_filled),
                                 TEST(a_reserve_is_taken_at_once_and_kept),
                                 TEST(reset_frees_blocks_and_keeps_slabs),
                                 TEST(steady_churn_does_not_grow_the_arena),
                                 TEST(freed_pages_serve_other_sizes),
                                 TEST(a_growing_block_leaves_no_trail_of_slabs),
                                 TEST(bookkeeping_stays_under_16_bytes_a_block),
                                 TEST(two_million_rows_take_few_slabs)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
