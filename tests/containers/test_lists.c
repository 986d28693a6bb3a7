#include "structures.h"

enum { ROWS = 60, LONGEST = 200, LARGEST = 24 };

static struct {
    char rows[ROWS][LONGEST * LARGEST];
    size_t lengths[ROWS], count;
} model;

static char *row_of(const um_lists *lists, size_t row) {
    return ((char **)lists->rows)[row];
}

static void require_model(const um_lists *lists) {
    REQUIRE(lists->count == model.count);
    for (size_t i = 0; i < model.count; i++) {
        REQUIRE(lists->lengths[i] == model.lengths[i] && lists->capacities[i] >= model.lengths[i]);
        REQUIRE(!model.lengths[i] || memcmp(row_of(lists, i), model.rows[i],
                                            model.lengths[i] * lists->element_size) == 0);
    }
}

static void add_row(um_arena *arena, um_lists *lists) {
    char *row = model.rows[model.count];
    size_t length = model.lengths[model.count++] = test_below(6);
    bool zeros = test_below(2);
    if (!zeros)
        fill_randomly(row, length * lists->element_size);
    REQUIRE_OK(um_lists_add_row(arena, lists, zeros ? NULL : row, length));
}

static void change_row(um_arena *arena, um_lists *lists, size_t row) {
    size_t size = lists->element_size, length = model.lengths[row], wanted = test_below(LONGEST);
    size_t choice = test_below(20), other = (row + 1) % model.count;
    const char *unmoved = row_of(lists, other);
    char *end = model.rows[row] + length * size;
    if (choice == 0) {
        REQUIRE_OK(um_lists_reserve(arena, lists, row, wanted));
        REQUIRE(lists->capacities[row] >= wanted);
    } else if (choice == 1 || length == LONGEST) {
        REQUIRE_OK(um_lists_resize(arena, lists, row, wanted));
        memset(end, 0, wanted > length ? (wanted - length) * size : 0);
        model.lengths[row] = wanted;
    } else {
        fill_randomly(end, size);
        REQUIRE_OK(um_lists_push(arena, lists, row, end));
        model.lengths[row]++;
    }
    REQUIRE(other == row || row_of(lists, other) == unmoved);
}

static void compact(um_arena *arena, um_lists *lists) {
    REQUIRE_OK(um_lists_compact(arena, lists));
    const char *end = NULL;
    for (size_t i = 0; i < lists->count; i++) {
        REQUIRE(lists->capacities[i] == lists->lengths[i]);
        if (lists->lengths[i]) {
            REQUIRE(!end || row_of(lists, i) == end);
            end = row_of(lists, i) + lists->lengths[i] * lists->element_size;
        }
    }
    REQUIRE(stats_of(arena).allocations <= 3);
}

static void random_operations_match_a_model(void) {
    um_arena *arena = test_arena(NULL);
    const size_t sizes[] = {1, 4, 8, LARGEST};
    for (size_t round = 0; round < 12; round++) {
        memset(&model, 0, sizeof model);
        model.count = round % 3 * 5;
        um_lists *lists = um_lists_create(arena, sizes[round % 4], model.count, round / 4 * 2);
        REQUIRE(lists);
        for (int step = 0; step < 1500; step++) {
            size_t choice = test_below(300);
            if (choice == 0)
                round_trip(arena);
            else if (choice < 3 || (step == 0 && round == 0))
                compact(arena, lists);
            else if (model.count == 0 || (choice < 15 && model.count < ROWS))
                add_row(arena, lists);
            else
                change_row(arena, lists, test_below(model.count));
            require_model(lists);
            if (choice < 30)
                REQUIRE_OK(umi_arena_verify(arena));
        }
        REQUIRE_OK(um_free(arena, lists));
        REQUIRE(stats_of(arena).allocations == 0);
    }
}

static void elements_may_lie_in_the_lists(void) {
    um_arena *arena = test_arena(NULL);
    um_lists *lists = um_lists_create(arena, sizeof(size_t), 1, 1);
    REQUIRE_OK(um_lists_push(arena, lists, 0, &(size_t){42}));
    for (size_t i = 1; i < 5000; i++)
        REQUIRE_OK(um_lists_push(arena, lists, 0, (size_t *)row_of(lists, 0) + i - 1));
    REQUIRE_OK(um_lists_push(arena, lists, 0, &lists->lengths[0]));
    REQUIRE_OK(um_lists_add_row(arena, lists, lists->lengths, 1));
    REQUIRE_OK(um_lists_add_row(arena, lists, row_of(lists, 0), 5001));
    size_t **rows = lists->rows;
    REQUIRE(rows[1][0] == 5001 && rows[2][4999] == 42 && rows[2][5000] == 5000);
}

static void errors_change_nothing(void) {
    um_arena *arena = test_arena(&(um_arena_options){.limit = 2 << 20});
    REQUIRE_NULL(um_lists_create(arena, 0, 1, 1), UM_ERROR_ARGUMENT, "element size is 0");
    REQUIRE_NULL(um_lists_create(arena, 4, 1 << 30, 1 << 30), UM_ERROR_ARGUMENT, "overflows");
    REQUIRE_NULL(um_lists_create(arena, 4, 4, 1 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE(stats_of(arena).allocations == 0);
    um_lists *lists = um_lists_create(arena, 4, 2, 0), *impostor = um_malloc(arena, 64);
    REQUIRE_OK(um_lists_resize(arena, lists, 1, 300000));
    while (um_lists_push(arena, lists, 1, &(int){0}) == UM_OK)
        continue;
    const size_t length = lists->lengths[1];
    um_lists before = *lists;
    REQUIRE_FAILS(um_lists_push(arena, lists, 2, &before), UM_ERROR_ARGUMENT, "no row 2 among 2");
    REQUIRE_FAILS(um_lists_push(arena, lists, 0, NULL), UM_ERROR_ARGUMENT, "element is NULL");
    REQUIRE_FAILS(um_lists_compact(arena, NULL), UM_ERROR_ARGUMENT, "container is NULL");
    REQUIRE_FAILS(um_lists_resize(arena, lists, 0, SIZE_MAX), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_FAILS(um_lists_push(arena, lists, 1, &before), UM_ERROR_MEMORY, "limit");
    REQUIRE_FAILS(um_lists_add_row(arena, lists, NULL, 1 << 20), UM_ERROR_MEMORY, "limit");
    REQUIRE_FAILS(um_lists_compact(arena, lists), UM_ERROR_MEMORY, "limit");
    REQUIRE_FAILS(um_lists_compact(arena, impostor), UM_ERROR_POINTER, "container");
    REQUIRE_FAILS(um_free(arena, lists->rows), UM_ERROR_POINTER, "free the container");
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(um_lists_push(arena, lists, 0, &before) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_lists_add_row(arena, lists, NULL, 0) == UM_ERROR_ON_DEVICE);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(memcmp(lists, &before, sizeof before) == 0 && lists->lengths[1] == length);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(random_operations_match_a_model),
        TEST(elements_may_lie_in_the_lists),
        TEST(errors_change_nothing),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
