/* The calls on clones that allocate or reach CUDA. */
#include "scene.h"

static const um_place gpu = {UM_PLACE_DEFAULT, 0};

static um_status clone_bytes(scene *s) {
    size_t bytes = 0;
    return um_clone_bytes(s->nodes, 1, sizeof(node), node_shape, NULL, &bytes);
}

static um_status clone_with(scene *s, um_clone_options options) {
    return made(
        um_clone_with(s->arena, s->nodes, 2 * NODES, sizeof(node), node_shape, NULL, &options));
}

static um_status borrow(scene *s) {
    node first = s->nodes[0][0];
    return made(um_clone_with(s->arena, &first, 1, sizeof first, node_shape, NULL,
                              &(um_clone_options){.borrow = s->clone}));
}

/* Each node but the first is reached as an element, and again with the one before as context. */
static void self_passing_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_STRUCTS(walk, n->next, 1, self_passing_shape, n);
    UM_LINK(walk, n->first);
    UM_STRING(walk, n->name);
    UM_ARRAY(walk, n->values, context ? 2 : 1);
}

static um_status contexts(scene *s) {
    return made(um_clone_with(s->arena, s->nodes, 2 * NODES, sizeof(node), self_passing_shape, NULL,
                              &(um_clone_options){.one_way = 1}));
}

/* It leaves addresses in the arena unnamed, which takes an audit through both of its passes. */
static void forgetful_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS(walk, ((const node *)object)->next, 1, forgetful_shape, context);
}

/* The part then leads to what its original does not, so the whole structure is replayed. */
static um_status pull_relinked_part(scene *s) {
    node *next = s->clone->next;
    s->clone->next = next->next;
    const um_status status = um_clone_pull_part(s->arena, s->clone, s->nodes, sizeof(node), NULL);
    s->clone->next = next;
    return status;
}

static um_status push_relinked(scene *s) {
    s->nodes[0][0].next = s->nodes[2];
    s->nodes[2][0].name = NULL;
    const um_status status = um_clone_push(s->arena, s->clone);
    s->nodes[0][0].next = s->nodes[1];
    s->nodes[2][0].name = s->nodes[0][0].name;
    return status;
}

static um_status clone_from_arena(scene *s) {
    const node all[] = {{.values = s->matrix[2]}, {.values = s->matrix[0], .name = "name"}};
    return made(um_clone(s->arena, all, 2, sizeof *all, node_shape, NULL));
}

static void sized_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_SIZED(walk, n->values, sizeof(int), NULL, context);
    UM_KEEP(walk, n->name);
}

/* Enough nodes for several helpers. */
static um_status parallel(scene *s) {
    static node many[2100];
    for (size_t i = 0; i < COUNT_OF(many); i += 64)
        many[i].values = s->values[i % NODES];
    void *clone = um_clone_with(s->arena, many, COUNT_OF(many), sizeof *many, sized_shape, NULL,
                                &(um_clone_options){.parallel = 1});
    if (!clone)
        return um_error_status();
    const um_status status = um_clone_push(s->arena, clone);
    (void)um_clone_free(s->arena, clone);
    return status;
}

static um_status draw(scene *s) {
    const node all[] = {{.values = s->matrix[2]}, {.values = s->values[0], .name = "name"}};
    return um_draw("/dev/null", all, 2, sizeof *all, node_shape, NULL);
}

#define CALLS(X)                                                                                   \
    X(clone, made(um_clone(s->arena, s->nodes, 2 * NODES, sizeof(node), node_shape, NULL)))        \
    X(pull, um_clone_pull(s->arena, s->clone))                                                     \
    X(push, um_clone_push(s->arena, s->clone))                                                     \
    X(one_way, clone_with(s, (um_clone_options){.one_way = 1}))                                    \
    X(parallel, parallel(s))                                                                       \
    X(borrow, borrow(s))                                                                           \
    X(contexts, contexts(s))                                                                       \
    X(check_unnamed, um_check(s->clone, 1, sizeof(node), forgetful_shape, NULL))                   \
    X(pull_part, um_clone_pull_part(s->arena, s->clone, s->nodes, sizeof(node), NULL))             \
    X(push_part, um_clone_push_part(s->arena, s->clone, s->nodes, sizeof(node), NULL))             \
    X(pull_relinked_part, pull_relinked_part(s))                                                   \
    X(push_relinked, push_relinked(s))                                                             \
    X(clone_from_arena, clone_from_arena(s))                                                       \
    X(write_pointer, um_write(s->arena, &s->clone->first, &s->block, sizeof(void *), NULL))        \
    X(audit, um_audit(s->nodes, 1, sizeof(node), node_shape, NULL))                                \
    X(check, um_check(s->clone, 1, sizeof(node), node_shape, NULL))                                \
    X(draw, draw(s))                                                                               \
    X(prefetch_clone, um_prefetch_clone(s->arena, s->clone, gpu, NULL))                            \
    X(measure_clone, clone_bytes(s))

DEFINE_CALLS(clone_calls, CALLS);
