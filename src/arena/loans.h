/* Loans of allocations to other libraries, through DLPack or Arrow. While an allocation is lent, it
 * is neither freed nor resized, and its arena stays on its side and is not reset or destroyed. */
#ifndef UMNEST_SRC_LOANS_H
#define UMNEST_SRC_LOANS_H

#include "arena/holds.h"

/* The caller is inside umi_arena_stay. Fails unless the bytes, which may be none, lie in one live
 * allocation. An allocation may be lent many times. On the device it waits for the arena's
 * arrival. */
um_status umi_allocation_lend(um_arena *arena, const void *pointer, size_t bytes,
                              void **allocation_start);

/* From any thread, without the lock. It may finish an um_arena_destroy. */
void umi_allocation_take_back(um_arena *arena, void *allocation_start);

/* Fails if the allocation that starts there is lent. Needs the lock. */
um_status umi_require_unlent(um_arena *arena, const void *allocation_start);

#endif
