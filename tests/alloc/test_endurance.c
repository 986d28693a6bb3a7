/* Ten million mixed calls keep an arena within 1.5 times its peak live bytes, plus one slab. */
#include "../../src/base/base.h"
#include "arenas.h"

#include <stdio.h>

enum { STEPS = 10000000, PHASE = STEPS / 10, MOST_BLOCKS = 50000 };

static void *replace(um_arena *arena, void *old, size_t bytes, bool resize) {
    if (resize)
        return um_realloc(arena, old, bytes);
    REQUIRE_OK(um_free(arena, old));
    return um_malloc(arena, bytes);
}

static void mixed_calls_stay_within_the_bound(void) {
    /* Sizes change by phase, and a few blocks outlive theirs and pin its pages. */
    static const size_t phase_bits[] = {8, 13, 5, 16, 10, 17, 6, 14, 17, 12};
    static void *blocks[MOST_BLOCKS];
    um_arena *arena = test_arena(NULL);
    um_arena_stats last = stats_of(arena);
    size_t largest_slab = 0;
    for (size_t step = 0; step < STEPS; step++) {
        size_t i = test_below(MOST_BLOCKS), phase = step / PHASE;
        i += i % 20 == 0 && i / 20 % 10 != phase;
        size_t bytes = random_size(step % 5000 ? phase_bits[phase] : 23);
        blocks[i] = replace(arena, blocks[i], bytes, step % 64 == 0);
        REQUIRE(blocks[i]);
        um_arena_stats now = stats_of(arena);
        if (now.slab_bytes > last.slab_bytes + largest_slab)
            largest_slab = now.slab_bytes - last.slab_bytes;
        size_t peak_bytes = now.peak_bytes + MOST_BLOCKS * umi_red_zone();
        REQUIRE(now.slab_bytes <= peak_bytes * 3 / 2 + largest_slab);
        last = now;
    }
    REQUIRE_OK(umi_arena_verify(arena));
    printf("peak %zu MiB, slabs %zu MiB ", last.peak_bytes / MIB, last.slab_bytes / MIB);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(mixed_calls_stay_within_the_bound)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
