/* The choice of a GPU, and the probe, against the CUDA double. */
#include "support.h"

#include "topology/topology.h"

#include <cuda_double.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { GPUS = 4, FREEST = 2 };

static cuda_double_gpu gpus[GPUS];

/* Four of two_nodes.xml's five, reordered as CUDA_VISIBLE_DEVICES can, on nodes 2, 0, 2 and 0. */
static void install_gpus(void) {
    const char *pci[GPUS] = {"000B:10:00.0", "0000:2A:00.0", "0000:30:00.0", "0000:10:00.0"};
    const size_t free_mebibytes[GPUS] = {100, 200, 900, 300};
    for (int i = 0; i < GPUS; i++) {
        gpus[i] = cuda_double_discrete_gpu(i);
        snprintf(gpus[i].pci, sizeof gpus[i].pci, "%s", pci[i]);
        gpus[i].free_bytes = free_mebibytes[i] << 20;
    }
    gpus[1].concurrent = false;
    cuda_double_reset_gpus(gpus, GPUS);
}

static void prohibit(int device) {
    gpus[device].compute_mode = cudaComputeModeProhibited;
    cuda_double_reset_gpus(gpus, GPUS);
}

static bool places(int requested, int device, int node, bool make_current) {
    umi_placement placement;
    return umi_place(requested, &placement) == UM_OK && placement.device == device &&
           placement.numa_node == node && placement.make_current == make_current;
}

static void expect_context_only_on(int expected) {
    for (int device = 0; device < GPUS; device++)
        CU_ASSERT_EQUAL(cuda_double_has_context(device), device == expected);
    int current = -1;
    CU_ASSERT(cudaGetDevice(&current) == cudaSuccess && current == (expected < 0 ? 0 : expected));
    CU_ASSERT_EQUAL(cudaGetLastError(), cudaSuccess);
    CU_ASSERT_STRING_EQUAL(cuda_double_last_violation(), "");
}

static void each_rule_overrides_the_next(void) {
    install_gpus();
    CU_ASSERT(places(-1, FREEST, 2, true));
    setenv("SLURM_LOCALID", "5", 1);
    CU_ASSERT(places(-1, 1, 0, true));
    const char *before_slurm[] = {"LOCAL_RANK", "FLUX_TASK_LOCAL_ID", "PALS_LOCAL_RANKID",
                                  "MV2_COMM_WORLD_LOCAL_RANK"};
    for (size_t i = 0; i < sizeof before_slurm / sizeof *before_slurm; i++) {
        setenv(before_slurm[i], "3", 1);
        CU_ASSERT(places(-1, 3, 0, true));
        unsetenv(before_slurm[i]);
    }
    setenv("LOCAL_RANK", "-1", 1);
    CU_ASSERT(places(-1, 1, 0, true));
    unsetenv("LOCAL_RANK");
    setenv("MPI_LOCALRANKID", "0", 1);
    CU_ASSERT(places(-1, 0, 2, true));
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "3", 1);
    CU_ASSERT(places(-1, 3, 0, true));
    CU_ASSERT_EQUAL(cudaSetDevice(0), cudaSuccess);
    CU_ASSERT(places(-1, 0, 2, false));
    setenv("UMNEST_DEVICE", "1", 1);
    CU_ASSERT(places(-1, 1, 0, true));
    CU_ASSERT(places(3, 3, 0, false));
    expect_context_only_on(0);
    unsetenv("UMNEST_DEVICE");
    unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
    unsetenv("MPI_LOCALRANKID");
    unsetenv("SLURM_LOCALID");
}

static void probing_and_choosing_leave_no_trace(void) {
    install_gpus();
    um_topology_free(probe());
    CU_ASSERT(places(-1, FREEST, 2, true));
    CU_ASSERT(places(-1, FREEST, 2, true));
    expect_context_only_on(-1);
    CU_ASSERT_EQUAL(umi_gpu_choose(3), UM_OK);
    um_topology_free(probe());
    CU_ASSERT(places(-1, 3, 0, false));
    expect_context_only_on(3);
}

static void bad_numbers_are_refused(void) {
    install_gpus();
    umi_placement placement;
    const char *bad[] = {"4",   "-1",  "1x",         "0,1",
                         "1.0", "gpu", "4294967296", "99999999999999999999"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        setenv("UMNEST_DEVICE", bad[i], 1);
        CU_ASSERT_EQUAL(umi_place(-1, &placement), UM_ERROR_ARGUMENT);
        ERROR_SAYS("UMNEST_DEVICE");
        ERROR_SAYS(bad[i]);
    }
    setenv("UMNEST_DEVICE", " 1\r", 1);
    CU_ASSERT(places(-1, 1, 0, true));
    setenv("UMNEST_DEVICE", "", 1);
    CU_ASSERT(places(-1, FREEST, 2, true));
    CU_ASSERT_EQUAL(umi_place(GPUS, &placement), UM_ERROR_ARGUMENT);
    cuda_double_reset(CUDA_DOUBLE_NO_DRIVER);
    CU_ASSERT_EQUAL(umi_place(0, &placement), UM_ERROR_UNAVAILABLE);
    ERROR_SAYS("driver");
}

static void one_gpu_is_taken_without_a_context(void) {
    cuda_double_reset(CUDA_DOUBLE_DISCRETE);
    CU_ASSERT(places(-1, 0, 0, true));
    CU_ASSERT_EQUAL(cuda_double_calls("cuDevicePrimaryCtxRetain"), 0);
    expect_context_only_on(-1);
}

static void a_foreign_machine_lists_its_own_gpus_and_binds_nothing(void) {
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU); /* the file has devices 0 and 2 */
    um_topology *topology = probe();
    CU_ASSERT_EQUAL_FATAL(topology->gpu_count, 5);
    CU_ASSERT(topology->gpus[1]->device == 2 && topology->gpus[2]->device == -1);
    um_topology_free(topology);
    CU_ASSERT(places(1, 1, -1, false));
    CU_ASSERT_EQUAL(um_bind_thread(0), UM_ERROR_UNAVAILABLE);
    ERROR_SAYS("another machine");
}

static bool run_on(bool first_cpu, bool second_cpu) {
    cpu_set_t wanted, got;
    CPU_ZERO(&wanted);
    if (first_cpu)
        CPU_SET(0, &wanted);
    if (second_cpu)
        CPU_SET(1, &wanted);
    return sched_setaffinity(0, sizeof wanted, &wanted) == 0 &&
           sched_getaffinity(0, sizeof got, &got) == 0 && CPU_EQUAL(&wanted, &got);
}

static bool adopt_the_file(void) {
    setenv("HWLOC_THISSYSTEM", "1", 1);
    return run_on(true, true);
}

static void gpus_are_matched_by_pci_address(void) {
    install_gpus();
    um_topology *topology = probe();
    CU_ASSERT_EQUAL_FATAL(topology->gpu_count, GPUS + 1);
    const um_gpu *first = topology->gpus[0], *second = topology->gpus[1];
    CU_ASSERT(!strcmp(first->pci, "000b:10:00.0") &&
              ids_are(first->numa_nodes, first->numa_node_count, "2"));
    CU_ASSERT(!strcmp(second->pci, "0000:2a:00.0") &&
              ids_are(second->cpus, second->cpu_count, "0"));
    CU_ASSERT(first->concurrent && second->managed && !second->concurrent && !second->pageable);
    CU_ASSERT(second->free_bytes == gpus[1].free_bytes &&
              second->total_bytes == gpus[1].total_bytes);
    CU_ASSERT(topology->gpus[GPUS]->device == -1 && topology->gpus[GPUS]->why_unusable);
    CU_ASSERT(!topology->foreign && topology->device == FREEST && topology->numa_node == 2);
    CU_ASSERT_PTR_EQUAL(um_topology_rank_gpu(topology, GPUS), first);
    um_topology_free(topology);
}

static void nearness_counts_before_free_memory(void) {
    install_gpus();
    CU_ASSERT(run_on(true, false) && places(-1, 3, 0, true));
    prohibit(3);
    CU_ASSERT(places(-1, 1, 0, true));
    prohibit(1);
    CU_ASSERT(places(-1, FREEST, 2, true));
    prohibit(0);
    prohibit(2);
    umi_placement placement;
    CU_ASSERT_EQUAL(umi_place(-1, &placement), UM_ERROR_UNAVAILABLE);
    CU_ASSERT(run_on(true, true));
}

static void ranks_pass_over_a_prohibited_gpu(void) {
    install_gpus();
    prohibit(1);
    const char *ranks[] = {"0", "1", "2", "3"};
    const int devices[] = {0, 2, 3, 0};
    for (size_t rank = 0; rank < 4; rank++) {
        setenv("SLURM_LOCALID", ranks[rank], 1);
        um_topology *topology = probe();
        CU_ASSERT(topology->device == devices[rank] && topology->gpus[1]->why_unusable);
        CU_ASSERT_EQUAL(um_topology_rank_gpu(topology, rank)->device, devices[rank]);
        um_topology_free(topology);
    }
    unsetenv("SLURM_LOCALID");
}

static void binding_only_narrows(void) {
    install_gpus();
    CU_ASSERT_EQUAL(um_bind_thread(GPUS), UM_ERROR_ARGUMENT);
    CU_ASSERT_EQUAL(um_bind_thread(0), UM_OK);
    CU_ASSERT_EQUAL(um_bind_thread(1), UM_ERROR_UNAVAILABLE);
    cpu_set_t cpus;
    CU_ASSERT(!sched_getaffinity(0, sizeof cpus, &cpus) && CPU_COUNT(&cpus) == 1 &&
              CPU_ISSET(1, &cpus));
    CU_ASSERT(run_on(true, true));
    expect_context_only_on(-1);
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
    CU_ASSERT_EQUAL(um_bind_thread(1), UM_ERROR_UNAVAILABLE);
    ERROR_SAYS("does not say");
}

int main(int argc, char **argv) {
    static const machine_suite suites[] = {
        {"order",
         MACHINES "two_nodes.xml",
         NULL,
         {TEST(each_rule_overrides_the_next), TEST(probing_and_choosing_leave_no_trace),
          TEST(bad_numbers_are_refused), TEST(one_gpu_is_taken_without_a_context),
          TEST(a_foreign_machine_lists_its_own_gpus_and_binds_nothing)}},
        {"nearness",
         MACHINES "two_nodes.xml",
         adopt_the_file,
         {TEST(gpus_are_matched_by_pci_address), TEST(nearness_counts_before_free_memory),
          TEST(ranks_pass_over_a_prohibited_gpu), TEST(binding_only_narrows)}},
    };
    return run_machine_suite(suites, sizeof suites / sizeof *suites, argc > 1 ? argv[1] : NULL);
}
