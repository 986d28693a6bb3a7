/* A pair of a batch, and what the batch's first kernel hands to its second. */
#ifndef UMNEST_KERNELS_BATCH_PAIRS_CUH
#define UMNEST_KERNELS_BATCH_PAIRS_CUH

#include "engine/gpu.cuh"

template <typename T>
using Matrix = std::conditional_t<std::is_same_v<T, float>, um_float_matrix, um_double_matrix>;

constexpr unsigned THREADS = 128; /* in a block of either kernel */

enum { A, B, OUT, OPERANDS };

/* out is height x width, a is height x depth, and b is depth x width. */
template <typename T>
struct Pair {
    T *elements[OPERANDS];
    unsigned height, depth, width;

    __device__ unsigned count(int operand) const {
        return (operand == B ? depth : height) * (operand == A ? depth : width);
    }

    /* Whether every row of all three is made of whole vectors. */
    __device__ bool is_aligned() const {
        return (past_vector(elements[A]) | past_vector(elements[B]) | past_vector(elements[OUT])) ==
                   0 &&
               (depth | width) % PER_VECTOR<T> == 0;
    }
};

/* The part of a batch that one launch of each kernel takes. */
template <typename T>
struct Slice {
    const Matrix<T> *out, *a, *b;
    unsigned count;

    /* The pair as its factors describe it, whether or not it fits. */
    __device__ Pair<T> operator[](unsigned index) const {
        const Matrix<T> left = a[index], right = b[index];
        return {{left.elements, right.elements, out[index].elements},
                (unsigned)left.height,
                (unsigned)left.width,
                (unsigned)right.width};
    }
    __device__ void prefetch(unsigned index) const {
        um_detail_::prefetch(out + index);
        um_detail_::prefetch(a + index);
        um_detail_::prefetch(b + index);
    }
    __device__ bool fits(unsigned index) const {
        const Matrix<T> product = out[index], left = a[index], right = b[index];
        return UMI_PAIR_FITS(product, left, right);
    }
};

/* The result of a large pair is cut into square tiles of this side. */
constexpr unsigned TILE_SIDE = 64;

/* Whether the tensor cores multiply tiles. They take doubles from Hopper on, but most later GPUs
 * are too slow at doubles for floats to gain by that. */
template <typename T>
constexpr bool ON_TENSOR_CORES =
    std::is_same_v<T, float> ? COMPILED_ARCH == 900 : COMPILED_ARCH >= 900;

/* A number of tiles above a number of pairs, in one word so that one atomicAdd raises both. */
using Tally = unsigned long long;
constexpr unsigned PAIR_BITS = 24;

__device__ inline Tally tally_of(size_t tiles, unsigned pairs) {
    return (Tally)tiles << PAIR_BITS | pairs;
}

__device__ inline size_t tiles_in(Tally tally) {
    return tally >> PAIR_BITS;
}

__device__ inline unsigned pairs_in(Tally tally) {
    return tally & ((1u << PAIR_BITS) - 1);
}

/* Zero before the first kernel and after the second. */
struct Counters {
    Tally listed;
    unsigned inverted_misfit; /* ~index, so that the lowest wins an atomicMax and 0 means none */
    unsigned blocks_started;
};

/* The large pairs. An entry holds the number of tiles listed before it, and its pair's index. */
struct LargePairs {
    Counters *counters;
    Tally *entries;

    /* Every lane of the warp calls this, with 0 tiles if it has nothing to list. */
    __device__ void add(unsigned index, unsigned tiles) const {
        const unsigned adding = __ballot_sync(ALL_LANES, tiles > 0);
        if (!adding)
            return;
        const unsigned through = running_total(tiles);
        Tally before = 0;
        if (lane_id() == WARP - 1)
            before = atomicAdd(&counters->listed, tally_of(through, __popc(adding)));
        before = __shfl_sync(ALL_LANES, before, WARP - 1);
        if (tiles > 0)
            entries[pairs_in(before) + __popc(adding & lanes_below())] =
                tally_of(tiles_in(before) + through - tiles, index);
    }

    /* The entry of the pair that has this tile. Every pair has at least one tile, which bounds the
     * search; if none has more, there is nothing to search. */
    __device__ Tally holding(size_t tile, Tally listed) const {
        const size_t extra_tiles = tiles_in(listed) - pairs_in(listed);
        unsigned low = tile > extra_tiles ? tile - extra_tiles : 0;
        for (unsigned high = smaller<size_t>(tile, pairs_in(listed) - 1); low < high;) {
            const unsigned middle = (low + high + 1) / 2;
            if (tiles_in(entries[middle]) <= tile)
                low = middle;
            else
                high = middle - 1;
        }
        return entries[low];
    }
};

#endif
