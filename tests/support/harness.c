#include "harness.h"

#include <CUnit/Basic.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, MAX_ARENAS = 256 };

static _Thread_local bool runs_a_test; /* CUnit may be told only by that thread */
static um_memory kind;
static uint64_t random_state;
static um_arena *arenas[MAX_ARENAS];
static size_t arena_count;
static size_t tests_run;
static bool any_failed, any_skipped;

um_memory test_kind(void) {
    return kind;
}

um_arena *test_arena(const um_arena_options *options) {
    um_arena_options complete = options ? *options : (um_arena_options){0};
    complete.size = sizeof complete;
    complete.memory = complete.memory ? complete.memory : kind;
    REQUIRE(arena_count < MAX_ARENAS);
    um_arena *arena = um_arena_create(&complete);
    REQUIRE(arena);
    return arenas[arena_count++] = arena;
}

um_arena *strict_arena(const um_arena_options *options) {
    REQUIRE(setenv("UMNEST_STRICT", "1", 1) == 0);
    um_arena *arena = test_arena(options);
    REQUIRE(unsetenv("UMNEST_STRICT") == 0);
    return arena;
}

void test_skip(const char *why) {
    any_skipped = true;
    printf("(skipped: %s) ", why);
}

void test_seed(uint64_t seed) {
    random_state = seed;
}

uint64_t test_random(void) {
    random_state = random_state * UINT64_C(6364136223846793005) + 1;
    uint64_t mixed = (random_state ^ random_state >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed ^ mixed >> 29;
}

size_t test_below(size_t limit) {
    return limit ? test_random() % limit : 0;
}

void test_count_assertion(void) {
    if (runs_a_test)
        CU_PASS("required");
}

void test_stop(const char *text, const char *file, int line) {
    printf("\n%s:%d: um_error: %s\n", file, line, um_error());
    CU_assertImplementation(CU_FALSE, (unsigned)line, text, file, "", CU_TRUE);
    abort(); /* only outside a test, where CUnit cannot jump back */
}

bool test_failed_with(um_status status, const char *words) {
    return um_error_status() == status && strstr(um_error(), words);
}

static void set_up(void) {
    test_seed(1);
    runs_a_test = true;
}

static void tear_down(void) {
    runs_a_test = false;
    while (arena_count)
        um_arena_destroy(arenas[--arena_count]);
}

static bool is_chosen(const char *name) {
    const char *only = getenv("UMNEST_TEST_ONLY");
    for (const char *other = getenv("UMNEST_TEST_EXCEPT"); other && *other;) {
        size_t length = strcspn(other, ",");
        if (length == strlen(name) && strncmp(other, name, length) == 0)
            return false;
        other += length + (other[length] == ',');
    }
    return !only || strstr(name, only);
}

static int outcome(void) {
    if (any_failed)
        return EXIT_FAILURE;
    return any_skipped || tests_run == 0 ? SKIPPED : EXIT_SUCCESS;
}

static void run(const CU_TestInfo *tests, size_t count) {
    setvbuf(stdout, NULL, _IONBF, 0);
    if (CU_initialize_registry() != CUE_SUCCESS)
        errx(EXIT_FAILURE, "cannot start CUnit");
    CU_pSuite suite =
        CU_add_suite_with_setup_and_teardown(um_memory_name(kind), NULL, NULL, set_up, tear_down);
    for (size_t i = 0; i < count; i++)
        if (is_chosen(tests[i].pName))
            CU_add_test(suite, tests[i].pName, tests[i].pTestFunc);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    any_failed |= CU_basic_run_tests() != CUE_SUCCESS || CU_get_number_of_failure_records() > 0;
    tests_run += CU_get_number_of_tests_run();
    CU_cleanup_registry();
}

static int run_kinds(int argc, char **argv, const CU_TestInfo *tests, size_t count,
                     um_memory last) {
    for (kind = UM_MEMORY_MANAGED; kind <= last; kind++) {
        bool wanted = argc < 2;
        for (int i = 1; i < argc; i++)
            wanted |= strcmp(argv[i], um_memory_name(kind)) == 0;
        if (wanted && um_memory_available(kind, 0) == UM_ERROR_UNAVAILABLE)
            printf("skipped: %s\n", um_error());
        else if (wanted)
            run(tests, count);
    }
    return outcome();
}

int test_every_kind(int argc, char **argv, const CU_TestInfo *tests, size_t count) {
    return run_kinds(argc, argv, tests, count, UM_MEMORY_HOST);
}

int test_gpu_kinds(int argc, char **argv, const CU_TestInfo *tests, size_t count) {
    return run_kinds(argc, argv, tests, count, UM_MEMORY_PINNED);
}

int test_once(const CU_TestInfo *tests, size_t count) {
    run(tests, count);
    return outcome();
}
