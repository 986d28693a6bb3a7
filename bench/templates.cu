/* spmv/ and each/: a user's lambda, run by the templates of <umnest/rows.cuh>. */
#include "data.cuh"
#include "peers/peers.cuh"

#include <algorithm>
#include <cuda/std/functional>
#include <umnest/rows.cuh>

/* A row's columns rise, and are spread at random over the whole width. */
static DeviceArray<Entry> random_entries(Layout rows, int width) {
    DeviceArray<Entry> result(rows.total);
    DeviceArray<float> terms = random_terms<float>(rows.total, 1);
    Entry *entries = result.data;
    const float *values = terms.data;
    for_each_index(rows.total, [=] __device__(size_t i) {
        int row = rows.row_of(i), begin = rows.offsets[row];
        int gap = width / (rows.offsets[row + 1] - begin);
        entries[i] = {values[i], ((int)i - begin) * gap + (int)(random_bits(i, 2) % gap)};
    });
    return result;
}

static void against_cusparse(Contest &contest, Layout rows, const Entry *entries, int width,
                             const float *x, float *y) {
    DeviceArray<float> value_array(rows.total);
    DeviceArray<int> column_array(rows.total);
    float *values = value_array.data;
    int *columns = column_array.data;
    for_each_index(rows.total, [=] __device__(size_t i) {
        values[i] = entries[i].value;
        columns[i] = entries[i].column;
    });
    contest.against(cusparse_product(rows, values, columns, width, x, y));
}

static void multiply(um_rows matrix, const float *x, float *y) {
    UM(um_transform_reduce_rows<Entry>(
        matrix, y, 0.0f,
        [=] __device__(size_t, size_t, const Entry &e) { return e.value * x[e.column]; },
        cuda::std::plus<>{}, nullptr));
}

void bench_spmv(const bench_case *self) {
    RowSet rows(self, DATA_BYTES / sizeof(Entry));
    int width = std::max(rows.count, rows.longest);
    DeviceArray<Entry> matrix = random_entries(rows, width);
    DeviceArray<float> vector = random_terms<float>(width, 3, 4), y(rows.count);
    const Entry *entries = matrix.data;
    const float *x = vector.data;
    Contest contest(self);
    expect_equal(contest, y, expected_sums<float>(rows, [=] __device__(int i) {
                     return entries[i].value * x[entries[i].column];
                 }));
    um_rows view = UM_OFFSET_ROWS(matrix.data, rows.count, rows.offsets);
    if (!contest.ours([&] { multiply(view, x, y.data); }))
        return;
    against_cusparse(contest, rows, entries, width, x, y.data);
    contest.against(sparse_product_by_hand(rows, entries, x, y.data));
}

static void divide(um_rows rows, const float *divisors) {
    UM(um_for_each_element<float>(rows, nullptr, [=] __device__(size_t row, size_t, float &value) {
        value /= divisors[row];
    }));
}

void bench_each(const bench_case *self) {
    RowSet rows(self, DATA_BYTES / sizeof(float));
    DeviceArray<float> original = random_fractions<float>(rows.total, 1), values(rows.total),
                       numbers = random_terms<float>(rows.count, 2);
    DeviceArray<int> row_ids = rows.row_of_each_element();
    const float *before = original.data, *after = values.data, *divisors = numbers.data;
    const int *ids = row_ids.data;
    Contest contest(self);
    contest.prepare = [&] { values.copy(before); };
    contest.check = [&] {
        REQUIRE_ALL(rows.total,
                    [=] __device__(size_t i) { return after[i] == before[i] / divisors[ids[i]]; });
    };
    um_rows view = UM_OFFSET_ROWS(values.data, rows.count, rows.offsets);
    if (contest.ours([&] { divide(view, divisors); }))
        contest.against(divisions_by_hand(rows, ids, divisors, values.data));
}
