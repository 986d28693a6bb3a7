/* copy/: rows behind a shuffled table are packed. scatter/: records go from the host to scattered
 * places on the device. */
#include "data.cuh"
#include "peers/copy.cuh"

#include <cstring>
#include <numeric>

/* One to one below `count`. Each step is so below a power of two, and is repeated until it fits. */
static __host__ __device__ uint32_t shuffled(uint32_t index, uint32_t count) {
    unsigned bits = 2;
    while ((count - 1) >> bits)
        bits++;
    do
        for (uint32_t round = 0; round < 3; round++) {
            index = (index * 0x9e3779b1u + round) & ((1u << bits) - 1);
            index ^= index >> bits / 2;
        }
    while (index >= count);
    return index;
}

static DeviceArray<int> offsets_for(const DeviceArray<int> &lengths) {
    std::vector<int> offsets(lengths.count + 1);
    CUDA(cudaMemcpy(&offsets[1], lengths.data, lengths.count * sizeof(int), cudaMemcpyDefault));
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    return DeviceArray<int>(offsets);
}

void bench_copy(const bench_case *self) {
    RowSet set(self, DATA_BYTES / sizeof(float));
    const Layout stored = set;
    DeviceArray<float> values = random_fractions<float>(stored.total, 1), packed(stored.total);
    DeviceArray<float *> table(stored.count);
    DeviceArray<size_t> lengths(stored.count);
    DeviceArray<int> offsets(stored.count);
    for_each_index(stored.count, [=, in = values.data, starts = table.data, wide = lengths.data,
                                  narrow = offsets.data] __device__(size_t i) {
        const uint32_t row = shuffled((uint32_t)i, stored.count);
        starts[i] = in + stored.offsets[row];
        wide[i] = narrow[i] = stored.offsets[row + 1] - stored.offsets[row];
    });
    CopyJob job = {table.data, lengths.data, stored, packed.data};
    if (!stored.is_even())
        job.rows.offsets = (offsets = offsets_for(offsets)).data;
    Contest contest(self);
    contest.spoil = [&] { packed.spoil(); };
    contest.check = [=] {
        REQUIRE_ALL(job.rows.total, [=] __device__(size_t i) {
            const int row = job.rows.row_of(i);
            return job.out[i] == job.table[row][i - job.rows.offsets[row]];
        });
    };
    if (!contest.ours([&] {
            UM(um_copy_rows(UM_OFFSET_ROWS(job.out, job.rows.count, job.rows.offsets),
                            UM_RAGGED_ROWS(job.table, job.rows.count, job.lengths), nullptr));
        }))
        return;
    with_each_cub([&](auto cub) { contest.against(cub_copies(cub, job)); });
    contest.against(copies_by_hand(job));
}

struct Record {
    uint4 parts[4];
};

static __global__ void scatter_records(Record *records, const Record *packed,
                                       const uint32_t *places, size_t count) {
    if (const size_t i = thread_id() / 4, part = thread_id() % 4; i < count)
        records[places[i]].parts[part] = packed[i].parts[part];
}

/* Each side packs the records and their places into a standing buffer, sends that in one copy, and
 * waits for the records to arrive. Ours is ordinary memory, and the peer's is pinned. */
void bench_scatter(const bench_case *self) {
    constexpr uint32_t RECORDS = DATA_BYTES / sizeof(Record);
    const size_t count = self->parameter, bytes = count * (sizeof(Record) + sizeof(Record *));
    Arena arena;
    Record *records = (Record *)um_calloc(arena, RECORDS, sizeof(Record));
    Record *sent = (Record *)um_malloc(arena, bytes);
    UM_MADE(records && sent);
    UM(um_to_device(arena, nullptr));
    std::vector<Record> edits(count);
    std::vector<uint32_t> places(count);
    for (uint32_t i = 0; i < count; i++) {
        places[i] = shuffled(i, RECORDS);
        for (uint32_t part = 0; part < 4; part++)
            edits[i].parts[part] = {random_bits(i, part), i, part, 1};
    }
    std::vector<Record> ordinary(blocks_for(bytes, sizeof(Record)));
    Record *packed = ordinary.data();
    Contest contest(self);
    contest.calls = 20;
    contest.spoil = [=] { CUDA(cudaMemset(records, 0, DATA_BYTES)); };
    contest.check = [=] {
        REQUIRE_ALL(4 * count, [=] __device__(size_t at) {
            const uint32_t i = at / 4, part = at % 4;
            const uint4 got = records[shuffled(i, RECORDS)].parts[part];
            return got.x == random_bits(i, part) && got.y == i && got.z == part && got.w == 1;
        });
    };
    if (!contest.ours([&] {
            Record **targets = (Record **)(packed + count);
            for (size_t i = 0; i < count; i++)
                packed[i] = edits[i], targets[i] = records + places[i];
            UM(um_write(arena, sent, packed, bytes, nullptr));
            UM(um_copy_rows(UM_ROWS((Record **)(sent + count), count, 1),
                            UM_FLAT_ROWS(sent, count, 1), nullptr));
            CUDA(cudaStreamSynchronize(nullptr));
        }))
        return;
    const std::shared_ptr<void> pinned = pinned_memory(bytes);
    packed = (Record *)pinned.get();
    DeviceArray<char> staging(bytes);
    const Work by_hand = [&] {
        uint32_t *numbers = (uint32_t *)(packed + count);
        const Record *arrived = (const Record *)staging.data;
        for (size_t i = 0; i < count; i++)
            packed[i] = edits[i], numbers[i] = places[i];
        CUDA(cudaMemcpyAsync(staging.data, packed, count * (sizeof(Record) + sizeof(uint32_t)),
                             cudaMemcpyHostToDevice));
        scatter_records<<<blocks_for(4 * count), THREADS>>>(
            records, arrived, (const uint32_t *)(arrived + count), count);
        CUDA(cudaStreamSynchronize(nullptr));
    };
    contest.against({{"by-hand", {by_hand}}});
}
