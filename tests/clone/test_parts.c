/* um_clone_find, and the pulls and pushes of parts, with the arena on each side. */
#include "structures.h"

#ifdef TEST_ON_DOUBLE
#include "cuda_double.h"
#endif

typedef struct scene {
    um_arena *arena;
    ragged *original, *clone;
    void *elsewhere; /* in the arena */
} scene;

/* Runs a test with the arena on the host, and then with another on the device. */
static void on_each_side(void (*test)(scene)) {
    for (int on_device = 0; on_device < 2; on_device++) {
        scene s = {test_arena(NULL), make_ragged(20), NULL, NULL};
        s.elsewhere = um_malloc(s.arena, 8);
        s.clone = checked_clone(s.arena, s.original, 1, sizeof(ragged), ragged_shape, NULL);
        REQUIRE(!on_device || um_to_device(s.arena, NULL) == UM_OK);
        test(s);
        REQUIRE(stats_of(s.arena).on_device == on_device);
        REQUIRE_OK(um_check(s.clone, 1, sizeof(ragged), ragged_shape, NULL));
        REQUIRE_OK(um_to_host(s.arena, NULL));
    }
}

static void *found(scene s, const void *original) {
    void *address = um_clone_find(s.arena, s.clone, original);
    REQUIRE(address);
    return address;
}

static void find(scene s) {
    float *row = s.original->rows[19];
    REQUIRE(found(s, s.original) == s.clone && found(s, &s.original->rows) == &s.clone->rows);
    REQUIRE(found(s, row) == peek(s.arena, found(s, &s.original->rows[19])));
    REQUIRE(found(s, (char *)row + 15) == (char *)found(s, row) + 15);
    const void *outside[] = {row + 4, (char *)row - 1, NULL, s.clone, &s};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        REQUIRE_NULL(um_clone_find(s.arena, s.clone, outside[i]), UM_ERROR_POINTER, "in none");
    REQUIRE_NULL(um_clone_find(s.arena, row, row), UM_ERROR_POINTER, "did not come from");
    REQUIRE_NULL(um_clone_find(NULL, s.clone, row), UM_ERROR_ARGUMENT, "arena is NULL");
}

static void copy_values(scene s) {
    float *row = s.original->rows[4], seen[4];
    row[0] = row[1] = row[2] = row[3] = -1;
    REQUIRE_OK(um_clone_push_part(s.arena, s.clone, row + 1, 2 * sizeof *row, NULL));
    row[1] = -2; /* which the push must not see */
    REQUIRE_OK(um_read(s.arena, seen, found(s, row), sizeof seen, NULL));
    REQUIRE(seen[0] == 400 && seen[1] == -1 && seen[2] == -1 && seen[3] == 403);
    REQUIRE_OK(um_clone_pull_part(s.arena, s.clone, row, 2 * sizeof *row, NULL));
    REQUIRE(row[0] == 400 && row[1] == -1 && row[3] == -1);
    REQUIRE_OK(um_clone_pull_part(s.arena, s.clone, NULL, 0, NULL));
}

static void translate_pointers(scene s) {
    float **rows = s.original->rows, *four = rows[4], *nine = rows[9], *fourteen = rows[14];
    rows[4] = nine;
    rows[5] = NULL;
    rows[9] = four;
    REQUIRE_OK(um_clone_push_part(s.arena, s.clone, rows + 3, 3 * sizeof *rows, NULL));
    REQUIRE(peek(s.arena, found(s, rows + 4)) == found(s, nine));
    REQUIRE(peek(s.arena, found(s, rows + 9)) == found(s, nine));
    REQUIRE(!peek(s.arena, found(s, rows + 5)));
    poke(s.arena, found(s, rows + 4), found(s, fourteen));
    REQUIRE_OK(um_clone_pull_part(s.arena, s.clone, rows + 4, sizeof *rows, NULL));
    REQUIRE(rows[4] == fourteen && rows[9] == four);
    s.original->count = 10;
    REQUIRE_OK(um_clone_push_part(s.arena, s.clone, s.original, sizeof(ragged), NULL));
    s.original->count = 15;
    REQUIRE_OK(um_clone_pull_part(s.arena, s.clone, s.original, sizeof(ragged), NULL));
    REQUIRE(s.original->count == 10 && s.original->rows == rows);
}

static void refuse_stray_pointers(scene s) {
    float **rows = s.original->rows, *sixteen = rows[16], *original = rows[17];
    const char *words = "[0].rows[17] now leads outside the structure";
    rows[16] = NULL;
    rows[17] = ordinary(2, sizeof(float));
    REQUIRE(um_clone_push_part(s.arena, s.clone, rows, 20 * sizeof *rows, NULL) != UM_OK);
    REQUIRE(error_starts(UM_ERROR_POINTER, words) && peek(s.arena, found(s, rows + 16)));
    REQUIRE(um_clone_pull_part(s.arena, s.clone, rows, 20 * sizeof *rows, NULL) != UM_OK);
    REQUIRE(error_starts(UM_ERROR_POINTER, words) && !rows[16] && rows[17] != original);
    rows[17] = original;
    rows[16] = rows[1];
    rows[1] = sixteen;
    poke(s.arena, found(s, rows + 17), s.elsewhere);
    REQUIRE(um_clone_pull_part(s.arena, s.clone, rows, 20 * sizeof *rows, NULL) != UM_OK);
    REQUIRE(error_starts(UM_ERROR_POINTER, words) && rows[1] == sixteen);
    REQUIRE(um_clone_pull_part(s.arena, s.clone, rows, 17 * sizeof *rows, NULL) == UM_OK);
    REQUIRE(rows[16] == sixteen);
    REQUIRE_OK(um_clone_push_part(s.arena, s.clone, rows + 17, sizeof *rows, NULL));
}

static void refuse_bad_ranges(scene s) {
    float *row = s.original->rows[4];
    char *table = (char *)s.original->rows;
    row[0] = -1;
    REQUIRE_FAILS(um_clone_pull_part(s.arena, s.clone, row, 17, NULL), UM_ERROR_POINTER,
                  "past the end");
    REQUIRE_FAILS(um_clone_push_part(s.arena, s.clone, row, SIZE_MAX, NULL), UM_ERROR_POINTER,
                  "past the end");
    REQUIRE_FAILS(um_clone_push_part(s.arena, s.clone, NULL, 4, NULL), UM_ERROR_POINTER, "in none");
    REQUIRE_FAILS(um_clone_push_part(s.arena, s.clone, found(s, row), 4, NULL), UM_ERROR_POINTER,
                  "not in the clone");
    REQUIRE_FAILS(um_clone_pull_part(s.arena, s.clone, table + 4, 12, NULL), UM_ERROR_POINTER,
                  "[0].rows[0] is a pointer that the part cuts");
    REQUIRE_FAILS(um_clone_push_part(s.arena, s.clone, table, 12, NULL), UM_ERROR_POINTER,
                  "[0].rows[1] is a pointer that the part cuts");
    REQUIRE(row[0] == -1);
}

static void any_address_in_an_original_is_found(void) {
    on_each_side(find);
}

static void only_the_bytes_named_are_copied(void) {
    on_each_side(copy_values);
}

static void pointers_in_a_part_are_translated(void) {
    on_each_side(translate_pointers);
}

static void stray_pointer_changes_neither_side(void) {
    on_each_side(refuse_stray_pointers);
}

static void part_must_lie_in_one_original(void) {
    on_each_side(refuse_bad_ranges);
}

static void dropping_shape(um_walk *walk, const void *object, const void *context) {
    UM_DROP(walk, ((const span *)object)->values);
    (void)context;
}

static void each_side_keeps_its_dropped_field(void) {
    um_arena *arena = test_arena(&(um_arena_options){.direction = UM_DIRECTION_INPUT});
    double on_host = 0, *in_arena = um_malloc(arena, sizeof *in_arena);
    span s = {1, &on_host}, *clone = checked_clone(arena, &s, 1, sizeof s, dropping_shape, NULL);
    REQUIRE_OK(um_to_device(arena, NULL));
    poke(arena, &clone->values, in_arena);
    s.count = 2;
    REQUIRE_OK(um_clone_push_part(arena, clone, &s, sizeof s, NULL));
    REQUIRE(um_clone_pull_part(arena, clone, &s, sizeof s, NULL) == UM_OK && s.values == &on_host);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && clone->count == 2 && clone->values == in_arena);
    REQUIRE(um_clone_push(arena, clone) == UM_OK && clone->values == in_arena);
}

#ifdef TEST_ON_DOUBLE
static void add_one(void *values) {
    ++*(double *)values;
}

static void steps_keep_stream_order_and_move_only_their_parts(void) {
    enum { VALUES = 100000, STEPS = 5 };
    um_arena *arena = test_arena(NULL);
    if (um_arena_device(arena) < 0)
        return;
    span s = {VALUES, ordinary(VALUES, sizeof(double))};
    span *clone = checked_clone(arena, &s, 1, sizeof s, span_shape, NULL);
    cudaStream_t stream = NULL;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(um_to_device(arena, stream) == UM_OK && cudaStreamSynchronize(stream) == cudaSuccess);
    cuda_double_traffic before = cuda_double_moved();
    for (int step = 1; step <= STEPS; step++) {
        s.values[0] += 10;
        REQUIRE_OK(um_clone_push_part(arena, clone, s.values, 64, stream));
        REQUIRE(cuda_double_launch(add_one, um_clone_find(arena, clone, s.values), stream) == 0);
        REQUIRE_OK(um_clone_pull_part(arena, clone, s.values, 8, stream));
        REQUIRE(s.values[0] == 11 * step);
    }
    cuda_double_traffic after = cuda_double_moved();
    REQUIRE(after.copied_to_device - before.copied_to_device <= STEPS * 64);
    REQUIRE(after.copied_to_host - before.copied_to_host <= STEPS * 8);
    REQUIRE(after.prefetched_to_device == before.prefetched_to_device);
    REQUIRE(after.prefetched_to_host == before.prefetched_to_host);
    REQUIRE(um_to_host(arena, stream) == UM_OK && cudaStreamDestroy(stream) == cudaSuccess);
    REQUIRE(cuda_double_violations() == 0);
}
#endif

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(any_address_in_an_original_is_found),
        TEST(only_the_bytes_named_are_copied),
        TEST(pointers_in_a_part_are_translated),
        TEST(stray_pointer_changes_neither_side),
        TEST(part_must_lie_in_one_original),
        TEST(each_side_keeps_its_dropped_field),
#ifdef TEST_ON_DOUBLE
        TEST(steps_keep_stream_order_and_move_only_their_parts),
#endif
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
