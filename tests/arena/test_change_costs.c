/* The bytes that a mirrored arena moves for its changes, by its own statistics. */
#include "arenas.h"

#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define SIZE (16 * MIB)

static um_arena *arena;
static char *blocks[3]; /* each in a slab of its own */

static uint64_t departure(void) {
    const uint64_t before = stats_of(arena).bytes_to_device;
    REQUIRE_OK(um_to_device(arena, NULL));
    return stats_of(arena).bytes_to_device - before;
}

static uint64_t return_trip(void) {
    const uint64_t before = stats_of(arena).bytes_to_host;
    REQUIRE_OK(um_to_host(arena, NULL));
    return stats_of(arena).bytes_to_host - before;
}

/* False if the test is skipped. */
static bool start(void) {
    arena = ARENA(.memory = UM_MEMORY_MIRRORED, .direction = UM_DIRECTION_CHANGES);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = filled_block(arena, SIZE, i);
    REQUIRE(stats_of(arena).slabs > 1 && departure() == COUNT_OF(blocks) * SIZE);
    REQUIRE(return_trip() == 0);
    const char *why = stats_of(arena).why_ignored;
    if (why && strstr(why, "userfaultfd"))
        test_skip(why);
    return !why || !strstr(why, "userfaultfd");
}

static void a_move_costs_what_changed(void) {
    if (!start())
        return;
    REQUIRE(departure() == 0 && return_trip() == 0);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        memset(blocks[i] + (i + 1) * PAGE - 1, 0, 2);
    REQUIRE(holds(blocks[0] + 2 * PAGE, SIZE - 2 * PAGE, 2 * PAGE)); /* reading changes nothing */
    REQUIRE(departure() == COUNT_OF(blocks) * 2 * PAGE);
    device_set(arena, blocks[0] + MIB - 1, 0, 2, NULL);
    device_set(arena, blocks[2] + MIB, 0, 3 * MIB, NULL);
    REQUIRE_OK(um_start_to_host(arena, NULL));
    REQUIRE(return_trip() == 2 * 512 + 3 * MIB);
#ifdef TEST_ON_DOUBLE
    REQUIRE(cuda_double_moved().copied_to_host >= stats_of(arena).bytes_to_host);
#else /* the double's kernels write with the CPU, which counts as the host's work */
    REQUIRE(departure() == 0);
#endif
}

static void tracking_resumes_once_the_host_calms_down(void) {
    if (!start())
        return;
    for (size_t round = 0; round < 4; round++) {
        fill(blocks[1], SIZE, round);
        REQUIRE(departure() == SIZE && return_trip() == 0);
    }
    REQUIRE(departure() <= SIZE && return_trip() == 0);
    blocks[1][MIB]++;
    REQUIRE(departure() == PAGE);
}

static void free_memory_waits_until_it_is_used(void) {
    if (!start())
        return;
    fill(blocks[1], SIZE, 7);
    REQUIRE(um_free(arena, blocks[1]) == UM_OK && departure() == 0 && return_trip() == 0);
    REQUIRE(um_malloc(arena, SIZE) == blocks[1] && departure() == SIZE);
}

static void a_prefetch_marks_a_range_for_the_next_move(void) {
    if (!start())
        return;
    const uint64_t ignored = stats_of(arena).ignored_hints;
    REQUIRE_OK(um_prefetch(arena, blocks[2] + PAGE + 1, PAGE, um_at(UM_PLACE_DEFAULT, 0), NULL));
    REQUIRE(stats_of(arena).ignored_hints == ignored && departure() == 2 * PAGE);
}

/* The child has the tracker's files too, and outlives the moves and a slab. */
static void tracking_goes_on_beside_a_forked_child(void) {
    int ends[2];
    if (!start())
        return;
    REQUIRE(pipe(ends) == 0);
    const pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    fill(blocks[0] + MIB, PAGE, 9);
    const uint64_t sent = departure();
    const bool is_seen = device_holds(arena, blocks[0] + MIB, PAGE, 9, NULL);
    REQUIRE(return_trip() == 0 && um_free(arena, blocks[2]) == UM_OK);
    REQUIRE_OK(um_arena_trim(arena));
    close(ends[1]);
    close(ends[0]);
    REQUIRE(waitpid(child, NULL, 0) == child && sent == PAGE && is_seen);
}

int main(void) {
    const CU_TestInfo tests[] = {
        TEST(a_move_costs_what_changed), TEST(tracking_resumes_once_the_host_calms_down),
        TEST(free_memory_waits_until_it_is_used), TEST(a_prefetch_marks_a_range_for_the_next_move),
        TEST(tracking_goes_on_beside_a_forked_child)};
    char *arguments[] = {"change_costs", "mirrored"};
    return checked_exit(test_gpu_kinds(2, arguments, tests, COUNT_OF(tests)));
}
