/* Random graphs with sharing, cycles, overlapping arrays and interior pointers. */
#include "structures.h"

enum { VERTICES = 1500, BYTES = 20000, EDGES = 2 };

typedef struct vertex {
    struct vertex *edge[EDGES];
    int64_t edge_count[EDGES];
    char *data, *inside;
    int64_t data_count, id, mark;
} vertex;

/* The originals, and where the clone has each of their vertices and bytes. */
static struct {
    vertex vertices[VERTICES], *vertex_image[VERTICES];
    char bytes[BYTES], *byte_image[BYTES];
    size_t queue[VERTICES], reached;
} world;

static void vertex_shape(um_walk *walk, const void *object, const void *context) {
    const vertex *v = object;
    UM_LINK(walk, v->inside);
    for (int e = 0; e < EDGES; e++)
        UM_STRUCTS(walk, v->edge[e], v->edge_count[e], vertex_shape, context);
    UM_ARRAY(walk, v->data, v->data_count);
}

static void make_graph(size_t count, size_t longest) {
    memset(&world, 0, sizeof world);
    fill_randomly(world.bytes, BYTES);
    for (size_t i = 0; i < count; i++) {
        vertex *v = &world.vertices[i];
        v->id = (int64_t)i;
        for (int e = 0; e < EDGES; e++) {
            size_t to = test_below(count), length = 1 + test_below(longest);
            v->edge[e] = i == 0 || test_below(3) ? &world.vertices[to] : NULL;
            v->edge_count[e] = (int64_t)(length < count - to ? length : count - to);
        }
        v->data_count = (int64_t)test_below(30);
        v->data = test_below(8) ? &world.bytes[test_below(BYTES - 30)] : NULL;
        v->inside = v->data ? v->data + test_below((size_t)v->data_count + 1) : NULL;
    }
}

static void match_vertex(const vertex *original, vertex *cloned) {
    size_t i = (size_t)(original - world.vertices);
    REQUIRE(cloned);
    if (!world.vertex_image[i]) {
        world.vertex_image[i] = cloned;
        world.queue[world.reached++] = i;
    }
    REQUIRE(world.vertex_image[i] == cloned && cloned != original && cloned->id == original->id);
}

static void match_data(const vertex *original, const vertex *cloned) {
    REQUIRE(!original->data == !cloned->data && original->data_count == cloned->data_count);
    REQUIRE((uintptr_t)original->inside - (uintptr_t)original->data ==
            (uintptr_t)cloned->inside - (uintptr_t)cloned->data);
    for (int64_t j = 0; original->data && j < original->data_count; j++) {
        char **image = &world.byte_image[original->data + j - world.bytes];
        *image = *image ? *image : cloned->data + j;
        REQUIRE(*image && *image == cloned->data + j && **image == original->data[j]);
    }
}

static void require_same_form(vertex *clone) {
    memset(world.vertex_image, 0, sizeof world.vertex_image);
    world.reached = 0;
    match_vertex(world.vertices, clone);
    for (size_t next = 0; next < world.reached; next++) {
        const vertex *original = &world.vertices[world.queue[next]];
        const vertex *cloned = world.vertex_image[world.queue[next]];
        REQUIRE(original->mark == cloned->mark);
        match_data(original, cloned);
        for (int e = 0; e < EDGES; e++) {
            REQUIRE(!original->edge[e] == !cloned->edge[e]);
            for (int64_t j = 0; original->edge[e] && j < original->edge_count[e]; j++)
                match_vertex(original->edge[e] + j, cloned->edge[e] + j);
        }
    }
    REQUIRE_OK(um_check(clone, 1, sizeof *clone, vertex_shape, NULL));
}

/* Each reached vertex changes its values, and may take the edge of another. */
static void scramble(bool in_clone) {
    for (size_t k = 0; k < world.reached; k++) {
        size_t i = world.queue[k], j = world.queue[test_below(world.reached)];
        vertex *v = in_clone ? world.vertex_image[i] : &world.vertices[i];
        const vertex *other = in_clone ? world.vertex_image[j] : &world.vertices[j];
        v->mark++;
        if (v->data)
            fill_randomly(v->data, (size_t)v->data_count);
        if (test_below(2)) {
            v->edge[0] = other->edge[1];
            v->edge_count[0] = other->edge_count[1];
        }
    }
}

static void clones_keep_their_form_through_pulls_and_pushes(void) {
    static vertex before[VERTICES];
    um_arena *arena = test_arena(NULL);
    for (uint64_t seed = 0; seed < 120; seed++) {
        test_seed(seed);
        make_graph(1 + test_below(seed % 2 ? VERTICES : 20), seed % 5 ? 1 + seed % 3 : 600);
        memcpy(before, world.vertices, sizeof before);
        vertex *clone = checked_clone(arena, world.vertices, 1, sizeof *clone, vertex_shape, NULL);
        round_trip(arena);
        require_same_form(clone);
        REQUIRE_OK(um_clone_pull(arena, clone));
        REQUIRE(memcmp(before, world.vertices, sizeof before) == 0);
        scramble(true);
        REQUIRE_OK(um_clone_pull(arena, clone));
        require_same_form(clone);
        scramble(false);
        REQUIRE_OK(um_clone_push(arena, clone));
        require_same_form(clone);
        REQUIRE(world.vertices[0].mark == 2);
        REQUIRE_OK(um_clone_free(arena, clone));
    }
}

static void one_way_clones_have_the_same_form(void) {
    um_arena *arena = test_arena(NULL);
    for (uint64_t seed = 0; seed < 60; seed++) {
        test_seed(seed);
        make_graph(1 + test_below(seed % 2 ? VERTICES : 20), 1 + seed % 3);
        vertex *clone = um_clone_with(arena, world.vertices, 1, sizeof *clone, vertex_shape, NULL,
                                      &(um_clone_options){.one_way = 1});
        require_same_form(clone);
        REQUIRE_OK(um_clone_free(arena, clone));
    }
}

static size_t shape_runs;

static void counting_shape(um_walk *walk, const void *object, const void *context) {
    shape_runs++;
    vertex_shape(walk, object, context);
}

typedef struct window {
    vertex *start;
    int64_t count;
} window;

static void window_shape(um_walk *walk, const void *object, const void *context) {
    const window *w = object;
    UM_STRUCTS(walk, w->start, w->count, counting_shape, context);
}

static void shape_runs_once_for_each_object_of_overlapping_arrays(void) {
    for (int round = 0; round < 300; round++) {
        memset(&world, 0, sizeof world);
        window windows[4];
        size_t covered = 0, bytes = 0;
        for (size_t w = 0; w < COUNT_OF(windows); w++) {
            size_t start = test_below(VERTICES), count = test_below(VERTICES - start + 1);
            windows[w] = (window){&world.vertices[start], (int64_t)count};
            for (size_t i = start; i < start + count; i++)
                covered += world.vertices[i].mark++ == 0;
        }
        shape_runs = 0;
        REQUIRE_OK(um_clone_bytes(windows, 4, sizeof *windows, window_shape, NULL, &bytes));
        REQUIRE(shape_runs == covered);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(clones_keep_their_form_through_pulls_and_pushes),
        TEST(one_way_clones_have_the_same_form),
        TEST(shape_runs_once_for_each_object_of_overlapping_arrays),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
