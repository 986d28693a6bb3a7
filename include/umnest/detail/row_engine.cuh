/* The one kernel behind every operation on rows. Nothing here is public.
 *
 * The host never learns the rows' lengths, so the device balances the work itself, in one launch.
 * A warp takes a group of up to 128 consecutive rows, and first reads where they lie. Then:
 *
 * - If all are tiny, each lane does its own, with nothing to arrange.
 * - Long rows go into a queue that the whole device shares.
 * - The warp does the rest in batches of 32 rows, either with a team of lanes for each row
 *   or with the rows lined up as one array (row_teams.cuh). Teams skip the empty rows first. */
#ifndef UMNEST_DETAIL_ROW_ENGINE_CUH
#define UMNEST_DETAIL_ROW_ENGINE_CUH

#include <umnest/detail/row_teams.cuh>

#include <cuda_pipeline_primitives.h>

namespace um_detail_ {

/* The queue through which the whole device shares long rows.
 *
 * A warp that finds a long row among its own puts the row's pieces in the queue. The last blocks of
 * the grid are helpers: they wait until every other block has done that, and then take pieces until
 * none is left. The first helper leads: it watches the other blocks, and tells the helpers.
 *
 * GPUs start blocks in order, but CUDA does not promise it, and helpers that came first could fill
 * the device. So helpers that wait long for blocks that have not started abandon their shard and
 * end, and the leader does their work. Only that one block may ever wait for one that has not
 * started. Drawing each block's number from a counter would delay all by an atomic operation.
 *
 * With few rows the queue is only implied: each helper works out what it would hold, at once. */

/* A test defines this, to play a GPU that starts blocks in another order. */
#ifndef UM_BLOCK_NUMBER_
#define UM_BLOCK_NUMBER_ blockIdx.x
#endif

constexpr unsigned long long ONE_STARTED = 1ull << 32;
constexpr unsigned ABANDONED = UINT32_MAX;

__device__ __forceinline__ void add_progress(const um_row_plan_ &plan, unsigned long long amount) {
    atomicAdd(&plan.counters->shards[UM_BLOCK_NUMBER_ % UM_COUNTER_SHARDS_].progress, amount);
}

__device__ inline bool has_written_queue(const um_row_plan_ &plan) {
    return plan.helper_warps && !plan.queue_is_implied;
}

/* Each lane brings a row and its count of pieces, or 0. False if its row found no room. */
__device__ __forceinline__ bool enqueue(const um_row_plan_ &plan, size_t first_row,
                                        unsigned pieces) {
    const unsigned through = running_total(pieces);
    const unsigned total = __shfl_sync(ALL_LANES, through, WARP - 1);
    unsigned long long base = lane_id() == 0 ? atomicAdd(&plan.counters->entries, total) : 0;
    base = __shfl_sync(ALL_LANES, base, 0);
    const bool fits = base + through <= plan.capacity;
    for (unsigned waiting = __ballot_sync(ALL_LANES, pieces); waiting; waiting &= waiting - 1) {
        const unsigned owner = __ffs(waiting) - 1, count = __shfl_sync(ALL_LANES, pieces, owner);
        const size_t first = base + __shfl_sync(ALL_LANES, through, owner) - count;
        const bool it_fits = __shfl_sync(ALL_LANES, fits, owner);
        for (unsigned piece = lane_id(); piece < count && first + piece < plan.capacity;
             piece += WARP)
            plan.pieces[first + piece] = {first_row + owner,
                                          it_fits ? piece : (unsigned)UM_MOST_PIECES_, 0};
    }
    fence();
    return fits;
}

/* Tells the helpers when a block has queued all its long rows, with no warp waiting for another.
 * Every thread of a block that owns rows makes one of these, and calls `announce` once. */
class Planning {
    unsigned *planned_warps;

  public:
    __device__ __forceinline__ Planning() {
        __shared__ unsigned count;
        planned_warps = &count;
        if (threadIdx.x == 0)
            count = 0;
        __syncthreads();
    }
    __device__ __forceinline__ void announce(const um_row_plan_ &plan) const {
        __syncwarp();
        if (has_written_queue(plan) && lane_id() == 0 &&
            atomicAdd(planned_warps, 1) + 1 == ROW_THREADS / WARP)
            add_progress(plan, 1);
    }
};

/* Combines the results of `count` entries, `step` apart, in the order that run_long_row does. */
template <typename Op>
__device__ __forceinline__ typename Op::Value
join_entries(const Op &op, const um_row_plan_ &plan, size_t first, unsigned step, unsigned count) {
    const auto *partials = (const Words<typename Op::Value> *)plan.partials + first;
    typename Op::Value held = op.blank();
    for (unsigned piece = lane_id(); piece < count;) {
        /* The loads come first, with no test between them, so that they are under way together. */
        constexpr unsigned LANE_BYTES = 64; /* held in 16 registers */
        constexpr unsigned LOADS = Op::KIND == Kind::REDUCE && sizeof *partials <= LANE_BYTES
                                       ? LANE_BYTES / sizeof *partials
                                       : 1;
        Words<typename Op::Value> loaded[LOADS];
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++)
            for (unsigned i = 0; i < partials->COUNT; i++) /* past the multiprocessor's own cache */
                loaded[k].at[i] = __ldcg(&partials[min(piece + k * WARP, count - 1) * step].at[i]);
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++, piece += WARP)
            if (piece < count)
                held =
                    piece < WARP ? loaded[k].value(held) : op.combine(held, loaded[k].value(held));
    }
    return join_pieces(op, held, count);
}

/* Stores an entry's result, and then raises a counter. Returns what that held before. */
template <typename Value>
__device__ __forceinline__ unsigned publish(const um_row_plan_ &plan, size_t entry,
                                            const Value &result, unsigned *counter) {
    unsigned before = 0;
    if (lane_id() == 0) {
        ((Words<Value> *)plan.partials)[entry] = Words<Value>::of(result);
        fence();
        before = atomicAdd(counter, 1);
    }
    return __shfl_sync(ALL_LANES, before, 0);
}

/* Waits until some entries of a scan are published, and combines them. */
template <typename Op>
__device__ __forceinline__ typename Op::Value
await_entries(const Op &op, const um_row_plan_ &plan, size_t first, unsigned step, unsigned count) {
    for (unsigned i = lane_id(); i < count; i += WARP)
        while (*(const volatile unsigned *)&plan.pieces[first + i * step].done != 1)
            rest();
    if (lane_id() < count)
        reader_fence();
    return join_entries(op, plan, first, step, count);
}

/* The result of the pieces before this one in a scan, in the order that run_long_row reaches it.
 * A piece first publishes its own result, which frees the later ones at once, at the price of being
 * read twice. The last of each stretch publishes the whole stretch's instead. */
template <typename Op, typename T>
__device__ __forceinline__ typename Op::Value find_carry(const Op &op, const um_row_plan_ &plan,
                                                         size_t entry, const Share<T> &share,
                                                         unsigned piece, bool is_last) {
    const unsigned place = piece % STRETCH;
    const typename Op::Value own = is_last ? op.blank() : op.total(share);
    if (!is_last && place < STRETCH - 1)
        publish(plan, entry, own, &plan.pieces[entry].done);
    const typename Op::Value near = await_entries(op, plan, entry - place, 1, place);
    if (!is_last && place == STRETCH - 1)
        publish(plan, entry, op.combine(near, own), &plan.pieces[entry].done);
    return op.combine(
        await_entries(op, plan, entry - piece + STRETCH - 1, STRETCH, piece / STRETCH), near);
}

/* Lane l gets where the pieces of row l end in an implied queue. */
template <typename Op>
__device__ __forceinline__ unsigned implied_ends(const um_row_plan_ &plan) {
    const Rows<typename Op::Element> rows = {plan.rows};
    const size_t length = lane_id() < plan.rows.count ? rows[lane_id()].length : 0;
    return running_total(length > plan.longest_kept ? count_pieces<Op>(length) : 0);
}

template <typename Op>
__device__ __forceinline__ um_piece_ piece_at(const um_row_plan_ &plan, unsigned entry) {
    if (plan.queue_is_implied) {
        const unsigned end = implied_ends<Op>(plan);
        const unsigned row = __popc(__ballot_sync(ALL_LANES, end <= entry));
        return {row, entry - (row ? of_lane(end, row - 1) : 0), 0};
    }
    const ulonglong2 both = __ldcg((const ulonglong2 *)(plan.pieces + entry)); /* in one load */
    return {of_lane(both.x, 0), of_lane((unsigned)both.y, 0), 0};
}

template <typename Op>
__device__ __forceinline__ void run_entry(const Op &op, const um_row_plan_ &plan, unsigned entry) {
    using T = typename Op::Element;
    const um_piece_ taken = piece_at<Op>(plan, entry);
    const size_t row = taken.row;
    const unsigned piece = taken.number;
    if (piece == UM_MOST_PIECES_)
        return;
    const Row<T> whole = Rows<T>{plan.rows}[row];
    if (whole.cut)
        um_raise_(plan.alarm);
    const Share<T> share = share_of_piece<Op>(row, whole, piece);
    const unsigned pieces = count_pieces<Op>(whole.length);
    const size_t first = entry - piece;
    typename Op::Value carry = op.blank();
    if constexpr (Op::KIND == Kind::SCAN)
        carry = find_carry(op, plan, entry, share, piece, piece + 1 == pieces);
    [[maybe_unused]] typename Op::Value result = op.run(share, carry);
    if constexpr (Op::KIND == Kind::REDUCE) {
        /* Whichever warp ends a row's last piece joins them all. */
        if (pieces > 1) {
            unsigned *done =
                plan.queue_is_implied ? &plan.counters->done[row] : &plan.pieces[first].done;
            if (publish(plan, entry, result, done) + 1 < pieces)
                return;
            if (lane_id() == 0)
                *done = 0;
            reader_fence();
            result = join_entries(op, plan, first, 1, pieces);
        }
        if (lane_id() == 0)
            op.finish(row, result);
    }
}

/* How many of the numbers below `count` belong to a shard. */
__device__ inline unsigned count_in_shard(unsigned count, unsigned shard) {
    return (count + UM_COUNTER_SHARDS_ - 1 - shard) / UM_COUNTER_SHARDS_;
}

/* What a helper block learns before it starts. */
struct Orders {
    unsigned entries;   /* of the queue; 0 for a block that has abandoned them */
    unsigned abandoned; /* a bit for each shard; only the leader knows of others than its own */
};

/* One warp waits for all blocks that own rows, and then tells every shard the queue's length. */
__device__ __forceinline__ Orders announce(const um_row_plan_ &plan, unsigned row_blocks,
                                           unsigned helper_blocks) {
    const unsigned number = lane_id() % UM_COUNTER_SHARDS_;
    um_counter_shard_ *shard = &plan.counters->shards[number];
    const unsigned long long complete =
        count_in_shard(row_blocks + 1, number) * ONE_STARTED + count_in_shard(row_blocks, number);
    while (*(const volatile unsigned long long *)&shard->progress != complete)
        rest();
    __syncwarp();
    fence();
    const unsigned entries = (unsigned)min((size_t)__ldcg(&plan.counters->entries), plan.capacity);
    const bool abandoned = lane_id() < min(helper_blocks, UM_COUNTER_SHARDS_) &&
                           atomicCAS(&shard->announcement, 0, entries + 1) == ABANDONED;
    /* The last to read an announcement clears it. An abandoned one has this reader too. */
    if (abandoned &&
        atomicAdd(&shard->informed_helpers, 1) == count_in_shard(helper_blocks, number))
        shard->announcement = shard->informed_helpers = 0;
    __syncwarp();
    shard->progress = 0;
    plan.counters->entries = 0;
    return {entries, __ballot_sync(ALL_LANES, abandoned)};
}

/* Whether the leader and all blocks that own rows have. */
__device__ __forceinline__ bool all_have_started(const um_row_plan_ &plan, unsigned row_blocks) {
    unsigned started = 0;
#pragma unroll 1
    for (const um_counter_shard_ &shard : plan.counters->shards)
        started += (unsigned)(*(const volatile unsigned long long *)&shard.progress / ONE_STARTED);
    return started > row_blocks;
}

/* One thread of any other helper waits for the leader's word, or for its shard to be abandoned. */
__device__ __forceinline__ Orders await_announcement(const um_row_plan_ &plan, unsigned row_blocks,
                                                     unsigned number) {
    constexpr unsigned PATIENCE = 4096; /* a millisecond or two */
    unsigned *announcement = &plan.counters->shards[number].announcement, heard;
    for (unsigned polls = 1; (heard = *(const volatile unsigned *)announcement) == 0; polls++) {
        if (polls % PATIENCE == 0 && !all_have_started(plan, row_blocks))
            atomicCAS(announcement, 0, ABANDONED);
        rest();
    }
    if (heard == ABANDONED)
        return {0, 1u << number};
    /* A fence empties the multiprocessor's cache, which the last rows' warps still use. */
    if (heard > 1)
        reader_fence();
    return {heard - 1, 0};
}

/* A scan waits for earlier pieces, so each of those must be held by a warp that runs, which tickets
 * ensure. Each warp that draws one draws on until it is too high, and the last clears the counter.
 */
__device__ __forceinline__ unsigned draw_ticket(const um_row_plan_ &plan, unsigned entries,
                                                unsigned helpers) {
    const unsigned ticket = lane_id() == 0 ? atomicAdd(&plan.counters->tickets, 1) : 0;
    if (lane_id() == 0 && ticket + 1 == entries + min(entries, helpers))
        plan.counters->tickets = 0;
    return of_lane(ticket, 0);
}

/* What a helper block does. The blocks before `row_blocks` own the rows. */
template <typename Op>
__device__ __forceinline__ void empty_queue(const Op &op, const um_row_plan_ &plan,
                                            unsigned row_blocks) {
    __shared__ Orders orders;
    const unsigned block = UM_BLOCK_NUMBER_ - row_blocks, blocks = gridDim.x - row_blocks;
    const unsigned helpers = blocks * (ROW_THREADS / WARP), number = block % UM_COUNTER_SHARDS_;
    if (warp_id() == 0 && (block == 0 || plan.queue_is_implied)) {
        const Orders given = plan.queue_is_implied
                                 ? Orders{of_lane(implied_ends<Op>(plan), WARP - 1), 0}
                                 : announce(plan, row_blocks, blocks);
        if (lane_id() == 0)
            orders = given;
    } else if (threadIdx.x == 0) {
        orders = await_announcement(plan, row_blocks, number);
    }
    __syncthreads();
    um_counter_shard_ *shard = &plan.counters->shards[number];
    const unsigned entries = orders.entries;
    const bool was_told = threadIdx.x == 0 && !plan.queue_is_implied;
    const unsigned informed = was_told ? atomicAdd(&shard->informed_helpers, 1) + 1 : 0;
    constexpr bool DRAWS = Op::KIND == Kind::SCAN;
    /* The leader goes on to play each block of the abandoned shards in turn. */
#pragma unroll 1
    for (unsigned played = block; played < blocks && (played == block || orders.abandoned);
         played = block == 0 ? played + 1 : blocks) {
        if (played != block && !(orders.abandoned >> played % UM_COUNTER_SHARDS_ & 1))
            continue;
        const unsigned own = played * (ROW_THREADS / WARP) + warp_id();
        for (unsigned entry = DRAWS && own < entries ? draw_ticket(plan, entries, helpers) : own;
             entry < entries; entry = DRAWS ? draw_ticket(plan, entries, helpers) : entry + helpers)
            run_entry(op, plan, entry);
    }
    if (informed == count_in_shard(blocks, number) + (orders.abandoned >> number & 1))
        shard->announcement = shard->informed_helpers = 0;
}

constexpr unsigned BATCHES = UM_MOST_BATCHES_, FULL_GROUP = BATCHES * WARP;

/* A batch of rows up to this size has too few bytes to keep the memory busy, so the warp asks for
 * its later batches ahead. Doing so for larger rows would overflow the cache. */
constexpr unsigned LARGEST_PREFETCHED_ROW = 32;

/* In batch b, lane l has row first + 32 * b + l. */
struct Group {
    size_t first;
    unsigned count;

    __device__ bool has(unsigned batch) const {
        return batch * WARP + lane_id() < count;
    }
    __device__ size_t row(unsigned batch) const {
        return first + lane_id() + batch * WARP;
    }
};

/* The elements of long rows that a warp does by itself in one batch, which delay it less than the
 * queue would. A block that starts early may take longer, since the device has other work. */
__device__ inline unsigned spare_work(const um_row_plan_ &plan) {
    const float started = __fdividef(UM_BLOCK_NUMBER_ * (ROW_THREADS / WARP), plan.row_warps);
    return plan.least_spare_work + (unsigned)((1 - started) * plan.early_spare_work);
}

/* Returns a bit for each batch in which this lane's row was queued. */
template <typename Op, typename T>
__device__ __forceinline__ unsigned queue_long_rows(const um_row_plan_ &plan, Rows<T> rows,
                                                    Group own) {
    unsigned queued = 0;
#pragma unroll 1
    for (unsigned batch = 0; batch * WARP < own.count; batch++) {
        const size_t length = own.has(batch) ? rows[own.row(batch)].length : 0;
        const bool is_long = length > plan.longest_kept;
        if (!__any_sync(ALL_LANES, is_long))
            continue;
        if (plan.queue_is_implied)
            return is_long;
        const size_t spare = spare_work(plan);
        const unsigned work = is_long ? (unsigned)min(length, spare + 1) : 0;
        if (of_lane(running_total(work), WARP - 1) <= spare)
            continue;
        if (enqueue(plan, own.first + batch * WARP, is_long ? count_pieces<Op>(length) : 0) &&
            is_long)
            queued |= 1u << batch;
    }
    return queued;
}

/* Each size of team makes a pass of its own, which waits for the memory. So with mixed lengths the
 * warp first asks for the start of the whole batch, supposing that its rows lie in order. */
template <typename Op, typename T>
__device__ __forceinline__ void prefetch_if_mixed(T *start, unsigned length) {
    if (!__any_sync(ALL_LANES, length > 2 * Op::PER_LANE) ||
        !__any_sync(ALL_LANES, length - 1 < Op::PER_LANE))
        return;
    const uintptr_t first = of_lane((uintptr_t)start, 0),
                    last = of_lane((uintptr_t)start, WARP - 1);
    const uintptr_t line = first + lane_id() * CACHE_LINE;
    if (first && line < last)
        prefetch((const void *)line);
}

/* Narrow teams ask for each line of the cache in several scraps, and the device's cache can answer
 * only so many requests. So the start of a batch of short rows that adjoin is first loaded into the
 * multiprocessor's cache in whole lines, by copies that nobody reads. More than 2 KiB, or 3 in a
 * large batch, would crowd out other warps' lines. Returns whether it has started any. */
template <typename T>
__device__ __forceinline__ bool preload_rows(T *start, unsigned length) {
    constexpr unsigned SECTOR = 32, TURNS = 3, LONGEST_ROW = 768;
    const uintptr_t end = (uintptr_t)(start + length);
    const uintptr_t first = of_lane((uintptr_t)start, 0), bytes = of_lane(end, WARP - 1) - first;
    if (bytes <= WARP * SECTOR || bytes > WARP * LONGEST_ROW ||
        __any_sync(ALL_LANES, of_lane_above((uintptr_t)start, 1) != end && lane_id() < WARP - 1))
        return false;
#pragma unroll
    for (unsigned turn = 0, sector = lane_id(); turn < TURNS; turn++, sector += WARP)
        if (sector * SECTOR < (turn + 1 < TURNS ? bytes : bytes / 2))
            __pipeline_memcpy_async(&warp_storage<unsigned[TURNS * WARP]>()[sector],
                                    (const unsigned *)(first + sector * SECTOR), sizeof(unsigned));
    __pipeline_commit();
    return true;
}

/* The rows of a group that are not empty, as offsets from its first. */
using Filled = unsigned char[FULL_GROUP];

/* If `listed`, the group's count is that of its Filled rows. */
template <typename Op, typename T>
__device__ __forceinline__ void run_kept_rows(const Op &op, const um_row_plan_ &plan, Rows<T> rows,
                                              Group own, unsigned queued, bool listed) {
#pragma unroll 1
    for (unsigned batch = 0; batch * WARP < own.count; batch++) {
        /* Reading the row again, from the cache, is cheaper than the registers to keep it. */
        const bool kept = own.has(batch) && !(queued >> batch & 1);
        const unsigned place = batch * WARP + lane_id();
        const unsigned offset = listed && kept ? warp_storage<Filled>()[place] : place;
        const Row<T> row = kept ? rows[own.first + offset] : Row<T>{};
        if (row.cut)
            um_raise_(plan.alarm);
        if (kept && row.length == 0)
            op.finish_empty(own.first + offset);
        unsigned long_rows = __ballot_sync(ALL_LANES, row.length > Op::PIECE);
        const unsigned length = row.length > Op::PIECE ? 0 : (unsigned)row.length;
        bool is_preloading = false;
        if constexpr (Op::LINED_UP == 0) {
            prefetch_if_mixed<Op>(row.start, length);
            if constexpr (Op::KIND == Kind::REDUCE && COMPILED_ARCH >= 800 &&
                          alignof(T) >= sizeof(unsigned))
                is_preloading = preload_rows(row.start, length);
        } else {
            if (__any_sync(ALL_LANES, length - 1 < Op::LINED_UP))
                op.run_lineup(own.first + batch * WARP, row.start,
                              length > Op::LINED_UP ? 0 : length);
        }
        if constexpr (Op::LINED_UP < Op::PIECE) {
            if (__any_sync(ALL_LANES, length > Op::LINED_UP))
                run_teams(op, own.first, offset, row.start, length > Op::LINED_UP ? length : 0);
        }
        if (is_preloading)
            __pipeline_wait_prior(0);
        for (; long_rows; long_rows &= long_rows - 1) {
            const size_t long_row = own.first + of_lane(offset, __ffs(long_rows) - 1);
            run_long_row(op, long_row, rows[long_row]);
        }
    }
}

/* This lane's rows of a full group. Lengths stop at 2^32 - 1, since a GPU's integers are so wide.
 * A row that is cut counts as that long, which sends its group the way that raises the alarm. */
template <typename T>
struct Survey {
    T *starts[BATCHES];
    unsigned lengths[BATCHES], longest = 0;

    __device__ __forceinline__ Survey(Rows<T> rows, Group own) {
        rows.with_finder([&](auto find) {
#pragma unroll
            for (unsigned batch = 0; batch < BATCHES; batch++) {
                const Row<T> row = find(own.row(batch));
                starts[batch] = row.start;
                lengths[batch] = row.cut || row.length >> 32 ? UINT32_MAX : (unsigned)row.length;
            }
        });
        for (unsigned length : lengths)
            longest = max(longest, length);
    }

    /* Of rows that adjoin, only the first to start in a cache line asks for that line. */
    __device__ __forceinline__ void prefetch_later_batches() const {
#pragma unroll
        for (unsigned batch = 1; batch < BATCHES; batch++) {
            const size_t bytes = lengths[batch] * sizeof(T);
            const unsigned into_line = (unsigned)(uintptr_t)starts[batch] % CACHE_LINE;
            if (bytes && bytes <= LARGEST_PREFETCHED_ROW && (lane_id() == 0 || into_line < bytes))
                prefetch(starts[batch]);
        }
    }
};

/* Where the tiny rows of a group lie, if each begins at the end of the one before. */
template <typename T>
struct Adjoining {
    T *start;
    unsigned begins[BATCHES], total = 0;
    bool holds = true; /* for this lane's rows */

    __device__ __forceinline__ explicit Adjoining(const Survey<T> &mine)
        : start(of_lane(mine.starts[0], 0)) {
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            begins[batch] = (unsigned)(mine.starts[batch] - start);
            const unsigned end = begins[batch] + mine.lengths[batch];
            const unsigned end_before = __shfl_up_sync(ALL_LANES, end, 1);
            holds &= begins[batch] == (lane_id() ? end_before : total) &&
                     mine.starts[batch] == start + begins[batch];
            total = of_lane(end, WARP - 1);
        }
    }
};

/* Finishes the empty rows, and lists the others as Filled. Returns their number. */
template <typename Op, typename T>
__device__ __forceinline__ unsigned skip_empty_rows(const Op &op, const Survey<T> &mine,
                                                    Group own) {
    unsigned count = 0;
    __syncwarp();
#pragma unroll
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        const unsigned filled = __ballot_sync(ALL_LANES, mine.lengths[batch]);
        if (mine.lengths[batch])
            warp_storage<Filled>()[count + __popc(filled & lanes_below())] =
                (unsigned char)(batch * WARP + lane_id());
        else
            op.finish_empty(own.row(batch));
        count += __popc(filled);
    }
    __syncwarp();
    return count;
}

/* Each lane does a row from every batch, all at once, from left to right, with the operation's
 * add_tiny(so_far, row, index, element). It must reach the same result by its other ways. */
template <unsigned LONGEST, typename Op, typename T>
__device__ __forceinline__ void run_tiny_rows(const Op &op, const Survey<T> &mine, Group own) {
    typename Op::Value results[BATCHES] = {op.blank(), op.blank(), op.blank(), op.blank()};
    constexpr int UNROLLED = Op::KIND == Kind::VISIT ? 1 : LONGEST;
#pragma unroll UNROLLED
    for (unsigned index = 0; index < LONGEST; index++) {
        if (index > 0 && !__any_sync(ALL_LANES, index < mine.longest))
            break;
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++)
            if (index < mine.lengths[batch])
                results[batch] = op.add_tiny(results[batch], own.row(batch), index,
                                             in_global_memory(mine.starts[batch])[index]);
    }
#pragma unroll
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        if (mine.lengths[batch])
            op.finish(own.row(batch), results[batch]);
        else
            op.finish_empty(own.row(batch));
    }
}

/* Calls `planned` once, when the group's long rows are queued. */
template <typename Op, typename Planned>
__device__ __forceinline__ void run_group(const Op &op, const um_row_plan_ &plan, Group own,
                                          Planned planned) {
    using T = typename Op::Element;
    const Rows<T> rows = {plan.rows};
    bool planned_already = false, listed = false;
    bool may_have_long = plan.helper_warps;
    if (own.count == FULL_GROUP) {
        const Survey<T> mine(rows, own);
        const bool is_tiny = __all_sync(ALL_LANES, mine.longest <= Op::TINY);
        /* A reduction that lines its rows up fetches them in its own way. */
        if (!is_tiny && (Op::KIND != Kind::REDUCE || Op::LINED_UP == 0))
            mine.prefetch_later_batches();
        if (is_tiny) {
            planned();
            if (op.run_tiny_group(mine, own))
                return;
            planned_already = true;
        }
        may_have_long = __any_sync(ALL_LANES, mine.longest > plan.longest_kept);
        listed = Op::LINED_UP == 0 && !may_have_long && __any_sync(ALL_LANES, !mine.lengths[0]);
        if (listed)
            own.count = skip_empty_rows(op, mine, own);
    }
    const unsigned queued = may_have_long ? queue_long_rows<Op>(plan, rows, own) : 0;
    if (!planned_already)
        planned();
    run_kept_rows(op, plan, rows, own, queued, listed);
}

/* A warp asks for the places of its next group's rows. If it has only one, it does so for a warp
 * that will start soon. */
constexpr size_t GROUPS_AHEAD = 1024;

/* A warp's groups lie far apart, so that a cluster of heavy rows is spread over many warps. */
template <typename Op>
__global__ void __launch_bounds__(ROW_THREADS, Op::BLOCKS)
    row_engine(const um_row_plan_ plan, const Op op, const unsigned row_blocks) {
    if (has_written_queue(plan) && threadIdx.x == 0 && UM_BLOCK_NUMBER_ <= row_blocks)
        add_progress(plan, ONE_STARTED);
    if (UM_BLOCK_NUMBER_ >= row_blocks)
        return empty_queue(op, plan, row_blocks);
    const Planning planning;
    const size_t count = plan.rows.count;
    const size_t step = (size_t)row_blocks * (ROW_THREADS / WARP) * plan.group_rows;
    size_t first = ((size_t)UM_BLOCK_NUMBER_ * (ROW_THREADS / WARP) + warp_id()) * plan.group_rows;
    if (first >= count)
        planning.announce(plan);
#pragma unroll 1
    for (; first < count; first += step) {
        Rows<typename Op::Element>{plan.rows}.prefetch_places(
            first + (step < count ? step : GROUPS_AHEAD * plan.group_rows), plan.group_rows);
        run_group(op, plan, {first, (unsigned)min(plan.group_rows, count - first)}, [&] {
            if (first + step >= count)
                planning.announce(plan);
        });
    }
}

template <typename Op>
int launch_row_engine(const um_row_plan_ *plan, const void *operation) {
    const size_t warps = ROW_THREADS / WARP, row_blocks = (plan->row_warps + warps - 1) / warps;
    const size_t blocks = row_blocks + (plan->helper_warps + warps - 1) / warps;
    if (blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    /* To the library NULL is the legacy stream, however this file is compiled. */
    cudaStream_t stream = plan->stream ? plan->stream : cudaStreamLegacy;
    cudaLaunchConfig_t config = {dim3((unsigned)blocks), dim3(ROW_THREADS), 0, stream, nullptr, 0};
    return cudaLaunchKernelEx(&config, row_engine<Op>, *plan, *(const Op *)operation,
                              (unsigned)row_blocks);
}

template <typename Op>
um_row_work_ work_for(const Op &op) {
    return {Op::PIECE,
            sizeof(Words<typename Op::Value>),
            Op::KIND == Kind::SCAN,
            Op::KIND == Kind::REDUCE,
            launch_row_engine<Op>,
            &op};
}

} // namespace um_detail_

#endif
