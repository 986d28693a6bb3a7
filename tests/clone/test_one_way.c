/* One-way clones: their order, their size, and what stays together. */
#include "structures.h"

static void *one_way(um_arena *arena, const void *root, size_t count, size_t size,
                     um_shape *shape) {
    const um_clone_options options = {.size = sizeof options, .one_way = 1};
    void *clone = um_clone_with(arena, root, count, size, shape, NULL, &options);
    REQUIRE(clone);
    REQUIRE_OK(um_check(clone, count, size, shape, NULL));
    return clone;
}

typedef struct entry {
    struct entry *left, *right;
    const char *name;
} entry;

static void entry_shape(um_walk *walk, const void *object, const void *context) {
    const entry *e = object;
    UM_STRUCTS(walk, e->left, 1, entry_shape, context);
    UM_STRUCTS(walk, e->right, 1, entry_shape, context);
    UM_STRING(walk, e->name);
}

/* The nodes adjoin in one pool, and each hangs at a random free place. */
static entry *make_pool_tree(size_t count) {
    entry *pool = ordinary(count, sizeof *pool);
    for (size_t i = 1; i < count; i++) {
        entry **place = &(entry *){pool};
        while (*place)
            place = test_below(2) ? &(*place)->left : &(*place)->right;
        *place = &pool[i];
    }
    return pool;
}

/* Returns the address after the last node. */
static const entry *require_depth_first(const entry *original, const entry *clone,
                                        const entry *next) {
    REQUIRE(original ? clone == next : !clone);
    if (!original)
        return next;
    REQUIRE(!original->name || strcmp(original->name, clone->name) == 0);
    next = require_depth_first(original->left, clone->left, next + 1);
    return require_depth_first(original->right, clone->right, next);
}

static void nodes_lie_depth_first_with_no_gaps_and_no_tables(void) {
    enum { NODES = 5000 };
    um_arena *arena = test_arena(&(um_arena_options){.reserve = 1});
    const entry *pool = make_pool_tree(NODES);
    size_t bookkeeping = stats_of(arena).bookkeeping_bytes;
    const entry *clone = one_way(arena, pool, 1, sizeof *pool, entry_shape);
    REQUIRE(stats_of(arena).live_bytes == NODES * sizeof *pool);
    REQUIRE(stats_of(arena).bookkeeping_bytes < bookkeeping + 1024);
    round_trip(arena);
    require_depth_first(pool, clone, clone);
}

static void short_strings_need_no_padding(void) {
    enum { NODES = 2000 };
    um_arena *arena = test_arena(NULL);
    entry *pool = make_pool_tree(NODES);
    size_t data = NODES * sizeof *pool;
    for (size_t i = 0; i < NODES; i++) {
        pool[i].name = memset(ordinary(i % 7 + 1, 1), 'n', i % 7);
        data += i % 7 + 1;
    }
    const entry *clone = one_way(arena, pool, 1, sizeof *pool, entry_shape);
    REQUIRE(stats_of(arena).live_bytes == data);
    require_depth_first(pool, clone, clone);
}

static void sharing_cycles_and_links_survive(void) {
    um_arena *arena = test_arena(NULL);
    tree *t = make_tree(0, 15, NULL);
    t->child[0]->child[0]->child[0]->child[0] = t->child[1]; /* met here first, going down */
    const tree *clone = one_way(arena, t, 1, sizeof *t, tree_shape), *right = clone->child[1];
    REQUIRE(clone[3].child[0] == right && right == clone + 4 && right->child[0] == clone + 5);
    REQUIRE(right->parent == clone && right->child[1]->parent == right);
    REQUIRE(stats_of(arena).live_bytes == 15 * sizeof *t);
    const node *ring = one_way(arena, make_ring(100), 1, sizeof *ring, node_shape);
    for (int i = 0; i < 100; i++)
        REQUIRE(ring[i].value == i && ring[i].next == &ring[(i + 1) % 100] &&
                ring[i].next->previous == &ring[i]);
}

static void rows_of_one_buffer_stay_together(void) {
    double *buffer = ordinary(40, sizeof *buffer);
    span rows[] = {{10, buffer + 30}, {20, buffer + 10}, {0, buffer + 40}, {10, buffer}};
    const span *clone = one_way(test_arena(NULL), rows, COUNT_OF(rows), sizeof *rows, span_shape);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        REQUIRE(clone[i].values - clone[3].values == rows[i].values - buffer);
}

typedef struct range {
    entry *begin, *end;
} range;

static void range_shape(um_walk *walk, const void *object, const void *context) {
    const range *r = object;
    UM_STRUCTS(walk, r->begin, r->end - r->begin, entry_shape, context);
    UM_LINK(walk, r->end);
}

static void an_end_that_is_also_a_start_stays_an_end(void) {
    entry *pool = ordinary(5, sizeof *pool);
    range all[] = {
        {pool + 3, pool + 5}, {pool, pool + 1}, {pool + 3, pool + 3}, {pool + 1, pool + 3}};
    const range *clone = one_way(test_arena(NULL), all, COUNT_OF(all), sizeof *all, range_shape);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        REQUIRE(clone[i].end - clone[i].begin == all[i].end - all[i].begin);
}

typedef struct mixture {
    const char *name;
    float *four;
    struct wide {
        _Alignas(64) int64_t count;
    } * wide;
    void *opaque;
} mixture;

static void mixture_shape(um_walk *walk, const void *object, const void *context) {
    const mixture *m = object;
    UM_STRING(walk, m->name);
    UM_ARRAY(walk, m->four, 4);
    UM_ARRAY(walk, m->wide, 1);
    UM_SIZED(walk, m->opaque, 20, NULL, context);
}

static void alignment_survives(void) {
    static struct wide wide[2];
    mixture m = {"ab", ordinary(4, sizeof(float)), wide, ordinary(20, 1)};
    const mixture *clone = one_way(test_arena(NULL), &m, 1, sizeof m, mixture_shape);
    REQUIRE((uintptr_t)clone->four % 16 == 0 && (uintptr_t)clone->wide % 64 == 0);
    REQUIRE((uintptr_t)clone->opaque % 16 == 0);
}

typedef struct paged {
    _Alignas(1024) char bytes[1024];
} paged;

typedef struct oddments {
    char *word;
    double *values;
    paged *page;
} oddments;

static void oddments_shape(um_walk *walk, const void *object, const void *context) {
    const oddments *o = object;
    UM_STRING(walk, o->word);
    UM_ARRAY(walk, o->values, 200);
    UM_ARRAY(walk, o->page, 1);
    (void)context;
}

/* An ordinary clone is tried too, and each with and without a gap of more than 255 bytes. */
static void gaps_hold_no_stale_bytes(void) {
    enum { COUNT = 400, STALE = 0xEE };
    paged *page = (paged *)((uintptr_t)ordinary(3, sizeof *page) / sizeof *page * sizeof *page) + 1;
    static _Alignas(1024) oddments all[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        all[i] = (oddments){(char *)memset(ordinary(40, 1), 'w', i % 39) + i % 16,
                            ordinary(200, sizeof(double)), NULL};
    for (unsigned variant = 0; variant < 4; variant++) {
        um_arena *arena = test_arena(NULL);
        all[7].page = variant / 2 ? page : NULL;
        const um_clone_options options = {.one_way = variant % 2};
        void *dirty = um_clone_with(arena, all, COUNT, sizeof *all, oddments_shape, NULL, &options);
        REQUIRE(dirty && memset(dirty, STALE, stats_of(arena).live_bytes));
        REQUIRE_OK(um_arena_reset(arena));
        void *clone = um_clone_with(arena, all, COUNT, sizeof *all, oddments_shape, NULL, &options);
        REQUIRE(clone == dirty);
        REQUIRE(
            !memchr((char *)clone + sizeof all, STALE, stats_of(arena).live_bytes - sizeof all));
    }
}

static void what_needs_the_originals_is_refused(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(9), *clone = one_way(arena, r, 1, sizeof *r, ragged_shape);
    REQUIRE(clone->rows[8][2] == 802);
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_ARGUMENT, "one-way");
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_ARGUMENT, "one-way");
    REQUIRE_FAILS(um_clone_pull_part(arena, clone, r, 4, NULL), UM_ERROR_ARGUMENT, "one-way");
    REQUIRE_NULL(um_clone_find(arena, clone, r), UM_ERROR_ARGUMENT, "one-way");
    REQUIRE_NULL(um_clone_with(arena, r, 1, 4, NULL, NULL, &(um_clone_options){.borrow = clone}),
                 UM_ERROR_ARGUMENT, "one-way");
    REQUIRE_OK(um_clone_free(arena, clone));
    REQUIRE_OK(um_clone_free(arena, one_way(arena, NULL, 0, sizeof *r, ragged_shape)));
    REQUIRE(stats_of(arena).allocations == 0);
}

static void options_may_be_absent_but_not_of_a_wrong_size(void) {
    um_arena *arena = test_arena(NULL);
    um_clone_options options = UM_INIT(um_clone_options);
    REQUIRE_OK(um_clone_push(arena, um_clone_with(arena, "x", 1, 1, NULL, NULL, NULL)));
    REQUIRE(um_clone_with(arena, "x", 1, 1, NULL, NULL, &options));
    for (options.size = 8; options.size < 200; options.size += 100)
        REQUIRE_NULL(um_clone_with(arena, "x", 1, 1, NULL, NULL, &options), UM_ERROR_ARGUMENT,
                     "sizeof(um_clone_options)");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(nodes_lie_depth_first_with_no_gaps_and_no_tables),
        TEST(short_strings_need_no_padding),
        TEST(sharing_cycles_and_links_survive),
        TEST(rows_of_one_buffer_stay_together),
        TEST(an_end_that_is_also_a_start_stays_an_end),
        TEST(alignment_survives),
        TEST(gaps_hold_no_stale_bytes),
        TEST(what_needs_the_originals_is_refused),
        TEST(options_may_be_absent_but_not_of_a_wrong_size),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
