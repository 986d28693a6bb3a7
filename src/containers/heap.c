/* The host's side of a heap: one allocation, which kernels cut up. */
#include "storage.h"

enum { HEAP_ALIGNMENT = 256 };

um_heap *um_heap_create(um_arena *arena, size_t capacity) {
    umi_trial trial;
    umi_allocation nodes = {0};
    um_heap *heap = umi_container_start(arena, UMI_HEAP, sizeof *heap, &trial);
    if (!heap)
        return NULL;
    um_status status = umi_allocation_create(arena, UMI_NODES, capacity, HEAP_ALIGNMENT, &nodes);
    *heap = (um_heap){.base = nodes.start, .capacity = capacity};
    return umi_container_finish(arena, &trial, status);
}

um_status um_heap_reset(um_arena *arena, um_heap *heap, size_t capacity) {
    umi_allocation nodes;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, heap, UMI_HEAP, &nodes));
    UMI_TRY(umi_report_misuse(&heap->needed, "an alignment that is not a power of two"));
    if (capacity > nodes.bytes)
        UMI_TRY(umi_allocation_resize(arena, &nodes, capacity, HEAP_ALIGNMENT, 0));
    *heap = (um_heap){.base = nodes.start, .capacity = umi_max(capacity, heap->capacity)};
    return UM_OK;
}
