/* um_count_runs on random rows in every view. The CPU is held against the runs from which the rows
 * were made, and the kind under test against the CPU, byte for byte. */
#include "../engine/views.h"
#include "at_once.h"

#include <math.h>
#include <string.h>
#include <umnest/detail/layout.h>

enum { UNTOUCHED = 0x7b };

/* An output: flat and laid out as the input is, or scattered behind a table. */
typedef struct output {
    char *flat;
    fixture table;
} output;

typedef struct job {
    um_type type;
    fixture in;
    output values, counts;
    size_t *runs, *made_runs;
} job;

static output make_output(um_arena *arena, const fixture *in, size_t size) {
    if (um_has_table_(&in->view) || test_below(3) == 0)
        return (output){
            .table = scatter_rows(arena, UM_TYPE_OTHER, size, in->view.count, in->lengths, 0)};
    const size_t in_size = in->view.element_size, skew = test_below(4);
    fixture made = *in;
    made.pool_bytes = (in->pool_bytes / in_size + skew) * size;
    made.pool = um_malloc(arena, made.pool_bytes);
    made.rows = um_calloc(arena, in->view.count, sizeof *made.rows);
    REQUIRE(made.pool && made.rows);
    memset(made.pool, UNTOUCHED, made.pool_bytes);
    made.view.element_size = (uint32_t)size;
    char *flat = made.pool + skew * size;
    for (size_t i = 0; i < in->view.count; i++)
        made.rows[i] = flat + (size_t)(in->rows[i] - (const char *)in->view.table) / in_size * size;
    return (output){flat, made};
}

/* The elements of a run may differ in their bits: NaNs by their signs, and zeros too. Integers
 * differ from the last run's in their highest bits alone. */
static void set_element(um_type type, void *row, size_t index, size_t run, bool flip) {
    const double reals[] = {0.0, NAN, flip ? -1.5 : 1.5};
    if (type == UM_TYPE_FLOAT)
        ((float *)row)[index] = (float)(flip ? -reals[run % 3] : reals[run % 3]);
    else if (type == UM_TYPE_DOUBLE)
        ((double *)row)[index] = flip ? -reals[run % 3] : reals[run % 3];
    else if (type == UM_TYPE_INT32)
        ((uint32_t *)row)[index] = (uint32_t)(run % 3) << 30;
    else
        ((uint64_t *)row)[index] = (uint64_t)(run % 3) << 62;
}

/* The last run of a row has the value of the next row's first, so that a count that strays across
 * the boundary shows. */
static void fill_with_runs(const job *made) {
    static const size_t mean_runs[] = {1, 2, 4, 40, 3000, SIZE_MAX};
    const size_t mean_run = mean_runs[test_below(COUNT_OF(mean_runs))];
    for (size_t i = 0, run = 0; i < made->in.view.count; i++) {
        const size_t first_run = run;
        for (size_t j = 0; j < made->in.lengths[i]; j++) {
            const uint64_t random = test_random();
            run += j > 0 && random % mean_run == 0;
            set_element(made->type, made->in.rows[i], j, run, random >> 63);
        }
        made->made_runs[i] = made->in.lengths[i] ? run - first_run + 1 : 0;
    }
}

static job make_job(um_arena *arena, row_lengths lengths, uint64_t seed) {
    test_seed(seed);
    job made = {.type = numeric_types[test_below(COUNT_OF(numeric_types))],
                .runs = um_calloc(arena, lengths.count, sizeof(size_t)),
                .made_runs = um_calloc(arena, lengths.count, sizeof(size_t))};
    REQUIRE(made.runs && made.made_runs);
    memset(made.runs, UNTOUCHED, lengths.count * sizeof(size_t));
    const size_t size = size_of_type(made.type);
    made.in = lay_out_rows(arena, random_layout(lengths), made.type, size, lengths);
    made.values = make_output(arena, &made.in, size);
    made.counts = make_output(arena, &made.in, sizeof(size_t));
    fill_with_runs(&made);
    return made;
}

/* The type of each output tells the call whether it is flat. */
#define COUNT_INTO(values)                                                                         \
    (work->counts.flat                                                                             \
         ? um_count_runs(work->in.view, values, (size_t *)work->counts.flat, work->runs, stream)   \
         : um_count_runs(work->in.view, values, (size_t **)work->counts.table.rows, work->runs,    \
                         stream))
#define COUNT_AS(T)                                                                                \
    (work->values.flat ? COUNT_INTO((T *)work->values.flat)                                        \
                       : COUNT_INTO((T **)work->values.table.rows))

static um_status count(const void *jobs, size_t number, um_stream stream) {
    const job *work = (const job *)jobs + number;
    if (work->type == UM_TYPE_FLOAT)
        return COUNT_AS(float);
    if (work->type == UM_TYPE_DOUBLE)
        return COUNT_AS(double);
    return work->type == UM_TYPE_INT32 ? COUNT_AS(int32_t) : COUNT_AS(int64_t);
}

static bool same_number(long double a, long double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Each run must end where the elements change, and have the bits of its last. */
static bool row_is_right(const job *done, size_t row) {
    const size_t size = size_of_type(done->type), length = done->in.lengths[row];
    const size_t *counts = (const size_t *)done->counts.table.rows[row];
    const char *in = done->in.rows[row], *values = done->values.table.rows[row];
    bool right = done->runs[row] == done->made_runs[row];
    size_t end = 0;
    for (size_t run = 0; right && run < done->runs[row]; run++) {
        end += counts[run];
        right = counts[run] > 0 && end <= length &&
                memcmp(values + run * size, in + (end - 1) * size, size) == 0 &&
                (end == length ||
                 !same_number(number_at(done->type, in, end - 1), number_at(done->type, in, end)));
    }
    return right && end == length;
}

static bool same_output(const output *a, const output *b) {
    return memcmp(a->table.pool, b->table.pool, a->table.pool_bytes) == 0;
}

static void require_right(const job *done, um_arena *cpu, row_lengths lengths, uint64_t seed) {
    if (test_kind() == UM_MEMORY_HOST) {
        for (size_t row = 0; row < lengths.count; row++)
            REQUIRE(row_is_right(done, row));
        require_guards_intact(&done->values.table);
        require_guards_intact(&done->counts.table);
        return;
    }
    REQUIRE_OK(um_arena_reset(cpu));
    const job expected = make_job(cpu, lengths, seed);
    REQUIRE_OK(count(&expected, 0, NULL));
    REQUIRE_OK(um_to_host(cpu, NULL));
    REQUIRE(memcmp(done->runs, expected.runs, lengths.count * sizeof(size_t)) == 0);
    REQUIRE(same_output(&done->values, &expected.values));
    REQUIRE(same_output(&done->counts, &expected.counts));
}

static void try_rows(um_arena *tested, um_arena *cpu, row_lengths lengths) {
    const uint64_t seed = test_random();
    REQUIRE_OK(um_arena_reset(tested));
    const job work = make_job(tested, lengths, seed);
    REQUIRE_OK(count(&work, 0, NULL));
    REQUIRE_OK(um_to_host(tested, NULL));
    require_right(&work, cpu, lengths, seed);
}

static void random_rows_in_every_view(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    for (size_t i = 0; i < random_cases(200); i++)
        try_rows(tested, cpu, random_lengths((size_t)8 << i % 16));
}

static void a_little_of_every_method(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    try_rows(tested, cpu, even_lengths(300, 2));
    try_rows(tested, cpu, lengths_of_every_size());
}

static void lengths_where_the_work_is_cut(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    for (size_t width = 0; width < 140; width++)
        try_rows(tested, cpu, even_lengths(70, width));
    for (size_t edge = 256; edge <= 65536; edge *= 2)
        for (size_t width = edge - 1; width <= edge + 1; width++)
            try_rows(tested, cpu, even_lengths(3, width));
}

static void millions_of_tiny_rows(void) {
    try_rows(test_arena(NULL), host_arena(), even_lengths(2100001, 2));
}

static void one_huge_row(void) {
    try_rows(test_arena(NULL), host_arena(), even_lengths(1, 17000001));
}

static void threads_and_streams_at_once(void) {
    um_arena *tested = test_arena(NULL), *cpu = host_arena();
    for (size_t round = 0; round < random_cases(6); round++) {
        const row_lengths lengths = random_lengths(150000);
        const uint64_t seed = test_random();
        job jobs[CALLERS];
        REQUIRE_OK(um_arena_reset(tested));
        for (size_t i = 0; i < CALLERS; i++)
            jobs[i] = make_job(tested, lengths, seed + i);
        call_at_once(count, jobs);
        REQUIRE_OK(um_to_host(tested, NULL));
        for (size_t i = 0; i < CALLERS; i++)
            require_right(&jobs[i], cpu, lengths, seed + i);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_little_of_every_method),
        TEST(random_rows_in_every_view),
        TEST(lengths_where_the_work_is_cut),
        TEST(millions_of_tiny_rows),
        TEST(one_huge_row),
        TEST(threads_and_streams_at_once),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
