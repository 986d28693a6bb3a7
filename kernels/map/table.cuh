/* A map's slots, as the bulk calls search and change them. <umnest/map.h> gives the layout.
 *
 * This does what <umnest/device.cuh> does, and may run beside it, but with the widths known at
 * compile time and with loads that the multiprocessor's cache may answer. A stale answer does no
 * harm: a slot's key never changes once it is set, and a slot that only seemed empty is found out
 * by the atomic that tries to claim it. */
#ifndef UMNEST_KERNELS_MAP_TABLE_CUH
#define UMNEST_KERNELS_MAP_TABLE_CUH

#include "engine/gpu.cuh"

#include <umnest/device.cuh>

/* The types that CUDA's atomics take. */
using Word32 = unsigned;
using Word64 = unsigned long long;

/* What a thread owes to the map's counters. The whole device shares those, so it pays at its end.
 */
struct Tally {
    unsigned new_keys = 0, refused = 0;

    /* Every lane of the warp calls this. */
    __device__ void report(um_map *map) const {
        add_to(&map->length, new_keys);
        add_to(&map->refused, refused);
    }
    __device__ static void add_to(size_t *counter, unsigned amount) {
        const unsigned total = running_total(amount);
        if (lane_id() == WARP - 1 && total)
            um_fetch_add_(counter, total);
    }
};

template <typename Value>
struct Answer {
    bool found;
    Value value; /* 0 for a missing key */
};

template <typename Key, typename Value>
struct MapTable {
    static constexpr bool NARROW = sizeof(Key) == 4 && sizeof(Value) == 4;
    using Word = std::conditional_t<NARROW, Word32, Word64>;
    using Slot = std::conditional_t<NARROW, uint2, ulonglong2>; /* x is the key, and y the value */

    Slot *slots;
    size_t slot_count;
    unsigned probe_limit;

    __device__ explicit MapTable(const um_map *map)
        : slots(in_global_memory((Slot *)map->slots)), slot_count(map->slot_count),
          probe_limit(
              (unsigned)smaller<size_t>(smaller(map->probe_limit, map->slot_count), UINT32_MAX)) {}

    /* Key 0 has the slot after all others, where it is stored as 1. */
    __device__ static Word stored(Key key) {
        return key ? key : 1;
    }
    __device__ size_t home(Key key) const {
        return key ? um_map_home_(key, slot_count) : slot_count;
    }
    __device__ size_t after(size_t slot) const {
        return (slot + 1) & (slot_count - 1);
    }

    /* For kernels that change no slot. `slot` is the key's home, and `seen` what that holds. */
    __device__ __forceinline__ Answer<Value> find(Key key, size_t slot, Slot seen) const {
        const Word wanted = stored(key);
        const auto settled = [&] { return seen.x == wanted || seen.x == 0; };
        /* Nearly every search ends within these steps, which need no counting and no wrapping. */
        constexpr unsigned QUICK_STEPS = 12;
        if (slot + QUICK_STEPS < slot_count) {
            const Slot *start = &slots[slot];
#pragma unroll
            for (unsigned step = 1; step <= QUICK_STEPS; step++) {
                if (settled())
                    break;
                seen = __ldg(start + step);
            }
            slot += QUICK_STEPS;
        }
        for (unsigned probes = probe_limit; !settled() && --probes > 0;)
            seen = __ldg(&slots[slot = after(slot)]);
        return {seen.x == wanted, seen.x == wanted ? (Value)seen.y : 0};
    }

    /* Puts the key and its first value into a slot if that is empty. Returns the key it held. */
    template <bool ADDS>
    __device__ Word claim(size_t slot, Word key, Value value) const {
        if constexpr (NARROW) {
            return (Word)atomicCAS((Word64 *)&slots[slot], 0, (Word64)value << 32 | key);
        } else {
            const Word held = atomicCAS(&slots[slot].x, 0, key);
            if (held == 0)
                change<ADDS>(slot, value);
            return held;
        }
    }

    template <bool ADDS>
    __device__ void change(size_t slot, Value value) const {
        if (ADDS)
            atomicAdd(&slots[slot].y, (Word)value);
        else
            atomicExch(&slots[slot].y, (Word)value);
    }

    /* Adds to the key's value, or sets it. False if there is no room. */
    template <bool ADDS>
    __device__ __forceinline__ bool update(Key key, Value value, Tally *tally) const {
        const Word wanted = stored(key);
        size_t slot = home(key);
        Word held = __ldca(&slots[slot].x);
        for (unsigned probes = probe_limit;;) {
            /* The lanes meet again after this loop, so they wait for their atomics together. */
            while (held != wanted && held != 0 && --probes > 0)
                held = __ldca(&slots[slot = after(slot)].x);
            if (held != 0)
                break;
            held = claim<ADDS>(slot, wanted, value);
            if (held == 0) {
                tally->new_keys++;
                return true;
            }
        }
        if (held == wanted)
            change<ADDS>(slot, value);
        else
            tally->refused++;
        return held == wanted;
    }
};

/* A small hash table in shared memory, in which a block sums amounts by key before it adds them to
 * the map. An addition here costs a fraction of one in device memory.
 *
 * Keys lie in buckets that one load fetches, so nearly every search takes one step and a warp's
 * lanes stay together. A key whose bucket is full goes to the next. As in the map, 0 marks a vacant
 * place, so key 0 has the last bucket to itself, where it is stored as 1. */

/* The most shared memory that a block can have on every GPU. */
constexpr unsigned TOTALS_BYTES = 65536;

/* A search gives up after REACH buckets. */
template <typename Key, typename Total, unsigned PLACES, unsigned REACH>
struct BlockTotals {
    static constexpr unsigned BUCKET_BYTES = 16, WAYS = BUCKET_BYTES / sizeof(Key);
    static constexpr unsigned BUCKETS = PLACES / WAYS, ZERO_BUCKET = BUCKETS - 1;
    static constexpr unsigned NOWHERE = UINT32_MAX;

    struct alignas(BUCKET_BYTES) Bucket {
        Key keys[WAYS];
    };
    /* Where a key is, or else the vacant place that it could take, or else NOWHERE. */
    struct Spot {
        unsigned place;
        bool is_there;
    };

    Bucket buckets[BUCKETS];
    Total totals[PLACES];

    /* The kernel must be launched with room for it. Every thread of the block calls this. */
    __device__ static BlockTotals &cleared() {
        static_assert(sizeof(BlockTotals) <= TOTALS_BYTES, "it must fit");
        extern __shared__ int4 shared_memory[];
        for (unsigned i = threadIdx.x; i < sizeof(BlockTotals) / sizeof(int4); i += blockDim.x)
            shared_memory[i] = make_int4(0, 0, 0, 0);
        __syncthreads();
        return *(BlockTotals *)shared_memory;
    }

    __device__ Key &stored_at(unsigned place) {
        return buckets[place / WAYS].keys[place % WAYS];
    }

    /* Multiplying by 2^32 over the golden ratio spreads keys evenly over the highest bits, and is
     * far cheaper than the map's own hash. */
    __device__ static unsigned quick_home(Key key) {
        constexpr unsigned GOLDEN = 0x9e3779b9;
        return __umulhi(((unsigned)key + (unsigned)((Word64)key >> 32) * GOLDEN) * GOLDEN, BUCKETS);
    }

    /* The search starts at bucket `home`, which must be the same whenever the key is. */
    __device__ __forceinline__ Spot search(Key key, unsigned home) const {
        const Key wanted = key ? key : 1;
        unsigned bucket = key ? min(home, ZERO_BUCKET - 1) : ZERO_BUCKET;
#pragma unroll 1
        for (unsigned step = 0; step < REACH; step++) {
            const Bucket seen = buckets[bucket];
            unsigned way = WAYS;
#pragma unroll
            for (unsigned other = 0; other < WAYS; other++)
                way = seen.keys[other] == wanted ? other : way;
            if (way < WAYS)
                return {bucket * WAYS + way, true};
#pragma unroll
            for (unsigned other = WAYS; other-- > 0;)
                way = seen.keys[other] == 0 ? other : way;
            if (way < WAYS)
                return {bucket * WAYS + way, false};
            bucket = bucket + 1 < ZERO_BUCKET ? bucket + 1 : 0;
        }
        return {NOWHERE, false};
    }

    /* False if another key took the vacant place first. */
    __device__ __forceinline__ bool claim(unsigned place, Key key) {
        const Key wanted = key ? key : 1, held = atomicCAS(&stored_at(place), 0, wanted);
        return held == 0 || held == wanted;
    }

    /* Finds the key or gives it a place; NOWHERE if there is none within reach. */
    __device__ __forceinline__ unsigned place_for(Key key, unsigned home) {
        for (;;) {
            const Spot spot = search(key, home);
            if (spot.is_there || spot.place == NOWHERE || claim(spot.place, key))
                return spot.place;
        }
    }

    /* Shared memory adds only 32 bits at once, so a wider total is added by halves. */
    __device__ __forceinline__ void add(unsigned place, Total amount) {
        unsigned *halves = (unsigned *)&totals[place];
        const unsigned before = atomicAdd(&halves[0], (unsigned)amount);
        if constexpr (sizeof(Total) == 8)
            if (const unsigned upper = (unsigned)((amount + before) >> 32))
                atomicAdd(&halves[1], upper);
    }

    /* Every thread of the block calls this, when it has made its last addition. */
    template <typename Value>
    __device__ void add_to(const MapTable<Key, Value> &table, Tally *tally) {
        __syncthreads();
        for (unsigned place = threadIdx.x; place < PLACES; place += blockDim.x)
            if (totals[place])
                table.template update<true>(place / WAYS == ZERO_BUCKET ? 0 : stored_at(place),
                                            totals[place], tally);
    }
};

/* The largest table whose totals are a map's values. With at most half of its places taken, few
 * keys are further than the next bucket from home. */
template <typename Key, typename Value>
using BlockValues =
    BlockTotals<Key, Value, TOTALS_BYTES / sizeof(typename MapTable<Key, Value>::Slot), 2>;

constexpr unsigned TABLE_THREADS = 1024; /* the most that a block can have */

/* So many blocks with a `Table` on each multiprocessor, or one for each tile if those are fewer. A
 * second takes the memory in which the multiprocessor caches the map's slots. */
template <typename Table>
Grid grid_with(const umi_gpu *gpu, size_t each, size_t tiles) {
    return {smaller(each * gpu->multiprocessors, tiles), TABLE_THREADS, sizeof(Table)};
}

#endif
