/* The batch's second kernel. It multiplies the listed pairs, whose tiles are dealt to the blocks in
 * turn, so that a large pair is spread over the whole GPU.
 *
 * A result is cut into tiles of about equal size, so a side just past a tile leaves no sliver. For
 * a tile, a block copies the factors to shared memory in slabs of as many terms as fit, and each
 * warp sums one strip of it. While a block waits for a slab, the others on its multiprocessor
 * compute. */
#ifndef UMNEST_KERNELS_BATCH_LARGE_PAIRS_CUH
#define UMNEST_KERNELS_BATCH_LARGE_PAIRS_CUH

#include "batch/pairs.cuh"

/* A strip is the part of a large product that one warp keeps in registers: 16 rows of a tile, in
 * groups of 8 columns. Both factors are in shared memory.
 *
 * The tensor cores multiply 16 x 4 by 4 x 8 doubles, and fix who holds what. Lane 4 g + t gives
 * term t of rows g and g + 8 and of column g, and gets columns 2 t and 2 t + 1 of those two rows.
 * Floats are widened to use them too, which loses no digits. Without tensor cores, each lane
 * computes the same sums by itself. */

constexpr unsigned STRIP_ROWS = 16, GROUP_COLUMNS = 8, TERMS_AT_ONCE = 4;

/* Some terms of a product, in shared memory: `a` is rows x terms and `b` is terms x columns. The
 * terms are padded with zeros to a multiple of TERMS_AT_ONCE. */
template <typename T>
struct Slab {
    const T *a, *b;
    unsigned a_pitch, b_pitch, rows, terms, columns;
};

template <typename T>
struct Strip {
    static constexpr unsigned GROUPS = TILE_SIDE / GROUP_COLUMNS;
    using Sum = std::conditional_t<ON_TENSOR_CORES<T>, double, T>;

    Sum sums[GROUPS][2][2] = {}; /* by group, upper or lower row, and left or right column */
    const unsigned g = lane_id() / 4, t = lane_id() % 4;

    template <unsigned USED>
    __device__ __forceinline__ void add_on_tensor_cores(const Slab<T> &slab, const T *(&a)[2]) {
        const T *b = slab.b + t * slab.b_pitch + g;
#pragma unroll 2
        for (unsigned k = 0; k < slab.terms; k += TERMS_AT_ONCE) {
            const double upper = a[0][k + t], lower = a[1][k + t];
#pragma unroll
            for (unsigned group = 0; group < USED; group++) {
                auto &sum = sums[group];
                asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                    " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                    : "+d"(sum[0][0]), "+d"(sum[0][1]), "+d"(sum[1][0]), "+d"(sum[1][1])
                    : "d"(upper), "d"(lower), "d"((double)b[group * GROUP_COLUMNS]));
            }
            b += TERMS_AT_ONCE * slab.b_pitch;
        }
    }

    template <unsigned USED>
    __device__ __forceinline__ void add_by_lane(const Slab<T> &slab, const T *(&a)[2]) {
        const T *b = slab.b + 2 * t;
#pragma unroll 1
        for (unsigned k = 0; k < slab.terms; k++, b += slab.b_pitch)
#pragma unroll
            for (unsigned group = 0; group < USED; group++)
                for (unsigned i = 0; i < 2; i++)
                    for (unsigned j = 0; j < 2; j++)
                        sums[group][i][j] += a[i][k] * b[group * GROUP_COLUMNS + j];
    }

    /* Narrower tiles are rare, and each loop adds to the code. */
    static constexpr unsigned FEWEST_GROUPS = 3;

    /* Adds the slab's terms to the strip that starts at row `top`. There is a loop for each number
     * of groups in use, since a test inside it would keep the reads from overlapping. Rows past the
     * edge repeat the last, and columns past it read leftovers; neither is stored. */
    template <unsigned USED = GROUPS>
    __device__ __forceinline__ void add(const Slab<T> &slab, unsigned top) {
        if constexpr (USED > FEWEST_GROUPS)
            if (slab.columns <= (USED - 1) * GROUP_COLUMNS)
                return add<USED - 1>(slab, top);
        const T *a[2];
        for (unsigned i = 0; i < 2; i++)
            a[i] = slab.a + min(top + g + 8 * i, slab.rows - 1) * slab.a_pitch;
        if constexpr (ON_TENSOR_CORES<T>)
            add_on_tensor_cores<USED>(slab, a);
        else
            add_by_lane<USED>(slab, a);
    }

    /* The padding puts the rows that a warp writes at once in different banks. */
    using Staging = T[STRIP_ROWS][TILE_SIDE + GROUP_COLUMNS];

    /* The sums pass through the warp's own shared memory, so that they leave along rows. */
    __device__ __forceinline__ void store(Staging &staged, T *out, size_t width, unsigned rows,
                                          unsigned columns) const {
        for (unsigned group = 0; group < GROUPS; group++)
            for (unsigned i = 0; i < 2; i++)
                *(Pack<T, 2> *)&staged[g + 8 * i][group * GROUP_COLUMNS + 2 * t] = {
                    (T)sums[group][i][0], (T)sums[group][i][1]};
        __syncwarp();
        out = in_global_memory(out) + lane_id();
#pragma unroll 4
        for (unsigned row = 0; row < rows; row++, out += width)
            for (unsigned j = 0; j < TILE_SIDE; j += WARP)
                if (j + lane_id() < columns)
                    out[j] = staged[row][j + lane_id()];
    }
};

namespace large {

/* Five blocks with a buffer of this size fill one of Hopper's multiprocessors. Summing by lane
 * takes more registers than five would leave. */
constexpr unsigned BUFFER_BYTES = 44672;
template <typename T>
constexpr unsigned BLOCKS = ON_TENSOR_CORES<T> ? 5 : 3;

static_assert(THREADS / WARP * STRIP_ROWS == TILE_SIDE, "each warp has one strip");
static_assert(THREADS / WARP * sizeof(Strip<double>::Staging) <= BUFFER_BYTES);

/* The pair's pointers are moved to the tile's first row and column. */
template <typename T>
struct Tile {
    T *out, *a, *b;
    unsigned depth, width;
    uint16_t rows, columns, slab_terms, a_pitch, b_pitch;
};

/* The size of each of `cuts` parts of a length, in whole units. The last may be shorter. */
__device__ inline unsigned even_part(unsigned length, unsigned cuts, unsigned unit) {
    return parts(parts(length, unit), cuts) * unit;
}

/* The distance in shared memory between rows of `columns` elements, taken from a matrix that is
 * `width` wide. A warp reads runs of `run` elements from several rows, so an odd number of runs
 * spreads them over the banks. The last term keeps each row as far past a vector's start as it is
 * in global memory. */
template <typename T>
__device__ unsigned pitch_for(unsigned columns, unsigned width, unsigned run) {
    return (parts(columns, run) | 1) * run + width % PER_VECTOR<T>;
}

/* How many of a tile's `depth` terms go in one slab. */
template <typename T>
__device__ unsigned terms_in_slab(unsigned depth, unsigned rows, unsigned b_pitch) {
    constexpr unsigned ROW_PADDING = TERMS_AT_ONCE + PER_VECTOR<T> - 1; /* that pitch_for adds */
    /* For aligning the two factors, and for a strip's reads past the end of the last row. */
    constexpr unsigned SLACK = 4 * PER_VECTOR<T> + (Strip<T>::FEWEST_GROUPS + 1) * GROUP_COLUMNS;
    const unsigned fitting =
        (BUFFER_BYTES / sizeof(T) - SLACK - rows * ROW_PADDING) / (rows + b_pitch);
    const unsigned most = min(fitting, THREADS) / TERMS_AT_ONCE * TERMS_AT_ONCE;
    return even_part(depth, max(parts(depth, most), 1u), TERMS_AT_ONCE);
}

/* `number` counts the tiles of all listed pairs. */
template <typename T>
__device__ Tile<T> find_tile(const Slice<T> &slice, LargePairs large, Tally listed, size_t number) {
    const Tally entry = large.holding(number, listed);
    const Pair<T> pair = slice[pairs_in(entry)];
    const unsigned within = number - tiles_in(entry), across = parts(pair.width, TILE_SIDE);
    const unsigned full_rows = even_part(pair.height, parts(pair.height, TILE_SIDE), STRIP_ROWS);
    const unsigned full_columns = even_part(pair.width, across, GROUP_COLUMNS);
    const unsigned top = within / across * full_rows, left = within % across * full_columns;
    assert(top < pair.height && left < pair.width);
    const unsigned rows = min(full_rows, pair.height - top);
    const unsigned columns = min(full_columns, pair.width - left);
    constexpr unsigned B_RUN = 32 / sizeof(T); /* four rows of b share the banks' 128 bytes */
    const unsigned b_pitch = pitch_for<T>(columns, pair.width, B_RUN);
    const unsigned terms = terms_in_slab<T>(pair.depth, rows, b_pitch);
    return {pair.elements[OUT] + ((size_t)top * pair.width + left),
            pair.elements[A] + (size_t)top * pair.depth,
            pair.elements[B] + left,
            pair.depth,
            pair.width,
            (uint16_t)rows,
            (uint16_t)columns,
            (uint16_t)terms,
            (uint16_t)pitch_for<T>(terms, pair.depth, TERMS_AT_ONCE),
            (uint16_t)b_pitch};
}

/* Starts copying `rows` x `columns` from a matrix that is `width` wide, and returns where in `room`
 * the first element goes. Neither side is longer than THREADS.
 *
 * A team of threads moves the whole vectors of a row. There is a multiple of V teams, so all the
 * rows of one team start equally far into a vector. Then a thread moves each row's loose ends. */
template <typename T>
__device__ __forceinline__ T *fetch_rectangle(T *room, unsigned pitch, T *first, unsigned width,
                                              unsigned rows, unsigned columns) {
    constexpr unsigned V = PER_VECTOR<T>;
    T *staged = room + past_vector(first);
    auto head_of = [&](unsigned row) { return -(past_vector(first) + row * width) % V; };

    const unsigned team_bits = bits_for(max(columns / V, 1u)), teams = THREADS >> team_bits;
    assert(teams % V == 0);
    unsigned row = threadIdx.x >> team_bits;
    const unsigned column = head_of(row) + (threadIdx.x - (row << team_bits)) * V;
    if (column + V <= columns) {
        T *from = first + (size_t)row * width + column, *to = staged + (row * pitch + column);
#pragma unroll 4
        for (; row < rows; row += teams, from += (size_t)teams * width, to += teams * pitch)
            Fetch::move<V>(from, to);
    }

    if ((past_vector(first) | width | columns) % V && threadIdx.x < rows) {
        T *from = first + (size_t)threadIdx.x * width, *to = staged + threadIdx.x * pitch;
        const unsigned head = min(head_of(threadIdx.x), columns),
                       tail = head + down_to_vector<T>(columns - head);
        for (unsigned i = 0; i < V - 1; i++) {
            if (i < head)
                Fetch::move<1>(from + i, to + i);
            if (tail + i < columns)
                Fetch::move<1>(from + tail + i, to + tail + i);
        }
    }
    return staged;
}

template <typename T>
__device__ __forceinline__ void multiply_tile(const Tile<T> &tile, T *buffer) {
    const unsigned top = warp_id() * STRIP_ROWS;
    Strip<T> strip;
    for (unsigned done = 0; done < tile.depth; done += tile.slab_terms) {
        const unsigned terms = smaller<unsigned>(tile.depth - done, tile.slab_terms);
        T *b_room = buffer + up_to_vector<T>(tile.rows * tile.a_pitch + PER_VECTOR<T>);
        T *a = fetch_rectangle(buffer, tile.a_pitch, tile.a + done, tile.depth, tile.rows, terms);
        T *b = fetch_rectangle(b_room, tile.b_pitch, tile.b + (size_t)done * tile.width, tile.width,
                               terms, tile.columns);
        /* Both are padded, since zero times a leftover infinity would be a NaN. */
#pragma unroll 1
        for (unsigned k = terms; k % TERMS_AT_ONCE; k++) {
            if (threadIdx.x < tile.rows)
                a[threadIdx.x * tile.a_pitch + k] = 0;
            if (threadIdx.x < tile.columns)
                b[k * tile.b_pitch + threadIdx.x] = 0;
        }
        Fetch::finish();
        if (top < tile.rows)
            strip.add({a, b, tile.a_pitch, tile.b_pitch, tile.rows, terms, tile.columns}, top);
        __syncthreads();
    }
    if (top < tile.rows)
        strip.store(((typename Strip<T>::Staging *)buffer)[threadIdx.x / WARP],
                    tile.out + (size_t)top * tile.width, tile.width,
                    min(tile.rows - top, STRIP_ROWS), tile.columns);
    __syncthreads();
}

/* One thread of each block calls this. The last to need the counters reports the misfit, and leaves
 * them zero. `offset` is the index in the batch of the slice's first pair. */
__device__ inline Tally collect(Counters *counters, size_t offset, int64_t *first_misfit) {
    const Tally listed = __ldcg(&counters->listed);
    bool is_last = blockIdx.x == 0; /* an empty list reads the same before and after */
    if (listed) {
        fence();
        is_last = atomicAdd(&counters->blocks_started, 1) == gridDim.x - 1;
        fence();
    }
    if (is_last) {
        if (offset == 0 || *first_misfit < 0)
            *first_misfit =
                counters->inverted_misfit ? (int64_t)offset + ~counters->inverted_misfit : -1;
        *counters = {};
    }
    return listed;
}

template <typename T>
__global__ void __launch_bounds__(THREADS, BLOCKS<T>)
    multiply(Slice<T> slice, LargePairs large, size_t offset, int64_t *first_misfit) {
    /* Finding a tile takes several reads in a row, so this many are found side by side. */
    constexpr unsigned FOUND_AT_ONCE = 16;
    __shared__ int4 buffer[BUFFER_BYTES / sizeof(int4)];
    __shared__ Tile<T> found[FOUND_AT_ONCE];
    __shared__ Tally listed;
    if (threadIdx.x == 0)
        listed = collect(large.counters, offset, first_misfit);
    __syncthreads();
    unsigned turn = 0;
    for (size_t number = blockIdx.x; number < tiles_in(listed); number += gridDim.x) {
        if (turn == 0) {
            const size_t mine = number + (size_t)threadIdx.x * gridDim.x;
            if (threadIdx.x < FOUND_AT_ONCE && mine < tiles_in(listed))
                found[threadIdx.x] = find_tile(slice, large, listed, mine);
            __syncthreads();
        }
        multiply_tile(found[turn], (T *)buffer);
        turn = (turn + 1) % FOUND_AT_ONCE;
    }
}

} // namespace large

#endif
