/* The layouts that real programs have, each cloned, changed and pulled. */
#include "structures.h"

#define CLONE(arena, root, shape) checked_clone(arena, root, 1, sizeof *(root), shape, NULL)

static void move_and_pull(um_arena *arena, void *clone) {
    round_trip(arena);
    REQUIRE_OK(um_clone_pull(arena, clone));
}

typedef struct matrix {
    int width, height;
    float *restrict elements;
} matrix;

static void matrix_shape(um_walk *walk, const void *object, const void *context) {
    const matrix *m = object;
    UM_ARRAY(walk, m->elements, (int64_t)m->width * m->height);
    (void)context;
}

static void array_of_matrices(void) {
    um_arena *arena = test_arena(NULL);
    matrix *all = ordinary(9, sizeof *all);
    for (int i = 0; i < 9; i++) {
        all[i] = (matrix){i + 1, 3, ordinary(3 * (size_t)(i + 1), sizeof(float))};
        all[i].elements[3 * i + 2] = (float)i;
    }
    matrix *clone = checked_clone(arena, all, 9, sizeof *all, matrix_shape, NULL);
    for (int i = 0; i < 9; i++)
        clone[i].elements[3 * i + 2] += (float)clone[i].width;
    REQUIRE(all[8].elements[26] == 8);
    move_and_pull(arena, clone);
    for (int i = 0; i < 9; i++)
        REQUIRE(all[i].elements[3 * i + 2] == (float)(2 * i + 1));
}

static void row_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY(walk, *(double *const *)object, *(const int *)context);
}

static void root_is_a_row_table(void) {
    um_arena *arena = test_arena(NULL);
    const int width = 2;
    double first[] = {1, 2}, second[] = {3, 4}, *rows[] = {second, NULL, first};
    double **clone = checked_clone(arena, rows, 3, sizeof *rows, row_shape, &width);
    REQUIRE(clone[0] != second && clone[0][1] == 4 && !clone[1] && clone[2][0] == 1);
    clone[2][1] = 7;
    move_and_pull(arena, clone);
    REQUIRE(rows[0] == second && !rows[1] && rows[2] == first && first[1] == 7);
}

/* The table and its strings are read-only: a pull that wrote to them would crash. */
static void root_is_a_table_of_string_literals(void) {
    static const char *const words[] = {"overlap", &"overlap"[4], "", NULL};
    um_arena *arena = test_arena(NULL);
    char **clone = checked_clone(arena, words, 4, sizeof *words, word_shape, NULL);
    move_and_pull(arena, clone);
    for (size_t i = 0; i < 3; i++)
        REQUIRE(clone[i] != words[i] && strcmp(clone[i], words[i]) == 0);
    REQUIRE(!clone[3]);
}

static void lengths_in_a_parallel_array_and_an_empty_first_row(void) {
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(1000), *clone = CLONE(arena, r, ragged_shape);
    REQUIRE(clone->lengths[0] == 0 && clone->rows[0] && clone->rows[0] != clone->rows[1]);
    for (int i = 0; i < 1000; i++)
        for (int j = 0; j < clone->lengths[i]; j++)
            clone->rows[i][j] += 1;
    move_and_pull(arena, clone);
    for (int i = 0; i < 1000; i++)
        for (int j = 0; j < i % 5; j++)
            REQUIRE(r->rows[i][j] == (float)(100 * i + j + 1));
}

static int64_t count_with_sentinel(const int *list) {
    int64_t count = 0;
    while (list[count++] != -1)
        ;
    return count;
}

static void sentinel_shape(um_walk *walk, const void *object, const void *context) {
    int *const *list = object;
    UM_ARRAY(walk, *list, count_with_sentinel(*list));
    (void)context;
}

static void rows_ended_by_a_sentinel(void) {
    int three[] = {5, 6, 7, -1}, none[] = {-1}, *lists[] = {three, NULL, none};
    int **clone = checked_clone(test_arena(NULL), lists, 3, sizeof *lists, sentinel_shape, NULL);
    REQUIRE(memcmp(clone[0], three, sizeof three) == 0 && !clone[1] && clone[2][0] == -1);
}

typedef struct kd_node {
    double *position;
    struct kd_node *left, *right;
} kd_node;

typedef struct kd_tree {
    int dimension;
    kd_node *root;
} kd_tree;

static void kd_node_shape(um_walk *walk, const void *object, const void *context) {
    const kd_node *n = object;
    UM_ARRAY(walk, n->position, ((const kd_tree *)context)->dimension);
    UM_STRUCTS(walk, n->left, 1, kd_node_shape, context);
    UM_STRUCTS(walk, n->right, 1, kd_node_shape, context);
}

static void kd_tree_shape(um_walk *walk, const void *object, const void *context) {
    const kd_tree *t = object;
    UM_STRUCTS(walk, t->root, 1, kd_node_shape, t);
    (void)context;
}

static void length_known_to_an_ancestor(void) {
    kd_node leaf = {(double[]){1, 2, 3}, NULL, NULL}, middle = {(double[]){4, 5, 6}, &leaf, NULL};
    kd_tree t = {3, &(kd_node){(double[]){7, 8, 9}, NULL, &middle}};
    const kd_tree *clone = CLONE(test_arena(NULL), &t, kd_tree_shape);
    REQUIRE(clone->root->position[2] == 9 && clone->root->right->left->position[2] == 3);
}

static void rows_within_one_buffer_stay_one_piece(void) {
    um_arena *arena = test_arena(NULL);
    double *block = ordinary(40, sizeof *block);
    span rows[] = {{10, block + 30}, {15, block + 5},  {0, block + 40},
                   {10, block},      {10, block + 20}, {1, block + 7}};
    span *clone = checked_clone(arena, rows, COUNT_OF(rows), sizeof *rows, span_shape, NULL);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        REQUIRE(clone[i].values - clone[3].values == rows[i].values - block);
    clone[3].values[39] = 2;
    move_and_pull(arena, clone);
    REQUIRE(block[39] == 2 && rows[2].values == block + 40);
}

typedef struct buffer {
    char *begin, *cursor, *end;
} buffer;

static void buffer_shape(um_walk *walk, const void *object, const void *context) {
    const buffer *b = object;
    UM_LINK(walk, b->end);
    UM_LINK(walk, b->cursor);
    UM_ARRAY(walk, b->begin, b->end - b->begin);
    (void)context;
}

static void pointers_just_past_an_end(void) {
    um_arena *arena = test_arena(NULL);
    char *bytes = ordinary(33, 1);
    buffer pair[] = {{bytes, bytes + 3, bytes + 16}, {bytes + 17, bytes + 17, bytes + 33}};
    buffer *clone = checked_clone(arena, pair, 2, sizeof *pair, buffer_shape, NULL);
    REQUIRE(clone[0].cursor == clone[0].begin + 3 && clone[0].end == clone[0].begin + 16);
    clone[0].cursor = clone[0].end;
    clone[1].cursor = clone[1].end;
    move_and_pull(arena, clone);
    REQUIRE(pair[0].cursor == bytes + 16 && pair[1].cursor == bytes + 33);
}

static void header_followed_by_its_arrays(void) {
    um_arena *arena = test_arena(NULL);
    span *header = ordinary(1, sizeof *header + 4 * sizeof(double));
    *header = (span){4, (double *)(header + 1)};
    span *clone = CLONE(arena, header, span_shape);
    REQUIRE(clone->values == (double *)(clone + 1));
    clone->values[3] = 5;
    move_and_pull(arena, clone);
    REQUIRE(header->values == (double *)(header + 1) && header->values[3] == 5);
}

typedef struct trie {
    size_t count;
    struct trie *children[];
} trie;

static size_t trie_bytes(size_t count) {
    return sizeof(trie) + count * sizeof(trie *);
}

static void trie_shape(um_walk *walk, const void *object, const void *context) {
    const trie *t = object;
    for (size_t i = 0; i < t->count; i++)
        UM_SIZED(walk, t->children[i], trie_bytes(t->children[i]->count), trie_shape, context);
}

static trie *make_trie(size_t count) {
    trie *t = ordinary(1, trie_bytes(count));
    for (t->count = 0; t->count < count; t->count++)
        t->children[t->count] = make_trie(t->count);
    return t;
}

static size_t trie_nodes(const trie *t) {
    size_t nodes = 1;
    for (size_t i = 0; i < t->count; i++)
        nodes += trie_nodes(t->children[i]);
    return nodes;
}

static void flexible_array_members(void) {
    um_arena *arena = test_arena(NULL);
    trie *t = make_trie(8), *clone = checked_clone(arena, t, 1, trie_bytes(8), trie_shape, NULL);
    REQUIRE(trie_nodes(clone) == 256);
    clone->children[7]->children[6] = clone->children[0];
    move_and_pull(arena, clone);
    REQUIRE(t->children[7]->children[6] == t->children[0]);
}

typedef struct variant {
    enum { NUMBER, TEXT, BOXED_SPAN, BOXED_NODE } tag;
    union {
        uint64_t number;
        const char *text;
        void *boxed;
    } as;
} variant;

static void variant_shape(um_walk *walk, const void *object, const void *context) {
    const variant *v = object;
    if (v->tag == TEXT)
        UM_STRING(walk, v->as.text);
    else if (v->tag != NUMBER)
        UM_SIZED(walk, v->as.boxed, v->tag == BOXED_SPAN ? sizeof(span) : sizeof(node),
                 v->tag == BOXED_SPAN ? span_shape : node_shape, context);
}

static void unions_and_tagged_targets(void) {
    um_arena *arena = test_arena(NULL);
    span s = {2, (double[]){1, 2}};
    variant all[] = {{NUMBER, {.number = (uintptr_t)&s}},
                     {TEXT, {.text = "literal"}},
                     {BOXED_SPAN, {.boxed = &s}},
                     {BOXED_NODE, {.boxed = make_ring(3)}}};
    variant *clone = checked_clone(arena, all, 4, sizeof *all, variant_shape, NULL);
    REQUIRE(clone[0].as.number == (uintptr_t)&s && strcmp(clone[1].as.text, "literal") == 0);
    REQUIRE(((node *)clone[3].as.boxed)->previous->value == 2);
    ((span *)clone[2].as.boxed)->values[1] = 9;
    move_and_pull(arena, clone);
    REQUIRE(s.values[1] == 9 && all[2].as.boxed == &s);
}

static void one_based_row_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY_FROM(walk, *(double *const *)object, 1, 4);
    (void)context;
}

static void one_based_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRUCTS_FROM(walk, *(double **const *)object, 1, 3, one_based_row_shape, context);
}

static void *one_based(size_t count, size_t size) {
    return (void *)((uintptr_t)ordinary(count, size) - size);
}

static void one_based_arrays(void) {
    um_arena *arena = test_arena(NULL);
    double **m = one_based(3, sizeof *m);
    for (int i = 1; i <= 3; i++) {
        m[i] = one_based(4, sizeof **m);
        m[i][1] = m[i][4] = i;
    }
    double *first = m[1], ***clone = CLONE(arena, &m, one_based_shape), **c = *clone;
    REQUIRE(c != m && c[1][1] == 1 && c[3][4] == 3);
    c[1][4] = 8;
    c[3] = c[1];
    move_and_pull(arena, clone);
    REQUIRE(m[3] == first && first[4] == 8);
    m[1] = m[2];
    REQUIRE_OK(um_clone_push(arena, clone));
    REQUIRE(c[1] == c[2] && c[1][1] == 2);
}

static void rings_and_self_loops(void) {
    um_arena *arena = test_arena(NULL);
    for (int64_t count = 1; count < 5; count++) {
        node *clone = CLONE(arena, make_ring((size_t)count), node_shape), *at = clone;
        for (int64_t i = 0; i < count; i++, at = at->next)
            REQUIRE(at->value == i && at->next->previous == at);
        REQUIRE(at == clone);
    }
}

static void parent_pointers_and_shared_children(void) {
    tree *t = make_tree(0, 15, NULL);
    t->child[1]->child[0] = t->child[0];
    const tree *clone = CLONE(test_arena(NULL), t, tree_shape);
    REQUIRE(!clone->parent && clone->child[1]->child[0] == clone->child[0]);
    REQUIRE(clone->child[0]->child[1]->parent->parent == clone && clone->child[0]->key == 3);
}

static void alignment_survives(void) {
    static _Alignas(256) double wide[512];
    static struct line { _Alignas(128) span row; } line = {{512, wide}};
    um_arena *arena = test_arena(NULL);
    for (int i = 0; i < 5; i++) {
        const struct line *clone = CLONE(arena, &line, span_shape);
        REQUIRE((uintptr_t)clone % 128 == 0 && (uintptr_t)clone->row.values % 256 == 0);
    }
}

static void null_fields_and_zero_counts(void) {
    um_arena *arena = test_arena(NULL);
    double unread = 0;
    span rows[] = {{-1, NULL}, {0, NULL}, {0, &unread}};
    span *clone = checked_clone(arena, rows, 3, sizeof *rows, span_shape, NULL);
    REQUIRE(!clone[0].values && !clone[1].values && clone[2].values && clone[2].values != &unread);
    move_and_pull(arena, clone);
    REQUIRE(!rows[0].values && rows[2].values == &unread);
    void *empty = checked_clone(arena, NULL, 0, sizeof *rows, span_shape, NULL);
    move_and_pull(arena, empty);
    REQUIRE_OK(um_clone_free(arena, empty));
    REQUIRE(*(double *)CLONE(arena, &(double){4}, NULL) == 4);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(array_of_matrices),
        TEST(root_is_a_row_table),
        TEST(root_is_a_table_of_string_literals),
        TEST(lengths_in_a_parallel_array_and_an_empty_first_row),
        TEST(rows_ended_by_a_sentinel),
        TEST(length_known_to_an_ancestor),
        TEST(rows_within_one_buffer_stay_one_piece),
        TEST(pointers_just_past_an_end),
        TEST(header_followed_by_its_arrays),
        TEST(flexible_array_members),
        TEST(unions_and_tagged_targets),
        TEST(one_based_arrays),
        TEST(rings_and_self_loops),
        TEST(parent_pointers_and_shared_children),
        TEST(alignment_survives),
        TEST(null_fields_and_zero_counts),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
