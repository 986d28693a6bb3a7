/* The operations that run a user's functions in the row engine. Nothing here is public. */
#ifndef UMNEST_DETAIL_ROW_FUNCTORS_CUH
#define UMNEST_DETAIL_ROW_FUNCTORS_CUH

#include <umnest/detail/row_engine.cuh>

#include <type_traits>

namespace um_detail_ {

/* A piece is 16 KiB, or for large elements one for each lane. */
template <typename T>
constexpr unsigned PIECE_OF = sizeof(T) < 512 ? 16384 / sizeof(T) : WARP;

template <typename T, typename Function>
struct ForEach {
    using Element = T;
    using Value = int;
    static constexpr Kind KIND = Kind::VISIT;
    /* Teams are wide, so that their writes fill whole sectors of memory. */
    static constexpr unsigned PER_LANE = 4, PIECE = PIECE_OF<T>, BLOCKS = 1;
    Function function;

    /* The function may write anything, so the compiler cannot start a load before the call ahead of
     * it has ended. Instead the team asks for a stretch of lines, and then finds them in the cache.
     */
    __device__ __forceinline__ Value run(const Share<T> &share, Value) const {
        constexpr unsigned PER_LINE = sizeof(T) < 64 ? 64 / sizeof(T) : 1;
        T *start = in_global_memory(share.start);
        const unsigned stretch = share.lanes * PER_LINE;
        if (share.lane * PER_LINE < share.length)
            prefetch(start + share.lane * PER_LINE);
        for (unsigned begin = 0; begin < share.length; begin += stretch) {
            const unsigned end = min(share.length, begin + stretch);
            if (end + share.lane * PER_LINE < share.length)
                prefetch(start + end + share.lane * PER_LINE);
#pragma unroll 1
            for (unsigned i = begin + share.lane; i < end; i += share.lanes)
                function(share.row, share.first + i, start[i]);
        }
        return 0;
    }
    __device__ Value blank() const {
        return 0;
    }
    __device__ Value combine(Value, Value) const {
        return 0;
    }
    __device__ void finish(size_t, Value) const {}
    __device__ void finish_empty(size_t) const {}
};

template <typename T, typename Result, typename V, typename Transform, typename Reduce>
struct TransformReduce {
    using Element = const T;
    using Value = V;
    static constexpr Kind KIND = Kind::REDUCE;
    /* A transform often reads more memory, so a lane needs few elements to have many loads. */
    static constexpr unsigned PER_LANE = 4, TINY = PER_LANE, PIECE = PIECE_OF<T>, BLOCKS = 1;
    Result *results;
    Value initial;
    Transform transform;
    Reduce reduce;

    /* No value is known to leave the result unchanged, so each lane starts from its first element.
     * A team never has more lanes than elements. */
    __device__ __forceinline__ Value run(const Share<const T> &share, Value) const {
        const T *start = in_global_memory(share.start);
        Value total = initial;
        for (unsigned first = share.lane; first < share.length; first += PER_LANE * share.lanes) {
            /* All transforms come before any sum, so that their loads are under way together. */
            Words<Value> terms[PER_LANE] = {};
#pragma unroll
            for (unsigned k = 0, i = first; k < PER_LANE; k++, i += share.lanes)
                if (i < share.length)
                    terms[k] = Words<Value>::of(transform(share.row, share.first + i, start[i]));
#pragma unroll
            for (unsigned k = 0, i = first; k < PER_LANE; k++, i += share.lanes)
                if (i < share.length)
                    total = i == share.lane ? terms[k].value(initial)
                                            : combine(total, terms[k].value(initial));
        }
        return fold_team(*this, total, share.lane, share.lanes);
    }
    __device__ Value reduce_tiny(const Value &so_far, size_t row, unsigned index,
                                 const T &element) const {
        const Value term = transform(row, (size_t)index, element);
        return index ? combine(so_far, term) : term;
    }
    __device__ Value blank() const {
        return initial;
    }
    __device__ Value combine(const Value &a, const Value &b) const {
        return reduce(a, b);
    }
    __device__ void finish(size_t row, const Value &total) const {
        results[row] = static_cast<Result>(combine(initial, total));
    }
    __device__ void finish_empty(size_t row) const {
        results[row] = static_cast<Result>(initial);
    }
};

template <typename T, typename Op>
um_status launch_rows(const char *name, const um_rows &rows, void *results, size_t result_size,
                      const Op &op, um_stream stream) {
    const um_row_call_ call = {name,
                               rows,
                               sizeof(T),
                               um_type_at_((const T *)nullptr),
                               !std::is_const<typename Op::Element>::value,
                               results,
                               result_size,
                               stream};
    const um_row_work_ work = work_for(op);
    return um_rows_launch_(&call, &work);
}

} // namespace um_detail_

#endif
