/* Items in shared memory, and how a warp copies them there and back. */
#ifndef UMNEST_KERNELS_GPU_SORT_COPY_CUH
#define UMNEST_KERNELS_GPU_SORT_COPY_CUH

#include "gpu/sort_job.cuh"

#include <cuda_pipeline_primitives.h>

namespace umi_sort {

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
template <typename Find>
__device__ __forceinline__ void fetch(unsigned count, Find find) {
#pragma unroll 1
    for (unsigned done = 0; done < count; done += STEPS_AT_ONCE * WARP) {
        decltype(find(0, 0)) places[STEPS_AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < STEPS_AT_ONCE; i++)
            places[i] = find(done, i * WARP);
#pragma unroll
        for (const auto &place : places) {
            if (place.exists)
                __pipeline_memcpy_async(place.shared.keys, place.global.keys,
                                        sizeof *place.global.keys);
            if (place.exists && place.shared.HAS_IDS)
                __pipeline_memcpy_async(place.shared.ids, place.global.ids, sizeof(int32_t));
        }
    }
}

__device__ inline void await_fetch() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
}

/* Copies back, and turns ranks into bits on the way. */
template <typename K, typename Find>
__device__ __forceinline__ void store(unsigned count, Order<typename K::Key> order, Find find) {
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
            if (places[i].exists)
                places[i].global.put_global({order.bits_of(items[i].key), items[i].id});
    }
}

/* The `find` of `count` items that lie in one stretch on both sides. */
template <typename K>
__device__ __forceinline__ auto stretch(Span<K> global, Slots<K> shared, unsigned count) {
    return [=](unsigned done, unsigned ahead) {
        const unsigned first = done + lane_id();
        return Place<K>{(int)ahead < (int)(count - first), global + first + ahead,
                        (shared + first).span() + ahead};
    };
}

} // namespace umi_sort

#endif
