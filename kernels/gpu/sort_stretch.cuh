/* A warp copies items that lie in one stretch, 16 bytes for each lane at a time.
 *
 * Rows are aligned only to their elements. So the copy in shared memory is first moved up by a few
 * slots, until both sides have their 16-byte boundaries at the same items. The items before the
 * first boundary and after the last go one by one. Keys and ids are each aligned by themselves. */
#ifndef UMNEST_KERNELS_GPU_SORT_STRETCH_CUH
#define UMNEST_KERNELS_GPU_SORT_STRETCH_CUH

#include "gpu/sort_slots.cuh"

namespace umi_sort {

constexpr unsigned WIDE_BYTES = sizeof(uint4);

/* The first slots from `slots` on that are aligned as `global` is. */
template <typename K>
__device__ __forceinline__ Slots<K> aligned_like(Slots<K> slots, Span<K> global) {
    const auto moved = [](unsigned address, const void *like) {
        return address + ((unsigned)(uintptr_t)like - address) % WIDE_BYTES;
    };
    return {moved(slots.keys, global.keys), K::IDS ? moved(slots.ids, global.ids) : 0};
}

/* Calls copy(global, shared) on each of this lane's pieces, which are of type T or uint4. */
template <typename T, typename Copy>
__device__ __forceinline__ void for_each_piece(T *global, unsigned shared, unsigned count,
                                               Copy copy) {
    constexpr unsigned SIZE = sizeof(T), PER_PIECE = WIDE_BYTES / SIZE;
    const unsigned head = min(-shared % WIDE_BYTES / SIZE, count);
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
                                              Order<typename K::Key> order) {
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

} // namespace umi_sort

#endif
