/* Random sequences of bulk map calls. Every kind, the CPU's included, is held against one model: an
 * array with a place for each key that the sequence can name. */
#include "../engine/views.h"
#include "at_once.h"

#include <string.h>

typedef enum action { INSERT, ADD, COUNT, ACTIONS } action;

typedef struct modelled_key {
    bool present, named; /* in the map; among the entries of the last call */
    uint64_t value;
} modelled_key;

typedef struct trial {
    um_arena *arena;
    um_map *map;
    size_t key_size, value_size;
    uint64_t spacing; /* of the keys: odd, or a power of two that leaves them distinct */
    size_t distinct;
    modelled_key *model;
} trial;

typedef struct entries {
    const trial *of;
    action what;
    size_t count;
    uint32_t *numbers; /* of the keys */
    char *keys, *values;
} entries;

static uint64_t cut(uint64_t word, size_t size) {
    return size == 4 ? (uint32_t)word : word;
}

static uint64_t word_at(const char *array, size_t index, size_t size) {
    return size == 4 ? ((const uint32_t *)array)[index] : ((const uint64_t *)array)[index];
}

static void set_word(char *array, size_t index, size_t size, uint64_t word) {
    if (size == 4)
        ((uint32_t *)array)[index] = (uint32_t)word;
    else
        ((uint64_t *)array)[index] = word;
}

/* Number 1 is key 0. With a spacing of 1, its neighbours are all ones, and 1. */
static uint64_t key_numbered(const trial *t, size_t number) {
    return cut((number - 1) * t->spacing, t->key_size);
}

/* It is aligned only to its elements, and has room for one more. */
static char *odd_array(um_arena *arena, size_t count, size_t size) {
    char *array = um_calloc(arena, count + 4, size);
    REQUIRE(array);
    return array + test_below(4) * size;
}

static trial start_trial(um_arena *arena, size_t widths, size_t distinct, size_t capacity) {
    REQUIRE_OK(um_arena_reset(arena));
    trial t = {.arena = arena,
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
static entries make_entries(const trial *t, action what, size_t count) {
    entries made = {t, what, count, NULL, NULL, NULL};
    made.numbers = um_calloc(t->arena, count + 1, sizeof *made.numbers);
    made.keys = odd_array(t->arena, count, t->key_size);
    made.values = what == COUNT ? NULL : odd_array(t->arena, count, t->value_size);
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

static um_status apply(const entries *given, size_t first, size_t count, um_stream stream) {
    const trial *t = given->of;
    const void *keys = given->keys + first * t->key_size;
    const void *values = given->values ? given->values + first * t->value_size : NULL;
    return given->what == INSERT ? um_map_insert_all(t->map, keys, values, count, stream)
                                 : um_map_add_all(t->map, keys, values, count, stream);
}

/* Which duplicate wins and which key finds no room is the call's choice, so the model takes both
 * from the map, once it has seen that the choice was open. */
static void follow(const entries *given, size_t refused_before) {
    const trial *t = given->of;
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
            if (given->what != INSERT)
                key->value = cut(key->value + value, t->value_size);
            else if (!key->named || value == held)
                key->value = value;
        }
        key->named = true;
    }
    const size_t refused = t->map->refused - refused_before;
    REQUIRE(given->what == COUNT ? homeless_keys <= refused && refused <= homeless_entries
                                 : refused == homeless_entries);
}

/* Goes round and round the model's keys, and as many that the map has never seen. */
static void require_found(const trial *t, size_t count) {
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

static void require_as_modelled(const trial *t) {
    require_found(t, 2 * t->distinct);
    size_t present = 0, stored = 0;
    for (size_t number = 0; number < t->distinct; number++)
        present += t->model[number].present;
    for (size_t cursor = 0; um_map_next(t->map, &cursor, NULL, NULL);)
        stored++;
    REQUIRE(t->map->length == present && stored == present);
}

static void try_call(const trial *t, action what, size_t count) {
    const entries given = make_entries(t, what, count);
    const size_t refused = t->map->refused;
    REQUIRE_OK(apply(&given, 0, count, NULL));
    REQUIRE_OK(um_to_host(t->arena, NULL));
    follow(&given, refused);
    require_as_modelled(t);
}

static void random_calls_on_maps_with_room(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(68); i++) {
        const size_t distinct = 1 + test_below((size_t)1 << i % 17);
        const trial t = start_trial(arena, i, distinct, distinct << test_below(3));
        for (size_t call = 0; call < 4; call++)
            try_call(&t, (action)test_below(ACTIONS), test_below((size_t)8 << test_below(15)));
        REQUIRE(t.map->refused == 0);
    }
}

static void random_calls_on_maps_that_fill(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(24); i++) {
        const size_t capacity = (size_t)8 << test_below(8);
        const trial t = start_trial(arena, i, 4 * capacity, capacity);
        for (size_t call = 0; call < 3; call++)
            try_call(&t, (action)test_below(ACTIONS), 16 * capacity);
    }
}

/* Calls as large as these take other ways through the GPU's code. */
static void millions_of_entries(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(4); i++) {
        const size_t distinct = (size_t)900 << 3 * ((i + i / 4) % 4);
        const trial t = start_trial(arena, i, distinct, distinct);
        try_call(&t, (action)test_below(COUNT), 1100000);
        try_call(&t, COUNT, 2100000 + test_below(10000));
        REQUIRE(t.map->refused == 0);
    }
}

/* A map that is nearly full does not fit the copy that the GPU makes of it. */
static void millions_of_finds_in_small_maps(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(4); i++) {
        const size_t capacity = i % 4 ? 2048 : 4096;
        const trial t =
            start_trial(arena, i, i % 3 ? 1 + test_below(capacity) : 2 * capacity, capacity);
        try_call(&t, ADD, 8 * capacity);
        require_found(&t, 4200000 + test_below(10000));
    }
}

/* Only counting may report a key that was refused many times as one. */
static void millions_of_keys_counted_in_a_map_that_fills(void) {
    const trial t = start_trial(test_arena(NULL), test_below(4), 17000, 8192);
    try_call(&t, COUNT, 1100000);
}

static um_status apply_own_entries(const void *all, size_t caller, um_stream stream) {
    const entries *own = (const entries *)all + caller;
    return apply(own, 0, own->count, stream);
}

static void threads_with_a_map_each(void) {
    trial trials[CALLERS];
    entries given[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        trials[i] = start_trial(test_arena(NULL), i, 60000, 60000);
        given[i] = make_entries(&trials[i], i ? COUNT : INSERT, 1100000);
    }
    call_at_once(apply_own_entries, given);
    for (size_t i = 0; i < CALLERS; i++) {
        REQUIRE_OK(um_to_host(trials[i].arena, NULL));
        follow(&given[i], 0);
        require_as_modelled(&trials[i]);
    }
}

static um_status apply_a_share(const void *all, size_t caller, um_stream stream) {
    const size_t share = ((const entries *)all)->count / CALLERS;
    return apply(all, caller * share, share, stream);
}

/* The CPU takes one thread at a time, so there the shares follow each other. */
static void streams_that_share_a_map(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(12); i++) {
        const size_t distinct = 1 + test_below((size_t)64 << i % 11);
        const trial t = start_trial(arena, i, distinct, distinct);
        const entries given = make_entries(&t, (action)(i % ACTIONS), CALLERS * 30000);
        if (test_kind() != UM_MEMORY_HOST)
            call_at_once(apply_a_share, &given);
        for (size_t share = 0; test_kind() == UM_MEMORY_HOST && share < CALLERS; share++)
            REQUIRE_OK(apply_a_share(&given, share, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        follow(&given, 0);
        require_as_modelled(&t);
        REQUIRE(t.map->refused == 0);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(random_calls_on_maps_with_room),
        TEST(random_calls_on_maps_that_fill),
        TEST(millions_of_entries),
        TEST(millions_of_finds_in_small_maps),
        TEST(millions_of_keys_counted_in_a_map_that_fills),
        TEST(threads_with_a_map_each),
        TEST(streams_that_share_a_map),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
