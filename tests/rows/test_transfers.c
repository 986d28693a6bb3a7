/* Imports and exports whose rows are too short, freed, on the device or of another type. */
#include "structures.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static void short_destinations_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    const size_t rising[] = {1, 2, 3}, falling[] = {3, 2, 1};
    int **wide = UM_MATRIX(arena, int, 3, 4), **narrow = UM_MATRIX(arena, int, 9, 2);
    int **up = UM_RAGGED(arena, int, 3, rising), **down = UM_RAGGED(arena, int, 3, falling);
    int *loose[] = {um_malloc(arena, 16), um_malloc(arena, 16), um_malloc(arena, 15)};
    int *flat = um_calloc(arena, 20, sizeof *flat), *crowded[] = {flat, flat + 3, flat + 9};
    wide[0][0] = down[0][0] = 7;
    REQUIRE_FAILS(um_export(UM_ROWS(wide, 3, 4), narrow), UM_ERROR_POINTER,
                  "row 0 of the destination needs 16 bytes but has 8");
    REQUIRE_FAILS(um_export(UM_RAGGED_ROWS(up, 3, rising), narrow), UM_ERROR_POINTER, "row 2");
    REQUIRE_FAILS(um_export(UM_RAGGED_ROWS(down, 3, falling), up), UM_ERROR_POINTER, "row 0");
    REQUIRE_FAILS(um_export(UM_ROWS(wide, 3, 4), loose), UM_ERROR_POINTER, "but has 15");
    REQUIRE_FAILS(um_export(UM_ROWS(wide, 3, 4), crowded), UM_ERROR_POINTER, "but has 12");
    REQUIRE_FAILS(um_export(UM_ROWS(narrow, 4, 1), up), UM_ERROR_POINTER, "its array has 3");
    REQUIRE_NULL(um_import(arena, UM_ROWS(narrow, 3, 4)), UM_ERROR_POINTER, "row 0 of the source");
    REQUIRE(narrow[0][0] == 0 && up[0][0] == 0 && flat[0] == 0);
}

static void rows_may_be_flat_swapped_or_replaced(void) {
    um_arena *arena = test_arena(NULL);
    int **from = UM_MATRIX(arena, int, 2, 6), **to = UM_MATRIX(arena, int, 4, 3);
    from[1][5] = 7;
    REQUIRE(um_export(UM_ROWS(from, 1, 12), to) == UM_OK && to[3][2] == 7);
    to[1] = to[2];
    REQUIRE_OK(um_export(UM_ROWS(from, 2, 6), to));
    to[1] = to[0];
    to[0] = to[2];
    REQUIRE(um_export(UM_ROWS(from, 2, 6), to) == UM_OK && to[1][5] == 7);
    to[0] = um_malloc(arena, 6 * sizeof(int));
    to[1] = ordinary(6, sizeof(int));
    REQUIRE(um_export(UM_ROWS(from, 2, 6), to) == UM_OK && to[1][5] == 7);
    int *windows[] = {from[0], from[0] + 1, from[0]};
    REQUIRE(um_import(arena, UM_ROWS(windows, 3, 6)));
}

static void require_row_refused(um_arena *arena, char *row, um_status status, const char *words) {
    char good[4] = "abc", *rows[] = {good, row}, *fine[] = {good, good}, values[8];
    size_t offsets[3] = {0, 1, 2};
    um_lists *lists = um_lists_create(arena, 1, 0, 0);
    REQUIRE_NULL(um_import(arena, UM_ROWS(rows, 2, 4)), status, words);
    REQUIRE_FAILS(um_export(UM_ROWS(fine, 2, 4), rows), status, words);
    REQUIRE_FAILS(um_export(UM_ROWS(rows, 2, 4), fine), status, words);
    REQUIRE_FAILS(um_export_offsets(UM_ROWS(rows, 2, 4), offsets, values), status, words);
    REQUIRE_FAILS(um_export_offsets(UM_ROWS(fine, 1, 4), offsets, row), status, words);
    REQUIRE_NULL(um_import_offsets(arena, 1, 2, offsets, row), status, words);
    REQUIRE_NULL(um_strings(arena, 2, (const char **)rows), status, words);
    REQUIRE_FAILS(um_lists_add_row(arena, lists, row, 4), status, words);
}

static void freed_and_absent_rows_are_refused_unread(void) {
    um_arena *arena = test_arena(NULL), *away = test_arena(NULL);
    char *freed = um_calloc(away, 4, 1), *sent = um_calloc(away, 4, 1);
    REQUIRE_OK(um_free(away, freed));
    require_row_refused(arena, freed, UM_ERROR_POINTER, "freed memory");
    memset(sent, 'x', 4);
    REQUIRE_NULL(um_strings(arena, 1, (const char **)&sent), UM_ERROR_POINTER, "not ended");
    REQUIRE_OK(um_to_device(away, NULL));
    require_row_refused(arena, sent, UM_ERROR_ON_DEVICE, "um_to_host");
}

static void rows_of_a_destroyed_arena_are_refused_unread(void) {
    um_arena *arena = test_arena(NULL);
    char *own = um_calloc(arena, 4, 1);
    um_arena *ended = um_arena_create(&(um_arena_options){.memory = test_kind()});
    char *gone = um_calloc(ended, 4, 1);
    um_arena_destroy(ended);
    require_row_refused(arena, gone, UM_ERROR_POINTER, "destroyed");
    REQUIRE_FAILS(um_read(arena, gone, own, 4, NULL), UM_ERROR_POINTER, "destroyed");
    REQUIRE_FAILS(um_write(arena, own, gone, 4, NULL), UM_ERROR_POINTER, "destroyed");
    REQUIRE_NULL(um_clone(arena, gone, 1, 4, NULL, NULL), UM_ERROR_POINTER, "destroyed");
}

static void other_types_are_refused_and_bytes_are_not(void) {
    um_arena *arena = test_arena(NULL);
    float **m = UM_MATRIX(arena, float, 2, 2), few[3] = {0};
    double **doubles = UM_MATRIX(arena, double, 2, 2);
    int **ints = UM_MATRIX(arena, int, 2, 2);
    size_t offsets[3] = {0, 1, 2};
    um_rows view = UM_ROWS(m, 2, 2);
    REQUIRE_FAILS(um_export(view, doubles), UM_ERROR_ARGUMENT, "8-byte reals, but must hold float");
    REQUIRE_FAILS(um_export(view, ints), UM_ERROR_ARGUMENT, "4-byte integers");
    REQUIRE_FAILS(um_export_offsets(view, offsets, doubles[0]), UM_ERROR_ARGUMENT, "8-byte reals");
    REQUIRE_FAILS(um_export_offsets(view, offsets, few), UM_ERROR_ARGUMENT, "of 12 bytes, but 16");
    REQUIRE_NULL(um_import_offsets(arena, 4, 2, offsets, doubles[0]), UM_ERROR_ARGUMENT, "reals");
    REQUIRE_NULL(um_import_offsets(arena, 8, 2, offsets, few), UM_ERROR_ARGUMENT, "of 12 bytes");
    REQUIRE_OK(um_export(view, (void *)ints));
    REQUIRE_OK(um_export(view, (char **)ints));
    REQUIRE_OK(um_export(view, (float *[]){m[0], m[1]}));
    REQUIRE_OK(um_export(UM_ROWS((char **)m, 2, 8), ints));
    REQUIRE_OK(um_export_offsets(view, offsets, (char *)ints[0]));
}

static void require_transfers(um_arena *arena, um_rows view, const size_t *lengths,
                              const int *flat) {
    int **copy = um_import(arena, view), **again = UM_RAGGED(arena, int, 3, lengths), values[9];
    size_t offsets[4], total = lengths[0] + lengths[1] + lengths[2], bytes = total * sizeof *flat;
    REQUIRE(copy && copy[2] == copy[0] + total - lengths[2] && !memcmp(copy[0], flat, bytes));
    REQUIRE(um_export(view, again) == UM_OK && !memcmp(again[0], flat, bytes));
    REQUIRE(um_export_offsets(view, offsets, values) == UM_OK && !memcmp(values, flat, bytes));
    REQUIRE(offsets[0] == 0 && offsets[1] == lengths[0] && offsets[3] == total);
}

static void every_view_goes_in_and_out(void) {
    um_arena *arena = test_arena(NULL);
    int values[] = {0, 1, 2, 3, 4, 5, 6, 7}, *table[] = {values + 1, NULL, values + 3};
    const size_t pairs[] = {2, 2, 2}, uneven[] = {2, 0, 3};
    const int lengths[] = {2, 0, 3}, narrow[] = {1, 3, 3, 6};
    const int64_t wide[] = {1, 3, 3, 6};
    um_rows spaced = UM_FLAT_ROWS(values, 3, 2);
    spaced.stride = 3;
    require_transfers(arena, UM_FLAT_ROWS(values, 3, 2), pairs, values);
    require_transfers(arena, spaced, pairs, (int[]){0, 1, 3, 4, 6, 7});
    require_transfers(arena, UM_RAGGED_ROWS(table, 3, lengths), uneven, values + 1);
    require_transfers(arena, UM_OFFSET_ROWS(values, 3, narrow), uneven, values + 1);
    require_transfers(arena, UM_OFFSET_ROWS(values, 3, wide), uneven, values + 1);
}

static void bad_views_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    int *values = um_calloc(arena, 5, sizeof *values), *table[] = {values, values};
    const int falling[] = {0, 3, 2}, negative[] = {0, 3, -1}, beyond[] = {0, 3, 6};
    const int64_t below[] = {-2, -1, 0};
    REQUIRE_NULL(um_import(arena, UM_OFFSET_ROWS(values, 2, falling)), UM_ERROR_ARGUMENT,
                 "offsets[2]");
    REQUIRE_NULL(um_import(arena, UM_OFFSET_ROWS(values, 2, negative)), UM_ERROR_ARGUMENT,
                 "offsets[2]");
    REQUIRE_NULL(um_import(arena, UM_OFFSET_ROWS(values, 2, below)), UM_ERROR_ARGUMENT,
                 "offsets[0] is neg");
    REQUIRE_NULL(um_import(arena, UM_OFFSET_ROWS(values, 2, beyond)), UM_ERROR_POINTER,
                 "needs 24 bytes");
    REQUIRE_NULL(um_import(arena, UM_FLAT_ROWS(values, 2, 3)), UM_ERROR_POINTER, "needs 24 bytes");
    REQUIRE_NULL(um_import(arena, UM_RAGGED_ROWS(table, 2, negative + 1)), UM_ERROR_ARGUMENT,
                 "row 1 has a negative");
}

#define STARTS_EARLY(call) REQUIRE_FAILS(call, UM_ERROR_POINTER, "starts before its allocation")

static void require_early_start_refused(um_arena *arena, int *values, size_t length) {
    const size_t from_zero[] = {0, length}, from_one[] = {1, length + 1};
    int copy[8], *early[] = {values - 1}, *table[] = {copy};
    size_t offsets[2];
    const um_rows views[] = {UM_OFFSET_ROWS(values - 1, 1, from_zero),
                             UM_FLAT_ROWS(values - 1, 1, length), UM_ROWS(early, 1, length)};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        STARTS_EARLY(um_export_offsets(views[i], offsets, copy));
        STARTS_EARLY(um_export(views[i], table));
        REQUIRE_NULL(um_import(arena, views[i]), UM_ERROR_POINTER, "starts before its allocation");
    }
    const um_place host = um_at(UM_PLACE_HOST, 0);
    const um_rows good = UM_OFFSET_ROWS(values - 1, 1, from_one);
    STARTS_EARLY(um_prefetch_rows(arena, views[0], 0, 1, host, NULL));
    STARTS_EARLY(um_export_offsets(good, offsets, values - 1));
    STARTS_EARLY(um_export(good, early));
    REQUIRE_NULL(um_import_offsets(arena, sizeof *values, 1, from_zero, values - 1),
                 UM_ERROR_POINTER, "starts before its allocation");
    REQUIRE(um_export_offsets(good, offsets, copy) == UM_OK && offsets[1] == length);
}

/* Before the values lies no slab, padding, a neighbour's last element, or freed memory. */
static void rows_that_start_before_their_allocation_are_refused(void) {
    for (size_t length = 2; length <= 8; length++) {
        um_arena *arena = test_arena(NULL);
        int *first = um_calloc(arena, length, 4), *second = um_calloc(arena, length, 4);
        require_early_start_refused(arena, first, length);
        require_early_start_refused(arena, second, length);
        REQUIRE_OK(um_free(arena, first));
        require_early_start_refused(arena, second, length);
    }
}

/* One element before a slab does not reach into it, and may be part of any other mapping. */
static void a_row_that_ends_at_a_slab_is_read_only_if_it_can_be(void) {
    um_arena *arena = test_arena(NULL);
    const int *values = um_calloc(arena, 1, sizeof *values), from_zero[] = {0, 1};
    int copy = 0, ends[2];
    size_t offsets[2];
    REQUIRE(pipe(ends) == 0);
    const bool is_readable = syscall(SYS_write, ends[1], values - 1, sizeof *values) > 0;
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
    const um_rows early = UM_OFFSET_ROWS(values - 1, 1, from_zero);
    if (!is_readable)
        STARTS_EARLY(um_export_offsets(early, offsets, &copy));
    else if (test_kind() == UM_MEMORY_HOST)
        REQUIRE_OK(um_export_offsets(early, offsets, NULL));
}

static void imports_that_would_be_zeroed_are_refused(void) {
    um_arena *arena = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    const char *words[] = {"one"};
    const size_t offsets[] = {0, 3};
    REQUIRE_NULL(um_import(arena, UM_ROWS(words, 1, 3)), UM_ERROR_ARGUMENT, "would zero");
    REQUIRE_NULL(um_import_offsets(arena, 1, 1, offsets, *words), UM_ERROR_ARGUMENT, "would zero");
    REQUIRE_NULL(um_strings(arena, 1, words), UM_ERROR_ARGUMENT, "would zero");
}

/* Returns NULL if the move succeeded. It starts once the import has allocated. */
static void *send_soon(void *arena) {
    um_arena_stats stats = {.size = sizeof stats};
    while (um_arena_get_stats(arena, &stats) == UM_OK && stats.allocations == 0)
        sched_yield();
    return um_to_device(arena, NULL) == UM_OK ? NULL : arena;
}

static void a_move_waits_for_an_import(void) {
    enum { ROWS = 4000, WIDTH = 2000 };
    um_arena *arena = test_arena(NULL);
    char **rows = ordinary(ROWS, sizeof *rows), *row = memset(ordinary(WIDTH, 1), 7, WIDTH);
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = row;
    pthread_t sender;
    void *failed = NULL;
    REQUIRE(pthread_create(&sender, NULL, send_soon, arena) == 0);
    char **copy = um_import(arena, UM_ROWS(rows, ROWS, WIDTH));
    REQUIRE(copy && pthread_join(sender, &failed) == 0 && !failed);
    REQUIRE_OK(um_to_host(arena, NULL));
    for (size_t i = 0; i < ROWS; i++)
        REQUIRE(memcmp(copy[i], row, WIDTH) == 0);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(short_destinations_are_refused),
        TEST(rows_may_be_flat_swapped_or_replaced),
        TEST(freed_and_absent_rows_are_refused_unread),
        TEST(rows_of_a_destroyed_arena_are_refused_unread),
        TEST(other_types_are_refused_and_bytes_are_not),
        TEST(every_view_goes_in_and_out),
        TEST(bad_views_are_refused),
        TEST(rows_that_start_before_their_allocation_are_refused),
        TEST(a_row_that_ends_at_a_slab_is_read_only_if_it_can_be),
        TEST(a_move_waits_for_an_import),
        TEST(imports_that_would_be_zeroed_are_refused),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
