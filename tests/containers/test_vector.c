#include "structures.h"

enum { MOST = 3000 };

static void follow_model(um_arena *arena, size_t size) {
    char *model = ordinary(MOST, size);
    size_t length = 0;
    um_vector *vector = um_vector_create(arena, size, test_below(5));
    REQUIRE(vector);
    for (int step = 0; step < 2000; step++) {
        const void *data = vector->data;
        size_t capacity = vector->capacity, choice = test_below(200);
        size_t wanted = test_below(length + 40) % MOST;
        if (choice == 0) {
            round_trip(arena);
        } else if (choice < 5) {
            REQUIRE_OK(um_vector_reserve(arena, vector, wanted));
            REQUIRE(vector->capacity >= wanted);
        } else if (choice < 8 || length == MOST) {
            REQUIRE_OK(um_vector_resize(arena, vector, wanted));
            memset(model + length * size, 0, wanted > length ? (wanted - length) * size : 0);
            length = wanted;
        } else {
            fill_randomly(model + length * size, size);
            REQUIRE_OK(um_vector_push(arena, vector, model + length++ * size));
        }
        if (choice < 8 || vector->capacity != capacity)
            REQUIRE_OK(umi_arena_verify(arena));
        REQUIRE(vector->length == length && vector->capacity >= length);
        REQUIRE(vector->capacity > capacity || vector->data == data);
        REQUIRE((uintptr_t)vector->data % (size & -size) == 0);
        REQUIRE(memcmp(vector->data, model, length * size) == 0);
    }
    REQUIRE_OK(um_free(arena, vector));
    REQUIRE(stats_of(arena).allocations == 0);
}

static void random_operations_match_a_model(void) {
    um_arena *arena = test_arena(NULL);
    const size_t sizes[] = {1, 3, 4, 8, 24, 128};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        follow_model(arena, sizes[i]);
}

static void element_may_lie_in_the_vector(void) {
    um_arena *arena = test_arena(NULL);
    um_vector *vector = um_vector_create(arena, sizeof(size_t), 0);
    REQUIRE_OK(um_vector_push(arena, vector, &(size_t){42}));
    size_t moves = 0;
    for (size_t i = 1; i < 50000; i++) {
        moves += vector->capacity == i;
        REQUIRE_OK(um_vector_push(arena, vector, (size_t *)vector->data + i - 1));
    }
    REQUIRE_OK(um_vector_push(arena, vector, &vector->length));
    const size_t *data = vector->data;
    REQUIRE(data[49999] == 42 && data[50000] == 50000 && moves < 16);
}

static void errors_change_nothing(void) {
    um_arena *arena = test_arena(&(um_arena_options){.limit = 2 << 20});
    REQUIRE_NULL(um_vector_create(arena, 0, 1), UM_ERROR_ARGUMENT, "element size is 0");
    REQUIRE_NULL(um_vector_create(arena, 8, SIZE_MAX / 4), UM_ERROR_ARGUMENT, "overflows");
    REQUIRE_NULL(um_vector_create(arena, 8, 1 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE(stats_of(arena).allocations == 0);
    um_vector *vector = um_vector_create(arena, sizeof(int), 1);
    REQUIRE_OK(um_vector_push(arena, vector, &(int){7}));
    vector->refused = 3;
    um_vector before = *vector;
    REQUIRE_FAILS(um_vector_push(arena, NULL, &before), UM_ERROR_ARGUMENT, "container is NULL");
    REQUIRE_FAILS(um_vector_push(arena, vector, NULL), UM_ERROR_ARGUMENT, "element is NULL");
    REQUIRE_FAILS(um_vector_resize(arena, vector, SIZE_MAX), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_FAILS(um_vector_reserve(arena, vector, 1 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE_FAILS(um_vector_reserve(test_arena(NULL), vector, 9), UM_ERROR_POINTER, "another");
    REQUIRE_FAILS(um_free(arena, vector->data), UM_ERROR_POINTER, "free the container");
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(um_vector_push(arena, vector, &before) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_vector_resize(arena, vector, 0) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_vector_reserve(arena, vector, 0) == UM_ERROR_ON_DEVICE);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(memcmp(vector, &before, sizeof before) == 0 && *(int *)vector->data == 7);
    REQUIRE_OK(um_vector_reserve(arena, vector, 0));
    REQUIRE(vector->refused == 0);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(random_operations_match_a_model),
        TEST(element_may_lie_in_the_vector),
        TEST(errors_change_nothing),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
