/* sort/ and call/sort: sorting within rows. The peers sort from one array into another. Ours works
 * in place, on a copy that is made in that other array before each run. */
#include "data.cuh"
#include "peers/peers.cuh"

/* Changes if a key is lost or strays into another row, but not with the order. */
template <typename Key>
static Tally fingerprint(Layout rows, const Key *keys) {
    return tally(rows.total, [=] __device__(size_t i) {
        Tally bits = __double_as_longlong(keys[i]);
        return random_bits(bits, random_bits(bits >> 32, rows.row_of(i)));
    });
}

/* Each id is its key's first place in the whole array. */
template <typename Key, bool IDS>
static void check_order(SortJob<Key, IDS> job) {
    REQUIRE_ALL(job.rows.total, [=] __device__(size_t i) {
        int row = job.rows.row_of(i), begin = job.rows.offsets[row];
        bool is_first = (int)i == begin;
        Key key = job.sorted_keys[i];
        if (!IDS)
            return is_first || job.sorted_keys[i - 1] <= key;
        int id = job.sorted_ids[i];
        if (id < begin || id >= job.rows.offsets[row + 1] || job.keys[id] != key)
            return false;
        return is_first || job.sorted_keys[i - 1] < key ||
               (job.sorted_keys[i - 1] == key && job.sorted_ids[i - 1] < id);
    });
}

static DeviceArray<int32_t> counting_up(size_t count) {
    DeviceArray<int32_t> result(count);
    int32_t *numbers = result.data;
    if (count)
        for_each_index(count, [=] __device__(size_t i) { numbers[i] = (int32_t)i; });
    return result;
}

template <typename Key, bool IDS>
struct Unsorted {
    RowSet rows;
    DeviceArray<Key> keys, sorted_keys;
    DeviceArray<int32_t> ids, sorted_ids;
    SortJob<Key, IDS> job;

    explicit Unsorted(const RowSet &set)
        : rows(set), keys(random_fractions<Key>(rows.total, 1)), sorted_keys(rows.total),
          ids(counting_up(IDS ? rows.total : 0)),
          sorted_ids(ids.count), job{rows, keys.data, sorted_keys.data, IDS ? ids.data : nullptr,
                                     IDS ? sorted_ids.data : nullptr} {}

    Contest contest(const bench_case *self, const char *suffix = "") const {
        Contest result(self, suffix);
        result.prepare = [this] { sorted_keys.copy(keys.data), sorted_ids.copy(ids.data); };
        result.check = [this, expected = fingerprint(rows, job.keys)] {
            check_order(job);
            REQUIRE(fingerprint(rows, job.sorted_keys) == expected);
        };
        return result;
    }
    Work ours(um_rows view) const {
        return [view, with = job.sorted_ids] { UM(um_sort_rows(view, with, nullptr)); };
    }
    Work ours_by_offsets() const {
        return ours(UM_OFFSET_ROWS(job.sorted_keys, rows.count, rows.offsets));
    }
};

/* Each random fraction moves into its own part of the range from 0 to 1. */
template <typename Key>
static void put_in_order(Layout rows, Key *keys) {
    for_each_index(rows.total, [=] __device__(size_t i) {
        keys[i] = ((Key)((int)i - rows.offsets[rows.row_of(i)]) + keys[i]) / (Key)rows.longest;
    });
}

template <typename Key, bool IDS>
static void sort_by_offsets(const bench_case *self) {
    Unsorted<Key, IDS> data(RowSet(self, DATA_BYTES / sizeof(Key)));
    if (bench_name_has(self, "sorted"))
        put_in_order(data.rows, data.keys.data);
    Contest contest = data.contest(self);
    if (!contest.ours(data.ours_by_offsets()))
        return;
    with_each_cub([&](auto cub) {
        if (data.rows.count >= FEWEST_ROWS_FOR_SEGMENTED)
            contest.against(cub_segmented_sort(cub, data.job));
        contest.against(cub_radix_sorts(cub, data.job));
    });
    contest.against(sort_by_hand(data.job));
}

void bench_sort(const bench_case *self) {
    if (bench_name_has(self, "pairs"))
        sort_by_offsets<float, true>(self);
    else if (bench_name_has(self, "f64"))
        sort_by_offsets<double, false>(self);
    else
        sort_by_offsets<float, false>(self);
}

/* Each call of the result is that of the next of `works`. */
static Work in_turn(std::vector<Work> works) {
    return [works, turn = size_t(0)]() mutable { works[turn++ % works.size()](); };
}

/* Every call of a run has keys of its own, so that none finds them in order. */
void bench_sort_calls(const bench_case *self) {
    using Small = Unsorted<float, false>;
    RowSet rows(SMALL_LENGTH, SMALL_ROWS * SMALL_LENGTH);
    std::vector<Small> jobs;
    std::vector<Contest> each;
    std::vector<Work> ours;
    jobs.reserve(SMALL_CALLS);
    for (int call = 0; call < SMALL_CALLS; call++) {
        each.push_back(jobs.emplace_back(rows).contest(self));
        ours.push_back(jobs.back().ours_by_offsets());
    }
    Contest contest(self);
    contest.calls = SMALL_CALLS;
    contest.prepare = [&] {
        for (const Contest &one : each)
            one.prepare();
    };
    contest.check = [&] {
        for (const Contest &one : each)
            one.check();
    };
    if (!contest.ours(in_turn(ours)))
        return;
    auto against = [&](auto peers_for) {
        std::vector<Peer> of_jobs;
        for (const Small &small : jobs)
            of_jobs.push_back(peers_for(small.job)[0]);
        Peer peer = of_jobs[0];
        for (size_t variant = 0; variant < peer.variants.size(); variant++) {
            std::vector<Work> works;
            for (const Peer &of_job : of_jobs)
                works.push_back(of_job.variants[variant]);
            peer.variants[variant] = in_turn(works);
        }
        contest.against({peer});
    };
    with_each_cub(
        [&](auto cub) { against([&](auto job) { return cub_segmented_sort(cub, job); }); });
    against(sort_by_hand<float, false>);
    against(sort_by_warps);
}

void bench_sort_pointers(const bench_case *self) {
    constexpr int VERY_LONG = 1 << 22;
    Unsorted<float, false> data(RowSet(self, POINTED_FLOATS));
    const SortJob<float, false> &job = data.job;
    RowPointers pointers(job.rows, job.sorted_keys);
    auto time_view = [&](um_rows view, const char *suffix) {
        Contest contest = data.contest(self, suffix);
        if (!contest.ours(data.ours(view)))
            return;
        if (job.rows.count == 1)
            contest.against({{"cub", {cub_flat_sort(job.rows.total, job.keys, job.sorted_keys)}}});
        else
            contest.against(cub_segmented_sort(ToolkitCub(), job));
    };
    time_view(pointers.view(), "");
    /* Very long rows may take another path when the host is told their length. */
    if (job.rows.mean() >= VERY_LONG)
        time_view(UM_ROWS(pointers.table.data, job.rows.count, job.rows.longest), "-even");
}
