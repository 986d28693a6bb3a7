#include "engine/cpu.h"
#include "containers/containers.h"
#include "map/map.h"

static void find_some(void *argument, size_t begin, size_t end) {
    const umi_map_job *job = argument;
    for (size_t i = begin; i < end; i++) {
        uint64_t value = 0;
        bool found = um_map_find(job->map, umi_word_at(job->keys, i, job->key_size), &value);
        umi_set_word(job->values, i, job->value_size, value);
        if (job->found)
            job->found[i] = found;
    }
}

static void find_all(const umi_map_job *job) {
    const size_t bytes_per_find = 256; /* copying as many takes as long as a cache miss */
    size_t threads = umi_threads_for(job->count * bytes_per_find);
    umi_parallel(threads, job->count, umi_even_grain(job->count, threads), find_some, (void *)job);
}

/* It refuses as the GPU does, so that a laptop runs the same reserve-and-retry loop. */
static void update_all(const umi_map_job *job) {
    um_map *map = job->map;
    for (size_t i = 0; i < job->count; i++) {
        uint64_t key = umi_word_at(job->keys, i, job->key_size);
        size_t slot = umi_map_probe(map, key, map->probe_limit);
        if (slot == SIZE_MAX)
            map->refused++;
        else
            umi_map_update(map, slot, key,
                           job->values ? umi_word_at(job->values, i, job->value_size) : 1,
                           job->action == UMI_MAP_ADD);
    }
}

um_status umi_map_cpu(const umi_map_job *job) {
    (job->action == UMI_MAP_FIND ? find_all : update_all)(job);
    return UM_OK;
}
