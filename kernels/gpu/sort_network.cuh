/* One thread sorts a few items in its registers. Registers cannot be indexed at run time, so the
 * comparisons are a fixed list, a sorting network, which the compiler works out for each size. */
#ifndef UMNEST_KERNELS_GPU_SORT_NETWORK_CUH
#define UMNEST_KERNELS_GPU_SORT_NETWORK_CUH

#include "gpu/sort_job.cuh"

#include <utility>

namespace umi_sort {

template <unsigned SIZE>
struct Network {
    unsigned count = 0;
    unsigned char low[SIZE * SIZE / 2] = {}, high[SIZE * SIZE / 2] = {};

    constexpr void compare(unsigned a, unsigned b) {
        low[count] = (unsigned char)a;
        high[count++] = (unsigned char)b;
    }
};

/* Odd-even transposition compares only neighbours, so equal keys keep their order. */
template <unsigned SIZE>
constexpr Network<SIZE> stable_network() {
    Network<SIZE> network;
    for (unsigned round = 0; round < SIZE; round++)
        for (unsigned i = round % 2; i + 1 < SIZE; i += 2)
            network.compare(i, i + 1);
    return network;
}

/* Batcher's merge exchange needs far fewer comparisons, but is not stable. The letters are those of
 * Knuth's The Art of Computer Programming, section 5.2.2. */
template <unsigned SIZE>
constexpr Network<SIZE> quick_network() {
    Network<SIZE> network;
    unsigned top = 1;
    while (2 * top < SIZE)
        top *= 2;
    for (unsigned p = top; p > 0; p /= 2)
        for (unsigned q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p)
            for (unsigned i = 0; i + d < SIZE; i++)
                if ((i & p) == r)
                    network.compare(i, i + d);
    return network;
}

template <unsigned SIZE, bool STABLE>
struct NetworkFor {
    static constexpr Network<SIZE> NETWORK =
        STABLE ? stable_network<SIZE>() : quick_network<SIZE>();
    static constexpr unsigned COUNT = NETWORK.count;
    template <unsigned STEP>
    static constexpr unsigned LOW = NETWORK.low[STEP];
    template <unsigned STEP>
    static constexpr unsigned HIGH = NETWORK.high[STEP];
};

template <typename K>
__device__ __forceinline__ void put_in_order(Item<K> &a, Item<K> &b) {
    const Item<K> first = a, second = b;
    if constexpr (K::BYTES == 4) {
        a.key = min(first.key, second.key);
        b.key = max(first.key, second.key);
    } else {
        bool swapped = second.key < first.key;
        /* Hides the comparison, which the compiler would make once for each side. */
        unsigned hidden = swapped;
        asm("" : "+r"(hidden));
        swapped = hidden;
        a = {swapped ? second.key : first.key, swapped ? second.id : first.id};
        b = {swapped ? first.key : second.key, swapped ? first.id : second.id};
    }
}

template <typename Steps, typename K, unsigned... STEP>
__device__ __forceinline__ void run_network(Item<K> *items,
                                            std::integer_sequence<unsigned, STEP...>) {
    (put_in_order(items[Steps::template LOW<STEP>], items[Steps::template HIGH<STEP>]), ...);
}

/* Without ids, nobody can tell equal keys apart. */
template <typename K, unsigned SIZE>
__device__ __forceinline__ void sort_in_registers(Item<K> (&items)[SIZE]) {
    using Steps = NetworkFor<SIZE, K::IDS>;
    run_network<Steps>(items, std::make_integer_sequence<unsigned, Steps::COUNT>());
}

} // namespace umi_sort

#endif
