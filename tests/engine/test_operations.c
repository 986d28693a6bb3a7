/* Reductions, positions and scans on random rows in every view. The CPU is held against plain
 * loops, and the kind under test against the CPU, bit for bit. */
#include "../counting/at_once.h"
#include "views.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { REDUCTIONS = 3 };

typedef struct outcome {
    um_type type;
    fixture in, scanned;
    void *reduced[REDUCTIONS];
    int64_t *positions[REDUCTIONS];
} outcome;

static bool is_real(um_type type) {
    return type == UM_TYPE_FLOAT || type == UM_TYPE_DOUBLE;
}

static um_type result_type(um_type type, um_reduction reduction) {
    return type == UM_TYPE_INT32 && reduction == UM_REDUCE_SUM ? UM_TYPE_INT64 : type;
}

static outcome make_job(um_arena *arena, row_lengths lengths, uint64_t seed) {
    test_seed(seed);
    outcome got = {.type = numeric_types[test_below(COUNT_OF(numeric_types))]};
    const size_t size = size_of_type(got.type);
    got.in = lay_out_rows(arena, random_layout(lengths), got.type, size, lengths);
    got.scanned = lay_out_rows(arena, random_layout(lengths), got.type, size, lengths);
    fill_rows(&got.in, test_below(2) ? 3 : INT32_MAX, 7);
    for (um_reduction r = UM_REDUCE_SUM; r <= UM_REDUCE_MAX; r++) {
        got.reduced[r] = um_calloc(arena, lengths.count, sizeof(int64_t));
        got.positions[r] = um_calloc(arena, lengths.count, sizeof(int64_t));
        REQUIRE(got.reduced[r] && got.positions[r]);
        memset(got.reduced[r], 0x55, lengths.count * sizeof(int64_t));
        memset(got.positions[r], 0x55, lengths.count * sizeof(int64_t));
    }
    return got;
}

static um_status make_calls(const void *jobs, size_t caller, um_stream stream) {
    const outcome *job = (const outcome *)jobs + caller;
    um_status status = um_scan_rows(job->scanned.view, job->in.view, stream);
    for (um_reduction r = UM_REDUCE_SUM; r <= UM_REDUCE_MAX && status == UM_OK; r++) {
        status = um_reduce_rows(job->in.view, r, job->reduced[r], stream);
        if (status == UM_OK && r != UM_REDUCE_SUM)
            status = um_locate_rows(job->in.view, r, job->positions[r], stream);
    }
    return status;
}

static outcome run_all(um_arena *arena, row_lengths lengths, uint64_t seed) {
    REQUIRE_OK(um_arena_reset(arena));
    outcome got = make_job(arena, lengths, seed);
    REQUIRE_OK(make_calls(&got, 0, NULL));
    REQUIRE_OK(um_to_host(arena, NULL));
    return got;
}

static void require_same_as_cpu(const outcome *got, um_arena *cpu, row_lengths lengths,
                                uint64_t seed) {
    outcome expected = run_all(cpu, lengths, seed);
    const size_t bytes = lengths.count * sizeof(int64_t);
    for (um_reduction r = UM_REDUCE_SUM; r <= UM_REDUCE_MAX; r++) {
        REQUIRE(memcmp(got->reduced[r], expected.reduced[r], bytes) == 0);
        REQUIRE(memcmp(got->positions[r], expected.positions[r], bytes) == 0);
    }
    REQUIRE(same_rows(&got->scanned, &expected.scanned));
}

static bool row_is_right(const outcome *got, size_t row) {
    const um_type type = got->type;
    const long double error = 64 * (type == UM_TYPE_FLOAT ? FLT_EPSILON : DBL_EPSILON);
    const void *in = got->in.rows[row];
    long double sum = 0, size = 0;
    size_t least = 0, most = 0;
    bool right = true;
    for (size_t j = 0; j < got->in.lengths[row]; j++) {
        long double value = number_at(type, in, j);
        sum += value;
        size += is_real(type) ? fabsl(value) : 0;
        least = value < number_at(type, in, least) ? j : least;
        most = value > number_at(type, in, most) ? j : most;
        long double wrapped = type == UM_TYPE_INT32 ? (int32_t)(uint32_t)(int64_t)sum : sum;
        right &= fabsl(number_at(type, got->scanned.rows[row], j) - wrapped) <= error * size;
    }
    long double total = number_at(result_type(type, UM_REDUCE_SUM), got->reduced[0], row);
    right &= fabsl(total - sum) <= error * size;
    for (um_reduction r = UM_REDUCE_MIN; r <= UM_REDUCE_MAX; r++) {
        size_t at = r == UM_REDUCE_MIN ? least : most;
        right &= got->in.lengths[row]
                     ? got->positions[r][row] == (int64_t)at &&
                           number_at(type, got->reduced[r], row) == number_at(type, in, at)
                     : got->positions[r][row] == -1;
    }
    return right;
}

static void require_right(um_arena *tested, um_arena *cpu, row_lengths lengths) {
    const uint64_t seed = test_random();
    outcome got = run_all(tested, lengths, seed);
    if (test_kind() == UM_MEMORY_HOST) {
        for (size_t row = 0; row < lengths.count; row++)
            REQUIRE(row_is_right(&got, row));
    } else {
        require_same_as_cpu(&got, cpu, lengths, seed);
    }
    REQUIRE_OK(um_scan_rows(got.in.view, got.in.view, NULL));
    REQUIRE_OK(um_to_host(tested, NULL));
    REQUIRE(same_rows(&got.in, &got.scanned));
    require_guards_intact(&got.in);
    require_guards_intact(&got.scanned);
}

static void random_rows_in_every_view(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    for (size_t i = 0; i < random_cases(120); i++)
        require_right(tested, cpu, random_lengths((size_t)8 << i % 16));
}

static void a_little_of_every_method(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    require_right(tested, cpu, even_lengths(300, 2));
    require_right(tested, cpu, even_lengths(70, 22));
    require_right(tested, cpu, lengths_of_every_size());
}

static void every_short_length(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    for (size_t width = 0; width < 140; width++)
        require_right(tested, cpu, even_lengths(70, width));
}

/* With this many rows a warp owns several batches. */
static void millions_of_tiny_rows(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    require_right(tested, cpu, even_lengths(4100001, 1));
    for (size_t i = 0; i < random_cases(2); i++)
        require_right(tested, cpu, random_lengths(3000000));
}

/* So long that its pieces are longer than the shortest. */
static void one_huge_row(void) {
    require_right(test_arena(NULL), host_arena(), even_lengths(1, 17000001));
}

static void threads_and_streams_at_once(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    for (size_t round = 0; round < random_cases(6); round++) {
        const row_lengths lengths = random_lengths(300000);
        const uint64_t seed = test_random();
        outcome jobs[CALLERS];
        REQUIRE_OK(um_arena_reset(tested));
        for (size_t i = 0; i < CALLERS; i++)
            jobs[i] = make_job(tested, lengths, seed + i);
        call_at_once(make_calls, jobs);
        REQUIRE_OK(um_to_host(tested, NULL));
        for (size_t i = 0; i < CALLERS; i++)
            require_same_as_cpu(&jobs[i], cpu, lengths, seed + i);
    }
}

static void the_first_nan_or_zero_is_located(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t width = 4; width < 200000; width *= 3) {
        double **m = UM_MATRIX(arena, double, 3, width);
        int64_t *at = um_calloc(arena, 6, sizeof *at);
        REQUIRE(m && at);
        m[0][0] = -INFINITY;
        m[0][width / 2] = m[0][width - 1] = NAN;
        m[1][1] = -0.0;
        for (size_t j = 0; j < width; j++)
            m[2][j] = INFINITY;
        REQUIRE_OK(um_locate_rows(UM_ROWS(m, 3, width), UM_REDUCE_MIN, at, NULL));
        REQUIRE_OK(um_locate_rows(UM_ROWS(m, 3, width), UM_REDUCE_MAX, at + 3, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        const int64_t nan = (int64_t)width / 2, expected[] = {nan, 0, 0, nan, 0, 0};
        REQUIRE(memcmp(at, expected, sizeof expected) == 0);
    }
}

/* The arena is on the device, so the library cannot see the offsets and refuse them. */
static void bad_offsets_reach_nothing_outside_the_values(void) {
    enum { VALUES = 300000, ROWS = 64, MARGIN = 1000 };
    um_arena *arena = test_arena(NULL);
    for (size_t round = 0; round < 8; round++) {
        REQUIRE_OK(um_arena_reset(arena));
        int32_t *before = um_calloc(arena, VALUES, 4), *values = um_calloc(arena, VALUES, 4);
        int32_t *after = um_calloc(arena, VALUES, 4), *offsets = um_calloc(arena, ROWS + 1, 4);
        int64_t *sums = um_calloc(arena, ROWS + MARGIN, sizeof *sums);
        REQUIRE(before && values && after && offsets && sums);
        for (size_t i = 0; i < VALUES; i++)
            values[i] = 1;
        for (size_t i = 0; i <= ROWS; i++)
            offsets[i] = (int32_t)test_below(3 * VALUES) - VALUES;
        const um_rows rows = UM_OFFSET_ROWS(values, ROWS, offsets);
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE_OK(um_reduce_rows(rows, UM_REDUCE_SUM, sums, NULL));
        REQUIRE_OK(um_scan_rows(rows, rows, NULL));
        REQUIRE_OK(um_to_host(arena, NULL));
        for (size_t i = 0; i < ROWS + MARGIN; i++)
            REQUIRE(sums[i] >= 0 && sums[i] <= (i < ROWS ? VALUES : 0));
        for (size_t i = 0; i < VALUES; i++)
            REQUIRE(before[i] == 0 && after[i] == 0);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_little_of_every_method),
        TEST(random_rows_in_every_view),
        TEST(every_short_length),
        TEST(millions_of_tiny_rows),
        TEST(one_huge_row),
        TEST(threads_and_streams_at_once),
        TEST(the_first_nan_or_zero_is_located),
        TEST(bad_offsets_reach_nothing_outside_the_values),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
