/* A struct that has changed is refused, and another way to write the same shape is not. */
#include "support.h"

#define SHAPE(name, type, ...)                                                                     \
    static void name(um_walk *walk, const void *object, const void *context) {                     \
        const type *s = object;                                                                    \
        (void)context;                                                                             \
        __VA_ARGS__;                                                                               \
    }

/* Each has the size of the first. */
#define PARTICLES(type, ...)                                                                       \
    typedef struct type {                                                                          \
        __VA_ARGS__;                                                                               \
    } type;                                                                                        \
    SHAPE(type##_shape, struct type, UM_ARRAY(walk, s->mass, s->masses);                           \
          UM_ARRAY(walk, s->charge, s->charges))

/* clang-format off */
PARTICLES(particles, int masses, charges; float *mass, *charge)
PARTICLES(reordered, int masses, charges; float *charge, *mass)
PARTICLES(recounted, int charges, masses; float *mass, *charge)
PARTICLES(integral, int masses, charges; int *mass; float *charge)
PARTICLES(natural, int masses, charges; unsigned *mass; float *charge)
PARTICLES(paired, int masses, charges; struct { int16_t x, y; } *mass; float *charge)
PARTICLES(boxed, int masses, charges; int (*mass)[1]; float *charge)
PARTICLES(constant, unsigned masses, charges; const float *const mass, *charge)
/* clang-format on */

static float numbers[16] = {1, 2, 3, 4, 5, 6, 7, 8};

static const void *reload(const void *root, size_t size, um_shape *saving, um_shape *loading) {
    um_arena *arena = test_arena(NULL);
    image packed = pack(root, 1, size, saving, NULL);
    const void *loaded = um_unpack(arena, packed.start, packed.bytes, NULL, size, loading, NULL);
    free(packed.start);
    REQUIRE(stats_of(arena).allocations == (loaded != NULL));
    return loaded;
}

#define REQUIRE_REFUSED(root, saving, loading, words)                                              \
    REQUIRE_NULL(reload(&(root), sizeof(root), saving, loading), UM_ERROR_FILE, words)

static void members_that_changed_places(void) {
    particles p = {2, 2, numbers, numbers + 8};
    REQUIRE_REFUSED(p, particles_shape, reordered_shape, "changed places or names; load it with");
    p.charge = NULL;
    REQUIRE_REFUSED(p, particles_shape, reordered_shape, "changed places or names");
}

static void counts_that_changed_places(void) {
    const particles p = {3, 1, numbers, numbers + 8};
    REQUIRE_REFUSED(p, recounted_shape, particles_shape, "does not fit the shape");
    const particles q = {1, 3, numbers, numbers + 8};
    REQUIRE_REFUSED(q, particles_shape, recounted_shape, "their counts have changed places");
}

SHAPE(sized_shape, integral, UM_SIZED(walk, s->mass, 8, NULL, NULL); UM_ARRAY(walk, s->charge, 2))

static void elements_that_changed_type(void) {
    const particles p = {2, 2, numbers, numbers + 8};
    um_shape *const shapes[] = {integral_shape, paired_shape, boxed_shape, sized_shape};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        REQUIRE_REFUSED(p, particles_shape, shapes[i], "elements of another type");
    REQUIRE_REFUSED(p, integral_shape, natural_shape, "elements of another type");
}

typedef struct span {
    float *data, *begin, *end;
} span;

typedef struct state {
    span now, next;
    float *left[1], *right[1];
} state;

/* clang-format off */
typedef struct { span next, now; float *left[1], *right[1]; } swapped_structs;
typedef struct { span now, next; float *right[1], *left[1]; } swapped_arrays;
typedef struct { struct { float *data, *end, *begin; } now, next; float *left[1], *right[1]; } swapped_links;
/* clang-format on */

#define STATE_SHAPE(type)                                                                          \
    SHAPE(type##_shape, type, UM_ARRAY(walk, s->now.data, 2); UM_LINK(walk, s->now.begin);         \
          UM_LINK(walk, s->now.end); UM_ARRAY(walk, s->next.data, 2);                              \
          UM_LINK(walk, s->next.begin); UM_LINK(walk, s->next.end); UM_ARRAY(walk, s->left[0], 1); \
          UM_ARRAY(walk, s->right[0], 1))

STATE_SHAPE(state)
STATE_SHAPE(swapped_structs)
STATE_SHAPE(swapped_arrays)
STATE_SHAPE(swapped_links)

static const state a_state = {{numbers, numbers, numbers + 1},
                              {numbers + 4, numbers + 4, numbers + 5},
                              {numbers + 8},
                              {numbers + 12}};

static void inner_structs_arrays_and_links_that_changed_places(void) {
    REQUIRE_REFUSED(a_state, state_shape, swapped_structs_shape, "inner structs or arrays");
    REQUIRE_REFUSED(a_state, state_shape, swapped_arrays_shape, "inner structs or arrays");
    REQUIRE_REFUSED(a_state, state_shape, swapped_links_shape, "members have changed places");
}

static const void *object_at(const void *address) {
    return address;
}

/* clang-format off */
SHAPE(respelled_shape, particles, UM_ARRAY(walk, ( *s ) . charge, s->charges);
      UM_ARRAY(walk, (((const particles *)object) -> mass), s->masses))
SHAPE(indexed_shape, particles, UM_SIZED(walk, s[0].mass, 8, NULL, NULL);
      UM_ARRAY(walk, *(float *const *)&s->charge, 2))
SHAPE(aliased_shape, particles, float *const *mass = &s->charge; UM_ARRAY(walk, *mass, 2);
      UM_ARRAY(walk, *(&s->mass + s->masses - s->charges), 2))
SHAPE(untyped_shape, particles, UM_ARRAY(walk, *(char *const *)object_at(&s->mass), 8);
      UM_SIZED(walk, *(void *const *)object_at(&s->charge), 8, NULL, NULL))
SHAPE(span_shape, span, UM_ARRAY(walk, s->data, 2); UM_LINK(walk, s->begin); UM_LINK(walk, s->end))
SHAPE(nested_shape, state, span_shape(walk, &s->next, NULL); span_shape(walk, &s->now, NULL);
      row_shape(walk, s->left, &(size_t){1}); row_shape(walk, s->right, &(size_t){1}))
/* clang-format on */

static void other_ways_to_write_a_shape_are_accepted(void) {
    const particles p = {2, 2, numbers, numbers + 4};
    um_shape *const shapes[] = {constant_shape, respelled_shape, indexed_shape, aliased_shape,
                                untyped_shape};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const particles *loaded = reload(&p, sizeof p, particles_shape, shapes[i]);
        REQUIRE(loaded && loaded->mass[1] == 2 && loaded->charge[1] == 6);
        REQUIRE(reload(&p, sizeof p, shapes[i], particles_shape));
    }
    REQUIRE(reload(&a_state, sizeof a_state, state_shape, nested_shape));
    /* They still show what has changed. */
    REQUIRE_REFUSED(p, respelled_shape, reordered_shape, "changed places or names");
    REQUIRE_REFUSED(p, indexed_shape, reordered_shape, "changed places or names");
    REQUIRE_REFUSED(a_state, nested_shape, swapped_links_shape, "changed places or names");
}

/* One text with two types needs the table behind the tally's first choice of place. */
SHAPE(floats_shape, particles, UM_ARRAY(walk, s->mass, 2))
SHAPE(ints_shape, integral, UM_ARRAY(walk, s->mass, 2))
SHAPE(naturals_shape, natural, UM_ARRAY(walk, s->mass, 2))
SHAPE(with_ints_shape, particles, floats_shape(walk, s, NULL); ints_shape(walk, s + 1, NULL))
SHAPE(with_naturals_shape, particles, floats_shape(walk, s, NULL);
      naturals_shape(walk, s + 1, NULL))

static void macros_of_one_text_are_told_apart(void) {
    const particles two[2] = {{.mass = numbers}, {.mass = numbers + 4}};
    REQUIRE(reload(two, sizeof two, with_ints_shape, with_ints_shape));
    REQUIRE_REFUSED(two, with_ints_shape, with_naturals_shape, "elements of another type");
}

/* These files were written by release 0.3, and are never to be made again. */
static void images_of_version_2_open_and_are_judged(void) {
    um_arena *arena = test_arena(NULL);
    const atlas *a = um_load(arena, VERSION_2 "atlas.umi", NULL, sizeof *a, atlas_shape, NULL);
    REQUIRE(a && atlas_is_whole(a));
    const char *path = VERSION_2 "particles.umi";
    const particles *p = um_load(arena, path, NULL, sizeof *p, particles_shape, NULL);
    REQUIRE(p && p->mass[1] == 2 && p->charge[1] == 6);
    REQUIRE_NULL(um_load(arena, path, NULL, sizeof *p, reordered_shape, NULL), UM_ERROR_FILE,
                 "names");
    REQUIRE_NULL(um_load(arena, path, NULL, sizeof *p, integral_shape, NULL), UM_ERROR_FILE,
                 "type");
    path = VERSION_2 "state.umi";
    REQUIRE(um_load(arena, path, NULL, sizeof(state), state_shape, NULL));
    REQUIRE_NULL(um_load(arena, path, NULL, sizeof(state), swapped_structs_shape, NULL),
                 UM_ERROR_FILE, "inner");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(members_that_changed_places),
                                 TEST(counts_that_changed_places),
                                 TEST(elements_that_changed_type),
                                 TEST(inner_structs_arrays_and_links_that_changed_places),
                                 TEST(other_ways_to_write_a_shape_are_accepted),
                                 TEST(macros_of_one_text_are_told_apart),
                                 TEST(images_of_version_2_open_and_are_judged)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
