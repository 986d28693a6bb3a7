/* What the GPU cases and their peers share. It includes nothing of umnest's, so that a change to
 * the library does not rebuild the peers. */
#ifndef UMNEST_BENCH_GPU_CUH
#define UMNEST_BENCH_GPU_CUH

#include <cstdint>
#include <cuda_runtime.h>
#include <functional>
#include <memory>
#include <string>
#include <vector>

/* These throw a std::runtime_error, which ends one side of a case, or the case. */
[[noreturn]] void fail(const std::string &why, const char *file, int line);
void require_success(cudaError_t error, const char *file, int line);
#define REQUIRE(condition) ((condition) ? (void)0 : fail("false: " #condition, __FILE__, __LINE__))
#define CUDA(call) require_success(call, __FILE__, __LINE__)

using Work = std::function<void()>;

/* A rival, with every setting of it that is worth a trial. The fastest is reported. */
struct Peer {
    std::string name;
    std::vector<Work> variants; /* none if it is hopeless for the case */
};
using Peers = std::vector<Peer>;

constexpr int THREADS = 256, WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;
constexpr size_t DATA_BYTES = 256 << 20;
constexpr size_t SHARED_BYTES = 48 << 10; /* what a block gets without asking */

inline unsigned blocks_for(size_t items, size_t per_block = THREADS) {
    return (unsigned)((items + per_block - 1) / per_block);
}

__device__ inline size_t thread_id() {
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* One to one, and random-looking. */
__host__ __device__ inline uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return x ^ x >> 16;
}

__host__ __device__ inline uint32_t random_bits(size_t index, uint32_t seed) {
    return scramble(scramble((uint32_t)index) + seed);
}

/* The widest load. */
template <typename T>
struct alignas(16) Vector {
    static constexpr int SIZE = 16 / sizeof(T);
    T at[SIZE];
};

/* Device memory, freed with the last copy, so a peer's work can keep its own scratch. There is
 * room for a whole Vector at the end. */
std::shared_ptr<void> device_memory(size_t bytes);

std::shared_ptr<void> pinned_memory(size_t bytes);

template <typename T>
struct DeviceArray {
    size_t count;
    std::shared_ptr<void> memory;
    T *data;

    explicit DeviceArray(size_t size)
        : count(size), memory(device_memory(size * sizeof(T))), data((T *)memory.get()) {}
    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size()) {
        copy(values.data());
    }
    void copy(const T *from) const {
        CUDA(cudaMemcpy(data, from, count * sizeof(T), cudaMemcpyDefault));
    }
    void clear() const {
        CUDA(cudaMemsetAsync(data, 0, count * sizeof(T)));
    }
    /* NaN or -1, so that a result that was never written shows. */
    void spoil() const {
        CUDA(cudaMemsetAsync(data, 0xff, count * sizeof(T)));
    }
    T first() const {
        T value;
        CUDA(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost));
        return value;
    }
};

template <typename Body>
__global__ void call_with_index(size_t count, Body body) {
    if (thread_id() < count)
        body(thread_id());
}

/* A thread for each index below `count`. */
template <typename Body>
void for_each_index(size_t count, Body body) {
    call_with_index<<<blocks_for(count), THREADS>>>(count, body);
    CUDA(cudaGetLastError());
}

/* Rows that adjoin: row r is the elements from offsets[r] up to offsets[r + 1]. */
struct Layout {
    const int *offsets;
    int count, total, longest;
    int filled; /* the rows that are not empty */

    int mean() const {
        return total / filled;
    }
    __host__ __device__ bool is_even() const {
        return (int64_t)count * longest == total;
    }
    /* For a peer's preprocessing. */
    std::vector<int> offsets_on_host() const {
        std::vector<int> copy(count + 1);
        CUDA(cudaMemcpy(copy.data(), offsets, copy.size() * sizeof(int), cudaMemcpyDeviceToHost));
        return copy;
    }
    /* For making data and checking results. A timed kernel reads the offsets. */
    __device__ int row_of(size_t element) const {
        if (is_even())
            return (int)element / longest;
        int low = 0, high = count;
        while (high - low > 1) {
            int middle = (low + high) / 2;
            (offsets[middle] <= (int)element ? low : high) = middle;
        }
        return low;
    }
};

#endif
