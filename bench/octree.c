/* clone/octree: the tree of a Barnes-Hut code. The bodies lie in one array, and the cells above
 * them come from malloc. A tag tells which of the two a child is, and `next` skips a node's
 * subtree. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

enum { BODY, CELL, CHILDREN = 8, AXES = 3 };

typedef struct node {
    int32_t tag;
    float mass;
    double position[AXES];
    struct node *next;
} node;

typedef struct body {
    node head;
    double velocity[AXES];
} body;

typedef struct cell {
    node head;
    node *child[CHILDREN];
} cell;

typedef struct octree {
    size_t count, cell_count;
    body *bodies;
    cell *root;
} octree;

static void node_shape(um_walk *walk, const void *object, const void *context) {
    const node *n = object;
    const cell *c = object;
    UM_LINK(walk, n->next);
    for (int i = 0; n->tag == CELL && i < CHILDREN; i++)
        UM_SIZED(walk, c->child[i], c->child[i]->tag == CELL ? sizeof(cell) : sizeof(body),
                 node_shape, context);
}

static void octree_shape(um_walk *walk, const void *object, const void *context) {
    const octree *tree = object;
    UM_STRUCTS(walk, tree->bodies, tree->count, node_shape, context);
    UM_STRUCTS(walk, tree->root, 1, node_shape, context);
}

/* ---- Building ---- */

static cell *new_cell(octree *tree) {
    cell *fresh = bench_malloc(sizeof *fresh);
    *fresh = (cell){.head = {.tag = CELL, .mass = (float)tree->cell_count++}};
    return fresh;
}

/* Positions are whole numbers of 53 bits, and each level looks at one bit. */
static node **octant(cell *parent, const node *n, int bit) {
    size_t index = 0;
    for (int axis = 0; axis < AXES; axis++)
        index = 2 * index + ((uint64_t)n->position[axis] >> bit & 1);
    return &parent->child[index];
}

static void insert(octree *tree, node *fresh) {
    int bit = 52;
    node **place = octant(tree->root, fresh, bit);
    for (; *place; place = octant((cell *)*place, fresh, --bit))
        if ((*place)->tag == BODY) {
            cell *split = new_cell(tree);
            *octant(split, *place, bit - 1) = *place;
            *place = &split->head;
        }
    *place = fresh;
}

static void set_links(node *n, node *next) {
    n->next = next;
    for (int i = CHILDREN; n->tag == CELL && i-- > 0;)
        if (((cell *)n)->child[i]) {
            set_links(((cell *)n)->child[i], next);
            next = ((cell *)n)->child[i];
        }
}

static void build(octree *tree, size_t count) {
    *tree = (octree){.count = count, .bodies = bench_malloc(count * sizeof(body))};
    tree->root = new_cell(tree);
    for (size_t i = 0; i < count; i++) {
        tree->bodies[i] = (body){.head.mass = (float)i, .velocity = {1, 2, (double)i}};
        for (int axis = 0; axis < AXES; axis++)
            tree->bodies[i].head.position[axis] = (double)bench_random();
        insert(tree, &tree->bodies[i].head);
    }
    set_links(&tree->root->head, NULL);
}

static void free_cells(node *n) {
    if (!n || n->tag == BODY)
        return;
    for (int i = 0; i < CHILDREN; i++)
        free_cells(((cell *)n)->child[i]);
    free(n);
}

/* ---- Copying ---- */

typedef struct job {
    um_arena *arena;
    um_clone_options options;
    octree original, *copy;
    cell *unused;
} job;

static void empty_arena(void *state) {
    MUST(um_arena_reset(((job *)state)->arena) == UM_OK);
}

static void clone_octree(void *state) {
    job *j = state;
    MUST(j->copy = um_clone_with(j->arena, &j->original, 1, sizeof(octree), octree_shape, NULL,
                                 &j->options));
}

/* It knows a body by its address, and works the links out, so it needs no table of addresses. */
static node *copy_node(job *j, const node *from, node *next) {
    const size_t index = ((uintptr_t)from - (uintptr_t)j->original.bodies) / sizeof(body);
    if (index < j->original.count) {
        j->copy->bodies[index].head.next = next;
        return &j->copy->bodies[index].head;
    }
    cell *to = j->unused++;
    *to = *(const cell *)from;
    to->head.next = next;
    for (int i = CHILDREN; i-- > 0;)
        if (to->child[i])
            next = to->child[i] = copy_node(j, to->child[i], next);
    return &to->head;
}

static void copy_octree(void *state) {
    job *j = state;
    const octree *from = &j->original;
    MUST(j->copy = um_malloc(j->arena, sizeof *from + from->count * sizeof(body) +
                                           from->cell_count * sizeof(cell)));
    *j->copy = *from;
    j->copy->bodies = memcpy(j->copy + 1, from->bodies, from->count * sizeof(body));
    j->unused = (cell *)(j->copy->bodies + from->count);
    j->copy->root = (cell *)copy_node(j, &from->root->head, NULL);
}

static void check_node(const job *j, const node *from, const node *to, const node *next) {
    MUST(to && to != from && to->next == next);
    MUST(!memcmp((const char *)to, (const char *)from, offsetof(node, next)));
    if (from->tag == BODY) {
        MUST((const body *)to - j->copy->bodies == (const body *)from - j->original.bodies);
        MUST(!memcmp((const char *)(to + 1), (const char *)(from + 1), sizeof(body) - sizeof *to));
        return;
    }
    for (int i = CHILDREN; i-- > 0;) {
        const node *child = ((const cell *)to)->child[i];
        if (((const cell *)from)->child[i]) {
            check_node(j, ((const cell *)from)->child[i], child, next);
            next = child;
        } else {
            MUST(!child);
        }
    }
}

static double time_octree(job *j, bench_step *work) {
    const double ms = bench_time(empty_arena, work, j);
    check_node(j, &j->original.root->head, &j->copy->root->head, NULL);
    return ms;
}

void bench_clone_octree(const bench_case *self) {
    job j = {.arena = bench_host_arena(),
             .options = {.size = sizeof j.options, .parallel = bench_name_has(self, "parallel")}};
    build(&j.original, 262144 * bench_scale());
    const double ours = time_octree(&j, clone_octree);
    bench_report(self, ours, "by-hand", time_octree(&j, copy_octree));
    free_cells(&j.original.root->head);
    free(j.original.bodies);
    um_arena_destroy(j.arena);
}
