#include "cases.h"

#include <stdio.h>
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

static void fill(const sort_input *input) {
    const size_t size = input->keys.view.element_size;
    const pattern keys = (pattern)test_below(PATTERNS);
    uint64_t mask = 0;
    for (size_t byte = 0; byte < size; byte++)
        mask = mask << 8 | (test_below(2) ? 0xff : 0);
    int32_t id = 0;
    for (size_t i = 0; i < input->keys.view.count; i++)
        for (size_t j = 0; j < input->keys.lengths[i]; j++) {
            const uint64_t bits = key_bits(keys, mask, size, j);
            memcpy(input->keys.rows[i] + j * size, &bits, size);
            if (input->style != NO_IDS)
                ((int32_t *)(void *)input->ids.rows[i])[j] = id--;
        }
}

static sort_input make_input(um_memory kind, uint64_t seed, um_type type, id_style style,
                             layout how, row_lengths lengths) {
    const um_arena_options options = {.size = sizeof options, .memory = kind};
    sort_input input = {.arena = um_arena_create(&options), .style = style};
    REQUIRE(input.arena);
    test_seed(seed);
    input.keys = lay_out_rows(input.arena, how, type, size_of_type(type), lengths);
    if (um_has_table_(&input.keys.view) && style == FLAT_IDS)
        input.style = TABLE_IDS;
    if (input.style == FLAT_IDS)
        test_seed(seed); /* for the same start and stride */
    else if (test_below(2))
        how = RAGGED_TABLE;
    if (style != NO_IDS)
        input.ids = lay_out_rows(input.arena, how, UM_TYPE_INT32, sizeof(int32_t), lengths);
    fill(&input);
    return input;
}

sort_case make_case(um_type type, id_style style, layout how, row_lengths lengths) {
    const uint64_t seed = test_random();
    sort_case made = {.tested = make_input(test_kind(), seed, type, style, how, lengths)};
    made.model = make_input(UM_MEMORY_HOST, seed, type, style, how, lengths);
    return made;
}

sort_case random_case(row_lengths lengths) {
    const um_type type = numeric_types[test_below(COUNT_OF(numeric_types))];
    const id_style style = test_below(2) ? NO_IDS : (id_style)(TABLE_IDS + test_below(2));
    return make_case(type, style, random_layout(lengths), lengths);
}

um_status start_sort(const sort_input *input, um_stream stream) {
    if (input->style == FLAT_IDS)
        return um_sort_rows(input->keys.view, (int32_t *)input->ids.view.table, stream);
    return um_sort_rows(input->keys.view, (int32_t *const *)input->ids.rows, stream);
}

static void end_case(const sort_case *sort) {
    require_guards_intact(&sort->tested.keys);
    require_guards_intact(&sort->tested.ids);
    um_arena_destroy(sort->tested.arena);
    um_arena_destroy(sort->model.arena);
}

void require_sorted(const sort_case *sort, um_stream stream) {
    const sort_input *tested = &sort->tested, *model = &sort->model;
    REQUIRE_OK(start_sort(model, NULL));
    REQUIRE_OK(um_to_host(model->arena, NULL));
    REQUIRE_OK(um_to_host(tested->arena, stream));
    const bool same =
        same_rows(&tested->keys, &model->keys) && same_rows(&tested->ids, &model->ids);
    if (!same)
        printf("\ntype %#x, ids %d, %zu rows, the first of %zu", (unsigned)tested->keys.view.type,
               (int)tested->style, tested->keys.view.count, tested->keys.lengths[0]);
    end_case(sort);
    REQUIRE(same);
}

void require_only_guards_intact(const sort_case *sort) {
    REQUIRE_OK(um_to_host(sort->tested.arena, NULL));
    end_case(sort);
}
