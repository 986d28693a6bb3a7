/* transpose/ and add/, on flat matrices. */
#include "data.cuh"
#include "peers/peers.cuh"

struct Sides {
    int height, width;
};

static Sides sides_named(const bench_case *self, size_t element_size) {
    constexpr int SQUARE = 8192, FEW_COLUMNS = 22;
    int number = (int)self->parameter;
    if (bench_name_has(self, "skinny") || bench_name_has(self, "narrow")) {
        int width = number ? number : FEW_COLUMNS;
        return {(int)(DATA_BYTES / element_size / width), width};
    }
    int side = number ? number : bench_name_has(self, "odd") ? SQUARE - 1 : SQUARE;
    return {side, side};
}

template <typename T>
static void time_transpose(const bench_case *self) {
    Sides sides = sides_named(self, sizeof(T));
    int height = sides.height, width = sides.width;
    DeviceArray<T> matrix = random_fractions<T>((size_t)height * width, 1), result(matrix.count);
    T *in = matrix.data, *out = result.data;
    Contest contest(self);
    contest.spoil = [&] { result.spoil(); };
    contest.check = [&] {
        REQUIRE_ALL(matrix.count, [=] __device__(size_t i) {
            return out[i] == in[i % height * width + i / height];
        });
    };
    if (!contest.ours([=] {
            UM(um_matrix_transpose(UM_FLAT_ROWS(out, width, height),
                                   UM_FLAT_ROWS(in, height, width), nullptr));
        }))
        return;
    contest.against(cublas_transpose(height, width, in, out));
    contest.against(transpose_by_hand(height, width, in, out));
}

void bench_transpose(const bench_case *self) {
    bench_name_has(self, "f64") ? time_transpose<double>(self) : time_transpose<float>(self);
}

void bench_add(const bench_case *self) {
    Sides sides = sides_named(self, sizeof(float));
    size_t count = (size_t)sides.height * sides.width;
    DeviceArray<float> first = random_fractions<float>(count, 1),
                       second = random_fractions<float>(count, 2), result(count);
    float *a = first.data, *b = second.data, *out = result.data;
    auto view = [=](float *values) { return UM_FLAT_ROWS(values, sides.height, sides.width); };
    Contest contest(self);
    contest.spoil = [&] { result.spoil(); };
    contest.check = [=] {
        REQUIRE_ALL(count, [=] __device__(size_t i) { return out[i] == a[i] + b[i]; });
    };
    if (!contest.ours([=] { UM(um_matrix_add(view(out), view(a), view(b), nullptr)); }))
        return;
    contest.against(cublas_add(sides.height, sides.width, a, b, out));
    contest.against(add_by_hand(count, a, b, out));
}
