/* On a real GPU: the driver itself confirms that a probe leaves no context behind. */
#include "support.h"

#include "topology/topology.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

static int gpu_count;
static CUresult (*get_context)(CUcontext *);
static CUresult (*get_state)(CUdevice, unsigned *, int *);

/* Not through the runtime, whose look-up is part of what is tested. */
static bool has_gpu(void) {
    if (cudaGetDeviceCount(&gpu_count) != cudaSuccess || gpu_count == 0)
        return false;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    *(void **)&get_context = dlsym(driver, "cuCtxGetCurrent");
    *(void **)&get_state = dlsym(driver, "cuDevicePrimaryCtxGetState");
    return true;
}

static void expect_contexts(int expected) {
    CUcontext current = NULL;
    CU_ASSERT(get_context(&current) == CUDA_SUCCESS && (current != NULL) == (expected > 0));
    for (int device = 0; device < gpu_count; device++) {
        unsigned flags = 0;
        int active = 0;
        CU_ASSERT_EQUAL(get_state(device, &flags, &active), CUDA_SUCCESS);
        expected -= active;
    }
    CU_ASSERT_EQUAL(expected, 0);
}

static void only_making_current_leaves_a_context(void) {
    um_topology *topology = probe();
    CU_ASSERT_FATAL(topology->device >= 0);
    const um_gpu *gpu = topology->gpus[topology->device];
    CU_ASSERT(gpu->free_bytes > 0 && gpu->free_bytes <= gpu->total_bytes && *gpu->name);
    um_topology_free(topology);
    umi_placement placement;
    CU_ASSERT(umi_place(-1, &placement) == UM_OK && placement.make_current);
    expect_contexts(0);
    CU_ASSERT_EQUAL(umi_gpu_choose(placement.device), UM_OK);
    um_topology_free(probe());
    expect_contexts(1);
    CU_ASSERT(umi_place(-1, &placement) == UM_OK && !placement.make_current);
}

int main(int argc, char **argv) {
    static const machine_suite suite = {
        "gpu", NULL, has_gpu, {TEST(only_making_current_leaves_a_context)}};
    return run_machine_suite(&suite, 1, argc > 1 ? argv[1] : NULL);
}
