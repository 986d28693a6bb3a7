/* A team of threads sorts one row in shared memory, by a stable merge sort.
 *
 * The row is cut into equal shares, one for each thread, which sorts it in registers. Then sorted
 * runs are merged in pairs until one is left. In each merge a thread finds by bisection where its
 * share of the result begins in the two runs, merges just that much into its registers, and writes
 * it back once the whole team has read.
 *
 * The size of a share is chosen at run time to fit the row, so that no length wastes many threads.
 * Rows arrive as bits, and are ranks from the first sort until they are stored. */
#ifndef UMNEST_KERNELS_GPU_SORT_TEAM_CUH
#define UMNEST_KERNELS_GPU_SORT_TEAM_CUH

#include "gpu/sort_network.cuh"
#include "gpu/sort_slots.cuh"

namespace umi_sort {

constexpr unsigned FEWEST_ITEMS = 3;

struct Team {
    unsigned size, member; /* in threads, and this thread's number */
    unsigned share;        /* items for each thread; the row has size * share slots */
};

/* Small shares have a network each. Larger ones have one for every other size, which halves their
 * code at the cost of two slots in twenty. */
__host__ __device__ constexpr unsigned next_network(unsigned size) {
    return size + (size < 21 ? 2 : 4);
}

/* Sorts the first `count` items of a thread's share, with the smallest network from SIZE up that
 * holds a share. Missing items get the highest rank, and so stay at the end. */
template <unsigned SIZE, unsigned LARGEST, typename K>
__device__ __forceinline__ void sort_share(Span<K> own, unsigned count, unsigned share,
                                           Order<typename K::Key> order) {
    if constexpr (SIZE < LARGEST) {
        if (share > SIZE)
            return sort_share<next_network(SIZE), LARGEST>(own, count, share, order);
    }
    Item<K> items[SIZE];
#pragma unroll
    for (unsigned i = 0; i < SIZE; i++) {
        items[i] = i < count ? own.get(i) : Item<K>{order.bits_of(~typename K::Key(0)), 0};
        items[i].key = order.rank_of(items[i].key);
    }
    sort_in_registers(items);
#pragma unroll
    for (unsigned i = 0; i < SIZE; i++)
        if (i < count)
            own.put(i, items[i]);
}

/* Calls `use` with each index below `share`, as a constant. A share is odd, so every other index
 * needs no test. */
template <unsigned FEWEST, unsigned MOST, typename Use>
__device__ __forceinline__ void for_each_item(unsigned share, Use use) {
#pragma unroll
    for (unsigned i = 0; i < MOST; i++) {
        if (i >= FEWEST && i % 2 && i >= share)
            break;
        use(i);
    }
}

/* Where a merge stands in two neighbouring runs, and where they end, as addresses of keys. */
template <typename K>
struct Merge {
    using Key = typename K::Key;
    static constexpr unsigned KEY = sizeof(Key);
    unsigned a, a_end, b, b_end;
    Key a_key = 0, b_key = 0;

    __device__ Merge(Slots<K> begin, Slots<K> middle, Slots<K> end)
        : a(begin.keys), a_end(middle.keys), b(middle.keys), b_end(end.keys) {}

    /* Moves past the first `skipped` bytes of the result, by a bisection for how many of them come
     * from the first run. Its first steps are whole shares, which keeps the threads of a warp in
     * different banks. */
    __device__ __forceinline__ void start(unsigned skipped, unsigned share) {
        const unsigned run = a_end - a, limit = a + min(skipped, run);
        const unsigned sum = a + b + skipped; /* of the two addresses, wherever the split is */
        a += max(0, (int)(skipped - (b_end - b)));
        const auto try_step = [&](unsigned step) {
            const unsigned tried = min(a + step, limit);
            a = shared_at<Key>(tried - KEY) <= shared_at<Key>(sum - tried) ? tried : a;
        };
        if (skipped) {
#pragma unroll 1
            for (unsigned step = run / 2; step >= share * KEY; step /= 2)
                try_step(step);
#pragma unroll
            for (unsigned left = K::MOST_ITEMS; left > 0; left /= 2) /* within any share */
                try_step((left + 1) / 2 * KEY);
        }
        b = sum - a;
        a_key = shared_at<Key>(a);
        b_key = shared_at<Key>(b);
    }

    /* Once both runs are used up, this goes on with what follows the first. */
    __device__ __forceinline__ Item<K> next(Slots<K> row) {
        const bool from_b = (b < b_end) & ((a >= a_end) | (b_key < a_key));
        const unsigned taken = from_b ? b : a;
        const Item<K> item = {from_b ? b_key : a_key, row.id_beside(taken)};
        const Key following = shared_at<Key>(taken + KEY);
        if (from_b)
            b_key = following, b += KEY;
        else
            a_key = following, a += KEY;
        return item;
    }
};

/* `length` is 0 for a team without a row. Shares are FEWEST or more. Each warp must have its own
 * threads' shares in place, and ends with the same slots sorted. `wait` is a barrier for the team.
 */
template <unsigned FEWEST, typename K, typename Wait>
__device__ __forceinline__ void sort_as_team(Slots<K> row, unsigned length, Team team,
                                             Order<typename K::Key> order, Wait wait) {
    constexpr unsigned KEY = Merge<K>::KEY;
    const unsigned first = team.member * team.share;
    const Span<K> own = (row + first).span();
    if (first < length)
        sort_share<FEWEST, K::MOST_ITEMS>(own, min(length - first, team.share), team.share, order);
    if (team.size > 1) {
        Item<K> merged[K::MOST_ITEMS] = {};
#pragma unroll 1
        for (unsigned threads = 1; threads < team.size; threads *= 2) {
            /* Each sorted run is the shares of so many threads. */
            const unsigned begin = (team.member & ~(2 * threads - 1)) * team.share;
            const unsigned middle = begin + threads * team.share;
            const unsigned end = min(middle + threads * team.share, length);
            const bool merges = first < length && middle < length;
            wait();
            if (merges) {
                Merge<K> merge(row + begin, row + middle, row + end);
                merge.start((first - begin) * KEY, team.share);
                for_each_item<FEWEST, K::MOST_ITEMS>(
                    team.share, [&](unsigned i) { merged[i] = merge.next(row); });
            }
            wait();
            if (merges)
                for_each_item<FEWEST, K::MOST_ITEMS>(team.share,
                                                     [&](unsigned i) { own.put(i, merged[i]); });
        }
    }
    __syncwarp();
}

} // namespace umi_sort

#endif
