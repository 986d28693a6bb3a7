/* Sorts the rows that a warp can hold, and lists the others by class for the kernels that follow.
 *
 * A warp looks at 32 rows at a time, one in each lane, and queues those that have anything to sort.
 * A round gives each row from the queue as many lanes as its length needs, until the lanes run out,
 * so that neither empty rows nor mixed lengths leave lanes idle. All lanes together copy those rows
 * to shared memory and back, so that neighbouring lanes touch neighbouring keys however short the
 * rows are. Warps never wait for each other. */
#include "sort/merge_sort.cuh"

namespace umi_sort {
namespace {

/* A warp copies items to shared memory and back one by one, so each may lie anywhere. */

/* A lane's item in one step of a copy. */
template <typename K>
struct Place {
    bool exists;
    Span<K> global;
    Span<K> shared;
};

/* A copy has `count` positions, of which each lane takes every 32nd. find(done, ahead) gives the
 * Place at position done + ahead + lane. `ahead` is a constant, which costs no instruction. */
constexpr unsigned STEPS_AT_ONCE = 4;

/* Starts the copy to shared memory, which takes no registers. */
template <typename K, typename Find>
__device__ __forceinline__ void fetch(unsigned count, Find find) {
#pragma unroll 1
    for (unsigned done = 0; done < count; done += STEPS_AT_ONCE * WARP) {
        Place<K> places[STEPS_AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < STEPS_AT_ONCE; i++)
            places[i] = find(done, i * WARP);
#pragma unroll
        for (const auto &place : places) {
            if (place.exists)
                __pipeline_memcpy_async(place.shared.keys, place.global.keys,
                                        sizeof(typename K::Key));
            if (place.exists && K::IDS)
                __pipeline_memcpy_async(place.shared.ids, place.global.ids, sizeof(int32_t));
        }
    }
}

/* Copies back, and turns ranks into bits on the way. */
template <typename K, typename Find>
__device__ __forceinline__ void store(unsigned count, Order<K> order, Find find) {
#pragma unroll 1
    for (unsigned done = 0; done < count; done += STEPS_AT_ONCE * WARP) {
        Place<K> places[STEPS_AT_ONCE];
        Item<K> items[STEPS_AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < STEPS_AT_ONCE; i++) {
            places[i] = find(done, i * WARP);
            items[i] = places[i].exists ? places[i].shared.get(0) : Item<K>{};
        }
#pragma unroll
        for (unsigned i = 0; i < STEPS_AT_ONCE; i++)
            if (places[i].exists) { /* the compiler has lost track of the memory being global */
                __stwb(places[i].global.keys, order.bits_of(items[i].key));
                if (K::IDS)
                    __stwb(places[i].global.ids, items[i].id);
            }
    }
}

/* A short cut for rows of a few items, where planning a round would cost more than sorting it.
 *
 * Such rows usually lie end to end. A warp follows them, 32 at a time, for as long as they do and
 * its shared memory has room. It copies them all as one stretch, in which each lane sorts whole
 * rows by itself. */

/* Beyond this, a round has enough items to pay for its planning. */
template <typename K>
constexpr unsigned LONGEST_TINY = K::MOST_ITEMS < 17 ? K::MOST_ITEMS : 17;

/* Enough that even rows of two keep the memory busy. */
constexpr unsigned MOST_ROWS_PER_WARP = 256;

template <typename K>
struct TinyRows {
    Span<K> start;
    unsigned rows, items, longest;
};

/* Each lane looks at one of every few rows, which also brings all their offsets into the cache.
 * Rows whose lengths are all multiples of 8 would start in the same few banks of shared memory, so
 * they are left to the rounds, which space them out. */
template <typename K>
__device__ __forceinline__ bool seem_tiny(const Job &job, size_t first, unsigned count) {
    if (count < WARP)
        return false;
    const size_t length = job.row<K>(first + lane_id() * (count / WARP)).length;
    return __all_sync(ALL_LANES, length <= LONGEST_TINY<K>) && __any_sync(ALL_LANES, length % 8);
}

/* Finds how many of `count` rows make a stretch, and notes where in it each of them ends. */
template <typename K>
__device__ __forceinline__ TinyRows<K> follow_tiny_rows(const Job &job, size_t first,
                                                        unsigned count, unsigned short *ends) {
    TinyRows<K> found = {};
    Rows<typename K::Key>{job.keys}.with_finder([&](auto find) {
        found.start = job.items_of<K>(first, find(first).start);
#pragma unroll 1
        for (; found.rows + WARP <= count; found.rows += WARP) {
            const unsigned own = found.rows + lane_id();
            const auto keys = find(first + own);
            const unsigned end = (unsigned)(keys.start + keys.length - found.start.keys);
            const unsigned end_below = __shfl_up_sync(ALL_LANES, end, 1);
            const Span<K> expected = found.start + (lane_id() ? end_below : found.items);
            const bool follows = !keys.cut & (expected == job.items_of<K>(first + own, keys.start));
            if (!__all_sync(ALL_LANES, follows & (keys.length <=
                                                  LONGEST_TINY<K>)&(end <= WARP * K::MOST_ITEMS)))
                break;
            ends[own] = (unsigned short)end;
            found.items = __shfl_sync(ALL_LANES, end, WARP - 1);
            found.longest = max(found.longest, (unsigned)keys.length);
        }
    });
    found.longest = warp_max(found.longest);
    return found;
}

/* Sorts the rows from `first` that make a stretch, and returns their number, which may be 0. */
template <typename K>
__device__ __forceinline__ unsigned sort_tiny_rows(const Job &job, size_t first, unsigned count,
                                                   Slots<K> room, unsigned short *ends) {
    const TinyRows<K> tiny = follow_tiny_rows<K>(job, first, count, ends);
    if (tiny.longest < 2)
        return tiny.rows;
    const Order<K> order(job.code);
    const Slots<K> slots = aligned_like(room, tiny.start);
    fetch_stretch(tiny.start, slots, tiny.items);
    await_copies();
    __syncwarp();
#pragma unroll 1
    for (unsigned row = lane_id(); row < tiny.rows; row += WARP) {
        const unsigned begin = row ? ends[row - 1] : 0;
        sort_share<FEWEST_ITEMS, LONGEST_TINY<K>>((slots + begin).span(), ends[row] - begin,
                                                  tiny.longest, order);
    }
    __syncwarp();
    store_stretch(tiny.start, slots, tiny.items, order);
    __syncwarp();
    return tiny.rows;
}

constexpr unsigned WARPS = 4, THREADS = WARPS * WARP;

/* Eight leave a thread 64 registers. Wider items gain more from extra registers than extra warps.
 */
template <typename K>
constexpr unsigned BLOCKS_PER_MULTIPROCESSOR = K::BYTES == 4 ? 8 : 7;

/* A round starts once a row waits for each lane. */
constexpr unsigned QUEUE = 2 * WARP;

template <typename K>
struct WarpMemory {
    static constexpr unsigned SLOTS = WARP * K::MOST_ITEMS + SPARE_SLOTS;
    using Key = typename K::Key;
    /* The row that a lane's share is of: where slot 0 would come from, and the slot after it. */
    struct alignas(VECTOR_BYTES) Source {
        Key *keys;
        unsigned end;
    };
    Key keys[SLOTS];
    int32_t ids[K::IDS ? SLOTS : 1];
    Key *queued_keys[QUEUE];
    int32_t *queued_ids[K::IDS ? QUEUE : 1], *source_ids[K::IDS ? WARP : 1];
    unsigned short queued_lengths[QUEUE];
    union {
        Source sources[WARP];
        unsigned short tiny_ends[MOST_ROWS_PER_WARP];
    };

    __device__ Slots<K> slots() const {
        return Slots<K>::from(keys, sizeof keys);
    }
    __device__ void enqueue(unsigned place, Span<K> row, unsigned length) {
        queued_keys[place % QUEUE] = row.keys;
        queued_lengths[place % QUEUE] = (unsigned short)length;
        if (K::IDS)
            queued_ids[place % QUEUE] = row.ids;
    }
    __device__ Span<K> queued(unsigned place) const {
        return {queued_keys[place % QUEUE], K::IDS ? queued_ids[place % QUEUE] : nullptr};
    }
};

/* A Divisor that takes no division to make, since each round needs new ones. The reciprocal is at
 * most 3 too high, so the result is exact while three times the product of the two numbers is below
 * 2^BITS, as it is for a warp's slots. */
struct Divider {
    static constexpr unsigned BITS = 22;
    unsigned reciprocal;

    __device__ explicit Divider(unsigned divisor) {
        reciprocal = (unsigned)__fdividef(1 << BITS, (float)divisor) + 2;
    }
    __device__ unsigned operator()(unsigned number) const {
        return number * reciprocal >> BITS;
    }
};

/* The rows of one round. Lane l has `share` slots of shared memory, from slot l * share. */
template <typename K>
struct Round {
    const WarpMemory<K> &memory;
    Slots<K> slots;
    unsigned rows, longest, share;
    unsigned lanes; /* that have a row; if the rows adjoin, that each has */
    bool adjoin;    /* they have one length, and follow each other from `start` without a gap */
    Span<K> start;

    /* Calls `copy` with a count and a `find`, as fetch and store take them. */
    template <typename Copy>
    __device__ __forceinline__ void with_places(Copy copy) const {
        const Divider divide(adjoin ? longest : share);
        if (adjoin) {
            copy(rows * longest, [&](unsigned done, unsigned ahead) {
                const unsigned first = done + lane_id(), gaps = divide(first + ahead);
                return Place<K>{gaps < rows, start + first + ahead,
                                (slots + (first + gaps * (lanes * share - longest))).span() +
                                    ahead};
            });
        } else {
            copy(lanes * share, [&](unsigned done, unsigned ahead) {
                const unsigned first = done + lane_id(),
                               lane = min(divide(first + ahead), WARP - 1);
                const auto source = memory.sources[lane];
                const Span<K> origin = {source.keys, K::IDS ? memory.source_ids[lane] : nullptr};
                return Place<K>{first + ahead < source.end, origin + first + ahead,
                                (slots + first).span() + ahead};
            });
        }
    }
};

/* The most lanes whose keys lie in one bank of shared memory, if each that is `busy` reads a slot.
 */
template <typename K>
__device__ __forceinline__ unsigned sharing_a_bank(unsigned slot, bool busy) {
    constexpr unsigned AT_ONCE = WARP * sizeof(uint32_t) / sizeof(typename K::Key);
    const unsigned bank = busy ? slot % AT_ONCE + lane_id() / AT_ONCE * AT_ONCE : WARP + lane_id();
    return warp_max(__popc(__match_any_sync(ALL_LANES, bank)));
}

/* Sorts some of the `waiting` rows from place `head` of the queue, and returns how many. The share
 * is the smallest with which the longest row needs no further merge. */
template <typename K>
__device__ __forceinline__ unsigned sort_round(WarpMemory<K> &memory, Slots<K> slots, unsigned head,
                                               unsigned waiting, Order<K> order) {
    __syncwarp();
    const unsigned offered =
        lane_id() < waiting ? memory.queued_lengths[(head + lane_id()) % QUEUE] : 0;
    const unsigned longest = warp_max(offered), merges = 32 - __clz((longest - 1) / K::MOST_ITEMS);
    const unsigned share = max((((longest - 1) >> merges) + 1) | 1, FEWEST_ITEMS);

    /* Each lane finds its row, and the first lane of that row's team. */
    unsigned rows = min(waiting, WARP), lanes = rows, own = lane_id(), first_lane = lane_id();
    if (merges) {
        const unsigned through = running_total(Divider(share)(offered + share - 1));
        rows = __popc(__ballot_sync(ALL_LANES, offered && through <= WARP));
        lanes = __shfl_sync(ALL_LANES, through, rows - 1);
        own = first_lane = 0;
#pragma unroll
        for (unsigned step = WARP / 2; step > 0; step /= 2)
            if (const unsigned end = __shfl_sync(ALL_LANES, through, own + step - 1);
                end <= lane_id())
                own += step, first_lane = end;
    }
    const unsigned length = __shfl_sync(ALL_LANES, lane_id() < rows ? offered : 0, own);
    const Span<K> start = memory.queued(head), row = length ? memory.queued(head + own) : start;
    /* Rows that lie end to end are copied as one stretch, unless the shares would then crowd into
     * few banks, which costs more than the copies below. So does packing with ids. */
    const unsigned begin = (unsigned)(row.keys - start.keys), member = lane_id() - first_lane;
    const unsigned end_before = __shfl_sync(ALL_LANES, begin + length, first_lane - 1);
    const bool follows =
        __all_sync(ALL_LANES, !length || (begin == (own ? end_before : 0) && row == start + begin));
    const bool adjoin = follows && __all_sync(ALL_LANES, !length || length == longest);
    const bool packed =
        !K::IDS && follows && sharing_a_bank<K>(begin + member * share, length) <= (adjoin ? 2 : 6);
    const unsigned items = __shfl_sync(ALL_LANES, begin + length, lanes - 1);
    if (packed) {
        slots = aligned_like(slots, start);
    } else if (adjoin) {
        lanes = __popc(__ballot_sync(ALL_LANES, own == 0));
    } else {
        const Span<K> origin = row + -(int)(first_lane * share);
        memory.sources[lane_id()] = {origin.keys, length ? first_lane * share + length : 0};
        if (K::IDS)
            memory.source_ids[lane_id()] = origin.ids;
        __syncwarp();
    }
    const Round<K> round = {memory, slots, rows, longest, share, lanes, adjoin, start};
    if (packed)
        fetch_stretch(start, slots, items);
    else
        round.with_places([](unsigned count, auto find) { fetch<K>(count, find); });
    await_copies();
    __syncwarp();
    sort_as_team<FEWEST_ITEMS, !K::IDS>(slots + (packed ? begin : first_lane * share), length,
                                        Team{1u << merges, member, share}, order,
                                        [] { __syncwarp(); });
    if (packed)
        store_stretch(start, slots, items, order);
    else
        round.with_places([&](unsigned count, auto find) { store<K>(count, order, find); });
    __syncwarp();
    return rows;
}

/* The lanes with rows of one class share an atomic. */
__device__ void list_rows(const Job &job, size_t number, size_t length) {
    const bool is_short = length <= job.longest_short;
    const unsigned row_class = is_short ? CLASSES : job.class_of(length);
    const unsigned alike = __match_any_sync(ALL_LANES, row_class), leader = __ffs(alike) - 1;
    Counter place = 0;
    if (!is_short && lane_id() == leader)
        place = atomicAdd(&job.counters->listed[row_class], (Counter)__popc(alike));
    place = __shfl_sync(ALL_LANES, place, leader) + __popc(alike & lanes_below());
    if (!is_short && place < job.list_room)
        job.lists[row_class * job.list_room + place] = (unsigned)number;
}

template <typename K>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR<K>)
    sort_short(const Job job, unsigned rows_per_warp) {
    constexpr unsigned LONGEST = WARP * K::MOST_ITEMS;
    __shared__ WarpMemory<K> memories[WARPS];
    const unsigned warp = warp_id();
    const size_t first = ((size_t)blockIdx.x * WARPS + warp) * rows_per_warp;
    if (first >= job.keys.count)
        return;
    const unsigned count = (unsigned)smaller<size_t>(rows_per_warp, job.keys.count - first);
    const bool tiny = seem_tiny<K>(job, first, count);
    const Slots<K> slots = memories[warp].slots();
    const Order<K> order(job.code);
    WarpMemory<K> &memory = memories[warp];
    for (unsigned done = 0, head = 0, tail = 0; done < count || head < tail;) {
        if (done >= count || tail - head >= WARP) {
            head += sort_round(memory, slots, head, tail - head, order);
            continue;
        }
        if (const unsigned taken =
                tiny ? sort_tiny_rows(job, first + done, count - done, slots, memory.tiny_ends)
                     : 0) {
            done += taken;
            continue;
        }
        const size_t number = first + done + lane_id();
        const SortRow<K> row = done + lane_id() < count ? job.row<K>(number) : SortRow<K>{};
        if (row.cut)
            um_raise_(job.alarm);
        if (__any_sync(ALL_LANES, row.length > LONGEST))
            list_rows(job, number, row.length);
        /* Rows of one item are queued with their neighbours, so as not to break a stretch. */
        const bool is_short = row.length <= LONGEST;
        const bool waits =
            __any_sync(ALL_LANES, is_short && row.length > 1) && is_short && row.length;
        const unsigned waiting = __ballot_sync(ALL_LANES, waits);
        if (waits)
            memory.enqueue(tail + __popc(waiting & lanes_below()), row.items, (unsigned)row.length);
        tail += __popc(waiting);
        done += WARP;
    }
}

/* Many small shares of the rows keep all multiprocessors busy to the end, but a share should fill
 * a round. Without a bound on the lengths, a few rows are the safest guess at that. Tiny rows are
 * quickest if a share is just one stretch. */
template <typename K>
unsigned rows_per_warp_for(const Job &job, Bounds bounds, size_t multiprocessors) {
    constexpr size_t WAVES = 4, GUESS = 8;
    const size_t resident_warps = multiprocessors * BLOCKS_PER_MULTIPROCESSOR<K> * WARPS;
    const size_t count = job.keys.count;
    const size_t mean = count > bounds.total ? 1 : smaller(bounds.longest, bounds.total / count);
    const size_t round =
        mean > job.longest_short ? GUESS : umi_share_size(job.longest_short, mean, WARP);
    const size_t balanced = umi_share_size(count, WAVES * resident_warps, MOST_ROWS_PER_WARP);
    const size_t full = umi_share_size(count, resident_warps / 2, round);
    const size_t share = balanced > full ? balanced : full;
    if (mean > LONGEST_TINY<K>)
        return (unsigned)share;
    return (unsigned)smaller(share, K::MOST_ITEMS / mean * WARP);
}

} // namespace

um_status sort_short_rows(const umi_gpu *gpu, const Job &job, Bounds bounds) {
    if (!job.keys.lengths && bounds.longest > job.longest_short)
        return UM_OK;
    return with_kind(job, [&](auto kind) {
        using K = decltype(kind);
        const unsigned rows_per_warp = rows_per_warp_for<K>(job, bounds, gpu->multiprocessors);
        return launch(gpu, sort_short<K>,
                      {parts_of(job.keys.count, rows_per_warp * WARPS), THREADS}, job,
                      rows_per_warp);
    });
}

} // namespace umi_sort
