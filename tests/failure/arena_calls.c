/* The calls on arenas and the topology that allocate or reach CUDA, but for the moves. */
#include "scene.h"

static const um_place gpu = {UM_PLACE_DEFAULT, 0};

static um_status create_arena(scene *s) {
    um_arena *arena = um_arena_create(&(um_arena_options){
        .memory = um_arena_memory(s->arena), .direction = UM_DIRECTION_INPUT, .reserve = 1});
    um_status status = made(arena);
    um_arena_destroy(arena);
    return status;
}

/* The second arena takes the first one's slab, and the third may need the cache emptied. */
static um_status reuse_slabs(scene *s) {
    um_status status = UM_OK;
    (void)umi_slab_cache_empty();
    for (size_t i = 0; i < 3 && status == UM_OK; i++) {
        um_arena *arena = um_arena_create(
            &(um_arena_options){.memory = um_arena_memory(s->arena), .reserve = 1 + i * MIB});
        status = arena ? made(UM_MATRIX(arena, int, 4, 4)) : made(arena);
        if (status == UM_OK && i == 0)
            status = um_to_device(arena, NULL);
        if (status == UM_OK && um_arena_memory(arena) == UM_MEMORY_MANAGED)
            status = um_to_host(arena, NULL);
        um_arena_destroy(arena);
    }
    return status;
}

static um_status probe(scene *s) {
    (void)s;
    um_topology *topology = um_topology_probe();
    um_status status = made(topology);
    um_topology_free(topology);
    return status;
}

/* The number has the audit read the process's mappings. */
static um_status audit(scene *s) {
    uint64_t kept = 0;
    memcpy(&kept, s->block, sizeof kept);
    memcpy(s->block, &(uint64_t){UINT64_C(1) << 40}, sizeof kept);
    const um_status status = um_arena_audit(s->arena);
    memcpy(s->block, &kept, sizeof kept);
    return status;
}

#define CALLS(X)                                                                                   \
    X(malloc_small, made(um_malloc(s->arena, 1000)))                                               \
    X(calloc_large, made(um_calloc(s->arena, 30000, 4)))                                           \
    X(aligned, made(um_aligned_alloc(s->arena, MIB, 1)))                                           \
    X(grow_block, made(um_realloc(s->arena, s->block, MIB)))                                       \
    X(shrink_block, made(um_realloc(s->arena, s->block, 20000)))                                   \
    X(advise, um_advise(s->arena, NULL, 0, UM_ADVICE_ACCESSED_BY, gpu))                            \
    X(unadvise, um_unadvise(s->arena, s->block, 8, UM_ADVICE_READ_MOSTLY, gpu))                    \
    X(prefetch, um_prefetch(s->arena, s->block, 8, gpu, NULL))                                     \
    X(prefetch_rows,                                                                               \
      um_prefetch_rows(s->arena, UM_ROWS(s->matrix, 4, 4), 0, 4, gpu, cudaStreamPerThread))        \
    X(read, um_read(s->arena, &(int){0}, s->block, sizeof(int), NULL))                             \
    X(write, um_write(s->arena, s->block, &(int){0}, sizeof(int), NULL))                           \
    X(audit_arena, audit(s))                                                                       \
    X(trim, um_arena_trim(s->arena))                                                               \
    X(reset, um_arena_reset(s->arena))                                                             \
    X(topology, probe(s))                                                                          \
    X(cached_slabs, reuse_slabs(s))                                                                \
    X(arena, create_arena(s))

DEFINE_CALLS(arena_calls, CALLS);
