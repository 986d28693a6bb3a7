/* The host's side of a heap: one allocation, which kernels cut up. */
#include "storage.h"

#include <umnest/heap.h>

enum { HEAP_ALIGNMENT = 256 };

um_heap *um_heap_create(um_arena *arena, size_t capacity) {
    umi_request head = {.role = UMI_HEAP, .bytes = UMI_CONTAINER_BYTES(um_heap), .alignment = 1};
    umi_request nodes = {.role = UMI_NODES, .bytes = capacity, .alignment = HEAP_ALIGNMENT};
    umi_use use = {0};
    um_heap *heap = umi_use_arena(&use, arena, UMI_NEED_HOST) == UM_OK &&
                            umi_pair_create(arena, &head, &nodes) == UM_OK
                        ? head.start
                        : NULL;
    if (heap)
        *heap = (um_heap){.base = nodes.start, .capacity = capacity};
    umi_use_end(&use, UM_OK);
    return heap;
}

static um_status reset(um_arena *arena, um_heap *heap, umi_allocation *nodes, size_t capacity) {
    UMI_TRY(umi_report_misuse(&heap->needed, "an alignment that is not a power of two"));
    if (capacity > nodes->bytes)
        UMI_TRY(umi_allocation_resize(arena, nodes, capacity, HEAP_ALIGNMENT, 0));
    *heap = (um_heap){.base = nodes->start, .capacity = umi_max(capacity, heap->capacity)};
    return UM_OK;
}

um_status um_heap_reset(um_arena *arena, um_heap *heap, size_t capacity) {
    umi_allocation nodes;
    UMI_TRY(umi_container_lock(arena, heap, UMI_HEAP, &nodes, NULL));
    um_status status = reset(arena, heap, &nodes, capacity);
    umi_arena_unlock(arena);
    return status;
}
