/* Clones, checks and pulls structures with the shapes that umnest-shapes makes of model.shapes. */
#include "harness.h"
#include "model_shapes.h"

#include <stdlib.h>
#include <string.h>

#undef cells

static const double numbers[] = {1, 2, 3};

#define CLONE(object, shape) clone_and_check(&(object), sizeof(object), shape)

/* um_check fails if any named pointer still leads to the originals. */
static void *clone_and_check(const void *root, size_t size, um_shape *shape) {
    void *clone = um_clone(test_arena(NULL), root, 1, size, shape, NULL);
    REQUIRE(clone);
    REQUIRE_OK(um_check(clone, 1, size, shape, NULL));
    return clone;
}

#define REQUIRE_COPY(copy, original, bytes)                                                        \
    REQUIRE((const void *)(copy) != (original) && memcmp(copy, original, bytes) == 0)

static int compare_nothing(const void *a, const void *b) {
    return a != b;
}

static void a_tree_passes_itself_down(void) {
    double positions[][3] = {{1, 2, 3}, {4, 5, 6}};
    Node root = {.position = positions[0]}, leaf = {.position = positions[1], .parent = &root};
    root.child[1] = &leaf;
    Tree tree = {3,
                 &root,
                 "oak",
                 stdout,
                 (void *)&leaf,
                 compare_nothing,
                 (void *)4096,
                 PTHREAD_MUTEX_INITIALIZER};
    um_arena *arena = test_arena(NULL);
    Tree *clone = um_clone(arena, &tree, 1, sizeof tree, Tree_shape, NULL);
    REQUIRE(clone && !clone->log && !clone->handle && !clone->compare);
    REQUIRE(clone->on_device == tree.on_device);
    REQUIRE_COPY(clone->name, tree.name, sizeof "oak");
    Node *copy = clone->root->child[1];
    REQUIRE(!clone->root->child[0] && copy->parent == clone->root);
    REQUIRE(copy->position != positions[1] && copy->position[2] == 6);
    copy->position[2] = 7;
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(positions[1][2] == 7 && tree.compare == compare_nothing);

    tree.dimension = 2;
    Node *alone = um_clone(arena, &root, 1, sizeof root, node_shape, &tree);
    REQUIRE(alone && alone->position[1] == 2);
    REQUIRE_OK(um_check(alone, 1, sizeof root, Node_shape, &tree));
}

static void tables_are_followed_to_every_level(void) {
    float first[] = {1}, second[] = {2, 3, 4}, *rows[] = {first, second};
    short a[] = {1}, b[] = {2, 3}, c[] = {4, 5, 6}, *top[] = {a}, *low[] = {b, c},
          **cube[] = {top, low};
    char *words[] = {"one", "two", NULL};
    double points[][3] = {{0}, {7, 8, 9}};
    int lengths[] = {1, 3}, terms[] = {0, 10, 20};
    Table table = {rows, lengths, 2, 2, cube, words, points, terms};
    Table *clone = CLONE(table, Table_shape);
    REQUIRE(clone->rows[1] != second && clone->rows[1][2] == 4);
    REQUIRE_COPY(clone->cube[1][1], c, sizeof c);
    REQUIRE_COPY(clone->words[1], words[1], sizeof "two");
    REQUIRE(!clone->words[2] && clone->points[1][2] == 9 && clone->one_based[2] == 20);

    short *row = clone->cube[1][1];
    clone->cube[1][1] = c;
    REQUIRE_FAILS(um_check(clone, 1, sizeof table, Table_shape, NULL), UM_ERROR_POINTER,
                  "[0].cube[1][1] is");
    clone->cube[1][1] = row;
    clone->lengths = (int *)4096;
    REQUIRE_FAILS(um_check(clone, 1, sizeof table, Table_shape, NULL), UM_ERROR_POINTER,
                  "[0].lengths is");
}

static Wave *make_wave(void) {
    static max_align_t room[8];
    Wave *wave = (Wave *)room;
    wave->count = 2;
    wave->label = "hum";
    wave->parts[0] = wave->parts[1] = (Span){numbers, 3};
    return wave;
}

static void require_wave(const Wave *copy) {
    REQUIRE(copy != make_wave() && strcmp(copy->label, "hum") == 0);
    REQUIRE(copy->parts[1].items != numbers && copy->parts[1].items[2] == 3);
}

static void a_union_follows_its_tag(void) {
    struct entry entry = {1, "note"};
    Value values[] = {{NUMBER, {.number = 12345}, &entry},
                      {TEXT, {.text = "text"}, NULL},
                      {WAVE, {.wave = make_wave()}, NULL},
                      {SPAN, {.span = {numbers, 2}}, NULL},
                      {ENTRY, {0}, &entry}};
    Bundle bundle = {.values = values};
    const Value *copy = ((Bundle *)CLONE(bundle, Bundle_shape))->values;
    REQUIRE(copy[0].as.number == 12345 && !copy[0].payload);
    REQUIRE_COPY(copy[1].as.text, values[1].as.text, sizeof "text");
    require_wave(copy[2].as.wave);
    REQUIRE(copy[3].as.span.items != numbers && copy[3].as.span.items[1] == 2);
    REQUIRE_COPY(((struct entry *)copy[4].payload)->note, entry.note, sizeof "note");
}

static void embedded_structs_are_walked_in_place(void) {
    struct entry entries[] = {{4, "four"}, {-1, "end"}, {0, (char *)4096}};
    int row[] = {1, 2, 3};
    struct unsized pair[] = {{NULL}, {row}};
    union {
        OldWave wave;
        float floats[4];
    } old = {.floats = {0, 1, 2, 3}};
    old.wave.count = 3;
    Bundle bundle = {.used = 2,
                     .width = 2,
                     .whole = {numbers, 1},
                     .spans = {{NULL, 0}, {numbers, 3}, {(double *)4096, 1}},
                     .entries = entries,
                     .wave = make_wave(),
                     .inner = {"inner"},
                     .embedded = {row},
                     .pointed_at = pair,
                     .old = &old.wave};
    __typeof__(*bundle.lines) lines[] = {{NULL}, {row}};
    bundle.lines = lines;
    Bundle *clone = CLONE(bundle, Bundle_shape);
    REQUIRE(clone->whole.items != numbers && clone->spans[1].items == clone->whole.items);
    REQUIRE(clone->spans[2].items == bundle.spans[2].items);
    REQUIRE_COPY(clone->entries[1].note, entries[1].note, sizeof "end");
    require_wave(clone->wave);
    REQUIRE_COPY(clone->inner.name, bundle.inner.name, sizeof "inner");
    REQUIRE_COPY(clone->pointed_at[1].values, row, sizeof row);
    REQUIRE(clone->lines[1].cells == clone->embedded.values);
    REQUIRE(((const float *)clone->old)[3] == 3);

    clone->whole.items = numbers;
    REQUIRE_FAILS(um_check(clone, 1, sizeof bundle, Bundle_shape, NULL), UM_ERROR_POINTER,
                  "[0].whole.items is");
}

static void wrapping_shape(um_walk *walk, const void *object, const void *context) {
    Value_shape(walk, object, context);
}

static void only_a_generated_shape_is_taken_as_complete(void) {
    Value value = {.tag = TEXT, .as.text = "stale"};
    value.tag = NUMBER;
    const Value *clone = CLONE(value, Value_shape);
    REQUIRE_FAILS(um_check(clone, 1, sizeof value, wrapping_shape, NULL), UM_ERROR_POINTER,
                  "does not name");
    REQUIRE_FAILS(um_audit(clone, 1, sizeof value, Value_shape, NULL), UM_ERROR_POINTER,
                  "does not name");
}

static void holder_shape(um_walk *walk, const void *object, const void *context) {
    Bundle_shape(walk, object, (const char *)object + sizeof(Bundle) / 2);
    (void)context;
}

/* With a run of the wave's shape for each holder, this would be past the limit. */
static void a_shape_that_needs_no_context_is_given_none(void) {
    enum { COUNT = 10000 };
    static Bundle holders[COUNT];
    Wave *wave = calloc(1, sizeof *wave + COUNT * sizeof(Span));
    REQUIRE(wave);
    wave->count = COUNT;
    for (int i = 0; i < COUNT; i++)
        holders[i].wave = wave;
    Bundle *clone = um_clone(test_arena(NULL), holders, COUNT, sizeof *clone, holder_shape, NULL);
    free(wave);
    REQUIRE(clone && clone[0].wave == clone[COUNT - 1].wave && clone->wave->count == COUNT);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_tree_passes_itself_down),
                                 TEST(tables_are_followed_to_every_level),
                                 TEST(a_union_follows_its_tag),
                                 TEST(embedded_structs_are_walked_in_place),
                                 TEST(only_a_generated_shape_is_taken_as_complete),
                                 TEST(a_shape_that_needs_no_context_is_given_none)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
