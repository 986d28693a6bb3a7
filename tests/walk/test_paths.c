/* Clones that fail, and the exact path that each message starts with. */
#include "structures.h"

static bool refused(const void *root, size_t count, size_t size, um_shape *shape, um_status status,
                    const char *words) {
    um_arena *arena = test_arena(NULL);
    size_t bytes = 7;
    return um_clone_bytes(root, count, size, shape, NULL, &bytes) == status && bytes == 7 &&
           stats_of(arena).slabs == 0 && !um_clone(arena, root, count, size, shape, NULL) &&
           error_starts(status, words) && stats_of(arena).allocations == 0;
}

#define REQUIRE_NEGATIVE(root, shape, path)                                                        \
    REQUIRE(refused(root, 1, sizeof *(root), shape, UM_ERROR_ARGUMENT,                             \
                    path " has a negative count (-1)"))

static void negative_count(void) {
    ragged *r = make_ragged(20);
    r->lengths[17] = -1;
    REQUIRE_NEGATIVE(r, ragged_shape, "[0].rows[17]");
    r->count = -1;
    REQUIRE_NEGATIVE(r, ragged_shape, "[0].lengths");
}

static void overflowing_count(void) {
    double value = 0;
    span rows[] = {{1, &value}, {1, &value}, {INT64_MAX, &value}};
    REQUIRE(refused(rows, 3, sizeof *rows, span_shape, UM_ERROR_ARGUMENT,
                    "[2].values has a count of 9223372036854775807, which overflows"));
    rows[1].count = INT64_C(1) << 45;
    REQUIRE(refused(rows, 3, sizeof *rows, span_shape, UM_ERROR_ARGUMENT,
                    "[1].values has a count of 35184372088832, which overflows"));
}

static void link_to_nothing_named(void) {
    tree *t = make_tree(0, 15, NULL);
    t->child[1]->child[0]->child[1]->parent = make_tree(0, 1, NULL);
    REQUIRE(refused(t, 1, sizeof *t, tree_shape, UM_ERROR_POINTER,
                    "[0].child[1].child[0].child[1].parent links to nothing named"));
}

static void unnamed_table_shape(um_walk *walk, const void *object, const void *context) {
    const ragged *r = object;
    UM_ARRAY(walk, r->rows[1], 1);
    (void)context;
}

static void copied_member_shape(um_walk *walk, const void *object, const void *context) {
    const double *copy = ((const span *)object)->values;
    UM_ARRAY(walk, copy, 1);
    (void)context;
}

static void outer_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS(walk, *(span *const *)object, 1, copied_member_shape, context);
}

static void field_outside_anything_named(void) {
    REQUIRE(refused(make_ragged(3), 1, sizeof(ragged), unnamed_table_shape, UM_ERROR_POINTER,
                    "the root's (r->rows[1]) is stored outside anything named"));
    span *s = ordinary(1, sizeof *s), **root = ordinary(1, sizeof *root);
    *s = (span){1, ordinary(1, sizeof(double))};
    *root = s;
    REQUIRE(refused(root, 1, sizeof *root, outer_shape, UM_ERROR_POINTER,
                    "[0]'s (copy) is stored outside anything named"));
}

typedef struct model {
    span first, pair[2];
    span *many, *from_one, *each;
} model;

static void model_shape(um_walk *walk, const void *object, const void *context) {
    const model *m = object;
    UM_ARRAY(walk, m->first.values, m->first.count);
    for (int i = 0; i < 2; i++)
        UM_ARRAY(walk, m->pair[i].values, m->pair[i].count);
    UM_STRUCTS(walk, m->many, 100, span_shape, context);
    UM_STRUCTS_FROM(walk, m->from_one, 1, 3, span_shape, context);
    if (UM_ARRAY(walk, m->each, 3))
        for (int i = 0; i < 3; i++)
            UM_ARRAY(walk, m->each[i].values, m->each[i].count);
}

static void every_sort_of_step(void) {
    const span bad = {-1, ordinary(1, sizeof(double))};
    model m = {.many = ordinary(100, sizeof bad),
               .from_one = ordinary(4, sizeof bad),
               .each = ordinary(3, sizeof bad)};
    m.from_one[3] = bad;
    REQUIRE_NEGATIVE(&m, model_shape, "[0].from_one[3].values");
    m.many[77] = bad;
    REQUIRE_NEGATIVE(&m, model_shape, "[0].many[77].values");
    m.each[2] = bad;
    REQUIRE_NEGATIVE(&m, model_shape, "[0].each[2].values");
    m.pair[1] = bad;
    REQUIRE_NEGATIVE(&m, model_shape, "[0].pair[1].values");
    m.first = bad;
    REQUIRE_NEGATIVE(&m, model_shape, "[0].first.values");
}

static void deep_paths_are_shortened(void) {
    static const struct {
        size_t depth;
        const char *path;
    } cases[] = {{7, "[0].next.next.next.next.next.next.next.previous links"},
                 {8, "[0].next.next.next...(1 more)...next.next.next.next.previous links"},
                 {900, "[0].next.next.next...(893 more)...next.next.next.next.previous links"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        node *ring = make_ring(1000);
        ring[cases[i].depth].previous = make_ring(1);
        REQUIRE(refused(ring, 1, sizeof *ring, node_shape, UM_ERROR_POINTER, cases[i].path));
    }
}

static void memory_running_out(void) {
    um_arena *arena = test_arena(&(um_arena_options){.limit = 2 << 20});
    ragged *r = make_ragged(20);
    r->lengths[17] = 1 << 20;
    r->rows[17] = ordinary(1 << 20, sizeof(float));
    REQUIRE(!um_clone(arena, r, 1, sizeof *r, ragged_shape, NULL));
    REQUIRE(error_starts(UM_ERROR_MEMORY, "[0].rows[17] takes 4194304 of the clone's "));
    REQUIRE(stats_of(arena).allocations == 0 && r->rows[19][3] == 1903);
    r->lengths[17] = 5;
    checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
}

typedef struct twins {
    span left, right;
    ragged tables[2];
} twins;

static void twins_shape(um_walk *walk, const void *object, const void *context) {
    const twins *t = object;
    span_shape(walk, &t->left, context);
    span_shape(walk, &t->right, context);
    ragged_shape(walk, &t->tables[0], context);
    ragged_shape(walk, &t->tables[1], context);
}

static void embedded_structs_are_told_apart(void) {
    const span bad = {-1, ordinary(1, sizeof(double))};
    twins t = {.tables = {*make_ragged(3), *make_ragged(3)}};
    t.tables[1].lengths[2] = -1;
    REQUIRE_NEGATIVE(&t, twins_shape, "[0].rows(byte 72)[2]");
    t.right = bad;
    REQUIRE_NEGATIVE(&t, twins_shape, "[0].values(byte 24)");
    t.left = bad;
    REQUIRE_NEGATIVE(&t, twins_shape, "[0].values(byte 8)");
}

/* The arrays adjoin, and so are one piece. */
static void a_pull_finds_the_same_paths(void) {
    static span spans[106];
    um_arena *arena = test_arena(NULL);
    model m = {.many = spans, .from_one = spans + 99, .each = spans + 103};
    model *clone = checked_clone(arena, &m, 1, sizeof m, model_shape, NULL);
    const struct {
        span *stray;
        const char *path;
    } cases[] = {{&m.many[77], "[0].many[77].values now"},
                 {&clone->from_one[1], "[0].from_one[1].values now"},
                 {&m.from_one[3], "[0].from_one[3].values now"},
                 {&clone->each[2], "[0].each[2].values now"},
                 {&m.pair[1], "[0].pair[1].values now"},
                 {&clone->first, "[0].first.values now"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i].stray->values = ordinary(1, sizeof(double));
        REQUIRE(um_clone_pull(arena, clone) != UM_OK);
        REQUIRE(error_starts(UM_ERROR_POINTER, cases[i].path));
        cases[i].stray->values = NULL;
    }
    tree *t = make_tree(0, 7, NULL), *cut = checked_clone(arena, t, 1, sizeof *t, tree_shape, NULL);
    cut->child[0]->parent = t;
    cut->child[0] = NULL;
    REQUIRE_FAILS(um_clone_pull(arena, cut), UM_ERROR_POINTER, "[0].child[0].parent now leads");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(negative_count),
        TEST(overflowing_count),
        TEST(link_to_nothing_named),
        TEST(field_outside_anything_named),
        TEST(every_sort_of_step),
        TEST(deep_paths_are_shortened),
        TEST(memory_running_out),
        TEST(embedded_structs_are_told_apart),
        TEST(a_pull_finds_the_same_paths),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
