/* Lets the host read bytes wherever they are: in place if it can, and otherwise from a copy. */
#ifndef UMNEST_SRC_FETCH_H
#define UMNEST_SRC_FETCH_H

#include "rows/rows.h"

/* Where memory outside arenas may be, and what must finish before it is read. */
typedef struct umi_origin {
    int device; /* -1 if it is ordinary memory, which needs no CUDA call */
    um_stream stream;
} umi_origin;

/* DLPack and Arrow number the kinds of device alike. Fails for one that is not CUDA's or the CPU.
 */
um_status umi_origin_of(int device_type, int64_t device_id, um_stream stream, umi_origin *origin);

/* Waits for the stream's work, and for `event` unless that is NULL. On the CPU it does nothing. */
um_status umi_origin_wait(umi_origin origin, const umi_event *event);

/* Starts zeroed, on the caller's stack. umi_fetched_end must follow, after a failure too. */
typedef struct umi_fetched {
    const char *bytes;
    void *copy;
    umi_use use; /* of the arena that they lie in */
} umi_fetched;

/* `name` is for messages. */
um_status umi_fetch(const void *pointer, size_t bytes, umi_origin origin, const char *name,
                    umi_fetched *fetched);

void umi_fetched_end(umi_fetched *fetched);

#endif
