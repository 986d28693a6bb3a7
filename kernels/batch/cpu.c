#include "base/base.h"
#include "batch/batch.h"

#define DEFINE_PRODUCT(T)                                                                          \
    static void T##_product(void *out, const void *a, const void *b, size_t height, size_t depth,  \
                            size_t width) {                                                        \
        for (size_t i = 0; width && i < height; i++) {                                             \
            T *restrict row = memset((T *)out + i * width, 0, width * sizeof(T));                  \
            for (size_t k = 0; k < depth; k++) {                                                   \
                const T factor = ((const T *)a)[i * depth + k];                                    \
                for (size_t j = 0; j < width; j++)                                                 \
                    row[j] += factor * ((const T *)b)[k * width + j];                              \
            }                                                                                      \
        }                                                                                          \
    }
DEFINE_PRODUCT(float)
DEFINE_PRODUCT(double)

static void multiply_pairs(void *argument, size_t begin, size_t end) {
    const umi_batch *batch = argument;
    for (size_t pair = begin; pair < end; pair++) {
        const um_float_matrix out = umi_matrix_at(batch->out, pair),
                              a = umi_matrix_at(batch->a, pair), b = umi_matrix_at(batch->b, pair);
        if (UMI_PAIR_FITS(out, a, b))
            (batch->type == UM_TYPE_FLOAT ? float_product : double_product)(
                out.elements, a.elements, b.elements, (size_t)a.height, (size_t)a.width,
                (size_t)b.width);
    }
}

um_status umi_batch_cpu(const umi_batch *batch) {
    size_t multiply_adds = 0;
    *batch->first_misfit = -1;
    for (size_t pair = batch->count; pair-- > 0;) {
        const um_float_matrix out = umi_matrix_at(batch->out, pair),
                              a = umi_matrix_at(batch->a, pair), b = umi_matrix_at(batch->b, pair);
        if (UMI_PAIR_FITS(out, a, b))
            multiply_adds += (size_t)a.height * (size_t)a.width * (size_t)b.width;
        else
            *batch->first_misfit = (int64_t)pair;
    }
    size_t threads = umi_threads_for(multiply_adds * umi_traits_of(batch->type).size);
    umi_parallel(threads, batch->count, umi_even_grain(batch->count, threads), multiply_pairs,
                 (void *)batch);
    return UM_OK;
}
