#include "scene.h"

void node_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_STRUCTS(walk, n->next, 1, node_shape, context);
    UM_LINK(walk, n->first);
    UM_STRING(walk, n->name);
    UM_ARRAY(walk, n->values, 2);
}

/* Each is full, so that one more element makes it grow. */
static void add_containers(scene *s) {
    s->vector = um_vector_create(s->arena, sizeof(int), 4);
    s->lists = um_lists_create(s->arena, sizeof(int), 5, 4);
    s->map = um_map_create(s->arena, 8, 8, 4);
    s->heap = um_heap_create(s->arena, 100);
    REQUIRE(s->vector && s->lists && s->map && s->heap);
    for (int i = 0; i < 4; i++) {
        REQUIRE_OK(um_vector_push(s->arena, s->vector, &i));
        REQUIRE_OK(um_lists_push(s->arena, s->lists, 1, &i));
    }
    for (uint64_t key = 1; key <= s->map->slot_count / 2; key++)
        REQUIRE_OK(um_map_insert(s->arena, s->map, key, 7));
    for (size_t row = 2; row < 4; row++)
        REQUIRE_OK(um_lists_resize(s->arena, s->lists, row, 300));
}

/* Stretches a last block to the end of the slab that the first one starts. */
static void crowd(const scene *s) {
    char *last = um_malloc(s->arena, 64 * KIB);
    REQUIRE(last && stats_of(s->arena).slabs == 1);
    REQUIRE(um_realloc(s->arena, last, (size_t)(s->block + 2 * MIB - KIB - last)) == last);
}

void scene_create(scene *s) {
    (void)umi_slab_cache_empty(); /* so that each call builds its slabs */
    /* The first kind runs on a thread without a context, the rest with another GPU current. */
    REQUIRE(test_kind() == UM_MEMORY_MANAGED || cudaSetDevice(0) == cudaSuccess);
    *s = (scene){.arena = um_arena_create(&(um_arena_options){
                     .memory = test_kind(), .device = um_at(UM_PLACE_GPU, SCENE_GPU)})};
    for (int i = 0; i < NODES; i++)
        s->nodes[i][0] = (node){s->nodes[(i + 1) % NODES], s->nodes[0], "name", s->values[i]};
    s->block = filled_block(s->arena, 40000, 1);
    s->matrix = UM_MATRIX(s->arena, int, 4, 4);
    s->clone = um_clone(s->arena, s->nodes, 1, sizeof(node), node_shape, NULL);
    REQUIRE(s->matrix && s->clone);
    s->clone->values[0] = 1;
    add_containers(s);
    crowd(s);
}

static void mix(uint64_t *digest, const void *start, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        *digest = *digest * 1000003 + ((const unsigned char *)start)[i];
}

uint64_t scene_digest(const scene *s) {
    um_arena_stats stats = stats_of(s->arena);
    uint64_t digest = stats.allocations << 32 ^ stats.live_bytes << 1 ^ (uint64_t)stats.on_device;
    mix(&digest, s, sizeof *s);
    mix(&digest, s->block, 40000);
    mix(&digest, s->matrix, 4 * sizeof(int *));
    mix(&digest, s->vector, sizeof *s->vector);
    mix(&digest, s->vector->data, s->vector->length * sizeof(int));
    mix(&digest, s->lists, sizeof *s->lists);
    for (size_t row = 0; row < s->lists->count; row++)
        mix(&digest, ((int **)s->lists->rows)[row], s->lists->lengths[row] * sizeof(int));
    mix(&digest, s->map, sizeof *s->map);
    mix(&digest, s->map->slots, s->map->slot_count * 2 * sizeof(uint64_t));
    mix(&digest, s->heap, sizeof *s->heap);
    const node *n = s->clone;
    for (int i = 0; i < NODES; i++, n = n->next) {
        mix(&digest, n, sizeof *n);
        mix(&digest, n->values, 2 * sizeof(int));
    }
    return digest;
}
