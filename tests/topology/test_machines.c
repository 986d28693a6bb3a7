/* The probe on recorded and hand-written machines, none of whose GPUs CUDA sees. */
#include "support.h"

#include "topology/topology.h"

#include <stdlib.h>

/* NULL `cpus` are not compared. */
static bool gpu_is(const um_gpu *gpu, const char *pci, const char *numa, const char *cpus) {
    return strcmp(gpu->pci, pci) == 0 && ids_are(gpu->numa_nodes, gpu->numa_node_count, numa) &&
           (!cpus || ids_are(gpu->cpus, gpu->cpu_count, cpus));
}

static um_topology *probe_expecting(size_t gpus, size_t nodes) {
    um_topology *topology = probe();
    CU_ASSERT_EQUAL_FATAL(topology->gpu_count, gpus);
    CU_ASSERT_EQUAL_FATAL(topology->node_count, nodes);
    CU_ASSERT(topology->foreign && topology->device == -1 && topology->numa_node == -1);
    for (size_t i = 0; i < gpus; i++)
        CU_ASSERT(topology->gpus[i]->device == -1 && topology->gpus[i]->why_unusable);
    for (size_t rank = 0; rank < 3 * gpus; rank++)
        CU_ASSERT_PTR_EQUAL(um_topology_rank_gpu(topology, rank), topology->gpus[rank % gpus]);
    return topology;
}

static void switches_are_not_gpus(void) {
    um_topology *topology = probe_expecting(16, 2);
    CU_ASSERT(gpu_is(topology->gpus[0], "0000:34:00.0", "0", NULL));
    CU_ASSERT(gpu_is(topology->gpus[7], "0000:5e:00.0", "0", NULL));
    CU_ASSERT(gpu_is(topology->gpus[8], "0000:b7:00.0", "1", NULL));
    CU_ASSERT(gpu_is(topology->gpus[15], "0000:e7:00.0", "1", NULL));
    um_topology_free(topology);
}

static void domains_tell_gpus_apart(void) {
    um_topology *topology = probe_expecting(4, 2);
    CU_ASSERT(gpu_is(topology->gpus[0], "0002:01:00.0", "0", NULL));
    CU_ASSERT(gpu_is(topology->gpus[1], "0003:01:00.0", "0", NULL));
    CU_ASSERT(gpu_is(topology->gpus[2], "000a:01:00.0", "1", NULL));
    CU_ASSERT(gpu_is(topology->gpus[3], "000b:01:00.0", "1", NULL));
    um_topology_free(topology);
}

static void cpus_keep_their_os_numbers(void) {
    const char *odd = "1 3 5 7 9 11 13 15 17 19 21 23";
    um_topology *topology = probe_expecting(3, 2);
    CU_ASSERT(gpu_is(topology->gpus[0], "0000:06:00.0", "0", "0 2 4 6 8 10 12 14 16 18 20 22"));
    CU_ASSERT(gpu_is(topology->gpus[1], "0000:14:00.0", "1", odd));
    CU_ASSERT(gpu_is(topology->gpus[2], "0000:11:00.0", "1", odd));
    um_topology_free(topology);
}

static void disallowed_locality_is_empty(void) {
    um_topology *topology = probe_expecting(2, 2);
    CU_ASSERT(gpu_is(topology->gpus[0], "0002:01:00.0", "", "") && topology->gpus[0]->located);
    CU_ASSERT(gpu_is(topology->gpus[1], "0004:01:00.0", "", "") && topology->gpus[1]->located);
    um_topology_free(topology);
}

static void the_only_node_is_near(void) {
    um_topology *topology = probe_expecting(1, 1);
    CU_ASSERT(gpu_is(topology->gpus[0], "0000:10:00.0", "0", "0 1"));
    um_topology_free(topology);
}

static void an_unplaced_gpu_is_unknown(void) {
    um_topology *topology = probe_expecting(5, 2);
    CU_ASSERT(gpu_is(topology->gpus[1], "0000:2a:00.0", "0", "0"));
    CU_ASSERT(gpu_is(topology->gpus[3], "000b:10:00.0", "2", "1"));
    CU_ASSERT(gpu_is(topology->gpus[4], "0000:50:00.0", "", "") && !topology->gpus[4]->located);
    CU_ASSERT(topology->nodes[1]->id == 2 && topology->nodes[1]->bytes == 1 << 30);
    um_topology_free(topology);
}

static void local_dram_comes_first(void) {
    um_topology *topology = probe_expecting(4, 6);
    CU_ASSERT(gpu_is(topology->gpus[0], "0000:10:00.0", "4", "0")); /* not CXL, GPU or shared */
    CU_ASSERT(gpu_is(topology->gpus[1], "0000:20:00.0", "6", "1")); /* its own has no memory */
    CU_ASSERT(gpu_is(topology->gpus[2], "0000:30:00.0", "2", ""));  /* its CPU is disallowed */
    um_topology_free(topology);
}

static void only_nodes_with_host_memory_are_usable(void) {
    const bool usable[] = {true, false, true, false, true, false, true, false};
    for (int node = 0; node < 8; node++)
        CU_ASSERT_EQUAL(umi_numa_node_usable(node), usable[node]);
    CU_ASSERT_FALSE(umi_numa_node_usable(-1));
}

static void a_node_without_memory_is_not_offered(void) {
    um_topology *topology = probe_expecting(1, 2);
    CU_ASSERT(gpu_is(topology->gpus[0], "0000:10:00.0", "", "1") && topology->gpus[0]->located);
    CU_ASSERT_EQUAL(topology->nodes[1]->bytes, 0);
    um_topology_free(topology);
}

static void refuses(const char *file, const char *cause) {
    setenv("HWLOC_XMLFILE", file, 1);
    CU_ASSERT_PTR_NULL(um_topology_probe());
    ERROR_SAYS(file);
    ERROR_SAYS(cause);
    umi_placement placement;
    CU_ASSERT_EQUAL(umi_place(-1, &placement), UM_ERROR_ARGUMENT);
}

static void bad_files_fail_and_are_not_remembered(void) {
    refuses(MACHINES "absent.xml", "No such file");
    refuses(MACHINES "cut_short.xml", "cut short");
    refuses(MACHINES, "directory");
    refuses(MACHINES "../CMakeLists.txt", "not hwloc's XML");
    refuses(MACHINES "too_new.xml", "too new");
    refuses(MACHINES "endless.xml", "endless CPUs");
    refuses("/dev/null", "empty");
    setenv("HWLOC_XMLFILE", MACHINES "one_node.xml", 1);
    um_topology_free(probe_expecting(1, 1));
}

int main(int argc, char **argv) {
    static const machine_suite suites[] = {
        {"dgx2", RECORDED "nvidiaDGX2.xml", NULL, {TEST(switches_are_not_gpus)}},
        {"power8", RECORDED "power8gpudistances.xml", NULL, {TEST(domains_tell_gpus_apart)}},
        {"interleaved",
         RECORDED "24em64t-2n6c2t-pci.xml",
         NULL,
         {TEST(cpus_keep_their_os_numbers)}},
        {"irregular",
         RECORDED "64intel64-3g2n+2n-irregulargroups+pci.xml",
         NULL,
         {TEST(disallowed_locality_is_empty)}},
        {"one_node", MACHINES "one_node.xml", NULL, {TEST(the_only_node_is_near)}},
        {"two_nodes", MACHINES "two_nodes.xml", NULL, {TEST(an_unplaced_gpu_is_unknown)}},
        {"odd_nodes",
         MACHINES "odd_nodes.xml",
         NULL,
         {TEST(local_dram_comes_first), TEST(only_nodes_with_host_memory_are_usable)}},
        {"no_memory", MACHINES "no_memory.xml", NULL, {TEST(a_node_without_memory_is_not_offered)}},
        {"bad_files",
         MACHINES "cut_short.xml",
         NULL,
         {TEST(bad_files_fail_and_are_not_remembered)}},
    };
    return run_machine_suite(suites, sizeof suites / sizeof *suites, argc > 1 ? argv[1] : NULL);
}
