/* Holds the sort against its CPU version. On the host kind that is the same code, on rows at other
 * addresses, so the cases there are few and small. */
#include "cases.h"

#include <pthread.h>
#include <umnest/detail/layout.h>

#ifdef WITH_STREAMS
#include <cuda_runtime_api.h>
#endif

static bool on_gpu(void) {
    return test_kind() != UM_MEMORY_HOST;
}

static void check(sort_case sort) {
    REQUIRE_OK(start_sort(&sort.tested, NULL));
    require_sorted(&sort, NULL);
}

static void random_rows_in_every_view(void) {
    for (size_t i = random_cases(on_gpu() ? 150 : 30); i > 0; i--)
        check(random_case(random_lengths((size_t)100 << test_below(on_gpu() ? 13 : 8))));
}

static void try_every_method(um_type type, id_style style) {
    check(make_case(type, style, OFFSETS32, even_lengths(300, 3)));
    check(make_case(type, style, OFFSETS32, lengths_of_every_size()));
}

static void a_little_of_every_method_on_keys(void) {
    try_every_method(UM_TYPE_FLOAT, NO_IDS);
}

static void a_little_of_every_method_with_ids(void) {
    try_every_method(UM_TYPE_DOUBLE, FLAT_IDS);
}

/* Each size of item has its own largest share for a thread, and teams double from there. */
static void lengths_at_the_edges_of_every_method(void) {
    const struct {
        um_type type;
        id_style style;
        size_t share;
    } kinds[] = {{UM_TYPE_FLOAT, NO_IDS, 33},
                 {UM_TYPE_INT64, NO_IDS, 21},
                 {UM_TYPE_INT32, FLAT_IDS, 17},
                 {UM_TYPE_DOUBLE, TABLE_IDS, 11}};
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        size_t lengths[128], count = 0;
        for (size_t length = 0; length < 70; length++)
            lengths[count++] = length;
        for (size_t team = 2; team <= (on_gpu() ? 2048 : 64); team *= 2) {
            lengths[count++] = team * kinds[k].share;
            lengths[count++] = team * kinds[k].share + 1;
            lengths[count++] = team * kinds[k].share - test_below(team * kinds[k].share / 2);
        }
        check(make_case(kinds[k].type, kinds[k].style, OFFSETS32,
                        (row_lengths){count, lengths, false}));
        for (size_t i = test_below(4); i < count; i += 4) {
            const row_lengths even = even_lengths(lengths[i] < 300 ? 70 : 2, lengths[i]);
            check(make_case(kinds[k].type, kinds[k].style, random_layout(even), even));
        }
    }
}

/* A warp takes tiny rows as one stretch only if there are enough to give each warp dozens. The odd
 * longer row ends a stretch early. */
static void many_tiny_rows_end_to_end(void) {
    enum { MOST_ROWS = 300000 };
    static size_t lengths[MOST_ROWS];
    for (size_t i = 0; i < 2 * COUNT_OF(numeric_types); i++) {
        const size_t count = (on_gpu() ? MOST_ROWS : 1000) - test_below(100);
        const size_t longest = 2 + test_below(16);
        for (size_t row = 0; row < count; row++)
            lengths[row] = test_below(test_below(1000) ? longest + 1 : 40);
        check(
            make_case(numeric_types[i / 2], i % 2 ? NO_IDS : (id_style)(TABLE_IDS + test_below(2)),
                      test_below(2) ? OFFSETS32 : OFFSETS64, (row_lengths){count, lengths, false}));
    }
}

/* The host checks a sample of the offsets, and cannot see them at all once they are on the GPU. */
static void falling_offsets_touch_nothing_outside_the_values(void) {
    enum { ROWS = 24 };
    for (size_t i = random_cases(8); i > 0; i--) {
        const size_t width = on_gpu() ? (size_t)8 << test_below(12) : 50;
        const sort_case sort = make_case(numeric_types[test_below(4)], i % 2 ? NO_IDS : FLAT_IDS,
                                         OFFSETS32, even_lengths(ROWS, width));
        int32_t *offsets = (int32_t *)sort.tested.keys.view.lengths;
        for (size_t row = 1; row < ROWS; row++)
            offsets[row] = test_below(8) ? offsets[0] + (int32_t)test_below(ROWS * width) : -1;
        REQUIRE_OK(um_to_device(sort.tested.arena, NULL));
        const um_status status = start_sort(&sort.tested, NULL);
        REQUIRE(status == UM_OK || (!on_gpu() && test_failed_with(status, "offsets")));
        require_only_guards_intact(&sort);
    }
    check(random_case(even_lengths(2, on_gpu() ? 40000 : 400))); /* they left nothing behind */
}

enum { THREADS = 4, SORTS_PER_THREAD = 3 };

typedef struct worker {
    pthread_t thread;
    um_stream stream;
    sort_case sorts[SORTS_PER_THREAD];
    size_t failures;
} worker;

static void *start_sorts(void *argument) {
    worker *self = argument;
    for (size_t i = 0; i < SORTS_PER_THREAD; i++)
        self->failures += start_sort(&self->sorts[i].tested, self->stream) != UM_OK;
    return NULL;
}

static void threads_sort_at_once_on_streams_of_their_own(void) {
    worker workers[THREADS] = {0};
    for (worker *w = workers; w < workers + THREADS; w++) {
        for (size_t i = 0; i < SORTS_PER_THREAD; i++)
            w->sorts[i] = random_case(!on_gpu() ? random_lengths(3000)
                                      : i % 2   ? even_lengths(3, 35000 + test_below(50000))
                                                : random_lengths(200000));
#ifdef WITH_STREAMS
        REQUIRE(!on_gpu() ||
                cudaStreamCreateWithFlags(&w->stream, cudaStreamNonBlocking) == cudaSuccess);
#endif
    }
    for (worker *w = workers; w < workers + THREADS; w++)
        REQUIRE(pthread_create(&w->thread, NULL, start_sorts, w) == 0);
    for (worker *w = workers; w < workers + THREADS; w++)
        REQUIRE(pthread_join(w->thread, NULL) == 0);
    for (worker *w = workers; w < workers + THREADS; w++) {
        REQUIRE(w->failures == 0);
        for (size_t i = 0; i < SORTS_PER_THREAD; i++)
            require_sorted(&w->sorts[i], w->stream);
#ifdef WITH_STREAMS
        REQUIRE(!on_gpu() || cudaStreamDestroy(w->stream) == cudaSuccess);
#endif
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(a_little_of_every_method_on_keys),
        TEST(a_little_of_every_method_with_ids),
        TEST(lengths_at_the_edges_of_every_method),
        TEST(random_rows_in_every_view),
        TEST(many_tiny_rows_end_to_end),
        TEST(falling_offsets_touch_nothing_outside_the_values),
        TEST(threads_sort_at_once_on_streams_of_their_own),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
