/* sum/ and call/sum: the sum of each row. */
#include "data.cuh"
#include "peers/peers.cuh"

#include <algorithm>
#include <numeric>
#include <random>

/* Random rows, and a contest that expects their sums. */
template <typename T>
struct SumJob {
    RowSet rows;
    DeviceArray<T> values, sums;
    Contest contest;

    SumJob(const bench_case *self, const RowSet &set)
        : rows(set), values(random_terms<T>(rows.total, 1)), sums(rows.count), contest(self) {
        expect_equal(contest, sums, plain_sums(rows, values.data));
    }
    static DeviceArray<T> plain_sums(Layout layout, const T *terms) {
        return expected_sums<T>(layout, [=] __device__(int i) { return terms[i]; });
    }

    bool ours(um_rows view) {
        return contest.ours([&] { UM(um_reduce_rows(view, UM_REDUCE_SUM, sums.data, nullptr)); });
    }
    bool ours_by_offsets() {
        return ours(UM_OFFSET_ROWS(values.data, rows.count, rows.offsets));
    }
    void against_cub() {
        with_each_cub(
            [&](auto cub) { contest.against(cub_row_sums(cub, rows, values.data, sums.data)); });
    }
};

/* To cuSPARSE, the rows are a matrix that multiplies a vector of ones. */
template <typename T>
static void against_cusparse(SumJob<T> &job) {
    Layout rows = job.rows;
    DeviceArray<int> column_array(rows.total);
    DeviceArray<T> ones_array(rows.longest);
    int *columns = column_array.data;
    T *ones = ones_array.data;
    for_each_index(rows.total, [=] __device__(size_t i) {
        columns[i] = (int)i - rows.offsets[rows.row_of(i)];
        if (i < (size_t)rows.longest)
            ones[i] = 1;
    });
    job.contest.against(
        cusparse_product(rows, job.values.data, columns, rows.longest, ones, job.sums.data));
}

template <typename T>
static void sum_by_offsets(const bench_case *self) {
    SumJob<T> job(self, RowSet(self, DATA_BYTES / sizeof(T)));
    if (!job.ours_by_offsets())
        return;
    job.against_cub();
    against_cusparse(job);
    job.contest.against(row_sums_by_hand(job.rows, job.values.data, job.sums.data));
}

void bench_sum(const bench_case *self) {
    bench_name_has(self, "f64") ? sum_by_offsets<double>(self) : sum_by_offsets<float>(self);
}

void bench_sum_calls(const bench_case *self) {
    SumJob<float> job(self, RowSet(SMALL_LENGTH, SMALL_ROWS * SMALL_LENGTH));
    job.contest.calls = SMALL_CALLS;
    job.contest.enough_ms = 20;
    if (!job.ours_by_offsets())
        return;
    job.against_cub();
    job.contest.against(row_sums_by_hand(job.rows, job.values.data, job.sums.data));
}

static __global__ void sum_by_thread(const float *const *rows, const size_t *lengths, size_t count,
                                     float *sums) {
    size_t i = thread_id();
    if (i >= count)
        return;
    const float *row = rows[i];
    float sum = 0;
    for (size_t j = 0, length = lengths[i]; j < length; j++)
        sum += row[j];
    sums[i] = sum;
}

/* The time of one flat sum, scaled to the bytes that row sums through pointers must move. */
static double floor_ms(const SumJob<float> &job) {
    const float *values = job.values.data;
    DeviceArray<float> total(1);
    Tally expected = tally(job.rows.total, [=] __device__(size_t i) { return (int64_t)values[i]; });
    Contest flat = job.contest;
    flat.spoil = [&] { total.spoil(); };
    flat.check = [&] { REQUIRE(total.first() == (float)(int64_t)expected); };
    double ms = flat.time({"floor", {cub_flat_sum(job.rows.total, values, total.data)}});
    double per_row = sizeof(float *) + sizeof(size_t) + sizeof(float);
    return ms * (1 + per_row * job.rows.count / ((double)sizeof(float) * job.rows.total));
}

void bench_sum_pointers(const bench_case *self) {
    constexpr int LONGEST_FOR_A_THREAD = 1 << 22; /* which takes it a third of a second */
    SumJob<float> job(self, RowSet(self, POINTED_FLOATS));
    RowPointers pointers(job.rows, job.values.data);
    if (!job.ours(pointers.view()))
        return;
    job.contest.report("floor", floor_ms(job));
    job.contest.against(cub_row_sums(ToolkitCub(), job.rows, job.values.data, job.sums.data));
    if (job.rows.longest <= LONGEST_FOR_A_THREAD)
        job.contest.against({{"thread-per-row", {[&] {
                                  sum_by_thread<<<blocks_for(job.rows.count), THREADS>>>(
                                      pointers.table.data, pointers.lengths.data, job.rows.count,
                                      job.sums.data);
                              }}}});
}

/* Row r becomes the one that was order[r]. */
void bench_sum_scattered(const bench_case *self) {
    constexpr int LENGTH = 22;
    SumJob<float> job(self, RowSet(LENGTH, DATA_BYTES / sizeof(float)));
    std::vector<int> shuffled(job.rows.count);
    std::iota(shuffled.begin(), shuffled.end(), 0);
    std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937_64(bench_random()));
    DeviceArray<int> order(shuffled);
    DeviceArray<float> expected(job.rows.count);
    RowPointers pointers(job.rows, job.values.data);
    const int *from = order.data;
    float **table = pointers.table.data, *values = job.values.data, *sums = expected.data;
    for_each_index(job.rows.count, [=] __device__(size_t row) {
        table[row] = values + from[row] * LENGTH;
        sums[row] = 0;
        for (int i = 0; i < LENGTH; i++)
            sums[row] += table[row][i];
    });
    expect_equal(job.contest, job.sums, expected);
    if (job.ours(pointers.view()))
        job.contest.against(pointed_sums_by_hand(pointers.table.data, pointers.lengths.data,
                                                 job.rows.count, job.sums.data));
}

/* Lists that grew by appends to random rows, as they lie and then compacted. */
void bench_sum_grown(const bench_case *self) {
    constexpr size_t ROWS = 1 << 19, APPENDS = 1 << 26;
    Arena arena;
    um_lists *lists = um_lists_create(arena, sizeof(float), ROWS, 0);
    UM_MADE(lists);
    std::vector<float> expected(ROWS);
    for (uint32_t i = 0; i < APPENDS; i++) {
        float value = (float)(scramble(i) % 1024);
        size_t row = bench_random() % ROWS;
        UM(um_lists_push(arena, lists, row, &value));
        expected[row] += value;
    }
    DeviceArray<float> sums(ROWS);
    auto sum_lists = [&]() -> Work {
        um_rows view = UM_RAGGED_ROWS((float **)lists->rows, lists->count, lists->lengths);
        return [=] { UM(um_reduce_rows(view, UM_REDUCE_SUM, sums.data, nullptr)); };
    };
    Contest contest(self);
    expect_equal(contest, sums, DeviceArray<float>(expected));
    if (!contest.ours(sum_lists()))
        return;
    UM(um_to_host(arena, nullptr));
    UM(um_lists_compact(arena, lists));
    contest.against({{"packed", {sum_lists()}}});
}
