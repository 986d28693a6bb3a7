/* Shared objects that are reached with several contexts. */
#include "structures.h"

#include <umnest/image.h>

enum { MOST = 300 };

/* How much of a basis there is, only the element that holds it knows. */
typedef struct basis {
    double *weights, *from_one;
    span *terms;
    float **rows;
    struct basis *finer;
} basis;

typedef struct element {
    int64_t order;
    basis *basis;
    struct element *self;
} element;

static void basis_shape(um_walk *walk, const void *object, const void *context) {
    const basis *b = object;
    const int64_t order = ((const element *)context)->order;
    UM_ARRAY(walk, b->weights, order);
    UM_ARRAY_FROM(walk, b->from_one, 1, order);
    UM_STRUCTS(walk, b->terms, order, span_shape, NULL);
    if (UM_ARRAY(walk, b->rows, order))
        for (int64_t i = 0; i < order; i++)
            UM_ARRAY(walk, b->rows[i], 1);
    UM_STRUCTS(walk, b->finer, 1, basis_shape, context);
}

static void element_shape(um_walk *walk, const void *object, const void *context) {
    const element *e = object;
    UM_STRUCTS(walk, e->basis, 1, basis_shape, e);
    UM_LINK(walk, e->self);
    (void)context;
}

static basis *make_basis(basis *finer) {
    basis *b = ordinary(1, sizeof *b);
    *b = (basis){ordinary(MOST, sizeof(double)), ordinary(MOST + 1, sizeof(double)),
                 ordinary(MOST, sizeof(span)), ordinary(MOST, sizeof(float *)), finer};
    for (int i = 0; i < MOST; i++) {
        b->terms[i] = (span){1, ordinary(1, sizeof(double))};
        b->rows[i] = ordinary(1, sizeof(float));
        b->weights[i] = b->from_one[i + 1] = *b->terms[i].values = *b->rows[i] = (float)i;
    }
    return b;
}

static void require_whole(const element *copy, const element *original, size_t count) {
    REQUIRE(copy && um_check(copy, count, sizeof *copy, element_shape, NULL) == UM_OK);
    for (size_t e = 0; e < count; e++) {
        REQUIRE(copy[e].basis == copy->basis && copy[e].basis != original[e].basis);
        for (const basis *b = copy[e].basis; b; b = b->finer)
            for (int i = 0; i < original[e].order; i++)
                REQUIRE(b->weights[i] == i && b->from_one[i + 1] == i && *b->terms[i].values == i &&
                        *b->rows[i] == (float)i);
    }
}

static void every_context_gets_what_it_needs(void) {
    const int64_t orders[][3] = {{2, MOST, 8}, {MOST, 2, 2}, {0, 1, 200}, {5, 5, 5}};
    basis *shared = make_basis(make_basis(NULL));
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        um_arena *arena = test_arena(NULL);
        element all[3];
        for (size_t e = 0; e < 3; e++)
            all[e] = (element){orders[i][e], shared, &all[e]};
        for (uint64_t one_way = 0; one_way < 2; one_way++)
            require_whole(um_clone_with(arena, all, 3, sizeof *all, element_shape, NULL,
                                        &(um_clone_options){.one_way = one_way}),
                          all, 3);
        void *image = NULL;
        size_t bytes = 0;
        REQUIRE_OK(um_pack(&image, &bytes, all, 3, sizeof *all, element_shape, NULL));
        element *loaded = um_unpack(arena, image, bytes, NULL, sizeof *all, element_shape, NULL);
        free(image);
        require_whole(loaded, all, 3);
    }
}

static void later_contexts_are_pulled_and_checked(void) {
    um_arena *arena = test_arena(NULL);
    basis *shared = make_basis(NULL);
    element all[] = {{2, shared, NULL}, {8, shared, NULL}};
    element *clone = checked_clone(arena, all, 2, sizeof *all, element_shape, NULL);
    clone->basis->weights[7] = *clone->basis->terms[7].values = -1;
    round_trip(arena);
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(shared->weights[7] == -1 && *shared->terms[7].values == -1);
    clone[1].order = 9;
    REQUIRE_FAILS(um_check(clone, 2, sizeof *all, element_shape, NULL), UM_ERROR_POINTER,
                  "[1].basis.weights has a count larger");
}

/* As a forger would, it raises what the last element needs of the basis. */
static void greedy_shape(um_walk *walk, const void *object, const void *context) {
    static const element greedy = {.order = 1000};
    const element *e = object;
    UM_STRUCTS(walk, e->basis, 1, basis_shape, e->order == 2 ? e : &greedy);
    (void)context;
}

static void a_load_tests_later_contexts(void) {
    basis *shared = make_basis(NULL);
    const element all[] = {{2, shared, NULL}, {8, shared, NULL}};
    void *image = NULL;
    size_t bytes = 0;
    REQUIRE_OK(um_pack(&image, &bytes, all, 2, sizeof *all, element_shape, NULL));
    REQUIRE_NULL(um_unpack(test_arena(NULL), image, bytes, NULL, sizeof *all, greedy_shape, NULL),
                 UM_ERROR_FILE, "[1].basis.weights has a count of 1000");
    free(image);
}

typedef struct vertex {
    int64_t degree;
    struct vertex **edges;
} vertex;

/* It passes itself on, which no shape reads. */
static void vertex_shape(um_walk *walk, const void *object, const void *context) {
    const vertex *v = object;
    if (UM_ARRAY(walk, v->edges, v->degree))
        for (int64_t i = 0; i < v->degree; i++)
            UM_STRUCTS(walk, v->edges[i], 1, vertex_shape, v);
    (void)context;
}

static vertex *make_graph(size_t count, size_t degree) {
    vertex *all = ordinary(count, sizeof *all), **edges = ordinary(count * degree, sizeof(void *));
    for (size_t i = 0; i < count * degree; i++) {
        const size_t from = i / degree, step = i % degree / 2 + 1;
        all[from] = (vertex){(int64_t)degree, edges + from * degree};
        edges[i] = &all[(i % 2 ? from + step : from + count - step) % count];
    }
    return all;
}

static void contexts_that_do_not_matter_add_nothing(void) {
    enum { COUNT = 3000 };
    for (size_t degree = 2; degree <= 20; degree += 18) {
        um_arena *arena = test_arena(&(um_arena_options){.reserve = 1});
        const size_t before = stats_of(arena).bookkeeping_bytes;
        vertex *clone =
            checked_clone(arena, make_graph(COUNT, degree), 1, sizeof *clone, vertex_shape, NULL);
        for (size_t i = 0; i < COUNT; i++)
            REQUIRE(clone[i].edges[1] == &clone[(i + 1) % COUNT]);
        REQUIRE(stats_of(arena).bookkeeping_bytes - before < 24 * COUNT * (degree + 1));
        REQUIRE(um_clone_push(arena, clone) == UM_OK && um_clone_pull(arena, clone) == UM_OK);
    }
}

/* Each level is a new context, so a ring has no last one. */
static void deepening_shape(um_walk *walk, const void *object, const void *depth) {
    UM_STRUCTS(walk, ((const node *)object)->next, 1, deepening_shape,
               (const void *)((uintptr_t)depth + 1));
}

static void more_than_linear_work_is_refused(void) {
    enum { SPOKES = 8000 };
    um_arena *arena = test_arena(NULL);
    vertex *star = ordinary(SPOKES + 1, sizeof *star);
    *star = (vertex){SPOKES, ordinary(SPOKES, sizeof(void *))};
    vertex **to_hub = ordinary(1, sizeof(void *));
    *to_hub = star;
    for (size_t i = 0; i < SPOKES; i++)
        *(star->edges[i] = &star[i + 1]) = (vertex){1, to_hub};
    REQUIRE_NULL(um_clone(arena, star, 1, sizeof *star, vertex_shape, NULL), UM_ERROR_ARGUMENT,
                 "so many contexts");
    REQUIRE_NULL(um_clone(arena, make_ring(3), 1, sizeof(node), deepening_shape, NULL),
                 UM_ERROR_ARGUMENT, "pass NULL");
    REQUIRE(stats_of(arena).allocations == 0);
}

static void fickle_span_shape(um_walk *walk, const void *object, const void *context) {
    if (*(const int64_t *)context)
        UM_ARRAY(walk, ((const span *)object)->values, 1);
    else
        UM_DROP(walk, ((const span *)object)->values);
}

typedef struct user {
    int64_t wants_values;
    span *shared;
} user;

static void user_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS(walk, ((const user *)object)->shared, 1, fickle_span_shape, object);
    (void)context;
}

static void contexts_that_contradict_each_other_are_refused(void) {
    span shared = {1, ordinary(1, sizeof(double))};
    for (int first = 0; first < 2; first++) {
        user users[] = {{first, &shared}, {!first, &shared}};
        REQUIRE_NULL(um_clone(test_arena(NULL), users, 2, sizeof *users, user_shape, NULL),
                     UM_ERROR_POINTER, "[1].shared.values is dropped or kept for one context");
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(every_context_gets_what_it_needs),
        TEST(later_contexts_are_pulled_and_checked),
        TEST(a_load_tests_later_contexts),
        TEST(contexts_that_do_not_matter_add_nothing),
        TEST(more_than_linear_work_is_refused),
        TEST(contexts_that_contradict_each_other_are_refused),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
