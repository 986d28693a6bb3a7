/* cuBLAS's products, transposes and sums. It is column-major, so it sees each matrix transposed,
 * and the operands of a product change places. */
#include "peers.cuh"

#include <algorithm>
#include <array>
#include <cublas_v2.h>
#include <numeric>
#include <type_traits>

#define BLAS(call) REQUIRE((call) == CUBLAS_STATUS_SUCCESS)

constexpr cublasOperation_t AS_IT_IS = CUBLAS_OP_N;
template <typename T>
static const T one = 1;
template <typename T>
static const T zero = 0;

static cublasHandle_t handle() {
    static cublasHandle_t made;
    if (!made)
        BLAS(cublasCreate(&made));
    return made;
}

template <typename T, typename ForFloat, typename ForDouble>
static auto by_type(ForFloat for_float, ForDouble for_double) {
    if constexpr (std::is_same_v<T, float>)
        return for_float;
    else
        return for_double;
}

template <typename T>
static DeviceArray<T *> evenly_spaced(T *first, int stride, int count) {
    DeviceArray<T *> result(count);
    T **pointers = result.data;
    for_each_index(count, [=] __device__(size_t i) { pointers[i] = first + i * stride; });
    return result;
}

template <typename T>
static Peers batched(Batch<T> batch) {
    DeviceArray<T *> out = evenly_spaced(batch.out_elements, batch.stride, batch.count),
                     a = evenly_spaced(batch.a_elements, batch.stride, batch.count),
                     b = evenly_spaced(batch.b_elements, batch.stride, batch.count);
    int n = batch.side;
    return {{"cublas", {[=] {
                 BLAS(by_type<T>(cublasSgemmBatched, cublasDgemmBatched)(
                     handle(), AS_IT_IS, AS_IT_IS, n, n, n, &one<T>, b.data, n, a.data, n, &zero<T>,
                     out.data, n, batch.count));
             }}}};
}

#if CUBLAS_VERSION >= 120500
template <typename T>
static std::vector<Matrix<T>> on_host(const Matrix<T> *matrices, int count) {
    std::vector<Matrix<T>> copy(count);
    CUDA(cudaMemcpy(copy.data(), matrices, count * sizeof *matrices, cudaMemcpyDeviceToHost));
    return copy;
}

/* Pairs with the same sides make a group. The grouping is not timed. */
template <typename T>
static Peers grouped(Batch<T> batch) {
    std::vector<Matrix<T>> all[] = {on_host(batch.out, batch.count), on_host(batch.a, batch.count),
                                    on_host(batch.b, batch.count)};
    auto sides = [&](int i) {
        return std::array<int, 3>{all[1][i].height, all[1][i].width, all[2][i].width};
    };
    std::vector<int> order(batch.count), heights, depths, widths, sizes;
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int i, int j) { return sides(i) < sides(j); });
    std::vector<T *> pointers[3];
    for (int i = 0; i < batch.count; i++) {
        if (i == 0 || sides(order[i]) != sides(order[i - 1])) {
            heights.push_back(sides(order[i])[0]);
            depths.push_back(sides(order[i])[1]);
            widths.push_back(sides(order[i])[2]);
            sizes.push_back(0);
        }
        sizes.back()++;
        for (int operand = 0; operand < 3; operand++)
            pointers[operand].push_back(all[operand][order[i]].elements);
    }
    DeviceArray<T *> out(pointers[0]), a(pointers[1]), b(pointers[2]);
    std::vector<cublasOperation_t> as_they_are(sizes.size(), AS_IT_IS);
    std::vector<T> ones(sizes.size(), 1), zeros(sizes.size(), 0);
    return {{"cublas", {[=] {
                 BLAS(by_type<T>(cublasSgemmGroupedBatched, cublasDgemmGroupedBatched)(
                     handle(), as_they_are.data(), as_they_are.data(), widths.data(),
                     heights.data(), depths.data(), ones.data(), b.data, widths.data(), a.data,
                     depths.data(), zeros.data(), out.data, widths.data(), (int)sizes.size(),
                     sizes.data()));
             }}}};
}
#else
template <typename T>
static Peers grouped(Batch<T>) {
    return {}; /* this cuBLAS has no grouped call */
}
#endif

template <typename T>
Peers cublas_batch(Batch<T> batch) {
    return batch.side ? batched(batch) : grouped(batch);
}

template <typename T>
Peers cublas_strided_batch(Batch<T> batch) {
    int n = batch.side;
    if (!n)
        return {};
    return {{"cublas-strided", {[=] {
                 BLAS(by_type<T>(cublasSgemmStridedBatched, cublasDgemmStridedBatched)(
                     handle(), AS_IT_IS, AS_IT_IS, n, n, n, &one<T>, batch.b_elements, n,
                     batch.stride, batch.a_elements, n, batch.stride, &zero<T>, batch.out_elements,
                     n, batch.stride, batch.count));
             }}}};
}

Peers cublas_product(int side, const float *a, const float *b, float *out) {
    return {{"cublas", {[=] {
                 BLAS(cublasSgemm(handle(), AS_IT_IS, AS_IT_IS, side, side, side, &one<float>, b,
                                  side, a, side, &zero<float>, out, side));
             }}}};
}

template <typename T>
Peers cublas_transpose(int height, int width, const T *in, T *out) {
    return {{"cublas", {[=] {
                 BLAS(by_type<T>(cublasSgeam, cublasDgeam)(handle(), CUBLAS_OP_T, AS_IT_IS, height,
                                                           width, &one<T>, in, width, &zero<T>, out,
                                                           height, out, height));
             }}}};
}

Peers cublas_add(int height, int width, const float *a, const float *b, float *out) {
    return {{"cublas", {[=] {
                 BLAS(cublasSgeam(handle(), AS_IT_IS, AS_IT_IS, width, height, &one<float>, a,
                                  width, &one<float>, b, width, out, width));
             }}}};
}

template Peers cublas_batch(Batch<float>);
template Peers cublas_batch(Batch<double>);
template Peers cublas_strided_batch(Batch<float>);
template Peers cublas_strided_batch(Batch<double>);
template Peers cublas_transpose(int, int, const float *, float *);
template Peers cublas_transpose(int, int, const double *, double *);
