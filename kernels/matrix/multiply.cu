/* The product of two matrices. A large one goes to cuBLAS, which needs evenly spaced rows: flat
 * views and tables with a stride are used where they lie, and any other matrix gets a packed
 * stand-in. A small one is computed here through the row pointers. So is one whose stand-ins are
 * too large for the scratch memory, if the device has no room for them either. */
#include "engine/gpu.cuh"

namespace {

constexpr int TILE = 16;

/* Up to this many multiply-adds, packing and calling cuBLAS take longer than the product. But a
 * thread here adds all the terms of its sum in turn, so there must be few of those too. */
constexpr size_t DIRECT_LIMIT = 128 * 128 * 128, DIRECT_TERMS = 256;

/* A block computes one tile, and a thread one element. */
template <typename T>
__global__ void __launch_bounds__(TILE *TILE)
    multiply_directly(Rows<T> out, Rows<const T> a, Rows<const T> b) {
    __shared__ T left[TILE][TILE], right[TILE][TILE];
    const unsigned y = threadIdx.x / TILE, x = threadIdx.x % TILE;
    const size_t across = parts_of(out.view.width, TILE), i = blockIdx.x / across * TILE + y,
                 j = blockIdx.x % across * TILE + x;
    T sum = 0;
    for (size_t base = 0; base < a.view.width; base += TILE) {
        left[y][x] = i < a.view.count && base + x < a.view.width ? a[i].start[base + x] : 0;
        right[y][x] = base + y < b.view.count && j < b.view.width ? b[base + y].start[j] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    if (i < out.view.count && j < out.view.width)
        out[i].start[j] = sum;
}

template <typename T>
um_status launch_directly(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                          const um_rows *b) {
    const Grid grid = {parts_of(out->count, TILE) * parts_of(out->width, TILE), TILE * TILE};
    return launch(gpu, multiply_directly<T>, grid, Rows<T>{*out}, Rows<const T>{*a},
                  Rows<const T>{*b});
}

enum { OUT, A, B, OPERANDS };

int count_tables(const um_rows (&operands)[OPERANDS]) {
    return um_has_table_(&operands[OUT]) + um_has_table_(&operands[A]) +
           um_has_table_(&operands[B]);
}

__global__ void set_pointer(const void **cell, const void *pointer) {
    *cell = pointer;
}

/* cuBLAS takes three addresses or three tables. In a mix, each flat view gets a table of its first
 * row in `cells`, which is all that a table with a stride is read for. */
um_status multiply_spaced(const umi_gpu *gpu, um_rows (&operands)[OPERANDS], const void **cells) {
    const bool any_table = count_tables(operands) > 0;
    for (um_rows &matrix : operands) {
        matrix.stride = pitch_of(matrix) / matrix.element_size;
        if (any_table && !um_has_table_(&matrix)) {
            UMI_TRY(launch(gpu, set_pointer, {1, 1}, cells, matrix.table));
            matrix.table = cells++;
            matrix.layout = UM_LAYOUT_TABLE_;
        }
    }
    return umi_blas_multiply(gpu, &operands[OUT], &operands[A], &operands[B]);
}

size_t stand_in_bytes(const um_rows &matrix) {
    return pitch_of(matrix) ? 0 : aligned_bytes(matrix.count * matrix.width * matrix.element_size);
}

/* `memory` has room for the stand-ins and then the cells. */
um_status multiply_packed(const umi_gpu *gpu, const um_rows (&given)[OPERANDS], char *memory) {
    um_rows spaced[OPERANDS] = {given[OUT], given[A], given[B]};
    for (int o = 0; o < OPERANDS; o++) {
        if (pitch_of(given[o]))
            continue;
        spaced[o] = um_laid_out_(UM_LAYOUT_FLAT_, memory, nullptr, given[o].count, given[o].width,
                                 given[o].element_size, given[o].type);
        memory += stand_in_bytes(given[o]);
        if (o != OUT)
            UMI_TRY(umi_combine_gpu(gpu, &spaced[o], &given[o], nullptr, 1));
    }
    const um_rows product = spaced[OUT];
    UMI_TRY(multiply_spaced(gpu, spaced, (const void **)memory));
    return pitch_of(given[OUT]) ? UM_OK : umi_combine_gpu(gpu, &given[OUT], &product, nullptr, 1);
}

} // namespace

um_status umi_multiply_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                           const um_rows *b) {
    const auto directly =
        a->type == UM_TYPE_FLOAT ? launch_directly<float> : launch_directly<double>;
    if (a->count * a->width <= DIRECT_LIMIT / b->width && a->width <= DIRECT_TERMS)
        return directly(gpu, out, a, b);

    um_rows operands[OPERANDS] = {*out, *a, *b};
    const size_t packed = stand_in_bytes(*out) + stand_in_bytes(*a) + stand_in_bytes(*b);
    const int tables = count_tables(operands);
    if (!packed && (tables == 0 || tables == OPERANDS))
        return multiply_spaced(gpu, operands, nullptr);

    const size_t bytes = packed + OPERANDS * sizeof(void *);
    umi_scratch scratch;
    if (bytes <= UMI_SCRATCH_MOST_BYTES)
        UMI_TRY(umi_scratch_lease(gpu, bytes, &scratch));
    else if (UMI_QUIETLY(umi_scratch_lease(gpu, bytes, &scratch)) != UM_OK)
        return directly(gpu, out, a, b);
    return umi_scratch_return(&scratch, multiply_packed(gpu, operands, scratch.memory));
}
