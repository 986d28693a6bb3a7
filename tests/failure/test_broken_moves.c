/* Moves that fail part of the way, between two slabs among other places, and a crashed GPU. */
#include "faults.h"

#include "arena/arena.h"

#define PART (64 * KIB)

/* Two slabs, and a stream on which CUDA 13 can batch. */
typedef struct cargo {
    um_arena *arena;
    um_stream stream;
    char **rows;
} cargo;

static cargo load(um_direction direction) {
    cargo c = {.arena = um_arena_create(
                   &(um_arena_options){.memory = test_kind(), .direction = direction})};
    c.rows = UM_MATRIX(c.arena, char, 2, PART);
    REQUIRE(c.rows);
    c.rows[1] = um_malloc(c.arena, 2 * MIB);
    REQUIRE(c.rows[1] && stats_of(c.arena).slabs == 2);
    /* The move under test then carries changes, and not a first copy. */
    if (direction == UM_DIRECTION_CHANGES)
        REQUIRE(um_to_device(c.arena, NULL) == UM_OK && um_to_host(c.arena, NULL) == UM_OK);
    fill(c.rows[0], PART, 0);
    fill(c.rows[1], PART, 1);
    c.stream = stream_create(c.arena);
    return c;
}

static void increment(void *argument) {
    char **rows = argument;
    rows[0][0]++;
    rows[1][0]++;
}

static void run_kernel(const cargo *c) {
    REQUIRE(cuda_double_launch(increment, c->rows, c->stream) == cudaSuccess);
}

static bool is_after(const cargo *c, int kernels) {
    return c->rows[0][0] == 1 + kernels && holds(c->rows[0] + 1, PART - 1, 1) &&
           c->rows[1][0] == 2 + kernels && holds(c->rows[1] + 1, PART - 1, 2);
}

static void break_departure(const cargo *c, um_status status) {
    REQUIRE(stats_of(c->arena).on_device == (status == UM_OK));
    REQUIRE(status == UM_OK || (is_after(c, 0) && um_malloc(c->arena, 1)));
    REQUIRE_OK(um_to_device(c->arena, c->stream));
    run_kernel(c);
    REQUIRE(um_to_host(c->arena, c->stream) == UM_OK && is_after(c, 1));
}

static void break_output_departure(const cargo *c, um_status status) {
    REQUIRE(status == UM_OK || (!stats_of(c->arena).on_device && c->rows[0]));
    REQUIRE_OK(um_to_device(c->arena, c->stream));
    run_kernel(c);
    REQUIRE_OK(um_to_host(c->arena, c->stream));
    REQUIRE(c->rows[0][0] == 1 && c->rows[1][0] == 1 && all_bytes_are(c->rows[1] + 1, PART, 0));
}

/* The device keeps the data, so kernels may go on. */
static void break_return(const cargo *c, um_status status) {
    REQUIRE(stats_of(c->arena).on_device == (status != UM_OK));
    if (status != UM_OK)
        run_kernel(c);
    REQUIRE(um_to_host(c->arena, c->stream) == UM_OK && is_after(c, status == UM_OK ? 1 : 2));
}

static um_status reset(um_arena *arena, um_stream stream) {
    (void)stream;
    return um_arena_reset(arena);
}

static void break_reset(const cargo *c, um_status status) {
    if (status == UM_OK)
        REQUIRE(stats_of(c->arena).allocations == 0 && filled_block(c->arena, MIB, 0));
    else
        break_return(c, status);
}

static char *second_row; /* known to the host while the table is on the device */

static um_status start_return(um_arena *arena, um_stream stream) {
    um_status status = um_start_to_host(arena, stream);
    if (status == UM_OK && (status = um_to_host(arena, stream)) != UM_OK)
        REQUIRE_OK(um_to_device(arena, stream)); /* before kernels may write again */
    return status;
}

static um_status read_and_write_with(um_arena *arena, char *byte, um_stream stream) {
    UMI_TRY(um_read(arena, byte, second_row, 1, stream));
    return um_write(arena, second_row, byte, 1, stream);
}

static um_status read_and_write(um_arena *arena, um_stream stream) {
    return read_and_write_with(arena, &(char){0}, stream);
}

static um_status read_in_a_loop(um_arena *arena, um_stream stream) {
    for (int step = 0; step < 34; step++) /* long enough to be given a buffer */
        UMI_TRY(um_read(arena, &(char){0}, second_row, 1, stream));
    return UM_OK;
}

static um_status read_and_write_with_another_arena(um_arena *arena, um_stream stream) {
    um_arena *other = um_arena_create(&(um_arena_options){.memory = test_kind()});
    char *byte = other ? um_malloc(other, 1) : NULL;
    um_status status = byte ? read_and_write_with(arena, byte, stream) : um_error_status();
    um_arena_destroy(other);
    return status;
}

static um_status look(um_arena *arena, um_stream stream) {
    (void)stream;
    umi_use use = {0};
    return umi_use_end(&use, umi_use_arena(&use, arena, UMI_NEED_READABLE));
}

static um_status wait_twice(um_arena *arena, um_stream stream) {
    char byte = 0;
    UMI_TRY(um_wait(arena));
    UMI_TRY(read_and_write_with(arena, &byte, stream));
    return um_wait(arena);
}

/* A failure may leave the slabs half handed over, which repeating the move mends. */
static void break_visit(const cargo *c, um_status status) {
    REQUIRE(stats_of(c->arena).on_device);
    REQUIRE(status == UM_OK || um_to_device(c->arena, c->stream) == UM_OK);
    run_kernel(c);
    REQUIRE(um_to_host(c->arena, c->stream) == UM_OK && is_after(c, 2));
}

static void sweep(um_direction direction, um_status (*move)(um_arena *, um_stream),
                  void (*judge)(const cargo *, um_status)) {
    size_t blocks = host_blocks(), failures = 0;
    for (fault source = 0; source < FAULTS; source++)
        for (size_t nth = 1, fired = true; fired; nth++) {
            cargo c = load(direction);
            second_row = c.rows[1];
            if (move != um_to_device) {
                REQUIRE_OK(um_to_device(c.arena, c.stream));
                run_kernel(&c);
            }
            fault_arm(source, nth);
            um_status status = move(c.arena, c.stream);
            fired = fault_disarm(source);
            /* A call can do without its own advice, and has a second way to ask about a pointer. */
            REQUIRE(status == UM_OK ||
                    (fired && status == UM_ERROR_MEMORY && test_failed_with(status, "memory")));
            failures += status != UM_OK;
            judge(&c, status);
            um_arena_destroy(c.arena);
            stream_destroy(c.stream);
        }
    REQUIRE(failures > 2 && host_blocks() == blocks && checked_exit(0) == 0);
}

static void a_failed_departure_leaves_the_data_on_the_host(void) {
    sweep(UM_DIRECTION_BOTH, um_to_device, break_departure);
    sweep(UM_DIRECTION_OUTPUT, um_to_device, break_output_departure);
}

static void a_failed_return_or_reset_leaves_it_on_the_device(void) {
    sweep(UM_DIRECTION_BOTH, um_to_host, break_return);
    sweep(UM_DIRECTION_BOTH, start_return, break_return);
    sweep(UM_DIRECTION_BOTH, reset, break_reset);
}

static void a_failed_visit_leaves_it_there_too(void) {
    sweep(UM_DIRECTION_BOTH, read_and_write, break_visit);
    sweep(UM_DIRECTION_BOTH, read_and_write_with_another_arena, break_visit);
    sweep(UM_DIRECTION_BOTH, read_in_a_loop, break_visit);
    sweep(UM_DIRECTION_BOTH, wait_twice, break_visit);
    sweep(UM_DIRECTION_BOTH, look, break_visit);
}

static void a_failed_move_loses_no_change(void) {
    sweep(UM_DIRECTION_CHANGES, um_to_device, break_departure);
    sweep(UM_DIRECTION_CHANGES, um_to_host, break_return);
    sweep(UM_DIRECTION_CHANGES, start_return, break_return);
    sweep(UM_DIRECTION_CHANGES, reset, break_reset);
    sweep(UM_DIRECTION_CHANGES, read_and_write, break_visit);
    sweep(UM_DIRECTION_CHANGES, look, break_visit);
}

/* The first slab and the first move take all that this direction needs besides. */
static void a_failed_start_of_moving_changes_leaks_nothing(void) {
    const um_arena_options options = {.memory = test_kind(), .direction = UM_DIRECTION_CHANGES};
    const size_t blocks = host_blocks();
    for (fault source = 0; source < FAULTS; source++)
        for (size_t nth = 1, fired = true; fired; nth++) {
            um_arena *arena = um_arena_create(&options);
            fault_arm(source, nth);
            char *block = um_malloc(arena, PART);
            if (block)
                fill(block, PART, nth);
            const um_status status = block ? um_to_device(arena, NULL) : um_error_status();
            fired = fault_disarm(source);
            REQUIRE(status == UM_OK || (fired && status == UM_ERROR_MEMORY));
            REQUIRE_OK(um_to_device(arena, NULL));
            REQUIRE(!block || device_holds(arena, block, PART, nth, NULL));
            um_arena_destroy(arena);
        }
    REQUIRE(host_blocks() == blocks && checked_exit(0) == 0);
}

static void destroy_outlasts_one_failure(um_direction direction) {
    for (size_t nth = 1, fired = true; fired; nth++) {
        cargo c = load(direction);
        REQUIRE_OK(um_to_device(c.arena, c.stream));
        run_kernel(&c);
        fault_arm(CUDA_FAULT, nth);
        um_arena_destroy(c.arena);
        fired = fault_disarm(CUDA_FAULT);
        stream_destroy(c.stream);
        REQUIRE(checked_exit(0) == 0);
    }
}

static void destroy_outlasts_any_one_failure(void) {
    destroy_outlasts_one_failure(UM_DIRECTION_BOTH);
    destroy_outlasts_one_failure(UM_DIRECTION_CHANGES);
}

static void a_sticky_error_asks_for_a_restart(void) {
    size_t blocks = host_blocks();
    cargo away = load(UM_DIRECTION_BOTH), home = load(UM_DIRECTION_BOTH);
    REQUIRE_OK(um_to_device(away.arena, away.stream));
    cuda_double_raise_sticky(cudaErrorIllegalAddress);
    REQUIRE_FAILS(um_to_host(away.arena, away.stream), UM_ERROR_CUDA, "restarted");
    REQUIRE_FAILS(um_arena_reset(away.arena), UM_ERROR_CUDA, "restarted");
    REQUIRE_NULL(um_malloc(home.arena, 8 * MIB), UM_ERROR_CUDA, "restarted");
    REQUIRE_FAILS(um_to_device(home.arena, home.stream), UM_ERROR_CUDA, "restarted");
    REQUIRE(is_after(&home, 0) && !stats_of(home.arena).on_device);
    um_arena *rescue = um_arena_create(&(um_arena_options){.memory = UM_MEMORY_HOST});
    REQUIRE(um_import(rescue, UM_ROWS(home.rows, 2, PART)));
    um_arena_destroy(rescue);
    um_arena_destroy(away.arena);
    um_arena_destroy(home.arena);
    REQUIRE(host_blocks() == blocks && cuda_double_violations() == 0);
    int concurrent = 0;
    cudaDeviceGetAttribute(&concurrent, cudaDevAttrConcurrentManagedAccess, 0);
    cuda_double_reset(concurrent ? CUDA_DOUBLE_DISCRETE : CUDA_DOUBLE_NO_CONCURRENT);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_failed_departure_leaves_the_data_on_the_host),
                                 TEST(a_failed_return_or_reset_leaves_it_on_the_device),
                                 TEST(a_failed_visit_leaves_it_there_too),
                                 TEST(a_failed_move_loses_no_change),
                                 TEST(a_failed_start_of_moving_changes_leaks_nothing),
                                 TEST(destroy_outlasts_any_one_failure),
                                 TEST(a_sticky_error_asks_for_a_restart)};
    return checked_exit(test_gpu_kinds(argc, argv, tests, COUNT_OF(tests)));
}
