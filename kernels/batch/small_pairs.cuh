/* The work of the batch's first kernel, which multiplies small pairs in shared memory. It has one
 * way for pairs that all have the same sides (`alike`), and one for any others (`mixed`). */
#ifndef UMNEST_KERNELS_BATCH_SMALL_PAIRS_CUH
#define UMNEST_KERNELS_BATCH_SMALL_PAIRS_CUH

#include "batch/pairs.cuh"

/* A patch is the part of a small product that one thread keeps in registers: ROWS rows by COLUMNS
 * neighbouring columns. Both factors are in shared memory, which is read STEP elements at a time.
 *
 * Each element read serves a whole row or column of the patch, so a larger patch asks less of
 * shared memory, whose speed is the limit; a smaller one wastes less at the edges of a product. */

template <typename T, unsigned ROWS_, unsigned COLUMNS_, unsigned STEP_>
struct Patch {
    static constexpr unsigned ROWS = ROWS_, COLUMNS = COLUMNS_, STEP = STEP_;
    using Read = Pack<T, STEP>;
    using Sums = Read[ROWS][COLUMNS / STEP];

    unsigned height, width; /* of the product */
    /* The rows are `down` apart, so that neighbouring threads have neighbouring rows. */
    unsigned down, top, left;

    /* How many patches cover a product. */
    __device__ static unsigned count(unsigned height, unsigned width) {
        return parts(height, ROWS) * parts(width, COLUMNS);
    }

    __device__ static Patch numbered(unsigned number, unsigned height, unsigned width) {
        const unsigned across = max(parts(width, COLUMNS), 1u);
        return {height, width, parts(height, ROWS), number / across, number % across * COLUMNS};
    }

    /* `depth` is a multiple of STEP. Rows past the lower edge repeat the last, and columns past the
     * right edge read what follows; neither is written. */
    __device__ __forceinline__ void add(Sums &sums, const T *a, const T *b, unsigned depth) const {
        const T *a_rows[ROWS];
        for (unsigned i = 0; i < ROWS; i++)
            a_rows[i] = a + min(top + i * down, height - 1) * depth;
        b += left;
#pragma unroll(STEP == 1 ? 2 : 1)
        for (unsigned k = 0; k < depth; k += STEP) {
            Read of_b[STEP][COLUMNS / STEP];
            for (unsigned s = 0; s < STEP; s++, b += width)
                for (unsigned j = 0; j < COLUMNS / STEP; j++)
                    of_b[s][j] = ((const Read *)b)[j];
#pragma unroll
            for (unsigned i = 0; i < ROWS; i++) {
                const Read of_a = *(const Read *)a_rows[i];
                a_rows[i] += STEP;
                for (unsigned s = 0; s < STEP; s++)
                    for (unsigned j = 0; j < COLUMNS; j++)
                        sums[i][j / STEP].at[j % STEP] +=
                            of_a.at[s] * of_b[s][j / STEP].at[j % STEP];
            }
        }
    }

    __device__ __forceinline__ void write(const Sums &sums, T *out) const {
        for (unsigned i = 0, start = top * width + left; i < ROWS; i++, start += down * width)
            for (unsigned j = 0; j < COLUMNS / STEP; j++)
                if (top + i * down < height && (j == 0 || left + j * STEP < width))
                    ((Read *)(out + start))[j] = sums[i][j];
    }
};

/* The shapes in use are the largest whose sums and terms stay in registers, and a smaller one for
 * sides that those fit badly. Those that read single elements suit any pair; those that read
 * vectors need every row to be made of whole ones. */
template <typename T>
using SmallPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 4, 4, 1>, Patch<T, 3, 3, 1>>;
template <typename T>
using BigPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 6, 6, 1>, Patch<T, 6, 3, 1>>;
template <typename T>
using SmallVectorPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 4, 4, 4>, Patch<T, 4, 2, 2>>;
template <typename T>
using BigVectorPatch = std::conditional_t<sizeof(T) == 4, Patch<T, 5, 4, 4>, Patch<T, 8, 2, 2>>;

/* What the two ways of multiplying small pairs share.
 *
 * A block works through its share of the batch in rounds. A round takes as many pairs as fit the
 * block's buffer and have no more patches than it has threads. Their factors are copied in as they
 * lie, each to a place that equals its address modulo 16, so that all but its ends moves in vectors
 * whatever its sides. Each thread computes one patch. The results then take the factors' room, and
 * leave in vectors too. */

/* A block does not fetch while it computes, so a multiprocessor needs several at once. Six blocks
 * of this much shared memory fill one of Hopper's. */
constexpr unsigned ROUND_BLOCKS = 6, ROUND_BYTES = 37 << 10;

template <typename T>
constexpr unsigned MOST_PADDING = 3 * PER_VECTOR<T>; /* that room_for adds */

/* The elements of the buffer, which has the shared memory that a Table leaves. */
template <typename Table, typename T>
__device__ constexpr unsigned capacity_after() {
    /* A patch at the right edge of the last pair reads past it, and drops those sums. */
    constexpr unsigned CAPACITY = (ROUND_BYTES - sizeof(Table)) / sizeof(T) - BigPatch<T>::COLUMNS;
    static_assert(sizeof(Table) % VECTOR_BYTES == 0);
    static_assert(THREADS * (BigPatch<T>::ROWS * BigPatch<T>::COLUMNS + MOST_PADDING<T>) <=
                      CAPACITY,
                  "the results of any round fit");
    return CAPACITY;
}

/* The room for a matrix that may start anywhere in a vector. It is an odd number of vectors, so
 * that threads on different pairs use different banks. */
template <typename T>
__device__ unsigned room_for(unsigned elements) {
    return up_to_vector<T>(elements + PER_VECTOR<T> - 1) | PER_VECTOR<T>;
}

/* Whether the pair is left to the second kernel: because no round can take it, or because it fills
 * enough of one tile for the tensor cores to be faster. */
template <typename Patch, typename T>
__device__ bool is_large(const Pair<T> &pair, unsigned capacity) {
    constexpr unsigned SHORTEST_WORTH_A_TILE = sizeof(T) == 4 ? 40 : 33; /* measured on Hopper */
    if (ON_TENSOR_CORES<T> && max(pair.height, pair.width) <= TILE_SIDE &&
        min(pair.depth, min(pair.height, pair.width)) >= SHORTEST_WORTH_A_TILE)
        return true;
    return ((size_t)pair.height + pair.width) * pair.depth + 2 * MOST_PADDING<T> > capacity ||
           (size_t)parts(pair.height, Patch::ROWS) * parts(pair.width, Patch::COLUMNS) > THREADS;
}

/* Elements that adjoin in global memory, and where they are in the buffer. */
template <typename T>
struct Run {
    T *global, *staged;
    unsigned count;
};

/* Copies run_at(0) to run_at(runs - 1). Each gets an equal team of threads, which moves the vectors
 * in its middle and then the elements at its ends. */
template <typename Direction, typename T, typename RunAt>
__device__ __forceinline__ void copy_runs(unsigned runs, RunAt run_at) {
    constexpr unsigned V = PER_VECTOR<T>;
    constexpr int SMALLEST_TEAM_BITS = 2; /* so that a team's vectors fill whole sectors */
    const unsigned team_bits = max(bits_for(THREADS) - bits_for(runs), SMALLEST_TEAM_BITS);
    const unsigned team = 1 << team_bits, member = threadIdx.x % team;
#pragma unroll 1
    for (unsigned r = threadIdx.x >> team_bits; r < runs; r += THREADS >> team_bits) {
        const Run<T> run = run_at(r);
        const unsigned head = min(run.count, -past_vector(run.global) % V),
                       middle = down_to_vector<T>(run.count - head);
#pragma unroll 1
        for (unsigned i = head + member * V; i < head + middle; i += team * V)
            Direction::template move<V>(run.global + i, run.staged + i);
#pragma unroll 1
        for (unsigned loose = member; loose < run.count - middle; loose += team) {
            const unsigned i = loose < head ? loose : loose + middle;
            Direction::template move<1>(run.global + i, run.staged + i);
        }
    }
}

namespace alike {

/* Multiplies a share whose pairs all have the same sides, in rounds as described above.
 *
 * One thread chooses the shape of patch that suits the sides, and lays out a round; every round is
 * alike. Where each matrix starts at the end of the one before, as in three flat arrays, those of a
 * round move as one run. Patches made of vectors go straight to global memory. */

/* Where a round keeps the matrices of one operand. All is counted in elements. */
struct alignas(VECTOR_BYTES) Layout {
    unsigned count, room; /* of one matrix */
    unsigned start;       /* of the first, in the buffer */
    unsigned adjoin;      /* whether they make one run */
};

struct Plan {
    unsigned height, depth, width, pairs_in_round;
    Layout of[OPERANDS];
    Divisor patches, patches_across; /* of one product */
    bool uses_big_patches;
};

/* The start of the block's shared memory, which the buffer follows. Reading the plan from here in
 * each round leaves the registers to the sums. */
template <typename T>
struct Table {
    Plan plan;
    T *elements[OPERANDS][THREADS];
};

/* About the instructions that a product takes for each term. */
template <typename Patch, typename T>
__device__ unsigned cost_with(const Pair<T> &pair) {
    constexpr unsigned READ_COST = 2; /* a read of shared memory, in multiplications */
    constexpr unsigned PATCH_COST =
        Patch::ROWS * Patch::COLUMNS + READ_COST * (Patch::ROWS + Patch::COLUMNS) / Patch::STEP;
    const unsigned patches = Patch::count(pair.height, pair.width);
    if (patches > THREADS)
        return UINT32_MAX;
    /* A pair that has a round to itself also pays for the idle lanes of its last warp. */
    return (patches > THREADS / 2 ? parts(patches, WARP) * WARP : patches) * PATCH_COST;
}

/* Returns false if the pair is large. */
template <typename Small, typename Big, typename T>
__device__ bool make_plan(Plan &plan, const Pair<T> &pair, bool adjoin) {
    /* Runs that adjoin have no padding of their own, and may each start anywhere in a vector. */
    constexpr unsigned CAPACITY = capacity_after<Table<T>, T>() - OPERANDS * PER_VECTOR<T>;
    if (is_large<Big>(pair, CAPACITY))
        return false;
    const bool big = cost_with<Big>(pair) <= cost_with<Small>(pair);
    const unsigned patches =
        big ? Big::count(pair.height, pair.width) : Small::count(pair.height, pair.width);
    const unsigned across =
        big ? parts(pair.width, Big::COLUMNS) : parts(pair.width, Small::COLUMNS);
    auto room = [&](int o) { return adjoin ? pair.count(o) : room_for<T>(pair.count(o)); };
    const unsigned pairs = min(THREADS / patches, CAPACITY / (room(A) + room(B)));
    const unsigned after_a = up_to_vector<T>(pairs * room(A) + PER_VECTOR<T> - 1);
    assert(pairs > 0);
    plan = {pair.height, pair.depth, pair.width, pairs, {}, Divisor(patches), Divisor(across), big};
    for (int o = 0; o < OPERANDS; o++)
        plan.of[o] = {pair.count(o), room(o), o == B ? after_a : 0, adjoin};
    return true;
}

/* Multiplies `pairs` pairs of the share, from its pair `first` on. */
template <typename Patch, typename T>
__device__ __forceinline__ void multiply_round(Table<T> &table, unsigned first, unsigned pairs) {
    const Plan &plan = table.plan;
    auto staged = [&](int o, unsigned pair) {
        const Layout &of = plan.of[o];
        const unsigned lead =
            Patch::STEP > 1 ? 0 : past_vector(table.elements[o][first + (of.adjoin ? 0 : pair)]);
        return (T *)(&table + 1) + (of.start + pair * of.room + lead);
    };
    auto copy = [&](auto direction, int o) {
        const Layout &of = plan.of[o];
        copy_runs<decltype(direction), T>(of.adjoin ? 1 : pairs, [&](unsigned pair) {
            return Run<T>{table.elements[o][first + pair], staged(o, pair),
                          of.count * (of.adjoin ? pairs : 1)};
        });
    };
    copy(Fetch(), A);
    copy(Fetch(), B);
    Fetch::finish();

    const unsigned pair = plan.patches.quotient(threadIdx.x);
    const unsigned number = threadIdx.x - pair * plan.patches.value;
    const unsigned top = plan.patches_across.quotient(number);
    const unsigned left = (number - top * plan.patches_across.value) * Patch::COLUMNS;
    const Patch patch = {plan.height, plan.width, parts(plan.height, Patch::ROWS), top, left};
    typename Patch::Sums sums = {};
    if (pair < pairs)
        patch.add(sums, staged(A, pair), staged(B, pair), plan.depth);

    if constexpr (Patch::STEP > 1) {
        if (pair < pairs)
            patch.write(sums, in_global_memory(table.elements[OUT][first + pair]));
        return;
    }
    __syncthreads();
    if (pair < pairs)
        patch.write(sums, staged(OUT, pair));
    __syncthreads();
    copy(Store(), OUT);
}

template <typename Patch, typename T>
__device__ __forceinline__ void multiply_rounds(Table<T> &table, unsigned pairs) {
#pragma unroll 1
    for (unsigned first = 0; first < pairs; first += table.plan.pairs_in_round) {
        if (first > 0)
            __syncthreads(); /* frees the buffer */
        multiply_round<Patch>(table, first, min(table.plan.pairs_in_round, pairs - first));
    }
}

template <typename Small, typename Big, typename T>
__device__ __forceinline__ bool multiply_with(Table<T> &table, const Pair<T> &mine, unsigned pairs,
                                              bool adjoin) {
    if (!__syncthreads_or(threadIdx.x == 0 && make_plan<Small, Big>(table.plan, mine, adjoin)))
        return false;
    if (table.plan.uses_big_patches)
        multiply_rounds<Big>(table, pairs);
    else
        multiply_rounds<Small>(table, pairs);
    return true;
}

/* Returns false, having multiplied nothing, unless the pairs are small and all like the first. */
template <typename T>
__device__ __forceinline__ bool multiply(Table<T> &table, const Pair<T> &mine, const Pair<T> &first,
                                         unsigned pairs) {
    const bool is_spare = threadIdx.x >= pairs;
    const bool is_alike = mine.height == first.height && mine.depth == first.depth &&
                          mine.width == first.width && mine.depth > 0;
    bool adjoins = true;
    for (int o = 0; o < OPERANDS; o++) {
        table.elements[o][threadIdx.x] = mine.elements[o];
        adjoins &= mine.elements[o] == first.elements[o] + threadIdx.x * first.count(o);
    }
    if (!__syncthreads_and(is_spare || is_alike))
        return false;
    const bool aligned = __syncthreads_and(mine.is_aligned());
    const bool adjoin = __syncthreads_and(is_spare || adjoins);
    return aligned
               ? multiply_with<SmallVectorPatch<T>, BigVectorPatch<T>>(table, mine, pairs, adjoin)
               : multiply_with<SmallPatch<T>, BigPatch<T>>(table, mine, pairs, adjoin);
}

} // namespace alike

namespace mixed {

/* Multiplies a share of pairs with any sides, in rounds as described above. Large pairs are
 * listed for the second kernel.
 *
 * Running totals give every matrix a place in an imagined endless buffer, and number the patches. A
 * round is a window on both. */

/* What the running totals count: elements of room for each operand, and patches. */
enum { PATCHES = OPERANDS, TOTALS };

struct alignas(16) Totals {
    unsigned of[TOTALS];
};

struct alignas(8) Sides {
    uint16_t height, depth, width;
};

/* The start of the block's shared memory. The buffer follows. */
template <typename T>
struct Table {
    Totals before[THREADS + 1], of_warp[THREADS / WARP];
    T *elements[OPERANDS][THREADS];
    Sides sides[THREADS];

    __device__ Pair<T> pair(unsigned i) const {
        const Sides found = sides[i];
        return {{elements[A][i], elements[B][i], elements[OUT][i]},
                found.height,
                found.depth,
                found.width};
    }
    /* What the pairs from `first` up to `end` take. */
    __device__ unsigned between(unsigned first, unsigned end, int total) const {
        return before[end].of[total] - before[first].of[total];
    }
};

/* Every thread enters its own pair. */
template <typename T>
__device__ void fill_in(Table<T> &table, const Pair<T> &mine) {
    table.sides[threadIdx.x] = {(uint16_t)mine.height, (uint16_t)mine.depth, (uint16_t)mine.width};
    Totals through;
    for (int o = 0; o < OPERANDS; o++) {
        table.elements[o][threadIdx.x] = mine.elements[o];
        through.of[o] = running_total(room_for<T>(mine.count(o)));
    }
    through.of[PATCHES] = running_total(BigPatch<T>::count(mine.height, mine.width));
    if (lane_id() == WARP - 1)
        table.of_warp[threadIdx.x / WARP] = through;
    __syncthreads();
    for (unsigned warp = 0; warp < threadIdx.x / WARP; warp++)
        for (int t = 0; t < TOTALS; t++)
            through.of[t] += table.of_warp[warp].of[t];
    table.before[threadIdx.x + 1] = through;
    if (threadIdx.x == 0)
        table.before[0] = {};
    __syncthreads();
}

/* Each thread asks whether the round could reach to its own pair. The vote is also the barrier that
 * frees the buffer. */
template <typename T>
__device__ unsigned end_of_round(const Table<T> &table, unsigned first, unsigned pairs,
                                 unsigned capacity) {
    const unsigned end = threadIdx.x + 1;
    const bool fits = table.between(first, end, A) + table.between(first, end, B) <= capacity &&
                      table.between(first, end, PATCHES) <= THREADS;
    return __syncthreads_count(end <= first || (end <= pairs && fits));
}

/* The last pair of the round whose patches start at or before the thread's. */
template <typename T>
__device__ unsigned pair_of_thread(const Table<T> &table, unsigned first, unsigned end) {
    unsigned low = first;
    for (unsigned span = end - first; span > 1; span -= span / 2)
        low += table.between(first, low + span / 2, PATCHES) <= threadIdx.x ? span / 2 : 0;
    return low;
}

template <typename T>
__device__ __forceinline__ void multiply_round(Table<T> &table, unsigned first, unsigned end) {
    T *const buffer = (T *)(&table + 1);
    T *const area[OPERANDS] = {buffer, buffer + table.between(first, end, A), buffer};
    auto staged = [&](int o, unsigned pair) {
        return area[o] + (table.between(first, pair, o) + past_vector(table.elements[o][pair]));
    };
    auto copy = [&](auto direction, int o) {
        copy_runs<decltype(direction), T>(end - first, [&](unsigned i) {
            const Pair<T> pair = table.pair(first + i);
            return Run<T>{pair.elements[o], staged(o, first + i), pair.count(o)};
        });
    };
    copy(Fetch(), A);
    copy(Fetch(), B);
    const unsigned pair = pair_of_thread(table, first, end);
    const Sides sides = table.sides[pair];
    const bool has_patch = threadIdx.x < table.between(first, end, PATCHES);
    const auto patch = BigPatch<T>::numbered(threadIdx.x - table.between(first, pair, PATCHES),
                                             sides.height, sides.width);
    Fetch::finish();
    typename BigPatch<T>::Sums sums = {};
    if (has_patch)
        patch.add(sums, staged(A, pair), staged(B, pair), sides.depth);
    __syncthreads();
    if (has_patch)
        patch.write(sums, staged(OUT, pair));
    __syncthreads();
    copy(Store(), OUT);
}

/* `index` is that of the thread's pair in the slice. */
template <typename T>
__device__ __forceinline__ void multiply(Table<T> &table, Pair<T> mine, unsigned index,
                                         unsigned pairs, LargePairs large) {
    constexpr unsigned CAPACITY = capacity_after<Table<T>, T>();
    const bool leave = is_large<BigPatch<T>>(mine, CAPACITY);
    large.add(index, leave ? parts(mine.height, TILE_SIDE) * parts(mine.width, TILE_SIDE) : 0);
    if (leave)
        mine = {};
    if (!__syncthreads_or(mine.height))
        return;
    fill_in(table, mine);
#pragma unroll 1
    for (unsigned first = 0, end; first < pairs; first = end) {
        end = end_of_round(table, first, pairs, CAPACITY);
        assert(end > first);
        multiply_round(table, first, end);
    }
}

} // namespace mixed

#endif
