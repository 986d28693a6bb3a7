/* Counts, strings, unions and links that change between a clone and its pulls and pushes. */
#include "structures.h"

typedef struct scene {
    um_arena *arena;
    void *root, *clone;
} scene;

static scene cloned(void *root, size_t count, size_t size, um_shape *shape) {
    um_arena *arena = test_arena(NULL);
    return (scene){arena, root, checked_clone(arena, root, count, size, shape, NULL)};
}

static um_status copy_part(scene s, bool pull, void *part, size_t bytes) {
    return pull ? um_clone_pull_part(s.arena, s.clone, part, bytes, NULL)
                : um_clone_push_part(s.arena, s.clone, part, bytes, NULL);
}

/* The whole copy fails, and so does that of the part on each side. Neither side's part changes. */
static void require_refused(scene s, bool pull, void *part, size_t bytes, const char *words) {
    const void *in_clone = um_clone_find(s.arena, s.clone, part);
    const void *original = memcpy(ordinary(bytes, 1), part, bytes);
    const void *copy = memcpy(ordinary(bytes, 1), in_clone, bytes);
    REQUIRE_FAILS((pull ? um_clone_pull : um_clone_push)(s.arena, s.clone), UM_ERROR_POINTER,
                  words);
    REQUIRE_FAILS(copy_part(s, pull, part, bytes), UM_ERROR_POINTER, words);
    REQUIRE_OK(um_to_device(s.arena, NULL));
    REQUIRE_FAILS(copy_part(s, pull, part, bytes), UM_ERROR_POINTER, words);
    REQUIRE_OK(um_to_host(s.arena, NULL));
    REQUIRE(memcmp(part, original, bytes) == 0 && memcmp(in_clone, copy, bytes) == 0);
}

/* The side that a pull or a push copies from. */
static void *source(scene s, bool pull, void *original) {
    return pull ? um_clone_find(s.arena, s.clone, original) : original;
}

static void a_count_may_fall_but_not_outgrow_its_room(void) {
    for (int pull = 0; pull < 2; pull++) {
        span all[3];
        for (size_t i = 0; i < 3; i++)
            all[i] = (span){4, ordinary(8, sizeof(double))};
        const scene s = cloned(all, 3, sizeof *all, span_shape);
        span *changed = source(s, pull, &all[1]), *clone = s.clone;
        changed->count = 5;
        require_refused(s, pull, &all[1], sizeof *all, "[1].values has outgrown the 32 bytes");
        require_refused(s, pull, &all[1].count, sizeof(int64_t), "[1].values has outgrown");
        changed->count = -1;
        require_refused(s, pull, all, sizeof all, "[1].values has outgrown");
        changed->count = 3;
        REQUIRE(copy_part(s, pull, &all[1], sizeof *all) == UM_OK &&
                all[1].count == clone[1].count);
        changed->count = 2;
        changed->values[1] = 7;
        REQUIRE_OK((pull ? um_clone_pull : um_clone_push)(s.arena, s.clone));
        REQUIRE(all[1].count == 2 && clone[1].count == 2);
        REQUIRE(all[1].values[1] == 7 && clone[1].values[1] == 7);
    }
}

static void a_push_may_raise_a_count_again(void) {
    span original = {4, ordinary(4, sizeof(double))};
    const scene s = cloned(&original, 1, sizeof original, span_shape);
    const span *clone = s.clone;
    original.count = 1;
    original.values[3] = 7;
    REQUIRE(um_clone_push(s.arena, s.clone) == UM_OK && clone->count == 1 && clone->values[3] == 0);
    original.count = 4;
    REQUIRE(um_clone_push(s.arena, s.clone) == UM_OK && clone->count == 4 && clone->values[3] == 7);
}

static void lengths_in_a_parallel_array(void) {
    for (int pull = 0; pull < 2; pull++) {
        ragged *r = make_ragged(20);
        const scene s = cloned(r, 1, sizeof *r, ragged_shape);
        ragged *changed = source(s, pull, r), *clone = s.clone;
        changed->lengths[17]++;
        require_refused(s, pull, r->lengths + 17, sizeof(int), "[0].rows[17] has outgrown the 8");
        changed->count = 17;
        changed->rows[3] = changed->rows[18];
        REQUIRE_OK((pull ? um_clone_pull : um_clone_push)(s.arena, s.clone));
        REQUIRE(r->count == 17 && r->rows[3][2] == 1802 && clone->rows[3][2] == 1802);
    }
}

static void one_based_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY_FROM(walk, ((const span *)object)->values, 1, ((const span *)object)->count);
    (void)context;
}

static void sized_shape(um_walk *walk, const void *object, const void *context) {
    const span *s = object;
    UM_SIZED(walk, s->values, s->values[0], NULL, context);
}

static void one_based_and_sized_targets(void) {
    for (int pull = 0; pull < 2; pull++) {
        span original = {4, ordinary(8, sizeof(double))};
        scene s = cloned(&original, 1, sizeof original, one_based_shape);
        ((span *)source(s, pull, &original))->count = 5;
        require_refused(s, pull, &original, sizeof original, "[0].values has outgrown the 32");
        original.values[0] = 16;
        s = cloned(&original, 1, sizeof original, sized_shape);
        *(double *)source(s, pull, original.values) = 24;
        require_refused(s, pull, original.values, 8, "[0].values has outgrown the 16");
    }
}

static void strings_keep_their_ends(void) {
    for (int pull = 0; pull < 2; pull++) {
        char *words[] = {memcpy(ordinary(16, 1), "busy", 5), memcpy(ordinary(16, 1), "idle", 5)};
        const scene s = cloned(words, 2, sizeof *words, word_shape);
        char *changed = source(s, pull, words[1]);
        changed[4] = 'r';
        require_refused(s, pull, words[1], 5, "has outgrown the 5 bytes");
        memcpy(changed, "up", 3);
        REQUIRE_OK((pull ? um_clone_pull : um_clone_push)(s.arena, s.clone));
        REQUIRE(strcmp(words[1], "up") == 0 && strcmp(((char **)s.clone)[1], "up") == 0);
    }
}

typedef struct value {
    enum { NUMBER, LETTER, TEXT, HANDLE } tag;
    union {
        double number;
        char letter, *text;
    } as;
} value;

static void value_shape(um_walk *walk, const void *object, const void *context) {
    const value *v = object;
    if (v->tag == TEXT)
        UM_STRING(walk, v->as.text);
    else if (v->tag == HANDLE)
        UM_DROP(walk, v->as.text);
    (void)context;
}

static void a_union_keeps_its_member(void) {
    for (int pull = 0; pull < 2; pull++) {
        char *name = memcpy(ordinary(8, 1), "lantern", 8);
        value *all = ordinary(3, sizeof *all); /* zeroed, so its padding holds no old address */
        all[0].tag = TEXT;
        all[1].as.number = 1;
        all[2].tag = HANDLE;
        all[0].as.text = all[2].as.text = name;
        const scene s = cloned(all, 3, sizeof *all, value_shape);
        value *changed = source(s, pull, all);
        const value text = changed[0], number = changed[1];
        changed[1] = text;
        require_refused(s, pull, all + 1, sizeof *all, "nothing was written");
        changed[1] = changed[0] = number;
        require_refused(s, pull, all, sizeof *all, "nothing was written");
        changed[0] = text;
        changed[0].tag = LETTER;
        changed[0].as.letter++;
        require_refused(s, pull, all, sizeof *all, "is not the member that was cloned");
        changed[0] = text;
        changed[0].tag = HANDLE;
        require_refused(s, pull, all, sizeof *all, "is not the member that was cloned");
        changed[0] = changed[2] = text;
        require_refused(s, pull, all + 2, sizeof *all, "is not the member that was cloned");
    }
}

static void a_pull_leaves_alone_what_the_host_let_go_of(void) {
    double *old = ordinary(4, sizeof *old);
    span original = {4, old};
    scene s = cloned(&original, 1, sizeof original, span_shape);
    ((span *)s.clone)->values[3] = 42;
    original.count = 3;
    require_refused(s, true, &original, sizeof original, "[0].values leads in the clone to memory");
    original = (span){0, NULL};
    require_refused(s, true, &original, sizeof original, "[0].values leads in the clone to memory");
    REQUIRE(um_clone_push(s.arena, s.clone) == UM_OK && um_clone_pull(s.arena, s.clone) == UM_OK);
    REQUIRE(old[3] == 0 && !original.values);

    node *ring = make_ring(3); /* one piece */
    s = cloned(ring, 1, sizeof *ring, node_shape);
    ((node *)s.clone)->next->value = ((node *)s.clone)->previous->value = 42;
    ring[0].next = &ring[2];
    ring[2].previous = ring;
    memset(&ring[1], 0xff, sizeof *ring);
    require_refused(s, true, ring, sizeof *ring, "[0].next leads in the clone to memory");
    REQUIRE_OK(um_clone_push(s.arena, s.clone));
    ((node *)s.clone)->next->value = 7;
    REQUIRE(um_clone_pull(s.arena, s.clone) == UM_OK && ring[2].value == 7 && ring[1].value == -1);
}

static void a_part_finds_its_object_among_many(void) {
    tree *t = make_tree(0, 1000, NULL), *leaf = t;
    const scene s = cloned(t, 1, sizeof *t, tree_shape);
    while (leaf->child[1])
        leaf = leaf->child[1];
    tree *in_clone = source(s, true, leaf), *moved = t->child[0];
    in_clone->child[1] = source(s, true, moved);
    REQUIRE(copy_part(s, true, leaf, sizeof *leaf) == UM_OK && leaf->child[1] == moved);
    leaf->child[1] = (tree *)(void *)&moved->parent;
    require_refused(s, false, leaf, sizeof *leaf, "child[1] has outgrown the 16 bytes");
}

typedef struct sample {
    const span *settings;
    double *values;
} sample;

static void sample_shape(um_walk *walk, const void *object, const void *context) {
    const sample *s = object;
    UM_ARRAY(walk, s->values, s->settings->count);
    UM_ARRAY(walk, s->settings, 1);
    UM_DROP(walk, s->settings);
    (void)context;
}

static void a_shape_may_read_through_a_dropped_pointer(void) {
    um_arena *arena = test_arena(NULL);
    sample original = {&(span){2, NULL}, ordinary(2, sizeof(double))};
    sample *clone = um_clone(arena, &original, 1, sizeof original, sample_shape, NULL);
    REQUIRE(clone);
    clone->values[1] = 5;
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && original.values[1] == 5 && !clone->settings);
    REQUIRE(um_clone_push(arena, clone) == UM_OK && original.settings && !clone->settings);
}

static void counted_by_context(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY(walk, ((const span *)object)->values, *(const int64_t *)context);
}

static void a_context_that_was_cloned_has_the_kernels_count(void) {
    um_arena *arena = test_arena(NULL);
    span s = {2, ordinary(2, sizeof(double))};
    span *clone = checked_clone(arena, &s, 1, sizeof s, counted_by_context, &s.count);
    clone->count = 3;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[0].values has outgrown");
}

typedef struct holder {
    int64_t count;
    span *shared;
} holder;

static void holder_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS(walk, ((const holder *)object)->shared, 1, counted_by_context, object);
    (void)context;
}

static void a_shared_object_is_tested_for_each_context(void) {
    for (int pull = 0; pull < 2; pull++) {
        span shared = {0, ordinary(9, sizeof(double))};
        holder all[] = {{2, &shared}, {8, &shared}};
        const scene s = cloned(all, 2, sizeof *all, holder_shape);
        um_status (*copy)(um_arena *, void *) = pull ? um_clone_pull : um_clone_push;
        holder *changed = source(s, pull, all);
        changed[1].shared->values[7] = 5;
        REQUIRE(copy(s.arena, s.clone) == UM_OK && shared.values[7] == 5);
        REQUIRE(((holder *)s.clone)->shared->values[7] == 5);
        changed[1].count = 9;
        REQUIRE_FAILS(copy(s.arena, s.clone), UM_ERROR_POINTER, "values has outgrown the 64");
    }
}

static void reads_and_writes_respect_pieces_and_pointers(void) {
    ragged *r = make_ragged(20), seen;
    const scene s = cloned(r, 1, sizeof *r, ragged_shape);
    ragged *clone = s.clone;
    float values[8] = {0}, **rows = clone->rows, *four = rows[4], *nine = rows[9];
    for (int side = 0; side < 2; side++) {
        REQUIRE_FAILS(um_write(s.arena, four, values, 20, NULL), UM_ERROR_POINTER, "piece of 16");
        REQUIRE_FAILS(um_read(s.arena, values, four + 4, 4, NULL), UM_ERROR_POINTER, "piece of 16");
        REQUIRE_FAILS(um_write(s.arena, clone, r, sizeof *r, NULL), UM_ERROR_POINTER, "push_part");
        REQUIRE_FAILS(um_read(s.arena, r, clone, sizeof *r, NULL), UM_ERROR_POINTER, "pull_part");
        REQUIRE_FAILS(um_write(s.arena, rows, values, 12, NULL), UM_ERROR_POINTER, "in two");
        REQUIRE(um_read(s.arena, &seen, clone, sizeof seen, NULL) == UM_OK && seen.rows == rows);
        REQUIRE_OK(um_write(s.arena, clone, &seen, sizeof seen, NULL));
        poke(s.arena, rows + 14, nine);
        REQUIRE_OK(side ? um_to_host(s.arena, NULL) : um_to_device(s.arena, NULL));
    }
    REQUIRE(four[3] == 403 && rows[14] == nine && r->rows != rows);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_count_may_fall_but_not_outgrow_its_room),
        TEST(a_push_may_raise_a_count_again),
        TEST(lengths_in_a_parallel_array),
        TEST(one_based_and_sized_targets),
        TEST(strings_keep_their_ends),
        TEST(a_union_keeps_its_member),
        TEST(a_pull_leaves_alone_what_the_host_let_go_of),
        TEST(a_part_finds_its_object_among_many),
        TEST(a_shape_may_read_through_a_dropped_pointer),
        TEST(a_context_that_was_cloned_has_the_kernels_count),
        TEST(a_shared_object_is_tested_for_each_context),
        TEST(reads_and_writes_respect_pieces_and_pointers),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
