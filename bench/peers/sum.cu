/* Row sums and sparse products by hand, in five designs:
 *
 *   threads-per-row   1 to 32 threads share a row, loading elements or whole vectors
 *   block-per-row     a block takes a row, or a piece of a very long one
 *   staged            a block copies its rows to shared memory, where a thread sums each
 *   two-pass          for uneven rows: groups sum the short ones and list pieces of the long ones,
 *                     which a second kernel gives to warps
 *   binned            for uneven rows: they are listed by length, and each list has a launch */
#include "bins.cuh"

template <typename T>
struct Element {
    const T *values;
    __device__ T operator()(int i) const {
        return __ldg(values + i);
    }
};

struct Product {
    const Entry *entries;
    const float *x;
    __device__ float operator()(int i) const {
        int2 entry = __ldcs((const int2 *)entries + i); /* read once, so x keeps the cache */
        return __int_as_float(entry.x) * __ldg(x + entry.y);
    }
};

template <typename T>
static __device__ T group_total(T sum, int group) {
    for (int distance = group / 2; distance; distance /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    return sum;
}

constexpr int PIECE = 2048;

struct Pieces {
    int longest_kept; /* longer rows are listed */
    int *count;
    int2 *list; /* row and first element */
};

static __device__ void list_pieces(Pieces pieces, int row, Span span) {
    int2 *next = pieces.list + atomicAdd(pieces.count, (span.length + PIECE - 1) / PIECE);
    for (int done = 0; done < span.length; done += PIECE)
        *next++ = make_int2(row, span.begin + done);
}

/* A group takes ROWS rows at once, and each thread has DEPTH loads in flight for each. */
template <int GROUP, int ROWS, int DEPTH, typename T, typename Term>
static __global__ void sum_by_groups(Layout rows, Term term, T *sums, Pieces pieces) {
    constexpr int GROUPS = THREADS / GROUP;
    int lane = threadIdx.x % GROUP, first = blockIdx.x * GROUPS * ROWS + threadIdx.x / GROUP;
    int longest = 0;
    Span spans[ROWS];
    T sum[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        spans[r] = span_of(rows, first + r * GROUPS);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (spans[r].length > pieces.longest_kept) {
            if (lane == 0)
                list_pieces(pieces, first + r * GROUPS, spans[r]);
            spans[r].length = 0;
        }
        longest = max(longest, spans[r].length);
    }
#pragma unroll 1
    for (int j = lane; j < longest; j += GROUP * DEPTH) {
        T terms[ROWS * DEPTH];
#pragma unroll
        for (int k = 0; k < ROWS * DEPTH; k++) {
            int index = j + k % DEPTH * GROUP;
            terms[k] = index < spans[k / DEPTH].length ? term(spans[k / DEPTH].begin + index) : 0;
        }
#pragma unroll
        for (int k = 0; k < ROWS * DEPTH; k++)
            sum[k / DEPTH] += terms[k];
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        T total = group_total(sum[r], GROUP);
        if (lane == 0 && first + r * GROUPS < rows.count)
            sums[first + r * GROUPS] = total;
    }
}

template <typename T, typename Term>
static __global__ void sum_pieces(Layout rows, Term term, T *sums, Pieces pieces) {
    constexpr int DEPTH = 8;
    int lane = threadIdx.x % WARP, warps = gridDim.x * (THREADS / WARP), count = *pieces.count;
    for (int p = (int)(thread_id() / WARP); p < count; p += warps) {
        int2 piece = pieces.list[p];
        int end = min(piece.y + PIECE, rows.offsets[piece.x + 1]);
        T sum = 0;
        for (int i = piece.y + lane; i < end; i += WARP * DEPTH) {
            T terms[DEPTH];
#pragma unroll
            for (int k = 0; k < DEPTH; k++)
                terms[k] = i + k * WARP < end ? term(i + k * WARP) : 0;
#pragma unroll
            for (int k = 0; k < DEPTH; k++)
                sum += terms[k];
        }
        sum = group_total(sum, WARP);
        if (lane == 0)
            atomicAdd(&sums[piece.x], sum);
    }
}

/* `group` is up to a warp, or the whole block. With several `parts`, the sums start at zero. */
template <bool LISTED, typename T>
static __global__ void sum_by_vectors(Layout rows, const T *__restrict__ values, T *sums, int group,
                                      int parts, const int *list = nullptr, int listed = 0) {
    constexpr int SIZE = Vector<T>::SIZE, DEPTH = 4;
    int team = (int)(thread_id() >> (__ffs(group) - 1)), lane = threadIdx.x & (group - 1);
    int row = parts > 1 ? team / parts : team;
    if (LISTED)
        row = row < listed ? list[row] : rows.count;
    Span span = span_of(rows, row);
    int first = span.begin / SIZE, end = (span.begin + span.length + SIZE - 1) / SIZE;
    if (parts > 1) {
        int share = (end - first + parts - 1) / parts;
        first += team % parts * share;
        end = min(end, first + share);
    }
    T sum = 0;
    for (int v = first + lane; v < end; v += DEPTH * group) {
        Vector<T> held[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            held[k] =
                v + k * group < end ? ((const Vector<T> *)values)[v + k * group] : Vector<T>{};
#pragma unroll
        for (int k = 0; k < DEPTH * SIZE; k++) {
            unsigned index = (v + k / SIZE * group) * SIZE + k % SIZE - span.begin;
            sum += index < (unsigned)span.length ? held[k / SIZE].at[k % SIZE] : 0;
        }
    }
    sum = group_total(sum, min(group, WARP));
    if (group > WARP) {
        __shared__ T of_warps[WARP];
        if (lane % WARP == 0)
            of_warps[lane / WARP] = sum;
        __syncthreads();
        sum = group_total(lane < group / WARP ? of_warps[lane] : 0, WARP);
    }
    if (lane == 0 && row < rows.count) {
        if (parts > 1)
            atomicAdd(&sums[row], sum);
        else
            sums[row] = sum;
    }
}

template <typename T>
static __global__ void sum_staged(Layout rows, const T *values, T *sums, int per_block) {
    int origin = stage(values, span_of_block(rows, per_block));
    int end = min((int)(blockIdx.x + 1) * per_block, rows.count);
    for (int row = blockIdx.x * per_block + threadIdx.x; row < end; row += blockDim.x) {
        Span span = span_of(rows, row);
        const T *staged = shared_memory<T>() + (span.begin - origin);
        T sum = 0;
        for (int j = 0; j < span.length; j++)
            sum += staged[j];
        sums[row] = sum;
    }
}

template <int GROUP, int ROWS, int DEPTH, typename T, typename Term>
static void add_groups(Peer &plain, Peer &two_pass, Layout rows, Term term, T *sums) {
    auto launch = [=](Pieces pieces) {
        sum_by_groups<GROUP, ROWS, DEPTH>
            <<<blocks_for(rows.count, THREADS / GROUP * ROWS), THREADS>>>(rows, term, sums, pieces);
    };
    if (group_suits(rows, GROUP))
        plain.variants.push_back([=] { launch({INT32_MAX, nullptr, nullptr}); });
    /* Where most rows are long, the first pass only lists them, and one setting does. */
    bool worth_it = rows.mean() > PIECE ? GROUP == 1 && ROWS == 1 : !rows.is_even() && GROUP <= 8;
    for (int steps : {16, 48})
        if (worth_it) {
            int kept = GROUP * steps;
            DeviceArray<int> count(1);
            DeviceArray<int2> list(rows.total / PIECE + std::min(rows.total / kept, rows.count));
            two_pass.variants.push_back([=] {
                constexpr int BLOCKS = 2048; /* a couple of waves */
                Pieces pieces = {kept, count.data, list.data};
                count.clear();
                launch(pieces);
                sum_pieces<<<BLOCKS, THREADS>>>(rows, term, sums, pieces);
            });
        }
}

template <typename T, typename Term>
static Peers by_groups(Layout rows, Term term, T *sums) {
    Peer plain = {"threads-per-row", {}}, two_pass = {"two-pass", {}};
    for_each_size<1, 2, 4, 8, 16, 32>([&](auto group) {
        constexpr int GROUP = decltype(group)::value;
        add_groups<GROUP, 1, 8>(plain, two_pass, rows, term, sums);
        add_groups<GROUP, 2, 3>(plain, two_pass, rows, term, sums);
    });
    add_groups<1, 4, 1>(plain, two_pass, rows, term, sums);
    return {plain, two_pass};
}

template <typename T>
static Work by_vectors(Layout rows, const T *values, T *sums, int group, int parts) {
    int threads = group > WARP ? group : THREADS;
    unsigned blocks = blocks_for((size_t)rows.count * parts * group, threads);
    return [=] {
        if (parts > 1)
            CUDA(cudaMemsetAsync(sums, 0, rows.count * sizeof(T)));
        sum_by_vectors<false><<<blocks, threads>>>(rows, values, sums, group, parts);
    };
}

constexpr int LONGEST_FOR_A_BLOCK = 16384;

template <typename T>
struct ClearSum {
    T *sums;
    __device__ void operator()(int row, int length) const {
        if (length == 0 || length > LONGEST_FOR_A_BLOCK)
            sums[row] = 0;
    }
};

/* A thread has up to `share` elements, a power of two. */
template <typename T>
static Work by_bins(Layout rows, const std::vector<int> &offsets, const T *values, T *sums,
                    int share) {
    return [=, binning = Binning(rows, offsets, share)] {
        const Bins &bins = binning.bins;
        binning.list(ClearSum<T>{sums});
        for (int bin = 0; bin < BINS; bin++) {
            if (!bins.size(bin))
                continue;
            int group = std::min(1 << bin, THREADS), threads = group > WARP ? group : THREADS;
            int parts = std::max((share << bin) / LONGEST_FOR_A_BLOCK, 1);
            sum_by_vectors<true>
                <<<blocks_for((size_t)bins.size(bin) * parts * group, threads), threads>>>(
                    rows, values, sums, group, parts, bins.lists + bins.starts[bin],
                    bins.size(bin));
        }
    };
}

template <typename T>
Peers row_sums_by_hand(Layout rows, const T *values, T *sums) {
    Peers peers = by_groups(rows, Element<T>{values}, sums);
    Peer blocks = {"block-per-row", {}}, staged = {"staged", {}}, binned = {"binned", {}};
    for (int group = 1; group <= 1024; group *= 2)
        if (suits(rows, group * Vector<T>::SIZE, group < WARP ? 16 : 256))
            (group <= WARP ? peers[0] : blocks)
                .variants.push_back(by_vectors(rows, values, sums, group, 1));
    for (int piece_bytes : {32 << 10, 64 << 10, 128 << 10, 256 << 10})
        if (int parts = (int)(rows.longest * sizeof(T) / piece_bytes); parts > 1 && rows.is_even())
            blocks.variants.push_back(by_vectors(rows, values, sums, THREADS, parts));
    for_each_staging<T>(rows, [&](int threads, int per_block, size_t bytes) {
        staged.variants.push_back([=] {
            sum_staged<<<blocks_for(rows.count, per_block), threads, bytes>>>(rows, values, sums,
                                                                              per_block);
        });
    });
    if (!rows.is_even()) {
        std::vector<int> offsets = rows.offsets_on_host();
        for (int share : {16, 32, 64})
            binned.variants.push_back(by_bins(rows, offsets, values, sums, share));
    }
    peers.insert(peers.end(), {blocks, staged, binned});
    return peers;
}

template Peers row_sums_by_hand(Layout, const float *, float *);
template Peers row_sums_by_hand(Layout, const double *, double *);

Peers sparse_product_by_hand(Layout rows, const Entry *entries, const float *x, float *y) {
    return by_groups(rows, Product{entries, x}, y);
}

template <int GROUP, int DEPTH>
static __global__ void sum_pointed(const float *const *table, const size_t *lengths, int count,
                                   float *sums) {
    int row = (int)(thread_id() / GROUP), length = row < count ? (int)lengths[row] : 0;
    const float *start = row < count ? table[row] : nullptr;
    float sum = 0;
#pragma unroll 1
    for (int first = threadIdx.x % GROUP; first < length; first += GROUP * DEPTH)
#pragma unroll
        for (int k = 0, j = first; k < DEPTH; k++, j += GROUP)
            sum += j < length ? __ldg(start + j) : 0;
    sum = group_total(sum, GROUP);
    if (threadIdx.x % GROUP == 0 && row < count)
        sums[row] = sum;
}

Peers pointed_sums_by_hand(const float *const *table, const size_t *lengths, int count,
                           float *sums) {
    Peer peer = {"threads-per-row", {}};
    for_each_size<1, 2, 4, 8, 16>([&](auto group) {
        constexpr int GROUP = decltype(group)::value;
        unsigned blocks = blocks_for((size_t)count * GROUP);
        for (auto kernel : {sum_pointed<GROUP, 3>, sum_pointed<GROUP, 8>})
            peer.variants.push_back(
                [=] { kernel<<<blocks, THREADS>>>(table, lengths, count, sums); });
    });
    return {peer};
}
