#include "every_call.h"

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
static void fill(const workshop *shop) {
    shop->positions[0] = -1; /* as a batch product leaves it, even one that fails */
    for (size_t i = 0; i < ragged_elements(); i++)
        first_element(&shop->ragged)[i] = (float)(i * 7 % 13) - 6;
    for (size_t i = 0; i < SIDE * SIDE; i++)
        first_element(&shop->square)[i] = (float)(i % 5);
    for (uint32_t i = 0; i < KEYS; i++)
        shop->keys[i] = i % DISTINCT;
    for (size_t i = 0; i < 2; i++) {
        int side = i ? LARGE : SMALL;
        shop->pairs[i] = (um_float_matrix){side, side, first_element(&shop->product) + i * SIDE};
        shop->pairs[2 + i] = (um_float_matrix){side, side, first_element(&shop->square)};
    }
}

workshop workshop_open(void) {
    const um_arena_options options = {.size = sizeof options, .memory = test_kind()};
    um_arena *in = um_arena_create(&options), *out = um_arena_create(&options);
    REQUIRE(in && out);
    workshop shop = {.inputs = in,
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
    REQUIRE(shop.ids && shop.counts && shop.runs && shop.sums && shop.positions && shop.pairs &&
            shop.map && shop.keys && shop.values);
    fill(&shop);
    return shop;
}

void workshop_close(const workshop *shop) {
    um_arena_destroy(shop->inputs);
    um_arena_destroy(shop->outputs);
}

static void mix(uint64_t *digest, const void *start, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++)
        *digest = *digest * 1000003 + ((const uint32_t *)start)[i];
}

uint64_t workshop_digest(const workshop *shop) {
    uint64_t digest = shop->map->length;
    mix(&digest, first_element(&shop->ragged), ragged_elements() * sizeof(float));
    mix(&digest, first_element(&shop->scanned), ragged_elements() * sizeof(float));
    mix(&digest, first_element(&shop->square), SIDE * SIDE * sizeof(float));
    mix(&digest, first_element(&shop->product), SIDE * SIDE * sizeof(float));
    mix(&digest, shop->runs, ROWS * sizeof *shop->runs);
    mix(&digest, shop->sums, ROWS * sizeof *shop->sums);
    mix(&digest, shop->positions, ROWS * sizeof *shop->positions);
    mix(&digest, shop->values, DISTINCT * sizeof *shop->values);
    return digest;
}

#define CALLS(X)                                                                                   \
    X(reduce, um_reduce_rows(s->ragged, UM_REDUCE_SUM, s->sums, stream))                           \
    X(count_runs, um_count_runs(s->ragged, s->scanned.table, s->counts, s->runs, stream))          \
    X(scan, um_scan_rows(s->scanned, s->ragged, stream))                                           \
    X(sort, um_sort_rows(s->scanned, s->ids, stream))                                              \
    X(locate, um_locate_rows(s->scanned, UM_REDUCE_MAX, s->positions, stream))                     \
    X(transpose, um_matrix_transpose(s->product, s->square, stream))                               \
    X(multiply, um_matrix_multiply(s->product, s->square, s->square, stream))                      \
    X(add, um_matrix_add(s->product, s->product, s->square, stream))                               \
    X(scale, um_matrix_scale(s->product, s->product, 2, stream))                                   \
    X(batch,                                                                                       \
      um_multiply_float_batch(s->pairs, s->pairs + 2, s->pairs + 2, 2, s->positions, stream))      \
    X(map_insert, um_map_insert_all(s->map, s->keys, s->keys, DISTINCT, stream))                   \
    X(map_add, um_map_add_all(s->map, s->keys, NULL, KEYS, stream))                                \
    X(map_find, um_map_find_all(s->map, s->keys, s->values, NULL, DISTINCT, stream))

#define DEFINE(name, expression)                                                                   \
    static um_status call_##name(const workshop *s, um_stream stream) {                            \
        return expression;                                                                         \
    }
CALLS(DEFINE)

#define LIST(name, expression) {#name, call_##name},
const kernel_call every_call[] = {CALLS(LIST){0}};
