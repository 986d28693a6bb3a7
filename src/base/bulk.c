#include "base/bulk.h"

#include "base/parallel.h"

#include <string.h>

typedef struct transfer {
    char *to;
    const char *from;
} transfer;

static void copy_part(void *job, size_t begin, size_t end) {
    const transfer *whole = job;
    memcpy(whole->to + begin, whole->from + begin, end - begin);
}

static void zero_part(void *start, size_t begin, size_t end) {
    memset((char *)start + begin, 0, end - begin);
}

void umi_copy_on(size_t threads, void *to, const void *from, size_t bytes) {
    umi_parallel(threads, bytes, UMI_HUGE_PAGE, copy_part, &(transfer){to, from});
}

void umi_copy(void *to, const void *from, size_t bytes) {
    if (bytes >= UMI_PARALLEL_BYTES)
        umi_copy_on(umi_threads_for(bytes), to, from, bytes);
    else if (bytes)
        memcpy(to, from, bytes);
}

void umi_zero(void *start, size_t bytes) {
    if (bytes >= UMI_PARALLEL_BYTES)
        umi_parallel(umi_threads_for(bytes), bytes, UMI_HUGE_PAGE, zero_part, start);
    else if (bytes)
        memset(start, 0, bytes);
}
