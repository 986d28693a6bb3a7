#include "calls.h"

enum { ROWS = 5, SIDE = 160, KEYS = 1 << 20, DISTINCT = 20000, SMALL = 5, LARGE = 90 };

static const size_t lengths[ROWS] = {3, 0, 70000, 300, 5000};

static um_rows ragged_in(um_arena *arena) {
    float **rows = UM_RAGGED(arena, float, ROWS, lengths);
    REQUIRE(rows);
    return UM_RAGGED_ROWS(rows, ROWS, um_row_lengths(arena, rows));
}

static um_rows square_in(um_arena *arena) {
    float **rows = UM_MATRIX(arena, float, SIDE, SIDE);
    REQUIRE(rows);
    return UM_ROWS(rows, SIDE, SIDE);
}

static float *first_element(const um_rows *rows) {
    return *(float *const *)rows->table;
}

static size_t ragged_elements(void) {
    size_t total = 0;
    for (size_t i = 0; i < ROWS; i++)
        total += lengths[i];
    return total;
}

/* Small whole numbers, so that a product is exact in any order. */
static void fill(const fixed_data *data) {
    data->positions[0] = -1; /* as a batch product leaves it, even one that fails */
    for (size_t i = 0; i < ragged_elements(); i++)
        first_element(&data->ragged)[i] = (float)(i * 7 % 13) - 6;
    for (size_t i = 0; i < SIDE * SIDE; i++)
        first_element(&data->square)[i] = (float)(i % 5);
    for (uint32_t i = 0; i < KEYS; i++)
        data->keys[i] = i % DISTINCT;
    for (size_t i = 0; i < 2; i++) {
        int side = i ? LARGE : SMALL;
        data->pairs[i] = (um_float_matrix){side, side, first_element(&data->product) + i * SIDE};
        data->pairs[2 + i] = (um_float_matrix){side, side, first_element(&data->square)};
    }
}

fixed_data fixed_data_open(void) {
    const um_arena_options options = {.size = sizeof options, .memory = test_kind()};
    um_arena *in = um_arena_create(&options), *out = um_arena_create(&options);
    REQUIRE(in && out);
    fixed_data data = {.inputs = in,
                       .outputs = out,
                       .ragged = ragged_in(in),
                       .scanned = ragged_in(out),
                       .square = square_in(in),
                       .product = square_in(out),
                       .ids = UM_RAGGED(out, int32_t, ROWS, lengths),
                       .counts = UM_RAGGED(out, size_t, ROWS, lengths),
                       .runs = um_calloc(out, ROWS, sizeof(size_t)),
                       .sums = um_calloc(out, ROWS, sizeof(float)),
                       .positions = um_calloc(out, ROWS, sizeof(int64_t)),
                       .pairs = um_calloc(in, 4, sizeof(um_float_matrix)),
                       .map = um_map_create(out, 4, 4, DISTINCT),
                       .keys = um_calloc(in, KEYS, sizeof(uint32_t)),
                       .values = um_calloc(out, DISTINCT, sizeof(uint32_t))};
    REQUIRE(data.ids && data.counts && data.runs && data.sums && data.positions && data.pairs &&
            data.map && data.keys && data.values);
    fill(&data);
    return data;
}

void fixed_data_close(const fixed_data *data) {
    um_arena_destroy(data->inputs);
    um_arena_destroy(data->outputs);
}

static void mix(uint64_t *digest, const void *start, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++)
        *digest = *digest * 1000003 + ((const uint32_t *)start)[i];
}

uint64_t fixed_data_digest(const fixed_data *data) {
    uint64_t digest = data->map->length;
    mix(&digest, first_element(&data->ragged), ragged_elements() * sizeof(float));
    mix(&digest, first_element(&data->scanned), ragged_elements() * sizeof(float));
    mix(&digest, first_element(&data->square), SIDE * SIDE * sizeof(float));
    mix(&digest, first_element(&data->product), SIDE * SIDE * sizeof(float));
    mix(&digest, data->runs, ROWS * sizeof *data->runs);
    mix(&digest, data->sums, ROWS * sizeof *data->sums);
    mix(&digest, data->positions, ROWS * sizeof *data->positions);
    mix(&digest, data->values, DISTINCT * sizeof *data->values);
    return digest;
}

static size_t doubling(size_t number) {
    return (size_t)8 << number % 16;
}

static size_t sortable(size_t number) {
    return (size_t)100 << number % (test_kind() == UM_MEMORY_HOST ? 8 : 13);
}

/* Every tenth job is large enough to give each block of a big GPU several pairs or tiles. */
static size_t tiled(size_t number) {
    const size_t large = test_kind() == UM_MEMORY_HOST ? 100000 : random_cases(2000000);
    return (number + 1) % 10 ? 20000 + number % 3 * 40000 : large;
}

/* The name, the call on the fixed data `s`, and then the rest of a kernel_call. */
/* clang-format off */
#define CALLS(X)                                                                                   \
    X(copy, um_copy_rows(s->scanned, s->ragged, stream), copy_job, true, 200, doubling)            \
    X(count_runs, um_count_runs(s->ragged, s->scanned.table, s->counts, s->runs, stream),          \
      runs_job, true, 200, doubling)                                                               \
    X(reduce, um_reduce_rows(s->ragged, UM_REDUCE_SUM, s->sums, stream),                           \
      reduce_job, true, 120, doubling)                                                             \
    X(scan, um_scan_rows(s->scanned, s->ragged, stream), .make_job = NULL)                         \
    X(locate, um_locate_rows(s->scanned, UM_REDUCE_MAX, s->positions, stream), .make_job = NULL)   \
    X(sort, um_sort_rows(s->scanned, s->ids, stream),                                              \
      sort_job, true, 150, sortable)                                                               \
    X(transpose, um_matrix_transpose(s->product, s->square, stream),                               \
      transpose_job, false, 100, tiled)                                                            \
    X(multiply, um_matrix_multiply(s->product, s->square, s->square, stream),                      \
      multiply_job, false, 80, tiled)                                                              \
    X(add, um_matrix_add(s->product, s->product, s->square, stream),                               \
      add_job, false, 60, tiled)                                                                   \
    X(scale, um_matrix_scale(s->product, s->product, 2, stream), .make_job = NULL)                 \
    X(batch,                                                                                       \
      um_multiply_float_batch(s->pairs, s->pairs + 2, s->pairs + 2, 2, s->positions, stream),      \
      batch_job, false, 150, tiled)                                                                \
    X(map_insert, um_map_insert_all(s->map, s->keys, s->keys, DISTINCT, stream),                   \
      map_job, false, 16, doubling)                                                                \
    X(map_add, um_map_add_all(s->map, s->keys, NULL, KEYS, stream), .make_job = NULL)              \
    X(map_find, um_map_find_all(s->map, s->keys, s->values, NULL, DISTINCT, stream),               \
      .make_job = NULL)
/* clang-format on */

#define DEFINE(name, expression, ...)                                                              \
    static um_status call_##name(const fixed_data *s, um_stream stream) {                          \
        return expression;                                                                         \
    }
CALLS(DEFINE)

#define LIST(call, expression, ...) {.name = #call, .on_fixed_data = call_##call, __VA_ARGS__},
const kernel_call every_call[] = {CALLS(LIST){0}};
