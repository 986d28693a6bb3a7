/* Matrix products in cuBLAS. Each GPU gets one handle, at its first product. A handle holds its
 * stream, so threads take turns with it. */
#include "operations.h"

#include <cublas_v2.h>
#include <pthread.h>

enum { MAX_DEVICES = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cublasHandle_t handles[MAX_DEVICES];

/* A row table is a batch of one whose address the host need not read. cuBLAS is column-major, so
 * the operands change places. */
static cublasStatus_t multiply(cublasHandle_t *handle, const um_rows *out, const um_rows *a,
                               const um_rows *b, um_stream stream) {
    cublasStatus_t status = *handle ? CUBLAS_STATUS_SUCCESS : cublasCreate(handle);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasSetStream(*handle, stream);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    int height = (int)a->count, depth = (int)a->width, width = (int)b->width;
    if (!um_has_table_(a) && a->type == UM_TYPE_FLOAT)
        return cublasSgemm(*handle, CUBLAS_OP_N, CUBLAS_OP_N, width, height, depth, &(float){1},
                           b->table, (int)b->stride, a->table, (int)a->stride, &(float){0},
                           (float *)out->table, (int)out->stride);
    if (!um_has_table_(a))
        return cublasDgemm(*handle, CUBLAS_OP_N, CUBLAS_OP_N, width, height, depth, &(double){1},
                           b->table, (int)b->stride, a->table, (int)a->stride, &(double){0},
                           (double *)out->table, (int)out->stride);
    if (a->type == UM_TYPE_FLOAT)
        return cublasSgemmBatched(*handle, CUBLAS_OP_N, CUBLAS_OP_N, width, height, depth,
                                  &(float){1}, b->table, (int)b->stride, a->table, (int)a->stride,
                                  &(float){0}, out->table, (int)out->stride, 1);
    return cublasDgemmBatched(*handle, CUBLAS_OP_N, CUBLAS_OP_N, width, height, depth, &(double){1},
                              b->table, (int)b->stride, a->table, (int)a->stride, &(double){0},
                              out->table, (int)out->stride, 1);
}

um_status umi_blas_multiply(const umi_gpu *gpu, const um_rows *out, const um_rows *a,
                            const um_rows *b) {
    umi_gpu_spare_captures(gpu->scope);
    pthread_mutex_lock(&lock);
    cublasStatus_t status = multiply(&handles[gpu->device % MAX_DEVICES], out, a, b, gpu->stream);
    pthread_mutex_unlock(&lock);
    if (status == CUBLAS_STATUS_SUCCESS)
        return UM_OK;
    return UMI_FAIL(status == CUBLAS_STATUS_ALLOC_FAILED ? UM_ERROR_MEMORY : UM_ERROR_CUDA,
                    "cuBLAS failed: %s", cublasGetStatusString(status));
}
