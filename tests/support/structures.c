#include "structures.h"

#ifdef TEST_ON_DOUBLE
#include "cuda_double.h"
#endif

void ragged_shape(um_walk *walk, const void *object, const void *context) {
    const ragged *r = object;
    if (UM_ARRAY(walk, r->lengths, r->count) && UM_ARRAY(walk, r->rows, r->count))
        for (int i = 0; i < r->count; i++)
            UM_ARRAY(walk, r->rows[i], r->lengths[i]);
    (void)context;
}

void node_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_STRUCTS(walk, n->next, 1, node_shape, context);
    UM_LINK(walk, n->previous);
}

void tree_shape(um_walk *walk, const void *object, const void *context) {
    const tree *t = object;
    for (int side = 0; side < 2; side++)
        UM_STRUCTS(walk, t->child[side], 1, tree_shape, context);
    UM_LINK(walk, t->parent);
}

void span_shape(um_walk *walk, const void *object, const void *context) {
    const span *s = object;
    UM_ARRAY(walk, s->values, s->count);
    (void)context;
}

void word_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRING(walk, *(const char *const *)object);
    (void)context;
}

void *ordinary(size_t count, size_t size) {
    static void **latest;
    void **memory = calloc(count * size + 2 * sizeof *memory, 1);
    REQUIRE(memory);
    *memory = latest;
    latest = memory;
    return latest + 2;
}

ragged *make_ragged(int count) {
    ragged *r = ordinary(1, sizeof *r);
    *r = (ragged){count, ordinary((size_t)count, sizeof(int)),
                  ordinary((size_t)count, sizeof(float *))};
    for (int i = 0; i < count; i++) {
        r->lengths[i] = i % 5;
        r->rows[i] = ordinary((size_t)r->lengths[i], sizeof(float));
        for (int j = 0; j < r->lengths[i]; j++)
            r->rows[i][j] = (float)(100 * i + j);
    }
    return r;
}

node *make_ring(size_t count) {
    node *ring = ordinary(count, sizeof *ring);
    for (size_t i = 0; i < count; i++)
        ring[i] = (node){&ring[(i + 1) % count], &ring[(i + count - 1) % count], (int64_t)i};
    return ring;
}

tree *make_tree(int low, int high, tree *parent) {
    if (low >= high)
        return NULL;
    tree *t = ordinary(1, sizeof *t);
    int key = (low + high) / 2;
    *t = (tree){{make_tree(low, key, t), make_tree(key + 1, high, t)}, parent, key};
    return t;
}

void *checked_clone(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
                    const void *context) {
    size_t bytes = 0, before = stats_of(arena).live_bytes;
    REQUIRE_OK(um_clone_bytes(root, count, size, shape, context, &bytes));
    void *clone = um_clone(arena, root, count, size, shape, context);
    REQUIRE(clone && stats_of(arena).live_bytes == before + bytes);
    REQUIRE_OK(um_check(clone, count, size, shape, context));
    return clone;
}

void run_as_kernel(um_arena *arena, void (*kernel)(void *), void *argument) {
    REQUIRE_OK(um_to_device(arena, NULL));
#ifdef TEST_ON_DOUBLE
    if (kernel && um_arena_device(arena) >= 0) {
        REQUIRE(cuda_double_launch(kernel, argument, NULL) == cudaSuccess);
        kernel = NULL;
    }
#endif
    REQUIRE_OK(um_to_host(arena, NULL));
    if (kernel)
        kernel(argument);
#ifdef TEST_ON_DOUBLE
    REQUIRE(cuda_double_violations() == 0);
#endif
}

void round_trip(um_arena *arena) {
    run_as_kernel(arena, NULL, NULL);
}

void *peek(um_arena *arena, const void *field) {
    void *value = NULL;
    REQUIRE_OK(um_read(arena, &value, field, sizeof value, NULL));
    return value;
}

void poke(um_arena *arena, void *field, const void *value) {
    REQUIRE_OK(um_write(arena, field, &value, sizeof value, NULL));
}

um_arena_stats stats_of(um_arena *arena) {
    um_arena_stats stats = {.size = sizeof stats};
    REQUIRE_OK(um_arena_get_stats(arena, &stats));
    return stats;
}

bool error_starts(um_status status, const char *words) {
    return um_error_status() == status && strncmp(um_error(), words, strlen(words)) == 0;
}

void fill_randomly(void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)test_random();
}
