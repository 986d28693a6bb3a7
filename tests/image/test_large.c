/* A load takes little memory beyond the image, whatever form the structure has. */
#include "support.h"

#include <stdio.h>
#include <unistd.h>

enum { NODES = 1 << 20 };

typedef struct node {
    struct node *left, *right;
    size_t key;
} node;

static size_t visits, most_resident;

static size_t resident_bytes(void) {
    char text[128], *rest = NULL;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    REQUIRE(strtoul(text, &rest, 10) > 0);
    return strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static void node_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    size_t resident = ++visits % (NODES / 16) ? 0 : resident_bytes();
    most_resident = resident > most_resident ? resident : most_resident;
    UM_STRUCTS(walk, n->left, 1, node_shape, context);
    UM_STRUCTS(walk, n->right, 1, node_shape, context);
}

static void entry_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS(walk, *(node *const *)object, 1, node_shape, context);
}

/* The first load makes the arena's pages resident, and the second is measured. */
static void *load_leanly(const void *root, size_t count, size_t size, um_shape *shape) {
    um_arena *arena = test_arena(NULL);
    REQUIRE_OK(um_save("large", root, count, size, shape, NULL));
    void *loaded = um_load(arena, "large", NULL, size, shape, NULL);
    REQUIRE(loaded && um_clone_free(arena, loaded) == UM_OK);
    const size_t before = resident_bytes();
    visits = most_resident = 0;
    loaded = um_load(arena, "large", NULL, size, shape, NULL);
    REQUIRE(loaded && visits == NODES && most_resident < before + NODES * sizeof(node) / 3);
    return loaded;
}

static node nodes[NODES], *table[NODES];

static node *node_at(size_t index) {
    return index < NODES ? &nodes[index] : NULL;
}

static void a_balanced_tree(void) {
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = (node){node_at(2 * i + 1), node_at(2 * i + 2), i};
    const node *n = load_leanly(nodes, 1, sizeof(node), node_shape);
    while (n->left)
        n = n->left;
    REQUIRE(n->key == NODES - 1);
}

static void a_long_ring(void) {
    for (size_t i = 0; i < NODES; i++)
        nodes[i] = (node){&nodes[(i + 1) % NODES], NULL, i};
    const node *first = load_leanly(nodes, 1, sizeof(node), node_shape), *n = first;
    for (size_t i = 1; i < NODES; i++)
        n = n->left;
    REQUIRE(n->key == NODES - 1 && n->left == first);
}

static void a_table_of_structs(void) {
    for (size_t i = 0; i < NODES; i++)
        *(table[i] = &nodes[i]) = (node){.key = i};
    node **loaded = load_leanly(table, NODES, sizeof(node *), entry_shape);
    REQUIRE(loaded[NODES - 1]->key == NODES - 1);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_balanced_tree), TEST(a_long_ring),
                                 TEST(a_table_of_structs)};
    return test_in_new_folder(argc, argv, tests, COUNT_OF(tests));
}
