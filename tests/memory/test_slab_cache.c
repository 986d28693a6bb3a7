/* The slabs that destroyed arenas leave for later ones. */
#include "machines.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <umnest/malloc.h>
#include <unistd.h>

#define EACH_KIND(kind) for (um_memory kind = UM_MEMORY_MANAGED; kind < UM_MEMORY_HOST; kind++)
#define OWN_ARENA(...) own_arena((um_arena_options){__VA_ARGS__})

static um_arena *own_arena(um_arena_options options) {
    um_arena *arena = um_arena_create(&options);
    REQUIRE(arena);
    return arena;
}

static size_t slabs_built(void) {
    return cuda_double_calls("cudaMallocManaged") + cuda_double_calls("cudaHostRegister") +
           cuda_double_calls("cudaHostAlloc");
}

static size_t slabs_held(void) {
    const cuda_double_objects objects = cuda_double_outstanding();
    return objects.managed + objects.pinned;
}

static char *live(um_memory kind, size_t slab_mebibytes, bool ends_away) {
    return live_and_end(kind, slab_mebibytes * MIB - KIB, ends_away);
}

static void a_later_arena_builds_no_slab(void) {
    const cuda_double_machine machines[] = {CUDA_DOUBLE_DISCRETE, CUDA_DOUBLE_NO_CONCURRENT};
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        EACH_KIND(kind) {
            play(machines[i]);
            const char *block = live(kind, 4, false);
            REQUIRE(live(kind, 4, false) == block && slabs_built() == 1);
            REQUIRE(live(kind, 2, false) != block && slabs_built() == 2);
            /* Managed pages that were left on the GPU are not worth having. */
            REQUIRE(live(kind, 4, true) == block && live(kind, 4, false));
            REQUIRE(slabs_built() == (kind == UM_MEMORY_MANAGED ? 3 : 2));
        }
}

static void a_slab_keeps_to_its_kind_and_its_gpu(void) {
    play(CUDA_DOUBLE_MULTI_GPU);
    for (size_t round = 0; round < 2; round++)
        for (int gpu = 0; gpu < 2; gpu++)
            EACH_KIND(kind) {
                um_arena_destroy(OWN_ARENA(.memory = kind, .device = GPU(gpu), .reserve = 1));
            }
    REQUIRE(slabs_built() == 6 && slabs_held() == 6);
    um_arena *arena = OWN_ARENA(.memory = UM_MEMORY_MIRRORED, .device = GPU(0));
    const char *block = um_malloc(arena, 1);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && slabs_built() == 6);
    REQUIRE(is_at(cuda_double_backing_at(block), CUDA_DOUBLE_DEVICE, 0));
    um_arena_destroy(arena);
}

static void the_cache_is_bounded_and_drops_the_oldest(void) {
    cuda_double_gpu gpu = cuda_double_discrete_gpu(0);
    um_arena *arenas[40];
    play_gpus(&gpu, 1);
    for (size_t i = 0; i < COUNT_OF(arenas); i++)
        arenas[i] = OWN_ARENA(.reserve = 1);
    for (size_t i = 0; i < COUNT_OF(arenas); i++)
        um_arena_destroy(arenas[i]);
    REQUIRE(slabs_held() == 32);

    gpu.total_bytes = gpu.free_bytes = 32 * (10 * MIB);
    play_gpus(&gpu, 1);
    const size_t sizes[] = {2, 4, 12, 6, 4, 6}, held_after[] = {1, 2, 2, 2, 2, 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        REQUIRE(live(UM_MEMORY_MANAGED, sizes[i], false) && slabs_held() == held_after[i]);
    REQUIRE(slabs_built() == 4);
}

static void it_counts_in_the_budget_and_yields_to_a_request(void) {
    cuda_double_gpu gpu = cuda_double_discrete_gpu(0);
    gpu.free_bytes = 40 * MIB;
    for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_MIRRORED; kind++) {
        play_gpus(&gpu, 1);
        um_arena_destroy(OWN_ARENA(.memory = kind, .reserve = 20 * MIB));
        um_arena *first = OWN_ARENA(.memory = kind, .reserve = 18 * MIB);
        REQUIRE(slabs_held() == 2);
        um_arena *second = OWN_ARENA(.memory = kind, .reserve = 22 * MIB);
        REQUIRE(slabs_held() == 2 && !um_malloc(second, 23 * MIB));
        um_arena_destroy(first);
        um_arena_destroy(second);
    }
}

static void a_trim_or_a_failed_allocation_empties_it(void) {
    static const char *const allocators[] = {"", "cudaMallocManaged", "cuMemCreate",
                                             "cudaHostAlloc"};
    EACH_KIND(kind) {
        play(CUDA_DOUBLE_DISCRETE);
        um_arena *arena = OWN_ARENA(.memory = kind);
        REQUIRE(live(kind, 4, false) && slabs_held() == 1);
        REQUIRE(um_arena_trim(arena) == UM_OK && cuda_double_outstanding().total == 0);
        REQUIRE(live(kind, 4, false));
        cuda_double_fail_named(allocators[kind], cudaErrorMemoryAllocation);
        REQUIRE(um_malloc(arena, 1) && cuda_double_failure_fired() && slabs_held() == 1);
        um_arena_destroy(arena);
    }
}

static void require_no_advice(void) {
    um_arena *arena = OWN_ARENA(.reserve = 2 * MIB);
    const char *block = um_malloc(arena, 2 * MIB - KIB);
    for (size_t at = 0; at < 2 * MIB - KIB; at += 4 * KIB) {
        const cuda_double_page page = cuda_double_page_at(block + at);
        REQUIRE(page.managed && !page.read_mostly && !page.host_read_only && !page.left_host);
        REQUIRE(!page.preferred.kind && !page.accessed_by_host && !page.accessed_by_devices);
    }
    um_arena_destroy(arena);
}

static void no_advice_is_carried_over(void) {
    enum { TABLES, INPUT, REFUSED, RANGE, WHOLE, PREFETCHED, WAYS };
    for (int way = 0; way < WAYS; way++) {
        play(CUDA_DOUBLE_DISCRETE);
        um_arena *arena = OWN_ARENA(.direction = way == INPUT ? UM_DIRECTION_INPUT : 0);
        char **m = UM_MATRIX(arena, char, 50000, 1);
        REQUIRE(um_to_device(arena, NULL) == UM_OK && cuda_double_page_at(m).read_mostly);
        REQUIRE_OK(um_to_host(arena, NULL));
        if (way == REFUSED)
            cuda_double_fail_named("cudaMemAdvise", cudaErrorInvalidDevice);
        else if (way == RANGE)
            REQUIRE_OK(um_advise(arena, m[0], 50000, UM_ADVICE_ACCESSED_BY, ITS_GPU));
        else if (way == WHOLE)
            REQUIRE_OK(um_advise(arena, NULL, 0, UM_ADVICE_PREFERRED_LOCATION, ITS_GPU));
        else if (way == PREFETCHED)
            REQUIRE_OK(um_prefetch(arena, m[0], 50000, ITS_GPU, NULL));
        um_arena_destroy(arena);
        require_no_advice();
        REQUIRE(slabs_built() == (way <= INPUT ? 1 : 2));
    }
}

static void *passed_on;

static void pass_on(void *pointer) {
    passed_on = pointer;
}

/* Whether a redirected free keeps this from the C library. */
static bool takes_a_free(void *pointer) {
    passed_on = NULL;
    um_free_or_(pointer, pass_on);
    return !passed_on;
}

static void a_slab_that_a_late_free_could_name_is_not_kept(void) {
    play(CUDA_DOUBLE_DISCRETE);
    EACH_KIND(kind)
    for (int is_freed = 0; is_freed < 2; is_freed++) {
        um_arena *arena = OWN_ARENA(.memory = kind);
        um_redirection_check_(&(um_redirection_){.arena = arena});
        void *block = um_malloc(arena, 100);
        REQUIRE(block && (!is_freed || takes_a_free(block)));
        um_arena_destroy(arena);
        REQUIRE(slabs_held() == (size_t)is_freed && takes_a_free(block));
        REQUIRE(umi_slab_cache_empty() == is_freed);
    }
}

static void a_pointer_into_a_kept_slab_is_still_refused(void) {
    play(CUDA_DOUBLE_DISCRETE);
    EACH_KIND(kind) {
        um_arena *arena = OWN_ARENA(.memory = kind);
        const char *block = live(kind, 4, false);
        REQUIRE_NULL(um_clone(arena, block, 1, 8, NULL, NULL), UM_ERROR_POINTER, "");
        REQUIRE_FAILS(um_check(block, 1, 8, NULL, NULL), UM_ERROR_POINTER, "");
        um_arena_destroy(arena);
    }
}

static void a_reset_of_the_device_is_noticed(void) {
    EACH_KIND(kind) {
        play(CUDA_DOUBLE_DISCRETE);
        REQUIRE(live(kind, 4, false) && cudaDeviceReset() == cudaSuccess);
        /* It is likely to get the slab's addresses, and must not be taken for it. */
        void *other = NULL;
        REQUIRE(cudaMallocManaged(&other, 4 * MIB + 64 * KIB, cudaMemAttachGlobal) == cudaSuccess);
        fill(other, 4 * MIB, 1);
        REQUIRE(live(kind, 4, false) && slabs_built() == 3 && holds(other, 4 * MIB, 1));
        REQUIRE(cudaFree(other) == cudaSuccess && cudaDeviceReset() == cudaSuccess);
        REQUIRE(umi_slab_cache_empty() && !cuda_double_has_context(0));
    }
}

static void addresses_that_a_reset_gave_away_are_not_claimed(void) {
    play(CUDA_DOUBLE_DISCRETE);
    char *block = live(UM_MEMORY_PINNED, 4, false);
    REQUIRE(takes_a_free(block) && cudaDeviceReset() == cudaSuccess);
    REQUIRE(mmap(block, 4 * KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == block);
    REQUIRE(!takes_a_free(block) && munmap(block, 4 * KIB) == 0);
}

static bool child_succeeds(pid_t child) {
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static size_t calls_at_fork;

static void fail_if_cuda_was_called(void) {
    if (calls_at_fork)
        _exit(cuda_double_calls(NULL) != calls_at_fork);
}

static void no_slab_is_used_across_a_fork(void) {
    EACH_KIND(kind) {
        play(CUDA_DOUBLE_DISCRETE);
        um_arena *older = OWN_ARENA(.memory = kind, .reserve = 1);
        REQUIRE(live(kind, 4, false));
        const pid_t child = fork();
        if (child == 0) {
            um_arena *arena = um_arena_create(&(um_arena_options){.memory = UM_MEMORY_HOST});
            const bool trims = um_arena_trim(arena) == UM_OK && slabs_held() == 2;
            calls_at_fork = cuda_double_calls(NULL) + !trims;
            exit(EXIT_FAILURE); /* the last handler decides */
        }
        um_arena_destroy(older);
        REQUIRE(child_succeeds(child) && slabs_held() == 1);
        REQUIRE(live(kind, 4, false) && slabs_built() == 3 && slabs_held() == 1);
    }
}

/* The C library runs the cache's handler at dlclose as it does at exit. */
static void fail_if_anything_is_left(void) {
    fail_if_cuda_was_called();
    um_arena_destroy(um_arena_create(&(um_arena_options){.reserve = 1}));
    if (cuda_double_outstanding().total || cuda_double_violations())
        _exit(EXIT_FAILURE);
}

int main(void) {
    const CU_TestInfo tests[] = {TEST(a_later_arena_builds_no_slab),
                                 TEST(a_slab_keeps_to_its_kind_and_its_gpu),
                                 TEST(the_cache_is_bounded_and_drops_the_oldest),
                                 TEST(it_counts_in_the_budget_and_yields_to_a_request),
                                 TEST(a_trim_or_a_failed_allocation_empties_it),
                                 TEST(no_advice_is_carried_over),
                                 TEST(a_slab_that_a_late_free_could_name_is_not_kept),
                                 TEST(a_pointer_into_a_kept_slab_is_still_refused),
                                 TEST(a_reset_of_the_device_is_noticed),
                                 TEST(addresses_that_a_reset_gave_away_are_not_claimed),
                                 TEST(no_slab_is_used_across_a_fork)};
    if (atexit(fail_if_anything_is_left) != 0)
        return EXIT_FAILURE;
    const int result = run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
    EACH_KIND(kind) {
        um_arena_destroy(um_arena_create(&(um_arena_options){.memory = kind, .reserve = 1}));
    }
    return slabs_held() == 3 ? result : EXIT_FAILURE;
}
