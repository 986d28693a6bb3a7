/* OMP_NUM_THREADS limits the threads of every step of a clone. The linker wraps pthread_create. */
#include "structures.h"

#include <pthread.h>
#include <stdatomic.h>
#include <umnest/image.h>

typedef int thread_maker(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                         void *argument);
thread_maker real_create __asm__("__real_pthread_create");
thread_maker counted_create __asm__("__wrap_pthread_create");

static atomic_size_t started;

int counted_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    started++;
    return real_create(thread, attributes, run, argument);
}

static size_t threads_started_within(const char *limit, ragged *r) {
    um_arena *arena = test_arena(&(um_arena_options){.memory = UM_MEMORY_HOST});
    void *image = NULL;
    size_t bytes = 0;
    REQUIRE(setenv("OMP_NUM_THREADS", limit, 1) == 0);
    started = 0;
    ragged *clone = checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && um_clone_push(arena, clone) == UM_OK);
    REQUIRE_OK(um_pack(&image, &bytes, r, 1, sizeof *r, ragged_shape, NULL));
    REQUIRE(um_unpack(arena, image, bytes, NULL, sizeof *r, ragged_shape, NULL));
    free(image);
    return started;
}

static void a_limit_of_one_starts_no_thread(void) {
    enum { ROWS = 300000, LONGEST = 8000000 };
    ragged *r = make_ragged(ROWS);
    r->rows[5] = ordinary(LONGEST, sizeof(float));
    r->lengths[5] = LONGEST;
    REQUIRE(threads_started_within("1", r) == 0);
    if (threads_started_within("2", r) == 0)
        test_skip("this process may use only one CPU");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_limit_of_one_starts_no_thread)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
