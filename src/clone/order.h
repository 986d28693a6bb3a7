/* Puts records in the order of their addresses, in near linear time. */
#ifndef UMNEST_SRC_ORDER_H
#define UMNEST_SRC_ORDER_H

#include "clone/tables.h"

/* Stands for a record, with enough of it that most readers need not look the record up. */
typedef struct umi_entry {
    uintptr_t address;
    uint32_t index;
    uint32_t bytes; /* 0 if the record has no size, or one that does not fit */
} umi_entry;

typedef UMI_LIST_OF(umi_entry) umi_entries;

/* Each is `stride` bytes and starts with a uintptr_t, its address. */
typedef struct umi_records {
    const void *items;
    size_t count, stride;
    bool sized; /* a size_t, the record's size, follows the address */
} umi_records;

/* Fills an empty list with an entry for each record, by rising address. The caller frees the list,
 * even after a failure. */
um_status umi_order(umi_records records, umi_entries *entries);

#endif
