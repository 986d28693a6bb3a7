/* Clones that point into an earlier one, and how long that must live. */
#include "structures.h"

#include <pthread.h>

typedef struct job {
    ragged *table;
    float *favourite;
    span own;
} job;

static void job_shape(um_walk *walk, const void *object, const void *context) {
    const job *j = object;
    UM_STRUCTS(walk, j->table, 1, ragged_shape, context);
    UM_LINK(walk, j->favourite);
    span_shape(walk, &j->own, context);
}

static void *borrowing(um_arena *arena, const void *root, size_t size, um_shape *shape,
                       const void *lender) {
    return um_clone_with(arena, root, 1, size, shape, NULL, &(um_clone_options){.borrow = lender});
}

typedef struct scene {
    um_arena *shelf, *arena;
    ragged *table, *lender;
    job *original, *clone;
} scene;

static scene make_scene(um_arena *shelf, um_arena *arena) {
    scene s = {shelf, arena, make_ragged(1000), NULL, ordinary(1, sizeof(job)), NULL};
    s.lender = checked_clone(shelf, s.table, 1, sizeof(ragged), ragged_shape, NULL);
    *s.original = (job){s.table, s.table->rows[4] + 1, {2, ordinary(2, sizeof(double))}};
    s.clone = borrowing(arena, s.original, sizeof(job), job_shape, s.lender);
    REQUIRE(s.clone);
    return s;
}

static void what_the_lender_holds_is_pointed_at(void) {
    scene s = make_scene(test_arena(NULL), test_arena(NULL));
    REQUIRE(s.clone->table == s.lender && s.clone->favourite == s.lender->rows[4] + 1);
    REQUIRE(s.clone->own.values != s.original->own.values && stats_of(s.arena).live_bytes < 100);
    REQUIRE(um_clone_find(s.arena, s.clone, s.table->rows[9]) == s.lender->rows[9]);
    REQUIRE_OK(um_to_device(s.shelf, NULL));
    const um_clone_options options = {.one_way = 1, .borrow = s.lender};
    job *lean = um_clone_with(s.arena, s.original, 1, sizeof(job), job_shape, NULL, &options);
    REQUIRE(lean && lean->table == s.lender && lean->favourite == s.clone->favourite);
    REQUIRE_OK(um_check(lean, 1, sizeof *lean, job_shape, NULL));
}

static void pull_and_push_translate_but_do_not_copy_it(void) {
    scene s = make_scene(test_arena(NULL), test_arena(NULL));
    s.lender->rows[9][0] = s.table->rows[8][0] = -1;
    s.clone->favourite = s.lender->rows[9];
    s.clone->own.values[1] = 5;
    REQUIRE_OK(um_clone_pull(s.arena, s.clone));
    REQUIRE(s.original->favourite == s.table->rows[9] && s.original->own.values[1] == 5);
    s.original->favourite = s.table->rows[8];
    REQUIRE(um_clone_push(s.arena, s.clone) == UM_OK && s.clone->favourite == s.lender->rows[8]);
    s.original->favourite = s.table->rows[7];
    REQUIRE_OK(um_clone_push_part(s.arena, s.clone, s.original, sizeof(job), NULL));
    REQUIRE(s.clone->favourite == s.lender->rows[7] && s.clone->table == s.lender);
    REQUIRE(s.table->rows[9][0] == 900 && s.lender->rows[8][0] == 800);
    REQUIRE_FAILS(um_clone_pull_part(s.arena, s.clone, s.table->rows[9], 4, NULL), UM_ERROR_POINTER,
                  "is borrowed");
}

static void the_root_is_copied_and_loans_chain(void) {
    um_arena *arena = test_arena(NULL);
    scene s = make_scene(arena, arena);
    ragged *again = borrowing(arena, s.table, sizeof *again, ragged_shape, s.lender);
    REQUIRE(again && again != s.lender && again->rows == s.lender->rows);
    job copy = *s.original, *third = borrowing(arena, &copy, sizeof copy, job_shape, s.clone);
    REQUIRE(third && third->table == s.lender && third->own.values == s.clone->own.values);
    REQUIRE_OK(um_clone_pull(arena, third));
}

static void a_link_beside_the_root_goes_to_the_lender(void) {
    um_arena *arena = test_arena(NULL);
    struct {
        job work;
        float table[4];
    } both = {.work.favourite = both.table};
    float *lender = um_clone(arena, both.table, 4, sizeof(float), NULL, NULL);
    job *clone = borrowing(arena, &both.work, sizeof(job), job_shape, lender);
    REQUIRE(clone && clone->favourite == lender);
    REQUIRE(um_clone_push(arena, clone) == UM_OK && clone->favourite == lender);
}

static void what_cannot_be_shared_is_refused(void) {
    um_arena *arena = test_arena(NULL);
    double *values = ordinary(10, sizeof *values);
    double *half = um_clone(arena, values, 5, sizeof *values, NULL, NULL);
    REQUIRE_NULL(borrowing(arena, &(span){4, values + 3}, sizeof(span), span_shape, half),
                 UM_ERROR_POINTER, "[0].values lies only partly in the borrowed clone");
    ragged *r = make_ragged(3);
    void *bare_table = um_clone(arena, r->rows, 3, sizeof *r->rows, NULL, NULL);
    REQUIRE_NULL(borrowing(arena, r, sizeof *r, ragged_shape, bare_table), UM_ERROR_POINTER,
                 "only what the earlier clone named");
    REQUIRE_NULL(borrowing(arena, r, 4, NULL, r), UM_ERROR_POINTER, "options.borrow");
    REQUIRE_NULL(borrowing(arena, r, 4, NULL, half + 1), UM_ERROR_POINTER, "not the root");
    REQUIRE(um_clone_free(arena, half) == UM_OK && um_clone_free(arena, bare_table) == UM_OK);
    if (um_arena_device(arena) >= 0) {
        um_arena *host = test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST});
        REQUIRE_NULL(borrowing(arena, r, 4, NULL, um_clone(host, r, 1, 4, NULL, NULL)),
                     UM_ERROR_POINTER, "cannot reach");
    }
}

static void a_lender_is_not_freed_or_reset(void) {
    scene s = make_scene(test_arena(NULL), test_arena(NULL));
    REQUIRE_FAILS(um_clone_free(s.shelf, s.lender), UM_ERROR_ARGUMENT, "still borrowed");
    REQUIRE_FAILS(um_arena_reset(s.shelf), UM_ERROR_ARGUMENT, "borrow");
    REQUIRE(um_arena_reset(s.arena) == UM_OK && um_clone_free(s.shelf, s.lender) == UM_OK);

    s = make_scene(s.shelf, s.shelf);
    REQUIRE_FAILS(um_clone_free(s.shelf, s.lender), UM_ERROR_ARGUMENT, "still borrowed");
    REQUIRE(um_clone_free(s.shelf, s.clone) == UM_OK && um_clone_free(s.shelf, s.lender) == UM_OK);
    REQUIRE_OK(um_arena_reset(make_scene(s.shelf, s.shelf).shelf));
}

static void a_destroyed_arena_outlives_its_loans(void) {
    scene s =
        make_scene(um_arena_create(&(um_arena_options){.memory = test_kind()}), test_arena(NULL));
    um_arena_destroy(s.shelf);
    REQUIRE(s.clone->table->rows[999][3] == 99903);
    REQUIRE_OK(um_check(s.clone, 1, sizeof(job), job_shape, NULL));
    REQUIRE(um_clone_pull(s.arena, s.clone) == UM_OK && um_clone_free(s.arena, s.clone) == UM_OK);
    REQUIRE(um_check(s.lender, 1, sizeof(ragged), NULL, NULL) == UM_ERROR_POINTER);
}

static um_arena *own_arena(void) {
    return um_arena_create(&(um_arena_options){.memory = test_kind()});
}

static void a_ring_of_arenas_is_released_with_its_last(void) {
    span s = {2, ordinary(2, sizeof(double))}, *tables[3], *borrowers[3];
    um_arena *arenas[3];
    s.values[1] = 5;
    for (size_t i = 0; i < 3; i++)
        REQUIRE(tables[i] = borrowing(arenas[i] = own_arena(), &s, sizeof s, span_shape, NULL));
    for (size_t i = 0; i < 3; i++)
        REQUIRE(borrowers[i] = borrowing(arenas[i], &s, sizeof s, span_shape, tables[(i + 1) % 3]));
    um_arena_destroy(arenas[0]);
    um_arena_destroy(arenas[1]);
    REQUIRE(borrowers[2]->values == tables[0]->values && borrowers[2]->values[1] == 5);
    um_arena_destroy(arenas[2]);
    for (size_t i = 0; i < 3; i++)
        REQUIRE(um_check(tables[i], 1, sizeof s, NULL, NULL) == UM_ERROR_POINTER);
}

static void a_chain_keeps_every_lender_and_has_a_limit(void) {
    span s = {2, ordinary(2, sizeof(double))};
    um_arena *arena = own_arena();
    s.values[1] = 5;
    span *first = borrowing(arena, &s, sizeof s, span_shape, NULL), *last = first;
    for (int i = 0; i < 64; i++) {
        um_arena *next = i % 16 ? arena : own_arena();
        REQUIRE(last = borrowing(next, &s, sizeof s, span_shape, last));
        um_arena_destroy(next == arena ? NULL : arena);
        arena = next;
    }
    REQUIRE_NULL(borrowing(arena, &s, sizeof s, span_shape, last), UM_ERROR_ARGUMENT,
                 "chain of 64");
    REQUIRE(last->values == first->values && last->values[1] == 5);
    um_arena_destroy(arena);
    REQUIRE(um_check(first, 1, sizeof s, NULL, NULL) == UM_ERROR_POINTER);
}

static void *destroy(void *arena) {
    um_arena_destroy(arena);
    return NULL;
}

static void many_arenas_that_each_borrow_are_destroyed_on_a_small_stack(void) {
    span s = {0}, *table = NULL;
    um_arena *last = NULL;
    for (int i = 0; i < 1000; i++) {
        um_arena *arena = um_arena_create(&(um_arena_options){.memory = UM_MEMORY_HOST});
        REQUIRE(borrowing(arena, &s, sizeof s, span_shape, table));
        REQUIRE(table = borrowing(arena, &s, sizeof s, span_shape, NULL));
        um_arena_destroy(last);
        last = arena;
    }
    pthread_t thread;
    pthread_attr_t small;
    REQUIRE(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 128 << 10));
    REQUIRE(!pthread_create(&thread, &small, destroy, last) && !pthread_join(thread, NULL));
    REQUIRE(!pthread_attr_destroy(&small));
    REQUIRE(um_check(table, 1, sizeof s, NULL, NULL) == UM_ERROR_POINTER);
}

static void a_count_cannot_outgrow_what_is_borrowed(void) {
    um_arena *arena = test_arena(NULL);
    span s = {2, ordinary(8, sizeof(double))};
    span *clone =
        borrowing(arena, &s, sizeof s, span_shape, borrowing(arena, s.values, 32, NULL, NULL));
    s.count = 4;
    REQUIRE(clone && um_clone_push(arena, clone) == UM_OK && clone->count == 4);
    const double *borrowed = clone->values;
    clone->count = 5;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[0].values has outgrown the 32");
    s.count = 5;
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "[0].values has outgrown the 32");
    REQUIRE(clone->values == borrowed);
}

static void per_row_shape(um_walk *walk, const void *object, const void *context) {
    const job *j = object;
    if (UM_STRUCTS(walk, j->table, 1, ragged_shape, context))
        UM_ARRAY(walk, j->own.values, j->table->lengths[2]);
}

static void a_shape_reads_a_borrowed_table_that_is_on_the_device(void) {
    scene s = make_scene(strict_arena(NULL), test_arena(NULL));
    s.original->favourite = NULL;
    job *clone = borrowing(s.arena, s.original, sizeof(job), per_row_shape, s.lender);
    REQUIRE(clone && um_to_device(s.shelf, NULL) == UM_OK);
    clone->own.values[1] = 5;
    REQUIRE(um_clone_pull(s.arena, clone) == UM_OK && s.original->own.values[1] == 5);
    REQUIRE(clone->table == s.lender && stats_of(s.shelf).bytes_to_host == 0);
}

static void what_took_an_originals_address_is_not_borrowed(void) {
    um_arena *arena = test_arena(NULL), *source = test_arena(NULL);
    span s = {4, um_calloc(source, 4, sizeof(double))};
    const span *lender = borrowing(arena, &s, sizeof s, span_shape, NULL);
    REQUIRE(lender && um_arena_reset(source) == UM_OK);
    REQUIRE(um_calloc(source, 4, sizeof(double)) == s.values);
    REQUIRE_NULL(borrowing(arena, &(span){4, s.values}, sizeof s, span_shape, lender),
                 UM_ERROR_POINTER, "[0].values lies where the borrowed clone had an original");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(what_the_lender_holds_is_pointed_at),
        TEST(pull_and_push_translate_but_do_not_copy_it),
        TEST(the_root_is_copied_and_loans_chain),
        TEST(a_link_beside_the_root_goes_to_the_lender),
        TEST(what_cannot_be_shared_is_refused),
        TEST(a_lender_is_not_freed_or_reset),
        TEST(a_destroyed_arena_outlives_its_loans),
        TEST(a_ring_of_arenas_is_released_with_its_last),
        TEST(a_chain_keeps_every_lender_and_has_a_limit),
        TEST(many_arenas_that_each_borrow_are_destroyed_on_a_small_stack),
        TEST(a_count_cannot_outgrow_what_is_borrowed),
        TEST(a_shape_reads_a_borrowed_table_that_is_on_the_device),
        TEST(what_took_an_originals_address_is_not_borrowed),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
