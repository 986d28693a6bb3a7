/* Several GPUs and NUMA nodes. On this machine GPU 0 is near node 0, and GPU 2 near node 2. */
#include "machines.h"

#include "cuda/cuda.h"

#include <unistd.h>

/* -1 if the thread has no context. */
static int chosen_device(void) {
    int device = 0;
    REQUIRE_OK(umi_gpu_chosen(&device));
    return device;
}

static void managed_pages_return_to_the_gpus_node(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = ARENA(.device = GPU(2));
    char *block = filled_block(arena, MIB, 0);
    REQUIRE(stats_of(arena).numa_node == 2);
    if (CUDART_VERSION < 12020) {
        REQUIRE(stats_of(arena).ignored_hints == 1);
        return;
    }
    REQUIRE(was_sent(block, MIB, CUDA_DOUBLE_HOST_NUMA, 2) && stats_of(arena).ignored_hints == 0);
    cuda_double_fault(block, 2);
    REQUIRE(cuda_double_page_at(block).resident_devices == 1 << 2);
    send_and_return(arena);
    REQUIRE(was_sent(block, MIB, CUDA_DOUBLE_HOST_NUMA, 2));
    REQUIRE_OK(um_prefetch(arena, block, MIB, um_at(UM_PLACE_NUMA, 0), NULL));
    REQUIRE(um_to_host(arena, NULL) == UM_OK && was_sent(block, MIB, CUDA_DOUBLE_HOST_NUMA, 0));
}

static void a_node_that_was_refused_is_not_named_again(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arena = ARENA(.device = GPU(2));
    char *block = filled_block(arena, MIB, 0);
    for (int round = 0; round < 3; round++) {
        REQUIRE_OK(um_to_device(arena, NULL));
        if (round == 0 && CUDART_VERSION >= 12020)
            cuda_double_fail_named("cudaMemPrefetchAsync", cudaErrorInvalidValue);
        REQUIRE(um_to_host(arena, NULL) == UM_OK && was_sent(block, MIB, CUDA_DOUBLE_HOST, 0));
    }
    REQUIRE(stats_of(arena).ignored_hints == 1 && strstr(stats_of(arena).why_ignored, "NUMA"));
}

static void other_kinds_are_placed_or_say_why_not(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    if (access("/sys/devices/system/node/node2", F_OK) == 0) {
        test_skip("this machine really has the node that pages must fail to be bound to");
        return;
    }
    for (um_memory kind = UM_MEMORY_MIRRORED; kind <= UM_MEMORY_HOST; kind++) {
        um_arena_stats stats = stats_of(ARENA(.device = GPU(2), .memory = kind, .reserve = 1));
        REQUIRE(stats.ignored_hints == 1 && strstr(stats.why_ignored, "NUMA"));
    }
}

static void set_to_seven(void *argument) {
    *(char *)argument = 7;
}

static void one_arena_per_gpu(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    um_arena *arenas[4];
    char *blocks[4];
    for (int gpu = 0; gpu < 4; gpu++) {
        arenas[gpu] = ARENA(.device = GPU(gpu), .memory = gpu % 2 ? UM_MEMORY_MIRRORED : 0);
        blocks[gpu] = filled_block(arenas[gpu], 1, 0);
        REQUIRE(um_arena_device(arenas[gpu]) == gpu && um_to_device(arenas[gpu], NULL) == UM_OK);
        REQUIRE(cudaSetDevice(gpu) == cudaSuccess);
        REQUIRE(cuda_double_launch(set_to_seven, blocks[gpu], NULL) == cudaSuccess);
    }
    REQUIRE(is_at(cuda_double_backing_at(blocks[1]), CUDA_DOUBLE_DEVICE, 1));
    for (int gpu = 0; gpu < 4; gpu++)
        REQUIRE(um_to_host(arenas[gpu], NULL) == UM_OK && *blocks[gpu] == 7);
}

static void use_gpu_2(um_memory kind) {
    um_arena *arena = um_arena_create(&(um_arena_options){.memory = kind, .device = GPU(2)});
    const size_t lengths[] = {1, 2};
    REQUIRE_OK(um_free(arena, filled_block(arena, MIB, 0)));
    char *block = filled_block(arena, 3 * MIB, 0);
    REQUIRE(UM_RAGGED(arena, int, 2, lengths));
    REQUIRE_OK(um_advise(arena, NULL, 0, UM_ADVICE_ACCESSED_BY, ITS_GPU));
    REQUIRE_OK(um_prefetch(arena, block, MIB, ITS_GPU, NULL));
    send_and_return(arena);
    REQUIRE_OK(um_arena_reset(arena));
    um_arena_destroy(arena);
}

static void the_current_device_or_its_absence_is_kept(void) {
    for (int current = -1; current < 3; current++)
        for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_HOST; kind++) {
            play(CUDA_DOUBLE_MULTI_GPU);
            REQUIRE(current < 0 || cudaSetDevice(current) == cudaSuccess);
            use_gpu_2(kind);
            REQUIRE(chosen_device() == current && cuda_double_has_context(0) == (current == 0));
        }
}

static void a_gpu_that_the_library_chose_becomes_current(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    use_gpu_2(UM_MEMORY_MANAGED);
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "3", 1);
    um_arena *arena = ARENA(.reserve = 1);
    unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
    REQUIRE(um_arena_device(arena) == 3 && chosen_device() == 3);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(managed_pages_return_to_the_gpus_node),
                                 TEST(a_node_that_was_refused_is_not_named_again),
                                 TEST(other_kinds_are_placed_or_say_why_not),
                                 TEST(one_arena_per_gpu),
                                 TEST(the_current_device_or_its_absence_is_kept),
                                 TEST(a_gpu_that_the_library_chose_becomes_current)};
    return run_on(MACHINES "two_nodes.xml", tests, COUNT_OF(tests));
}
