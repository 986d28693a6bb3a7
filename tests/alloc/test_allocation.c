/* The allocation calls, their refusals, and a long random run against a model. */
#include "arenas.h"

static void blocks_are_aligned_and_apart(void) {
    um_arena *arena = test_arena(NULL);
    const size_t sizes[] = {0, 0, 1, 15, 16, 17, 257, 4096, 16368, 16384, 16385, 2 * MIB, 5 * MIB};
    void *blocks[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        blocks[i] = filled_block(arena, sizes[i], i);
    REQUIRE(blocks[0] != blocks[1]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        REQUIRE((uintptr_t)blocks[i] % 16 == 0 && holds(blocks[i], sizes[i], i));
        REQUIRE_OK(um_free(arena, blocks[i]));
    }
    REQUIRE_OK(um_free(arena, NULL));
    REQUIRE(stats_of(arena).allocations == 0 && stats_of(arena).live_bytes == 0);
}

static void every_alignment_is_met(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t alignment = 1; alignment <= 4 * MIB; alignment *= 2)
        for (size_t i = 0; i < 4; i++) {
            void *block = um_aligned_alloc(arena, alignment, i * 700);
            REQUIRE(block && (uintptr_t)block % alignment == 0);
            fill(block, i * 700, i);
        }
    REQUIRE_NULL(um_aligned_alloc(arena, 0, 8), UM_ERROR_ARGUMENT, "power of two");
    REQUIRE_NULL(um_aligned_alloc(arena, 48, 8), UM_ERROR_ARGUMENT, "power of two");
}

static void calloc_zeroes_reused_memory(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t count = 1; count < 100000; count *= 17) {
        REQUIRE_OK(um_free(arena, filled_block(arena, count * 128, 1)));
        void *block = um_calloc(arena, count, 128);
        REQUIRE(block && (uintptr_t)block % 128 == 0 && all_bytes_are(block, count * 128, 0));
    }
    REQUIRE(um_calloc(arena, 0, 8) && um_calloc(arena, 8, 0));
}

static void realloc_keeps_contents(void) {
    um_arena *arena = test_arena(NULL);
    const size_t sizes[] = {10, 12, 5000, 20000, 30000, 3 * MIB, 70000, 9 * MIB, 3, 0, 40};
    void *block = NULL;
    for (size_t i = 0, old = 0; i < COUNT_OF(sizes); old = sizes[i++]) {
        block = um_realloc(arena, block, sizes[i]);
        REQUIRE(block && holds(block, old < sizes[i] ? old : sizes[i], i));
        fill(block, sizes[i], i + 1);
        REQUIRE(stats_of(arena).allocations == 1 && stats_of(arena).live_bytes == sizes[i]);
    }
}

static void impossible_sizes_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    void *kept = filled_block(arena, 100, 1);
    REQUIRE_NULL(um_malloc(arena, (size_t)-1), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(um_malloc(arena, PTRDIFF_MAX), UM_ERROR_ARGUMENT, "overflows");
    REQUIRE_NULL(um_calloc(arena, (size_t)-4, 0), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(um_calloc(arena, (size_t)1 << 32, (size_t)1 << 32), UM_ERROR_ARGUMENT, "overflow");
    REQUIRE_NULL(um_aligned_alloc(arena, 4096, (size_t)-9), UM_ERROR_ARGUMENT, "negative");
    REQUIRE_NULL(um_realloc(arena, kept, (size_t)-8), UM_ERROR_ARGUMENT, "negative");
    /* The library refuses this one itself: it never reaches the GPU. */
    REQUIRE_NULL(um_realloc(arena, kept, (size_t)1 << 46), UM_ERROR_MEMORY, "bytes");
    REQUIRE(holds(kept, 100, 1) && stats_of(arena).live_bytes == 100);
}

static void a_null_arena_is_refused(void) {
    char byte = 0;
    um_arena_stats stats = {.size = sizeof stats};
    const char *words = "arena is NULL";
    REQUIRE_NULL(um_malloc(NULL, 1), UM_ERROR_ARGUMENT, words);
    REQUIRE_NULL(um_calloc(NULL, 1, 1), UM_ERROR_ARGUMENT, words);
    REQUIRE_NULL(um_realloc(NULL, &byte, 1), UM_ERROR_ARGUMENT, words);
    REQUIRE_NULL(UM_MATRIX(NULL, int, 1, 1), UM_ERROR_ARGUMENT, words);
    REQUIRE_NULL(UM_RAGGED(NULL, int, 0, NULL), UM_ERROR_ARGUMENT, words);
    REQUIRE_FAILS(um_free(NULL, &byte), UM_ERROR_ARGUMENT, words);
    REQUIRE_FAILS(um_to_device(NULL, NULL), UM_ERROR_ARGUMENT, words);
    REQUIRE_FAILS(um_to_host(NULL, NULL), UM_ERROR_ARGUMENT, words);
    REQUIRE_FAILS(um_arena_reset(NULL), UM_ERROR_ARGUMENT, words);
    REQUIRE_FAILS(um_arena_get_stats(NULL, &stats), UM_ERROR_ARGUMENT, words);
    REQUIRE(um_arena_memory(NULL) == UM_MEMORY_DEFAULT && um_arena_device(NULL) == -1);
    um_arena_destroy(NULL);
}

static void wrong_frees_leave_the_data_whole(void) {
    um_arena *arena = test_arena(NULL), *other = ARENA(.name = "other");
    for (size_t bytes = 48; bytes < MIB; bytes *= 1000) {
        char *kept = filled_block(arena, bytes, 1), *freed = filled_block(arena, bytes, 2);
        char *foreign = filled_block(other, bytes, 3);
        REQUIRE_OK(um_free(arena, freed));
        size_t allocations = stats_of(arena).allocations;
        REQUIRE_FAILS(um_free(arena, freed), UM_ERROR_POINTER, "freed already");
        REQUIRE_NULL(um_realloc(arena, freed, 1), UM_ERROR_POINTER, "freed already");
        REQUIRE_FAILS(um_free(arena, kept + 16), UM_ERROR_POINTER, "16 bytes inside");
        REQUIRE_FAILS(um_free(arena, foreign), UM_ERROR_POINTER, "another arena, \"other\"");
        REQUIRE_FAILS(um_free(arena, &bytes), UM_ERROR_POINTER, "did not come from");
        REQUIRE(holds(kept, bytes, 1) && holds(foreign, bytes, 3));
        REQUIRE(stats_of(arena).allocations == allocations);
    }
}

static void wrong_options_are_refused(void) {
    const struct {
        um_arena_options options;
        const char *words;
    } cases[] = {{{.size = 3}, "options.size"},
                 {{.memory = (um_memory)9}, "um_memory"},
                 {{.direction = (um_direction)7}, "um_direction"},
                 {{.device = {UM_PLACE_NUMA, 0}}, "names no GPU"},
                 {{.device = {UM_PLACE_GPU, -1}}, "names no GPU"},
                 {{.limit = 1000}, "less than one slab"},
                 {{.limit = (size_t)-5}, "negative"},
                 {{.reserve = (size_t)-5}, "negative"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REQUIRE_NULL(um_arena_create(&cases[i].options), UM_ERROR_ARGUMENT, cases[i].words);
}

static void options_may_be_short_but_not_long(void) {
    um_arena_options options = {
        .size = offsetof(um_arena_options, device), .memory = test_kind(), .limit = 1};
    um_arena *arena = um_arena_create(&options);
    REQUIRE(um_arena_memory(arena) == test_kind());
    REQUIRE((um_arena_device(arena) < 0) == (test_kind() == UM_MEMORY_HOST));
    um_arena_destroy(arena);
    options.size = sizeof options + 8;
    REQUIRE_NULL(um_arena_create(&options), UM_ERROR_ARGUMENT, "sizeof(um_arena_options)");
}

typedef struct model {
    void *handle, *data; /* they differ for a matrix */
    size_t bytes, seed, table_bytes;
} model;

static model new_model(um_arena *arena, size_t bytes) {
    size_t choice = test_below(4), rows = 1 + random_size(12);
    if (choice == 0) {
        char **table = UM_MATRIX(arena, char, rows, bytes / rows);
        REQUIRE(table && all_bytes_are(table[0], bytes / rows * rows, 0));
        return (model){table, table[0], bytes / rows * rows, 0, rows * sizeof *table};
    }
    void *block = choice == 1 ? um_aligned_alloc(arena, (size_t)1 << test_below(18), bytes)
                              : um_malloc(arena, bytes);
    return (model){block, block, bytes, 0, 0};
}

static void change(um_arena *arena, model *m) {
    size_t bytes = random_size(18);
    REQUIRE(holds(m->data, m->bytes, m->seed));
    if (m->handle && !m->table_bytes && test_below(2)) {
        m->handle = m->data = um_realloc(arena, m->handle, bytes);
        REQUIRE(m->data && holds(m->data, bytes < m->bytes ? bytes : m->bytes, m->seed));
        m->bytes = bytes;
    } else {
        REQUIRE_OK(um_free(arena, m->handle));
        *m = new_model(arena, bytes);
    }
    REQUIRE(m->handle);
    m->seed = test_below(1000);
    fill(m->data, m->bytes, m->seed);
}

static void random_calls_match_a_model(void) {
    um_arena *arena = test_arena(NULL);
    model models[400] = {0};
    for (int round = 0; round < 12; round++) {
        for (int step = 0; step < 1500; step++)
            change(arena, &models[test_below(COUNT_OF(models))]);
        REQUIRE_OK(um_to_device(arena, NULL));
        size_t live_bytes = 0;
        for (const model *m = models; m < models + COUNT_OF(models); m++) {
            live_bytes += m->bytes + m->table_bytes;
            REQUIRE(!m->bytes || device_holds(arena, m->data, m->bytes, m->seed, NULL));
        }
        REQUIRE_OK(um_to_host(arena, NULL));
        REQUIRE(stats_of(arena).live_bytes == live_bytes);
        REQUIRE_OK(umi_arena_verify(arena));
        if (round % 5 == 4) {
            REQUIRE_OK(um_arena_reset(arena));
            memset(models, 0, sizeof models);
        }
    }
}

/* A thread that makes this many calls alone takes a shorter way for later ones. */
static void work_alone(um_arena *arena) {
    for (int i = 0; i < 3000; i++)
        REQUIRE_OK(um_free(arena, filled_block(arena, 48, 0)));
}

static void a_thread_that_works_alone_gets_every_error(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    work_alone(arena);
    char *block = filled_block(arena, 48, 1), *freed = filled_block(arena, 48, 2);
    char **matrix = UM_MATRIX(arena, char, 2, 24);
    REQUIRE(matrix && um_free(arena, freed) == UM_OK);
    REQUIRE_FAILS(um_free(arena, freed), UM_ERROR_POINTER, "freed already");
    REQUIRE_FAILS(um_free(arena, block + 60 * KIB), UM_ERROR_POINTER, "freed already");
    REQUIRE_FAILS(um_free(arena, block + 16), UM_ERROR_POINTER, "16 bytes inside");
    REQUIRE_FAILS(um_free(arena, matrix[0]), UM_ERROR_POINTER, "row table");
    REQUIRE_FAILS(um_free(arena, &block), UM_ERROR_POINTER, "did not come");
    REQUIRE_FAILS(um_free(arena, filled_block(other, 48, 0)), UM_ERROR_POINTER, "another arena");
    REQUIRE(stats_of(arena).allocations == 3 && umi_arena_verify(arena) == UM_OK);

    work_alone(arena);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_NULL(um_malloc(arena, 48), UM_ERROR_ON_DEVICE, "");
    REQUIRE_FAILS(um_free(arena, block), UM_ERROR_ON_DEVICE, "");
    REQUIRE(um_to_host(arena, NULL) == UM_OK && holds(block, 48, 1));

    work_alone(arena);
    REQUIRE(um_arena_reset(arena) == UM_OK && um_arena_trim(arena) == UM_OK);
    REQUIRE(um_free(arena, block) == UM_ERROR_POINTER && stats_of(arena).allocations == 0);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(blocks_are_aligned_and_apart),
                                 TEST(every_alignment_is_met),
                                 TEST(calloc_zeroes_reused_memory),
                                 TEST(realloc_keeps_contents),
                                 TEST(impossible_sizes_are_refused),
                                 TEST(a_null_arena_is_refused),
                                 TEST(wrong_frees_leave_the_data_whole),
                                 TEST(wrong_options_are_refused),
                                 TEST(options_may_be_short_but_not_long),
                                 TEST(random_calls_match_a_model),
                                 TEST(a_thread_that_works_alone_gets_every_error)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
