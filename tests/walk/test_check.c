/* The verdicts of um_check on arena memory and ordinary memory. */
#include "structures.h"

#include <sys/mman.h>

static bool faulted(const void *root, size_t count, size_t size, um_shape *shape,
                    const char *words) {
    return um_check(root, count, size, shape, NULL) == UM_ERROR_POINTER &&
           error_starts(UM_ERROR_POINTER, words);
}

static bool span_faulted(um_arena *arena, void *values, int64_t count, const char *words) {
    span *rows = um_calloc(arena, 4, sizeof *rows);
    REQUIRE(rows);
    rows[3] = (span){count, values};
    return faulted(rows, 4, sizeof *rows, span_shape, words);
}

static void ordinary_host_memory(void) {
    static double global;
    um_arena *arena = test_arena(NULL);
    double local = 0, *places[] = {&global, &local, ordinary(1, sizeof(double))};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        REQUIRE(span_faulted(arena, places[i], 1, "[3].values is ordinary host memory"));
    REQUIRE(faulted(&local, 1, sizeof local, NULL, "the root is ordinary host memory"));
}

static void freed_memory(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t bytes = 16; bytes <= 1 << 20; bytes *= 16) {
        span *s = um_malloc(arena, sizeof *s);
        REQUIRE(s && um_malloc(arena, bytes)); /* the freed block may start at this one's end */
        *s = (span){1, um_malloc(arena, bytes)};
        REQUIRE_OK(um_free(arena, s->values));
        REQUIRE(faulted(s, 1, sizeof *s, span_shape, "[0].values is freed memory"));
    }
    node *clone = checked_clone(arena, make_ring(3), 1, sizeof *clone, node_shape, NULL);
    REQUIRE_OK(um_arena_reset(arena));
    REQUIRE(faulted(clone, 1, sizeof *clone, node_shape, "the root is freed memory"));
}

static void count_larger_than_its_allocation(void) {
    um_arena *arena = test_arena(NULL);
    double *values = um_calloc(arena, 5, sizeof *values);
    REQUIRE(span_faulted(arena, values + 1, 5,
                         "[3].values has a count larger than its allocation: it needs 40 bytes "
                         "and has 32"));
    REQUIRE(faulted(values, 6, sizeof *values, NULL, "the root has a count larger"));
    REQUIRE(span_faulted(arena, (char *)values + 44, 0, "[3].values is past the end"));
    ragged *clone = checked_clone(arena, make_ragged(20), 1, sizeof *clone, ragged_shape, NULL);
    clone->lengths[17]++;
    REQUIRE(faulted(clone, 1, sizeof *clone, ragged_shape, "[0].rows[17] has a count larger"));
}

static void wild_pointers(void) {
    um_arena *arena = test_arena(NULL);
    node *n = um_calloc(arena, 1, sizeof *n);
    REQUIRE(n);
    const uintptr_t wild[] = {1, 4096, UINT64_C(0xdeadbeefdeadbeef), UINTPTR_MAX};
    for (size_t i = 0; i < COUNT_OF(wild); i++) {
        *n = (node){.next = (node *)wild[i]};
        REQUIRE(faulted(n, 1, sizeof *n, node_shape, "[0].next is a wild pointer"));
        REQUIRE(faulted(n->next, 1, sizeof *n, node_shape, "the root is a wild pointer"));
        *n = (node){.previous = (node *)wild[i]};
        REQUIRE(faulted(n, 1, sizeof *n, node_shape, "[0].previous is a wild pointer"));
    }
}

static void self_sized_shape(um_walk *walk, const void *object, const void *context) {
    const size_t *const *block = object;
    UM_SIZED(walk, *block, **block, NULL, context);
}

static void nothing_is_read_before_it_is_judged(void) {
    void **root = um_malloc(test_arena(NULL), sizeof *root);
    REQUIRE(root);
    *root = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(faulted(root, 1, sizeof *root, self_sized_shape, "[0] is ordinary host memory"));
    REQUIRE(faulted(root, 1, sizeof *root, word_shape, "[0] is ordinary host memory"));
    munmap(*root, 4096);
}

static void string_without_an_end(void) {
    um_arena *arena = test_arena(NULL);
    char **root = um_malloc(arena, sizeof *root);
    REQUIRE(root && (*root = um_malloc(arena, 16)));
    memset(*root, 'x', 16);
    REQUIRE(faulted(root, 1, sizeof *root, word_shape, "[0] has no terminating NUL"));
    (*root)[15] = 0;
    REQUIRE_OK(um_check(root, 1, sizeof *root, word_shape, NULL));
}

static void pointers_just_past_an_end_are_good(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t count = 1; count <= 1 << 18; count *= 4) {
        span *s = um_malloc(arena, sizeof *s);
        double *values = um_calloc(arena, count, sizeof *values);
        REQUIRE(s && values);
        *s = (span){0, values + count};
        REQUIRE_OK(um_check(s, 1, sizeof *s, span_shape, NULL));
    }
}

static void structure_across_arenas(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    ragged *r = um_malloc(arena, sizeof *r);
    REQUIRE(r);
    *r = (ragged){3, um_calloc(arena, 3, sizeof(int)), UM_MATRIX(other, float, 3, 4)};
    r->lengths[2] = 4;
    REQUIRE_OK(um_check(r, 1, sizeof *r, ragged_shape, NULL));
    REQUIRE_OK(um_to_device(other, NULL));
    REQUIRE_OK(um_check(r, 1, sizeof *r, ragged_shape, NULL));
    REQUIRE(stats_of(other).on_device && !stats_of(arena).on_device);
    if (test_kind() != UM_MEMORY_HOST) {
        um_arena *host = test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST, .name = "cpu"});
        REQUIRE(span_faulted(arena, um_malloc(host, 8), 1, "[3].values is in arena \"cpu\""));
    }
}

typedef struct views {
    struct __attribute__((packed)) squeezed {
        char tag;
        double value;
    } * squeezed;
    void *opaque;
} views;

static void views_shape(um_walk *walk, const void *object, const void *context) {
    const views *v = object;
    UM_ARRAY(walk, v->squeezed, 2);
    UM_SIZED(walk, v->opaque, 8, NULL, context);
}

static void misaligned_pointers(void) {
    um_arena *arena = test_arena(NULL);
    char *bytes = um_calloc(arena, 64, 1);
    REQUIRE(span_faulted(arena, bytes + 4, 1,
                         "[3].values is misaligned: its type needs a multiple of 8"));
    span *empty = um_malloc(arena, sizeof *empty);
    views *v = um_malloc(arena, sizeof *v);
    REQUIRE(empty && v);
    void *odd = bytes + 3;
    memcpy(&empty->values, &odd, sizeof odd);
    empty->count = 0;
    REQUIRE_OK(um_check(empty, 1, sizeof *empty, span_shape, NULL));
    *v = (views){odd, odd};
    REQUIRE_OK(um_check(v, 1, sizeof *v, views_shape, NULL));
}

static void check_on_the_device(um_arena *arena) {
    int *loose = um_calloc(arena, 1, sizeof *loose), seen = 0;
    ragged *r = make_ragged(20), *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    float **rows = clone->rows, *good = rows[17];
    REQUIRE(loose && um_to_device(arena, NULL) == UM_OK);
    REQUIRE_OK(um_write(arena, loose, &(int){7}, sizeof *loose, NULL));
    REQUIRE_OK(um_check(clone, 1, sizeof *r, ragged_shape, NULL));
    poke(arena, &rows[17], loose);
    REQUIRE(faulted(clone, 1, sizeof *r, ragged_shape, "[0].rows[17] has a count larger"));
    REQUIRE(stats_of(arena).on_device && peek(arena, &rows[17]) == loose);
    poke(arena, &rows[17], good);
    REQUIRE(um_read(arena, &seen, loose, sizeof seen, NULL) == UM_OK && seen == 7);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && *loose == 7 && rows[17][1] == 1701);
}

static void an_arena_on_the_device_is_checked_and_left_there(void) {
    for (um_direction way = UM_DIRECTION_BOTH; way <= UM_DIRECTION_CHANGES; way++) {
        check_on_the_device(strict_arena(&(um_arena_options){.direction = way}));
        check_on_the_device(test_arena(&(um_arena_options){.direction = way}));
    }
}

static void a_structure_on_the_device_must_not_lead_to_the_host(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(&(um_arena_options){.name = "left"});
    span *rows = um_calloc(arena, 2, sizeof *rows);
    node *n = um_calloc(arena, 1, sizeof *n);
    REQUIRE(rows && n && (n->previous = um_calloc(other, 1, sizeof *n)));
    rows[0] = (span){0, um_calloc(other, 1, sizeof(double))};
    rows[1] = (span){1, rows[0].values};
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(faulted(rows, 2, sizeof *rows, span_shape, "[1].values leads into arena \"left\""));
    REQUIRE(faulted(n, 1, sizeof *n, node_shape, "[0].previous leads into arena \"left\""));
    REQUIRE(stats_of(arena).on_device && um_to_device(other, NULL) == UM_OK);
    REQUIRE_OK(um_check(rows, 2, sizeof *rows, span_shape, NULL));
}

static void a_pointer_must_outlast_the_move_of_an_output_arena(void) {
    um_arena *arena = test_arena(&(um_arena_options){.direction = UM_DIRECTION_OUTPUT});
    span *s = um_calloc(arena, 1, sizeof *s);
    double *values = um_calloc(arena, 4, sizeof *values);
    ragged *r = um_calloc(test_arena(NULL), 1, sizeof *r);
    REQUIRE(s && values && r);
    REQUIRE_OK(um_check(s, 1, sizeof *s, span_shape, NULL));
    *s = (span){4, values};
    REQUIRE(faulted(s, 1, sizeof *s, span_shape, "[0].values is stored in output arena"));
    *r = (ragged){2, um_calloc(arena, 2, sizeof(int)), UM_MATRIX(arena, float, 2, 1)};
    REQUIRE_OK(um_check(r, 1, sizeof *r, ragged_shape, NULL));
    float *row = r->rows[1];
    REQUIRE(r->rows = um_calloc(arena, 2, sizeof *r->rows));
    r->rows[1] = row;
    REQUIRE(faulted(r, 1, sizeof *r, ragged_shape, "[0].rows[1] is stored in output arena"));
    REQUIRE_OK(um_to_device(arena, NULL));
    poke(arena, &s->values, values); /* as a kernel would, after the zeroing */
    REQUIRE_OK(um_check(s, 1, sizeof *s, span_shape, NULL));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(ordinary_host_memory),
        TEST(freed_memory),
        TEST(count_larger_than_its_allocation),
        TEST(wild_pointers),
        TEST(nothing_is_read_before_it_is_judged),
        TEST(string_without_an_end),
        TEST(pointers_just_past_an_end_are_good),
        TEST(structure_across_arenas),
        TEST(misaligned_pointers),
        TEST(a_structure_on_the_device_must_not_lead_to_the_host),
        TEST(a_pointer_must_outlast_the_move_of_an_output_arena),
        TEST(an_arena_on_the_device_is_checked_and_left_there),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
