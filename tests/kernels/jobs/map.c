/* The bulk map calls, and their model. */
#include "jobs.h"

#include <string.h>

static uint64_t cut(uint64_t word, size_t size) {
    return size == 4 ? (uint32_t)word : word;
}

static uint64_t word_at(const char *array, size_t index, size_t size) {
    return size == 4 ? ((const uint32_t *)array)[index] : ((const uint64_t *)array)[index];
}

void set_word(char *array, size_t index, size_t size, uint64_t word) {
    if (size == 4)
        ((uint32_t *)array)[index] = (uint32_t)word;
    else
        ((uint64_t *)array)[index] = word;
}

/* Number 1 is key 0. With a spacing of 1, its neighbours are all ones, and 1. */
static uint64_t key_numbered(const modelled_map *t, size_t number) {
    return cut((number - 1) * t->spacing, t->key_size);
}

/* It is aligned only to its elements, and has room for one more. */
static char *odd_array(um_arena *arena, size_t count, size_t size) {
    char *array = um_calloc(arena, count + 4, size);
    REQUIRE(array);
    return array + test_below(4) * size;
}

modelled_map model_map(um_arena *arena, size_t widths, size_t distinct, size_t capacity) {
    modelled_map t = {.arena = arena,
                      .key_size = widths & 1 ? 8 : 4,
                      .value_size = widths & 2 ? 8 : 4,
                      .distinct = distinct,
                      .model = um_calloc(arena, distinct, sizeof *t.model)};
    const uint64_t spacings[] = {1, test_random() | 1, t.key_size == 4 ? 256 : UINT64_C(1) << 32};
    t.spacing = spacings[test_below(COUNT_OF(spacings))];
    t.map = um_map_create(arena, t.key_size, t.value_size, capacity);
    REQUIRE(t.map && t.model);
    return t;
}

/* The keys are equally frequent, or the low numbers are far more so, or one fills half of all. */
map_entries make_entries(const modelled_map *t, map_action what, size_t count) {
    map_entries made = {*t, what, count, NULL, NULL, NULL};
    made.numbers = um_calloc(t->arena, count + 1, sizeof *made.numbers);
    made.keys = odd_array(t->arena, count, t->key_size);
    made.values = what == COUNT_KEYS ? NULL : odd_array(t->arena, count, t->value_size);
    REQUIRE(made.numbers);
    const size_t pattern = test_below(3), heavy = test_below(3) % t->distinct;
    for (size_t i = 0; i < count; i++) {
        size_t number = test_below(t->distinct);
        if (pattern == 1)
            number >>= test_below(16);
        else if (pattern == 2 && test_below(2))
            number = heavy;
        made.numbers[i] = (uint32_t)number;
        set_word(made.keys, i, t->key_size, key_numbered(t, number));
        if (made.values)
            set_word(made.values, i, t->value_size, test_below(16) ? test_random() : 0);
    }
    return made;
}

um_status apply_entries(const map_entries *given, size_t first, size_t count, um_stream stream) {
    const modelled_map *t = &given->of;
    const void *keys = given->keys + first * t->key_size;
    const void *values = given->values ? given->values + first * t->value_size : NULL;
    return given->what == INSERT_KEYS ? um_map_insert_all(t->map, keys, values, count, stream)
                                      : um_map_add_all(t->map, keys, values, count, stream);
}

/* Which duplicate wins and which key finds no room is the call's choice, so the model takes both
 * from the map, once it has seen that the choice was open. */
void follow_entries(const map_entries *given, size_t refused_before) {
    const modelled_map *t = &given->of;
    size_t homeless_entries = 0, homeless_keys = 0;
    for (size_t number = 0; number < t->distinct; number++)
        t->model[number].named = false;
    for (size_t i = 0; i < given->count; i++) {
        modelled_key *key = &t->model[given->numbers[i]];
        const uint64_t value = given->values ? word_at(given->values, i, t->value_size) : 1;
        uint64_t held = 0;
        if (!um_map_find(t->map, word_at(given->keys, i, t->key_size), &held)) {
            homeless_entries++;
            homeless_keys += !key->named;
        } else {
            key->present = true;
            if (given->what != INSERT_KEYS)
                key->value = cut(key->value + value, t->value_size);
            else if (!key->named || value == held)
                key->value = value;
        }
        key->named = true;
    }
    const size_t refused = t->map->refused - refused_before;
    REQUIRE(given->what == COUNT_KEYS ? homeless_keys <= refused && refused <= homeless_entries
                                      : refused == homeless_entries);
}

/* Goes round and round the model's keys, and as many that the map has never seen. */
void require_found(const modelled_map *t, size_t count) {
    const size_t known = t->distinct;
    char *keys = odd_array(t->arena, count, t->key_size);
    char *values = odd_array(t->arena, count, t->value_size);
    bool *found = test_below(3) ? (bool *)odd_array(t->arena, count, sizeof(bool)) : NULL;
    for (size_t i = 0; i < count; i++)
        set_word(keys, i, t->key_size, key_numbered(t, i % (2 * known)));
    memset(values, 0xff, (count + 1) * t->value_size);
    REQUIRE_OK(um_map_find_all(t->map, (void *)keys, (void *)values, found, count, NULL));
    REQUIRE_OK(um_to_host(t->arena, NULL));
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        const modelled_key key = i % (2 * known) < known ? t->model[i % known] : (modelled_key){0};
        wrong += word_at(values, i, t->value_size) != key.value;
        wrong += found && found[i] != key.present;
    }
    REQUIRE(wrong == 0 && word_at(values, count, t->value_size) == cut(UINT64_MAX, t->value_size));
}

void require_as_modelled(const modelled_map *t) {
    require_found(t, 2 * t->distinct);
    size_t present = 0, stored = 0;
    for (size_t number = 0; number < t->distinct; number++)
        present += t->model[number].present;
    for (size_t cursor = 0; um_map_next(t->map, &cursor, NULL, NULL);)
        stored++;
    REQUIRE(t->map->length == present && stored == present);
}

static um_status update(const job *self, um_stream stream) {
    return apply_entries(&self->map, 0, self->map.count, stream);
}

static void check(const job *self) {
    follow_entries(&self->map, 0);
    require_as_modelled(&self->map.of);
    REQUIRE(self->map.of.map->refused == 0);
}

job map_job(um_arena *arena, const job_shape *shape) {
    const size_t distinct = 1 + test_below(shape->elements);
    const modelled_map map = model_map(arena, test_below(4), distinct, distinct);
    return (job){.run = update,
                 .check = check,
                 .map = make_entries(&map, (map_action)test_below(ACTIONS), shape->elements)};
}
