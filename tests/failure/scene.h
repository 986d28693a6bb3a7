/* An arena that holds one of everything and has no room left, and the calls made on it. */
#ifndef UMNEST_TESTS_FAILURE_SCENE_H
#define UMNEST_TESTS_FAILURE_SCENE_H

#include "faults.h"

enum { NODES = 40, SCENE_GPU = 1 };

typedef struct node {
    struct node *next, *first;
    const char *name;
    int *values;
} node;

typedef struct scene {
    um_arena *arena;
    char *block;
    int **matrix;
    um_vector *vector;
    um_lists *lists;
    um_map *map;
    um_heap *heap;
    node *clone;
    /* In ordinary memory, and spaced so that a clone has many blocks. */
    node nodes[NODES][2];
    int values[NODES][4];
} scene;

void node_shape(um_walk *walk, const void *object, const void *context);
void scene_create(scene *s);

/* Of all that a failed call must leave as it was. */
uint64_t scene_digest(const scene *s);

typedef struct call {
    const char *name;
    um_status (*make)(scene *s);
} call;

/* Each list ends with an empty entry. */
extern const call arena_calls[], container_calls[], clone_calls[], image_calls[], interop_calls[];

/* Makes such a list from X(name, expression) pairs, where the expression may use the scene `s`. */
#define DEFINE_CALLS(list, PAIRS) PAIRS(DEFINE_CALL) const call list[] = {PAIRS(LIST_CALL){0}}
#define DEFINE_CALL(name, expression)                                                              \
    static um_status call_##name(scene *s) {                                                       \
        return expression;                                                                         \
    }
#define LIST_CALL(name, expression) {#name, call_##name},

/* The status of a call that returns a pointer. */
static inline um_status made(const void *result) {
    return result ? UM_OK : um_error_status();
}

#endif
