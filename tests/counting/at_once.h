/* Kernel calls from several threads at the same time. */
#ifndef UMNEST_TESTS_COUNTING_AT_ONCE_H
#define UMNEST_TESTS_COUNTING_AT_ONCE_H

#include "harness.h"

enum { CALLERS = 4 };

typedef um_status caller_work(const void *shared, size_t caller, um_stream stream);

/* Each caller gets a thread and, unless the CPU does the work, a stream. Requires that all succeed,
 * and waits for the streams. */
void call_at_once(caller_work *work, const void *shared);

#endif
