/* What the CUB peers share. CMakeLists.txt compiles each of their files for the toolkit's CUB, and
 * again with BENCH_IS_NEWEST_CUB if it was given another. */
#ifndef UMNEST_BENCH_CUB_CUH
#define UMNEST_BENCH_CUB_CUH

#include "peers.cuh"

#if BENCH_IS_NEWEST_CUB
using ThisCub = NewestCub;
#else
using ThisCub = ToolkitCub;
#endif

/* `call` is a CUB call that takes its scratch memory, which is allocated here, ahead of time. */
template <typename Call>
Work with_scratch(Call call) {
    size_t bytes = 0;
    CUDA(call(nullptr, bytes));
    DeviceArray<char> scratch(bytes);
    return [=]() mutable { CUDA(call(scratch.data, bytes)); };
}

#endif
