/* The machine being played: its GPUs, their contexts and their capacity. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GIB ((size_t)1 << 30)
#define LARGEST_HOST_ALLOCATION (64 * GIB)

cd_machine_state cd_machine;

cuda_double_gpu cuda_double_discrete_gpu(int index) {
    cuda_double_gpu gpu = {.total_bytes = 4 * GIB,
                           .free_bytes = 3 * GIB,
                           .compute_mode = cudaComputeModeDefault,
                           .managed = true,
                           .concurrent = true,
                           .unified_addressing = true,
                           .can_map_host = true,
                           .vmm = true,
                           .vmm_host_numa = true,
                           .vmm_host = true};
    snprintf(gpu.pci, sizeof gpu.pci, "0000:%02X:00.0", (unsigned)(0x10 * (index + 1)) & 0xFFU);
    return gpu;
}

static void install(const cuda_double_gpu *gpus, int count, bool has_driver) {
    cd_calls_reset();
    cd_capture_reset();
    cd_queue_reset();
    cd_streams_reset();
    while (cd_regions())
        cd_region_destroy(cd_regions());
    cd_vmm_reset();
    cd_machine =
        (cd_machine_state){.has_driver = has_driver, .count = count, .numa_nodes = UINT64_MAX};
    for (int i = 0; i < count; i++)
        cd_machine.gpus[i] = gpus[i];
}

static void install_named(cuda_double_machine machine) {
    enum { SEVERAL = 4 };
    cuda_double_gpu gpus[SEVERAL];
    for (int i = 0; i < SEVERAL; i++)
        gpus[i] = cuda_double_discrete_gpu(i);
    gpus[0].managed = machine != CUDA_DOUBLE_NO_MANAGED;
    gpus[0].concurrent = gpus[0].managed && machine != CUDA_DOUBLE_NO_CONCURRENT;
    if (machine == CUDA_DOUBLE_NO_DRIVER)
        install(NULL, 0, false);
    else
        install(gpus, machine == CUDA_DOUBLE_MULTI_GPU ? SEVERAL : 1, true);
}

void cd_machine_from_environment(void) {
    static const char *const names[] = {"discrete", "no-concurrent", "no-managed", "multi-gpu",
                                        "no-driver"};
    const char *name = getenv("CUDA_DOUBLE_MACHINE");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!name || !*name || strcmp(name, names[i]) == 0) {
            install_named((cuda_double_machine)i);
            return;
        }
    cd_abort("set CUDA_DOUBLE_MACHINE to discrete, no-concurrent, no-managed, multi-gpu "
             "or no-driver");
}

void cuda_double_reset(cuda_double_machine machine) {
    CD_LOCK();
    install_named(machine);
}

void cuda_double_reset_gpus(const cuda_double_gpu *gpus, int count) {
    CD_LOCK();
    CD_REQUIRE(count >= 0 && count <= CUDA_DOUBLE_MAX_GPUS, "give 0 to CUDA_DOUBLE_MAX_GPUS GPUs");
    install(gpus, count, true);
}

void cuda_double_set_numa_nodes(uint64_t mask) {
    CD_LOCK();
    cd_machine.numa_nodes = mask;
}

bool cd_is_device(int device) {
    return device >= 0 && device < cd_machine.count;
}

bool cd_is_numa_node(int node) {
    return node >= 0 && node < 64 && (cd_machine.numa_nodes >> node & 1);
}

cudaError_t cd_bind_context(int device) {
    if (cd_machine.gpus[device].compute_mode == cudaComputeModeProhibited)
        return CD_FAIL(cudaErrorDevicesUnavailable);
    cd_thread *thread = cd_this_thread();
    thread->device = device;
    thread->has_context = cd_machine.has_context[device] = true;
    return cudaSuccess;
}

/* Without concurrent access, managed memory is backed at once and cannot be oversubscribed. */
bool cd_takes_device_memory(cd_region_kind kind, cuda_double_place place) {
    return kind == CD_DEVICE || (kind == CD_MANAGED && !cd_machine.gpus[place.id].concurrent);
}

bool cd_charge(cuda_double_place place, size_t bytes) {
    if (place.kind != CUDA_DOUBLE_DEVICE)
        return bytes <= LARGEST_HOST_ALLOCATION;
    /* The system gives up its file cache for an integrated GPU, which reports that as not free. */
    const cuda_double_gpu *gpu = &cd_machine.gpus[place.id];
    if (bytes >
        (gpu->integrated ? gpu->total_bytes : gpu->free_bytes) - cd_machine.allocated[place.id])
        return false;
    cd_machine.allocated[place.id] += bytes;
    return true;
}

void cd_refund(cuda_double_place place, size_t bytes) {
    if (place.kind == CUDA_DOUBLE_DEVICE)
        cd_machine.allocated[place.id] -= bytes;
}

bool cuda_double_has_context(int device) {
    CD_LOCK();
    return cd_is_device(device) && (cd_machine.has_context[device] || cd_machine.retains[device]);
}

cuda_double_objects cuda_double_outstanding(void) {
    CD_LOCK();
    cuda_double_objects live = cd_machine.objects;
    size_t *const by_kind[] = {&live.managed, &live.device, &live.pinned, &live.mappings,
                               &live.pinned};
    for (const cd_region *region = cd_regions(); region; region = region->next)
        ++*by_kind[region->kind];
    live.total = live.managed + live.device + live.pinned + live.handles + live.reservations +
                 live.mappings + live.streams + live.events;
    return live;
}

cuda_double_traffic cuda_double_moved(void) {
    CD_LOCK();
    return cd_machine.traffic;
}
