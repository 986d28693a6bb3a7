/* Links and empty arrays on the border of two originals, where one address has two meanings. */
#include "structures.h"

#include <umnest/image.h>

typedef struct item {
    const char *name;
    int64_t value;
} item;

/* It is an object of its own, so nothing ties it to either neighbour. */
typedef struct cursor {
    item *link, *empty;
} cursor;

typedef struct pair {
    item *first;
    cursor *cursor;
    item *second;
} pair;

static void item_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRING(walk, ((const item *)object)->name);
    (void)context;
}

static void cursor_shape(um_walk *walk, const void *object, const void *context) {
    UM_LINK(walk, ((const cursor *)object)->link);
    UM_STRUCTS(walk, ((const cursor *)object)->empty, 0, item_shape, context);
}

static void pair_shape(um_walk *walk, const void *object, const void *context) {
    const pair *p = object;
    UM_STRUCTS(walk, p->first, 1, item_shape, context);
    UM_STRUCTS(walk, p->cursor, 1, cursor_shape, context);
    UM_STRUCTS(walk, p->second, 1, item_shape, context);
}

/* Its items are the first and the one `step` further on, and its cursor is just after the first. */
static pair *make_pair(size_t step, bool reversed, bool by_link) {
    item *pool = ordinary(step + 1, sizeof *pool);
    pair *p = ordinary(1, sizeof *p);
    pool[0] = (item){"1234567", 1};
    pool[step] = (item){"7654321", 2};
    *p = (pair){pool + (reversed ? step : 0), ordinary(1, sizeof(cursor)),
                pool + (reversed ? 0 : step)};
    *p->cursor = by_link ? (cursor){pool + 1, NULL} : (cursor){NULL, pool + 1};
    return p;
}

static item *lower(const pair *p) {
    return p->first->value == 1 ? p->first : p->second;
}

static item *upper(const pair *p) {
    return p->first->value == 1 ? p->second : p->first;
}

static item *place_of(const pair *p) {
    return p->cursor->link ? p->cursor->link : p->cursor->empty;
}

static pair *clone_of(um_arena *arena, const pair *p, um_clone_options options) {
    return um_clone_with(arena, p, 1, sizeof *p, pair_shape, NULL, &options);
}

static void both_meanings_hold_in_clones_and_images(void) {
    um_arena *arena = test_arena(NULL);
    for (int variant = 0; variant < 4; variant++) {
        const pair *p = make_pair(1, variant & 1, variant & 2);
        void *image = NULL;
        size_t bytes = 0;
        REQUIRE_OK(um_pack(&image, &bytes, p, 1, sizeof *p, pair_shape, NULL));
        const pair *copies[] = {clone_of(arena, p, (um_clone_options){0}),
                                clone_of(arena, p, (um_clone_options){.one_way = 1}),
                                um_unpack(arena, image, bytes, NULL, sizeof *p, pair_shape, NULL)};
        free(image);
        for (size_t i = 0; i < COUNT_OF(copies); i++)
            REQUIRE(copies[i] && place_of(copies[i]) == lower(copies[i]) + 1 &&
                    place_of(copies[i]) == upper(copies[i]));
    }
}

/* Lends the lower item, the upper, or each from a clone of its own. */
static const void *lend(um_arena *arena, const pair *p, int which) {
    item *items[] = {lower(p), upper(p)};
    um_clone_options options = {0};
    for (int i = 0; i < 2; i++)
        if (which == i || which == 2)
            REQUIRE(options.borrow = um_clone_with(arena, items[i], 1, sizeof(item), item_shape,
                                                   NULL, &options));
    return options.borrow;
}

static void a_border_that_borrowing_parts_is_refused(void) {
    um_arena *arena = test_arena(NULL);
    for (int variant = 0; variant < 8 * 3; variant++) {
        const pair *p = make_pair(1, variant & 1, variant & 2);
        um_clone_options options = {.one_way = variant & 4, .borrow = lend(arena, p, variant / 8)};
        REQUIRE_NULL(clone_of(arena, p, options), UM_ERROR_POINTER, "leave a gap");

        p = make_pair(2, variant & 1, variant & 2);
        options.borrow = lend(arena, p, variant / 8);
        const pair *clone = clone_of(arena, p, options);
        REQUIRE(clone && place_of(clone) == lower(clone) + 1 && upper(clone)->value == 2);
    }
}

static void a_border_within_the_lender_has_both_meanings(void) {
    um_arena *arena = test_arena(NULL);
    for (int by_link = 0; by_link < 2; by_link++) {
        const pair *p = make_pair(1, false, by_link);
        const item *lender = um_clone(arena, lower(p), 2, sizeof(item), item_shape, NULL);
        const pair *clone = clone_of(arena, p, (um_clone_options){.borrow = lender});
        REQUIRE(clone && clone->first == lender && place_of(clone) == lender + 1);
    }
}

static void parent_links_leave_a_pool_depth_first(void) {
    enum { NODES = 63 };
    tree *pool = ordinary(NODES, sizeof *pool);
    for (int i = 1; i < NODES; i++) {
        pool[i] = (tree){.parent = &pool[(i - 1) / 2], .key = i};
        pool[i].parent->child[(i - 1) % 2] = &pool[i];
    }
    const tree *clone = um_clone_with(test_arena(NULL), pool, 1, sizeof *pool, tree_shape, NULL,
                                      &(um_clone_options){.one_way = 1});
    REQUIRE(clone);
    for (const tree *at = clone; at < clone + NODES; at++)
        REQUIRE(!at->child[0] || (at->child[0] == at + 1 && at->child[1]->parent == at));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(both_meanings_hold_in_clones_and_images),
        TEST(a_border_that_borrowing_parts_is_refused),
        TEST(a_border_within_the_lender_has_both_meanings),
        TEST(parent_links_leave_a_pool_depth_first),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
