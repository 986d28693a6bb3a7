/* umnest::malloc. CUnit may be wrapped too, so nothing is asserted while a thread is redirected. */
#include "arenas.h"
#include "fortified.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <umnest/malloc.h>
#include <wchar.h>

/* NOLINTBEGIN(clang-analyzer-*): sizes of zero and frees that come late are tested on purpose */

static bool is_in(um_arena *arena, const void *pointer) {
    um_arena *owner = NULL;
    return um_owner_(pointer, &owner, NULL) && owner == arena;
}

static void *malloc_in(um_arena *arena, size_t bytes) {
    um_redirect_malloc(arena);
    void *block = malloc(bytes);
    um_redirect_malloc(NULL);
    return block;
}

static void the_whole_family_follows_the_redirection(void) {
    um_arena *arena = test_arena(NULL);
    for (int round = 0; round < 2; round++) {
        um_arena *target = round ? NULL : arena;
        void *aligned = NULL;
        char *printed = NULL;
        um_arena *before = um_redirect_malloc(target);
        bool made = posix_memalign(&aligned, 512, 9) == 0 && asprintf(&printed, "%d", 42) == 2;
        void *blocks[] = {aligned,
                          aligned_alloc(512, 512),
                          memalign(512, 1),
                          valloc(1),
                          pvalloc(1),
                          printed,
                          strdup("42"),
                          strndup("421", 2),
                          fortified_vasprintf("%d", 42),
                          calloc(100, 3),
                          malloc(0),
                          malloc(MIB),
                          realloc(NULL, 7),
                          reallocarray(NULL, 3, 5),
                          wcsdup(L"wide"),
                          realpath("/", NULL),
                          fortified_asprintf(1)};
        REQUIRE(um_redirect_malloc(NULL) == target && !before && made);
        REQUIRE(stats_of(arena).allocations == (target ? COUNT_OF(blocks) : 0));
        REQUIRE(all_bytes_are(blocks[9], 300, 0) && malloc_usable_size(blocks[9]) >= 300);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            REQUIRE(blocks[i] && is_in(arena, blocks[i]) == (target != NULL));
            REQUIRE(i < 5 ? (uintptr_t)blocks[i] % 512 == 0 : i > 8 || !strcmp(blocks[i], "42"));
            free(blocks[i]);
        }
    }
}

static void a_block_stays_with_its_owner(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    char *inside = malloc_in(arena, 100), *outside = malloc(100);
    REQUIRE(inside && outside);
    fill(inside, 100, 1);
    fill(outside, 100, 2);
    inside = realloc(inside, 5000);
    um_redirect_malloc(other);
    inside = realloc(inside, MIB);
    outside = realloc(outside, MIB);
    um_redirect_malloc(NULL);
    REQUIRE(is_in(arena, inside) && holds(inside, 100, 1) && holds(outside, 100, 2));
    REQUIRE(!realloc(inside, 0) && stats_of(arena).allocations + stats_of(other).allocations == 0);
    free(outside);
}

static void lines_are_read_into_the_owners_buffer(void) {
    static char text[3000] = "one\ntwo,";
    memset(text + 8, 'x', sizeof text - 8);
    um_arena *arena = test_arena(NULL);
    FILE *file = fmemopen(text, sizeof text, "r");
    char *line = NULL;
    size_t room = 0;
    REQUIRE(file);
    um_redirect_malloc(arena);
    char *first = fortified_getline(file);
    ssize_t length = getdelim(&line, &room, ',', file);
    um_redirect_malloc(NULL);
    REQUIRE(is_in(arena, first) && !strcmp(first, "one\n") && length == 4 && !strcmp(line, "two,"));
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(getline(&line, &room, file) == -1 && errno == ENOMEM);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE(getline(&line, &room, file) == sizeof text - 8 && strlen(line) == sizeof text - 8);
    REQUIRE(is_in(arena, line) && room > strlen(line) && stats_of(arena).allocations == 2);
    REQUIRE(getline(&line, &room, file) == -1 && feof(file) && fclose(file) == 0);
}

static void a_failure_sets_errno_and_loses_nothing(void) {
    um_arena *arena = ARENA(.limit = 2 * MIB);
    char *kept = filled_block(arena, 100, 1);
    void *aligned = NULL;
    volatile size_t huge = SIZE_MAX / 2;
    int errors[6] = {0};
    um_redirect_malloc(arena);
    errors[0] = (errno = 0, malloc(3 * MIB)) ? 0 : errno;
    errors[1] = (errno = 0, calloc(huge, 4)) ? 0 : errno;
    errors[2] = (errno = 0, reallocarray(NULL, huge, 4)) ? 0 : errno;
    errors[3] = posix_memalign(&aligned, 64, 3 * MIB);
    errors[4] = posix_memalign(&aligned, 48, 1);
    char *moved = (errno = 0, realloc(kept, 3 * MIB));
    errors[5] = errno;
    um_redirect_malloc(NULL);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        REQUIRE(errors[i] == (i == 4 ? EINVAL : ENOMEM));
    REQUIRE(!moved && !aligned && test_failed_with(UM_ERROR_MEMORY, "limit"));
    REQUIRE(stats_of(arena).live_bytes == 100);
}

static void a_free_on_the_device_waits_for_the_return(void) {
    um_arena *arena = test_arena(NULL);
    char *small = malloc_in(arena, 100), *large = malloc_in(arena, MIB);
    REQUIRE(small && large);
    fill(large, MIB, 1);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE(!malloc_in(arena, 1) && errno == ENOMEM && um_error_status() == UM_ERROR_ON_DEVICE);
    REQUIRE(device_holds(arena, large, MIB, 1, NULL));
    free(small);
    free(large);
    REQUIRE(stats_of(arena).allocations == 2 && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(stats_of(arena).allocations == 0 && umi_arena_verify(arena) == UM_OK);
}

static void blocks_of_a_destroyed_arena_may_still_be_freed(void) {
    um_arena *arena = um_arena_create(&(um_arena_options){.memory = test_kind()});
    char *freed = malloc_in(arena, 100), *resized = malloc_in(arena, 100);
    um_redirect_malloc(arena);
    um_arena_destroy(arena);
    REQUIRE(!um_redirect_malloc(NULL) && freed && resized);
    free(freed);
    REQUIRE(!realloc(resized, 200) && errno == ENOMEM);
    /* The C library may be given the same addresses. */
    char *large = malloc(2 * MIB);
    um_arena *owner = NULL;
    REQUIRE(large && !um_owner_(large, &owner, NULL));
    free(large);
}

enum { HANDED_OVER = 1000 };

static void *free_all_and_allocate(void *blocks) {
    for (size_t i = 0; i < HANDED_OVER; i++)
        free(realloc(((void **)blocks)[i], 2 * i + 1));
    return malloc(1);
}

static void other_threads_free_but_are_not_redirected(void) {
    um_arena *arena = test_arena(NULL);
    static void *blocks[HANDED_OVER];
    void *theirs = NULL;
    pthread_t thread;
    for (size_t i = 0; i < HANDED_OVER; i++)
        blocks[i] = malloc_in(i % 2 ? arena : NULL, i + 1);
    REQUIRE(pthread_create(&thread, NULL, free_all_and_allocate, blocks) == 0);
    um_redirect_malloc(arena);
    for (size_t i = 0; i < HANDED_OVER; i++)
        free(malloc(i + 1));
    um_redirect_malloc(NULL);
    REQUIRE(pthread_join(thread, &theirs) == 0 && theirs && !is_in(arena, theirs));
    REQUIRE(stats_of(arena).allocations == 0 && umi_arena_verify(arena) == UM_OK);
    free(theirs);
}

static void text_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_STRING(walk, *(const char *const *)object);
}

static void the_librarys_own_memory_stays_out(void) {
    um_arena *target = test_arena(NULL);
    const char *text = "text";
    um_redirect_malloc(target);
    um_arena *arena = um_arena_create(&(um_arena_options){.memory = test_kind()});
    bool worked = um_clone(arena, &text, 1, sizeof text, text_shape, NULL) &&
                  um_map_create(arena, 4, 4, 10) && UM_MATRIX(arena, int, 3, 3) &&
                  um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK;
    um_redirect_malloc(NULL);
    um_arena_destroy(arena);
    REQUIRE(worked && stats_of(target).slabs == 0);
}

static void a_check_names_what_stayed_outside(void) {
    um_arena *arena = test_arena(NULL);
    const char **root = malloc_in(arena, sizeof *root);
    REQUIRE(root);
    *root = "a literal";
    REQUIRE_FAILS(um_check(root, 1, sizeof *root, text_shape, NULL), UM_ERROR_POINTER,
                  "host memory");
}

/* NOLINTEND(clang-analyzer-*) */

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(the_whole_family_follows_the_redirection),
                                 TEST(a_block_stays_with_its_owner),
                                 TEST(lines_are_read_into_the_owners_buffer),
                                 TEST(a_failure_sets_errno_and_loses_nothing),
                                 TEST(a_free_on_the_device_waits_for_the_return),
                                 TEST(blocks_of_a_destroyed_arena_may_still_be_freed),
                                 TEST(other_threads_free_but_are_not_redirected),
                                 TEST(the_librarys_own_memory_stays_out),
                                 TEST(a_check_names_what_stayed_outside)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
