/* batch/ and matmul/: many small products, and one large one. */
#include "data.cuh"
#include "peers/peers.cuh"

#include <array>
#include <limits>

/* Is `got` the product of a row and a column of positive numbers, in some order of adding? */
template <typename T>
static __device__ bool is_product(T got, const T *row, const T *column, int depth, int width,
                                  T epsilon) {
    T sum = 0;
    for (int k = 0; k < depth; k++)
        sum += row[k] * column[(size_t)k * width];
    return fabs(got - sum) <= (4 + 4 * sqrt((T)depth)) * epsilon * sum;
}

/* A warp checks each pair. */
template <typename T>
static void check_batch(Batch<T> batch) {
    T epsilon = std::numeric_limits<T>::epsilon();
    REQUIRE_ALL((size_t)batch.count * WARP, [=] __device__(size_t thread) {
        Matrix<T> a = batch.a[thread / WARP], b = batch.b[thread / WARP];
        const T *out = batch.out[thread / WARP].elements;
        for (int i = thread % WARP; i < a.height * b.width; i += WARP)
            if (!is_product(out[i], a.elements + i / b.width * a.width, b.elements + i % b.width,
                            a.width, b.width, epsilon))
                return false;
        return true;
    });
}

/* One operand of every pair. */
template <typename T>
struct Operands {
    DeviceArray<T> elements;
    DeviceArray<Matrix<T>> matrices;
};

template <typename T>
static int aligned(int elements) {
    return (int)blocks_for(elements, Vector<T>::SIZE) * Vector<T>::SIZE;
}

template <typename T>
static Operands<T> even_operands(int count, int side, int stride, uint32_t seed) {
    Operands<T> result = {random_fractions<T>((size_t)count * stride, seed),
                          DeviceArray<Matrix<T>>(count)};
    Matrix<T> *matrices = result.matrices.data;
    T *first = result.elements.data;
    for_each_index(count, [=] __device__(size_t i) {
        matrices[i] = {side, side, first + i * stride};
    });
    return result;
}

template <typename T>
static Operands<T> mixed_operands(const std::vector<int> &heights, const std::vector<int> &widths,
                                  uint32_t seed) {
    size_t total = 0;
    for (size_t i = 0; i < heights.size(); i++)
        total += aligned<T>(heights[i] * widths[i]);
    DeviceArray<T> elements = random_fractions<T>(total, seed);
    std::vector<Matrix<T>> matrices;
    for (size_t i = 0, used = 0; i < heights.size(); i++) {
        matrices.push_back({widths[i], heights[i], elements.data + used});
        used += aligned<T>(heights[i] * widths[i]);
    }
    return {elements, DeviceArray<Matrix<T>>(matrices)};
}

/* The results, and then the two factors. */
template <typename T>
static std::array<Operands<T>, 3> make_operands(int count, int side, int stride) {
    if (side)
        return {even_operands<T>(count, side, stride, 1), even_operands<T>(count, side, stride, 2),
                even_operands<T>(count, side, stride, 3)};
    std::vector<int> heights, depths, widths;
    for (int i = 0; i < count; i++)
        for (std::vector<int> *sides : {&heights, &depths, &widths})
            sides->push_back(
                SHORTEST_MIXED_SIDE +
                (int)(bench_random() % (LONGEST_MIXED_SIDE - SHORTEST_MIXED_SIDE + 1)));
    return {mixed_operands<T>(heights, widths, 1), mixed_operands<T>(heights, depths, 2),
            mixed_operands<T>(depths, widths, 3)};
}

static um_status multiply(Batch<float> batch, int64_t *misfit) {
    using Ours = const um_float_matrix *;
    return um_multiply_float_batch((Ours)batch.out, (Ours)batch.a, (Ours)batch.b, batch.count,
                                   misfit, nullptr);
}

static um_status multiply(Batch<double> batch, int64_t *misfit) {
    using Ours = const um_double_matrix *;
    return um_multiply_double_batch((Ours)batch.out, (Ours)batch.a, (Ours)batch.b, batch.count,
                                    misfit, nullptr);
}

template <typename T>
static void time_batch(const bench_case *self, bool every_peer) {
    constexpr int SHORTEST_PADDED = 8; /* below this, padding would be much of the traffic */
    int side = (int)self->parameter;
    int mean = side ? side : (SHORTEST_MIXED_SIDE + LONGEST_MIXED_SIDE) / 2;
    int count = (int)(DATA_BYTES / sizeof(T) / (mean * mean));
    int stride = side < SHORTEST_PADDED ? side * side : aligned<T>(side * side);
    std::array<Operands<T>, 3> operands = make_operands<T>(count, side, stride);
    const Operands<T> &out = operands[0], &a = operands[1], &b = operands[2];
    Batch<T> batch = {out.matrices.data, a.matrices.data, b.matrices.data, count, side, stride,
                      out.elements.data, a.elements.data, b.elements.data};
    DeviceArray<int64_t> misfit(1);
    misfit.clear();
    Contest contest(self);
    contest.spoil = [&] { out.elements.spoil(); };
    contest.check = [&] { check_batch(batch), REQUIRE(misfit.first() == -1); };
    if (!contest.ours([&] { UM(multiply(batch, misfit.data)); }))
        return;
    contest.check = [&] { check_batch(batch); };
    contest.against(cublas_batch(batch));
    if (every_peer) {
        contest.against(cublas_strided_batch(batch));
        contest.against(batch_by_hand(batch));
    }
}

void bench_batch(const bench_case *self) {
    if (bench_name_has(self, "f64"))
        time_batch<double>(self, true);
    else
        time_batch<float>(self, bench_name_has(self, "f32"));
}

static void check_product(int side, const float *a, const float *b, const float *out) {
    float epsilon = std::numeric_limits<float>::epsilon();
    REQUIRE_ALL((size_t)side * side, [=] __device__(size_t i) {
        return is_product(out[i], a + i / side * side, b + i % side, side, side, epsilon);
    });
}

void bench_matmul(const bench_case *self) {
    const size_t side = self->parameter;
    RowSet rows(side, side * side);
    DeviceArray<float> a = random_fractions<float>(rows.total, 1),
                       b = random_fractions<float>(rows.total, 2), out(rows.total);
    RowPointers a_rows(rows, a.data), b_rows(rows, b.data), out_rows(rows, out.data);
    for (size_t stride : {side, (size_t)0}) {
        auto view = [=](const RowPointers &pointers) {
            um_rows matrix = UM_ROWS(pointers.table.data, side, side);
            matrix.stride = stride;
            return matrix;
        };
        Contest contest(self, stride ? "" : "-no-stride");
        contest.spoil = [&] { out.spoil(); };
        contest.check = [&] { check_product((int)side, a.data, b.data, out.data); };
        if (contest.ours([&] {
                UM(um_matrix_multiply(view(out_rows), view(a_rows), view(b_rows), nullptr));
            }))
            contest.against(cublas_product((int)side, a.data, b.data, out.data));
    }
}
