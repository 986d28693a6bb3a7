/* Matrices, ragged and deeper arrays, strings, imports and exports. */
#include "arenas.h"

static const size_t lengths[] = {0, 3, 0, 0, 5, 1, 0};
static const size_t offsets[] = {0, 0, 3, 3, 3, 8, 9, 9};
enum { ROWS = COUNT_OF(lengths), ELEMENTS = 9 };

static void require_freed_whole(um_arena *arena, void *table) {
    REQUIRE_OK(um_free(arena, table));
    REQUIRE(stats_of(arena).allocations == 0 && stats_of(arena).live_bytes == 0);
}

static void matrix_rows_adjoin_and_are_zeroed(void) {
    um_arena *arena = test_arena(NULL);
    const size_t shapes[][2] = {{0, 0}, {0, 5}, {5, 0}, {3, 7}, {3, 7}, {3000, 200}, {3000, 200}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        size_t rows = shapes[s][0], cols = shapes[s][1];
        double **m = UM_MATRIX(arena, double, rows, cols);
        REQUIRE(m);
        for (size_t i = 0; i < rows; i++) {
            REQUIRE(m[i] == m[0] + i * cols && all_bytes_are(m[i], cols * sizeof **m, 0));
            REQUIRE((uintptr_t)&m[i] / (64 * KIB) != (uintptr_t)m[0] / (64 * KIB));
            fill(m[i], cols * sizeof **m, i);
        }
        require_freed_whole(arena, m);
    }
}

static void ragged_rows_may_be_empty_anywhere(void) {
    um_arena *arena = test_arena(NULL);
    short **r = UM_RAGGED(arena, short, ROWS, lengths);
    REQUIRE(r && all_bytes_are(r[0], ELEMENTS * sizeof **r, 0));
    for (size_t i = 0; i < ROWS; i++)
        REQUIRE(r[i] == r[0] + offsets[i]);
    const size_t *own = um_row_lengths(arena, r);
    REQUIRE(own && memcmp(own, lengths, sizeof lengths) == 0);
    char **second = UM_RAGGED(arena, char, ROWS, own);
    REQUIRE(second && second[ROWS - 1] == second[0] + ELEMENTS);
    REQUIRE_OK(um_free(arena, second));
    require_freed_whole(arena, r);
    r = UM_RAGGED(arena, short, 0, NULL);
    REQUIRE(r && um_row_lengths(arena, r));
    require_freed_whole(arena, r);
}

#ifdef TEST_ON_DOUBLE
/* A copy would wait for the kernels that are running, and be refused during a capture. */
static void require_pinned_lengths_read_in_place(um_arena *arena) {
    void *pinned = NULL;
    REQUIRE(cudaHostAlloc(&pinned, sizeof lengths, 0) == cudaSuccess);
    const size_t waits = cuda_double_calls("cudaStreamSynchronize");
    int **r = UM_RAGGED(arena, int, ROWS, memcpy(pinned, lengths, sizeof lengths));
    REQUIRE(cudaFreeHost(pinned) == cudaSuccess);
    REQUIRE(r && memcmp(um_row_lengths(arena, r), lengths, sizeof lengths) == 0);
    REQUIRE(cuda_double_calls("cudaStreamSynchronize") == waits);
}
#endif

static void lengths_may_be_in_device_memory(void) {
    um_arena *arena = test_arena(NULL);
    if (um_memory_available(UM_MEMORY_PINNED, 0) != UM_OK) {
        test_skip("no GPU");
        return;
    }
#if UMNEST_CUDA
    void *on_device = NULL;
    REQUIRE(cudaMalloc(&on_device, sizeof lengths) == cudaSuccess);
    REQUIRE(cudaMemcpy(on_device, lengths, sizeof lengths, cudaMemcpyDefault) == cudaSuccess);
    int **r = UM_RAGGED(arena, int, ROWS, on_device);
    REQUIRE(cudaFree(on_device) == cudaSuccess);
    REQUIRE(r && memcmp(um_row_lengths(arena, r), lengths, sizeof lengths) == 0);
#else
    (void)arena;
#endif
#ifdef TEST_ON_DOUBLE
    require_pinned_lengths_read_in_place(arena);
#endif
}

static void over_aligned_elements_stay_aligned(void) {
    typedef struct {
        _Alignas(512) char bytes[1200];
    } wide;
    um_arena *arena = test_arena(NULL);
    for (size_t cols = 1; cols < 20; cols++) {
        wide **m = UM_MATRIX(arena, wide, 2, cols), **r = UM_RAGGED(arena, wide, ROWS, lengths);
        REQUIRE(m && r && (uintptr_t)m[1] % 512 == 0 && (uintptr_t)r[4] % 512 == 0);
    }
}

static void only_the_table_frees_an_array(void) {
    um_arena *arena = test_arena(NULL);
    int **m = UM_MATRIX(arena, int, 4, 4);
    REQUIRE(m);
    int *first = m[0];
    m[0] = m[3];
    m[3] = first;
    REQUIRE_FAILS(um_free(arena, first), UM_ERROR_POINTER, "by its row table");
    REQUIRE_FAILS(um_free(arena, m + 1), UM_ERROR_POINTER, "inside");
    REQUIRE_NULL(um_realloc(arena, m, 100), UM_ERROR_POINTER, "row table");
    REQUIRE_NULL(um_row_lengths(arena, m), UM_ERROR_POINTER, "not a ragged");
    require_freed_whole(arena, m);
}

static void deeper_arrays_index_their_flat_elements(void) {
    um_arena *arena = test_arena(NULL);
    int ****a = um_ndarray(arena, sizeof(int), 4, (size_t[]){2, 3, 4, 5});
    REQUIRE(a && all_bytes_are(a[0][0][0], 120 * sizeof(int), 0));
    for (int i = 0; i < 120; i++)
        REQUIRE(&a[i / 60][i / 20 % 3][i / 5 % 4][i % 5] == a[0][0][0] + i);
    require_freed_whole(arena, a);
    void *hollow = um_ndarray(arena, 1, 3, (size_t[]){2, 0, 4});
    REQUIRE(hollow);
    require_freed_whole(arena, hollow);
}

static void strings_are_copied_like_argv(void) {
    um_arena *arena = test_arena(NULL);
    const char *words[] = {"one", "", NULL, "three"};
    char **copy = um_strings(arena, 4, words);
    REQUIRE(copy && copy[0] != words[0] && !copy[2] && !copy[4]);
    REQUIRE(strcmp(copy[0], "one") == 0 && !*copy[1] && strcmp(copy[3], "three") == 0);
    require_freed_whole(arena, copy);
    copy = um_strings(arena, 0, NULL);
    REQUIRE(copy && !copy[0]);
}

static void wrong_shapes_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    const size_t huge = (size_t)1 << 40, negative[] = {1, (size_t)-2}, vast[] = {huge, huge, huge};
    REQUIRE_NULL(UM_MATRIX(arena, float, -1, 4), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(UM_MATRIX(arena, float, 0, -4), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(UM_MATRIX(arena, float, huge, huge), UM_ERROR_ARGUMENT, "overflow");
    REQUIRE_NULL(um_matrix(arena, 0, 1, 1), UM_ERROR_ARGUMENT, "size");
    REQUIRE_NULL(UM_RAGGED(arena, float, 2, negative), UM_ERROR_ARGUMENT, "row 1");
    REQUIRE_NULL(UM_RAGGED(arena, float, 2, NULL), UM_ERROR_ARGUMENT, "lengths is NULL");
    REQUIRE_NULL(um_ragged(arena, huge, 3, vast), UM_ERROR_ARGUMENT, "");
    REQUIRE_NULL(um_ndarray(arena, 4, 3, vast), UM_ERROR_ARGUMENT, "overflow");
    REQUIRE_NULL(um_ndarray(arena, 4, 1, vast), UM_ERROR_ARGUMENT, "rank");
    REQUIRE_NULL(um_ndarray(arena, 4, 2, NULL), UM_ERROR_ARGUMENT, "extents is NULL");
    REQUIRE_NULL(um_strings(arena, 2, NULL), UM_ERROR_ARGUMENT, "strings is NULL");
    REQUIRE(stats_of(arena).allocations == 0);
    const size_t *two = um_calloc(arena, 2, sizeof *two);
    REQUIRE_NULL(UM_RAGGED(arena, float, 3, two), UM_ERROR_POINTER, "check the count");
}

static void round_trip(um_arena *arena, size_t count, size_t width, bool ragged) {
    char **rows = calloc(count, sizeof *rows);
    size_t *sizes = calloc(count, sizeof *sizes);
    REQUIRE(rows && sizes);
    for (size_t i = 0; i < count; i++) {
        sizes[i] = ragged ? i * 7 % width : width;
        rows[i] = sizes[i] ? malloc(sizes[i]) : NULL;
        fill(rows[i], sizes[i], i);
    }
    um_rows view = ragged ? UM_RAGGED_ROWS(rows, count, sizes) : UM_ROWS(rows, count, width);
    char **copy = um_import(arena, view);
    REQUIRE(copy && (um_row_lengths(arena, copy) != NULL) == ragged);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(holds(copy[i], sizes[i], i));
        fill(copy[i], sizes[i], i + 1);
    }
    view.table = copy;
    REQUIRE_OK(um_export(view, rows));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(holds(rows[i], sizes[i], i + 1));
        free(rows[i]);
    }
    free(rows);
    free(sizes);
    require_freed_whole(arena, copy);
}

static void malloced_rows_go_in_and_out(void) {
    um_arena *arena = test_arena(NULL);
    for (int ragged = 0; ragged < 2; ragged++) {
        round_trip(arena, 9, 5, ragged);
        round_trip(arena, 3000, 3000, ragged);
    }
    round_trip(arena, 1, 5 * MIB + 1, false);
}

static void a_refused_export_writes_nothing(void) {
    um_arena *arena = test_arena(NULL);
    int **m = UM_MATRIX(arena, int, 2, 1), kept = 7, *holed[] = {&kept, NULL};
    REQUIRE_FAILS(um_export(UM_ROWS(m, 2, 1), holed), UM_ERROR_POINTER, "row 1 of the destination");
    REQUIRE_FAILS(um_export(UM_ROWS(m, 3, 1), holed), UM_ERROR_POINTER, "check the count");
    REQUIRE_FAILS(um_export(UM_ROWS(m, 2, 1), NULL), UM_ERROR_ARGUMENT, "destination is NULL");
    REQUIRE_NULL(um_import(arena, UM_ROWS(holed, 2, 1)), UM_ERROR_POINTER, "row 1 of the source");
    REQUIRE_NULL(um_import(arena, UM_RAGGED_ROWS(m, 2, NULL)), UM_ERROR_ARGUMENT, "NULL lengths");
    REQUIRE(kept == 7);
}

static void offsets_go_in_and_out(void) {
    um_arena *arena = test_arena(NULL);
    const int values[ELEMENTS] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    int **r = um_import_offsets(arena, sizeof(int), ROWS, offsets, values), exported[ELEMENTS];
    REQUIRE(r && r[1][2] == 3 && r[5][0] == 9);
    size_t starts[ROWS + 1];
    um_rows view = UM_RAGGED_ROWS(r, ROWS, um_row_lengths(arena, r));
    REQUIRE_OK(um_export_offsets(view, starts, NULL));
    REQUIRE(memcmp(starts, offsets, sizeof offsets) == 0);
    REQUIRE_OK(um_export_offsets(view, starts, exported));
    REQUIRE(memcmp(exported, values, sizeof values) == 0);
    int **tail = um_import_offsets(arena, sizeof(int), 2, offsets + 4, values);
    REQUIRE(tail && tail[0][0] == 4 && tail[1][0] == 9);
    REQUIRE(um_import_offsets(arena, sizeof(int), 0, offsets, NULL));
    REQUIRE_NULL(um_import_offsets(arena, 4, 2, lengths, values), UM_ERROR_ARGUMENT, "offsets[2]");
    REQUIRE_NULL(um_import_offsets(arena, 4, 2, offsets, NULL), UM_ERROR_ARGUMENT, "values");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(matrix_rows_adjoin_and_are_zeroed),
                                 TEST(ragged_rows_may_be_empty_anywhere),
                                 TEST(lengths_may_be_in_device_memory),
                                 TEST(over_aligned_elements_stay_aligned),
                                 TEST(only_the_table_frees_an_array),
                                 TEST(deeper_arrays_index_their_flat_elements),
                                 TEST(strings_are_copied_like_argv),
                                 TEST(wrong_shapes_are_refused),
                                 TEST(malloced_rows_go_in_and_out),
                                 TEST(a_refused_export_writes_nothing),
                                 TEST(offsets_go_in_and_out)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
