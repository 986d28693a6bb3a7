/* alloc/small and grow/rows: the arena beside the C library's allocator. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

typedef struct allocations {
    um_arena *arena;
    size_t count;
    uint16_t *sizes;
    void **blocks;
} allocations;

static void allocate_in_arena(void *state) {
    const allocations *a = state;
    for (size_t i = 0; i < a->count; i++)
        MUST(a->blocks[i] = um_malloc(a->arena, a->sizes[i]));
    for (size_t i = 0; i < a->count; i++)
        MUST(um_free(a->arena, a->blocks[i]) == UM_OK);
}

/* Untimed: blocks that overlapped would overwrite each other's marks. */
static void must_be_apart(const allocations *a) {
    for (size_t i = 0; i < a->count; i++) {
        MUST(a->blocks[i] = um_malloc(a->arena, a->sizes[i]));
        memset(a->blocks[i], (int)(i % 251), a->sizes[i]);
    }
    for (size_t i = 0; i < a->count; i++) {
        const unsigned char *block = a->blocks[i];
        MUST(block[0] == i % 251 && block[a->sizes[i] - 1] == i % 251);
    }
}

static void allocate_with_malloc(void *state) {
    const allocations *a = state;
    for (size_t i = 0; i < a->count; i++)
        MUST(a->blocks[i] = malloc(a->sizes[i]));
    for (size_t i = 0; i < a->count; i++)
        free(a->blocks[i]);
}

static void bench_alloc(const bench_case *self) {
    size_t count = 1000000 * bench_scale();
    allocations a = {bench_host_arena(), count, bench_malloc(count * sizeof *a.sizes),
                     bench_malloc(count * sizeof *a.blocks)};
    for (size_t i = 0; i < count; i++)
        a.sizes[i] = (uint16_t)(16 + bench_random() % 497);
    double ours = bench_time(NULL, allocate_in_arena, &a);
    must_be_apart(&a);
    um_arena_destroy(a.arena);
    bench_report(self, ours, "malloc", bench_time(NULL, allocate_with_malloc, &a));
    free(a.sizes);
    free(a.blocks);
}

typedef struct plain_row {
    int32_t *values;
    size_t length, capacity;
} plain_row;

typedef struct appends {
    um_arena *arena;
    size_t rows, count;
    uint32_t *targets;
    um_lists *lists;
    plain_row *plain;
} appends;

static void drop_lists(void *state) {
    MUST(um_arena_reset(((appends *)state)->arena) == UM_OK);
}

static void append_to_lists(void *state) {
    appends *a = state;
    MUST(a->lists = um_lists_create(a->arena, sizeof(int32_t), a->rows, 0));
    for (size_t i = 0; i < a->count; i++)
        MUST(um_lists_push(a->arena, a->lists, a->targets[i], &(int32_t){(int32_t)i}) == UM_OK);
}

static void drop_plain(void *state) {
    const appends *a = state;
    for (size_t i = 0; a->plain && i < a->rows; i++)
        free(a->plain[i].values);
    free(a->plain);
}

static void append_with_realloc(void *state) {
    appends *a = state;
    MUST(a->plain = calloc(a->rows, sizeof *a->plain));
    for (size_t i = 0; i < a->count; i++) {
        plain_row *row = &a->plain[a->targets[i]];
        if (row->length == row->capacity) {
            row->capacity = row->capacity ? 2 * row->capacity : 4;
            int32_t *moved = realloc(row->values, row->capacity * sizeof *moved);
            MUST(moved);
            row->values = moved;
        }
        row->values[row->length++] = (int32_t)i;
    }
}

static void bench_grow(const bench_case *self) {
    appends a = {.arena = bench_host_arena(),
                 .rows = 100000 * bench_scale(),
                 .count = 10000000 * bench_scale()};
    a.targets = bench_malloc(a.count * sizeof *a.targets);
    for (size_t i = 0; i < a.count; i++)
        a.targets[i] = (uint32_t)(bench_random() % a.rows);
    double ours = bench_time(drop_lists, append_to_lists, &a);
    double peer = bench_time(drop_plain, append_with_realloc, &a);
    int32_t *const *rows = a.lists->rows;
    for (size_t i = 0; i < a.rows; i++)
        MUST(a.lists->lengths[i] == a.plain[i].length &&
             !memcmp(rows[i], a.plain[i].values, a.plain[i].length * sizeof **rows));
    bench_report(self, ours, "realloc", peer);
    drop_plain(&a);
    um_arena_destroy(a.arena);
    free(a.targets);
}

const bench_case bench_alloc_cases[] = {
    {"alloc/small", bench_alloc, 0},
    {"grow/rows", bench_grow, 0},
    {0},
};
