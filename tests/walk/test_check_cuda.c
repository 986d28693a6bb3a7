/* The verdicts of um_check on CUDA memory that no arena owns, and on another GPU's. */
#include "structures.h"

#include <cuda_runtime_api.h>

#define REQUIRE_CUDA(call) REQUIRE((call) == cudaSuccess)

static um_status check_span(um_arena *arena, void *values, int64_t count) {
    span *s = um_malloc(arena, sizeof *s);
    REQUIRE(s);
    *s = (span){count, values};
    return um_check(s, 1, sizeof *s, span_shape, NULL);
}

static void require_shared(um_arena *arena, node *nodes, size_t bytes) {
    nodes[0] = (node){.next = &nodes[1]};
    nodes[1] = (node){.next = make_ring(1)};
    REQUIRE_FAILS(um_check(nodes, 1, sizeof *nodes, node_shape, NULL), UM_ERROR_POINTER,
                  "[0].next.next is ordinary host memory");
    REQUIRE_OK(check_span(arena, nodes, (int64_t)(bytes / sizeof(double))));
    REQUIRE_FAILS(check_span(arena, nodes, 1 << 24), UM_ERROR_POINTER, "count larger");
}

static void pinned_memory_is_followed(void) {
    um_arena *arena = test_arena(NULL);
    void *memory = NULL;
    REQUIRE_CUDA(cudaHostAlloc(&memory, 4096, cudaHostAllocMapped));
    require_shared(arena, memory, 4096);
    REQUIRE_CUDA(cudaFreeHost(memory));
}

#if UMNEST_MANAGED
static void managed_memory_is_followed(void) {
    if (um_memory_available(UM_MEMORY_MANAGED, 0) != UM_OK) {
        test_skip("needs managed memory");
        return;
    }
    um_arena *arena = test_arena(NULL);
    void *memory = NULL;
    REQUIRE_CUDA(cudaMallocManaged(&memory, 4096, cudaMemAttachGlobal));
    require_shared(arena, memory, 4096);
    REQUIRE_CUDA(cudaFree(memory));
}
#endif

static void careless_shape(um_walk *walk, const void *object, const void *context) {
    const ragged *r = object;
    UM_ARRAY(walk, r->rows, 1);
    UM_ARRAY(walk, r->rows[0], 1);
    (void)context;
}

static void device_memory_is_accepted_unread(void) {
    um_arena *arena = test_arena(NULL);
    void *memory = NULL;
    REQUIRE_CUDA(cudaMalloc(&memory, 4096));
    ragged *r = um_malloc(arena, sizeof *r);
    REQUIRE(r);
    *r = (ragged){1, um_calloc(arena, 1, sizeof(int)), memory};
    REQUIRE_OK(um_check(r, 1, sizeof *r, ragged_shape, NULL));
    REQUIRE_OK(um_check(memory, 1, sizeof(node), node_shape, NULL));
    REQUIRE_FAILS(um_check(r, 1, sizeof *r, careless_shape, NULL), UM_ERROR_POINTER,
                  "is stored in device memory");
    REQUIRE_CUDA(cudaFree(memory));
    REQUIRE_FAILS(check_span(arena, memory, 1), UM_ERROR_POINTER, "[0].values is ");
}

static void another_gpus_memory(void) {
    int count = 0;
    REQUIRE_CUDA(cudaGetDeviceCount(&count));
    if (count < 2) {
        test_skip("needs two GPUs");
        return;
    }
    um_arena *arena = test_arena(&(um_arena_options){.device = um_at(UM_PLACE_GPU, 0)});
    um_arena *far = test_arena(
        &(um_arena_options){.device = um_at(UM_PLACE_GPU, 1), .memory = UM_MEMORY_MIRRORED});
    void *memory = NULL, *in_arena = um_malloc(far, 8);
    REQUIRE_CUDA(cudaSetDevice(1));
    REQUIRE_CUDA(cudaMalloc(&memory, 4096));
    REQUIRE_OK(um_check(in_arena, 1, 8, NULL, NULL));
    REQUIRE_OK(um_check(memory, 1, 8, NULL, NULL));
    REQUIRE_CUDA(cudaSetDevice(0));
    const char *words = "[0].values is another GPU's memory: it is on device 1 and device 0 is";
    REQUIRE_FAILS(check_span(arena, memory, 1), UM_ERROR_POINTER, words);
    REQUIRE_FAILS(check_span(arena, in_arena, 1), UM_ERROR_POINTER, words);
    REQUIRE_OK(um_arena_reset(arena));
    *(void **)um_malloc(arena, sizeof in_arena) = in_arena;
    REQUIRE_FAILS(um_arena_audit(arena), UM_ERROR_POINTER, "mirrored on another GPU");
    REQUIRE_CUDA(cudaFree(memory));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(pinned_memory_is_followed),
#if UMNEST_MANAGED
        TEST(managed_memory_is_followed),
#endif
        TEST(device_memory_is_accepted_unread),
        TEST(another_gpus_memory),
    };
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
