/* Sorts the rows that need more than a warp, but fit a block's shared memory.
 *
 * The host does not know how many there are, so one large block on each multiprocessor works
 * through the classes. For class c it splits into c teams of whole warps. Each team has a barrier
 * of its own, and takes one row after another at its own pace, so that some teams copy while others
 * merge. Each warp copies its threads' shares in and out.
 *
 * A small job is this launch alone. Each block first looks through its own rows, a warp to each,
 * and sorts those that have at most an item for each lane. All longer ones count as medium. */
#include "sort/merge_sort.cuh"

namespace umi_sort {
namespace {

template <typename K>
__host__ __device__ constexpr unsigned slots_for(unsigned warps) {
    return warps * WARP * K::MOST_ITEMS + LAST_CLASS * SPARE_SLOTS;
}

/* With a smaller share, one warp would hold the row. */
template <typename K>
constexpr unsigned LEAST_SHARE = (K::MOST_ITEMS + 1) / 2 | 1;

/* Every thread searches once in each merge, whatever its share. So a row takes the fewest warps
 * that hold it, even if that leaves some of the team idle. */
template <typename K>
__device__ __forceinline__ Team team_for(unsigned length, unsigned member) {
    const unsigned threads = ((length - 1) / (WARP * K::MOST_ITEMS) + 1) * WARP;
    return {threads, member, max(((length - 1) / threads + 1) | 1, LEAST_SHARE<K>)};
}

template <typename K>
__device__ __forceinline__ void sort_class(const Job &job, Candidates rows, Slots<K> memory) {
    const Order<K> order(job.code);
    const unsigned teams = rows.row_class, warps = job.block_warps / teams, threads = warps * WARP;
    const unsigned own = warp_id() / warps, member = threadIdx.x - own * threads;
    if (own >= teams)
        return;
    const auto wait = [=] { __barrier_sync_count(own + 1, threads); };
    const Slots<K> room = memory + own * (threads * K::MOST_ITEMS + SPARE_SLOTS);
    const unsigned stride = gridDim.x * teams;
    for (size_t i = own * gridDim.x + blockIdx.x; i < rows.count; i += stride) {
        const SortRow<K> row = rows.at<K>(job, i);
        const unsigned length = (unsigned)row.length;
        if (!length)
            continue;
        const Team team = team_for<K>(length, member);
        const unsigned begin = min((member - lane_id()) * team.share, length);
        const unsigned count = min(WARP * team.share, length - begin);
        const Slots<K> shared = aligned_like(room, row.items);
        fetch_stretch(row.items + begin, shared + begin, count);
        await_copies();
        __syncwarp();
        sort_as_team<LEAST_SHARE<K>, false>(shared, length, team, order, wait);
        store_stretch(row.items + begin, shared + begin, count, order);
        wait();
    }
}

/* An item's place is the number of those that precede it, which takes far fewer dependent steps
 * than merging. Returns a bit for the class of each row that is left. */
template <typename K>
__device__ __forceinline__ unsigned sort_by_counting(const Job &job) {
    using Key = typename K::Key;
    const Order<K> order(job.code);
    unsigned classes = 0;
    for (unsigned i = warp_id() * gridDim.x + blockIdx.x; i < job.keys.count;
         i += job.block_warps * gridDim.x) {
        const SortRow<K> row = job.row<K>(i);
        if (row.cut)
            um_raise_(job.alarm);
        if (job.has_class(row.length)) {
            classes |= 1u << job.class_of(row.length);
            continue;
        }
        const bool exists = lane_id() < row.length;
        const Item<K> item = exists ? row.items.get(lane_id()) : Item<K>{order.bits_of(~Key(0)), 0};
        const Key rank = order.rank_of(item.key);
        unsigned place = 0;
#pragma unroll
        for (unsigned lane = 0; lane < WARP; lane++) {
            const Key other = __shfl_sync(ALL_LANES, rank, lane);
            place += lane < lane_id() ? other <= rank : other < rank;
        }
        __syncwarp();
        if (exists)
            row.items.put(place, item);
    }
    return classes;
}

/* A bit for each. Most calls have none, and should lose no time here. */
__device__ unsigned classes_with_rows(const Job &job) {
    if (!job.lists)
        return 1u << job.class_of(job.keys.width);
    const bool is_medium = lane_id() > LONG_CLASS && lane_id() < CLASSES;
    return __ballot_sync(ALL_LANES, is_medium && job.counters->listed[lane_id()]);
}

template <typename K>
__global__ void __launch_bounds__(MOST_BLOCK_WARPS *WARP) sort_medium(const Job job) {
    extern __shared__ uint64_t medium_memory[];
    const unsigned classes = job.is_small ? sort_by_counting<K>(job) : classes_with_rows(job);
    if (!__syncthreads_or(classes))
        return;
    const typename K::Key *keys = (typename K::Key *)medium_memory;
    const Slots<K> memory = Slots<K>::from(keys, slots_for<K>(job.block_warps) * sizeof *keys);
#pragma unroll 1
    for (unsigned row_class = LONG_CLASS + 1; row_class < CLASSES; row_class++)
        if (__syncthreads_or(classes >> row_class & 1))
            sort_class(job, Candidates(job, row_class), memory);
    if (job.lists && is_last_to_leave(job.counters))
        for (unsigned row_class = LONG_CLASS + 1; row_class < CLASSES; row_class++)
            job.counters->listed[row_class] = 0;
}

} // namespace

um_status sort_medium_rows(const umi_gpu *gpu, const Job &job, Bounds bounds) {
    const size_t rows =
        job.is_small ? job.keys.count : bounds.rows_above(job.longest_short, job.keys.count);
    const bool even = !job.keys.lengths;
    if (!rows || (even && bounds.longest > job.longest_medium()))
        return UM_OK;
    return with_kind(job, [&](auto kind) {
        using K = decltype(kind);
        const size_t bytes = slots_for<K>(job.block_warps) * K::BYTES;
        return launch(gpu, sort_medium<K>,
                      {smaller(rows, gpu->multiprocessors), job.block_warps * WARP, bytes}, job);
    });
}

} // namespace umi_sort
