/* The state of the sort of long rows: its scratch memory, and the batch of rows that it is at. */
#ifndef UMNEST_KERNELS_GPU_SORT_BATCH_CUH
#define UMNEST_KERNELS_GPU_SORT_BATCH_CUH

#include "gpu/sort_steps.cuh"

namespace umi_sort {

constexpr unsigned DIGIT_BITS = 8, DIGITS = 1u << DIGIT_BITS;
constexpr unsigned RADIX_THREADS = 512, RADIX_WARPS = RADIX_THREADS / WARP;
constexpr unsigned BATCH_ROWS = RADIX_THREADS; /* one block gathers a batch, a thread to a row */

/* Larger tiles write longer stretches for each digit. These are the largest whose items fit a
 * thread's registers, and 64 KiB of shared memory. */
template <typename K>
constexpr unsigned TILE_ITEMS = K::BYTES == 4 ? 20 : 96 / K::BYTES;
template <typename K>
constexpr unsigned TILE = RADIX_THREADS *TILE_ITEMS<K>;
template <typename K>
constexpr unsigned PASSES = 8 * sizeof(typename K::Key) / DIGIT_BITS;

template <typename Key>
__device__ __forceinline__ unsigned digit_of(Key rank, unsigned place) {
    return (unsigned)(rank >> place * DIGIT_BITS) % DIGITS;
}

enum class Stage : unsigned { GATHER, PREPARE, COUNT, SCAN, PASS, RETURN_PAGES };

struct Plan {
    Stage stage;
    size_t next_candidate;
    unsigned rows, tiles; /* of the batch */
    bool paged;           /* the batch is one row that is longer than the buffer */
    unsigned places;      /* a bit for each digit's place that has yet to be sorted by */
    unsigned passes_done;
    /* A pass over a paged row takes several steps, each of `step_tiles` from `first_tile`. */
    unsigned first_tile, step_tiles;
    unsigned side; /* which half of `reports` and `carried` this step reads */
};

template <typename K>
struct BatchRow {
    Span<K> home;
    size_t length;
    unsigned number, first_tile; /* both within the batch */
};

/* What tasks gather with atomics, for the planner or for each other. */
struct Tallies {
    unsigned varying_places;
    unsigned pages_taken;
};

template <typename K>
struct Workspace {
    unsigned buffer_tiles;
    Span<K> buffer;
    Step<Plan> *announcement;
    Tallies *tallies;
    BatchRow<K> *rows;
    BatchRow<K> *row_of_tile; /* copies, which spare each tile a dependent load */
    Counter *starts;          /* [row][place][digit]: the digit's count, and then where it starts */
    Counter *carried;         /* [side][digit]: where it continues, in a pass of several steps */
    unsigned *reports;        /* [side][tile][digit]: see sort_radix.cuh */

    __device__ Counter *starts_of(unsigned row, unsigned place) const {
        return starts + (row * PASSES<K> + place) * DIGITS;
    }
    __device__ unsigned *reports_of(unsigned side, unsigned tile) const {
        return reports + (side * buffer_tiles + tile) * DIGITS;
    }
};

/* One tile of a batch. */
template <typename K>
struct Tile {
    BatchRow<K> row;
    size_t offset; /* in the row */
    unsigned count;

    __device__ Tile(const Workspace<K> &space, const Plan &plan, unsigned number)
        : row(plan.paged ? space.rows[0] : space.row_of_tile[number]),
          offset((size_t)(number - row.first_tile) * TILE<K>),
          count((unsigned)smaller<size_t>(TILE<K>, row.length - offset)) {}
};

/* The sum of the amounts of the threads below this one, among the first WARPS warps. Every thread
 * of the block calls it, with a barrier between two calls. */
template <unsigned WARPS>
__device__ __forceinline__ unsigned sum_below(unsigned amount) {
    __shared__ unsigned totals[WARPS];
    const unsigned warp = threadIdx.x / WARP;
    unsigned sum = 0;
    if (warp < WARPS) {
        sum = um_detail_::running_total(amount);
        if (lane_id() == WARP - 1)
            totals[warp] = sum;
    }
    __syncthreads();
    if (warp < WARPS)
        for (unsigned below = 0; below < WARPS - 1; below++)
            sum += below < warp ? totals[below] : 0;
    return sum - amount;
}

} // namespace umi_sort

#endif
