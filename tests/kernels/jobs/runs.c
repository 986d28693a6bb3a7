/* um_count_runs, on rows that are made from known runs. */
#include "jobs.h"

#include <math.h>
#include <string.h>
#include <umnest/detail/layout.h>

enum { UNTOUCHED = 0x7b };

typedef struct run_output output;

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
    const ptrdiff_t before = (in->pool - (const char *)in->view.table) / (ptrdiff_t)in_size;
    char *flat = made.pool + skew * size - (before > 0) * size;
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
    else if (size_of_type(type) == 4)
        ((uint32_t *)row)[index] = (uint32_t)(run % 3) << 30;
    else
        ((uint64_t *)row)[index] = (uint64_t)(run % 3) << 62;
}

/* The last run of a row has the value of the next row's first, so that a count that strays across
 * the boundary shows. */
static void fill_with_runs(const job *made) {
    static const size_t mean_runs[] = {1, 2, 4, 40, 3000, SIZE_MAX};
    const size_t mean_run = mean_runs[test_below(COUNT_OF(mean_runs))];
    for (size_t i = 0, run = 0; i < made->runs.in.view.count; i++) {
        const size_t first_run = run;
        for (size_t j = 0; j < made->runs.in.lengths[i]; j++) {
            const uint64_t random = test_random();
            run += j > 0 && random % mean_run == 0;
            set_element(made->type, made->runs.in.rows[i], j, run, random >> 63);
        }
        made->runs.made_runs[i] = made->runs.in.lengths[i] ? run - first_run + 1 : 0;
    }
}

/* The type of each output tells the call whether it is flat. */
#define COUNT_INTO(values)                                                                         \
    (work->runs.counts.flat                                                                        \
         ? um_count_runs(work->runs.in.view, values, (size_t *)work->runs.counts.flat,             \
                         work->runs.runs, stream)                                                  \
         : um_count_runs(work->runs.in.view, values, (size_t **)work->runs.counts.table.rows,      \
                         work->runs.runs, stream))
#define COUNT_AS(T)                                                                                \
    (work->runs.values.flat ? COUNT_INTO((T *)work->runs.values.flat)                              \
                            : COUNT_INTO((T **)work->runs.values.table.rows))

static um_status count(const job *work, um_stream stream) {
    if (work->type == UM_TYPE_FLOAT)
        return COUNT_AS(float);
    if (work->type == UM_TYPE_DOUBLE)
        return COUNT_AS(double);
    return size_of_type(work->type) == 4 ? COUNT_AS(int32_t) : COUNT_AS(int64_t);
}

static bool same_number(long double a, long double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Each run must end where the elements change, and have the bits of its last. */
static bool row_is_right(const job *done, size_t row) {
    const size_t size = size_of_type(done->type), length = done->runs.in.lengths[row];
    const size_t *counts = (const size_t *)done->runs.counts.table.rows[row];
    const char *in = done->runs.in.rows[row], *values = done->runs.values.table.rows[row];
    bool right = done->runs.runs[row] == done->runs.made_runs[row];
    size_t end = 0;
    for (size_t run = 0; right && run < done->runs.runs[row]; run++) {
        end += counts[run];
        right = counts[run] > 0 && end <= length &&
                memcmp(values + run * size, in + (end - 1) * size, size) == 0 &&
                (end == length ||
                 !same_number(number_at(done->type, in, end - 1), number_at(done->type, in, end)));
    }
    return right && end == length;
}

static void check(const job *done) {
    for (size_t row = 0; test_kind() == UM_MEMORY_HOST && row < done->runs.in.view.count; row++)
        REQUIRE(row_is_right(done, row));
    require_guards_intact(&done->runs.values.table);
    require_guards_intact(&done->runs.counts.table);
}

job runs_job(um_arena *arena, const job_shape *shape) {
    const row_lengths lengths = shape->lengths;
    job made = {.run = count,
                .check = check,
                .type = numeric_types[test_below(COUNT_OF(numeric_types))],
                .runs.runs = um_calloc(arena, lengths.count, sizeof(size_t)),
                .runs.made_runs = um_calloc(arena, lengths.count, sizeof(size_t))};
    REQUIRE(made.runs.runs && made.runs.made_runs);
    memset(made.runs.runs, UNTOUCHED, lengths.count * sizeof(size_t));
    const size_t size = size_of_type(made.type);
    made.runs.in = lay_out_rows(arena, random_layout(lengths), made.type, size, lengths);
    made.runs.values = make_output(arena, &made.runs.in, size);
    made.runs.counts = make_output(arena, &made.runs.in, sizeof(size_t));
    fill_with_runs(&made);
    add_output(&made, made.runs.runs, lengths.count * sizeof(size_t));
    add_output(&made, made.runs.values.table.pool, made.runs.values.table.pool_bytes);
    add_output(&made, made.runs.counts.table.pool, made.runs.counts.table.pool_bytes);
    return made;
}
