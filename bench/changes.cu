/* changes/: a step in which a kernel and then the host edit records of a large arena. */
#include "contest.cuh"

struct alignas(64) Record {
    uint32_t words[16];
};

constexpr size_t BYTES = 1 << 30, RECORDS = BYTES / sizeof(Record), WORDS = 16;

/* The records that one side edits in one step. They differ from each other. */
struct Edits {
    size_t count;
    bool are_scattered;
    uint32_t seed;

    __host__ __device__ size_t operator[](size_t i) const {
        if (!are_scattered)
            return i;
        uint32_t x = (uint32_t)i + scramble(seed); /* each line is one to one below RECORDS */
        x = x * 0x9e3779b1u % RECORDS;
        x = (x ^ x >> 12) * 0x85ebca6bu % RECORDS;
        return x ^ x >> 12;
    }
};

/* The data on its two sides, which are the same addresses in an arena. */
struct Run {
    Edits by_kernel, by_host;
    Record *host, *device;
    uint32_t steps = 0;

    void start_step() {
        steps++;
        by_kernel.seed = 2 * steps;
        by_host.seed = 2 * steps + 1;
    }
};

static void edit_on_device(Record *records, Edits edits) {
    for_each_index(edits.count * WORDS,
                   [=] __device__(size_t i) { records[edits[i / WORDS]].words[i % WORDS]++; });
}

static void edit_on_host(Record *records, Edits edits) {
    for (size_t i = 0; i < edits.count; i++) {
        Record &record = records[edits[i]];
        for (uint32_t &word : record.words)
            word++;
    }
}

static void fill(Record *records) {
    for (size_t i = 0; i < RECORDS * WORDS; i++)
        records[i / WORDS].words[i % WORDS] = (uint32_t)i;
}

/* Every word, against the number of times that its record was edited. */
static void check(const Run &run, const Record *records) {
    std::vector<uint32_t> times(RECORDS);
    for (Run replay = {run.by_kernel, run.by_host, nullptr, nullptr}; replay.steps < run.steps;) {
        replay.start_step();
        for (const Edits &edits : {replay.by_kernel, replay.by_host})
            for (size_t i = 0; i < edits.count; i++)
                times[edits[i]]++;
    }
    bool right = true;
    for (size_t i = 0; i < RECORDS * WORDS; i++)
        right &= records[i / WORDS].words[i % WORDS] == i + times[i / WORDS];
    REQUIRE(right);
}

static void check_device(const Run &run) {
    std::unique_ptr<Record[]> seen(new Record[RECORDS]);
    CUDA(cudaMemcpy(seen.get(), run.device, BYTES, cudaMemcpyDefault));
    check(run, seen.get());
}

static Work in_arena(Contest &contest, Run plan, um_direction direction) {
    Arena arena(direction);
    auto run = std::make_shared<Run>(plan);
    UM_MADE(run->host = run->device = (Record *)um_aligned_alloc(arena, alignof(Record), BYTES));
    fill(run->host);
    UM(um_to_device(arena, nullptr));
    contest.check = [=] {
        check_device(*run);
        UM(um_to_host(arena, nullptr));
        check(*run, run->host);
    };
    return [=] {
        run->start_step();
        edit_on_device(run->device, run->by_kernel);
        UM(um_to_host(arena, nullptr));
        edit_on_host(run->host, run->by_host);
        UM(um_to_device(arena, nullptr));
    };
}

/* Kernels pack into pinned memory and scatter from it, which spares a copy each way. */
static void step_by_hand(Run &run, Record *packed) {
    run.start_step();
    const Edits by_kernel = run.by_kernel, by_host = run.by_host;
    Record *device = run.device;
    edit_on_device(device, by_kernel);
    if (by_kernel.are_scattered)
        for_each_index(by_kernel.count * WORDS, [=] __device__(size_t i) {
            packed[i / WORDS].words[i % WORDS] = device[by_kernel[i / WORDS]].words[i % WORDS];
        });
    else
        CUDA(
            cudaMemcpyAsync(run.host, device, by_kernel.count * sizeof(Record), cudaMemcpyDefault));
    CUDA(cudaStreamSynchronize(nullptr));
    for (size_t i = 0; by_kernel.are_scattered && i < by_kernel.count; i++)
        run.host[by_kernel[i]] = packed[i];
    edit_on_host(run.host, by_host);
    for (size_t i = 0; i < by_host.count; i++)
        packed[i] = run.host[by_host[i]];
    for_each_index(by_host.count * WORDS, [=] __device__(size_t i) {
        device[by_host[i / WORDS]].words[i % WORDS] = packed[i / WORDS].words[i % WORDS];
    });
}

static Work by_hand(Contest &contest, Run plan) {
    const std::shared_ptr<void> host = pinned_memory(BYTES), device = device_memory(BYTES);
    const std::shared_ptr<void> packed = pinned_memory(plan.by_host.count * sizeof(Record));
    auto run = std::make_shared<Run>(plan);
    run->host = (Record *)host.get();
    run->device = (Record *)device.get();
    fill(run->host);
    CUDA(cudaMemcpy(run->device, run->host, BYTES, cudaMemcpyDefault));
    contest.check = [run, host, device] {
        check_device(*run);
        check(*run, run->host);
    };
    return [=] { step_by_hand(*run, (Record *)packed.get()); };
}

void bench_changes(const bench_case *self) {
    const bool all = bench_name_has(self, "all"), quarter = bench_name_has(self, "kernel");
    const Edits scattered = {quarter ? 100 : self->parameter, true, 0}, whole = {RECORDS, false, 0};
    const Run plan = {all       ? whole
                      : quarter ? Edits{RECORDS / 4, false, 0}
                                : scattered,
                      all ? whole : scattered, nullptr, nullptr};
    Contest contest(self);
    contest.enough_ms = all ? 1500 : 300;
    if (!contest.ours(in_arena(contest, plan, UM_DIRECTION_CHANGES)))
        return;
    contest.against({{"whole", {in_arena(contest, plan, UM_DIRECTION_BOTH)}}});
    if (!all)
        contest.against({{"by-hand", {by_hand(contest, plan)}}});
}
