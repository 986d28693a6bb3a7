/* A stable merge sort by hand, for rows that fit in shared memory.
 *
 * A block copies its rows there. Each row has a group of threads, from one to the whole block, and
 * each thread sorts ITEMS neighbours in registers. Then sorted stretches are merged in pairs until
 * one is left: a thread finds by bisection where its ITEMS of the result come from, and merges just
 * those. ITEMS is odd, so that threads reach their items through different banks. */
#include "groups.cuh"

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
#pragma unroll
    for (int round = 0; round < ITEMS; round++)
#pragma unroll
        for (int k = round % 2; k + 1 < ITEMS; k += 2)
            put_in_order(items[k], items[k + 1]);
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

/* `group` divides a warp, or is the whole block. */
template <int ITEMS, typename Key, bool IDS>
static __global__ void __launch_bounds__(MOST_THREADS)
    sort_rows(SortJob<Key, IDS> job, int group, int per_block) {
    using Item = ItemOf<Key, IDS>;
    Item *tile = shared_memory<Item>(), held[ITEMS];
    int team = threadIdx.x / group, lane = threadIdx.x - team * group;
    Span all = span_of_block(job.rows, per_block);
    Span span = span_of(job.rows, blockIdx.x * per_block + team);
#pragma unroll
    for (int k = 0, j = threadIdx.x; k < ITEMS; k++, j += blockDim.x)
        if (j < all.length) {
            if constexpr (IDS)
                held[k] = {job.keys[all.begin + j], job.ids[all.begin + j]};
            else
                held[k] = job.keys[all.begin + j];
        }
#pragma unroll
    for (int k = 0, j = threadIdx.x; k < ITEMS; k++, j += blockDim.x)
        if (j < all.length)
            tile[j] = held[k];
    __syncthreads();
    sort_row<ITEMS>(tile + max(span.begin - all.begin, 0), span.length, group, lane,
                    Item{INFINITY});
    __syncthreads();
#pragma unroll
    for (int k = 0, j = threadIdx.x; k < ITEMS; k++, j += blockDim.x)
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

template <int ITEMS, typename Key, bool IDS>
static void try_items(Peer &peer, SortJob<Key, IDS> job) {
    constexpr int THREADS_FOR_SHORT_ROWS = 128;
    int needed = (int)blocks_for(job.rows.longest, ITEMS), group = 1;
    while (group < needed && group <= MOST_THREADS)
        group += std::min(group, WARP);
    int threads = group > WARP ? group : THREADS_FOR_SHORT_ROWS, per_block = threads / group;
    int bytes = (threads * ITEMS + ITEMS + 1) * (int)sizeof(ItemOf<Key, IDS>);
    if (threads > MOST_THREADS || bytes > most_shared_bytes())
        return;
    auto kernel = sort_rows<ITEMS, Key, IDS>;
    CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    peer.variants.push_back([=] {
        kernel<<<blocks_for(job.rows.count, per_block), threads, bytes>>>(job, group, per_block);
    });
}

template <typename Key, bool IDS>
Peers sort_by_hand(SortJob<Key, IDS> job) {
    Peer peer = {"merge-by-hand", {}};
    for_each_size<3, 7, 9, 11, 13, 17>(
        [&](auto items) { try_items<decltype(items)::value>(peer, job); });
    return {peer};
}

template Peers sort_by_hand(SortJob<float, false>);
template Peers sort_by_hand(SortJob<double, false>);
template Peers sort_by_hand(SortJob<float, true>);
