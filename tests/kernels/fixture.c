#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD = 0x7b };

const um_type numeric_types[6] = {UM_TYPE_FLOAT, UM_TYPE_DOUBLE, UM_TYPE_INT32,
                                  UM_TYPE_INT64, UM_TYPE_UINT32, UM_TYPE_UINT64};

size_t size_of_type(um_type type) {
    return type == UM_TYPE_FLOAT || type == UM_TYPE_INT32 || type == UM_TYPE_UINT32 ? 4 : 8;
}

bool is_unsigned(um_type type) {
    return type == UM_TYPE_UINT32 || type == UM_TYPE_UINT64;
}

um_type result_type(um_type type, um_reduction reduction) {
    if (type <= UM_TYPE_DOUBLE || reduction != UM_REDUCE_SUM)
        return type;
    return is_unsigned(type) ? UM_TYPE_UINT64 : UM_TYPE_INT64;
}

void uneven_profile(profile *lengths) {
    size_t count = 0, *at = lengths->lengths;
    for (size_t length = 0; length < 40; length++)
        at[count++] = length;
    for (size_t edge = 64; edge <= 16384; edge *= 2)
        for (size_t length = edge - 1; length <= edge + 1; length++)
            at[count++] = length;
    at[count++] = 100003;
    at[count++] = 12289;
    while (count < COUNT_OF(lengths->lengths) - 1)
        at[count++] = test_below(test_below(8) ? 12 : 300);
    for (size_t i = 2; i < count; i++) {
        size_t other = 1 + test_below(i), held = at[i];
        at[i] = at[other];
        at[other] = held;
    }
    at[count++] = 0;
    lengths->count = count;
}

fixture scatter_rows(um_arena *arena, um_type type, size_t element_size, size_t count,
                     const size_t *lengths, size_t width) {
    fixture made = {.rows = um_calloc(arena, count, sizeof(char *)),
                    .lengths = um_calloc(arena, count, sizeof(size_t))};
    REQUIRE(made.rows && made.lengths);
    for (size_t i = 0; i < count; i++) {
        made.lengths[i] = lengths ? lengths[i] : width;
        made.pool_bytes += (made.lengths[i] + 4) * element_size;
    }
    made.pool = um_malloc(arena, made.pool_bytes);
    REQUIRE(made.pool);
    memset(made.pool, GUARD, made.pool_bytes);
    char *next = made.pool;
    for (size_t i = count; i-- > 0;) {
        next += test_below(4) * element_size;
        made.rows[i] = made.lengths[i] || i % 2 ? next : NULL;
        next += made.lengths[i] * element_size;
    }
    made.view =
        um_rows_view(made.rows, lengths ? made.lengths : NULL, count, width, element_size, type);
    return made;
}

void require_guards_intact(const fixture *rows) {
    for (size_t i = 0; i < rows->view.count; i++)
        if (rows->lengths[i])
            memset(rows->rows[i], GUARD, rows->lengths[i] * rows->view.element_size);
    size_t damaged = 0;
    for (size_t i = 0; i < rows->pool_bytes; i++)
        damaged += rows->pool[i] != GUARD;
    CU_ASSERT_EQUAL(damaged, 0);
}

long double number_at(um_type type, const void *array, size_t index) {
    switch (type) {
    case UM_TYPE_FLOAT:
        return ((const float *)array)[index];
    case UM_TYPE_DOUBLE:
        return ((const double *)array)[index];
    case UM_TYPE_INT32:
        return ((const int32_t *)array)[index];
    case UM_TYPE_UINT32:
        return ((const uint32_t *)array)[index];
    case UM_TYPE_UINT64:
        return (long double)((const uint64_t *)array)[index];
    default:
        return (long double)((const int64_t *)array)[index];
    }
}

void set_number(um_type type, void *array, size_t index, long double value) {
    if (type == UM_TYPE_FLOAT)
        ((float *)array)[index] = (float)value;
    else if (type == UM_TYPE_DOUBLE)
        ((double *)array)[index] = (double)value;
    else if (size_of_type(type) == 4)
        ((uint32_t *)array)[index] = (uint32_t)(int64_t)value;
    else if (type == UM_TYPE_UINT64)
        ((uint64_t *)array)[index] = (uint64_t)value;
    else
        ((int64_t *)array)[index] = (int64_t)value;
}

void fill_rows(const fixture *rows, int64_t range, int divisor) {
    um_type type = rows->view.type;
    for (size_t i = 0; i < rows->view.count; i++)
        for (size_t j = 0; j < rows->lengths[i]; j++) {
            long double whole = (long double)test_below(2 * (size_t)range + 1) -
                                (long double)(is_unsigned(type) ? 0 : range);
            set_number(type, rows->rows[i], j, type <= UM_TYPE_DOUBLE ? whole / divisor : whole);
        }
}

enum { MOST_ROWS = 1 << 22 };

static _Thread_local size_t *made_lengths;

static size_t *room_for_lengths(size_t count) {
    free(made_lengths);
    made_lengths = malloc((count + 1) * sizeof *made_lengths);
    REQUIRE(made_lengths);
    return made_lengths;
}

row_lengths even_lengths(size_t count, size_t width) {
    size_t *lengths = room_for_lengths(count);
    for (size_t i = 0; i < count; i++)
        lengths[i] = width;
    return (row_lengths){count, lengths, true};
}

/* Up to `limit`, and as often small as large. */
static size_t of_any_size(size_t limit) {
    size_t bits = 0;
    while (limit >> bits)
        bits++;
    return test_below((size_t)1 << test_below(bits + 1)) % (limit + 1);
}

row_lengths random_lengths(size_t elements) {
    const size_t pattern = test_below(4), typical = of_any_size(elements);
    if (pattern == 0)
        return even_lengths(1 + elements / (typical + 1) % MOST_ROWS, typical);
    size_t *lengths = room_for_lengths(elements < MOST_ROWS ? elements + 1 : MOST_ROWS), count = 0;
    for (size_t total = 0; total <= elements && count < MOST_ROWS; total += lengths[count++] + 1) {
        if (pattern == 1)
            lengths[count] = typical + test_below(typical / 4 + 3);
        else if (pattern == 2)
            lengths[count] = of_any_size(typical);
        else
            lengths[count] = test_below(2000) ? test_below(typical % 9 + 2) : of_any_size(elements);
    }
    return (row_lengths){count, lengths, false};
}

row_lengths lengths_of_every_size(void) {
    enum { SHORT_ROWS = 70, LONGER_ROWS = 10 };
    size_t *lengths = room_for_lengths(SHORT_ROWS + LONGER_ROWS);
    for (size_t i = 0; i < SHORT_ROWS; i++)
        lengths[i] = i;
    for (size_t i = 0; i < LONGER_ROWS; i++)
        lengths[SHORT_ROWS + i] = ((size_t)75 << i) + i;
    return (row_lengths){SHORT_ROWS + LONGER_ROWS, lengths, false};
}

row_lengths many_short_lengths(size_t longest, size_t one_in) {
    static size_t lengths[400000];
    const size_t count =
        (test_kind() == UM_MEMORY_HOST ? 1000 : COUNT_OF(lengths)) - test_below(128);
    for (size_t i = 0; i < count; i++)
        lengths[i] = test_below(one_in) ? 0 : test_below(longest + 1);
    return (row_lengths){count, lengths, false};
}

layout random_layout(row_lengths lengths) {
    return (layout)test_below(lengths.even ? LAYOUTS : EVEN_TABLE);
}

/* Rows in order from an odd start, each `stride` after the last or, with 0, right after it. */
static fixture line_up(um_arena *arena, size_t element_size, row_lengths lengths, size_t stride) {
    fixture made = {.rows = um_calloc(arena, lengths.count, sizeof(char *)),
                    .lengths = um_calloc(arena, lengths.count, sizeof(size_t)),
                    .pool_bytes = 8 * element_size};
    REQUIRE(made.rows && made.lengths);
    for (size_t i = 0; i < lengths.count; i++)
        made.pool_bytes += (stride ? stride : lengths.of[i]) * element_size;
    made.pool = um_malloc(arena, made.pool_bytes);
    REQUIRE(made.pool);
    memset(made.pool, GUARD, made.pool_bytes);
    char *next = made.pool + test_below(5) * element_size;
    for (size_t i = 0; i < lengths.count; i++) {
        made.rows[i] = next;
        made.lengths[i] = lengths.of[i];
        next += (stride ? stride : lengths.of[i]) * element_size;
    }
    return made;
}

/* The offsets count from `origin`, so most start above 0. */
static const void *offsets_of(um_arena *arena, const fixture *rows, const char *origin,
                              size_t element_size, size_t count, bool wide) {
    void *offsets = um_calloc(arena, count + 1, wide ? sizeof(int64_t) : sizeof(int32_t));
    REQUIRE(offsets);
    size_t offset = count ? (size_t)(rows->rows[0] - origin) / element_size : 0;
    for (size_t i = 0; i <= count; offset += i < count ? rows->lengths[i] : 0, i++) {
        if (wide)
            ((int64_t *)offsets)[i] = (int64_t)offset;
        else
            ((int32_t *)offsets)[i] = (int32_t)offset;
    }
    return offsets;
}

static fixture scatter(um_arena *arena, layout how, um_type type, size_t element_size,
                       row_lengths lengths) {
    fixture made = scatter_rows(arena, type, element_size, lengths.count,
                                how == EVEN_TABLE ? NULL : lengths.of,
                                how == EVEN_TABLE && lengths.count ? lengths.of[0] : 0);
    if (how != INT_LENGTHS)
        return made;
    int *narrow = um_calloc(arena, lengths.count, sizeof *narrow);
    REQUIRE(narrow);
    for (size_t i = 0; i < lengths.count; i++)
        narrow[i] = (int)lengths.of[i];
    made.view = um_int_rows_view_(made.rows, narrow, lengths.count, 0, element_size, type);
    return made;
}

fixture lay_out_rows(um_arena *arena, layout how, um_type type, size_t element_size,
                     row_lengths lengths) {
    REQUIRE(lengths.even || how < EVEN_TABLE);
    if (how == RAGGED_TABLE || how == INT_LENGTHS || how == EVEN_TABLE)
        return scatter(arena, how, type, element_size, lengths);
    const size_t count = lengths.count, width = count ? lengths.of[0] : 0;
    const size_t stride = how == STRIDED_TABLE || how == STRIDED_FLAT ? width + test_below(6) : 0;
    fixture made = line_up(arena, element_size, lengths, stride);
    const char *origin = made.pool - test_below(2) * element_size; /* as one-based data has it */
    if (how == OFFSETS32 || how == OFFSETS64)
        made.view =
            um_laid_out_(how == OFFSETS32 ? UM_LAYOUT_OFFSETS32_ : UM_LAYOUT_OFFSETS64_, origin,
                         offsets_of(arena, &made, origin, element_size, count, how == OFFSETS64),
                         count, SIZE_MAX, element_size, type);
    else if (how == STRIDED_TABLE)
        made.view = um_rows_view(made.rows, NULL, count, width, element_size, type);
    else
        made.view = um_laid_out_(UM_LAYOUT_FLAT_, count ? made.rows[0] : made.pool, NULL, count,
                                 width, element_size, type);
    made.view.stride = stride;
    return made;
}

bool same_rows(const fixture *a, const fixture *b) {
    for (size_t i = 0; i < a->view.count; i++)
        if (a->lengths[i] &&
            memcmp(a->rows[i], b->rows[i], a->lengths[i] * a->view.element_size) != 0)
            return false;
    return true;
}

size_t random_cases(size_t usual) {
    const char *repeat = getenv("UMNEST_TEST_REPEAT");
    return repeat ? (size_t)((double)usual * strtod(repeat, NULL)) + 1 : usual;
}
