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

/* Offsets that reach past `room`. Every case takes the start of one sequence, which is kept. */
static const std::vector<int> &power_law_offsets(size_t room) {
    static std::vector<int> offsets = {0};
    if ((size_t)offsets.back() <= room) {
        offsets.resize(1);
        bench_reseed();
    }
    while ((size_t)offsets.back() <= room) {
        double uniform = (double)(bench_random() + 1) * 0x1p-53;
        offsets.push_back(offsets.back() + (int)fmin(4e6, 4 * pow(uniform, -1 / 1.1)));
    }
    return offsets;
}

static DeviceArray<int> power_law_rows(size_t room, Layout *rows) {
    const std::vector<int> &all = power_law_offsets(room);
    DeviceArray<int> offsets(std::upper_bound(all.begin(), all.end(), (int)room) - all.begin());
    offsets.copy(all.data());
    *rows = {offsets.data, (int)offsets.count - 1, all[offsets.count - 1], 0};
    for (int row = 0; row < rows->count; row++)
        rows->longest = std::max(rows->longest, all[row + 1] - all[row]);
    return offsets;
}

static DeviceArray<int> even_rows(size_t length, size_t room, Layout *rows) {
    size_t count = room / length;
    DeviceArray<int> offsets(count + 1);
    int *starts = offsets.data;
    for_each_index(count + 1, [=] __device__(size_t row) { starts[row] = (int)(row * length); });
    *rows = {starts, (int)count, (int)(count * length), (int)length};
    return offsets;
}

RowSet::RowSet(size_t length, size_t room) {
    memory = (length ? even_rows(length, room, this) : power_law_rows(room, this)).memory;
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
