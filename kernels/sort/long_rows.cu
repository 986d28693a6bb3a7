/* Sorts the rows that are too long for a block, by a radix sort from the lowest digit up.
 *
 * The host never learns their lengths, so one kernel plans its own steps (steps.cuh). It takes
 * as many rows as fit a fixed buffer, a batch, and cuts them into tiles. For each batch:
 *
 *   GATHER        one block picks the rows
 *   PREPARE       a task for each row clears its counts, and tells its tiles whose they are
 *   COUNT, SCAN   find where each digit starts in each row
 *   PASS          for each digit, moves the rows to the buffer or back
 *   RETURN_PAGES  only for a row longer than the buffer, which is a batch of its own and is
 *                 sorted in place */
#include "sort/radix_sort.cuh"

namespace umi_sort {
namespace {

/* Each step ends with the GPU half idle for some microseconds, so steps should be long. With the
 * rest of the workspace and the lists, this stays within the scratch memory that is kept. */
constexpr size_t BUFFER_BYTES = 128 << 20, BUFFERS_IN_A_STEP = 2;

/* This leaves a thread 64 registers. Several small blocks hide each other's waits. */
constexpr unsigned BLOCKS_PER_MULTIPROCESSOR = 4;

/* The page tables of a much longer row would leave the buffer too few frames, and the kernel traps.
 */
constexpr size_t MOST_ROW_BYTES = size_t(128) << 30;

/* A block on Turing has 64 KiB of shared memory, and the steps take a little of it. */
constexpr size_t MOST_PASS_BYTES = 63 << 10;

/* Takes the next candidates, up to the first that the buffer has no room for. */
template <typename K>
__device__ __forceinline__ void gather(const Job &job, const Workspace<K> &space, Plan &plan) {
    const Candidates candidates(job, LONG_CLASS);
    const size_t own = plan.next_candidate + threadIdx.x;
    const SortRow<K> row = candidates.at<K>(job, own);
    const size_t tiles = parts_of(row.length, TILE<K>);
    const unsigned first_tile =
        sum_below<RADIX_WARPS>((unsigned)smaller<size_t>(tiles, space.buffer_tiles + 1));
    const bool fits = own < candidates.count && first_tile + tiles <= space.buffer_tiles;
    const bool paged = !fits && threadIdx.x == 0;
    const unsigned rows = __syncthreads_count(fits || paged);
    if (threadIdx.x < rows)
        space.rows[threadIdx.x] = {row.items, row.length, threadIdx.x, first_tile};
    if (threadIdx.x != rows - 1)
        return;
    if (paged && tiles_for_paging<K>(tiles) + FEWEST_FREE_FRAMES > space.buffer_tiles)
        __trap();
    plan.next_candidate += rows;
    plan.rows = rows;
    plan.tiles = first_tile + (unsigned)tiles;
    plan.paged = paged;
    plan.passes_done = plan.side = 0;
    *space.tallies = {};
}

template <typename K>
__device__ __forceinline__ void prepare(const Workspace<K> &space, const Plan &plan,
                                        unsigned number) {
    const BatchRow<K> row = space.rows[number];
    for (unsigned i = threadIdx.x; i < PASSES<K> * DIGITS; i += RADIX_THREADS)
        space.starts_of(number, 0)[i] = 0;
    if (threadIdx.x == 0)
        space.out_of_order[number] = false;
    const unsigned tiles = plan.paged ? 0 : (unsigned)parts_of(row.length, TILE<K>);
    for (unsigned i = threadIdx.x; i < tiles; i += RADIX_THREADS)
        space.row_of_tile[row.first_tile + i] = row;
}

/* A place in which no row's digits differ needs no pass, but an odd number of passes would leave
 * the rows in the buffer. */
__device__ unsigned places_to_sort(unsigned varying) {
    return __popc(varying) % 2 ? varying | (varying + 1) : varying;
}

/* Moves the plan on to the next step, and returns its number of tasks. */
template <typename K>
__device__ __forceinline__ unsigned advance(const Job &job, const Workspace<K> &space, Plan &plan) {
    const auto begin = [&](Stage stage, size_t tasks) {
        plan.stage = stage;
        return (unsigned)tasks;
    };
    if (plan.stage == Stage::GATHER && plan.tiles)
        return begin(Stage::PREPARE, plan.rows);
    if (plan.stage == Stage::PREPARE)
        return begin(Stage::COUNT, parts_of(plan.tiles, tiles_per_count(plan)));
    if (plan.stage == Stage::COUNT)
        return begin(Stage::SCAN, plan.rows);
    if (plan.stage == Stage::SCAN) {
        plan.places = places_to_sort(space.tallies->varying_places);
        /* The steps are equal, since each clears just its own number of reports for the next. */
        const unsigned steps = (plan.tiles - 1) / space.step_tiles + 1;
        plan.step_tiles = (plan.tiles - 1) / steps + 1;
    }
    if (plan.stage == Stage::PASS) {
        plan.side ^= 1;
        plan.first_tile += plan.step_tiles;
        if (plan.first_tile >= plan.tiles) {
            plan.first_tile = space.tallies->pages_taken = 0;
            plan.places &= plan.places - 1;
            plan.passes_done++;
        }
    }
    if (plan.places)
        return begin(Stage::PASS, plan.step_tiles);
    if (plan.stage == Stage::PASS && plan.paged)
        return begin(Stage::RETURN_PAGES, Pages<K>{space, plan, {}}.tasks_to_return());
    return begin(Stage::GATHER, plan.next_candidate < Candidates(job, LONG_CLASS).count);
}

template <typename K>
__global__ void __launch_bounds__(RADIX_THREADS, BLOCKS_PER_MULTIPROCESSOR)
    sort_long(const Job job, const Workspace<K> space) {
    extern __shared__ uint64_t long_memory[];
    if (!Candidates(job, LONG_CLASS).count)
        return;
    const auto run = [&](Plan &plan, unsigned task) {
        if (plan.stage == Stage::PASS)
            TilePass<K>{space,
                        plan,
                        *(PassMemory<K> *)long_memory,
                        Order<K>(job.code),
                        task,
                        (unsigned)__ffs(plan.places) - 1}
                .run();
        else if (plan.stage == Stage::COUNT)
            count_digits(job, space, plan, task, (unsigned *)long_memory);
        else if (plan.stage == Stage::GATHER)
            gather(job, space, plan);
        else if (plan.stage == Stage::PREPARE)
            prepare(space, plan, task);
        else if (plan.stage == Stage::SCAN)
            find_starts(space, plan, task);
        else
            Pages<K>{space, plan, space.rows[0].home}.do_return(task, space.rows[0].length);
    };
    if (run_steps(job.counters, space.announcement, run,
                  [&](Plan &plan) { return advance(job, space, plan); }))
        job.counters->listed[LONG_CLASS] = 0;
}

size_t most_long_rows(const Job &job, Bounds bounds) {
    return bounds.rows_above(job.longest_medium(), job.keys.count);
}

/* Returns the bytes taken, so that a call without memory measures them. */
template <typename K>
size_t lay_out(const Job &job, Bounds bounds, char *memory, Workspace<K> *space) {
    constexpr size_t MOST_TILES = BUFFER_BYTES / K::BYTES / TILE<K>;
    static_assert(BUFFERS_IN_A_STEP * MOST_TILES * TILE<K> < OWN_COUNT);
    static_assert(tiles_for_paging<K>(parts_of(MOST_ROW_BYTES / K::BYTES, TILE<K>)) +
                      FEWEST_FREE_FRAMES <=
                  MOST_TILES);
    const size_t tiles = smaller(bounds.total / TILE<K> + most_long_rows(job, bounds), MOST_TILES);
    size_t bytes = 0;
    const auto take = [&](auto *&part, size_t count) {
        part = (std::remove_reference_t<decltype(part)>)((uintptr_t)memory + bytes);
        bytes += aligned_bytes(count * sizeof *part);
    };
    space->buffer_tiles = (unsigned)tiles;
    space->step_tiles = (unsigned)(tiles < MOST_TILES ? tiles : BUFFERS_IN_A_STEP * tiles);
    take(space->buffer.keys, tiles * TILE<K>);
    take(space->buffer.ids, K::IDS ? tiles * TILE<K> : 0);
    take(space->announcement, 1);
    take(space->tallies, 1);
    take(space->rows, BATCH_ROWS);
    take(space->out_of_order, BATCH_ROWS);
    take(space->row_of_tile, tiles);
    take(space->starts, smaller<size_t>(job.keys.count, BATCH_ROWS) * PASSES<K> * DIGITS);
    take(space->carried, 2 * DIGITS);
    take(space->reports, 2 * space->step_tiles * DIGITS);
    return bytes;
}

} // namespace

size_t bytes_for_long_rows(const Job &job, Bounds bounds) {
    if (!most_long_rows(job, bounds))
        return 0;
    return with_kind(job, [&](auto kind) {
        Workspace<decltype(kind)> space = {};
        return lay_out(job, bounds, nullptr, &space);
    });
}

um_status sort_long_rows(const umi_gpu *gpu, const Job &job, Bounds bounds, char *memory) {
    if (!most_long_rows(job, bounds))
        return UM_OK;
    return with_kind(job, [&](auto kind) {
        using K = decltype(kind);
        static_assert(sizeof(PassMemory<K>) <= MOST_PASS_BYTES);
        Workspace<K> space = {};
        lay_out(job, bounds, memory, &space);
        const size_t blocks =
            umi_min(space.buffer_tiles, gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR);
        return launch(gpu, sort_long<K>, {blocks, RADIX_THREADS, sizeof(PassMemory<K>)}, job,
                      space);
    });
}

} // namespace umi_sort
