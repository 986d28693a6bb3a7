/* Exports on either side of what 32-bit offsets can count. The values are never touched. */
#include "support.h"

static void require_format(um_rows rows, const char *type, const char *format, int64_t last) {
    column c;
    um_rows view;
    REQUIRE_OK(export_column(rows, type, &c));
    const void *offsets = c.array.array.buffers[1];
    REQUIRE(strcmp(c.schema.format, format) == 0);
    REQUIRE(last == (last > INT32_MAX ? ((const int64_t *)offsets)[rows.count]
                                      : ((const int32_t *)offsets)[rows.count]));
    REQUIRE(view_column(&c, &view) == UM_OK && view.count == rows.count);
    release_column(&c);
}

static void offsets_are_as_narrow_as_they_can_be(void) {
    const int64_t most = INT32_MAX, fitting[] = {1, 2, most + 1}, larger[] = {0, 2, most + 1};
    const char *bytes = um_malloc(test_arena(NULL), (size_t)most + 1);
    REQUIRE(bytes);
    require_format(UM_OFFSET_ROWS(bytes, 2, fitting), "int8", "+l", most);
    require_format(UM_OFFSET_ROWS(bytes, 2, fitting), "utf8", "u", most);
    require_format(UM_OFFSET_ROWS(bytes, 2, larger), "int8", "+L", most + 1);
    require_format(UM_OFFSET_ROWS(bytes, 2, larger), "binary", "Z", most + 1);
    require_format(UM_FLAT_ROWS(bytes, 1, most + 1), "int8", "+L", most + 1);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(offsets_are_as_narrow_as_they_can_be)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
