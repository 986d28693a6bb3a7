/* Sorts records by address, in near linear time. */
#ifndef UMNEST_SRC_SORT_H
#define UMNEST_SRC_SORT_H

#include "base/array.h"

/* Stands for a record, with enough of it that most readers need not look the record up. */
typedef struct umi_sort_entry {
    uintptr_t address;
    uint32_t index;
    uint32_t bytes; /* 0 if the record has no size, or one that does not fit */
} umi_sort_entry;

typedef UMI_ARRAY_OF(umi_sort_entry) umi_sort_entries;

/* Each is `stride` bytes and starts with a uintptr_t, its address. */
typedef struct umi_sort_input {
    const void *items;
    size_t count, stride;
    bool sized; /* a size_t, the record's size, follows the address */
} umi_sort_input;

/* Fills an empty array with an entry for each record, by rising address. The caller frees the
 * array, even after a failure. */
um_status umi_sort_by_address(umi_sort_input records, umi_sort_entries *entries);

/* How many of the sorted entries lie below an address. */
size_t umi_sorted_below(const umi_sort_entries *sorted, uintptr_t address);

#endif
