/* What the files of this folder share: hwloc's view of the machine. */
#ifndef UMNEST_TOPOLOGY_MACHINE_H
#define UMNEST_TOPOLOGY_MACHINE_H

#include "topology/topology.h"

#include <hwloc.h>
#include <sched.h>

/* The file that HWLOC_XMLFILE names, or NULL. */
const char *umi_machine_file(void);

/* Loads it on the first call that succeeds. It is shared, so only read it. */
um_status umi_machine(hwloc_topology_t *machine);

/* The nodes in turn, starting from NULL. */
static inline hwloc_obj_t umi_next_node(hwloc_topology_t machine, hwloc_obj_t node) {
    return hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node);
}

/* False for a node without memory and for a GPU's own memory. */
bool umi_node_holds_pages(hwloc_topology_t machine, hwloc_obj_t node);

/* The part of the machine that a PCI device hangs from; NULL if that is unknown, or for NULL. */
hwloc_obj_t umi_locality_of(hwloc_topology_t machine, hwloc_obj_t pci_device);
um_status umi_locality_of_gpu(hwloc_topology_t machine, int device, hwloc_obj_t *locality);

/* The best nodes for host pages near `locality` in turn, starting from NULL. */
hwloc_obj_t umi_next_near_node(hwloc_topology_t machine, hwloc_obj_t locality, hwloc_obj_t node);

typedef struct umi_cpus {
    cpu_set_t sets[8192 / CPU_SETSIZE]; /* Linux's limit */
} umi_cpus;

/* The CPUs of `locality` that the calling thread may run on. False if there are none. */
bool umi_own_cpus_in(hwloc_topology_t machine, hwloc_obj_t locality, umi_cpus *cpus);

/* Fails unless CUDA has this device. `source` tells the message where the number came from. */
um_status umi_check_device(int device, const char *source);

#endif
