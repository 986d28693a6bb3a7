/* A stable merge sort by hand, for rows that fit in shared memory.
 *
 * A block copies its rows there. Each row has a group of threads, from one to the whole block, and
 * each thread sorts ITEMS neighbours in registers. Then sorted stretches are merged in pairs until
 * one is left: a thread finds by bisection where its ITEMS of the result come from, and merges just
 * those. ITEMS is odd, so that threads reach their items through different banks.
 *
 * `merge-by-hand` gives every row the group that the longest needs. `binned` first lists uneven
 * rows by length, and leaves those that no block holds to CUB. */
#include "bins.cuh"

#include <algorithm>
#include <cmath>

/* A key with its id, which one load or store moves. */
struct alignas(8) Pair {
    float key;
    int32_t id = 0;
};

template <typename Key>
static __device__ bool precedes(Key a, Key b) {
    return a < b;
}

static __device__ bool precedes(Pair a, Pair b) {
    return a.key < b.key;
}

template <typename Item>
static __device__ void put_in_order(Item &a, Item &b) {
    bool swapped = precedes(b, a);
    Item first = swapped ? b : a;
    b = swapped ? a : b;
    a = first;
}

static __device__ void put_in_order(float &a, float &b) {
    float first = fminf(a, b);
    b = fmaxf(a, b);
    a = first;
}

/* Batcher's odd-even merge of every STEP-th of SIZE items. Those past the end count as largest. */
template <int FIRST, int SIZE, int STEP, int ITEMS, typename Key>
static __device__ __forceinline__ void merge_network(Key (&items)[ITEMS]) {
    if constexpr (2 * STEP < SIZE) {
        merge_network<FIRST, SIZE, 2 * STEP>(items);
        merge_network<FIRST + STEP, SIZE, 2 * STEP>(items);
#pragma unroll
        for (int i = FIRST + STEP; i + STEP < FIRST + SIZE && i + STEP < ITEMS; i += 2 * STEP)
            put_in_order(items[i], items[i + STEP]);
    } else if constexpr (FIRST + STEP < ITEMS) {
        put_in_order(items[FIRST], items[FIRST + STEP]);
    }
}

template <int FIRST, int SIZE, int ITEMS, typename Key>
static __device__ __forceinline__ void sort_network(Key (&items)[ITEMS]) {
    if constexpr (SIZE > 1) {
        sort_network<FIRST, SIZE / 2>(items);
        if constexpr (FIRST + SIZE / 2 < ITEMS) {
            sort_network<FIRST + SIZE / 2, SIZE / 2>(items);
            merge_network<FIRST, SIZE, 1>(items);
        }
    }
}

/* Items `skip` to `skip + ITEMS` of the merge of row[begin, middle) and row[middle, end). It may
 * read up to ITEMS past the end. */
template <int ITEMS, typename Item>
static __device__ void merge(Item (&items)[ITEMS], const Item *row, int begin, int middle, int end,
                             int skip) {
    int low = max(0, skip - (end - middle)), high = min(skip, middle - begin);
    while (low < high) {
        int taken = (low + high) >> 1; /* from the first stretch */
        if (precedes(row[middle + skip - 1 - taken], row[begin + taken]))
            high = taken;
        else
            low = taken + 1;
    }
    int i = begin + low, j = middle + skip - low;
    Item first = row[i], second = row[j];
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
        bool takes_second = j < end && (i >= middle || precedes(second, first));
        items[k] = takes_second ? second : first;
        Item next = row[takes_second ? ++j : ++i];
        first = takes_second ? first : next;
        second = takes_second ? next : second;
    }
}

template <int ITEMS, typename Item>
static __device__ void sort_row(Item *row, int length, int group, int lane, Item padding) {
    auto wait = [=] { group <= WARP ? __syncwarp() : __syncthreads(); };
    Item items[ITEMS];
    int mine = lane * ITEMS;
#pragma unroll
    for (int k = 0; k < ITEMS; k++)
        items[k] = mine + k < length ? row[mine + k] : padding;
    if constexpr (std::is_same_v<Item, Pair>) { /* only a network of neighbours is stable */
#pragma unroll
        for (int round = 0; round < ITEMS; round++)
#pragma unroll
            for (int k = round % 2; k + 1 < ITEMS; k += 2)
                put_in_order(items[k], items[k + 1]);
    } else {
        sort_network<0, 64>(items);
    }
    for (int threads = 1;; threads *= 2) { /* to a sorted stretch */
#pragma unroll
        for (int k = 0; k < ITEMS; k++)
            if (mine + k < length)
                row[mine + k] = items[k];
        if (threads >= group)
            return;
        wait();
        int begin = (lane & -2 * threads) * ITEMS, stretch = threads * ITEMS;
        if (mine < length)
            merge(items, row, begin, min(begin + stretch, length), min(begin + 2 * stretch, length),
                  mine - begin);
        wait();
    }
}

template <typename Key, bool IDS>
using ItemOf = std::conditional_t<IDS, Pair, Key>;

constexpr int MOST_THREADS = 1024;

/* `group` divides a warp, or is the whole block. The block copies its rows as one stretch, unless
 * they are LISTED, when each group copies its own. */
template <int ITEMS, bool LISTED, typename Key, bool IDS>
static __global__ void __launch_bounds__(MOST_THREADS)
    sort_rows(SortJob<Key, IDS> job, int group, int per_block, const int *list, int listed) {
    using Item = ItemOf<Key, IDS>;
    int team = threadIdx.x / group, lane = threadIdx.x - team * group;
    int row = blockIdx.x * per_block + team;
    Span span = span_of(job.rows, !LISTED ? row : row < listed ? list[row] : job.rows.count);
    Span all = LISTED ? span : span_of_block(job.rows, per_block);
    int first = LISTED ? lane : threadIdx.x, step = LISTED ? group : blockDim.x;
    Item *tile = shared_memory<Item>() + (LISTED ? team * group * ITEMS : 0), held[ITEMS];
#pragma unroll
    for (int k = 0, j = first; k < ITEMS; k++, j += step)
        if (j < all.length) {
            if constexpr (IDS)
                held[k] = {job.keys[all.begin + j], job.ids[all.begin + j]};
            else
                held[k] = job.keys[all.begin + j];
        }
#pragma unroll
    for (int k = 0, j = first; k < ITEMS; k++, j += step)
        if (j < all.length)
            tile[j] = held[k];
    __syncthreads();
    sort_row<ITEMS>(tile + max(span.begin - all.begin, 0), span.length, group, lane,
                    Item{INFINITY});
    __syncthreads();
#pragma unroll
    for (int k = 0, j = first; k < ITEMS; k++, j += step)
        if (j < all.length) {
            if constexpr (IDS) {
                Pair pair = tile[j];
                job.sorted_keys[all.begin + j] = pair.key;
                job.sorted_ids[all.begin + j] = pair.id;
            } else {
                job.sorted_keys[all.begin + j] = tile[j];
            }
        }
}

/* Nothing, if a block cannot hold such a group. */
template <int ITEMS, bool LISTED, typename Key, bool IDS>
static Work in_groups(SortJob<Key, IDS> job, int group, int count, const int *list = nullptr) {
    constexpr int THREADS_FOR_SHORT_ROWS = 128;
    int threads = group > WARP ? group : THREADS_FOR_SHORT_ROWS, per_block = threads / group;
    int bytes = (threads * ITEMS + ITEMS + 1) * (int)sizeof(ItemOf<Key, IDS>);
    if (threads > MOST_THREADS || bytes > most_shared_bytes())
        return {};
    auto kernel = sort_rows<ITEMS, LISTED, Key, IDS>;
    CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              most_shared_bytes()));
    return [=] {
        if (count)
            kernel<<<blocks_for(count, per_block), threads, bytes>>>(job, group, per_block, list,
                                                                     count);
    };
}

template <int ITEMS, typename Key, bool IDS>
static void try_items(Peer &peer, SortJob<Key, IDS> job) {
    int needed = (int)blocks_for(job.rows.longest, ITEMS), group = 1;
    while (group < needed && group <= MOST_THREADS)
        group += std::min(group, WARP);
    if (Work work = in_groups<ITEMS, false>(job, group, job.rows.count))
        peer.variants.push_back(work);
}

struct LeaveAlone {
    __device__ void operator()(int, int) const {}
};

template <int ITEMS, typename Key, bool IDS>
static void try_bins(Peer &peer, SortJob<Key, IDS> job) {
    Binning binning(job.rows, job.rows.offsets_on_host(), ITEMS);
    const Bins &bins = binning.bins;
    std::vector<Work> launches;
    for (int bin = 0; Work launch = in_groups<ITEMS, true>(job, 1 << bin, bins.size(bin),
                                                           bins.lists + bins.starts[bin]);
         bin++)
        launches.push_back(launch);
    Work in_blocks = [=] {
        binning.list(LeaveAlone());
        for (const Work &launch : launches)
            launch();
    };
    int longest = ITEMS << (launches.size() - 1);
    if (job.rows.longest <= longest)
        return peer.variants.push_back(in_blocks);
    for (int longest_for_block : {1 << 17, 1 << 18, 1 << 19})
        peer.variants.push_back(with_cub_for_long_rows(job, longest, longest_for_block, in_blocks));
}

/* A thread has up to as many items as in the library. */
template <typename Key, bool IDS>
Peers sort_by_hand(SortJob<Key, IDS> job) {
    constexpr int MOST_ITEMS = IDS ? 17 : sizeof(Key) == 8 ? 21 : 33;
    Peer merge = {"merge-by-hand", {}}, binned = {"binned", {}};
    for_each_size<3, 7, 9, 11, 13, 17, 21, 25, 33>([&](auto items) {
        if constexpr (decltype(items)::value <= MOST_ITEMS)
            try_items<decltype(items)::value>(merge, job);
    });
    if (!job.rows.is_even())
        for_each_size<9, 13, MOST_ITEMS>(
            [&](auto items) { try_bins<decltype(items)::value>(binned, job); });
    return {merge, binned};
}

/* A warp sorts a row of up to 32 keys with a bitonic network of shuffles. */
static __global__ void sort_in_warps(SortJob<float, false> job) {
    int lane = threadIdx.x % WARP;
    Span span = span_of(job.rows, (int)(thread_id() / WARP));
    float key = lane < span.length ? job.keys[span.begin + lane] : INFINITY;
#pragma unroll
    for (int size = 2; size <= WARP; size *= 2)
#pragma unroll
        for (int distance = size / 2; distance; distance /= 2) {
            float other = __shfl_xor_sync(ALL_LANES, key, distance);
            key = !(lane & distance) == !(lane & size) ? fminf(key, other) : fmaxf(key, other);
        }
    if (lane < span.length)
        job.sorted_keys[span.begin + lane] = key;
}

Peers sort_by_warps(SortJob<float, false> job) {
    REQUIRE(job.rows.longest <= WARP);
    return {{"warp-per-row", {[=] {
                 sort_in_warps<<<blocks_for((size_t)job.rows.count * WARP), THREADS>>>(job);
             }}}};
}

template Peers sort_by_hand(SortJob<float, false>);
template Peers sort_by_hand(SortJob<double, false>);
template Peers sort_by_hand(SortJob<float, true>);
