/* The row engine on a GPU that starts its blocks from the last, so that the helpers come first. */
#define UM_BLOCK_NUMBER_ (gridDim.x - 1 - blockIdx.x)

#include "harness.h"

#include <umnest/rows.cuh>

/* Its shared memory leaves room for fewer blocks than there are helpers. */
struct Crowding {
    __device__ unsigned long long operator()(size_t, size_t index, const int &value) const {
        __shared__ volatile char ballast[36 << 10];
        ballast[index % sizeof ballast] = 0;
        return (unsigned long long)value + ballast[index % sizeof ballast];
    }
};

/* The second round finds the counters as the first left them. */
static void helpers_that_start_first_give_way(void) {
    const size_t rows = 64, width = 1 << 19;
    um_arena *arena = test_arena(nullptr);
    int *values = (int *)um_malloc(arena, rows * width * sizeof *values);
    auto *sums = (unsigned long long *)um_calloc(arena, rows, sizeof(unsigned long long));
    REQUIRE(values && sums);
    for (size_t i = 0; i < rows * width; i++)
        values[i] = (int)(i / width);
    for (unsigned long long round = 0; round < 2; round++) {
        REQUIRE_OK(um_transform_reduce_rows<int>(UM_FLAT_ROWS(values, rows, width), sums, round,
                                                 Crowding{}, cuda::std::plus<>{}, nullptr));
        REQUIRE_OK(um_to_host(arena, nullptr));
        for (size_t i = 0; i < rows; i++)
            REQUIRE(sums[i] == round + i * width);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(helpers_that_start_first_give_way)};
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
