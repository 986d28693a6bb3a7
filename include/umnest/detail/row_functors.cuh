/* The operations that run a user's functions in the row engine. Nothing here is public. */
#ifndef UMNEST_DETAIL_ROW_FUNCTORS_CUH
#define UMNEST_DETAIL_ROW_FUNCTORS_CUH

#include <umnest/detail/row_engine.cuh>

#include <type_traits>

namespace um_detail_ {

/* How many values fill `bytes`, in whole warps and within the limits. */
template <typename T>
constexpr unsigned fitting(size_t bytes, size_t most) {
    const size_t count = bytes / sizeof(T) / WARP * WARP;
    return (unsigned)(count < WARP ? WARP : count < most ? count : most);
}

/* Taking a piece from the queue costs microseconds, which this much work repays. */
constexpr size_t PIECE_BYTES = 16384;
template <typename T>
constexpr unsigned PIECE_OF = fitting<T>(PIECE_BYTES, PIECE_BYTES);

/* A row in a lineup. */
template <typename T>
struct alignas(16) RowPlace {
    T *origin; /* where position 0 would be, if the row reached back so far */
    unsigned begin, lane;
};

template <typename T>
struct Spot {
    size_t row, index;
    T *element;
};

template <typename T>
__device__ __forceinline__ Spot<T> spot_in(RowPlace<T> place, size_t first_row, unsigned position) {
    return {first_row + place.lane, position - place.begin,
            in_global_memory(place.origin + position)};
}

/* A store that the compiler must keep, so that it keeps loads which only fill the cache. */
template <typename Byte, unsigned COUNT>
__device__ __forceinline__ void keep_loads(const Byte (&touched)[COUNT]) {
    for (Byte byte : touched)
        warp_storage<volatile unsigned[WARP]>()[lane_id()] = byte;
}

template <typename T, typename Function>
struct ForEach : Visit {
    using Element = T;
    /* The windows of all resident warps fit in a multiprocessor's cache. */
    static constexpr unsigned WINDOW_BYTES = 2048, WINDOW = fitting<T>(WINDOW_BYTES, WARP *WARP);
    /* A longer row for each lane would scatter the writes. */
    static constexpr unsigned TINY = 4;
    /* The calls come one after another, so only many warps keep the memory busy. */
    static constexpr unsigned BLOCKS = blocks_for(1536);
    static constexpr unsigned PIECE = PIECE_OF<T>, LINED_UP = PIECE;
    Function function;

    /* The function may write anything, so the compiler cannot start a load before the call ahead of
     * it has ended. Instead the warp first reads a byte from each 32-byte sector of the window, all
     * at once, and the calls then find their elements in the cache. */
    template <typename Find>
    __device__ __forceinline__ void visit_window(unsigned count, Find spot_at) const {
        constexpr unsigned PER_SECTOR = sizeof(T) < 32 ? 32 / sizeof(T) : 1;
        constexpr unsigned TOUCHES = (WINDOW - 1) / (WARP * PER_SECTOR) + 1;
        unsigned char touched[TOUCHES];
#pragma unroll
        for (unsigned k = 0; k < TOUCHES; k++) {
            const unsigned last_in_sector = (k * WARP + lane_id() + 1) * PER_SECTOR - 1;
            touched[k] = *(const unsigned char *)spot_at(min(last_in_sector, count - 1)).element;
        }
        Spot<T> next = spot_at(min(lane_id(), count - 1));
#pragma unroll 1
        for (unsigned offset = lane_id(); offset < count; offset += WARP) {
            const Spot<T> spot = next;
            next = spot_at(min(offset + WARP, count - 1));
            function(spot.row, spot.index, *spot.element);
        }
        keep_loads(touched);
    }

    __device__ __forceinline__ void run_lineup(size_t first_row, T *start, unsigned length) const {
        const Lineup<RowPlace<T>, WINDOW> line(length);
        line.show({start - line.begin, line.begin, lane_id()});
        for (unsigned base = 0; base < line.total; base += WINDOW) {
            line.open(base);
            visit_window(min(line.total - base, +WINDOW), [&](unsigned offset) {
                return spot_in(line.place_at(offset), first_row, base + offset);
            });
        }
    }

    /* Only pieces come here, and the whole warp is their team. */
    __device__ __forceinline__ Value run(const Share<T> &share, Value) const {
        const unsigned length = of_lane(share.length, 0);
        for (unsigned base = 0; base < length; base += WINDOW)
            visit_window(min(length - base, +WINDOW), [&](unsigned offset) {
                return Spot<T>{share.row, share.first + base + offset,
                               in_global_memory(share.start) + base + offset};
            });
        return 0;
    }

    /* Rows that adjoin are taken as one array. The first calls are spread over all of it, so that
     * whatever the function reads for each row is fetched at once, and not call after call. */
    __device__ __forceinline__ bool run_tiny_group(const Survey<T> &mine, Group own) const {
        const Adjoining<T> all(mine);
        if (!__all_sync(ALL_LANES, all.holds)) {
            mine.prefetch_later_batches();
            run_tiny_rows<TINY>(*this, mine, own);
            return true;
        }
        if (all.total == 0)
            return true;
        const unsigned turns = (all.total + WARP - 1) / WARP;
        T *elements = in_global_memory(all.start);
        const auto touch = [&](unsigned later) {
            return *(const unsigned char *)(elements +
                                            min(lane_id() * turns + later, all.total - 1));
        };
        const unsigned char touched[] = {touch(turns / 2), touch(turns - 1)};
        constexpr unsigned short CALLED = FULL_GROUP * TINY;
        unsigned short *places = warp_storage<unsigned short[FULL_GROUP * TINY]>();
        __syncwarp();
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++)
#pragma unroll
            for (unsigned index = 0; index < TINY; index++)
                if (index < mine.lengths[batch])
                    places[all.begins[batch] + index] =
                        (unsigned short)((batch * WARP + lane_id()) * TINY + index);
#pragma unroll 1
        for (unsigned turn = 0; turn <= turns; turn++) {
            const unsigned at = turn ? (turn - 1) * WARP + lane_id() : lane_id() * turns;
            __syncwarp();
            const unsigned place = at < all.total ? places[at] : CALLED;
            if (place != CALLED) {
                places[at] = CALLED;
                function(own.first + place / TINY, (size_t)(place % TINY), elements[at]);
            }
        }
        keep_loads(touched);
        return true;
    }
    __device__ Value add_tiny(Value, size_t row, unsigned index, T &element) const {
        function(row, (size_t)index, element);
        return 0;
    }
    __device__ void finish_empty(size_t) const {}
};

template <typename T, typename Result, typename V, typename Transform, typename Reduce>
struct TransformReduce {
    using Element = const T;
    using Value = V;
    static constexpr Kind KIND = Kind::REDUCE;
    /* Large values would fill the registers and the shared memory. */
    static constexpr bool IS_SMALL = sizeof(Value) <= 16;
    /* A lane has about 32 bytes of elements under way, and whatever the transform reads. */
    static constexpr unsigned LOADS = !IS_SMALL || sizeof(T) > 16 ? 2
                                      : sizeof(T) < 4             ? 8
                                                                  : 32 / sizeof(T);
    /* A small team reads wide elements poorly, and a lineup repays its cost up to this length. */
    static constexpr unsigned LINED_UP = IS_SMALL && sizeof(T) >= 8 ? 128 : 0;
    static constexpr unsigned WINDOW_BYTES = 1024,
                              WINDOW = fitting<Words<Value>>(WINDOW_BYTES, WARP *WARP);
    /* One block leaves the user's functions all the registers that they need. */
    static constexpr unsigned TINY = 2, PER_LANE = LOADS, PIECE = PIECE_OF<T>, BLOCKS = 1;
    static constexpr bool UNROLLS_TEAMS = IS_SMALL;
    Result *results;
    Value initial;
    Transform transform;
    Reduce reduce;

    /* Calls take(i, term) for first, first + step and so on below `end`. Several transforms come
     * before the first of those calls, so that their loads are under way together. */
    template <unsigned AT_ONCE, typename Find, typename Take>
    __device__ __forceinline__ void transform_each(unsigned first, unsigned step, unsigned end,
                                                   Find spot_at, Take take) const {
#pragma unroll 1
        for (; first < end; first += AT_ONCE * step) {
            Words<Value> terms[AT_ONCE] = {};
#pragma unroll
            for (unsigned k = 0, i = first; k < AT_ONCE; k++, i += step)
                if (i < end) {
                    const Spot<const T> spot = spot_at(i);
                    terms[k] = Words<Value>::of(transform(spot.row, spot.index, *spot.element));
                }
#pragma unroll
            for (unsigned k = 0, i = first; k < AT_ONCE; k++, i += step)
                if (i < end)
                    take(i, terms[k]);
        }
    }

    /* All lanes transform the window's elements, and then each reduces those of its own row. */
    __device__ __forceinline__ void run_lineup(size_t first_row, const T *start,
                                               unsigned length) const {
        /* Short rows pass only once, so a read that says so leaves the cache to the transform. */
        constexpr unsigned TWO_SECTORS = 64;
        const bool streams = length && length * sizeof(T) <= TWO_SECTORS;
        const char *bytes = (const char *)in_global_memory(start);
        const char touched[] = {streams ? __ldcs(bytes) : char(),
                                streams ? __ldcs(bytes + length * sizeof(T) - 1) : char()};
        const Lineup<RowPlace<const T>, WINDOW> line(length);
        const Staging<Value, WINDOW> terms(length);
        line.show({start - line.begin, line.begin, lane_id()});
        Value total = initial;
        for (unsigned base = 0; base < line.total; base += WINDOW) {
            line.open(base);
            transform_each<LOADS>(
                lane_id(), WARP, min(line.total - base, +WINDOW),
                [&](unsigned offset) {
                    return spot_in(line.place_at(offset), first_row, base + offset);
                },
                [&](unsigned offset, const Words<Value> &term) { terms[offset] = term; });
            __syncwarp();
            for (unsigned at = max(line.begin, base); at < min(line.end, base + WINDOW); at++)
                total = add_term(total, at == line.begin, terms[at - base].value(initial));
        }
        if (length)
            finish(first_row + lane_id(), total);
        keep_loads(touched);
    }

    __device__ __forceinline__ Value run(const Share<const T> &share, Value) const {
        const T *start = in_global_memory(share.start);
        Value total = initial;
        /* Where short rows are lined up, teams get only long ones, which can use more loads. */
        transform_each<(LINED_UP && sizeof(Value) <= 8 ? 2 : 1) * LOADS>(
            share.lane, share.lanes, share.length,
            [&](unsigned i) {
                return Spot<const T>{share.row, share.first + i, start + i};
            },
            [&](unsigned i, const Words<Value> &term) {
                total = add_term(total, i == share.lane, term.value(initial));
            });
        return fold_team(*this, total, share);
    }

    /* No value is known to leave the result unchanged, so each lane starts from its first term. A
     * team never has more lanes than elements. */
    __device__ Value add_term(const Value &so_far, bool is_first, const Value &term) const {
        return is_first ? term : combine(so_far, term);
    }
    __device__ __forceinline__ bool run_tiny_group(const Survey<const T> &mine, Group own) const {
        return run_tiny_rows<TINY>(*this, mine, own), true;
    }
    __device__ Value add_tiny(const Value &so_far, size_t row, unsigned index,
                              const T &element) const {
        using Term = std::decay_t<decltype(transform(row, (size_t)index, element))>;
        static_assert(!std::is_integral<Value>::value || !std::is_floating_point<Term>::value,
                      "an integer as the initial value would round every term; write 0.0f or 0.0");
        return add_term(so_far, index == 0, transform(row, (size_t)index, element));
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
