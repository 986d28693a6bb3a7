/* Which objects a walk tells apart, and so runs a shape on. */
#include "structures.h"

/* Handles of any size, each of which names one string of a table that the context holds. */
typedef struct registry {
    char **names;
    union {
        unsigned char *handles;
        char (*triples)[3];
        int *numbers;
    };
    size_t count, handle_size;
} registry;

static void handle_shape(um_walk *walk, const void *object, const void *context) {
    const registry *r = context;
    size_t index = (size_t)((const unsigned char *)object - r->handles) / r->handle_size;
    UM_STRING(walk, r->names[index]);
}

static void registry_shape(um_walk *walk, const void *object, const void *context) {
    const registry *r = object;
    UM_ARRAY(walk, r->names, r->count);
    if (r->handle_size == 1)
        UM_STRUCTS(walk, r->handles, r->count, handle_shape, r);
    else if (r->handle_size == 3)
        UM_STRUCTS(walk, r->triples, r->count, handle_shape, r);
    else
        UM_STRUCTS(walk, r->numbers, r->count, handle_shape, r);
    (void)context;
}

static void objects_smaller_than_a_pointer(void) {
    um_arena *arena = test_arena(NULL);
    const size_t sizes[] = {1, 3, 4}, counts[] = {2, 100, 9000};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(counts); i++) {
        size_t size = sizes[i % COUNT_OF(sizes)], count = counts[i / COUNT_OF(sizes)];
        registry r = {ordinary(count, sizeof(char *)), {ordinary(count, size)}, count, size};
        for (size_t j = 0; j < count; j++)
            r.names[j] = j % 2 ? "odd" : "even";
        const registry *clone = checked_clone(arena, &r, 1, sizeof r, registry_shape, NULL);
        for (size_t j = 0; j < count; j++)
            REQUIRE(clone->names[j] != r.names[j] && strcmp(clone->names[j], r.names[j]) == 0);
    }
}

typedef struct animal {
    const char *name;
} animal;

typedef struct pet {
    animal base;
    const char *keeper;
} pet;

typedef struct views {
    animal *as_animal;
    pet *as_pet;
    void *opaque;
} views;

/* The context is not NULL for a pet. */
static void creature_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRING(walk, ((const animal *)object)->name);
    if (context)
        UM_STRING(walk, ((const pet *)object)->keeper);
}

static void views_shape(um_walk *walk, const void *object, const void *context) {
    const views *v = object;
    UM_STRUCTS(walk, v->as_animal, 1, creature_shape, NULL);
    UM_STRUCTS(walk, v->as_pet, 1, creature_shape, v);
    UM_SIZED(walk, v->opaque, sizeof(pet), creature_shape, v);
    (void)context;
}

static void struct_and_its_first_member(void) {
    um_arena *arena = test_arena(NULL);
    pet dog = {{"Rex"}, "Ann"};
    views pairs[] = {{&dog.base, &dog, NULL}, {&dog.base, NULL, &dog}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        views *clone = checked_clone(arena, &pairs[i], 1, sizeof *pairs, views_shape, NULL);
        pet *cloned = (pet *)clone->as_animal;
        REQUIRE(cloned->keeper != dog.keeper && strcmp(cloned->keeper, "Ann") == 0);
        const char *name = dog.base.name, *cloned_name = cloned->base.name;
        cloned->base.name = cloned->keeper; /* a field that both objects name */
        REQUIRE(um_clone_pull(arena, clone) == UM_OK && dog.base.name == dog.keeper);
        dog.base.name = name;
        REQUIRE(um_clone_push(arena, clone) == UM_OK && cloned->base.name == cloned_name);
        cloned->keeper = dog.keeper;
        REQUIRE_FAILS(um_check(clone, 1, sizeof *clone, views_shape, NULL), UM_ERROR_POINTER,
                      ".keeper is ordinary host memory");
    }
}

static size_t shape_runs;

static void count_run(um_walk *walk, const void *object, const void *context) {
    (void)walk, (void)object, (void)context;
    shape_runs++;
}

typedef struct record {
    char bytes[24];
} record;

static void records_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS(walk, *(record *const *)object, *(const int *)context, count_run, NULL);
}

static void arrays_that_overlap_out_of_step(void) {
    char *bytes = ordinary(5001, sizeof(record));
    record *starts[sizeof(record) + 1];
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        starts[i] = (record *)(bytes + i);
    for (int count = 5; count <= 5000; count *= 10) {
        shape_runs = 0;
        REQUIRE(um_clone(test_arena(NULL), starts, COUNT_OF(starts), sizeof *starts, records_shape,
                         &count));
        REQUIRE(shape_runs == sizeof(record) * (size_t)count + 1);
    }
}

static void strings_that_share_their_tails(void) {
    enum { LENGTH = 20000, STRINGS = 3000 };
    char *text = memset(ordinary(LENGTH + 1, 1), 'a', LENGTH), *tails[STRINGS];
    text[4095] = text[4096] = text[test_below(LENGTH)] = 0;
    for (size_t i = 0; i < STRINGS; i++)
        tails[i] = text + test_below(LENGTH + 1);
    char **clone = checked_clone(test_arena(NULL), tails, STRINGS, sizeof *tails, word_shape, NULL);
    for (size_t i = 0; i < STRINGS; i++)
        REQUIRE(clone[i] != tails[i] && strcmp(clone[i], tails[i]) == 0);
}

static void moving_shape(um_walk *walk, const void *object, const void *context) {
    (void)walk, (void)object;
    REQUIRE_FAILS(um_to_device((um_arena *)context, NULL), UM_ERROR_ARGUMENT, "in use");
    shape_runs++;
}

static void the_arena_stays_on_the_host_during_a_walk(void) {
    um_arena *arena = test_arena(NULL);
    shape_runs = 0;
    void *clone = um_clone(arena, "x", 1, 1, moving_shape, arena);
    REQUIRE_OK(um_check(clone, 1, 1, moving_shape, arena));
    REQUIRE(um_clone(test_arena(NULL), clone, 1, 1, moving_shape, arena));
    REQUIRE(shape_runs == 3 && !stats_of(arena).on_device);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(objects_smaller_than_a_pointer),
        TEST(struct_and_its_first_member),
        TEST(arrays_that_overlap_out_of_step),
        TEST(strings_that_share_their_tails),
        TEST(the_arena_stays_on_the_host_during_a_walk),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
