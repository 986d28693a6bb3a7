/* Containers that are freed, foreign, swapped, or given the wrong type. */
#include "structures.h"

#include <pthread.h>

typedef struct containers {
    um_vector *vector;
    um_lists *lists;
    um_map *map;
    um_heap *heap;
} containers;

/* Each holds `mark`, and has been used, so that the arena remembers it. */
static containers make(um_arena *arena, int mark) {
    containers c = {um_vector_create(arena, sizeof mark, 4),
                    um_lists_create(arena, sizeof mark, 2, 4), um_map_create(arena, 4, 4, 4),
                    um_heap_create(arena, 64)};
    REQUIRE_OK(um_vector_push(arena, c.vector, &mark));
    REQUIRE_OK(um_lists_push(arena, c.lists, 1, &mark));
    REQUIRE_OK(um_map_insert(arena, c.map, 1, (uint64_t)mark));
    REQUIRE_OK(um_heap_reset(arena, c.heap, 0));
    memcpy(c.heap->base, &mark, sizeof mark);
    return c;
}

static um_status free_all(um_arena *arena, containers c) {
    um_status status = um_free(arena, c.vector);
    status = status ? status : um_free(arena, c.lists);
    status = status ? status : um_free(arena, c.map);
    return status ? status : um_free(arena, c.heap);
}

static void require_mark(containers c, int mark) {
    uint64_t value = 0;
    REQUIRE(*(int *)c.vector->data == mark && ((int **)c.lists->rows)[1][0] == mark);
    REQUIRE(um_map_find(c.map, 1, &value) && value == (uint64_t)mark);
}

#define REFUSED(call) REQUIRE_FAILS(call, UM_ERROR_POINTER, words)

static void require_no_growth(um_arena *arena, containers c, const char *words) {
    REFUSED(um_vector_reserve(arena, c.vector, 1000));
    REFUSED(um_lists_reserve(arena, c.lists, 0, 1000));
    REFUSED(um_lists_add_row(arena, c.lists, NULL, 1));
    REFUSED(um_lists_compact(arena, c.lists));
    REFUSED(um_map_reserve(arena, c.map, 0));
    REFUSED(um_map_clear(arena, c.map));
    REFUSED(um_heap_reset(arena, c.heap, 0));
}

static void require_no_use(um_arena *arena, containers c, const char *words) {
    int element = 9;
    REFUSED(um_vector_push(arena, c.vector, &element));
    REFUSED(um_vector_resize(arena, c.vector, 0));
    REFUSED(um_vector_reserve(arena, c.vector, 0));
    REFUSED(um_lists_push(arena, c.lists, 0, &element));
    REFUSED(um_lists_resize(arena, c.lists, 0, 1));
    REFUSED(um_lists_reserve(arena, c.lists, 0, 0));
    REFUSED(um_map_insert(arena, c.map, 2, 2));
    REFUSED(um_map_add(arena, c.map, 1, 2));
    require_no_growth(arena, c, words);
}

static void require_no_reading(const um_map *map) {
    REQUIRE(!um_malloc(NULL, 0) && !um_map_find(map, 1, NULL));
    REQUIRE(test_failed_with(UM_ERROR_POINTER, "not a live map"));
    REQUIRE(!um_malloc(NULL, 0) && !um_map_next(map, &(size_t){0}, NULL, NULL));
    REQUIRE(test_failed_with(UM_ERROR_POINTER, "not a live map"));
}

static void freed_containers_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    containers kept = make(arena, 1), freed = make(arena, 2);
    REQUIRE_OK(free_all(arena, freed));
    require_no_use(arena, freed, "freed");
    require_mark(kept, 1);
    require_no_reading(freed.map);
    REQUIRE_OK(um_arena_reset(arena));
    require_no_use(arena, kept, "freed");
}

static void a_map_is_not_read_once_its_arena_was_reset(void) {
    um_arena *arena = test_arena(NULL);
    const um_map *map = make(arena, 1).map;
    REQUIRE_OK(um_arena_reset(arena));
    require_no_reading(map);
    char *successor = um_malloc(arena, 1 << 20);
    REQUIRE(successor && (size_t)((const char *)map - successor) < 1 << 20);
    require_no_reading(map);
    memset(successor, 1, 1 << 20);
    require_no_reading(map);
    REQUIRE(um_arena_reset(arena) == UM_OK && um_arena_trim(arena) == UM_OK);
    require_no_reading(map);
}

static void map_shape(um_walk *walk, const void *object, const void *context) {
    const um_map *map = object;
    UM_SIZED(walk, map->slots, (map->slot_count + 1) * 8, NULL, context);
}

static void copies_and_clones_of_a_map_are_read(void) {
    um_arena *arena = test_arena(NULL);
    const um_map on_stack = *make(arena, 7).map;
    um_map *in_arena = um_calloc(test_arena(NULL), 2, sizeof on_stack);
    *in_arena = on_stack;
    const um_map *const maps[] = {&on_stack, in_arena,
                                  um_clone(arena, in_arena, 1, sizeof on_stack, map_shape, NULL)};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        uint64_t value = 0;
        REQUIRE(um_map_find(maps[i], 1, &value) && value == 7);
    }
}

static void another_arenas_containers_are_refused_unread(void) {
    um_arena *own = test_arena(NULL), *other = test_arena(NULL);
    containers c = make(own, 1);
    make(other, 2);
    require_no_use(other, c, "another arena");
    REQUIRE_OK(um_to_device(own, NULL));
    require_no_use(other, c, "another arena");
    REQUIRE_OK(um_to_host(own, NULL));
    require_mark(c, 1);
}

static void another_sort_of_container_is_refused(void) {
    um_arena *arena = test_arena(NULL);
    containers c = make(arena, 1);
    containers mixed = {(void *)c.lists, (void *)c.map, (void *)c.heap, (void *)c.vector};
    require_no_use(arena, mixed, "not a container of this sort");
}

static void swap_bytes(void *a, void *b, size_t bytes) {
    char held[sizeof(um_lists)];
    memcpy(held, a, bytes);
    memcpy(a, b, bytes);
    memcpy(b, held, bytes);
}

static void swap(containers a, containers b) {
    swap_bytes(a.vector, b.vector, sizeof *a.vector);
    swap_bytes(a.lists, b.lists, sizeof *a.lists);
    swap_bytes(a.map, b.map, sizeof *a.map);
    swap_bytes(a.heap, b.heap, sizeof *a.heap);
}

static void grow(um_arena *arena, containers c, size_t size) {
    REQUIRE_OK(um_vector_reserve(arena, c.vector, size));
    REQUIRE_OK(um_lists_reserve(arena, c.lists, 1, size));
    REQUIRE_OK(size % 2 ? um_lists_add_row(arena, c.lists, NULL, 3)
                        : um_lists_compact(arena, c.lists));
    REQUIRE_OK(um_map_reserve(arena, c.map, size));
    int mark = *(int *)c.heap->base;
    REQUIRE_OK(um_heap_reset(arena, c.heap, size));
    memcpy(c.heap->base, &mark, sizeof mark);
}

static void swapped_structs_keep_their_contents(void) {
    enum { COUNT = 4 };
    um_arena *arena = test_arena(NULL);
    containers c[COUNT];
    int marks[COUNT];
    for (int i = 0; i < COUNT; i++)
        c[i] = make(arena, marks[i] = i);
    for (int step = COUNT; step < 300; step++) {
        size_t i = test_below(COUNT), j = (i + 1 + test_below(COUNT - 1)) % COUNT;
        size_t choice = test_below(10);
        if (choice < 6) {
            swap(c[i], c[j]);
            swap_bytes(&marks[i], &marks[j], sizeof *marks);
        } else if (choice < 8) {
            grow(arena, c[i], 1 + test_below(500));
        } else if (choice == 8) {
            REQUIRE_OK(free_all(arena, c[i]));
            c[i] = make(arena, marks[i] = step);
        } else {
            round_trip(arena);
        }
        for (size_t k = 0; k < COUNT; k++) {
            require_mark(c[k], marks[k]);
            REQUIRE(*(int *)c[k].heap->base == marks[k]);
        }
        REQUIRE_OK(umi_arena_verify(arena));
    }
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE_OK(free_all(arena, c[i]));
    REQUIRE(stats_of(arena).allocations == 0);
}

static void a_swap_between_arenas_or_a_copy_frees_nothing(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    containers a = make(arena, 1), b = make(arena, 2), far = make(other, 3);
    swap(a, far);
    require_no_growth(arena, a, "contents in another arena");
    REQUIRE_FAILS(um_free(arena, a.lists), UM_ERROR_POINTER, "swap the structs back");
    swap(a, far);
    *a.vector = *b.vector;
    *a.lists = *b.lists;
    *a.map = *b.map;
    *a.heap = *b.heap;
    require_no_growth(arena, a, "not copied");
    REQUIRE_FAILS(um_free(arena, a.vector), UM_ERROR_POINTER, "not copied");
    require_mark(b, 2);
    require_mark(far, 3);
}

/* These members say where the lists keep the address of their shared rows. */
static void lists_with_a_spoiled_struct_are_refused(void) {
    const char *const words = "was overwritten";
    um_arena *arena = test_arena(NULL);
    um_lists *lists = um_lists_create(arena, sizeof(int), 2, 4), whole = *lists;
    for (int member = 0; member < 3; member++) {
        lists->row_refused = member == 0 ? NULL : whole.row_refused;
        lists->count_capacity = member == 1 ? SIZE_MAX / 16 : whole.count_capacity;
        lists->count = member == 2 ? SIZE_MAX / 16 : whole.count;
        REFUSED(um_free(arena, lists));
        REFUSED(um_lists_compact(arena, lists));
        REFUSED(um_lists_reserve(arena, lists, 0, 1000));
        REFUSED(um_lists_add_row(arena, lists, NULL, 1));
    }
    *lists = whole;
    REQUIRE(um_free(arena, lists) == UM_OK && stats_of(arena).allocations == 0);
}

static void elements_of_another_size_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    um_vector *ints = um_vector_create(arena, sizeof(int), 4),
              *doubles = um_vector_create(arena, sizeof(double), 4);
    um_lists *rows = um_lists_create(arena, sizeof(double), 1, 4),
             *narrow = um_lists_create(arena, sizeof(float), 1, 4);
    float small = 1, few[3] = {0};
    double large = 1;
    const size_t *volatile unseen = &ints->length;
    struct {
        char text[3];
    } tiny = {{0}};
    REQUIRE_FAILS(um_vector_push(arena, doubles, &small), UM_ERROR_ARGUMENT, "of 4 bytes, but 8");
    REQUIRE_FAILS(um_vector_push(arena, doubles, &(int){1}), UM_ERROR_ARGUMENT, "of 4 bytes");
    REQUIRE_FAILS(um_vector_push(arena, ints, &tiny), UM_ERROR_ARGUMENT, "of 3 bytes");
    REQUIRE_FAILS(um_vector_push(arena, ints, unseen), UM_ERROR_ARGUMENT, "8-byte integers");
    REQUIRE_FAILS(um_lists_push(arena, rows, 0, &small), UM_ERROR_ARGUMENT, "of 4 bytes");
    REQUIRE_FAILS(um_lists_push(arena, narrow, 0, &large), UM_ERROR_ARGUMENT, "8-byte reals");
    REQUIRE_FAILS(um_lists_add_row(arena, rows, few, 3), UM_ERROR_ARGUMENT, "of 12 bytes, but 24");
    REQUIRE_FAILS(um_lists_add_row(arena, narrow, &large, 1), UM_ERROR_ARGUMENT, "8-byte reals");
    REQUIRE_FAILS(um_lists_add_row(arena, rows, um_malloc(arena, 16), 3), UM_ERROR_POINTER,
                  "has 16");
    REQUIRE(!ints->length && !doubles->length && !rows->lengths[0] && !narrow->lengths[0]);
    REQUIRE(rows->count == 1 && narrow->count == 1);
}

static void every_right_spelling_of_an_element_is_taken(void) {
    typedef struct point {
        float x, y, z;
    } point;
    um_arena *arena = test_arena(NULL);
    um_vector *points = um_vector_create(arena, sizeof(point), 0);
    um_lists *rows = um_lists_create(arena, sizeof(point), 1, 9);
    float flat[9] = {1, 2, 3, 1, 2, 3, 1, 2, 3}, *next = flat;
    point one = {1, 2, 3};
    um_status (*const push)(um_arena *, um_vector *, const void *) = um_vector_push;
#define PUSH(...)                                                                                  \
    REQUIRE(um_vector_push(arena, points, __VA_ARGS__) == UM_OK &&                                 \
            um_lists_push(arena, rows, 0, __VA_ARGS__) == UM_OK)
    PUSH(flat);
    PUSH(&flat[3]);
    PUSH(&one);
    PUSH(&one.x);
    PUSH((void *)flat);
    PUSH((char *)flat);
    PUSH(&(point){1, 2, 3});
    PUSH((float[]){1, 2, 3});
    PUSH((next += 3) - 3);
    REQUIRE(next == flat + 6 && push(arena, points, flat) == UM_OK);
    REQUIRE(points->length == 10 && rows->lengths[0] == 9);
    for (size_t i = 0; i < 9; i++)
        REQUIRE(((point *)points->data)[i].z == 3 && ((point **)rows->rows)[0][i].z == 3);
}

enum { MANY = 3000 };

/* Returns NULL if all went well. The arena's cache grows meanwhile, under the other threads. */
static void *push_to_many(void *arena) {
    um_vector *vectors[MANY];
    bool right = true;
    for (int i = 0; i < MANY; i++) {
        vectors[i] = um_vector_create(arena, sizeof i, 2);
        right &= um_vector_push(arena, vectors[i], &i) == UM_OK &&
                 um_vector_push(arena, vectors[i / 2], &i) == UM_OK;
    }
    for (int i = 0; i < MANY; i++)
        right &=
            vectors[i]->length == (i < MANY / 2 ? 3u : 1u) && um_free(arena, vectors[i]) == UM_OK;
    return right ? NULL : arena;
}

static void threads_use_many_containers_of_one_arena(void) {
    um_arena *arena = test_arena(NULL);
    pthread_t other;
    void *theirs = NULL;
    REQUIRE(pthread_create(&other, NULL, push_to_many, arena) == 0);
    void *ours = push_to_many(arena);
    REQUIRE(pthread_join(other, &theirs) == 0 && !ours && !theirs);
    REQUIRE_OK(umi_arena_verify(arena));
}

/* The bit is set here as <umnest/device.cuh> sets it. */
static void a_kernels_mistake_fails_the_next_reserve(void) {
    um_arena *arena = test_arena(NULL);
    um_vector *vector = um_vector_create(arena, 4, 1);
    um_lists *lists = um_lists_create(arena, 4, 1, 1);
    um_map *map = um_map_create(arena, 4, 4, 1);
    um_heap *heap = um_heap_create(arena, 16);
    REQUIRE(vector && lists && map && heap);
    vector->refused = map->refused = heap->needed = UM_MISUSED_ + 32;
    lists->refused = UM_MISUSED_;
    REQUIRE_FAILS(um_vector_reserve(arena, vector, vector->refused), UM_ERROR_ARGUMENT,
                  "another size");
    REQUIRE_FAILS(um_lists_reserve(arena, lists, 0, 1), UM_ERROR_ARGUMENT, "no such row");
    REQUIRE_FAILS(um_map_reserve(arena, map, map->refused), UM_ERROR_ARGUMENT, "too wide");
    REQUIRE_FAILS(um_heap_reset(arena, heap, heap->needed), UM_ERROR_ARGUMENT, "alignment");
    REQUIRE(vector->refused == 32 && !lists->refused && map->refused == 32 && heap->needed == 32);
    REQUIRE(um_vector_reserve(arena, vector, vector->refused) == UM_OK && vector->capacity == 32);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(freed_containers_are_refused),
        TEST(a_map_is_not_read_once_its_arena_was_reset),
        TEST(copies_and_clones_of_a_map_are_read),
        TEST(another_arenas_containers_are_refused_unread),
        TEST(another_sort_of_container_is_refused),
        TEST(swapped_structs_keep_their_contents),
        TEST(lists_with_a_spoiled_struct_are_refused),
        TEST(a_swap_between_arenas_or_a_copy_frees_nothing),
        TEST(elements_of_another_size_are_refused),
        TEST(every_right_spelling_of_an_element_is_taken),
        TEST(a_kernels_mistake_fails_the_next_reserve),
        TEST(threads_use_many_containers_of_one_arena),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
