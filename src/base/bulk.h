/* memcpy and memset, on several threads when the size repays them. */
#ifndef UMNEST_SRC_BULK_H
#define UMNEST_SRC_BULK_H

#include <stddef.h>

/* A thread's share of a copy; work of less than UMI_PARALLEL_BYTES stays on the caller's. */
#define UMI_PIECE_BYTES ((size_t)256 << 10)
#define UMI_PARALLEL_BYTES ((size_t)4 << 20)

/* Threads that share a fresh huge page would each clear one, and all but one throw it away. */
#define UMI_HUGE_PAGE ((size_t)2 << 20)

/* A size of zero may come with NULL pointers. */
void umi_copy(void *to, const void *from, size_t bytes);
void umi_zero(void *start, size_t bytes);

/* umi_copy on this many threads, even inside a shared loop. */
void umi_copy_on(size_t threads, void *to, const void *from, size_t bytes);

#endif
