#include "fixture.h"

#include <string.h>
#include <umnest/detail/layout.h>

enum { GUARD = 0x7b };

const um_type numeric_types[4] = {UM_TYPE_FLOAT, UM_TYPE_DOUBLE, UM_TYPE_INT32, UM_TYPE_INT64};

size_t size_of_type(um_type type) {
    return type == UM_TYPE_FLOAT || type == UM_TYPE_INT32 ? 4 : 8;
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
    default:
        return (long double)((const int64_t *)array)[index];
    }
}

void set_number(um_type type, void *array, size_t index, long double value) {
    if (type == UM_TYPE_FLOAT)
        ((float *)array)[index] = (float)value;
    else if (type == UM_TYPE_DOUBLE)
        ((double *)array)[index] = (double)value;
    else if (type == UM_TYPE_INT32)
        ((int32_t *)array)[index] = (int32_t)value;
    else
        ((int64_t *)array)[index] = (int64_t)value;
}

void fill_rows(const fixture *rows, int64_t range, int divisor) {
    um_type type = rows->view.type;
    for (size_t i = 0; i < rows->view.count; i++)
        for (size_t j = 0; j < rows->lengths[i]; j++) {
            long double whole = (long double)((int64_t)test_below(2 * (size_t)range + 1) - range);
            set_number(type, rows->rows[i], j, type <= UM_TYPE_DOUBLE ? whole / divisor : whole);
        }
}
