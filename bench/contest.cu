#include "contest.cuh"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <stdexcept>

void fail(const std::string &why, const char *file, int line) {
    const char *slash = strrchr(file, '/');
    throw std::runtime_error(why + " (" + (slash ? slash + 1 : file) + ":" + std::to_string(line) +
                             ")");
}

void require_success(cudaError_t error, const char *file, int line) {
    if (error != cudaSuccess)
        fail(std::string("CUDA: ") + cudaGetErrorString(error), file, line);
}

std::shared_ptr<void> device_memory(size_t bytes) {
    void *memory;
    CUDA(cudaMalloc(&memory, bytes + sizeof(Vector<char>)));
    return {memory, cudaFree};
}

std::shared_ptr<void> pinned_memory(size_t bytes) {
    void *memory;
    CUDA(cudaMallocHost(&memory, bytes));
    return {memory, cudaFreeHost};
}

/* After a fault in a kernel, every later CUDA call of the process fails too. */
static void note_failure(const char *name, const std::string &side, const std::exception &error) {
    bench_fail(name, side.c_str(), error.what());
    (void)cudaGetLastError();
    if (cudaDeviceSynchronize() != cudaSuccess) {
        fputs("umnest-bench: CUDA cannot go on, so the run ends here\n", stderr);
        exit(EXIT_FAILURE);
    }
}

void bench_run_on_gpu(const bench_case *self) {
    try {
        self->run(self);
        CUDA(cudaDeviceSynchronize());
    } catch (const std::exception &error) {
        note_failure(self->name, "setting up", error);
    }
}

static cudaEvent_t new_event() {
    cudaEvent_t event;
    CUDA(cudaEventCreate(&event));
    return event;
}

/* The milliseconds between two events on an idle GPU, so the host's part of the work counts. */
double Contest::run(const Work &work) const {
    static const cudaEvent_t start = new_event(), stop = new_event();
    float ms = 0;
    prepare();
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaEventRecord(start));
    for (int i = 0; i < calls; i++)
        work();
    CUDA(cudaEventRecord(stop));
    CUDA(cudaEventSynchronize(stop));
    CUDA(cudaGetLastError());
    CUDA(cudaEventElapsedTime(&ms, start, stop));
    return ms;
}

/* A variant's first run loads its code. Its second shows whether it is close enough to the best to
 * deserve a few more. */
const Work &Contest::fastest(const std::vector<Work> &variants) const {
    constexpr int MOST_TRIALS = 4;
    constexpr double CLOSE = 1.2;
    const Work *best = &variants[0];
    double best_ms = INFINITY;
    for (const Work &variant : variants) {
        double ms = fmin(run(variant), run(variant));
        for (int trial = 2; trial < MOST_TRIALS && ms < CLOSE * best_ms && ms < enough_ms; trial++)
            ms = fmin(ms, run(variant));
        if (ms < best_ms)
            best_ms = ms, best = &variant;
    }
    return *best;
}

double Contest::time(const Peer &side) const {
    double ms = NAN;
    try {
        const Work &work = side.variants.size() > 1 ? fastest(side.variants) : side.variants[0];
        bench_runs runs = {};
        spoil();
        while (bench_record(&runs, run(work), enough_ms))
            continue;
        ms = bench_median(&runs) / calls;
        check();
        return ms;
    } catch (const std::exception &error) {
        std::string after = std::isnan(ms) ? "" : " after " + std::to_string(ms) + " ms";
        note_failure(name.c_str(), side.name + after, error);
        return NAN;
    }
}

void Contest::report(const char *peer, double peer_ms) const {
    bench_case line = {name.c_str(), nullptr, 0};
    if (!std::isnan(peer_ms))
        bench_report(&line, ours_ms, peer, peer_ms);
}

bool Contest::ours(const Work &work) {
    ours_ms = time({"ours", {work}});
    if (!bench_wants_peers())
        report(nullptr, 0);
    return bench_wants_peers();
}

void Contest::against(const Peers &peers) {
    for (const Peer &peer : peers)
        if (!peer.variants.empty())
            report(peer.name.c_str(), time(peer));
}

Arena::Arena(um_direction direction) {
    um_arena_options options = {};
    options.size = sizeof options;
    options.name = "bench";
    options.direction = direction;
    arena.reset(um_arena_create(&options), um_arena_destroy);
    UM_MADE(arena);
}

bool can_fault() {
    int device, concurrent;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&concurrent, cudaDevAttrConcurrentManagedAccess, device));
    return concurrent && um_arena_memory(Arena()) == UM_MEMORY_MANAGED;
}
