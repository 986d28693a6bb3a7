/* <umnest/rows.cuh>, with lambdas and functors, on numbers and structs in every view. */
#include "fixture.h"

#include <umnest/rows.cuh>

/* An odd size, so that no vector load or power of two can be assumed. */
struct Record {
    uint32_t row, index, visits;
};

struct Large {
    uint32_t row, index, visits, unused[200];
};

/* It has no default constructor, and is larger than one shuffle. */
struct Summary {
    uint64_t total;
    uint32_t count, largest;

    __host__ __device__ Summary(uint64_t sum, uint32_t elements, uint32_t most)
        : total(sum), count(elements), largest(most) {}
};

struct Merge {
    __device__ Summary operator()(const Summary &a, const Summary &b) const {
        return {a.total + b.total, a.count + b.count, max(a.largest, b.largest)};
    }
};

template <typename T>
void require_visits_and_summaries(um_arena *arena, row_lengths lengths) {
    REQUIRE_OK(um_arena_reset(arena));
    fixture rows = lay_out_rows(arena, random_layout(lengths), UM_TYPE_OTHER, sizeof(T), lengths);
    Summary *summaries = (Summary *)um_calloc(arena, lengths.count, sizeof *summaries);
    REQUIRE(summaries);
    for (size_t i = 0; i < lengths.count; i++)
        for (size_t j = 0; j < lengths.of[i]; j++)
            ((T *)rows.rows[i])[j].visits = 0;
    REQUIRE_OK(
        um_for_each_element<T>(rows.view, nullptr, [] __device__(size_t row, size_t index, T & t) {
            t.row = (uint32_t)row;
            t.index = (uint32_t)index;
            atomicAdd(&t.visits, 1);
        }));
    auto summarize = [] __device__(size_t row, size_t index, const T &t) {
        return Summary(index, t.row == row && t.index == index && t.visits == 1, t.index);
    };
    REQUIRE_OK(um_transform_reduce_rows<T>(rows.view, summaries, Summary(1000, 0, 0), summarize,
                                           Merge{}, nullptr));
    REQUIRE_OK(um_to_host(arena, nullptr));
    for (size_t i = 0; i < lengths.count; i++) {
        const size_t length = lengths.of[i], last = length ? length - 1 : 0;
        REQUIRE(summaries[i].total == 1000 + length * last / 2 && summaries[i].count == length &&
                summaries[i].largest == last);
    }
    require_guards_intact(&rows);
}

static void a_little_of_every_method(void) {
    um_arena *arena = test_arena(nullptr);
    require_visits_and_summaries<Large>(arena, even_lengths(300, 2));
    require_visits_and_summaries<Record>(arena, lengths_of_every_size());
}

static void each_element_is_visited_once(void) {
    um_arena *arena = test_arena(nullptr);
    for (size_t i = 0; i < random_cases(80); i++) {
        require_visits_and_summaries<Record>(arena, random_lengths((size_t)8 << i % 17));
        require_visits_and_summaries<Large>(arena, random_lengths((size_t)8 << i % 10));
    }
    require_visits_and_summaries<Record>(arena, even_lengths(4100001, 1));
    require_visits_and_summaries<Record>(arena, even_lengths(1, 6000001));
}

static void whole_groups_of_tiny_or_mostly_empty_rows(void) {
    um_arena *arena = test_arena(nullptr);
    for (size_t i = 0; i < random_cases(6); i++)
        require_visits_and_summaries<Record>(arena,
                                             many_short_lengths(i % 3 ? 4 : 80, i % 3 ? 1 : 10));
}

struct Entry {
    float value;
    int column;
};

void a_sparse_matrix_times_a_vector(void) {
    um_arena *arena = test_arena(nullptr);
    const Entry matrix[] = {{2, 0}, {3, 2}, {4, 1}};
    const int starts[] = {0, 2, 2, 3};
    const float vector[] = {1, 10, 100};
    Entry *entries = (Entry *)memcpy(um_malloc(arena, sizeof matrix), matrix, sizeof matrix);
    int *offsets = (int *)memcpy(um_malloc(arena, sizeof starts), starts, sizeof starts);
    float *x = (float *)memcpy(um_malloc(arena, sizeof vector), vector, sizeof vector);
    float *y = (float *)um_calloc(arena, 3, sizeof *y);
    REQUIRE_OK(um_transform_reduce_rows<Entry>(
        UM_OFFSET_ROWS(entries, 3, offsets), y, 0.5,
        [=] __device__(size_t, size_t, const Entry &e) { return e.value * x[e.column]; },
        cuda::std::plus<>{}, nullptr));
    REQUIRE_OK(um_to_host(arena, nullptr));
    CU_ASSERT(y[0] == 302.5f && y[1] == 0.5f && y[2] == 40.5f);
}

struct Count {
    unsigned long long *visits;

    template <typename T>
    __device__ void operator()(size_t, size_t, const T &) const {
        atomicAdd(visits, 1);
    }
};

static um_arena *arena_with(um_memory memory, um_direction direction) {
    um_arena_options options = {};
    options.memory = memory;
    options.direction = direction;
    return test_arena(&options);
}

static void mistakes_are_refused(void) {
    um_arena *arena = test_arena(nullptr), *input = arena_with(test_kind(), UM_DIRECTION_INPUT);
    float **m = UM_MATRIX(arena, float, 4, 3), **constants = UM_MATRIX(input, float, 4, 3);
    float **on_cpu = UM_MATRIX(arena_with(UM_MEMORY_HOST, UM_DIRECTION_BOTH), float, 4, 3);
    const Count count = {(unsigned long long *)um_calloc(arena, 1, sizeof *count.visits)};
    CU_ASSERT(um_for_each_element<double>(UM_ROWS(m, 4, 3), nullptr, count) == UM_ERROR_ARGUMENT);
    CU_ASSERT(um_for_each_element<int>(UM_ROWS(m, 4, 3), nullptr, count) == UM_ERROR_ARGUMENT);
    REQUIRE_FAILS(um_for_each_element<float>(UM_ROWS(on_cpu, 4, 3), nullptr, count),
                  UM_ERROR_UNAVAILABLE, "host");
    REQUIRE_FAILS(um_for_each_element<float>(UM_ROWS(constants, 4, 3), nullptr, count),
                  UM_ERROR_ARGUMENT, "input-only");
    REQUIRE_OK(um_to_device(arena, nullptr));
    REQUIRE_OK(um_for_each_element<const float>(UM_ROWS(constants, 4, 3), nullptr, count));
    REQUIRE_OK(um_for_each_element<float>(UM_ROWS(m, 0, 3), nullptr, count));
    REQUIRE_OK(um_to_host(arena, nullptr));
    CU_ASSERT_EQUAL(*count.visits, 12);
}

static void bad_rows_and_offsets_are_found(void) {
    static float ordinary[3];
    um_arena *arena = test_arena(nullptr);
    float **m = UM_MATRIX(arena, float, 1000, 3), *values = m[0];
    int *offsets = (int *)um_calloc(arena, 3, sizeof *offsets);
    const Count count = {(unsigned long long *)um_calloc(arena, 1, sizeof *count.visits)};
    m[501] = ordinary;
    offsets[1] = 3;
    REQUIRE_FAILS(um_for_each_element<float>(UM_ROWS(m, 1000, 3), nullptr, count), UM_ERROR_POINTER,
                  "row 501");
    REQUIRE_OK(um_to_device(arena, nullptr));
    REQUIRE_OK(um_for_each_element<float>(UM_OFFSET_ROWS(values, 2, offsets), nullptr, count));
    REQUIRE_FAILS(um_to_host(arena, nullptr), UM_ERROR_ARGUMENT, "um_for_each_element left");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_little_of_every_method),
                                 TEST(each_element_is_visited_once),
                                 TEST(whole_groups_of_tiny_or_mostly_empty_rows),
                                 TEST(a_sparse_matrix_times_a_vector),
                                 TEST(mistakes_are_refused),
                                 TEST(bad_rows_and_offsets_are_found)};
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
