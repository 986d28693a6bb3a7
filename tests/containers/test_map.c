#include "structures.h"

enum { KEYS = 700 };

static struct {
    uint64_t keys[KEYS], values[KEYS];
    bool present[KEYS];
} model;

static uint64_t mask_of(size_t size) {
    return size == 4 ? UINT32_MAX : UINT64_MAX;
}

static void require_model(const um_map *map) {
    size_t length = 0, seen[KEYS] = {0};
    uint64_t key = 0, value = 0;
    for (size_t cursor = 0; um_map_next(map, &cursor, &key, &value); length++) {
        size_t i = 0;
        while (i < KEYS && model.keys[i] != key)
            i++;
        REQUIRE(i < KEYS && value == model.values[i]);
        seen[i]++;
    }
    for (size_t i = 0; i < KEYS; i++)
        REQUIRE(seen[i] == model.present[i] &&
                um_map_find(map, model.keys[i], NULL) == model.present[i]);
    REQUIRE(map->length == length);
}

static void update(um_arena *arena, um_map *map, size_t i) {
    uint64_t mask = mask_of(map->value_size), value = test_random() & mask;
    bool add = test_below(2);
    REQUIRE_OK((add ? um_map_add : um_map_insert)(arena, map, model.keys[i], value));
    model.values[i] = (value + (add && model.present[i] ? model.values[i] : 0)) & mask;
    model.present[i] = true;
    REQUIRE(um_map_find(map, model.keys[i], &value) && value == model.values[i]);
}

static void follow_model(um_arena *arena, size_t key_size, size_t value_size) {
    memset(&model, 0, sizeof model);
    for (uint64_t i = 0; i < KEYS; i++) /* 0, all ones, 1, then keys that differ in high bits */
        model.keys[i] = i == 1 ? mask_of(key_size) : i == 2 ? 1 : i << (8 * key_size - 10);
    um_map *map = um_map_create(arena, key_size, value_size, 0);
    REQUIRE(map);
    for (int step = 1; step <= 6000; step++) {
        update(arena, map, test_below(test_below(10) ? KEYS : 3));
        if (step % 200)
            continue;
        round_trip(arena);
        if (step % 1000 == 0)
            REQUIRE_OK(um_map_reserve(arena, map, test_below(4 * KEYS)));
        if (step == 3000) {
            REQUIRE_OK(um_map_clear(arena, map));
            memset(model.present, 0, sizeof model.present);
        }
        require_model(map);
        REQUIRE_OK(umi_arena_verify(arena));
    }
    REQUIRE_OK(um_free(arena, map));
    REQUIRE(stats_of(arena).allocations == 0);
}

static void random_operations_match_a_model(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t widths = 0; widths < 4; widths++)
        follow_model(arena, widths & 1 ? 8 : 4, widths & 2 ? 8 : 4);
}

static void colliding_keys_are_all_found(void) {
    enum { COLLIDING = 1500 };
    um_arena *arena = test_arena(NULL);
    um_map *map = um_map_create(arena, 8, 8, COLLIDING);
    REQUIRE(map);
    const void *slots = map->slots;
    uint64_t keys[COLLIDING], key = 0, value = 0;
    for (size_t i = 0; i < COLLIDING; i++) {
        while (um_map_home_(++key, map->slot_count) != map->slot_count - 1)
            ;
        REQUIRE_OK(um_map_insert(arena, map, keys[i] = key, i));
    }
    for (size_t i = 0; i < COLLIDING; i++)
        REQUIRE(um_map_find(map, keys[i], &value) && value == i);
    REQUIRE(map->slots == slots);
}

/* The hash is compiled into programs' kernels, which must find what any later library stored. */
static void the_hash_is_that_of_the_first_release(void) {
    const struct {
        uint64_t key;
        size_t slot_count, home;
    } pinned[] = {
        {UINT64_C(0x1), UINT64_C(0x10), UINT64_C(0x6)},
        {UINT64_C(0x2), UINT64_C(0x10), UINT64_C(0xc)},
        {UINT64_C(0x2a), UINT64_C(0x400), UINT64_C(0x39f)},
        {UINT64_C(0x2a), UINT64_C(0x800), UINT64_C(0x345)},
        {UINT64_C(0xffffffff), UINT64_C(0x100000), UINT64_C(0xefbce)},
        {UINT64_C(0x100000000), UINT64_C(0x100000), UINT64_C(0x896e7)},
        {UINT64_C(0x123456789abcdef), UINT64_C(0x10000000000), UINT64_C(0x2bb63d1db2)},
        {UINT64_C(0xffffffffffffffff), UINT64_C(0x200000000), UINT64_C(0xc8c0accf)},
    };
    for (size_t i = 0; i < COUNT_OF(pinned); i++)
        REQUIRE(um_map_home_(pinned[i].key, pinned[i].slot_count) == pinned[i].home);
}

static void errors_change_nothing(void) {
    const uint64_t wide = UINT64_C(1) << 32 | 5;
    um_arena *arena = test_arena(&(um_arena_options){.limit = 2 << 20});
    REQUIRE_NULL(um_map_create(arena, 2, 4, 0), UM_ERROR_ARGUMENT, "must be 4 or 8");
    REQUIRE_NULL(um_map_create(arena, 4, 4, SIZE_MAX), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(um_map_create(arena, 4, 4, 1 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE(stats_of(arena).allocations == 0);
    um_map *map = um_map_create(arena, 4, 4, 0);
    REQUIRE_OK(um_map_insert(arena, map, 5, 6));
    REQUIRE_FAILS(um_map_insert(arena, map, wide, 0), UM_ERROR_ARGUMENT, "32-bit keys");
    REQUIRE_FAILS(um_map_insert(arena, map, 5, wide), UM_ERROR_ARGUMENT, "32-bit values");
    REQUIRE_FAILS(um_map_add(arena, NULL, 5, 1), UM_ERROR_ARGUMENT, "container is NULL");
    REQUIRE_FAILS(um_map_reserve(arena, map, 1 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(um_map_add(arena, map, 5, 1) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_map_clear(arena, map) == UM_ERROR_ON_DEVICE);
    REQUIRE_OK(um_to_host(arena, NULL));
    uint64_t value = 0;
    REQUIRE(map->length == 1 && um_map_find(map, 5, &value) && value == 6);
    REQUIRE(!um_map_find(map, wide, NULL) && !um_map_find(NULL, 5, NULL));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(random_operations_match_a_model),
        TEST(colliding_keys_are_all_found),
        TEST(the_hash_is_that_of_the_first_release),
        TEST(errors_change_nothing),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
