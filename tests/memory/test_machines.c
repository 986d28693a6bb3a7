/* Machines that a process learns of once. Each is played in a child, before any arena exists. */
#include "machines.h"

#include "base/base.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool holds_in_a_child(bool (*test)(void)) {
    int status = -1;
    if (fork() == 0) {
        alarm(20);
        _exit(!test());
    }
    return wait(&status) > 0 && status == 0;
}

/* Whether a round trip names no NUMA node to CUDA, and counts this many ignored hints. */
static bool places_nothing(int gpu, uint64_t ignored_hints) {
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
    cuda_double_set_numa_nodes(0);
    um_arena *arena = um_arena_create(&(um_arena_options){.device = GPU(gpu)});
    return um_malloc(arena, MIB) && um_to_device(arena, NULL) == UM_OK &&
           um_to_host(arena, NULL) == UM_OK && cuda_double_violations() == 0 &&
           stats_of(arena).ignored_hints == ignored_hints;
}

static bool on_a_recording(void) {
    setenv("HWLOC_XMLFILE", MACHINES "two_nodes.xml", 1);
    unsetenv("HWLOC_THISSYSTEM");
    return places_nothing(2, 1);
}

static void a_recorded_topology_is_not_acted_on(void) {
    REQUIRE(holds_in_a_child(on_a_recording));
}

static bool beside_a_gpus_own_node(void) {
    setenv("HWLOC_XMLFILE", MACHINES "gpu_node.xml", 1);
    return places_nothing(0, 0);
}

static void only_nodes_that_hold_host_pages_count(void) {
    REQUIRE(holds_in_a_child(beside_a_gpus_own_node));
}

/* The child makes its own mremap calls fail, as a kernel before 5.7 fails the one that lends. */
static bool on_an_old_kernel(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    cuda_double_reset(CUDA_DOUBLE_NO_MANAGED);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){COUNT_OF(rules), rules}) == 0 &&
           um_memory_available(UM_MEMORY_MIRRORED, 0) == UM_ERROR_UNAVAILABLE &&
           strstr(um_error(), "mremap") &&
           um_arena_memory(um_arena_create(NULL)) == UM_MEMORY_PINNED;
}

static void without_mremap_there_is_no_mirror(void) {
    REQUIRE(holds_in_a_child(on_an_old_kernel));
}

static bool makes_a_strict_arena(void) {
    setenv("UMNEST_STRICT", "1", 1);
    um_arena *arena = um_arena_create(NULL);
    return um_malloc(arena, 1) && um_to_device(arena, NULL) == UM_OK &&
           um_arena_trim(arena) == UM_OK;
}

static void a_child_finds_the_global_locks_free(void) {
    for (umi_global_lock_name name = 0; name < UMI_GLOBAL_LOCKS; name++) {
        umi_global_lock(name);
        bool worked = holds_in_a_child(makes_a_strict_arena);
        umi_global_unlock(name);
        REQUIRE(worked);
    }
}

int main(void) {
    const CU_TestInfo tests[] = {
        TEST(a_recorded_topology_is_not_acted_on), TEST(only_nodes_that_hold_host_pages_count),
        TEST(without_mremap_there_is_no_mirror), TEST(a_child_finds_the_global_locks_free)};
    return run_on(MACHINES "one_node.xml", tests, COUNT_OF(tests));
}
