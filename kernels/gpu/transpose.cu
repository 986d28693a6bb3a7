/* Transposes tile by tile, a block to each. A tile is square, unless the matrix has a short side:
 * then it is as much longer as it is thinner, so that no threads idle.
 *
 * Elements that are single aligned words go through shared memory, so that both reads and writes
 * run along rows. Other elements are copied in the widest words that the tile's addresses allow:
 * the writes run along rows, and the cache gathers the reads. */
#include "gpu/matrix.cuh"

namespace matrices {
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

struct Job {
    MatrixRows out, in;
    size_t height, width, element_size; /* of `in` */
    Divisor tile_height, tile_width;
    unsigned tiles_down;
};

/* The block's part of `in`. Consecutive blocks go down it, so that their writes adjoin. */
struct Tile {
    size_t top, left;
    unsigned height, width;

    __device__ explicit Tile(const Job &job)
        : top((size_t)(blockIdx.x % job.tiles_down) * job.tile_height.value),
          left((size_t)(blockIdx.x / job.tiles_down) * job.tile_width.value),
          height(smaller<size_t>(job.tile_height.value, job.height - top)),
          width(smaller<size_t>(job.tile_width.value, job.width - left)) {}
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
    if (is_made_of(sizeof(int4), job, tile))
        copy_words<int4>(job, tile);
    else if (is_made_of(sizeof(int2), job, tile))
        copy_words<int2>(job, tile);
    else if (is_made_of(sizeof(int), job, tile))
        copy_words<int>(job, tile);
    else
        copy_words<char>(job, tile);
}

/* A thread's elements of a tile are THREADS apart, counted along rows that are `width` long. */
struct Walk {
    unsigned row, column, width, row_step, column_step;

    __device__ explicit Walk(Divisor length)
        : row(length.quotient(threadIdx.x)), column(threadIdx.x - row * length.value),
          width(length.value), row_step(length.quotient(THREADS)),
          column_step(THREADS - row_step * width) {}

    __device__ void advance() {
        row += row_step;
        column += column_step;
        if (column_step && column >= width)
            row++, column -= width;
    }
};

/* Calls visit(k, row, column, address) for the thread's k-th element, if it is in `rows` x
 * `columns`. */
template <typename Word, unsigned DEPTH, typename Visit>
__device__ __forceinline__ void along_rows(const MatrixRows &matrix, size_t top, size_t left,
                                           unsigned rows, unsigned columns, Divisor tile_width,
                                           Visit visit) {
    auto walk = [&](auto row_at) {
        Walk at(tile_width);
#pragma unroll
        for (unsigned k = 0; k < DEPTH; k++, at.advance())
            visit(k, at.row, at.column, at.row < rows && at.column < columns,
                  row_at(at.row) + at.column);
    };
    if (matrix.pitch) {
        char *corner = matrix[top] + left * sizeof(Word);
        walk([&](unsigned i) { return (Word *)(corner + i * matrix.pitch); });
    } else {
        const uintptr_t *table = (const uintptr_t *)matrix.origin + top;
        walk([&](unsigned i) {
            return um_detail_::in_global_memory((Word *)__ldg(table + min(i, rows - 1))) + left;
        });
    }
}

/* For elements of one Word. */
template <typename Word, bool SQUARE>
__global__ void __launch_bounds__(THREADS, BLOCKS) transpose_words(Job job) {
    constexpr unsigned SIDE = side_for(sizeof(Word)), DEPTH = SIDE * SIDE / THREADS;
    extern __shared__ int4 dynamic[];
    Word *staged = (Word *)dynamic;
    if (SQUARE) /* sides that the compiler knows make the walk almost free */
        job.tile_height = job.tile_width = Divisor(SIDE);
    const Tile tile(job);
    if (!is_made_of(sizeof(Word), job, tile))
        return copy_words<char>(job, tile);
    const unsigned pitch = job.tile_width.value | 1; /* odd, to spread a column over the banks */
    Word held[DEPTH];
    along_rows<Word, DEPTH>(job.in, tile.top, tile.left, tile.height, tile.width, job.tile_width,
                            [&](unsigned k, unsigned, unsigned, bool inside, Word *from) {
                                held[k] = inside ? __ldg(from) : Word{};
                            });
    Walk at(job.tile_width);
#pragma unroll
    for (unsigned k = 0; k < DEPTH; k++, at.advance())
        if (SQUARE || at.row < tile.height)
            staged[at.row * pitch + at.column] = held[k];
    __syncthreads();
    along_rows<Word, DEPTH>(job.out, tile.left, tile.top, tile.width, tile.height, job.tile_height,
                            [&](unsigned, unsigned j, unsigned i, bool inside, Word *to) {
                                if (inside)
                                    *to = staged[i * pitch + j];
                            });
}

/* Cuts a short side into equal parts of at most `side`. */
unsigned even_part(size_t length, unsigned side) {
    return (unsigned)parts_of(length, parts_of(length, side));
}

using Kernel = void (*)(Job);

Kernel kernel_for(size_t element_size, bool square) {
    switch (element_size) {
    case sizeof(char):
        return transpose_words<char, false>;
    case sizeof(short):
        return transpose_words<short, false>;
    case sizeof(int):
        return square ? transpose_words<int, true> : transpose_words<int, false>;
    case sizeof(int2):
        return square ? transpose_words<int2, true> : transpose_words<int2, false>;
    case sizeof(int4):
        return transpose_words<int4, false>;
    default:
        return transpose_any;
    }
}

} // namespace
} // namespace matrices

um_status umi_transpose_gpu(const um_rows *out, const um_rows *in, um_stream stream) {
    using namespace matrices;
    const size_t size = in->element_size;
    const unsigned side = side_for(size), area = side * side;
    const bool square = smaller(in->count, in->width) >= SHORTEST_IN_SQUARES;
    unsigned height = side, width = side;
    /* The long side is whole warps. */
    if (!square && in->width <= in->count) {
        width = even_part(in->width, side);
        height = area / width / WARP * WARP;
    } else if (!square) {
        height = even_part(in->count, side);
        width = area / height / WARP * WARP;
    }
    const size_t down = parts_of(in->count, height), across = parts_of(in->width, width);
    const Job job = {MatrixRows(*out), MatrixRows(*in), in->count,      in->width,
                     in->element_size, Divisor(height), Divisor(width), (unsigned)down};
    const Kernel kernel = kernel_for(size, square);
    const size_t staged_bytes = kernel == transpose_any ? 0 : height * (width | 1) * size;
    return launch_with(staged_bytes, kernel, down * across, THREADS, stream, job);
}
