/* A block of an arena from which kernels allocate; the host follows those pointers as any other.
 *
 * Nodes stay valid until the heap is reset or freed, and are not freed singly. Any number of
 * kernel threads may allocate at once. A reset refuses a heap that is freed or in another arena. */
#ifndef UMNEST_HEAP_H
#define UMNEST_HEAP_H

#include <umnest/arena.h>

typedef struct um_heap {
    char *base;
    size_t capacity;
    size_t needed; /* bytes asked for so far; above `capacity`, some allocations got NULL */
} um_heap;

/* um_free frees it, with every node. */
UM_API um_heap *um_heap_create(um_arena *arena, size_t capacity);

/* Drops every node, and makes room for at least `capacity` bytes. */
UM_API um_status um_heap_reset(um_arena *arena, um_heap *heap, size_t capacity);

#endif
