/* Very long rows of a known length go to CUB's radix sort one at a time. It wants flat arrays whose
 * addresses the host knows, so each row is copied out as ranks, and back. */
#include "gpu/sort_radix.cuh"
#include "gpu/sort_tile.cuh"

#include <cub/device/device_radix_sort.cuh>

namespace {

constexpr int ITEMS = 4;

template <typename Key>
__global__ void __launch_bounds__(THREADS)
    copy_row(Rows<Key> keys, Rows<int32_t> ids, size_t number, Span<Key> flat, size_t length,
             bool outward, umi_sort_code code) {
    Span<Key> row = {keys[number].start, ids.view.table ? ids[number].start : nullptr},
              from = outward ? row : flat, to = outward ? flat : row;
    const size_t first = (size_t)blockIdx.x * THREADS * ITEMS + threadIdx.x;
    Key loaded[ITEMS];
    for (size_t i = 0, at = first; i < ITEMS; i++, at += THREADS)
        loaded[i] = at < length ? from.keys[at] : 0;
    for (size_t i = 0, at = first; i < ITEMS && at < length; i++, at += THREADS) {
        to.keys[at] = outward ? rank_of(loaded[i], code) : bits_of(loaded[i], code);
        if (ids.view.table)
            to.ids[at] = from.ids[at];
    }
}

template <typename Key>
struct Buffers {
    cub::DoubleBuffer<Key> keys;
    cub::DoubleBuffer<int32_t> ids;
    char *scratch;
    size_t scratch_bytes;

    um_status sort(size_t length, bool has_ids, cudaStream_t stream) {
        const int bits = 8 * sizeof(Key);
        return has_ids ? UMI_CUDA(cub::DeviceRadixSort::SortPairs, scratch, scratch_bytes, keys,
                                  ids, (uint32_t)length, 0, bits, stream)
                       : UMI_CUDA(cub::DeviceRadixSort::SortKeys, scratch, scratch_bytes, keys,
                                  (uint32_t)length, 0, bits, stream);
    }
};

template <typename Key>
um_status sort_each(const um_rows *keys, const um_rows *ids, Buffers<Key> buffers,
                    cudaStream_t stream) {
    for (size_t row = 0; row < keys->count; row++) {
        for (bool outward : {true, false}) {
            UMI_TRY(launch(copy_row<Key>, parts_of(keys->width, THREADS * ITEMS), THREADS, stream,
                           Rows<Key>{*keys}, Rows<int32_t>{ids ? *ids : um_rows{}}, row,
                           Span<Key>{buffers.keys.Current(), buffers.ids.Current()}, keys->width,
                           outward, umi_sort_code_for(um_element_type_(keys))));
            if (outward)
                UMI_TRY(buffers.sort(keys->width, ids, stream));
        }
    }
    return UM_OK;
}

template <typename Key>
um_status sort(const um_rows *keys, const um_rows *ids, cudaStream_t stream, bool *done) {
    Buffers<Key> buffers = {};
    UMI_TRY(buffers.sort(keys->width, ids, stream));
    size_t room = parts_of(keys->width, 64) * 64, id_room = ids ? room : 0;
    size_t bytes = 2 * room * sizeof(Key) + 2 * id_room * sizeof(int32_t);
    Key *memory = nullptr;
    UMI_TRY(umi_try_allocate(bytes + buffers.scratch_bytes, stream, (void **)&memory));
    *done = memory != nullptr;
    if (!memory)
        return UM_OK;
    int32_t *id_memory = (int32_t *)(memory + 2 * room);
    buffers.keys = {memory, memory + room};
    buffers.ids = {id_memory, id_memory + id_room};
    buffers.scratch = (char *)memory + bytes;
    um_status status = sort_each(keys, ids, buffers, stream);
    UMI_CUDA_RELEASE(cudaFreeAsync(memory, stream));
    return status;
}

} // namespace

um_status umi_try_radix_sort(const um_rows *keys, const um_rows *ids, cudaStream_t stream,
                             bool *done) {
    const size_t shortest =
        1 << 22; /* below this, launching for each row costs more than merging */
    *done = false;
    if (keys->lengths || keys->width < shortest || keys->width > UINT32_MAX)
        return UM_OK;
    return (keys->element_size == 4 ? sort<uint32_t> : sort<uint64_t>)(keys, ids, stream, done);
}
