/* A map's slots, as the bulk calls search and change them. <umnest/map.h> gives the layout.
 *
 * This does what <umnest/device.cuh> does, and may run beside it, but with the widths known at
 * compile time and with loads that the multiprocessor's cache may answer. A stale answer does no
 * harm: a slot's key never changes once it is set, and a slot that only seemed empty is found out
 * by the atomic that tries to claim it. */
#ifndef UMNEST_KERNELS_GPU_MAP_TABLE_CUH
#define UMNEST_KERNELS_GPU_MAP_TABLE_CUH

#include "gpu/common.cuh"

#include <type_traits>

/* The types that CUDA's atomics take. */
using Word32 = unsigned;
using Word64 = unsigned long long;

/* Calls use(Key(), Value()) with the job's widths. */
template <typename Use>
um_status with_widths(const umi_map_job *job, Use use) {
    if (job->key_size == 4)
        return job->value_size == 4 ? use(Word32(), Word32()) : use(Word32(), Word64());
    return job->value_size == 4 ? use(Word64(), Word32()) : use(Word64(), Word64());
}

/* What a thread owes to the map's counters. The whole device shares those, so it pays at its end.
 */
struct Tally {
    unsigned new_keys = 0, refused = 0;

    /* Every lane of the warp calls this. */
    __device__ void report(um_map *map) const {
        add_to(&map->length, new_keys);
        add_to(&map->refused, refused);
    }
    __device__ void report_alone(um_map *map) const {
        if (new_keys)
            atomicAdd((Word64 *)&map->length, (Word64)new_keys);
        if (refused)
            atomicAdd((Word64 *)&map->refused, (Word64)refused);
    }
    __device__ static void add_to(size_t *counter, unsigned amount) {
        const unsigned total = um_detail_::running_total(amount);
        if (lane_id() == WARP - 1 && total)
            atomicAdd((Word64 *)counter, (Word64)total);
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
    using Index = size_t;

    Slot *slots;
    Index slot_count;
    unsigned probe_limit;

    __device__ explicit MapTable(const um_map *map)
        : slots(um_detail_::in_global_memory((Slot *)map->slots)), slot_count(map->slot_count),
          probe_limit(
              (unsigned)smaller<size_t>(smaller(map->probe_limit, map->slot_count), UINT32_MAX)) {}

    /* Key 0 has the slot after all others, where it is stored as 1. */
    __device__ static Word stored(Key key) {
        return key ? key : 1;
    }
    __device__ Index home(Key key) const {
        return key ? (Index)um_map_home_(key, slot_count) : slot_count;
    }
    __device__ Index after(Index slot) const {
        return (slot + 1) & (slot_count - 1);
    }

    /* For kernels that change no slot. `slot` is the key's home, and `seen` what that holds. */
    __device__ __forceinline__ Answer<Value> find(Key key, Index slot, Slot seen) const {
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
    __device__ Word claim(Index slot, Word key, Value value) const {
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
    __device__ void change(Index slot, Value value) const {
        if (ADDS)
            atomicAdd(&slots[slot].y, (Word)value);
        else
            atomicExch(&slots[slot].y, (Word)value);
    }

    /* Adds to the key's value, or sets it. False if there is no room. */
    template <bool ADDS>
    __device__ __forceinline__ bool update(Key key, Value value, Tally *tally) const {
        const Word wanted = stored(key);
        Index slot = home(key);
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

#endif
