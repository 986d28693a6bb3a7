/* The public snapshot of the machine. */
#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <umnest/topology.h>

enum { NVIDIA_VENDOR = 0x10de, DISPLAY_CLASS = 0x03 }; /* NVSwitches and NICs are other classes */

typedef struct chunk {
    struct chunk *next;
    max_align_t bytes[];
} chunk;

typedef struct snapshot {
    um_topology shown;
    chunk *chunks; /* all that `shown` points to, but for texts that outlive it */
    hwloc_topology_t machine;
    const um_gpu **gpus, **rank_gpus;
    size_t rank_gpu_count;
} snapshot;

typedef struct gpu_entry {
    um_gpu shown;
    char pci[UMI_PCI_BYTES], name[UMI_NAME_BYTES];
} gpu_entry;

/* Zeroed, and freed with the snapshot. */
static void *take(snapshot *probe, size_t bytes) {
    chunk *taken = calloc(1, sizeof *taken + bytes);
    if (!taken)
        return NULL;
    taken->next = probe->chunks;
    probe->chunks = taken;
    return taken->bytes;
}

static um_status list_cpus(snapshot *probe, hwloc_obj_t part, const int **list, size_t *count) {
    int *cpus = take(probe, (size_t)(hwloc_bitmap_last(part->cpuset) + 1) * sizeof *cpus);
    if (!cpus)
        return UMI_FAIL_HOST_MEMORY();
    for (int cpu = -1; (cpu = hwloc_bitmap_next(part->cpuset, cpu)) >= 0;)
        cpus[(*count)++] = cpu;
    *list = cpus;
    return UM_OK;
}

static um_status list_nodes(snapshot *probe) {
    size_t count = (size_t)hwloc_get_nbobjs_by_type(probe->machine, HWLOC_OBJ_NUMANODE);
    const um_numa_node **table = take(probe, count * sizeof *table);
    um_numa_node *node = take(probe, count * sizeof *node);
    if (!table || !node)
        return UMI_FAIL_HOST_MEMORY();
    probe->shown.nodes = table;
    for (hwloc_obj_t found = NULL; (found = umi_next_node(probe->machine, found)); node++) {
        node->id = (int)found->os_index;
        node->bytes = found->attr->numanode.local_memory;
        node->kind = found->subtype ? found->subtype : "DRAM";
        UMI_TRY(list_cpus(probe, found, &node->cpus, &node->cpu_count));
        table[probe->shown.node_count++] = node;
    }
    return UM_OK;
}

static um_status locate(snapshot *probe, hwloc_obj_t pci_device, um_gpu *gpu) {
    hwloc_obj_t locality = umi_locality_of(probe->machine, pci_device);
    gpu->located = locality != NULL;
    if (!locality)
        return UM_OK;
    int *nodes = take(probe, probe->shown.node_count * sizeof *nodes);
    if (!nodes)
        return UMI_FAIL_HOST_MEMORY();
    for (hwloc_obj_t node = NULL; (node = umi_next_near_node(probe->machine, locality, node));)
        nodes[gpu->numa_node_count++] = (int)node->os_index;
    gpu->numa_nodes = nodes;
    return list_cpus(probe, locality, &gpu->cpus, &gpu->cpu_count);
}

static gpu_entry *append_gpu(snapshot *probe, int device, bool takes_ranks) {
    gpu_entry *entry = take(probe, sizeof *entry);
    if (!entry)
        return NULL;
    entry->shown = (um_gpu){.pci = entry->pci, .name = entry->name, .device = device};
    probe->gpus[probe->shown.gpu_count++] = &entry->shown;
    if (takes_ranks || probe->shown.foreign)
        probe->rank_gpus[probe->rank_gpu_count++] = &entry->shown;
    return entry;
}

static um_status ask_cuda(um_gpu *gpu, bool prohibited) {
    umi_gpu_abilities abilities;
    UMI_TRY(umi_gpu_get_abilities(gpu->device, &abilities));
    gpu->managed = abilities.managed;
    gpu->concurrent = abilities.concurrent;
    gpu->pageable = abilities.pageable;
    if (prohibited) {
        gpu->why_unusable = "its compute mode is prohibited; nvidia-smi -c changes that";
        return UM_OK;
    }
    umi_gpu_capacity memory;
    UMI_TRY(umi_gpu_probe_capacity(gpu->device, &memory));
    gpu->free_bytes = memory.free_bytes;
    gpu->total_bytes = memory.total_bytes;
    gpu->why_unusable = memory.refused ? "it is full, or another process holds it" : NULL;
    return UM_OK;
}

static um_status add_cuda_gpu(snapshot *probe, int device) {
    char pci[UMI_PCI_BYTES];
    UMI_TRY(umi_gpu_pci(device, pci));
    hwloc_obj_t pci_device = hwloc_get_pcidev_by_busidstring(probe->machine, pci);
    if (!pci_device && probe->shown.foreign)
        return UM_OK; /* no part of the machine described */
    bool prohibited = false;
    UMI_TRY(umi_gpu_is_prohibited(device, &prohibited));
    gpu_entry *entry = append_gpu(probe, device, !prohibited);
    if (!entry)
        return UMI_FAIL_HOST_MEMORY();
    snprintf(entry->pci, sizeof entry->pci, "%s", pci);
    UMI_TRY(umi_gpu_name(device, entry->name));
    UMI_TRY(ask_cuda(&entry->shown, prohibited));
    return locate(probe, pci_device, &entry->shown);
}

static bool is_unlisted_gpu(const snapshot *probe, hwloc_obj_t pci_device) {
    if (pci_device->attr->pcidev.vendor_id != NVIDIA_VENDOR ||
        pci_device->attr->pcidev.class_id >> 8 != DISPLAY_CLASS)
        return false;
    for (size_t i = 0; i < probe->shown.gpu_count && probe->gpus[i]->device >= 0; i++)
        if (hwloc_get_pcidev_by_busidstring(probe->machine, probe->gpus[i]->pci) == pci_device)
            return false;
    return true;
}

static um_status add_unseen_gpu(snapshot *probe, hwloc_obj_t pci_device, const char *why) {
    gpu_entry *entry = append_gpu(probe, -1, false);
    if (!entry)
        return UMI_FAIL_HOST_MEMORY();
    const struct hwloc_pcidev_attr_s *address = &pci_device->attr->pcidev;
    snprintf(entry->pci, sizeof entry->pci, "%04x:%02x:%02x.%x", address->domain, address->bus,
             address->dev, address->func);
    const char *name = hwloc_obj_get_info_by_name(pci_device, "PCIDevice");
    snprintf(entry->name, sizeof entry->name, "%s", name ? name : "");
    entry->shown.why_unusable = why;
    return locate(probe, pci_device, &entry->shown);
}

static um_status list_gpus(snapshot *probe) {
    int count = 0;
    const char *why_unseen = NULL;
    UMI_TRY(umi_gpu_count(&count, &why_unseen));
    if (probe->shown.foreign)
        why_unseen = "it is in another machine";
    else if (count > 0)
        why_unseen = "CUDA does not see it; check CUDA_VISIBLE_DEVICES and the container's devices";
    size_t most =
        (size_t)count + (size_t)hwloc_get_nbobjs_by_type(probe->machine, HWLOC_OBJ_PCI_DEVICE);
    probe->shown.gpus = probe->gpus = take(probe, most * sizeof *probe->gpus);
    probe->rank_gpus = take(probe, most * sizeof *probe->rank_gpus);
    if (!probe->gpus || !probe->rank_gpus)
        return UMI_FAIL_HOST_MEMORY();
    for (int device = 0; device < count; device++)
        UMI_TRY(add_cuda_gpu(probe, device));
    for (hwloc_obj_t found = NULL; (found = hwloc_get_next_pcidev(probe->machine, found));)
        if (is_unlisted_gpu(probe, found))
            UMI_TRY(add_unseen_gpu(probe, found, why_unseen));
    return UM_OK;
}

static um_status fill(snapshot *probe) {
    UMI_TRY(umi_machine(&probe->machine));
    probe->shown.foreign = !hwloc_topology_is_thissystem(probe->machine);
    umi_placement placement;
    UMI_TRY(umi_place(-1, &placement));
    probe->shown.why = placement.why;
    probe->shown.device = placement.device;
    probe->shown.numa_node = placement.numa_node;
    UMI_TRY(list_nodes(probe));
    return list_gpus(probe);
}

um_topology *um_topology_probe(void) {
    snapshot *probe = calloc(1, sizeof *probe);
    if (!probe) {
        (void)UMI_FAIL_HOST_MEMORY();
        return NULL;
    }
    if (fill(probe) == UM_OK)
        return &probe->shown;
    um_topology_free(&probe->shown);
    return NULL;
}

void um_topology_free(um_topology *topology) {
    snapshot *probe = (snapshot *)topology;
    while (probe && probe->chunks) {
        chunk *first = probe->chunks;
        probe->chunks = first->next;
        free(first);
    }
    free(probe);
}

const um_gpu *um_topology_rank_gpu(const um_topology *topology, size_t local_rank) {
    const snapshot *probe = (const snapshot *)topology;
    if (!probe)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT, "the topology is NULL; check um_topology_probe");
    if (probe->rank_gpu_count == 0)
        return UMI_FAIL_NULL(UM_ERROR_UNAVAILABLE, "no GPU can take a rank; umnest-info says why");
    return probe->rank_gpus[local_rank % probe->rank_gpu_count];
}
