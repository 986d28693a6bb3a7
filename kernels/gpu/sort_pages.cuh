/* Lets a radix pass work in place, on a row that is longer than the buffer.
 *
 * The row and the buffer are cut into frames of one tile each. The row's contents, as they stand
 * between passes, are cut likewise into pages, and a table says which frame holds each page. A pass
 * reads the pages in order, and gives a frame to each page of its result when it first writes
 * there: at first the free frames, and then those of the pages that it has read. At most two pages
 * for each digit are partly written at any time, so that many free frames are enough never to wait
 * for one. After the last pass, each page moves to its own frame of the row.
 *
 * Frames are numbered from the row's first, and on through the buffer. The row's last frame may be
 * short, so its page begins as a copy in the buffer, and it stays empty until the end. */
#ifndef UMNEST_KERNELS_GPU_SORT_PAGES_CUH
#define UMNEST_KERNELS_GPU_SORT_PAGES_CUH

#include "gpu/sort_batch.cuh"

namespace umi_sort {

/* The tables are used in turn: a pass reads one and fills the next, clears the one after that, and
 * finds its free frames at the end of the one before. They lie at the end of the buffer's keys. */
constexpr unsigned PAGE_TABLES = 4;
constexpr unsigned NO_FRAME = ~0u, FRAME_COMING = ~1u;
constexpr unsigned FEWEST_FREE_FRAMES = 2 * DIGITS;

/* How many tiles of the buffer hold tables, or the last page. */
template <typename K>
__host__ __device__ size_t tiles_for_paging(size_t pages) {
    return parts_of(pages * PAGE_TABLES * sizeof(unsigned), TILE<K> * sizeof(typename K::Key)) + 1;
}

/* A thread's part of a page. Each thread has the same slots in every page, so that moving pages
 * from frame to frame needs no barrier. */
template <typename K>
struct PagePart {
    Item<K> items[TILE_ITEMS<K>];

    __device__ __forceinline__ PagePart(Span<K> frame, unsigned count) {
#pragma unroll
        for (unsigned i = 0, slot = threadIdx.x; i < TILE_ITEMS<K>; i++, slot += RADIX_THREADS)
            items[i] = slot < count ? frame.get(slot) : Item<K>{};
    }
    __device__ __forceinline__ void put(Span<K> frame, unsigned count) const {
#pragma unroll
        for (unsigned i = 0, slot = threadIdx.x; i < TILE_ITEMS<K>; i++, slot += RADIX_THREADS)
            if (slot < count)
                frame.put(slot, items[i]);
    }
};

template <typename K>
struct Pages {
    const Workspace<K> &space;
    const Plan &plan;
    Span<K> home;

    __device__ unsigned count() const {
        return plan.tiles;
    }
    __device__ unsigned free_frames() const {
        return space.buffer_tiles - (unsigned)tiles_for_paging<K>(count());
    }
    /* The current table, or with `later` that of so many passes on. */
    __device__ unsigned *table(unsigned later = 0) const {
        unsigned *end = (unsigned *)(space.buffer.keys + space.buffer_tiles * TILE<K>);
        return end - (1 + (plan.passes_done + later) % PAGE_TABLES) * count();
    }
    __device__ unsigned *free_list() const {
        return table(PAGE_TABLES - 1) + (count() - free_frames());
    }
    __device__ Span<K> frame(unsigned number) const {
        const bool in_row = number < count();
        return ((in_row ? home : space.buffer) +
                (size_t)(in_row ? number : number - count()) * TILE<K>)
            .in_global_memory();
    }

    /* A block sets up one page before the first pass. */
    __device__ __forceinline__ void begin(unsigned page, unsigned items) const {
        const bool is_last = page == count() - 1;
        const unsigned first_frame = is_last ? count() + free_frames() : page;
        if (threadIdx.x == 0) {
            table()[page] = first_frame;
            table(1)[page] = NO_FRAME;
            if (page < free_frames())
                free_list()[page] = count() + page;
        }
        if (is_last)
            PagePart<K>(frame(page), items).put(frame(first_frame), items);
    }

    /* The frame for a page of this pass's result. All tiles up to the caller's must be read. */
    __device__ __forceinline__ Span<K> frame_to_write(unsigned page) const {
        unsigned *entry = table(1) + page;
        unsigned number = *(volatile unsigned *)entry;
        if (number == NO_FRAME && atomicCAS(entry, NO_FRAME, FRAME_COMING) == NO_FRAME) {
            const unsigned taken = atomicAdd(&space.tallies->pages_taken, 1u);
            number = taken < free_frames() ? free_list()[taken] : table()[taken - free_frames()];
            *(volatile unsigned *)entry = number;
        }
        while (number >= FRAME_COMING) {
            __nanosleep(0);
            number = *(volatile unsigned *)entry;
        }
        return frame(number);
    }

    /* Fills an empty frame of the row with its page. That empties another frame, and so on, until
     * the page comes from the buffer, or is the one in frame `stop`. Returns the last frame filled,
     * or the one that waits for what was in `stop`. */
    __device__ __forceinline__ unsigned fill_from(unsigned empty, unsigned items,
                                                  unsigned stop = NO_FRAME) const {
        for (unsigned from = table()[empty]; from != stop; items = TILE<K>) {
            const unsigned next = from < count() ? table()[from] : stop;
            PagePart<K>(frame(from), items).put(frame(empty), items);
            empty = from;
            from = next;
        }
        return empty;
    }

    /* Pages that no such chain reaches have swapped frames in a cycle. Its lowest page leads it. */
    __device__ bool leads_cycle(unsigned page) const {
        unsigned at = table()[page];
        if (at == page)
            return false;
        while (at > page && at < count())
            at = table()[at];
        return at == page;
    }

    /* Returning the pages is a task for each empty frame, and one for each few possible leaders. */
    __device__ unsigned tasks_to_return() const {
        return free_frames() + 1 + (unsigned)parts_of(count(), WARP);
    }
    __device__ __forceinline__ void do_return(unsigned task, size_t length) const {
        const unsigned last = count() - 1;
        if (task <= free_frames()) {
            const unsigned empty = task == 0 ? last : free_list()[task - 1];
            if (empty <= last)
                fill_from(empty,
                          (unsigned)smaller<size_t>(TILE<K>, length - (size_t)empty * TILE<K>));
            return;
        }
        const unsigned first = (task - free_frames() - 1) * WARP, page = first + lane_id();
        for (unsigned leaders = __ballot_sync(ALL_LANES, page < last && leads_cycle(page)); leaders;
             leaders &= leaders - 1) {
            const unsigned leader = first + __ffs(leaders) - 1;
            const PagePart<K> held(frame(leader), TILE<K>);
            held.put(frame(fill_from(leader, TILE<K>, leader)), TILE<K>);
        }
    }
};

} // namespace umi_sort

#endif
