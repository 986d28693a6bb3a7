/** @file
 * Ragged rows that grow.
 *
 * A row's pointer stays valid until a host call raises that row's capacity, or compacts. The
 * four tables stay valid until a row is added.
 *
 * One host thread at a time may change the lists. In a kernel, any number of threads may append
 * to any rows with um_device_lists_push(), and the new elements are read afterwards. Calls
 * refuse lists that are freed or in another arena. Two structs of one arena may be swapped. */
#ifndef UMNEST_LISTS_H
#define UMNEST_LISTS_H

#include <umnest/arena.h>
#include <umnest/detail/typed.h>

/** Rows that grow. The struct lives in the arena, so kernels take the same pointer. */
typedef struct um_lists {
    void *rows;            /**< A `T **`. `UM_RAGGED_ROWS((T **)rows, count, lengths)` views it. */
    size_t *lengths;       /**< The elements in each row. */
    size_t *capacities;    /**< The elements that each row has room for. */
    size_t *row_refused;   /**< For each row, the appends by kernels that found no room. */
    size_t refused;        /**< The sum of `row_refused`. */
    size_t count;          /**< The number of rows. */
    size_t count_capacity; /**< The rows that the four tables have room for. */
    size_t element_size;   /**< The bytes in one element. */
} um_lists;

/** Makes `count` empty rows, each with room for `capacity` elements, or returns NULL.
 *
 * um_free() frees the whole. */
UM_API um_lists *um_lists_create(um_arena *arena, size_t element_size, size_t count,
                                 size_t capacity);

/** Adds a row that holds a copy of `length` elements, or zeros if `elements` is NULL. */
UM_API um_status um_lists_add_row(um_arena *arena, um_lists *lists, const void *elements,
                                  size_t length);

/** Appends a copy of an element to a row, in amortized constant time. No other row moves.
 *
 * It refuses an element that the compiler can see is of another size. */
UM_API um_status um_lists_push(um_arena *arena, um_lists *lists, size_t row, const void *element);

/** Sets a row's length. New elements are zero, and no other row moves. */
UM_API um_status um_lists_resize(um_arena *arena, um_lists *lists, size_t row, size_t length);

/** Makes room for `capacity` elements in one row, and clears that row's refusals. */
UM_API um_status um_lists_reserve(um_arena *arena, um_lists *lists, size_t row, size_t capacity);

/** Packs the rows in order, with no spare capacity. It needs room for a copy of them. */
UM_API um_status um_lists_compact(um_arena *arena, um_lists *lists);

/** @cond */
/* The rest is not public: see <umnest/detail/typed.h>. */
UM_API um_status um_lists_push_typed_(um_arena *arena, um_lists *lists, size_t row,
                                      const void *element, um_pointee_ pointee, size_t extent);
UM_API um_status um_lists_add_row_typed_(um_arena *arena, um_lists *lists, const void *elements,
                                         size_t length, um_pointee_ pointee, size_t extent);

static inline um_status um_lists_push_inline_(um_arena *arena, um_lists *lists, size_t row,
                                              const void *element, um_pointee_ pointee,
                                              size_t extent) {
    return um_lists_push_typed_(arena, lists, row, element, pointee,
                                UM_LESSER_EXTENT_(element, extent));
}

#define um_lists_push(...) UM_CALL_(4, UM_LISTS_PUSH_, UM_LISTS_PUSH_ANY_, __VA_ARGS__)
#define UM_LISTS_PUSH_(arena, lists, row, element)                                                 \
    um_lists_push_inline_(arena, lists, row, element, UM_POINTEE_(element), UM_EXTENT_(element))
#define UM_LISTS_PUSH_ANY_(...) um_lists_push_inline_(__VA_ARGS__, UM_BYTES_, SIZE_MAX)
#define um_lists_add_row(...) UM_CALL_(4, UM_LISTS_ADD_ROW_, um_lists_add_row, __VA_ARGS__)
#define UM_LISTS_ADD_ROW_(arena, lists, elements, length)                                          \
    um_lists_add_row_typed_(arena, lists, elements, length, UM_POINTEE_(elements),                 \
                            UM_EXTENT_(elements))
/** @endcond */

#endif
