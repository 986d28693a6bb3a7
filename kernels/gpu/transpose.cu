/* Transposes tile by tile. Writes are coalesced, and the cache gathers a tile's reads, which works
 * for elements of any size. Each tile moves the widest words that its rows' addresses allow. */
#include "gpu/common.cuh"

namespace {

constexpr int TILE = 32, THREADS = 256;

struct TileRows {
    const char *from[TILE];
    char *to[TILE];
};

template <typename Word>
__device__ void move_tile(const TileRows &tile, unsigned height, unsigned width,
                          size_t element_size) {
    size_t words = element_size / sizeof(Word);
    for (unsigned j = threadIdx.x / WARP; j < width; j += THREADS / WARP)
        for (size_t word = lane_id(); word < height * words; word += WARP) {
            size_t i = words == 1 ? word : word / words;
            ((Word *)tile.to[j])[word] =
                __ldg((const Word *)tile.from[i] + j * words + (word - i * words));
        }
}

__global__ void __launch_bounds__(THREADS) transpose(um_rows out, um_rows in, size_t element_size) {
    __shared__ TileRows tile;
    size_t across = parts_of(in.width, TILE), top = blockIdx.x / across * TILE,
           left = blockIdx.x % across * TILE;
    unsigned height = smaller<size_t>(TILE, in.count - top),
             width = smaller<size_t>(TILE, in.width - left);
    uintptr_t bits = element_size;
    if (threadIdx.x < height)
        bits |= (uintptr_t)(tile.from[threadIdx.x] =
                                um_row_at_(&in, top + threadIdx.x).start + left * element_size);
    if (threadIdx.x < width)
        bits |= (uintptr_t)(tile.to[threadIdx.x] =
                                um_row_at_(&out, left + threadIdx.x).start + top * element_size);
    if (!__syncthreads_or(bits % 16))
        move_tile<int4>(tile, height, width, element_size);
    else if (!__syncthreads_or(bits % 8))
        move_tile<int2>(tile, height, width, element_size);
    else if (!__syncthreads_or(bits % 4))
        move_tile<int>(tile, height, width, element_size);
    else
        move_tile<char>(tile, height, width, element_size);
}

} // namespace

um_status umi_transpose_gpu(const um_rows *out, const um_rows *in, um_stream stream) {
    return launch(transpose, parts_of(in->count, TILE) * parts_of(in->width, TILE), THREADS, stream,
                  *out, *in, in->element_size);
}
