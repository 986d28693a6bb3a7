/* Every reduction, position and scan of one set of rows, which costs more to make than they do. */
#include "jobs.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool is_real(um_type type) {
    return type == UM_TYPE_FLOAT || type == UM_TYPE_DOUBLE;
}

/* What an exact sum becomes in an integer type. The sums here all fit in 64 bits. */
static long double wrapped(um_type type, long double sum) {
    if (size_of_type(type) == 8 || is_real(type))
        return sum;
    const uint32_t bits = (uint32_t)(int64_t)sum;
    return number_at(type, &bits, 0);
}

static um_status make_calls(const job *self, um_stream stream) {
    um_status status = um_scan_rows(self->reduce.scanned.view, self->reduce.in.view, stream);
    for (um_reduction r = UM_REDUCE_SUM; r <= UM_REDUCE_MAX && status == UM_OK; r++) {
        status = um_reduce_rows(self->reduce.in.view, r, self->reduce.reduced[r], stream);
        if (status == UM_OK && r != UM_REDUCE_SUM)
            status = um_locate_rows(self->reduce.in.view, r, self->reduce.positions[r], stream);
    }
    return status;
}

static bool row_is_right(const job *got, size_t row) {
    const um_type type = got->type;
    const long double error = 64 * (type == UM_TYPE_FLOAT ? FLT_EPSILON : DBL_EPSILON);
    const void *in = got->reduce.in.rows[row];
    long double sum = 0, size = 0;
    size_t least = 0, most = 0;
    bool right = true;
    for (size_t j = 0; j < got->reduce.in.lengths[row]; j++) {
        long double value = number_at(type, in, j);
        sum += value;
        size += is_real(type) ? fabsl(value) : 0;
        least = value < number_at(type, in, least) ? j : least;
        most = value > number_at(type, in, most) ? j : most;
        right &= fabsl(number_at(type, got->reduce.scanned.rows[row], j) - wrapped(type, sum)) <=
                 error * size;
    }
    long double total = number_at(result_type(type, UM_REDUCE_SUM), got->reduce.reduced[0], row);
    right &= fabsl(total - sum) <= error * size;
    for (um_reduction r = UM_REDUCE_MIN; r <= UM_REDUCE_MAX; r++) {
        size_t at = r == UM_REDUCE_MIN ? least : most;
        right &= got->reduce.in.lengths[row]
                     ? got->reduce.positions[r][row] == (int64_t)at &&
                           number_at(type, got->reduce.reduced[r], row) == number_at(type, in, at)
                     : got->reduce.positions[r][row] == -1;
    }
    return right;
}

static void check(const job *got) {
    for (size_t row = 0; test_kind() == UM_MEMORY_HOST && row < got->reduce.in.view.count; row++)
        REQUIRE(row_is_right(got, row));
    REQUIRE_OK(um_scan_rows(got->reduce.in.view, got->reduce.in.view, NULL));
    REQUIRE_OK(um_to_host(got->arena, NULL));
    REQUIRE(same_rows(&got->reduce.in, &got->reduce.scanned));
    require_guards_intact(&got->reduce.in);
    require_guards_intact(&got->reduce.scanned);
}

job reduce_job(um_arena *arena, const job_shape *shape) {
    const row_lengths lengths = shape->lengths;
    job got = {.run = make_calls,
               .check = check,
               .type = numeric_types[test_below(COUNT_OF(numeric_types))]};
    const size_t size = size_of_type(got.type);
    got.reduce.in = lay_out_rows(arena, random_layout(lengths), got.type, size, lengths);
    got.reduce.scanned = lay_out_rows(arena, random_layout(lengths), got.type, size, lengths);
    fill_rows(&got.reduce.in, test_below(2) ? 3 : INT32_MAX, 7);
    for (um_reduction r = UM_REDUCE_SUM; r <= UM_REDUCE_MAX; r++) {
        got.reduce.reduced[r] = um_calloc(arena, lengths.count, sizeof(int64_t));
        got.reduce.positions[r] = um_calloc(arena, lengths.count, sizeof(int64_t));
        REQUIRE(got.reduce.reduced[r] && got.reduce.positions[r]);
        memset(got.reduce.reduced[r], 0x55, lengths.count * sizeof(int64_t));
        memset(got.reduce.positions[r], 0x55, lengths.count * sizeof(int64_t));
        add_output(&got, got.reduce.reduced[r], lengths.count * sizeof(int64_t));
        add_output(&got, got.reduce.positions[r], lengths.count * sizeof(int64_t));
    }
    add_output(&got, got.reduce.scanned.pool, got.reduce.scanned.pool_bytes);
    return got;
}
