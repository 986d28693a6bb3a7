#include "report.h"

#include <inttypes.h>
#include <stdio.h>

static void print_text(const char *before, const char *text) {
    printf("%s%s", before, text ? "\"" : "null");
    if (!text)
        return;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < ' ' || *byte == '"' || *byte == '\\')
            printf("\\u%04x", *byte);
        else
            putchar(*byte);
    }
    putchar('"');
}

/* A negative id stands for none. */
static void print_id(const char *before, int id) {
    if (id < 0)
        printf("%snull", before);
    else
        printf("%s%d", before, id);
}

static void print_ids(const char *before, const int *ids, size_t count) {
    printf("%s[", before);
    for (size_t i = 0; i < count; i++)
        print_id(i ? ", " : "", ids[i]);
    putchar(']');
}

static void print_flag(const char *key, bool flag) {
    printf(", \"%s\": %s", key, flag ? "true" : "false");
}

static void open_item(size_t index) {
    printf("%s\n    {", index ? "," : "");
}

static void print_gpu(const um_gpu *gpu) {
    print_text("\"pci\": ", gpu->pci);
    print_ids(", \"numa\": ", gpu->numa_nodes, gpu->numa_node_count);
    print_text(", \"name\": ", gpu->name);
    print_id(", \"device\": ", gpu->device);
    print_text(", \"why_unusable\": ", gpu->why_unusable);
    if (!gpu->why_unusable) {
        printf(", \"free_bytes\": %zu, \"total_bytes\": %zu", gpu->free_bytes, gpu->total_bytes);
        print_flag("managed", gpu->managed);
        print_flag("concurrent", gpu->concurrent);
        print_flag("pageable", gpu->pageable);
    }
    print_flag("located", gpu->located);
    print_ids(", \"cpus\": ", gpu->cpus, gpu->cpu_count);
    putchar('}');
}

static void print_node(const um_numa_node *node) {
    printf("\"id\": %d, \"bytes\": %" PRIu64, node->id, node->bytes);
    print_text(", \"kind\": ", node->kind);
    print_ids(", \"cpus\": ", node->cpus, node->cpu_count);
    putchar('}');
}

static void print_kind(um_memory kind, int device) {
    print_text("\"kind\": ", um_memory_name(kind));
    bool available = um_memory_available(kind, device) == UM_OK;
    print_text(", \"why_unavailable\": ", available ? NULL : um_error());
    putchar('}');
}

static void print_rank(const um_topology *topology, size_t rank) {
    const um_gpu *gpu = um_topology_rank_gpu(topology, rank);
    printf("\"rank\": %zu", rank);
    print_text(", \"gpu\": ", gpu ? gpu->pci : NULL);
    print_ids(", \"numa\": ", gpu ? gpu->numa_nodes : NULL, gpu ? gpu->numa_node_count : 0);
    putchar('}');
}

void print_json(const um_topology *topology, size_t ranks) {
    printf("{\n  \"foreign\": %s,\n  \"gpus\": [", topology->foreign ? "true" : "false");
    for (size_t i = 0; i < topology->gpu_count; i++) {
        open_item(i);
        print_gpu(topology->gpus[i]);
    }
    printf("\n  ],\n  \"nodes\": [");
    for (size_t i = 0; i < topology->node_count; i++) {
        open_item(i);
        print_node(topology->nodes[i]);
    }
    print_id("\n  ],\n  \"choice\": {\"device\": ", topology->device);
    print_id(", \"numa_node\": ", topology->numa_node);
    print_text(", \"why\": ", topology->why);
    printf("},\n  \"memory\": [");
    for (um_memory kind = UM_MEMORY_MANAGED; kind <= UM_MEMORY_HOST; kind++) {
        open_item((size_t)(kind - UM_MEMORY_MANAGED));
        print_kind(kind, topology->device);
    }
    if (ranks)
        printf("\n  ],\n  \"ranks\": [");
    for (size_t rank = 0; rank < ranks; rank++) {
        open_item(rank);
        print_rank(topology, rank);
    }
    puts("\n  ]\n}");
}
