/* A small hash table in shared memory, in which a block sums amounts by key before it adds them to
 * the map. An addition here costs a fraction of one in device memory.
 *
 * Keys lie in buckets that one load fetches, so nearly every search takes one step and a warp's
 * lanes stay together. A key whose bucket is full goes to the next. As in the map, 0 marks a vacant
 * place, so key 0 has the last bucket to itself, where it is stored as 1. */
#ifndef UMNEST_KERNELS_GPU_MAP_TOTALS_CUH
#define UMNEST_KERNELS_GPU_MAP_TOTALS_CUH

#include "gpu/map_table.cuh"

/* The most shared memory that a block can have on every GPU. */
constexpr unsigned TOTALS_BYTES = 65536;

/* A search gives up after REACH buckets. */
template <typename Key, typename Total, unsigned PLACES, unsigned REACH>
struct BlockTotals {
    static constexpr unsigned BUCKET_BYTES = 16, WAYS = BUCKET_BYTES / sizeof(Key);
    static constexpr unsigned BUCKETS = PLACES / WAYS, ZERO_BUCKET = BUCKETS - 1;
    static constexpr unsigned NOWHERE = UINT32_MAX;

    struct alignas(BUCKET_BYTES) Bucket {
        Key keys[WAYS];
    };
    /* Where a key is, or else the vacant place that it could take, or else NOWHERE. */
    struct Spot {
        unsigned place;
        bool is_there;
    };

    Bucket buckets[BUCKETS];
    Total totals[PLACES];

    /* The kernel must be launched with room for it. Every thread of the block calls this. */
    __device__ static BlockTotals &cleared() {
        static_assert(sizeof(BlockTotals) <= TOTALS_BYTES, "it must fit");
        extern __shared__ int4 shared_memory[];
        for (unsigned i = threadIdx.x; i < sizeof(BlockTotals) / sizeof(int4); i += blockDim.x)
            shared_memory[i] = make_int4(0, 0, 0, 0);
        __syncthreads();
        return *(BlockTotals *)shared_memory;
    }

    __device__ Key &stored_at(unsigned place) {
        return buckets[place / WAYS].keys[place % WAYS];
    }

    /* Multiplying by 2^32 over the golden ratio spreads keys evenly over the highest bits, and is
     * far cheaper than the map's own hash. */
    __device__ static unsigned quick_home(Key key) {
        constexpr unsigned GOLDEN = 0x9e3779b9;
        return __umulhi(((unsigned)key + (unsigned)((Word64)key >> 32) * GOLDEN) * GOLDEN, BUCKETS);
    }

    /* The search starts at bucket `home`, which must be the same whenever the key is. */
    __device__ __forceinline__ Spot search(Key key, unsigned home) const {
        const Key wanted = key ? key : 1;
        unsigned bucket = key ? min(home, ZERO_BUCKET - 1) : ZERO_BUCKET;
#pragma unroll 1
        for (unsigned step = 0; step < REACH; step++) {
            const Bucket seen = buckets[bucket];
            unsigned way = WAYS;
#pragma unroll
            for (unsigned other = 0; other < WAYS; other++)
                way = seen.keys[other] == wanted ? other : way;
            if (way < WAYS)
                return {bucket * WAYS + way, true};
#pragma unroll
            for (unsigned other = WAYS; other-- > 0;)
                way = seen.keys[other] == 0 ? other : way;
            if (way < WAYS)
                return {bucket * WAYS + way, false};
            bucket = bucket + 1 < ZERO_BUCKET ? bucket + 1 : 0;
        }
        return {NOWHERE, false};
    }

    /* False if another key took the vacant place first. */
    __device__ __forceinline__ bool claim(unsigned place, Key key) {
        const Key wanted = key ? key : 1, held = atomicCAS(&stored_at(place), 0, wanted);
        return held == 0 || held == wanted;
    }

    /* Finds the key or gives it a place; NOWHERE if there is none within reach. */
    __device__ __forceinline__ unsigned place_for(Key key, unsigned home) {
        for (;;) {
            const Spot spot = search(key, home);
            if (spot.is_there || spot.place == NOWHERE || claim(spot.place, key))
                return spot.place;
        }
    }

    /* Shared memory adds only 32 bits at once, so a wider total is added by halves. */
    __device__ __forceinline__ void add(unsigned place, Total amount) {
        unsigned *halves = (unsigned *)&totals[place];
        const unsigned before = atomicAdd(&halves[0], (unsigned)amount);
        if constexpr (sizeof(Total) == 8)
            if (const unsigned upper = (unsigned)((amount + before) >> 32))
                atomicAdd(&halves[1], upper);
    }

    /* Every thread of the block calls this, when it has made its last addition. */
    template <typename Value>
    __device__ void add_to(const MapTable<Key, Value> &table, Tally *tally) {
        __syncthreads();
        for (unsigned place = threadIdx.x; place < PLACES; place += blockDim.x)
            if (totals[place])
                table.template update<true>(place / WAYS == ZERO_BUCKET ? 0 : stored_at(place),
                                            totals[place], tally);
    }
};

/* The largest table whose totals are a map's values. With at most half of its places taken, few
 * keys are further than the next bucket from home. */
template <typename Key, typename Value>
using BlockValues =
    BlockTotals<Key, Value, TOTALS_BYTES / sizeof(typename MapTable<Key, Value>::Slot), 2>;

constexpr unsigned TABLE_THREADS = 1024; /* the most that a block can have */

/* Launches a block with a `Table` on each multiprocessor, or one for each tile if those are fewer.
 * A second would take the memory in which the multiprocessor caches the map's slots. */
template <typename Table, typename Kernel, typename... Arguments>
um_status launch_with_table(Kernel kernel, size_t tiles, cudaStream_t stream,
                            Arguments... arguments) {
    size_t multiprocessors = 0;
    UMI_TRY(umi_multiprocessors(&multiprocessors));
    UMI_TRY(UMI_CUDA(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                     sizeof(Table)));
    return launch_with(sizeof(Table), kernel, smaller(multiprocessors, tiles), TABLE_THREADS,
                       stream, arguments...);
}

#endif
