/* The calls on clones that allocate or reach CUDA. */
#include "scene.h"

static const um_place gpu = {UM_PLACE_DEFAULT, 0};

static um_status clone_bytes(scene *s) {
    size_t bytes = 0;
    return um_clone_bytes(s->nodes, 1, sizeof(node), node_shape, NULL, &bytes);
}

#define CALLS(X)                                                                                   \
    X(clone, made(um_clone(s->arena, s->nodes, 2 * NODES, sizeof(node), node_shape, NULL)))        \
    X(pull, um_clone_pull(s->arena, s->clone))                                                     \
    X(push, um_clone_push(s->arena, s->clone))                                                     \
    X(check, um_check(s->clone, 1, sizeof(node), node_shape, NULL))                                \
    X(prefetch_clone, um_prefetch_clone(s->arena, s->clone, gpu, NULL))                            \
    X(measure_clone, clone_bytes(s))

DEFINE_CALLS(clone_calls, CALLS);
