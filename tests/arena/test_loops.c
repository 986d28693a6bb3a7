/* Reaching into an arena that stays where it is, returns that do not wait, and trimming. */
#include "arenas.h"

#define LARGE (5 * MIB)

static bool reads_as(um_arena *arena, const void *from, size_t bytes, size_t seed,
                     um_stream stream) {
    char *seen = calloc(1, bytes);
    bool same =
        seen && um_read(arena, seen, from, bytes, stream) == UM_OK && holds(seen, bytes, seed);
    free(seen);
    return same;
}

static void write_pattern(um_arena *arena, void *to, size_t bytes, size_t seed, um_stream stream) {
    char *source = malloc(bytes);
    REQUIRE(source);
    fill(source, bytes, seed);
    um_status status = um_write(arena, to, source, bytes, stream);
    fill(source, bytes, seed + 1);
    free(source);
    REQUIRE_OK(status);
}

static size_t crossing(size_t bytes) {
    return test_kind() == UM_MEMORY_MANAGED || test_kind() == UM_MEMORY_MIRRORED ? bytes : 0;
}

static void both_calls_work_on_either_side(void) {
    for (um_direction direction = 0; direction <= UM_DIRECTION_CHANGES; direction++) {
        um_arena *arena = ARENA(.direction = direction);
        um_stream stream = stream_create(arena);
        char *small = filled_block(arena, 100, 0), *large = filled_block(arena, LARGE, 0);
        if (direction == UM_DIRECTION_OUTPUT)
            fill(large, LARGE, 1);
        else
            write_pattern(arena, large, LARGE, 1, stream);
        REQUIRE(holds(large, LARGE, 1) && reads_as(arena, large + 7, 9, 8, stream));
        REQUIRE(!stats_of(arena).on_device && um_to_device(arena, stream) == UM_OK);
        uint64_t sent = stats_of(arena).bytes_to_device;
        write_pattern(arena, small + 36, 64, 2, stream);
        write_pattern(arena, large + MIB, LARGE - MIB, 3, stream);
        REQUIRE(device_holds(arena, small + 36, 64, 2, stream));
        REQUIRE(reads_as(arena, large + MIB, LARGE - MIB, 3, stream));
        um_arena_stats stats = stats_of(arena);
        REQUIRE(stats.on_device && stats.bytes_to_device == sent + crossing(64 + LARGE - MIB));
        REQUIRE(stats.bytes_to_host == crossing(LARGE - MIB));
        REQUIRE_OK(um_to_host(arena, stream));
        REQUIRE(holds(small + 36, 64, 2) && holds(large + MIB, LARGE - MIB, 3));
        REQUIRE(direction == UM_DIRECTION_OUTPUT ? all_bytes_are(large, MIB, 0)
                                                 : holds(large, MIB, 1));
        stream_destroy(stream);
    }
}

static void the_library_writes_nothing_that_a_move_would_zero(void) {
    um_arena *output = ARENA(.direction = UM_DIRECTION_OUTPUT), *other = test_arena(NULL);
    char *source = filled_block(other, 8, 1), **m = UM_MATRIX(output, char, 1, 8);
    size_t *offsets = um_calloc(output, 2, sizeof *offsets), own_offsets[2];
    const um_rows rows = UM_FLAT_ROWS(source, 1, 8);
    const um_status wrong = UM_ERROR_ARGUMENT;
    REQUIRE_FAILS(um_write(output, m[0], source, 8, NULL), wrong, "output-only");
    REQUIRE_FAILS(um_read(other, m[0], source, 8, NULL), wrong, "output-only");
    REQUIRE_FAILS(um_export(rows, m), wrong, "output-only");
    REQUIRE_FAILS(um_export_offsets(rows, own_offsets, m[0]), wrong, "output-only");
    REQUIRE_FAILS(um_export_offsets(rows, offsets, NULL), wrong, "output-only");
    REQUIRE_NULL(um_import(output, rows), wrong, "output-only");
    REQUIRE_NULL(um_strings(output, 1, (const char *[]){"text"}), wrong, "output-only");
    REQUIRE(all_bytes_are(m[0], 8, 0) && offsets[1] == 0);
    REQUIRE_OK(um_write(output, m, m, sizeof *m, NULL)); /* a row table is sent */
}

/* More streams than have a buffer, and more bytes than a buffer holds, with nothing waiting. */
static void every_source_is_free_on_return(void) {
    enum { STREAMS = 11, WRITES = 660, BYTES = 5000 };
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, WRITES * BYTES, 0), source[BYTES];
    um_stream streams[STREAMS];
    for (size_t i = 0; i < STREAMS; i++)
        streams[i] = stream_create(arena);
    REQUIRE_OK(um_to_device(arena, streams[0]));
    for (size_t i = 0; i < WRITES; i++) {
        fill(source, BYTES, i);
        REQUIRE_OK(um_write(arena, block + i * BYTES, source, BYTES, streams[i % STREAMS]));
    }
    REQUIRE_OK(um_to_host(arena, streams[0]));
    for (size_t i = 0; i < WRITES; i++)
        REQUIRE(holds(block + i * BYTES, BYTES, i));
    for (size_t i = 0; i < STREAMS; i++)
        stream_destroy(streams[i]);
}

#if UMNEST_CUDA
static void fail_a_launch(void) {
#ifdef TEST_ON_DOUBLE
    cuda_double_fail_named("cuda_double_launch", cudaErrorInvalidConfiguration);
    REQUIRE(cuda_double_launch(free, NULL, NULL) != cudaSuccess);
#else
    const dim3 one = {1, 1, 1};
    REQUIRE(cudaLaunchKernel(NULL, one, one, NULL, 0, NULL) != cudaSuccess);
#endif
}
#endif

static void a_failed_launch_fails_a_read_and_the_return(void) {
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 100, 1), byte = 0;
    if (um_arena_device(arena) < 0)
        return;
#if UMNEST_CUDA
    REQUIRE(cudaSetDevice(um_arena_device(arena)) == cudaSuccess);
    REQUIRE_OK(um_to_device(arena, NULL));
    fail_a_launch();
    REQUIRE_FAILS(um_read(arena, &byte, block, 1, NULL), UM_ERROR_CUDA, "launch");
    REQUIRE_FAILS(um_wait(arena), UM_ERROR_CUDA, "launch");
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_CUDA, "cudaGetLastError");
    REQUIRE(!stats_of(arena).on_device && holds(block, 100, 1));
    /* That error is older than this move, and the next one is collected. */
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(cudaGetLastError() != cudaSuccess && um_to_device(arena, NULL) == UM_OK);
    fail_a_launch();
    REQUIRE(cudaGetLastError() != cudaSuccess && um_to_host(arena, NULL) == UM_OK);
#endif
    REQUIRE_OK(um_read(arena, &byte, block, 1, NULL));
}

static void after_a_wait_any_stream_may_use_the_arena(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena), foreign = stream_create(arena);
    char *block = filled_block(arena, LARGE, 1);
    REQUIRE(um_wait(arena) == UM_OK && !stats_of(arena).on_device);
    REQUIRE(um_to_device(arena, stream) == UM_OK && um_wait(arena) == UM_OK);
    REQUIRE(stats_of(arena).on_device && device_holds(arena, block, LARGE, 1, foreign));
    write_pattern(arena, block, 64, 2, stream);
    REQUIRE(um_wait(arena) == UM_OK && device_holds(arena, block, 64, 2, foreign));
    REQUIRE(um_start_to_host(arena, stream) == UM_OK && um_wait(arena) == UM_OK);
    device_set(arena, block, 7, LARGE, foreign);
    REQUIRE(um_to_host(arena, stream) == UM_OK && all_bytes_are(block, LARGE, 7));
    REQUIRE_FAILS(um_wait(NULL), UM_ERROR_ARGUMENT, "arena is NULL");
    stream_destroy(foreign);
    stream_destroy(stream);
}

static void both_keep_the_streams_order(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena);
    char *block = filled_block(arena, LARGE, 0), seen[8];
    REQUIRE_OK(um_to_device(arena, stream));
    for (int step = 1; step < 4; step++) {
        device_set(arena, block, step, LARGE, stream);
        write_pattern(arena, block, 64, (size_t)step, stream);
        REQUIRE(reads_as(arena, block, 64, (size_t)step, stream));
        device_set(arena, block, -step, LARGE, stream);
        REQUIRE_OK(um_read(arena, seen, block + LARGE - 8, 8, stream));
        REQUIRE(all_bytes_are(seen, 8, 256 - step));
    }
    stream_destroy(stream);
}

static void another_stream_follows_the_move_and_is_waited_for(void) {
    for (um_direction direction = 0; direction <= UM_DIRECTION_INPUT; direction++) {
        um_arena *arena = ARENA(.direction = direction);
        um_stream mover = stream_create(arena), other = stream_create(arena);
        char *block = filled_block(arena, LARGE, 1);
        REQUIRE(um_to_device(arena, mover) == UM_OK && reads_as(arena, block, LARGE, 1, other));
        REQUIRE(um_to_host(arena, mover) == UM_OK && um_to_device(arena, mover) == UM_OK);
        write_pattern(arena, block, 100, 2, other);
        REQUIRE(um_to_host(arena, mover) == UM_OK && holds(block, 100, 2));
        stream_destroy(mover);
        stream_destroy(other);
    }
}

/* CUDA reads page-locked memory only when the copy runs. */
static void a_source_in_another_arena_is_free_on_return(void) {
    um_arena *arena = test_arena(NULL);
    um_memory kind = test_kind() == UM_MEMORY_HOST ? UM_MEMORY_HOST : UM_MEMORY_PINNED;
    char *block = filled_block(arena, MIB, 0),
         *source = filled_block(ARENA(.memory = kind), MIB, 1);
    REQUIRE(um_to_device(arena, NULL) == UM_OK &&
            um_write(arena, block, source, MIB, NULL) == UM_OK);
    fill(source, MIB, 2);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && holds(block, MIB, 1));
}

static void wrong_ranges_are_refused_with_nothing_written(void) {
    um_arena *arena = test_arena(NULL), *other = ARENA(.name = "other");
    char *block = filled_block(arena, 100, 1), *freed = filled_block(arena, 100, 1);
    char *foreign = filled_block(other, 50, 2), buffer[200] = {0};
    const um_status wrong = UM_ERROR_POINTER;
    REQUIRE_OK(um_free(arena, freed));
    for (int side = 0; side < 2; side++) {
        REQUIRE_FAILS(um_write(arena, block, buffer, 101, NULL), wrong, "leave an allocation");
        REQUIRE_FAILS(um_read(arena, buffer, block + 99, 2, NULL), wrong, "offset 99");
        REQUIRE_FAILS(um_read(arena, buffer, block + 104, 1, NULL), wrong, "offset 104");
        REQUIRE_FAILS(um_read(arena, buffer, freed, 1, NULL), wrong, "freed");
        REQUIRE_FAILS(um_write(arena, foreign, buffer, 1, NULL), wrong, "\"other\"");
        REQUIRE_FAILS(um_read(arena, block, buffer, 1, NULL), wrong, "did not come from");
        REQUIRE_FAILS(um_read(arena, foreign, block, 51, NULL), wrong, "`to` needs 51");
        REQUIRE_FAILS(um_read(arena, NULL, block, 1, NULL), UM_ERROR_ARGUMENT, "`to` is NULL");
        REQUIRE_FAILS(um_write(arena, block, buffer, (size_t)-1, NULL), UM_ERROR_ARGUMENT,
                      "negative");
        REQUIRE_FAILS(um_write(NULL, block, buffer, 1, NULL), UM_ERROR_ARGUMENT, "arena is NULL");
        REQUIRE(um_read(arena, NULL, NULL, 0, NULL) == UM_OK &&
                um_write(arena, NULL, NULL, 0, NULL) == UM_OK);
        REQUIRE_OK(um_to_device(arena, NULL));
    }
    REQUIRE_FAILS(um_read(arena, block + 1, block, 1, NULL), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE(um_to_host(arena, NULL) == UM_OK && holds(block, 100, 1) && holds(foreign, 50, 2));
    REQUIRE(all_bytes_are(buffer, sizeof buffer, 0));
}

/* Such a loop earns a buffer of its own part of the way through. */
static void many_small_reads_each_see_their_step(void) {
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 2 * 4096, 0), seen[4096 + 1];
    REQUIRE_OK(um_to_device(arena, NULL));
    for (int step = 0; step < 100; step++) {
        const size_t bytes = step % 3 ? (size_t)step : sizeof seen - (size_t)step % 2;
        device_set(arena, block + step, step, bytes, NULL);
        REQUIRE_OK(um_read(arena, seen, block + step, bytes, NULL));
        REQUIRE(all_bytes_are(seen, bytes, step));
    }
}

static void a_started_return_is_ended_without_copying_again(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena);
    char *block = filled_block(arena, LARGE, 1), seen = 0;
    REQUIRE(um_start_to_host(arena, stream) == UM_OK && um_to_device(arena, stream) == UM_OK);
    device_set(arena, block, 7, LARGE, stream);
    REQUIRE(um_start_to_host(arena, stream) == UM_OK && um_start_to_host(arena, stream) == UM_OK);
#ifdef TEST_ON_DOUBLE
    REQUIRE(!stream || cuda_double_stream_pending(stream));
#endif
    um_arena_stats started = stats_of(arena);
    /* A managed arena may leave all of it to um_to_host. */
    REQUIRE(started.on_device && (started.bytes_to_host == started.bytes_to_device ||
                                  (test_kind() == UM_MEMORY_MANAGED && !started.bytes_to_host)));
    REQUIRE_NULL(um_malloc(arena, 1), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE(um_read(arena, &seen, block, 1, stream) == UM_OK && seen == 7);
    REQUIRE(um_to_host(arena, stream) == UM_OK && all_bytes_are(block, LARGE, 7));
    REQUIRE(stats_of(arena).bytes_to_host == started.bytes_to_device + crossing(1));
    stream_destroy(stream);
}

static void work_after_a_started_return_is_not_lost(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena), other = stream_create(arena);
    char *block = filled_block(arena, LARGE, 1);
    REQUIRE(um_to_device(arena, stream) == UM_OK && um_start_to_host(arena, stream) == UM_OK);
    write_pattern(arena, block, 100, 2, stream);
    REQUIRE(um_to_host(arena, stream) == UM_OK && holds(block, 100, 2));
    REQUIRE(um_to_device(arena, stream) == UM_OK && um_start_to_host(arena, stream) == UM_OK);
    REQUIRE_OK(um_to_device(arena, other));
    device_set(arena, block, 3, LARGE, other);
    REQUIRE(um_start_to_host(arena, stream) == UM_OK && um_to_host(arena, stream) == UM_OK);
    REQUIRE(all_bytes_are(block, LARGE, 3));
    REQUIRE(um_to_device(arena, stream) == UM_OK && um_start_to_host(arena, stream) == UM_OK);
    REQUIRE(um_arena_reset(arena) == UM_OK && filled_block(arena, LARGE, 4));
    stream_destroy(stream);
    stream_destroy(other);
}

static void trimming_gives_back_empty_slabs_on_either_side(void) {
    for (int on_device = 0; on_device < 2; on_device++) {
        um_arena *arena = ARENA(.reserve = 2 * MIB);
        static void *blocks[6000];
        char *kept = filled_block(arena, 3 * MIB, 1);
        size_t needed = stats_of(arena).slab_bytes;
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            REQUIRE((blocks[i] = um_malloc(arena, 1 + i % 3000)));
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            REQUIRE_OK(um_free(arena, blocks[i]));
        REQUIRE(stats_of(arena).slab_bytes > needed);
        REQUIRE(!on_device || um_to_device(arena, NULL) == UM_OK);
        REQUIRE(um_arena_trim(arena) == UM_OK && umi_arena_verify(arena) == UM_OK);
        REQUIRE(stats_of(arena).slab_bytes == needed && stats_of(arena).on_device == on_device);
        REQUIRE(um_to_host(arena, NULL) == UM_OK && holds(kept, 3 * MIB, 1));
        REQUIRE(um_arena_reset(arena) == UM_OK && um_arena_trim(arena) == UM_OK);
        REQUIRE(stats_of(arena).slab_bytes == 2 * MIB);
    }
    REQUIRE_FAILS(um_arena_trim(NULL), UM_ERROR_ARGUMENT, "arena is NULL");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(both_calls_work_on_either_side),
                                 TEST(the_library_writes_nothing_that_a_move_would_zero),
                                 TEST(every_source_is_free_on_return),
                                 TEST(a_failed_launch_fails_a_read_and_the_return),
                                 TEST(after_a_wait_any_stream_may_use_the_arena),
                                 TEST(both_keep_the_streams_order),
                                 TEST(another_stream_follows_the_move_and_is_waited_for),
                                 TEST(a_source_in_another_arena_is_free_on_return),
                                 TEST(wrong_ranges_are_refused_with_nothing_written),
                                 TEST(many_small_reads_each_see_their_step),
                                 TEST(a_started_return_is_ended_without_copying_again),
                                 TEST(work_after_a_started_return_is_not_lost),
                                 TEST(trimming_gives_back_empty_slabs_on_either_side)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
