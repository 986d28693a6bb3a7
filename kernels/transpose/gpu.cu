/* Transposes tile by tile, a block to each. A tile is square, unless the matrix has a short side:
 * then it is as much longer as it is thinner, so that no threads idle.
 *
 * Elements that are single aligned words go through shared memory, so that both reads and writes
 * run along rows. Other elements are copied in the widest words that the tile's addresses allow:
 * the writes run along rows, and the cache gathers the reads. */
#include "engine/gpu.cuh"

namespace {

constexpr unsigned THREADS = 256;
constexpr unsigned BLOCKS = 4; /* on a multiprocessor; more would leave too few registers */

/* From this side on, the part-filled squares at the edge cost less than other shapes of tile. */
constexpr size_t SHORTEST_IN_SQUARES = 256;

/* A square tile's side. Rows of 64 keep the partly used sectors at their ends few; wider elements
 * would fill shared memory with them. */
__host__ __device__ constexpr unsigned side_for(size_t element_size) {
    return element_size <= 8 ? 64 : 32;
}

/* Blocks go down a band of the matrix one column of tiles after another, and then on to the next
 * band. Neighbours in both directions then run close enough in time for the cache to join the
 * sectors that they share. A band is at most this many tiles high. */
constexpr size_t BAND_TILES = 128;

struct Job {
    MatrixRows out, in;
    size_t height, width, element_size; /* of `in` */
    Divisor tile_height, tile_width;
    unsigned tiles_down_band, tiles_across;
};

/* The block's part of `in`. The last band may end in tiles with no height. */
struct Tile {
    size_t top, left;
    unsigned height, width;

    __device__ explicit Tile(const Job &job) {
        const unsigned column = blockIdx.x / job.tiles_down_band, band = column / job.tiles_across;
        top = (size_t)(band * job.tiles_down_band + blockIdx.x % job.tiles_down_band) *
              job.tile_height.value;
        left = (size_t)(column % job.tiles_across) * job.tile_width.value;
        height = top < job.height ? smaller<size_t>(job.tile_height.value, job.height - top) : 0;
        width = smaller<size_t>(job.tile_width.value, job.width - left);
    }
};

/* The low bits of these rows' addresses, as far as this thread looks at them. */
__device__ unsigned address_bits(const MatrixRows &matrix, size_t first, unsigned count) {
    if (matrix.pitch)
        return (uintptr_t)matrix[0] | matrix.pitch;
    unsigned bits = 0;
    for (unsigned i = threadIdx.x; i < count; i += THREADS)
        bits |= (uintptr_t)matrix[first + i];
    return bits;
}

/* Whether all the tile's elements are made of aligned words. The whole block must ask. */
__device__ bool is_made_of(size_t word_size, const Job &job, const Tile &tile) {
    const unsigned bits = job.element_size | address_bits(job.in, tile.top, tile.height) |
                          address_bits(job.out, tile.left, tile.width);
    return job.in.pitch && job.out.pitch ? bits % word_size == 0
                                         : __syncthreads_and(bits % word_size == 0);
}

template <typename Word>
__device__ void copy_words(const Job &job, const Tile &tile) {
    const size_t words = job.element_size / sizeof(Word), in_row = tile.height * words;
    /* A thread's next word is THREADS further along the rows of `out`. */
    const size_t step_rows = THREADS / in_row, step_words = THREADS % in_row;
#pragma unroll 1
    for (size_t j = threadIdx.x / in_row, word = threadIdx.x % in_row; j < tile.width;) {
        const size_t i = words == 1 ? word : word / words;
        ((Word *)job.out[tile.left + j])[tile.top * words + word] =
            __ldg((Word *)job.in[tile.top + i] + ((tile.left + j - i) * words + word));
        word += step_words;
        j += step_rows + (word >= in_row);
        word -= word >= in_row ? in_row : 0;
    }
}

__global__ void __launch_bounds__(THREADS) transpose_any(Job job) {
    const Tile tile(job);
    if (!tile.height)
        return;
    if (is_made_of(sizeof(int4), job, tile))
        copy_words<int4>(job, tile);
    else if (is_made_of(sizeof(int2), job, tile))
        copy_words<int2>(job, tile);
    else if (is_made_of(sizeof(int), job, tile))
        copy_words<int>(job, tile);
    else
        copy_words<char>(job, tile);
}

struct Place {
    unsigned row, column;
};

/* The thread's k-th element of a tile. They are THREADS apart, along rows that are `length` long.
 */
template <bool SQUARE>
__device__ Place place_of(unsigned k, Divisor length) {
    if (SQUARE)
        return {threadIdx.x / length.value + k * (THREADS / length.value),
                threadIdx.x % length.value};
    const unsigned position = k * THREADS + threadIdx.x, row = length.quotient(position);
    return {row, position - row * length.value};
}

/* Calls work(address_of), where address_of(place) finds an element of the `rows` rows from `top`
 * and `left`. The kind of view is tested once here, and not for each element. */
template <typename Word, typename Work>
__device__ __forceinline__ void with_addresses(const MatrixRows &matrix, size_t top, size_t left,
                                               unsigned rows, Work work) {
    if (matrix.pitch) {
        Word *corner = (Word *)matrix[top] + left;
        work(
            [&](Place at) { return (Word *)((char *)corner + at.row * matrix.pitch) + at.column; });
    } else {
        const uintptr_t *table = (const uintptr_t *)matrix.origin + top;
        work([&](Place at) {
            Word *row = (Word *)__ldg(table + min(at.row, rows - 1));
            return in_global_memory(row) + left + at.column;
        });
    }
}

/* The distance between a tile's rows in shared memory. It is odd, to spread a column over the
 * banks.
 */
__host__ __device__ unsigned staged_pitch(const Job &job) {
    return job.tile_width.value | 1;
}

/* Writes the staged tile to `out`: `depth` elements for each thread, AT_ONCE at a time. */
template <bool SQUARE, unsigned AT_ONCE, typename Word>
__device__ __forceinline__ void write_tile(const Job &job, const Tile &tile, const Word *staged,
                                           unsigned depth) {
    with_addresses<Word>(job.out, tile.left, tile.top, tile.width, [&](auto address_of) {
#pragma unroll AT_ONCE
        for (unsigned k = 0; k < depth; k++) {
            const Place at = place_of<SQUARE>(k, job.tile_height);
            Word *to = address_of(at);
            if (at.row < tile.width && at.column < tile.height)
                *to = staged[at.column * staged_pitch(job) + at.row];
        }
    });
}

/* For elements of one Word. A thread reads all of its own into registers before it stages any, so
 * that the reads are under way together. */
template <typename Word, bool SQUARE>
__global__ void __launch_bounds__(THREADS, BLOCKS) transpose_words(Job job) {
    constexpr unsigned SIDE = side_for(sizeof(Word)), DEPTH = SIDE * SIDE / THREADS;
    extern __shared__ int4 dynamic[];
    Word *staged = (Word *)dynamic;
    if (SQUARE) /* sides that the compiler knows make finding places almost free */
        job.tile_height = job.tile_width = Divisor(SIDE);
    const Tile tile(job);
    if (!tile.height)
        return;
    if (!is_made_of(sizeof(Word), job, tile))
        return copy_words<char>(job, tile);
    with_addresses<Word>(job.in, tile.top, tile.left, tile.height, [&](auto address_of) {
        Word held[DEPTH];
#pragma unroll
        for (unsigned k = 0; k < DEPTH; k++) {
            const Place at = place_of<SQUARE>(k, job.tile_width);
            const Word *from = address_of(at);
            held[k] = at.row < tile.height && at.column < tile.width ? __ldg(from) : Word{};
        }
#pragma unroll
        for (unsigned k = 0; k < DEPTH; k++) {
            const Place at = place_of<SQUARE>(k, job.tile_width);
            if (SQUARE || at.row < tile.height)
                staged[at.row * staged_pitch(job) + at.column] = held[k];
        }
    });
    __syncthreads();
    write_tile<SQUARE, DEPTH>(job, tile, staged, DEPTH);
}

/* Eight blocks fill one of Hopper's multiprocessors. Some GPUs have no room for so many. */
constexpr unsigned THIN_BLOCKS = COMPILED_ARCH == 900 ? 8 : BLOCKS;

/* For thin tiles of 4-byte elements, where finding places takes as long as moving the data.
 * Fetching straight into shared memory needs half the registers, so twice the blocks can hide that
 * time. With square tiles or wider elements it is slower. */
__global__ void __launch_bounds__(THREADS, THIN_BLOCKS) transpose_thin(Job job) {
    constexpr unsigned AT_ONCE = 4;
    extern __shared__ int4 dynamic[];
    int *staged = (int *)dynamic;
    const Tile tile(job);
    if (!tile.height)
        return;
    if (!is_made_of(sizeof(int), job, tile))
        return copy_words<char>(job, tile);
    const unsigned area = job.tile_height.value * job.tile_width.value;
    const unsigned depth = parts(area, THREADS * AT_ONCE) * AT_ONCE;
    with_addresses<int>(job.in, tile.top, tile.left, tile.height, [&](auto address_of) {
#pragma unroll AT_ONCE
        for (unsigned k = 0; k < depth; k++) {
            const Place at = place_of<false>(k, job.tile_width);
            int *from = address_of(at);
            if (at.row < tile.height && at.column < tile.width)
                Fetch::move<1>(from, &staged[at.row * staged_pitch(job) + at.column]);
        }
    });
    Fetch::finish();
    write_tile<false, AT_ONCE>(job, tile, staged, depth);
}

using Kernel = void (*)(Job);

Kernel kernel_for(size_t element_size, bool square) {
    switch (element_size) {
    case sizeof(char):
        return square ? transpose_words<char, true> : transpose_words<char, false>;
    case sizeof(short):
        return square ? transpose_words<short, true> : transpose_words<short, false>;
    case sizeof(int):
        return square ? transpose_words<int, true> : transpose_thin;
    case sizeof(int2):
        return square ? transpose_words<int2, true> : transpose_words<int2, false>;
    case sizeof(int4):
        return transpose_words<int4, false>; /* so few elements that their places cost little */
    default:
        return transpose_any;
    }
}

/* The size of the fewest equal parts, of at most `most`, that cover a length. */
unsigned even_part(size_t length, size_t most) {
    return (unsigned)parts_of(length, parts_of(length, most));
}

struct Sides {
    unsigned height, width;
};

/* A tile takes the short side whole if it can, since rows that adjoin then move as one run. */
Sides thin_tile(const um_rows &in, Kernel kernel) {
    constexpr unsigned UNIT = 8;         /* of the long side: whole sectors of 4-byte elements */
    constexpr unsigned THIN_AREA = 5120; /* elements; THIN_BLOCKS such tiles fit in shared memory */
    const unsigned side = side_for(in.element_size);
    const unsigned area = kernel == transpose_thin ? THIN_AREA : side * side;
    const size_t shorter = smaller(in.count, in.width);
    const unsigned thickness = shorter <= 2 * side ? (unsigned)shorter : even_part(shorter, side);
    const unsigned length = area / thickness / UNIT * UNIT;
    return in.width == shorter ? Sides{length, thickness} : Sides{thickness, length};
}

} // namespace

um_status umi_transpose_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *in) {
    const size_t size = in->element_size;
    const bool square = smaller(in->count, in->width) >= SHORTEST_IN_SQUARES;
    const Kernel kernel = kernel_for(size, square);
    const Sides tile = square ? Sides{side_for(size), side_for(size)} : thin_tile(*in, kernel);
    const size_t down = parts_of(in->count, tile.height), across = parts_of(in->width, tile.width);
    const unsigned down_band = even_part(down, BAND_TILES);
    const Job job = {MatrixRows(*out),     MatrixRows(*in),     in->count, in->width,       size,
                     Divisor(tile.height), Divisor(tile.width), down_band, (unsigned)across};
    const size_t staged_bytes =
        kernel == transpose_any ? 0 : tile.height * staged_pitch(job) * size;
    return launch(gpu, kernel,
                  {parts_of(down, down_band) * down_band * across, THREADS, staged_bytes}, job);
}
