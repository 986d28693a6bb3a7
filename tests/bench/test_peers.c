#include "../../bench/peers/managed.h"
#include "arenas.h"

enum { ROWS = 5, WIDTH = 22 };

static void add_one(void *argument) {
    float **rows = argument;
    for (size_t i = 0; i < ROWS; i++)
        for (size_t j = 0; j < WIDTH; j++)
            rows[i][j] += 1;
}

static void launch(float **shared, size_t count, size_t width) {
    REQUIRE(count == ROWS && width == WIDTH);
    cuda_double_fail_nth(0);
    REQUIRE(cuda_double_launch(add_one, shared, NULL) == cudaSuccess);
}

/* Fails each of the trip's allocations in turn, and then none. */
static void try_trip(cudaError_t (*travel)(managed_trip), size_t allocations) {
    float values[ROWS][WIDTH], *rows[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        rows[i] = values[i];
        for (size_t j = 0; j < WIDTH; j++)
            values[i][j] = (float)(i * WIDTH + j);
    }
    managed_trip trip = {rows, ROWS, WIDTH, launch};
    for (size_t nth = 1; nth <= allocations; nth++) {
        cuda_double_fail_nth(nth);
        REQUIRE(travel(trip) == cudaErrorMemoryAllocation);
        REQUIRE(cuda_double_outstanding().total == 0);
    }
    size_t calls = cuda_double_calls(NULL), managed = cuda_double_calls("cudaMallocManaged");
    REQUIRE(travel(trip) == cudaSuccess);
    REQUIRE(cuda_double_calls("cudaMallocManaged") - managed == allocations);
    /* With a free for each, the launch and the wait, that leaves no call for a hint. */
    REQUIRE(cuda_double_calls(NULL) - calls <= 2 * allocations + 2);
    for (size_t i = 0; i < ROWS; i++)
        for (size_t j = 0; j < WIDTH; j++)
            REQUIRE(values[i][j] == (float)(i * WIDTH + j + 1));
}

static void the_unhinted_trip_allocates_once(void) {
    try_trip(trip_unhinted_managed, 1);
}

static void the_other_allocates_for_each_row(void) {
    try_trip(trip_per_row_managed, 1 + ROWS);
}

int main(void) {
    static const CU_TestInfo tests[] = {TEST(the_unhinted_trip_allocates_once),
                                        TEST(the_other_allocates_for_each_row)};
    return checked_exit(test_once(tests, COUNT_OF(tests)));
}
