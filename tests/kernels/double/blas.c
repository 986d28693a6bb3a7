/* A stand-in for cuBLAS, each of whose calls can be made to fail. It computes nothing. The real
 * header is left out, since these definitions ignore their arguments. */
#include "internal.h"

enum { BLAS_SUCCESS = 0, BLAS_ALLOCATION_FAILED = 3 };

static cudaError_t enter(const char *name) {
    CD_ENTER_AS(cudaError_t, name, CD_FALLIBLE | CD_CONTEXT | CD_DRIVER);
    return cudaSuccess;
}

#define STAND_IN(name)                                                                             \
    int name(void);                                                                                \
    int name(void) {                                                                               \
        return enter(#name) == cudaSuccess ? BLAS_SUCCESS : BLAS_ALLOCATION_FAILED;                \
    }

STAND_IN(cublasCreate_v2)
STAND_IN(cublasSetStream_v2)
STAND_IN(cublasSgemm_v2)
STAND_IN(cublasDgemm_v2)
STAND_IN(cublasSgemmBatched)
STAND_IN(cublasDgemmBatched)

const char *cublasGetStatusString(int status);
const char *cublasGetStatusString(int status) {
    return status == BLAS_ALLOCATION_FAILED ? "out of memory" : "success";
}
