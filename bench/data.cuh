/* Making the cases' data and checking their results, both on the device. */
#ifndef UMNEST_BENCH_DATA_CUH
#define UMNEST_BENCH_DATA_CUH

#include "contest.cuh"

using Tally = unsigned long long; /* the 64-bit type that atomics take */

template <typename Test>
void require_all(size_t count, const char *file, int line, Test holds) {
    DeviceArray<Tally> lowest(1);
    Tally *wrong = lowest.data;
    lowest.spoil();
    for_each_index(count, [=] __device__(size_t i) {
        if (!holds(i) && i < *wrong)
            atomicMin(wrong, i);
    });
    if (Tally index = lowest.first(); index < count)
        fail("wrong result, first at " + std::to_string(index) + " of " + std::to_string(count),
             file, line);
}

/* Throws unless a device lambda is true of every index below `count`. */
#define REQUIRE_ALL(count, ...) require_all(count, __FILE__, __LINE__, __VA_ARGS__)

/* The sum of term(i) below `count`. It wraps. */
template <typename Term>
Tally tally(size_t count, Term term) {
    constexpr size_t COUNTERS = 1 << 18; /* threads: enough to fill a GPU, with few atomics */
    DeviceArray<Tally> result(1);
    Tally *total = result.data;
    result.clear();
    for_each_index(COUNTERS, [=] __device__(size_t first) {
        Tally sum = 0;
        for (size_t i = first; i < count; i += COUNTERS)
            sum += term(i);
        atomicAdd(total, sum);
    });
    return result.first();
}

/* Uniform from 0 to 1. */
template <typename T>
DeviceArray<T> random_fractions(size_t count, uint32_t seed);

/* Odd whole numbers, less than `limit` in size and as often negative as positive. Their sums stay
 * small enough to be exact in any order, so a check can notice one element missing from millions.
 */
template <typename T>
DeviceArray<T> random_terms(size_t count, uint32_t seed, int limit = 128);

/* As many whole rows as fit in `room` elements. */
struct RowSet : Layout {
    RowSet(size_t length, size_t room);
    /* Of the length or the distribution that ends the case's name. */
    RowSet(const bench_case *self, size_t room);

    DeviceArray<int> row_of_each_element() const;

  private:
    std::shared_ptr<void> memory;
};

/* The same rows as a table of pointers and their lengths. */
struct RowPointers {
    DeviceArray<float *> table;
    DeviceArray<size_t> lengths;

    RowPointers(Layout rows, float *values);
    um_rows view() const {
        return UM_RAGGED_ROWS(table.data, table.count, lengths.data);
    }
};

/* The cases through row pointers have more data than the others. */
constexpr size_t POINTED_FLOATS = (1 << 30) / sizeof(float);

/* The job of call/sum and call/sort. */
constexpr int SMALL_ROWS = 1000, SMALL_LENGTH = 22, SMALL_CALLS = 200;

/* Each row's sum of term(element), the plain way: a thread adds up a short stretch. */
template <typename T, typename Term>
DeviceArray<T> expected_sums(Layout rows, Term term) {
    constexpr int STRETCH = 32;
    DeviceArray<T> result(rows.count);
    T *sums = result.data;
    result.clear();
    for_each_index(blocks_for(rows.total, STRETCH), [=] __device__(size_t stretch) {
        int i = (int)stretch * STRETCH, end = min(i + STRETCH, rows.total);
        for (int row = rows.row_of(i); i < end; row++) {
            T sum = 0;
            for (int stop = min(end, rows.offsets[row + 1]); i < stop; i++)
                sum += term(i);
            atomicAdd(&sums[row], sum);
        }
    });
    return result;
}

/* Has the contest check that every side leaves `expected` in `results`. */
template <typename T>
void expect_equal(Contest &contest, DeviceArray<T> results, DeviceArray<T> expected);

#endif
