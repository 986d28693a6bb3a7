/* Sorts of keys that follow a random pattern, with or without ids. */
#include "jobs.h"

#include <math.h>
#include <string.h>
#include <umnest/detail/layout.h>

typedef enum pattern {
    ANY_BITS, /* which include NaNs of both signs */
    FEW_VALUES,
    EXTREMES,
    SOME_BYTES, /* the others are the same in all keys */
    SKEWED,
    RISING,
    FALLING,
    PATTERNS
} pattern;

/* Zeros, infinities, and the first and last NaNs and integers, each with either sign. */
static uint64_t extreme(size_t size) {
    const uint64_t sign = UINT64_C(1) << (size == 4 ? 31 : 63);
    const uint64_t infinity = size == 4 ? UINT64_C(0xff) << 23 : UINT64_C(0x7ff) << 52;
    const uint64_t magnitudes[] = {0, 1, infinity, infinity + 1, sign - 1};
    return magnitudes[test_below(COUNT_OF(magnitudes))] | (test_below(2) ? sign : 0);
}

static uint64_t key_bits(pattern keys, uint64_t mask, size_t size, size_t index) {
    switch (keys) {
    case FEW_VALUES:
        return test_below(mask % 7 + 1) * UINT64_C(0x9e3779b97f4a7c15);
    case EXTREMES:
        return extreme(size);
    case SOME_BYTES:
        return test_random() & mask;
    case SKEWED:
        return test_random() >> (64 - 8 * size) >> test_below(8 * size);
    case RISING:
        return index / 3;
    case FALLING:
        return (UINT32_MAX - index) / 3;
    default:
        return test_random();
    }
}

static void fill(const job *input) {
    const size_t size = input->sort.keys.view.element_size;
    const pattern keys = (pattern)test_below(PATTERNS);
    uint64_t mask = 0;
    for (size_t byte = 0; byte < size; byte++)
        mask = mask << 8 | (test_below(2) ? 0xff : 0);
    int32_t id = 0;
    for (size_t i = 0; i < input->sort.keys.view.count; i++)
        for (size_t j = 0; j < input->sort.keys.lengths[i]; j++) {
            const uint64_t bits = key_bits(keys, mask, size, j);
            memcpy(input->sort.keys.rows[i] + j * size, &bits, size);
            if (input->sort.style != NO_IDS)
                ((int32_t *)(void *)input->sort.ids.rows[i])[j] = id--;
        }
}

static um_status sort(const job *input, um_stream stream) {
    if (input->sort.style == FLAT_IDS)
        return um_sort_rows(input->sort.keys.view, (int32_t *)input->sort.ids.view.table, stream);
    return um_sort_rows(input->sort.keys.view, (int32_t *const *)input->sort.ids.rows, stream);
}

/* The ids start in falling order, so those of keys with the same bits must still fall. */
static bool precedes_next(const job *input, size_t row, size_t j) {
    const size_t size = size_of_type(input->type);
    const char *keys = input->sort.keys.rows[row];
    if (memcmp(keys + j * size, keys + (j + 1) * size, size) == 0)
        return input->sort.style == NO_IDS ||
               number_at(UM_TYPE_INT32, input->sort.ids.rows[row], j) >
                   number_at(UM_TYPE_INT32, input->sort.ids.rows[row], j + 1);
    const long double a = number_at(input->type, keys, j), b = number_at(input->type, keys, j + 1);
    return a < b || isnan(b) || (a == b && signbit(a));
}

static void check(const job *input) {
    size_t misplaced = 0;
    for (size_t row = 0; test_kind() == UM_MEMORY_HOST && row < input->sort.keys.view.count; row++)
        for (size_t j = 0; j + 1 < input->sort.keys.lengths[row]; j++)
            misplaced += !precedes_next(input, row, j);
    REQUIRE(misplaced == 0);
    require_guards_intact(&input->sort.keys);
    require_guards_intact(&input->sort.ids);
}

job sort_job(um_arena *arena, const job_shape *shape) {
    job input = {.run = sort, .check = check, .type = shape->type, .sort.style = shape->ids};
    layout how = shape->how;
    if (shape->type == UM_TYPE_OTHER) {
        input.type = numeric_types[test_below(COUNT_OF(numeric_types))];
        input.sort.style = test_below(2) ? NO_IDS : (id_style)(TABLE_IDS + test_below(2));
        how = random_layout(shape->lengths);
    }
    const uint64_t seed = test_random();
    test_seed(seed);
    input.sort.keys =
        lay_out_rows(arena, how, input.type, size_of_type(input.type), shape->lengths);
    if (um_has_table_(&input.sort.keys.view) && input.sort.style == FLAT_IDS)
        input.sort.style = TABLE_IDS;
    if (input.sort.style == FLAT_IDS)
        test_seed(seed); /* for the same start and stride */
    else if (test_below(2))
        how = RAGGED_TABLE;
    if (input.sort.style != NO_IDS) {
        input.sort.ids = lay_out_rows(arena, how, UM_TYPE_INT32, sizeof(int32_t), shape->lengths);
        add_output(&input, input.sort.ids.pool, input.sort.ids.pool_bytes);
    }
    add_output(&input, input.sort.keys.pool, input.sort.keys.pool_bytes);
    fill(&input);
    return input;
}
