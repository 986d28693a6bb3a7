/* Names and descriptions of errors. */
#include "internal.h"

typedef struct {
    cudaError_t error;
    const char *name, *text;
} description;

#define ERROR(error, text)                                                                         \
    { error, #error, text }

static const description descriptions[] = {
    ERROR(cudaSuccess, "no error"),
    ERROR(cudaErrorInvalidValue, "invalid argument"),
    ERROR(cudaErrorMemoryAllocation, "out of memory"),
    ERROR(cudaErrorInitializationError, "initialization error"),
    ERROR(cudaErrorCudartUnloading, "the runtime is unloading"),
    ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR(cudaErrorInvalidMemcpyDirection, "invalid copy direction"),
    ERROR(cudaErrorInsufficientDriver, "the CUDA driver is absent or too old"),
    ERROR(cudaErrorDevicesUnavailable, "the device is busy or unavailable"),
    ERROR(cudaErrorNoDevice, "no CUDA device"),
    ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR(cudaErrorIllegalAddress, "illegal memory access"),
    ERROR(cudaErrorLaunchFailure, "launch failure"),
    ERROR(cudaErrorNotPermitted, "operation not permitted"),
    ERROR(cudaErrorNotSupported, "operation not supported"),
    ERROR(cudaErrorUnknown, "unknown error"),
};

static const description *describe(cudaError_t error) {
    size_t i = 0;
    while (descriptions[i].error != error && descriptions[i].error != cudaErrorUnknown)
        i++;
    return &descriptions[i];
}

const char *cudaGetErrorName(cudaError_t error) {
    return describe(error)->name;
}

const char *cudaGetErrorString(cudaError_t error) {
    return describe(error)->text;
}
