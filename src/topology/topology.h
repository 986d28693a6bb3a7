/* The choice of a GPU and a NUMA node, and the binding of pages to that node. All of it is
 * thread-safe. */
#ifndef UMNEST_TOPOLOGY_TOPOLOGY_H
#define UMNEST_TOPOLOGY_TOPOLOGY_H

#include "cuda/cuda.h"

enum { UMI_MOST_GPUS = 256 }; /* CUDA shows fewer devices */

typedef struct umi_placement {
    int device;        /* -1 where there is no GPU */
    int numa_node;     /* an allowed OS node with memory near the GPU; -1 if unknown */
    bool should_bind;  /* other nodes could hold host pages too, so placing them matters */
    bool recorded;     /* the topology is that of another machine, and must not be acted on */
    bool make_current; /* the device came neither from `requested` nor from the caller's context */
    const char *why;   /* the reason for the device, as a static text */
} umi_placement;

/* `requested` is a CUDA device or -1. Leaves the current device as it was. */
um_status umi_place(int requested, umi_placement *placement);

/* Is this an allowed OS node that has ordinary memory? */
bool umi_numa_node_usable(int node);

/* Prefers `node` for pages not yet touched. False if the system would not. */
bool umi_bind_pages(void *start, size_t bytes, int node);

/* Returns work(argument), whose new pages go to `node` unless that is -1, or the system refuses.
 * The thread's policy is restored. */
um_status umi_run_on_node(int node, um_status (*work)(void *argument), void *argument,
                          bool *refused);

#endif
