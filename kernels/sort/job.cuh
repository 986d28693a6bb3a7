/* What the sort's kernels share: the job, the order of keys, and the lists of rows.
 *
 * A key's rank is an unsigned integer that sorts as the key does. The kernels compare only ranks.
 *
 * A row is short if one warp can sort it in shared memory. Any other has a class, which is how many
 * rows of its length a block can sort at once. Class 0 is the long rows, and the rest are medium.
 */
#ifndef UMNEST_KERNELS_SORT_JOB_CUH
#define UMNEST_KERNELS_SORT_JOB_CUH

#include "engine/gpu.cuh"

namespace umi_sort {

/* A block has 16 barriers: one for itself, and one for the team of each row. */
constexpr unsigned LONG_CLASS = 0, LAST_CLASS = 15, CLASSES = LAST_CLASS + 1;
constexpr unsigned MOST_BLOCK_WARPS = 32;

/* An item is a key, with its id if there are ids. A thread holds as many as fill half to two thirds
 * of 64 registers. The number is odd, so that threads reach their items through different banks. */
__host__ __device__ constexpr unsigned most_items(size_t key_bytes, bool with_ids) {
    return key_bytes == 4 ? (with_ids ? 17 : 33) : (with_ids ? 11 : 21);
}

/* Keys are handled as unsigned integers of their size, so four kinds of item cover every call. */
template <typename Bits, bool WITH_IDS>
struct Kind {
    using Key = Bits;
    static constexpr bool IDS = WITH_IDS;
    static constexpr unsigned BYTES = sizeof(Key) + (IDS ? sizeof(int32_t) : 0);
    static constexpr unsigned MOST_ITEMS = most_items(sizeof(Key), IDS);
};

template <typename K>
struct Item {
    typename K::Key key;
    int32_t id; /* unused without ids */
};

/* Keys and their ids, side by side in global or shared memory. */
template <typename K>
struct Span {
    typename K::Key *keys;
    int32_t *ids;

    template <typename Count>
    __device__ Span operator+(Count count) const {
        return {keys + count, K::IDS ? ids + count : nullptr};
    }
    __device__ bool operator==(Span other) const {
        return keys == other.keys && (!K::IDS || ids == other.ids);
    }
    __device__ Item<K> get(unsigned at) const {
        return {keys[at], K::IDS ? ids[at] : 0};
    }
    __device__ void put(unsigned at, Item<K> item) const {
        keys[at] = item.key;
        if (K::IDS)
            ids[at] = item.id;
    }
    /* Says that the memory is global, even where the compiler has lost track of that. */
    __device__ Span in_global_memory() const {
        return {um_detail_::in_global_memory(keys),
                K::IDS ? um_detail_::in_global_memory(ids) : nullptr};
    }
};

template <typename K>
struct SortRow {
    Span<K> items;
    size_t length;
    bool cut = false;
};

/* The mapping of umi_sort_code between a key's bits and its rank. Adding the sign bit flips it. */
template <typename K>
struct Order {
    using Key = typename K::Key;
    static constexpr unsigned TOP = 8 * sizeof(Key) - 1;
    Key flip, bias;

    __device__ explicit Order(const umi_sort_code &code)
        : flip((Key)code.flip), bias((Key(1) << TOP) - (Key)code.shift) {}
    __device__ Key rank_of(Key bits) const {
        return flipped(bits) + bias;
    }
    __device__ Key bits_of(Key rank) const {
        return flipped(rank - bias);
    }
    __device__ Key flipped(Key bits) const {
        const uint32_t negative = (int32_t)(bits >> (TOP - 31)) >> 31; /* all ones or none */
        return bits ^ ((Key)((uint64_t)negative << 32 | negative) & flip);
    }
};

using Counter = unsigned long long; /* the 64-bit type that atomics take */

/* These are the scratch memory's counters, so each kernel leaves zero in those that it used. */
struct Counters {
    Counter listed[CLASSES];
    unsigned blocks_left;                 /* that have left the running kernel */
    Counter tickets, finished, announced; /* see steps.cuh */
};
static_assert(sizeof(Counters) <= UMI_SCRATCH_COUNTER_BYTES);

struct Job {
    um_rows keys, ids; /* `ids` has no table if there are none */
    umi_sort_code code;
    unsigned longest_short; /* the items that a warp holds */
    unsigned block_warps;   /* how many warps' items fit this GPU's shared memory */
    bool is_small;          /* one launch does it all: see medium_rows.cu */
    Counters *counters;
    unsigned *lists; /* of row numbers; NULL if the job is small, or all rows have one class */
    size_t list_room;
    um_alarm_ alarm;

    /* For a row whose keys are at `start`. Flat ids are laid out as the keys are. */
    template <typename K>
    __device__ __forceinline__ Span<K> items_of(size_t number, typename K::Key *start) const {
        if (!K::IDS)
            return {start, nullptr};
        if (um_has_table_(&ids))
            return {start, ((int32_t *const *)ids.table)[number]};
        return {start, (int32_t *)ids.table + (start - (typename K::Key *)keys.table)};
    }
    template <typename K>
    __device__ __forceinline__ SortRow<K> row(size_t number) const {
        const Row<typename K::Key> found = Rows<typename K::Key>{keys}[number];
        return {items_of<K>(number, found.start), found.length, found.cut};
    }
    __host__ __device__ unsigned longest_medium() const {
        return block_warps * longest_short;
    }
    __device__ bool has_class(size_t length) const {
        return length > (is_small ? WARP : longest_short);
    }
    __host__ __device__ unsigned class_of(size_t length) const {
        if (length > longest_medium())
            return LONG_CLASS;
        return smaller(block_warps / (((unsigned)length - 1) / longest_short + 1), LAST_CLASS);
    }
};

/* The rows among which a kernel finds those of one class: the class's list, or all rows if there is
 * no list or it overflowed. */
struct Candidates {
    const unsigned *list;
    size_t count;
    unsigned row_class;

    __device__ Candidates(const Job &job, unsigned of_class)
        : list(nullptr), count(job.keys.count), row_class(of_class) {
        if (job.lists && job.counters->listed[row_class] <= job.list_room) {
            list = job.lists + row_class * job.list_room;
            count = job.counters->listed[row_class];
        }
    }
    /* Empty past the end, and for a row of another class. */
    template <typename K>
    __device__ __forceinline__ SortRow<K> at(const Job &job, size_t i) const {
        if (i >= count)
            return {};
        SortRow<K> row = job.row<K>(list ? list[i] : i);
        if (!list && (!job.has_class(row.length) || job.class_of(row.length) != row_class))
            row.length = 0;
        return row;
    }
};

/* Every thread calls this at the end of a kernel. It is true for one thread of the last block,
 * which may then zero the counters that the kernel used. */
__device__ inline bool is_last_to_leave(Counters *counters) {
    __syncthreads();
    if (threadIdx.x != 0)
        return false;
    fence();
    const bool is_last = atomicInc(&counters->blocks_left, gridDim.x - 1) == gridDim.x - 1;
    fence();
    return is_last;
}

__device__ inline unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    for (unsigned step = WARP / 2; step > 0; step /= 2)
        value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
#endif
}

/* Calls `use` with a value of the job's Kind. */
template <typename Use>
auto with_kind(const Job &job, Use use) {
    if (job.keys.element_size == sizeof(uint32_t))
        return job.ids.table ? use(Kind<uint32_t, true>()) : use(Kind<uint32_t, false>());
    return job.ids.table ? use(Kind<uint64_t, true>()) : use(Kind<uint64_t, false>());
}

/* What the host knows without reading device memory. Each is an upper bound, or SIZE_MAX. */
struct Bounds {
    size_t longest, total;

    /* The most rows that can be longer than `length`, of `count` in all. */
    size_t rows_above(size_t length, size_t count) const {
        return longest > length ? smaller(count, total / (length + 1)) : 0;
    }
};

/* Each launches its kernels only if the bounds allow such rows. The first also fills the lists. */
um_status sort_short_rows(const umi_gpu *gpu, const Job &job, Bounds bounds);
um_status sort_medium_rows(const umi_gpu *gpu, const Job &job, Bounds bounds);
um_status sort_long_rows(const umi_gpu *gpu, const Job &job, Bounds bounds, char *memory);

/* The size of `memory` for sort_long_rows. */
size_t bytes_for_long_rows(const Job &job, Bounds bounds);

} // namespace umi_sort

#endif
