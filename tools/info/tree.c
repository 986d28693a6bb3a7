#include "report.h"

#include <stdio.h>

static double gibibytes(uint64_t bytes) {
    return (double)bytes / (1 << 30);
}

/* As "CPUs 0-3,8". */
static void print_ranges(const char *noun, const int *ids, size_t count) {
    printf("%s%s%s", count ? "" : "no ", noun, count == 1 ? "" : "s");
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && ids[last + 1] == ids[last] + 1)
            last++;
        printf("%c%d", first ? ',' : ' ', ids[first]);
        if (last > first)
            printf("-%d", ids[last]);
    }
}

static void print_locality(const um_gpu *gpu) {
    if (!gpu->located) {
        puts("locality unknown");
    } else if (gpu->numa_node_count == 0 && gpu->cpu_count == 0) {
        puts("locality empty: its CPUs and nodes are all outside the cpuset");
    } else {
        printf("near ");
        print_ranges("NUMA node", gpu->numa_nodes, gpu->numa_node_count);
        printf("%s and ", gpu->numa_node_count ? "" : " with memory");
        print_ranges("CPU", gpu->cpus, gpu->cpu_count);
        putchar('\n');
    }
}

static void print_gpu(const um_gpu *gpu) {
    printf("    GPU %s%s%s\n      ", gpu->pci, *gpu->name ? "  " : "", gpu->name);
    print_locality(gpu);
    printf("      ");
    if (gpu->device >= 0)
        printf("CUDA device %d, ", gpu->device);
    if (gpu->why_unusable) {
        printf("unusable: %s\n", gpu->why_unusable);
        return;
    }
    printf("%.1f of %.1f GiB free\n", gibibytes(gpu->free_bytes), gibibytes(gpu->total_bytes));
    printf("      managed memory: %s, concurrent access: %s, pageable access: %s\n",
           gpu->managed ? "yes" : "no", gpu->concurrent ? "yes" : "no",
           gpu->pageable ? "yes" : "no");
}

/* Each GPU stands under the node that its arenas use, or under -1 if there is none. */
static void print_gpus_under(const um_topology *topology, int node) {
    size_t printed = 0;
    for (size_t i = 0; i < topology->gpu_count; i++) {
        const um_gpu *gpu = topology->gpus[i];
        if (node != (gpu->numa_node_count ? gpu->numa_nodes[0] : -1))
            continue;
        if (node < 0 && printed++ == 0)
            puts("  On no known node");
        print_gpu(gpu);
    }
}

static void print_machine(const um_topology *topology) {
    printf("%s: %zu NUMA node%s, %zu NVIDIA GPU%s\n",
           topology->foreign ? "Another machine, as described to hwloc" : "This machine",
           topology->node_count, topology->node_count == 1 ? "" : "s", topology->gpu_count,
           topology->gpu_count == 1 ? "" : "s");
    for (size_t i = 0; i < topology->node_count; i++) {
        const um_numa_node *node = topology->nodes[i];
        printf("  NUMA node %d: ", node->id);
        if (node->bytes)
            printf("%.1f GiB of %s, near ", gibibytes(node->bytes), node->kind);
        else
            printf("no memory, near ");
        print_ranges("CPU", node->cpus, node->cpu_count);
        putchar('\n');
        print_gpus_under(topology, node->id);
    }
    print_gpus_under(topology, -1);
}

static void print_choice(const um_topology *topology) {
    printf("\nA default arena on this machine takes ");
    if (topology->device < 0)
        printf("no GPU");
    else
        printf("CUDA device %d", topology->device);
    if (topology->numa_node >= 0)
        printf(" and NUMA node %d", topology->numa_node);
    printf("\n  because %s\n\nMemory kinds\n", topology->why);
    for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_HOST; kind++) {
        if (um_memory_available(kind, topology->device) == UM_OK)
            printf("  %s memory is available\n", um_memory_name(kind));
        else
            printf("  %s\n", um_error());
    }
}

static void print_rank(const um_topology *topology, size_t rank) {
    const um_gpu *gpu = um_topology_rank_gpu(topology, rank);
    printf("  rank %zu: ", rank);
    if (gpu) {
        printf("GPU %s, ", gpu->pci);
        print_locality(gpu);
    } else {
        puts("no GPU");
    }
}

void print_tree(const um_topology *topology, size_t ranks) {
    print_machine(topology);
    print_choice(topology);
    if (ranks)
        puts("\nRanks");
    for (size_t rank = 0; rank < ranks; rank++)
        print_rank(topology, rank);
}
