/* Sums, minima, maxima and their positions, as operations of the row engine.
 *
 * A team reads its row in aligned vectors of 16 bytes. Each lane starts several loads before it
 * uses the first, since the speed comes from how many bytes are under way. row_order.h gives the
 * order of the arithmetic, which the CPU version repeats. */
#include "engine/gpu.cuh"

#include <cuda/std/limits>
#include <umnest/detail/row_engine.cuh>

namespace {

/* Together these keep about 120 KiB under way on each multiprocessor, in the registers it has. */
constexpr unsigned LOADS_IN_FLIGHT = UMI_REDUCE_LANE_BYTES / UMI_VECTOR_BYTES,
                   RESIDENT_THREADS = 1280;

/* A lane has the registers to keep four such rows' places while it sums one. */
constexpr unsigned TINY_BYTES = 48;

/* Unsigned integers go through the signed types' kernels, with their sign bits flipped. That keeps
 * their order, and lowers each by the same amount. */
template <typename T>
using Signed = typename std::conditional_t<std::is_integral_v<T>, std::make_signed<T>,
                                           std::common_type<T>>::type;

template <typename T>
struct Flip {
    T bit; /* 0 unless the elements are unsigned */

    explicit Flip(um_type type)
        : bit(umi_traits_of(type).is_unsigned ? cuda::std::numeric_limits<T>::min() : 0) {}
    __device__ T operator()(T element) const {
        if constexpr (std::is_integral_v<T>)
            element ^= bit;
        return element;
    }
};

/* A fold knows an element that changes nothing, makes a Value of one element, combines two Values,
 * and stores a row's. */

template <typename T, typename Total>
struct Sum {
    using Value = Total;
    static constexpr T neutral = 0;
    Total *results;
    Flip<T> flip;

    __device__ Value one(T element, size_t) const {
        if constexpr (sizeof(T) < sizeof(Value))
            return (Value)flip(element) - flip.bit;
        else
            return element;
    }
    __device__ Value combine(Value a, Value b) const {
        return std::is_integral_v<T> ? (Value)((uint64_t)a + (uint64_t)b) : a + b;
    }
    __device__ void finish(size_t row, Value total) const {
        results[row] = total;
    }
};

template <typename T, bool IS_MAX>
struct Extreme {
    using Value = T;
    T *results;
    T neutral;
    Flip<T> flip;

    __device__ Value one(T element, size_t) const {
        return flip(element);
    }
    __device__ Value combine(Value a, Value b) const {
        return (IS_MAX ? b > a : b < a) || b != b ? b : a;
    }
    __device__ void finish(size_t row, Value extreme) const {
        results[row] = flip(extreme);
    }
};

template <typename T>
struct FirstExtreme {
    struct Value {
        T element;
        size_t position; /* SIZE_MAX for no element, which is stored as -1 */
    };
    int64_t *positions;
    bool is_max;
    T neutral; /* it ties only in a row of nothing else, where position 0 wins anyway */
    Flip<T> flip;

    __device__ Value one(T element, size_t position) const {
        return {flip(element), position};
    }
    __device__ bool beats(T a, T b) const {
        return (is_max ? a > b : a < b) || (a != a && b == b);
    }
    __device__ Value combine(Value a, Value b) const {
        const bool takes_b = beats(b.element, a.element) ||
                             (!beats(a.element, b.element) && b.position < a.position);
        return {takes_b ? b.element : a.element, takes_b ? b.position : a.position};
    }
    __device__ void finish(size_t row, Value first) const {
        positions[row] = (int64_t)first.position;
    }
};

template <typename T, typename Fold, unsigned THREADS = RESIDENT_THREADS>
struct Reduce : Fold {
    using Element = const T;
    using Value = typename Fold::Value;
    static constexpr Kind KIND = Kind::REDUCE;
    static constexpr unsigned PER_LANE = UMI_REDUCE_LANE_BYTES / sizeof(T),
                              PIECE = UMI_REDUCE_PIECE_BYTES / sizeof(T),
                              BLOCKS = blocks_for(THREADS), EDGE = UMI_EDGE_LENGTH(sizeof(T)),
                              TINY = TINY_BYTES / sizeof(T), LINED_UP = 0,
                              PER_VECTOR = Vector<T>::LENGTH;
    static constexpr bool UNROLLS_TEAMS = sizeof(Value) <= 8;
    using Fold::combine;
    using Fold::one;

    __device__ __forceinline__ void load(int4 (&loaded)[LOADS_IN_FLIGHT], const int4 *body,
                                         unsigned first, unsigned step, unsigned vectors) const {
        Vector<T> neutral;
        for (T &element : neutral.at)
            element = Fold::neutral;
#pragma unroll
        for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++) {
            memcpy(&loaded[k], &neutral, sizeof neutral);
            if ((int)(k * step) < (int)(vectors - first))
                loaded[k] = __ldg(body + first + k * step);
        }
    }

    __device__ __forceinline__ Value of_vector(int4 bits, size_t position) const {
        T at[PER_VECTOR];
        memcpy(at, &bits, sizeof at);
        Value folded = combine(one(at[0], position), one(at[1], position + 1));
        if constexpr (PER_VECTOR == 4)
            folded = combine(folded, combine(one(at[2], position + 2), one(at[3], position + 3)));
        return folded;
    }

    __device__ __forceinline__ Value run(const Share<const T> &share, Value) const {
        const T *start = share.start;
        const bool is_all_edges = share.length <= 2 * EDGE;
        const unsigned head =
            is_all_edges ? min(share.length, EDGE)
                         : (0 - (unsigned)(uintptr_t)share.start) % UMI_VECTOR_BYTES / sizeof(T);
        const unsigned vectors = is_all_edges ? 0 : (share.length - head) / PER_VECTOR;
        const unsigned tail = head + vectors * PER_VECTOR;
        /* What is missing reads as an element that changes nothing. With no test between a load and
         * its use, the compiler keeps all the loads ahead of the arithmetic. */
        const T neutral = Fold::neutral;
        const int4 *body = (const int4 *)(start + head);
        T edges[2 * EDGE];
#pragma unroll
        for (unsigned k = 0; k < EDGE; k++) {
            const unsigned i = share.lane + k * share.lanes;
            const bool can_be = k * share.lanes < EDGE;
            edges[k] = can_be && i < head ? __ldg(start + i) : neutral;
            edges[EDGE + k] = can_be && tail + i < share.length ? __ldg(start + tail + i) : neutral;
        }
        int4 loaded[LOADS_IN_FLIGHT];
        load(loaded, body, share.lane, share.lanes, vectors);
        Value total = blank();
#pragma unroll
        for (unsigned k = 0; k < 2 * EDGE; k++) {
            const unsigned i = share.lane + k % EDGE * share.lanes;
            if (k % EDGE * share.lanes < EDGE)
                total = combine(total, one(edges[k], share.first + (k < EDGE ? i : tail + i)));
        }
        /* Only a team of the whole warp can have more vectors than one round of loads. */
#pragma unroll 1
        for (unsigned next = share.lane;; load(loaded, body, next, share.lanes, vectors)) {
#pragma unroll
            for (unsigned k = 0; k < LOADS_IN_FLIGHT; k++, next += share.lanes)
                total =
                    combine(total, of_vector(loaded[k], share.first + head + next * PER_VECTOR));
            if (share.lanes < WARP || next >= vectors)
                break;
        }
        return fold_team(*this, total, share);
    }

    /* Each lane is the whole team of its own rows, so there is nothing to arrange. */
    __device__ __forceinline__ bool run_tiny_group(const Survey<const T> &mine, Group own) const {
        constexpr unsigned FEW = 20 / sizeof(T); /* these are quickest one element at a time */
        static_assert(FEW <= 2 * EDGE, "`run` must go from left to right too");
        if (__all_sync(ALL_LANES, mine.longest <= FEW))
            return run_tiny_rows<FEW>(*this, mine, own), true;
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            const unsigned length = min(mine.lengths[batch], TINY); /* which spares it some loads */
            const Value total = run({0, 0, mine.starts[batch], length, 0, 1, false}, blank());
            Fold::finish(own.row(batch), length ? total : blank());
        }
        return true;
    }
    __device__ Value add_tiny(Value so_far, size_t, unsigned index, T element) const {
        return combine(so_far, one(element, index));
    }
    __device__ Value blank() const {
        return one(Fold::neutral, SIZE_MAX);
    }
    __device__ void finish_empty(size_t row) const {
        Fold::finish(row, blank());
    }
};

/* Wider values need more registers, so fewer threads fit. */
constexpr unsigned WIDE_RESIDENT_THREADS = 768;

/* Calls use(least, most, Total()) with the signed types that stand for `type` and its sums. */
template <typename Use>
um_status with_type(um_type type, Use use) {
#define USE(id, T, Total, total_id, fraction_bits, least, most)                                    \
    if (type == id)                                                                                \
        return use((Signed<T>)least, (Signed<T>)most, Signed<Total>());
    UMI_NUMBER_TYPES(USE)
    __builtin_unreachable();
}

} // namespace

um_status umi_reduce_gpu(const umi_gpu *gpu, const um_rows *rows, um_reduction reduction,
                         void *results) {
    return with_type(rows->type, [=](auto least, auto most, auto total) {
        using T = decltype(least);
        const auto run = [=](auto fold) {
            return umi_rows_gpu(gpu, rows, work_for(Reduce<T, decltype(fold)>{fold}));
        };
        const Flip<T> flip(rows->type);
        if (reduction == UM_REDUCE_SUM)
            return run(Sum<T, decltype(total)>{(decltype(total) *)results, flip});
        return reduction == UM_REDUCE_MIN ? run(Extreme<T, false>{(T *)results, most, flip})
                                          : run(Extreme<T, true>{(T *)results, least, flip});
    });
}

um_status umi_locate_gpu(const umi_gpu *gpu, const um_rows *rows, um_reduction reduction,
                         int64_t *positions) {
    return with_type(rows->type, [=](auto least, auto most, auto) {
        using T = decltype(least);
        const bool is_max = reduction == UM_REDUCE_MAX;
        const Reduce<T, FirstExtreme<T>, WIDE_RESIDENT_THREADS> op = {
            {positions, is_max, is_max ? least : most, Flip<T>(rows->type)}};
        return umi_rows_gpu(gpu, rows, work_for(op));
    });
}
