/* Originals that lie in arenas, where the library can tell whether they are still there. */
#include "structures.h"

static um_arena *own_arena(void) {
    return um_arena_create(&(um_arena_options){.memory = test_kind()});
}

static void require_every_copy_refused(um_arena *arena, span *clone, span *s, const char *words) {
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, words);
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, words);
    REQUIRE_FAILS(um_clone_pull_part(arena, clone, s, sizeof *s, NULL), UM_ERROR_POINTER, words);
    REQUIRE(um_clone_pull_part(arena, clone, s->values, 32, NULL) == UM_ERROR_POINTER);
    REQUIRE(um_clone_push_part(arena, clone, s->values, 32, NULL) == UM_ERROR_POINTER);
}

static void originals_that_are_gone(void) {
    enum { FREED, TRIMMED, REFILLED, DESTROYED, REPLACED, WAYS };
    um_arena *arena = test_arena(NULL);
    for (int way = 0; way < WAYS; way++) {
        um_arena *source = own_arena();
        span s = {4, um_calloc(source, 4, sizeof(double))};
        span *clone = checked_clone(arena, &s, 1, sizeof s, span_shape, NULL);
        clone->values[0] = 42;
        if (way <= TRIMMED)
            REQUIRE_OK(um_free(source, s.values));
        if (way == TRIMMED || way == REFILLED)
            REQUIRE_OK(way == TRIMMED ? um_arena_trim(source) : um_arena_reset(source));
        if (way >= DESTROYED) {
            um_arena_destroy(source);
            source = way == REPLACED ? own_arena() : NULL;
        }
        const double *stranger =
            way == REFILLED || way == REPLACED ? um_calloc(source, 4, sizeof(double)) : NULL;
        require_every_copy_refused(arena, clone, &s, "[0].values is freed memory");
        REQUIRE(clone->values[0] == 42 && (!stranger || stranger[0] == 0));
        s.values = NULL;
        REQUIRE(um_clone_push(arena, clone) == UM_OK && !clone->values);
        um_arena_destroy(source);
    }
}

static void a_root_that_is_gone(void) {
    um_arena *arena = test_arena(NULL), *source = own_arena();
    span *s = um_calloc(source, 1, sizeof *s);
    span *clone = checked_clone(arena, s, 1, sizeof *s, span_shape, NULL);
    um_arena_destroy(source);
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "the original root is freed");
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "the original root is freed");
}

static void a_pull_writes_nothing_that_a_move_would_zero(void) {
    um_arena *arena = test_arena(NULL);
    um_arena *output = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    span s = {4, um_calloc(output, 4, sizeof(double))};
    span *clone = checked_clone(arena, &s, 1, sizeof s, span_shape, NULL);
    clone->values[0] = 42;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_ARGUMENT, "[0].values cannot be pulled");
    REQUIRE_FAILS(um_clone_pull_part(arena, clone, s.values, 8, NULL), UM_ERROR_ARGUMENT,
                  "output-only");
    REQUIRE(s.values[0] == 0 && um_clone_push(arena, clone) == UM_OK);
}

static void neighbours_in_an_arena(void) {
    um_arena *arena = test_arena(NULL), *source = test_arena(NULL);
    span pair[2];
    for (size_t i = 0; i < 2; i++)
        pair[i] = (span){4, um_calloc(source, 4, sizeof(double))};
    span *clone = checked_clone(arena, pair, 2, sizeof *pair, span_shape, NULL);
    clone[0].values[3] = clone[1].values[3] = 42;
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && pair[1].values[3] == 42);
    clone[0].count = 5;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[0].values ");
    REQUIRE_OK(um_free(source, pair[0].values));
    pair[0] = (span){0, NULL};
    pair[1].values[0] = 7;
    REQUIRE(um_clone_push(arena, clone) == UM_OK && clone[1].values[0] == 7);
}

static void a_clone_tests_its_originals(void) {
    um_arena *arena = test_arena(NULL), *source = test_arena(NULL);
    span s = {5, um_calloc(source, 4, sizeof(double))};
    char *word = memcpy(um_malloc(source, 4), "four", 4);
    REQUIRE_NULL(um_clone(arena, &s, 1, sizeof s, span_shape, NULL), UM_ERROR_POINTER,
                 "[0].values needs 40 bytes but its allocation has 32");
    REQUIRE_NULL(um_clone(arena, &word, 1, sizeof word, word_shape, NULL), UM_ERROR_POINTER,
                 "[0] needs 5 bytes");
    REQUIRE_OK(um_free(source, s.values));
    REQUIRE_NULL(um_clone(arena, &s, 1, sizeof s, span_shape, NULL), UM_ERROR_POINTER,
                 "[0].values is freed memory");
    s.count = 0;
    REQUIRE(um_clone(arena, &s, 1, sizeof s, span_shape, NULL));
}

/* A strict arena stops the program if the host reads it. */
static void nothing_is_read_on_the_device(void) {
    um_arena *arena = test_arena(NULL), *source = strict_arena(NULL);
    ragged *r = make_ragged(3);
    r->lengths = um_calloc(source, 3, sizeof(int));
    REQUIRE_OK(um_to_device(source, NULL));
    REQUIRE_NULL(um_clone(arena, r, 1, sizeof *r, ragged_shape, NULL), UM_ERROR_ON_DEVICE,
                 "[0].lengths is out of reach");
}

static void originals_in_many_arenas(void) {
    um_arena *arena = test_arena(NULL), *sources[9];
    span all[2 * COUNT_OF(sources)];
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i] = test_arena(NULL);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = (span){1, um_calloc(sources[i % COUNT_OF(sources)], 1, sizeof(double))};
    span *clone = checked_clone(arena, all, COUNT_OF(all), sizeof *all, span_shape, NULL);
    clone[17].values[0] = 42;
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && all[17].values[0] == 42);
    REQUIRE_OK(um_arena_reset(sources[7]));
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[7].values is freed memory");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(originals_that_are_gone),
        TEST(a_root_that_is_gone),
        TEST(neighbours_in_an_arena),
        TEST(a_clone_tests_its_originals),
        TEST(nothing_is_read_on_the_device),
        TEST(originals_in_many_arenas),
        TEST(a_pull_writes_nothing_that_a_move_would_zero),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
