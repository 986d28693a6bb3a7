/* Sums, multiples and products of matrices reached through row pointers. */
#include "gpu/blas.h"
#include "gpu/common.cuh"

namespace {

constexpr int THREADS = 256, TILE = 16;
constexpr size_t DIRECT_LIMIT = 128 * 128 * 128; /* multiply-adds; below it, packing costs more */

/* out = a + b, or factor * a where there is no b. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    combine(Rows<T> out, Rows<const T> a, Rows<const T> b, T factor) {
    const size_t down = thread_count() / out.view.width, across = thread_count() % out.view.width;
    for (size_t i = thread_id() / out.view.width, j = thread_id() % out.view.width;
         i < out.view.count;) {
        out[i].start[j] = b.view.table ? a[i].start[j] + b[i].start[j] : factor * a[i].start[j];
        j += across;
        i += down + (j >= out.view.width);
        j -= j >= out.view.width ? out.view.width : 0;
    }
}

template <typename T>
um_status launch_combine(const um_rows *out, const um_rows *a, const um_rows *b, double factor,
                         cudaStream_t stream) {
    size_t blocks = smaller<size_t>(parts_of(a->count * a->width, 4 * THREADS), 1 << 20);
    return launch(combine<T>, blocks, THREADS, stream, Rows<T>{*out}, Rows<const T>{*a},
                  Rows<const T>{b ? *b : um_rows{}}, (T)factor);
}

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

__global__ void point_at_rows(char **table, size_t count, char *first, size_t row_bytes) {
    if (thread_id() < count)
        table[thread_id()] = first + thread_id() * row_bytes;
}

bool suits_blas(const um_rows *matrix) {
    return matrix->stride && um_has_table_(matrix);
}

size_t table_bytes(const um_rows *matrix) {
    return parts_of(matrix->count * sizeof(void *), 256) * 256;
}

size_t packed_bytes(const um_rows *matrix) {
    return suits_blas(matrix)
               ? 0
               : table_bytes(matrix) +
                     parts_of(matrix->count * matrix->width * matrix->element_size, 256) * 256;
}

/* Gives a matrix without a stride a packed stand-in at *cursor, filled if it is an input. */
um_status stand_in(const um_rows *matrix, bool is_input, char **cursor, um_rows *packed,
                   cudaStream_t stream) {
    *packed = *matrix;
    if (suits_blas(matrix))
        return UM_OK;
    packed->table = *cursor;
    packed->type = um_element_type_(matrix);
    packed->stride = matrix->width;
    UMI_TRY(launch(point_at_rows, parts_of(matrix->count, THREADS), THREADS, stream,
                   (char **)*cursor, matrix->count, *cursor + table_bytes(matrix),
                   matrix->width * matrix->element_size));
    *cursor += packed_bytes(matrix);
    return is_input ? umi_combine_gpu(packed, matrix, nullptr, 1, stream) : UM_OK;
}

um_status multiply_packed(const um_rows *out, const um_rows *a, const um_rows *b, char *memory,
                          cudaStream_t stream) {
    um_rows product, left, right;
    UMI_TRY(stand_in(out, false, &memory, &product, stream));
    UMI_TRY(stand_in(a, true, &memory, &left, stream));
    UMI_TRY(stand_in(b, true, &memory, &right, stream));
    UMI_TRY(umi_blas_multiply(&product, &left, &right, stream));
    return suits_blas(out) ? UM_OK : umi_combine_gpu(out, &product, nullptr, 1, stream);
}

template <typename T>
um_status launch_directly(const um_rows *out, const um_rows *a, const um_rows *b,
                          cudaStream_t stream) {
    return launch(multiply_directly<T>, parts_of(out->count, TILE) * parts_of(out->width, TILE),
                  TILE * TILE, stream, Rows<T>{*out}, Rows<const T>{*a}, Rows<const T>{*b});
}

} // namespace

um_status umi_combine_gpu(const um_rows *out, const um_rows *a, const um_rows *b, double factor,
                          um_stream stream) {
    return (um_element_type_(a) == UM_TYPE_FLOAT
                ? launch_combine<float>
                : launch_combine<double>)(out, a, b, factor, stream);
}

um_status umi_multiply_gpu(const um_rows *out, const um_rows *a, const um_rows *b,
                           um_stream stream) {
    bool is_large = a->count * a->width > DIRECT_LIMIT / b->width;
    size_t bytes = packed_bytes(out) + packed_bytes(a) + packed_bytes(b);
    void *memory = nullptr;
    if (is_large && bytes)
        UMI_TRY(umi_try_allocate(bytes, stream, &memory));
    if (!is_large || (bytes && !memory))
        return (um_element_type_(a) == UM_TYPE_FLOAT ? launch_directly<float>
                                                     : launch_directly<double>)(out, a, b, stream);
    um_status status = multiply_packed(out, a, b, (char *)memory, stream);
    if (memory)
        UMI_CUDA_RELEASE(cudaFreeAsync(memory, stream));
    return status;
}
