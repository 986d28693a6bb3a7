/* A hash table from two words to one, with open addressing. */
#ifndef UMNEST_SRC_HASH_H
#define UMNEST_SRC_HASH_H

#include "base/error.h"

typedef struct umi_hash_key {
    uint64_t address;
    uint64_t tag; /* never 0, which marks an empty slot */
} umi_hash_key;

typedef struct umi_hash_entry {
    umi_hash_key key;
    uint64_t value;
} umi_hash_entry;

/* Starts zeroed. */
typedef struct umi_hash_table {
    umi_hash_entry *entries;
    size_t count, capacity;
    unsigned shift; /* turns a hash into a slot */
} umi_hash_table;

static inline bool umi_same_key(umi_hash_key a, umi_hash_key b) {
    return a.address == b.address && a.tag == b.tag;
}

/* Where the search for a key starts, in a table that is not empty. */
static inline umi_hash_entry *umi_hash_home(const umi_hash_table *table, umi_hash_key key) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    /* The rotation puts the bits in which neighbouring regions differ lowest, where multiplying
     * spreads them most evenly. */
    uint64_t rotated = key.address >> 10 | key.address << 54;
    return table->entries + ((rotated + key.tag * golden) * golden >> table->shift);
}

/* The key's entry, added with a value of 0 if need be, and good until the next call. NULL, with
 * the error set, if there is no memory. */
umi_hash_entry *umi_hash_find_or_add(umi_hash_table *table, umi_hash_key key);

void umi_hash_free(umi_hash_table *table);

#endif
