/* um_copy_rows: what the random jobs of test_calls.c do not reach. */
#include "driver.h"

#include <string.h>

static void require_copies(size_t element_size, row_lengths lengths) {
    require_right(start_trial(
        copy_job, &(job_shape){.lengths = lengths, .element_size = element_size}, NULL));
}

static void a_little_of_every_word_size(void) {
    const size_t sizes[] = {1, 4, 16};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        require_copies(sizes[i], lengths_of_every_size());
        require_copies(sizes[i], even_lengths(70, 22));
    }
}

/* Only with so many does each lane of a GPU take several rows at once. */
static void very_many_tiny_rows(void) {
    const size_t shapes[][2] = {{1, 1}, {1, 7}, {2, 3}, {4, 1}, {4, 2}, {8, 1}, {12, 1}, {16, 1}};
    const size_t rows = test_kind() == UM_MEMORY_HOST ? 10000 : 1000000;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        require_copies(shapes[i][0], even_lengths(rows, shapes[i][1]));
}

static void huge_rows_and_elements(void) {
    require_copies(1, even_lengths(1, (70 << 20) + 3));
    require_copies(100003, even_lengths(9, 2));
}

static void a_column_is_copied_within_its_matrix(void) {
    enum { HEIGHT = 50, WIDTH = 7 };
    um_arena *arena = test_arena(NULL);
    int *grid = um_calloc(arena, HEIGHT * WIDTH, sizeof *grid);
    REQUIRE(grid);
    for (int i = 0; i < HEIGHT * WIDTH; i++)
        grid[i] = i;
    um_rows halo = UM_FLAT_ROWS(grid, HEIGHT, 1), edge = UM_FLAT_ROWS(grid + 5, HEIGHT, 1);
    halo.stride = edge.stride = WIDTH;
    REQUIRE_OK(um_copy_rows(halo, edge, NULL));
    REQUIRE_OK(um_copy_rows(edge, edge, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    for (int i = 0; i < HEIGHT * WIDTH; i++)
        REQUIRE(grid[i] == (i % WIDTH ? i : i + 5));
}

static void views_that_do_not_suit_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    float *a = um_calloc(arena, 8, sizeof *a), *b = um_calloc(arena, 8, sizeof *b);
    float **table = um_calloc(arena, 2, sizeof *table);
    REQUIRE(a && b && table);
    table[0] = table[1] = b;
    const um_rows from = UM_FLAT_ROWS(a, 2, 3),
                  sizeless = um_rows_view(table, NULL, 2, 3, 0, UM_TYPE_OTHER);
    const struct {
        um_rows to;
        const char *message;
    } cases[] = {{UM_FLAT_ROWS(b, 2, 2), "row 0 of `to` has 2 elements but needs 3"},
                 {UM_FLAT_ROWS(b, 1, 3), "`to` has 1 rows but must have 2"},
                 {UM_FLAT_ROWS((short *)b, 2, 3), "have 2 and 4 bytes"},
                 {UM_FLAT_ROWS(a + 1, 2, 3), "`to` overlaps `from`"},
                 {UM_ROWS(table, 2, 3), "two rows of `to` overlap"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REQUIRE(um_copy_rows(cases[i].to, from, NULL) == UM_ERROR_ARGUMENT &&
                test_failed_with(UM_ERROR_ARGUMENT, cases[i].message));
    REQUIRE(um_copy_rows(sizeless, sizeless, NULL) == UM_ERROR_ARGUMENT);
    REQUIRE_OK(um_copy_rows(UM_FLAT_ROWS((int32_t *)b, 2, 4), from, NULL));
}

/* Row 1 of the target lacks an element, which only the kernel can see. */
static void require_short_row_is_told(size_t rows, size_t width) {
    um_arena *arena = test_arena(NULL);
    const size_t total = rows * width;
    uint32_t *from = um_calloc(arena, total, sizeof *from),
             *to = um_calloc(arena, total, sizeof *to);
    size_t *offsets = um_calloc(arena, rows + 1, sizeof *offsets);
    REQUIRE(from && to && offsets);
    for (size_t i = 0; i < total; i++)
        from[i] = (uint32_t)i;
    for (size_t i = 0; i <= rows; i++)
        offsets[i] = i * width - (i > 1);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(
        um_copy_rows(UM_OFFSET_ROWS(to, rows, offsets), UM_FLAT_ROWS(from, rows, width), NULL));
    REQUIRE(um_to_host(arena, NULL) != UM_OK &&
            test_failed_with(UM_ERROR_ARGUMENT, "um_copy_rows"));
    for (size_t i = 0; i < total; i++)
        REQUIRE(to[i] == (i + 1 == total ? 0 : i + (i + 1 >= 2 * width)));
}

static void an_unseen_short_row_fails_the_next_wait(void) {
    require_short_row_is_told(500000, 1);
    require_short_row_is_told(100, 22);
    require_short_row_is_told(3, 100000);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_little_of_every_word_size),
        TEST(very_many_tiny_rows),
        TEST(huge_rows_and_elements),
        TEST(a_column_is_copied_within_its_matrix),
        TEST(views_that_do_not_suit_are_refused),
        TEST(an_unseen_short_row_fails_the_next_wait),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
