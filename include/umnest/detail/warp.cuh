/* Moves values of any type between the lanes of a warp, and between blocks. Nothing here is public.
 */
#ifndef UMNEST_DETAIL_WARP_CUH
#define UMNEST_DETAIL_WARP_CUH

#include <umnest/detail/row_plan.h>

#include <cuda_runtime.h>
#include <string.h>

namespace um_detail_ {

constexpr unsigned WARP = UM_WARP_, ALL_LANES = 0xffffffffu, CACHE_LINE = 128;

/* The GPU that this pass of the compiler is for, as __CUDA_ARCH__ gives it. */
#ifdef __CUDA_ARCH__
constexpr int COMPILED_ARCH = __CUDA_ARCH__;
#else
constexpr int COMPILED_ARCH = 0;
#endif

__device__ inline unsigned lane_id() {
    return threadIdx.x % WARP;
}

/* A bit for each lane below this one. */
__device__ inline unsigned lanes_below() {
    return (1u << lane_id()) - 1;
}

/* The warp's number in its block. The shuffle shows the compiler that all lanes have the same, so
 * that it keeps what follows from it in one register for the warp. */
__device__ inline unsigned warp_id() {
    return __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
}

/* A value as the 32-bit words that shuffles carry. */
template <typename Value>
struct Words {
    static constexpr unsigned COUNT = (sizeof(Value) + 3) / 4;
    unsigned at[COUNT];

    __device__ static Words of(const Value &value) {
        Words words = {};
        memcpy(words.at, &value, sizeof value);
        return words;
    }
    /* `model` spares the type a default constructor. */
    __device__ Value value(Value model) const {
        memcpy((void *)&model, at, sizeof model);
        return model;
    }
};

/* Every lane of the warp must call this. `lane` counts modulo 32. */
template <typename Value>
__device__ __forceinline__ Value of_lane(const Value &value, unsigned lane) {
    Words<Value> words = Words<Value>::of(value);
    for (unsigned &word : words.at)
        word = __shfl_sync(ALL_LANES, word, lane);
    return words.value(value);
}

/* The value of the lane `distance` above, or this lane's own if there is none. */
template <typename Value>
__device__ __forceinline__ Value of_lane_above(const Value &value, unsigned distance) {
    Words<Value> words = Words<Value>::of(value);
    for (unsigned &word : words.at)
        word = __shfl_down_sync(ALL_LANES, word, distance);
    return words.value(value);
}

/* The sum of this lane's amount and those of the lanes below it. */
template <typename Count>
__device__ __forceinline__ Count running_total(Count amount) {
    for (unsigned step = 1; step < WARP; step *= 2) {
        const Count below = __shfl_up_sync(ALL_LANES, amount, step);
        amount += lane_id() >= step ? below : 0;
    }
    return amount;
}

/* Orders this thread's accesses for other blocks. It is all that passing data on needs, and is
 * quicker than __threadfence. */
__device__ __forceinline__ void fence() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
    __threadfence();
#endif
}

/* The half of a fence that a reader needs: its later reads see what the writer had written. Where
 * the GPU has it, it waits for nothing. */
__device__ __forceinline__ void reader_fence() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && defined(__CUDACC_VER_MAJOR__) &&             \
    __CUDACC_VER_MAJOR__ >= 13
    asm volatile("fence.acquire.gpu;" ::: "memory");
#else
    fence();
#endif
}

/* Between two looks at a counter, so that the looks leave room for other traffic. */
__device__ inline void rest() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
    __nanosleep(100);
#endif
}

/* Starts fetching an address into the device's cache, at no cost in registers. */
__device__ __forceinline__ void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* The compiler loses track of a pointer's address space in a shuffle, and loads more slowly. */
template <typename T>
__device__ __forceinline__ T *in_global_memory(T *pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

} // namespace um_detail_

#endif
