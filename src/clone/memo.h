/* A hash table from two words to one, for what a walk must not work out twice. */
#ifndef UMNEST_SRC_MEMO_H
#define UMNEST_SRC_MEMO_H

#include "base/error.h"

typedef struct umi_key {
    uint64_t address;
    uint64_t tag; /* never 0, which marks an empty slot */
} umi_key;

typedef struct umi_note {
    umi_key key;
    uint64_t value;
} umi_note;

/* Starts zeroed. */
typedef struct umi_memo {
    umi_note *notes;
    size_t count, capacity;
    unsigned shift; /* turns a hash into a slot */
} umi_memo;

static inline bool umi_same_key(umi_key a, umi_key b) {
    return a.address == b.address && a.tag == b.tag;
}

/* Where the search for a key starts, in a memo that is not empty. */
static inline umi_note *umi_memo_home(const umi_memo *memo, umi_key key) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    /* The rotation puts the bits in which neighbouring regions differ lowest, where multiplying
     * spreads them most evenly. */
    uint64_t rotated = key.address >> 10 | key.address << 54;
    return memo->notes + ((rotated + key.tag * golden) * golden >> memo->shift);
}

/* The key's note, added with a value of 0 if need be, and good until the next call. NULL, with
 * the error set, if there is no memory. */
umi_note *umi_memo_note(umi_memo *memo, umi_key key);

void umi_memo_free(umi_memo *memo);

#endif
