/* Puts records in the order of their addresses, in near linear time. */
#ifndef UMNEST_SRC_ORDER_H
#define UMNEST_SRC_ORDER_H

#include "clone/tables.h"

/* Fills an empty list with the records' indices, by rising key. Each record is `stride` bytes and
 * starts with its key, a uintptr_t. The caller frees the list, even after a failure. */
um_status umi_order(const void *records, size_t count, size_t stride, umi_indices *order);

#endif
