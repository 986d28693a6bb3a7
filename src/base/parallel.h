/* Shares a loop among threads that end with the call.
 *
 * A library must leave its host process as it found it. A pool of threads would hang a forked
 * child and crash after dlclose, so none is kept. Threads inherit the caller's CPU affinity, and
 * if none can be started the caller does all the work. */
#ifndef UMNEST_SRC_PARALLEL_H
#define UMNEST_SRC_PARALLEL_H

#include "base/error.h"

/* Starting and joining a thread costs about as much as copying a quarter of this. */
#define UMI_BYTES_PER_THREAD ((size_t)2 << 20)

/* Does the items from `begin` up to `end`. A failure goes into `job`, since um_error belongs to
 * each thread. */
typedef void umi_task(void *job, size_t begin, size_t end);

/* How many threads repay work that takes as long as copying `bytes`. It is at least 1, and at most
 * the CPUs that the caller may run on, or OMP_NUM_THREADS if that is less. Inside a shared loop it
 * is 1. */
UMI_SHARED size_t umi_threads_for(size_t bytes);

/* Runs `task` over the items from 0 up to `count`, on the caller and up to `threads` - 1 others.
 * Each takes `grain` items at a time, so uneven work balances. One thread takes all at once. */
UMI_SHARED void umi_parallel(size_t threads, size_t count, size_t grain, umi_task *task, void *job);

/* A grain for items that cost about the same. */
static inline size_t umi_even_grain(size_t count, size_t threads) {
    const size_t turns_per_thread = 16; /* so that a thread that starts late costs little */
    return count / (threads * turns_per_thread) + 1;
}

#endif
