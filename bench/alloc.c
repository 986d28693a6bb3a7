/* alloc/small, alloc/threads, redirect/tree and grow/rows: the arena beside the C library's
 * allocator and mimalloc. */
#include "bench.h"
#include "peers/allocators.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <umnest/malloc.h>

typedef struct allocations {
    um_arena *arena;
    size_t count;
    uint16_t *sizes;
    void **blocks;
    const bench_allocator *peer;
} allocations;

static void allocate_in_arena(void *state) {
    const allocations *a = state;
    for (size_t i = 0; i < a->count; i++)
        MUST(a->blocks[i] = um_malloc(a->arena, a->sizes[i]));
    for (size_t i = 0; i < a->count; i++)
        MUST(um_free(a->arena, a->blocks[i]) == UM_OK);
}

/* These two are not timed. Blocks that overlapped would overwrite each other's marks. */
static void allocate_and_mark(void *state) {
    const allocations *a = state;
    for (size_t i = 0; i < a->count; i++) {
        MUST(a->blocks[i] = um_malloc(a->arena, a->sizes[i]));
        memset(a->blocks[i], (int)(i % 251), a->sizes[i]);
    }
}

static void must_be_apart(const allocations *a) {
    for (size_t i = 0; i < a->count; i++) {
        const unsigned char *block = a->blocks[i];
        MUST(block[0] == i % 251 && block[a->sizes[i] - 1] == i % 251);
    }
}

static void allocate_in_peer(void *state) {
    const allocations *a = state;
    const bench_allocator peer = *a->peer;
    for (size_t i = 0; i < a->count; i++)
        MUST(a->blocks[i] = peer.allocate(a->sizes[i]));
    for (size_t i = 0; i < a->count; i++)
        peer.release(a->blocks[i]);
}

static allocations make_allocations(void) {
    size_t count = 1000000 * bench_scale();
    allocations a = {bench_host_arena(), count, bench_malloc(count * sizeof *a.sizes),
                     bench_malloc(count * sizeof *a.blocks), NULL};
    for (size_t i = 0; i < count; i++)
        a.sizes[i] = (uint16_t)(16 + bench_random() % 497);
    return a;
}

static void drop_allocations(const allocations *a) {
    um_arena_destroy(a->arena);
    free(a->sizes);
    free(a->blocks);
}

static void bench_alloc(const bench_case *self) {
    allocations a = make_allocations();
    double ours = bench_time(NULL, allocate_in_arena, &a);
    allocate_and_mark(&a);
    must_be_apart(&a);
    for (a.peer = bench_allocators(); a.peer->name; a.peer++)
        bench_report(self, ours, a.peer->name, bench_time(NULL, allocate_in_peer, &a));
    drop_allocations(&a);
}

enum { THREADS = 8 };

typedef struct team {
    bench_step *work;
    allocations shares[THREADS];
} team;

typedef struct member {
    pthread_t thread;
    bench_step *work;
    allocations *share;
} member;

static void *do_share(void *argument) {
    const member *m = argument;
    m->work(m->share);
    return NULL;
}

static void run_team(void *state) {
    team *t = state;
    member members[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        members[i] = (member){.work = t->work, .share = &t->shares[i]};
        MUST(pthread_create(&members[i].thread, NULL, do_share, &members[i]) == 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        MUST(pthread_join(members[i].thread, NULL) == 0);
}

/* The threads divide the work of alloc/small among them. */
static void bench_threads(const bench_case *self) {
    allocations all = make_allocations();
    size_t each = all.count / THREADS;
    team t = {.work = allocate_in_arena};
    for (size_t i = 0; i < THREADS; i++)
        t.shares[i] =
            (allocations){all.arena, each, all.sizes + i * each, all.blocks + i * each, NULL};
    double ours = bench_time(NULL, run_team, &t);
    t.work = allocate_and_mark;
    run_team(&t);
    for (size_t i = 0; i < THREADS; i++)
        must_be_apart(&t.shares[i]);
    t.work = allocate_in_peer;
    for (const bench_allocator *peer = bench_allocators(); peer->name; peer++) {
        for (size_t i = 0; i < THREADS; i++)
            t.shares[i].peer = peer;
        bench_report(self, ours, peer->name, bench_time(NULL, run_team, &t));
    }
    drop_allocations(&all);
}

/* What the linker turns malloc and free into, in a program that links umnest::malloc. */
void *redirected_malloc(size_t bytes) __asm__("__wrap_malloc");
void redirected_free(void *block) __asm__("__wrap_free");

typedef struct tree_node {
    struct tree_node *left, *right;
    size_t key, count;
} tree_node;

typedef struct planting {
    void *(*allocate)(size_t bytes);
    void (*release)(void *block);
    size_t nodes;
} planting;

static tree_node *plant(const planting *p, size_t first, size_t count) {
    if (count == 0)
        return NULL;
    tree_node *node = p->allocate(sizeof *node);
    MUST(node);
    node->key = first + count / 2;
    node->count = count;
    node->left = plant(p, first, count / 2);
    node->right = plant(p, node->key + 1, count - count / 2 - 1);
    return node;
}

/* Returns the sum of the keys. */
static size_t fell(const planting *p, tree_node *node) {
    if (!node)
        return 0;
    size_t sum = node->key + fell(p, node->left) + fell(p, node->right);
    p->release(node);
    return sum;
}

static void plant_and_fell(void *state) {
    const planting *p = state;
    MUST(fell(p, plant(p, 0, p->nodes)) == p->nodes * (p->nodes - 1) / 2);
}

static void bench_redirect(const bench_case *self) {
    size_t nodes = 1000000 * bench_scale();
    um_arena *arena = bench_host_arena();
    um_redirect_malloc(arena);
    double ours =
        bench_time(NULL, plant_and_fell, &(planting){redirected_malloc, redirected_free, nodes});
    um_redirect_malloc(NULL);
    um_arena_stats stats = {.size = sizeof stats};
    MUST(um_arena_get_stats(arena, &stats) == UM_OK && stats.allocations == 0 &&
         stats.peak_bytes == nodes * sizeof(tree_node));
    um_arena_destroy(arena);
    for (const bench_allocator *peer = bench_allocators(); peer->name; peer++)
        bench_report(
            self, ours, peer->name,
            bench_time(NULL, plant_and_fell, &(planting){peer->allocate, peer->release, nodes}));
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
    const bench_allocator *peer;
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
    appends *a = state;
    for (size_t i = 0; a->plain && i < a->rows; i++)
        a->peer->release(a->plain[i].values);
    free(a->plain);
    a->plain = NULL;
}

static void append_with_realloc(void *state) {
    appends *a = state;
    MUST(a->plain = calloc(a->rows, sizeof *a->plain));
    for (size_t i = 0; i < a->count; i++) {
        plain_row *row = &a->plain[a->targets[i]];
        if (row->length == row->capacity) {
            row->capacity = row->capacity ? 2 * row->capacity : 4;
            int32_t *moved = a->peer->resize(row->values, row->capacity * sizeof *moved);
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
    int32_t *const *rows = a.lists->rows;
    for (a.peer = bench_allocators(); a.peer->name; a.peer++) {
        double peer = bench_time(drop_plain, append_with_realloc, &a);
        for (size_t i = 0; i < a.rows; i++)
            MUST(a.lists->lengths[i] == a.plain[i].length &&
                 !memcmp(rows[i], a.plain[i].values, a.plain[i].length * sizeof **rows));
        bench_report(self, ours, a.peer->resize == realloc ? "realloc" : a.peer->name, peer);
        drop_plain(&a);
    }
    um_arena_destroy(a.arena);
    free(a.targets);
}

const bench_case bench_alloc_cases[] = {
    {"alloc/small", bench_alloc, 0},
    {"alloc/threads", bench_threads, 0},
    {"redirect/tree", bench_redirect, 0},
    {"grow/rows", bench_grow, 0},
    {0},
};
