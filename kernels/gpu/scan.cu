/* Inclusive sums within rows, as an operation of the row engine.
 *
 * The lanes of a team take aligned vectors of 16 bytes in turn. In each turn, a lane sums its own
 * vector, the team scans those sums by shuffles, and the turn's total is carried into the next.
 * row_order.h gives the order of the arithmetic, which the CPU version repeats. */
#include "base/types.h"
#include "gpu/rows.cuh"

#include <type_traits>

namespace {

/* The loads of this many turns are under way together. */
constexpr unsigned TURNS_IN_FLIGHT = 4, RESIDENT_THREADS = 1024;

/* A piece's elements, counted from the 16-byte boundary at or before its start. */
struct Window {
    unsigned begin, end;

    template <typename T>
    __device__ bool holds_all(unsigned first) const {
        return first >= begin && first + Vector<T>::LENGTH <= end;
    }
    __device__ bool holds(unsigned index) const {
        return index - begin < end - begin;
    }
};

template <typename T>
__device__ __forceinline__ Vector<T> load(const T *origin, Window window, unsigned first) {
    Vector<T> vector = {};
    if (window.holds_all<T>(first)) {
        const int4 bits = *(const int4 *)(origin + first);
        memcpy(&vector, &bits, sizeof bits);
        return vector;
    }
#pragma unroll
    for (unsigned i = 0; i < vector.LENGTH; i++)
        if (window.holds(first + i))
            vector.at[i] = origin[first + i];
    return vector;
}

template <typename T>
__device__ __forceinline__ void store(T *origin, Window window, unsigned first,
                                      const Vector<T> &vector) {
    if (window.holds_all<T>(first) && (uintptr_t)origin % UMI_VECTOR_BYTES == 0) {
        int4 bits;
        memcpy(&bits, &vector, sizeof bits);
        *(int4 *)(origin + first) = bits;
        return;
    }
#pragma unroll
    for (unsigned i = 0; i < vector.LENGTH; i++)
        if (window.holds(first + i))
            origin[first + i] = vector.at[i];
}

/* T is a real or an unsigned type, whose sums wrap. */
template <typename T>
struct Scan {
    using Element = const T;
    using Value = T;
    static constexpr Kind KIND = Kind::SCAN;
    static constexpr unsigned PER_LANE = UMI_SCAN_LANE_BYTES / sizeof(T),
                              PIECE = UMI_ROW_PIECE_BYTES / sizeof(T),
                              BLOCKS = blocks_for(RESIDENT_THREADS), PER_VECTOR = Vector<T>::LENGTH;
    Rows<T> out;

    /* Makes the vector its own inclusive sums. Returns the sum of the team's earlier lanes, and
     * gives the whole team's. */
    __device__ __forceinline__ static T scan_turn(Vector<T> &vector, const Share<const T> &share,
                                                  bool has_teams, T *turn_total) {
#pragma unroll
        for (unsigned i = 1; i < PER_VECTOR; i++)
            vector.at[i] += vector.at[i - 1];
        T through = *turn_total = vector.at[PER_VECTOR - 1];
        if (!has_teams)
            return 0;
#pragma unroll
        for (unsigned step = 1; step < WARP; step *= 2) {
            const T below = __shfl_up_sync(ALL_LANES, through, step);
            through = share.lane >= step ? below + through : through;
        }
        *turn_total = __shfl_sync(ALL_LANES, through, lane_id() - share.lane + share.lanes - 1);
        const T before = __shfl_up_sync(ALL_LANES, through, 1);
        return share.lane ? before : 0;
    }

    /* Writes the first `written` sums, from `to` on. */
    __device__ __forceinline__ static T scan(const Share<const T> &share, T carry, T *to,
                                             unsigned written) {
        const unsigned skew = (unsigned)(uintptr_t)share.start % UMI_VECTOR_BYTES / sizeof(T);
        const Window read = {skew, skew + share.length}, write = {skew, skew + written};
        const T *from = in_global_memory(share.start) - skew;
        const unsigned step = share.lanes * PER_VECTOR, end = share.length ? read.end : 0;
        const bool has_teams = __any_sync(ALL_LANES, share.lanes > 1);
        T running = 0;
        /* `turn` is where the team's next turn begins. All teams stay until the last is done. */
        for (unsigned turn = 0; __any_sync(ALL_LANES, turn < end);) {
            Vector<T> vectors[TURNS_IN_FLIGHT];
#pragma unroll
            for (unsigned k = 0; k < TURNS_IN_FLIGHT; k++)
                vectors[k] = load(from, read, turn + k * step + share.lane * PER_VECTOR);
#pragma unroll
            for (unsigned k = 0; k < TURNS_IN_FLIGHT; k++, turn += step) {
                if (k > 0 && !__any_sync(ALL_LANES, turn < end))
                    return running;
                T turn_total;
                const T before = scan_turn(vectors[k], share, has_teams, &turn_total);
                const T base = (carry + running) + before;
                for (T &sum : vectors[k].at)
                    sum = base + sum;
                store(to - skew, write, turn + share.lane * PER_VECTOR, vectors[k]);
                running += turn_total;
            }
        }
        return running;
    }

    /* An output row that is shorter than its input is not overrun. */
    __device__ __forceinline__ Value run(const Share<const T> &share, Value carry) const {
        const Row<T> row = share.length ? out[share.row] : Row<T>{};
        const size_t room = row.length - min(row.length, share.first);
        return scan(share, carry, in_global_memory(row.start) + share.first,
                    (unsigned)min(room, (size_t)share.length));
    }
    __device__ __forceinline__ Value total(const Share<const T> &share) const {
        return scan(share, 0, nullptr, 0);
    }
    __device__ Value blank() const {
        return 0;
    }
    __device__ Value combine(Value a, Value b) const {
        return a + b;
    }
    __device__ void finish(size_t, Value) const {}
    __device__ void finish_empty(size_t) const {}
};

template <typename T>
um_status scan(const um_rows *out, const um_rows *in, cudaStream_t stream) {
    if constexpr (std::is_integral_v<T>)
        return run_on_rows(in, Scan<std::make_unsigned_t<T>>{{*out}}, stream);
    else
        return run_on_rows(in, Scan<T>{{*out}}, stream);
}

} // namespace

um_status umi_scan_gpu(const um_rows *out, const um_rows *in, um_stream stream) {
#define SCAN(id, T, ...)                                                                           \
    if (um_element_type_(in) == id)                                                                \
        return scan<T>(out, in, stream);
    UMI_NUMBER_TYPES(SCAN)
    __builtin_unreachable();
}
