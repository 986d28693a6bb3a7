/* One tile's part in a radix pass, which moves each item of a row to its stable place by one digit.
 * The method is Adinets and Merrill's Onesweep:
 *
 * 1. Each warp numbers its items among those of its own that have the same digit.
 * 2. A thread for each digit adds up the warps' counts, and reports the sum to later tiles.
 * 3. The items go to shared memory in the order of their digits.
 * 4. Each digit's thread adds up the reports of the row's earlier tiles, back to one that reports a
 *    running total, and then reports its own running total.
 * 5. The items are written out, each digit's in one stretch.
 *
 * The first pass turns keys into ranks, and the last turns them back. */
#ifndef UMNEST_KERNELS_GPU_SORT_RADIX_CUH
#define UMNEST_KERNELS_GPU_SORT_RADIX_CUH

#include "gpu/sort_pages.cuh"

namespace umi_sort {

/* A report is 0 until it is made, and then one of these plus a count. */
constexpr unsigned OWN_COUNT = 1u << 30, RUNNING_TOTAL = 1u << 31;

/* Where a tile's items go: the one in slot s with digit d goes to of(d) + s. */
template <typename K>
struct Targets {
    typename K::Key *keys[DIGITS];
    int32_t *ids[K::IDS ? DIGITS : 1];

    __device__ void set(unsigned digit, Span<K> target) {
        keys[digit] = target.keys;
        if (K::IDS)
            ids[digit] = target.ids;
    }
    __device__ Span<K> of(unsigned digit) const {
        return Span<K>{keys[digit], K::IDS ? ids[digit] : nullptr}.in_global_memory();
    }
};

template <typename K>
struct PassMemory {
    typename K::Key keys[TILE<K>];
    int32_t ids[K::IDS ? TILE<K> : 2];
    Targets<K> targets;
    /* In a paged row, a digit's stretch may cross into the next page, from slot splits[digit] on.
     * Its targets there take the place of the counts, so that everything fits on Turing. */
    unsigned short splits[DIGITS];
    union {
        unsigned short counts[RADIX_WARPS][DIGITS]; /* and then each warp's first slot */
        Targets<K> next_page_targets;
    };

    __device__ Span<K> items() {
        return {keys, ids};
    }
};

/* A vote on each bit is quicker than __match_any_sync, which takes a turn for each value. */
__device__ __forceinline__ unsigned lanes_with(unsigned digit) {
    unsigned lanes = ALL_LANES;
#pragma unroll
    for (unsigned bit = 1; bit < DIGITS; bit *= 2) {
        unsigned agreeing;
        /* The lanes that have this bit as we do. Written with __ballot_sync, it takes twice the
         * instructions. */
        asm volatile("{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
                     "vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
                     : "=r"(agreeing)
                     : "r"(digit), "r"(bit));
        lanes &= agreeing;
    }
    return lanes;
}

/* Counts one item of each lane, and returns how many of the warp's came before with its digit. */
__device__ __forceinline__ unsigned count_in_warp(unsigned short *counts, unsigned digit) {
    const unsigned alike = lanes_with(digit);
    const unsigned before = counts[digit] + __popc(alike & lanes_below());
    __syncwarp();
    if (alike >> lane_id() == 1)
        counts[digit] = (unsigned short)(before + 1);
    __syncwarp();
    return before;
}

/* How many items with this thread's digit lie in the `earlier` tiles before the one that owns
 * `report`. Tiles start faster than a load returns, so several reports are read at once. */
__device__ __forceinline__ unsigned look_back(const volatile unsigned *report, unsigned earlier) {
    constexpr unsigned AT_ONCE = 2;
    unsigned sum = 0;
    for (;; report -= AT_ONCE * DIGITS, earlier -= AT_ONCE) {
        unsigned seen[AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++)
            seen[i] = i < earlier ? *(report - (i + 1) * DIGITS) : RUNNING_TOTAL;
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; i++) {
            while (!seen[i]) {
                __nanosleep(0);
                seen[i] = *(report - (i + 1) * DIGITS);
            }
            sum += seen[i] % OWN_COUNT;
            if (seen[i] & RUNNING_TOTAL)
                return sum;
        }
    }
}

template <typename K>
struct TilePass {
    using Key = typename K::Key;
    static constexpr unsigned ITEMS = TILE_ITEMS<K>, WARP_SLOTS = WARP * ITEMS;

    const Workspace<K> &space;
    const Plan &plan;
    PassMemory<K> &memory;
    const Order<Key> order;
    const unsigned task, place;

    /* Unless it is paged, a row is in the buffer after an odd number of passes. */
    __device__ Span<K> row_after(const Tile<K> &tile, unsigned passes) const {
        return passes % 2 ? space.buffer + tile.row.first_tile * TILE<K> : tile.row.home;
    }

    /* Slots past the tile's end get the highest rank, which puts them after every item. */
    __device__ __forceinline__ void load(const Tile<K> &tile, Item<K> (&items)[ITEMS]) const {
        const Pages<K> pages = {space, plan, tile.row.home};
        const unsigned first = threadIdx.x / WARP * WARP_SLOTS + lane_id();
        const Span<K> from = (plan.paged ? pages.frame(pages.table()[plan.first_tile + task])
                                         : row_after(tile, plan.passes_done) + tile.offset)
                                 .in_global_memory() +
                             first;
        const bool are_bits = plan.passes_done == 0;
        const Item<K> padding = {are_bits ? order.bits_of(~Key(0)) : ~Key(0), 0};
        const int left = (int)tile.count - (int)first;
#pragma unroll
        for (int i = 0; i < (int)ITEMS; i++)
            items[i] = i * WARP < left ? from.get(i * WARP) : padding;
        if (are_bits)
            for (Item<K> &item : items)
                item.key = order.rank_of(item.key);
    }

    /* Step 4, for a digit with `count` items from `slot` on. */
    __device__ __forceinline__ void find_target(unsigned digit, unsigned slot,
                                                unsigned count) const {
        const Tile<K> tile(space, plan, plan.first_tile + task);
        size_t position = plan.first_tile ? space.carried[plan.side * DIGITS + digit]
                                          : space.starts_of(tile.row.number, place)[digit];
        volatile unsigned *report = space.reports_of(plan.side, task) + digit;
        const unsigned before = look_back(report, task - tile.row.first_tile);
        *report = RUNNING_TOTAL + before + count;
        position += before;
        if (plan.paged && task == plan.step_tiles - 1)
            space.carried[(plan.side ^ 1) * DIGITS + digit] = position + count;
        if (!count)
            return;
        /* Rows that overlap can change after they were counted. */
        position = smaller(position, tile.row.length - count);
        if (!plan.paged) {
            memory.targets.set(digit,
                               row_after(tile, plan.passes_done + 1) + position + -(int)slot);
            return;
        }
        const Pages<K> pages = {space, plan, tile.row.home};
        const unsigned page = (unsigned)(position / TILE<K>), within = position % TILE<K>;
        const unsigned split = slot + (TILE<K> - within);
        memory.splits[digit] = (unsigned short)split;
        memory.targets.set(digit, pages.frame_to_write(page) + (int)(within - slot));
        if (split < slot + count)
            memory.next_page_targets.set(digit, pages.frame_to_write(page + 1) + -(int)split);
    }

    template <bool PAGED, bool AS_BITS>
    __device__ __forceinline__ void write(unsigned count) const {
        const auto write_slot = [&](unsigned slot) {
            const Item<K> item = memory.items().get(slot);
            const unsigned digit = digit_of(item.key, place);
            const Targets<K> &targets =
                PAGED && slot >= memory.splits[digit] ? memory.next_page_targets : memory.targets;
            targets.of(digit).put(slot, {AS_BITS ? order.bits_of(item.key) : item.key, item.id});
        };
        if (count == TILE<K>) {
#pragma unroll
            for (unsigned i = 0; i < ITEMS; i++)
                write_slot(threadIdx.x + i * RADIX_THREADS);
        } else {
#pragma unroll 2
            for (unsigned slot = threadIdx.x; slot < count; slot += RADIX_THREADS)
                write_slot(slot);
        }
    }

    __device__ __forceinline__ void run() const {
        const unsigned warp = um_detail_::warp_id(), digit = threadIdx.x;
        const unsigned number = plan.first_tile + task;
        if (digit < DIGITS)
            space.reports_of(plan.side ^ 1, task)[digit] = 0; /* for the next step */
        if (number >= plan.tiles)
            return;
        const Tile<K> tile(space, plan, number);
        if (plan.paged && threadIdx.x == 0)
            Pages<K>{space, plan, tile.row.home}.table(2)[number] = NO_FRAME;
        Item<K> items[ITEMS];
        load(tile, items);

        /* Step 1. */
        unsigned short *counts = memory.counts[warp];
        for (unsigned i = lane_id(); i < DIGITS; i += WARP)
            counts[i] = 0;
        __syncwarp();
        const unsigned busy_warps = (tile.count + WARP_SLOTS - 1) / WARP_SLOTS;
        unsigned before[ITEMS] = {};
        if (warp < busy_warps) {
#pragma unroll
            for (unsigned i = 0; i < ITEMS; i++)
                before[i] = count_in_warp(counts, digit_of(items[i].key, place));
        }
        __syncthreads();

        /* Step 2. The padding has the last digit, and is not reported. */
        unsigned count = 0;
        if (digit < DIGITS) {
            for (unsigned w = 0; w < RADIX_WARPS; w++)
                count += memory.counts[w][digit];
            count -= digit == DIGITS - 1 ? busy_warps * WARP_SLOTS - tile.count : 0;
            /* The report also tells later tiles that this frame is read. Its keys must be, to have
             * been counted, but its ids need the fence. */
            if (K::IDS && plan.paged)
                um_detail_::fence();
            *(volatile unsigned *)(space.reports_of(plan.side, task) + digit) = OWN_COUNT + count;
        }
        const unsigned slot = sum_below<DIGITS / WARP>(count);
        if (digit < DIGITS) {
            for (unsigned w = 0, next = slot; w < RADIX_WARPS; w++) {
                const unsigned of_warp = memory.counts[w][digit];
                memory.counts[w][digit] = (unsigned short)next;
                next += of_warp;
            }
        }
        __syncthreads();

        /* Steps 3 and 4. */
        if (warp < busy_warps) {
#pragma unroll
            for (unsigned i = 0; i < ITEMS; i++)
                before[i] += counts[digit_of(items[i].key, place)];
#pragma unroll
            for (unsigned i = 0; i < ITEMS; i++)
                memory.items().put(before[i], items[i]);
        }
        if (plan.paged)
            __syncthreads(); /* find_target may overwrite the counts */
        if (digit < DIGITS)
            find_target(digit, slot, count);
        __syncthreads();

        /* Step 5. */
        const bool is_last = plan.places >> place == 1;
        if (plan.paged)
            is_last ? write<true, true>(tile.count) : write<true, false>(tile.count);
        else
            is_last ? write<false, true>(tile.count) : write<false, false>(tile.count);
    }
};

} // namespace umi_sort

#endif
