/* Items in shared memory, where each has a slot. */
#ifndef UMNEST_KERNELS_GPU_SORT_SLOTS_CUH
#define UMNEST_KERNELS_GPU_SORT_SLOTS_CUH

#include "gpu/sort_job.cuh"

#include <cuda_pipeline_primitives.h>

namespace umi_sort {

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

/* Waits until all that the warp has fetched is in its slots. */
__device__ inline void await_fetch() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
}

} // namespace umi_sort

#endif
