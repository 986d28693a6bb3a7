/* The public layouts and enum values, on 64-bit Linux. Compiling this file is the test.
 *
 * Programs and their kernels have these numbers built in, so none may change. Only the structs that
 * start with their own size, and those of topology.h, may gain fields, at their ends. */
#include <umnest/umnest.h>

#define VALUE(name, value) _Static_assert((name) == (value), #name " has changed")
#define SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type " has changed size")
#define FIELD(type, field, offset, bytes)                                                          \
    _Static_assert(offsetof(type, field) == (offset) && sizeof(((type *)0)->field) == (bytes),     \
                   #type "." #field " has moved or changed size")

VALUE(UM_MEMORY_DEFAULT, 0);
VALUE(UM_MEMORY_MANAGED, 1);
VALUE(UM_MEMORY_MIRRORED, 2);
VALUE(UM_MEMORY_PINNED, 3);
VALUE(UM_MEMORY_HOST, 4);

VALUE(UM_DIRECTION_BOTH, 0);
VALUE(UM_DIRECTION_INPUT, 1);
VALUE(UM_DIRECTION_OUTPUT, 2);

VALUE(UM_PLACE_DEFAULT, 0);
VALUE(UM_PLACE_GPU, 1);
VALUE(UM_PLACE_HOST, 2);
VALUE(UM_PLACE_NUMA, 3);

SIZE(um_place, 8);
FIELD(um_place, kind, 0, 4);
FIELD(um_place, id, 4, 4);

SIZE(um_arena_options, 56);
FIELD(um_arena_options, size, 0, 8);
FIELD(um_arena_options, name, 8, 8);
FIELD(um_arena_options, memory, 16, 4);
FIELD(um_arena_options, direction, 20, 4);
FIELD(um_arena_options, device, 24, 8);
FIELD(um_arena_options, limit, 32, 8);
FIELD(um_arena_options, reserve, 40, 8);
FIELD(um_arena_options, oversubscribe, 48, 8);

SIZE(um_arena_stats, 96);
FIELD(um_arena_stats, size, 0, 8);
FIELD(um_arena_stats, allocations, 8, 8);
FIELD(um_arena_stats, live_bytes, 16, 8);
FIELD(um_arena_stats, peak_bytes, 24, 8);
FIELD(um_arena_stats, slabs, 32, 8);
FIELD(um_arena_stats, slab_bytes, 40, 8);
FIELD(um_arena_stats, bookkeeping_bytes, 48, 8);
FIELD(um_arena_stats, bytes_to_device, 56, 8);
FIELD(um_arena_stats, bytes_to_host, 64, 8);
FIELD(um_arena_stats, ignored_hints, 72, 8);
FIELD(um_arena_stats, why_ignored, 80, 8);
FIELD(um_arena_stats, numa_node, 88, 4);
FIELD(um_arena_stats, on_device, 92, 4);

VALUE(UM_OK, 0);
VALUE(UM_ERROR_ARGUMENT, 1);
VALUE(UM_ERROR_MEMORY, 2);
VALUE(UM_ERROR_ON_DEVICE, 3);
VALUE(UM_ERROR_POINTER, 4);
VALUE(UM_ERROR_UNAVAILABLE, 5);
VALUE(UM_ERROR_CUDA, 6);
VALUE(UM_ERROR_FILE, 7);

VALUE(UM_FIELD_ARRAY_, 0);
VALUE(UM_FIELD_SIZED_, 1);
VALUE(UM_FIELD_STRING_, 2);
VALUE(UM_FIELD_LINK_, 3);
VALUE(UM_FIELD_DROP_, 4);

SIZE(um_heap, 24);
FIELD(um_heap, base, 0, 8);
FIELD(um_heap, capacity, 8, 8);
FIELD(um_heap, needed, 16, 8);

VALUE(UM_ADVICE_READ_MOSTLY, 1);
VALUE(UM_ADVICE_PREFERRED_LOCATION, 2);
VALUE(UM_ADVICE_ACCESSED_BY, 3);

VALUE(UM_REDUCE_SUM, 0);
VALUE(UM_REDUCE_MIN, 1);
VALUE(UM_REDUCE_MAX, 2);

SIZE(um_float_matrix, 16);
FIELD(um_float_matrix, width, 0, 4);
FIELD(um_float_matrix, height, 4, 4);
FIELD(um_float_matrix, elements, 8, 8);

SIZE(um_double_matrix, 16);
FIELD(um_double_matrix, width, 0, 4);
FIELD(um_double_matrix, height, 4, 4);
FIELD(um_double_matrix, elements, 8, 8);

SIZE(um_lists, 64);
FIELD(um_lists, rows, 0, 8);
FIELD(um_lists, lengths, 8, 8);
FIELD(um_lists, capacities, 16, 8);
FIELD(um_lists, row_refused, 24, 8);
FIELD(um_lists, refused, 32, 8);
FIELD(um_lists, count, 40, 8);
FIELD(um_lists, count_capacity, 48, 8);
FIELD(um_lists, element_size, 56, 8);

SIZE(um_map, 48);
FIELD(um_map, slots, 0, 8);
FIELD(um_map, slot_count, 8, 8);
FIELD(um_map, length, 16, 8);
FIELD(um_map, refused, 24, 8);
FIELD(um_map, probe_limit, 32, 8);
FIELD(um_map, key_size, 40, 4);
FIELD(um_map, value_size, 44, 4);

VALUE(UM_TYPE_OTHER, 0);
VALUE(UM_TYPE_FLOAT, 1);
VALUE(UM_TYPE_DOUBLE, 2);
VALUE(UM_TYPE_INT32, 3);
VALUE(UM_TYPE_INT64, 4);

SIZE(um_rows, 56);
FIELD(um_rows, table, 0, 8);
FIELD(um_rows, lengths, 8, 8);
FIELD(um_rows, count, 16, 8);
FIELD(um_rows, width, 24, 8);
FIELD(um_rows, stride, 32, 8);
FIELD(um_rows, element_size, 40, 8);
FIELD(um_rows, type, 48, 4);

SIZE(um_numa_node, 40);
FIELD(um_numa_node, id, 0, 4);
FIELD(um_numa_node, cpus, 8, 8);
FIELD(um_numa_node, cpu_count, 16, 8);
FIELD(um_numa_node, bytes, 24, 8);
FIELD(um_numa_node, kind, 32, 8);

SIZE(um_gpu, 80);
FIELD(um_gpu, pci, 0, 8);
FIELD(um_gpu, name, 8, 8);
FIELD(um_gpu, why_unusable, 16, 8);
FIELD(um_gpu, device, 24, 4);
FIELD(um_gpu, managed, 28, 1);
FIELD(um_gpu, concurrent, 29, 1);
FIELD(um_gpu, pageable, 30, 1);
FIELD(um_gpu, located, 31, 1);
FIELD(um_gpu, free_bytes, 32, 8);
FIELD(um_gpu, total_bytes, 40, 8);
FIELD(um_gpu, numa_nodes, 48, 8);
FIELD(um_gpu, numa_node_count, 56, 8);
FIELD(um_gpu, cpus, 64, 8);
FIELD(um_gpu, cpu_count, 72, 8);

SIZE(um_topology, 56);
FIELD(um_topology, gpus, 0, 8);
FIELD(um_topology, gpu_count, 8, 8);
FIELD(um_topology, nodes, 16, 8);
FIELD(um_topology, node_count, 24, 8);
FIELD(um_topology, foreign, 32, 1);
FIELD(um_topology, device, 36, 4);
FIELD(um_topology, numa_node, 40, 4);
FIELD(um_topology, why, 48, 8);

SIZE(um_vector, 40);
FIELD(um_vector, data, 0, 8);
FIELD(um_vector, length, 8, 8);
FIELD(um_vector, capacity, 16, 8);
FIELD(um_vector, refused, 24, 8);
FIELD(um_vector, element_size, 32, 8);
