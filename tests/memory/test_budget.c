/* Which kind an arena gets, and how much of the GPU it may take. */
#include "machines.h"

static um_memory kind_of(um_memory wanted) {
    um_arena *arena = um_arena_create(&(um_arena_options){.memory = wanted});
    um_memory got = um_arena_memory(arena);
    um_arena_destroy(arena);
    return got;
}

static void the_default_is_the_first_kind_supported(void) {
    cuda_double_gpu gpu = cuda_double_discrete_gpu(0);
    bool *abilities[] = {&gpu.managed, &gpu.vmm, &gpu.can_map_host};
    for (um_memory kind = UM_MEMORY_MANAGED; kind < UM_MEMORY_HOST; kind++) {
        play_gpus(&gpu, 1);
        REQUIRE(kind_of(UM_MEMORY_DEFAULT) == kind);
        *abilities[kind - 1] = false;
        play_gpus(&gpu, 1);
        REQUIRE(!kind_of(kind) && test_failed_with(UM_ERROR_UNAVAILABLE, um_memory_name(kind)));
        REQUIRE_FAILS(um_memory_available(kind, 0), UM_ERROR_UNAVAILABLE, "another kind");
    }
    REQUIRE(kind_of(UM_MEMORY_DEFAULT) == UM_MEMORY_HOST);
    REQUIRE_FAILS(um_memory_available(UM_MEMORY_PINNED, 1), UM_ERROR_ARGUMENT, "no CUDA device");
    play(CUDA_DOUBLE_NO_DRIVER);
    REQUIRE(kind_of(UM_MEMORY_DEFAULT) == UM_MEMORY_HOST);
    REQUIRE(!kind_of(UM_MEMORY_MANAGED) && test_failed_with(UM_ERROR_UNAVAILABLE, "driver"));
}

static void the_environment_names_a_kind(void) {
    play(CUDA_DOUBLE_NO_MANAGED);
    setenv("UMNEST_MEMORY", "Pinned", 1);
    CU_ASSERT(kind_of(UM_MEMORY_DEFAULT) == UM_MEMORY_PINNED);
    CU_ASSERT(kind_of(UM_MEMORY_HOST) == UM_MEMORY_HOST);
    setenv("UMNEST_MEMORY", "managed", 1);
    CU_ASSERT(!kind_of(UM_MEMORY_DEFAULT) && test_failed_with(UM_ERROR_UNAVAILABLE, "managed"));
    setenv("UMNEST_MEMORY", "unified", 1);
    CU_ASSERT(!kind_of(UM_MEMORY_DEFAULT) && test_failed_with(UM_ERROR_ARGUMENT, "\"unified\""));
    unsetenv("UMNEST_MEMORY");
}

static void a_broken_gpu_is_no_silent_fallback(void) {
    play(CUDA_DOUBLE_DISCRETE);
    cuda_double_fail_named("cudaGetDeviceCount", cudaErrorUnknown);
    REQUIRE(!kind_of(UM_MEMORY_DEFAULT) && test_failed_with(UM_ERROR_CUDA, "UMNEST_MEMORY=host"));
    cuda_double_fail_named("cudaGetDeviceCount", cudaErrorUnknown);
    REQUIRE(kind_of(UM_MEMORY_HOST) == UM_MEMORY_HOST);
}

/* Two GPUs with 40 MiB free each. */
static void play_small(bool concurrent) {
    cuda_double_gpu gpus[] = {cuda_double_discrete_gpu(0), cuda_double_discrete_gpu(1)};
    for (size_t i = 0; i < 2; i++) {
        gpus[i].free_bytes = 40 * MIB;
        gpus[i].concurrent = concurrent;
    }
    play_gpus(gpus, 2);
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
}

/* Whether a new arena can reserve this much. */
static bool fits(um_memory kind, size_t mebibytes) {
    um_arena *arena =
        um_arena_create(&(um_arena_options){.memory = kind, .reserve = mebibytes * MIB});
    REQUIRE(arena || test_failed_with(UM_ERROR_MEMORY, "GPU 0 has"));
    bool created = arena;
    um_arena_destroy(arena);
    return created;
}

static void require_room(size_t mebibytes) {
    for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_MIRRORED; kind++)
        REQUIRE(fits(kind, mebibytes - 2) && !fits(kind, mebibytes + 2));
}

static void require_one_count(void) {
    um_arena *first = test_arena(NULL), *mirror = ARENA(.memory = UM_MEMORY_MIRRORED);
    REQUIRE(um_malloc(first, 16 * MIB - KIB) && um_malloc(mirror, 4 * MIB - KIB));
    REQUIRE(ARENA(.device = GPU(1), .reserve = 30 * MIB) && fits(UM_MEMORY_PINNED, 42));
    require_room(20);
    REQUIRE_OK(um_to_device(first, NULL));
    wait_for_gpu();
    require_room(20);
    REQUIRE_OK(um_to_host(first, NULL));
    require_room(20);
}

static void each_slab_counts_once_wherever_it_is(void) {
    play_small(true);
    require_one_count();
}

static void without_concurrent_access_too(void) {
    play_small(false);
    require_one_count();
}

static void a_prefetched_slab_counts_once(void) {
    play_small(true);
    um_arena *arena = test_arena(NULL);
    void *block = um_malloc(arena, 20 * MIB - KIB);
    REQUIRE_OK(um_prefetch(arena, block, 20 * MIB - KIB, ITS_GPU, NULL));
    wait_for_gpu();
    require_room(20);
    REQUIRE(um_free(arena, block) == UM_OK && um_arena_trim(arena) == UM_OK);
    require_room(40);
}

static void an_integrated_gpu_is_budgeted_by_its_total(void) {
    for (int concurrent = 0; concurrent < 2; concurrent++) {
        cuda_double_gpu gpu = cuda_double_discrete_gpu(0);
        gpu.integrated = true;
        gpu.concurrent = concurrent;
        gpu.total_bytes = 40 * MIB;
        gpu.free_bytes = 4 * MIB;
        play_gpus(&gpu, 1);
        um_arena *arena = um_arena_create(&(um_arena_options){.reserve = 20 * MIB});
        REQUIRE(arena && fits(UM_MEMORY_MANAGED, 18) && !fits(UM_MEMORY_MANAGED, 22));
        um_arena_destroy(arena);
    }
}

static void the_last_free_bytes_can_be_had(void) {
    play_small(true);
    um_arena *arena = test_arena(NULL);
    while (um_malloc(arena, MIB - KIB))
        ;
    REQUIRE(test_failed_with(UM_ERROR_MEMORY, "oversubscribe"));
    REQUIRE(stats_of(arena).live_bytes == 40 * (MIB - KIB));
}

static void oversubscription_is_opt_in_and_counted(void) {
    play_small(true);
    REQUIRE(!um_malloc(ARENA(.memory = UM_MEMORY_MIRRORED, .oversubscribe = 1), 50 * MIB));
    um_arena *arena = um_arena_create(&(um_arena_options){.oversubscribe = 1});
    REQUIRE(um_malloc(arena, 50 * MIB) && !fits(UM_MEMORY_MANAGED, 2));
    REQUIRE_OK(um_to_device(arena, NULL));
    um_arena_destroy(arena);
    require_room(40);
}

static void oversubscription_needs_concurrent_access(void) {
    play_small(false);
    REQUIRE_NULL(um_malloc(ARENA(.oversubscribe = 1), 50 * MIB), UM_ERROR_MEMORY, "pinned");
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(the_default_is_the_first_kind_supported),
                                 TEST(the_environment_names_a_kind),
                                 TEST(a_broken_gpu_is_no_silent_fallback),
                                 TEST(each_slab_counts_once_wherever_it_is),
                                 TEST(without_concurrent_access_too),
                                 TEST(a_prefetched_slab_counts_once),
                                 TEST(an_integrated_gpu_is_budgeted_by_its_total),
                                 TEST(the_last_free_bytes_can_be_had),
                                 TEST(oversubscription_is_opt_in_and_counted),
                                 TEST(oversubscription_needs_concurrent_access)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
