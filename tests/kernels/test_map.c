/* The bulk map calls: sequences of them, full maps, and sizes that change the method. */
#include "driver.h"

/* Distinct keys of that width, starting with 0 and all ones. */
static uint64_t key_number(size_t number, size_t size) {
    uint64_t key = number < 2 ? 0 - (uint64_t)number : number * UINT64_C(0x100000101);
    return size == 4 ? (uint32_t)key : key;
}

static void inserted_and_added_values_are_found(void) {
    enum { KEYS = 3000 };
    for (size_t widths = 0; widths < 4; widths++) {
        size_t key_size = widths & 1 ? 8 : 4, value_size = widths & 2 ? 8 : 4;
        um_arena *arena = test_arena(NULL);
        um_map *map = um_map_create(arena, key_size, value_size, KEYS);
        void *keys = um_calloc(arena, 2 * KEYS, key_size),
             *values = um_calloc(arena, 2 * KEYS, value_size);
        bool *found = um_calloc(arena, 2 * KEYS, sizeof *found);
        REQUIRE(map && keys && values && found);
        for (size_t i = 0; i < 2 * KEYS; i++) {
            set_word(keys, i, key_size, key_number(i, key_size));
            set_word(values, i, value_size, UINT32_MAX - i);
        }
        REQUIRE_OK(um_map_insert_all(map, keys, values, KEYS, NULL));
        REQUIRE_OK(um_map_add_all(map, keys, values, KEYS, NULL));
        REQUIRE_OK(um_map_find_all(map, keys, values, found, 2 * KEYS, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        CU_ASSERT(map->length == KEYS && map->refused == 0);
        for (size_t i = 0; i < 2 * KEYS; i++) {
            uint64_t expected = i < KEYS ? 2 * (UINT32_MAX - i) : 0;
            REQUIRE(found[i] == (i < KEYS));
            REQUIRE(value_size == 4 ? ((uint32_t *)values)[i] == (uint32_t)expected
                                    : ((uint64_t *)values)[i] == expected);
        }
    }
}

/* One key in `heavy` is the same one. Returns how many runs it took. */
static int count_keys(size_t key_size, size_t count, size_t distinct, size_t capacity,
                      size_t heavy) {
    um_arena *arena = test_arena(NULL);
    um_map *map = um_map_create(arena, key_size, 4, capacity);
    void *keys = um_calloc(arena, count, key_size);
    uint32_t *expected = um_calloc(arena, distinct, sizeof *expected);
    REQUIRE(map && keys && expected);
    for (size_t i = 0; i < count; i++) {
        size_t number = i < distinct ? i : i % heavy == 0 ? 2 : test_below(distinct);
        set_word(keys, i, key_size, key_number(number, key_size));
        expected[number]++;
    }
    int runs = 0;
    do {
        REQUIRE_OK(um_map_reserve(arena, map, map->length + map->refused));
        REQUIRE_OK(um_map_clear(arena, map));
        REQUIRE_OK(um_map_add_all(map, keys, NULL, count, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
    } while (++runs < 5 && map->refused);
    REQUIRE(map->length == distinct);
    uint64_t value = 0;
    for (size_t number = 0; number < distinct; number++)
        REQUIRE(um_map_find(map, key_number(number, key_size), &value) &&
                value == expected[number]);
    return runs;
}

static void keys_are_counted(void) {
    for (size_t key_size = 4; key_size <= 8; key_size += 4) {
        CU_ASSERT_EQUAL(count_keys(key_size, 5000, 700, 700, 9), 1);
        CU_ASSERT_EQUAL(count_keys(key_size, 1100001, 700, 700, 99), 1);
        CU_ASSERT_EQUAL(count_keys(key_size, 1100001, 260000, 260000, 2), 1);
    }
}

static void a_full_map_says_how_much_it_needed(void) {
    CU_ASSERT_EQUAL(count_keys(4, 5000, 700, 10, 9), 2);
    CU_ASSERT_EQUAL(count_keys(8, 1100001, 16500, 8000, 1), 2);
}

static void bad_arguments_are_refused_by_name(void) {
    um_arena *arena = test_arena(NULL);
    um_map *map = um_map_create(arena, 8, 4, 10), copy = *map;
    uint32_t *narrow = um_calloc(arena, 4, sizeof *narrow);
    REQUIRE_FAILS(um_map_add_all(map, narrow, NULL, 4, NULL), UM_ERROR_POINTER,
                  "keys needs 32 bytes");
    REQUIRE_FAILS(um_map_insert_all(map, narrow, NULL, 2, NULL), UM_ERROR_ARGUMENT,
                  "values is NULL");
    REQUIRE_FAILS(um_map_add_all(&copy, narrow, NULL, 2, NULL), UM_ERROR_POINTER, "not a live map");
    CU_ASSERT_EQUAL(map->length, 0);
}

static um_arena *emptied(um_arena *arena) {
    REQUIRE_OK(um_arena_reset(arena));
    return arena;
}

static void try_call(const modelled_map *t, map_action what, size_t count) {
    const map_entries given = make_entries(t, what, count);
    const size_t refused = t->map->refused;
    REQUIRE_OK(apply_entries(&given, 0, count, NULL));
    REQUIRE_OK(um_to_host(t->arena, NULL));
    follow_entries(&given, refused);
    require_as_modelled(t);
}

static void random_calls_on_maps_with_room(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(68); i++) {
        const size_t distinct = 1 + test_below((size_t)1 << i % 17);
        const modelled_map t = model_map(emptied(arena), i, distinct, distinct << test_below(3));
        for (size_t call = 0; call < 4; call++)
            try_call(&t, (map_action)test_below(ACTIONS), test_below((size_t)8 << test_below(15)));
        REQUIRE(t.map->refused == 0);
    }
}

static void random_calls_on_maps_that_fill(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(24); i++) {
        const size_t capacity = (size_t)8 << test_below(8);
        const modelled_map t = model_map(emptied(arena), i, 4 * capacity, capacity);
        for (size_t call = 0; call < 3; call++)
            try_call(&t, (map_action)test_below(ACTIONS), 16 * capacity);
    }
}

/* Calls as large as these take other ways through the GPU's code. */
static void millions_of_entries(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(4); i++) {
        const size_t distinct = (size_t)900 << 3 * ((i + i / 4) % 4);
        const modelled_map t = model_map(emptied(arena), i, distinct, distinct);
        try_call(&t, (map_action)test_below(COUNT_KEYS), 1100000);
        try_call(&t, COUNT_KEYS, 2100000 + test_below(10000));
        REQUIRE(t.map->refused == 0);
    }
}

/* A map that is nearly full does not fit the copy that the GPU makes of it. */
static void millions_of_finds_in_small_maps(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(4); i++) {
        const size_t capacity = i % 4 ? 2048 : 4096;
        const modelled_map t =
            model_map(emptied(arena), i, i % 3 ? 1 + test_below(capacity) : 2 * capacity, capacity);
        try_call(&t, ADD_AMOUNTS, 8 * capacity);
        require_found(&t, 4200000 + test_below(10000));
    }
}

/* Only counting may report a key that was refused many times as one. */
static void millions_of_keys_counted_in_a_map_that_fills(void) {
    const modelled_map t = model_map(test_arena(NULL), test_below(4), 17000, 8192);
    try_call(&t, COUNT_KEYS, 1100000);
}

static um_status apply_own_entries(const void *all, size_t caller, um_stream stream) {
    const map_entries *own = (const map_entries *)all + caller;
    return apply_entries(own, 0, own->count, stream);
}

static void threads_with_a_map_each(void) {
    modelled_map trials[CALLERS];
    map_entries given[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        trials[i] = model_map(test_arena(NULL), i, 60000, 60000);
        given[i] = make_entries(&trials[i], i ? COUNT_KEYS : INSERT_KEYS, 1100000);
    }
    call_at_once(apply_own_entries, given);
    for (size_t i = 0; i < CALLERS; i++) {
        REQUIRE_OK(um_to_host(trials[i].arena, NULL));
        follow_entries(&given[i], 0);
        require_as_modelled(&trials[i]);
    }
}

static um_status apply_a_share(const void *all, size_t caller, um_stream stream) {
    const size_t share = ((const map_entries *)all)->count / CALLERS;
    return apply_entries(all, caller * share, share, stream);
}

/* The CPU takes one thread at a time, so there the shares follow_entries each other. */
static void streams_that_share_a_map(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t i = 0; i < random_cases(12); i++) {
        const size_t distinct = 1 + test_below((size_t)64 << i % 11);
        const modelled_map t = model_map(emptied(arena), i, distinct, distinct);
        const map_entries given = make_entries(&t, (map_action)(i % ACTIONS), CALLERS * 30000);
        if (test_kind() != UM_MEMORY_HOST)
            call_at_once(apply_a_share, &given);
        for (size_t share = 0; test_kind() == UM_MEMORY_HOST && share < CALLERS; share++)
            REQUIRE_OK(apply_a_share(&given, share, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        follow_entries(&given, 0);
        require_as_modelled(&t);
        REQUIRE(t.map->refused == 0);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(inserted_and_added_values_are_found),
        TEST(keys_are_counted),
        TEST(a_full_map_says_how_much_it_needed),
        TEST(bad_arguments_are_refused_by_name),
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
