/* How much of an arena's limit a container can fill, and how often it moves on the way. */
#include "structures.h"

enum { LIMIT = 16 << 20, NEARLY_HALF = LIMIT / 32 * 15 };

typedef struct kib {
    size_t number;
    char rest[1024 - sizeof(size_t)];
} kib;

static um_arena *limited_arena(void) {
    return test_arena(&(um_arena_options){.limit = LIMIT});
}

static void require_filled(um_arena *arena, const kib *elements, size_t length, size_t growths) {
    REQUIRE(test_failed_with(UM_ERROR_MEMORY, "limit"));
    REQUIRE(length * sizeof *elements >= NEARLY_HALF && growths < 50);
    for (size_t i = 0; i < length; i++)
        REQUIRE(elements[i].number == i);
    REQUIRE_OK(umi_arena_verify(arena));
}

static void a_vector_fills_half_of_a_limit(void) {
    um_arena *arena = limited_arena();
    um_vector *vector = um_vector_create(arena, sizeof(kib), 0);
    size_t growths = 0;
    for (kib next = {0}; um_vector_push(arena, vector, &next) == UM_OK; next.number++)
        growths += vector->length == vector->capacity;
    require_filled(arena, vector->data, vector->length, growths);
}

static void a_row_fills_half_of_a_limit(void) {
    um_arena *arena = limited_arena();
    um_lists *lists = um_lists_create(arena, sizeof(kib), 1, 0);
    size_t growths = 0;
    for (kib next = {0}; um_lists_push(arena, lists, 0, &next) == UM_OK; next.number++)
        growths += lists->lengths[0] == lists->capacities[0];
    require_filled(arena, *(kib **)lists->rows, lists->lengths[0], growths);
}

static void the_tables_of_lists_fill_half_of_a_limit(void) {
    um_arena *arena = limited_arena();
    um_lists *lists = um_lists_create(arena, sizeof(int), 1, 3);
    REQUIRE_OK(um_lists_push(arena, lists, 0, &(int){7}));
    while (um_lists_add_row(arena, lists, NULL, 0) == UM_OK)
        continue;
    REQUIRE(lists->count * 4 * sizeof(size_t) >= NEARLY_HALF);
    REQUIRE(**(int **)lists->rows == 7 && lists->lengths[0] == 1 && lists->capacities[0] == 3);
}

static void a_map_that_cannot_double_fills_its_slots(void) {
    um_arena *arena = test_arena(&(um_arena_options){.limit = 2 << 20});
    um_map *map = um_map_create(arena, 8, 8, 0);
    uint64_t keys = 0, value = 0;
    REQUIRE(!um_malloc(NULL, 0));
    for (; um_map_insert(arena, map, keys, keys + 1) == UM_OK; keys++)
        REQUIRE(um_error_status() == UM_ERROR_ARGUMENT); /* a success leaves the last message */
    REQUIRE(test_failed_with(UM_ERROR_MEMORY, "limit") && keys == map->slot_count / 8 * 7);
    for (uint64_t key = 0; key < keys; key++)
        REQUIRE(um_map_find(map, key, &value) && value == key + 1);
    REQUIRE_OK(um_map_add(arena, map, 0, 1));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_vector_fills_half_of_a_limit),
        TEST(a_row_fills_half_of_a_limit),
        TEST(the_tables_of_lists_fill_half_of_a_limit),
        TEST(a_map_that_cannot_double_fills_its_slots),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
