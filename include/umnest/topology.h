/** @file
 * GPUs, NUMA nodes and the choice between them. Any thread may make any call.
 *
 * The library allocates these structs, and later versions add fields at their ends. So reach
 * them only through the pointers that it gives. Nodes and CPUs go by the operating system's
 * numbers, and those outside the process's cpuset are left out. */
#ifndef UMNEST_TOPOLOGY_H
#define UMNEST_TOPOLOGY_H

#include <umnest/arena.h>

/** A NUMA node. */
typedef struct um_numa_node {
    int id;           /**< The node's number. */
    const int *cpus;  /**< The nearest CPUs, ascending. A node with none has its neighbours'. */
    size_t cpu_count; /**< The length of `cpus`. */
    uint64_t bytes;   /**< The node's memory. */
    const char *kind; /**< hwloc's word, such as "HBM" or "GPUMemory", or else "DRAM". */
} um_numa_node;

/** A GPU, and what lies near it. */
typedef struct um_gpu {
    const char *pci;          /**< Its address, such as "0000:34:00.0". */
    const char *name;         /**< Its model, or "" if that is unknown. */
    const char *why_unusable; /**< NULL if an arena can use it. */
    int device;               /**< CUDA's number for it, or -1 if CUDA does not see it. */
    bool managed;             /**< It supports managed memory. */
    bool concurrent;          /**< The host may touch managed memory while a kernel runs. */
    bool pageable;            /**< Its kernels can read ordinary host memory. */
    bool located;             /**< False if the system does not say what lies near it. */
    size_t free_bytes;        /**< Its free memory, or 0 if it is unusable. */
    size_t total_bytes;       /**< All its memory, or 0 if it is unusable. */
    const int *numa_nodes;    /**< The nearest nodes with memory. Arenas use the first. */
    size_t numa_node_count;   /**< The length of `numa_nodes`. */
    const int *cpus;          /**< The nearest CPUs, ascending. */
    size_t cpu_count;         /**< The length of `cpus`. */
} um_gpu;

/** A machine's GPUs and nodes, and where a default arena would go. */
typedef struct um_topology {
    const um_gpu *const *gpus;        /**< CUDA's GPUs in its order, then NVIDIA's others. */
    size_t gpu_count;                 /**< The length of `gpus`. */
    const um_numa_node *const *nodes; /**< The NUMA nodes. */
    size_t node_count;                /**< The length of `nodes`. */
    bool foreign;                     /**< It describes another machine, as with `HWLOC_XMLFILE`. */
    int device;                       /**< What a default arena on this thread would take, or -1. */
    int numa_node;                    /**< The node for that arena's host pages, or -1 for any. */
    const char *why;                  /**< The reason for that device. */
} um_topology;

/** Takes a snapshot of the machine, or returns NULL. um_topology_free() frees it.
 *
 * Reading the free memory briefly makes a context on each GPU, which is slow. The thread's CUDA
 * state ends as it began. */
UM_API um_topology *um_topology_probe(void);

/** Frees a snapshot. NULL is ignored. */
UM_API void um_topology_free(um_topology *topology);

/** The GPU of a launcher's local rank, or NULL if there is none.
 *
 * Ranks take turns over CUDA's GPUs that are not prohibited, or over all the GPUs of a foreign
 * machine. */
UM_API const um_gpu *um_topology_rank_gpu(const um_topology *topology, size_t local_rank);

/** Narrows the calling thread's CPUs to those near this CUDA device.
 *
 * It returns UM_ERROR_UNAVAILABLE if the thread has none of them, if they are unknown, or if the
 * topology is foreign. */
UM_API um_status um_bind_thread(int device);

#endif
