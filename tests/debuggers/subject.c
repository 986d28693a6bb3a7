/* subject SCENE: a user's program, for debuggers.sh to run under a tool. UMNEST_MEMORY has its
 * kind.
 */
#include <umnest/umnest.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEED(condition) ((condition) ? (void)0 : (fputs(um_error(), stderr), abort()))

static um_arena *arena;

static void stop_here(void) {}

static void hold_one_of_everything(void) {
    float **matrix = UM_MATRIX(arena, float, 2, 2);
    double values[] = {1.5, 2.5, 3.5, 4.5};
    double *starts[] = {values, values + 1};
    const int offsets[] = {0, 1, 1, 4}, lengths[] = {1, 3};
    um_vector *vector = um_vector_create(arena, sizeof(int), 4);
    um_lists *lists = um_lists_create(arena, sizeof(int), 2, 4);
    um_map *map = um_map_create(arena, 4, 8, 4);
    um_heap *heap = um_heap_create(arena, 256);
    NEED(matrix && vector && lists && map && heap);
    for (int i = 0; i < 4; i++)
        matrix[i / 2][i % 2] = (float)i / 2;
    for (int i = 7; i < 10; i++)
        NEED(!um_vector_push(arena, vector, &i) && !um_lists_push(arena, lists, 1, &i));
    NEED(!um_map_insert(arena, map, 0, 5) && !um_map_insert(arena, map, 42, 6));
    const um_rows views[] = {UM_ROWS(matrix, 2, 2), UM_FLAT_ROWS(values, 2, 2),
                             UM_OFFSET_ROWS(values, 3, offsets),
                             UM_RAGGED_ROWS(starts, 2, lengths)};
    stop_here();
    NEED(!um_to_device(arena, NULL) && views[0].count);
    stop_here();
}

/* Memcheck names the function of each mistake. */
static void overrun_small(volatile char *block) {
    block[32] = 1;
}

static void overrun_large(volatile char *block) {
    block[1 << 16] = 1;
}

static void use_after_free(volatile char *block) {
    block[0] = 1;
}

static void use_after_reset(volatile char *block) {
    block[0] = 1;
}

static void make_mistakes(void) {
    um_arena_options options = UM_INIT(um_arena_options);
    options.direction = UM_DIRECTION_OUTPUT;
    um_arena *output = um_arena_create(&options);
    char *results = um_malloc(output, 33);
    /* Enough calls for a thread cache to favour this thread, if it may. */
    for (int i = 0; i < 1100; i++)
        NEED(!um_free(arena, um_malloc(arena, 32)));
    char *small = um_malloc(arena, 32), *next = um_malloc(arena, 32);
    char *large = um_realloc(arena, um_malloc(arena, 1 << 17), 1 << 16);
    NEED(results && small && next && large && !um_arena_audit(arena));
    NEED(!um_to_device(output, NULL) && !um_to_host(output, NULL) && !results[32]);
    NEED(!um_to_device(arena, NULL) && !um_to_host(arena, NULL));
    small[31] = large[(1 << 16) - 1] = 1;
    overrun_small(small);
    overrun_large(large);
    NEED(!um_free(arena, next));
    use_after_free(next);
    NEED(!um_arena_reset(arena));
    use_after_reset(small);
    um_arena_destroy(output);
}

/* Two threads take turns, and so each is given what the other has freed. A relaxed counter orders
 * nothing for ThreadSanitizer. */
enum { TURNS = 40 };
static atomic_int turn;
static volatile char *contested;

static void *take_turns(void *second) {
    for (int mine = second != NULL; mine < TURNS; mine += 2) {
        while (atomic_load_explicit(&turn, memory_order_relaxed) != mine)
            sched_yield();
        for (int i = 0; i < 100; i++) {
            long *number = um_malloc(arena, sizeof *number);
            NEED(number);
            *number = i;
            NEED(!um_free(arena, number));
        }
        if (contested)
            *contested = 1;
        atomic_store_explicit(&turn, mine + 1, memory_order_relaxed);
    }
    return NULL;
}

static void share_an_arena(void) {
    pthread_t other;
    NEED(!pthread_create(&other, NULL, take_turns, arena));
    take_turns(NULL);
    NEED(!pthread_join(other, NULL));
}

typedef struct row {
    long *value;
} row;

static void row_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY(walk, ((const row *)object)->value, *(const int *)context);
}

/* The library's own threads run the shape, and copy. */
static void clone_on_threads(void) {
    enum { ROWS = 1 << 16 };
    static row rows[ROWS];
    static long values[2 * ROWS];
    um_clone_options options = UM_INIT(um_clone_options);
    options.parallel = 1;
    for (size_t i = 0; i < ROWS; i++)
        rows[i].value = &values[2 * i];
    row *clone = um_clone_with(arena, rows, ROWS, sizeof *rows, row_shape, &(int){1}, &options);
    NEED(clone && !*clone[ROWS - 1].value);
}

int main(int argc, char **argv) {
    um_arena_options options = UM_INIT(um_arena_options);
    options.name = "mesh";
    NEED(argc == 2 && (arena = um_arena_create(&options)));
    if (strcmp(argv[1], "data") == 0) {
        hold_one_of_everything();
    } else if (strcmp(argv[1], "mistakes") == 0) {
        make_mistakes();
    } else {
        contested = strcmp(argv[1], "race") == 0 ? um_malloc(arena, 1) : NULL;
        share_an_arena();
        if (!contested)
            clone_on_threads();
    }
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
