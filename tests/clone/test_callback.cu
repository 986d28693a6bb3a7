/* A clone with a device function in place of a host callback, in a loop on a real GPU. */
#include "structures.h"

#include <cuda_runtime.h>

typedef double (*rule)(double);

struct Model {
    rule apply;
    span values;
};

static void model_shape(um_walk *walk, const void *object, const void *context) {
    const Model *m = (const Model *)object;
    UM_DROP(walk, m->apply);
    span_shape(walk, &m->values, context);
}

static __host__ __device__ double twice(double x) {
    return 2 * x;
}

static __global__ void set_rule(Model *m) {
    m->apply = twice;
}

static __global__ void apply_rule(Model *m) {
    m->values.values[threadIdx.x] = m->apply(m->values.values[threadIdx.x]);
}

static void device_function_survives_pushes_and_checks(void) {
    um_arena *arena = test_arena(NULL);
    double values[] = {1, 2};
    Model m = {twice, {2, values}};
    Model *clone = (Model *)checked_clone(arena, &m, 1, sizeof m, model_shape, NULL);
    REQUIRE_OK(um_to_device(arena, NULL));
    set_rule<<<1, 1>>>(clone);
    REQUIRE_OK(um_clone_push_part(arena, clone, &m, sizeof m, NULL));
    apply_rule<<<1, 2>>>(clone);
    REQUIRE_OK(um_check(clone, 1, sizeof m, model_shape, NULL));
    apply_rule<<<1, 2>>>(clone);
    REQUIRE_OK(um_clone_pull_part(arena, clone, values, sizeof values, NULL));
    REQUIRE(values[0] == 4 && values[1] == 8);

    values[0] = 10;
    REQUIRE(um_to_host(arena, NULL) == UM_OK && um_clone_push(arena, clone) == UM_OK);
    REQUIRE_OK(um_to_device(arena, NULL));
    apply_rule<<<1, 2>>>(clone);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && um_clone_pull(arena, clone) == UM_OK);
    REQUIRE(values[0] == 20 && values[1] == 16 && m.apply(3) == 6);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(device_function_survives_pushes_and_checks)};
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
