/* Rows beyond the GPU's buffer and lists. The CPU version would take too long here, so each key is
 * a function of its first place, and one pass checks the result. */
#include "harness.h"

#include <string.h>

typedef uint64_t key_function(size_t place);

static uint64_t mixed(uint64_t value) {
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static uint64_t with_duplicates(size_t place) {
    return mixed(mixed(place) >> 42);
}

static uint64_t mostly_zero(size_t place) {
    return mixed(place) >> 60 ? 0 : mixed(place) >> 8;
}

static uint64_t rising(size_t place) {
    return place;
}

/* It falls once at a time: between two tiles of any size, and at places within them. */
static uint64_t nearly_rising(size_t place) {
    return place == 15 << 13 || place % 400009 == 400008 ? place - 2 : place;
}

static int64_t narrowed(uint64_t key, size_t size) {
    return size == sizeof(int32_t) ? (int32_t)key : (int64_t)key;
}

static int64_t key_at(const void *keys, size_t size, size_t i) {
    return size == sizeof(int32_t) ? ((const int32_t *)keys)[i] : ((const int64_t *)keys)[i];
}

static void require_sorts(size_t size, bool with_ids, key_function *key_for, size_t count,
                          const size_t *offsets) {
    const size_t total = offsets[count];
    const um_arena_options options = {.size = sizeof options, .memory = test_kind()};
    um_arena *arena = um_arena_create(&options);
    REQUIRE(arena);
    char *keys = um_malloc(arena, total * size);
    int32_t *ids = with_ids ? um_malloc(arena, total * sizeof *ids) : NULL;
    size_t *starts = um_malloc(arena, (count + 1) * sizeof *starts);
    REQUIRE(keys && starts && (ids || !with_ids));
    memcpy(starts, offsets, (count + 1) * sizeof *starts);
    uint64_t digest = 0; /* of the keys with their rows, in any order */
    for (size_t row = 0; row < count; row++)
        for (size_t i = offsets[row]; i < offsets[row + 1]; i++) {
            const int64_t key = narrowed(key_for(i), size);
            memcpy(keys + i * size, &key, size);
            digest += mixed((uint64_t)key + row);
            if (ids)
                ids[i] = (int32_t)i;
        }
    REQUIRE_OK(um_sort_rows(size == sizeof(int32_t)
                                ? UM_OFFSET_ROWS((int32_t *)(void *)keys, count, starts)
                                : UM_OFFSET_ROWS((int64_t *)(void *)keys, count, starts),
                            ids, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    size_t wrong = 0;
    for (size_t row = 0; row < count; row++)
        for (size_t i = offsets[row]; i < offsets[row + 1]; i++) {
            const int64_t key = key_at(keys, size, i);
            digest -= mixed((uint64_t)key + row);
            wrong += ids && key != narrowed(key_for((size_t)ids[i]), size);
            if (i > offsets[row]) {
                const int64_t previous = key_at(keys, size, i - 1);
                wrong += previous > key || (ids && previous == key && ids[i - 1] >= ids[i]);
            }
        }
    um_arena_destroy(arena);
    REQUIRE(wrong == 0 && digest == 0);
}

/* The buffer holds 128 MiB of keys and ids. */
static void rows_longer_than_the_buffer_are_sorted_in_place(void) {
    require_sorts(8, true, with_duplicates, 4, (size_t[]){0, 50001, 12000000, 12000003, 12100000});
    require_sorts(4, true, mostly_zero, 1, (size_t[]){0, 17000001});
    require_sorts(4, false, rising, 1, (size_t[]){0, 5 << 23});
    require_sorts(8, false, with_duplicates, 1, (size_t[]){0, 17000001});
}

static void long_rows_take_several_batches(void) {
    enum { ROWS = 700 };
    size_t offsets[ROWS + 1] = {0};
    for (size_t row = 0; row < ROWS; row++)
        offsets[row + 1] = offsets[row] + 12000 + (row % 300 ? test_below(100) : 3000000);
    require_sorts(8, true, with_duplicates, ROWS, offsets);
}

static void rows_in_order_lie_among_others(void) {
    const size_t offsets[] = {0, 200000, 260000, 400009, 800017, 900000, 1300000, 1400000};
    for (size_t kind = 0; kind < 4; kind++)
        require_sorts((size_t)4 << kind / 2, kind % 2, nearly_rising, COUNT_OF(offsets) - 1,
                      offsets);
    require_sorts(4, false, nearly_rising, 1, (size_t[]){0, 5 << 23});
}

static void millions_of_tiny_rows_among_longer_ones(void) {
    enum { ROWS = 3000000 };
    um_arena *host = test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST});
    size_t *offsets = um_calloc(host, ROWS + 1, sizeof *offsets);
    REQUIRE(offsets);
    for (size_t row = 0; row < ROWS; row++)
        offsets[row + 1] = offsets[row] + test_below(row % 20000 ? 4 : 20000);
    require_sorts(4, true, with_duplicates, ROWS, offsets);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(rows_longer_than_the_buffer_are_sorted_in_place),
        TEST(long_rows_take_several_batches),
        TEST(rows_in_order_lie_among_others),
        TEST(millions_of_tiny_rows_among_longer_ones),
    };
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
