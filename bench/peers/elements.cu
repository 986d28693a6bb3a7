/* By hand, the row jobs that write as much as they read: scans, divisions and runs. */
#include "groups.cuh"

/* Adds a kernel that gives each row `group` threads, if that suits the rows. */
template <typename In, typename Out>
static void try_group(Peer &peer, int group, void (*kernel)(Layout, In, Out), Layout rows, In in,
                      Out out) {
    unsigned blocks = blocks_for((size_t)rows.count * group);
    if (group_suits(rows, group))
        peer.variants.push_back([=] { kernel<<<blocks, THREADS>>>(rows, in, out); });
}

/* A group scans GROUP elements with shuffles, and carries their total on to the next. */
template <int GROUP, int DEPTH>
static __global__ void scan_by_groups(Layout rows, const float *__restrict__ in, float *out) {
    int lane = threadIdx.x % GROUP;
    Span span = span_of(rows, (int)(thread_id() / GROUP));
    float carried = 0;
    for (int done = 0; __any_sync(ALL_LANES, done < span.length); done += GROUP * DEPTH) {
        float held[DEPTH];
#pragma unroll
        for (int k = 0, j = done + lane; k < DEPTH; k++, j += GROUP)
            held[k] = j < span.length ? in[span.begin + j] : 0;
#pragma unroll
        for (int k = 0, j = done + lane; k < DEPTH; k++, j += GROUP) {
#pragma unroll
            for (int distance = 1; distance < GROUP; distance *= 2) {
                float before = __shfl_up_sync(ALL_LANES, held[k], distance, GROUP);
                held[k] += lane >= distance ? before : 0;
            }
            if (j < span.length)
                out[span.begin + j] = carried + held[k];
            carried += __shfl_sync(ALL_LANES, held[k], GROUP - 1, GROUP);
        }
    }
}

/* A block copies its rows to shared memory, where a thread scans each. */
static __global__ void scan_staged(Layout rows, const float *in, float *out, int per_block) {
    Span all = span_of_block(rows, per_block);
    int origin = stage(in, all), end = min((int)(blockIdx.x + 1) * per_block, rows.count);
    float *staged = shared_memory<float>();
    for (int row = blockIdx.x * per_block + threadIdx.x; row < end; row += blockDim.x) {
        Span span = span_of(rows, row);
        float sum = 0;
        for (int j = 0; j < span.length; j++)
            staged[span.begin - origin + j] = sum += staged[span.begin - origin + j];
    }
    __syncthreads();
    for (int i = all.begin + threadIdx.x; i < all.begin + all.length; i += blockDim.x)
        out[i] = staged[i - origin];
}

Peers row_scans_by_hand(Layout rows, const float *in, float *out) {
    Peer groups = {"threads-per-row", {}}, staged = {"staged", {}};
    for_each_size<4, 8, 16, 32>([&](auto group) {
        try_group(groups, group, scan_by_groups<decltype(group)::value, 3>, rows, in, out);
        try_group(groups, group, scan_by_groups<decltype(group)::value, 8>, rows, in, out);
    });
    for_each_staging<float>(rows, [&](int threads, int per_block, size_t bytes) {
        staged.variants.push_back([=] {
            scan_staged<<<blocks_for(rows.count, per_block), threads, bytes>>>(rows, in, out,
                                                                               per_block);
        });
    });
    return {groups, staged};
}

template <int GROUP, int DEPTH>
static __global__ void divide_by_groups(Layout rows, const float *__restrict__ divisors,
                                        float *values) {
    int row = (int)(thread_id() / GROUP);
    Span span = span_of(rows, row);
    float divisor = row < rows.count ? divisors[row] : 1;
    for (int first = threadIdx.x % GROUP; first < span.length; first += GROUP * DEPTH) {
        float held[DEPTH];
#pragma unroll
        for (int k = 0, j = first; k < DEPTH; k++, j += GROUP)
            held[k] = j < span.length ? values[span.begin + j] : 0;
#pragma unroll
        for (int k = 0, j = first; k < DEPTH; k++, j += GROUP)
            if (j < span.length)
                values[span.begin + j] = held[k] / divisor;
    }
}

static __global__ void divide_flat(int count, const int *__restrict__ row_ids,
                                   const float *__restrict__ divisors, float *values) {
    constexpr int SIZE = Vector<float>::SIZE;
    int v = (int)thread_id();
    if (v * SIZE >= count)
        return;
    Vector<float> held = ((Vector<float> *)values)[v];
    Vector<int> ids = ((const Vector<int> *)row_ids)[v];
#pragma unroll
    for (int k = 0; k < SIZE; k++)
        if (v * SIZE + k < count)
            held.at[k] /= divisors[ids.at[k]];
    ((Vector<float> *)values)[v] = held;
}

Peers divisions_by_hand(Layout rows, const int *row_ids, const float *divisors, float *values) {
    Peer groups = {"threads-per-row", {}};
    for_each_size<1, 2, 4, 8, 16, 32>([&](auto group) {
        try_group(groups, group, divide_by_groups<decltype(group)::value, 3>, rows, divisors,
                  values);
        try_group(groups, group, divide_by_groups<decltype(group)::value, 8>, rows, divisors,
                  values);
    });
    unsigned blocks = blocks_for(rows.total, THREADS * Vector<float>::SIZE);
    Work flat = [=] { divide_flat<<<blocks, THREADS>>>(rows.total, row_ids, divisors, values); };
    return {groups, {"flat", {flat}}};
}

/* The last element of a run writes it out. A ballot of those tells each one the run's number, and
 * where the run before it ended. */
template <int GROUP, int DEPTH>
static __global__ void runs_by_groups(Layout rows, const int32_t *__restrict__ in, Runs out) {
    int row = (int)(thread_id() / GROUP), lane = threadIdx.x % GROUP;
    int first_lane = threadIdx.x % WARP - lane, found = 0, open_start = 0;
    Span span = span_of(rows, row);
    for (int done = 0; __any_sync(ALL_LANES, done < span.length); done += GROUP * DEPTH) {
        int32_t value[DEPTH], next[DEPTH];
#pragma unroll
        for (int k = 0, j = done + lane; k < DEPTH; k++, j += GROUP) {
            value[k] = j < span.length ? in[span.begin + j] : 0;
            next[k] = j + 1 < span.length ? in[span.begin + j + 1] : 0;
        }
#pragma unroll
        for (int k = 0, j = done + lane; k < DEPTH; k++, j += GROUP) {
            bool is_last = j + 1 < span.length ? next[k] != value[k] : j + 1 == span.length;
            unsigned lasts =
                __ballot_sync(ALL_LANES, is_last) >> first_lane & ALL_LANES >> (WARP - GROUP);
            unsigned before = lasts & ((1u << lane) - 1);
            if (is_last) {
                int run = span.begin + found + __popc(before);
                out.values[run] = value[k];
                out.counts[run] = j + 1 - (before ? j - lane + WARP - __clz(before) : open_start);
            }
            found += __popc(lasts);
            open_start = lasts ? j - lane + WARP - __clz(lasts) : open_start;
        }
    }
    if (lane == 0 && row < rows.count)
        out.per_row[row] = found;
}

Peers runs_by_hand(Layout rows, const int32_t *in, Runs out) {
    Peer groups = {"threads-per-row", {}};
    for_each_size<1, 4, 8, 32>([&](auto group) {
        try_group(groups, group, runs_by_groups<decltype(group)::value, 3>, rows, in, out);
        try_group(groups, group, runs_by_groups<decltype(group)::value, 6>, rows, in, out);
    });
    return {groups};
}
