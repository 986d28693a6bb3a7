/* The host's side of a heap. Nodes are placed as a kernel places them. */
#include "structures.h"

enum { NODE_BYTES = 32 };

static void fill_with_a_ring(void *argument) {
    um_heap *heap = argument;
    size_t count = heap->capacity / NODE_BYTES / 2;
    for (size_t i = 0; i < count; i++, heap->needed += NODE_BYTES)
        *(node *)(heap->base + heap->needed) =
            (node){(node *)(heap->base + (i + 1) % count * NODE_BYTES), NULL, (int64_t)i};
}

static void random_resets_match_a_model(void) {
    um_arena *arena = test_arena(NULL);
    um_heap *heap = um_heap_create(arena, 0);
    REQUIRE(heap);
    for (size_t step = 1, capacity = 0; step < 30; step++) {
        size_t wanted = 2 * NODE_BYTES + test_below(step * 9000);
        const char *base = heap->base;
        REQUIRE_OK(um_heap_reset(arena, heap, wanted));
        REQUIRE(wanted > capacity || heap->base == base);
        capacity = wanted > capacity ? wanted : capacity;
        REQUIRE(heap->capacity == capacity && !heap->needed && (uintptr_t)heap->base % 256 == 0);
        REQUIRE_OK(umi_arena_verify(arena));
        run_as_kernel(arena, fill_with_a_ring, heap);
        const node *at = (node *)heap->base;
        REQUIRE_OK(um_check(at, 1, sizeof *at, node_shape, NULL));
        for (size_t i = 0; i < capacity / NODE_BYTES / 2; i++, at = at->next)
            REQUIRE(at->value == (int64_t)i);
    }
    REQUIRE_OK(um_free(arena, heap));
    REQUIRE(stats_of(arena).allocations == 0);
}

static void check_knows_how_much_is_allocated(void) {
    um_arena *arena = test_arena(NULL);
    um_heap *heap = um_heap_create(arena, 4 * NODE_BYTES);
    run_as_kernel(arena, fill_with_a_ring, heap);
    node *first = (node *)heap->base, *second = first->next;
    REQUIRE_FAILS(um_check(first, 3, sizeof *first, NULL, NULL), UM_ERROR_POINTER, "and has 64");
    second->next = (node *)(heap->base + 3 * NODE_BYTES);
    REQUIRE_FAILS(um_check(first, 1, sizeof *first, node_shape, NULL), UM_ERROR_POINTER,
                  "[0].next.next is freed memory");
    heap->needed = 1000;
    REQUIRE_FAILS(um_check(first, 129, 1, NULL, NULL), UM_ERROR_POINTER, "and has 128");
    REQUIRE_OK(um_heap_reset(arena, heap, 0));
    REQUIRE_FAILS(um_check(second, 1, sizeof *second, NULL, NULL), UM_ERROR_POINTER, "is freed");
}

static void check_follows_a_swap_of_heaps(void) {
    um_arena *arena = test_arena(NULL);
    um_heap *used = um_heap_create(arena, 4 * NODE_BYTES), *other = um_heap_create(arena, 64);
    run_as_kernel(arena, fill_with_a_ring, used);
    const node *first = (node *)used->base;
    for (int round = 0; round < 2; round++) {
        const um_heap held = *used;
        *used = *other;
        *other = held;
        REQUIRE(round == 0 || um_free(arena, other) == UM_OK);
        REQUIRE_OK(um_check(first, 1, sizeof *first, node_shape, NULL));
        REQUIRE_FAILS(um_check(first, 3, sizeof *first, NULL, NULL), UM_ERROR_POINTER, "has 64");
    }
}

/* Nothing then says how much of them is in use. */
static void check_takes_the_nodes_of_an_overwritten_heap_whole(void) {
    um_arena *arena = test_arena(NULL);
    um_heap *heap = um_heap_create(arena, 64), whole = *heap;
    *heap = (um_heap){0};
    for (int round = 0; round < 2; round++) {
        REQUIRE_OK(um_check(whole.base, 64, 1, NULL, NULL));
        REQUIRE_FAILS(um_check(whole.base, 65, 1, NULL, NULL), UM_ERROR_POINTER, "has 64");
    }
    *heap = whole;
    REQUIRE_OK(um_heap_reset(arena, heap, 0));
    REQUIRE_FAILS(um_check(whole.base + 8, 1, 1, NULL, NULL), UM_ERROR_POINTER, "is freed");
}

static void errors_change_nothing(void) {
    um_arena *arena = test_arena(&(um_arena_options){.limit = 2 << 20});
    REQUIRE_NULL(um_heap_create(arena, SIZE_MAX), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(um_heap_create(arena, 4 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE(stats_of(arena).allocations == 0);
    um_heap *heap = um_heap_create(arena, 1024);
    run_as_kernel(arena, fill_with_a_ring, heap);
    um_heap before = *heap;
    REQUIRE_FAILS(um_heap_reset(arena, NULL, 0), UM_ERROR_ARGUMENT, "container is NULL");
    REQUIRE_FAILS(um_heap_reset(arena, heap, 4 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE_FAILS(um_free(arena, heap->base + NODE_BYTES), UM_ERROR_POINTER, "free the container");
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(um_heap_reset(arena, heap, 0) == UM_ERROR_ON_DEVICE);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(memcmp(heap, &before, sizeof before) == 0 && ((node *)heap->base)->next->value == 1);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(random_resets_match_a_model),
        TEST(check_knows_how_much_is_allocated),
        TEST(check_follows_a_swap_of_heaps),
        TEST(check_takes_the_nodes_of_an_overwritten_heap_whole),
        TEST(errors_change_nothing),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
