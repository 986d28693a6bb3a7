/* Pull, push and free, and what each refuses. */
#include "structures.h"

#include <sys/mman.h>

static void swap_rows(void *argument) {
    ragged *r = argument;
    float *row = r->rows[1];
    r->rows[1] = r->rows[4];
    r->rows[4] = row;
    r->lengths[1] = 4;
    r->lengths[4] = 1;
    r->rows[1][3] = -1;
}

static void pull_follows_swapped_rows(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(6), *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    const float *one = r->rows[1], *four = r->rows[4];
    run_as_kernel(arena, swap_rows, clone);
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(r->rows[1] == four && r->rows[4] == one && r->lengths[1] == 4 && four[3] == -1);
    REQUIRE_OK(um_check(clone, 1, sizeof *clone, ragged_shape, NULL));
}

static void rotate(void *argument) {
    tree *root = argument, *leaf = root->child[0];
    root->child[0] = NULL;
    root->child[1]->child[1] = leaf;
    leaf->parent = root->child[1];
}

static void pull_follows_relinked_nodes(void) {
    um_arena *arena = test_arena(NULL);
    tree *t = make_tree(0, 3, NULL), *leaf = t->child[0];
    tree *clone = checked_clone(arena, t, 1, sizeof *t, tree_shape, NULL);
    run_as_kernel(arena, rotate, clone);
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(!t->child[0] && t->child[1]->child[1] == leaf && leaf->parent == t->child[1]);
}

typedef struct holder {
    void *dropped, *unnamed;
    const double *constants;
    int result;
} holder;

static void holder_shape(um_walk *walk, const void *object, const void *context) {
    const holder *h = object;
    UM_DROP(walk, h->dropped);
    UM_ARRAY(walk, h->constants, 2);
    (void)context;
}

static void dropped_unnamed_and_const_members(void) {
    static const double constants[] = {1.5, 2.5};
    um_arena *arena = test_arena(NULL);
    holder h = {arena, &h, constants, 0};
    holder *clone = um_clone(arena, &h, 1, sizeof h, holder_shape, NULL);
    REQUIRE_FAILS(um_check(clone, 1, sizeof h, holder_shape, NULL), UM_ERROR_POINTER, "at byte 8");
    REQUIRE(!clone->dropped && clone->unnamed == &h && clone->constants[1] == 2.5);
    clone->result = 7;
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(h.dropped == arena && h.unnamed == &h && h.constants == constants && h.result == 7);
    REQUIRE(!clone->dropped);
    REQUIRE_OK(um_clone_push(arena, clone));
    REQUIRE(!clone->dropped && clone->constants != constants);
}

static void push_sends_values_and_pointers_without_allocating(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(6), *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    const float *four = clone->rows[4];
    size_t peak = stats_of(arena).peak_bytes;
    swap_rows(r);
    REQUIRE_OK(um_clone_push(arena, clone));
    REQUIRE(clone->rows[1] == four && four[3] == -1 && stats_of(arena).peak_bytes == peak);
}

static void stray_pointer_changes_neither_side(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(20), *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    float *original = r->rows[17], *cloned = clone->rows[17], *second = clone->rows[2];
    clone->rows[2][0] = -1;
    float *strays[] = {um_malloc(arena, 8), original, (float *)16};
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        clone->rows[17] = strays[i];
        REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "nothing was written");
        REQUIRE(error_starts(UM_ERROR_POINTER, "[0].rows[17] now leads outside the structure"));
        REQUIRE(r->rows[2][0] == 200 && r->rows[17] == original && clone->rows[2] == second);
    }
    r->rows[17] = clone->rows[17] = cloned;
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "make a new clone");
    REQUIRE(error_starts(UM_ERROR_POINTER, "[0].rows[17] now leads outside the structure"));
    REQUIRE(second[0] == -1 && clone->rows[17] == cloned && r->rows[2][0] == 200);
}

static void only_a_live_root_is_accepted(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(6), *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    REQUIRE_FAILS(um_clone_pull(arena, clone->rows), UM_ERROR_POINTER, "not the root of a clone");
    REQUIRE_FAILS(um_clone_push(arena, r), UM_ERROR_POINTER, "did not come from");
    REQUIRE_FAILS(um_clone_pull(test_arena(NULL), clone), UM_ERROR_POINTER, "another arena");
    REQUIRE_FAILS(um_free(arena, clone), UM_ERROR_POINTER, "um_clone_free");
    REQUIRE_OK(um_clone_free(arena, NULL));
    REQUIRE_OK(um_clone_free(arena, clone));
    REQUIRE(stats_of(arena).allocations == 0);
    REQUIRE_FAILS(um_clone_free(arena, clone), UM_ERROR_POINTER, "freed already");
    REQUIRE_FAILS(um_clone_free(arena, um_malloc(arena, 8)), UM_ERROR_POINTER, "not the root");
}

static void whole_copies_are_refused_between_the_moves(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    node *ring = make_ring(2),
         *clone = checked_clone(arena, ring, 1, sizeof *ring, node_shape, NULL);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_NULL(um_clone(arena, ring, 1, sizeof *ring, node_shape, NULL), UM_ERROR_ON_DEVICE,
                 "um_to_host");
    REQUIRE_NULL(um_clone(other, clone, 1, sizeof *ring, node_shape, NULL), UM_ERROR_ON_DEVICE,
                 "um_to_host");
    REQUIRE(um_clone_pull(arena, clone) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_clone_push(arena, clone) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_clone_free(arena, clone) == UM_ERROR_ON_DEVICE);
    REQUIRE(um_audit(clone, 1, sizeof *clone, node_shape, NULL) == UM_ERROR_ON_DEVICE);
}

/* The root is ordinary memory, so only the test of every original can find these. */
static void originals_in_an_arena_must_be_alive_and_on_the_host(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    ragged *r = make_ragged(500);
    r->rows[4] = um_calloc(other, 4, sizeof(float));
    ragged *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    clone->rows[4][0] = clone->rows[2][0] = -1;
    REQUIRE_OK(um_to_device(other, NULL));
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE(um_to_host(other, NULL) == UM_OK && um_clone_pull(arena, clone) == UM_OK);
    REQUIRE(r->rows[4][0] == -1 && um_malloc(other, 1));

    clone->rows[2][0] = -2;
    REQUIRE(um_realloc(other, r->rows[4], 3 * sizeof(float)));
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER,
                  "[0].rows[4] needs 16 bytes but its allocation has 12");
    REQUIRE_OK(um_arena_reset(other));
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[0].rows[4] is freed memory");
    clone->rows[4] = NULL;
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "[0].rows[4] is freed memory");
    REQUIRE(r->rows[2][0] == -1 && clone->rows[2][0] == -2);
}

static void bad_arguments(void) {
    um_arena *arena = test_arena(NULL);
    span s = {0};
    REQUIRE_NULL(um_clone(NULL, &s, 1, sizeof s, NULL, NULL), UM_ERROR_ARGUMENT, "arena");
    REQUIRE_NULL(um_clone(arena, NULL, 1, sizeof s, NULL, NULL), UM_ERROR_ARGUMENT, "root is NULL");
    REQUIRE_NULL(um_clone(arena, &s, 1, 0, NULL, NULL), UM_ERROR_ARGUMENT, "size is 0");
    REQUIRE_NULL(um_clone(arena, &s, SIZE_MAX, 8, NULL, NULL), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_FAILS(um_clone_bytes(&s, 1, sizeof s, NULL, NULL, NULL), UM_ERROR_ARGUMENT, "bytes");
    REQUIRE_FAILS(um_check(NULL, 1, sizeof s, NULL, NULL), UM_ERROR_ARGUMENT, "root is NULL");
}

static void pull_refuses_a_buffer_that_the_host_replaced(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(20), *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    float *old = r->rows[17], *larger = ordinary(9, sizeof *larger);
    clone->rows[2][0] = clone->rows[17][0] = -1;
    r->rows[17] = larger;
    r->lengths[17] = 9;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "make a new clone");
    REQUIRE(error_starts(UM_ERROR_POINTER, "[0].rows[17] now leads outside the structure"));
    REQUIRE(r->rows[17] == larger && r->lengths[17] == 9 && old[0] == 1700 && r->rows[2][0] == 200);
}

/* The first table is met first in the clone, but only the second field shows that it is gone. */
static void a_table_that_was_replaced_is_not_read(void) {
    um_arena *arena = test_arena(NULL);
    enum { PAGE = 4096 };
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    ragged pair[] = {*make_ragged(6), *make_ragged(6)};
    float **replacement = pair[0].rows;
    pair[0].rows = memcpy(page + 64, replacement, 6 * sizeof *replacement);
    ragged *clone = checked_clone(arena, pair, 2, sizeof *pair, ragged_shape, NULL);
    REQUIRE(mprotect(page, PAGE, PROT_NONE) == 0);
    pair[0].rows = pair[1].rows;
    pair[1].rows = replacement;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[1].rows now leads outside");
    REQUIRE_FAILS(um_clone_push(arena, clone), UM_ERROR_POINTER, "[1].rows now leads outside");
    munmap(page, PAGE);
}

static void pull_replaces_the_edits_of_the_host(void) {
    um_arena *arena = test_arena(NULL);
    tree *t = make_tree(0, 7, NULL), *left = t->child[0];
    tree *clone = checked_clone(arena, t, 1, sizeof *t, tree_shape, NULL);
    tree *leaf = left->child[0];
    t->child[0] = leaf;
    leaf->child[0] = left;
    left->key = -1;
    left->child[0] = t->child[1];
    REQUIRE_OK(um_clone_pull(arena, clone));
    REQUIRE(t->child[0] == left && left->key == 1 && left->child[0] == leaf && !leaf->child[0]);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(pull_follows_swapped_rows),
        TEST(pull_follows_relinked_nodes),
        TEST(dropped_unnamed_and_const_members),
        TEST(push_sends_values_and_pointers_without_allocating),
        TEST(stray_pointer_changes_neither_side),
        TEST(only_a_live_root_is_accepted),
        TEST(whole_copies_are_refused_between_the_moves),
        TEST(originals_in_an_arena_must_be_alive_and_on_the_host),
        TEST(bad_arguments),
        TEST(pull_refuses_a_buffer_that_the_host_replaced),
        TEST(a_table_that_was_replaced_is_not_read),
        TEST(pull_replaces_the_edits_of_the_host),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
