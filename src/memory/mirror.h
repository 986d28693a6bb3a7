/* What the files of the mirrored kind share. They build on each other in the order written.c,
 * mirrored.c, changes.c. */
#ifndef UMNEST_MEMORY_MIRROR_H
#define UMNEST_MEMORY_MIRROR_H

#include "kind.h"

/* written.c: which pages the host has written. Ranges are whole pages of the system's size. */

typedef struct umi_tracker umi_tracker;

/* NULL if the system refuses. */
umi_tracker *umi_tracker_open(void);
void umi_tracker_close(umi_tracker *tracker);
/* Every page of a range that it starts to watch counts as written. */
bool umi_tracker_watch(umi_tracker *tracker, void *start, size_t bytes);
void umi_tracker_unwatch(umi_tracker *tracker, void *start, size_t bytes);
/* Reports the written stretches in order. If it `clears` them, each page's next write costs a
 * fault. */
typedef void umi_written(void *context, char *start, size_t bytes);
bool umi_tracker_scan(umi_tracker *tracker, char *start, size_t bytes, bool clears,
                      umi_written *report, void *context);
/* Watched pages may be remapped only between these two. */
bool umi_tracker_admit_remaps(umi_tracker *tracker);
void umi_tracker_end_remaps(umi_tracker *tracker);

/* mirrored.c */

typedef struct umi_mirror {
    umi_gpu_windows device;
    umi_backing host;   /* the host's window, which may go on past the backing's size */
    char *host_as_seen; /* by kernels */
    bool lent, watched;
} umi_mirror;

/* The state of these backings starts with a mirror. */
um_status umi_mirror_build(umi_backing *backing, size_t extra_host_bytes);
void umi_mirror_release(umi_backing *backing);
void umi_mirror_unwatch(const umi_backing *backing);
/* Puts every backing's host pages at the user's addresses, or back in their window. */
um_status umi_mirrors_lend(umi_memory *memory, bool lent);
um_status umi_mirrors_hand_over(umi_memory *memory, umi_towards to, um_stream stream);
char *umi_mirror_host_copy(const umi_range *range);
char *umi_mirror_device_copy(const umi_range *range);

#endif
