/* A patch is the part of a small product that one thread keeps in registers: ROWS rows by COLUMNS
 * neighbouring columns. Both factors are in shared memory, which is read STEP elements at a time.
 *
 * Each element read serves a whole row or column of the patch, so a larger patch asks less of
 * shared memory, whose speed is the limit; a smaller one wastes less at the edges of a product. */
#ifndef UMNEST_KERNELS_GPU_BATCH_PATCH_CUH
#define UMNEST_KERNELS_GPU_BATCH_PATCH_CUH

#include "gpu/matrix.cuh"

namespace matrices {

template <typename T, unsigned ROWS_, unsigned COLUMNS_, unsigned STEP_>
struct Patch {
    static constexpr unsigned ROWS = ROWS_, COLUMNS = COLUMNS_, STEP = STEP_;
    using Read = Piece<T, STEP>;
    using Sums = Read[ROWS][COLUMNS / STEP];

    unsigned height, width; /* of the product */
    /* The rows are `down` apart, so that neighbouring threads have neighbouring rows. */
    unsigned down, top, left;

    /* How many patches cover a product. */
    __device__ static unsigned count(unsigned height, unsigned width) {
        return parts(height, ROWS) * parts(width, COLUMNS);
    }

    __device__ static Patch numbered(unsigned number, unsigned height, unsigned width) {
        const unsigned across = max(parts(width, COLUMNS), 1u);
        return {height, width, parts(height, ROWS), number / across, number % across * COLUMNS};
    }

    /* `depth` is a multiple of STEP. Rows past the lower edge repeat the last, and columns past the
     * right edge read what follows; neither is written. */
    __device__ __forceinline__ void add(Sums &sums, const T *a, const T *b, unsigned depth) const {
        const T *a_rows[ROWS];
        for (unsigned i = 0; i < ROWS; i++)
            a_rows[i] = a + min(top + i * down, height - 1) * depth;
        b += left;
#pragma unroll(STEP == 1 ? 2 : 1)
        for (unsigned k = 0; k < depth; k += STEP) {
            Read of_b[STEP][COLUMNS / STEP];
            for (unsigned s = 0; s < STEP; s++, b += width)
                for (unsigned j = 0; j < COLUMNS / STEP; j++)
                    of_b[s][j] = ((const Read *)b)[j];
#pragma unroll
            for (unsigned i = 0; i < ROWS; i++) {
                const Read of_a = *(const Read *)a_rows[i];
                a_rows[i] += STEP;
                for (unsigned s = 0; s < STEP; s++)
                    for (unsigned j = 0; j < COLUMNS; j++)
                        sums[i][j / STEP].at[j % STEP] +=
                            of_a.at[s] * of_b[s][j / STEP].at[j % STEP];
            }
        }
    }

    __device__ __forceinline__ void write(const Sums &sums, T *out) const {
        for (unsigned i = 0, start = top * width + left; i < ROWS; i++, start += down * width)
            for (unsigned j = 0; j < COLUMNS / STEP; j++)
                if (top + i * down < height && (j == 0 || left + j * STEP < width))
                    ((Read *)(out + start))[j] = sums[i][j];
    }
};

/* The shapes in use are the largest whose sums and terms stay in registers, and a smaller one for
 * sides that those fit badly. Those that read single elements suit any pair; those that read
 * vectors need every row to be made of whole ones. */
template <typename T>
using SmallPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 4, 4, 1>, Patch<T, 3, 3, 1>>;
template <typename T>
using BigPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 6, 6, 1>, Patch<T, 6, 3, 1>>;
template <typename T>
using SmallVectorPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 4, 4, 4>, Patch<T, 4, 2, 2>>;
template <typename T>
using BigVectorPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 5, 4, 4>, Patch<T, 8, 2, 2>>;

} // namespace matrices

#endif
