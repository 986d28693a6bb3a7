/* What UM_DIRECTION_CHANGES asks of the driver: managed pages, and the GPU's memory. */
#include "machines.h"

#include "containers/containers.h"

#include <sys/mman.h>

#define CHANGES_ARENA(...) ARENA(.direction = UM_DIRECTION_CHANGES, __VA_ARGS__)

static void scattered_edits_migrate_little(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MANAGED);
    const size_t size = 1024 * MIB;
    char *block = um_malloc(arena, size);
    REQUIRE(block);
    cuda_double_touch(block, size, true);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && stats_of(arena).bytes_to_device == size);
    wait_for_gpu();
    REQUIRE(cuda_double_moved().migrated_to_device == size);
    for (int step = 0; step < 3; step++) {
        const cuda_double_traffic before = cuda_double_moved();
        REQUIRE_OK(um_to_host(arena, NULL));
        for (int edit = 0; edit < 100; edit++)
            cuda_double_touch(block + test_below(size / 64) * 64, 64, true);
        REQUIRE_OK(um_to_device(arena, NULL));
        wait_for_gpu();
        const cuda_double_traffic after = cuda_double_moved();
        const size_t fetched = after.migrated_to_host - before.migrated_to_host;
        REQUIRE(fetched > 0 && fetched < 16 * MIB && after.prefetched_to_host == 0);
        REQUIRE(after.migrated_to_device - before.migrated_to_device == fetched);
    }
    REQUIRE(stats_of(arena).bytes_to_device == size && stats_of(arena).bytes_to_host == 0);
}

static void a_prefetch_fetches_a_range_ahead(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MANAGED);
    char *block = filled_block(arena, 8 * MIB, 0);
    send_and_return(arena);
    REQUIRE(cuda_double_page_at(block).left_host);
    REQUIRE_OK(um_prefetch(arena, block, MIB, HOST, NULL));
    wait_for_gpu();
    cuda_double_touch(block, MIB, true);
    REQUIRE(cuda_double_moved().host_faults == 0 && cuda_double_page_at(block + MIB).left_host);
}

static void a_reset_on_the_host_leaves_no_pages_to_fetch(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MANAGED);
    char *block = filled_block(arena, 21 * MIB, 0);
    send_and_return(arena);
    REQUIRE_OK(um_arena_reset(arena));
    const size_t fetched = cuda_double_moved().migrated_to_host;
    cuda_double_touch(block, 21 * MIB, true);
    REQUIRE(cuda_double_moved().migrated_to_host == fetched);
}

/* A touch of the slab would end the test with a crash. */
static void a_move_touches_no_page_and_gives_no_advice(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MANAGED, .reserve = 4 * MIB);
    char *slab = um_malloc(arena, MIB);
    REQUIRE(slab && UM_MATRIX(arena, int, 1000, 3) && um_map_create(arena, 8, 8, 100));
    REQUIRE(um_heap_create(arena, 1000) && um_vector_create(arena, 4, 100));
    REQUIRE(um_lists_create(arena, 4, 10, 4) && um_free(arena, um_malloc(arena, 40)) == UM_OK);
    REQUIRE(stats_of(arena).slabs == 1 && mprotect(slab, 4 * MIB, PROT_NONE) == 0);
    send_and_return(arena);
    send_and_return(arena);
    REQUIRE(mprotect(slab, 4 * MIB, PROT_READ | PROT_WRITE) == 0);
    REQUIRE(cuda_double_calls("cudaMemAdvise") == 0 && cuda_double_moved().prefetched_to_device);
}

static void swapped_maps_are_known_on_the_device(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MANAGED);
    um_map *maps[] = {um_map_create(arena, 4, 4, 10), um_map_create(arena, 8, 8, 5000)};
    REQUIRE(maps[0] && maps[1]);
    for (size_t round = 0; round < 3; round++) {
        const um_map first = *maps[0];
        umi_map_layout layout;
        *maps[0] = *maps[1];
        *maps[1] = first;
        REQUIRE_OK(um_to_device(arena, NULL));
        for (size_t i = 0; i < 2; i++)
            REQUIRE(umi_map_layout_of(maps[i], &layout) == UM_OK &&
                    layout.key_size == maps[i]->key_size &&
                    layout.slot_count == maps[i]->slot_count);
        REQUIRE_OK(um_to_host(arena, NULL));
    }
}

/* A mirror's struct faults while it is on the device. */
static void a_map_that_was_zeroed_is_refused_unread(void) {
    for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_MIRRORED; kind++) {
        play(CUDA_DOUBLE_DISCRETE);
        um_arena *arena =
            um_arena_create(&(um_arena_options){.memory = kind, .direction = UM_DIRECTION_CHANGES});
        um_map *map = um_map_create(arena, 4, 4, 10);
        REQUIRE(map);
        *map = (um_map){0};
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE_FAILS(umi_map_layout_of(map, &(umi_map_layout){0}), UM_ERROR_POINTER, "live map");
        um_arena_destroy(arena);
    }
}

static void the_budget_counts_a_mirrors_twin(void) {
    cuda_double_gpu gpu = cuda_double_discrete_gpu(0);
    gpu.free_bytes = 40 * MIB;
    play_gpus(&gpu, 1);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MIRRORED);
    REQUIRE_NULL(um_malloc(arena, 21 * MIB), UM_ERROR_MEMORY, "needs 46137344 more bytes");
    REQUIRE(um_malloc(arena, 15 * MIB));
    REQUIRE_NULL(um_malloc(arena, 6 * MIB), UM_ERROR_MEMORY, "free some");
    send_and_return(arena);
}

static void data_that_could_not_return_does_not_leave(void) {
    play(CUDA_DOUBLE_DISCRETE);
    um_arena *arena = CHANGES_ARENA(.memory = UM_MEMORY_MIRRORED);
    char *block = filled_block(arena, 4 * MIB, 0);
    cuda_double_fail_named("cuLaunchKernel", cudaErrorNoKernelImageForDevice);
    REQUIRE(um_to_device(arena, NULL) == UM_ERROR_CUDA && holds(block, 4 * MIB, 0));
    send_and_return(arena);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(scattered_edits_migrate_little),
                                 TEST(a_prefetch_fetches_a_range_ahead),
                                 TEST(a_reset_on_the_host_leaves_no_pages_to_fetch),
                                 TEST(a_move_touches_no_page_and_gives_no_advice),
                                 TEST(swapped_maps_are_known_on_the_device),
                                 TEST(a_map_that_was_zeroed_is_refused_unread),
                                 TEST(the_budget_counts_a_mirrors_twin),
                                 TEST(data_that_could_not_return_does_not_leave)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
