/* Inclusive sums within rows, as an operation of the row engine.
 *
 * Short rows are lined up, and copied to shared memory a window at a time. There each lane sums its
 * own row from left to right, and the window is copied out again.
 *
 * For a longer row, the lanes of a team take aligned vectors of 16 bytes in turn. In each turn, a
 * lane sums its own vector, the team scans those sums by shuffles, and the turn's total is carried
 * into the next. row_order.h gives the order of the arithmetic, which the CPU version repeats. */
#include "engine/gpu.cuh"

#include <umnest/detail/row_engine.cuh>

namespace {

/* The loads of this many turns are under way together, in the registers that so many threads leave.
 */
constexpr unsigned TURNS_IN_FLIGHT = 4, RESIDENT_THREADS = 1024;

/* Of a lineup. The windows of all resident warps fit in a multiprocessor's shared memory. */
constexpr unsigned WINDOW_BYTES = 4096;

/* A piece's elements, counted from the 16-byte boundary at or before its start. */
struct Extent {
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
__device__ __forceinline__ Vector<T> load(const T *origin, Extent extent, unsigned first) {
    Vector<T> vector = {};
    if (extent.holds_all<T>(first)) {
        const int4 bits = *(const int4 *)(origin + first);
        memcpy(&vector, &bits, sizeof bits);
        return vector;
    }
#pragma unroll
    for (unsigned i = 0; i < vector.LENGTH; i++)
        if (extent.holds(first + i))
            vector.at[i] = origin[first + i];
    return vector;
}

template <typename T>
__device__ __forceinline__ void store(T *origin, Extent extent, unsigned first,
                                      const Vector<T> &vector) {
    if (extent.holds_all<T>(first) && (uintptr_t)origin % UMI_VECTOR_BYTES == 0) {
        int4 bits;
        memcpy(&bits, &vector, sizeof bits);
        *(int4 *)(origin + first) = bits;
        return;
    }
#pragma unroll
    for (unsigned i = 0; i < vector.LENGTH; i++)
        if (extent.holds(first + i))
            origin[first + i] = vector.at[i];
}

/* Starts a copy to shared memory. Unlike __pipeline_memcpy_async, it lets the compiler move other
 * loads past it. */
template <typename T>
__device__ __forceinline__ void start_copy(void *to, const T *from) {
    if constexpr (COMPILED_ARCH >= 800)
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(
                         (unsigned)__cvta_generic_to_shared(to)),
                     "l"(from), "n"(sizeof(T)));
    else
        memcpy(__builtin_assume_aligned(to, sizeof(T)), __builtin_assume_aligned(from, sizeof(T)),
               sizeof(T));
}

/* T is a real or an unsigned type, whose sums wrap. */
template <typename T>
struct Scan {
    using Element = const T;
    using Value = T;
    static constexpr Kind KIND = Kind::SCAN;
    static constexpr unsigned PER_LANE = UMI_SCAN_LANE_BYTES / sizeof(T),
                              PIECE = UMI_SCAN_PIECE_BYTES / sizeof(T),
                              BLOCKS = blocks_for(RESIDENT_THREADS), PER_VECTOR = Vector<T>::LENGTH,
                              TINY = WINDOW_BYTES / sizeof(T) / FULL_GROUP,
                              LINED_UP = UMI_SCAN_IN_TURN_BYTES / sizeof(T),
                              WINDOW = WINDOW_BYTES / sizeof(T);
    /* Code for each size of team would overflow the instruction cache on mixed lengths. */
    static constexpr bool UNROLLS_TEAMS = false;
    Rows<T> out;
    bool has_own_extents; /* which `out` does not share with the input */
    um_alarm_ alarm;

    /* An output row that is shorter than its input is not overrun. */
    __device__ __forceinline__ Row<T> target_of(size_t row, size_t needed) const {
        const Row<T> target = out[row];
        if (target.cut || target.length < needed)
            um_raise_(alarm);
        return target;
    }

    /* Where position 0 of a lineup would be read and written, if a row reached back so far. */
    struct alignas(16) Origins {
        const T *from;
        T *to;
    };
    using Line = Lineup<Origins, WINDOW>;
    using Sums = Staging<T, WINDOW>;
    using Bits = Words<T>;

    /* A whole group of tiny rows is one window, if its rows adjoin. Returns whether they do. */
    __device__ __forceinline__ bool run_tiny_group(const Survey<const T> &from, Group group) const {
        const Adjoining<const T> all(from);
        const Row<T> first = out[group.first];
        bool adjoin = all.holds;
        if (um_has_offsets_(&out.view) && !has_own_extents) {
            const Row<T> last = out[group.first + FULL_GROUP - 1];
            adjoin &=
                !first.cut && !last.cut && last.start + last.length == first.start + all.total;
        } else {
            const Survey<T> to(out, group);
#pragma unroll
            for (unsigned batch = 0; batch < BATCHES; batch++)
                adjoin &= to.starts[batch] == first.start + all.begins[batch] &&
                          to.lengths[batch] >= from.lengths[batch] && to.longest != UINT32_MAX;
        }
        if (!__all_sync(ALL_LANES, adjoin))
            return false;
        const Sums sums(from.lengths[0]);
        copy_in(sums, all.total, [&](unsigned i) { return all.start + i; });
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            T sum = 0;
#pragma unroll 1
            for (unsigned at = all.begins[batch]; at < all.begins[batch] + from.lengths[batch];
                 at++)
                sums[at] = Bits::of(sum += sums[at].value(0));
        }
        copy_out(sums, all.total, [&](unsigned i) { return first.start + i; });
        return true;
    }

    template <typename Find>
    __device__ __forceinline__ static void copy_in(Sums sums, unsigned count, Find source) {
        __syncwarp();
#pragma unroll 4
        for (unsigned i = lane_id(); i < count; i += WARP)
            start_copy(&sums[i], source(i));
        await_copies();
        __syncwarp();
    }

    template <typename Find>
    __device__ __forceinline__ static void copy_out(Sums sums, unsigned count, Find target) {
        __syncwarp();
#pragma unroll 4
        for (unsigned i = lane_id(); i < count; i += WARP)
            *in_global_memory(target(i)) = sums[i].value(0);
    }

    /* `sum` is that of this lane's row so far. */
    template <typename Find>
    __device__ __forceinline__ static void scan_window(const Line &line, Sums sums, unsigned base,
                                                       T *sum, Find origins_at) {
        const unsigned count = min(line.total - base, +WINDOW);
        copy_in(sums, count, [&](unsigned i) { return origins_at(i).from + base + i; });
        unsigned at = max(line.begin, base) - base;
        const unsigned end = min(max(line.end, base) - base, count);
        /* Four loads come before their stores, so that they are under way together. */
#pragma unroll 1
        for (; at + 4 <= end; at += 4) {
            T terms[4];
#pragma unroll
            for (unsigned k = 0; k < 4; k++)
                terms[k] = sums[at + k].value(0);
#pragma unroll
            for (unsigned k = 0; k < 4; k++)
                sums[at + k] = Bits::of(*sum += terms[k]);
        }
#pragma unroll 1
        for (; at < end; at++)
            sums[at] = Bits::of(*sum += sums[at].value(0));
        copy_out(sums, count, [&](unsigned i) { return origins_at(i).to + base + i; });
    }

    __device__ __forceinline__ void run_lineup(size_t first_row, const T *start,
                                               unsigned length) const {
        const Row<T> target = length ? target_of(first_row + lane_id(), length) : Row<T>{};
        length = (unsigned)min((size_t)length, target.length);
        const Line line(length);
        const Sums sums(length);
        const Origins own = {start - line.begin, target.start - line.begin};
        /* Rows that adjoin all have the same origins, so no position needs looking up. */
        const Origins first = of_lane(own, __ffs(__ballot_sync(ALL_LANES, length)) - 1);
        const bool adjoin =
            __all_sync(ALL_LANES, !length || (own.from == first.from && own.to == first.to));
        if (!adjoin)
            line.show(own);
        T sum = 0;
        for (unsigned base = 0; base < line.total; base += WINDOW) {
            if (adjoin) {
                scan_window(line, sums, base, &sum, [&](unsigned) { return first; });
            } else {
                line.open(base);
                scan_window(line, sums, base, &sum, [&](unsigned i) { return line.place_at(i); });
            }
        }
    }

    /* Makes the vector its own inclusive sums. Returns the sum of the team's earlier lanes, and
     * gives the whole team's. */
    __device__ __forceinline__ static T scan_turn(Vector<T> &vector, const Share<const T> &share,
                                                  T *turn_total) {
#pragma unroll
        for (unsigned i = 1; i < PER_VECTOR; i++)
            vector.at[i] += vector.at[i - 1];
        T through = *turn_total = vector.at[PER_VECTOR - 1];
        if (share.lanes == 1)
            return 0;
#pragma unroll
        for (unsigned step = 1; step < WARP && step < share.lanes; step *= 2) {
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
        const Extent read = {skew, skew + share.length}, write = {skew, skew + written};
        const T *from = in_global_memory(share.start) - skew;
        const unsigned step = share.lanes * PER_VECTOR, end = share.length ? read.end : 0;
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
                const T before = scan_turn(vectors[k], share, &turn_total);
                const T base = (carry + running) + before;
                for (T &sum : vectors[k].at)
                    sum = base + sum;
                store(to - skew, write, turn + share.lane * PER_VECTOR, vectors[k]);
                running += turn_total;
            }
        }
        return running;
    }

    __device__ __forceinline__ Value run(const Share<const T> &share, Value carry) const {
        const Row<T> row =
            share.length ? target_of(share.row, share.first + share.length) : Row<T>{};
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
    __device__ void finish_empty(size_t row) const {
        if (has_own_extents)
            target_of(row, 0);
    }
};

template <typename T>
um_status scan(const umi_gpu *gpu, const um_rows *out, const um_rows *in) {
    const bool has_own_extents = out->lengths && out->lengths != in->lengths;
    return umi_rows_gpu(gpu, in, work_for(Scan<T>{{*out}, has_own_extents, gpu->alarm}));
}

} // namespace

um_status umi_scan_gpu(const umi_gpu *gpu, const um_rows *out, const um_rows *in) {
    if (in->element_size == 4)
        return (in->type == UM_TYPE_FLOAT ? scan<float> : scan<uint32_t>)(gpu, out, in);
    return (in->type == UM_TYPE_DOUBLE ? scan<double> : scan<uint64_t>)(gpu, out, in);
}
