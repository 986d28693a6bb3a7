/* Runs one list of CUnit tests on every memory kind that the machine offers. */
#ifndef UMNEST_TESTS_HARNESS_H
#define UMNEST_TESTS_HARNESS_H

#include <CUnit/CUnit.h>
#include <umnest/umnest.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TEST(function)                                                                             \
    { #function, function }
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The arguments name kinds; none means all. Returns main's result: 1 if a test failed, or else 77
 * if one was skipped or none ran. UMNEST_TEST_ONLY picks the tests whose names contain it, and
 * UMNEST_TEST_EXCEPT lists, with commas, the names of tests to leave out. */
int test_every_kind(int argc, char **argv, const CU_TestInfo *tests, size_t count);

/* The same for tests that launch kernels of their own, which the host kind cannot serve. */
int test_gpu_kinds(int argc, char **argv, const CU_TestInfo *tests, size_t count);

/* For tests that choose their own kinds. */
int test_once(const CU_TestInfo *tests, size_t count);

um_memory test_kind(void);

/* An arena of the kind under test, destroyed when the test ends. `options` may be NULL. */
um_arena *test_arena(const um_arena_options *options);
/* The same, made in strict mode. */
um_arena *strict_arena(const um_arena_options *options);

/* Says that the rest of this test is skipped; the caller returns. Name the test under MAY_SKIP in
 * CMake, or CTest reports its whole suite as skipped. */
void test_skip(const char *why);

/* Each test starts from the same seed. */
void test_seed(uint64_t seed);
uint64_t test_random(void);
size_t test_below(size_t limit);

/* These end the test if they fail, and print um_error. */
void test_count_assertion(void);
__attribute__((noreturn)) void test_stop(const char *text, const char *file, int line);
#define REQUIRE(condition)                                                                         \
    ((condition) ? test_count_assertion() : test_stop(#condition, __FILE__, __LINE__))
#define REQUIRE_OK(call) REQUIRE((call) == UM_OK)

/* The latest failure has this status, and these words in its message. */
bool test_failed_with(um_status status, const char *words);
#define REQUIRE_FAILS(call, status, words)                                                         \
    REQUIRE((call) == (status) && test_failed_with(status, words))
#define REQUIRE_NULL(call, status, words) REQUIRE((call) == NULL && test_failed_with(status, words))

#ifdef __cplusplus
}
#endif

/* The library's own: walks an arena's bookkeeping, and names the first rule that it breaks. */
UM_API um_status umi_arena_verify(um_arena *arena);

#endif
