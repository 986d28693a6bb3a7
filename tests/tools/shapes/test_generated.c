/* Clones, checks and pulls structures with the shapes that umnest-shapes makes of model.shapes. */
#include "harness.h"
#include "model_shapes.h"

#include <stdlib.h>
#include <string.h>
#include <umnest/image.h>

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

enum { SAMPLES = 100 };

/* Zeroed memory whose last float, of SAMPLES from `offset`, is 7. */
static void *with_samples(um_arena *arena, size_t offset) {
    char *made = um_calloc(arena, 1, offset + SAMPLES * sizeof(float));
    REQUIRE(made);
    ((float *)(made + offset))[SAMPLES - 1] = 7;
    return made;
}

static Take *make_take(um_arena *arena, int count) {
    Take *take = with_samples(arena, offsetof(Take, samples));
    take->label = "take";
    take->count = count;
    return take;
}

static void an_outer_line_keeps_the_tail(void) {
    um_arena *arena = test_arena(NULL);
    Take *takes[] = {make_take(arena, SAMPLES), make_take(arena, SAMPLES)};
    Song song = {SAMPLES,
                 make_take(arena, SAMPLES),
                 make_take(arena, SAMPLES),
                 make_take(arena, 0),
                 takes,
                 with_samples(arena, offsetof(Track, last.samples)),
                 with_samples(arena, sizeof(int))};
    song.track->last.count = song.nameless->count = SAMPLES;
    const Song *clone = CLONE(song, Song_shape);
    const float *const tails[] = {clone->unlabelled->samples, clone->blanked->samples,
                                  clone->widened->samples,    clone->takes[1]->samples,
                                  clone->track->last.samples, clone->nameless->samples};
    for (size_t i = 0; i < COUNT_OF(tails); i++)
        REQUIRE(tails[i][SAMPLES - 1] == 7);
    REQUIRE(!clone->unlabelled->label && !clone->blanked->label && !clone->takes[1]->label);
    REQUIRE(strcmp(clone->widened->label, "take") == 0);
}

enum { WAYS = 6 };

/* The member whose condition reads its target in each of the ways. */
static Cell **way_to(Cell *cell, int way) {
    Cell **const members[WAYS] = {&cell->next,     &cell->child[1],     &cell->by_kind,
                                  &cell->by_macro, (Cell **)&cell->any, &cell->as.other};
    return members[way];
}

static void a_condition_may_read_its_own_target(void) {
    const char *const names[WAYS] = {"next", "child[1]", "by_kind", "by_macro", "any", "other"};
    for (int way = 0; way < WAYS; way++) {
        Cell small = {.as.number = 4096, .marked = (Cell *)4097}, root = {.has_other = 1};
        BigCell big = {{.is_big = 1, .has_other = 1, .kind = &(Kind){1}}, {[7] = 5}};
        *way_to(&root, way) = &big.head;
        *way_to(&big.head, way) = &small;
        um_arena *arena = test_arena(NULL);
        Cell *clone = um_clone(arena, &root, 1, sizeof root, Cell_shape, NULL);
        REQUIRE(clone);
        REQUIRE_OK(um_check(clone, 1, sizeof root, Cell_shape, NULL));
        BigCell *copy = (BigCell *)*way_to(clone, way);
        REQUIRE(copy != &big && copy->payload[7] == 5);
        REQUIRE((*way_to(&copy->head, way))->as.number == 4096);
        copy->payload[7] = 6;
        REQUIRE_OK(um_clone_pull(arena, clone));
        REQUIRE(big.payload[7] == 6);

        *way_to(clone, way) = (Cell *)4096;
        REQUIRE_FAILS(um_check(clone, 1, sizeof root, Cell_shape, NULL), UM_ERROR_POINTER,
                      names[way]);
    }
}

static void a_condition_reads_no_original_that_is_gone(void) {
    um_arena *arena = test_arena(NULL), *gone = um_arena_create(NULL);
    REQUIRE(gone);
    Cell root = {.next = um_calloc(gone, 1, sizeof root)};
    Cell *clone = um_clone(arena, &root, 1, sizeof root, Cell_shape, NULL);
    um_arena_destroy(gone);
    REQUIRE(clone);
    REQUIRE_OK(um_arena_trim(arena));
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "next");
}

static void a_condition_reads_an_image_in_place(void) {
    BigCell big = {{.is_big = 1}, {[7] = 5}};
    const Cell root = {.next = &big.head};
    void *image = NULL;
    size_t bytes = 0;
    REQUIRE_OK(um_pack(&image, &bytes, &root, 1, sizeof root, Cell_shape, NULL));
    const Cell *loaded =
        um_unpack(test_arena(NULL), image, bytes, NULL, sizeof root, Cell_shape, NULL);
    free(image);
    REQUIRE(loaded && ((const BigCell *)loaded->next)->payload[7] == 5);

    const Cell wild = {.next = (Cell *)4096};
    REQUIRE_OK(um_pack(&image, &bytes, &wild, 1, sizeof wild, NULL, NULL));
    loaded = um_unpack(test_arena(NULL), image, bytes, NULL, sizeof wild, Cell_shape, NULL);
    free(image);
    REQUIRE(!loaded && strstr(um_error(), "next"));
}

static void require_stack(const Stack *copy, ptrdiff_t used) {
    REQUIRE(copy->top - copy->start == used && copy->end - copy->start == 16);
    REQUIRE(strcmp(copy->start[0].note, "first") == 0 && copy->start[15].index == 15);
    REQUIRE(strcmp(copy->words[0], "word") == 0 && copy->words[3] == (char *)4096);
}

static void spare_room_is_kept_and_not_followed(void) {
    struct entry entries[16];
    memset(entries, 'x', sizeof entries);
    entries[0].note = entries[1].note = "first";
    entries[15].index = 15;
    char *words[] = {"word", (char *)4096, (char *)4096, (char *)4096};
    Stack stack = {entries, entries + 2, entries + 16, words, 1, 4};
    um_arena *arena = test_arena(NULL);
    Stack *clone = um_clone(arena, &stack, 1, sizeof stack, Stack_shape, NULL);
    REQUIRE(clone && clone->start != entries && clone->words[0] != words[0]);
    REQUIRE_OK(um_check(clone, 1, sizeof stack, Stack_shape, NULL));
    require_stack(clone, 2);
    clone->top--;
    REQUIRE_OK(um_clone_pull(arena, clone));
    require_stack(&stack, 1);
    REQUIRE_OK(um_clone_push(arena, clone));

    void *image = NULL;
    size_t bytes = 0;
    REQUIRE_OK(um_pack(&image, &bytes, &stack, 1, sizeof stack, Stack_shape, NULL));
    const Stack *loaded = um_unpack(arena, image, bytes, NULL, sizeof stack, Stack_shape, NULL);
    free(image);
    REQUIRE(loaded);
    require_stack(loaded, 1);

    stack.top = stack.start;
    clone = CLONE(stack, Stack_shape);
    REQUIRE(clone->top == clone->start && clone->end - clone->start == 16);

    stack.used = 5;
    REQUIRE_NULL(um_clone(arena, &stack, 1, sizeof stack, Stack_shape, NULL), UM_ERROR_ARGUMENT,
                 "Stack.words has 5 elements in use but room for 4");
}

static void a_missing_context_is_an_error(void) {
    um_arena *arena = test_arena(NULL);
    double values[] = {1, 2};
    Node node = {.position = values};
    REQUIRE_NULL(um_clone(arena, &node, 1, sizeof node, Node_shape, NULL), UM_ERROR_ARGUMENT,
                 "Node.position depends on the context, which is NULL; pass a pointer to the Tree");
    const Point lacking[] = {{.by_macro = values}, {.if_unknown = values}, {.length = -1}};
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        REQUIRE_NULL(um_clone(arena, &lacking[i], 1, sizeof(Point), Point_shape, NULL),
                     UM_ERROR_ARGUMENT, "depends on the context");
        Point *clone =
            um_clone(arena, &lacking[i], 1, sizeof(Point), Point_shape, &(Tree){.dimension = 2});
        REQUIRE(clone);
        REQUIRE_FAILS(um_check(clone, 1, sizeof(Point), Point_shape, NULL), UM_ERROR_ARGUMENT,
                      "depends on the context");
    }
    const Point content = {.length = 2, .if_unknown = values, .optional = values};
    REQUIRE(((Point *)CLONE(content, Point_shape))->if_unknown[1] == 2);
}

static void wrapping_shape(um_walk *walk, const void *object, const void *context) {
    Value_shape(walk, object, context);
}

static void only_a_generated_shape_is_taken_as_complete(void) {
    /* A check takes a word below 4 GiB for a number, and under Valgrind a literal lies there. */
    char stale[] = "stale";
    Value value = {.tag = TEXT, .as.text = stale};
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
                                 TEST(an_outer_line_keeps_the_tail),
                                 TEST(a_condition_may_read_its_own_target),
                                 TEST(a_condition_reads_no_original_that_is_gone),
                                 TEST(a_condition_reads_an_image_in_place),
                                 TEST(spare_room_is_kept_and_not_followed),
                                 TEST(a_missing_context_is_an_error),
                                 TEST(only_a_generated_shape_is_taken_as_complete),
                                 TEST(a_shape_that_needs_no_context_is_given_none)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
