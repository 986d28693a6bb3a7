/* heap/: a million threads each allocate one node. */
#include "data.cuh"

#include <umnest/device.cuh>

constexpr size_t NODES = 1000000, ALIGNMENT = 16;

/* Nodes that overlapped would overwrite each other's marks. */
static void check_apart(char *const *nodes, size_t bytes) {
    REQUIRE_ALL(NODES, [=] __device__(size_t i) {
        return nodes[i] && (uintptr_t)nodes[i] % ALIGNMENT == 0;
    });
    size_t marks = bytes / ALIGNMENT;
    for_each_index(NODES * marks, [=] __device__(size_t i) {
        *(size_t *)(nodes[i / marks] + i % marks * ALIGNMENT) = i;
    });
    REQUIRE_ALL(NODES * marks, [=] __device__(size_t i) {
        return *(size_t *)(nodes[i / marks] + i % marks * ALIGNMENT) == i;
    });
}

static __global__ void allocate_in_heap(char **nodes, size_t bytes, um_heap *heap) {
    if (thread_id() < NODES)
        nodes[thread_id()] = (char *)um_device_heap_alloc(heap, bytes);
}

static __global__ void allocate_by_bumping(char **nodes, size_t bytes, char *base, Tally *used) {
    if (thread_id() < NODES)
        nodes[thread_id()] = base + atomicAdd(used, bytes);
}

static __global__ void allocate_with_malloc(char **nodes, size_t bytes) {
    if (thread_id() < NODES)
        nodes[thread_id()] = (char *)malloc(bytes);
}

static __global__ void free_all(char **nodes) {
    if (thread_id() < NODES)
        free(nodes[thread_id()]);
}

/* CUDA's heap is made for nodes up to this. It must be sized before these kernels load. */
constexpr size_t LARGEST_FOR_MALLOC = 64;

static void against_device_malloc(Contest &contest, const DeviceArray<char *> &nodes,
                                  size_t bytes) {
    contest.spoil = [&] { nodes.clear(); };
    contest.prepare = [&] { free_all<<<blocks_for(NODES), THREADS>>>(nodes.data); };
    contest.against({{"device-malloc", {[&] {
                          allocate_with_malloc<<<blocks_for(NODES), THREADS>>>(nodes.data, bytes);
                      }}}});
    contest.prepare();
}

void bench_heap(const bench_case *self) {
    static const cudaError_t sized =
        cudaDeviceSetLimit(cudaLimitMallocHeapSize, 4 * NODES * LARGEST_FOR_MALLOC);
    CUDA(sized);
    const size_t bytes = self->parameter, rounded = blocks_for(bytes, ALIGNMENT) * ALIGNMENT;
    const unsigned blocks = blocks_for(NODES);
    DeviceArray<char *> nodes(NODES);
    Arena arena;
    um_heap *heap = um_heap_create(arena, NODES * rounded);
    UM_MADE(heap);
    UM(um_to_device(arena, nullptr));
    Contest contest(self);
    contest.spoil = [&] { nodes.clear(); };
    contest.check = [&] { check_apart(nodes.data, rounded); };
    contest.prepare = [=] { CUDA(cudaMemsetAsync(&heap->needed, 0, sizeof heap->needed)); };
    if (!contest.ours([&] { allocate_in_heap<<<blocks, THREADS>>>(nodes.data, bytes, heap); }))
        return;

    DeviceArray<char> pool(NODES * rounded);
    DeviceArray<Tally> used(1);
    contest.prepare = [&] { used.clear(); };
    contest.against({{"one-atomic", {[&] {
                          allocate_by_bumping<<<blocks, THREADS>>>(nodes.data, rounded, pool.data,
                                                                   used.data);
                      }}}});
    if (bytes <= LARGEST_FOR_MALLOC)
        against_device_malloc(contest, nodes, rounded);
}
