/* cuSPARSE's product of compressed rows and a vector, by each of its two algorithms. */
#include "peers.cuh"

#include <cusparse.h>
#include <type_traits>

#define SPARSE(call) REQUIRE((call) == CUSPARSE_STATUS_SUCCESS)

static cusparseHandle_t handle() {
    static cusparseHandle_t made;
    if (!made)
        SPARSE(cusparseCreate(&made));
    return made;
}

struct Operands {
    cusparseSpMatDescr_t matrix = nullptr;
    cusparseDnVecDescr_t x = nullptr, y = nullptr;

    ~Operands() {
        cusparseDestroySpMat(matrix);
        cusparseDestroyDnVec(x);
        cusparseDestroyDnVec(y);
    }
};

template <typename T>
Peers cusparse_product(Layout rows, const T *values, const int *columns, int width, const T *x,
                       T *y) {
    constexpr cudaDataType TYPE = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
    constexpr cusparseOperation_t AS_IT_IS = CUSPARSE_OPERATION_NON_TRANSPOSE;
    static const T one = 1, zero = 0;
    Peer peer = {"cusparse", {}};
    for (cusparseSpMVAlg_t algorithm : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
        auto operands = std::make_shared<Operands>();
        SPARSE(cusparseCreateCsr(&operands->matrix, rows.count, width, rows.total,
                                 (void *)rows.offsets, (void *)columns, (void *)values,
                                 CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                 TYPE));
        SPARSE(cusparseCreateDnVec(&operands->x, width, (void *)x, TYPE));
        SPARSE(cusparseCreateDnVec(&operands->y, rows.count, y, TYPE));
        auto call = [=](auto function, auto scratch) {
            return function(handle(), AS_IT_IS, &one, operands->matrix, operands->x, &zero,
                            operands->y, TYPE, algorithm, scratch);
        };
        size_t bytes = 0;
        SPARSE(call(cusparseSpMV_bufferSize, &bytes));
        DeviceArray<char> scratch(bytes);
#if CUSPARSE_VERSION >= 12300
        SPARSE(call(cusparseSpMV_preprocess, scratch.data));
#endif
        peer.variants.push_back([=] { SPARSE(call(cusparseSpMV, scratch.data)); });
    }
    return {peer};
}

template Peers cusparse_product(Layout, const float *, const int *, int, const float *, float *);
template Peers cusparse_product(Layout, const double *, const int *, int, const double *, double *);
