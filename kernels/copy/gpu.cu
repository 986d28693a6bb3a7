/* Copies of rows, as an operation of the row engine. The engine sees every row as bytes, so one
 * kernel serves all sizes of element.
 *
 * A warp lines up as many as 32 rows as one array of words, and the lanes take consecutive words.
 * The words have 16 or 4 bytes, as the rows' addresses and lengths allow. If they allow neither,
 * each lane copies the odd bytes at the ends of its own row, and each aligned word of the target
 * between them is spliced from two of the source. Tiny rows need no lineup: each lane takes
 * several. */
#include "engine/gpu.cuh"

#include <umnest/detail/row_engine.cuh>

namespace {
enum Byte : unsigned char {};
} // namespace

template <>
__device__ __forceinline__ Row<Byte> um_detail_::Rows<Byte>::in(um_layout_ laid_out,
                                                                size_t i) const {
    const um_row_ row = um_row_in_(&view, laid_out, view.element_size, i);
    return {(Byte *)row.start, row.length * view.element_size, row.cut};
}

namespace {

/* So many threads, each with so many loads under way, keep the memory busy. */
constexpr unsigned RESIDENT_THREADS = 1280, LOADS = 4;

struct alignas(16) Ends {
    const Byte *from;
    Byte *to;
};

template <typename Word, bool SPLICED>
__device__ Word load(const Byte *from) {
    if constexpr (SPLICED) {
        const unsigned skew = (uintptr_t)from % sizeof(Word);
        const Word *low = (const Word *)(from - skew);
        return __funnelshift_r(__ldg(low), __ldg(low + 1), 8 * skew);
    } else {
        return __ldg((const Word *)from);
    }
}

/* Copies `count` words of a lineup from position `base`. The lanes start `lead` words early. */
template <typename Word, bool SPLICED, typename Find>
__device__ __forceinline__ void copy_window(unsigned base, unsigned count, unsigned lead,
                                            Find origins_at) {
#pragma unroll 1
    for (unsigned turn = 0; turn < lead + count; turn += LOADS * WARP) {
        const unsigned first = turn + lane_id() - lead;
        const size_t at = ((size_t)(base + turn + lane_id()) - lead) * sizeof(Word);
        Word held[LOADS] = {};
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++)
            if (const unsigned i = first + k * WARP; i < count)
                held[k] = load<Word, SPLICED>(origins_at(i).from + at + k * WARP * sizeof(Word));
#pragma unroll
        for (unsigned k = 0; k < LOADS; k++)
            if (const unsigned i = first + k * WARP; i < count)
                __stwb((Word *)(origins_at(i).to + at) + k * WARP, held[k]);
    }
}

/* Each lane brings a row. Its origins are where position 0 would be, if it reached back so far. */
template <typename Word, bool SPLICED = false>
__device__ __forceinline__ void copy_words(Ends row, unsigned words) {
    constexpr unsigned WINDOW = WARP * WARP, WORD = sizeof(Word);
    const Lineup<Ends, WINDOW> line(words);
    const size_t before = (size_t)line.begin * WORD;
    const Ends own = {row.from - before, row.to - before};
    /* One row, or rows that adjoin, need no position looked up, and are written in whole lines of
     * the cache. */
    const Ends first = of_lane(own, __ffs(__ballot_sync(ALL_LANES, words)) - 1);
    if (__all_sync(ALL_LANES, !words || (own.from == first.from && own.to == first.to)))
        return copy_window<Word, SPLICED>(0, line.total, (uintptr_t)first.to % CACHE_LINE / WORD,
                                          [&](unsigned) { return first; });
    line.show(own);
    for (unsigned base = 0; base < line.total; base += WINDOW) {
        line.open(base);
        copy_window<Word, SPLICED>(base, min(line.total - base, WINDOW), 0,
                                   [&](unsigned offset) { return line.place_at(offset); });
    }
}

/* The last word is left to the edges, so that no load reaches past the row's end. */
__device__ __forceinline__ void copy_unaligned(Ends row, unsigned bytes) {
    constexpr unsigned WORD = sizeof(uint32_t), MOST_AT_EDGES = 3 * WORD - 2;
    const unsigned head = min(bytes, (0 - (unsigned)(uintptr_t)row.to) % WORD);
    const unsigned words = max((bytes - head) / WORD, 1) - 1;
    unsigned char edges[MOST_AT_EDGES] = {};
#pragma unroll
    for (unsigned k = 0; k < MOST_AT_EDGES; k++)
        if (const unsigned at = k < head ? k : k + words * WORD; at < bytes)
            edges[k] = __ldg((const unsigned char *)row.from + at);
#pragma unroll
    for (unsigned k = 0; k < MOST_AT_EDGES; k++)
        if (const unsigned at = k < head ? k : k + words * WORD; at < bytes)
            in_global_memory(row.to)[at] = (Byte)edges[k];
    copy_words<uint32_t, true>({row.from + head, row.to + head}, words);
}

/* The low bits that spoil a copy's alignment. */
__device__ inline unsigned odd_bits(const Byte *from, const Byte *to, unsigned bytes) {
    return bytes ? (unsigned)((uintptr_t)from | (uintptr_t)to) | bytes : 0;
}

__device__ __forceinline__ void copy_rows(Ends row, unsigned bytes) {
    const unsigned odd = odd_bits(row.from, row.to, bytes);
    if (!__any_sync(ALL_LANES, odd % sizeof(int4)))
        copy_words<int4>(row, bytes / sizeof(int4));
    else if (!__any_sync(ALL_LANES, odd % sizeof(uint32_t)))
        copy_words<uint32_t>(row, bytes / sizeof(uint32_t));
    else
        copy_unaligned(row, bytes);
}

/* Each lane copies its own rows of up to WORDS words, from so many batches at once. Returns false
 * if any lane's are too long, or not aligned. */
template <typename Word, unsigned WORDS, unsigned AT_ONCE>
__device__ __forceinline__ bool copy_tiny(const Survey<Byte> &to, const Survey<Byte> &from,
                                          unsigned odd) {
    if (__any_sync(ALL_LANES, odd % sizeof(Word) || from.longest > WORDS * sizeof(Word)))
        return false;
#pragma unroll
    for (unsigned first = 0; first < BATCHES; first += AT_ONCE) {
        Word held[AT_ONCE * WORDS] = {};
#pragma unroll
        for (unsigned k = 0; k < AT_ONCE * WORDS; k++)
            if (k % WORDS * sizeof(Word) < from.lengths[first + k / WORDS])
                held[k] = __ldg((const Word *)from.starts[first + k / WORDS] + k % WORDS);
#pragma unroll
        for (unsigned k = 0; k < AT_ONCE * WORDS; k++)
            if (k % WORDS * sizeof(Word) < from.lengths[first + k / WORDS])
                __stwb((Word *)to.starts[first + k / WORDS] + k % WORDS, held[k]);
    }
    return true;
}

struct Copy : Visit {
    using Element = Byte;
    /* A longer row for each lane would scatter the writes. */
    static constexpr unsigned TINY = 32;
    static constexpr unsigned PIECE = 16384, LINED_UP = PIECE,
                              BLOCKS = blocks_for(RESIDENT_THREADS);
    um_rows source;
    Rows<Byte> target;
    um_alarm_ alarm;

    /* Each lane brings some bytes of a row, or none. A target that is too short is not overrun. */
    __device__ __forceinline__ void copy(size_t row, size_t first, const Byte *start,
                                         unsigned bytes) const {
        const Row<Byte> to = bytes ? target[row] : Row<Byte>{};
        const size_t room = to.length - min(to.length, first);
        if (to.cut || room < bytes)
            um_raise_(alarm);
        copy_rows({start, to.start + first}, (unsigned)min(room, (size_t)bytes));
    }

    __device__ __forceinline__ void run_lineup(size_t first_row, Byte *start,
                                               unsigned bytes) const {
        copy(first_row + lane_id(), 0, start, bytes);
    }

    /* Only pieces come here, and the first lane brings each. */
    __device__ __forceinline__ Value run(const Share<Byte> &share, Value) const {
        copy(share.row, share.first, share.start, lane_id() == 0 ? share.length : 0);
        return 0;
    }

    __device__ __forceinline__ bool run_tiny_group(const Survey<Byte> &from, Group group) const {
        const Survey<Byte> to(target, group);
        bool fits = to.longest != UINT32_MAX;
        unsigned odd = 0;
#pragma unroll
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            fits &= to.lengths[batch] >= from.lengths[batch];
            odd |= odd_bits(from.starts[batch], to.starts[batch], from.lengths[batch]);
        }
        return __all_sync(ALL_LANES, fits) &&
               (copy_tiny<int4, 2, 2>(to, from, odd) || copy_tiny<int2, 1, 4>(to, from, odd) ||
                copy_tiny<uint32_t, 4, 2>(to, from, odd) ||
                copy_tiny<unsigned char, 3, 4>(to, from, odd));
    }

    __device__ void finish_empty(size_t row) const {
        if (target.view.lengths && target[row].cut)
            um_raise_(alarm);
    }
};

/* The host's plan is tuned for numbers, so it is made for rows of as many bytes in floats. */
constexpr size_t PLANNED_SIZE = sizeof(float);

/* A scattered row costs a sector of memory, however short. A long one is best alone in a warp. */
constexpr size_t SECTOR_FLOATS = 8, LONGEST_GROUPED = 512;

um_rows in_floats(um_rows view) {
    if (view.width <= UMI_MAX_BYTES / view.element_size)
        view.width = parts_of(view.width * view.element_size, PLANNED_SIZE);
    view.element_size = PLANNED_SIZE;
    return view;
}

size_t mean_length(const um_rows &view) {
    return view.lengths ? view.width / umi_max(view.count, 1) : view.width;
}

int launch_in_bytes(const um_row_plan_ *planned, const void *operation) {
    um_row_plan_ plan = *planned;
    plan.rows = ((const Copy *)operation)->source;
    plan.longest_kept = umi_min(plan.longest_kept, UMI_MAX_BYTES) * PLANNED_SIZE;
    plan.least_spare_work *= PLANNED_SIZE;
    plan.early_spare_work *= PLANNED_SIZE;
    return launch_row_engine<Copy>(&plan, operation);
}

} // namespace

um_status umi_copy_gpu(const umi_gpu *gpu, const um_rows *to, const um_rows *from) {
    const Copy op = {{}, *from, {*to}, gpu->alarm};
    um_rows planned = in_floats(*from);
    /* A table with lengths does not tell how much there is to copy, but the target may. */
    if (um_has_table_(from) && from->lengths && mean_length(in_floats(*to)) <= LONGEST_GROUPED)
        planned = in_floats(*to);
    if ((um_has_table_(from) || um_has_table_(to)) && mean_length(planned) < SECTOR_FLOATS)
        planned.width = SECTOR_FLOATS * (planned.lengths ? planned.count : 1);
    um_row_work_ work = work_for(op);
    work.piece_length /= PLANNED_SIZE;
    work.launch = launch_in_bytes;
    return umi_rows_gpu(gpu, &planned, work);
}
