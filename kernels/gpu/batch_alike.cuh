/* Multiplies a share whose pairs all have the same sides, in rounds as batch_rounds.cuh describes.
 *
 * One thread chooses the shape of patch that suits the sides, and lays out a round; every round is
 * alike. Where each matrix starts at the end of the one before, as in three flat arrays, those of a
 * round move as one run. Patches made of vectors go straight to global memory. */
#ifndef UMNEST_KERNELS_GPU_BATCH_ALIKE_CUH
#define UMNEST_KERNELS_GPU_BATCH_ALIKE_CUH

#include "gpu/batch_rounds.cuh"

namespace matrices::alike {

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
            patch.write(sums, um_detail_::in_global_memory(table.elements[OUT][first + pair]));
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

} // namespace matrices::alike

#endif
