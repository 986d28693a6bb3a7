/* Keeps pages on a node, and threads near a GPU. */
#include "machine.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <umnest/topology.h>
#include <unistd.h>

enum { MOST_NODES = 1024 }; /* Linux's limit */

/* hwloc reads several of Linux's policies as one, so only the kernel's own form restores them. */
typedef struct memory_policy {
    int mode;
    unsigned long nodes[MOST_NODES / (CHAR_BIT * sizeof(unsigned long))];
} memory_policy;

static hwloc_obj_t usable_node(int id, hwloc_topology_t *machine) {
    if (id < 0 || umi_machine(machine) != UM_OK)
        return NULL;
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(*machine, (unsigned)id);
    return node && umi_node_holds_pages(*machine, node) ? node : NULL;
}

/* On a foreign topology hwloc's binding calls succeed without acting. */
static hwloc_obj_t bindable_node(int id, hwloc_topology_t *machine) {
    hwloc_obj_t node = usable_node(id, machine);
    return node && hwloc_topology_is_thissystem(*machine) ? node : NULL;
}

bool umi_numa_node_usable(int node) {
    hwloc_topology_t machine = NULL;
    return usable_node(node, &machine) != NULL;
}

bool umi_bind_pages(void *start, size_t bytes, int node) {
    hwloc_topology_t machine = NULL;
    hwloc_obj_t target = bindable_node(node, &machine);
    return target && hwloc_set_area_membind(machine, start, bytes, target->nodeset,
                                            HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET) == 0;
}

um_status umi_run_on_node(int node, um_status (*work)(void *argument), void *argument,
                          bool *refused) {
    hwloc_topology_t machine = NULL;
    hwloc_obj_t target = bindable_node(node, &machine);
    memory_policy before = {0};
    bool bound =
        target &&
        syscall(SYS_get_mempolicy, &before.mode, before.nodes, MOST_NODES + 1UL, NULL, 0UL) == 0 &&
        hwloc_set_membind(machine, target->nodeset, HWLOC_MEMBIND_BIND,
                          HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_THREAD) == 0;
    const um_status status = work(argument);
    if (bound)
        syscall(SYS_set_mempolicy, before.mode, before.nodes, MOST_NODES + 1UL);
    *refused = node >= 0 && !bound;
    return status;
}

um_status um_bind_thread(int device) {
    UMI_TRY(umi_check_device(device, "um_bind_thread"));
    hwloc_topology_t machine = NULL;
    UMI_TRY(umi_machine(&machine));
    if (!hwloc_topology_is_thissystem(machine))
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the topology is another machine's, so no thread can be bound; unset "
                        "HWLOC_XMLFILE, or set HWLOC_THISSYSTEM=1 if it describes this one");
    hwloc_obj_t locality = NULL;
    UMI_TRY(umi_locality_of_gpu(machine, device, &locality));
    if (!locality)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the system does not say which CPUs are near GPU %d; leave the thread "
                        "unbound",
                        device);
    umi_cpus cpus;
    if (!umi_own_cpus_in(machine, locality, &cpus))
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "this thread may run on no CPU near GPU %d; widen its cpuset, or start it "
                        "unbound, as with mpirun --bind-to none",
                        device);
    if (sched_setaffinity(0, sizeof cpus, cpus.sets) != 0)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the system refuses to bind this thread (%s); leave it unbound",
                        strerror(errno));
    return UM_OK;
}
