/* Sums and multiples of matrices. If the rows of every operand adjoin, each is taken as one long
 * row. Long rows are cut into pieces for the blocks, and move in vectors where all operands are
 * aligned. Short rows are taken as one sequence of elements, each of which looks up its own row.
 *
 * A thread reads all its elements before it writes any. That keeps the reads under way together,
 * although `out` may be an input. */
#include "engine/gpu.cuh"

namespace {

constexpr unsigned THREADS = 256;

/* Elements of short rows for each thread: enough reads under way to keep memory busy. */
constexpr unsigned DEPTH = 4;

/* out = a + b, or factor * a where there is no b. */
template <typename T>
struct Job {
    MatrixRows out, a, b;
    size_t height, width;
    T factor;

    __device__ bool adds() const {
        return b.origin;
    }
    __device__ T result(T left, T right) const {
        return adds() ? left + right : factor * left;
    }
};

template <typename T>
__global__ void __launch_bounds__(THREADS) combine_long_rows(Job<T> job, unsigned pieces_in_row) {
    constexpr unsigned V = PER_VECTOR<T>;
    const size_t row = blockIdx.x / pieces_in_row,
                 first = (size_t)(blockIdx.x % pieces_in_row) * (THREADS * V);
    const unsigned count = smaller<size_t>(THREADS * V, job.width - first);
    T *out = (T *)job.out[row] + first;
    const T *a = (T *)job.a[row] + first, *b = job.adds() ? (T *)job.b[row] + first : a;
    Vector<T> left = {}, right = {};
    if (((uintptr_t)out | (uintptr_t)a | (uintptr_t)b) % VECTOR_BYTES == 0 && count % V == 0) {
        if (threadIdx.x * V >= count)
            return;
        left = ((const Vector<T> *)a)[threadIdx.x];
        if (job.adds())
            right = ((const Vector<T> *)b)[threadIdx.x];
        for (unsigned k = 0; k < V; k++)
            left.at[k] = job.result(left.at[k], right.at[k]);
        ((Vector<T> *)out)[threadIdx.x] = left;
        return;
    }
    for (unsigned k = 0, j = threadIdx.x; k < V; k++, j += THREADS) {
        left.at[k] = j < count ? a[j] : 0;
        right.at[k] = j < count && job.adds() ? b[j] : 0;
    }
    for (unsigned k = 0, j = threadIdx.x; k < V; k++, j += THREADS)
        if (j < count)
            out[j] = job.result(left.at[k], right.at[k]);
}

template <typename T>
__global__ void __launch_bounds__(THREADS) combine_short_rows(Job<T> job, Divisor width) {
    const size_t first = (size_t)blockIdx.x * (THREADS * DEPTH), top = first / width.value;
    const unsigned skipped = first - top * width.value,
                   count = smaller<size_t>(THREADS * DEPTH, job.height * job.width - first);
    /* Threads past the end read the last element again, which spares the reads a branch. */
    auto element = [&](const MatrixRows &matrix, unsigned k) {
        const unsigned position = skipped + min(k * THREADS + threadIdx.x, count - 1),
                       down = width.quotient(position);
        return (T *)matrix[top + down] + (position - down * width.value);
    };
    T *out[DEPTH], *a[DEPTH], *b[DEPTH], left[DEPTH], right[DEPTH];
    for (unsigned k = 0; k < DEPTH; k++) {
        a[k] = element(job.a, k);
        b[k] = element(job.b, k);
        out[k] = element(job.out, k);
    }
    for (unsigned k = 0; k < DEPTH; k++) {
        left[k] = *a[k];
        right[k] = job.adds() ? *b[k] : 0;
    }
    for (unsigned k = 0; k < DEPTH; k++)
        if (k * THREADS + threadIdx.x < count)
            *out[k] = job.result(left[k], right[k]);
}

bool rows_adjoin(const um_rows &matrix) {
    return pitch_of(matrix) == matrix.width * matrix.element_size;
}

template <typename T>
um_status combine(const umi_gpu *gpu, const um_rows &out, const um_rows &a, const um_rows &b,
                  double factor) {
    Job<T> job = {MatrixRows(out), MatrixRows(a), MatrixRows(b), a.count, a.width, (T)factor};
    if (rows_adjoin(out) && rows_adjoin(a) && rows_adjoin(b)) {
        job.width *= job.height;
        job.height = 1;
    }
    /* Looking rows up costs about as much as a quarter of the threads idling at their ends. */
    const size_t piece = THREADS * PER_VECTOR<T>, pieces_in_row = parts_of(job.width, piece);
    if (4 * job.width < 3 * pieces_in_row * piece)
        return launch(gpu, combine_short_rows<T>,
                      {parts_of(job.height * job.width, THREADS * DEPTH), THREADS}, job,
                      Divisor((unsigned)job.width));
    return launch(gpu, combine_long_rows<T>, {job.height * pieces_in_row, THREADS}, job,
                  (unsigned)pieces_in_row);
}

} // namespace

um_status umi_combine_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                          const um_rows *b, double factor) {
    const um_rows none = um_laid_out_(UM_LAYOUT_FLAT_, nullptr, nullptr, 0, 0, 0, UM_TYPE_OTHER);
    const auto run = a->type == UM_TYPE_FLOAT ? combine<float> : combine<double>;
    return run(gpu, *out, *a, b ? *b : none, factor);
}
