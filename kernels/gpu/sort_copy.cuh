/* A warp copies items to shared memory and back one by one, so each may lie anywhere. */
#ifndef UMNEST_KERNELS_GPU_SORT_COPY_CUH
#define UMNEST_KERNELS_GPU_SORT_COPY_CUH

#include "gpu/sort_slots.cuh"

namespace umi_sort {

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

} // namespace umi_sort

#endif
