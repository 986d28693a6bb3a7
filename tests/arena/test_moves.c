/* um_to_device and um_to_host, seen from both sides. */
#include "arenas.h"

#define LARGE (5 * MIB)

static bool copies(void) {
    return test_kind() == UM_MEMORY_MANAGED || test_kind() == UM_MEMORY_MIRRORED;
}

static void every_level_goes_there_and_back(void) {
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 100, 1000), *large = filled_block(arena, LARGE, 1);
    REQUIRE(m && stats_of(arena).slabs > 1);
    char *row = m[99], *seen = NULL;
    for (int round = 1; round < 4; round++) {
        fill(row, 1000, (size_t)round);
        fill(large, LARGE, (size_t)round);
        REQUIRE_OK(um_to_device(arena, NULL));
        device_read(arena, &seen, m + 99, sizeof seen, NULL);
        REQUIRE(seen == row && device_holds(arena, row, 1000, (size_t)round, NULL));
        REQUIRE(device_holds(arena, large, LARGE, (size_t)round, NULL));
        device_set(arena, row, round, 1000, NULL);
        device_set(arena, large, round, LARGE, NULL);
        REQUIRE_OK(um_to_host(arena, NULL));
        REQUIRE(all_bytes_are(m[99], 1000, round) && all_bytes_are(large, LARGE, round));
    }
}

static void only_used_bytes_move(void) {
    um_arena *arena = ARENA(.reserve = 16 * MIB);
    for (int round = 0; round < 2; round++) {
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE(stats_of(arena).on_device);
        REQUIRE_OK(um_to_host(arena, NULL));
        size_t expected = round && copies() ? MIB : 0;
        um_arena_stats stats = stats_of(arena);
        REQUIRE(stats.bytes_to_device == expected && stats.bytes_to_host == expected);
        filled_block(arena, MIB, 0);
    }
}

static void a_repeated_move_never_overwrites_newer_data(void) {
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, LARGE, 1);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(holds(block, LARGE, 1));
    REQUIRE_OK(um_to_device(arena, NULL));
    device_set(arena, block, 7, LARGE, NULL);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(all_bytes_are(block, LARGE, 7));
    fill(block, LARGE, 2);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(holds(block, LARGE, 2));
}

static void every_stream_sees_the_data_and_is_waited_for(void) {
    um_arena *arena = test_arena(NULL);
    um_stream a = stream_create(arena), b = stream_create(arena);
    char *block = filled_block(arena, LARGE, 1);
    const um_stream orders[][3] = {{a, a, a}, {a, b, a}, {a, b, b}, {a, a, NULL}, {NULL, b, a}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        fill(block, LARGE, i);
        REQUIRE_OK(um_to_device(arena, orders[i][0]));
        REQUIRE_OK(um_to_device(arena, orders[i][1]));
        REQUIRE(device_holds(arena, block, LARGE, i, orders[i][1]));
        device_set(arena, block, 3, MIB, orders[i][0]);
        device_set(arena, block + MIB, 3, LARGE - MIB, orders[i][1]);
        REQUIRE_OK(um_to_host(arena, orders[i][2]));
        REQUIRE(all_bytes_are(block, LARGE, 3));
    }
    stream_destroy(a);
    stream_destroy(b);
}

static void an_input_arena_brings_nothing_back(void) {
    um_arena *arena = ARENA(.direction = UM_DIRECTION_INPUT);
    char *block = filled_block(arena, LARGE, 0);
    for (size_t round = 0; round < 2; round++) {
        fill(block, LARGE, round);
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE(device_holds(arena, block, LARGE, round, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        REQUIRE(holds(block, LARGE, round) && stats_of(arena).bytes_to_host == 0);
    }
}

static void an_output_arena_sends_only_its_structure(void) {
    um_arena *arena = ARENA(.direction = UM_DIRECTION_OUTPUT);
    char *small = filled_block(arena, 100, 1), **m = UM_MATRIX(arena, char, 5, MIB);
    char *later = filled_block(arena, 30000, 1);
    const int original = 42, *clone = um_clone(arena, &original, 1, sizeof original, NULL, NULL);
    REQUIRE(m && clone);
    char *values = m[0];
    um_stream streams[] = {NULL, stream_create(arena)};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        fill(values, LARGE, 1);
        REQUIRE_OK(um_to_device(arena, streams[i]));
        device_set(arena, values, 9, MIB, streams[i]);
        REQUIRE_OK(um_to_device(arena, streams[i]));
        REQUIRE_OK(um_to_host(arena, streams[i]));
        REQUIRE(m[4] == values + 4 * MIB && *clone == 42);
        REQUIRE(all_bytes_are(m[0], MIB, 9) && all_bytes_are(m[1], 4 * MIB, 0));
        REQUIRE(all_bytes_are(small, 100, 0) && all_bytes_are(later, 30000, 0));
    }
    REQUIRE(stats_of(arena).bytes_to_device < MIB);
    stream_destroy(streams[1]);
}

static void host_calls_are_refused_between_the_moves(void) {
    um_arena *arena = ARENA(.name = "away"), *home = test_arena(NULL);
    const size_t two[] = {1, 2};
    int **r = UM_RAGGED(arena, int, 2, two), row[2] = {0}, *rows[] = {row, row};
    void *block = filled_block(arena, 64, 1);
    REQUIRE_OK(um_to_device(arena, NULL));
    const size_t *own = um_row_lengths(arena, r);
    REQUIRE(own);
    const um_status away = UM_ERROR_ON_DEVICE;
    const char *words = "call um_to_host";
    REQUIRE_NULL(um_malloc(arena, 1), away, "\"away\"");
    REQUIRE_NULL(um_calloc(arena, 1, 1), away, words);
    REQUIRE_NULL(um_aligned_alloc(arena, 64, 1), away, words);
    REQUIRE_NULL(um_realloc(arena, block, 1), away, words);
    REQUIRE_FAILS(um_free(arena, block), away, words);
    REQUIRE_NULL(UM_MATRIX(arena, int, 1, 1), away, words);
    REQUIRE_NULL(UM_RAGGED(arena, int, 2, two), away, words);
    REQUIRE_NULL(UM_RAGGED(home, int, 2, own), away, words);
    REQUIRE_NULL(um_ndarray(arena, 4, 2, two), away, words);
    REQUIRE_NULL(um_strings(arena, 0, NULL), away, words);
    REQUIRE_NULL(um_import(arena, UM_ROWS(rows, 2, 2)), away, words);
    REQUIRE_NULL(um_import(home, UM_RAGGED_ROWS(r, 2, own)), away, words);
    REQUIRE_NULL(um_import_offsets(arena, 4, 1, two, row), away, words);
    REQUIRE_FAILS(um_export(UM_RAGGED_ROWS(r, 2, two), rows), away, words);
    REQUIRE_FAILS(um_export(UM_RAGGED_ROWS(rows, 2, two), r), away, words);
    REQUIRE_NULL(um_clone(arena, row, 2, sizeof *row, NULL, NULL), away, words);
    REQUIRE_OK(um_check(block, 1, 64, NULL, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(holds(block, 64, 1) && um_malloc(arena, 1));
}

static void reset_and_destroy_wait_for_the_device(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena);
    for (size_t round = 0; round < 3; round++) {
        REQUIRE_OK(um_arena_reset(arena));
        char *block = filled_block(arena, LARGE, round);
        REQUIRE_OK(um_to_device(arena, stream));
        REQUIRE(device_holds(arena, block, LARGE, round, stream));
        device_set(arena, block, 1, LARGE, stream);
    }
    stream_destroy(stream);
}

static void hints_are_honoured_or_counted(void) {
    um_arena *arena = test_arena(NULL);
    char **m = UM_MATRIX(arena, char, 10, 10000);
    REQUIRE(m);
    fill(m[0], 100000, 1);
    const um_place gpu = um_at(UM_PLACE_DEFAULT, 0);
    uint64_t before = stats_of(arena).ignored_hints;
    for (um_advice advice = UM_ADVICE_READ_MOSTLY; advice <= UM_ADVICE_ACCESSED_BY; advice++) {
        REQUIRE_OK(um_advise(arena, m[0], 100000, advice, gpu));
        REQUIRE_OK(um_unadvise(arena, NULL, 0, advice, gpu));
    }
    REQUIRE_OK(um_prefetch_rows(arena, UM_ROWS(m, 10, 10000), 2, 5, gpu, NULL));
    REQUIRE_OK(um_prefetch(arena, m[0], 100000, um_at(UM_PLACE_HOST, 0), NULL));
    REQUIRE_FAILS(um_prefetch(arena, m[0], 100001, gpu, NULL), UM_ERROR_ARGUMENT, "allocation");
    REQUIRE_OK(um_to_host(arena, NULL));
    um_arena_stats stats = stats_of(arena);
    REQUIRE(stats.ignored_hints == before ? test_kind() == UM_MEMORY_MANAGED
                                          : stats.ignored_hints == before + 8 && stats.why_ignored);
    REQUIRE(holds(m[0], 100000, 1));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(every_level_goes_there_and_back),
                                 TEST(only_used_bytes_move),
                                 TEST(a_repeated_move_never_overwrites_newer_data),
                                 TEST(every_stream_sees_the_data_and_is_waited_for),
                                 TEST(an_input_arena_brings_nothing_back),
                                 TEST(an_output_arena_sends_only_its_structure),
                                 TEST(host_calls_are_refused_between_the_moves),
                                 TEST(reset_and_destroy_wait_for_the_device),
                                 TEST(hints_are_honoured_or_counted)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
