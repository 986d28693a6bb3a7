/* Nothing that a program does to an arena breaks an export that is still in use. */
#include "support.h"

#include <pthread.h>

#define REFUSED(call) REQUIRE_FAILS(call, UM_ERROR_ARGUMENT, "exported")

static tensor *lend(const void *start, size_t bytes) {
    tensor *t = um_dlpack_export(UM_FLAT_ROWS((const char *)start, 1, bytes), "uint8", NULL);
    REQUIRE(t);
    return t;
}

static void the_arena_stays_on_its_side(void) {
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 100, 1), byte = 7;
    tensor *first = lend(block, 100), *second = lend(block + 50, 50);
    first->deleter(first);
    REFUSED(um_to_device(arena, NULL));
    REFUSED(um_arena_reset(arena));
    REQUIRE(um_to_host(arena, NULL) == UM_OK && um_arena_trim(arena) == UM_OK);
    REQUIRE(holds(block, 100, 1));
    second->deleter(second);

    REQUIRE_OK(um_to_device(arena, NULL));
    first = lend(block, 100);
    REFUSED(um_to_host(arena, NULL));
    REFUSED(um_start_to_host(arena, NULL));
    REFUSED(um_arena_reset(arena));
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_arena_trim(arena) == UM_OK);
    REQUIRE_OK(um_check(block, 100, 1, NULL, NULL));
    REQUIRE(device_holds(arena, block, 100, 1, NULL));
    REQUIRE_OK(um_write(arena, block, &byte, 1, NULL));
    first->deleter(first);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && *block == byte);
}

static void a_started_return_does_not_lose_the_consumers_writes(void) {
    um_arena *arena = test_arena(NULL);
    char *block = filled_block(arena, 100, 1);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_start_to_host(arena, NULL) == UM_OK);
    tensor *t = lend(block, 100);
    device_set(arena, block, 9, 100, NULL);
    t->deleter(t);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && all_bytes_are(block, 100, 9));
}

static void only_the_lent_block_is_kept(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t bytes = 16; bytes < MIB; bytes *= 64) {
        char *block = filled_block(arena, bytes, 2), *neighbour = um_malloc(arena, bytes);
        tensor *t = lend(block + 1, 1);
        REFUSED(um_free(arena, block));
        REQUIRE_NULL(um_realloc(arena, block, 1), UM_ERROR_ARGUMENT, "exported");
        REQUIRE_NULL(um_realloc(arena, block, 4 * MIB), UM_ERROR_ARGUMENT, "exported");
        REQUIRE(um_free(arena, neighbour) == UM_OK && holds(block, bytes, 2));
        t->deleter(t);
        REQUIRE_OK(um_free(arena, block));
    }
}

/* The export must stop `call` and the owner's free, but only while it lasts. */
#define KEEPS(start, call, owner)                                                                  \
    do {                                                                                           \
        tensor *t = lend(start, 1);                                                                \
        REFUSED(um_free(arena, owner));                                                            \
        REFUSED(call);                                                                             \
        t->deleter(t);                                                                             \
        REQUIRE_OK(call);                                                                          \
    } while (0)

static void containers_neither_grow_nor_go(void) {
    um_arena *arena = test_arena(NULL);
    int **matrix = counted_matrix(arena, 2, 2);
    um_vector *vector = um_vector_create(arena, sizeof(int), 4);
    um_lists *lists = um_lists_create(arena, sizeof(int), 2, 4);
    um_heap *heap = um_heap_create(arena, 64);
    um_map *map = um_map_create(arena, 8, 8, 4);
    REQUIRE(vector && lists && heap && map && um_lists_resize(arena, lists, 0, 4) == UM_OK);
    KEEPS(matrix[1], um_free(arena, matrix), matrix);
    KEEPS(vector->data, um_vector_resize(arena, vector, 1000), vector);
    KEEPS(heap->base, um_heap_reset(arena, heap, 1000), heap);
    KEEPS(map->slots, um_map_reserve(arena, map, 1000), map);
    KEEPS(((int **)lists->rows)[0], um_lists_compact(arena, lists), lists);
    REQUIRE_OK(um_lists_resize(arena, lists, 1, 100)); /* which gives the row a block of its own */
    KEEPS(((int **)lists->rows)[1], um_lists_resize(arena, lists, 1, 1000), lists);
    KEEPS(((int **)lists->rows)[1], um_lists_compact(arena, lists), lists);
    KEEPS(lists->lengths, um_free(arena, lists), lists);
}

static void a_clone_is_not_freed(void) {
    um_arena *arena = test_arena(NULL);
    const int original[] = {1, 2};
    void *clone = um_clone(arena, original, 2, sizeof *original, NULL, NULL);
    tensor *t = lend(clone, sizeof original);
    REFUSED(um_clone_free(arena, clone));
    t->deleter(t);
    REQUIRE_OK(um_clone_free(arena, clone));
}

static void *release_there(void *argument) {
    tensor *t = argument;
    t->deleter(t);
    return NULL;
}

static void a_destroy_waits_for_the_last_release(void) {
    for (int on_device = 0; on_device < 2; on_device++) {
        um_arena *arena = um_arena_create(&(um_arena_options){.memory = test_kind()});
        um_rows rows = counted_ragged(arena);
        const int *values = ((int **)rows.table)[0];
        REQUIRE(!on_device || um_to_device(arena, NULL) == UM_OK);
        column c;
        REQUIRE_OK(export_column(rows, NULL, &c));
        tensor *t = lend(values, sizeof *values);
        um_arena_destroy(arena);
        REQUIRE(import_column(test_arena(NULL), &c, &rows) && rows_are(rows, "0 1||2 3 4|5"));
        release_column(&c);
        pthread_t thread;
        REQUIRE(!pthread_create(&thread, NULL, release_there, t) && !pthread_join(thread, NULL));
        REQUIRE_NULL(um_dlpack_export(UM_FLAT_ROWS(values, 1, 1), NULL, NULL), UM_ERROR_POINTER,
                     "in no arena");
    }
}

static void *move_to_and_fro(void *arena) {
    for (int i = 0; i < 100; i++)
        (void)(i % 2 ? um_to_host(arena, NULL) : um_to_device(arena, NULL));
    return NULL;
}

static void a_move_on_another_thread_never_overtakes_an_export(void) {
    um_arena *arena = test_arena(NULL);
    um_rows rows = UM_ROWS(counted_matrix(arena, 2, 2), 2, 2);
    pthread_t thread;
    bool consistent = true;
    REQUIRE(!pthread_create(&thread, NULL, move_to_and_fro, arena));
    for (int i = 0; i < 100 && consistent; i++) {
        tensor *t = um_dlpack_export(rows, NULL, NULL);
        consistent = t && (t->dl_tensor.device.device_type == kDLCUDA ||
                           ((const int *)t->dl_tensor.data)[3] == 3);
        if (t)
            t->deleter(t);
    }
    REQUIRE(!pthread_join(thread, NULL) && consistent);
}

static void strict_mode_lends_no_host_arena_between_the_moves(void) {
    um_arena *arena = strict_arena(&(um_arena_options){.memory = UM_MEMORY_HOST});
    um_rows rows = UM_ROWS(counted_matrix(arena, 2, 2), 2, 2);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_NULL(um_dlpack_export(rows, NULL, NULL), UM_ERROR_ON_DEVICE, "strict mode");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(the_arena_stays_on_its_side),
                                 TEST(a_started_return_does_not_lose_the_consumers_writes),
                                 TEST(only_the_lent_block_is_kept),
                                 TEST(containers_neither_grow_nor_go),
                                 TEST(a_clone_is_not_freed),
                                 TEST(a_destroy_waits_for_the_last_release),
                                 TEST(a_move_on_another_thread_never_overtakes_an_export),
                                 TEST(strict_mode_lends_no_host_arena_between_the_moves)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
