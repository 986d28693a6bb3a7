#include "image/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t umi_hash_plain(const void *start, size_t bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(start, bytes, seed);
}
