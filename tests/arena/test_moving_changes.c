/* UM_DIRECTION_CHANGES gives the results of the default direction, whoever writes and how. */
#include "arenas.h"

#include <dlpack/dlpack.h>
#include <pthread.h>
#include <sys/resource.h>
#include <umnest/interop.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define CHANGES_ARENA() ARENA(.direction = UM_DIRECTION_CHANGES)

/* The same random steps, on an arena of each direction. */

enum { BLOCKS = 24, SIDES = 2, STEPS = 50, SEEDS = 3, THREADS = 3 };

typedef struct twins {
    um_arena *arenas[SIDES];
    um_stream streams[2];
    char *blocks[BLOCKS][SIDES];
    size_t sizes[BLOCKS];
} twins;

typedef struct edit {
    size_t block, offset, bytes;
    int value;
} edit;

/* Most edits are short, and end at a border of a page or a piece, or cross it. */
static edit random_edit(const twins *t) {
    edit e = {.block = test_below(BLOCKS), .value = (int)test_below(256)};
    const size_t size = t->sizes[e.block], border = test_below(2) ? PAGE : 512;
    const uintptr_t start = (uintptr_t)t->blocks[e.block][1];
    e.offset = test_below(size);
    if (test_below(4))
        e.offset = ((start + e.offset) / border * border + test_below(5) - 2 - start) % size;
    e.bytes = test_below(8) ? 1 + test_below(4) : test_below(4) ? random_size(14) : size;
    e.bytes = e.bytes < size - e.offset ? e.bytes : size - e.offset;
    return e;
}

static void replace_block(twins *t, size_t block) {
    const size_t seed = test_below(1000), old = t->sizes[block];
    const size_t size = 1 + (test_below(6) ? random_size(18) : test_below(3 * MIB));
    const size_t way = old ? test_below(3) : test_below(2);
    for (size_t side = 0; side < SIDES; side++) {
        char **at = &t->blocks[block][side];
        if (way < 2)
            REQUIRE_OK(um_free(t->arenas[side], *at));
        *at = way == 0   ? filled_block(t->arenas[side], size, seed)
              : way == 1 ? um_calloc(t->arenas[side], size, 1)
                         : um_realloc(t->arenas[side], *at, size);
        REQUIRE(*at);
        if (way == 2 && size > old)
            fill(*at + old, size - old, seed);
    }
    t->sizes[block] = size;
}

static void refill(twins *t) {
    memset(t->blocks, 0, sizeof t->blocks);
    memset(t->sizes, 0, sizeof t->sizes);
    for (size_t block = 0; block < BLOCKS; block++)
        replace_block(t, block);
}

typedef struct writer {
    const twins *t;
    edit e;
} writer;

static void *write_both(void *argument) {
    const writer *w = argument;
    for (size_t side = 0; side < SIDES; side++)
        memset(w->t->blocks[w->e.block][side] + w->e.offset, w->e.value, w->e.bytes);
    return NULL;
}

static void write_on_threads(const twins *t) {
    pthread_t threads[THREADS];
    writer writers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        do
            writers[i] = (writer){t, random_edit(t)};
        while (writers[i].e.block % THREADS != i);
        REQUIRE(pthread_create(&threads[i], NULL, write_both, &writers[i]) == 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static void write_by_system_call(const twins *t, edit e) {
    char text[2 * PAGE];
    int ends[2];
    e.bytes = e.bytes < sizeof text ? e.bytes : sizeof text;
    fill(text, e.bytes, (size_t)e.value);
    REQUIRE(pipe(ends) == 0);
    for (size_t side = 0; side < SIDES; side++)
        REQUIRE(write(ends[1], text, e.bytes) == (ssize_t)e.bytes &&
                read(ends[0], t->blocks[e.block][side] + e.offset, e.bytes) == (ssize_t)e.bytes);
    close(ends[0]);
    close(ends[1]);
}

#define ON_BOTH(t, call)                                                                           \
    for (size_t side = 0; side < SIDES; side++) {                                                  \
        um_arena *arena = (t)->arenas[side];                                                       \
        REQUIRE_OK(call);                                                                          \
    }

static void work_on_host(twins *t) {
    for (size_t count = random_size(5); count > 0; count--) {
        const size_t choice = test_below(40);
        if (choice < 4)
            replace_block(t, test_below(BLOCKS));
        else if (choice < 5)
            ON_BOTH(t, um_arena_trim(arena))
        else if (choice < 7)
            write_on_threads(t);
        else if (choice < 12)
            write_by_system_call(t, random_edit(t));
        else
            write_both(&(writer){t, random_edit(t)});
    }
}

static void work_on_device(const twins *t, um_stream stream) {
    for (size_t count = random_size(4); count > 0; count--) {
        const edit e = random_edit(t);
        const bool by_kernel = e.bytes > 64 || test_below(4);
        char text[64];
        memset(text, e.value, sizeof text);
        for (size_t side = 0; side < SIDES; side++) {
            char *at = t->blocks[e.block][side] + e.offset;
            if (by_kernel)
                device_set(t->arenas[side], at, e.value, e.bytes, stream);
            else
                REQUIRE_OK(um_write(t->arenas[side], at, text, e.bytes, stream));
        }
    }
}

/* It reads through the library, so it compares the side that the arenas are on. */
static void require_equal(const twins *t, um_stream stream) {
    static char seen[SIDES][3 * MIB + 1];
    for (size_t block = 0; block < BLOCKS; block++) {
        ON_BOTH(t, um_read(arena, seen[side], t->blocks[block][side], t->sizes[block], stream))
        REQUIRE(memcmp(seen[0], seen[1], t->sizes[block]) == 0);
    }
}

static void take_step(twins *t) {
    um_stream stream = t->streams[test_below(2)];
    work_on_host(t);
    ON_BOTH(t, um_to_device(arena, stream))
    work_on_device(t, stream);
    if (test_below(4) == 0) { /* a second stream joins, and perhaps a return is taken back */
        if (test_below(2))
            ON_BOTH(t, um_start_to_host(arena, stream))
        require_equal(t, stream);
        stream = t->streams[test_below(2)];
        ON_BOTH(t, um_to_device(arena, stream))
        work_on_device(t, stream);
    }
    require_equal(t, stream);
    if (test_below(16) == 0) {
        ON_BOTH(t, um_arena_reset(arena))
        refill(t);
        return;
    }
    if (test_below(8) == 0)
        ON_BOTH(t, um_arena_trim(arena))
    if (test_below(3) == 0)
        ON_BOTH(t, um_start_to_host(arena, stream))
    ON_BOTH(t, um_to_host(arena, stream))
    require_equal(t, stream);
}

static void no_change_is_ever_missed(void) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        twins t = {.arenas = {test_arena(NULL), CHANGES_ARENA()}};
        t.streams[1] = stream_create(t.arenas[0]);
        test_seed(seed);
        refill(&t);
        for (size_t step = 0; step < STEPS; step++)
            take_step(&t);
        REQUIRE_OK(umi_arena_verify(t.arenas[1]));
        stream_destroy(t.streams[1]);
    }
}

/* What random steps leave out */

/* The host stops and starts rewriting, so tracking does too. */
static void writes_are_seen_in_busy_and_calm_steps(void) {
    um_arena *arena = CHANGES_ARENA();
    const size_t size = 6 * MIB;
    char *block = filled_block(arena, size, 0), *wanted = malloc(size), *seen = malloc(size);
    REQUIRE(wanted && seen);
    fill(wanted, size, 0);
    for (size_t step = 0; step < 40; step++) {
        const size_t stride = step % 10 < 5 ? PAGE * (1 + step / 10) : MIB + PAGE;
        for (size_t at = test_below(stride); at < size; at += stride)
            block[at] = ++wanted[at];
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE(um_read(arena, seen, block, size, NULL) == UM_OK && !memcmp(seen, wanted, size));
        REQUIRE_OK(um_to_host(arena, NULL));
    }
    free(wanted);
    free(seen);
}

static void a_value_that_the_host_restores_is_sent(void) {
    um_arena *arena = CHANGES_ARENA();
    char *block = filled_block(arena, MIB, 1);
    for (int round = 0; round < 3; round++) {
        REQUIRE(um_to_device(arena, NULL) == UM_OK && device_holds(arena, block, MIB, 1, NULL));
        device_set(arena, block + PAGE - 1, 0, 2, NULL);
        REQUIRE(um_to_host(arena, NULL) == UM_OK && all_bytes_are(block + PAGE - 1, 2, 0));
        fill(block + PAGE - 1, 2, PAGE);
    }
}

typedef struct note {
    int *values;
} note;

static void note_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_ARRAY(walk, ((const note *)object)->values, 3);
}

static void clones_and_containers_follow_in_strict_mode(void) {
    um_arena *arena = strict_arena(&(um_arena_options){.direction = UM_DIRECTION_CHANGES});
    int values[3] = {1, 2, 3}, seen = 0;
    note original = {values};
    note *clone = um_clone(arena, &original, 1, sizeof original, note_shape, NULL);
    um_vector *vector = um_vector_create(arena, sizeof(int), 1);
    REQUIRE(clone && vector);
    for (int step = 0; step < 12; step++) {
        values[0] = step;
        REQUIRE_OK(um_clone_push(arena, clone));
        REQUIRE_OK(um_vector_resize(arena, vector, (size_t)1 << (step + 6)));
        int *cloned = clone->values, *last = (int *)vector->data + vector->length - 1;
        *last = step;
        REQUIRE_OK(um_to_device(arena, NULL));
        REQUIRE(um_read(arena, &seen, cloned, sizeof seen, NULL) == UM_OK && seen == step);
        REQUIRE(um_read(arena, &seen, last, sizeof seen, NULL) == UM_OK && seen == step);
        REQUIRE_OK(um_write(arena, cloned + 1, &step, sizeof step, NULL));
        REQUIRE_OK(um_check(clone, 1, sizeof *clone, note_shape, NULL));
        REQUIRE_OK(um_write(arena, cloned + 2, &step, sizeof step, NULL));
        REQUIRE(um_to_host(arena, NULL) == UM_OK && um_clone_pull(arena, clone) == UM_OK);
        REQUIRE(values[1] == step && values[2] == step);
    }
}

static void writes_through_an_export_are_seen(void) {
    um_arena *arena = CHANGES_ARENA();
    unsigned char **matrix = UM_MATRIX(arena, unsigned char, 4, PAGE), *first = matrix[0];
    send_and_return(arena);
    for (int on_device = 0; on_device < 2; on_device++) {
        struct DLManagedTensorVersioned *tensor =
            um_dlpack_export(UM_ROWS(matrix, 4, PAGE), "uint8", NULL);
        REQUIRE(tensor);
        if (on_device)
            device_set(arena, tensor->dl_tensor.data, 9, 4 * PAGE, NULL);
        else
            fill(tensor->dl_tensor.data, 4 * PAGE, 3);
        tensor->deleter(tensor);
        REQUIRE_OK(on_device ? um_to_host(arena, NULL) : um_to_device(arena, NULL));
        REQUIRE(on_device ? all_bytes_are(first, 4 * PAGE, 9)
                          : device_holds(arena, first, 4 * PAGE, 3, NULL));
    }
}

/* With no file descriptor to spare, the system cannot be asked to track anything. */
static void a_refusal_to_track_sends_everything(void) {
    um_arena *earlier = CHANGES_ARENA(), *arena = CHANGES_ARENA();
    char *block = filled_block(arena, MIB, 0);
    struct rlimit before;
    REQUIRE(um_malloc(earlier, 1) && getrlimit(RLIMIT_NOFILE, &before) == 0);
    send_and_return(earlier);
    const uint64_t ignored = stats_of(arena).ignored_hints;
    for (size_t round = 1; round <= 4; round++) {
        const struct rlimit limit = {round < 3 ? 0 : before.rlim_cur, before.rlim_max};
        fill(block, MIB, round);
        REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        const um_status status = um_to_device(arena, NULL);
        REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0 && status == UM_OK);
        REQUIRE(device_holds(arena, block, MIB, round, NULL) && um_to_host(arena, NULL) == UM_OK);
    }
    if (test_kind() == UM_MEMORY_MIRRORED)
        REQUIRE(stats_of(arena).ignored_hints >= ignored + 2 &&
                strstr(stats_of(arena).why_ignored, "userfaultfd"));
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(no_change_is_ever_missed),
                                 TEST(writes_are_seen_in_busy_and_calm_steps),
                                 TEST(a_value_that_the_host_restores_is_sent),
                                 TEST(clones_and_containers_follow_in_strict_mode),
                                 TEST(writes_through_an_export_are_seen),
                                 TEST(a_refusal_to_track_sends_everything)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
