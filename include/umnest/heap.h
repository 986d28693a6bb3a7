/** @file
 * A part of an arena from which kernels allocate, with um_device_heap_alloc().
 *
 * The host follows those pointers as it does any other. Nodes stay valid until the heap is reset
 * or freed, and are not freed singly. Any number of kernel threads may allocate at once. */
#ifndef UMNEST_HEAP_H
#define UMNEST_HEAP_H

#include <umnest/arena.h>

/** A heap. The struct lives in the arena, so kernels take the same pointer. */
typedef struct um_heap {
    char *base;      /**< The first byte. */
    size_t capacity; /**< The size in bytes. */
    size_t needed;   /**< Bytes asked for so far. Above `capacity`, some threads got NULL. */
} um_heap;

/** Makes a heap of `capacity` bytes, or returns NULL. um_free() frees it, with every node. */
UM_API um_heap *um_heap_create(um_arena *arena, size_t capacity);

/** Drops every node, and makes room for at least `capacity` bytes.
 *
 * It refuses a heap that is freed or in another arena. */
UM_API um_status um_heap_reset(um_arena *arena, um_heap *heap, size_t capacity);

#endif
