/* A warp's way through 32 short rows as if they were one array. Nothing here is public.
 *
 * With a team of lanes for each short row, every load and store would touch scraps of many cache
 * lines. So the rows are lined up end to end, and the lanes take consecutive positions of the line,
 * whichever rows those are in. The line is worked through in windows. For each, a bitmap marks the
 * positions where rows end, and counting the marks below a position tells its row. */
#ifndef UMNEST_DETAIL_ROW_LINEUP_CUH
#define UMNEST_DETAIL_ROW_LINEUP_CUH

#include <umnest/detail/row_teams.cuh>

namespace um_detail_ {

/* `Place` is what an operation needs to know of a position's row. Every lane of the warp calls the
 * constructor, `show` and `open`. */
template <typename Place, unsigned WINDOW>
class Lineup {
    static_assert(WINDOW % WARP == 0 && WINDOW <= WARP * WARP, "each lane keeps one word of marks");

    struct alignas(8) Marks {
        unsigned ends;   /* a bit for each of 32 positions */
        unsigned before; /* the rows that end before those */
    };
    struct Storage {
        Place places[WARP]; /* of the rows that are not empty */
        Marks marks[WARP];
    };

  public:
    const unsigned end, begin; /* the positions of this lane's row */
    const unsigned total;

    __device__ __forceinline__ explicit Lineup(unsigned length)
        : end(running_total(length)), begin(end - length), total(of_lane(end, WARP - 1)) {}

    /* Gives the other lanes this lane's place. */
    __device__ __forceinline__ void show(const Place &place) const {
        const unsigned rank = __popc(__ballot_sync(ALL_LANES, end > begin) & lanes_below());
        __syncwarp();
        if (end > begin)
            warp_storage<Storage>().places[rank] = place;
    }

    /* Marks the window that starts at position `base`. */
    __device__ __forceinline__ void open(unsigned base) const {
        Marks *marks = warp_storage<Storage>().marks;
        const unsigned ended = __popc(__ballot_sync(ALL_LANES, end > begin && end <= base));
        const unsigned last = end - 1 - base;
        __syncwarp();
        marks[lane_id()].ends = 0;
        __syncwarp();
        if (end > begin && last < WINDOW)
            atomicOr(&marks[last / WARP].ends, 1u << last % WARP);
        __syncwarp();
        const unsigned here = __popc(marks[lane_id()].ends);
        marks[lane_id()].before = ended + running_total(here) - here;
        __syncwarp();
    }

    /* `offset` counts from the start of the open window. */
    __device__ __forceinline__ Place place_at(unsigned offset) const {
        const Storage &storage = warp_storage<Storage>();
        const Marks marks = storage.marks[offset / WARP];
        return storage.places[marks.before + __popc(marks.ends & ((1u << offset % WARP) - 1))];
    }
};

/* A value for each position of a window, through which each lane then goes along its own row. */
template <typename Value, unsigned WINDOW>
class Staging {
    /* Shared memory serves one value from each of its 32 banks at a time. If the rows' length is a
     * multiple of 4, many start in the same bank, and a gap after every 128 bytes moves them apart.
     * Gaps would do the opposite to lengths such as 31. */
    static constexpr unsigned WITH_GAPS = sizeof(Value) <= 4 ? 5 : 4, WITHOUT_GAPS = 31;
    struct alignas(Value) Slot {
        Words<Value> words;
    };
    struct Storage {
        Slot slots[WINDOW + (WINDOW >> WITH_GAPS)];
    };
    const unsigned gap_shift;

  public:
    __device__ __forceinline__ explicit Staging(unsigned length)
        : gap_shift(of_lane(length, 0) % 4 ? WITHOUT_GAPS : WITH_GAPS) {}

    __device__ __forceinline__ Words<Value> &operator[](unsigned offset) const {
        return warp_storage<Storage>().slots[offset + (offset >> gap_shift)].words;
    }
};

} // namespace um_detail_

#endif
