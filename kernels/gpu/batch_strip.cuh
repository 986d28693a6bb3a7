/* A strip is the part of a large product that one warp keeps in registers: 16 rows of a tile, in
 * groups of 8 columns. Both factors are in shared memory.
 *
 * The tensor cores multiply 16 x 4 by 4 x 8 doubles, and fix who holds what. Lane 4 g + t gives
 * term t of rows g and g + 8 and of column g, and gets columns 2 t and 2 t + 1 of those two rows.
 * Floats are widened to use them too, which loses no digits. Without tensor cores, each lane
 * computes the same sums by itself. */
#ifndef UMNEST_KERNELS_GPU_BATCH_STRIP_CUH
#define UMNEST_KERNELS_GPU_BATCH_STRIP_CUH

#include "gpu/batch_pairs.cuh"

namespace matrices {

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
                *(Piece<T, 2> *)&staged[g + 8 * i][group * GROUP_COLUMNS + 2 * t] = {
                    (T)sums[group][i][0], (T)sums[group][i][1]};
        __syncwarp();
        out = um_detail_::in_global_memory(out) + lane_id();
#pragma unroll 4
        for (unsigned row = 0; row < rows; row++, out += width)
            for (unsigned j = 0; j < TILE_SIDE; j += WARP)
                if (j + lane_id() < columns)
                    out[j] = staged[row][j + lane_id()];
    }
};

} // namespace matrices

#endif
