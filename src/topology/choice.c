/* Chooses an arena's GPU and NUMA node. */
#include "machine.h"

#include <limits.h>
#include <stdlib.h>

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

/* Each rule sets `device` and `why`, or leaves the device at -1 for the next rule. */

static um_status by_name(umi_placement *chosen) {
    if (chosen->device >= 0) {
        chosen->why = "the options name it";
        return umi_check_device(chosen->device, "the device option");
    }
    UMI_TRY(read_number("UMNEST_DEVICE", &chosen->device));
    if (chosen->device < 0)
        return UM_OK;
    chosen->why = "UMNEST_DEVICE names it";
    chosen->make_current = true;
    return umi_check_device(chosen->device, "UMNEST_DEVICE");
}

/* Ranks take turns over the GPUs that are not prohibited. */
static um_status by_rank(int count, umi_placement *chosen) {
    int rank = -1, permitted[UMI_MOST_GPUS], found = 0;
    for (size_t i = 0; rank < 0 && i < UMI_COUNT_OF(launchers); i++) {
        UMI_TRY(read_number(launchers[i].variable, &rank));
        chosen->why = launchers[i].why;
    }
    for (int device = 0; rank >= 0 && device < count && device < UMI_MOST_GPUS; device++) {
        bool prohibited = false;
        UMI_TRY(umi_gpu_is_prohibited(device, &prohibited));
        if (!prohibited)
            permitted[found++] = device;
    }
    chosen->device = found ? permitted[rank % found] : -1;
    return UM_OK;
}

/* Among the GPUs that are near this thread, or among those that are not. Unknown counts as near. */
static um_status by_free_memory(hwloc_topology_t machine, int count, bool near,
                                umi_placement *chosen) {
    size_t most = 0;
    for (int device = 0; device < count; device++) {
        hwloc_obj_t locality = NULL;
        umi_cpus cpus;
        UMI_TRY(umi_locality_of_gpu(machine, device, &locality));
        if (near != (!locality || umi_own_cpus_in(machine, locality, &cpus)))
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

static um_status by_other_rules(hwloc_topology_t machine, int count, umi_placement *chosen) {
    UMI_TRY(umi_gpu_chosen(&chosen->device));
    chosen->why = "it is this thread's current device";
    chosen->make_current = chosen->device < 0;
    if (chosen->device < 0)
        UMI_TRY(by_rank(count, chosen));
    if (chosen->device < 0 && count == 1) {
        chosen->device = 0;
        chosen->why = "it is the only GPU that CUDA sees";
    }
    if (chosen->device < 0)
        UMI_TRY(by_free_memory(machine, count, true, chosen));
    if (chosen->device < 0)
        UMI_TRY(by_free_memory(machine, count, false, chosen));
    if (chosen->device < 0)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "all %d GPUs are full, prohibited or held by other processes; free one, or "
                        "set CUDA_VISIBLE_DEVICES to nothing to work without them",
                        count);
    return UM_OK;
}

static um_status choose_node(hwloc_topology_t machine, umi_placement *chosen) {
    hwloc_obj_t locality = NULL;
    int usable = 0;
    UMI_TRY(umi_locality_of_gpu(machine, chosen->device, &locality));
    for (hwloc_obj_t node = NULL; (node = umi_next_node(machine, node));)
        usable += umi_node_holds_pages(machine, node);
    hwloc_obj_t nearest = umi_next_near_node(machine, locality, NULL);
    chosen->numa_node = nearest ? (int)nearest->os_index : -1;
    chosen->should_bind = nearest && usable > 1;
    chosen->recorded = !hwloc_topology_is_thissystem(machine);
    return UM_OK;
}

um_status umi_place(int requested, umi_placement *placement) {
    hwloc_topology_t machine = NULL;
    int count = 0;
    *placement = (umi_placement){.device = requested, .numa_node = -1};
    UMI_TRY(umi_gpu_count(&count, &placement->why));
    UMI_TRY(by_name(placement));
    if (count > 0 || umi_machine_file())
        UMI_TRY(umi_machine(&machine));
    if (count > 0 && placement->device < 0)
        UMI_TRY(by_other_rules(machine, count, placement));
    return count > 0 ? choose_node(machine, placement) : UM_OK;
}
