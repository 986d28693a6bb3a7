/* Fails each allocation and CUDA call in turn. The linker's --wrap routes allocations here. */
#include "support.h"

#include "topology/topology.h"

#include <cuda_double.h>
#include <hwloc.h>
#include <stdlib.h>

void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
int real_init(hwloc_topology_t *machine) __asm__("__real_hwloc_topology_init");
int failing_init(hwloc_topology_t *machine) __asm__("__wrap_hwloc_topology_init");

static size_t countdown, loads;

static bool fails_now(void) {
    return countdown && --countdown == 0;
}

void *failing_calloc(size_t count, size_t size) {
    return fails_now() ? NULL : real_calloc(count, size);
}

int failing_init(hwloc_topology_t *machine) {
    if (fails_now())
        return -1;
    loads++;
    return real_init(machine);
}

static void no_gpu_needs_no_topology(void) {
    cuda_double_reset(CUDA_DOUBLE_NO_DRIVER);
    umi_placement placement;
    CU_ASSERT_EQUAL(umi_place(-1, &placement), UM_OK);
    CU_ASSERT(placement.device == -1 && placement.numa_node == -1 && !placement.make_current);
    CU_ASSERT_EQUAL(loads, 0);
}

static void each_allocation_may_fail(void) {
    setenv("HWLOC_XMLFILE", MACHINES "two_nodes.xml", 1);
    cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
    um_topology *topology = NULL;
    for (size_t nth = 1; !topology && nth < 1000; nth++) {
        countdown = nth;
        topology = um_topology_probe();
        CU_ASSERT(topology ? countdown > 0 : um_error_status() == UM_ERROR_MEMORY);
    }
    countdown = 0;
    CU_ASSERT(topology && loads == 1);
    um_topology_free(topology);
}

static void each_cuda_call_may_fail(void) {
    size_t nth = 0, failures = 0;
    do {
        cuda_double_reset(CUDA_DOUBLE_MULTI_GPU);
        cuda_double_fail_nth(++nth);
        um_topology *topology = um_topology_probe();
        /* No memory for a context is a full GPU, which is passed over. */
        CU_ASSERT(topology ? topology->device >= 0 : um_error_status() == UM_ERROR_MEMORY);
        failures += !topology;
        um_topology_free(topology);
        for (int device = 0; device < 4; device++)
            CU_ASSERT_FALSE(cuda_double_has_context(device));
        CU_ASSERT(cuda_double_violations() == 0 && cudaGetLastError() == cudaSuccess);
    } while (cuda_double_failure_fired());
    CU_ASSERT_EQUAL(failures + cuda_double_calls("cuDevicePrimaryCtxRetain"), nth - 1);
}

int main(int argc, char **argv) {
    static const machine_suite suite = {"sweep",
                                        NULL,
                                        NULL,
                                        {TEST(no_gpu_needs_no_topology),
                                         TEST(each_allocation_may_fail),
                                         TEST(each_cuda_call_may_fail)}};
    return run_machine_suite(&suite, 1, argc > 1 ? argv[1] : NULL);
}
