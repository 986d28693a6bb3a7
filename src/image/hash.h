/* The 64-bit XXH3. xxHash picks its vector instructions when it is compiled, and with those that
 * every x86 has, hashing takes half as long as reading. So there it is compiled twice. */
#ifndef UMNEST_SRC_HASH_H
#define UMNEST_SRC_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t umi_hash_plain(const void *start, size_t bytes, uint64_t seed);
uint64_t umi_hash_avx2(const void *start, size_t bytes, uint64_t seed);

static inline uint64_t umi_hash(const void *start, size_t bytes, uint64_t seed) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return umi_hash_avx2(start, bytes, seed);
#endif
    return umi_hash_plain(start, bytes, seed);
}

#endif
