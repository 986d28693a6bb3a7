/* map/: bulk calls on a map of 32-bit keys and values that is large enough from the start. */
#include "data.cuh"
#include "peers/peers.cuh"
#include "peers/table.cuh"

#include <umnest/device.cuh>

/* Keys are numbered from 0, and none is 0 itself. */
static __device__ uint32_t key_numbered(size_t number) {
    return scramble((uint32_t)number + 12345);
}

/* One to one on the numbers below `count`, a power of two. */
static __device__ uint32_t shuffle(size_t index, size_t count) {
    uint32_t x = (uint32_t)index, mask = (uint32_t)count - 1;
    for (int round = 0; round < 3; round++)
        x = ((x ^ x >> 13) * 0x9e3779b1u + 1) & mask;
    return x ^ x >> 13;
}

enum class Action { INSERT, ADD, COUNT };

/* The keys come in random order, equally often. An insert's value is its index, which shows that a
 * key ended with one of its own values. */
struct Updates {
    Action action;
    size_t distinct;
    DeviceArray<uint32_t> keys, values, totals; /* of each key's values */

    Updates(Action what, size_t count, size_t different)
        : action(what), distinct(different), keys(count), values(count), totals(different) {
        totals.clear();
        fill(action, count, distinct, keys.data, values.data, totals.data);
    }
    static void fill(Action what, size_t count, size_t different, uint32_t *key, uint32_t *value,
                     uint32_t *total) {
        for_each_index(count, [=] __device__(size_t i) {
            uint32_t number = shuffle(i, count) % (uint32_t)different;
            key[i] = key_numbered(number);
            value[i] = what == Action::INSERT ? (uint32_t)i
                       : what == Action::ADD  ? 1 + random_bits(i, 1) % 16
                                              : 1;
            if (what != Action::INSERT)
                atomicAdd(&total[number], value[i]);
        });
    }
};

/* `value_of` looks a key up in one side's table. */
template <typename Lookup>
static void check_table(const Updates &updates, Lookup value_of) {
    const uint32_t *keys = updates.keys.data, *totals = updates.totals.data;
    size_t count = updates.keys.count;
    bool inserted = updates.action == Action::INSERT;
    REQUIRE_ALL(updates.distinct, [=] __device__(size_t number) {
        uint64_t value = value_of(key_numbered(number));
        return inserted ? value < count && keys[value] == key_numbered(number)
                        : value == totals[number];
    });
}

/* An empty map on the device. */
struct OurMap {
    Arena arena;
    um_map *map;
    um_map empty;

    explicit OurMap(size_t capacity) : map(um_map_create(arena, 4, 4, capacity)) {
        UM_MADE(map);
        empty = *map;
        UM(um_to_device(arena, nullptr));
    }
    /* By its public layout, which saves two moves of the whole map before every run. */
    void clear() const {
        CUDA(cudaMemsetAsync(empty.slots, 0, (empty.slot_count + 1) * sizeof(uint2)));
        CUDA(cudaMemcpy(map, &empty, sizeof empty, cudaMemcpyDefault));
    }
    void update(const Updates &updates) const {
        const uint32_t *keys = updates.keys.data;
        const uint32_t *values = updates.action == Action::COUNT ? nullptr : updates.values.data;
        if (updates.action == Action::INSERT)
            UM(um_map_insert_all(map, keys, values, updates.keys.count, nullptr));
        else
            UM(um_map_add_all(map, keys, values, updates.keys.count, nullptr));
    }
    void check(const Updates &updates) const {
        const um_map *filled = map;
        um_map now;
        CUDA(cudaMemcpy(&now, map, sizeof now, cudaMemcpyDefault));
        REQUIRE(now.length == updates.distinct && now.refused == 0);
        check_table(updates, [=] __device__(uint32_t key) {
            uint64_t value;
            return um_device_map_find(filled, key, &value) ? value : UINT64_MAX;
        });
    }
    bool enter(Contest &contest, const Updates &updates) const {
        contest.prepare = [this] { clear(); };
        contest.check = [this, &updates] { check(updates); };
        return contest.ours([&] { update(updates); });
    }
};

static void time_updates(Contest &contest, const Updates &updates, const OurMap &ours) {
    if (!ours.enter(contest, updates))
        return;
    DeviceArray<uint2> slots(ours.empty.slot_count);
    Table table = {slots.data, (uint32_t)slots.count - 1};
    contest.prepare = [&] { slots.clear(); };
    contest.check = [&] {
        check_table(updates, [=] __device__(uint32_t key) {
            return table.find(key, table.slots[table.home(key)]);
        });
    };
    contest.against(table_updates(table, updates.action == Action::ADD, updates.keys.data,
                                  updates.values.data, updates.keys.count));
}

/* It seeks the keys that were inserted, or as many that are `missing`, for which it must find 0. */
static void time_finds(Contest &contest, const Updates &inserts, const OurMap &ours, bool missing) {
    size_t count = inserts.keys.count, distinct = inserts.distinct;
    DeviceArray<uint32_t> results(count), absent(missing ? count : 0);
    uint32_t *found = results.data, *keys = missing ? absent.data : inserts.keys.data;
    if (missing)
        for_each_index(count, [=] __device__(size_t i) { keys[i] = key_numbered(distinct + i); });
    contest.spoil = [&] { results.spoil(); };
    contest.check = [=] {
        REQUIRE_ALL(count, [=] __device__(size_t i) {
            return missing ? found[i] == 0 : found[i] < count && keys[found[i]] == keys[i];
        });
    };
    ours.update(inserts);
    if (!contest.ours([&] { UM(um_map_find_all(ours.map, keys, found, nullptr, count, nullptr)); }))
        return;
    DeviceArray<uint2> slots(ours.empty.slot_count);
    Table table = {slots.data, (uint32_t)slots.count - 1};
    slots.clear();
    table_updates(table, false, inserts.keys.data, inserts.values.data, count)[0].variants[0]();
    contest.against(table_finds(table, keys, found, count));
}

void bench_map(const bench_case *self) {
    size_t distinct = self->parameter ? self->parameter : 1 << 22;
    Updates updates(bench_name_has(self, "add") ? Action::ADD : Action::INSERT,
                    bench_name_has(self, "distinct") ? distinct : 1 << 26, distinct);
    OurMap ours(distinct);
    Contest contest(self);
    if (bench_name_has(self, "find"))
        time_finds(contest, updates, ours, bench_name_has(self, "missing"));
    else
        time_updates(contest, updates, ours);
}

void bench_map_count(const bench_case *self) {
    Updates updates(Action::COUNT, 1 << 27, bench_name_has(self, "8m") ? 1 << 23 : 1 << 22);
    OurMap ours(updates.distinct);
    Contest contest(self);
    if (!ours.enter(contest, updates))
        return;
    DeviceArray<uint32_t> keys(updates.keys.count), counts(updates.keys.count), length(1);
    KeyCounts out = {keys.data, counts.data, length.data};
    uint32_t distinct = (uint32_t)updates.distinct;
    contest.prepare = [] {};
    contest.spoil = [&] { keys.spoil(), counts.spoil(), length.spoil(); };
    contest.check = [&] {
        REQUIRE(length.first() == distinct);
        check_table(updates, [=] __device__(uint32_t key) {
            uint32_t place = 0;
            for (uint32_t step = distinct / 2; step; step /= 2)
                place += out.keys[place + step] <= key ? step : 0;
            return out.keys[place] == key ? out.counts[place] : 0;
        });
    };
    contest.against(cub_key_counts((int)updates.keys.count, updates.keys.data, out));
}
