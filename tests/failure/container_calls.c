/* The calls on arrays and containers that allocate or reach CUDA. */
#include "scene.h"

static const size_t lengths[] = {0, 300, 9000}, offsets[] = {0, 1, 4};
static const char *const words[] = {"one", "two"};
static const int seven = 7;

#define CALLS(X)                                                                                   \
    X(matrix, made(UM_MATRIX(s->arena, int, 3000, 30)))                                            \
    X(ragged, made(UM_RAGGED(s->arena, int, 3, lengths)))                                          \
    X(ndarray, made(um_ndarray(s->arena, 8, 2, offsets + 1)))                                      \
    X(strings, made(um_strings(s->arena, 2, words)))                                               \
    X(import, made(um_import(s->arena, UM_ROWS(words, 2, 3))))                                     \
    X(import_flat, made(um_import(s->arena, UM_FLAT_ROWS(lengths, 1, 3))))                         \
    X(import_offsets, made(um_import_offsets(s->arena, 1, 2, offsets, words[0])))                  \
    X(vector_create, made(um_vector_create(s->arena, 4, 1000)))                                    \
    X(vector_reserve, um_vector_reserve(s->arena, s->vector, 1000))                                \
    X(vector_resize, um_vector_resize(s->arena, s->vector, 100000))                                \
    X(vector_push, um_vector_push(s->arena, s->vector, &seven))                                    \
    X(lists_create, made(um_lists_create(s->arena, 4, 100, 100)))                                  \
    X(lists_add_row, um_lists_add_row(s->arena, s->lists, NULL, 2 * MIB))                          \
    X(lists_push, um_lists_push(s->arena, s->lists, 1, &seven))                                    \
    X(lists_resize, um_lists_resize(s->arena, s->lists, 1, 1000))                                  \
    X(lists_reserve, um_lists_reserve(s->arena, s->lists, 2, 100000))                              \
    X(lists_compact, um_lists_compact(s->arena, s->lists))                                         \
    X(map_create, made(um_map_create(s->arena, 4, 4, 1000)))                                       \
    X(map_reserve, um_map_reserve(s->arena, s->map, 10000))                                        \
    X(map_insert, um_map_insert(s->arena, s->map, UINT64_MAX, 1))                                  \
    X(map_add, um_map_add(s->arena, s->map, UINT64_MAX, 1))                                        \
    X(heap_create, made(um_heap_create(s->arena, 100000)))                                         \
    X(heap_reset, um_heap_reset(s->arena, s->heap, 100000))

DEFINE_CALLS(container_calls, CALLS);
