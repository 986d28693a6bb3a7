/* Inserts, additions and searches of many keys in a map. */
#ifndef UMNEST_KERNELS_MAP_MAP_H
#define UMNEST_KERNELS_MAP_MAP_H

#include <umnest/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum umi_map_action { UMI_MAP_INSERT, UMI_MAP_ADD, UMI_MAP_FIND } umi_map_action;

typedef struct umi_map_job {
    umi_map_action action;
    um_map *map;
    size_t key_size, value_size, slot_count; /* known without reading the map */
    const void *keys;
    void *values; /* written only by a find */
    bool *found;
    size_t count;
} umi_map_job;

um_status umi_map_cpu(const umi_map_job *job);
um_status umi_map_gpu(const umi_map_job *job, um_stream stream);

#ifdef __cplusplus
}
#endif

#endif
