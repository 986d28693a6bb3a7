/** @file
 * An array that grows.
 *
 * `data` stays valid until a host call raises the capacity. One host thread at a time may change
 * a vector. In a kernel, any number of threads may append with um_device_vector_push(), and the
 * new elements are read afterwards. Calls refuse a vector that is freed or in another arena. Two
 * structs of one arena may be swapped. */
#ifndef UMNEST_VECTOR_H
#define UMNEST_VECTOR_H

#include <umnest/arena.h>
#include <umnest/detail/typed.h>

/** An array that grows. The struct lives in the arena, so kernels take the same pointer. */
typedef struct um_vector {
    void *data;          /**< The elements. */
    size_t length;       /**< Their number. */
    size_t capacity;     /**< The elements that there is room for. */
    size_t refused;      /**< Kernels' appends that found no room. `length + refused` was needed. */
    size_t element_size; /**< The bytes in one element. */
} um_vector;

/** Makes an empty vector with room for `capacity` elements, or returns NULL.
 *
 * um_free() frees it, with its elements. */
UM_API um_vector *um_vector_create(um_arena *arena, size_t element_size, size_t capacity);

/** Makes room for `capacity` elements, and clears `refused`. */
UM_API um_status um_vector_reserve(um_arena *arena, um_vector *vector, size_t capacity);

/** Sets the length. New elements are zero. */
UM_API um_status um_vector_resize(um_arena *arena, um_vector *vector, size_t length);

/** Appends a copy of an element, in amortized constant time. The element may lie in the vector.
 *
 * It refuses an element that the compiler can see is of another size.
 *
 * Without optimization, the compiler sees only a variable or a literal that the call itself names.
 * A full vector doubles, or takes less if it must. */
UM_API um_status um_vector_push(um_arena *arena, um_vector *vector, const void *element);

/** @cond */
/* The rest is not public: see <umnest/detail/typed.h>. */
UM_API um_status um_vector_push_typed_(um_arena *arena, um_vector *vector, const void *element,
                                       um_pointee_ pointee, size_t extent);

static inline um_status um_vector_push_inline_(um_arena *arena, um_vector *vector,
                                               const void *element, um_pointee_ pointee,
                                               size_t extent) {
    return um_vector_push_typed_(arena, vector, element, pointee,
                                 UM_LESSER_EXTENT_(element, extent));
}

#define um_vector_push(...) UM_CALL_(3, UM_VECTOR_PUSH_, UM_VECTOR_PUSH_ANY_, __VA_ARGS__)
#define UM_VECTOR_PUSH_(arena, vector, element)                                                    \
    um_vector_push_inline_(arena, vector, element, UM_POINTEE_(element), UM_EXTENT_(element))
#define UM_VECTOR_PUSH_ANY_(...) um_vector_push_inline_(__VA_ARGS__, UM_BYTES_, SIZE_MAX)
/** @endcond */

#endif
