/* A pull or a push first tries a quick replay, unless its clone borrows. So a clone that borrows
 * something unrelated shows what the full replay makes of the same change, and the two must agree.
 */
#include "structures.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

typedef struct item {
    int64_t count, child_count;
    double *values, *from_one;
    char *name;
    struct item *children, *sized, *link;
    void *dropped;
} item;

typedef struct style {
    size_t items;
    bool shares, touches, is_unordered, parallel;
} style;

static atomic_size_t runs;

static void item_shape(um_walk *walk, const void *object, const void *context) {
    const item *it = object;
    const style *kind = context;
    runs++;
    if (kind->is_unordered)
        UM_DROP(walk, it->dropped);
    UM_ARRAY(walk, it->values, it->count);
    UM_ARRAY_FROM(walk, it->from_one, 1, it->count);
    UM_STRING(walk, it->name);
    UM_STRUCTS(walk, it->children, it->child_count, item_shape, context);
    UM_SIZED(walk, it->sized, sizeof(item), item_shape, context);
    UM_LINK(walk, it->link);
    if (!kind->is_unordered)
        UM_DROP(walk, it->dropped);
}

/* All the originals lie in one buffer, so that a copy of that holds their whole state. */
typedef struct scene {
    style kind;
    char *buffer;
    size_t bytes, item_count;
    item **items;
    um_arena *arena;
    char *clones[2]; /* the second borrows */
    size_t clone_bytes;
} scene;

static void *take(scene *s, size_t bytes) {
    void *start = s->buffer + s->bytes;
    s->bytes += bytes + (s->kind.touches && test_below(2) ? 0 : 16);
    return start;
}

static item *take_items(scene *s, size_t count) {
    item *first = take(s, count * sizeof *first);
    for (size_t i = 0; i < count; i++)
        s->items[s->item_count++] = first + i;
    return first;
}

static void build(scene *s) {
    s->buffer = ordinary(s->kind.items + 8, 256);
    s->items = ordinary(s->kind.items + 8, sizeof(void *));
    take_items(s, 1);
    for (size_t i = 0; i < s->item_count; i++) {
        item *it = s->items[i];
        it->count = 1 + (int64_t)test_below(3);
        it->values = take(s, 24);
        it->from_one = test_below(4) ? NULL : (double *)take(s, 24) - 1;
        it->name = test_below(4) ? NULL : memcpy(take(s, 8), "seventh", 8);
        it->dropped = s->buffer;
        if (s->item_count >= s->kind.items)
            continue;
        it->child_count = 1 + (int64_t)test_below(3);
        it->children = take_items(s, (size_t)it->child_count);
        it->sized = test_below(2) ? take_items(s, 1) : NULL;
    }
    for (size_t i = 0; s->kind.shares && i < s->item_count; i++) {
        item *it = s->items[i];
        it->link = s->items[test_below(s->item_count)];
        it->sized = it->sized ? it->sized : s->items[test_below(s->item_count)];
    }
}

static scene make_scene(style kind) {
    scene s = {.kind = kind, .arena = test_arena(NULL)};
    build(&s);
    const void *lender = um_clone(s.arena, ordinary(1, 8), 1, 8, NULL, NULL);
    const style *context = memcpy(ordinary(1, sizeof kind), &kind, sizeof kind);
    REQUIRE_OK(um_clone_bytes(s.buffer, 1, sizeof(item), item_shape, context, &s.clone_bytes));
    for (int i = 0; i < 2; i++) {
        const um_clone_options options = {.borrow = i ? lender : NULL, .parallel = kind.parallel};
        s.clones[i] =
            um_clone_with(s.arena, s.buffer, 1, sizeof(item), item_shape, context, &options);
        REQUIRE(s.clones[i]);
    }
    s.clone_bytes -= (uintptr_t)s.clones[0] % 16; /* which lie before the root */
    return s;
}

static item *on_side(const scene *s, int side, item *original) {
    return side < 0 ? original : um_clone_find(s->arena, s->clones[side], original);
}

typedef struct change {
    item *changed, *other;
    size_t what;
} change;

static void swap_values(item *a, item *b) {
    double *const values = a->values;
    a->values = b->values;
    b->values = values;
}

/* `side` is -1 for the originals. */
static void make_change(const scene *s, int side, change c) {
    item *it = on_side(s, side, c.changed), *other = on_side(s, side, c.other);
    switch (c.what) {
    case 0:
        it->count--;
        break;
    case 1:
        it->count++;
        break;
    case 2:
        it->child_count--;
        break;
    case 3:
        it->values = other->values;
        break;
    case 4:
        it->from_one = other->from_one;
        break;
    case 5:
        it->sized = other->sized;
        break;
    case 6:
        it->link = other;
        break;
    case 7:
        it->children = NULL;
        break;
    case 8:
        it->dropped = other;
        break;
    case 9:
        if (it->name)
            it->name[3] = 0;
        break;
    case 10:
        swap_values(it, other);
        break;
    case 11: { /* the counts go along, so this one always fits */
        const int64_t count = it->count;
        swap_values(it, other);
        it->count = other->count;
        other->count = count;
        break;
    }
    case 12:
        it->values = NULL;
        break;
    case 13:
        it->name = (char *)other->values;
        break;
    default:
        it->values[0] = it->values[(size_t)it->count - 1] = 5;
    }
}

static void require_equal_clones(const scene *s) {
    const uintptr_t distance = (uintptr_t)s->clones[1] - (uintptr_t)s->clones[0];
    bool are_equal = true;
    for (size_t at = 0; at + sizeof distance <= s->clone_bytes; at += sizeof distance) {
        uintptr_t words[2];
        memcpy(words, s->clones[0] + at, sizeof distance);
        memcpy(words + 1, s->clones[1] + at, sizeof distance);
        are_equal &= words[0] == words[1] || words[0] + distance == words[1];
    }
    REQUIRE(are_equal);
}

/* Returns whether the call succeeded. It leaves the scene as it was. */
static bool compare(const scene *s, bool pull, change in_originals, change in_clones) {
    char *before = malloc(2 * s->bytes + 2 * s->clone_bytes), message[1024] = "";
    REQUIRE(before);
    char *after = before + s->bytes, *clones = after + s->bytes;
    memcpy(before, s->buffer, s->bytes);
    bool agree = true;
    um_status status = UM_OK;
    for (int i = 0; i < 2; i++) {
        memcpy(clones + (size_t)i * s->clone_bytes, s->clones[i], s->clone_bytes);
        make_change(s, -1, in_originals);
        make_change(s, i, in_clones);
        const um_status found = (pull ? um_clone_pull : um_clone_push)(s->arena, s->clones[i]);
        agree = i && found == status && memcmp(after, s->buffer, s->bytes) == 0 &&
                (found == UM_OK || strcmp(message, um_error()) == 0);
        status = found;
        snprintf(message, sizeof message, "%s", um_error());
        memcpy(after, s->buffer, s->bytes);
        memcpy(s->buffer, before, s->bytes);
    }
    require_equal_clones(s);
    for (size_t i = 0; i < 2; i++)
        memcpy(s->clones[i], clones + i * s->clone_bytes, s->clone_bytes);
    free(before);
    REQUIRE(agree);
    return status == UM_OK;
}

static change random_change(const scene *s) {
    return (change){s->items[test_below(s->item_count)], s->items[test_below(s->item_count)],
                    test_below(18)};
}

static void compare_many(style kind, size_t rounds) {
    const scene s = make_scene(kind);
    size_t successes = 0;
    for (size_t round = 0; round < rounds; round++) {
        const change first = random_change(&s);
        change second = random_change(&s);
        second.changed = test_below(2) ? first.changed : second.changed;
        successes += compare(&s, round % 2, first, round % 8 < 2 ? first : second);
    }
    REQUIRE(successes > 0 && successes < rounds);
}

static void both_replays_judge_a_change_alike(void) {
    for (unsigned bits = 0; bits < 8; bits++)
        compare_many((style){60, bits & 1, bits & 2, bits & 4, false}, 250);
}

static void so_they_do_on_several_threads(void) {
    compare_many((style){.items = 2500, .parallel = true}, 24);
    compare_many((style){.items = 2500, .touches = true, .parallel = true}, 24);
}

/* A quick replay that gave up would show as more runs. */
static void a_structure_that_is_as_cloned_takes_one_run_on_each_side(void) {
    for (unsigned bits = 0; bits < 16; bits++) {
        const scene s = make_scene((style){2500, bits & 1, bits & 2, bits & 4, bits & 8});
        runs = 0;
        REQUIRE(um_clone_push(s.arena, s.clones[0]) == UM_OK && runs == s.item_count);
        on_side(&s, 0, s.items[s.item_count - 1])->count--;
        REQUIRE(um_clone_pull(s.arena, s.clones[0]) == UM_OK && runs == 3 * s.item_count);
    }
}

static void so_does_one_whose_arrays_have_changed_places(void) {
    for (int parallel = 0; parallel < 2; parallel++) {
        const scene s = make_scene((style){.items = 2500, .parallel = parallel});
        item *first = s.items[0], *last = s.items[s.item_count - 1];
        double *const values = first->values;
        first->count = last->count = 1;
        runs = 0;
        swap_values(first, last);
        REQUIRE(um_clone_push(s.arena, s.clones[0]) == UM_OK && runs == s.item_count);
        REQUIRE(on_side(&s, 0, last)->values == um_clone_find(s.arena, s.clones[0], values));
        on_side(&s, 0, last)->values[0] = 7;
        swap_values(on_side(&s, 0, first), on_side(&s, 0, last));
        REQUIRE(um_clone_pull(s.arena, s.clones[0]) == UM_OK && runs == 3 * s.item_count);
        REQUIRE(first->values == values && values[0] == 7);
    }
}

enum { ROWS = 700 }; /* more than two blocks of forecasts */

typedef struct inline_table {
    int64_t lengths[ROWS];
    double *rows[ROWS];
} inline_table;

static void inline_table_shape(um_walk *walk, const void *object, const void *context) {
    const inline_table *it = object;
    (void)context;
    runs++;
    for (size_t i = 0; i < ROWS; i++)
        UM_ARRAY(walk, it->rows[i], it->lengths[i]);
}

static void a_row_that_has_shrunk_keeps_its_end_wherever_it_goes(void) {
    um_arena *arena = test_arena(NULL);
    inline_table *original = ordinary(1, sizeof(inline_table));
    for (size_t i = 0; i < ROWS; i++) {
        original->lengths[i] = 2;
        original->rows[i] = ordinary(4, sizeof(double));
    }
    inline_table *clone =
        checked_clone(arena, original, 1, sizeof(inline_table), inline_table_shape, NULL);
    double *const shrunk = original->rows[1], *const moved = original->rows[300];
    original->rows[300] = original->rows[ROWS - 1];
    original->rows[ROWS - 1] = moved;
    original->lengths[1] = original->lengths[ROWS - 1] = 1;
    runs = 0;
    REQUIRE(um_clone_push(arena, clone) == UM_OK && runs == 1);
    for (size_t i = 0; i < ROWS; i++)
        clone->rows[i][0] = clone->rows[i][1] = (double)i;
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && runs == 3);
    REQUIRE(shrunk[0] == 1 && shrunk[1] == 0 && moved[0] == ROWS - 1 && moved[1] == 0);
    REQUIRE(original->rows[300][1] == 300);
    clone->rows[300] = clone->rows[ROWS - 1];
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "have let go of");
}

/* Its shape goes on whether or not the table can be read. */
typedef struct table {
    int64_t count, first;
    double **rows, *based;
} table;

static void table_shape(um_walk *walk, const void *object, const void *context) {
    const table *it = object;
    (void)context;
    UM_ARRAY(walk, it->rows, it->count);
    for (int64_t i = 0; i < it->count; i++)
        UM_ARRAY(walk, it->rows[i], 1);
    UM_ARRAY_FROM(walk, it->based, it->first, 1);
}

static table *make_table(void) {
    table *made = ordinary(1, sizeof *made);
    *made = (table){1, 0, ordinary(1, sizeof(double *)), ordinary(1, sizeof(double))};
    return made;
}

static void a_field_at_null_is_refused_and_not_read(void) {
    um_arena *arena = test_arena(NULL);
    table *original = make_table();
    table *clone = checked_clone(arena, original, 1, sizeof(table), table_shape, NULL);
    clone->rows = NULL;
    REQUIRE_FAILS(um_check(clone, 1, sizeof(table), table_shape, NULL), UM_ERROR_POINTER,
                  "is stored outside anything named");
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "nothing was written");
}

static void a_spoiled_first_index_is_blamed_on_its_own_field(void) {
    um_arena *arena = test_arena(NULL);
    table *clone = checked_clone(arena, make_table(), 1, sizeof(table), table_shape, NULL);
    clone->first = INT64_C(1) << 40;
    REQUIRE(um_clone_pull(arena, clone) != UM_OK && error_starts(UM_ERROR_POINTER, "[0].based "));
    clone->based = NULL;
    REQUIRE_OK(um_clone_pull(arena, clone));
}

static long peak_kibibytes(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

static void a_spoiled_count_takes_no_memory(void) {
    um_arena *arena = test_arena(NULL);
    table *clone = checked_clone(arena, make_table(), 1, sizeof(table), table_shape, NULL);
    const long before = peak_kibibytes();
    clone->count = 1 << 23;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[0].rows has outgrown");
    REQUIRE_FAILS(um_check(clone, 1, sizeof(table), table_shape, NULL), UM_ERROR_POINTER,
                  "[0].rows has a count larger");
    REQUIRE(peak_kibibytes() - before < 64 << 10);
}

/* The search for a path passes over the first table, whose second row has no place. */
static void the_search_for_a_path_reads_no_unknown_field(void) {
    um_arena *arena = test_arena(NULL);
    table *originals = ordinary(2, sizeof(table));
    originals[0] = *make_table();
    originals[1] = *make_table();
    table *clone = checked_clone(arena, originals, 2, sizeof(table), table_shape, NULL);
    originals[0].rows = (double **)sizeof(double *);
    originals[1].based = (double *)sizeof(double);
    REQUIRE_FAILS(um_clone_push_part(arena, clone, originals + 1, sizeof(table), NULL),
                  UM_ERROR_POINTER, "[1].based now leads outside");
}

typedef struct variant {
    bool is_pointer, is_plain;
    struct variant *other; /* or a number */
} variant;

/* A generated shape asks in this way before its condition reads through a pointer. */
static void variant_shape(um_walk *walk, const void *object, const void *context) {
    const variant *it = object;
    runs++;
    if (it->is_pointer && (!um_walk_can_read_(walk, it->other, sizeof *it) || !it->other->is_plain))
        UM_STRUCTS(walk, it->other, 1, it->is_plain ? NULL : variant_shape, context);
}

static variant *make_variants_that_share_a_leaf(void) {
    variant *pair = ordinary(2, sizeof(variant));
    pair[0] = pair[1] = (variant){.is_pointer = true, .other = ordinary(1, sizeof(variant))};
    return pair;
}

static void a_condition_reads_through_no_spoiled_word(void) {
    um_arena *arena = test_arena(NULL);
    variant *pair = make_variants_that_share_a_leaf();
    variant *clone = checked_clone(arena, pair, 2, sizeof(variant), variant_shape, NULL);
    runs = 0;
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && runs == 6);
    *clone->other = (variant){.is_pointer = true, .other = (variant *)sizeof(variant)};
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "is not the member");
    REQUIRE_FAILS(um_clone_pull_part(arena, clone, pair->other, sizeof(variant), NULL),
                  UM_ERROR_POINTER, "is not the member");
    REQUIRE(!pair->other->is_pointer);
}

static void a_shared_object_runs_though_its_first_namer_has_lost_the_shape(void) {
    um_arena *arena = test_arena(NULL);
    variant *pair = make_variants_that_share_a_leaf();
    variant *clone = checked_clone(arena, pair, 2, sizeof(variant), variant_shape, NULL);
    pair[0].is_plain = true;
    *pair->other = (variant){.is_pointer = true, .other = pair + 1};
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "is not the member");
}

enum { SHARERS = 2000 };

/* The leaf is named as two things in turn, so its descriptions do not merge. */
static void sharer_shape(um_walk *walk, const void *object, const void *context) {
    const node *it = object;
    UM_STRUCTS(walk, it->next, 1, node_shape, context);
    UM_STRUCTS(walk, it->previous, 1, variant_shape, context);
}

static void a_part_runs_a_shared_object_once(void) {
    um_arena *arena = test_arena(NULL);
    node *sharers = ordinary(SHARERS, sizeof(node)), *leaf = ordinary(1, sizeof(node));
    for (size_t i = 0; i < SHARERS; i++)
        sharers[i] = (node){leaf, leaf, 0};
    node *clone = checked_clone(arena, sharers, SHARERS, sizeof(node), sharer_shape, NULL);
    runs = 0;
    REQUIRE(um_clone_push_part(arena, clone, leaf, sizeof *leaf, NULL) == UM_OK && runs == 1);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(both_replays_judge_a_change_alike),
        TEST(so_they_do_on_several_threads),
        TEST(a_structure_that_is_as_cloned_takes_one_run_on_each_side),
        TEST(so_does_one_whose_arrays_have_changed_places),
        TEST(a_row_that_has_shrunk_keeps_its_end_wherever_it_goes),
        TEST(a_field_at_null_is_refused_and_not_read),
        TEST(a_spoiled_first_index_is_blamed_on_its_own_field),
        TEST(a_spoiled_count_takes_no_memory),
        TEST(the_search_for_a_path_reads_no_unknown_field),
        TEST(a_condition_reads_through_no_spoiled_word),
        TEST(a_shared_object_runs_though_its_first_namer_has_lost_the_shape),
        TEST(a_part_runs_a_shared_object_once)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
