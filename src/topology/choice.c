/* Chooses an arena's GPU and NUMA node. */
#include "machine.h"

#include "cuda/cuda.h"
#include "topology/topology.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Each rule sets `device` and `why`, or leaves the device at -1 for the next rule. */
typedef struct choice {
    int gpu_count;
    int device;
    const char *why;
    bool is_callers;
} choice;

/* A launcher comes before those that can start it, since all of its ranks inherit their variables:
 * torchrun runs under mpirun, and mpirun in a job of Flux or Slurm. */
static const struct {
    const char *variable, *why;
} launchers[] = {
    {"LOCAL_RANK", "it is the GPU for this LOCAL_RANK, as torchrun sets it"},
    {"OMPI_COMM_WORLD_LOCAL_RANK", "it is the GPU for this local rank of Open MPI"},
    {"MPI_LOCALRANKID", "it is the GPU for this local rank of MPICH"},
    {"MV2_COMM_WORLD_LOCAL_RANK", "it is the GPU for this local rank of MVAPICH"},
    {"PALS_LOCAL_RANKID", "it is the GPU for this local rank of Cray PALS"},
    {"FLUX_TASK_LOCAL_ID", "it is the GPU for this local rank of Flux"},
    {"SLURM_LOCALID", "it is the GPU for this local rank of Slurm"},
};

/* -1 if the variable is unset or blank. */
static um_status read_number(const char *variable, int *number) {
    static const char blanks[] = " \t\r\n";
    const char *text = getenv(variable);
    *number = -1;
    if (!text || !text[strspn(text, blanks)])
        return UM_OK;
    char *end = NULL;
    long long value = strtoll(text, &end, 10);
    if (value == -1 && strcmp(variable, "LOCAL_RANK") == 0)
        return UM_OK; /* training scripts say so of a process that has no rank */
    if (end[strspn(end, blanks)] || value < 0 || value > INT_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s is \"%.64s\"; set it to one whole number from 0 up, or unset it",
                        variable, text);
    *number = (int)value;
    return UM_OK;
}

um_status umi_check_device(int device, const char *source) {
    int count = 0;
    const char *why_none = NULL;
    UMI_TRY(umi_gpu_count(&count, &why_none));
    if (count == 0)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "%s asks for GPU %d, but %s; leave it out to work without a GPU", source,
                        device, why_none);
    if (device < 0 || device >= count)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s asks for GPU %d, but CUDA sees %d; use a number from 0 to %d", source,
                        device, count, count - 1);
    return UM_OK;
}

static um_status by_name(int requested, choice *chosen) {
    chosen->is_callers = requested >= 0;
    chosen->device = requested;
    if (!chosen->is_callers)
        UMI_TRY(read_number("UMNEST_DEVICE", &chosen->device));
    if (chosen->device < 0)
        return UM_OK;
    chosen->why = chosen->is_callers ? "the options name it" : "UMNEST_DEVICE names it";
    return umi_check_device(chosen->device,
                            chosen->is_callers ? "the device option" : "UMNEST_DEVICE");
}

static um_status by_context(choice *chosen) {
    UMI_TRY(umi_gpu_chosen(&chosen->device));
    chosen->is_callers = chosen->device >= 0;
    chosen->why = "it is this thread's current device";
    return UM_OK;
}

/* Counts the GPUs that are not prohibited, and finds the one at `index` among them. */
static um_status count_permitted(choice *chosen, int index, int *permitted) {
    *permitted = 0;
    for (int device = 0; device < chosen->gpu_count; device++) {
        bool prohibited = false;
        UMI_TRY(umi_gpu_is_prohibited(device, &prohibited));
        if (!prohibited && (*permitted)++ == index)
            chosen->device = device;
    }
    return UM_OK;
}

static um_status by_rank(choice *chosen) {
    int rank = -1, permitted = 0;
    for (size_t i = 0; rank < 0 && i < sizeof launchers / sizeof *launchers; i++) {
        UMI_TRY(read_number(launchers[i].variable, &rank));
        chosen->why = launchers[i].why;
    }
    if (rank >= 0)
        UMI_TRY(count_permitted(chosen, -1, &permitted));
    return permitted ? count_permitted(chosen, rank % permitted, &permitted) : UM_OK;
}

/* Among the GPUs that are near `cpus`, or among those that are not. Unknown counts as near. */
static um_status by_free_memory(hwloc_topology_t machine, hwloc_const_cpuset_t cpus, bool near,
                                choice *chosen) {
    size_t most = 0;
    for (int device = 0; device < chosen->gpu_count; device++) {
        hwloc_obj_t locality = NULL;
        UMI_TRY(umi_locality_of_gpu(machine, device, &locality));
        if (near != (!locality || hwloc_bitmap_intersects(locality->cpuset, cpus)))
            continue;
        umi_gpu_capacity memory;
        UMI_TRY(umi_gpu_probe_capacity(device, &memory));
        if (!memory.refused && (chosen->device < 0 || memory.free_bytes > most)) {
            chosen->device = device;
            most = memory.free_bytes;
        }
    }
    chosen->why = near ? "it has the most free memory of the GPUs near this thread"
                       : "it has the most free memory, and no usable GPU is near this thread";
    return UM_OK;
}

static um_status by_nearness(hwloc_topology_t machine, choice *chosen) {
    if (chosen->gpu_count == 1) {
        chosen->device = 0;
        chosen->why = "it is the only GPU that CUDA sees";
        return UM_OK;
    }
    hwloc_cpuset_t cpus = NULL;
    UMI_TRY(umi_thread_cpus(machine, &cpus));
    um_status status = by_free_memory(machine, cpus, true, chosen);
    if (status == UM_OK && chosen->device < 0)
        status = by_free_memory(machine, cpus, false, chosen);
    hwloc_bitmap_free(cpus);
    if (status == UM_OK && chosen->device < 0)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "all %d GPUs are full, prohibited or held by other processes; free one, or "
                        "set CUDA_VISIBLE_DEVICES to nothing to work without them",
                        chosen->gpu_count);
    return status;
}

static um_status place_on_gpu(hwloc_topology_t machine, choice *chosen, umi_placement *placement) {
    if (chosen->device < 0)
        UMI_TRY(by_context(chosen));
    if (chosen->device < 0)
        UMI_TRY(by_rank(chosen));
    if (chosen->device < 0)
        UMI_TRY(by_nearness(machine, chosen));
    hwloc_obj_t locality = NULL;
    UMI_TRY(umi_locality_of_gpu(machine, chosen->device, &locality));
    hwloc_obj_t node = umi_next_near_node(machine, locality, NULL);
    placement->device = chosen->device;
    placement->numa_node = node ? (int)node->os_index : -1;
    placement->make_current = !chosen->is_callers;
    return UM_OK;
}

static int count_usable_nodes(hwloc_topology_t machine) {
    int count = 0;
    for (hwloc_obj_t node = NULL; (node = umi_next_node(machine, node));)
        count += umi_node_holds_pages(machine, node);
    return count;
}

um_status umi_place(int requested, umi_placement *placement) {
    *placement = (umi_placement){.device = -1, .numa_node = -1};
    choice chosen = {.device = -1};
    UMI_TRY(umi_gpu_count(&chosen.gpu_count, &chosen.why));
    UMI_TRY(by_name(requested, &chosen));
    if (chosen.gpu_count > 0 || umi_machine_file()) {
        hwloc_topology_t machine = NULL;
        UMI_TRY(umi_machine(&machine));
        placement->nodes_differ = count_usable_nodes(machine) > 1;
        placement->recorded = !hwloc_topology_is_thissystem(machine);
        if (chosen.gpu_count > 0)
            UMI_TRY(place_on_gpu(machine, &chosen, placement));
    }
    placement->why = chosen.why;
    return UM_OK;
}
