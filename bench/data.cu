#include "data.cuh"

#include <algorithm>
#include <cmath>

template <typename T>
DeviceArray<T> random_fractions(size_t count, uint32_t seed) {
    DeviceArray<T> array(count);
    T *values = array.data;
    for_each_index(count, [=] __device__(size_t i) {
        values[i] = (T)((uint64_t)random_bits(i, seed) << 32 | random_bits(i, ~seed)) * (T)0x1p-64;
    });
    return array;
}

template <typename T>
DeviceArray<T> random_terms(size_t count, uint32_t seed, int limit) {
    DeviceArray<T> array(count);
    T *values = array.data;
    for_each_index(count, [=] __device__(size_t i) {
        values[i] = (T)(2 * (int)(random_bits(i, seed) % limit) + 1 - limit);
    });
    return array;
}

template <typename T>
void expect_equal(Contest &contest, DeviceArray<T> results, DeviceArray<T> expected) {
    contest.spoil = [=] { results.spoil(); };
    contest.check = [=] {
        const T *got = results.data, *wanted = expected.data;
        REQUIRE_ALL(results.count, [=] __device__(size_t i) { return got[i] == wanted[i]; });
    };
}

template DeviceArray<float> random_fractions(size_t, uint32_t);
template DeviceArray<double> random_fractions(size_t, uint32_t);
template DeviceArray<float> random_terms(size_t, uint32_t, int);
template DeviceArray<double> random_terms(size_t, uint32_t, int);
template void expect_equal(Contest &, DeviceArray<float>, DeviceArray<float>);
template void expect_equal(Contest &, DeviceArray<double>, DeviceArray<double>);

static int power_law_length() {
    return (int)fmin(4e6, 4 * pow((double)(bench_random() + 1) * 0x1p-53, -1 / 1.1));
}

static int mixed_length() {
    return (int)(bench_random() % 201);
}

static int sparse_length() {
    return bench_random() % 10 ? 0 : 1 + (int)(bench_random() % 80);
}

static DeviceArray<int> drawn_rows(int (*draw)(), size_t room, Layout *rows) {
    std::vector<int> ends = {0};
    int longest = 0, filled = 0;
    for (int length = draw(); (size_t)ends.back() + length <= room; length = draw()) {
        ends.push_back(ends.back() + length);
        longest = std::max(longest, length);
        filled += length > 0;
    }
    DeviceArray<int> offsets(ends);
    *rows = {offsets.data, (int)ends.size() - 1, ends.back(), longest, filled};
    return offsets;
}

static DeviceArray<int> even_rows(size_t length, size_t room, Layout *rows) {
    size_t count = room / length;
    DeviceArray<int> offsets(count + 1);
    int *starts = offsets.data;
    for_each_index(count + 1, [=] __device__(size_t row) { starts[row] = (int)(row * length); });
    *rows = {starts, (int)count, (int)(count * length), (int)length, (int)count};
    return offsets;
}

RowSet::RowSet(size_t length, size_t room) {
    memory = even_rows(length, room, this).memory;
}

RowSet::RowSet(const bench_case *self, size_t room) {
    size_t length = bench_name_has(self, "one-row") ? room : self->parameter;
    auto draw = bench_name_has(self, "mixed")    ? mixed_length
                : bench_name_has(self, "sparse") ? sparse_length
                                                 : power_law_length;
    memory = (length ? even_rows(length, room, this) : drawn_rows(draw, room, this)).memory;
}

DeviceArray<int> RowSet::row_of_each_element() const {
    DeviceArray<int> result(total);
    Layout rows = *this;
    int *row = result.data;
    for_each_index(total, [=] __device__(size_t i) { row[i] = rows.row_of(i); });
    return result;
}

static __global__ void point_at(Layout rows, float *values, float **table, size_t *lengths) {
    if (size_t row = thread_id(); row < (size_t)rows.count) {
        table[row] = values + rows.offsets[row];
        lengths[row] = rows.offsets[row + 1] - rows.offsets[row];
    }
}

RowPointers::RowPointers(Layout rows, float *values) : table(rows.count), lengths(rows.count) {
    point_at<<<blocks_for(rows.count), THREADS>>>(rows, values, table.data, lengths.data);
}
