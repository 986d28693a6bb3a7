/* Which slot a key gets is not promised, so every kind, the CPU's included, is held against a model
 * of the map: an array with a place for each key that the calls can name. */
#ifndef UMNEST_TESTS_KERNELS_JOBS_MAP_MODEL_H
#define UMNEST_TESTS_KERNELS_JOBS_MAP_MODEL_H

#include "harness.h"

typedef enum map_action { INSERT_KEYS, ADD_AMOUNTS, COUNT_KEYS, ACTIONS } map_action;

typedef struct modelled_key {
    bool present, named; /* in the map; among the entries of the last call */
    uint64_t value;
} modelled_key;

typedef struct modelled_map {
    um_arena *arena;
    um_map *map;
    size_t key_size, value_size;
    uint64_t spacing; /* of the keys: odd, or a power of two that leaves them distinct */
    size_t distinct;
    modelled_key *model;
} modelled_map;

typedef struct map_entries {
    modelled_map of;
    map_action what;
    size_t count;
    uint32_t *numbers; /* of the keys */
    char *keys, *values;
} map_entries;

void set_word(char *array, size_t index, size_t size, uint64_t word);
modelled_map model_map(um_arena *arena, size_t widths, size_t distinct, size_t capacity);
map_entries make_entries(const modelled_map *t, map_action what, size_t count);
um_status apply_entries(const map_entries *given, size_t first, size_t count, um_stream stream);
void follow_entries(const map_entries *given, size_t refused_before);
void require_found(const modelled_map *t, size_t count);
void require_as_modelled(const modelled_map *t);

#endif
