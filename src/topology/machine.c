/* The process's one hwloc topology, and which of its CPUs and NUMA nodes lie near a GPU. */
#include "machine.h"

#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

const char *umi_machine_file(void) {
    const char *path = getenv("HWLOC_XMLFILE");
    return path && *path ? path : NULL;
}

static um_status bad_file(const char *path, const char *problem) {
    if (errno == ENOMEM)
        return UMI_FAIL_HOST_MEMORY();
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "HWLOC_XMLFILE names \"%s\", which cannot be read (%s); unset it, or name a "
                    "file that hwloc 2 saved with \"lstopo FILE.xml\"",
                    path, problem);
}

/* hwloc's built-in parser rejects carriage returns, and can crash on a file that is cut short. */
static um_status load_text(hwloc_topology_t machine, const char *path, char *text) {
    errno = 0;
    char *xml = strstr(text, "<topology");
    if (!xml || strlen(xml) >= INT_MAX)
        return bad_file(path, "it is not hwloc's XML in UTF-8");
    if (!strstr(xml, "</topology>"))
        return bad_file(path, "it is cut short");
    for (char *line_end = xml; (line_end = strchr(line_end, '\r'));)
        *line_end = '\n';
    if (hwloc_topology_set_xmlbuffer(machine, xml, (int)strlen(xml) + 1) != 0 ||
        hwloc_topology_load(machine) != 0)
        return bad_file(path, "it is damaged, or too new for hwloc " HWLOC_VERSION);
    /* hwloc cuts every other set down to these. */
    if (hwloc_bitmap_weight(hwloc_topology_get_topology_cpuset(machine)) < 0 ||
        hwloc_bitmap_weight(hwloc_topology_get_topology_nodeset(machine)) < 0)
        return bad_file(path, "it has endless CPUs or nodes");
    return UM_OK;
}

/* Left to read the variable itself, hwloc answers a bad file with the real machine. */
static um_status load_file(hwloc_topology_t machine, const char *path) {
    char *text = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return bad_file(path, strerror(errno));
    errno = 0;
    um_status status = getdelim(&text, &room, '\0', file) < 0
                           ? bad_file(path, errno ? strerror(errno) : "it is empty")
                           : load_text(machine, path, text);
    fclose(file);
    free(text);
    return status;
}

static um_status load_this_machine(hwloc_topology_t machine) {
    if (hwloc_topology_load(machine) == 0)
        return UM_OK;
    if (errno == ENOMEM)
        return UMI_FAIL_HOST_MEMORY();
    return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                    "hwloc cannot read this machine (%s); see whether lstopo can", strerror(errno));
}

um_status umi_machine(hwloc_topology_t *machine) {
    static hwloc_topology_t loaded;
    UMI_GLOBAL_LOCK(UMI_MACHINE_LOCK);
    if ((*machine = loaded))
        return UM_OK;
    if (hwloc_topology_init(machine) != 0)
        return UMI_FAIL_HOST_MEMORY();
    /* OS devices stay off, since hwloc would start CUDA and OpenCL to find them. */
    hwloc_topology_set_type_filter(*machine, HWLOC_OBJ_PCI_DEVICE,
                                   HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    const char *path = umi_machine_file();
    um_status status = path ? load_file(*machine, path) : load_this_machine(*machine);
    if (status == UM_OK)
        loaded = *machine;
    else
        hwloc_topology_destroy(*machine);
    return status;
}

/* Best first. A node without CPUs of its own borrows a wider set, so it looks near to everything.
 */
typedef enum node_rank { LOCAL_DRAM, WIDER_DRAM, OTHER_MEMORY, UNUSABLE } node_rank;

bool umi_node_holds_pages(hwloc_topology_t machine, hwloc_obj_t node) {
    if (node->subtype && strcmp(node->subtype, "GPUMemory") == 0)
        return false;
    bool sizes_known = hwloc_get_root_obj(machine)->total_memory > 0;
    return node->attr->numanode.local_memory > 0 || !sizes_known;
}

static node_rank rank_of(hwloc_topology_t machine, hwloc_obj_t locality, hwloc_obj_t node) {
    if (!hwloc_bitmap_isset(locality->nodeset, node->os_index) ||
        !umi_node_holds_pages(machine, node))
        return UNUSABLE;
    if (node->subtype && strcmp(node->subtype, "DRAM") != 0)
        return OTHER_MEMORY;
    return hwloc_bitmap_isincluded(node->cpuset, locality->cpuset) ? LOCAL_DRAM : WIDER_DRAM;
}

hwloc_obj_t umi_next_near_node(hwloc_topology_t machine, hwloc_obj_t locality, hwloc_obj_t node) {
    if (!locality)
        return NULL;
    node_rank best = OTHER_MEMORY;
    for (hwloc_obj_t other = NULL; (other = umi_next_node(machine, other));) {
        node_rank rank = rank_of(machine, locality, other);
        best = rank < best ? rank : best;
    }
    do
        node = umi_next_node(machine, node);
    while (node && rank_of(machine, locality, node) != best);
    return node;
}

hwloc_obj_t umi_locality_of(hwloc_topology_t machine, hwloc_obj_t pci_device) {
    hwloc_obj_t locality = pci_device ? hwloc_get_non_io_ancestor_obj(machine, pci_device) : NULL;
    if (!locality || locality->parent)
        return locality;
    /* hwloc hangs what it cannot place from the whole machine, which only says something if the
     * machine, disallowed parts included, has a single candidate node. */
    bool one_node =
        hwloc_bitmap_isequal(locality->nodeset, locality->complete_nodeset) &&
        !umi_next_near_node(machine, locality, umi_next_near_node(machine, locality, NULL));
    return one_node ? locality : NULL;
}

um_status umi_locality_of_gpu(hwloc_topology_t machine, int device, hwloc_obj_t *locality) {
    char pci[UMI_PCI_BYTES];
    UMI_TRY(umi_gpu_pci(device, pci));
    *locality = umi_locality_of(machine, hwloc_get_pcidev_by_busidstring(machine, pci));
    return UM_OK;
}

bool umi_own_cpus_in(hwloc_topology_t machine, hwloc_obj_t locality, umi_cpus *cpus) {
    umi_cpus own;
    hwloc_cpuset_to_glibc_sched_affinity(machine, locality->cpuset, cpus->sets, sizeof *cpus);
    if (hwloc_topology_is_thissystem(machine) && sched_getaffinity(0, sizeof own, own.sets) == 0)
        CPU_AND_S(sizeof own, cpus->sets, cpus->sets, own.sets);
    return CPU_COUNT_S(sizeof *cpus, cpus->sets) > 0;
}
