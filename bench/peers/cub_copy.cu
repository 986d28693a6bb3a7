/* CUB's batched copy, from a table to offsets. */
#include "copy.cuh"
#include "cub.cuh"

#include <cub/device/device_memcpy.cuh>
#include <thrust/iterator/transform_iterator.h>

namespace {

struct Target {
    float *out;
    __host__ __device__ float *operator()(int offset) const {
        return out + offset;
    }
};

struct Bytes {
    __host__ __device__ uint32_t operator()(size_t length) const {
        return (uint32_t)(length * sizeof(float));
    }
};

} // namespace

template <typename Cub>
Peers cub_copies(Cub, CopyJob job) {
    return {{Cub::NAME, {with_scratch([=](void *scratch, size_t &bytes) {
                 return cub::DeviceMemcpy::Batched(
                     scratch, bytes, job.table,
                     thrust::make_transform_iterator(job.rows.offsets, Target{job.out}),
                     thrust::make_transform_iterator(job.lengths, Bytes()), job.rows.count);
             })}}};
}

template Peers cub_copies(ThisCub, CopyJob);
