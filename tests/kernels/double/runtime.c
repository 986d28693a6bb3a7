/* Adds to the double what compiled kernels ask of the runtime. A launch is checked and
 * can be made to fail, but runs nothing. */
#include "internal.h"

#include <string.h>

/* The double counts those that were tried. */
size_t launches_accepted;

/* The shared memory that each kernel may have, past the 48 KiB that any may. */
static struct allowance {
    const void *kernel;
    size_t bytes;
} allowances[64];

/* As cudaDeviceReset does. */
void withdraw_allowances(void);
void withdraw_allowances(void) {
    memset(allowances, 0, sizeof allowances);
}

static struct allowance *allowance_of(const void *kernel) {
    struct allowance *found = allowances;
    while (found->kernel && found->kernel != kernel)
        found++;
    return found;
}

static void run_nothing(void *argument) {
    (void)argument;
}

static cudaError_t launch(dim3 grid, dim3 block, cudaStream_t stream) {
    if (!grid.x || !grid.y || !grid.z || !block.x || block.x * block.y * block.z > 1024)
        return CD_REJECT(cudaErrorInvalidConfiguration, "the grid or the block is impossible");
    launches_accepted++;
    return cuda_double_launch(run_nothing, NULL, stream);
}

/* The names are the runtime's, and the parameters that are not used differ between its versions. */
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments) {
    (void)arguments;
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (config->dynamicSmemBytes > 48 << 10 &&
        config->dynamicSmemBytes > allowance_of(kernel)->bytes)
        return CD_FAIL(cudaErrorInvalidValue);
    return launch(config->gridDim, config->blockDim, config->stream);
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    (void)kernel, (void)arguments, (void)shared_bytes;
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    return launch(grid, block, stream);
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

/* The GPUs that the double plays have no cooperative launch. */
cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    (void)kernel, (void)grid, (void)block, (void)arguments, (void)shared_bytes, (void)stream;
    CD_ENTER(CD_CONTEXT);
    return CD_REJECT(cudaErrorNotSupported, "this GPU has no cooperative launch");
}

static _Thread_local cudaLaunchConfig_t pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    pushed = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
    *grid = pushed.gridDim;
    *block = pushed.blockDim;
    *shared_bytes = pushed.dynamicSmemBytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return cudaSuccess;
}

void **__cudaRegisterFatBinary(void *code) {
    return code;
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
void __cudaRegisterFunction(void) {}
void __cudaRegisterVar(void) {}

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize)
        *allowance_of(kernel) = (struct allowance){kernel, (size_t)value};
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    (void)kernel;
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    *attributes = (struct cudaFuncAttributes){.ptxVersion = 75, .binaryVersion = 75};
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    (void)kernel, (void)threads, (void)shared_bytes, (void)flags;
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    *blocks = 2;
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    (void)stream;
    CD_ENTER(CD_CONTEXT);
    return CD_INVALID("%p came from no pool, since these GPUs have none", memory);
}

/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
