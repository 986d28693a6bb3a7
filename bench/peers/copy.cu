/* Copies of rows from a table to offsets, by hand. */
#include "copy.cuh"
#include "groups.cuh"

constexpr int DEPTH = 4; /* the loads that a thread has under way */

/* GROUP threads take ROWS rows at once, in words of T. The host has seen that those are aligned. */
template <int GROUP, int ROWS, typename T>
static __global__ void copy_by_groups(CopyJob job) {
    constexpr int PER_WORD = sizeof(T) / sizeof(float), STEPS = DEPTH / ROWS;
    const int first = blockIdx.x * (THREADS / GROUP * ROWS) + threadIdx.x / GROUP;
    const T *from[ROWS];
    T *to[ROWS];
    int words[ROWS], most = 0;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int wanted = first + r * (THREADS / GROUP), row = min(wanted, job.rows.count - 1);
        from[r] = (const T *)job.table[row];
        to[r] = (T *)(job.out + job.rows.offsets[row]);
        words[r] = wanted == row ? (int)job.lengths[row] / PER_WORD : 0;
        most = max(most, words[r]);
    }
    for (int at = threadIdx.x % GROUP; at < most; at += STEPS * GROUP) {
        T held[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            if (int i = at + k / ROWS * GROUP; i < words[k % ROWS])
                held[k] = __ldg(from[k % ROWS] + i);
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            if (int i = at + k / ROWS * GROUP; i < words[k % ROWS])
                to[k % ROWS][i] = held[k];
    }
}

constexpr int PER_THREAD = 8, TILE = THREADS * PER_THREAD;

/* The last row, from `low` to `high`, that starts at or before the element. */
static __device__ int search(const int *offsets, int low, int high, int element) {
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (__ldg(offsets + middle) <= element)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static __global__ void find_tiles(Layout rows, int tiles, int *first_rows) {
    if (const int tile = (int)thread_id(); tile <= tiles)
        first_rows[tile] = search(rows.offsets, 0, rows.count - 1, tile * TILE);
}

/* A block takes a tile of the output, whatever the lengths. */
static __global__ void copy_by_tiles(CopyJob job, const int *first_rows) {
    const int first = blockIdx.x * TILE + threadIdx.x, last_row = first_rows[blockIdx.x + 1];
    int row = first_rows[blockIdx.x];
    float held[PER_THREAD];
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++)
        if (int i = first + k * THREADS; i < job.rows.total) {
            row = search(job.rows.offsets, row, last_row, i);
            held[k] = __ldg(job.table[row] + (i - job.rows.offsets[row]));
        }
#pragma unroll
    for (int k = 0; k < PER_THREAD; k++)
        if (int i = first + k * THREADS; i < job.rows.total)
            job.out[i] = held[k];
}

template <typename T>
static void add_groups(CopyJob job, Peer *peer) {
    for_each_size<1, 2, 4, 8, 16, 32, 128, 256>([&](auto group) {
        for_each_size<1, DEPTH>([&](auto rows) {
            constexpr int GROUP = group(), ROWS = rows();
            if (suits(job.rows, GROUP * sizeof(T) / sizeof(float), GROUP >= WARP ? 4096 : 40))
                peer->variants.push_back([=] {
                    copy_by_groups<GROUP, ROWS, T>
                        <<<blocks_for(job.rows.count, THREADS / GROUP * ROWS), THREADS>>>(job);
                });
        });
    });
}

Peers copies_by_hand(CopyJob job) {
    Peer groups = {"threads-per-row", {}};
    add_groups<float>(job, &groups);
    if (job.rows.is_even() && job.rows.longest % Vector<float>::SIZE == 0)
        add_groups<float4>(job, &groups);
    const int tiles = blocks_for(job.rows.total, TILE);
    DeviceArray<int> first_rows(tiles + 1);
    const Work by_tiles = [=] {
        find_tiles<<<blocks_for(tiles + 1), THREADS>>>(job.rows, tiles, first_rows.data);
        copy_by_tiles<<<tiles, THREADS>>>(job, first_rows.data);
    };
    return {groups, {"tiles-by-hand", {by_tiles}}};
}
