/* scan/: inclusive sums within each row, from one array into another. */
#include "data.cuh"
#include "peers/peers.cuh"

void bench_scan(const bench_case *self) {
    RowSet set(self, DATA_BYTES / sizeof(float));
    Layout rows = set;
    DeviceArray<float> terms = random_terms<float>(rows.total, 1), sums(rows.total);
    DeviceArray<int> row_ids = set.row_of_each_element();
    float *in = terms.data, *out = sums.data;
    const int *ids = row_ids.data;
    Contest contest(self);
    contest.spoil = [&] { sums.spoil(); };
    contest.check = [=] {
        REQUIRE_ALL(rows.total, [=] __device__(size_t i) {
            return out[i] == (i > 0 && ids[i] == ids[i - 1] ? out[i - 1] : 0) + in[i];
        });
    };
    if (!contest.ours([=] {
            UM(um_scan_rows(UM_OFFSET_ROWS(out, rows.count, rows.offsets),
                            UM_OFFSET_ROWS(in, rows.count, rows.offsets), nullptr));
        }))
        return;
    with_each_cub([&](auto cub) { contest.against(cub_row_scans(cub, rows, ids, in, out)); });
    contest.against(row_scans_by_hand(rows, in, out));
}
