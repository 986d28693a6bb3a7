/* Sizes at which a recursive or quadratic walk would never finish, and copies use threads. */
#include "structures.h"

/* AddressSanitizer is several times slower, and looks for nothing that needs the longer ring. */
static void ring_of_millions_of_nodes(void) {
#ifdef __SANITIZE_ADDRESS__
    enum { NODES = 2000000 };
    const char *path = "[0].next.next.next...(1999992 more)...next.next.next.next.next now leads";
#else
    enum { NODES = 10000000 };
    const char *path = "[0].next.next.next...(9999992 more)...next.next.next.next.next now leads";
#endif
    static node *ring;
    ring = ring ? ring : make_ring(NODES);
    um_arena *arena = test_arena(NULL);
    node *clone = um_clone(arena, ring, 1, sizeof *ring, node_shape, NULL), *at = clone;
    REQUIRE(clone);
    REQUIRE_OK(um_check(clone, 1, sizeof *clone, node_shape, NULL));
    for (int64_t i = 0; i < NODES; i++, at = at->next)
        REQUIRE(at->next->previous == at && at->value++ == ring[i].value);
    REQUIRE(at == clone);
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(ring->previous == &ring[NODES - 1] && ring->previous->value == clone->previous->value);
    clone->previous->next = ring;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, path);
    REQUIRE_OK(um_arena_reset(arena));
    clone = um_clone_with(arena, ring, 1, sizeof *ring, node_shape, NULL,
                          &(um_clone_options){.one_way = 1});
    REQUIRE(clone && clone->previous == clone + NODES - 1 && clone->previous->next == clone);
}

static size_t runs;

static void counted_shape(um_walk *walk, const void *object, const void *context) {
    const node *it = object;
    runs++;
    UM_STRUCTS(walk, it->next, 1, counted_shape, context);
    UM_STRUCTS(walk, it->previous, 1, counted_shape, context);
}

/* The nodes lie far apart, so the walk changes its record of them on the way. The first, on the
 * stack, is far from the rest. All are named again much later. */
static void a_shape_runs_once_on_each_of_many_scattered_nodes(void) {
    enum { NODES = 6000, APART = 43 };
    static node *pool;
    pool = pool ? pool : ordinary(NODES * APART, sizeof *pool);
    node root = {.next = pool};
    for (size_t i = 0; i < NODES; i++)
        pool[i * APART] = (node){i + 1 < NODES ? &pool[(i + 1) * APART] : &root,
                                 &pool[i / 2 * APART], (int64_t)i};
    runs = 0;
    const node *clone = um_clone(test_arena(NULL), &root, 1, sizeof root, counted_shape, NULL);
    REQUIRE(clone && runs == NODES + 1);
    for (const node *at = clone->next; at != clone; at = at->next)
        REQUIRE(at->previous->value == at->value / 2);
}

static void suffix_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_STRUCTS(walk, n->next, n->value, suffix_shape, context);
}

static void every_suffix_of_a_struct_array(void) {
    enum { NODES = 500000 };
    node *nodes = ordinary(NODES, sizeof *nodes);
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = (node){.next = &nodes[i + 1], .value = NODES - 1 - (int64_t)i};
    const node *clone = um_clone(test_arena(NULL), nodes, 1, sizeof *nodes, suffix_shape, NULL);
    REQUIRE(clone);
    for (size_t i = 0; i < NODES; i++)
        REQUIRE(clone[i].next == &clone[i + 1]);
}

static void every_suffix_of_a_string(void) {
    enum { LENGTH = 2000000 };
    char *text = memset(ordinary(LENGTH + 1, 1), 'a', LENGTH),
         **tails = ordinary(LENGTH, sizeof *tails);
    for (size_t i = 0; i < LENGTH; i++)
        tails[i] = text + i * 7919 % LENGTH;
    char **clone = checked_clone(test_arena(NULL), tails, LENGTH, sizeof *tails, word_shape, NULL);
    for (size_t i = 0; i < LENGTH; i++)
        REQUIRE(clone[i] - clone[0] == tails[i] - text);
    REQUIRE(strlen(clone[0]) == LENGTH);
}

static void float_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_ARRAY(walk, *(float *const *)object, 1);
}

static void a_clone_keeps_at_most_24_bytes_for_each_pointer(void) {
    const size_t counts[] = {100000, 3, 100000, 400000, 40000, 50000};
    um_arena *arena = test_arena(NULL);
    float **rows = ordinary(400000, sizeof *rows), *values = ordinary(800000, sizeof *values);
    for (size_t round = 0; round < COUNT_OF(counts); round++) {
        for (size_t i = 0; i < counts[round]; i++)
            *(rows[i] = &values[2 * i]) = (float)(i + round);
        float **clone = um_clone(arena, rows, counts[round], sizeof *rows, float_shape, NULL);
        REQUIRE(clone);
        for (size_t i = 0; i < counts[round]; i++)
            REQUIRE(clone[i] != rows[i] && (*clone[i])++ == *rows[i]);
        REQUIRE(um_clone_pull(arena, clone) == UM_OK && *rows[2] == (float)(3 + round));
        um_arena_stats stats = {.size = sizeof stats};
        REQUIRE_OK(um_arena_get_stats(arena, &stats));
        REQUIRE(stats.bookkeeping_bytes > 10 * counts[round] &&
                stats.bookkeeping_bytes < 24 * counts[round] + 200000);
        REQUIRE_OK(round % 2 ? um_clone_free(arena, clone) : um_arena_reset(arena));
    }
}

static void originals_on_the_device_are_left_alone(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    float **rows = UM_MATRIX(other, float, 2, 1);
    float **clone = um_clone(arena, rows, 2, sizeof *rows, float_shape, NULL);
    REQUIRE(clone && um_to_device(other, NULL) == UM_OK);
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_ON_DEVICE, "um_to_host");
}

static void many_rows_out_of_order_and_one_huge(void) {
    enum { ROWS = 100000, HUGE = 5000000 };
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(ROWS);
    for (size_t i = 0; i < ROWS; i++) {
        size_t j = test_below(i / 5 + 1) * 5 + i % 5; /* a row of the same length */
        float *row = r->rows[i];
        r->rows[i] = r->rows[j];
        r->rows[j] = row;
    }
    r->rows[5] = ordinary(HUGE, sizeof(float));
    r->lengths[5] = HUGE;
    ragged *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < r->lengths[i]; j++) {
            REQUIRE(clone->rows[i][j] == r->rows[i][j]);
            clone->rows[i][j] = (float)(i + j);
        }
    round_trip(arena);
    REQUIRE_OK(um_clone_pull(arena, clone));
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < r->lengths[i]; j++)
            REQUIRE(r->rows[i][j] == (float)(i + j));
}

/* Rows that touch nothing, at any multiple of 4 bytes, and now and then a long one. */
static void many_rows_apart_have_only_the_gaps_that_alignment_needs(void) {
    enum { ROWS = 300000, LONG = 1024, LONG_EVERY = 70001, MOST_SHORT = 9 };
    um_arena *arena = test_arena(NULL);
    ragged r = {ROWS, ordinary(ROWS, sizeof(int)), ordinary(ROWS, sizeof(float *))};
    float *unused = ordinary((size_t)ROWS * 2 * MOST_SHORT, sizeof *unused);
    for (int i = 0; i < ROWS; i++) {
        r.lengths[i] = i % LONG_EVERY == LONG_EVERY - 1 ? LONG : 1 + (int)test_below(MOST_SHORT);
        *(r.rows[i] = unused) = (float)i;
        unused += r.lengths[i] + 1 + (int)test_below(4);
    }
    const ragged *clone = checked_clone(arena, &r, 1, sizeof r, ragged_shape, NULL);
    for (int i = 1; i < ROWS; i++) {
        const uintptr_t alignment = r.lengths[i] == LONG ? 256 : 16;
        const uintptr_t start = (uintptr_t)clone->rows[i];
        const uintptr_t gap = start - (uintptr_t)(clone->rows[i - 1] + r.lengths[i - 1]);
        REQUIRE(gap >= 1 && gap <= alignment && (start - (uintptr_t)r.rows[i]) % alignment == 0);
        REQUIRE(um_clone_find(arena, clone, r.rows[i]) == clone->rows[i]);
        REQUIRE(clone->rows[i][0]++ == (float)i);
    }
    REQUIRE_OK(um_clone_pull(arena, (void *)clone));
    for (int i = 1; i < ROWS; i++)
        REQUIRE(r.rows[i][0] == (float)(i + 1));
}

static void node_pair_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    UM_STRUCTS(walk, n->next, 1, node_pair_shape, context);
    UM_STRUCTS(walk, n->previous, 1, node_pair_shape, context);
}

/* A lopsided tree whose values count up depth first. Its nodes do not touch. */
static node *make_numbered_tree(node *pool, size_t first, size_t count) {
    if (!count)
        return NULL;
    const size_t left = test_below(count);
    pool[2 * first] =
        (node){make_numbered_tree(pool, first + 1, left),
               make_numbered_tree(pool, first + 1 + left, count - 1 - left), (int64_t)first};
    return &pool[2 * first];
}

static void many_nodes_lie_depth_first(void) {
    enum { NODES = 300000 };
    const node *root = make_numbered_tree(ordinary(NODES, 2 * sizeof *root), 0, NODES);
    const node *clone = um_clone_with(test_arena(NULL), root, 1, sizeof *root, node_pair_shape,
                                      NULL, &(um_clone_options){.one_way = 1});
    REQUIRE(clone);
    for (int64_t i = 0; i < NODES; i++) {
        const node *original = &root[2 * i];
        REQUIRE(clone[i].value == i);
        REQUIRE(clone[i].next == (original->next ? &clone[original->next->value] : NULL));
        REQUIRE(clone[i].previous ==
                (original->previous ? &clone[original->previous->value] : NULL));
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(ring_of_millions_of_nodes),
        TEST(a_shape_runs_once_on_each_of_many_scattered_nodes),
        TEST(every_suffix_of_a_struct_array),
        TEST(every_suffix_of_a_string),
        TEST(a_clone_keeps_at_most_24_bytes_for_each_pointer),
        TEST(originals_on_the_device_are_left_alone),
        TEST(many_rows_out_of_order_and_one_huge),
        TEST(many_rows_apart_have_only_the_gaps_that_alignment_needs),
        TEST(many_nodes_lie_depth_first),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
