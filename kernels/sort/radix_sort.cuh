/* The tasks of the radix sort that long_rows.cu runs: its state, the pages that let it work in
 * place, the counting of digits, and a pass over one tile. */
#ifndef UMNEST_KERNELS_SORT_RADIX_SORT_CUH
#define UMNEST_KERNELS_SORT_RADIX_SORT_CUH

#include "sort/steps.cuh"

namespace umi_sort {

/* The state of the sort of long rows: its scratch memory, and the batch of rows that it is at. */

constexpr unsigned DIGIT_BITS = 8, DIGITS = 1u << DIGIT_BITS;
constexpr unsigned RADIX_THREADS = 256, RADIX_WARPS = RADIX_THREADS / WARP;
constexpr unsigned BATCH_ROWS = RADIX_THREADS; /* one block gathers a batch, a thread to a row */

/* Larger tiles write longer stretches for each digit. These are the largest whose items fit a
 * thread's registers. */
template <typename K>
constexpr unsigned TILE_ITEMS = K::BYTES == 4 ? 24 : 128 / K::BYTES;
template <typename K>
constexpr unsigned TILE = RADIX_THREADS *TILE_ITEMS<K>;
template <typename K>
constexpr unsigned PASSES = 8 * sizeof(typename K::Key) / DIGIT_BITS;

template <typename Key>
__device__ __forceinline__ unsigned digit_of(Key rank, unsigned place) {
    return (unsigned)(rank >> place * DIGIT_BITS) % DIGITS;
}

enum class Stage : unsigned { GATHER, PREPARE, COUNT, SCAN, PASS, RETURN_PAGES };

struct Plan {
    Stage stage;
    size_t next_candidate;
    unsigned rows, tiles; /* of the batch */
    bool paged;           /* the batch is one row that is longer than the buffer */
    unsigned places;      /* a bit for each digit's place that has yet to be sorted by */
    unsigned passes_done;
    /* A pass over a paged row takes several steps, each of `step_tiles` from `first_tile`. */
    unsigned first_tile, step_tiles;
    unsigned side; /* which half of `reports` and `carried` this step reads */
};

template <typename K>
struct BatchRow {
    Span<K> home;
    size_t length;
    unsigned number, first_tile; /* both within the batch */
};

/* What tasks gather with atomics, for the planner or for each other. */
struct Tallies {
    unsigned varying_places;
    unsigned pages_taken;
};

template <typename K>
struct Workspace {
    unsigned buffer_tiles;
    unsigned step_tiles; /* the most in one step */
    Span<K> buffer;
    Step<Plan> *announcement;
    Tallies *tallies;
    BatchRow<K> *rows;
    BatchRow<K> *row_of_tile; /* copies, which spare each tile a dependent load */
    bool *out_of_order;       /* [row] */
    Counter *starts;          /* [row][place][digit]: the digit's count, and then where it starts */
    Counter *carried;         /* [side][digit]: where it continues, in a pass of several steps */
    unsigned *reports;        /* [side][tile][digit]: see TilePass */

    __device__ Counter *starts_of(unsigned row, unsigned place) const {
        return starts + (row * PASSES<K> + place) * DIGITS;
    }
    __device__ unsigned *reports_of(unsigned side, unsigned tile) const {
        return reports + (side * step_tiles + tile) * DIGITS;
    }
};

/* One tile of a batch. */
template <typename K>
struct Tile {
    BatchRow<K> row;
    size_t offset; /* in the row */
    unsigned count;

    __device__ Tile(const Workspace<K> &space, const Plan &plan, unsigned number)
        : row(plan.paged ? space.rows[0] : space.row_of_tile[number]),
          offset((size_t)(number - row.first_tile) * TILE<K>),
          count((unsigned)smaller<size_t>(TILE<K>, row.length - offset)) {}
};

/* The sum of the amounts of the threads below this one, among the first WARPS warps. Every thread
 * of the block calls it, with a barrier between two calls. */
template <unsigned WARPS>
__device__ __forceinline__ unsigned sum_below(unsigned amount) {
    __shared__ unsigned totals[WARPS];
    const unsigned warp = threadIdx.x / WARP;
    unsigned sum = 0;
    if (warp < WARPS) {
        sum = running_total(amount);
        if (lane_id() == WARP - 1)
            totals[warp] = sum;
    }
    __syncthreads();
    if (warp < WARPS)
        for (unsigned below = 0; below < WARPS - 1; below++)
            sum += below < warp ? totals[below] : 0;
    return sum - amount;
}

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

/* The tables are used in turn: a pass reads one and fills the next, clears the one after that, and
 * finds its free frames at the end of the one before. They lie at the end of the buffer's keys, or
 * by turns at that of its ids if those are as wide. */
constexpr unsigned PAGE_TABLES = 4;
constexpr unsigned NO_FRAME = ~0u, FRAME_COMING = ~1u;
constexpr unsigned FEWEST_FREE_FRAMES = 2 * DIGITS;

template <typename K>
constexpr unsigned TABLE_HOMES = K::IDS && sizeof(typename K::Key) == sizeof(int32_t) ? 2 : 1;

/* How many tiles of the buffer hold tables, or the last page. */
template <typename K>
__host__ __device__ constexpr size_t tiles_for_paging(size_t pages) {
    return parts_of(pages * PAGE_TABLES / TABLE_HOMES<K> * sizeof(unsigned),
                    TILE<K> * sizeof(typename K::Key)) +
           1;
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

    __device__ unsigned free_frames() const {
        return space.buffer_tiles - (unsigned)tiles_for_paging<K>(plan.tiles);
    }
    /* The current table, or with `later` that of so many passes on. */
    __device__ unsigned *table(unsigned later = 0) const {
        const unsigned number = (plan.passes_done + later) % PAGE_TABLES;
        const Span<K> end = space.buffer + space.buffer_tiles * TILE<K>;
        return (number % TABLE_HOMES<K> ? (unsigned *)end.ids : (unsigned *)end.keys) -
               (1 + number / TABLE_HOMES<K>)*plan.tiles;
    }
    __device__ unsigned *free_list() const {
        return table(PAGE_TABLES - 1) + (plan.tiles - free_frames());
    }
    __device__ Span<K> frame(unsigned number) const {
        const bool in_row = number < plan.tiles;
        return ((in_row ? home : space.buffer) +
                (size_t)(in_row ? number : number - plan.tiles) * TILE<K>)
            .in_global_memory();
    }

    /* A block sets up one page before the first pass. */
    __device__ __forceinline__ void begin(unsigned page, unsigned items) const {
        const bool is_last = page == plan.tiles - 1;
        const unsigned first_frame = is_last ? plan.tiles + free_frames() : page;
        if (threadIdx.x == 0) {
            table()[page] = first_frame;
            table(1)[page] = NO_FRAME;
            if (page < free_frames())
                free_list()[page] = plan.tiles + page;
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
            const unsigned next = from < plan.tiles ? table()[from] : stop;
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
        while (at > page && at < plan.tiles)
            at = table()[at];
        return at == page;
    }

    /* Returning the pages is a task for each empty frame, and one for each few possible leaders. */
    __device__ unsigned tasks_to_return() const {
        return free_frames() + 1 + (unsigned)parts_of(plan.tiles, WARP);
    }
    __device__ __forceinline__ void do_return(unsigned task, size_t length) const {
        const unsigned last = plan.tiles - 1;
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

/* Before the radix passes, one read of a batch counts each row's digits in every place, and the
 * counts become the positions at which each digit starts in the row. The same read finds the rows
 * that are in order already, which the passes leave alone. */

/* A task counts several tiles, to add to the row's counts less often, if that idles no block. */
__device__ inline unsigned tiles_per_count(const Plan &plan) {
    constexpr unsigned MOST = 16, TASKS_PER_BLOCK = 3;
    return min(plan.tiles / (TASKS_PER_BLOCK * gridDim.x) + 1, MOST);
}

/* `counts` is shared memory for every place's digits. This also readies each tile for the passes.
 */
template <typename K>
__device__ __forceinline__ void count_digits(const Job &job, const Workspace<K> &space,
                                             const Plan &plan, unsigned task, unsigned *counts) {
    using Key = typename K::Key;
    const Order<K> order(job.code);
    for (unsigned i = threadIdx.x; i < PASSES<K> * DIGITS; i += RADIX_THREADS)
        counts[i] = 0;
    __syncthreads();
    const unsigned first = task * tiles_per_count(plan);
    const unsigned end = min(first + tiles_per_count(plan), plan.tiles);
    bool row_falls = false;
    for (unsigned number = first; number < end; number++) {
        const Tile<K> tile(space, plan, number);
        const Key *from = in_global_memory(tile.row.home.keys) + tile.offset + threadIdx.x;
        const int left = (int)tile.count - (int)threadIdx.x;
        Key keys[TILE_ITEMS<K>];
#pragma unroll
        for (int i = 0; i < (int)TILE_ITEMS<K>; i++)
            keys[i] = i * (int)RADIX_THREADS < left ? from[i * RADIX_THREADS] : 0;
        /* One pair of neighbours for each thread is enough to tell of most tiles. */
        const int with_next = left - (tile.offset + tile.count == tile.row.length);
        const auto falls = [&](int i) {
            return i * (int)RADIX_THREADS < with_next &&
                   order.rank_of(from[i * RADIX_THREADS + 1]) < order.rank_of(keys[i]);
        };
        bool out_of_order = __any_sync(ALL_LANES, falls(0));
        if (!out_of_order) {
#pragma unroll
            for (int i = 1; i < (int)TILE_ITEMS<K>; i++)
                out_of_order |= falls(i);
        }
        row_falls |= out_of_order;
#pragma unroll
        for (int i = 0; i < (int)TILE_ITEMS<K>; i++) {
            const Key rank = order.rank_of(keys[i]);
            if (i * (int)RADIX_THREADS < left)
                for (unsigned place = 0; place < PASSES<K>; place++)
                    atomicAdd(&counts[place * DIGITS + digit_of(rank, place)], 1u);
        }
        if (number < space.step_tiles && threadIdx.x < DIGITS)
            space.reports_of(0, number)[threadIdx.x] = 0;
        if (plan.paged)
            Pages<K>{space, plan, tile.row.home}.begin(number, tile.count);
        if (number + 1 < end && tile.offset + tile.count < tile.row.length)
            continue;
        if (__syncthreads_or(row_falls) && threadIdx.x == 0)
            space.out_of_order[tile.row.number] = true;
        row_falls = false;
        for (unsigned i = threadIdx.x; i < PASSES<K> * DIGITS; i += RADIX_THREADS) {
            if (counts[i])
                atomicAdd(space.starts_of(tile.row.number, 0) + i, (Counter)counts[i]);
            counts[i] = 0;
        }
        __syncthreads();
    }
}

/* A warp takes each place of one row, and also notes whether the row's digits differ there. The
 * tiles of a row that is in order are told that it is empty. */
template <typename K>
__device__ __forceinline__ void find_starts(const Workspace<K> &space, const Plan &plan,
                                            unsigned row) {
    static_assert(PASSES<K> <= RADIX_WARPS);
    constexpr unsigned PER_LANE = DIGITS / WARP;
    const unsigned place = threadIdx.x / WARP;
    const size_t length = space.rows[row].length;
    if (!space.out_of_order[row]) {
        for (size_t i = threadIdx.x; !plan.paged && i < parts_of(length, TILE<K>);
             i += RADIX_THREADS)
            space.row_of_tile[space.rows[row].first_tile + i].length = 0;
        return;
    }
    if (place >= PASSES<K>)
        return;
    Counter *own = space.starts_of(row, place) + lane_id() * PER_LANE, counts[PER_LANE], sum = 0;
    bool varies = false;
    for (unsigned i = 0; i < PER_LANE; i++) {
        sum += counts[i] = own[i];
        varies |= counts[i] && counts[i] != length;
    }
    sum = running_total(sum);
    for (unsigned i = PER_LANE; i-- > 0;)
        own[i] = sum -= counts[i];
    if (__any_sync(ALL_LANES, varies) && lane_id() == 0)
        atomicOr(&space.tallies->varying_places, 1u << place);
}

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

/* Counts one item of each lane, and returns how many of the warp's came before with its digit. The
 * lanes with a digit find each other by votes, or else through `marks` in shared memory, which has
 * a zero for each digit, and keeps it. */
__device__ __forceinline__ unsigned count_in_warp(unsigned short *counts, unsigned *marks,
                                                  unsigned digit, bool votes) {
    if (!votes) {
        atomicOr(&marks[digit], 1u << lane_id());
        __syncwarp();
    }
    const unsigned alike = votes ? lanes_with(digit) : marks[digit];
    const unsigned before = counts[digit] + __popc(alike & lanes_below());
    __syncwarp();
    if (alike >> lane_id() == 1) {
        counts[digit] = (unsigned short)(before + 1);
        if (!votes)
            marks[digit] = 0;
    }
    __syncwarp();
    return before;
}

/* The same, but the lanes come in any order. */
__device__ __forceinline__ unsigned count_unstably(unsigned short *counts, unsigned digit) {
    const unsigned shift = digit % 2 * 16;
    return (unsigned short)(atomicAdd((unsigned *)counts + digit / 2, 1u << shift) >> shift);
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
    const Order<K> order;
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
            items[i] = i * (int)WARP < left ? from.get(i * (int)WARP) : padding;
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
        const unsigned warp = warp_id(), digit = threadIdx.x;
        const unsigned number = plan.first_tile + task;
        if (digit < DIGITS)
            space.reports_of(plan.side ^ 1, task)[digit] = 0; /* for the next step */
        if (number >= plan.tiles)
            return;
        const Tile<K> tile(space, plan, number);
        if (!tile.row.length)
            return;
        if (plan.paged && threadIdx.x == 0)
            Pages<K>{space, plan, tile.row.home}.table(2)[number] = NO_FRAME;
        Item<K> items[ITEMS];
        load(tile, items);

        /* Step 1. */
        unsigned short *counts = memory.counts[warp];
        unsigned *marks = (unsigned *)memory.keys + warp * DIGITS;
        for (unsigned i = lane_id(); i < DIGITS; i += WARP)
            marks[i] = counts[i] = 0;
        __syncwarp();
        const unsigned busy_warps = (tile.count + WARP_SLOTS - 1) / WARP_SLOTS;
        unsigned before[ITEMS] = {};
        if (!K::IDS && plan.passes_done == 0 && tile.count == TILE<K>) {
            /* No id, earlier pass or padding has an order to keep. */
#pragma unroll
            for (unsigned i = 0; i < ITEMS; i++)
                before[i] = count_unstably(counts, digit_of(items[i].key, place));
        } else if (warp < busy_warps) {
            /* Votes and marks keep different units busy, so they take turns. */
#pragma unroll
            for (unsigned i = 0; i < ITEMS; i++)
                before[i] = count_in_warp(counts, marks, digit_of(items[i].key, place), i % 2 == 0);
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
                fence();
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
