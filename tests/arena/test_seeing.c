/* What an arena shows of itself: its audit, descriptions of addresses, and UMNEST_STATS. */
#include "arenas.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *errors;
static int real_errors;
static char said[2048];

static void start_listening(void) {
    REQUIRE((errors = tmpfile()) && (real_errors = dup(STDERR_FILENO)) >= 0);
    dup2(fileno(errors), STDERR_FILENO);
}

static void stop_listening(void) {
    dup2(real_errors, STDERR_FILENO);
    close(real_errors);
    rewind(errors);
    said[fread(said, 1, sizeof said - 1, errors)] = '\0';
    fclose(errors);
}

static um_arena *arena_with(const char *variable, const char *value, um_direction direction) {
    setenv(variable, value, 1);
    um_arena *arena = um_arena_create(
        &(um_arena_options){.name = "mesh", .memory = test_kind(), .direction = direction});
    unsetenv(variable);
    return arena;
}

static void word_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_STRING(walk, *(char *const *)object);
}

static void the_librarys_own_structures_and_numbers_pass(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    const char *word = "word";
    REQUIRE_OK(um_arena_audit(arena));
    REQUIRE(UM_MATRIX(arena, float, 3, 4) && um_vector_create(arena, 4, 4));
    REQUIRE(um_lists_create(arena, 4, 5, 4) && um_map_create(arena, 8, 8, 4));
    REQUIRE(um_heap_create(arena, 100) && um_clone(arena, &word, 1, sizeof word, word_shape, NULL));
    uintptr_t *words = um_calloc(arena, 1000, sizeof *words);
    for (size_t i = 0; i < 999; i++)
        words[i] = i % 2 ? i : test_random();
    words[999] = (uintptr_t)um_malloc(other, 8);
    REQUIRE_OK(um_arena_audit(arena));
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_arena_audit(arena), UM_ERROR_POINTER, "an arena that was left on the host");
    REQUIRE(um_to_device(other, NULL) == UM_OK && um_arena_audit(arena) == UM_OK);
    REQUIRE(stats_of(arena).on_device && stats_of(other).on_device);
    REQUIRE_FAILS(um_arena_audit(NULL), UM_ERROR_ARGUMENT, "arena is NULL");
}

static void an_audit_gives_the_first_address_and_their_number(void) {
    um_arena *arena = ARENA(.name = "mesh");
    const void **table = um_calloc(arena, 5, sizeof *table);
    void *row = malloc(8);
    table[1] = row;
    table[2] = "literal";
    table[4] = &arena;
    const um_status status = um_arena_audit(arena);
    free(row);
    REQUIRE_FAILS(status, UM_ERROR_POINTER, "arena \"mesh\" holds 3 addresses");
    REQUIRE(strstr(um_error(), "byte 8 of a plain allocation (40 bytes"));
    REQUIRE(strstr(um_error(), "ordinary host memory"));
    table[1] = table[2] = NULL;
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_arena_audit(arena), UM_ERROR_POINTER, "1 address that");
    REQUIRE(stats_of(arena).on_device && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(um_free(arena, table) == UM_OK && um_arena_audit(arena) == UM_OK);
}

static void an_audit_knows_other_arenas_and_what_a_move_zeroes(void) {
    um_arena *arena = test_arena(NULL), *output = ARENA(.direction = UM_DIRECTION_OUTPUT);
    void **cell = um_malloc(arena, sizeof *cell), **zeroed = um_malloc(output, sizeof *zeroed);
    um_arena *host = um_arena_create(&(um_arena_options){.memory = UM_MEMORY_HOST});
    *zeroed = &arena;
    REQUIRE((*cell = um_malloc(host, 8)) && um_arena_audit(output) == UM_OK);
    if (test_kind() == UM_MEMORY_HOST)
        REQUIRE_OK(um_arena_audit(arena));
    else
        REQUIRE_FAILS(um_arena_audit(arena), UM_ERROR_POINTER, "whose kind is host");
    um_arena_destroy(host);
    REQUIRE_FAILS(um_arena_audit(arena), UM_ERROR_POINTER, "an arena has given back");
}

static void only_strict_mode_audits_and_only_the_first_move(void) {
    for (int strict = 1; strict >= 0; strict--) {
        um_arena *arena = arena_with("UMNEST_STRICT", strict ? "1" : "0", UM_DIRECTION_CHANGES);
        void **cell = um_malloc(arena, sizeof *cell);
        REQUIRE(cell && !um_malloc(NULL, 0));
        *cell = &arena;
        for (int move = 0; move < 2; move++) {
            start_listening();
            const bool moved = !um_to_device(arena, NULL) && !um_to_host(arena, NULL);
            stop_listening();
            REQUIRE(moved && test_failed_with(UM_ERROR_ARGUMENT, "arena is NULL"));
            REQUIRE(strict && !move ? strstr(said, "umnest: arena \"mesh\" holds 1 address") == said
                                    : !*said);
        }
        um_arena_destroy(arena);
    }
}

static void any_address_has_a_sentence(void) {
    um_arena *arena = ARENA(.name = "mesh");
    char *block = um_malloc(arena, 100), *freed = um_malloc(arena, 100);
    float **matrix = UM_MATRIX(arena, float, 2, 2), *second = matrix[1];
    REQUIRE(um_free(arena, freed) == UM_OK && !um_malloc(NULL, 0));
    REQUIRE(strstr(um_describe(block + 40), "is byte 40 of a plain allocation (100 bytes"));
    REQUIRE(strstr(um_describe(block), um_memory_name(test_kind())));
    REQUIRE(strstr(um_describe(block), "arena \"mesh\", which is on the host"));
    REQUIRE(strstr(um_describe(block + 100), "past the end"));
    REQUIRE(strstr(um_describe(freed), "freed") && strstr(um_describe(NULL), "NULL"));
    REQUIRE(strstr(um_describe(&arena), "in no arena"));
    errno = EDOM;
    REQUIRE(strstr(um_describe((void *)8), "wild") && errno == EDOM);
    REQUIRE(strstr(um_describe((void *)UINTPTR_MAX), "wild"));
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(strstr(um_describe(second), "byte 8 of the elements of an array"));
    REQUIRE(strstr(um_describe(matrix), "a matrix") &&
            strstr(um_describe(matrix), "on the device"));
    REQUIRE(um_arena_reset(arena) == UM_OK && um_arena_trim(arena) == UM_OK);
    REQUIRE(strstr(um_describe(block), "trimmed or destroyed"));
    REQUIRE(test_failed_with(UM_ERROR_ARGUMENT, "arena is NULL"));
    REQUIRE(strstr(um_describe(um_malloc(ARENA(.name = "one line\n"), 1)), "\"one line?\""));
}

static void require_line(um_direction direction, const char *out, const char *back) {
    const bool copies = test_kind() != UM_MEMORY_PINNED;
    char words[80];
    um_arena *arena = arena_with("UMNEST_STATS", "1", direction);
    REQUIRE(um_free(arena, um_malloc(arena, 3 * MIB / 2)) == UM_OK && um_calloc(arena, MIB, 1));
    for (int step = 0; step < 3; step++)
        REQUIRE(!um_to_device(arena, NULL) && !um_to_device(arena, NULL) &&
                !um_to_host(arena, NULL));
    start_listening();
    um_arena_destroy(arena);
    stop_listening();
    snprintf(words, sizeof words, "umnest: arena \"mesh\" (%s): peak 1.5 MiB;",
             um_memory_name(test_kind()));
    REQUIRE(strstr(said, words) == said && strchr(said, '\n') == said + strlen(said) - 1);
    snprintf(words, sizeof words, "to the device 3 (%s, ", copies ? out : "0 B");
    REQUIRE(strstr(said, words));
    snprintf(words, sizeof words, "to the host 3 (%s, ", copies ? back : "0 B");
    REQUIRE(strstr(said, words) && strstr(said, " ms)"));
}

static void statistics_are_printed_at_an_arenas_end(void) {
    require_line(UM_DIRECTION_BOTH, "3.0 MiB", "3.0 MiB");
    require_line(UM_DIRECTION_INPUT, "3.0 MiB", "0 B");
    require_line(UM_DIRECTION_OUTPUT, "0 B", "3.0 MiB");
    start_listening();
    um_arena_destroy(arena_with("UMNEST_STATS", "0", UM_DIRECTION_BOTH));
    um_arena_destroy(arena_with("UMNEST_STATS", "1", (um_direction)9));
    stop_listening();
    REQUIRE(!*said);
    REQUIRE_NULL(arena_with("UMNEST_STATS", "yes", UM_DIRECTION_BOTH), UM_ERROR_ARGUMENT,
                 "UMNEST_STATS is \"yes\"");
}

/* CUDA does not survive a fork, so the arena is made by a new run of this program. */
static void statistics_are_printed_at_exit_too(void) {
    int status = -1;
    start_listening();
    const pid_t child = fork();
    if (child == 0) {
        execl("/proc/self/exe", "seeing", "--leave", um_memory_name(test_kind()), (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    waitpid(child, &status, 0);
    stop_listening();
    REQUIRE(status == 0 && strstr(said, "peak 100 B; moves to the device 0"));
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--leave") == 0) {
        setenv("UMNEST_MEMORY", argv[2], 1);
        setenv("UMNEST_STATS", "1", 1);
        return um_malloc(um_arena_create(NULL), 100) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    const CU_TestInfo tests[] = {TEST(the_librarys_own_structures_and_numbers_pass),
                                 TEST(an_audit_gives_the_first_address_and_their_number),
                                 TEST(an_audit_knows_other_arenas_and_what_a_move_zeroes),
                                 TEST(only_strict_mode_audits_and_only_the_first_move),
                                 TEST(any_address_has_a_sentence),
                                 TEST(statistics_are_printed_at_an_arenas_end),
                                 TEST(statistics_are_printed_at_exit_too)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
