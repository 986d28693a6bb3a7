/* runs/: counting the runs of equal neighbours in sorted rows. */
#include "data.cuh"
#include "peers/peers.cuh"

/* Each element holds the index at which its run starts. No run crosses from one row to the next,
 * so a flat encoding finds the same ones. */
static DeviceArray<int32_t> sorted_rows(Layout rows) {
    constexpr uint32_t MEAN_RUN = 4;
    DeviceArray<int32_t> result(rows.total);
    int32_t *values = result.data;
    for_each_index(rows.total, [=] __device__(size_t i) {
        int start = (int)i, begin = rows.offsets[rows.row_of(i)];
        while (start > begin && random_bits(start, 1) % MEAN_RUN)
            start--;
        values[i] = start;
    });
    return result;
}

/* Each run that is listed must be a real one, and begin where the one before it ends. */
static void check_runs(Layout rows, const int32_t *in, Runs out) {
    REQUIRE_ALL(rows.total, [=] __device__(size_t i) {
        int row = rows.row_of(i), begin = rows.offsets[row], end = rows.offsets[row + 1];
        size_t run = i - begin, runs = out.per_row[row];
        if (run >= runs)
            return run > 0;
        int start = out.values[i], stop = run + 1 < runs ? out.values[i + 1] : end;
        return runs <= (size_t)(end - begin) && (run > 0 ? start > begin : start == begin) &&
               start < stop && stop <= end && in[start] == start && in[stop - 1] == start &&
               out.counts[i] == (size_t)(stop - start);
    });
}

void bench_count_runs(const bench_case *self) {
    RowSet rows(self, DATA_BYTES / sizeof(int32_t)), one_row(rows.total, rows.total);
    DeviceArray<int32_t> in = sorted_rows(rows), values(rows.total);
    DeviceArray<size_t> counts(rows.total), per_row(rows.count);
    Runs out = {values.data, counts.data, per_row.data};
    Contest contest(self);
    contest.spoil = [&] { values.spoil(), counts.spoil(), per_row.spoil(); };
    contest.check = [&] { check_runs(rows, in.data, out); };
    um_rows view = UM_OFFSET_ROWS(in.data, rows.count, rows.offsets);
    if (!contest.ours(
            [&] { UM(um_count_runs(view, out.values, out.counts, out.per_row, nullptr)); }))
        return;
    contest.against(runs_by_hand(rows, in.data, out));
    contest.check = [&] { check_runs(one_row, in.data, out); };
    with_each_cub([&](auto cub) { contest.against(cub_flat_runs(cub, rows.total, in.data, out)); });
}
