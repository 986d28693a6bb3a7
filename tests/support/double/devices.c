/* The runtime's calls that choose and describe devices. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOST_NUMA_ID = 134, /* older headers lack the name */
    COMPUTE_MAJOR = 9,
    MULTIPROCESSORS = 8
};

static cudaError_t check_query(const void *output, int device) {
    if (!cd_is_device(device))
        return CD_REJECT(cudaErrorInvalidDevice, "there is no device %d", device);
    return output ? cudaSuccess : CD_INVALID("the output is NULL");
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    CD_ENTER(CD_OFFLINE);
    if (!driverVersion)
        return CD_INVALID("the output is NULL");
    *driverVersion = cd_machine.has_driver ? CUDART_VERSION : 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    CD_ENTER(CD_FALLIBLE);
    cudaError_t error = check_query(count, 0);
    if (!error)
        *count = cd_machine.count;
    return error;
}

cudaError_t cudaGetDevice(int *device) {
    CD_ENTER(0);
    cudaError_t error = check_query(device, 0);
    if (!error)
        *device = cd_this_thread()->device;
    return error;
}

cudaError_t cudaSetDevice(int device) {
    CD_LOCK();
    CD_ENTER(cuda_double_has_context(device) ? 0U : CD_FALLIBLE);
    cudaError_t error = check_query(&device, device);
    return error ? error : cd_bind_context(device);
}

cudaError_t cudaInitDevice(int device, unsigned int deviceFlags, unsigned int flags) {
    CD_LOCK();
    CD_ENTER(cuda_double_has_context(device) ? 0U : CD_FALLIBLE);
    if (deviceFlags || flags)
        return CD_INVALID("the double knows no device flags");
    cd_thread before = *cd_this_thread();
    cudaError_t error = check_query(&device, device);
    error = error ? error : cd_bind_context(device);
    cd_this_thread()->device = before.device;
    cd_this_thread()->has_context = before.has_context;
    return error;
}

static int pci_field(const cuda_double_gpu *gpu, int index) {
    const char *field = gpu->pci;
    for (; index > 0 && strchr(field, ':'); index--)
        field = strchr(field, ':') + 1;
    return (int)strtol(field, NULL, 16);
}

bool cd_device_attribute(int device, int attribute, int *value) {
    const cuda_double_gpu *gpu = &cd_machine.gpus[device];
    const int known[][2] = {
        {cudaDevAttrManagedMemory, gpu->managed},
        {cudaDevAttrConcurrentManagedAccess, gpu->concurrent},
        {cudaDevAttrPageableMemoryAccess, gpu->pageable},
        {cudaDevAttrPageableMemoryAccessUsesHostPageTables, 0},
        {cudaDevAttrDirectManagedMemAccessFromHost, 0},
        {cudaDevAttrIntegrated, gpu->integrated},
        {cudaDevAttrUnifiedAddressing, gpu->unified_addressing},
        {cudaDevAttrCanMapHostMemory, gpu->can_map_host},
        {cudaDevAttrHostRegisterSupported, !gpu->integrated},
        {cudaDevAttrComputeMode, gpu->compute_mode},
        {cudaDevAttrPciDomainId, pci_field(gpu, 0)},
        {cudaDevAttrPciBusId, pci_field(gpu, 1)},
        {cudaDevAttrPciDeviceId, pci_field(gpu, 2)},
        {cudaDevAttrComputeCapabilityMajor, COMPUTE_MAJOR},
        {cudaDevAttrComputeCapabilityMinor, 0},
        {cudaDevAttrMultiProcessorCount, MULTIPROCESSORS},
        {cudaDevAttrMemoryPoolsSupported, 0},
        {cudaDevAttrCooperativeLaunch, 0},
        {cudaDevAttrMaxThreadsPerMultiProcessor, 2048},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, 64 << 10},
        {cudaDevAttrL2CacheSize, 4 << 20},
        {HOST_NUMA_ID, gpu->numa_node},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i][0] == attribute) {
            *value = known[i][1];
            return true;
        }
    cd_note_violation("the double knows no attribute %d", attribute);
    return false;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    CD_ENTER(CD_FALLIBLE);
    cudaError_t error = check_query(value, device);
    if (error || cd_device_attribute(device, (int)attr, value))
        return error;
    return CD_FAIL(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device) {
    CD_ENTER(CD_FALLIBLE);
    cudaError_t error = check_query(pciBusId, device);
    if (error)
        return error;
    const char *pci = cd_machine.gpus[device].pci;
    if (len <= (int)strlen(pci))
        return CD_INVALID("%d bytes cannot hold \"%s\"", len, pci);
    memcpy(pciBusId, pci, strlen(pci) + 1);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    CD_ENTER(CD_FALLIBLE);
    cudaError_t error = check_query(prop, device);
    if (error)
        return error;
    const cuda_double_gpu *gpu = &cd_machine.gpus[device];
    *prop = (struct cudaDeviceProp){.name = "CUDA test double",
                                    .totalGlobalMem = gpu->total_bytes,
                                    .major = COMPUTE_MAJOR,
                                    .multiProcessorCount = MULTIPROCESSORS,
                                    .integrated = gpu->integrated,
                                    .canMapHostMemory = gpu->can_map_host,
                                    .unifiedAddressing = gpu->unified_addressing,
                                    .managedMemory = gpu->managed,
                                    .concurrentManagedAccess = gpu->concurrent,
                                    .pageableMemoryAccess = gpu->pageable,
                                    .pciDomainID = pci_field(gpu, 0),
                                    .pciBusID = pci_field(gpu, 1),
                                    .pciDeviceID = pci_field(gpu, 2)};
    return cudaSuccess;
}

void cd_current_memory(size_t *free_bytes, size_t *total_bytes) {
    int device = cd_this_thread()->device;
    const cuda_double_gpu *gpu = &cd_machine.gpus[device];
    size_t used = cd_machine.allocated[device] + cd_machine.managed_resident[device];
    *free_bytes = used < gpu->free_bytes ? gpu->free_bytes - used : 0;
    *total_bytes = gpu->total_bytes;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (!free || !total)
        return CD_INVALID("an output is NULL");
    cd_current_memory(free, total);
    return cudaSuccess;
}
