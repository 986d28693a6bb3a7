/* The public snapshot of the machine. */
#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <umnest/topology.h>

enum { NVIDIA_VENDOR = 0x10de, DISPLAY_CLASS = 0x03 }; /* NVSwitches and NICs are other classes */

/* Each node and each GPU is one block, with what it points to. */
typedef struct node_entry {
    um_numa_node shown;
    int cpus[];
} node_entry;

typedef struct gpu_entry {
    um_gpu shown;
    bool takes_ranks;
    char pci[UMI_PCI_BYTES], name[UMI_NAME_BYTES];
    int numbers[]; /* its nodes, then its CPUs */
} gpu_entry;

static size_t room_for(hwloc_const_bitmap_t set) {
    return (size_t)hwloc_bitmap_weight(set) * sizeof(int);
}

static size_t list_cpus(hwloc_obj_t part, int *cpus) {
    size_t count = 0;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(part->cpuset, cpu)) >= 0;)
        cpus[count++] = cpu;
    return count;
}

static um_status add_node(um_topology *topology, hwloc_obj_t node) {
    node_entry *entry = calloc(1, sizeof *entry + room_for(node->cpuset));
    if (!entry)
        return UMI_FAIL_HOST_MEMORY();
    entry->shown = (um_numa_node){.id = (int)node->os_index,
                                  .cpus = entry->cpus,
                                  .cpu_count = list_cpus(node, entry->cpus),
                                  .bytes = node->attr->numanode.local_memory,
                                  .kind = node->subtype ? node->subtype : "DRAM"};
    ((const um_numa_node **)topology->nodes)[topology->node_count++] = &entry->shown;
    return UM_OK;
}

/* NULL if there is no memory. */
static gpu_entry *add_gpu(um_topology *topology, hwloc_topology_t machine, hwloc_obj_t pci_device) {
    hwloc_obj_t locality = umi_locality_of(machine, pci_device);
    const size_t room = locality ? room_for(locality->nodeset) + room_for(locality->cpuset) : 0;
    gpu_entry *entry = calloc(1, sizeof *entry + room);
    if (!entry)
        return NULL;
    um_gpu *gpu = &entry->shown;
    *gpu = (um_gpu){.pci = entry->pci, .name = entry->name, .device = -1, .located = locality};
    for (hwloc_obj_t node = NULL; (node = umi_next_near_node(machine, locality, node));)
        entry->numbers[gpu->numa_node_count++] = (int)node->os_index;
    if (locality) {
        gpu->numa_nodes = entry->numbers;
        gpu->cpus = entry->numbers + gpu->numa_node_count;
        gpu->cpu_count = list_cpus(locality, entry->numbers + gpu->numa_node_count);
    }
    entry->takes_ranks = topology->foreign;
    ((const um_gpu **)topology->gpus)[topology->gpu_count++] = gpu;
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

static um_status add_cuda_gpu(um_topology *topology, hwloc_topology_t machine, int device) {
    char pci[UMI_PCI_BYTES];
    bool prohibited = false;
    UMI_TRY(umi_gpu_pci(device, pci));
    hwloc_obj_t pci_device = hwloc_get_pcidev_by_busidstring(machine, pci);
    if (!pci_device && topology->foreign)
        return UM_OK; /* no part of the machine described */
    UMI_TRY(umi_gpu_is_prohibited(device, &prohibited));
    gpu_entry *entry = add_gpu(topology, machine, pci_device);
    if (!entry)
        return UMI_FAIL_HOST_MEMORY();
    entry->shown.device = device;
    entry->takes_ranks |= !prohibited;
    snprintf(entry->pci, sizeof entry->pci, "%s", pci);
    UMI_TRY(umi_gpu_name(device, entry->name));
    return ask_cuda(&entry->shown, prohibited);
}

/* Adds a PCI device if it is a GPU, and CUDA has not listed it. */
static um_status add_unseen_gpu(um_topology *topology, hwloc_topology_t machine,
                                hwloc_obj_t pci_device, const char *why) {
    const struct hwloc_pcidev_attr_s *pci = &pci_device->attr->pcidev;
    if (pci->vendor_id != NVIDIA_VENDOR || pci->class_id >> 8 != DISPLAY_CLASS)
        return UM_OK;
    for (size_t i = 0; i < topology->gpu_count && topology->gpus[i]->device >= 0; i++)
        if (hwloc_get_pcidev_by_busidstring(machine, topology->gpus[i]->pci) == pci_device)
            return UM_OK;
    gpu_entry *entry = add_gpu(topology, machine, pci_device);
    if (!entry)
        return UMI_FAIL_HOST_MEMORY();
    snprintf(entry->pci, sizeof entry->pci, "%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->dev,
             pci->func);
    const char *name = hwloc_obj_get_info_by_name(pci_device, "PCIDevice");
    snprintf(entry->name, sizeof entry->name, "%s", name ? name : "");
    entry->shown.why_unusable = why;
    return UM_OK;
}

static um_status fill(um_topology *topology) {
    hwloc_topology_t machine = NULL;
    umi_placement placement;
    int count = 0;
    const char *why_unseen = NULL;
    UMI_TRY(umi_machine(&machine));
    UMI_TRY(umi_place(-1, &placement));
    UMI_TRY(umi_gpu_count(&count, &why_unseen));
    const int most_gpus = count + hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PCI_DEVICE);
    const int most_nodes = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_NUMANODE);
    *topology =
        (um_topology){.gpus = calloc(umi_max((size_t)most_gpus, 1), sizeof(um_gpu *)),
                      .nodes = calloc(umi_max((size_t)most_nodes, 1), sizeof(um_numa_node *)),
                      .foreign = !hwloc_topology_is_thissystem(machine),
                      .device = placement.device,
                      .numa_node = placement.numa_node,
                      .why = placement.why};
    if (!topology->gpus || !topology->nodes)
        return UMI_FAIL_HOST_MEMORY();
    if (topology->foreign)
        why_unseen = "it is in another machine";
    else if (count > 0)
        why_unseen = "CUDA does not see it; check CUDA_VISIBLE_DEVICES and the container's devices";
    for (hwloc_obj_t node = NULL; (node = umi_next_node(machine, node));)
        UMI_TRY(add_node(topology, node));
    for (int device = 0; device < count; device++)
        UMI_TRY(add_cuda_gpu(topology, machine, device));
    for (hwloc_obj_t found = NULL; (found = hwloc_get_next_pcidev(machine, found));)
        UMI_TRY(add_unseen_gpu(topology, machine, found, why_unseen));
    return UM_OK;
}

um_topology *um_topology_probe(void) {
    um_topology *topology = calloc(1, sizeof *topology);
    if ((topology ? fill(topology) : UMI_FAIL_HOST_MEMORY()) == UM_OK)
        return topology;
    um_topology_free(topology);
    return NULL;
}

void um_topology_free(um_topology *topology) {
    if (!topology)
        return;
    for (size_t i = 0; i < topology->gpu_count; i++)
        free((void *)topology->gpus[i]);
    for (size_t i = 0; i < topology->node_count; i++)
        free((void *)topology->nodes[i]);
    free((void *)topology->gpus);
    free((void *)topology->nodes);
    free(topology);
}

const um_gpu *um_topology_rank_gpu(const um_topology *topology, size_t local_rank) {
    const um_gpu *takers[UMI_MOST_GPUS];
    size_t count = 0;
    if (!topology)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT, "the topology is NULL; check um_topology_probe");
    for (size_t i = 0; i < topology->gpu_count && count < UMI_MOST_GPUS; i++)
        if (((const gpu_entry *)topology->gpus[i])->takes_ranks)
            takers[count++] = topology->gpus[i];
    if (count == 0)
        return UMI_FAIL_NULL(UM_ERROR_UNAVAILABLE, "no GPU can take a rank; umnest-info says why");
    return takers[local_rank % count];
}
