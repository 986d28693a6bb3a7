/** @file
 * Your own functions on every element of uneven rows, with the library's load balancing.
 *
 * These are templates for nvcc, in C++17, and lambdas need its `--extended-lambda`. Link
 * `umnest::kernels`. T is the rows' element type, which may be a struct, and the rows may be any
 * view.
 *
 * Each call behaves as those of kernels.h do. It is asynchronous on `stream`, refuses arguments
 * and rows that the GPU cannot reach, and counts as um_to_device() for the arenas of the rows and
 * the results. Move any other arena that your functions use yourself.
 *
 * The functions run on the device only, so rows in an arena of the host kind get
 * UM_ERROR_UNAVAILABLE. They are copied to the device and called as const, and must not wait for
 * other threads. */
#ifndef UMNEST_ROWS_CUH
#define UMNEST_ROWS_CUH

#include <umnest/arena.h>
#include <umnest/detail/row_functors.cuh>

#include <cuda/std/functional>

/** Calls `function(size_t row, size_t index, T &element)` once for each element, in no order.
 *
 * Make T const to only read, as rows in an input arena require. */
template <typename T, typename Function>
um_status um_for_each_element(um_rows rows, um_stream stream, Function function) {
    return um_detail_::launch_rows<T>("um_for_each_element", rows, nullptr, 0,
                                      um_detail_::ForEach<T, Function>{{}, function}, stream);
}

/** Reduces each row with your own functions.
 *
 * `results[row]` is `initial` combined, by `reduce(a, b)`, with what `transform` gives for each
 * element of the row. That is called as `transform(size_t row, size_t index, const T &element)`.
 * An empty row gives `initial`.
 *
 * The arithmetic is done in the type of `initial`, which must be trivially copyable, and no
 * integer if the terms are real. `reduce` must be associative and commutative. The order depends
 * only on the row's length and on T, so a result has the same bits in every run. */
template <typename T, typename Result, typename Value, typename Transform, typename Reduce>
um_status um_transform_reduce_rows(um_rows rows, Result *results, Value initial,
                                   Transform transform, Reduce reduce, um_stream stream) {
    static_assert(std::is_trivially_copy_constructible<Value>::value &&
                      std::is_trivially_destructible<Value>::value,
                  "the initial value's type must be trivially copyable");
    const um_detail_::TransformReduce<T, Result, Value, Transform, Reduce> op = {results, initial,
                                                                                 transform, reduce};
    return um_detail_::launch_rows<T>("um_transform_reduce_rows", rows, results, sizeof(Result), op,
                                      stream);
}

#endif
