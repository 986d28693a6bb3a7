/* Unpacks images whose checksums are repaired first, so that the fuzzer reaches the offsets. */
#include "../image/atlas.h"
#include "../image/format.h"
#include "fuzz.h"

typedef struct vertex {
    struct vertex *neighbours;
    int64_t count;
    const char *name;
} vertex;

/* Unlike the atlas, this has arrays of structs as long as the image says. */
static void vertex_shape(um_walk *walk, const void *object, const void *context) {
    const vertex *v = object;
    UM_STRUCTS(walk, v->neighbours, v->count, vertex_shape, context);
    UM_STRING(walk, v->name);
}

static um_arena_stats stats_of(um_arena *arena) {
    um_arena_stats stats = {.size = sizeof stats};
    assert(um_arena_get_stats(arena, &stats) == UM_OK);
    return stats;
}

/* What is accepted must pass um_check, which is other code, and be readable to the end. */
static void unpack(um_arena *arena, const void *image, size_t bytes, size_t size, um_shape *shape) {
    size_t count = 0, cloned_bytes = 0;
    void *root = um_unpack(arena, image, bytes, &count, size, shape, NULL);
    if (root) {
        assert(um_check(root, count, size, shape, NULL) == UM_OK);
        if (um_clone_bytes(root, count, size, shape, NULL, &cloned_bytes) == UM_OK)
            assert(um_clone_free(arena, um_clone(arena, root, count, size, shape, NULL)) == UM_OK);
        assert(um_clone_free(arena, root) == UM_OK);
    }
    assert(root || um_error_status() == UM_ERROR_FILE);
    assert(stats_of(arena).allocations == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static um_arena *arena;
    if (!arena) {
        /* The inputs are small, so reaching the limit means that a header was believed. */
        arena = um_arena_create(&(um_arena_options){
            .size = sizeof(um_arena_options), .memory = UM_MEMORY_HOST, .limit = 4 << 20});
        assert(arena && um_malloc(arena, 1)); /* which keeps the slab */
    }
    uint8_t *image = malloc(size);
    assert(image);
    memcpy(image, data, size);
    if (size >= HEADER_BYTES) {
        /* Most insertions would stop at the sizes, so those too are repaired for half the inputs.
         */
        if (image[size - 1] < 0x80)
            set_word_at(image, TABLE_BYTES_AT, size - HEADER_BYTES - word_at(image, DATA_BYTES_AT));
        repair_checksums(image, size);
    }
    unpack(arena, image, size, sizeof(atlas), atlas_shape);
    unpack(arena, image, size, sizeof(vertex), vertex_shape);
    unpack(arena, image, size, sizeof(void *), NULL);
    free(image);
    return 0;
}
