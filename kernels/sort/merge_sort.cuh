/* The sort of short and medium rows in shared memory: the copies there and back, the sorting
 * network of one thread, and the merge sort of a team of threads. */
#ifndef UMNEST_KERNELS_SORT_MERGE_SORT_CUH
#define UMNEST_KERNELS_SORT_MERGE_SORT_CUH

#include "sort/job.cuh"

#include <utility>

namespace umi_sort {

/* Items in shared memory, where each has a slot. */

/* What a team needs besides its items' slots: up to three before them, to align a wide copy, and
 * one after them, since a merge may read the key after its row. */
constexpr unsigned SPARE_SLOTS = 4;

template <typename T>
__device__ __forceinline__ T &shared_at(unsigned address) {
    return *(T *)__cvta_shared_to_generic(address);
}

/* A Span in shared memory, as byte addresses. With pointers, the compiler loses track of their
 * address space in a merge, and does all its arithmetic in 64 bits. */
template <typename K>
struct Slots {
    using Key = typename K::Key;
    unsigned keys, ids;

    /* All lanes call this alike. The shuffle keeps the compiler from working the address out afresh
     * at every use. */
    __device__ static Slots from(const Key *first_key, unsigned bytes_to_ids) {
        const unsigned address =
            __shfl_sync(ALL_LANES, (unsigned)__cvta_generic_to_shared(first_key), 0);
        return {address, address + bytes_to_ids};
    }
    __device__ Slots operator+(unsigned count) const {
        return {keys + count * (unsigned)sizeof(Key), ids + count * (unsigned)sizeof(int32_t)};
    }
    __device__ Span<K> span() const {
        return {&shared_at<Key>(keys), K::IDS ? &shared_at<int32_t>(ids) : nullptr};
    }
    __device__ int32_t id_beside(unsigned key) const {
        constexpr unsigned WIDER = sizeof(Key) / sizeof(int32_t);
        return K::IDS ? shared_at<int32_t>(ids - keys / WIDER + key / WIDER) : 0;
    }
};

/* A warp copies items that lie in one stretch, 16 bytes for each lane at a time.
 *
 * Rows are aligned only to their elements. So the copy in shared memory is first moved up by a few
 * slots, until both sides have their 16-byte boundaries at the same items. The items before the
 * first boundary and after the last go one by one. Keys and ids are each aligned by themselves. */

/* The first slots from `slots` on that are aligned as `global` is. */
template <typename K>
__device__ __forceinline__ Slots<K> aligned_like(Slots<K> slots, Span<K> global) {
    const auto moved = [](unsigned address, const void *like) {
        return address + ((unsigned)(uintptr_t)like - address) % VECTOR_BYTES;
    };
    return {moved(slots.keys, global.keys), K::IDS ? moved(slots.ids, global.ids) : 0};
}

/* Calls copy(global, shared) on each of this lane's pieces, which are of type T or uint4. */
template <typename T, typename Copy>
__device__ __forceinline__ void for_each_piece(T *global, unsigned shared, unsigned count,
                                               Copy copy) {
    constexpr unsigned SIZE = sizeof(T), PER_PIECE = VECTOR_BYTES / SIZE;
    const unsigned head = min(-shared % VECTOR_BYTES / SIZE, count);
    const unsigned wide = (count - head) / PER_PIECE;
    const unsigned single = lane_id() + (lane_id() < head ? 0 : wide * PER_PIECE);
    if (single < count)
        copy(global + single, &shared_at<T>(shared + single * SIZE));
#pragma unroll 2
    for (unsigned i = lane_id(); i < wide; i += WARP)
        copy((uint4 *)(global + head) + i, &shared_at<uint4>(shared + head * SIZE) + i);
}

/* Starts the copy to shared memory, which takes no registers. */
template <typename K>
__device__ __forceinline__ void fetch_stretch(Span<K> global, Slots<K> shared, unsigned count) {
    const auto copy = [](const auto *from, auto *to) {
        __pipeline_memcpy_async(to, from, sizeof *from);
    };
    for_each_piece(global.keys, shared.keys, count, copy);
    if (K::IDS)
        for_each_piece(global.ids, shared.ids, count, copy);
}

/* Copies back, and turns ranks into bits on the way. */
template <typename K>
__device__ __forceinline__ void store_stretch(Span<K> global, Slots<K> shared, unsigned count,
                                              Order<K> order) {
    using Key = typename K::Key;
    for_each_piece(global.keys, shared.keys, count, [&](auto *to, const auto *from) {
        auto piece = *from;
        Key keys[sizeof piece / sizeof(Key)];
        memcpy(keys, &piece, sizeof piece);
#pragma unroll
        for (Key &key : keys)
            key = order.bits_of(key);
        memcpy(&piece, keys, sizeof piece);
        __stwb(to, piece);
    });
    if (K::IDS)
        for_each_piece(global.ids, shared.ids, count,
                       [](auto *to, const auto *from) { __stwb(to, *from); });
}

/* One thread sorts a few items in its registers. Registers cannot be indexed at run time, so the
 * comparisons are a fixed list, a sorting network, which the compiler works out for each size. */

template <unsigned SIZE, bool STABLE>
struct Network {
    unsigned count = 0;
    unsigned low[SIZE * SIZE / 2] = {}, high[SIZE * SIZE / 2] = {};

    constexpr Network() {
        /* Odd-even transposition compares only neighbours, so equal keys keep their order. */
        for (unsigned round = 0; STABLE && round < SIZE; round++)
            for (unsigned i = round % 2; i + 1 < SIZE; i += 2)
                low[count] = i, high[count++] = i + 1;
        /* Batcher's merge exchange needs far fewer comparisons, but is not stable. The letters are
         * those of Knuth's The Art of Computer Programming, section 5.2.2. */
        unsigned top = 1;
        while (2 * top < SIZE)
            top *= 2;
        for (unsigned p = top; !STABLE && p > 0; p /= 2)
            for (unsigned q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p)
                for (unsigned i = 0; i + d < SIZE; i++)
                    if ((i & p) == r)
                        low[count] = i, high[count++] = i + d;
    }
};

/* Without ids, nobody can tell equal keys apart. */
template <typename K, unsigned SIZE>
constexpr Network<SIZE, K::IDS> NETWORK;

/* Sorting keeps busy the unit that compares and selects, while the multiplier idles. So half of an
 * exchange is made by products with this 1, which the compiler cannot see through. */
static __constant__ unsigned ONE = 1;

template <typename T>
__device__ __forceinline__ void assign_if(bool condition, T &to, T from) {
    Words<T> target = Words<T>::of(to);
    for (unsigned i = 0; i < target.COUNT; i++)
        asm("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p mul.lo.u32 %0, %1, %2; }"
            : "+r"(target.at[i])
            : "r"(Words<T>::of(from).at[i]), "r"(ONE), "r"((unsigned)condition));
    to = target.value(to);
}

template <unsigned LOW, unsigned HIGH, typename K>
__device__ __forceinline__ void put_in_order(Item<K> *items) {
    Item<K> &a = items[LOW], &b = items[HIGH];
    const Item<K> first = a;
    if constexpr (K::BYTES == 4) {
        a.key = min(first.key, b.key);
        b.key = max(first.key, b.key);
    } else {
        bool swapped = b.key < first.key;
        /* Hides the comparison, which the compiler would make once for each side. */
        unsigned hidden = swapped;
        asm("" : "+r"(hidden));
        swapped = hidden;
        a = {swapped ? b.key : first.key, swapped ? b.id : first.id};
        assign_if(swapped, b.key, first.key);
        if (K::IDS)
            assign_if(swapped, b.id, first.id);
    }
}

template <typename K, unsigned SIZE, size_t... STEP>
__device__ __forceinline__ void run_network(Item<K> (&items)[SIZE], std::index_sequence<STEP...>) {
    (put_in_order<NETWORK<K, SIZE>.low[STEP], NETWORK<K, SIZE>.high[STEP]>(items), ...);
}

/* A team of threads sorts one row in shared memory, by a stable merge sort.
 *
 * The row is cut into equal shares, one for each thread, which sorts it in registers. Then sorted
 * runs are merged in pairs until one is left. In each merge a thread finds by bisection where its
 * share of the result begins in the two runs, merges just that much into its registers, and writes
 * it back once the whole team has read.
 *
 * The size of a share is chosen at run time to fit the row, so that no length wastes many threads.
 * Rows arrive as bits, and are ranks from the first sort until they are stored. */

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
                                           Order<K> order) {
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
    run_network(items, std::make_index_sequence<NETWORK<K, SIZE>.count>());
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
 * If PACKED, the slots after the row's end are another's.
 */
template <unsigned FEWEST, bool PACKED, typename K, typename Wait>
__device__ __forceinline__ void sort_as_team(Slots<K> row, unsigned length, Team team,
                                             Order<K> order, Wait wait) {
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
                for_each_item<FEWEST, K::MOST_ITEMS>(team.share, [&](unsigned i) {
                    if (!PACKED || i < length - first)
                        own.put(i, merged[i]);
                });
        }
    }
    __syncwarp();
}

} // namespace umi_sort

#endif
