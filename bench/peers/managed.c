#include "managed.h"

#include <string.h>

static cudaError_t travel(managed_trip trip, float **shared) {
    for (size_t i = 0; i < trip.count; i++)
        memcpy(shared[i], trip.rows[i], trip.width * sizeof(float));
    trip.launch(shared, trip.count, trip.width);
    cudaError_t error = cudaDeviceSynchronize();
    for (size_t i = 0; !error && i < trip.count; i++)
        memcpy(trip.rows[i], shared[i], trip.width * sizeof(float));
    return error;
}

cudaError_t trip_unhinted_managed(managed_trip trip) {
    void *memory = NULL;
    size_t bytes = trip.count * (sizeof(float *) + trip.width * sizeof(float));
    cudaError_t error = cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal);
    if (error)
        return error;
    float **shared = memory, *values = (float *)(shared + trip.count);
    for (size_t i = 0; i < trip.count; i++)
        shared[i] = values + i * trip.width;
    error = travel(trip, shared);
    cudaFree(memory);
    return error;
}

cudaError_t trip_per_row_managed(managed_trip trip) {
    void *memory = NULL;
    cudaError_t error =
        cudaMallocManaged(&memory, trip.count * sizeof(float *), cudaMemAttachGlobal);
    if (error)
        return error;
    float **shared = memory;
    size_t made = 0;
    while (!error && made < trip.count) {
        error = cudaMallocManaged(&memory, trip.width * sizeof(float), cudaMemAttachGlobal);
        if (!error)
            shared[made++] = memory;
    }
    if (!error)
        error = travel(trip, shared);
    for (size_t i = 0; i < made; i++)
        cudaFree(shared[i]);
    cudaFree(shared);
    return error;
}
