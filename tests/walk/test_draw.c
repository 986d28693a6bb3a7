/* um_draw: the text of its pictures. */
#include "structures.h"

#include <stdio.h>
#include <unistd.h>

static char picture[4096];

static void draw(const void *root, size_t count, size_t size, um_shape *shape) {
    char path[] = P_tmpdir "/umnest-draw-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "r");
    REQUIRE(file && !um_malloc(NULL, 0));
    const um_status status = um_draw(path, root, count, size, shape, NULL);
    picture[fread(picture, 1, sizeof picture - 1, file)] = '\0';
    REQUIRE(fclose(file) == 0 && unlink(path) == 0 && status == UM_OK);
    REQUIRE(test_failed_with(UM_ERROR_ARGUMENT, "arena is NULL") && strstr(picture, "\n}\n"));
}

static size_t times(const char *words) {
    size_t count = 0;
    for (const char *at = picture; (at = strstr(at, words)); at++)
        count++;
    return count;
}

static size_t red_boxes(void) {
    return times(", color=red");
}

static void many_nodes_make_a_box_for_each_member(void) {
    um_arena *arena = test_arena(&(um_arena_options){.name = "forest"});
    const tree *root =
        checked_clone(arena, make_tree(0, 1023, NULL), 1, sizeof *root, tree_shape, NULL);
    draw(root, 1, sizeof *root, tree_shape);
    REQUIRE(times("[label=") == 3 && times("arena &#34;forest&#34;") == 3 && !red_boxes());
    REQUIRE(times("1022 elements, 31.9 KiB") && times("1024 NULL") && times("1022 links"));
    REQUIRE(times(um_memory_name(test_kind())) == 3);
    char on_host[sizeof picture];
    memcpy(on_host, picture, sizeof picture);
    REQUIRE_OK(um_to_device(arena, NULL));
    draw(root, 1, sizeof *root, tree_shape);
    REQUIRE(strcmp(picture, on_host) == 0 && stats_of(arena).on_device);
}

static void a_structure_in_host_memory_is_drawn_whole_and_red(void) {
    draw(make_ragged(10), 1, sizeof(ragged), ragged_shape);
    REQUIRE(times("[label=") == 4 && red_boxes() == 4 && times("20 elements, 80 B"));
    /* The rows hang from their table, and not from the struct whose shape named them. */
    REQUIRE(times(" -> ") == 3 && times("  1 -> ") == 2 && times(" -> 4;") && !times("1 -> 4;"));
}

typedef struct bundle {
    int count;
    span *spans;
} bundle;

static void bundle_shape(um_walk *walk, const void *object, const void *context) {
    const bundle *b = object;
    if (UM_STRUCTS(walk, b->spans, b->count, span_shape, context))
        REQUIRE(b->count < 100);
}

static void each_bad_pointer_is_counted_and_none_is_followed(void) {
    um_arena *arena = test_arena(NULL);
    bundle *b = um_calloc(arena, 2, sizeof *b);
    span *spans = um_calloc(arena, 7, sizeof *spans);
    double *good = um_calloc(arena, 2, sizeof *good), *freed = um_calloc(arena, 40, sizeof *freed);
    const span all[] = {
        {2, good},        {2, good}, {2, ordinary(2, 8)}, {2, ordinary(2, 8)}, {2, freed},
        {2, (double *)8}, {3, good}};
    memcpy(spans, all, sizeof all);
    b[0] = (bundle){7, spans};
    b[1] = (bundle){1 << 30, spans};
    REQUIRE_OK(um_free(arena, freed));
    draw(b, 2, sizeof *b, bundle_shape);
    REQUIRE(red_boxes() == 2 && times("\"black\">3 pointers: in "));
    REQUIRE(times("\"red\">2 pointers: in ordinary host memory") && times("1 pointer: freed"));
    REQUIRE(times("1 pointer: a wild pointer") && times("a count larger than") == 2);
    draw((void *)8, 1, sizeof *b, bundle_shape);
    REQUIRE(red_boxes() == 1 && times("wild"));
    draw(&(bundle){1 << 30, ordinary(1, sizeof(span))}, 1, sizeof *b, bundle_shape);
    REQUIRE(red_boxes() == 2);
}

static void an_arena_that_was_left_behind_is_red(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    span *s = um_malloc(arena, sizeof *s);
    *s = (span){1, um_calloc(other, 1, sizeof(double))};
    REQUIRE_OK(um_to_device(arena, NULL));
    draw(s, 1, sizeof *s, span_shape);
    REQUIRE(red_boxes() == 1 && times("left on the host"));
}

static void forgetful_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_DROP(walk, ((const node *)object)->previous);
}

static void a_forgotten_member_is_the_caption(void) {
    node *n = um_calloc(test_arena(NULL), 1, sizeof *n);
    n->next = ordinary(1, sizeof *n);
    draw(n, 1, sizeof *n, forgetful_shape);
    REQUIRE(times("fontcolor=red; label=<") && times("at byte 0") && times("1 dropped"));
}

static void names_stay_text(void) {
    um_arena *arena = test_arena(
        &(um_arena_options){.name = "<b>&\"\\N]\n\xc3\xa9\xc3 \xed\xa0\x80\xe0\x83\xa9"});
    span *s = um_calloc(arena, 1, sizeof *s);
    draw(s, 1, sizeof *s, span_shape);
    REQUIRE(times("&#60;b&#62;&#38;&#34;\\\\N&#93;?&#233;? ??&#34;") && times("-&#62;values"));
}

static void a_colon_in_a_name_does_not_end_a_reason(void) {
    um_arena *host =
        um_arena_create(&(um_arena_options){.name = "rank 0: mesh", .memory = UM_MEMORY_HOST});
    span *s = um_malloc(test_arena(NULL), sizeof *s);
    *s = (span){1, um_calloc(host, 1, sizeof(double))};
    draw(s, 1, sizeof *s, span_shape);
    um_arena_destroy(host);
    REQUIRE(times("rank 0: mesh&#34;") && !times("allocate it"));
    REQUIRE(times("whose kind is host") == (test_kind() != UM_MEMORY_HOST));
}

static void wrong_arguments_are_refused(void) {
    const span s = {-1, ordinary(1, 8)};
    REQUIRE_FAILS(um_draw(NULL, &s, 1, sizeof s, NULL, NULL), UM_ERROR_ARGUMENT, "path is NULL");
    REQUIRE_FAILS(um_draw("", NULL, 1, sizeof s, NULL, NULL), UM_ERROR_ARGUMENT, "root is NULL");
    REQUIRE_FAILS(um_draw("", &s, 1, sizeof s, span_shape, NULL), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_FAILS(um_draw("", &s, 1, sizeof s, NULL, NULL), UM_ERROR_FILE, "cannot write");
    REQUIRE_FAILS(um_draw("/dev/full", &s, 1, sizeof s, NULL, NULL), UM_ERROR_FILE, "No space");
    draw(NULL, 0, sizeof s, span_shape);
    REQUIRE(!times("[label="));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(many_nodes_make_a_box_for_each_member),
                                 TEST(a_structure_in_host_memory_is_drawn_whole_and_red),
                                 TEST(each_bad_pointer_is_counted_and_none_is_followed),
                                 TEST(an_arena_that_was_left_behind_is_red),
                                 TEST(a_forgotten_member_is_the_caption),
                                 TEST(names_stay_text),
                                 TEST(a_colon_in_a_name_does_not_end_a_reason),
                                 TEST(wrong_arguments_are_refused)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
