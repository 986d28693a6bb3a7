/* Counts runs, as an operation of the row engine.
 *
 * In each turn the 32 lanes take consecutive elements, and vote on which of them end a run. The
 * votes below a lane tell it how many runs came before its own, and where its own began, so each
 * lane that ends a run writes that run out. Short rows are lined up, and a turn may span several.
 *
 * A long row is a scan over its pieces: each first counts its runs, and then learns from the
 * pieces before it where its output begins. */
#include "engine/gpu.cuh"

#include <umnest/detail/row_engine.cuh>

namespace {

/* The loads of this many turns are under way together, in the registers that so many threads
 * leave. */
constexpr unsigned TURNS_IN_FLIGHT = 8, RESIDENT_THREADS = 1024;

/* Past this length a row fills its own turns well enough to do without a lineup's lookups. */
constexpr unsigned LONGEST_LINED_UP = 128;

/* A piece is read twice, and smaller ones are more often still in the cache. */
constexpr unsigned PIECE_BYTES = 16384;

struct Progress {
    size_t runs;  /* that have ended */
    size_t start; /* of the open run, in its row; 0 if no run has ended */
};

/* One past the highest lane that voted. There must be one. */
__device__ unsigned after_last(unsigned votes) {
    return WARP - __clz(votes);
}

template <typename T>
struct Neighbours {
    T own, next;

    __device__ bool differ() const {
        return !(own == next || (own != own && next != next));
    }
};

template <typename T>
struct CountRuns {
    using Element = const T;
    using Value = Progress;
    static constexpr Kind KIND = Kind::SCAN;
    static constexpr unsigned PER_LANE = 1, TINY = sizeof(T) == 4 ? 4 : 3,
                              LINED_UP = LONGEST_LINED_UP, PIECE = PIECE_BYTES / sizeof(T),
                              BLOCKS = blocks_for(RESIDENT_THREADS),
                              TURNS = TURNS_IN_FLIGHT * sizeof(int32_t) / sizeof(T),
                              WINDOW = WARP * WARP;
    static constexpr bool UNROLLS_TEAMS = false;
    Rows<const T> in;
    Rows<T> values;
    Rows<size_t> counts;
    size_t *runs;

    /* A row in a lineup. */
    struct alignas(16) Place {
        const T *origin; /* where position 0 would be, if the row reached back so far */
        unsigned short begin, end;
        unsigned lane;
        T *values;
        size_t *counts;
    };
    static_assert(LINED_UP * WARP <= UINT16_MAX, "a position must fit in a Place");
    using Line = Lineup<Place, WINDOW>;

    /* What one turn of a lineup hands to the next. */
    struct Open {
        unsigned runs;  /* that have ended in the last lane's row */
        unsigned start; /* the position where the open run began */
    };

    __device__ __forceinline__ void write_turn(const Place &place, size_t first_row, unsigned turn,
                                               Neighbours<T> pair, Open &open) const {
        const unsigned position = turn + lane_id();
        const bool ends_row = position + 1 == place.end;
        const bool ends = ends_row || (position < place.end && pair.differ());
        const unsigned votes = __ballot_sync(ALL_LANES, ends), below = votes & lanes_below();
        const unsigned run =
            place.begin < turn ? open.runs + __popc(below) : __popc(below >> (place.begin - turn));
        if (ends) {
            in_global_memory(place.values)[run] = pair.own;
            in_global_memory(place.counts)[run] =
                position + 1 - (below ? turn + after_last(below) : open.start);
        }
        if (ends_row) {
            /* A row's last run fills only part of a sector, whose rest the cache must read before
             * it can write the sector back. That is quicker if it is asked for now. */
            prefetch(place.values + run);
            prefetch(place.counts + run);
            runs[first_row + place.lane] = run + 1;
        }
        open = {of_lane(run + ends, WARP - 1), votes ? turn + after_last(votes) : open.start};
    }

    __device__ __forceinline__ void run_lineup(size_t first_row, const T *start,
                                               unsigned length) const {
        const Line line(length);
        const size_t row = first_row + lane_id();
        const Place own = {start - line.begin,
                           (unsigned short)line.begin,
                           (unsigned short)line.end,
                           lane_id(),
                           length ? values[row].start : nullptr,
                           length ? counts[row].start : nullptr};
        line.show(own);
        const unsigned last = line.total - 1;
        Open open = {};
#pragma unroll 1
        for (unsigned first = 0; first < line.total; first += TURNS * WARP) {
            if (first % WINDOW == 0)
                line.open(first);
            Neighbours<T> pairs[TURNS];
#pragma unroll
            for (unsigned k = 0; k < TURNS; k++) {
                const unsigned position = min(first + k * WARP + lane_id(), last);
                const Place place = line.place_at(position % WINDOW);
                const T *element = in_global_memory(place.origin) + position;
                pairs[k] = {element[0], element[position + 1 < place.end]};
            }
#pragma unroll
            for (unsigned k = 0, turn = first; k < TURNS && turn < line.total; k++, turn += WARP)
                write_turn(line.place_at(min(turn + lane_id(), last) % WINDOW), first_row, turn,
                           pairs[k], open);
        }
    }

    /* Each lane counts its own rows. All their output lies in sectors that are written in part. */
    __device__ __forceinline__ bool run_tiny_group(const Survey<const T> &mine, Group group) const {
        const Survey<T> to_values(values, group);
        const Survey<size_t> to_counts(counts, group);
        T elements[BATCHES][TINY + 1] = {};
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++) {
#pragma unroll
            for (unsigned i = 0; i < TINY; i++)
                if (i < mine.lengths[batch])
                    elements[batch][i] = in_global_memory(mine.starts[batch])[i];
            if (mine.lengths[batch]) {
                prefetch(to_values.starts[batch]);
                prefetch(to_counts.starts[batch]);
            }
        }
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            unsigned ended = 0, start = 0;
#pragma unroll
            for (unsigned i = 0; i < TINY; i++) {
                const Neighbours<T> pair = {elements[batch][i], elements[batch][i + 1]};
                if (i + 1 < mine.lengths[batch] ? pair.differ() : i + 1 == mine.lengths[batch]) {
                    in_global_memory(to_values.starts[batch])[ended] = pair.own;
                    in_global_memory(to_counts.starts[batch])[ended++] = i + 1 - start;
                    start = i + 1;
                }
            }
            runs[group.row(batch)] = ended;
        }
        return true;
    }

    /* Finds the runs that end in a row or a piece, whose team is always the whole warp. */
    template <bool WRITES>
    __device__ __forceinline__ Progress find_runs(const Share<const T> &share,
                                                  Progress before) const {
        const unsigned length = of_lane(share.length, 0);
        const bool ends_row = !share.is_piece || share.first + length == in[share.row].length;
        const unsigned readable = ends_row ? length - 1 : length; /* the last index that is */
        const T *elements = in_global_memory(share.start);
        T *own_values = WRITES ? in_global_memory(values[share.row].start) + before.runs : nullptr;
        size_t *own_counts =
            WRITES ? in_global_memory(counts[share.row].start) + before.runs : nullptr;
        const size_t carried = share.first - before.start; /* elements of the first run */
        unsigned ended = 0, start = 0;
#pragma unroll 1
        for (unsigned first = 0; first < length; first += TURNS * WARP) {
            Neighbours<T> pairs[TURNS];
#pragma unroll
            for (unsigned k = 0, i = first + lane_id(); k < TURNS; k++, i += WARP)
                pairs[k] = {i <= readable ? elements[i] : T(),
                            i < readable ? elements[i + 1] : T()};
#pragma unroll
            for (unsigned k = 0, turn = first; k < TURNS; k++, turn += WARP) {
                const unsigned i = turn + lane_id();
                const bool ends = i < length && (i == readable || pairs[k].differ());
                const unsigned votes = __ballot_sync(ALL_LANES, ends),
                               below = votes & lanes_below();
                if (WRITES && ends) {
                    const unsigned run = ended + __popc(below);
                    own_values[run] = pairs[k].own;
                    own_counts[run] =
                        i + 1 - (below ? turn + after_last(below) : start) + (run ? 0 : carried);
                }
                ended += __popc(votes);
                start = votes ? turn + after_last(votes) : start;
            }
        }
        if (WRITES && ends_row && lane_id() == 0)
            runs[share.row] = before.runs + ended;
        return {ended, ended ? share.first + start : 0};
    }

    __device__ __forceinline__ Value run(const Share<const T> &share, Value before) const {
        return find_runs<true>(share, before);
    }
    __device__ __forceinline__ Value total(const Share<const T> &share) const {
        return find_runs<false>(share, blank());
    }
    __device__ Value blank() const {
        return {0, 0};
    }
    __device__ Value combine(Value a, Value b) const {
        return {a.runs + b.runs, max(a.start, b.start)};
    }
    __device__ void finish(size_t, Value) const {}
    __device__ void finish_empty(size_t row) const {
        runs[row] = 0;
    }
};

template <typename T>
um_status count(const umi_gpu *gpu, const umi_runs *job) {
    const CountRuns<T> op = {{job->in}, {job->values}, {job->counts}, job->runs};
    return umi_rows_gpu(gpu, &job->in, work_for(op));
}

} // namespace

um_status umi_runs_gpu(const umi_gpu *gpu, const umi_runs *job) {
    if (job->in.element_size == 4)
        return (job->in.type == UM_TYPE_FLOAT ? count<float> : count<int32_t>)(gpu, job);
    return (job->in.type == UM_TYPE_DOUBLE ? count<double> : count<int64_t>)(gpu, job);
}
